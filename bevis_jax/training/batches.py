"""The input pipeline. A batch depends only on the seed, the stage and the step."""

import functools
import time
import zlib
from collections.abc import Callable, Generator, Sequence

import numpy as np
from ml_collections import ConfigDict

from bevis_jax import devices, stopping
from bevis_jax.datasets.parallel import ahead
from bevis_jax.methods.method import Batch, Example, Stage
from bevis_jax.scene import Scene

_MOST_WORKERS = 24


def stage_seed(seed: int, stage: Stage) -> list[int]:
    return [seed, zlib.crc32(stage.name.encode())]


def batch_maker(
    stage: Stage, scenes: Sequence[Scene], seed: int, pieces: int = 1
) -> Callable[[int], Batch]:
    """From a step to this host's share of its batch. It holds no model, so a worker can take it."""
    draw = functools.partial(stage.draw, scenes)
    places = devices.places(stage.batch_size, pieces).tolist()
    return functools.partial(_batch, draw, places, stage_seed(seed, stage))


def feed(
    batch_at: Callable[[int], Batch], steps: range, data: ConfigDict
) -> Generator[tuple[Batch, float], None, None]:
    """Each step's batch, made ahead, and the seconds for which it kept the caller waiting."""
    # On a CPU, workers would take their cores from the step itself.
    batches = ahead(batch_at, steps, data, 0 if devices.on_cpu() else _MOST_WORKERS)
    try:
        for step in steps:
            start = time.perf_counter()
            try:
                batch = next(batches)
            except Exception:
                if not stopping.requested():
                    raise
                batch = batch_at(step)  # The signal has also reached a worker that was starting.
            yield batch, time.perf_counter() - start
    finally:
        batches.close()


def _batch(
    draw: Callable[[np.random.Generator], Example], places: list[int], seed: list[int], step: int
) -> Batch:
    drawn = {place: draw(np.random.default_rng([*seed, step, place])) for place in set(places)}
    return {name: np.stack([drawn[place][name] for place in places]) for name in drawn[places[0]]}
