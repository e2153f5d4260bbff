"""Evaluations side by side, as text tables."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from bevis_jax import files
from bevis_jax.config import INCIDENTAL_FIELDS, flatten, is_within
from bevis_jax.errors import UserError, reading
from bevis_jax.report.published import PUBLISHED

Columns = Mapping[str, Mapping[str, Any]]  # By title, values by dotted name.

_FACTS = ("split", "standard_split", "scans", "scans_seen_in_training", "step")
_PER_CLASS = ("semantic.iou", "semantic.accuracy", "scannet.ap50", "ranked.ap50", "sgpn.ap50")


def compare_folders(folders: Sequence[str]) -> str:
    """The `compare` command. A folder is a run, an evaluation or a set of folds."""
    evaluations = {}
    for folder in folders:
        path = files.location(folder)
        if path.is_dir() or not path.exists():
            path /= "metrics.json"
        with reading(path):
            evaluations[folder] = json.loads(path.read_bytes())
            if "split" not in evaluations[folder]:
                raise UserError("this is not the metrics.json of an evaluation.")
    return compare(evaluations)


def compare(evaluations: Mapping[str, Mapping[str, Any]]) -> str:
    columns = {title: flatten(metrics) for title, metrics in evaluations.items()}
    fields = [
        name
        for name in _names(columns)
        if name.startswith("config.")
        and not is_within(name.removeprefix("config."), INCIDENTAL_FIELDS)
        and len({str(column[name]) for column in columns.values() if name in column}) > 1
    ]
    tables = [table("", columns, {name: name for name in (*_FACTS, *fields)}, str)]

    notes = []
    for split in dict.fromkeys(metrics.get("standard_split") for metrics in evaluations.values()):
        for title, percentages, caveat in PUBLISHED.get(split or "", []):
            columns[f"{title} (quoted, {split})"] = {k: v / 100 for k, v in percentages.items()}
            notes.append(f"{title}: {caveat}")
    scores = [
        name for name in _names(columns) if "." in name and not is_within(name, ["config", "folds"])
    ]
    tables.append(
        table("overall", columns, {name: name for name in scores if name.count(".") == 1})
    )
    for score in _PER_CLASS:
        entry, key = score.split(".")
        prefix, suffix = f"{entry}.per_class.", f".{key}"
        names = [name for name in scores if name.startswith(prefix) and name.endswith(suffix)]
        tables.append(
            table(score, columns, {name[len(prefix) : -len(suffix)]: name for name in names})
        )
    return "\n\n".join(filter(None, [*tables, "\n".join(notes)]))


def table(
    corner: str,
    columns: Columns,
    rows: Mapping[str, str],
    show: Callable[[Any], str] = "{:.3f}".format,
) -> str:
    """`rows` gives each row's label and the name of its value. Rows with no value are left out."""
    lines = [[corner, *columns]]
    for label, name in rows.items():
        values = [column.get(name) for column in columns.values()]
        if any(value is not None for value in values):
            lines.append([label, *("-" if value is None else show(value) for value in values)])
    if len(lines) == 1:
        return ""
    # A name must not move the cursor or break the row.
    lines = [[cell if cell.isprintable() else repr(cell) for cell in line] for line in lines]
    first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in lines
    )


def _names(columns: Columns) -> Iterable[str]:
    return dict.fromkeys(name for column in columns.values() for name in column)
