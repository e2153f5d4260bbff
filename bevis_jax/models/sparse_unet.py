"""A residual U-Net on the occupied voxels of whole scenes."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bevis_jax.models import sparse_convolution
from bevis_jax.models.norm import MaskedBatchNorm
from bevis_jax.models.sparse_pairs import OWN_TAP, pairs_of

_KERNEL = nn.initializers.variance_scaling(2.0, "fan_in", "normal")


class SparseUNet(nn.Module):
    """Attributes:
    widths: The channels of each level, finest first.
    blocks: Residual blocks of two convolutions, on each level and each side of the U.
    """

    widths: tuple[int, ...]
    blocks: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "b n inputs"], tables: Mapping[str, Any], train: bool
    ) -> Float[Array, "b n width"]:
        """`tables` are those of `geometry/octree.py`, stacked."""
        x = features.reshape(-1, features.shape[-1]).astype(self.dtype)
        x = self._level(0, x, tables, train)
        return x.reshape(*features.shape[:2], -1).astype(jnp.float32)

    @nn.nowrap
    def _level(self, level: int, x: Array, tables: Mapping[str, Any], train: bool) -> Array:
        width, size = self.widths[level], tables[f"neighbours/{level}"].shape[1]
        neighbours = _joined(tables[f"neighbours/{level}"], size)
        valid, pairs = neighbours[:, OWN_TAP] >= 0, pairs_of(neighbours, width)

        def convolved(name: str, x: Array) -> Array:
            kernel = self._kernel(name, 27 * x.shape[1], width)
            return sparse_convolution.submanifold(x, kernel, neighbours, pairs)

        def blocks(side: str, x: Array) -> Array:
            for block in range(self.blocks):
                change = x
                for half in "ab":
                    change = self._activate(change, valid, train)
                    change = convolved(f"{side}{level}_{block}{half}", change)
                x = x + change
            return x

        x = blocks("encode", x if level else convolved("stem", x))
        if level + 1 < len(self.widths):
            wider, children = self.widths[level + 1], tables[f"children/{level}"]
            place = tables[f"place/{level}"]
            links = _joined(children, size), _joined(place, 8 * children.shape[1])
            kernel = self._kernel(f"down{level}", 8 * width, wider)
            below = sparse_convolution.down(self._activate(x, valid, train), kernel, *links)
            below = self._level(level + 1, below, tables, train)
            kernel = self._kernel(f"up{level}", wider, 8 * width)
            x = jnp.hstack([x, sparse_convolution.up(below, kernel, *links)])
            x = blocks("decode", nn.Dense(width, use_bias=False, dtype=self.dtype)(x))
        return self._activate(x, valid, train)

    @nn.nowrap
    def _kernel(self, name: str, inputs: int, outputs: int) -> Array:
        return self.param(name, _KERNEL, (inputs, outputs))

    @nn.nowrap
    def _activate(self, x: Array, valid: Bool[Array, " n"], train: bool) -> Array:
        # Batches are a few scenes, so the running statistics average over many of them.
        normalised = MaskedBatchNorm(momentum=0.97)(x, valid, train)
        return jnp.where(valid[:, None], nn.relu(normalised), 0)


def _joined(table: Int[Array, "b rows ..."], size: int) -> Int[Array, "joined ..."]:
    """The examples' tables as one, which indexes their `size` rows each laid end to end."""
    start = jnp.arange(len(table)).reshape(-1, *[1] * (table.ndim - 1)) * size
    return jnp.where(table < 0, -1, table + start).reshape(-1, *table.shape[2:])
