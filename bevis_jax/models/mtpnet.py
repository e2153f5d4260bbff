"""MT-PNet, the multi-task PointNet of JSIS3D's figure 2, with the released code's layers."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from bevis_jax.models.norm import MaskedBatchNorm


class Linear(nn.Module):
    """A dense layer on the concatenation of its inputs, initialised as PyTorch does.

    The inputs broadcast, so a window's global feature is multiplied once, not for each point.
    """

    width: int
    normalised: bool = False
    precision: str | None = None

    @nn.compact
    def __call__(self, *inputs: Array) -> Array:
        fan_in = sum(x.shape[-1] for x in inputs)

        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-(fan_in**-0.5), maxval=fan_in**-0.5)

        kernel = self.param("kernel", uniform, (fan_in, self.width))
        bias = self.param("bias", uniform, (self.width,))
        # Before batch normalisation the true gradient is zero, and the computed one is noise.
        y, start = jax.lax.stop_gradient(bias) if self.normalised else bias, 0
        for x in inputs:
            rows = kernel[start : start + x.shape[-1]].astype(x.dtype)
            y = y + jnp.matmul(
                x, rows, precision=self.precision, preferred_element_type=jnp.float32
            )
            start += x.shape[-1]
        return y


class MLP(nn.Module):
    widths: tuple[int, ...]
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, inputs: tuple[Array, ...], valid: Bool[Array, "..."], train: bool) -> Array:
        for width in self.widths:
            x = Linear(width, True, self._precision(inputs[0]))(*inputs)
            inputs = (nn.relu(MaskedBatchNorm(epsilon=1e-5)(x, valid, train)).astype(self.dtype),)
        return inputs[0]

    @nn.nowrap
    def _precision(self, x: Array) -> str | None:
        return None if x.dtype == self.dtype else "highest"


def _pool(x: Float[Array, "b n c"], valid: Bool[Array, "b n"]) -> Float[Array, "b c"]:
    """Features are not negative, so padding's zeros never win."""
    return jnp.where(valid[..., None], x, 0).max(axis=1)


class Transform(nn.Module):
    """PointNet's T-net: predicts a matrix for each window, and applies it to the points."""

    point_widths: tuple[int, ...]
    window_widths: tuple[int, ...]
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "b n c"], valid: Bool[Array, "b n"], train: bool
    ) -> Float[Array, "b n c"]:
        channels = x.shape[-1]
        pooled = _pool(MLP(self.point_widths, self.dtype)((x,), valid, train), valid)
        summary = MLP(self.window_widths)((pooled.astype(jnp.float32),), valid.any(axis=1), train)
        matrix = Linear(channels**2)(summary).reshape(-1, channels, channels)
        matrix = (matrix + jnp.eye(channels)[None]).astype(x.dtype)
        return jnp.einsum("bij,bnj->bni", matrix, x, precision="highest")


class MTPNet(nn.Module):
    classes: int
    embedding_size: int = 32
    local_widths: tuple[int, ...] = (64, 64)
    global_widths: tuple[int, ...] = (64, 128, 1024)
    fusion_widths: tuple[int, ...] = (512, 256, 128)
    transform_point_widths: tuple[int, ...] = (64, 128, 1024)
    transform_window_widths: tuple[int, ...] = (512, 256)
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "b n c"], valid: Bool[Array, "b n"], train: bool = False
    ) -> tuple[Float[Array, "b n classes"], Float[Array, "b n d"]]:
        """Class logits and embeddings of all points. Only the valid ones are pooled."""
        widths = self.transform_point_widths, self.transform_window_widths
        x = Transform(*widths, self.dtype, name="input_transform")(features, valid, train)
        x = MLP(self.local_widths, self.dtype, name="local")((x,), valid, train)
        local = Transform(*widths, self.dtype, name="feature_transform")(x, valid, train)
        pooled = _pool(
            MLP(self.global_widths, self.dtype, name="global")((local,), valid, train), valid
        )
        x = MLP(self.fusion_widths, self.dtype, name="fusion")(
            (pooled[:, None], local), valid, train
        )
        return Linear(self.classes, name="semantic")(x), Linear(
            self.embedding_size, name="instance"
        )(x)
