"""The U-Net at 3D-BEVIS's size, on views of real rooms."""

from functools import partial

import jax
import numpy as np

from benchmarks.rows import Row, _networks, within
from bevis_jax.geometry import birds_eye
from bevis_jax.methods.bevis.networks import embed_views

CONFIG = _networks.config_of("scannet")


def stage():
    return _networks.method_of(CONFIG).stages[0]


def batch_and_weights(views):
    """Padding counts as empty ground, so that the peer needs no mask."""
    batch = _networks.draw_batch(CONFIG, stage(), views)
    batch["inside"][:] = True
    weights = _networks.random_weights(stage(), batch)
    return _networks.flat(weights=weights, batch=batch, class_weights=_networks.CLASS_WEIGHTS)


def view_and_weights(side):
    """The room's view, repeated to fill the square."""
    room = _networks.room(CONFIG)
    image = birds_eye.render(
        room, birds_eye.project(room.xyz, CONFIG.view.pixel, CONFIG.view.ceiling)
    )
    image = np.pad(image, [(0, side), (0, side), (0, 0)], "wrap")[None, :side, :side]
    return batch_and_weights(1) | {"image": image}


def predict(inputs):
    model, variables = stage().model, jax.device_put(_networks.nested(inputs, "weights"))
    batch = {"image": inputs["image"], "inside": np.ones(inputs["image"].shape[:3], bool)}
    return lambda: {"embeddings": np.asarray(embed_views(model, variables, batch))}


def train(inputs):
    return _networks.training(stage(), inputs)


ROWS = [
    *(
        Row(
            "U-Net, inference",
            f"{n} x {n} pixels",
            "PyTorch",
            1,
            partial(view_and_weights, n),
            predict,
            "inference",
            within(1e-4),
            seconds=2,
        )
        for n in (256, 512)
    ),
    *(
        Row(
            "U-Net, training step",
            f"{n} views of 192 x 192",
            "PyTorch",
            1,
            partial(batch_and_weights, n),
            train,
            "training",
            _networks.steps_agree,
            seconds=2,
        )
        for n in (2, 8)
    ),
]
