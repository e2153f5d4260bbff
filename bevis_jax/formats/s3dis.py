"""An S3DIS room: a folder with one text file of x y z r g b rows for each instance."""

import os
import re
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from jaxtyping import Float, Real, UInt8

from bevis_jax.console import say
from bevis_jax.errors import UserError, reading, some_of
from bevis_jax.formats.plain_text import plain_columns
from bevis_jax.scene import Classes, Scene

_NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa",
    "bookcase", "board", "clutter",
)  # fmt: skip
CLASSES = Classes(names=_NAMES, objects=_NAMES[3:])

_COPY_SUFFIX = re.compile(r"( ?\(\d+\)|( -)? copy( \d+)?)+$", re.IGNORECASE)
_THREADS = min(os.cpu_count() or 1, 8)
_BATCH_BYTES = 900_000

_Points = tuple[Float[np.ndarray, "rows 3"], UInt8[np.ndarray, "rows 3"]]


def annotation_files(folder: Path) -> list[Path]:
    """In order of name. A stray copy such as `wall_3 (1).txt` yields to its original."""
    paths = sorted(folder.glob("[!.]*.[tT][xX][tT]"), key=lambda path: (len(path.stem), path.stem))
    originals: dict[str, Path] = {}
    for path in paths:
        originals.setdefault(_COPY_SUFFIX.sub("", path.stem), path)
    return [originals[name] for name in sorted(originals)]


def read_room(folder: Path) -> tuple[Scene, tuple[str, ...]]:
    """The room, and the labels that its classes index: each file's name up to the underscore."""
    paths = annotation_files(folder)
    with ThreadPoolExecutor(_THREADS) as pool:
        plain = ChainMap(*pool.map(_read_plain, _batches(paths)))
    read = {path: plain.get(path) or _read_closely(path) for path in paths}
    instances = {path: (xyz, rgb) for path, (xyz, rgb) in read.items() if len(xyz)}
    if not instances:
        raise UserError(f"{folder} holds no points.")
    names = [path.stem.partition("_")[0].lower() for path in instances]
    labels, label = np.unique(names, return_inverse=True)
    sizes = [len(xyz) for xyz, _ in instances.values()]
    semantic, instance = (
        ids.astype(np.int32).repeat(sizes) for ids in (label, np.arange(len(sizes)))
    )
    xyz, rgb = map(np.vstack, zip(*instances.values(), strict=True))
    return Scene(xyz, rgb, semantic=semantic, instance=instance), tuple(labels.tolist())


def _batches(paths: list[Path]) -> list[list[Path]]:
    """Short files share a call of the parser, which is slow to start."""
    batches: dict[int, list[Path]] = {}
    total = 0
    for path in paths:
        with reading(path):
            total += path.stat().st_size
        batches.setdefault(total // _BATCH_BYTES, []).append(path)
    return list(batches.values())


def _read_plain(paths: list[Path]) -> dict[Path, _Points]:
    """Empty if any row needs a closer look."""
    texts = []
    for path in paths:
        with reading(path):
            text = path.read_bytes()
        texts.append(text + b"\n" if text and not text.endswith(b"\n") else text)
    ends = np.cumsum([np.count_nonzero(np.frombuffer(t, np.uint8) == ord("\n")) for t in texts])
    content, position = b"".join(texts), ["float64"] * 3
    columns = plain_columns(content, *position, *["uint8"] * 3)
    columns = columns or plain_columns(content, *position * 2)  # Some files write 103.000000.
    if not columns or len(columns[0]) != ends[-1]:  # A lone carriage return also ends a line.
        return {}
    xyz, rgb = np.stack(columns[:3], axis=1), np.stack(columns[3:], axis=1)
    if rgb.min() < 0 or rgb.max() > 255:
        return {}
    parts = zip(np.split(xyz, ends[:-1]), np.split(_in_bytes(rgb), ends[:-1]), strict=True)
    return dict(zip(paths, parts, strict=True))


def _read_closely(path: Path) -> _Points:
    rows = read_rows(path)
    return rows[:, :3], _in_bytes(rows[:, 3:])


def _in_bytes(rgb: Real[np.ndarray, "rows 3"]) -> UInt8[np.ndarray, "rows 3"]:
    return rgb if rgb.dtype == np.uint8 else np.rint(rgb).astype(np.uint8)


def read_rows(path: Path) -> Float[np.ndarray, "rows 6"]:
    """Drops and reports damaged rows. The released data has a few, and no one repair fits all."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
        _sound_rows(lines[:100])  # Refuses a file of another form at once.
        rows, damaged = _sound_rows(lines)
    if damaged:
        say(f"warning: {path}, line {some_of(damaged, 10)}: not 'x y z r g b', so left out.")
    return rows


def _sound_rows(lines: list[str]) -> tuple[Float[np.ndarray, "rows 6"], list[str]]:
    """The sound rows, and the numbers of the other lines."""
    rows, numbers = _parse(lines)
    sound = np.isfinite(rows).all(axis=1) & ((rows[:, 3:] >= 0) & (rows[:, 3:] <= 255)).all(axis=1)
    damaged = numbers[~sound]
    if len(damaged) > max(int(sound.sum()), 1):
        raise UserError(
            "most rows are not 'x y z r g b', with spaces between and colours in 0-255. "
            f"Line {damaged[-1]} is {lines[damaged[-1] - 1][:60]!r}."
        )
    return rows[sound], list(map(str, damaged))


def _parse(lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """A row and a line number for each line that is not blank; NaN where it cannot be read."""
    numbers = 1 + np.flatnonzero(list(map(bool, map(str.strip, lines))))
    if not len(numbers):
        return np.zeros((0, 6)), numbers
    try:
        return np.loadtxt(lines, comments=None, ndmin=2).reshape(len(numbers), 6), numbers
    except ValueError:
        if len(lines) == 1:
            return np.full((1, 6), np.nan), numbers
    # Halving finds the few bad lines, and leaves the rest to the quick parser.
    half = len(lines) // 2
    rows = [_parse(lines[:half])[0], _parse(lines[half:])[0]]
    return np.vstack(rows), numbers
