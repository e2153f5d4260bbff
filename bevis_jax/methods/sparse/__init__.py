"""A whole-scene sparse U-Net with a query decoder over superpoints."""

import functools
from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from bevis_jax.datasets.statistics import Statistics
from bevis_jax.grouping.suppression import suppress_duplicates
from bevis_jax.methods.method import Method, Stage
from bevis_jax.methods.sparse import examples
from bevis_jax.methods.sparse.inference import infer
from bevis_jax.methods.sparse.inputs import SCENE_FIELDS, prepare_scene
from bevis_jax.methods.sparse.network import Network, loss
from bevis_jax.methods.sparse.settings import check, defaults, shrink
from bevis_jax.models.precision import compute_dtype
from bevis_jax.scene import Classes

__all__ = ["SCENE_FIELDS", "build", "check", "defaults", "prepare_scene", "shrink"]


def build(config: ConfigDict, classes: Classes, statistics: Statistics) -> Method:
    settings, shape = config.sparse, config.network.to_dict()
    del shape["voxel"]
    model = Network(len(classes), **shape, dtype=compute_dtype(config.precision))
    rate = settings.learning_rate * (settings.fine_tuning_share if config.init_from else 1)
    stage = Stage(
        name="sparse",
        model=model,
        # The numbers go into its state, so that changing them compiles no new step.
        optimizer=optax.inject_hyperparams(_optimizer, "kind")(
            settings.optimizer, float(settings.steps), rate, settings.weight_decay
        ),
        steps=settings.steps,
        batch_size=settings.batch_size,
        draw=functools.partial(examples.draw, config, classes.is_object),
        loss=loss,
        depends_on=("data.voxel", "network"),
    )
    return Method(
        (stage,),
        functools.partial(infer, config, model, classes.is_object),
        lambda _, outputs: suppress_duplicates(
            outputs, classes.is_object, config.grouping.duplicate_iou
        ),
        inference_fields=("grouping", "superpoints"),
    )


def _optimizer(
    kind: str, steps: Any, learning_rate: Any, weight_decay: Any
) -> optax.GradientTransformation:
    def rate(step: Array) -> Array:
        done = (step + 0.5) / steps
        return learning_rate * jnp.minimum(done / 0.02, jnp.maximum(1 - done, 0) ** 0.9)

    if kind == "muon":
        # With updates of AdamW's usual size, so that one learning rate serves all parameters.
        descent = optax.contrib.muon(rate, weight_decay=weight_decay, consistent_rms=0.2)
    else:
        descent = optax.adamw(rate, weight_decay=weight_decay)
    return optax.chain(optax.clip_by_global_norm(10.0), descent)
