"""One command at a time on a run directory."""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from bevis_jax import stopping
from bevis_jax.console import say
from bevis_jax.errors import UserError
from bevis_jax.files import Location

LEASE_SECONDS = 60.0
_NAME = ".lock"


def claimed(folder: Location) -> contextlib.AbstractContextManager[None]:
    return _locked(folder) if isinstance(folder, Path) else _leased(folder)


def _in_use(folder: Location, holder: str = "another command") -> UserError:
    return UserError(f"{folder} is in use by {holder}. Stop that, or choose another --workdir.")


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the process ends."""
    made = [parent for parent in (folder, *folder.parents) if not parent.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / _NAME)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise _in_use(folder) from None
    try:
        yield
    finally:
        if made and {path.name for path in folder.iterdir()} <= {_NAME}:
            with contextlib.suppress(OSError):  # A command that was refused leaves nothing.
                (folder / _NAME).unlink()
                for parent in made:
                    parent.rmdir()
        lock.release()


@contextlib.contextmanager
def _leased(folder: Location) -> Iterator[None]:
    """A bucket has no locks. The holder keeps changing a file, and one that rests is abandoned."""
    lease, beat = folder / _NAME, LEASE_SECONDS / 6
    name = f"process {os.getpid()} on {socket.gethostname()} ({uuid.uuid4().hex[:8]})"

    def content() -> list[str]:
        return lease.read_text().splitlines() if lease.exists() else []

    def renew() -> None:
        lease.write_text(f"{name}\n{time.time()}\n")

    if first := content():
        say(f"{folder} was last used by {first[0]}. Waiting to see that it has stopped.")
        deadline = time.monotonic() + LEASE_SECONDS
        while time.monotonic() < deadline and (now := content()):
            if now != first:
                raise _in_use(folder, now[0])
            time.sleep(beat / 5)
    renew()
    time.sleep(beat / 5)  # Of two that start together, the later one's name stays.
    if content()[:1] != [name]:
        raise _in_use(folder)

    released = threading.Event()

    def keep() -> None:
        while not released.wait(beat):
            with contextlib.suppress(Exception):  # The next beat tries again.
                if (holder := content()[:1]) not in ([], [name]):
                    say(f"{holder[0]} has taken over {folder}.")
                    return stopping.request()
                renew()

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        released.set()
        keeper.join()
        if content()[:1] == [name]:
            lease.unlink()
