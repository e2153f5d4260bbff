"""Inputs for the rows of mean shift and the CRF: one room, and networks briefly fitted to it."""

import dataclasses

import numpy as np

from benchmarks import inputs
from bevis_jax.config import with_fields
from bevis_jax.geometry.frame import grounded
from bevis_jax.scene import Scene

# Full widths. The network pools over a window, so small samples train it for large ones.
_MTPNET = {
    "windows.points": 192,
    "mtpnet.instances": 16,
    "mtpnet.optimizer": "adam",
    "mtpnet.learning_rate": 3e-3,
    "mtpnet.weight_decay": 0.0,
    "mtpnet.batch_size": 12,
    "mtpnet.steps_per_epoch": 80,
    "mtpnet.epochs": 10,
    "mtpnet.halve_every": 2,
}
_BEVIS = {"unet.steps": 300, "dgcnn.steps": 500}


def _fitted(recipe, overrides):
    root = {"data.root": inputs.real_data() / "scannet-raw"} if inputs.real_data() else {}
    return inputs.trained(recipe, {**root, **overrides, "monitor.checkpoint_every": 200})


def jsis3d_run():
    return as_released(_fitted("scannet_jsis3d", _MTPNET))


def as_released(run):
    """With the paper's windows of 4,096 points, and the released CRF."""
    fields = {"windows.points": 4096, "refine": "released", "precision": "float32"}
    return dataclasses.replace(run, config=with_fields(run.config, fields))


def bevis_run():
    return _fitted("scannet:small", _BEVIS)


def room_of(points):
    """The room with exactly so many points. Those it lacks are copies, moved by about 1 cm."""
    room, rng = inputs.room(), np.random.default_rng(0)
    source = np.resize(rng.permutation(len(room)), points)
    is_copy = (np.arange(points) >= len(room))[:, None]
    xyz = room.xyz[source] + is_copy * rng.normal(0, 0.01, (points, 3))
    rgb = room.colours()[source] + is_copy * rng.normal(0, 0.01, (points, 3))
    labels = {"semantic": room.semantic[source], "instance": room.instance[source]}
    return Scene(grounded(xyz), rgb.clip(0, 1), **labels).take(np.argsort(source, kind="stable"))
