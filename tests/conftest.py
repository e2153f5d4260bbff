import os
import socket
from pathlib import Path

import pytest

from bevis_jax import devices
from bevis_jax.main import main
from bevis_jax.runs import Run
from bevis_jax.training.train import train_and_evaluate
from tests import cloud_storage, samples


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keeps the tests out of the user's cache and off the network."""
    connect = socket.socket.connect

    def loopback_only(self, address):
        assert self.family == socket.AF_UNIX or address[0] in ("127.0.0.1", "::1", "localhost")
        return connect(self, address)

    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        patch.setattr(socket.socket, "connect", loopback_only)
        devices.cache_compilations()
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("BEVIS_TEST_DATA"):
        pytest.skip("BEVIS_TEST_DATA does not name a folder of real scans")
    return Path(os.environ["BEVIS_TEST_DATA"]).resolve()


@pytest.fixture
def scannet_root(tmp_path):
    return samples.write_scannet(tmp_path / "scannet")


@pytest.fixture
def export_root(tmp_path):
    return samples.write_export(tmp_path / "export")


def finished_run(tmp_path_factory, **changes):
    folder = tmp_path_factory.mktemp("trained")
    config = samples.tiny_config(samples.write_scannet(folder / "scannet"), **changes)
    train_and_evaluate(config, folder / "run")
    return Run.open(folder / "run")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run of a few steps on ScanNet's layout. Tests must not change it."""
    return finished_run(tmp_path_factory)


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    """The same, trained for long enough to tell surfaces apart."""
    schedule = {"steps": "150", "learning_rate": "0.02", "final_learning_rate": "0.005"}
    changes = {f"{stage}.{k}": v for stage in ("unet", "dgcnn") for k, v in schedule.items()}
    cadence = {"log": "10", "validate": "150", "checkpoint": "150"}
    changes |= {f"monitor.{name}_every": steps for name, steps in cadence.items()}
    return finished_run(tmp_path_factory, **changes)


@pytest.fixture(scope="session", autouse=True)
def storage():
    """Every gs:// path of every test leads to this server, at a loopback address."""
    with cloud_storage.serve() as (address, objects), pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", address)
        yield objects


@pytest.fixture
def bucket(storage):
    """The objects of gs://bucket, by name."""
    storage.clear()
    return storage


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail briefly, and returns its message."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 1
        stderr = capsys.readouterr().err
        message = stderr[stderr.index("error: ") :]
        assert "Traceback" not in stderr
        assert len(message.splitlines()) <= 12
        return message

    return run
