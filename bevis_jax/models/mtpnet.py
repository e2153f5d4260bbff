"""MT-PNet, the multi-task PointNet of JSIS3D's figure 2, with the released code's layers."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bevis_jax.models.norm import MaskedBatchNorm, sums_of
from bevis_jax.models.pointwise import filled, pooled_layer, product

_EPSILON = 1e-5


class Linear(nn.Module):
    """A dense layer, initialised as PyTorch does."""

    width: int

    def __call__(self, x: Float[Array, "*places c"]) -> Float[Array, "*places width"]:
        kernel, bias = self.parameters(x.shape[-1])
        return product(x, kernel) + jnp.expand_dims(bias, range(x.ndim - 1))

    @nn.compact
    def parameters(self, fan_in: int) -> tuple[Array, Array]:
        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, minval=-(fan_in**-0.5), maxval=fan_in**-0.5)

        kernel = self.param("kernel", uniform, (fan_in, self.width))
        return kernel, self.param("bias", uniform, (self.width,))


class MLP(nn.Module):
    """If `pooled`, the result is each row's maximum over its valid points, in float32."""

    widths: tuple[int, ...]
    dtype: Any = jnp.float32
    pooled: bool = False

    @nn.compact
    def __call__(
        self, x: Array, valid: Bool[Array, "..."], train: bool, shared: Array | None = None
    ) -> Array:
        """`shared` is joined to each point of its row, but multiplied only once."""
        x = filled(x, valid) if self.pooled else x
        for layer, width in enumerate(self.widths, 1):
            start = 0 if shared is None else shared.shape[-1]
            kernel, bias = Linear(width).parameters(start + x.shape[-1])
            norm = MaskedBatchNorm(epsilon=_EPSILON)
            if self.pooled and layer == len(self.widths):
                return pooled_layer(x, valid, kernel, norm, train, bias)
            x = product(x, kernel[start:])
            if shared is not None:
                padded = jnp.pad(shared, [(0, 0), (0, len(kernel) - start)])  # A slice is a copy.
                x += product(padded, kernel)[:, None].astype(x.dtype)
            affine = norm.fitted(width, sums_of(x, valid) if train else None, bias)
            x, shared = nn.relu(affine(x)).astype(self.dtype), None
        return x


def _over_window(
    pooled: Float[Array, "b c"], window: Int[Array, " b"] | None
) -> Float[Array, "b c"]:
    """Gives each row the maximum over all rows of its window."""
    return pooled if window is None else jax.ops.segment_max(pooled, window, len(window))[window]


class Transform(nn.Module):
    """PointNet's T-net: predicts a matrix for each window, and applies it to the points."""

    point_widths: tuple[int, ...]
    window_widths: tuple[int, ...]
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "b n c"],
        valid: Bool[Array, "b n"],
        train: bool,
        window: Int[Array, " b"] | None = None,
    ) -> Float[Array, "b n c"]:
        channels = x.shape[-1]
        pooled = MLP(self.point_widths, self.dtype, pooled=True)(x, valid, train)
        summary = MLP(self.window_widths)(_over_window(pooled, window), valid.any(axis=1), train)
        matrix = Linear(channels**2)(summary).reshape(-1, channels, channels)
        return product(x, (matrix + jnp.eye(channels)[None]).mT)


class MTPNet(nn.Module):
    """Layers that read the raw coordinates, and the heads, are float32 whatever `dtype` is."""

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
        self,
        features: Float[Array, "b n c"],
        valid: Bool[Array, "b n"],
        train: bool = False,
        window: Int[Array, " b"] | None = None,
    ) -> tuple[Float[Array, "b n classes"], Float[Array, "b n d"]]:
        """Class logits and embeddings of all points. Only the valid ones are pooled.

        Each row is a window. At inference, rows with the same `window`, in range(b), are one.
        """
        transform = self.transform_point_widths, self.transform_window_widths, self.dtype
        x = Transform(*transform, name="input_transform")(features, valid, train, window)
        x = MLP(self.local_widths, self.dtype, name="local")(x, valid, train)
        local = Transform(*transform, name="feature_transform")(x, valid, train, window)
        pooled = MLP(self.global_widths, self.dtype, True, name="global")(local, valid, train)
        pooled = _over_window(pooled, window)
        x = MLP(self.fusion_widths, self.dtype, name="fusion")(local, valid, train, pooled)
        x = x.astype(jnp.float32)
        logits = Linear(self.classes, name="semantic")(x)
        return logits, Linear(self.embedding_size, name="instance")(x)
