"""The defaults that all methods share, and checks on a config."""

import dataclasses
import difflib
import importlib
import math
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from bevis_jax.crf_settings import CrfSettings, check_refinement
from bevis_jax.errors import UserError

# These do not change what a run learns, so they may differ when it is resumed.
INCIDENTAL_FIELDS = (
    "data.root",
    "data.cache",
    "data.scenes_in_memory",
    "data.threads",
    "data.workers",
    "monitor",
)

AUTOMATIC = -1  # As a number of workers: one for each core, where workers are a gain.


def defaults(method: str, source: str, size: str = "full") -> ConfigDict:
    """The shared fields, with those of a method and of a source of scans.

    The size "small" applies the method's `shrink(config)`.
    """
    config = ConfigDict(
        {
            "method": method,
            "seed": 0,
            # A finished first stage is taken from this run directory instead of being trained.
            "first_stage_from": "",
            # Training starts from this run directory's weights, or from "bundled".
            "init_from": "",
            "size": size,
            # Of the networks' arithmetic: "float32", "bfloat16", or whichever is faster.
            "precision": "auto",
            # A batch is taken in this many pieces, one after the other, to need less memory.
            "accumulation": 1,
            "refine": "none",  # Or "released" or "joint": the CRFs of JSIS3D.
            "crf": dataclasses.asdict(CrfSettings()),
            "data": {
                "source": source,
                "root": f"data/{source}",
                "cache": "",  # Prepared scans. Empty: the user's cache folder.
                "train_split": "train",  # Parts may be joined: "train+val".
                "val_split": "val",
                "voxel": 0.05,  # The networks see one point for each voxel of this size (m).
                "scenes_in_memory": 256,
                "threads": 2,
                # Processes that prepare scans and make batches, in place of the threads.
                "workers": AUTOMATIC if size == "full" else 0,
            },
            "monitor": {
                "log_every": 50,
                "checkpoint_every": 1000,
                "validate_every": 5000,
                "validation_scans": 20,  # During training; the final score takes them all.
                "pictured_scans": 4,
                "profile_steps": 0,  # Traced in each stage, for TensorBoard and Perfetto.
            },
        }
    )
    config.update(method_module(config).defaults())
    config.data.update(source_module(config).defaults())
    if size == "small":
        method_module(config).shrink(config)
    elif size != "full":
        raise UserError(f"There is no size {size!r}; there are full and small.")
    return config


def method_module(config: ConfigDict) -> ModuleType:
    return _module("method", config.method, "bevis_jax.methods")


def source_module(config: ConfigDict) -> ModuleType:
    return _module("data.source", config.data.source, "bevis_jax.datasets")


def _module(field: str, name: str, package: str) -> ModuleType:
    """A plain name is one of ours; a dotted one is the user's own module."""
    try:
        module = importlib.import_module(name if "." in name else f"{package}.{name}")
    except ModuleNotFoundError as error:
        raise UserError(f"config.{field}={name} cannot be imported: {error}.") from error
    missing = [f for f in ("defaults", "check", "build") if not hasattr(module, f)]
    if missing:
        raise UserError(f"config.{field}={name} lacks the functions {', '.join(missing)}.")
    return module


def check(config: ConfigDict) -> None:
    """Refuses unknown fields and impossible values, before any work is done."""
    known = flatten(defaults(config.method, config.data.source).to_dict())
    for field in flatten(config.to_dict()):
        require_known(field, known)
    require_positive(
        config, "accumulation", "data.voxel", "data.threads", "monitor.validation_scans"
    )
    require_positive(config, *(f"monitor.{x}_every" for x in ("log", "checkpoint", "validate")))
    require_not_negative(
        config, "seed", "data.scenes_in_memory", "monitor.pictured_scans", "monitor.profile_steps"
    )
    require(config, "data.workers", lambda count: count >= AUTOMATIC, "zero or more, or -1")
    require_one_of(config, "precision", "auto", "float32", "bfloat16")
    check_refinement(config.refine, CrfSettings(**config.crf))
    method_module(config).check(config)
    source_module(config).check(config)


def require_known(field: str, known: Iterable[str]) -> None:
    fields = list(known)
    if field not in fields:
        nearest = difflib.get_close_matches(field, fields, n=1)
        hint = f" Did you mean config.{nearest[0]}?" if nearest else ""
        raise UserError(f"There is no field config.{field}.{hint}")


def require(config: ConfigDict, field: str, holds: Callable[[Any], bool], wanted: str) -> None:
    if not holds(config[field]):
        raise UserError(f"config.{field} must be {wanted}, not {config[field]!r}.")


def require_positive(config: ConfigDict, *fields: str) -> None:
    for field in fields:
        require(config, field, lambda value: 0 < value < math.inf, "positive")


def require_not_negative(config: ConfigDict, *fields: str) -> None:
    for field in fields:
        require(config, field, lambda value: 0 <= value < math.inf, "zero or more")


def require_one_of(config: ConfigDict, field: str, *choices: Any) -> None:
    require(config, field, choices.__contains__, f"one of {', '.join(map(str, choices))}")


def require_widths(config: ConfigDict, *fields: str) -> None:
    for field in fields:
        require(config, field, are_widths, "a tuple of positive integers")


def are_widths(widths: Any) -> bool:
    return isinstance(widths, tuple) and {type(w) for w in widths} == {int} and min(widths) > 0


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested mappings as one, with dotted names."""
    flat = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def is_within(field: str, sections: Iterable[str]) -> bool:
    return any(f"{field}.".startswith(f"{section}.") for section in sections)


def differences(old: ConfigDict, new: ConfigDict) -> dict[str, str]:
    """For each field that differs, a phrase that says how."""
    before, after = flatten(old.to_dict()), flatten(new.to_dict())
    return {
        field: f"config.{field} is {before.get(field)!r} there and {after.get(field)!r} here"
        for field in before | after
        if before.get(field) != after.get(field)
    }


def with_fields(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """A copy with other values, given by their dotted names."""
    copy = config.copy_and_resolve_references()
    copy.update_from_flattened_dict(fields)
    return copy


def from_plain(plain: Mapping[str, Any]) -> ConfigDict:
    """A stored config, over today's defaults for fields that it predates."""
    config = defaults(plain["method"], plain["data"]["source"])
    fields = {field: with_tuples(value) for field, value in flatten(plain).items()}
    if not fields.pop("sparse.bfloat16", True):  # Format 1 may hold this in place of precision.
        fields["precision"] = "float32"
    return with_fields(config, fields).lock()


def with_tuples(value: Any) -> Any:
    """JSON's lists, as the tuples that they were."""
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value
