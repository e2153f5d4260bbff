"""DGCNN at 3D-BEVIS's size, on full cylinders of 1,024 points.

The frozen U-Net has rows of its own. Here its features are an input: a random one for each
instance, with noise. The peer is handed its seeds, targets and dropout masks ready made.
"""

import dataclasses
from functools import partial

import jax
import numpy as np

from benchmarks.rows import Agreement, Row, _networks
from bevis_jax.geometry.birds_eye import gather
from bevis_jax.losses.propagation import mean_feature_targets
from bevis_jax.methods.bevis.networks import Networks

CONFIG = _networks.config_of("scannet")
_OF_POINTS = ("features", "valid", "pixel", "semantic", "point_instance")


def stage():
    networks = Networks(CONFIG, _networks.CLASS_WEIGHTS)

    def loss(dgcnn, _earlier, batch, train):
        return networks.propagation_loss(dgcnn, batch["view_features"], batch, train)

    return dataclasses.replace(_networks.method_of(CONFIG).stages[1], loss=loss)


def batch_and_weights(cylinders):
    batch = _networks.draw_batch(CONFIG, stage(), cylinders // CONFIG.dgcnn.cylinders)
    filled = _networks.fill(batch["valid"], *(batch[name] for name in _OF_POINTS))
    batch |= dict(zip(_OF_POINTS, filled, strict=True))
    rng, instance = np.random.default_rng(0), batch["pixel_instance"]
    view = rng.standard_normal((instance.max() + 2, CONFIG.embedding_size), np.float32)[instance]
    batch["view_features"] = view + rng.standard_normal(view.shape, np.float32) / 5
    return _networks.flat(
        weights=_networks.random_weights(stage(), batch),
        batch=batch,
        clouds=_clouds(batch),
        class_weights=_networks.CLASS_WEIGHTS,
    )


def _clouds(batch):
    def kept(seed):
        shape = CONFIG.dgcnn.points, CONFIG.dgcnn.head_widths[-1]
        return jax.random.bernoulli(jax.random.key(seed), 1 - CONFIG.dgcnn.dropout, shape)

    view = batch["view_features"]
    targets, has_target = jax.vmap(mean_feature_targets)(
        view, batch["pixel_instance"], batch["point_instance"]
    )
    clouds = {
        "features": batch["features"],
        "semantic": batch["semantic"],
        "seeds": np.stack(list(map(gather, view, batch["pixel"]))),
        "targets": targets,
        "has_target": has_target,
        "kept": jax.vmap(jax.vmap(kept))(batch["dropout_seeds"]),
    }
    return {name: np.concatenate(np.asarray(x)) for name, x in clouds.items()}


def predict(inputs):
    networks, clouds = Networks(CONFIG, _networks.CLASS_WEIGHTS), _networks.nested(inputs, "clouds")
    weights = {"dgcnn": jax.device_put(_networks.nested(inputs, "weights"))}
    valid = np.concatenate(inputs["batch/valid"])

    def call():
        rows = networks.propagate(weights, clouds["features"], clouds["seeds"], valid)
        outputs = np.split(rows, [networks.dgcnn.classes], axis=-1)
        return dict(zip(("probabilities", "embeddings"), outputs, strict=True))

    return call


def outputs_agree(ours, theirs, _inputs):
    """Over all points, since rounding decides a few points' twentieth neighbour."""
    error = max(_networks.error(ours, theirs, name) for name in ours)
    return Agreement(bool(error < 2e-3), f"within {error:.0e} on average")


def train(inputs):
    return _networks.training(stage(), inputs)


def steps_agree(ours, theirs, inputs):
    """The peer has one kernel where we have two."""
    ours = dict(ours)
    for name in (name for name in theirs if "joined" in name):
        halves = ("centre", "difference") if "EdgeConv" in name else ("local", "global")
        ours[name] = np.vstack([ours[name.replace("joined", half)] for half in halves])
    return _networks.steps_agree(ours, theirs, inputs)


ROWS = [
    Row(
        f"DGCNN, {work}",
        f"{n} cylinders of 1,024",
        "PyTorch",
        2,
        partial(batch_and_weights, n),
        *how,
        seconds=2,
    )
    for work, sizes, *how in [
        ("inference", (8, 32), predict, "inference", outputs_agree),
        ("training step", (4, 16), train, "training", steps_agree),
    ]
    for n in sizes
]
