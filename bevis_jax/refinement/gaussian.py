"""The joint CRF's messages: Gaussian-weighted sums over points, in linear time and memory."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bevis_jax.geometry.block_sums import Schedule, add_up, blocks_per_call, schedule, side_by_side
from bevis_jax.geometry.blocks import runs
from bevis_jax.geometry.padding import pad
from bevis_jax.refinement.neighbours import TARGETS, Neighbours
from bevis_jax.scene import NONE

_COLUMNS = 32  # Labels in a block's table. A block that needs more gets several tables.
_FAINTEST = 1e-3  # A label with less weight around a point is no candidate for it.


class GaussianKernel:
    """K_jk = exp(-|f_j - f_k|^2 / 2) on position and further features, as D^-1/2 K D^-1/2.

    Args:
        features: Besides position, each divided by its scale.
        with_self: Whether a point hears itself. It always counts in the row sums D.
    """

    def __init__(self, neighbours: Neighbours, *features: np.ndarray, with_self: bool) -> None:
        self._neighbours = neighbours
        self._features = np.hstack([neighbours.positions, *features], dtype=np.float32)
        self._source_features = neighbours.tiles(self._features)
        # In the sums over sources, a point hears itself `mass` times.
        mass = neighbours.mass[:, None]
        row_sums = self._dense_sums(mass) + 1 - np.minimum(mass, 1)
        self._gain = 1 / np.sqrt(row_sums)
        self._sent = self._gain * mass
        self._self_correction = (with_self - np.minimum(mass, 1)) / row_sums

    def messages(self, values: Float[np.ndarray, "n labels"]) -> Float[np.ndarray, "n labels"]:
        return self._gain * self._dense_sums(self._sent * values) + self._self_correction * values

    def messages_for(self, labels: Int[np.ndarray, "n k"]) -> Callable[[np.ndarray], np.ndarray]:
        """`messages`, where each point has values, and wants messages, for a few labels only."""
        neighbours, size = self._neighbours, int(labels.max()) + 1
        keys = neighbours.block[:, None] * size + labels.clip(0)
        wanted, entry = np.unique(keys, return_inverse=True)
        blocks, columns, row = _tables(*np.divmod(wanted, size))
        cells = row[entry.reshape(labels.shape)] * TARGETS + neighbours.place[:, None]
        source_labels = neighbours.tiles(labels)

        def messages(values: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "n k"]:
            sums = self._sums(blocks, self._sent * values, source_labels, columns).take(cells)
            return np.where(labels == NONE, 0, self._gain * sums + self._self_correction * values)

        return messages

    def candidates(self, label: Int[np.ndarray, " n"], count: int) -> Int[np.ndarray, "n count"]:
        """Each point's own label, then those with most weight around it; none if they run out."""
        neighbours = self._neighbours
        around = neighbours.labels_around(label).sorted_indices()
        blocks, columns, row = _tables(around.tocoo().row, around.indices)
        sums = self._sums(blocks, self._sent, neighbours.tiles(label[:, None]), columns)
        chosen = np.full((len(label), count), NONE, np.int32)
        chosen[:, 0] = label
        for block, padded in enumerate(neighbours.targets):
            points, entries = padded[padded != NONE], slice(*around.indptr[block : block + 2])
            present = around.indices[entries]
            table = sums.reshape(-1, TARGETS)[row[entries], : len(points)].T
            table = np.where(present == label[points, None], 0, table)
            best = np.argsort(-table, axis=1, kind="stable")[:, : count - 1]
            heard = np.take_along_axis(table, best, axis=1) > _FAINTEST
            chosen[points, 1 : 1 + best.shape[1]] = np.where(heard, present[best], NONE)
        return chosen

    def _dense_sums(self, values: Float[np.ndarray, "n labels"]) -> Float[np.ndarray, "n labels"]:
        neighbours = self._neighbours
        sums = self._sums(np.arange(len(neighbours.targets)), values)
        return sums[neighbours.block, :, neighbours.place]

    def _sums(
        self,
        blocks: Int[np.ndarray, " tables"],
        values: Float[np.ndarray, "n k"],
        source_labels: Array | None = None,
        columns: Int[np.ndarray, "tables columns"] | None = None,
    ) -> Float[np.ndarray, "tables columns targets"]:
        neighbours, size = self._neighbours, blocks_per_call()
        sources = self._source_features, neighbours.tiles(values), source_labels
        width = values.shape[1] if columns is None else _COLUMNS
        totals = np.empty((len(blocks), width, TARGETS), np.float32)

        def call(start: int) -> None:
            some = blocks[start : start + size]
            targets = self._features.take(pad(neighbours.targets[some], [size]), axis=0)
            wanted = None if columns is None else pad(columns[start : start + size], [size])
            sums = _gaussian_sums(targets, wanted, *sources, schedule(neighbours.pairs(some)))
            totals[start : start + size] = np.asarray(sums)[: len(some)]

        side_by_side(call, range(0, len(blocks), size))
        return totals


def _tables(
    block: Int[np.ndarray, " entries"], label: Int[np.ndarray, " entries"]
) -> tuple[
    Int[np.ndarray, " tables"], Int[np.ndarray, "tables columns"], Int[np.ndarray, " entries"]
]:
    """Each table's block and labels, and each entry's column among all. `block` is sorted."""
    starts, slot = runs(block, _COLUMNS)
    labels = np.full((len(starts), _COLUMNS), NONE, np.int32)
    labels.flat[slot] = label
    return block[starts], labels, slot


@jax.jit
def _gaussian_sums(
    targets: Float[Array, "tables t d"],
    columns: Int[Array, "tables columns"] | None,
    sources: Float[Array, "tiles s d"],
    values: Float[Array, "tiles s k"],
    labels: Int[Array, "tiles s k"] | None,
    plan: Schedule,
) -> Float[Array, "tables columns t"]:
    """Without labels, the values are the columns. Targets lie along the last, vectorised axis."""
    # From a point of the block, where float32 is exact enough for the product form.
    origins = targets[:, :1]
    here = (targets - origins).swapaxes(1, 2)
    half_norms = jnp.square(here).sum(axis=1, keepdims=True) / 2

    def term(table: Array, tiles: Array) -> Array:
        def gathered(rows: Array) -> Array:
            return rows[tiles].reshape(len(tiles), -1, rows.shape[-1])

        there = gathered(sources) - origins[table]
        exponent = jnp.matmul(there, here[table], precision="highest") - half_norms[table]
        exponent -= jnp.square(there).sum(axis=2, keepdims=True) / 2
        sent = gathered(values).swapaxes(1, 2)
        if columns is not None and labels is not None:
            matches = gathered(labels).swapaxes(1, 2)[:, None] == columns[table][..., None, None]
            # Unrolled, so that the table is built in one elementwise pass.
            each = (jnp.where(matches[:, :, k], sent[:, None, k], 0) for k in range(sent.shape[1]))
            sent = functools.reduce(jnp.add, each)
        # The floor keeps clear of denormal numbers, which are slow.
        return jnp.matmul(sent, jnp.exp(jnp.clip(exponent, -30, 0)), precision="highest")

    width = values.shape[2] if columns is None else columns.shape[1]
    return add_up(term, plan, jnp.zeros((len(targets), width, targets.shape[1]), here.dtype))
