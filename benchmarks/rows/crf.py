"""The released CRF, on a room's true labels with ragged borders and speckle."""

from functools import partial

import numpy as np
from scipy import spatial

from benchmarks.rows import Agreement, Row
from benchmarks.rows._grouping import room_of
from bevis_jax.crf_settings import CrfSettings
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.refinement.released import ReleasedCrf
from bevis_jax.scene import Scene


def inputs(points):
    """A point takes the labels of one about 10 cm away or, one time in ten, of any point."""
    scene, rng = room_of(points), np.random.default_rng(0)
    moved = scene.xyz + rng.normal(0, 0.1, scene.xyz.shape)
    source = 10 * spatial.KDTree(scene.xyz[::10]).query(moved)[1]
    source = np.where(rng.random(points) < 0.1, rng.permutation(points), source)
    return {
        "xyz": scene.xyz,
        "rgb": scene.rgb,
        "semantic": scene.semantic[source] % len(CLASSES),
        "instance": np.unique(scene.instance[source], return_inverse=True)[1],
        "classes": np.array(len(CLASSES)),
    }


def ours(inputs):
    def call():
        crf = ReleasedCrf(Scene(inputs["xyz"], inputs["rgb"]), CrfSettings())
        fields = crf.smooth_both(inputs["instance"], inputs["semantic"], int(inputs["classes"]))
        return dict(zip(("instance", "semantic"), fields, strict=True))

    return call


def agree(ours, theirs, inputs):
    same = min(np.mean(ours[field] == theirs[field]) for field in ours)
    return Agreement(same >= 0.995, f"{same:.2%} of labels")


ROWS = [
    Row(
        "`released` CRF, both fields",
        f"{points:,} points of one room",
        "pydensecrf2",
        2,
        partial(inputs, points),
        ours,
        "released",
        agree,
        peer_warms_up=False,
    )
    for points in (80_000, 800_000)
]
