"""Sums of a term over listed pairs of a block and its tiles, with one device call for many blocks.

A core is quickest on one small pair at a time, so each core gets calls of its own. An accelerator
wants many pairs at once, and few calls.
"""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from bevis_jax.geometry.padding import bucket, pad

_FEWEST_PAIRS = 16_384
# Past this many threads, the parts that hold Python's lock set the pace.
_MOST_THREADS = 8


class Schedule(NamedTuple):
    """In each pair, the block comes first. Only the first `steps` steps are taken."""

    pairs: Int[np.ndarray | Array, "capacity per_step width"]
    steps: Int[np.ndarray | Array, ""]


def blocks_per_call() -> int:
    return 16 if jax.default_backend() == "cpu" else 256


def schedule(pairs: Int[np.ndarray, "pairs width"]) -> Schedule:
    per_step = 1 if jax.default_backend() == "cpu" else 512
    # Spare pairs name a block past the last.
    padded = pad(pairs.astype(np.int32), [bucket(len(pairs), _FEWEST_PAIRS)], blocks_per_call())
    steps = np.array(-(-len(pairs) // per_step), np.int32)
    return Schedule(padded.reshape(-1, per_step, pairs.shape[1]), steps)


def add_up(
    term: Callable[[Array, Array], Array], plan: Schedule, start: Float[Array, "blocks a b"]
) -> Float[Array, "blocks a b"]:
    """On the device. `term(blocks, tiles)` gives an addend for each of a step's pairs."""

    def add(step: Array, totals: Array) -> Array:
        pairs = plan.pairs[step]
        return totals.at[pairs[:, 0]].add(term(pairs[:, 0], pairs[:, 1:]), mode="drop")

    return jax.lax.fori_loop(0, plan.steps, add, start)


def side_by_side(function: Callable[[Any], Any], parts: Sequence[Any]) -> list[Any]:
    """`map`, in threads. The caller takes the parts that no thread has begun, so calls may nest."""
    futures = [_threads().submit(function, part) for part in parts[:-1]]
    try:
        own = {
            place: function(parts[place])
            for place in reversed(range(len(parts)))
            if place == len(futures) or futures[place].cancel()
        }
        return [own[i] if i in own else futures[i].result() for i in range(len(parts))]
    finally:
        for future in futures:
            future.cancel()


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(min(os.cpu_count() or 1, _MOST_THREADS) - 1, 1))
