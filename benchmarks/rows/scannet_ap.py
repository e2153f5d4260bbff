"""ScanNet's AP, from labels and masks in memory: sparse for us, and dense for the peer."""

from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.inputs import scans
from benchmarks.rows import Row, within
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.scene import NONE, Segmentation, true_objects
from bevis_jax.scoring import score_scans

MASKS = 100  # For each scan, as query decoders submit.


def predicted_masks(scene, rng):
    """Each mask's points, class and score. It is an object, cut short and run into its setting."""
    objects, classes = true_objects(*scene.labels())
    choices = np.flatnonzero(CLASSES.is_object[classes])
    for chosen in rng.choice(choices, MASKS):
        inside, fault = objects == chosen, rng.random() ** 2
        own = scene.xyz[inside]
        along = scene.xyz @ rng.normal(size=3)
        reach = 0.6 * fault * np.ptp(own, axis=0).max()
        near = ((scene.xyz - rng.choice(own)) ** 2).sum(axis=1) < reach**2
        points = np.flatnonzero(near | inside & (along >= np.quantile(along[inside], 0.7 * fault)))
        label = classes[chosen if rng.random() < 0.7 else rng.choice(choices)]
        yield points.astype(np.int32), label, 1 - fault


def scannet_sized(scene):
    return scene.take(np.arange(len(scene)).repeat(3))


def inputs(count):
    """The scans repeat, with other scores, since 312 sets of dense masks would take 4.7 GB."""
    rng = np.random.default_rng(0)
    scenes = [scannet_sized(scene) for scene in (*scans("train"), *scans("val"))][:count]
    masks = [mask for scene in scenes for mask in predicted_masks(scene, rng)]
    points, labels, scores = zip(*masks, strict=True)
    scene_of = np.arange(count) % len(scenes)
    scores = np.reshape(scores, (-1, MASKS))[scene_of]
    return {
        "semantic": np.stack([scene.semantic for scene in scenes]),
        "instance": np.stack([scene.instance for scene in scenes]),
        "points": np.concatenate(points),
        "starts": np.cumsum([0, *map(len, points)], dtype=np.int32),
        "labels": np.reshape(labels, (-1, MASKS)),
        "scene_of": scene_of,
        "scores": (scores + rng.normal(0, 0.2, scores.shape)).round(3),
        "is_object": CLASSES.is_object,
    }


def ours(inputs):
    semantic, instance, points = inputs["semantic"], inputs["instance"], inputs["points"]
    shape = MASKS * len(semantic), semantic.shape[1]
    stacked = sparse.csr_array((np.ones(len(points), bool), points, inputs["starts"]), shape)
    masks = [stacked[start : start + MASKS] for start in range(0, shape[0], MASKS)]
    unsaid = np.full(shape[1], NONE)
    cases = [
        (Segmentation(unsaid, masks[i], inputs["labels"][i], scores), semantic[i], instance[i])
        for i, scores in zip(inputs["scene_of"], inputs["scores"], strict=True)
    ]

    def call():
        per_class = score_scans(lambda case: Overlaps.between(*case), cases)["per_class"]
        table = np.array([list(scores.values()) for scores in per_class.values()], float)
        return {"ap": np.nan_to_num(table, nan=-1)}

    return call


ROWS = [
    Row(
        "ScanNet AP",
        f"{count} scans of 150,000 points, {MASKS} masks each",
        "NumPy, mask by mask",
        10,
        partial(inputs, count),
        ours,
        "evaluator",
        within(1e-9),
        seconds=3,
        peer_warms_up=False,
    )
    for count in (31, 312)
]
