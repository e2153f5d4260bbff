"""gs:// folders, through gcsfs and a stand-in server; prepared copies without their scans."""

import json
import os
import shutil
import signal
import time

import numpy as np
import pytest

import bevis_jax
from bevis_jax import files, recipes, stopping
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.errors import UserError
from bevis_jax.main import main
from bevis_jax.rooms import generator
from bevis_jax.training import claim, loop
from tests import samples
from tests.runs import weights_of


@pytest.fixture(autouse=True)
def short_lease(monkeypatch):
    monkeypatch.setattr(claim, "LEASE_SECONDS", 1.5)


def test_prepare_into_a_bucket_then_train_there_without_the_scans(
    trained, scannet_root, bucket, tmp_path, monkeypatch, capsys
):
    cache, run = "gs://bucket/data", "gs://bucket/runs/a b"
    assert main(["prepare", *samples.tiny_flags(scannet_root), f"--config.data.cache={cache}"]) == 0
    assert f"--config.data.root={cache}\n" in capsys.readouterr().err
    shutil.rmtree(scannet_root)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    monkeypatch.chdir(tmp_path)

    command = [*samples.tiny_flags(cache), f"--workdir={run}"]
    require_finite = loop._require_finite

    def preempt(values, stage, step):
        if (stage.name, step) == ("dgcnn", 4):
            os.kill(os.getpid(), signal.SIGTERM)
        require_finite(values, stage, step)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_require_finite", preempt)
        assert main(command) == 143
    kept = {name.split("/")[4] for name in bucket if "/checkpoints/dgcnn/" in name}
    assert kept == {"4", "5"}
    bucket["runs/a b/checkpoints/dgcnn/6/history/metadata"] = b"of an upload that was killed"
    assert main(command) == 0
    assert "dgcnn: resuming after step 5" in capsys.readouterr().err

    np.testing.assert_equal(weights_of(run), weights_of(trained.folder))
    expected = json.loads((trained.folder / "metrics.json").read_bytes())
    assert json.loads(bucket["runs/a b/metrics.json"])["semantic"] == expected["semantic"]
    assert any(name.startswith("runs/a b/tensorboard/unet/events") for name in bucket)
    assert main(["eval", f"--workdir={run}", "--split=test"]) == main(["compare", run]) == 0
    assert bucket["runs/a b/eval/test/submission_instance.zip"].startswith(b"PK")
    assert bevis_jax.load(run).classes == bevis_jax.load(trained.folder).classes
    assert "runs/a b/.lock" not in bucket
    assert [path.name for path in tmp_path.iterdir()] == ["another machine"]


def test_a_lease_is_refused_while_it_lives_and_taken_once_it_rests(bucket):
    folder = files.location("gs://bucket/run")
    with claim.claimed(folder):
        abandoned = bucket["run/.lock"]
        with pytest.raises(UserError, match="in use by process"), claim.claimed(folder):
            pass
    bucket["run/.lock"] = abandoned
    with claim.claimed(folder):
        assert bucket["run/.lock"] != abandoned
    assert not bucket


def test_a_holder_whose_lease_was_taken_stops(bucket):
    with pytest.raises(stopping.Terminated), stopping.postponed():  # noqa: SIM117
        with claim.claimed(files.location("gs://bucket/run")):
            for _ in range(500):
                bucket["run/.lock"] = b"another\n0\n"
                if stopping.requested():
                    break
                time.sleep(0.01)
    assert bucket == {"run/.lock": b"another\n0\n"}


def test_what_a_bucket_cannot_do_is_named(bucket, scannet_root, refusal):
    assert "--config.data.cache=gs://bucket/raw" in refusal(*samples.tiny_flags("gs://bucket/raw"))
    assert "nowhere" in refusal(*samples.tiny_flags(scannet_root), "--workdir=gs://nowhere/run")
    assert "is a URL" in refusal("--config=demo", "--workdir=s3://bucket/run")
    assert not bucket


def test_a_prepared_copy_answers_as_its_source_does(tmp_path, refusal):
    root, cache = tmp_path / "s3dis", tmp_path / "copy"
    for area in range(1, 7):
        room = samples.room(str(area), 300)
        samples.write_s3dis_room(root / f"Area_{area}/office_1", room, generator.CLASSES.names)
    flags = f"--config.data.root={root}", f"--config.data.cache={cache}"
    assert "another folder" in refusal("--config=s3dis", flags[0], f"--config.data.cache={root}")
    assert main(["prepare", "--config=s3dis", *flags]) == 0
    for area in ("2", "5"):
        answers = []
        for folder in (root, cache):
            fields = [("data.root", str(folder)), ("data.test_area", area)]
            config = recipes.overridden(recipes.load_config("s3dis_jsis3d"), fields)
            source = open_source(config)
            splits = [Split(config, source, s, source.classes) for s in ("train", "val", "Area_1")]
            answers.append(
                [source.classes, source.folds(), source.folds_name]
                + [(s.names, s.standard_name, s.digest, s[0].arrays()) for s in splits]
            )
        np.testing.assert_equal(*answers)
    shutil.rmtree(root / "Area_6")
    shutil.rmtree(cache)
    assert main(["prepare", "--config=s3dis", *flags]) == 0
    message = refusal("--config=s3dis", f"--config.data.root={cache}", "--config.data.test_area=2")
    assert "was not prepared for data.test_area=2" in message
