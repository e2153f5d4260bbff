"""The sparse method in bfloat16."""

import dataclasses
import functools

import jax
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from bevis_jax import devices
from bevis_jax.methods import sparse
from bevis_jax.rooms.generator import CLASSES
from bevis_jax.training import steps
from bevis_jax.training.batches import batch_maker
from tests.test_sparse import STATISTICS, prepared, tiny

SHAPE = {"network.widths": "(12, 16)", "network.decoder_layers": 0, "sparse.voxels": 1000}


def distance(got, expected):
    got, expected = (ravel_pytree(tree)[0] for tree in (got, expected))
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def test_a_training_step_is_near_float32s_and_keeps_float32():
    def stage_in(precision):
        [stage] = sparse.build(tiny(**SHAPE, precision=precision), CLASSES, STATISTICS).stages
        # Its state is the gradient.
        return dataclasses.replace(stage, optimizer=optax.sgd(0.1, momentum=0.9))

    single, half = stage_in("float32"), stage_in("bfloat16")
    batch, rng = batch_maker(half, prepared(tiny(), "a"), 0)(0), np.random.default_rng(0)
    shapes = steps.variable_shapes({}, batch, half)
    assert {x.dtype for x in jax.tree.leaves(shapes)} == {np.dtype("f4")}
    variables = jax.tree.map_with_path(
        lambda path, x: rng.normal(path[-1].key == "scale", len(x) ** -0.5, x.shape).astype("f4"),
        shapes,
    )
    variables["batch_stats"] = jax.tree.map(np.zeros_like, variables["batch_stats"])
    in_single, in_half = (
        devices.over_batch(functools.partial(steps.update, stage), 2) for stage in (single, half)
    )

    def result(update, variables):
        state = {"variables": variables, "optimizer": half.optimizer.init(variables["params"])}
        return jax.device_get(update(state, {}, batch))

    expected, got = result(in_single, variables), result(in_half, variables)
    assert {x.dtype for x in jax.tree.leaves(got)} == {np.dtype("f4")}
    assert 0 < distance(got[1], expected[1]) < 0.01
    assert distance(*(x[0]["variables"]["batch_stats"] for x in (got, expected))) < 0.01

    # Any rounding flips some ReLUs, so the yardstick is float32 with only its weights rounded.
    rounded = jax.tree.map(lambda x: x.astype(jax.numpy.bfloat16).astype("f4"), variables)
    exact, halved, disturbed = (
        x[0]["optimizer"][0].trace["backbone"] for x in (expected, got, result(in_single, rounded))
    )
    assert 1e-3 < distance(halved, exact) < 2.5 * distance(disturbed, exact) < 0.5
