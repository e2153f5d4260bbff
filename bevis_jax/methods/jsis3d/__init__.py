"""JSIS3D (Pham et al., 2019): windows, MT-PNet, mean shift, block merging.

Its CRF is in `bevis_jax.refinement`, since it can follow any method.
"""

import dataclasses
import functools
import math

import numpy as np
import optax
from ml_collections import ConfigDict

from bevis_jax.datasets.statistics import Statistics
from bevis_jax.grouping.block_merging import merge_blocks
from bevis_jax.grouping.class_split import majority_class, scored_objects
from bevis_jax.grouping.mean_shift import mean_shift_by_frame
from bevis_jax.losses.discriminative import discriminative_loss
from bevis_jax.losses.semantic import cross_entropy, median_frequency_weights
from bevis_jax.methods.jsis3d import inference, windows
from bevis_jax.methods.jsis3d.settings import WIDTHS, check, defaults, shrink
from bevis_jax.methods.method import Batch, Losses, Method, Stage, Weights
from bevis_jax.models.mtpnet import MTPNet
from bevis_jax.models.precision import compute_dtype
from bevis_jax.scene import Classes, Outputs, Scene, Segmentation

__all__ = ["build", "check", "defaults", "shrink"]

_INPUT_FIELDS = ("data.voxel", "embedding_size", "data.colour", "windows.width", "windows.points")


def build(config: ConfigDict, classes: Classes, statistics: Statistics) -> Method:
    settings = config.mtpnet
    widths = {name: settings[name] for name in WIDTHS}
    model = MTPNet(
        len(classes), config.embedding_size, dtype=compute_dtype(config.precision), **widths
    )
    class_weights = np.ones(len(classes), np.float32)
    if settings.class_weights == "median_frequency":
        class_weights = median_frequency_weights(np.array(statistics.points))
    windows_per_epoch = statistics.ground_area / config.windows.stride**2
    epoch = settings.steps_per_epoch or math.ceil(windows_per_epoch / settings.batch_size)
    stage = Stage(
        name="mtpnet",
        model=model,
        optimizer=_optimizer(settings, settings.halve_every * epoch),
        steps=settings.epochs * epoch,
        batch_size=settings.batch_size,
        draw=functools.partial(windows.draw, config),
        loss=functools.partial(_loss, settings, class_weights),
        depends_on=(*_INPUT_FIELDS, *(f"mtpnet.{x}" for x in (*WIDTHS, "embedding_branch"))),
    )
    return Method(
        (stage,),
        functools.partial(inference.infer, config, model),
        functools.partial(_group, config),
        inference_fields=("grouping",),
    )


def _optimizer(settings: ConfigDict, interval: int) -> optax.GradientTransformation:
    rate = optax.exponential_decay(settings.learning_rate, interval, 0.5, staircase=True)
    descent = optax.sgd(rate, momentum=0.9) if settings.optimizer == "sgd" else optax.adam(rate)
    return optax.chain(optax.add_decayed_weights(settings.weight_decay), descent)


def _loss(
    settings: ConfigDict,
    class_weights: np.ndarray,
    network: MTPNet,
    _earlier: Weights,
    batch: Batch,
    train: bool,
) -> Losses:
    """Eqs. 1 and 2."""
    logits, embeddings = network(batch["features"], batch["valid"], train)
    terms = {"semantic": cross_entropy(logits, batch["semantic"], class_weights)}
    if not settings.embedding_branch:
        return terms
    pull, push, reg = discriminative_loss(
        embeddings,
        batch["instance"],
        settings.instances,
        settings.delta_v,
        settings.delta_d,
        pull_by_point=settings.pull == "point",
    )
    return terms | {
        "pull": pull.times(settings.pull_weight),
        "push": push.times(settings.push_weight),
        "reg": reg.times(settings.reg_weight),
    }


def _group(config: ConfigDict, scene: Scene, outputs: Outputs) -> Segmentation:
    """Section 4.1. Without the embedding branch, a window's clusters are its classes."""
    frame, classes = np.asarray(outputs.frame), outputs.probabilities.shape[1]
    semantic = outputs.probabilities.argmax(axis=1)
    if outputs.embeddings is None:
        cluster = np.unique(frame * classes + semantic, return_inverse=True)[1]
    else:
        cluster = mean_shift_by_frame(outputs.embeddings, frame, config.grouping.bandwidth)
    cluster_class = majority_class(cluster, semantic, classes)
    instance = merge_blocks(
        outputs.point, frame, cluster, cluster_class, config.grouping.fewest_shared
    )
    result = scored_objects(instance, outputs.point_probabilities(len(scene)))
    if config.grouping.class_vote:
        return dataclasses.replace(result, semantic=result.classes[result.instance])
    return result
