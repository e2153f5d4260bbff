"""The run directory: `run.json` and each stage's weights are all that prediction needs.

Of several hosts, only the leader needs to see the folder. All call what reads a run together,
except `steps` and `history`, which serve the leader's reports.
"""

import dataclasses
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from flax import traverse_util
from ml_collections import ConfigDict

import bevis_jax
from bevis_jax import config as configs
from bevis_jax import files, hosts
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.errors import UserError, reading, some_of
from bevis_jax.files import Location
from bevis_jax.methods.method import Method, Stage, Weights
from bevis_jax.scene import Classes

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "bundled"  # The run that comes with the package.

History = list[dict[str, float]]  # Rows of a "step" and the values logged at it.

_OUTPUTS = ("weights", "history", "checkpoints", "tensorboard", "metrics.json", "report.html")


@dataclasses.dataclass(frozen=True)
class Run:
    folder: Location
    config: ConfigDict
    classes: Classes
    statistics: Statistics
    train_scans: tuple[str, ...]
    train_digest: str

    @staticmethod
    def exists(folder: Location) -> bool:
        return (folder / "run.json").exists()

    @classmethod
    def open(cls, folder: Location) -> "Run":
        def read() -> Any:
            if not cls.exists(folder):
                raise UserError(f"{folder} is not a run directory: it has no run.json.")
            with reading(folder / "run.json"):
                return json.loads((folder / "run.json").read_bytes())

        stored = hosts.from_leader(read)
        with reading(folder / "run.json"):
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"it needs bevis_jax {stored['code_version']} or later.")
            return cls(
                folder,
                configs.from_plain(stored["config"]),
                Classes(**_fields(stored["classes"])),
                Statistics(**_fields(stored["statistics"])),
                tuple(stored["train_scans"]),
                stored["train_digest"],
            )

    def save(self) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "code_version": bevis_jax.__version__,
            "config": self.config.to_dict(),
            "classes": dataclasses.asdict(self.classes),
            "statistics": dataclasses.asdict(self.statistics),
            "train_digest": self.train_digest,
            "train_scans": self.train_scans,
        }
        files.write_json(self.folder / "run.json", stored)

    def method(self) -> Method:
        return configs.method_module(self.config).build(self.config, self.classes, self.statistics)

    def has_finished(self, stage: str) -> bool:
        return hosts.from_leader(self._weights_file(stage).exists)

    def finish(self, stage: str, variables: Any, steps: int, history: History) -> None:
        files.write_json(self._history_file(stage), history)
        with files.atomically(self._weights_file(stage)) as temporary:
            np.savez(temporary, steps=steps, **traverse_util.flatten_dict(variables, sep="/"))

    def variables(self, stage: str) -> Any:
        arrays = hosts.from_leader(lambda: self._stored(stage))
        del arrays["steps"]
        # The bundled run is stored in half precision.
        single = {name: array.astype(np.float32) for name, array in arrays.items()}
        return traverse_util.unflatten_dict(single, sep="/")

    def steps(self, stage: str) -> int:
        """How long the weights were trained, here or in the run that they were taken from."""
        return int(self._stored(stage)["steps"])

    def _stored(self, stage: str) -> dict[str, np.ndarray]:
        path = self._weights_file(stage)
        if not path.exists():
            raise UserError(
                f"{self.folder} has not finished its {stage} stage. "
                "Repeat its training command to go on."
            )
        with reading(path), np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes())) as arrays:
            return dict(arrays)

    def weights(self) -> Weights:
        return {stage.name: self.variables(stage.name) for stage in self.method().stages}

    def history(self, stage: str) -> History:
        """Empty for a run that was copied without it."""
        path = self._history_file(stage)
        with reading(path):
            return json.loads(path.read_bytes()) if path.exists() else []

    def _weights_file(self, stage: str) -> Location:
        return self.folder / "weights" / f"{stage}.npz"

    def _history_file(self, stage: str) -> Location:
        return self.folder / "history" / f"{stage}.json"


def _fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: configs.with_tuples(value) for name, value in stored.items()}


def resumable_run(folder: Location, config: ConfigDict) -> Run | None:
    """The run of this config that the folder holds, or None if the folder is free for one."""
    if hosts.from_leader(lambda: _is_free(folder)):
        return None
    run = Run.open(folder)
    changes = [
        change
        for field, change in configs.differences(run.config, config).items()
        if not configs.is_within(field, configs.INCIDENTAL_FIELDS)
    ]
    if changes:
        raise UserError(
            f"{folder} holds a run of another config: {some_of(changes)}. Choose another --workdir."
        )
    return dataclasses.replace(run, config=config)


def _is_free(folder: Location) -> bool:
    # Another command may start its run meanwhile, and writes run.json before all else.
    found = [name for name in _OUTPUTS if (folder / name).exists()]
    if Run.exists(folder):
        return False
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Choose another --workdir.")
    if found:
        raise UserError(
            f"{folder} is not a run directory, and its {found[0]} would be overwritten. "
            "Choose another --workdir."
        )
    return True


def require_same_use(trained: ConfigDict, wanted: ConfigDict, stage: Stage) -> None:
    """Refuses a config under which the stage's trained weights would not mean the same."""
    fixed = ["method", *stage.depends_on]
    for field, change in configs.differences(trained, wanted).items():
        if configs.is_within(field, fixed):
            raise UserError(f"its weights do not fit this config: {change}.")
