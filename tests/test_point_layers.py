"""The point networks' fast layers against their definitions, on a CPU's and a GPU's path."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial import KDTree

from bevis_jax.methods.jsis3d import inference
from bevis_jax.models import dgcnn, mtpnet
from bevis_jax.models.neighbours import nearest_neighbours, top_rows
from bevis_jax.models.norm import MaskedBatchNorm
from tests.test_models import assert_trees_close, in_training, normal, random_variables


@pytest.fixture(params=["cpu", "gpu"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: request.param)


@pytest.mark.usefixtures("either_path")
def test_neighbours_equal_a_k_d_tree():
    x = normal(1, 200, 5)
    found = jax.jit(lambda x: nearest_neighbours(x, jnp.arange(200)[None] < 180, 7))(x)
    np.testing.assert_array_equal(found[0, :180], KDTree(x[0, :180]).query(x[0, :180], 7)[1])


@pytest.mark.parametrize(("rows", "k"), [(3, 3), (101, 1), (1024, 20)])
def test_top_rows_equal_a_stable_sort(rows, k):
    scores = np.random.default_rng(0).integers(rows // 3 + 1, size=(rows, 16)).astype(np.float32)
    found = np.asarray(jax.jit(top_rows, static_argnums=1)(scores, k))
    np.testing.assert_array_equal(found, np.argsort(-scores, axis=0, kind="stable")[:k])


class PlainEdgeConv(nn.Module):
    widths: tuple

    @nn.compact
    def __call__(self, x, neighbours, valid, train):
        others = jax.vmap(lambda cloud, index: cloud[index])(x, neighbours)
        valid = jnp.broadcast_to(valid[..., None], neighbours.shape)
        edges = nn.Dense(self.widths[0], False, name="centre")(x)[:, :, None]
        edges += nn.Dense(self.widths[0], False, name="difference")(others - x[:, :, None])
        edges = nn.relu(MaskedBatchNorm()(edges, valid, train))
        for width in self.widths[1:]:
            edges = dgcnn.DenseBlock(width)(edges, valid, train)
        return edges.max(axis=2)


class PlainPooledMLP(nn.Module):
    widths: tuple

    @nn.compact
    def __call__(self, x, valid, train):
        for layer, width in enumerate(self.widths):
            x = nn.Dense(width, name=f"Linear_{layer}")(x)
            x = nn.relu(MaskedBatchNorm(epsilon=1e-5)(x, valid, train))
        return jnp.where(valid[..., None], x, 0).max(axis=1)


def assert_same_layer(fast, plain, *inputs):
    """In inference, and in training with gradients and statistics."""
    variables = random_variables(plain, *inputs)
    assert any(
        (x < 0).any() for path, x in jax.tree.leaves_with_path(variables) if "scale" in str(path)
    )
    results = [
        (
            jax.jit(model.apply, static_argnames="train")(variables, *inputs, train=False),
            in_training(model, variables, inputs, ...),
        )
        for model in (fast, plain)
    ]
    assert_trees_close(*results)


@pytest.mark.parametrize(("widths", "path"), [((5, 4, 12), "cpu"), ((9,), "gpu")])
def test_edge_conv_equals_its_definition(widths, path, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: path)
    valid = jnp.arange(12)[None] < jnp.array([[12], [8]])
    neighbours = jnp.asarray(np.random.default_rng(0).integers(8, size=(2, 12, 4)))
    inputs = normal(2, 12, 3), neighbours, valid
    with jax.default_matmul_precision("highest"):
        assert_same_layer(dgcnn.EdgeConv(widths), PlainEdgeConv(widths), *inputs)


def test_pooled_layers_equal_their_definition():
    valid = jnp.asarray(np.random.default_rng(0).random((3, 1100)) < [[0.9], [0.1], [0]])
    fast, plain = mtpnet.MLP((6, 20), pooled=True), PlainPooledMLP((6, 20))
    with jax.default_matmul_precision("highest"):
        assert_same_layer(fast, plain, normal(3, 1100, 4), valid)


def test_packed_windows_equal_one_window_at_a_time(monkeypatch):
    monkeypatch.setattr(inference, "points_per_call", lambda: 1024)
    model, sample = mtpnet.MTPNet(3, 2, (8,), (16,), (8,), (8,), (4,)), 280
    sizes = np.array([1, 1100, 256, 257, 300, 5, 1024, 40])
    features = np.asarray(normal(sizes.sum(), 9) + normal(len(sizes), 9).repeat(sizes, axis=0))
    real = np.arange(sizes.max()) < sizes[:, None]
    padded = np.zeros((*real.shape, 9), np.float32)
    padded[real] = features
    inputs = jnp.asarray(padded), jnp.asarray(real & (np.arange(sizes.max()) < sample))
    variables = random_variables(model, *inputs)
    logits, embeddings = jax.device_get(jax.jit(model.apply)(variables, *inputs))
    found = inference.predict(model, variables, features, sizes, sample)
    assert_trees_close(found, (jax.nn.softmax(logits[real]), embeddings[real]))
