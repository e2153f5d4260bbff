"""What the rows of the papers' networks share: weights, batches, a training step, agreement.

The networks have their full widths and random weights, which take as long as trained ones.
"""

import functools
import itertools

import jax
import numpy as np
import optax
from flax import traverse_util

from benchmarks import inputs as scenes
from benchmarks.rows import Agreement
from bevis_jax import devices, recipes
from bevis_jax.config import method_module, with_fields
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.geometry.frame import canonical
from bevis_jax.losses.semantic import class_weights
from bevis_jax.training import steps

STATISTICS = Statistics(tuple(range(1, 21)), (1,) * 20, (1,) * 20, ground_area=400.0)
CLASS_WEIGHTS = class_weights(np.array(STATISTICS.points))


def config_of(recipe):
    return with_fields(recipes.load_config(recipe), {"precision": "float32"})


def method_of(config):
    return method_module(config).build(config, CLASSES, STATISTICS)


def room(config):
    return canonical(scenes.room(), config.data.voxel)[0]


def draw_batch(config, stage, size):
    scene = room(config)
    examples = [stage.draw([scene], np.random.default_rng(place)) for place in range(size)]
    return jax.tree.map(lambda *arrays: np.stack(arrays), *examples)


def fill(valid, *arrays):
    """Repeats each cloud's points in place of padding, as the papers' programs do."""
    index = np.arange(valid.shape[-1]) % valid.sum(axis=-1, keepdims=True)
    places = np.indices(valid.shape[:-1])[..., None]
    return [x[(*places, index)] for x in arrays]


def random_weights(stage, batch, earlier=None):
    rng = np.random.default_rng(0)

    def draw(path, x):
        noise = rng.standard_normal(x.shape, np.float32)
        if path[-1].key == "kernel":
            return noise * (x.size / x.shape[-1]) ** -0.5
        return noise / 10 + (path[-1].key in ("scale", "variance"))

    shapes = steps.variable_shapes({} if earlier is None else earlier, batch, stage)
    return jax.tree.map_with_path(draw, shapes)


def flat(**trees):
    return traverse_util.flatten_dict(trees, sep="/")


def nested(inputs, name):
    return traverse_util.unflatten_dict(dict(inputs), sep="/")[name]


def training(stage, inputs):
    """The training loop's step. The first also returns the weights and the running gradients."""
    variables, batch = nested(inputs, "weights"), nested(inputs, "batch")
    state = {"variables": variables, "optimizer": stage.optimizer.init(variables["params"])}
    size = len(batch["semantic"])
    update, calls = (
        devices.over_batch(functools.partial(steps.update, stage), size),
        itertools.count(),
    )

    def step():
        nonlocal state
        state, losses, _ = jax.block_until_ready(update(state, {}, batch))
        results = {"loss": np.sum(jax.device_get(list(losses.values())))}
        if next(calls) == 0:
            moment = optax.tree.get(state["optimizer"], "mu") or optax.tree.get(
                state["optimizer"], "trace"
            )
            results |= jax.device_get(flat(params=state["variables"]["params"], moment=moment))
        return results

    return step


def error(ours, theirs, prefix):
    """The distance between the arrays whose names start so, as a share of the peer's length."""
    names = [name for name in theirs if name.startswith(prefix)]
    a, b = (np.concatenate([side[name].ravel() for name in names]) for side in (ours, theirs))
    return np.linalg.norm(a - b) / np.linalg.norm(b)


def steps_agree(ours, theirs, _inputs):
    """Rounding changes some maxima's winners, which moves the gradient of all but the heads.

    PyTorch's own float32 gradients are 3% to 6% from its float64 ones.
    """
    heads = ("moment/semantic", "moment/instance")
    parts = {"loss": 5e-4, heads: 2e-2, "moment/": 0.15, "params/": 2e-2}
    errors = [error(ours, theirs, prefix) for prefix in parts]
    holds = np.all(np.array(errors) < list(parts.values()))
    return Agreement(
        bool(holds), "loss within {:.0e}, gradient {:.0e} (heads), {:.0e} (all)".format(*errors)
    )
