"""Orbax checkpoints, which serve only to resume a stage. The leader alone reads and writes them."""

import contextlib
import errno
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from bevis_jax import hosts, mirrors
from bevis_jax.console import say
from bevis_jax.errors import UserError, reading
from bevis_jax.files import Location
from bevis_jax.runs import History
from bevis_jax.training.steps import State

_KEPT = 2


class Checkpoints:
    """Saving is synchronous: a step that follows a checkpoint can count on it being there."""

    def __init__(self, folder: Location) -> None:
        self._folder, self._good = folder, 0

    def restore(self, initial: State) -> tuple[int, State, History]:
        """The newest step, state and history that can be read; the start if there is none."""
        self._good, leaves, history = hosts.from_leader(lambda: self._newest(initial))
        state = jax.tree.unflatten(jax.tree.structure(initial), leaves) if leaves else initial
        return self._good, state, history

    def save(self, step: int, state: State, history: History) -> None:
        """On the leader only."""
        if step == self._good:
            return
        # As NumPy arrays, so that any number of devices can resume.
        items = ocp.args.Composite(
            state=ocp.args.StandardSave(jax.device_get(state)),
            history=ocp.args.JsonSave({"rows": list(history)}),
        )
        try:
            with _without_echoes():
                self._write(step, items)
        except Exception as error:  # TensorStore reports a full disk as a ValueError.
            raise UserError(
                f"The checkpoint of step {step} could not be written to {self._folder}: "
                f"{_cause(error)}. Once that is mended, the same command goes on after step "
                f"{self._good}."
            ) from error
        older = [number for number in self._steps() if number <= self._good]
        self._good = step
        for number in older[: 1 - _KEPT]:
            self._remove(self._folder / str(number))

    def _write(self, step: int, items: Any) -> None:
        target = self._folder / str(step)
        self._remove(target)  # One that was found damaged.
        if not isinstance(target, Path):
            with tempfile.TemporaryDirectory() as scratch:
                _checkpointer().save(Path(scratch, "step"), args=items)
                mirrors.upload(Path(scratch, "step"), target)
            return
        try:
            _checkpointer().save(target, args=items)
        finally:
            for unfinished in target.parent.glob("*.orbax-checkpoint-tmp*"):
                shutil.rmtree(unfinished, ignore_errors=True)

    def _newest(self, initial: State) -> tuple[int, list[Any], History]:
        items = ocp.args.Composite(
            state=ocp.args.StandardRestore(initial), history=ocp.args.JsonRestore()
        )
        damaged = 0
        for step in reversed(self._steps()):
            if not (isinstance(self._folder, Path) or mirrors.is_whole(self._folder / str(step))):
                continue
            with self._at_hand(step) as folder:
                try:
                    with reading(folder), _without_echoes():
                        restored = _checkpointer().restore(folder, args=items)
                    return step, jax.tree.leaves(restored["state"]), restored["history"]["rows"]
                except UserError as error:
                    damaged += 1
                    say(
                        f"warning: {self._folder / str(step)} is damaged, so the steps before it "
                        f"are repeated ({_cause(error.__cause__ or error)})."
                    )
        if damaged >= _KEPT:  # Then the cause may lie elsewhere, and a new start would erase them.
            raise UserError(
                f"No checkpoint in {self._folder} can be read. Remove that folder to start afresh."
            )
        return 0, [], []

    @contextlib.contextmanager
    def _at_hand(self, step: int) -> Iterator[Path]:
        folder = self._folder / str(step)
        if isinstance(folder, Path):
            yield folder
            return
        with tempfile.TemporaryDirectory() as scratch:
            mirrors.download(folder, Path(scratch))
            yield Path(scratch)

    def _steps(self) -> list[int]:
        names = [path.name for path in self._folder.iterdir()] if self._folder.exists() else []
        return sorted(int(name) for name in names if name.isdecimal())

    @staticmethod
    def _remove(folder: Location) -> None:
        """It first ceases to be a checkpoint, so that a kill leaves none that looks damaged."""
        if not folder.exists():
            return
        if isinstance(folder, Path):
            shutil.rmtree(folder.rename(folder.with_suffix(".orbax-checkpoint-tmp-old")))
        else:
            mirrors.remove(folder)


def _checkpointer() -> ocp.Checkpointer:
    this = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=this, active_processes={this})
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone),
        state=ocp.StandardCheckpointHandler(multiprocessing_options=alone),
        history=ocp.JsonCheckpointHandler(multiprocessing_options=alone),
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextlib.contextmanager
def _without_echoes() -> Iterator[None]:
    """When one array fails, Orbax logs it, and all others complain of a closed event loop."""
    hook, logger = sys.unraisablehook, logging.getLogger("absl")
    sys.unraisablehook = lambda x: None if "loop is closed" in str(x.exc_value) else hook(x)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
    sys.unraisablehook = hook  # Not after a failure, since the complaints come later.


def _cause(error: BaseException) -> str:
    """Without the source locations that TensorStore adds."""
    text, codes = str(error), (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)
    known = (cause for cause in map(os.strerror, codes) if cause in text)
    return next(known, text.partition(" [")[0].partition("\n")[0][:200])
