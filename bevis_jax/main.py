"""The command line. Each command imports what it needs, so that `--help` is quick."""

import argparse
import json
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import bevis_jax
from bevis_jax import console, hosts, stopping
from bevis_jax.errors import UserError
from bevis_jax.files import Location, local_path, location

_NOT_ON_WINDOWS = "grain", "tensorflow_datasets", "array_record"
_OVERRIDES = "Any config field can be set, as in --config.data.root=DIR or --config.seed=1."


def _predict(flags: argparse.Namespace) -> None:
    """Find the objects in scans: write labelled points, a list of objects and a viewer."""
    from bevis_jax.predicting import predict

    options = flags.workdir, flags.up, flags.units, flags.min_score, flags.format
    predict(flags.scans, local_path(flags.out), *options)


def _train(flags: argparse.Namespace) -> None:
    """Prepare, train or resume, and score the validation split."""
    from bevis_jax.recipes import default_workdir
    from bevis_jax.training.train import train_and_evaluate

    train_and_evaluate(_recipe(flags), flags.workdir or default_workdir(flags.config))


def _prepare(flags: argparse.Namespace) -> None:
    """Convert the scans into the cache. Training does this itself."""
    from bevis_jax.datasets.splits import prepare

    prepare(_recipe(flags))


def _folds(flags: argparse.Namespace) -> None:
    """Train and score each of S3DIS's six folds, and pool the scores."""
    from bevis_jax.training.folds import cross_validate

    results = cross_validate(_recipe(flags), *_series(flags, "folds"))
    # The papers' figures belong beside the pooled scores.
    areas = {name: results[name] | {"standard_split": None} for name in results if name != "pooled"}
    _show_compared(results | areas)


def _sweep(flags: argparse.Namespace) -> None:
    """Train and score each combination of some config values, and compare them."""
    from bevis_jax.training.sweep import grid_of, run_each

    _show_compared(run_each(grid_of(_recipe(flags), flags.grid), *_series(flags, "sweep")))


def _eval(flags: argparse.Namespace) -> None:
    """Score a run on a split, or write benchmark submissions."""
    from bevis_jax.evaluation import evaluate_run

    evaluate_run(*_run(flags), flags.submission)


def _ablate(flags: argparse.Namespace) -> None:
    """Score a run with no CRF, the released one, and the joint one term by term."""
    from bevis_jax.ablation import ablate

    _show(ablate(*_run(flags)))


def _score(flags: argparse.Namespace) -> None:
    """Print the AP of predictions in ScanNet's text format."""
    from bevis_jax.scoring import score_folders

    scores = score_folders(local_path(flags.truth), local_path(flags.predictions))
    print(json.dumps(scores, indent=1))


def _compare(flags: argparse.Namespace) -> None:
    """Show runs and evaluations side by side, with the papers' scores where they apply."""
    from bevis_jax.report.comparison import compare_folders

    print(compare_folders(flags.folders))


def _show(text: str) -> None:
    if not console.silent:
        print(text)


def _show_compared(results: dict[str, Any]) -> None:
    from bevis_jax.report.comparison import compare

    _show(compare(results))


def _series(flags: argparse.Namespace, kind: str) -> tuple[Location, Any]:
    from bevis_jax.recipes import default_workdir
    from bevis_jax.training.sweep import Part

    folder = location(flags.workdir or f"{default_workdir(flags.config)}_{kind}")
    return folder, Part.parse(flags.part)


def _recipe(flags: argparse.Namespace) -> Any:
    from bevis_jax.recipes import load_config

    return _configured(load_config(flags.config), flags)


def _run(flags: argparse.Namespace) -> tuple[Any, Any, str | None, Location | None]:
    from bevis_jax.runs import Run

    run = Run.open(location(flags.workdir))
    return run, _configured(run.config, flags), flags.split, flags.out and location(flags.out)


def _configured(config: Any, flags: argparse.Namespace) -> Any:
    from bevis_jax import devices, recipes

    devices.cache_compilations()
    return recipes.overridden(config, flags.overrides)


_RESUMING = _train, _prepare, _folds, _sweep


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bevis-jax",
        description=bevis_jax.__doc__,
        epilog=f"Without a command it trains: bevis-jax --config=demo. {_OVERRIDES}",
    )
    parser.add_argument("--version", action="version", version=bevis_jax.__version__)
    commands = parser.add_subparsers(title="commands", required=True)

    def add(
        action: Callable[..., None], epilog: str | None = _OVERRIDES
    ) -> argparse.ArgumentParser:
        name, text = action.__name__.lstrip("_"), action.__doc__
        command = commands.add_parser(
            name, help=text, description=text, epilog=epilog, allow_abbrev=False
        )
        command.set_defaults(action=action, takes_config=bool(epilog))
        return command

    _add_predict_flags(add(_predict, None))
    train, prepare, folds, sweep = map(add, _RESUMING)
    evaluate, ablate = add(_eval), add(_ablate)
    for command in (train, folds, sweep, evaluate, ablate):
        command.add_argument(
            "--distributed",
            nargs="?",
            const=hosts.DETECT,
            metavar="HOST:PORT,PROCESSES,INDEX",
            help="be one of several processes; Slurm, Cloud TPU and GKE need no value",
        )
    sweep.add_argument(
        "--grid",
        action="append",
        required=True,
        metavar="FIELD=VALUE,VALUE",
        help="such as seed=0,1,2; repeat it for more fields",
    )
    for command in (folds, sweep):
        command.add_argument("--part", default="1/1", help="I/N takes every Nth run from the Ith")
    for command in (train, prepare, folds, sweep):
        command.add_argument(
            "--config", required=True, help="a file or a name, such as scannet:small"
        )
    for command in (train, folds, sweep):
        command.add_argument(
            "--workdir", help="default: a folder under runs/, named for the config"
        )
    for command in (evaluate, ablate):
        command.add_argument("--workdir", required=True, help="the run directory")
        command.add_argument("--split", help="train, val or test (default: the validation split)")
        command.add_argument("--out", help="default: a folder under <workdir>/eval")
    evaluate.add_argument(
        "--submission",
        action="store_true",
        help="write the benchmark's archives (always done for a split without labels)",
    )
    score = add(_score, None)
    score.add_argument("--truth", required=True, help="a folder of <scan>.txt, an id a vertex")
    score.add_argument("--predictions", required=True, help="an unzipped instance submission")
    add(_compare, None).add_argument("folders", nargs="+", help="each with a metrics.json")
    return parser


def _add_predict_flags(command: argparse.ArgumentParser) -> None:
    guessed = "(default: worked out from the scan)"
    command.add_argument("scans", nargs="+", metavar="SCAN", help="a file, or a folder of them")
    command.add_argument("--out", default=".", help="a folder (default: this one)")
    command.add_argument("--workdir", help="a run directory (default: the bundled model)")
    command.add_argument("--up", help=f"+x, -x, +y, -y, +z or -z {guessed}")
    command.add_argument("--units", help=f"m, cm, mm, ft or in {guessed}")
    command.add_argument(
        "--min-score",
        type=float,
        default=bevis_jax.MIN_SCORE,
        help="leave out objects with a lower score (default: %(default)s)",
    )
    command.add_argument(
        "--format",
        type=str.lower,
        choices=("ply", "laz"),
        help="of the labelled points (default: laz for LAS and LAZ, otherwise ply)",
    )


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    ordinary, overrides = [], []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("--config."):
            field, equals, text = argument.removeprefix("--config.").partition("=")
            value = text if equals else next(remaining, "--")
            if not equals and value.startswith("--"):
                raise UserError(f"{argument} needs a value: {argument}=VALUE.")
            overrides.append((field, value))
        elif argument == "--up":  # argparse would take the "-y" after it for a flag.
            ordinary.append(f"--up={next(remaining, '--up')}")
        else:
            ordinary.append(argument)
    if not ordinary or (
        ordinary[0].startswith("--") and ordinary[0] not in ("--help", "--version")
    ):
        ordinary.insert(0, "train" if arguments else "--help")
    flags = _parser().parse_args(
        ordinary, argparse.Namespace(overrides=overrides, distributed=None)
    )
    if overrides and not flags.takes_config:
        raise UserError("This command takes no config.")
    return flags


def _explained(error: BaseException, resumes: bool) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Stopped." + " The same command goes on from what was saved." * resumes
    if isinstance(error, ModuleNotFoundError) and error.name in _NOT_ON_WINDOWS:
        return f"error: {error}. This command needs Linux, Apple silicon or WSL."
    if type(error).__module__.startswith(("gcsfs", "google.auth", "aiohttp")):
        return f"error: the bucket cannot be used: {error}"
    if isinstance(error, UserError | OSError):
        return f"error: {error}"
    return "".join(traceback.format_exception(error))


def main(arguments: Sequence[str] | None = None) -> int:
    flags = argparse.Namespace(action=None, distributed=None)
    try:
        flags = _parse(sys.argv[1:] if arguments is None else arguments)
        with stopping.promptly():
            if flags.distributed:
                hosts.join(flags.distributed)
            flags.action(flags)
            hosts.gather(None)  # The leader may still fail to write.
    except (Exception, KeyboardInterrupt) as error:
        print(_explained(error, flags.action in _RESUMING), file=sys.stderr)
        hosts.leave(error)
        return stopping.exit_status(error)
    return 0


if __name__ == "__main__":
    sys.exit(main())
