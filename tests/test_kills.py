"""Real processes, killed at random moments or short of disk."""

import collections
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time

import numpy as np
import pytest

from bevis_jax import recipes
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.main import main
from tests import runs, samples

pytestmark = pytest.mark.slow

STAGES, STEPS, INTERVAL = ("unet", "dgcnn"), 100, 4


def _child(arguments, log, largest_file):
    os.setpgrp()
    with log.open("w") as stream:
        os.dup2(stream.fileno(), 2)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.exit(main(arguments))


def start(arguments, log, largest_file=0):
    """Forked from a process that has done the imports, which take longer than these runs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bevis_jax.training.train", __name__])
    process = context.Process(target=_child, args=(arguments, log, largest_file))
    process.start()
    return process


def wait_until(process, has_happened):
    while not has_happened():
        assert process.is_alive()
        time.sleep(0.002)


def logged_steps(folder, without=()):
    """Counted through both stages."""
    return sorted(
        STEPS * number + event.step
        for number, stage in enumerate(STAGES)
        for path in folder.glob(f"tensorboard/{stage}/events.*")
        if path not in without
        for event in runs.events_in(path)
        if event.summary.value and event.summary.value[0].tag == "train/total"
    )


def test_a_run_killed_twenty_times_ends_like_an_unbroken_one(scannet_root, tmp_path):
    fields = {f"{stage}.steps": STEPS for stage in STAGES}
    fields |= {"monitor.checkpoint_every": INTERVAL, "monitor.validate_every": 50}
    flags = [*samples.tiny_flags(scannet_root), *(f"--config.{k}={v}" for k, v in fields.items())]
    assert main([*flags, f"--workdir={tmp_path / 'whole'}"]) == 0

    folder, log, rng = tmp_path / "run", tmp_path / "log", np.random.default_rng(0)
    targets = np.sort(rng.choice(np.arange(1, 2 * STEPS - 15), 20, replace=False))
    reached, allowed, seen = 0, 0, collections.Counter()
    for number, target in enumerate([*targets, None]):
        before = set(folder.glob("tensorboard/*/events.*"))
        process = start([*flags, f"--workdir={folder}"], log)
        kill = (signal.SIGKILL, signal.SIGTERM)[number % 2]
        if target:
            wait_until(process, lambda b=before, t=target: logged_steps(folder, b)[-1:] >= [t])
            if number % 3 == 0:
                wait_until(process, lambda: any(folder.glob("checkpoints/*/*-tmp*")))
            else:
                time.sleep(rng.uniform(0, 0.05))
            saving = any(folder.glob("checkpoints/*/*-tmp*"))
            os.kill(process.pid, kill)
        process.join()
        expected = 0 if not target else 143 if kill == signal.SIGTERM else -kill
        assert process.exitcode == expected, log.read_text()
        assert "damaged" not in log.read_text()
        taken = logged_steps(folder, before)
        assert 0 <= reached + 1 - taken[0] <= allowed, log.read_text()
        reached, allowed = taken[-1], INTERVAL * (kill == signal.SIGKILL)
        seen.update([(kill, reached > STEPS), (kill, "saving" * saving)])

    np.testing.assert_equal(runs.weights_of(folder), runs.weights_of(tmp_path / "whole"))
    for kill in (signal.SIGKILL, signal.SIGTERM):
        assert min(seen[kill, False], seen[kill, True], seen[kill, "saving"]) > 0, seen


def test_a_preparation_killed_twenty_times_gives_the_same_data(tmp_path):
    def config(cache):
        fields = {"data.train_rooms": "240", "data.val_rooms": "1", "data.cache": str(cache)}
        return fields, recipes.overridden(recipes.load_config("demo"), list(fields.items()))

    def finished():
        """Each scan and shard, and when it was written."""
        try:
            paths = [*cache.glob("*/train-unfinished/[!.]*"), *cache.glob("*/train-*/*/*/scans-*")]
            return {path: path.stat().st_mtime_ns for path in paths}
        except FileNotFoundError:
            return finished()

    cache, rng, written = tmp_path / "cache", np.random.default_rng(0), {}
    flags = [f"--config.{field}={value}" for field, value in config(cache)[0].items()]
    command = ["prepare", "--config=demo", *flags]
    targets = [*sorted(rng.choice(230, 17, replace=False) + 1), 241, 243, 245]  # Then shards.
    for number, target in enumerate(targets):
        process = start(command, tmp_path / "log")
        wanted = max(target, len(written) + 1)
        wait_until(process, lambda wanted=wanted: len(finished()) >= wanted)
        time.sleep(rng.uniform(0, 0.01))
        os.kill(process.pid, (signal.SIGKILL, signal.SIGTERM)[number % 2])
        process.join()
        assert process.exitcode == (-signal.SIGKILL, 143)[number % 2]
        assert written.items() <= finished().items()
        written = finished()
    assert main(command) == 0

    configs = [config(folder)[1] for folder in (cache, tmp_path / "whole")]
    source = open_source(configs[0])
    broken, whole = (Split(config, source, "train", source.classes) for config in configs)
    assert broken.digest == whole.digest
    for one, other in zip(broken, whole, strict=True):
        np.testing.assert_equal(one.arrays(), other.arrays())
    assert [path.name for path in cache.rglob(".*")] == []


def test_a_write_that_fails_costs_no_checkpoint(trained, tmp_path):
    """A limit on the size of files stands in for a full disk: both fail within a write."""
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    (folder / "weights/dgcnn.npz").unlink()
    shutil.rmtree(folder / "checkpoints/dgcnn/6")
    command = [*samples.tiny_flags(trained.config.data.root), f"--workdir={folder}"]
    process = start(
        command, tmp_path / "log", largest_file=(folder / "run.json").stat().st_size + 999
    )
    process.join()
    assert process.exitcode == 1
    message = (tmp_path / "log").read_text()
    assert "checkpoint of step 6 could not be written" in message
    assert "File too large" in message
    assert "goes on after step 4" in message
    assert "Traceback" not in message
    assert [path.name for path in (folder / "checkpoints/dgcnn").iterdir()] == ["4"]
    assert main(command) == 0
    np.testing.assert_equal(runs.weights_of(folder), runs.weights_of(trained.folder))


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM])
def test_workers_end_with_their_parent_and_not_before(scannet_root, tmp_path, kill):
    flags = "--config.data.workers=1", "--config.unet.steps=9999", f"--workdir={tmp_path / 'run'}"
    assert main(["prepare", *samples.tiny_flags(scannet_root)]) == 0
    process = start([*samples.tiny_flags(scannet_root), *flags], tmp_path / "log")
    wait_until(process, lambda: logged_steps(tmp_path / "run"))
    # A scheduler signals every process of a job; the system kills one when memory runs out.
    (os.killpg if kill == signal.SIGTERM else os.kill)(process.pid, kill)
    process.join()
    if kill == signal.SIGTERM:
        assert process.exitcode == 143
        assert "unet: saved after step" in (tmp_path / "log").read_text()
    with pytest.raises(ProcessLookupError):
        for _ in range(600):
            os.killpg(process.pid, 0)
            time.sleep(0.1)
