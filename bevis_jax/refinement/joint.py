"""The multi-value CRF of JSIS3D, eqs. 6-18, in the working form of docs/refinement.md."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from bevis_jax.crf_settings import CrfSettings
from bevis_jax.geometry.padding import bucket, in_chunks
from bevis_jax.grouping.class_split import scored_objects
from bevis_jax.refinement.embedding_cost import embedding_cost
from bevis_jax.refinement.gaussian import GaussianKernel
from bevis_jax.refinement.neighbours import Neighbours
from bevis_jax.scene import NONE, Outputs, Scene, Segmentation, mean_by_id

_EPSILON = 1e-6
_POINTS_PER_UPDATE = 16_384
_FEWEST_INSTANCES = 1024  # Tables over instances are padded to this times a power of two.


class Beliefs(NamedTuple):
    """The variational distribution of eq. 13."""

    classes: Float[np.ndarray, "n classes"]
    instances: Float[np.ndarray, "n k"]
    candidates: Int[np.ndarray, "n k"]

    @property
    def instance(self) -> Int[np.ndarray, " n"]:
        return self.candidates[np.arange(len(self.candidates)), self.instances.argmax(axis=1)]


def mean_field(
    scene: Scene, outputs: Outputs, instance: Int[np.ndarray, " n"], settings: CrfSettings
) -> Beliefs:
    """Parallel updates of both fields, from the network's classes and the given instances."""
    probabilities = outputs.point_probabilities(len(scene)).astype(np.float32)
    neighbours = Neighbours(scene.xyz, settings.position_scale, settings.source_spacing)
    candidates = GaussianKernel(neighbours, with_self=True).candidates(
        instance, settings.candidates
    )
    surface = [scene.colours() / settings.colour_scale]
    if scene.normals is not None:
        surface.append(scene.normals / settings.normal_scale)
    class_kernel = GaussianKernel(
        neighbours, probabilities / settings.probability_scale, with_self=False
    )
    instance_messages = GaussianKernel(neighbours, *surface, with_self=False).messages_for(
        candidates
    )
    class_unary = settings.class_unary_weight * np.log(probabilities + _EPSILON)  # Eq. 7
    weights = np.array(
        [settings.size_weight, settings.class_coupling_weight, settings.instance_coupling_weight],
        np.float32,
    )

    q = Beliefs(probabilities, (candidates == instance[:, None]).astype(np.float32), candidates)
    for _ in range(settings.iterations):
        class_logits = class_unary + settings.class_pair_weight * class_kernel.messages(q.classes)
        instance_logits = settings.instance_pair_weight * instance_messages(q.instances)
        instance_logits -= settings.embedding_weight * embedding_cost(
            outputs, q.instance, candidates, settings
        )
        update = functools.partial(_update, jax.device_put(_class_counts(q)), weights)
        both = in_chunks(update, _POINTS_PER_UPDATE, class_logits, instance_logits, *q)
        q = Beliefs(both[:, : -settings.candidates], both[:, -settings.candidates :], candidates)
    return q


def _class_counts(q: Beliefs) -> Float[np.ndarray, "instances classes"]:
    """Sum over points j of Q_j(i) Q_j(s): each instance's histogram, before normalising."""
    points, k = q.candidates.shape
    instances = bucket(int(q.candidates.max()) + 1, _FEWEST_INSTANCES)
    entries = q.instances.ravel(), np.maximum(q.candidates, 0).ravel(), np.arange(points + 1) * k
    return sparse.csc_array(entries, shape=(instances, points)) @ q.classes


@jax.jit
def _update(
    counts: Float[Array, "instances classes"],
    weights: Float[Array, "3"],
    class_logits: Float[Array, "n classes"],
    instance_logits: Float[Array, "n k"],
    q_classes: Float[Array, "n classes"],
    q_instances: Float[Array, "n k"],
    candidates: Int[Array, "n k"],
) -> Float[Array, "n classes+k"]:
    """Eqs. 16 and 17, given the unary and pairwise logits."""
    size_weight, class_coupling, instance_coupling = weights
    sizes = counts.sum(axis=1) + _EPSILON
    log_h = jnp.log(counts / sizes[:, None] + _EPSILON)[candidates]
    class_logits += class_coupling * jnp.sum(q_instances[:, :, None] * log_h, axis=1)
    instance_logits += instance_coupling * jnp.sum(q_classes[:, None, :] * log_h, axis=2)
    instance_logits += size_weight * jnp.log(sizes)[candidates]
    instance_logits = jnp.where(candidates == NONE, -jnp.inf, instance_logits)
    return jnp.hstack([jax.nn.softmax(class_logits), jax.nn.softmax(instance_logits)])


def objects(q: Beliefs) -> Segmentation:
    """The instances that keep a point, each with its majority class and exp(eq. 18)."""
    result = scored_objects(q.instance, q.classes)
    instance = result.instance
    belief = q.classes[np.arange(len(instance)), result.classes[instance]] * q.instances.max(axis=1)
    mean_log = mean_by_id(
        np.log(belief[:, None].astype(float) + 1e-30), instance, len(result.classes)
    )
    return dataclasses.replace(result, scores=np.exp(mean_log[:, 0]))
