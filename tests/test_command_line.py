import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bevis_jax import config as configs
from bevis_jax import recipes
from bevis_jax.errors import UserError

CONFIGS = Path(__file__).parents[1] / "configs"


def test_without_data_it_explains_and_creates_nothing(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "bevis_jax.main", f"--config={CONFIGS / 'scannet.py'}"],
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    for words in ("agreement", "_vh_clean_2.ply", ".aggregation.json", "--config=demo"):
        assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_help_does_not_wait_for_jax():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bevis_jax.main", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "score" in result.stdout
    assert "| jax" not in result.stderr


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--config.unet.stepz=3", "Did you mean config.unet.steps?"),
        ("--config.unet=3", "no field config.unet"),
        ("--config.unet.steps=many", "(int), not 'many'"),
        ("--config.unet.steps=0", "must be positive"),
        ("--config.unet.learning_rate=nan", "must be positive"),
        ("--config.unet.widths=(8, 0)", "positive integers"),
        ("--config.view.crop=50", "multiple of"),
        ("--config.grouping.class_split=perhaps", "bool"),
        ("--config.method=jsis3d", "another --config"),
        ("--config.data.source=s3dis", "another --config"),
        ("--config.size=small", "scannet:small"),
        ("--config.data.root=scans", "generates its rooms"),
        ("--config.data.train_split=training", "no 'training' scans"),
        ("--config.refine=crf", "one of none, released, joint"),
        ("--config.crf.size_weight=-1", "zero or more"),
        ("--config.seed", "needs a value"),
        ("--config=scanet", "built in: demo, "),
        ("--config=elsewhere/demo.py", "no config file"),
        ("--config=scannet:tiny", "there are full and small"),
        ("--config=demo:small", "takes no size"),
        ("--workdir=s3://bucket/run", "URL"),
    ],
)
def test_mistakes_are_named_and_create_nothing(flag, cause, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal("--config=demo", flag)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", ["", ":small"])
@pytest.mark.parametrize("name", sorted(path.stem for path in CONFIGS.glob("s*.py")))
def test_each_recipe_says_how_to_get_its_data(name, size, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    message = refusal(f"--config={name}{size}")
    assert "--config.data.root=DIR" in message
    demo = recipes.load_config(message.split("--config=")[-1].strip())
    assert demo.method == recipes.load_config(name).method
    assert not list(tmp_path.iterdir())


def test_a_method_that_does_not_exist():
    with pytest.raises(UserError, match="cannot be imported"):
        configs.defaults("nothing", "rooms")


def test_a_mistyped_field_in_a_config_file(tmp_path, refusal):
    text = (CONFIGS / "demo.py").read_text().replace("config.data.voxel", "config.data.voxle")
    (tmp_path / "mine.py").write_text(text)
    assert "Did you mean config.data.voxel?" in refusal(f"--config={tmp_path / 'mine.py'}")


@pytest.mark.parametrize(
    ("recipe", "folder"),
    [("demo", "demo"), ("configs/scannet.py", "scannet"), ("scannet:small", "scannet_small")],
)
def test_recipes_are_valid_and_survive_being_stored(recipe, folder):
    config = recipes.load_config(recipe)
    configs.check(config)
    assert configs.from_plain(json.loads(json.dumps(config.to_dict()))) == config
    assert recipes.default_workdir(recipe) == Path("runs", folder)
