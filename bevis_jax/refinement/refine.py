"""Refinement as a step of prediction, and as a function on a user's own arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bevis_jax.crf_settings import CrfSettings, check_refinement
from bevis_jax.errors import UserError, about
from bevis_jax.geometry.frame import usable_points
from bevis_jax.grouping.class_split import scored_objects
from bevis_jax.grouping.mean_shift import mean_shift
from bevis_jax.refinement import joint
from bevis_jax.refinement.released import ReleasedCrf
from bevis_jax.scene import NONE, Outputs, Scene, Segmentation


def refine(
    scene: Scene,
    probabilities: ArrayLike,
    embeddings: ArrayLike | None = None,
    instance: ArrayLike | None = None,
    *,
    mode: str = "joint",
    bandwidth: float = 1.5,
    **settings: Any,
) -> Segmentation:
    """Refines any network's outputs with JSIS3D's CRF.

    Args:
        scene: The points, in metres. Colours and normals are used if it has them.
        probabilities: Points by classes; each row sums to 1.
        embeddings: Points by dimensions, comparable across the whole scene.
        instance: A first id for each point, where -1 stands for one more instance. By default,
            the mean shift of `embeddings` with `bandwidth`.
        mode: "joint", "released" or "none".
        settings: Fields of `CrfSettings`.

    Returns:
        Its `semantic` and `instance` have a label for each point, and its `classes` and `scores`
        an entry for each instance. Points that are not finite, and far strays, get -1.
    """
    crf = CrfSettings(**settings)
    check_refinement(mode, crf)
    with about("scene"):
        usable = usable_points(scene.xyz)

    def rows(name: str, given: ArrayLike, dimensions: int) -> np.ndarray:
        array = np.asarray(given)
        if array.ndim != dimensions or len(array) != len(scene):
            raise UserError(f"{name} has shape {array.shape}, but there are {len(scene)} points.")
        if not np.isfinite(array[usable]).all():
            raise UserError(f"{name} must be finite.")
        return array[usable]

    p = rows("probabilities", probabilities, 2).astype(np.float32)
    if p.min() < 0 or np.abs(p.sum(axis=1) - 1).max() > 0.02:
        raise UserError("Each row of probabilities must sum to 1. Take the softmax of logits.")
    e = None if embeddings is None else rows("embeddings", embeddings, 2).astype(np.float32)
    if instance is not None:
        first = rows("instance", instance, 1).astype(np.int64)
    elif e is not None:
        first = mean_shift(e, bandwidth)
    else:
        raise UserError("refine needs embeddings, instance ids or both.")
    outputs = Outputs(np.arange(len(p)), p, e)
    result = refined(
        scene.take(np.flatnonzero(usable)), outputs, scored_objects(first, p), mode, crf
    )
    return result.spread(np.where(usable, usable.cumsum() - 1, NONE))


def refined(
    scene: Scene, outputs: Outputs, first: Segmentation, mode: str, settings: CrfSettings
) -> Segmentation:
    if mode == "none":
        return first
    instance = np.unique(first.instance, return_inverse=True)[1]
    if mode == "joint":
        return joint.objects(joint.mean_field(scene, outputs, instance, settings))
    crf, probabilities = ReleasedCrf(scene, settings), outputs.point_probabilities(len(scene))
    instance, semantic = crf.smooth_both(instance, first.semantic, probabilities.shape[1])
    return scored_objects(instance, probabilities, semantic)
