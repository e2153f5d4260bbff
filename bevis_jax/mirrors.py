"""Folders in a bucket, for libraries that need them on this machine.

A bucket cannot rename a folder, so a list of the files is written last and marks it as whole.
"""

import json
from pathlib import Path

from etils import epath

from bevis_jax import files
from bevis_jax.files import Location

_LISTING = "files.json"


def is_whole(remote: Location) -> bool:
    return (remote / _LISTING).exists()


def upload(local: Path, remote: Location, resume: bool = False) -> None:
    """`resume` keeps the files that are there, for a folder whose name fixes its content."""
    names = [name for name in files.names_under(local) if not Path(name).name.startswith(".")]
    for name in names:
        if not (resume and (remote / name).exists()):
            files.copy(local / name, remote / name)
    files.write_json(remote / _LISTING, names)


def download(remote: Location, local: Path) -> None:
    """Fetches the files that are not here yet. Those at the top, such as an index, come last."""
    names = json.loads((remote / _LISTING).read_bytes())
    for name in sorted(names, key=lambda name: -name.count("/")):
        target = (local / name).resolve()
        if target.is_relative_to(local.resolve()) and not target.exists():
            files.copy(remote / name, target)


def remove(remote: epath.Path) -> None:
    if is_whole(remote):
        (remote / _LISTING).unlink()
    if remote.exists():
        remote.rmtree()
