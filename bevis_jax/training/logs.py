"""A stage's curves and profile, for TensorBoard and for the report."""

import contextlib
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from bevis_jax import files, hosts
from bevis_jax.console import say
from bevis_jax.files import Location
from bevis_jax.runs import History


class Log(contextlib.ExitStack):
    """Every host keeps the history, and the leader writes it.

    Events are written in this thread: a writer in the background would hang on a full disk.
    """

    def __init__(self, folder: Location, history: History, resumed_at: int) -> None:
        super().__init__()
        self.history, self._folder = history, folder
        self._writer, self._profile = None, self.enter_context(contextlib.ExitStack())
        if not hosts.is_leader():
            return
        if isinstance(folder, Path):
            self._local = folder
            folder.mkdir(parents=True, exist_ok=True)
        else:
            self._local = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self._writer = EventsWriter(str(self._local / "events"), f".{uuid.uuid4().hex[:8]}")
        self.callback(self._close_file)
        self.push(self._profile)
        # Hides what an interrupted run logged after its last checkpoint.
        self._event(resumed_at + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, values: Mapping[str, float]) -> None:
        self.history.append({"step": step, **values})
        for name, value in values.items():
            self._event(step, summary=scalar(name, value))

    def publish(self) -> None:
        """Brings a bucket up to date."""
        if self._writer and self._local != self._folder:
            for name in files.names_under(self._local):
                files.copy(self._local / name, self._folder / name)
                if "/" in name:  # A profile, which does not grow.
                    (self._local / name).unlink()

    def start_profile(self) -> None:
        if self._writer:
            self._profile.callback(say, f"Profile: {self._folder / 'plugins' / 'profile'}")
            self._profile.enter_context(jax.profiler.trace(self._local, create_perfetto_trace=True))

    def stop_profile(self) -> None:
        self._profile.close()

    def _event(self, step: int, **content: Any) -> None:
        if self._writer:
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()

    def _close_file(self) -> None:
        # Each event was flushed, so this fails only where the user has an error already.
        with contextlib.suppress(OSError):
            self._writer and self._writer.close()


def mean_of(rows: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def loss_row(kind: str, losses: Mapping[str, Any]) -> dict[str, float]:
    values = {"total": sum(losses.values()), **losses}
    return {f"{kind}/{name}": float(value) for name, value in values.items()}
