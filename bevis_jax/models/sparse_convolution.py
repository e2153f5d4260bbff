"""Convolutions on occupied voxels. On an accelerator both passes gather rows; neither scatters.

The tables are those of `geometry/octree.py`, in which -1 stands for a row of zeros.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from bevis_jax.models import sparse_pairs
from bevis_jax.models.sparse_pairs import Pairs

_CHUNK = 2**28  # Gathered values held at a time: enough to keep an accelerator busy.


@jax.custom_vjp
@jax.jit
def submanifold(
    x: Float[Array, "n inputs"],
    kernel: Float[Array, "taps_by_inputs outputs"],
    neighbours: Int[Array, "n 27"],
    pairs: Pairs,
) -> Float[Array, "n outputs"]:
    """A 3 x 3 x 3 convolution, evaluated at the occupied voxels only.

    A CPU works from `pairs`, and an accelerator from `neighbours`. The compiler drops the other.
    """
    weights = kernel.astype(x.dtype)

    def by_pairs() -> Array:
        rows, taps = _single(x, _taps(weights))
        return sparse_pairs.convolve(rows, taps, pairs).astype(x.dtype)

    def by_patches() -> Array:
        return _over_patches(lambda _, patches: (None, patches @ weights), None, x, neighbours)[1]

    return jax.lax.platform_dependent(cpu=by_pairs, default=by_patches)


@jax.jit
def _submanifold_backward(saved: Any, cotangent: Array) -> tuple[Array, Array, None, None]:
    x, kernel, neighbours, pairs = saved
    weights = kernel.astype(x.dtype)

    def by_pairs() -> tuple[Array, Array]:
        rows, taps, pull = _single(x, _taps(weights), cotangent)
        by_x, by_taps = sparse_pairs.gradients(rows, taps, pairs, pull)
        return by_x.astype(x.dtype), by_taps.reshape(kernel.shape)

    def by_patches() -> tuple[Array, Array]:
        # If j is i's neighbour at a tap, i is j's at the mirrored one. So the patches of the
        # cotangent give both gradients.
        mirrored = _mirrored(weights)

        def step(total: Array, patches: Array, rows: Array) -> tuple[Array, Array]:
            product = jnp.einsum("np,ni->pi", patches, rows, preferred_element_type=total.dtype)
            return total + product, patches @ mirrored

        zero = jnp.zeros(mirrored.shape, kernel.dtype)
        by_kernel, by_x = _over_patches(step, zero, cotangent, neighbours, x)
        return by_x, _mirrored(by_kernel)

    by_x, by_kernel = jax.lax.platform_dependent(cpu=by_pairs, default=by_patches)
    return by_x, by_kernel, None, None


submanifold.defvjp(lambda *given: (submanifold(*given), given), _submanifold_backward)


def down(
    x: Float[Array, "n inputs"],
    kernel: Float[Array, "slots_by_inputs outputs"],
    children: Int[Array, "coarse 8"],
    place: Int[Array, " n"],
) -> Float[Array, "coarse outputs"]:
    """A 2 x 2 x 2 convolution of stride 2."""
    return _rearranged(x, children.ravel(), place).reshape(len(children), -1) @ kernel.astype(
        x.dtype
    )


def up(
    x: Float[Array, "coarse inputs"],
    kernel: Float[Array, "inputs slots_by_outputs"],
    children: Int[Array, "coarse 8"],
    place: Int[Array, " n"],
) -> Float[Array, "n outputs"]:
    """The transpose of `down`, back onto the voxels that it came from."""
    slots = (x @ kernel.astype(x.dtype)).reshape(children.size, -1)
    return _rearranged(slots, place, children.ravel())


@jax.custom_vjp
def _rearranged(x: Array, index: Array, inverse: Array) -> Array:
    return _gather(_with_zero_row(x), index)


_rearranged.defvjp(
    lambda x, index, inverse: (_rearranged(x, index, inverse), (inverse, index)),
    lambda tables, cotangent: (_rearranged(cotangent, *tables), None, None),
)


def _with_zero_row(x: Array) -> Array:
    return jnp.pad(x, [(1, 0), (0, 0)])


def _gather(with_zero_row: Array, index: Array) -> Array:
    return with_zero_row.take(index + 1, axis=0, mode="clip")


def _single(*arrays: Array) -> list[Array]:
    return [array.astype(jnp.float32) for array in arrays]


def _taps(kernel: Array) -> Array:
    return kernel.reshape(27, -1, kernel.shape[1])


def _mirrored(kernel: Array) -> Array:
    """The taps in reverse, each with its matrix transposed."""
    return _taps(kernel)[::-1].mT.reshape(-1, len(kernel) // 27)


def _over_patches(
    step: Callable[..., Any], carry: Any, x: Array, neighbours: Array, *alongside: Array
) -> tuple[Any, Array]:
    """Scans `step(carry, patches, *rows)` over chunks of voxels, which bounds the memory."""
    source = _with_zero_row(x)
    chunks = -(-neighbours.size * x.shape[1] // _CHUNK)
    size = -(-len(x) // chunks)

    def split(array: Array) -> Array:
        padded = jnp.pad(array, [(0, chunks * size - len(x)), (0, 0)])
        return padded.reshape(chunks, size, -1)

    def on_chunk(carry: Any, chunk: list[Array]) -> Any:
        return step(carry, _gather(source, chunk[0]).reshape(size, -1), *chunk[1:])

    last, rows = jax.lax.scan(on_chunk, carry, list(map(split, (neighbours, *alongside))))
    return last, rows.reshape(chunks * size, -1)[: len(x)]
