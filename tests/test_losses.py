import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import log_loss

from bevis_jax.losses.discriminative import discriminative_loss, number_instances
from bevis_jax.losses.pairs import pair_loss, sample_instances
from bevis_jax.losses.propagation import mean_feature_targets, target_loss
from bevis_jax.losses.semantic import class_weights, cross_entropy, median_frequency_weights


def mean(term):
    return term.total / jnp.maximum(term.weight, 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_pair_loss_equals_equation_2(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 0.5, (2, 30, 4)).astype(np.float32)
    sampled = np.stack([sample_instances(rng.integers(-1, n, 30), 5, 3, rng) for n in (2, 4)])
    var, dist = [], []
    for view, sets in zip(x, sampled, strict=True):
        drawn = [(c, pixel) for c, row in enumerate(sets) for pixel in row if pixel >= 0]
        for (c, i), (other, j) in itertools.permutations(drawn, 2):
            s = np.linalg.norm(view[i] - view[j])
            (var if c == other else dist).append(max(0, s - 0.5 if c == other else 1.5 - s))
    terms = pair_loss(jnp.asarray(x), jnp.asarray(sampled), 0.5, 1.5)
    np.testing.assert_allclose([mean(t) for t in terms], [np.mean(var), np.mean(dist)], rtol=1e-5)


def test_each_set_holds_one_instance_and_all_get_their_turn():
    instance, seen = np.arange(200) % 41 - 1, set()
    for seed in range(40):
        ids = instance[sample_instances(instance, 8, 5, np.random.default_rng(seed))]
        assert (ids == ids[:, :1]).all()
        assert len(set(ids[:, 0])) == 8
        seen |= set(ids[:, 0])
    assert seen == set(range(40))


@pytest.mark.parametrize("spread", [0.0, 1.0], ids=["equal embeddings", "different embeddings"])
@pytest.mark.parametrize(
    "ids", [[0, 0, 2, 2], [0, 0, 0, 1], [3, 3, 3, 3], [-1, -1, -1, -1]], ids=str
)
def test_awkward_instances_give_finite_losses_and_gradients(ids, spread):
    rng, ids = np.random.default_rng(0), np.array(ids)
    sampled = jnp.asarray(sample_instances(ids, 4, 3, rng)[None])

    def total(x):
        targets = mean_feature_targets(x, jnp.asarray(ids), jnp.asarray(ids))
        terms = [*pair_loss(x[None], sampled, 0.5, 1.5), target_loss(x, *targets)]
        terms += discriminative_loss(x[None], jnp.asarray(ids)[None], 4, 0.5, 1.5)
        return sum(map(mean, [*terms, cross_entropy(x, jnp.asarray(ids), np.ones(4))]))

    loss, gradient = jax.value_and_grad(total)(jnp.asarray(1 + spread * rng.normal(size=(4, 4))))
    assert np.isfinite(loss)
    assert np.isfinite(gradient).all()
    if (ids < 0).all():
        assert loss == 0
        assert not gradient.any()


def test_cross_entropy_equals_scikit_learn():
    rng = np.random.default_rng(0)
    logits, labels = jnp.asarray(rng.normal(size=(50, 4))), rng.integers(-1, 4, 50)
    weights, kept = rng.random(4), labels >= 0
    probabilities = np.asarray(jax.nn.softmax(logits))[kept]
    expected = log_loss(labels[kept], probabilities, sample_weight=weights[labels[kept]])
    assert mean(cross_entropy(logits, jnp.asarray(labels), weights)) == pytest.approx(
        expected, 1e-5
    )


def test_class_weights():
    np.testing.assert_allclose(class_weights(np.array([1, 3])), -np.log([0.25, 0.75]), rtol=1e-6)
    only, absent = class_weights(np.array([9, 0]))
    assert 0 < only < absent < np.inf
    assert median_frequency_weights(np.array([1, 0, 4, 8])).tolist() == [4, 1, 1, 0.5]


@pytest.mark.parametrize("pull_by_point", [False, True])
def test_discriminative_loss_equals_equations_3_to_5(pull_by_point):
    rng, norm = np.random.default_rng(0), np.linalg.norm
    embeddings = rng.normal(size=(4, 30, 5)).astype(np.float32)
    ids = np.stack([7 * rng.integers(0, n, 30) for n in (5, 1, 3, 2)])
    ids[0, :9] = ids[3] = -1
    expected = []
    for e, instance in zip(embeddings[:3], ids[:3], strict=True):
        groups = [e[instance == k] for k in set(instance) - {-1}]
        pulls = [[max(0, norm(g.mean(0) - x) - 0.5) ** 2 for x in g] for g in groups]
        pull = np.mean(np.concatenate(pulls) if pull_by_point else list(map(np.mean, pulls)))
        pairs = itertools.permutations([g.mean(0) for g in groups], 2)
        push = np.mean([max(0, 3 - norm(a - b)) ** 2 for a, b in pairs] or 0)
        expected.append([pull, push, np.mean([norm(g.mean(0)) for g in groups])])
    slots = jnp.stack([number_instances(instance, 6, rng) for instance in ids])
    terms = discriminative_loss(jnp.asarray(embeddings), slots, 6, 0.5, 1.5, pull_by_point)
    np.testing.assert_allclose([mean(term) for term in terms], np.mean(expected, axis=0), rtol=1e-5)


def test_targets_are_instance_means_and_hidden_instances_have_none():
    features = jnp.array([[1.0, 0], [3, 4], [9, 9], [5, 5]])
    targets, has_target = mean_feature_targets(
        features, jnp.array([0, 0, -1, 3]), jnp.array([0, 1, 3, -1])
    )
    assert has_target.tolist() == [True, False, True, False]
    assert targets[has_target].tolist() == [[2, 2], [5, 5]]
    embeddings = jnp.array([[5.0, 6], [100, 100], [5, 6], [100, 100]])
    assert mean(target_loss(embeddings, targets, has_target)) == pytest.approx((5 + 1) / 2)


@pytest.mark.parametrize("instances", [5, 8])
def test_the_pair_losses_gradient_is_that_of_equation_2(instances):
    rng = np.random.default_rng(0)
    x = jnp.asarray(rng.normal(0, 0.5, (2, 30, 4)), jnp.float32)
    sampled = np.stack(
        [sample_instances(rng.integers(-1, n, 30), instances, 3, rng) for n in (3, 9)]
    )
    pairs = [
        (view, i, j)
        for view, sets in enumerate(sampled)
        for one, other in itertools.permutations(sets[sets[:, 0] >= 0], 2)
        for i, j in itertools.product(one, other)
    ]
    view, i, j = np.array(pairs).T

    def plain(x):
        return jax.nn.relu(1.5 - jnp.linalg.norm(x[view, i] - x[view, j], axis=1)).mean()

    found = jax.jit(jax.grad(lambda x: mean(pair_loss(x, jnp.asarray(sampled), 0.5, 1.5)[1])))(x)
    np.testing.assert_allclose(found, jax.jit(jax.grad(plain))(x), atol=1e-6)
