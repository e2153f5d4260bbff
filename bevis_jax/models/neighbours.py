"""Exact k nearest neighbours within small clouds."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from bevis_jax.models.pointwise import TILE, for_each, is_on_cpu, product

_GROUP = 4
_FAR = 1e30  # Not infinite: a TPU splits float32 into parts, which would then be NaN.


def nearest_neighbours(
    x: Float[Array, "b n c"], valid: Bool[Array, "b n"], k: int
) -> Int[Array, "b n k"]:
    """Each point's k nearest valid points, itself included, and repeated if there are too few."""

    def of_cloud(x: Array, valid: Array) -> Array:
        # 2 a.b - |b|^2 falls as |a - b| grows, and is one product.
        norms = jnp.where(valid, jnp.sum(x * x, axis=-1), _FAR)[:, None]
        keys, queries = jnp.hstack([2 * x, -norms]), jnp.hstack([x, jnp.ones_like(norms)])
        if not is_on_cpu():
            return jax.lax.top_k(product(queries, keys.T), k)[1]
        tiles = jnp.pad(queries, [(0, -len(x) % TILE), (0, 0)]).reshape(-1, TILE, keys.shape[1])
        found = jax.lax.map(lambda tile: top_rows(product(keys, tile.T), k).T, tiles)
        return found.reshape(-1, k)[: len(x)]

    neighbours = for_each(of_cloud, jax.lax.stop_gradient(x).astype(jnp.float32), valid)
    exists = jnp.arange(k)[None, None] < valid.sum(axis=1)[:, None, None]
    return jnp.where(exists, neighbours, jnp.arange(x.shape[1])[None, :, None])


def top_rows(scores: Float[Array, "rows columns"], k: int) -> Int[Array, "k columns"]:
    """The rows of each column's k highest scores, best first. Earlier rows win ties.

    A CPU's `lax.top_k` takes one column at a time. This takes all at once, and looks only inside
    the k groups of rows that have the highest maxima.
    """
    count, columns = scores.shape
    if count <= _GROUP * k or count % _GROUP:
        return _insert(scores, jnp.indices(scores.shape)[0], k)
    groups = top_rows(scores.reshape(-1, _GROUP, columns).max(axis=1), k)
    groups = _insert(-groups.astype(scores.dtype), groups, k)  # In order, for the sake of ties.
    rows = (_GROUP * groups[:, None] + jnp.arange(_GROUP)[None, :, None]).reshape(-1, columns)
    return _insert(jnp.take_along_axis(scores, rows, 0, mode="promise_in_bounds"), rows, k)


def _insert(scores: Array, names: Array, k: int) -> Array:
    """Insertion sort of each column, which keeps the names of the best k."""

    def step(kept: Any, new: Any) -> tuple[Any, None]:
        (best, best_names), (score, name) = kept, new
        above = jnp.vstack([jnp.full_like(score, jnp.inf), best[:-1]])
        moved = jnp.where(score > above, jnp.vstack([name, best_names[:-1]]), name)
        best_names = jnp.where(score > best, moved, best_names)
        return (jnp.maximum(best, jnp.minimum(above, score)), best_names), None

    empty = jnp.full_like(scores[:k], -jnp.inf), jnp.zeros_like(names[:k])
    return jax.lax.scan(step, empty, (scores[:, None], names[:, None]))[0][1]
