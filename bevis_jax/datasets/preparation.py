"""Converts a source's scans, once, into a cache folder on this machine or in a bucket."""

import contextlib
import functools
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
from ml_collections import ConfigDict

from bevis_jax import files, mirrors
from bevis_jax.console import progress, say
from bevis_jax.datasets import records
from bevis_jax.datasets.parallel import ahead, workers_for
from bevis_jax.datasets.source import Scan, Source
from bevis_jax.errors import UserError, about, reading
from bevis_jax.files import Location
from bevis_jax.geometry.frame import usable_points
from bevis_jax.scene import NONE

_INDEX = "index.json"  # Written last.
_SCANS_PER_SHARD = 16


class Entry(NamedTuple):
    """What is known of a prepared scan without reading it."""

    name: str
    labelled: bool
    digest: str  # Of its size and labels: the same wherever the data is moved.
    labels: Sequence[str] | None = None  # An index need not have them; the record does.


def cache_location(config: ConfigDict) -> Location:
    return files.location(config.data.cache or files.user_cache() / "data") / config.data.source


def local_cache(config: ConfigDict) -> Path:
    """The cache or, if that is a bucket or can only be read, the user's own."""
    cache = cache_location(config)
    if isinstance(cache, Path) and (os.access(cache, os.W_OK) or not cache.exists()):
        return cache
    return files.user_cache() / "data" / config.data.source


def scan_key(source: Source, name: str) -> str:
    """Changes whenever what the scan is made from does."""
    return _digest(name, *map(_stamp, source.origin(name)))


def prepare_part(source: Source, part: str, config: ConfigDict) -> Location:
    """The folder of the part's index and records, which is made if the source has changed."""
    if folder := source.prepared(part):
        return folder
    names = source.scans(part)
    keys = [scan_key(source, name) for name in names]
    folder = cache_location(config) / f"{part}-{_digest(records.FORMAT_VERSION, *keys)}"
    if isinstance(folder, Path) or not mirrors.is_whole(folder):
        local = _on_this_machine(folder, config)
        _make_once(local, lambda: _convert(source, part, keys, local, config.data))
        if local != folder:
            say(f"Copying {part} to {folder}")
            mirrors.upload(local, folder, resume=True)
    return folder


def open_part(folder: Location, config: ConfigDict) -> tuple[list[Entry], records.Records]:
    local = _on_this_machine(folder, config)

    def fetch() -> None:
        say(f"Copying {folder} to {local}")
        mirrors.download(folder, local)

    if local != folder:
        _make_once(local, fetch)
    with reading(local / _INDEX):
        entries = [Entry(**entry) for entry in json.loads((local / _INDEX).read_bytes())]
    return entries, records.Records(local)


def _on_this_machine(folder: Location, config: ConfigDict) -> Path:
    return folder if isinstance(folder, Path) else local_cache(config) / folder.name


def _make_once(folder: Path, make: Callable[[], None]) -> None:
    """Other commands that need the folder wait for the one that makes it."""
    if not (folder / _INDEX).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder.parent / "lock"):
            if not (folder / _INDEX).exists():
                make()


def _convert(source: Source, part: str, keys: list[str], folder: Path, data: ConfigDict) -> None:
    # Scans wait here until all are read, so that a damaged one costs no finished work.
    staging = folder.parent / f"{part}-unfinished"
    staged = [staging / f"{key}.npz" for key in keys]
    scans = list(zip(source.scans(part), staged, strict=True))
    groups = [staged[i : i + _SCANS_PER_SHARD] for i in range(0, len(staged), _SCANS_PER_SHARD)]
    shards = [(records.shard_path(folder, i, len(groups)), g) for i, g in enumerate(groups)]

    def each(function: Any, items: list[Any], title: str, unit: str) -> list[Any]:
        with contextlib.closing(ahead(function, items, data, workers_for(len(scans)))) as results:
            return list(progress(results, f"{title} {part}", unit, total=len(items)))

    entries = each(functools.partial(_stage, source), scans, "preparing", "scan")
    each(_pack, [shard for shard in shards if not shard[0].exists()], "packing", "shard")
    records.write_description(folder, list(map(len, groups)))
    files.write_json(folder / _INDEX, entries)
    shutil.rmtree(staging)


def _stage(source: Source, scan: tuple[str, Path]) -> dict[str, Any]:
    name, path = scan
    if not path.exists():
        content = source.read(name)
        _check(content, name, source)
        with files.atomically(path) as temporary:
            np.savez(temporary, **records.encode(content))
    with np.load(path) as record:
        semantic = record["semantic"]
        digest = _digest(len(record["xyz"]), semantic.data, record["instance"].data)
        return Entry(name, len(semantic) > 0, digest, json.loads(str(record["labels"])))._asdict()


def _pack(shard: tuple[Path, list[Path]]) -> bool:
    def loaded() -> Iterator[records.Record]:
        for path in shard[1]:
            with np.load(path) as arrays:
                yield {**arrays, "labels": str(arrays["labels"])}

    records.write_shard(shard[0], loaded())
    return True  # Grain would take None for an item to leave out.


def _check(scan: Scan, name: str, source: Source) -> None:
    scene = scan.scene
    with about(f"Scan {name}"):
        usable_points(scene.xyz)
        if scene.semantic is None:
            return
        if scene.semantic.min() < NONE or scene.semantic.max() >= len(scan.labels):
            raise UserError(f"its classes must be -1 or index its {len(scan.labels)} labels.")
        present = {source.class_of(scan.labels[i]) for i in np.unique(scene.semantic) if i != NONE}
        if scene.instance is None or (
            present & set(source.classes.objects) and (scene.instance == NONE).all()
        ):
            raise UserError("it has classes but no instance ids, and both are needed.")


def _stamp(origin: Path | str) -> object:
    if isinstance(origin, str) or not origin.exists():
        return origin
    status = origin.stat()
    return origin, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, memoryview) else repr(part).encode())
    return digest.hexdigest()[:16]
