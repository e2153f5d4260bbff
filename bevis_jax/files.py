"""Where files go, and writing them so that an interruption leaves no half of one."""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import platformdirs
from etils import epath

from bevis_jax import stopping
from bevis_jax.errors import UserError

Location: TypeAlias = Path | epath.Path  # On this machine, or in a bucket.


def local_path(text: str | Path) -> Path:
    if "://" in str(text):
        raise UserError(f"{text} is a URL, but this must be on this machine.")
    return Path(text).expanduser().resolve()


def location(text: str | Location) -> Location:
    """A folder on this machine or under gs://."""
    if not str(text).startswith("gs://"):
        return local_path(str(text))
    import fsspec.config

    # Other machines write there too, so a listing must never be answered from memory.
    fsspec.config.conf.setdefault("gcs", {}).setdefault("cache_timeout", 0)
    return epath.Path(text)


def user_cache() -> Path:
    return platformdirs.user_cache_path("bevis_jax")


def folder_name(text: str) -> str:
    """The text if it is short and plain; otherwise something like it that no other text gives."""
    plain = re.sub(r"[^\w.,=+-]+", "_", text)[:100]
    return text if plain == text else f"{plain}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


@contextlib.contextmanager
def atomically(path: Location) -> Iterator[Path]:
    """Yields a temporary path on this machine, which becomes `path` if the block succeeds."""
    if not isinstance(path, Path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            copy(Path(folder, path.name), path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())  # Or a machine that is switched off may keep the name alone.
        temporary.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # As for a full disk.
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def copy(source: Location, target: Location) -> None:
    content = source.read_bytes()
    if isinstance(target, Path):
        with atomically(target) as temporary:
            temporary.write_bytes(content)
    else:
        with stopping.postponed():  # An interrupted upload would be kept as far as it came.
            target.write_bytes(content)


def names_under(folder: Path) -> list[str]:
    """Of the files, relative to the folder."""
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def write_text(path: Location, text: str) -> None:
    with atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Location, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")
