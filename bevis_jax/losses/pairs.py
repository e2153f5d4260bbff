"""The sampled pair loss of 3D-BEVIS, eqs. 1 and 2."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bevis_jax.losses.term import Term, safe_sqrt, weighted_mean
from bevis_jax.scene import NONE


def sample_instances(
    instance: Int[np.ndarray, " pixels"], instances: int, samples: int, rng: np.random.Generator
) -> Int[np.ndarray, "instances samples"]:
    """The sets S_c: a row of pixels for each instance, drawn with replacement.

    Spare rows hold -1. If there are more instances than rows, each draw takes other ones.
    """
    order = np.argsort(instance, kind="stable")
    ids, starts, sizes = np.unique(instance[order], return_index=True, return_counts=True)
    chosen = rng.permutation(np.flatnonzero(ids != NONE))[:instances]
    pixels = np.full((instances, samples), NONE, np.int32)
    offsets = rng.integers(sizes[chosen, None], size=(len(chosen), samples))
    pixels[: len(chosen)] = order[starts[chosen, None] + offsets]
    return pixels


def pair_loss(
    embeddings: Float[Array, "batch pixels d"],
    sampled: Int[Array, "batch instances samples"],
    delta_var: float,
    delta_dist: float,
) -> tuple[Term, Term]:
    """L_var and L_dist of eq. 2, each as a mean over its own pairs."""
    batch, _, samples = sampled.shape
    x = jnp.take_along_axis(embeddings, sampled.reshape(batch, -1, 1), axis=1, mode="clip")
    sets, valid = x.reshape(*sampled.shape, -1), (sampled != NONE).astype(jnp.float32)
    others = valid[..., None] * valid[..., None, :] * (1 - jnp.eye(samples))[None, None]
    var = weighted_mean(jax.nn.relu(_distances(sets, sets) - delta_var), others)

    total, slope = _push(jax.lax.stop_gradient(sets), valid, delta_dist)
    total += jnp.sum(slope * (sets - jax.lax.stop_gradient(sets)))  # Zero, with that gradient.
    sizes = valid.sum(axis=2)
    return var, Term(total, jnp.sum(sizes * (sizes.sum(axis=1, keepdims=True) - sizes)))


def _push(
    sets: Float[Array, "batch instances samples d"],
    valid: Float[Array, "batch instances samples"],
    delta_dist: float,
) -> tuple[Float[Array, ""], Float[Array, "batch instances samples d"]]:
    """The sum in L_dist and its gradient, in one pass that never holds the table of all pairs."""
    batch, instances, _, size = sets.shape
    x = sets.reshape(batch, -1, size)

    def of_instance(instance: Array) -> tuple[Array, Array]:
        own, counts = sets[:, instance], valid[:, instance]
        foreign = (valid * (jnp.arange(instances) != instance)[None, :, None]).reshape(batch, 1, -1)
        distance = _distances(own, x)
        hinges = jnp.sum(jax.nn.relu(delta_dist - distance) * foreign, axis=2)
        force = jnp.where((distance > 0) & (distance < delta_dist), foreign / distance, 0)
        slope = jnp.matmul(force, x, precision="highest") - force.sum(axis=2, keepdims=True) * own
        return jnp.sum(hinges * counts), 2 * slope * counts[..., None]  # Each pair occurs twice.

    at_a_time = math.gcd(instances, 4)
    totals, slopes = jax.lax.map(of_instance, jnp.arange(instances), batch_size=at_a_time)
    return totals.sum(), slopes.swapaxes(0, 1)


def _distances(a: Float[Array, "*b m d"], b: Float[Array, "*b n d"]) -> Float[Array, "*b m n"]:
    products = jnp.matmul(a, b.mT, precision="highest")
    return safe_sqrt(
        jnp.sum(a * a, -1)[..., None] + jnp.sum(b * b, -1)[..., None, :] - 2 * products
    )
