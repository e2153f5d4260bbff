"""Several devices and several processes, on loopback, against one."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

from bevis_jax.config import flatten
from tests import samples
from tests.runs import weights_of

pytestmark = pytest.mark.slow

# Three scans do not share out evenly between two hosts.
FLAGS = "--config.data.val_split=train+val", "--config.monitor.validation_scans=3"
RECIPES = {
    "scannet": ["--config.accumulation=2"],
    "scannet_jsis3d": [],
    "scannet_sparse": ["--config.sparse.learning_rate=1e-4"],
}


def start(arguments, folder, processes=1, devices=1):
    """Each process starts in a folder of its own, so a relative run directory is not shared."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    started = []
    for index in range(processes):
        (home := folder / f"host{index}").mkdir(parents=True, exist_ok=True)
        joining = [f"--distributed=127.0.0.1:{port},{processes},{index}"] * (processes > 1)
        command = [sys.executable, "-m", "bevis_jax.main", *map(str, arguments), *joining]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=environment, cwd=home, **pipes))
    return started


def finish(processes, status=0):
    try:
        messages = [process.communicate(timeout=900)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), messages
    assert not any("Traceback" in message for message in messages), messages
    return messages


def scores(folder):
    metrics = json.loads((folder / "metrics.json").read_bytes())
    return flatten({name: value for name, value in metrics.items() if name != "config"})


def assert_same_weights(first, second):
    one, other = weights_of(first), weights_of(second)
    assert any("batch_stats" in name for name in one)
    differences = np.concatenate([np.abs(one[name] - other[name]).ravel() for name in one])
    print("largest difference:", differences.max())
    # Adam magnifies the rounding in the few gradients that are nearly zero. Other examples in a
    # batch would move most weights by a learning rate, which is at least 1e-4 here.
    assert np.quantile(differences, 0.99) < 1e-5
    assert differences.max() < 1e-4


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return samples.write_scannet(tmp_path_factory.mktemp("data") / "scannet")


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_processes_of_two_devices_match_one(root, tmp_path, recipe):
    command = [*samples.tiny_flags(root, recipe), *FLAGS, *RECIPES[recipe], "--workdir=run"]
    leader, other = finish(start(command, tmp_path / "many", 2, 2))
    finish(start(command, tmp_path / "one"))
    assert "Training on 4 x cpu in 2 processes" in leader
    assert "scans" not in other
    assert not list((tmp_path / "many/host1").iterdir())
    one, many = tmp_path / "one/host0/run", tmp_path / "many/host0/run"
    assert_same_weights(one, many)
    assert scores(many)["scans"] == 3
    assert scores(many) == pytest.approx(scores(one), abs=0.005)

    # With the same weights, nothing may differ at all.
    finish(start(["eval", f"--workdir={one}", "--out=out"], tmp_path / "many", 2, 2))
    assert scores(tmp_path / "many/host0/out") == scores(one)


def test_sigterm_to_one_host_saves_and_other_devices_resume(root, tmp_path):
    # Few steps, since training magnifies the rounding by which device counts differ.
    unsaved = "--config.monitor.checkpoint_every=1000", "--config.monitor.validate_every=1000"
    command = [*samples.tiny_flags(root), *unsaved, "--workdir=run"]
    processes = start(command, tmp_path / "broken", 2, 2)
    run = tmp_path / "broken/host0/run"
    while not (run / "tensorboard/unet").exists() and processes[1].poll() is None:
        time.sleep(0.005)
    processes[1].send_signal(signal.SIGTERM)
    leader, _ = finish(processes, 143)
    (step,) = (int(path.name) for path in (run / "checkpoints/unet").iterdir())
    assert 0 < step < 6
    assert f"saved after step {step}." in leader

    (resumed,) = finish(start(command, tmp_path / "broken", devices=2))
    assert f"unet: resuming after step {step}." in resumed
    assert "Training on 2 x cpu (" in resumed
    assert "keeps only" not in resumed
    finish(start(command, tmp_path / "whole"))
    assert_same_weights(tmp_path / "whole/host0/run", run)


def test_a_refusal_on_the_leader_reaches_every_host(root, tmp_path):
    (tmp_path / "host0/run").mkdir(parents=True)
    (tmp_path / "host0/run/metrics.json").write_text("mine")
    processes = start([*samples.tiny_flags(root), "--workdir=run"], tmp_path, 2)
    assert all("would be overwritten" in message for message in finish(processes, 1))
