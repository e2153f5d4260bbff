import dataclasses

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from bevis_jax import Scene, refine
from bevis_jax.crf_settings import CrfSettings
from bevis_jax.errors import UserError
from bevis_jax.refinement import joint
from bevis_jax.refinement.gaussian import GaussianKernel
from bevis_jax.refinement.neighbours import Neighbours
from bevis_jax.refinement.released import ReleasedCrf
from bevis_jax.scene import Outputs
from tests import samples

EXACT = CrfSettings(source_spacing=0)


def all_pairs(*features, with_self):
    f = np.hstack(features)
    kernel = np.exp(-cdist(f, f, "sqeuclidean") / 2)
    gain = kernel.sum(axis=1) ** -0.5
    return gain[:, None] * (kernel - (not with_self) * np.eye(len(f))) * gain


def corrupted(labels, share, rng):
    return np.where(rng.random(len(labels)) < share, rng.permutation(labels), labels)


def problem(seed, points=900, extent=1.2, instances=4):
    """Strips of a slab, with noisy colours, normals, classes, embeddings and first labels."""
    rng = np.random.default_rng(seed)
    xyz = rng.random((points, 3)) * [extent, extent, 0.1]
    truth = (xyz[:, 0] / extent * instances).astype(int)

    def around(size, spread, noise):
        return spread * rng.random((instances, size))[truth] + rng.normal(0, noise, (points, size))

    scene = Scene(xyz, (0.4 + around(3, 0.2, 0.02)).clip(0, 1), around(3, 1, 0.2), instance=truth)
    probabilities = softmax(around(3, 3, 1), axis=1).astype(np.float32)
    return scene, probabilities, around(4, 3, 0.5).astype(np.float32), corrupted(truth, 0.3, rng)


@pytest.mark.parametrize("with_self", [True, False])
def test_messages_equal_the_sum_over_all_pairs(with_self):
    scene, values, _, _ = problem(0, points=3000, extent=4)
    colours = scene.colours() / 0.1
    kernel = GaussianKernel(Neighbours(scene.xyz + 5e6, 0.2, 0), colours, with_self=with_self)
    exact = all_pairs(scene.xyz / 0.2, colours, with_self=with_self)
    np.testing.assert_allclose(kernel.messages(values), exact @ values, atol=2e-3)

    labels = np.random.default_rng(0).random((3000, 40)).argsort(axis=1)[:, :3] - 1
    table = np.zeros((3000, 40))
    np.put_along_axis(table, labels, values, axis=1)
    expected = np.take_along_axis(exact @ table, labels, axis=1) * (labels >= 0)
    np.testing.assert_allclose(kernel.messages_for(labels)(values), expected, atol=2e-3)


def test_shared_sources_stay_close_to_the_exact_sum():
    scene, _, _, _ = problem(0, points=5000, extent=1)
    values = np.eye(4, dtype=np.float32)[scene.instance]
    neighbours = Neighbours(scene.xyz, 0.2, 0.05)
    assert (neighbours.mass > 0).mean() < 0.2
    exact = all_pairs(scene.xyz / 0.2, with_self=True) @ values
    found = GaussianKernel(neighbours, with_self=True).messages(values)
    np.testing.assert_allclose(found, exact, atol=0.03)


def all_pairs_joint(scene, outputs, instance, s):
    """Eqs. 6-17 as docs/refinement.md reads them, on a full table of points by instances."""
    count, rows = instance.max() + 1, np.arange(len(outputs.point))
    frame = np.zeros(len(rows)) if outputs.frame is None else outputs.frame
    of_point = np.eye(len(scene))[:, outputs.point]
    of_point /= of_point.sum(axis=1, keepdims=True)
    p, position = of_point @ outputs.probabilities, scene.xyz / s.position_scale
    class_kernel = all_pairs(position, p / s.probability_scale, with_self=False)
    surface = scene.colours() / s.colour_scale, scene.normals / s.normal_scale
    instance_kernel = all_pairs(position, *surface, with_self=False)
    qs, qi = p, np.eye(count)[instance]
    for _ in range(s.iterations):
        cost = np.full((len(rows), count), s.embedding_cap)
        for f in np.unique(frame):
            for i in range(count):
                e = outputs.embeddings[(frame == f) & (qi.argmax(axis=1)[outputs.point] == i)]
                if len(e):
                    variance = e.var(axis=0).mean() + s.embedding_scale**2
                    squared = np.square(outputs.embeddings[frame == f] - e.mean(axis=0)).sum(axis=1)
                    minus_log = squared / variance / 2 + e.shape[1] / 2 * np.log(
                        variance / s.embedding_scale**2
                    )
                    cost[frame == f, i] = np.minimum(minus_log, s.embedding_cap)
        sizes = qi.sum(axis=0) + 1e-6
        log_h = np.log(qi.T @ qs / sizes[:, None] + 1e-6)
        classes = s.class_unary_weight * np.log(p + 1e-6) + s.class_pair_weight * class_kernel @ qs
        instances = -s.embedding_weight * of_point @ cost + s.size_weight * np.log(sizes)
        instances += s.instance_pair_weight * instance_kernel @ qi
        qs, qi = (
            softmax(classes + s.class_coupling_weight * qi @ log_h, axis=1),
            softmax(instances + s.instance_coupling_weight * qs @ log_h.T, axis=1),
        )
    return qs, qi


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_joint_equals_the_all_pairs_version(seed, windows):
    scene, probabilities, embeddings, first = problem(seed)
    outputs = Outputs(np.arange(len(scene)), probabilities, embeddings)
    if windows:  # Two that overlap, with unrelated embedding spaces.
        frame, point = np.nonzero([scene.xyz[:, 0] < 0.7, scene.xyz[:, 0] > 0.4])
        moved = np.where(frame[:, None], 5 - embeddings[point], embeddings[point])
        outputs = Outputs(point, probabilities[point], moved, frame)
    weights = [name for name in vars(EXACT) if name.endswith("_weight")]
    drawn = np.random.default_rng(seed).uniform(0.3, 2, len(weights))
    settings = (
        dataclasses.replace(EXACT, **dict(zip(weights, drawn, strict=True))) if seed else EXACT
    )

    q = joint.mean_field(scene, outputs, first, settings)
    classes, instances = all_pairs_joint(scene, outputs, first, settings)
    assert (q.instance != first).mean() > 0.1
    np.testing.assert_allclose(q.classes, classes, atol=0.01)
    np.testing.assert_allclose(
        q.instances, np.take_along_axis(instances, q.candidates, 1) * (q.candidates >= 0), atol=0.01
    )

    result = joint.objects(q)
    for mask, (label, score) in enumerate(zip(result.classes, result.scores, strict=True)):
        members = result.points_of(mask)
        f = np.log(classes[members, label] * instances[members].max(axis=1)).mean()  # Eq. 18
        assert score == pytest.approx(np.exp(f), abs=0.01)


def test_released_equals_the_all_pairs_version():
    scene, _, _, first = problem(0, points=2500, extent=3, instances=12)
    position = scene.xyz / 0.2
    kernel = 3 * all_pairs(position, with_self=True)
    kernel += 10 * all_pairs(position, scene.colours() / 0.04, with_self=True)
    unary = np.log(np.where(np.eye(12)[first], 0.5, 0.5 / 11))
    q = softmax(unary, axis=1)
    for _ in range(5):
        q = softmax(unary + kernel @ q, axis=1)
    assert (q.argmax(axis=1) != first).mean() > 0.1
    assert (ReleasedCrf(scene, EXACT).smooth(first, 12) == q.argmax(axis=1)).mean() > 0.995


@pytest.mark.parametrize(("field", "labels"), [("semantic", 13), ("instance", 18)])
def test_released_agrees_with_the_authors_program(real_data, field, labels):
    vertices = np.load(real_data / "scannet-mini/scene0005_00_vert.npy")
    oracle = np.load(real_data / "oracles/released_crf.npz")
    crf = ReleasedCrf(Scene(vertices[:, :3], vertices[:, 3:]), CrfSettings())
    agreement = (
        crf.smooth(oracle[f"{field}_in"].astype(int), labels) == oracle[f"{field}_out"]
    ).mean()
    print("agreement", field, agreement)
    assert agreement >= 0.999


@pytest.mark.parametrize("mode", ["released", "joint"])
def test_refine_mends_a_users_noisy_outputs(mode):
    scene, rng = samples.room(points=15_000), np.random.default_rng(0)
    probabilities = softmax(2 * np.eye(9)[corrupted(scene.semantic, 0.2, rng)], axis=1)
    embeddings = rng.normal(0, 2, (99, 8))[corrupted(scene.instance, 0.2, rng)]
    xyz = scene.xyz.copy()
    xyz[0] = probabilities[0] = np.nan
    before, after = (
        refine(Scene(xyz, scene.rgb), probabilities, embeddings, mode=m, class_coupling_weight=2)
        for m in ("none", mode)
    )
    assert after.instance[0] == after.semantic[0] == -1
    assert (after.semantic == scene.semantic).mean() > (
        before.semantic == scene.semantic
    ).mean() + 0.05
    assert (
        adjusted_rand_score(scene.instance, after.instance)
        > adjusted_rand_score(scene.instance, before.instance) + 0.1
    )
    assert ((after.scores > 0) & (after.scores <= 1)).all()


@pytest.mark.parametrize("mode", ["released", "joint"])
@pytest.mark.parametrize("instances", [1, 2, 400])
def test_clean_instances_are_all_kept(mode, instances):
    truth = np.arange(20 * instances) // 20
    xyz = (
        np.c_[truth % 20, truth // 20, 0 * truth]
        + np.random.default_rng(0).random((len(truth), 3)) / 10
    )
    result = refine(Scene(xyz), np.eye(2)[truth % 2], instance=truth, mode=mode)
    assert adjusted_rand_score(truth, result.instance) == 1
    np.testing.assert_array_equal(result.semantic, truth % 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"probabilities": np.ones((3, 2))}, "softmax"),
        ({"probabilities": np.ones((4, 1))}, "there are 3 points"),
        ({"embeddings": np.full((3, 2), np.nan)}, "finite"),
        ({"embeddings": None}, "needs embeddings"),
        ({"mode": "both"}, "one of"),
        ({"position_scale": 0}, "positive"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    good = {"probabilities": np.ones((3, 1)), "embeddings": np.ones((3, 2))}
    with pytest.raises(UserError, match=cause):
        refine(Scene(np.eye(3)), **good | arguments)
