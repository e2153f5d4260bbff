"""The TFDS data set that holds one part of a source's scans.

Its shards are written here and not by a TFDS builder, which would write them one after the other,
discard them if interrupted and, unless it is shard-based, need TensorFlow past 1 GB.
"""

import contextlib
import functools
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordWriter

from bevis_jax import files
from bevis_jax.datasets.source import Scan
from bevis_jax.errors import UserError
from bevis_jax.scene import Scene

FORMAT_VERSION = "1.0.0"

Record = Mapping[str, Any]

_NAME = "scans"  # Of the data set, and of its one split.
# A field that a scene lacks is stored with no rows.
_ARRAYS: dict[str, tuple[tuple[int, ...], type]] = {
    "xyz": ((3,), np.float32),  # From `offset`, so that float32 is enough.
    "rgb": ((3,), np.uint8),
    "normals": ((3,), np.float16),
    "segments": ((), np.int32),
    "semantic": ((), np.int32),
    "instance": ((), np.int32),
}


def encode(scan: Scan) -> Record:
    xyz = scan.scene.xyz
    offset = xyz[np.isfinite(xyz).all(axis=1).argmax()].round()
    present = scan.scene.replace(xyz=xyz - offset).arrays()
    arrays: dict[str, np.ndarray] = {
        name: present.get(name, np.zeros((0, *shape))).astype(dtype)
        for name, (shape, dtype) in _ARRAYS.items()
    }
    return {**arrays, "offset": offset, "labels": json.dumps(scan.labels)}


def decode(record: Record) -> Scan:
    arrays = {name: record[name] for name in _ARRAYS if len(record[name])}
    arrays["xyz"] = record["xyz"] + record["offset"]
    return Scan(Scene(**arrays), tuple(json.loads(record["labels"])))


def shard_path(folder: Path, shard: int, shards: int) -> Path:
    return _data_folder(folder) / f"{_NAME}-{_NAME}.array_record-{shard:05d}-of-{shards:05d}"


def write_shard(path: Path, records: Iterable[Record]) -> None:
    with files.atomically(path) as temporary:
        try:
            writer = ArrayRecordWriter(str(temporary), "group_size:1,zstd:1")
            for record in records:
                writer.write(_features().serialize_example(record))
            writer.close()
        except RuntimeError as error:
            raise UserError(f"{path} could not be written: {error}") from error


def write_description(folder: Path, shard_lengths: Sequence[int]) -> None:
    """What TFDS needs beside the shards."""
    for abandoned in _data_folder(folder).glob(".*"):
        abandoned.unlink()
    split = tfds.core.SplitInfo(name=_NAME, shard_lengths=list(shard_lengths), num_bytes=0)
    with contextlib.redirect_stdout(io.StringIO()):
        tfds.folder_dataset.write_metadata(
            data_dir=_data_folder(folder),
            features=_features(),
            split_infos=[split],
            check_data=False,
        )


class Records:
    """The scans by index. It opens on first use, so that it is cheap to send to a worker."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Records, (self._folder,)

    def __getitem__(self, row: int) -> Scan:
        try:
            return decode(self._source[row])
        except Exception as error:
            raise UserError(
                f"{self._folder} is damaged ({error}). Remove it, and it is prepared again."
            ) from error

    @functools.cached_property
    def _source(self) -> Any:
        return tfds.builder_from_directory(_data_folder(self._folder)).as_data_source(_NAME)


def _data_folder(folder: Path) -> Path:
    return folder / _NAME / FORMAT_VERSION


@functools.cache
def _features() -> Any:
    features = {
        name: tfds.features.Tensor(shape=(None, *shape), dtype=dtype, encoding="bytes")
        for name, (shape, dtype) in _ARRAYS.items()
    }
    features["offset"] = tfds.features.Tensor(shape=(3,), dtype=np.float64, encoding="bytes")
    return tfds.features.FeaturesDict(features | {"labels": tfds.features.Text()})
