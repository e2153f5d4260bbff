import pytest

from bevis_jax import recipes
from bevis_jax.main import main
from bevis_jax.runs import Run
from bevis_jax.training.sweep import grid_of
from tests import samples


def test_a_grid_is_every_combination():
    axes = ["unet.widths=(8, 16),(4,8,12)", "config.unet.learning_rate=1e-3, 0.001,3e-4"]
    runs = grid_of(recipes.load_config("demo"), axes).values()
    assert [(run.unet.widths, run.unet.learning_rate) for run in runs] == [
        (widths, rate) for widths in ((8, 16), (4, 8, 12)) for rate in (1e-3, 3e-4)
    ]


def test_a_value_cannot_name_a_folder_elsewhere():
    names = grid_of(recipes.load_config("demo"), ["first_stage_from=../a,../../a,.._a"])
    assert len(names) == 3
    assert not any("/" in name for name in names)


def test_parts_of_a_sweep_add_up_and_finished_runs_are_not_touched(trained, tmp_path, capsys):
    flags = samples.tiny_flags(trained.config.data.root)
    command = ["sweep", *flags, "--grid=seed=0,1", f"--workdir={tmp_path}"]
    assert main([*command, "--part=2/2"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["seed=1"]
    before = samples.snapshot(tmp_path / "seed=1")
    capsys.readouterr()
    assert main(command) == 0
    assert samples.snapshot(tmp_path / "seed=1") == before
    assert [Run.open(tmp_path / f"seed={n}").config.seed for n in (0, 1)] == [0, 1]
    assert "config.seed 0 1" in " ".join(capsys.readouterr().out.split())
    assert main([*command, "--config.unet.steps=9"]) == 1


def test_a_run_that_diverges_does_not_stop_the_others(trained, tmp_path, refusal):
    flags = *samples.tiny_flags(trained.config.data.root), f"--workdir={tmp_path}"
    message = refusal("sweep", *flags, "--grid=unet.learning_rate=1e30,1e-3")
    assert "diverged: unet.learning_rate=1e+30" in message
    assert (tmp_path / "unet.learning_rate=0.001/metrics.json").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--grid=sead=1,2"], "Did you mean config.seed?"),
        (["--grid=seed=1,x"], "takes a value like"),
        (["--grid=seed=1,-1"], "must be zero or more"),
        (["--grid=seed"], "each field once"),
        (["--grid=seed=1", "--grid=seed=2"], "each field once"),
        (["--grid=monitor.log_every=1,2"], "changes no result"),
        (["--grid=seed=1", "--part=0/2"], "I from 1 to N"),
        ([f"--grid=seed={','.join(map(str, range(1001)))}"], "1000 runs at most"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(tmp_path, refusal, flags, cause):
    assert cause in refusal("sweep", "--config=demo", f"--workdir={tmp_path}", *flags)
    assert not list(tmp_path.iterdir())
