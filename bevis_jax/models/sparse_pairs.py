"""A submanifold convolution as a CPU does it best: on the occupied taps alone.

A surface fills under half of a kernel's taps. The pairs of voxels that touch are listed tap by
tap, in tiles that each share a matrix. A list has room for every pair, so its shape is static,
and the loops stop at its last tile, so padding costs next to nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

OWN_TAP = 13
_TILES_PER_STEP = 16  # Enough for XLA to share a step among cores, and few enough for their caches.
_VALUES_PER_TILE = 2**14


class Pairs(NamedTuple):
    """Of the taps before the voxel's own. The later ones are the same pairs, the other way round.

    Attributes:
        ends: The voxel and its neighbour. Past the last voxel where a tile is not full.
    """

    ends: Int[Array, "steps 2 tiles size"]
    tap: Int[Array, "steps tiles"]
    steps_used: Int[Array, ""]


def pairs_of(neighbours: Int[Array, "n 27"], width: int) -> Pairs:
    """`width` is the usual number of channels."""
    n = len(neighbours)
    size = max(min(_VALUES_PER_TILE // width, n // 16) // 8 * 8, 8)
    steps = -(-OWN_TAP * -(-n // size) // _TILES_PER_STEP)
    slots = steps * _TILES_PER_STEP * size
    other = neighbours[:, :OWN_TAP].astype(jnp.int32)
    rank = jnp.cumsum(other >= 0, axis=0)
    tiles = -(-rank[-1] // size)
    last = jnp.cumsum(tiles)
    slot = jnp.where(other >= 0, (last - tiles) * size + rank - 1, slots)
    ends = [
        jnp.full(slots, n).at[slot].set(end, mode="drop").reshape(steps, _TILES_PER_STEP, size)
        for end in (jnp.arange(n)[:, None], other)
    ]
    tap = (jnp.arange(steps * _TILES_PER_STEP)[:, None] >= last[:-1]).sum(axis=1)
    return Pairs(jnp.stack(ends, 1), tap.reshape(steps, -1), -(-last[-1] // _TILES_PER_STEP))


def convolve(
    x: Float[Array, "n inputs"], taps: Float[Array, "27 inputs outputs"], pairs: Pairs
) -> Float[Array, "n outputs"]:
    def step(total: Array, voxel: Array, neighbour: Array, tap: Array) -> Array:
        return _added(total, voxel, _rows(x, neighbour) @ taps[tap])

    return _over_tiles(step, x @ taps[OWN_TAP], pairs)


def gradients(
    x: Float[Array, "n inputs"],
    taps: Float[Array, "27 inputs outputs"],
    pairs: Pairs,
    cotangent: Float[Array, "n outputs"],
) -> tuple[Float[Array, "n inputs"], Float[Array, "27 inputs outputs"]]:
    def step(totals: Any, voxel: Array, neighbour: Array, tap: Array) -> tuple[Array, Array]:
        by_x, by_taps = totals
        pull = jnp.where(voxel[..., None] < len(x), _rows(cotangent, voxel), 0)
        by_taps = by_taps.at[tap].add(_rows(x, neighbour).mT @ pull)
        return _added(by_x, neighbour, pull @ taps.mT[tap]), by_taps

    own = cotangent @ taps[OWN_TAP].T, jnp.zeros_like(taps).at[OWN_TAP].set(x.T @ cotangent)
    return _over_tiles(step, own, pairs)


def _over_tiles(step: Callable[..., Any], start: Any, pairs: Pairs) -> Any:
    def both_ways(index: Array, carry: Any) -> Any:
        ends, tap = pairs.ends[index], pairs.tap[index]
        voxel, neighbour = (way.reshape(2 * len(tap), -1) for way in (ends, ends[::-1]))
        return step(carry, voxel, neighbour, jnp.concatenate([tap, 26 - tap]))

    return jax.lax.fori_loop(0, pairs.steps_used, both_ways, start)


def _rows(x: Array, index: Array) -> Array:
    # Left with a bare copy of short rows, LLVM vectorises across them, at a third of the speed.
    # Rounding off the last bit makes the loop long enough to be vectorised along each row.
    return jax.lax.reduce_precision(x.take(index, axis=0, mode="clip"), 8, 22)


def _added(total: Array, index: Array, rows: Array) -> Array:
    # In the shapes that XLA's scatter takes, since `at[].add` costs a copy of the rows.
    numbers = jax.lax.ScatterDimensionNumbers((1, 2), (), (0,))
    windows = rows.reshape(index.size, 1, -1)
    return jax.lax.scatter_add(total, index.reshape(-1, 1), windows, numbers, mode="drop")
