"""Sums over all points within a radius, in blocks of fixed shape and so in bounded memory.

A row is a frame number followed by coordinates, and rows are sorted by frame. Points of different
frames are never neighbours.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bevis_jax.geometry.block_sums import Schedule, add_up, blocks_per_call, schedule, side_by_side
from bevis_jax.geometry.blocks import boxes, runs, within
from bevis_jax.geometry.padding import bucket, pad

QUERIES = 128
_TILE = 256
# In radii. Farther from the origin, float32 loses |q|^2 - 2 q.p + |p|^2 to cancellation.
_SAFE_REACH = 30


class _Tiles(NamedTuple):
    coordinates: Float[Array, "tiles n d"]
    half_norms: Float[Array, "tiles n 1"]
    summands: Float[Array, "tiles d1 n"]


class Neighbourhoods:
    """Points on the device, in tiles. Quickest if points and queries are in spatial order."""

    def __init__(self, points: Float[np.ndarray, "n d1"], radius: float) -> None:
        self._radius = radius
        squared = np.einsum("nd,nd->n", points[:, 1:], points[:, 1:])
        self._far = bool(squared.max() > (_SAFE_REACH * radius) ** 2)
        tiles, self._boxes, _ = self._in_blocks(points, _TILE)
        count = bucket(math.ceil(math.sqrt(len(tiles))), 4) ** 2  # 16, 64, 256...: few to compile.
        self._tiles = _arranged(pad(tiles, [count]))

    def sums(
        self, queries: Float[np.ndarray, "q d1"]
    ) -> tuple[Float[np.ndarray, "q d"], Float[np.ndarray, " q"]]:
        """The sum and the number of the points within the radius of each query."""
        blocks, corners, slot = self._in_blocks(queries, QUERIES)
        size = min(blocks_per_call(), -(-len(blocks) // 2))

        def call(start: int) -> np.ndarray:
            some = slice(start, start + size)
            plan = schedule(np.argwhere(within(self._radius, corners[some], self._boxes)))
            padded = pad(blocks[some], [blocks_per_call()])
            totals = _sums(padded, self._tiles, plan, np.float32(self._radius), self._far)
            return np.asarray(totals)[:size]

        totals = np.concatenate(side_by_side(call, range(0, len(blocks), size)))
        totals = totals.reshape(-1, queries.shape[1]).take(slot, axis=0)
        return totals[:, 1:], totals[:, 0]

    def _in_blocks(
        self, rows: Float[np.ndarray, "n d1"], size: int
    ) -> tuple[
        Float[np.ndarray, "blocks size d1"], Float[np.ndarray, "blocks 2 d1"], Int[np.ndarray, " n"]
    ]:
        """Blocks of one frame each, their boxes, and each row's slot.

        In place of its frame a row gets a one, which counts it. Padding is all zeros.
        """
        starts, slot = runs(rows[:, 0], size)
        blocks = np.zeros((len(starts) * size, rows.shape[1]), np.float32)
        blocks[slot] = rows
        blocks[slot, 0] = 1
        corners = boxes(rows, starts)
        corners[..., 0] *= 2 * self._radius  # Puts other frames out of reach.
        return blocks.reshape(len(starts), size, -1), corners, slot


def _arranged(rows: Float[np.ndarray, "tiles n d1"]) -> _Tiles:
    half_norms = np.einsum("tnd,tnd->tn", rows[..., 1:], rows[..., 1:])[..., None] / 2
    return _Tiles(*jax.device_put((rows[..., 1:], half_norms, rows.swapaxes(1, 2))))


@functools.partial(jax.jit, static_argnames="far")
def _sums(
    queries: Float[Array, "blocks q d1"],
    tiles: _Tiles,
    plan: Schedule,
    radius: Float[Array, ""],
    far: bool,
) -> Float[Array, "blocks q d1"]:
    """Adds up what each (block, tile) pair gives. Queries lie along the last, vectorised axis."""
    columns = queries.swapaxes(1, 2)
    coordinates = columns[:, 1:]
    least = (jnp.square(coordinates).sum(axis=1, keepdims=True) - radius**2) / 2

    def term(block: Array, tile: Array) -> Array:
        q, p = coordinates[block], _Tiles(*(x[tile[:, 0]] for x in tiles))
        if far:
            near = jnp.square(p.coordinates[..., None] - q[:, None]).sum(axis=2) <= radius**2
        else:
            near = jnp.matmul(p.coordinates, q, precision="highest") >= p.half_norms + least[block]
        return jnp.matmul(p.summands, near.astype(q.dtype), precision="highest")

    return add_up(term, plan, jnp.zeros_like(columns)).swapaxes(1, 2)
