"""Prepared scans, as scenes with the classes of a run."""

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from bevis_jax import files, hosts
from bevis_jax.config import check, source_module, with_fields
from bevis_jax.console import say
from bevis_jax.datasets.preparation import Entry, open_part, prepare_part, scan_key
from bevis_jax.datasets.prepared import Prepared, describe, find_prepared
from bevis_jax.datasets.source import Source
from bevis_jax.errors import UserError
from bevis_jax.scene import NONE, Classes, Scene


def open_source(config: ConfigDict) -> Source:
    root, cache = config.data.root, config.data.cache
    if root and (prepared := find_prepared(config)):
        return prepared
    if root and cache and files.location(root) == files.location(cache):
        # It would from then on pass for the prepared copy, and hide changes to the scans.
        raise UserError("config.data.cache must be another folder than the one with the scans.")
    return source_module(config).build(config)


def parts_of(source: Source, split: str) -> list[str]:
    return list(dict.fromkeys(part for name in split.split("+") for part in source.parts_of(name)))


def scan_names(source: Source, split: str) -> list[str]:
    """Checks that a split's files are there, without reading or writing any."""
    return list(dict.fromkeys(n for part in parts_of(source, split) for n in source.scans(part)))


def prepare(config: ConfigDict) -> None:
    """The `prepare` command: every part that the data has."""
    check(config)
    source = open_source(config)
    counts = {part: len(source.scans(part)) for part in source.parts}
    if source.is_generated:
        return say("These scans are made as they are needed, so there is nothing to prepare.")
    folders, labels = {}, set[str]()
    for part, count in counts.items():
        folders[part] = prepare_part(source, part, config)
        entries, records = open_part(folders[part], config)
        for row, entry in enumerate(entries):
            labels.update(records[row].labels if entry.labels is None else entry.labels)
        say(f"{part}: {count} scans are ready in {folders[part].parent}")
    if config.data.root and not isinstance(source, Prepared):
        choices: list[dict[str, Any]] = [{}]
        with contextlib.suppress(UserError):  # The data may lack a fold.
            choices += source.folds().values()
        for choice in (with_fields(config, fields) for fields in choices):
            describe(choice, open_source(choice), folders, labels)
        say(f"To train without the scans: --config.data.root={folders[part].parent.parent}")


class Split(Sequence[Scene]):
    """The full scenes of a split such as "train" or "train+val", prepared if need be."""

    def __init__(self, config: ConfigDict, source: Source, split: str, classes: Classes) -> None:
        self.name, self.names = split, scan_names(source, split)
        self.parts, self.standard_name = parts_of(source, split), source.standard_name(self.names)
        self._source, self.classes = source, classes
        self._places = hosts.leader_first(lambda: self._find(config))
        entries = [self._places[name][0] for name in self.names]
        self.labelled = all(entry.labelled for entry in entries)
        identities = json.dumps([(entry.name, entry.labelled, entry.digest) for entry in entries])
        self.digest = hashlib.sha256(identities.encode()).hexdigest()[:16]
        hosts.require_same(f"the scans of {split}", self.digest)

    def _find(self, config: ConfigDict) -> dict[str, tuple[Entry, Any, int]]:
        if self._source.is_generated:
            return {name: (Entry(name, True, ""), None, 0) for name in self.names}
        places = {}
        for part in self.parts:
            entries, records = open_part(prepare_part(self._source, part, config), config)
            places.update({entry.name: (entry, records, row) for row, entry in enumerate(entries)})
        return places

    def __len__(self) -> int:
        return len(self.names)

    @functools.cached_property
    def keys(self) -> list[str]:
        """Each changes whenever its scene does."""

        def key(name: str) -> str:
            classes = list(map(self._source.class_of, self._places[name][0].labels or ()))
            content = repr((scan_key(self._source, name), classes))
            return hashlib.sha256(content.encode()).hexdigest()[:16]

        return list(map(key, self.names))

    def __getitem__(self, index: Any) -> Any:
        _, records, row = self._places[self.names[index]]
        scene, labels = self._source.read(self.names[index]) if records is None else records[row]
        if scene.semantic is None:
            return scene
        classes = [self.classes.index(self._source.class_of(label)) for label in labels]
        return scene.replace(semantic=np.array([*classes, NONE])[scene.semantic])
