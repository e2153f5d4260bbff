"""From a config to a scored run directory."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
from ml_collections import ConfigDict

from bevis_jax import config as configs
from bevis_jax import devices, files, hosts
from bevis_jax.console import say
from bevis_jax.datasets.canonical import Canonical
from bevis_jax.datasets.splits import Split, open_source, scan_names
from bevis_jax.errors import UserError, about
from bevis_jax.evaluation import evaluate
from bevis_jax.files import Location
from bevis_jax.methods.method import Stage
from bevis_jax.runs import Run, require_same_use, resumable_run
from bevis_jax.scene import Classes
from bevis_jax.training.claim import claimed
from bevis_jax.training.fine_tuning import parent_run, with_networks_of
from bevis_jax.training.loop import train_stage
from bevis_jax.training.validation import validator


def train_and_evaluate(config: ConfigDict, workdir: str | Location) -> dict[str, Any]:
    """Prepares the data, trains what is not yet trained, and scores the validation split."""
    with trained(config, files.location(workdir)) as (run, val):
        return evaluate(run, val, run.folder)


def train(config: ConfigDict, folder: Location) -> tuple[Run, Split]:
    with trained(config, folder) as result:
        return result


@contextlib.contextmanager
def trained(config: ConfigDict, folder: Location) -> Iterator[tuple[Run, Split]]:
    """Yields the finished run and its validation split. No other command can use the folder."""
    # All that can be refused quickly is refused before anything is written.
    config, parent = settled_config(config, folder)
    resumable_run(folder, config)
    source = open_source(config)
    for name in (config.data.train_split, config.data.val_split):
        scan_names(source, name)
    devices.require_joined()
    hosts.require_same("their configs", config.to_dict() | {"data": config.data.voxel})

    with claimed(folder) if hosts.is_leader() else contextlib.nullcontext():
        run = resumable_run(folder, config)
        donor = _donor(config, source.classes, run)
        _announce(config, folder)
        training, val = (
            Split(config, source, name, source.classes)
            for name in (config.data.train_split, config.data.val_split)
        )
        for split in (training, val):
            say(f"{split.name}: {len(split)} scans of {', '.join(split.parts)}")
            if not split.labelled:
                raise UserError(f"The {split.name} split has no labels to train or validate on.")
        scenes = Canonical(config, training)
        if run is None:
            statistics = scenes.statistics()
            if not any(statistics.instances):
                raise UserError(f"No scan of the {training.name} split has a labelled instance.")
            seen = [*training.names, *(x for r in (donor, parent) if r for x in r.train_scans)]
            scans = tuple(dict.fromkeys(seen))
            run = Run(folder, config, source.classes, statistics, scans, training.digest)
        elif run.train_digest != training.digest:
            raise UserError(
                f"{folder} holds a run on other training scans. Choose another --workdir."
            )
        _train_stages(run, donor, scenes, val)
        yield run, val


def settled_config(config: ConfigDict, folder: Location) -> tuple[ConfigDict, Run | None]:
    """The config as a run in this folder stores it, and the run that it takes its networks from."""
    configs.check(config)
    # With absolute paths, the run can be evaluated from any folder.
    fields = [field for field in ("data.root", "data.cache", "first_stage_from") if config[field]]
    if config.init_from not in ("", "bundled"):
        fields.append("init_from")
    config = configs.with_fields(config, {f: str(files.location(config[f])) for f in fields})
    if not config.init_from:
        return config, None
    # A run that has begun knows its networks, even if its parent is gone.
    has_begun = hosts.from_leader(lambda: Run.exists(folder))
    parent = Run.open(folder) if has_begun else parent_run(config)
    same = parent.config.method == config.method
    return with_networks_of(parent, config) if same else config, parent


def _announce(config: ConfigDict, folder: Location) -> None:
    say(f"Training on {devices.describe()}, into {folder}")
    has_small = hasattr(configs.method_module(config), "shrink")
    if config.size == "full" and devices.on_cpu() and has_small:
        say(
            "This recipe is sized for an accelerator and takes days on a CPU. Add :small to the "
            "config's name, as in --config=scannet:small, for the same method sized for one."
        )


def _train_stages(run: Run, donor: Run | None, scenes: Canonical, val: Split) -> None:
    method = run.method()
    for stage in method.stages:
        _require_whole_pieces(stage, run.config.accumulation)
    hosts.from_leader(run.save)
    if donor:
        first = method.stages[0].name
        taken = donor.variables(first)
        hosts.from_leader(
            lambda: run.finish(first, taken, donor.steps(first), donor.history(first))
        )
        say(f"{first}: taken from {donor.folder}.")
    weights: dict[str, Any] = {}
    for stage in method.stages:
        if not run.has_finished(stage.name):
            train_stage(run, stage, weights, scenes, validator(run, method, stage, weights, val))
        weights = {**weights, stage.name: jax.device_put(run.variables(stage.name))}


def _require_whole_pieces(stage: Stage, pieces: int) -> None:
    if stage.batch_size % pieces:
        raise UserError(
            f"config.accumulation={pieces} must divide the {stage.name} stage's batch size, "
            f"which is {stage.batch_size}."
        )


def _donor(config: ConfigDict, classes: Classes, run: Run | None) -> Run | None:
    """The run whose first stage this one is still to take."""
    if not config.first_stage_from or (run and run.has_finished(run.method().stages[0].name)):
        return None
    with about("config.first_stage_from"):
        donor = Run.open(files.location(config.first_stage_from))
        first = donor.method().stages[0]
        donor.variables(first.name)
        with about(donor.folder):
            require_same_use(donor.config, config, first)
            if donor.classes.names != classes.names:
                raise UserError("it was trained on other classes.")
    return donor
