"""Batch normalisation that padding and the number of devices do not change."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

DEVICE_AXIS = "devices"


class Sums(NamedTuple):
    """What a batch's statistics follow from, for each channel."""

    values: Float[Array, " channels"]
    squares: Float[Array, " channels"]
    places: Float[Array, ""]


def sums_of(x: Float[Array, "*places channels"], valid: Bool[Array, "*places"]) -> Sums:
    weights = valid.ravel().astype(jnp.float32)
    rows = x.reshape(-1, x.shape[-1]).astype(jnp.float32)
    values, squares = (jnp.dot(weights, y, precision="highest") for y in (rows, rows * rows))
    return Sums(values, squares, weights.sum())


class MaskedBatchNorm(nn.Module):
    """Takes statistics as sums and counts over the valid places of all devices.

    Flax's layer averages the devices' means, which is wrong when their counts differ.
    Training must run under a mapped axis named `DEVICE_AXIS`. The arithmetic is float32, and the
    result has the input's type.
    """

    use_bias: bool = True
    momentum: float = 0.9
    epsilon: float = 1e-3

    def __call__(
        self, x: Float[Array, "*places channels"], valid: Bool[Array, "*places"], train: bool
    ) -> Float[Array, "*places channels"]:
        wide = x.astype(jnp.float32)  # Once, so that its two gradients cancel before rounding.
        affine = self.fitted(x.shape[-1], sums_of(wide, valid) if train else None)
        return affine(wide).astype(x.dtype)

    def fitted(self, channels: int, sums: Sums | None, shift: Any = 0) -> "Affine":
        """The map for a training batch with these sums or, without any, for inference.

        It normalises `x + shift` when given `x`, so the layer before need not add its bias.
        """
        scale, bias, running_mean, running_variance = self._variables(channels)
        mean, variance = running_mean.value - shift, running_variance.value
        if sums is not None:
            values, squares, count = jax.lax.psum(sums, DEVICE_AXIS)
            mean = values / jnp.maximum(count, 1)
            variance = jnp.maximum(squares / jnp.maximum(count, 1) - jnp.square(mean), 0)
            running_mean.value += (1 - self.momentum) * (mean + shift - running_mean.value)
            running_variance.value += (1 - self.momentum) * (variance - running_variance.value)
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        return Affine(gain, bias - mean * gain)

    def signs(self, channels: int) -> Float[Array, " channels"]:
        """1 where the map keeps the order of a channel's values, and -1 where it reverses it."""
        return jnp.where(self._variables(channels)[0] < 0, -1.0, 1.0)

    @nn.compact
    def _variables(self, channels: int) -> tuple[Any, ...]:
        return (
            self.param("scale", nn.initializers.ones, (channels,)),
            self.param("bias", nn.initializers.zeros, (channels,)) if self.use_bias else 0,
            self.variable("batch_stats", "mean", jnp.zeros, channels),
            self.variable("batch_stats", "variance", jnp.ones, channels),
        )


class Affine(NamedTuple):
    gain: Float[Array, " channels"]
    offset: Float[Array, " channels"]

    def __call__(self, x: Float[Array, "*places channels"]) -> Float[Array, "*places channels"]:
        gain, offset = (jnp.expand_dims(y, range(x.ndim - 1)) for y in self)
        return (x * gain + offset).astype(x.dtype)
