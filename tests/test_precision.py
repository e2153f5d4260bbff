"""The papers' networks in bfloat16."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from bevis_jax import recipes
from bevis_jax.config import method_module, with_fields
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.losses.discriminative import discriminative_loss
from bevis_jax.losses.pairs import pair_loss
from bevis_jax.models.dgcnn import DGCNN
from bevis_jax.models.mtpnet import MTPNet
from bevis_jax.models.neighbours import nearest_neighbours
from bevis_jax.models.unet import UNet
from tests.test_jsis3d import STATISTICS
from tests.test_models import in_training, normal, random_variables

POINTS = normal(8, 48, 9) * normal(8, 1, 9, seed=1) + normal(8, 1, 9, seed=2)
VALID = jnp.ones((8, 48), bool)
NETWORKS = {
    "unet": (UNet((8, 16), 3, 2), (normal(2, 16, 16, 4), jnp.ones((2, 16, 16), bool))),
    "dgcnn": (DGCNN(((16, 16),), 16, (16,), 5, 0.0, 3, 2), (POINTS, POINTS[..., :3], VALID)),
    "mtpnet": (MTPNet(3, 2, (16,), (16,), (16,), (16,), (8,)), (POINTS, VALID)),
}


def products(function, *arguments):
    """The lowered lines of the matrix products and convolutions."""
    text = jax.jit(function).lower(*arguments).as_text()
    return re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)


@pytest.mark.parametrize("name", NETWORKS)
def test_bfloat16_is_near_float32_and_returns_float32(name):
    model, inputs = NETWORKS[name]
    variables, errors = random_variables(model, *inputs), []
    (gradients, (outputs, statistics)), rounded = (
        in_training(model.clone(dtype=dtype), variables, inputs, ...)
        for dtype in (jnp.float32, jnp.bfloat16)
    )
    assert {x.dtype for x in jax.tree.leaves(rounded)} == {np.dtype("float32")}
    for pair in zip((gradients, outputs, statistics), (rounded[0], *rounded[1]), strict=True):
        exact, near = (ravel_pytree(jax.device_get(tree))[0] for tree in pair)
        errors.append(np.linalg.norm(near - exact) / np.linalg.norm(exact))
    assert (np.array(errors) < [0.1, 0.02, 0.002]).all()
    assert min(errors) > 1e-5


@pytest.mark.parametrize("name", NETWORKS)
def test_raw_coordinates_are_not_rounded(name):
    model, inputs = NETWORKS[name]
    apply = functools.partial(model.clone(dtype=jnp.bfloat16).apply, train=False)
    lines = products(apply, random_variables(model, *inputs), *inputs)
    raw = [line for line in lines if re.search(rf"\(tensor<[\dx]*x{inputs[0].shape[-1]}x\D", line)]
    assert raw
    assert all("HIGHEST" in line and "bf16" not in line for line in raw)
    assert any("bf16" in line for line in lines)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: nearest_neighbours(x.astype(jnp.bfloat16), VALID, 4),
        jax.grad(lambda x: pair_loss(x, jnp.arange(48).reshape(8, 2, 3), 0.5, 1.5)[0].total),
        jax.grad(lambda x: discriminative_loss(x, (x[..., 0] > 0) * 1, 2, 0.5, 1.5)[0].total),
    ],
    ids=["neighbours", "pairs", "discriminative"],
)
def test_distances_keep_full_precision(function):
    lines = products(function, POINTS)
    assert lines
    assert all("[HIGHEST, HIGHEST]" in line and "bf16" not in line for line in lines)


@pytest.mark.parametrize("recipe", ["scannet", "scannet_jsis3d"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_the_config_chooses_the_precision(recipe, precision):
    config = with_fields(recipes.load_config(recipe), {"precision": precision})
    for stage in method_module(config).build(config, CLASSES, STATISTICS).stages:
        assert np.dtype(stage.model.dtype).name == precision
