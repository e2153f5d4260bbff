"""The `sweep` command: a run for each combination of config values, in folders side by side."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from bevis_jax import config as configs
from bevis_jax import files, hosts
from bevis_jax.console import say
from bevis_jax.errors import UserError, reading, some_of
from bevis_jax.files import Location
from bevis_jax.recipes import overridden
from bevis_jax.runs import Run, resumable_run
from bevis_jax.training.loop import Diverged
from bevis_jax.training.train import settled_config, train_and_evaluate

_MOST_RUNS = 1000


class Part(NamedTuple):
    """Every `of`-th run, starting at the run `number`, which counts from 1."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> "Part":
        match = re.fullmatch(r"(\d+)/(\d+)", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UserError(f"--part takes I/N with I from 1 to N, as in 2/6, not {text!r}.")
        return cls(int(match[1]), int(match[2]))


WHOLE = Part(1, 1)


def grid_of(config: ConfigDict, axes: Sequence[str]) -> dict[str, ConfigDict]:
    """The runs by folder name. An axis is "FIELD=VALUE,VALUE"; a tuple is in parentheses."""
    choices: dict[str, list[str]] = {}
    for axis in axes:
        field, equals, values = axis.removeprefix("config.").partition("=")
        if not equals or field in choices:
            raise UserError(f"--grid takes each field once, as in --grid=seed=0,1,2, not {axis!r}.")
        if configs.is_within(field, configs.INCIDENTAL_FIELDS) and field != "data.root":
            raise UserError(f"config.{field} changes no result, so it cannot be swept.")
        choices[field] = _split(values)
    combinations = list(itertools.islice(itertools.product(*choices.values()), _MOST_RUNS + 1))
    if len(combinations) > _MOST_RUNS:
        raise UserError(f"A sweep may have {_MOST_RUNS} runs at most.")
    runs = {}
    for combination in combinations:
        run = overridden(config, list(zip(choices, combination, strict=True)))
        # From the parsed values, so that 1e-3 and 0.001 resume one run.
        runs[files.folder_name(",".join(f"{field}={run[field]}" for field in choices))] = run
    return runs


def run_each(runs: Mapping[str, ConfigDict], folder: Location, part: Part) -> dict[str, Any]:
    """The scores by name. Runs that have them are not touched, and one that diverges stops none."""
    require_free(folder, runs)
    results, diverged = {}, []
    for name in list(runs)[part.number - 1 :: part.of]:
        try:
            results[name] = _scores(folder / name) or train_and_evaluate(runs[name], folder / name)
        except Diverged as error:
            say(f"{name}: {error}")
            diverged.append(name)
    if diverged:
        raise UserError(f"These runs diverged: {some_of(diverged)}. The others are finished.")
    return results


def require_free(folder: Location, runs: Mapping[str, ConfigDict]) -> None:
    """Refuses at the start what would stop a later run."""
    if hosts.from_leader(lambda: Run.exists(folder)):
        raise UserError(f"{folder} holds a single run. Choose another --workdir.")
    settled = {name: settled_config(config, folder / name)[0] for name, config in runs.items()}
    earlier = [resumable_run(folder / name, config) for name, config in settled.items()]
    if not any(earlier):
        resumable_run(folder, next(iter(runs.values())))  # Refuses one that holds other results.


def _scores(folder: Location) -> Any:
    def read() -> Any:
        with reading(path := folder / "metrics.json"):
            return json.loads(path.read_bytes()) if path.exists() else None

    return hosts.from_leader(read)


def _split(values: str) -> list[str]:
    """At the commas that are outside all parentheses."""
    depths = itertools.accumulate((c in "([") - (c in ")]") for c in values)
    marked = (
        "\0" if c == "," and not depth else c for c, depth in zip(values, depths, strict=True)
    )
    return [value.strip() for value in "".join(marked).split("\0")]
