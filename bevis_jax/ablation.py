"""The `ablate` command: table 1 of JSIS3D, for any run, from one pass of its networks."""

from typing import Any

from ml_collections import ConfigDict

from bevis_jax import files, hosts
from bevis_jax.config import flatten, with_fields
from bevis_jax.console import progress, say
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.errors import UserError
from bevis_jax.evaluation import describe, gathered, output_folder, reconfigured, scoreboard
from bevis_jax.files import Location
from bevis_jax.prediction import Segmenter
from bevis_jax.report.comparison import table
from bevis_jax.runs import Run

_UNCOUPLED = {
    "refine": "joint",
    "crf.class_coupling_weight": 0.0,
    "crf.instance_coupling_weight": 0.0,
}
# Uncoupled fields are independent, so one variant gives a row to each half of the paper's table.
_VARIANTS: dict[str, dict[str, Any]] = {
    "none": {"refine": "none"},
    "released": {"refine": "released"},
    "unary": _UNCOUPLED | {"crf.class_pair_weight": 0.0, "crf.instance_pair_weight": 0.0},
    "pairwise": _UNCOUPLED,
    "joint": {"refine": "joint"},
}
_SCORES = (
    "semantic.accuracy",
    "semantic.miou",
    "ranked.ap50",
    "scannet.ap50",
    "class_agnostic.ap50",
    "coverage.mean",
)
_KEY = """\
unary: eq. 7 for classes, eq. 10 for instances. pairwise: eqs. 7 + 8, and 10 + 11. joint: MV-CRF.
The paper's mAcc is semantic.accuracy; the nearest to its mAP@0.5 is ranked.ap50."""


def ablate(run: Run, config: ConfigDict, split_name: str | None, out: Location | None) -> str:
    split_name = split_name or config.data.val_split
    out = output_folder(run, config, f"ablation_{split_name}", out)
    run = reconfigured(run, config)
    split = Split(config, open_source(config), split_name, run.classes)
    if not split.labelled:
        raise UserError(f"The {split_name} split has no labels to score.")

    configs = [with_fields(config, fields) for fields in _VARIANTS.values()]
    boards = [scoreboard(run) for _ in configs]
    segmenter = Segmenter(run.method(), run.weights(), config)
    for index in progress(hosts.share(len(split)), f"ablating on {split_name}", "scan"):
        scene = split[index]
        for board, prediction in zip(boards, segmenter.variants(scene, configs), strict=True):
            board.add(scene, prediction.segmentation)
    columns = {}
    for name, variant, board in zip(_VARIANTS, configs, boards, strict=True):
        metrics = describe(run, split) | gathered(run, board).scores()
        metrics["config"] = variant.to_dict()
        if hosts.is_leader():
            files.write_json(out / name / "metrics.json", metrics)
        columns[name] = flatten(metrics)
    say(f"Each variant's metrics.json is under {out}")
    return table(split_name, columns, {name: name for name in _SCORES}) + "\n\n" + _KEY
