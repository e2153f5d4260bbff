"""Sums over all points within a radius, in blocks of fixed shape and so in bounded memory.

A row is a frame number followed by coordinates. Points of different frames are never neighbours.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bevis_jax.geometry.block_sums import Schedule, add_up, blocks_per_call, schedule, side_by_side
from bevis_jax.geometry.blocks import blocks, boxes, within
from bevis_jax.geometry.padding import bucket, pad
from bevis_jax.scene import NONE

QUERIES = 64
_TILE = 256
_FEWEST_TILES = 128
# In radii. Farther from the origin, float32 loses |q|^2 - 2 q.p + |p|^2 to cancellation.
_SAFE_REACH = 30


class _Tiles(NamedTuple):
    frames: Float[Array, "tiles n 1"]
    coordinates: Float[Array, "tiles n d"]
    half_norms: Float[Array, "tiles n 1"]
    summands: Float[Array, "tiles d1 n"]  # Ones in place of the frame count the neighbours.


class Neighbourhoods:
    """Points on the device, in tiles. Quickest if points and queries are in spatial order."""

    def __init__(self, points: Float[np.ndarray, "n d1"], radius: float) -> None:
        self._radius = radius
        squared = np.einsum("nd,nd->n", points[:, 1:], points[:, 1:])
        self._far = bool(squared.max() > (_SAFE_REACH * radius) ** 2)
        self._boxes = self._boxes_of(points, _TILE)
        tiles = blocks(points, _TILE, NONE)
        self._tiles = _arranged(pad(tiles, [bucket(len(tiles), _FEWEST_TILES)]))

    def sums(
        self, queries: Float[np.ndarray, "q d1"]
    ) -> tuple[Float[np.ndarray, "q d"], Float[np.ndarray, " q"]]:
        """The sum and the number of the points within the radius of each query."""
        size = QUERIES * min(blocks_per_call(), len(queries) // (2 * QUERIES) + 1)
        parts = np.split(queries, range(size, len(queries), size))
        totals = np.concatenate(side_by_side(self._totals, parts))
        return totals[:, 1:], totals[:, 0]

    def _totals(self, queries: Float[np.ndarray, "q d1"]) -> Float[np.ndarray, "q d1"]:
        pairs = np.argwhere(within(self._radius, self._boxes_of(queries, QUERIES), self._boxes))
        padded = pad(queries, [blocks_per_call() * QUERIES])
        totals = _sums(padded, self._tiles, schedule(pairs), np.float32(self._radius), self._far)
        return np.asarray(totals)[: len(queries)]

    def _boxes_of(self, rows: Float[np.ndarray, "n d1"], size: int) -> np.ndarray:
        corners = boxes(rows, size)
        corners[..., 0] *= 2 * self._radius  # Puts other frames out of reach.
        return corners


@jax.jit
def _arranged(rows: Float[Array, "tiles n d1"]) -> _Tiles:
    half_norms = jnp.square(rows[..., 1:]).sum(axis=2, keepdims=True) / 2
    return _Tiles(rows[..., :1], rows[..., 1:], half_norms, rows.at[..., 0].set(1).swapaxes(1, 2))


@functools.partial(jax.jit, static_argnames="far")
def _sums(
    queries: Float[Array, "q d1"],
    tiles: _Tiles,
    plan: Schedule,
    radius: Float[Array, ""],
    far: bool,
) -> Float[Array, "q d1"]:
    """Adds up what each (block, tile) pair gives. Queries lie along the last, vectorised axis."""
    columns = queries.reshape(-1, QUERIES, queries.shape[1]).swapaxes(1, 2)
    frames, coordinates = columns[:, :1], columns[:, 1:]
    least = (jnp.square(coordinates).sum(axis=1, keepdims=True) - radius**2) / 2

    def term(block: Array, tile: Array) -> Array:
        q, p = coordinates[block], _Tiles(*(x[tile[:, 0]] for x in tiles))
        if far:
            near = jnp.square(p.coordinates[..., None] - q[:, None]).sum(axis=2) <= radius**2
        else:
            near = jnp.matmul(p.coordinates, q, precision="highest") >= p.half_norms + least[block]
        near &= p.frames == frames[block]
        return jnp.matmul(p.summands, near.astype(q.dtype), precision="highest")

    return add_up(term, plan, jnp.zeros_like(columns)).swapaxes(1, 2).reshape(queries.shape)
