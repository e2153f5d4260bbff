"""Mean shift and the joint CRF, as an accelerator runs them."""

import re

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bevis_jax import Scene, refine
from bevis_jax.geometry.block_sums import side_by_side
from bevis_jax.grouping import neighbourhoods
from bevis_jax.refinement import embedding_cost, gaussian, joint


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_neighbourhoods_equal_the_sums_over_all_pairs(monkeypatch, backend, offset):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    rng = np.random.default_rng(0)
    # On a grid, no distance is within rounding of the radius.
    points = np.c_[rng.integers(3, size=3000), offset + rng.integers(12, size=(3000, 3))]
    points = points[np.lexsort(points.T[::-1])].astype(np.float32)
    queries = points[::2]
    near = (cdist(queries[:, 1:], points[:, 1:]) <= 2.5) & (queries[:, :1] == points[:, 0])
    sums, counts = neighbourhoods.Neighbourhoods(points, 2.5).sums(queries)
    np.testing.assert_array_equal(counts, near.sum(axis=1))
    np.testing.assert_array_equal(sums, near @ points[:, 1:])


def noisy_problem():
    rng = np.random.default_rng(0)
    xyz = rng.random((700, 3)) * [3, 1, 0.1]
    return Scene(xyz), rng.dirichlet(np.ones(3), 700), 2 * xyz + rng.normal(0, 0.3, xyz.shape)


def test_the_crf_is_the_same_with_an_accelerators_schedule(monkeypatch):
    expected = refine(*noisy_problem(), iterations=1)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    found = refine(*noisy_problem(), iterations=1)
    assert len(expected.scores) > 1
    np.testing.assert_array_equal(found.instance, expected.instance)
    np.testing.assert_allclose(found.scores, expected.scores, rtol=1e-4)


def test_no_matrix_product_is_rounded_on_tpus_or_gpus(monkeypatch):
    programs = []

    def record(module, name, function):
        def recorded(*arguments):
            traced = function.trace(*arguments)
            programs.append((module, traced.lower(lowering_platforms=("tpu", "cuda")).as_text()))
            return function(*arguments)

        monkeypatch.setattr(module, name, recorded)

    for module in (neighbourhoods, gaussian, embedding_cost, joint):
        for name, value in list(vars(module).items()):
            if hasattr(value, "lower") and callable(value):
                record(module, name, value)
    refine(*noisy_problem(), iterations=1)

    products = [(m, x) for m, text in programs for x in re.findall(r".*dot_general.*", text)]
    assert {module for module, _ in products} == {neighbourhoods, gaussian}
    assert [line for _, line in products if "[HIGHEST, HIGHEST]" not in line] == []


def test_side_by_side_keeps_the_order_when_nested_and_passes_errors_on():
    table = side_by_side(lambda a: side_by_side(lambda b: 10 * a + b, range(10)), range(30))
    assert np.ravel(table).tolist() == list(range(300))
    for bad in (0, 19):
        with pytest.raises(ZeroDivisionError):
            side_by_side(lambda x: 1 / x, range(-bad, 20 - bad))
