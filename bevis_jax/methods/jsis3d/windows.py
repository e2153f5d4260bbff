"""What MT-PNet is fed, in NumPy."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict

from bevis_jax.geometry import columns
from bevis_jax.geometry.augmentation import turn_and_flip
from bevis_jax.geometry.birds_eye import gather
from bevis_jax.losses.discriminative import number_instances
from bevis_jax.methods.method import Example
from bevis_jax.scene import NONE, Scene


def cover(config: ConfigDict, scene: Scene) -> list[np.ndarray]:
    """All points of each window that has any, shuffled: the first ones are a random sample."""
    rng = np.random.default_rng(0)
    contents = _windows(config).contents(scene.xyz[:, :2], _grid(config, scene), rng)
    return [inside for inside in contents if len(inside)]


def features(
    config: ConfigDict, scene: Scene, contents: Sequence[Int[np.ndarray, "..."]]
) -> Float[np.ndarray, "points 9"]:
    """Window after window. As released, x and y count from half a width past a sample's least."""
    samples = (gather(scene.xyz, inside[: config.windows.points], np.inf) for inside in contents)
    corners = np.array([(xyz[:, 0].min(), xyz[:, 1].min()) for xyz in samples])
    centres = np.repeat(corners + config.windows.width / 2, list(map(len, contents)), axis=0)
    return columns.point_features(scene, centres, np.concatenate(contents)[:, None])[:, 0]


def draw(config: ConfigDict, scenes: Sequence[Scene], rng: np.random.Generator) -> Example:
    scene = scenes[int(rng.integers(len(scenes)))]
    if config.windows.augment:
        scene = turn_and_flip(scene, rng)
    # The first window that is full enough or, in a scene that has none, the fullest.
    members = np.full(config.windows.points, NONE)
    for centre in rng.permutation(_grid(config, scene)):
        sample = _windows(config).sample(scene.xyz[:, :2], centre, rng)
        members = max(members, sample, key=lambda points: np.sum(points != NONE))
        if np.sum(members != NONE) >= np.clip(config.windows.fewest_points, 1, len(members)):
            break
    semantic, instance = (gather(ids, members, NONE) for ids in scene.labels())
    return {
        "features": features(config, scene, [members]),
        "valid": members != NONE,
        "semantic": semantic,
        "instance": number_instances(instance, config.mtpnet.instances, rng),
    }


def _windows(config: ConfigDict) -> columns.Columns:
    return columns.Columns(config.windows.width, config.windows.points, square=True)


def _grid(config: ConfigDict, scene: Scene) -> Float[np.ndarray, "centres 2"]:
    return columns.window_centres(scene.xyz[:, :2], config.windows.width, config.windows.stride)
