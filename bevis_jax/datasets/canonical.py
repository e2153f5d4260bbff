"""A split as a method's networks see it."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

import bevis_jax
from bevis_jax import files, hosts
from bevis_jax.config import INCIDENTAL_FIELDS, method_module, with_tuples
from bevis_jax.console import progress
from bevis_jax.datasets.parallel import ahead, workers_for
from bevis_jax.datasets.preparation import local_cache
from bevis_jax.datasets.splits import Split
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.geometry.frame import canonical
from bevis_jax.scene import Scene

_NO_EFFECT = (*INCIDENTAL_FIELDS, "data.train_split", "data.val_split", "data.test_area")


class Canonical(Sequence[Scene]):
    """Thinned scenes, after the method's `prepare_scene` if it has one.

    They are kept in the cache folder, where workers and resumed runs find them, so that memory does
    not grow with the data. The first scenes that this process asks for also stay in memory.
    """

    def __init__(self, config: ConfigDict, split: Split) -> None:
        self._config, self._split, self._keys = config, split, split.keys
        self._room = config.data.scenes_in_memory
        self._held: dict[int, Scene] = {}
        method = method_module(config)
        self._prepare = getattr(method, "prepare_scene", None)
        fields = ("method", *method.SCENE_FIELDS) if self._prepare else ()
        # The source's own fields may decide which class a label gets.
        data = {k: v for k, v in config.data.items() if f"data.{k}" not in _NO_EFFECT}
        recipe = bevis_jax.__version__, [str(config[f]) for f in fields], str(data), split.classes
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
        self._folder = local_cache(config) / f"scenes-{key}"

    def __getstate__(self) -> dict[str, Any]:
        """Workers hold none: the system's file cache is one copy for all of them."""
        return vars(self) | {"_held": {}, "_room": 0}

    def __len__(self) -> int:
        return len(self._split)

    def __getitem__(self, index: Any) -> Any:
        if (scene := self._held.get(index) or self._stored(index)) is None:
            self._make(index)
            scene = self._stored(index)
        if scene and len(self._held) < self._room:
            self._held[index] = scene
        return scene

    def statistics(self) -> Statistics:
        """Each host reads its share of the scans."""
        share = hosts.share(len(self))
        counts = ahead(self._make, share, self._config.data, workers_for(len(share)))
        with contextlib.closing(counts):
            bar = progress(counts, "reading the scans", "scan", total=len(share))
            shares = hosts.gather([dataclasses.astuple(scan) for scan in bar])
        return Statistics.total(
            Statistics(*map(with_tuples, scan)) for part in shares for scan in part
        )

    def _stored(self, index: int) -> Scene | None:
        if not (path := self._path(index)).exists():
            return None
        with path.open("rb") as file:
            return Scene(**{name: np.load(file) for name in np.load(file).tolist()})

    def _make(self, index: int) -> Statistics:
        full = self._split[index]
        scene = canonical(full, self._config.data.voxel)[0]
        if not self._path(index).exists():
            arrays = scene.arrays()
            if self._prepare:
                arrays = self._prepare(self._config, scene).arrays()
                arrays["xyz"] = arrays["xyz"].astype(np.float32)
            # The names, then each array: several times quicker to read than an archive.
            with files.atomically(self._path(index)) as new, new.open("wb") as file:
                for array in (np.array(list(arrays)), *arrays.values()):
                    np.save(file, array)
        return Statistics.of_scene(full, scene, len(self._split.classes))

    def _path(self, index: int) -> Path:
        return self._folder / f"{self._keys[index]}.arrays"
