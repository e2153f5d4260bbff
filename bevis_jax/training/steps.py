"""What the devices compute for a stage: its first state, an update, a validation loss."""

import functools
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from bevis_jax import devices
from bevis_jax.methods.method import Batch, Losses, Stage, Weights
from bevis_jax.training.batches import stage_seed

State = dict[str, Any]  # "variables", as Flax has them, and "optimizer".


def initial_state(stage: Stage, seed: int, earlier: Weights, batch: Batch) -> State:
    key = jax.random.key(np.random.default_rng(stage_seed(seed, stage)).integers(2**31))
    return jax.device_get(jax.jit(functools.partial(_initialise, stage))(key, earlier, batch))


def state_shapes(earlier: Weights, batch: Batch, stage: Stage) -> State:
    return jax.eval_shape(functools.partial(_initialise, stage), jax.random.key(0), earlier, batch)


def variable_shapes(earlier: Weights, batch: Batch, stage: Stage) -> Any:
    return state_shapes(earlier, batch, stage)["variables"]


def _initialise(stage: Stage, key: Array, earlier: Weights, batch: Batch) -> State:
    variables = nn.init(stage.loss, stage.model)(key, earlier, batch, False)
    return {"variables": variables, "optimizer": stage.optimizer.init(variables["params"])}


def update(
    stage: Stage, state: State, earlier: Weights, batch: Batch, pieces: int = 1
) -> tuple[State, Any, Array]:
    """One step on one device's share. Returns the state, the loss terms and the gradient norm."""
    variables = state["variables"]
    if pieces == 1:
        gradients, (shares, statistics) = _gradients(stage, variables, earlier, batch)
    else:
        gradients, (shares, statistics) = _accumulated(stage, variables, earlier, batch, pieces)
    gradients, losses = devices.total((gradients, shares))
    updates, optimizer = stage.optimizer.update(gradients, state["optimizer"], variables["params"])
    params = optax.apply_updates(variables["params"], updates)
    state = {"variables": {**variables, **statistics, "params": params}, "optimizer": optimizer}
    return state, losses, optax.tree.norm(gradients)


def shared_update(
    stage: Stage, pieces: int, state: State, earlier: Weights, inputs: Mapping[str, Any]
) -> tuple[Any, ...]:
    """`update`, and the largest of the hosts' `news`, which thus costs no exchange of its own."""
    news = devices.largest(inputs["news"][0])
    return *update(stage, state, earlier, inputs["batch"], pieces), news


def _training_terms(stage: Stage, variables: Any, earlier: Weights, batch: Batch) -> Any:
    return nn.apply(stage.loss, stage.model, mutable="batch_stats")(variables, earlier, batch, True)


def _gradients(
    stage: Stage, variables: Any, earlier: Weights, batch: Batch, weights: Any = None
) -> Any:
    def objective(params: Any) -> tuple[Array, Any]:
        terms, statistics = _training_terms(stage, {**variables, "params": params}, earlier, batch)
        shares = _shares(terms, weights)
        return jnp.stack(list(shares.values())).sum(), (shares, statistics)

    return jax.grad(objective, has_aux=True)(variables["params"])


def _accumulated(stage: Stage, variables: Any, earlier: Weights, batch: Batch, pieces: int) -> Any:
    """Each term is still its mean over the whole batch. Batch statistics are those of a piece."""
    batch = jax.tree.map(lambda x: x.reshape(pieces, -1, *x.shape[1:]), batch)
    # A term's weight is a count of labels, so the compiler drops the network from this pass.
    counts = jax.lax.map(
        lambda x: _weights(_training_terms(stage, variables, earlier, x)[0]), batch
    )
    weights = {name: count.sum() for name, count in counts.items()}

    def add(sums: Any, piece: Batch) -> Any:
        total, statistics = sums
        current = {**variables, **statistics}
        gradients, (shares, statistics) = _gradients(stage, current, earlier, piece, weights)
        return (optax.tree.add(total, gradients), statistics), shares

    statistics = {name: values for name, values in variables.items() if name == "batch_stats"}
    start = optax.tree.zeros_like(variables["params"]), statistics
    (gradients, statistics), shares = jax.lax.scan(add, start, batch)
    return gradients, ({name: share.sum() for name, share in shares.items()}, statistics)


def validation_losses(stage: Stage, variables: Any, earlier: Weights, batch: Batch) -> Any:
    return devices.total(
        _shares(nn.apply(stage.loss, stage.model)(variables, earlier, batch, False))
    )


def _weights(terms: Losses) -> dict[str, Any]:
    return devices.total({name: term.weight for name, term in terms.items()})


def _shares(terms: Losses, weights: Any = None) -> dict[str, Array]:
    """This device's part of each term's mean over all devices. A mean over nothing is zero."""
    weights = weights or _weights(terms)
    return {
        name: term.total / jnp.where(weights[name] > 0, weights[name], 1)
        for name, term in terms.items()
    }
