"""What the papers' networks share: products, work in pieces, and PointNet's pooled layer."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bevis_jax.models.norm import MaskedBatchNorm, Sums

TILE = 128  # Points whose widest layer fits a CPU's cache.


def points_per_call() -> int:
    """How much a point network is given at a time, at inference."""
    return 4096 if is_on_cpu() else 32_768


def is_on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def precision_for(x: Array) -> str | None:
    """Accelerators round float32 in products unless told not to."""
    return "highest" if x.dtype == jnp.float32 else None


def product(a: Array, b: Array, dtype: Any = None) -> Array:
    """`a @ b` in the type of `a`, or with a result in `dtype`."""
    return jnp.matmul(
        a, b.astype(a.dtype), precision=precision_for(a), preferred_element_type=dtype
    )


def for_each(function: Callable[..., Any], *arrays: Array) -> Any:
    """Maps over the first axis: at once on an accelerator, and in turn on a CPU.

    There, intermediate results then stay in the cache, and the gradient computes them again.
    """
    if not is_on_cpu():
        return jax.vmap(function)(*arrays)
    return jax.lax.map(lambda row: jax.checkpoint(function, prevent_cse=False)(*row), arrays)


def filled(x: Float[Array, "b n c"], valid: Bool[Array, "b n"]) -> Float[Array, "b n c"]:
    """Puts a copy of a valid point in place of each other one, so that a maximum needs no mask."""
    first = jnp.take_along_axis(x, valid.argmax(axis=1)[:, None, None], axis=1)
    return jnp.where(valid[..., None], x, first)


def pooled_layer(
    x: Float[Array, "b n c"],
    valid: Bool[Array, "b n"],
    kernel: Float[Array, "c width"],
    norm: MaskedBatchNorm,
    train: bool,
    bias: Any = 0,
) -> Float[Array, "b width"]:
    """Each cloud's maximum of `relu(norm(x @ kernel + bias))`, or zero if it has no valid point.

    `x` must be `filled`. Normalisation is monotone, so it can come after the maximum.
    """
    width = kernel.shape[1]
    affine = norm.fitted(width, _sums_of_product(x, valid, kernel) if train else None, bias)
    signs = norm.signs(width)[None]
    if train:  # Only the points that win have a gradient.
        winners = _winners(*jax.lax.stop_gradient((x, kernel * signs)))
        rows = jax.vmap(lambda cloud, index: cloud.take(index, axis=0, mode="clip"))(x, winners)
        extremes = jnp.sum(rows * kernel.T[None], axis=-1)
    else:
        extremes = _maxima(x, kernel * signs) * signs
    return jnp.where(valid.any(axis=1, keepdims=True), jax.nn.relu(affine(extremes)), 0)


def _maxima(x: Float[Array, "b n c"], kernel: Float[Array, "c width"]) -> Float[Array, "b width"]:
    tiles = _tiles(x, TILE)
    # XLA fuses a batch of small products with the maximum, and never stores the wide result.
    wide = product(tiles, jnp.broadcast_to(kernel, (len(tiles), *kernel.shape)), jnp.float32)
    return wide.max(axis=1).reshape(len(x), -1, kernel.shape[1]).max(axis=1)


def _winners(x: Float[Array, "b n c"], kernel: Float[Array, "c width"]) -> Int[Array, "b width"]:
    """`argmax(x @ kernel)` over each cloud."""
    size = min(x.shape[1], 8 * TILE)

    def of_tile(tile: Array) -> tuple[Array, Array]:
        wide = product(tile, kernel, jnp.float32)
        # On a CPU, two maxima are several times faster than one argmax.
        maxima, places = wide.max(axis=0), jnp.arange(size, dtype=jnp.float32)[:, None]
        return maxima, jnp.where(wide == maxima[None], places, size).min(axis=0).astype(int)

    found = for_each(of_tile, _tiles(x, size))
    maxima, places = (y.reshape(len(x), -1, kernel.shape[1]) for y in found)
    tile = maxima.argmax(axis=1)
    return tile * size + jnp.take_along_axis(places, tile[:, None], axis=1)[:, 0]


def _tiles(x: Float[Array, "b n c"], size: int) -> Float[Array, "tiles size c"]:
    """A cloud's last point fills its last tile."""
    padded = jnp.pad(x, [(0, 0), (0, -x.shape[1] % size), (0, 0)], "edge")
    return padded.reshape(-1, size, x.shape[-1])


def _sums_of_product(x: Array, valid: Array, kernel: Array) -> Sums:
    """The sums of `x @ kernel`, from those of the narrower `x` and its Gram matrix."""
    rows = jnp.where(valid[..., None], x, 0).reshape(-1, x.shape[-1])
    # By symmetry, the gradient needs one product instead of two.
    half = product(rows.T, jax.lax.stop_gradient(rows), jnp.float32)
    gram = half + half.T - jax.lax.stop_gradient(half)
    values = product(rows.sum(axis=0, dtype=jnp.float32), kernel)
    squares = jnp.sum(kernel * product(gram, kernel), axis=0)
    return Sums(values, squares, valid.sum(dtype=jnp.float32))
