import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bevis_jax.models.dgcnn import DGCNN
from bevis_jax.models.mtpnet import MTPNet, Transform
from bevis_jax.models.norm import DEVICE_AXIS, MaskedBatchNorm
from bevis_jax.models.unet import UNet


def normal(*shape, seed=0):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), jnp.float32)


def assert_trees_close(a, b, tolerance=2e-4):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, tolerance, tolerance), a, b)


def random_variables(model, *inputs):
    """Unlike a new network's, the statistics matter and some scales are negative."""
    rng = np.random.default_rng(0)

    def draw(path, x):
        values = rng.normal(size=x.shape) * (x.size / x.shape[-1]) ** -0.5
        by_name = {"variance": np.exp(values / 2), "scale": np.sign(values + 1) + values / 4}
        return by_name.get(path[-1].key, values / 2).astype(np.float32)

    initialise = functools.partial(model.init, train=False)
    return jax.tree.map_with_path(draw, jax.eval_shape(initialise, jax.random.key(0), *inputs))


def in_training(model, variables, inputs, real):
    """The real outputs, the gradient of a loss on them, and the new batch statistics."""

    def loss(params):
        outputs, statistics = model.apply(
            {**variables, "params": params}, *inputs, train=True, mutable="batch_stats"
        )
        outputs = [output[real] for output in outputs]
        return sum(jnp.sin(output).mean() for output in outputs), (outputs, statistics)

    on_one_device = jax.vmap(jax.grad(loss, has_aux=True), None, axis_name=DEVICE_AXIS, axis_size=1)
    with jax.default_matmul_precision("highest"):
        return jax.jit(on_one_device)(variables["params"])


def test_batch_norm_pools_unequal_shares_like_one_batch():
    x, valid = normal(3, 10, 4) * 2 + 1, jnp.arange(10)[None] < jnp.array([[9], [2], [0]])
    variables = MaskedBatchNorm().init(jax.random.key(0), x, valid, False)
    outputs, statistics = jax.vmap(
        lambda x, valid: MaskedBatchNorm().apply(variables, x, valid, True, mutable="batch_stats"),
        axis_name=DEVICE_AXIS,
    )(x, valid)
    oracle = nn.BatchNorm(use_running_average=False, momentum=0.9, epsilon=1e-3)
    expected, theirs = oracle.apply(
        oracle.init(jax.random.key(0), x), x[valid], mutable="batch_stats"
    )
    assert_trees_close(outputs[valid], expected)
    assert_trees_close(statistics["batch_stats"]["variance"][2], theirs["batch_stats"]["var"])


def test_padding_changes_nothing_in_the_unet():
    model, results = UNet((4, 6, 8), classes=3, embedding_size=2), []
    real = np.s_[:, :11, :14]
    for side in (16, 24):
        image = (50 * normal(2, side, side, 4, seed=side)).at[real].set(normal(2, 11, 14, 4))
        inside = jnp.zeros((2, side, side), bool).at[real].set(True)
        variables = random_variables(model, image, inside)
        results.append(in_training(model, variables, (image, inside), real))
    assert_trees_close(*results)


@pytest.mark.parametrize("points", [3, 20], ids=["fewer points than neighbours", "more"])
def test_padding_changes_nothing_in_dgcnn(points):
    model, results = DGCNN(((8, 8), (8,)), 16, (16, 8), 5, 0.0, classes=3, embedding_size=2), []
    real = np.s_[:2, :points]
    for shape in ((2, 24), (3, 32)):
        features = normal(*shape, 6, seed=shape[1]).at[real].set(normal(2, points, 6))
        inputs = features, features[..., :3], jnp.zeros(shape, bool).at[real].set(True)
        variables = random_variables(model, *inputs)
        results.append(in_training(model, variables, inputs, real))
    assert_trees_close(*results)


def test_padding_changes_nothing_in_mtpnet():
    model, results = MTPNet(3, 2, (8,), (8, 16), (8,), (8,), (4,)), []
    real = np.s_[:5, :20]
    for shape in ((5, 24), (6, 32)):
        features = normal(*shape, 9, seed=shape[1]).at[real].set(normal(5, 20, 9))
        inputs = features, jnp.zeros(shape, bool).at[real].set(True)
        variables = random_variables(model, *inputs)
        results.append(in_training(model, variables, inputs, real))
    assert_trees_close(*results, tolerance=1e-3)


def test_mtpnet_has_the_released_number_of_parameters():
    shapes = jax.eval_shape(
        MTPNet(13).init, jax.random.key(0), normal(2, 8, 9), jnp.ones((2, 8), bool)
    )
    sizes = {name: sum(x.size for x in jax.tree.leaves(p)) for name, p in shapes["params"].items()}
    assert sum(sizes.values()) == 3_560_766
    assert (sizes["input_transform"], sizes["feature_transform"]) == (821_969, 1_857_344)


def test_the_transform_is_row_major_plus_the_identity():
    model, x, valid = Transform((4,), (4,)), jnp.array([[[1.0, 10]]]), jnp.ones((1, 1), bool)
    variables = jax.tree.map(jnp.zeros_like, model.init(jax.random.key(0), x, valid, False))
    variables["params"]["Linear_0"]["bias"] = jnp.array([0.0, 2, 0, 0])
    assert model.apply(variables, x, valid, False).tolist() == [[[21, 10]]]
