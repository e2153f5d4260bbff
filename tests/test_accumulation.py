import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from bevis_jax import devices, hosts
from bevis_jax.losses.term import Term
from bevis_jax.methods.method import Stage
from bevis_jax.models.norm import MaskedBatchNorm
from bevis_jax.training import steps
from tests import samples


class Line(nn.Module):
    normalised: bool

    @nn.compact
    def __call__(self, x, valid, train):
        x = nn.Dense(3)(x)
        return MaskedBatchNorm()(x, valid, train) if self.normalised else x


def loss(network, _earlier, batch, train):
    errors = jnp.square(network(batch["x"], batch["valid"], train) - 1).sum(-1)
    return {"error": Term((errors * batch["valid"]).sum(), batch["valid"].sum())}


def stepped(normalised, pieces, examples=slice(None), times=1):
    rng = np.random.default_rng(0)
    # The pieces hold very different numbers of labels, and the last holds none.
    valid = rng.random((8, 20)) < np.repeat([0.9, 0.1, 0.5, 0], 2)[:, None]
    batch = {"x": rng.normal(size=(8, 20, 2)).astype("f4")[examples], "valid": valid[examples]}
    size = len(batch["x"])
    stage = Stage("line", Line(normalised), optax.sgd(0.1), 1, size, lambda *_: {}, loss)
    update = functools.partial(steps.update, stage, pieces=pieces)
    state = steps.initial_state(stage, 0, {}, batch)
    local = jax.tree.map(lambda x: x[devices.places(size, pieces)], batch)
    step = devices.over_batch(update, size // pieces)
    for _ in range(times):
        state, *results = step(state, {}, local)
    return jax.device_get((state, *results))


def test_a_step_that_is_given_its_own_result_does_not_compile_again(caplog):
    def compilations(times):
        caplog.clear()
        with jax.log_compiles():
            stepped(True, 1, times=times)
        return caplog.text.count("Finished XLA compilation")

    compilations(1)  # Small functions are compiled once for the whole process.
    assert compilations(3) == compilations(1) > 0


def test_pieces_give_the_step_of_the_whole_batch():
    close = functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-6)
    jax.tree.map(close, stepped(False, 4), stepped(False, 1))


def test_batch_statistics_are_those_of_each_piece_in_turn():
    def running_mean(*arguments):
        return stepped(True, *arguments)[0]["variables"]["batch_stats"]["MaskedBatchNorm_0"]["mean"]

    expected = 0.9 * running_mean(1, slice(4)) + running_mean(1, slice(4, 8))
    np.testing.assert_allclose(running_mean(2), expected, atol=1e-6)


@pytest.mark.parametrize(("size", "pieces"), [(16, 1), (16, 4), (12, 2), (2, 1), (7, 1)])
def test_every_layout_takes_each_place_equally_often_in_the_same_piece(monkeypatch, size, pieces):
    for count, local in itertools.product((1, 2, 3, 8), (1, 3, 4)):
        monkeypatch.setattr(jax, "local_device_count", lambda local=local: local)
        monkeypatch.setattr(jax, "device_count", lambda total=count * local: total)
        taken, shared = [], []
        for index in range(count):
            monkeypatch.setattr(hosts, "_this", hosts._Membership(index, count))
            used = devices.local_count_for(size // pieces)
            taken.append(devices.places(size, pieces).reshape(used, pieces, -1))
            shared += hosts.share(size)
        places = np.concatenate(taken)
        assert (places // (size // pieces) == np.arange(pieces)[:, None]).all()
        assert len(set(np.bincount(places.ravel(), minlength=size))) == 1
        assert shared == list(range(size))


def test_pieces_must_divide_the_batch(scannet_root, tmp_path, refusal):
    flags = *samples.tiny_flags(scannet_root), f"--workdir={tmp_path / 'run'}"
    assert "must divide the unet stage's batch size" in refusal(*flags, "--config.accumulation=3")
    assert not (tmp_path / "run").exists()
