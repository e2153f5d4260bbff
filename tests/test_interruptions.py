"""Signals, damaged checkpoints, a full disk and a second command, within one process."""

import errno
import os
import shutil
import signal

import numpy as np
import pytest

from bevis_jax import stopping
from bevis_jax.main import main
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run
from bevis_jax.training import claim
from tests import runs, samples


def command(trained, folder):
    return [*samples.tiny_flags(trained.config.data.root), f"--workdir={folder}"]


@pytest.fixture
def unfinished(trained, tmp_path):
    """As after a kill in the last validation. It has the checkpoints of steps 4 and 6."""
    shutil.copytree(trained.folder, tmp_path / "run")
    (tmp_path / "run/weights/dgcnn.npz").unlink()
    return tmp_path / "run"


def truncate(checkpoint):
    for path in checkpoint.glob("state/**/d/*"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_a_signal_waits_only_inside_a_postponing_block():
    reached = []
    with pytest.raises(stopping.Terminated), stopping.promptly():
        with stopping.postponed():
            with stopping.postponed():
                os.kill(os.getpid(), signal.SIGTERM)
            reached.append(stopping.requested())
        reached.append("too far")
    assert reached == [True]
    assert not stopping.requested()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_sigterm_in_a_validation_saves_and_the_validation_is_made_up(
    trained, unfinished, monkeypatch, capsys
):
    shutil.rmtree(unfinished / "checkpoints/dgcnn/6")
    with monkeypatch.context() as patch:
        patch.setattr(Segmenter, "__call__", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
        assert main(command(trained, unfinished)) == 143
    assert main(command(trained, unfinished)) == 0
    stderr = capsys.readouterr().err
    assert "saved after step 6" in stderr
    assert "resuming after step 6" in stderr
    assert runs.curves(Run.open(unfinished), "dgcnn") == runs.curves(trained, "dgcnn")


def test_a_truncated_checkpoint_costs_the_steps_since_the_one_before(trained, unfinished, capsys):
    truncate(unfinished / "checkpoints/dgcnn/6")
    assert main(command(trained, unfinished)) == 0
    stderr = capsys.readouterr().err
    assert "checkpoints/dgcnn/6 is damaged" in stderr
    assert "resuming after step 4" in stderr
    np.testing.assert_equal(runs.weights_of(unfinished), runs.weights_of(trained.folder))


def test_checkpoints_that_all_fail_are_kept(trained, unfinished, refusal):
    for checkpoint in (unfinished / "checkpoints/dgcnn").iterdir():
        truncate(checkpoint)
    before = samples.snapshot(unfinished / "checkpoints")
    assert "No checkpoint" in refusal(*command(trained, unfinished))
    assert samples.snapshot(unfinished / "checkpoints") == before


def test_a_full_disk_names_the_file(trained, unfinished, refusal, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert f"No space left on device: '{unfinished}/run.json'" in refusal(
        *command(trained, unfinished)
    )
    assert Run.open(unfinished).config == trained.config


def test_a_run_directory_in_use_is_refused(trained, unfinished, refusal):
    before = samples.snapshot(unfinished)
    with claim.claimed(unfinished):
        assert "is in use" in refusal(*command(trained, unfinished))
    assert samples.snapshot(unfinished).items() <= before.items()


def test_the_profiler_leaves_a_trace(trained, unfinished):
    shutil.rmtree(unfinished / "checkpoints")
    assert main([*command(trained, unfinished), "--config.monitor.profile_steps=2"]) == 0
    assert list(unfinished.glob("tensorboard/dgcnn/plugins/profile/*/*.xplane.pb"))
