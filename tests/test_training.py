import json
import shutil

import jax
import numpy as np
import pytest

from bevis_jax import recipes
from bevis_jax.errors import UserError
from bevis_jax.main import main
from bevis_jax.runs import Run
from bevis_jax.training import loop
from bevis_jax.training.train import train_and_evaluate
from tests import runs, samples
from tests.runs import weights_of


def logged_tags(folder):
    return {value.tag for event in runs.events(folder) for value in event.summary.value}


def test_a_run_leaves_scores_and_logs(trained):
    metrics = json.loads((trained.folder / "metrics.json").read_text())
    assert (metrics["split"], metrics["step"], metrics["scans_seen_in_training"]) == ("val", 12, 0)
    assert set(metrics["semantic"]) == {"miou", "accuracy", "per_class"}
    assert set(metrics["scannet"]) == {"ap", "ap50", "ap25", "per_class"}
    logs = trained.folder / "tensorboard"
    assert {"train/var", "train/dist", "train/semantic", "val/total"} <= logged_tags(logs / "unet")
    assert {"input_wait", "step_seconds"} <= logged_tags(logs / "unet")
    assert {"train/instance", "train/semantic", "score/AP50"} <= logged_tags(logs / "dgcnn")
    assert [row["step"] for row in trained.history("dgcnn") if "score/AP50" in row] == [3, 6]


def test_training_lowers_the_loss_terms(learned):
    for stage, terms in (("unet", ("dist", "semantic")), ("dgcnn", ("instance", "semantic"))):
        first, *_, last, _validation = learned.history(stage)
        for term in terms:
            assert last[f"train/{term}"] < 0.8 * first[f"train/{term}"], (stage, term)


def test_a_run_stopped_in_each_stage_ends_like_an_unbroken_one(
    trained, tmp_path, monkeypatch, capsys
):
    require_finite, stops = loop._require_finite, [("unet", 3), ("dgcnn", 5)]

    def interrupt(values, stage, step):
        if stops and (stage.name, step) == stops[0]:
            raise KeyboardInterrupt(stops.pop(0))
        require_finite(values, stage, step)

    monkeypatch.setattr(loop, "_require_finite", interrupt)
    while stops:
        with pytest.raises(KeyboardInterrupt):
            train_and_evaluate(trained.config, tmp_path)
    train_and_evaluate(trained.config, tmp_path)
    stderr = capsys.readouterr().err
    assert "unet: resuming after step 2" in stderr
    assert "dgcnn: resuming after step 4" in stderr
    np.testing.assert_equal(weights_of(tmp_path), weights_of(trained.folder))
    assert runs.curves(Run.open(tmp_path), "dgcnn") == runs.curves(trained, "dgcnn")


def test_the_second_stage_starts_from_another_runs_first(trained, tmp_path):
    changes = [("first_stage_from", str(trained.folder)), ("unet.steps", "999")]
    metrics = train_and_evaluate(recipes.overridden(trained.config, changes), tmp_path)
    assert not (tmp_path / "checkpoints/unet").exists()
    assert metrics["step"] == 12
    np.testing.assert_equal(weights_of(tmp_path), weights_of(trained.folder))


def test_a_first_stage_that_does_not_fit_is_refused(trained, tmp_path):
    changes = [("first_stage_from", str(trained.folder)), ("view.pixel", "0.2")]
    with pytest.raises(UserError, match=r"config\.view\.pixel is 0\.15 there"):
        train_and_evaluate(recipes.overridden(trained.config, changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_train_plus_val_with_a_scan_that_has_no_object(scannet_root, tmp_path, capsys):
    (scannet_root / "scans/scene0002_00/scene0002_00.aggregation.json").write_text(
        '{"segGroups": []}'
    )
    config = samples.tiny_config(scannet_root, **{"data.train_split": "train+val"})
    metrics = train_and_evaluate(config, tmp_path / "run")
    assert len(Run.open(tmp_path / "run").train_scans) == 3
    assert metrics["scannet"]["ap"] is None
    assert "not a held-out score" in capsys.readouterr().err
    assert all(np.isfinite(array).all() for array in weights_of(tmp_path / "run").values())


def test_a_loss_that_is_not_finite_stops_the_run(trained, tmp_path, refusal):
    flags = *samples.tiny_flags(trained.config.data.root), "--config.unet.learning_rate=1e30"
    assert "step 2 of unet, because the loss is not finite" in refusal(
        *flags, f"--workdir={tmp_path}"
    )
    assert not list(tmp_path.glob("checkpoints/unet/*"))
    assert not (tmp_path / "weights").exists()


def test_another_configs_run_is_left_alone(trained, refusal):
    before = samples.snapshot(trained.folder)
    flags = *samples.tiny_flags(trained.config.data.root), f"--workdir={trained.folder}"
    assert "config.seed is 0 there and 1 here" in refusal(*flags, "--config.seed=1")
    assert "another config" in refusal("--config=demo", flags[-1])
    assert samples.snapshot(trained.folder) == before


def test_moved_data_resumes_but_other_data_does_not(trained, scannet_root, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "run")
    train_and_evaluate(samples.tiny_config(scannet_root, **{"monitor.log_every": "5"}), folder)
    assert Run.open(folder).config.data.root == str(scannet_root)
    (scannet_root / "scannetv2_train.txt").write_text("scene0000_00")
    with pytest.raises(UserError, match="other training scans"):
        train_and_evaluate(samples.tiny_config(scannet_root), folder)


def test_a_folder_with_other_results_is_left_alone(tmp_path, refusal):
    (tmp_path / "metrics.json").write_text("mine")
    assert "metrics.json would be overwritten" in refusal("--config=demo", f"--workdir={tmp_path}")
    assert samples.snapshot(tmp_path) == {tmp_path / "metrics.json": b"mine"}


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the hint is for CPUs")
def test_a_full_recipe_on_a_cpu_points_to_the_small_one(
    scannet_root, tmp_path, monkeypatch, capsys
):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bevis_jax.training.train.train_stage", stop)
    flags = ["--config=configs/scannet.py", f"--config.data.root={scannet_root}"]
    assert main([*flags, f"--workdir={tmp_path / 'run'}"]) == 130
    assert "scannet:small" in capsys.readouterr().err
