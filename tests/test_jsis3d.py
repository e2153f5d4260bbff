import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from bevis_jax import Scene, recipes
from bevis_jax.config import with_fields
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.formats import s3dis
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.geometry.frame import canonical
from bevis_jax.main import main
from bevis_jax.methods import jsis3d
from bevis_jax.methods.jsis3d import windows
from bevis_jax.metrics.scoreboard import Scoreboard
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run
from bevis_jax.scene import Outputs
from tests import samples

STATISTICS = Statistics((1,) * 20, (1,) * 20, (1,) * 20, ground_area=400.0)


def train(root, folder, *flags):
    assert main([*samples.tiny_flags(root, "scannet_jsis3d"), f"--workdir={folder}", *flags]) == 0
    return Run.open(folder)


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    flags = "--config.mtpnet.steps_per_epoch=100", "--config.mtpnet.optimizer=adam"
    return train(trained.config.data.root, tmp_path_factory.mktemp("jsis3d"), *flags)


def test_the_full_recipe_is_the_papers():
    config = recipes.load_config("s3dis_jsis3d")
    assert (config.refine, config.data.test_area, config.mtpnet.pull) == ("joint", 6, "instance")
    config = with_fields(config, {"mtpnet.weight_decay": 0.0})
    (stage,) = jsis3d.build(config, CLASSES, STATISTICS).stages
    assert stage.steps == 100 * 1600 / 16
    for epoch, rate in ((0, 0.01), (49.9, 0.01), (50, 0.005)):
        state = optax.tree.set(stage.optimizer.init(np.zeros(1)), count=np.int32(100 * epoch))
        assert stage.optimizer.update(np.ones(1), state, np.zeros(1))[0] == pytest.approx(-rate)


def test_window_features_are_the_released_nine():
    scene = Scene(np.array([[0, 0, 0], [1.2, 2, 1], [1.6, 2.5, 2]]), np.full((3, 3), 51, np.uint8))
    found = windows.features(recipes.load_config("scannet_jsis3d"), scene, [np.array([1, 2, -1])])
    expected = [
        [-0.5, -0.5, 1, 0.2, 0.2, 0.2, 0.75, 0.8, 0.5],
        [-0.1, 0, 2, 0.2, 0.2, 0.2, 1, 1, 1],
        [0] * 9,
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_training_lowers_the_loss_terms(run):
    first, *_, last, _validation = run.history("mtpnet")
    for term in ("semantic", "push"):
        assert last[f"train/{term}"] < 0.8 * first[f"train/{term}"]


@pytest.mark.parametrize(
    ("points", "extent"), [(1, (1, 1, 1)), (300, (0.2, 0.2, 2)), (300, (3, 3, 0)), (300, (0, 3, 2))]
)
def test_degenerate_clouds_get_a_label_for_each_point(run, points, extent):
    scene = Scene(np.random.default_rng(0).random((points, 3)) * extent)
    result = Segmenter(run.method(), run.weights(), run.config)(scene).segmentation
    assert result.instance.shape == (points,)
    assert result.instance.min() >= 0
    assert np.isfinite(result.scores).all()


def test_the_released_choices_and_no_embedding_branch(trained, tmp_path):
    options = {
        "mtpnet.embedding_branch": "false",
        "mtpnet.class_weights": "median_frequency",
        "grouping.class_vote": "true",
        "refine": "none",
    }
    run = train(
        trained.config.data.root, tmp_path, *(f"--config.{k}={v}" for k, v in options.items())
    )
    assert "train/pull" not in run.history("mtpnet")[0]
    result = Segmenter(run.method(), run.weights(), run.config)(samples.room()).segmentation
    np.testing.assert_array_equal(result.semantic, result.classes[result.instance])


@pytest.mark.parametrize("which", ["run", "learned"], ids=["jsis3d", "bevis"])
def test_one_command_gives_the_ablation_after_either_method(which, request, tmp_path, capsys):
    folder = request.getfixturevalue(which).folder
    assert main(["ablate", f"--workdir={folder}", f"--out={tmp_path}"]) == 0
    names = capsys.readouterr().out.splitlines()[0].split()[1:]
    assert names == ["none", "released", "unary", "pairwise", "joint"]
    scores = {name: json.loads((tmp_path / name / "metrics.json").read_text()) for name in names}
    assert len({json.dumps([s["coverage"], s["semantic"]]) for s in scores.values()}) == 5
    assert main(["eval", f"--workdir={folder}", "--config.refine=joint", f"--out={tmp_path}"]) == 0
    assert json.loads((tmp_path / "metrics.json").read_text()) == scores["joint"]


def ideal_scores(config, classes, scenes, seed):
    """Windows in a random order, each with true classes and an embedding space of its own."""
    config, rng = with_fields(config, {"refine": "none"}), np.random.default_rng(seed)
    board = Scoreboard(classes)
    for scene in scenes:
        thinned = canonical(scene, config.data.voxel)[0]
        contents = windows.cover(config, thinned)
        members = [contents[i] for i in rng.permutation(len(contents))]
        point = np.concatenate(members)
        frame = np.repeat(np.arange(len(members)), list(map(len, members)))
        centres = rng.normal(0, 3, (len(members), scene.instance.max() + 2, 8)).astype(np.float32)
        probabilities = np.eye(len(classes))[np.maximum(thinned.semantic[point], 0)]
        outputs = Outputs(point, probabilities, centres[frame, thinned.instance[point]], frame)
        method = jsis3d.build(config, classes, STATISTICS)
        ideal = dataclasses.replace(method, infer=lambda *_, outputs=outputs: outputs)
        board.add(scene, Segmenter(ideal, {}, config)(scene).segmentation)
    return board.scores()


@pytest.mark.parametrize(
    ("recipe", "seed"), [("scannet_jsis3d", 0), *(("scannet_jsis3d:small", s) for s in range(3))]
)
def test_ideal_embeddings_give_the_objects_of_real_scans(real_data, recipe, seed):
    config, _, scenes = samples.mini(real_data, recipe)
    ap50 = ideal_scores(config, CLASSES, scenes, seed)["scannet"]["ap50"]
    print("ideal", recipe, ap50)
    assert ap50 >= 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recipe", ["s3dis_jsis3d", "s3dis_jsis3d:small"])
def test_ideal_embeddings_give_the_objects_of_a_real_s3dis_room(real_data, recipe, seed):
    room = canonical(Scene(**np.load(real_data / "s3dis/room.npz")), 0.05)[0]
    scores = ideal_scores(recipes.load_config(recipe), s3dis.CLASSES, [room], seed)["coverage"]
    print("ideal", recipe, scores["recall"], scores["precision"])
    assert min(scores["recall"], scores["precision"]) >= 0.9


def test_a_small_object_in_one_dense_window_stays_whole():
    rng = np.random.default_rng(0)
    instance = np.repeat([0, 1], [20_000, 60])
    xyz = np.vstack([rng.random((20_000, 3)) * [2, 2, 1] + [0, 0, 1], rng.random((60, 3)) * 0.3])
    scene = Scene(xyz, semantic=4 * instance, instance=instance)
    scores = ideal_scores(recipes.load_config("scannet_jsis3d:small"), CLASSES, [scene], 0)
    assert scores["coverage"]["mean"] == 1


def test_a_dense_windows_points_share_the_embedding_space_of_its_sample(run):
    scene = Scene(np.random.default_rng(0).random((500, 3)) * 0.9)
    outputs = run.method().infer(run.weights(), scene)
    assert sorted(outputs.point) == list(range(500))
    sample = outputs.point[None, : run.config.windows.points]
    _, expected = (
        run.method()
        .stages[0]
        .model.apply(
            jax.device_put(run.variables("mtpnet")),
            jnp.asarray(windows.features(run.config, scene, list(sample)))[None],
            jnp.asarray(sample >= 0),
        )
    )
    assert not outputs.frame.any()
    np.testing.assert_allclose(outputs.embeddings[: sample.size], expected[0], atol=1e-2)
