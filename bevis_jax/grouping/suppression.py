"""From many soft masks of each object to a ranked list with one."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from bevis_jax.scene import Outputs, Segmentation, masks_of

_LOWEST_SCORE = 0.01
_CLASSES_PER_MASK = 3  # A doubtful mask is ranked under its runner-up classes too.
_DECISIVE = 0.3  # A mask of this score gives its points its class.


def suppress_duplicates(
    outputs: Outputs, is_object: Bool[np.ndarray, " classes"], overlap: float
) -> Segmentation:
    """The best proposal absorbs those whose IoU with it passes `overlap`, and they vote on its
    mask and class. A mask that a better one partly holds is ranked lower.
    """
    proposals = outputs.proposals
    assert proposals is not None
    sizes = np.bincount(proposals.segment, minlength=proposals.masks.shape[1]).astype(np.float32)
    merit = proposals.quality * (proposals.probabilities @ is_object)
    iou = _iou_of_leaders(proposals.masks > 0.5, sizes, merit, overlap)
    votes = np.where(iou > overlap, iou * merit, 0)
    votes /= np.maximum(votes.sum(axis=1, keepdims=True), 1e-12)
    masks = sparse.csr_array(votes) @ proposals.masks > 0.5
    probabilities = votes @ proposals.probabilities * is_object
    quality = votes @ proposals.quality
    repeated = np.tril(_iou(masks, sizes), -1).max(axis=1, initial=0)
    scores = probabilities * (quality * (1 - repeated) * masks.any(axis=1))[:, None]

    ranks = (-scores).argsort(axis=1).argsort(axis=1)
    mask, classes = np.nonzero((ranks < _CLASSES_PER_MASK) & (scores > _LOWEST_SCORE))
    of_segments = np.full(len(sizes), -1)
    for index in np.argsort(scores[mask, classes], kind="stable"):
        if scores[mask[index], classes[index]] > _DECISIVE:
            of_segments[masks[mask[index]]] = classes[index]
    decided = of_segments[proposals.segment]
    semantic = np.where(decided < 0, outputs.probabilities.argmax(axis=1), decided)
    of_points = sparse.csr_array(masks[mask]) @ masks_of(proposals.segment, len(sizes))
    return Segmentation(semantic, of_points.tocsr(), classes, scores[mask, classes].astype(float))


def _iou_of_leaders(
    masks: Bool[np.ndarray, "masks segments"],
    sizes: Float[np.ndarray, " segments"],
    merit: Float[np.ndarray, " masks"],
    overlap: float,
) -> Float[np.ndarray, "leaders masks"]:
    """A row for each mask that no better one absorbs, best first. Most are absorbed."""
    holders = np.ascontiguousarray(masks.T)
    own = np.einsum("s,sm->m", sizes, holders)
    free, rows = own > 0, []
    for mask in np.argsort(-merit, kind="stable").tolist():
        if free[mask]:
            segments = np.flatnonzero(masks[mask])
            shared = np.einsum("s,sm->m", sizes[segments], holders[segments])
            rows.append(shared / np.maximum(own[mask] + own - shared, 1))
            free &= rows[-1] <= overlap
    return np.array(rows, np.float32).reshape(-1, len(masks))


def _iou(
    masks: Bool[np.ndarray, "masks segments"], sizes: Float[np.ndarray, " segments"]
) -> Float[np.ndarray, "masks masks"]:
    shared = (masks * sizes) @ masks.T.astype(np.float32)
    own = shared.diagonal()
    return shared / np.maximum(own[:, None] + own - shared, 1)
