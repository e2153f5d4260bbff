import collections

import numpy as np
import pytest
from scipy import sparse

from bevis_jax.refinement.lattice import Lattice


def corners_of(feature):
    """Adams et al., section 3.1, in the paper's own d + 1 coordinates."""
    d = len(feature)
    basis = np.array([[1] * j + [-j] + [0] * (d - j) for j in range(1, d + 1)], float)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    x = np.sqrt(2 / 3) * (d + 1) * feature @ basis
    origin = np.round(x / (d + 1)).astype(int) * (d + 1)
    while origin.sum():  # Back onto the plane.
        sign = np.sign(origin.sum())
        origin[np.argmax(sign * (origin - x))] -= sign * (d + 1)
    rank = np.argsort(origin - x).argsort()
    corners = np.array([origin + np.where(rank <= d - k, k, k - d - 1) for k in range(d + 1)])
    shares = np.linalg.solve(
        np.c_[corners[:, :d] - origin[:d], np.ones(d + 1)].T, [*(x - origin)[:d], 1]
    )
    return list(zip(map(tuple, corners.tolist()), shares, strict=True))


def slow_kernel(features, members):
    """The matrix between `members`, on the vertices that they touch."""
    simplices, d = [corners_of(x) for x in features[members]], features.shape[1]
    table = collections.defaultdict(lambda: np.zeros(len(members)))
    for point, simplex in enumerate(simplices):
        for corner, share in simplex:
            table[corner][point] += share
    for step in (d + 1) * np.eye(d + 1, dtype=int) - 1:
        table = {
            key: row + (table.get(tuple(key + step), 0) + table.get(tuple(key - step), 0)) / 2
            for key, row in table.items()
        }
    return np.array([sum(share * table[key] for key, share in simplex) for simplex in simplices])


@pytest.mark.parametrize(("dimensions", "offset"), [(1, 0), (3, 0), (3, -2e7), (6, 0)])
def test_each_label_is_filtered_as_the_paper_says(dimensions, offset):
    rng = np.random.default_rng(dimensions)
    features = offset + rng.normal(0, 3 / dimensions, (150, dimensions))
    stored = rng.random((150, 4)) < [1, 0, 0.5, 0.05]
    pairs = sparse.csc_array(stored)
    values = rng.random(pairs.nnz, np.float32)

    gain = slow_kernel(features, np.arange(150)).sum(axis=1) ** -0.5
    expected = [
        gain[members] * (slow_kernel(features, members) @ (gain[members] * own))
        for members, own in zip(
            map(np.flatnonzero, stored.T), np.split(values, pairs.indptr[1:-1]), strict=True
        )
        if len(members)
    ]
    found = Lattice(features).filter_for(pairs)(values)
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-5)


def test_places_too_far_apart_for_64_bit_keys_do_not_hear_each_other():
    rng = np.random.default_rng(0)
    place = np.arange(600) // 20
    features = rng.uniform(0, 1e7, (30, 6))[place] + rng.normal(0, 0.3, (600, 6))
    pairs = sparse.csc_array(np.ones((600, 1)))
    heard = Lattice(features).filter_for(pairs)((place == 0).astype(np.float32))
    np.testing.assert_array_equal(heard > 0, place == 0)
