"""Scores a run on a split, into `metrics.json`, `report.html` and benchmark submissions."""

import contextlib
import dataclasses
from typing import Any

from ml_collections import ConfigDict

from bevis_jax import config as configs
from bevis_jax import devices, files, hosts
from bevis_jax.console import progress, say
from bevis_jax.datasets.splits import Split, open_source, scan_names
from bevis_jax.errors import UserError
from bevis_jax.files import Location
from bevis_jax.formats import benchmark
from bevis_jax.metrics.scoreboard import Scoreboard, headlines
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run

_ACT_AFTER_TRAINING = ("refine", "crf", "precision", "data.val_split", "data.val_rooms")


def evaluate_run(
    run: Run,
    config: ConfigDict,
    split_name: str | None = None,
    out: Location | None = None,
    submission: bool = False,
) -> dict[str, Any]:
    """The `eval` command. `config` is the run's own, with the user's overrides."""
    split_name = split_name or config.data.val_split
    out = output_folder(run, config, split_name, out)
    run = reconfigured(run, config)

    source = open_source(config)
    obstacle = source.why_no_submission(scan_names(source, split_name))
    if submission and obstacle:
        raise UserError(f"No submission can be written: {obstacle}.")
    split = Split(config, source, split_name, run.classes)
    if not split.labelled and obstacle:
        raise UserError(
            f"{split_name} has no labels to score, nor can it be submitted: {obstacle}."
        )
    return evaluate(run, split, out, submission or not split.labelled)


def reconfigured(run: Run, config: ConfigDict) -> Run:
    configs.check(config)
    devices.require_joined()
    allowed = [*_ACT_AFTER_TRAINING, *configs.INCIDENTAL_FIELDS, *run.method().inference_fields]
    for field in configs.differences(run.config, config):
        if not configs.is_within(field, allowed):
            raise UserError(
                f"config.{field} takes effect in training, so changing it needs a new run. "
                f"These can be changed here: {', '.join(allowed)}."
            )
    run.weights()  # Before any data is prepared for an unfinished run.
    return dataclasses.replace(run, config=config)


def scoreboard(run: Run) -> Scoreboard:
    return Scoreboard(run.classes, run.statistics.mean_instance_size(thinned=False))


def gathered(run: Run, board: Scoreboard) -> Scoreboard:
    """One board with the scans of all hosts, in order."""
    whole = scoreboard(run)
    for counts in hosts.gather(board.counts()):
        whole.absorb(counts)
    return whole


def describe(run: Run, split: Split) -> dict[str, Any]:
    """The entries of `metrics.json` that say what was scored."""
    return {
        "split": split.name,
        "standard_split": split.standard_name,
        "step": hosts.from_leader(lambda: sum(run.steps(s.name) for s in run.method().stages)),
        "scans": len(split),
        "scans_seen_in_training": len(set(split.names) & set(run.train_scans)),
    }


def evaluate(
    run: Run, split: Split, out: Location, submission: bool = False, pool: Scoreboard | None = None
) -> dict[str, Any]:
    # Not at the top: matplotlib writes a font cache, and a refused command must write nothing.
    from bevis_jax.report import page, pictures

    method = run.method()
    segment = Segmenter(method, run.weights(), run.config)
    board, pictured, clouds = scoreboard(run), {}, []
    leaders = range(len(split) if hosts.is_leader() else 0)
    # A submission is one archive, so its scans are not shared out.
    share = leaders if submission else hosts.share(len(split))
    shown = leaders[: run.config.monitor.pictured_scans]
    with contextlib.ExitStack() as stack:
        add = submission and share and stack.enter_context(benchmark.submission(out, run.classes))
        for index in progress(sorted({*share, *shown}), f"evaluating {split.name}", "scan"):
            name, scene = split.names[index], split[index]
            prediction = segment(scene)
            if split.labelled and index in share:
                board.add(scene, prediction.segmentation)
            if add:
                add(name, scene, prediction.segmentation)
            if index in shown:
                rows = [pictures.of_points(*prediction[1:])]
                if method.feature_map:
                    features = method.feature_map(segment.weights, prediction.canonical)
                    rows.append(pictures.of_view(prediction.canonical, features))
                pictured[name] = rows
                clouds.append(page.cloud(name, scene, prediction.segmentation, run.classes))

    board = gathered(run, board)
    if pool:
        pool.absorb(board.counts())
    scores = board.scores() if split.labelled else {}
    metrics = describe(run, split) | scores | {"config": run.config.to_dict()}
    if hosts.is_leader():
        files.write_text(out / "report.html", page.render(run, metrics, pictured, clouds))
        files.write_json(out / "metrics.json", metrics)  # Last: to a sweep, it means "finished".
    _summarise(metrics, out, submission)
    return metrics


def _summarise(metrics: dict[str, Any], out: Location, submission: bool) -> None:
    scores = "".join(f"  {name} {value:.3f}" for name, value in headlines(metrics).items())
    say(f"{metrics['split']}, {metrics['scans']} scans:{scores or ' no labels to score'}")
    if seen := metrics["scans_seen_in_training"]:
        say(f"{seen} of these scans were trained on, so this is not a held-out score.")
    if submission:
        say(f"Submissions: {out / 'submission_instance.zip'}, {out / 'submission_semantic.zip'}")
    say(f"Report: {out / 'report.html'}")


def output_folder(run: Run, config: ConfigDict, title: str, chosen: Location | None) -> Location:
    """By default under the run, named for the title and the overrides."""
    if chosen:
        if hosts.from_leader(lambda: Run.exists(chosen)):
            raise UserError(f"{chosen} holds a run, whose scores would be overwritten.")
        return chosen
    changed = sorted(configs.differences(run.config, config))
    name = ",".join([title, *(f"{field}={config[field]}" for field in changed)])
    return run.folder / "eval" / files.folder_name(name)
