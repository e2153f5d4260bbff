"""Trains one stage of any method."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from bevis_jax import devices, hosts, stopping
from bevis_jax.console import progress, say
from bevis_jax.errors import UserError
from bevis_jax.methods.method import Stage, Weights
from bevis_jax.runs import Run
from bevis_jax.scene import Scene
from bevis_jax.training import fine_tuning, steps
from bevis_jax.training.batches import batch_maker, feed
from bevis_jax.training.checkpoints import Checkpoints
from bevis_jax.training.logs import Log, loss_row, mean_of

Validate = Callable[[Any], dict[str, float]]  # From the stage's variables to values to log.

_WARM_UP = 3  # Steps that compile and fill the queues, and so are left out of a profile.


class Diverged(UserError):
    """All hosts raise it together."""


def train_stage(
    run: Run, stage: Stage, earlier: Weights, scenes: Sequence[Scene], validate: Validate
) -> None:
    """Goes on from the stage's last checkpoint, and leaves its weights in the run."""
    config, monitor = run.config, run.config.monitor
    batch_at = batch_maker(stage, scenes, config.seed, config.accumulation)
    example = batch_at(0)
    state = steps.initial_state(stage, config.seed, earlier, example)
    checkpoints = Checkpoints(run.folder / "checkpoints" / stage.name)

    with contextlib.ExitStack() as stack:
        # From the first exchange on, no host may leave the others waiting on their devices.
        stack.enter_context(stopping.postponed())
        done, state, history = checkpoints.restore(state)
        if done:
            say(f"{stage.name}: resuming after step {done}.")
        elif config.init_from:
            shapes_of = functools.partial(steps.variable_shapes, earlier, example)
            state["variables"] = fine_tuning.inherited(run, stage, state["variables"], shapes_of)
        log = stack.enter_context(Log(run.folder / "tensorboard" / stage.name, history, done))
        trainer = _Trainer(stage, earlier, config.accumulation, state, done)

        def save() -> None:
            checkpoints.save(trainer.step, trainer.state, log.history)
            log.publish()

        def falls_on(interval: int) -> bool:
            return trainer.step == stage.steps or trainer.step % interval == 0

        def validate_if_due() -> None:
            is_logged = any(r["step"] == trainer.step and "val/total" in r for r in history[-1:])
            if trainer.step and falls_on(monitor.validate_every) and not is_logged:
                values = validate(jax.device_get(trainer.state["variables"]))
                _require_finite(values, stage, trainer.step)
                log.write(trainer.step, values)
                shown = (f"{name} {value:.3f}" for name, value in values.items())
                say(f"{stage.name}, step {trainer.step}: {', '.join(shown)}")

        inputs = feed(batch_at, range(done + 1, stage.steps + 1), config.data)
        stack.callback(inputs.close)
        bar = stack.enter_context(
            progress(inputs, stage.name, "step", initial=done, total=stage.steps)
        )
        intervals = monitor.log_every, monitor.validate_every, monitor.checkpoint_every
        profiled = range(done + _WARM_UP, done + _WARM_UP + monitor.profile_steps)
        try:
            validate_if_due()  # It may have been what was interrupted.
            for batch, waited in bar:
                if profiled and trainer.step == profiled.start:
                    log.start_profile()
                trainer.advance(batch, waited)
                if trainer.must_stop or any(map(falls_on, intervals)):
                    trainer.settle()
                if profiled and trainer.step == profiled.stop:
                    trainer.settle()
                    log.stop_profile()
                if falls_on(monitor.log_every):
                    log.write(trainer.step, means := trainer.means())
                    bar.set_postfix_str(_SHOWN.format_map(means), refresh=False)
                if trainer.must_stop:
                    raise stopping.exception()
                # Also before a validation, whose compiling would keep a signal waiting.
                if falls_on(monitor.checkpoint_every) or falls_on(monitor.validate_every):
                    hosts.from_leader(save)
                validate_if_due()
        except KeyboardInterrupt:
            if hosts.is_leader() and trainer.is_settled:
                save()
                say(f"{stage.name}: saved after step {trainer.step}.")
            raise
        log.stop_profile()
        log.publish()
        variables = jax.device_get(trainer.state["variables"])
        hosts.from_leader(lambda: run.finish(stage.name, variables, stage.steps, log.history))


_SHOWN = "loss {train/total:.3f}, input wait {input_wait:.0%}"


class _Trainer:
    """Runs a step ahead of its results, so that the devices work while the next batch is sent."""

    def __init__(
        self, stage: Stage, earlier: Weights, pieces: int, state: steps.State, step: int
    ) -> None:
        self.state, self.step, self.must_stop = state, step, False
        self._stage, self._earlier = stage, earlier
        piece = stage.batch_size // pieces
        if (used := devices.count_for(piece)) < jax.device_count():
            say(f"{stage.name}: a batch of {piece} keeps only {used} of the devices busy.")
        self._devices = devices.local_count_for(piece)
        self._update = devices.over_batch(
            functools.partial(steps.shared_update, stage, pieces), piece
        )
        self._pending: list[Any] = []
        self._rows: list[dict[str, float]] = []
        self._since = time.perf_counter()

    @property
    def is_settled(self) -> bool:
        """Whether every step in the state is known to have been finite."""
        return not self._pending

    def advance(self, batch: Any, waited: float) -> None:
        news = np.tile(np.float32([stopping.requested(), waited]), (self._devices, 1))
        inputs = {"batch": batch, "news": news}
        state, *results = self._update(self.state, self._earlier, inputs)
        self._pending.append((self.step + 1, *results))
        self.state, self.step = state, self.step + 1
        self.settle(leaving=1)
        self.must_stop |= hosts.count() == 1 and stopping.requested()

    def settle(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            step, losses, gradient_norm, (stop, waited) = jax.device_get(self._pending[0])
            row = loss_row("train", losses) | {"gradient_norm": float(gradient_norm)}
            _require_finite(row, self._stage, step)
            self._rows.append(row | {"input_wait": float(waited)})
            self.must_stop |= bool(stop)
            del self._pending[0]

    def means(self) -> dict[str, float]:
        """Since the last call. `input_wait` is the share of that time that a batch was awaited."""
        means, now = mean_of(self._rows), time.perf_counter()
        seconds = (now - self._since) / len(self._rows)
        self._rows, self._since = [], now
        return means | {
            "input_wait": min(means["input_wait"] / seconds, 1),
            "step_seconds": seconds,
        }


def _require_finite(values: Mapping[str, float], stage: Stage, step: int) -> None:
    broken = [f"{name} is {value}" for name, value in values.items() if not math.isfinite(value)]
    if broken:
        raise Diverged(
            f"Training stopped at step {step} of {stage.name}, because the loss is not finite: "
            f"{', '.join(broken)}. Try a lower learning rate."
        )
