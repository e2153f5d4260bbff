"""A room in S3DIS's layout, a text file for each instance, from the page cache."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import FOLDER, scene_of
from benchmarks.rows import Row, within
from bevis_jax.formats import s3dis

FILES = 40  # An S3DIS room has about 35 instances and a million points.


def inputs(points):
    """Files of unequal length, since a wall has a hundred times the points of a small object."""
    folder = FOLDER / f"s3dis_text-{points}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    scene = scene_of(points)
    rows = np.c_[scene.xyz - scene.xyz.mean(axis=0), scene.rgb]
    shares = np.geomspace(1, 100, FILES)
    ends = (points * shares.cumsum() / shares.sum()).astype(int)[:-1]
    for number, part in enumerate(np.split(rows, ends)):
        text = "%.3f %.3f %.3f %d %d %d\n" * len(part) % tuple(part.ravel().tolist())
        (folder / f"clutter_{number:02d}.txt").write_text(text)
    return {"folder": np.array(str(folder))}


def ours(inputs):
    def call():
        scene, _ = s3dis.read_room(Path(inputs["folder"].item()))
        return {"xyz": scene.xyz, "rgb": scene.rgb, "instance": scene.instance}

    return call


ROWS = [
    Row(
        "Reading S3DIS text",
        f"{points:,} rows in {FILES} files",
        "`numpy.loadtxt`",
        2,
        partial(inputs, points),
        ours,
        "loadtxt",
        within(0),
        seconds=3,
    )
    for points in (200_000, 2_000_000)
]
