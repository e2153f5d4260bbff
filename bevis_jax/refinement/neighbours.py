"""Which points hear which, in the joint CRF.

Every kernel has a spatial factor, so a block of points needs only the sources within a few scales
of it. Points that share a small voxel are stood for by one source, which bounds the density.
"""

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from bevis_jax.geometry.blocks import blocks, boxes, spatial_order, within
from bevis_jax.geometry.frame import voxel_members
from bevis_jax.geometry.padding import bucket, pad
from bevis_jax.scene import NONE

TARGETS = 256  # Points in a block.
_TILE = 32  # Sources are found in tiles of this many,
_TILES_PER_PAIR = 8  # and meet a block this many tiles at a time.
_FEWEST_TILES = 2048
_REACH = 3.5  # In spatial scales. On a surface, 0.2% of a Gaussian lies farther out.


class Neighbours:
    """Blocks of points, and the tiles of sources that each hears from.

    Attributes:
        mass: How many points each one speaks for.
        targets: The points of each block, padded with none.
        block: Of each point, and `place` its place there.
    """

    def __init__(self, xyz: Float[np.ndarray, "n 3"], scale: float, spacing: float) -> None:
        xyz = xyz - xyz.min(axis=0)
        self.positions = (xyz / scale).astype(np.float32)
        sources, member = voxel_members(xyz, spacing) if spacing else (np.arange(len(xyz)),) * 2
        self.mass = np.zeros(len(xyz), np.float32)
        self.mass[sources] = np.bincount(member)

        self._sources = sources[spatial_order(self.positions[sources], _TILE)]
        order = spatial_order(self.positions, TARGETS)
        self.targets = blocks(order, TARGETS, NONE)
        self.block, self.place = np.divmod(order.argsort(), TARGETS)
        block_boxes, tile_boxes = (
            boxes(self.positions[points], np.arange(0, len(points), size))
            for points, size in ((order, TARGETS), (self._sources, _TILE))
        )
        parts = np.array_split(block_boxes, len(block_boxes) // 64 + 1)
        near = [sparse.csr_array(within(_REACH, part, tile_boxes)) for part in parts]
        self._near = sparse.csr_array(sparse.vstack(near))
        self._spare_tile = len(tile_boxes)

    def tiles(self, rows: np.ndarray) -> Array:
        """The sources' rows, on the device. Spare tiles hold zeros."""
        count = bucket(self._spare_tile + 1, _FEWEST_TILES)
        padded = pad(rows.take(self._sources, axis=0), [count * _TILE])
        return jax.device_put(padded.reshape(count, _TILE, -1))

    def pairs(self, chosen: Int[np.ndarray, " blocks"]) -> Int[np.ndarray, "pairs width"]:
        """Rows of a place in `chosen` and some of that block's tiles."""
        starts, tiles = self._near.indptr, self._near.indices
        runs = [
            blocks(tiles[starts[block] : starts[block + 1]], _TILES_PER_PAIR, self._spare_tile)
            for block in chosen
        ]
        return np.c_[np.repeat(np.arange(len(runs)), [len(x) for x in runs]), np.vstack(runs)]

    def labels_around(self, label: Int[np.ndarray, " n"]) -> sparse.csr_array:
        """Blocks by labels: whether one of the block's sources has the label."""
        tile = np.arange(len(self._sources)) // _TILE
        return self._near @ sparse.csr_array(
            (np.ones(len(tile), bool), (tile, label[self._sources]))
        )
