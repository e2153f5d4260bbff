"""Time and memory of the joint CRF on one room of 300 instances, at two densities.

python -m benchmarks.large_room            # bevis_jax.refine on every point
python -m benchmarks.large_room RUN        # a run's whole pipeline, with refine=joint
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness.worker import peak_bytes
from bevis_jax import Scene, refine
from bevis_jax.config import with_fields
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run

CLASSES, DIMENSIONS = 13, 32


def room(points, rng):
    """A floor of 20 x 15 m with a third of the points, and the surfaces of 299 boxes."""
    instance = np.where(rng.random(points) < 1 / 3, 0, rng.integers(1, 300, points))
    on_cube = rng.random((points, 3))
    on_cube[np.arange(points), rng.integers(3, size=points)] = rng.integers(2, size=points)
    corner = np.c_[instance % 20, instance // 20, np.zeros(points)]
    xyz = corner + on_cube * rng.uniform(0.4, 0.8, (300, 3))[instance]
    xyz[instance == 0] = rng.random(((instance == 0).sum(), 3)) * [20, 15, 0]
    rgb = rng.random((300, 3))[instance] + rng.normal(0, 0.02, (points, 3))
    return Scene(xyz, rgb.clip(0, 1), instance=instance)


def noisy_outputs(scene, rng):
    first = np.where(rng.random(len(scene)) < 0.1, 0, scene.instance)
    probabilities = (0.5 * np.eye(CLASSES, dtype=np.float32) + 0.5 / CLASSES)[first % CLASSES]
    embeddings = 0.2 * rng.standard_normal((len(scene), DIMENSIONS), np.float32)
    embeddings += rng.standard_normal((300, DIMENSIONS), np.float32)[first]
    return probabilities, embeddings, first


def measure(points, folder):
    rng = np.random.default_rng(0)
    if folder:
        run = Run.open(Path(folder))
        segmenter = Segmenter(
            run.method(), run.weights(), with_fields(run.config, {"refine": "joint"})
        )
    for size in (20_000, points):  # The first compiles.
        scene = room(size, rng)
        outputs = None if folder else noisy_outputs(scene, rng)
        start = time.perf_counter()
        result = segmenter(scene).segmentation if folder else refine(scene, *outputs)
    seconds, found = time.perf_counter() - start, len(result.classes)
    gigabytes = peak_bytes() / 1e9
    print(f"{points:,} points: {seconds:.1f} s, {found} instances, peak {gigabytes:.2f} GB")


if __name__ == "__main__":
    for points in (200_000, 2_000_000):
        arguments = points, sys.argv[1] if sys.argv[1:] else None
        process = multiprocessing.get_context("spawn").Process(target=measure, args=arguments)
        process.start()
        process.join()
