"""What can be known without an accelerator: its programs lower, and their mathematics is right."""

import importlib
import pkgutil
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import bevis_jax
from benchmarks import memory
from bevis_jax import recipes
from bevis_jax.config import with_fields
from bevis_jax.prediction import Segmenter
from tests import test_stored_formats

pytestmark = pytest.mark.slow

PLATFORMS = ("tpu", "cuda")
NETWORKS = {
    "bevis": {"embed_views", "_propagate"},
    "jsis3d": {"_network"},
    "sparse": {"_encode", "_decode"},
}


@pytest.fixture(autouse=True, scope="module")
def accelerator():
    jax.clear_caches()
    with memory.as_on_an_accelerator():
        yield
    jax.clear_caches()


def lowered(function, *arguments, **options):
    exported = jax.export.export(function, platforms=PLATFORMS)(*arguments, **options)
    assert exported.platforms == PLATFORMS
    return exported


@pytest.fixture
def programs(monkeypatch):
    """Lowers each jitted function when it is first called. The networks then answer with ones."""
    found = {}

    def watched(name, function):
        def call(*arguments, **options):
            if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(arguments)):
                return function(*arguments, **options)
            if name not in found:
                found[name] = lowered(function, *arguments, **options).mlir_module()
            if not any(name in names for names in NETWORKS.values()):
                return function(*arguments, **options)
            shapes = function.eval_shape(*arguments, **options)
            return jax.tree.map(lambda x: np.ones(x.shape, x.dtype), shapes)

        return call

    for package in ("methods", "grouping", "refinement"):
        paths = importlib.import_module(f"bevis_jax.{package}").__path__
        for entry in pkgutil.walk_packages(paths, f"bevis_jax.{package}."):
            module = importlib.import_module(entry.name)
            for name, value in list(vars(module).items()):
                if isinstance(value, jax.stages.Wrapped):
                    monkeypatch.setattr(module, name, watched(name, value))
    return found


@pytest.mark.parametrize("recipe", memory.FULL_SIZE)
def test_every_full_size_step_lowers(recipe, programs):
    config, method, scene = memory.built(recipe, precision="bfloat16")
    weights = {}
    for stage, step, arguments in memory.training_steps(config, method, scene):
        exported = lowered(step, *arguments)
        assert "bf16" in exported.mlir_module()
        assert "bfloat16" not in {result.dtype.name for result in exported.out_avals}
        variables = arguments[0]["variables"]
        weights[stage.name] = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), variables)
    corner = scene.take(np.flatnonzero(scene.xyz[:, 1] < 1))
    Segmenter(method, weights, with_fields(config, {"refine": "joint"}))(corner)
    assert NETWORKS[config.method] <= set(programs)
    if config.method != "sparse":
        assert {"_sums", "_gaussian_sums", "_update"} <= set(programs)


def test_every_full_size_config_is_covered_and_states_its_memory():
    paths = Path(bevis_jax.__file__).parents[1].glob("configs/[!_]*.py")
    full = [path for path in paths if recipes.load_config(str(path)).size == "full"]
    assert {path.stem for path in full} == set(memory.FULL_SIZE)
    assert all(re.search(r"\d GB", path.read_text()) for path in full)


@pytest.mark.parametrize("method", NETWORKS)
def test_the_forms_for_an_accelerator_predict_the_same(method):
    test_stored_formats.test_a_run_predicts_what_it_did(method)
