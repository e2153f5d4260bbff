"""What the instance protocols need to know of a scene: who overlaps whom, and by how much."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

from bevis_jax.scene import NONE, Segmentation, true_objects

_SIZE_FILTER = 0.25
_MOST_CELLS = 20_000  # Their numbers fit in 16 bits, so that a scan's stay in the cache.


@dataclasses.dataclass(frozen=True, eq=False)
class Overlaps:
    """Counts of points. True objects are in order of class, then of id."""

    shared: Int[np.ndarray, "predicted true"]
    predicted_sizes: Int[np.ndarray, " predicted"]
    predicted_classes: Int[np.ndarray, " predicted"]
    scores: Float[np.ndarray, " predicted"]
    true_sizes: Int[np.ndarray, " true"]
    true_classes: Int[np.ndarray, " true"]
    true_classes_as_predicted: Int[np.ndarray, " true"]  # The majority over each one's points.
    is_large: Bool[np.ndarray, " predicted"]  # Passes the size filter of SGPN, ASIS and JSIS3D.

    @classmethod
    def between(
        cls,
        prediction: Segmentation,
        semantic: Int[np.ndarray, " n"],
        instance: Int[np.ndarray, " n"],
        mean_sizes: Float[np.ndarray, " classes"] | None = None,
    ) -> "Overlaps":
        """`mean_sizes` are those of the training instances; without them nothing is filtered."""
        cell, cell_classes = _cells(semantic, instance)
        count, masks = len(cell_classes), prediction.masks
        cell_sizes = _tally(cell, np.array([0, len(cell)]), count)[0]
        true = np.flatnonzero((cell_classes != NONE) & (cell_sizes > 0))
        in_cells = _tally(cell.take(masks.indices, mode="wrap"), masks.indptr, count)
        sizes = np.diff(masks.indptr)
        usual = 0 if mean_sizes is None else np.nan_to_num(mean_sizes)[prediction.classes]
        return cls(
            shared=in_cells[:, true].astype(np.int32),
            predicted_sizes=sizes,
            predicted_classes=prediction.classes,
            scores=prediction.scores,
            true_sizes=cell_sizes[true],
            true_classes=cell_classes[true],
            true_classes_as_predicted=_majority(prediction.semantic, cell, true, count),
            is_large=sizes > _SIZE_FILTER * usual,
        )

    @functools.cached_property
    def iou(self) -> Float[np.ndarray, "predicted true"]:
        return self.shared / (self.predicted_sizes[:, None] + self.true_sizes - self.shared)


def _cells(
    semantic: Int[np.ndarray, " n"], instance: Int[np.ndarray, " n"]
) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " cells"]]:
    """A cell for each (class, instance) pair, in order, and the class of each that is an object.

    The usual ids make a small grid of all possible pairs, which spares sorting the points.
    """
    rows, columns = (int(ids.max(initial=0)) + 2 for ids in (semantic, instance))
    if rows * columns > _MOST_CELLS or instance.min(initial=0) < NONE:
        objects, classes = true_objects(semantic, instance)
        return objects + 1, np.append(NONE, classes)
    classes = np.repeat(np.arange(NONE, rows - 1), columns)
    classes[::columns] = NONE
    return (semantic.astype(np.int16) + 1) * columns + (instance.astype(np.int16) + 1), classes


def _tally(
    values: Int[np.ndarray, " n"], starts: Int[np.ndarray, " bounds"], count: int
) -> Int[np.ndarray, "groups count"]:
    """How often each value is in each group. Points of one object mostly come in runs."""
    is_edge = np.empty(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    is_edge[starts] = True
    edges = np.flatnonzero(is_edge)
    runs = np.diff(edges), values.take(edges[:-1]), np.searchsorted(edges, starts)
    # Making a matrix dense adds up its repeated entries.
    return sparse.csr_array(runs, shape=(len(starts) - 1, count)).toarray()


def _majority(
    said: Int[np.ndarray, " n"],
    cell: Int[np.ndarray, " n"],
    true: Int[np.ndarray, " true"],
    count: int,
) -> Int[np.ndarray, " true"]:
    """The class that is said most often in each of the cells `true`; the first if none is."""
    choices = int(said.max(initial=0)) + 2
    if choices == 2:
        return np.zeros(len(true), int)
    row = np.full(count, len(true))
    row[true] = range(len(true))
    votes = np.bincount(row.take(cell) * choices + said + 1, minlength=(len(true) + 1) * choices)
    return votes.reshape(-1, choices)[:-1, 1:].argmax(axis=1)
