"""MT-PNet at its paper's size, on full windows of 4,096 points."""

from functools import partial

import jax
import numpy as np

from benchmarks.rows import Row, _networks, within
from bevis_jax.methods.jsis3d import inference

CONFIG = _networks.config_of("scannet_jsis3d")


def stage():
    return _networks.method_of(CONFIG).stages[0]


def batch_and_weights(windows):
    batch = _networks.draw_batch(CONFIG, stage(), windows)
    batch = dict(zip(batch, _networks.fill(batch["valid"], *batch.values()), strict=True))
    return _networks.flat(weights=_networks.random_weights(stage(), batch), batch=batch)


def predict(inputs):
    model, variables = stage().model, jax.device_put(_networks.nested(inputs, "weights"))
    features = inputs["batch/features"]
    sizes = np.full(len(features), features.shape[1])

    def call():
        rows = inference.predict(model, variables, features.reshape(-1, 9), sizes, int(sizes[0]))
        outputs = [x.reshape(*features.shape[:2], -1) for x in rows]
        return dict(zip(("probabilities", "embeddings"), outputs, strict=True))

    return call


def train(inputs):
    return _networks.training(stage(), inputs)


ROWS = [
    Row(
        f"MT-PNet, {work}",
        f"{n} windows of 4,096",
        "PyTorch",
        2,
        partial(batch_and_weights, n),
        *how,
        seconds=2,
    )
    for work, sizes, *how in [
        ("inference", (4, 16), predict, "inference", within(1e-4)),
        ("training step", (4, 12), train, "training", _networks.steps_agree),
    ]
    for n in sizes
]
