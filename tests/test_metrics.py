import dataclasses
import json

import numpy as np
import pytest
from sklearn import metrics as oracle

from benchmarks.peers import scannet_ap as plain
from bevis_jax.config import flatten
from bevis_jax.formats.scannet import CLASS_OF_NYU40, CLASSES
from bevis_jax.main import main
from bevis_jax.metrics.coverage import coverage
from bevis_jax.metrics.overlaps import Overlaps
from bevis_jax.metrics.scannet_ap import class_agnostic_ap, ranked_ap, scannet_ap
from bevis_jax.metrics.semantic import confusion, semantic_scores
from bevis_jax.metrics.sgpn_ap import sgpn_ap
from bevis_jax.scene import Classes
from tests.samples import segmentation, write_predictions

TRUTH = np.repeat([5001, 5002, 7003, 1004, 0], 200)
A, B, TABLE, WALL = (0, 200), (200, 400), (400, 600), (600, 800)


def class_indices(nyu40):
    return np.array([CLASSES.index(CLASS_OF_NYU40.get(i)) for i in range(41)])[nyu40]


def overlaps(truth, masks, labels, scores):
    prediction = segmentation(masks, class_indices(labels), scores)
    return Overlaps.between(prediction, class_indices(truth // 1000), truth % 1000)


def chairs(predictions, truth=TRUTH):
    vertex = np.arange(len(truth))
    masks = np.reshape(
        [(a <= vertex) & (vertex < b) for (a, b), _ in predictions], (-1, len(truth))
    )
    return overlaps(truth, masks, [5] * len(masks), [score for _, score in predictions])


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ([(A, 0.9), (B, 0.8)], (1, 1, 1)),
        ([(A, 0.9)], (0.5, 0.5, 0.5)),
        ([(A, 0.9), (TABLE, 0.8), (B, 0.7)], (0.791667,) * 3),
        ([(TABLE, 0.9), (A, 0.8), (B, 0.7)], (0.416667,) * 3),
        ([(A, 1.0), (TABLE, 1.0), (B, 1.0)], (0.833333,) * 3),
        ([(WALL, 0.9), (A, 0.8), (B, 0.7)], (1, 1, 1)),
        ([((0, 100), 0.9), (B, 0.8)], (0.125, 0.125, 1)),
        ([((0, 150), 0.9), (B, 0.8)], (0.611111, 1, 1)),
        ([((0, 400), 0.9)], (0, 0, 0.5)),
        ([(WALL, 0.9)], (0, 0, 0)),  # The benchmark's script crashes on this one.
        ([], (0, 0, 0)),
        ([((400, 499), 0.9), (A, 0.8), (B, 0.7)], (1, 1, 1)),
        ([(A, 0.7), (A, 0.9), (B, 0.5)], (0.791667,) * 3),
    ],
)
def test_the_benchmarks_checks(predictions, expected):
    scores = scannet_ap([chairs(predictions)], CLASSES)
    assert tuple(scores["per_class"]["chair"].values()) == pytest.approx(expected, abs=1e-6)
    assert scores["per_class"]["table"]["ap"] == 0
    assert scores["per_class"]["bed"]["ap"] is None
    assert scores["ap50"] == pytest.approx(expected[1] / 2, abs=1e-6)


def test_small_objects_need_not_be_found_and_cost_nothing():
    truth = np.repeat([5001, 5002, 5003], [200, 99, 99])
    assert scannet_ap([chairs([((200, 398), 0.9), (A, 0.5)], truth)], CLASSES)["ap"] == 1


def test_a_scene_without_objects_has_no_ap():
    assert scannet_ap([chairs([(A, 0.5)], np.zeros(300, int))], CLASSES)["ap"] is None


@pytest.mark.parametrize("through", ["function", "command"])
def test_real_predictions_score_as_in_the_benchmarks_script(real_data, through, tmp_path, capsys):
    arrays = np.load(real_data / "oracles/scannet_ap.npz")
    scans = {
        name: [arrays[f"{name}/{key}"] for key in ("truth", "masks", "labels", "scores")]
        for name in {key.split("/")[0] for key in arrays}
    }
    if through == "function":
        scores = scannet_ap([overlaps(*scan) for scan in scans.values()], CLASSES)
    else:
        for name, (truth, *prediction) in scans.items():
            np.savetxt(tmp_path / f"{name}.txt", truth, "%d")
            write_predictions(tmp_path / "predictions", name, *prediction)
        assert main(["score", f"--truth={tmp_path}", f"--predictions={tmp_path}/predictions"]) == 0
        scores = json.loads(capsys.readouterr().out)
    expected = json.loads((real_data / "oracles/scannet_ap.json").read_text())
    expected = flatten({**expected["mean"], "per_class": expected["per_class"]})
    assert flatten(scores) == pytest.approx(expected, abs=1e-6)


def tangled_scan(rng):
    """Objects around the size limit, and masks that span several, with tied scores."""
    ids = 1000 * rng.choice([0, 1, 5, 5, 5, 7], 12) + np.arange(12)
    truth = np.repeat(ids, rng.choice([60, 99, 100, 150, 200], 12))
    starts, vertex = rng.integers(len(truth), size=(30, 1)), np.arange(len(truth))
    masks = (starts <= vertex) & (vertex < starts + rng.integers(50, 450, (30, 1)))
    return truth, masks, rng.choice([1, 5, 5, 5, 7], 30), rng.integers(8, size=30) / 8


@pytest.mark.parametrize("seed", range(20))
def test_ap_equals_that_of_a_plain_evaluator(seed):
    rng = np.random.default_rng(seed)
    scans = [tangled_scan(rng) for _ in range(3)]
    scores = scannet_ap([overlaps(*scan) for scan in scans], CLASSES)["per_class"]["chair"]
    compared = [plain.compare(*scan, [5, 7]) for scan in scans]
    *strict, lenient = (plain.average_precision(compared, 5, t) for t in plain.THRESHOLDS)
    assert list(scores.values()) == pytest.approx([np.mean(strict), strict[0], lenient])


@pytest.mark.parametrize("ids", [[0, 1, 4], [0, 1, 2**31 - 1]], ids=str)
def test_overlaps_are_counted_whatever_the_ids(ids):
    rng = np.random.default_rng(0)
    semantic, said = rng.integers(-1, 3, (2, 400))
    instance = rng.choice([-1, *ids], 400)
    masks = rng.random((4, 400)) < [[0.5], [0], [1], [0]]
    prediction = dataclasses.replace(segmentation(masks, [0] * 4, [1] * 4), semantic=said)
    counted = Overlaps.between(prediction, semantic, instance)
    objects = np.array([(semantic == c) & (instance == i) for c in range(3) for i in ids])
    assert counted.true_classes.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    found = zip(counted.true_sizes, counted.true_classes_as_predicted, *counted.shared, strict=True)
    votes = [np.bincount(said[inside & (said >= 0)]).argmax() for inside in objects]
    expected = zip(objects.sum(axis=1), votes, *(masks @ objects.T.astype(int)), strict=True)
    assert list(found) == list(expected)


def test_semantic_scores_equal_scikit_learn():
    truth, predicted = np.random.default_rng(0).integers(-1, [[3], [4]], (2, 500))
    scores = semantic_scores(confusion(truth, predicted, 4), Classes(tuple("abcd"), ()))
    pair = truth[truth >= 0], predicted[truth >= 0]
    assert scores["accuracy"] == pytest.approx(oracle.accuracy_score(*pair))
    assert scores["miou"] == pytest.approx(
        oracle.jaccard_score(*pair, labels=[0, 1, 2], average="macro")
    )
    recall = oracle.recall_score(*pair, labels=[1], average="macro")
    assert scores["per_class"]["b"]["accuracy"] == pytest.approx(recall)
    assert scores["per_class"]["d"] == {"iou": None, "accuracy": None}


def test_coverage_averages_scenes_then_classes():
    first = chairs([((0, 50), 1), ((100, 400), 1)], np.repeat([5001, 5002], [100, 300]))
    second = chairs([((0, 200), 1), ((200, 300), 1)], np.repeat([5001, 7001], [200, 100]))
    expected = {"mean": (0.75 + 1) / 2 / 2, "weighted": (0.875 + 1) / 2 / 2}
    scores = coverage([first, second], CLASSES)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_precision_and_recall_count_both_halves_and_filter_by_size():
    scene = chairs([((0, 100), 1), ((100, 200), 1), (TABLE, 1), ((200, 250), 1)])
    chair = coverage([scene], CLASSES)["per_class"]["chair"]
    assert (chair["precision"], chair["recall"]) == (0.5, 1)
    prediction = segmentation([np.arange(1000) < n for n in (50, 51)], [4, 4], [1, 1])
    filtered = Overlaps.between(prediction, np.full(1000, 4), TRUTH, np.full(20, 200.0))
    assert filtered.is_large.tolist() == [False, True]


def sgpn_scene(true_instances, hits, predicted_class=0):
    """Ten points an instance, and a last ten that belong to none."""
    truth = np.repeat([*range(true_instances), -1], 10)
    found = iter(range(true_instances))
    masks = [truth == (next(found) if hit else -1) for hit in hits]
    prediction = segmentation(masks, [predicted_class] * len(hits), np.arange(len(hits)))
    prediction = dataclasses.replace(prediction, semantic=np.full(len(truth), predicted_class))
    return Overlaps.between(prediction, np.zeros(len(truth), int), truth)


@pytest.mark.parametrize(
    ("true_instances", "hits", "expected"),
    [
        (2, [1], 0.6),
        (2, [1, 0, 1], 0.866667),
        (2, [0, 1, 1], 0.666667),
        (2, [1, 1, 0], 1),
        (100, [1], 0.1),
        (10, [1, 1, 1], 0.3),
    ],
)
def test_sgpns_checks(true_instances, hits, expected):
    scores = sgpn_ap([sgpn_scene(true_instances, hits)], Classes(("a", "b"), ()))
    assert [scores[key] for key in ("ap25", "ap50", "ap75")] == pytest.approx([expected] * 3, 1e-5)


def test_sgpn_takes_the_true_class_from_the_prediction():
    scores = sgpn_ap([sgpn_scene(2, [1, 1], predicted_class=1)], Classes(("a", "b"), ()))
    assert (scores["per_class"]["a"]["ap50"], scores["per_class"]["b"]["ap50"]) == (0, 1)


def test_walls_count_when_ranked_and_classes_do_not_when_agnostic():
    masks = [i == TRUTH for i in (5001, 5002, 7003, 1004)]
    scene = overlaps(TRUTH, masks, [7, 1, 5, 1], [0.9, 0.8, 0.7, 0.95])
    assert scannet_ap([scene], CLASSES)["ap50"] == 0
    assert class_agnostic_ap([scene], CLASSES)["ap50"] == 1
    assert ranked_ap([scene], CLASSES)["ap50"] == pytest.approx(1 / 3)
