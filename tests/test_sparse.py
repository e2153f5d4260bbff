import dataclasses
import functools
import json
import shutil

import jax
import numpy as np
import optax
import pytest
from flax import traverse_util

from bevis_jax import devices, recipes
from bevis_jax.config import with_fields
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.geometry import octree
from bevis_jax.geometry.frame import canonical
from bevis_jax.geometry.padding import pad
from bevis_jax.grouping.suppression import suppress_duplicates
from bevis_jax.main import main
from bevis_jax.methods import sparse
from bevis_jax.methods.sparse.inference import capacities_for
from bevis_jax.prediction import Segmenter
from bevis_jax.rooms.generator import CLASSES
from bevis_jax.runs import Run
from bevis_jax.scene import Outputs, Proposals, Scene
from bevis_jax.training import steps
from bevis_jax.training.batches import batch_maker
from bevis_jax.training.train import train, train_and_evaluate
from tests import samples

STATISTICS = Statistics(*[(1,) * len(CLASSES)] * 3, ground_area=1.0)


def tiny(recipe="scannet_sparse:small", **changes):
    fields = samples.TINY_SPARSE | {name: str(value) for name, value in changes.items()}
    return recipes.overridden(recipes.load_config(recipe), list(fields.items()))


def prepared(config, *names):
    thinned = (canonical(samples.room(name), config.data.voxel)[0] for name in names)
    return [sparse.prepare_scene(config, scene) for scene in thinned]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse")
    root = samples.write_scannet(folder / "scannet")
    config = tiny(**{"data.root": root, "data.val_split": "train", "sparse.steps": 250})
    train_and_evaluate(config, folder / "run")
    return Run.open(folder / "run")


def test_it_learns_classes_and_objects(fitted):
    metrics = json.loads((fitted.folder / "metrics.json").read_text())
    assert metrics["semantic"]["accuracy"] > 0.8
    assert metrics["class_agnostic"]["ap25"] > 0.4


@pytest.mark.parametrize("kind", ["one point", "repeated", "line", "plane", "no colour"])
def test_every_point_of_an_odd_cloud_gets_a_class(fitted, kind):
    rng = np.random.default_rng(0)
    xyz = {
        "one point": np.zeros((1, 3)),
        "repeated": np.ones((50, 3)),
        "line": rng.random((300, 3)) * [3, 0, 0],
        "plane": rng.random((3000, 3)) * [3, 3, 0],
        "no colour": samples.room().xyz,
    }[kind]
    # A run on a data set's own segments must still take a scan that has none.
    run = dataclasses.replace(
        fitted, config=with_fields(fitted.config, {"superpoints.kind": "given"})
    )
    result = Segmenter(run.method(), run.weights(), run.config)(Scene(xyz)).segmentation
    assert result.semantic.shape == (len(xyz),)
    assert (result.semantic >= 0).all()
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize(
    "field",
    ["superpoints.kind=given", "superpoints.kind=voxels", "refine=joint", "grouping.views=8"],
)
def test_other_segments_and_the_crf_need_no_new_training(fitted, tmp_path, field):
    assert (
        main(["eval", f"--workdir={fitted.folder}", f"--out={tmp_path}", f"--config.{field}"]) == 0
    )
    assert json.loads((tmp_path / "metrics.json").read_text())["semantic"]["accuracy"] > 0.6


def test_given_segments_are_required_to_be_there():
    with pytest.raises(ValueError, match="bring their segments"):
        prepared(tiny(**{"superpoints.kind": "given"}), "a")


@pytest.mark.parametrize("mixing", [0, 1])
@pytest.mark.parametrize(("voxels", "tokens"), [(400, 512), (4096, 30), (30_000, 2048)])
def test_examples_fit_their_shapes_and_their_labels_agree(mixing, voxels, tokens):
    config = tiny(
        **{
            "augment.mixing": mixing,
            "augment.pasting": 3,
            "sparse.voxels": voxels,
            "sparse.tokens": tokens,
        }
    )
    stage = sparse.build(config, CLASSES, STATISTICS).stages[0]
    scenes = prepared(config, "a", "b")
    for seed in range(4):
        example = stage.draw(scenes, np.random.default_rng(seed))
        real = example["token"] >= 0
        assert example["neighbours/0"].shape == (voxels, 27)
        assert np.array_equal(example["neighbours/0"][:, 13] >= 0, real)
        assert real.sum() > 20
        assert example["seeds"].max() <= example["token"].max() < tokens
        assert (
            np.mean(example["token_class"][example["token"]][real] == example["semantic"][real])
            > 0.6
        )
        assert np.array_equal(
            example["in_object"][real], CLASSES.is_object[example["semantic"][real]]
        )
        centres = (example["positions"] + example["offsets"])[example["in_object"]]
        assert len(np.unique(centres.round(1), axis=0)) <= max(len(centres) / 3, 8)


def test_padding_changes_no_loss_gradient_or_statistic():
    config = tiny()
    stage = sparse.build(config, CLASSES, STATISTICS).stages[0]
    stage = dataclasses.replace(stage, optimizer=optax.sgd(1.0))
    batch = batch_maker(stage, prepared(config, "a"), 0)(0)
    roomier = {
        name: pad(array, [len(array), array.shape[1] + 40], -1 if array.dtype.kind == "i" else 5)
        for name, array in batch.items()
    }
    roomier["seeds"], roomier["in_object"] = (
        batch["seeds"],
        roomier["in_object"] & (roomier["token"] >= 0),
    )
    state = steps.initial_state(stage, 0, {}, batch)
    update = devices.over_batch(functools.partial(steps.update, stage), stage.batch_size)
    with jax.default_matmul_precision("highest"):
        results = [jax.tree.leaves(update(state, {}, given)) for given in (batch, roomier)]
    for a, b in zip(*results, strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4, rtol=1e-4)


def test_duplicates_vote_and_a_runner_up_class_ranks_lower():
    masks = np.array(
        [[1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 0, 0], [1, 1, 1, 0, 0, 0], [0, 0, 0, 0, 1, 0]]
    )
    probabilities = np.array([[0, 0.7, 0.3]] * 3 + [[0, 0, 1]])
    segment = np.arange(12) // 2
    proposals = Proposals(segment, masks * 1.0, probabilities, np.array([0.8, 0.9, 0.8, 0.5]))
    outputs = Outputs(np.arange(12), np.tile([0.9, 0.05, 0.05], (12, 1)), proposals=proposals)
    result = suppress_duplicates(outputs, np.array([False, True, True]), 0.5)
    ranked = np.argsort(-result.scores)
    assert result.classes[ranked].tolist() == [1, 2, 2]
    assert [sorted(result.points_of(int(m))) for m in ranked] == [[*range(6)], [8, 9], [*range(6)]]
    assert result.semantic.tolist() == [1] * 6 + [0, 0, 2, 2, 0, 0]


@pytest.mark.parametrize("seed", range(4))
def test_suppression_equals_a_loop_over_points(seed):
    rng = np.random.default_rng(seed)
    objects = rng.random((5, 40)) < 0.25 * (seed > 0)  # At first, no mask holds anything.
    soft = 0.6 * objects[rng.integers(5, size=30)] + rng.uniform(-0.2, 0.45 + seed / 30, (30, 40))
    segment, quality = rng.integers(40, size=300), rng.uniform(0.5, 1, 30)
    proposals = Proposals(segment, soft, np.ones((30, 1)), quality)
    outputs = Outputs(np.arange(300), np.ones((300, 1)), proposals=proposals)
    result = suppress_duplicates(outputs, np.array([True]), 0.5)

    def iou(a, b):
        return (a & b).sum() / max((a | b).sum(), 1)

    masks, leaders, voted, scores = soft[:, segment] > 0.5, [], [], []
    for mask in masks[np.argsort(-quality)]:
        if mask.any() and all(iou(mask, leader) <= 0.5 for leader in leaders):
            leaders.append(mask)
            ious = np.array([iou(mask, other) for other in masks])
            votes = ious * (ious > 0.5) * quality
            mean = np.average(soft[:, segment], 0, votes) > 0.5
            repeated = max((iou(mean, better) for better in voted), default=0)
            voted.append(mean)
            scores.append(np.average(quality, 0, votes) * (1 - repeated) * mean.any())
    kept = np.array(scores) > 0.01
    assert kept.any() == (seed > 0)
    assert np.array_equal(result.masks.toarray(), np.reshape(voted, (-1, 300))[kept])
    np.testing.assert_allclose(result.scores, np.array(scores)[kept], atol=1e-5)


@pytest.mark.parametrize("spacing", [1, 2, 4, 16])
def test_capacities_suffice_and_waste_little_on_sparse_points(spacing):
    cells = np.indices((200, 200, 1)).reshape(3, -1).T * spacing
    codes = octree.voxelise(cells + 0.5, 1.0).codes
    sizes = capacities_for(codes, 5)
    assert np.all(np.greater_equal(sizes, octree.level_sizes(codes, 5)))
    assert max(sizes) <= 3 * len(codes)


def test_worker_processes_give_the_same_weights(scannet_root, tmp_path):
    runs = [
        train(tiny(**{"data.root": scannet_root, "data.workers": n}), tmp_path / str(n))[0]
        for n in (1, 0)
    ]
    for a, b in zip(*(jax.tree.leaves(run.weights()) for run in runs), strict=True):
        np.testing.assert_allclose(a, b, atol=0 if devices.on_cpu() else 1e-2)


def test_fine_tuning_takes_the_network_and_matches_classes_by_name(fitted, tmp_path):
    parent = shutil.copytree(fitted.folder, tmp_path / "parent")
    recipe = tmp_path / "rooms.py"
    recipe.write_text(
        "from bevis_jax.config import defaults\n"
        "def get_config():\n    return defaults('sparse', 'rooms', 'small')\n"
    )
    fields = {"init_from": parent, "network.widths": "(4, 4)", "sparse.learning_rate": 1e-12}
    config = tiny(str(recipe), **fields, **{"data.train_rooms": 1, "data.val_rooms": 1})
    run = train(config, tmp_path / "run")[0]
    assert run.config.network == fitted.config.network
    assert set(fitted.train_scans) < set(run.train_scans)
    new, old = (traverse_util.flatten_dict(r.variables("sparse")["params"]) for r in (run, fitted))
    shared = [name for name in CLASSES.names if name != "ceiling"]
    here, there = ([r.classes.index(name) for name in shared] for r in (run, fitted))
    heads = [key for key in new if new[key].shape != old[key].shape]
    assert len(heads) == 4
    for key in new:
        columns = (here, there) if key in heads else (slice(None),) * 2
        np.testing.assert_allclose(new[key][..., columns[0]], old[key][..., columns[1]], atol=1e-6)

    shutil.rmtree(parent)
    assert train(config, tmp_path / "run")[0].has_finished("sparse")


def test_fine_tuning_refuses_another_method(trained, scannet_root, tmp_path, refusal):
    flags = samples.tiny_flags(scannet_root, "scannet_sparse")
    message = refusal(*flags, f"--config.init_from={trained.folder}", f"--workdir={tmp_path / 'r'}")
    assert "a run of bevis, not of sparse" in message
    assert not (tmp_path / "r").exists()


def test_the_full_backbone_has_about_eleven_million_parameters():
    config = recipes.overridden(recipes.load_config("scannet_sparse"), [("sparse.voxels", "512")])
    stage = sparse.build(config, CLASSES, STATISTICS).stages[0]
    stage = dataclasses.replace(stage, batch_size=1)
    shapes = steps.variable_shapes({}, batch_maker(stage, prepared(tiny(), "a"), 0)(0), stage)
    assert 10e6 < sum(x.size for x in jax.tree.leaves(shapes["params"]["backbone"])) < 12e6


def test_scannet200_refines_the_twenty_classes(real_data, export_root, refusal):
    def scan(classes):
        config = tiny(**{"data.root": real_data / "scannet-raw", "data.classes": classes})
        source = open_source(config)
        labels = Split(config, source, "val", source.classes)[0].semantic
        return source.classes, np.array([*source.classes.names, ""])[labels]

    (_, coarse), (classes, fine) = scan(20), scan(200)
    assert (len(set(classes.names)), len(classes.objects)) == (200, 198)
    assert classes.benchmark_ids[classes.index("mattress")] == 1191
    assert set(coarse[fine == "couch"]) == {"sofa"}
    assert set(coarse[fine == "bicycle"]) == {""}
    flags = samples.tiny_flags(export_root, "scannet_sparse")
    assert "as shipped" in refusal("prepare", *flags, "--config.data.classes=200")
