"""Average precision by the rules of the ScanNet instance benchmark."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bevis_jax.metrics.averages import mean_of_defined, with_means
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.scene import NONE, Classes

# In floating-point steps like the benchmark's, which lie a hair above 0.6, 0.65, ...
_THRESHOLDS = np.arange(0.5, 0.95, 0.05).tolist()
_LENIENT = 0.25
_SMALLEST = 100  # Points. Smaller predictions are dropped; smaller objects need not be found.


class _Candidates(NamedTuple):
    """The predictions of all scenes, surest first."""

    label: np.ndarray
    score: np.ndarray
    excused_from: np.ndarray  # At lower thresholds it is not false: it matches, or is ignored.


class _Pairs(NamedTuple):
    """A required object and a prediction of its class that overlap, in the scenes' own order."""

    true: np.ndarray
    predicted: np.ndarray
    iou: np.ndarray


def scannet_ap(scenes: Sequence[Overlaps], classes: Classes) -> dict[str, Any]:
    """`ap`, `ap50` and `ap25`, overall and `per_class`; None for a class without truth."""
    per_class = {name: dict.fromkeys(("ap", "ap50", "ap25")) for name in classes.objects}
    if scenes:
        candidates, pairs, required = _pooled(scenes, classes)
        thresholds = (*_THRESHOLDS, _LENIENT)
        outcomes = np.stack([_outcomes(candidates, pairs, t) for t in thresholds], axis=1)
        for name in classes.objects:
            label = classes.index(name)
            if count := int(required[label]):
                own = np.flatnonzero(candidates.label == label)
                *strict, lenient = _areas(outcomes.take(own, axis=2), candidates.score[own], count)
                per_class[name] = {
                    "ap": mean_of_defined(strict),
                    "ap50": strict[0],
                    "ap25": lenient,
                }
    return with_means(per_class, "ap", "ap50", "ap25")


def ranked_ap(scenes: Sequence[Overlaps], classes: Classes) -> dict[str, Any]:
    """The same rules over all classes, walls and floors included."""
    return scannet_ap(scenes, Classes(classes.names, objects=classes.names))


def class_agnostic_ap(scenes: Sequence[Overlaps], classes: Classes) -> dict[str, Any]:
    """The same rules with all objects as one class. Every prediction takes part."""
    merged = [
        dataclasses.replace(
            scene,
            predicted_classes=np.ones_like(scene.predicted_classes),
            true_classes=classes.is_object[scene.true_classes].astype(int),
        )
        for scene in scenes
    ]
    return scannet_ap(merged, Classes(("void", "object"), ("object",)))["per_class"]["object"]


def _pooled(scenes: Sequence[Overlaps], classes: Classes) -> tuple[_Candidates, _Pairs, np.ndarray]:
    """Numbers predictions and objects across scenes. Also counts each class's required objects."""

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(scene, field) for scene in scenes])

    sizes, true_sizes = joined("predicted_sizes"), joined("true_sizes")
    labels = np.where(sizes >= _SMALLEST, joined("predicted_classes"), NONE)
    true_labels, is_required = joined("true_classes"), true_sizes >= _SMALLEST

    met, first_true, first_predicted = [], 0, 0
    for scene in scenes:
        rows, columns = np.nonzero(scene.shared.T > 0)
        met.append((rows + first_true, columns + first_predicted, scene.shared[columns, rows]))
        first_true += len(scene.true_sizes)
        first_predicted += len(scene.predicted_sizes)
    true, predicted, shared = map(np.concatenate, zip(*met, strict=True))
    iou = shared / (sizes[predicted] + true_sizes[true] - shared)
    alike = labels[predicted] == true_labels[true]

    # Ignored: all that is not an object, and the small objects of the prediction's class.
    counted = classes.is_object[true_labels[true]] & (is_required[true] | ~alike)
    ignored = sizes - np.bincount(predicted, shared * counted, len(sizes))
    excused_from = ignored / np.maximum(sizes, 1)
    np.maximum.at(excused_from, predicted[alike], iou[alike])

    kept = alike & is_required[true] & (iou > _LENIENT)
    scores = joined("scores")
    order = np.argsort(-scores)
    return (
        _Candidates(labels[order], scores[order], excused_from[order]),
        _Pairs(true[kept], np.argsort(order)[predicted[kept]], iou[kept]),
        np.bincount(true_labels[is_required], minlength=len(classes)),
    )


def _outcomes(
    candidates: _Candidates, pairs: _Pairs, threshold: float
) -> Int[np.ndarray, "2 predicted"]:
    """How often each prediction counts as a hit, and how often it counts at all.

    Each object in turn claims its first unclaimed match. The surest of those is its hit, though.
    """
    count, matches = len(candidates.score), np.flatnonzero(pairs.iou > threshold)
    true, predicted = pairs.true[matches], pairs.predicted[matches]
    unclaimed = np.arange(len(matches))
    while True:  # Each round settles one more object in every chain of rivals.
        firsts = _starts(true[unclaimed])
        claims = unclaimed[firsts]
        claimant = np.full(count, np.iinfo(true.dtype).max)
        np.minimum.at(claimant, predicted[claims], true[claims])
        before, unclaimed = unclaimed, np.flatnonzero(true <= claimant[predicted])
        if np.array_equal(before, unclaimed):
            break
    rivals = predicted[unclaimed]
    hits = np.minimum.reduceat(rivals, firsts)
    counts = np.array([np.bincount(ids, minlength=count) for ids in (hits, rivals)], np.int32)
    counts[1] += candidates.excused_from <= threshold
    return counts


def _starts(ordered: Int[np.ndarray, " n"]) -> Int[np.ndarray, " distinct"]:
    return np.flatnonzero(ordered != np.concatenate([[NONE], ordered])[:-1])


def _areas(
    outcomes: Int[np.ndarray, "2 thresholds n"], scores: Float[np.ndarray, " n"], required: int
) -> list[float]:
    """One point of each curve for each distinct score, joined by trapezoids from (0, 1)."""
    totals = np.zeros((*outcomes.shape[:2], len(scores) + 1), int)
    np.cumsum(outcomes, axis=2, out=totals[..., 1:])
    levels = np.concatenate([[np.inf], scores, [-np.inf]])
    found, counted = totals.compress(levels[:-1] != levels[1:], axis=2)
    precision = np.divide(found, counted, out=np.ones(found.shape), where=counted > 0)
    return np.trapezoid(precision, found / required).tolist()
