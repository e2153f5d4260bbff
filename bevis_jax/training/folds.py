"""The `folds` command: a run for each fold of a data set, and their pooled scores."""

from typing import Any

from ml_collections import ConfigDict

from bevis_jax import config as configs
from bevis_jax import files, hosts
from bevis_jax.datasets.splits import open_source
from bevis_jax.errors import UserError
from bevis_jax.evaluation import evaluate
from bevis_jax.files import Location
from bevis_jax.metrics.scoreboard import Scoreboard
from bevis_jax.training.sweep import WHOLE, Part, require_free, run_each
from bevis_jax.training.train import settled_config, train, trained


def cross_validate(config: ConfigDict, folder: Location, part: Part = WHOLE) -> dict[str, Any]:
    """The scores of each fold and, unless only a part of them is run, of all pooled."""
    config = settled_config(config, folder)[0]
    source = open_source(config)
    folds = {name: configs.with_fields(config, fields) for name, fields in source.folds().items()}
    if not folds:
        raise UserError(f"The {config.data.source} data has no folds; S3DIS has.")
    if config.first_stage_from:
        raise UserError("config.first_stage_from would show the folds their own test scans.")
    if part != WHOLE:
        return run_each(folds, folder, part)

    require_free(folder, folds)
    # The pool is not stored, so scoring waits until no training is left to interrupt it.
    for name, fold in folds.items():
        train(fold, folder / name)
    pool, results = Scoreboard(source.classes), {}
    for name, fold in folds.items():
        with trained(fold, folder / name) as (run, val):
            results[name] = evaluate(run, val, run.folder, pool=pool)
        del results[name]["config"]
    pooled = {
        "split": "+".join(folds),
        "standard_split": source.folds_name,
        **{
            key: sum(r[key] for r in results.values())
            for key in ("step", "scans", "scans_seen_in_training")
        },
        **pool.scores(),
        "folds": results,
        "config": config.to_dict(),
    }
    hosts.from_leader(lambda: files.write_json(folder / "metrics.json", pooled))
    return results | {"pooled": pooled}
