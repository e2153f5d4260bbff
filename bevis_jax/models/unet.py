"""The 2D instance feature network of 3D-BEVIS, figure 4."""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bevis_jax.models.norm import MaskedBatchNorm
from bevis_jax.models.pointwise import precision_for


class ConvBlock(nn.Module):
    width: int
    dtype: Any

    @nn.compact
    def __call__(
        self, x: Float[Array, "b h w c"], inside: Bool[Array, "b h w"], train: bool
    ) -> Float[Array, "b h w width"]:
        for _ in range(2):
            x = nn.Conv(
                self.width, (3, 3), use_bias=False, dtype=x.dtype, precision=precision_for(x)
            )(x)
            x = nn.relu(MaskedBatchNorm()(x, inside, train)).astype(self.dtype)
            x = _cleared(x, inside)
        return x


class UNet(nn.Module):
    """One level for each width. Sides must be multiples of 2 ** (levels - 1).

    The layer that reads the heights, and the heads, are float32 whatever `dtype` is.
    """

    widths: tuple[int, ...]
    classes: int
    embedding_size: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, image: Float[Array, "b h w c"], inside: Bool[Array, "b h w"], train: bool
    ) -> tuple[Float[Array, "b h w classes"], Float[Array, "b h w d"]]:
        """Class logits and instance features. `inside` is false on padding."""
        x, skips = _cleared(image, inside), []
        for width in self.widths[:-1]:
            x = ConvBlock(width, self.dtype)(x, inside, train)
            skips.append((x, inside))
            x, inside = _halve(x), _halve(inside)
        x = ConvBlock(self.widths[-1], self.dtype)(x, inside, train)
        for skip, inside in reversed(skips):
            width = skip.shape[-1]
            x = nn.Dense(width, use_bias=False, dtype=self.dtype)(x)
            x = _cleared(x.repeat(2, axis=1).repeat(2, axis=2), inside)
            x = ConvBlock(width, self.dtype)(jnp.concatenate([x, skip], axis=-1), inside, train)
        head = functools.partial(nn.Dense, precision="highest")
        return (
            head(self.classes, name="semantic")(x),
            # No bias: it would move all features alike, which the pair loss cannot see.
            head(self.embedding_size, use_bias=False, name="instance")(x),
        )


def _cleared(x: Float[Array, "b h w c"], inside: Bool[Array, "b h w"]) -> Float[Array, "b h w c"]:
    """Zeros outside make padding the same as a convolution's own border."""
    return jnp.where(inside[..., None], x, 0)


def _halve(x: Array) -> Array:
    """2 x 2 max pooling. Features are not negative, so padding's zeros never win."""
    batch, height, width, *channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, *channels).max(axis=(2, 4))
