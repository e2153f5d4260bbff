"""The permutohedral lattice (Adams et al., 2010): the Gaussian filter of the released CRF.

Values are spread over the corners of each point's simplex, blurred along the lattice's d + 1
directions, and read back. In skewed coordinates the corners are the integer points, the directions
are the axes and the diagonal, and a simplex is a cell together with an order of the axes.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

_FRACTION_BITS, _AXIS_BITS = 24, 4
# Vertices count from 1. Number 0 holds zero and stands for none: NumPy is slow to gather from -1.

Filter = Callable[[Float[np.ndarray, " pairs"]], Float[np.ndarray, " pairs"]]


class Lattice:
    """About K_jk = exp(-|f_j - f_k|^2 / 2), as D^-1/2 K D^-1/2. A point hears itself."""

    def __init__(self, features: Float[np.ndarray, "n d"]) -> None:
        keys, self._shares, steps = _simplices(features)
        keys, corners = np.unique(keys, return_inverse=True)
        self._corners = corners.reshape(self._shares.shape).astype(np.int32) + 1
        self._adjacent = _adjacent(keys, steps)
        row_sums = _filter(self._corners, self._shares, self._adjacent)
        self._shares /= np.sqrt(row_sums(np.ones(len(features), np.float32)))[:, None]

    def surroundings(
        self, labels: sparse.csr_array
    ) -> tuple[sparse.csr_array, Int[np.ndarray, " n"]]:
        """The weight of each label around each vertex, and the vertex nearest to each point."""
        vertices = self._adjacent.shape[-1]
        table = _interpolation(self._corners, self._shares, vertices).T.tocsr() @ labels
        halves = np.full((vertices, 2), 0.5, np.float32)
        for sides in self._adjacent:
            table = table + _interpolation(sides.T, halves, vertices) @ table
        return table, self._corners[np.arange(len(self._corners)), self._shares.argmax(axis=1)]

    def filter_for(self, pairs: sparse.csc_array) -> Filter:
        """Filters each label on its own, given values only for the stored (point, label) pairs.

        A label gets a copy of the vertices that its points touch, so the work follows the number
        of pairs, not points times labels.
        """
        corners = self._corners.take(pairs.indices, axis=0)
        adjacent, used = [self._adjacent[..., :1]], 1
        copy_of = np.zeros(self._adjacent.shape[-1], np.int32)
        for own in np.split(corners.ravel(), pairs.indptr[1:-1] * corners.shape[1]):
            # Distinct vertices without a sort: of each one's writes, only one stays.
            vertex, turn = own.astype(np.intp), np.arange(len(own), dtype=np.int32)
            copy_of[vertex] = turn
            touched = np.sort(vertex[copy_of.take(vertex) == turn])
            copy_of[touched] = np.arange(used, used + len(touched))
            own[:] = copy_of.take(vertex)
            adjacent.append(copy_of.take(self._adjacent.take(touched, axis=-1)))
            copy_of[touched] = 0
            used += len(touched)
        shares = self._shares.take(pairs.indices, axis=0)
        return _filter(corners, shares, np.concatenate(adjacent, axis=-1))


def _simplices(
    features: Float[np.ndarray, "n d"],
) -> tuple[Int[np.ndarray, "n d+1"], Float[np.ndarray, "n d+1"], Int[np.ndarray, " d+1"]]:
    """Each point's corners as keys, its barycentric weights, and each direction's step in keys."""
    points, d = features.shape
    order = np.arange(1, d + 1)
    plane = np.tri(d, d + 1) - order[:, None] * np.eye(d, d + 1, 1)
    plane *= np.sqrt(2 / 3 / (order * (order + 1)))[:, None]
    skewed = np.einsum("nd,de->en", features, plane[:, :d] - plane[:, d:], optimize=True)
    cell = np.floor(skewed)
    # Odd sizes keep the keys of a vast scene apart even if they wrap around.
    steps = np.cumprod([1, *((np.ptp(cell[:-1], axis=1).astype(np.int64) + 4) | 1)])

    # One sort orders the fractions and says which axis each is on.
    fractions = ((skewed - cell) * 2**_FRACTION_BITS).astype(np.int32) << _AXIS_BITS
    fractions |= np.arange(d, dtype=np.int32)[:, None]
    falling = np.sort(fractions.T.copy(), axis=1).T[::-1]
    keys, shares = np.empty((d + 1, points), np.int64), np.empty((d + 1, points), np.float32)
    keys[0], shares[0] = (cell.astype(np.int64) * steps[:, None]).sum(axis=0), 1
    for corner, fraction in enumerate(falling, 1):
        keys[corner] = keys[corner - 1] + steps.take(fraction & (2**_AXIS_BITS - 1))
        shares[corner] = (fraction >> _AXIS_BITS) / 2**_FRACTION_BITS
        shares[corner - 1] -= shares[corner]
    return keys.T, shares.T.copy(), np.append(steps, steps.sum())


def _adjacent(
    keys: Int[np.ndarray, " vertices"], steps: Int[np.ndarray, " directions"]
) -> Int[np.ndarray, "directions 2 vertices+1"]:
    """The vertices on either side of each one, or none. The keys are sorted."""
    adjacent = np.zeros((len(steps), 2, len(keys) + 1), np.int32)
    for step, (ahead, behind) in zip(steps, adjacent, strict=True):
        place = np.searchsorted(keys, keys + step)
        found = np.flatnonzero(keys.take(place, mode="clip") == keys + step)
        here, there = found + 1, place[found] + 1
        ahead[here], behind[there] = there, here
    return adjacent


def _interpolation(
    corners: Int[np.ndarray, "n c"], shares: Float[np.ndarray, "n c"], vertices: int
) -> sparse.csr_array:
    index = np.int32 if corners.size < 2**31 else np.int64  # SciPy widens `corners` to match.
    starts = np.arange(0, corners.size + 1, corners.shape[1], dtype=index)
    return sparse.csr_array((shares.ravel(), corners.ravel(), starts), (len(corners), vertices))


def _filter(
    corners: Int[np.ndarray, "n c"],
    shares: Float[np.ndarray, "n c"],
    adjacent: Int[np.ndarray, "c 2 vertices"],
) -> Filter:
    read = _interpolation(corners, shares, adjacent.shape[-1])

    def apply(values: np.ndarray) -> np.ndarray:
        table = read.T @ values
        for ahead, behind in adjacent:
            table += 0.5 * (table.take(ahead) + table.take(behind))
        return read @ table

    return apply
