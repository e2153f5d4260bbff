"""`config.init_from`: starting from another run's weights, also with other classes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from bevis_jax import config as configs
from bevis_jax import files
from bevis_jax.console import say
from bevis_jax.errors import UserError, about, some_of
from bevis_jax.methods.method import Stage
from bevis_jax.runs import BUNDLED, Run


def parent_run(config: ConfigDict) -> Run:
    with about("config.init_from"):
        is_bundled = config.init_from == "bundled"
        parent = Run.open(BUNDLED if is_bundled else files.location(config.init_from))
        if parent.config.method != config.method:
            raise UserError(f"it is a run of {parent.config.method}, not of {config.method}.")
        parent.weights()
    return parent


def with_networks_of(parent: Run, config: ConfigDict) -> ConfigDict:
    """The config, with the parent's value in each field that gives its weights their meaning."""
    sections = [field for stage in parent.method().stages for field in stage.depends_on]
    taken = {
        field: parent.config[field]
        for field in configs.differences(parent.config, config)
        if configs.is_within(field, sections)
    }
    if taken:
        shown = some_of([f"config.{field}={value}" for field, value in taken.items()], 8)
        say(f"To fit the weights of config.init_from: {shown}.")
    return configs.with_fields(config, taken)


def inherited(run: Run, stage: Stage, fresh: Any, shapes_of: Callable[[Stage], Any]) -> Any:
    """The parent's variables. Classes are matched by name, and new ones keep their fresh values."""
    parent = parent_run(run.config)
    # The axes that run over classes are those that grow with one class more.
    classes = dataclasses.replace(run.classes, names=(*run.classes.names, ""))
    wider = dataclasses.replace(run, classes=classes, statistics=run.statistics.with_class())
    grown = shapes_of(next(s for s in wider.method().stages if s.name == stage.name))
    source = np.array([parent.classes.index(name) for name in run.classes.names])

    def inherit(new: np.ndarray, old: np.ndarray, larger: Any) -> np.ndarray:
        for axis in np.flatnonzero(np.not_equal(new.shape, larger.shape)):
            known = (source >= 0).reshape(-1, *[1] * (new.ndim - 1 - axis))
            old = np.where(known, old.take(source, axis), new)
        if old.shape != new.shape:
            raise UserError(f"The {stage.name} network of config.init_from has other sizes.")
        return old

    return jax.tree.map(inherit, fresh, parent.variables(stage.name), grown)
