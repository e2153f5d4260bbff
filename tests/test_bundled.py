import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import bevis_jax
from benchmarks import bundled as figures
from bevis_jax import config as configs
from bevis_jax import recipes
from bevis_jax.interiors.generator import generate_interior
from bevis_jax.main import main
from bevis_jax.runs import BUNDLED, Run
from tests import scan_files

README = Path(__file__).parents[1] / "README.md"


def test_the_readme_command_finds_the_furniture(tmp_path, monkeypatch):
    command = re.search(r"^bevis-jax predict .*", README.read_text(), re.MULTILINE)[0]
    room = generate_interior(np.random.default_rng(1), kind="bedroom")
    monkeypatch.chdir(tmp_path)
    scan_files.save(Path("room.ply"), room.replace(semantic=None, instance=None))
    assert main(shlex.split(command, comments=True)[1:]) == 0
    objects = json.loads(Path("room.segmented.json").read_text())["objects"]
    assert "bed" in {entry["class"] for entry in objects}
    assert (
        np.mean(bevis_jax.read_scene("room.segmented.ply").field("semantic") == room.semantic) > 0.7
    )


def test_it_is_small_and_is_its_recipe_trained_on_generated_rooms():
    run = Run.open(BUNDLED)
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 10_000_000
    changed = configs.differences(run.config, recipes.load_config("rooms_sparse"))
    incidental = configs.INCIDENTAL_FIELDS
    assert [field for field in changed if not configs.is_within(field, incidental)] == []
    assert run.config.data.source == "interiors"
    assert not run.config.init_from


@pytest.mark.parametrize("colour", [True, False])
def test_it_segments_real_rooms(real_data, colour):
    run = Run.open(BUNDLED)
    scans = figures.scans(real_data, run, "train")
    scores = figures.scored(run, (s if colour else s.replace(rgb=None) for s in scans)).scores()
    assert scores["scannet"]["ap50"] >= 0.3
    assert scores["scannet"]["ap25"] >= 0.5
    assert scores["semantic"]["miou"] >= 0.35
