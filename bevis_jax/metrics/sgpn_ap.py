"""SGPN's original AP (Wang et al., 2018), which tables 1 to 3 of 3D-BEVIS follow.

It has no confidences, and takes a true instance's class from the prediction, so it is lenient.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from bevis_jax.metrics.averages import with_means
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.scene import Classes

_THRESHOLDS = {"ap25": 0.25, "ap50": 0.5, "ap75": 0.75}
_RECALL_LEVELS = np.arange(0, 1, 0.1)  # As in the script: 0.3 is a hair above 3 / 10.


def sgpn_ap(scenes: Sequence[Overlaps], classes: Classes) -> dict[str, Any]:
    none = np.zeros(0, int)
    labels = np.concatenate([none, *(s.predicted_classes[s.is_large] for s in scenes)])
    said = np.concatenate([none, *(s.true_classes_as_predicted for s in scenes)])
    present = np.concatenate([none, *(s.true_classes for s in scenes)])
    hits = np.hstack([np.zeros((len(_THRESHOLDS), 0), bool), *map(_hits, scenes)])
    per_class: dict[str, dict[str, float | None]] = {}
    for label, name in enumerate(classes.names):
        if required := int((said == label).sum()):
            values = [_area(row, required) for row in hits[:, labels == label]]
            per_class[name] = dict(zip(_THRESHOLDS, values, strict=True))
        else:
            # A class that exists but is never predicted has failed; it must not leave the mean.
            per_class[name] = dict.fromkeys(_THRESHOLDS, 0.0 if label in present else None)
    return with_means(per_class, *_THRESHOLDS)


def _hits(scene: Overlaps) -> Bool[np.ndarray, "thresholds large"]:
    """A prediction hits if it is the first to claim the object of its class that it fits best."""
    alike = scene.predicted_classes[:, None] == scene.true_classes_as_predicted
    iou = (scene.iou * alike)[scene.is_large]
    hits = np.zeros((len(_THRESHOLDS), len(iou)), bool)
    if iou.size:
        best, chosen = iou.max(axis=1), iou.argmax(axis=1)
        for row, threshold in zip(hits, _THRESHOLDS.values(), strict=True):
            claiming = np.flatnonzero(best >= threshold)
            row[claiming[np.unique(chosen[claiming], return_index=True)[1]]] = True
    return hits


def _area(hits: Bool[np.ndarray, " predicted"], required: int) -> float:
    found = np.cumsum(hits)
    precision, recall = found / np.arange(1, len(hits) + 1), found / required
    return float(np.mean([precision[recall >= level].max(initial=0) for level in _RECALL_LEVELS]))
