import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bevis_jax.geometry import octree
from bevis_jax.geometry.padding import pad
from bevis_jax.losses.masks import mask_losses
from bevis_jax.models import sparse_convolution as sparse
from bevis_jax.models.query_decoder import QueryDecoder, Tokens
from bevis_jax.models.sparse_pairs import pairs_of

SIDE = 10

listed_pairs = jax.jit(pairs_of, static_argnums=1)


@pytest.fixture(autouse=True)
def exact_products():
    with jax.default_matmul_precision("highest"):
        yield


def occupied(seed, count=300, side=SIDE):
    cells = np.random.default_rng(seed).integers(side, size=(count, 3))
    voxels = octree.voxelise(cells + 0.5, 1.0)
    return voxels.codes, cells[voxels.first_point]


def parents(cells):
    return (cells // 2)[octree.voxelise(cells // 2 + 0.5, 1.0).first_point]


@pytest.mark.parametrize(("count", "side"), [(1, 1), (1, 900), (2, 2), (400, 9), (600, 40)])
def test_tables_equal_a_dictionary_lookup(count, side):
    codes, cells = occupied(count, count, side)
    sizes = octree.level_sizes(codes, 3)
    tables = octree.tables(codes, sizes)
    for level in range(3):
        index = {tuple(cell): row for row, cell in enumerate(cells)}
        assert len(index) == sizes[level]
        expected = [[index.get(tuple(cell + tap), -1) for tap in octree.TAPS] for cell in cells]
        assert tables[f"neighbours/{level}"].tolist() == expected
        cells = parents(cells)
        if level < 2:
            below = [[index.get(tuple(2 * c + slot), -1) for slot in octree.SLOTS] for c in cells]
            assert tables[f"children/{level}"].tolist() == below
            assert np.ravel(below)[tables[f"place/{level}"]].tolist() == list(range(sizes[level]))


def dense_grid(rows, cells, side):
    return jnp.zeros((side, side, side, rows.shape[1])).at[tuple(cells.T)].set(rows)


def dense_convolution(grid, kernel, stride, padding):
    layout = "NXYZC", "XYZIO", "NXYZC"
    return jax.lax.conv_general_dilated(
        grid[None], kernel, [stride] * 3, padding, dimension_numbers=layout
    )[0]


@pytest.mark.parametrize("kind", ["pairs", "patches", "patches in chunks", "down", "up"])
@pytest.mark.parametrize("spare", [0, 37])
def test_convolutions_and_gradients_equal_dense_ones(kind, spare, monkeypatch):
    way = "cpu" if kind == "pairs" else "default"
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda **branches: branches[way]())
    if kind.endswith("chunks"):
        monkeypatch.setattr(sparse, "_CHUNK", 5000)
    rng = np.random.default_rng(0)
    codes, fine = occupied(0)
    coarse = parents(fine)
    tables = octree.tables(codes, [len(fine) + spare, len(coarse) + spare])
    tables = {name: jnp.asarray(table, jnp.int32) for name, table in tables.items()}
    links = tables["children/0"], tables["place/0"]
    pairs = listed_pairs(tables["neighbours/0"], 3)
    source, target = {"down": (fine, coarse), "up": (coarse, fine)}.get(kind, (fine, fine))
    # A width of its own, so that no way is answered from another's trace.
    width = {"patches": 4, "patches in chunks": 6}.get(kind, 5)
    shape = {"down": (8 * 3, 5), "up": (3, 8 * 5)}.get(kind, (27 * 3, width))

    def ours(x, kernel):
        x = jnp.pad(x, [(0, spare), (0, 0)], constant_values=7.0)
        if kind in ("down", "up"):
            return getattr(sparse, kind)(x, kernel, *links)[: len(target)]
        return sparse.submanifold(x, kernel, tables["neighbours/0"], pairs)[: len(target)]

    def dense(x, kernel):
        grid = dense_grid(x, source, SIDE // 2 if kind == "up" else SIDE)
        if kind == "up":
            result = jnp.einsum("xyzi,iabco->xaybzco", grid, kernel.reshape(3, 2, 2, 2, 5))
            result = result.reshape(SIDE, SIDE, SIDE, 5)
        elif kind == "down":
            result = dense_convolution(grid, kernel.reshape(2, 2, 2, 3, 5), 2, "VALID")
        else:
            result = dense_convolution(grid, kernel.reshape(3, 3, 3, 3, width), 1, "SAME")
        return result[tuple(target.T)]

    x, kernel, cotangent = (
        jnp.asarray(rng.normal(size=s), jnp.float32)
        for s in ((len(source), 3), shape, (len(target), width))
    )

    def both_passes(function):
        def run(x, kernel):
            result, pullback = jax.vjp(function, x, kernel)
            return result, *pullback(cotangent)

        return jax.jit(run)

    for a, b in zip(both_passes(ours)(x, kernel), both_passes(dense)(x, kernel), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)
    assert ("scatter" in both_passes(ours).lower(x, kernel).as_text()) == (kind == "pairs")


@pytest.mark.parametrize(("way", "width"), [("cpu", 7), ("default", 8)])
def test_bfloat16_sums_in_float32(way, width, monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda **branches: branches[way]())
    neighbours = jnp.asarray(octree.tables(occupied(700, 700, 12)[0], [704])["neighbours/0"])
    pairs, rng = listed_pairs(neighbours, 16), np.random.default_rng(0)
    x, kernel = (rng.normal(size=(rows, width)).astype("f4") for rows in (704, 27 * width))

    @jax.jit
    def both_passes(x):
        result, pullback = jax.vjp(lambda *a: sparse.submanifold(*a, neighbours, pairs), x, kernel)
        return result, *pullback(x)

    halves = both_passes(x.astype(jnp.bfloat16))
    assert [half.dtype for half in halves] == [jnp.bfloat16, jnp.bfloat16, jnp.float32]
    for half, single in zip(halves, both_passes(x), strict=True):
        assert np.linalg.norm(half - single) < 0.005 * np.linalg.norm(single)


@pytest.mark.parametrize(("count", "side"), [(1, 1), (40, 900), (9000, 7), (700, 12)])
def test_pairs_list_each_occupied_tap_once(count, side):
    neighbours = octree.tables(occupied(count, count, side)[0], [704])["neighbours/0"]
    ends, taps, used = jax.device_get(listed_pairs(neighbours, 16))
    voxel, other = ends[:used].swapaxes(0, 1)
    listed = np.stack(np.broadcast_arrays(voxel, taps[:used, :, None], other), -1)
    row, tap = np.nonzero(neighbours[:, :13] >= 0)
    assert sorted(listed[voxel < 704].tolist()) == np.c_[row, tap, neighbours[row, tap]].tolist()
    assert (other[voxel == 704] == 704).all()


def test_a_query_depends_neither_on_the_others_nor_on_padding():
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(20, width)).astype("f4") for width in (8, 3, 3)]

    def tokens(size):
        padded = [*(pad(array, [size], 3) for array in arrays), np.arange(size) < 20]
        return Tokens(*(jnp.asarray(array[None]) for array in padded))

    decoder = QueryDecoder(classes=4, width=24, layers=2, heads=2)
    variables = jax.jit(decoder.init)(jax.random.key(0), tokens(20), jnp.array([[0]]))
    decode = jax.jit(functools.partial(decoder.apply, variables))
    alone = decode(tokens(20), jnp.array([[5]]))[-1]
    among = decode(tokens(32), jnp.array([[1, 5, 9]]))[-1]
    np.testing.assert_allclose(among.masks[0, 1, :20], alone.masks[0, 0], atol=1e-4)
    np.testing.assert_allclose(among.classes[0, 1], alone.classes[0, 0], atol=1e-4)
    assert (among.masks[..., 20:] < -20).all()


def test_mask_losses_equal_a_loop_over_points():
    rng = np.random.default_rng(0)
    logits, quality = rng.normal(0, 2, (1, 3, 6)), rng.normal(size=(1, 3))
    truth, sizes = rng.random((1, 3, 6)) < 0.5, np.array([[1, 4, 2, 0, 3, 5]])
    given = logits, quality, truth, sizes.astype(float), np.array([[True, False, True]])
    terms = mask_losses(*map(jnp.asarray, given))

    def surprise(logit, target):
        return np.log1p(np.exp(logit)) - target * logit

    expected = []
    for query in (0, 2):
        x, t = logits[0, query].repeat(sizes[0]), truth[0, query].repeat(sizes[0])
        p = 1 / (1 + np.exp(-x))
        both, iou = p.sum() + t.sum() + 1, (t & (x > 0)).sum() / (t | (x > 0)).sum()
        dice = 1 - (2 * p @ t + 1) / both
        expected.append([dice, surprise(x, t).sum() / both, surprise(quality[0, query], iou)])
    got = [terms[name].total / terms[name].weight for name in ("dice", "mask", "quality")]
    np.testing.assert_allclose(got, np.mean(expected, axis=0), rtol=1e-5)
