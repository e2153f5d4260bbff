"""What a source of scans provides.

A source is a module with `defaults()` (its fields of `config.data`), `check(config)` and
`build(config)`, which returns a `Source` or says why the data is not there.
"""

import abc
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bevis_jax.errors import UserError
from bevis_jax.files import Location
from bevis_jax.scene import Classes, Scene


class Scan(NamedTuple):
    """A scene whose `semantic` indexes `labels`, the finest labels that its source has."""

    scene: Scene
    labels: tuple[str, ...] = ()


class Source(abc.ABC):
    classes: Classes
    parts: tuple[str, ...]  # Such as "train" and "val". Splits are made of these.
    is_generated = False  # Then scans are labelled, and are made again instead of being stored.
    folds_name: str | None = None  # What papers call the pooled folds.

    @abc.abstractmethod
    def scans(self, part: str) -> Sequence[str]:
        """The names of a part's scans."""

    @abc.abstractmethod
    def read(self, name: str) -> Scan: ...

    @abc.abstractmethod
    def origin(self, name: str) -> Sequence[Path | str]:
        """The files and settings that a scan is made from. If one changes, it is read again."""

    def prepared(self, part: str) -> Location | None:
        """The folder of a part that comes prepared."""
        return None

    def parts_of(self, split: str) -> Sequence[str]:
        if split not in self.parts:
            raise UserError(f"This data has no {split!r} scans; it has {', '.join(self.parts)}.")
        return [split]

    def folds(self) -> dict[str, dict[str, Any]]:
        """For cross-validation: each fold's name, and the config fields that select it."""
        return {}

    def standard_name(self, names: Sequence[str]) -> str | None:
        """What papers call this set of scans, if they use it."""
        return None

    def class_of(self, label: str) -> str | None:
        """The class that a label belongs to. Labels of no class are ignored."""
        return label

    def why_no_submission(self, names: Sequence[str]) -> str | None:
        """None if predictions for these scans can be sent to the ScanNet benchmark."""
        return "the benchmark takes only ScanNet's scans"
