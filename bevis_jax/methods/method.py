"""What a method is.

A method is a module with `defaults()` (its fields of the config), `check(config)` and
`build(config, classes, statistics)`, which returns a `Method`.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import numpy as np
import optax
from jaxtyping import Float, Int

from bevis_jax.losses.term import Term
from bevis_jax.scene import Outputs, Scene, Segmentation

Weights = Mapping[str, Any]  # Flax variables, by the name of the stage that trained them.
Example = dict[str, np.ndarray]
Batch = Mapping[str, Any]  # Examples, stacked along a first axis.
Losses = dict[str, Term]


@dataclasses.dataclass(frozen=True)
class Stage:
    """One network and how it is trained.

    Attributes:
        draw: Makes one example of fixed shapes from the canonical scenes, in NumPy alone.
        loss: `loss(network, earlier_weights, batch, train)`, where `network` is `model` bound to
            its variables. The sum of the terms' means is minimised.
        depends_on: The config fields that a run must share in order to reuse these weights.
    """

    name: str
    model: nn.Module
    optimizer: optax.GradientTransformation
    steps: int
    batch_size: int
    draw: Callable[[Sequence[Scene], np.random.Generator], Example]
    loss: Callable[[Any, Weights, Batch, bool], Losses]
    depends_on: tuple[str, ...] = ()


class FeatureMap(NamedTuple):
    """An image of point indices (-1: empty), and a network's features for its pixels."""

    view: Int[np.ndarray, "height width"]
    embeddings: Float[np.ndarray, "height width d"]


@dataclasses.dataclass(frozen=True)
class Method:
    """Stages, trained in order, and the two halves of segmenting a canonical scene.

    Attributes:
        feature_map: For the report, if the method has a 2D network.
        inference_fields: The config fields that `eval` may change, since training ignores them.
    """

    stages: tuple[Stage, ...]
    infer: Callable[[Weights, Scene], Outputs]
    group: Callable[[Scene, Outputs], Segmentation]
    feature_map: Callable[[Weights, Scene], FeatureMap] | None = None
    inference_fields: tuple[str, ...] = ()
