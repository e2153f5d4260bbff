"""A prepared copy as a source of scans, for machines that lack the data that it was made from.

`prepare` writes down what the original source answers, and `Prepared` repeats it.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

import bevis_jax
from bevis_jax import files
from bevis_jax.config import source_module, with_tuples
from bevis_jax.datasets.source import Scan, Source
from bevis_jax.errors import UserError, reading
from bevis_jax.files import Location
from bevis_jax.scene import Classes

FORMAT_VERSION = 1


def describe(
    config: ConfigDict, source: Source, folders: Mapping[str, Location], labels: Iterable[str]
) -> None:
    """Writes the description beside the parts' folders. There is one for each choice of fields."""
    scans = {part: list(source.scans(part)) for part in folders}
    splits = {
        split: _answer(source.parts_of, split) for split in ("train", "val", "test", *folders)
    }
    groups = [answer["value"] for answer in splits.values() if "value" in answer]
    description = {
        "format_version": FORMAT_VERSION,
        "code_version": bevis_jax.__version__,
        "fields": _fields(config),
        "classes": dataclasses.asdict(source.classes),
        "class_of": {label: source.class_of(label) for label in sorted(labels)},
        "folders": {part: folder.name for part, folder in folders.items()},
        "scans": scans,
        "splits": splits,
        "standard_names": [
            [parts, source.standard_name([name for part in parts for name in scans[part]])]
            for parts in groups
        ],
        "no_submission": {part: source.why_no_submission(names) for part, names in scans.items()},
        "folds": _answer(source.folds),
        "folds_name": source.folds_name,
    }
    cache = next(iter(folders.values())).parent
    files.write_json(cache / _file_name(config), description)


def find_prepared(config: ConfigDict) -> Source | None:
    """The copy that `data.root` names, if it is the `data.cache` of a `prepare` command."""
    root = files.location(config.data.root)
    folder = root / config.data.source
    if (folder / _file_name(config)).exists():
        return Prepared(folder / _file_name(config))
    if others := list(folder.glob("prepared-*.json")):
        with reading(others[0]):
            fields = json.loads(others[0].read_bytes())["fields"]
        changes = [f"data.{k}={v}" for k, v in _fields(config).items() if fields.get(k) != v]
        raise UserError(
            f"{root} was not prepared for {', '.join(changes)}. Repeat `bevis-jax prepare` with "
            "these fields where the scans are; it keeps what is converted."
        )
    if "://" in str(root):
        raise UserError(
            f"{root} holds no prepared {config.data.source} data, and scans are not read from a "
            "bucket as they are. On a machine that has them, run: bevis-jax prepare --config=... "
            f"--config.data.root=DIR --config.data.cache={root}"
        )
    return None


class Prepared(Source):
    def __init__(self, path: Location) -> None:
        with reading(path):
            self._stored = stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"it needs bevis_jax {stored['code_version']} or later.")
            self.classes = Classes(**{k: with_tuples(v) for k, v in stored["classes"].items()})
            self.parts, self.folds_name = tuple(stored["folders"]), stored["folds_name"]
        self._cache = str(path.parent)
        self._part_of = {name: part for part in self.parts for name in self.scans(part)}

    def scans(self, part: str) -> Sequence[str]:
        return self._stored["scans"][part]

    def prepared(self, part: str) -> Location:
        return files.location(self._cache) / self._stored["folders"][part]

    def read(self, name: str) -> Scan:
        raise UserError(f"The files of {name} are not here; {self._cache} is a prepared copy.")

    def origin(self, name: str) -> Sequence[str]:
        return [self._stored["folders"][self._part_of[name]]]

    def parts_of(self, split: str) -> Sequence[str]:
        answer = self._stored["splits"].get(split)
        return _repeat(answer) if answer else super().parts_of(split)

    def folds(self) -> dict[str, dict[str, Any]]:
        return _repeat(self._stored["folds"])

    def standard_name(self, names: Sequence[str]) -> str | None:
        for parts, standard in self._stored["standard_names"]:
            if {name for part in parts for name in self.scans(part)} == set(names):
                return standard
        return None

    def class_of(self, label: str) -> str | None:
        return self._stored["class_of"][label]

    def why_no_submission(self, names: Sequence[str]) -> str | None:
        reasons = (self._stored["no_submission"][self._part_of[name]] for name in names)
        return next(filter(None, reasons), None)


def _fields(config: ConfigDict) -> dict[str, Any]:
    """The source's own, as JSON has them."""
    own = set(source_module(config).defaults()) - {"root", "train_split", "val_split"}
    return json.loads(json.dumps({name: config.data[name] for name in sorted(own)}))


def _file_name(config: ConfigDict) -> str:
    """From the fields that are not at their default, so that a field added later changes none."""
    defaults = json.loads(json.dumps(source_module(config).defaults()))
    chosen = {name: value for name, value in _fields(config).items() if value != defaults[name]}
    return f"prepared-{hashlib.sha256(json.dumps(chosen).encode()).hexdigest()[:16]}.json"


def _answer(question: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    try:
        return {"value": question(*arguments)}
    except UserError as error:
        return {"error": str(error)}


def _repeat(answer: Mapping[str, Any]) -> Any:
    if "error" in answer:
        raise UserError(answer["error"])
    return answer["value"]
