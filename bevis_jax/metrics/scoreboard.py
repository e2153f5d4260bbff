"""All protocols at once, as the entries of `metrics.json`."""

import dataclasses
from typing import Any

import numpy as np

from bevis_jax.metrics.averages import mean_of_defined
from bevis_jax.metrics.coverage import coverage
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.metrics.scannet_ap import class_agnostic_ap, ranked_ap, scannet_ap
from bevis_jax.metrics.semantic import confusion, semantic_scores
from bevis_jax.metrics.sgpn_ap import sgpn_ap
from bevis_jax.scene import Classes, Scene, Segmentation

_PROTOCOLS = {
    "scannet": scannet_ap,
    "ranked": ranked_ap,
    "class_agnostic": class_agnostic_ap,
    "sgpn": sgpn_ap,
    "coverage": coverage,
}
_HEADLINES = {
    "AP": ("scannet", "ap"),
    "AP50": ("scannet", "ap50"),
    "AP25": ("scannet", "ap25"),
    "mIoU": ("semantic", "miou"),
    "accuracy": ("semantic", "accuracy"),
    "coverage": ("coverage", "mean"),
}


class Scoreboard:
    """Keeps a few counts for each scene, never its points."""

    def __init__(self, classes: Classes, mean_sizes: np.ndarray | None = None) -> None:
        self._classes, self._mean_sizes = classes, mean_sizes
        self._confusion = np.zeros((len(classes), len(classes) + 1), np.int64)
        self._overlaps: list[Overlaps] = []

    def add(self, scene: Scene, prediction: Segmentation) -> None:
        semantic, instance = scene.labels()
        self._confusion += confusion(semantic, prediction.semantic, len(self._classes))
        self._overlaps.append(Overlaps.between(prediction, semantic, instance, self._mean_sizes))

    def counts(self) -> dict[str, Any]:
        """As plain arrays, for another board to `absorb`."""
        scenes = [dataclasses.astuple(overlaps) for overlaps in self._overlaps]
        return {"confusion": self._confusion, "scenes": scenes}

    def absorb(self, counts: dict[str, Any]) -> None:
        self._confusion += counts["confusion"]
        self._overlaps += [Overlaps(*scene) for scene in counts["scenes"]]

    def scores(self) -> dict[str, Any]:
        semantic = semantic_scores(self._confusion, self._classes)
        scores = {
            name: protocol(self._overlaps, self._classes) for name, protocol in _PROTOCOLS.items()
        }
        released = {
            "accuracy": semantic["accuracy"],
            "mean_accuracy": mean_of_defined(c["accuracy"] for c in semantic["per_class"].values()),
            "miou": semantic["miou"],
            "precision": scores["coverage"]["precision"],
            "recall": scores["coverage"]["recall"],
        }
        return {"semantic": semantic, **scores, "jsis3d": released}


def headlines(metrics: dict[str, Any]) -> dict[str, float]:
    """The main scores that are defined, by their usual names."""
    values = {name: metrics.get(entry, {}).get(key) for name, (entry, key) in _HEADLINES.items()}
    return {name: value for name, value in values.items() if value is not None}
