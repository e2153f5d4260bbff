"""Scores taken while a stage trains."""

import dataclasses
import functools
from typing import Any

import jax

from bevis_jax import devices, hosts, stopping
from bevis_jax.datasets.canonical import Canonical
from bevis_jax.datasets.splits import Split
from bevis_jax.evaluation import gathered, scoreboard
from bevis_jax.methods.method import Method, Stage, Weights
from bevis_jax.metrics.scoreboard import headlines
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run
from bevis_jax.training import steps
from bevis_jax.training.batches import batch_maker
from bevis_jax.training.logs import loss_row, mean_of
from bevis_jax.training.loop import Validate

_BATCHES = 8


def validator(run: Run, method: Method, stage: Stage, earlier: Weights, split: Split) -> Validate:
    """The loss terms on fixed batches and, in the last stage, the whole method's scores."""
    config = run.config
    scenes = Canonical(config, split)
    piece = dataclasses.replace(stage, batch_size=stage.batch_size // config.accumulation)
    losses = devices.over_batch(functools.partial(steps.validation_losses, stage), piece.batch_size)
    count = min(len(split), config.monitor.validation_scans)

    def validate(variables: Any) -> dict[str, float]:
        batches = map(batch_maker(piece, scenes, config.seed), range(_BATCHES))
        rows = [loss_row("val", jax.device_get(losses(variables, earlier, b))) for b in batches]
        if stage is not method.stages[-1]:
            return mean_of(rows)
        segment = Segmenter(method, {**earlier, stage.name: variables}, config)
        board = scoreboard(run)
        with stopping.promptly():  # This may take longer than a preempted machine has.
            for index in hosts.share(count):
                scene = split[index * len(split) // count]
                board.add(scene, segment(scene).segmentation)
        scores = headlines(gathered(run, board).scores())
        return mean_of(rows) | {f"score/{name}": value for name, value in scores.items()}

    return validate
