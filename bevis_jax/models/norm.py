"""Batch normalisation that padding and the number of devices do not change."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

DEVICE_AXIS = "devices"


class MaskedBatchNorm(nn.Module):
    """Takes statistics as sums and counts over the valid places of all devices.

    Flax's layer averages the devices' means, which is wrong when their counts differ.
    Training must run under a mapped axis named `DEVICE_AXIS`. The arithmetic is float32, and the
    result has the input's type.
    """

    use_bias: bool = True
    momentum: float = 0.9
    epsilon: float = 1e-3

    @nn.compact
    def __call__(
        self, x: Float[Array, "*places channels"], valid: Bool[Array, "*places"], train: bool
    ) -> Float[Array, "*places channels"]:
        channels = x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,)) if self.use_bias else 0
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "variance", jnp.ones, channels)
        mean, variance = running_mean.value, running_variance.value
        rows = x.reshape(-1, channels).astype(jnp.float32)
        if train:
            kept = jnp.where(valid.reshape(-1, 1), rows, 0)
            sums = kept.sum(axis=0), jnp.square(kept).sum(axis=0), valid.sum()
            total, squares, count = jax.lax.psum(sums, DEVICE_AXIS)
            mean = total / jnp.maximum(count, 1)
            variance = jnp.maximum(squares / jnp.maximum(count, 1) - jnp.square(mean), 0)
            running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
            running_variance.value += (1 - self.momentum) * (variance - running_variance.value)
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        return (rows * gain[None] + (bias - mean * gain)[None]).reshape(x.shape).astype(x.dtype)
