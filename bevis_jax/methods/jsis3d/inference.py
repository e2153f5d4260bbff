"""MT-PNet over all windows of a scene."""

import bisect
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from bevis_jax.geometry.padding import bucket
from bevis_jax.methods.jsis3d import windows
from bevis_jax.methods.method import Weights
from bevis_jax.models.mtpnet import MTPNet
from bevis_jax.models.pointwise import points_per_call
from bevis_jax.scene import Outputs, Scene

_ROW = 256  # The network is given a window as rows of this many points, so little is padding.


def infer(config: ConfigDict, model: MTPNet, weights: Weights, scene: Scene) -> Outputs:
    """A row for each point of each window. Each window is a frame of its own."""
    contents = sorted(windows.cover(config, scene), key=len)
    sizes = np.array(list(map(len, contents)))
    features = windows.features(config, scene, contents)
    found, embeddings = predict(model, weights["mtpnet"], features, sizes, config.windows.points)
    point, frame = np.concatenate(contents), np.arange(len(sizes)).repeat(sizes)
    return Outputs(point, found, embeddings if config.mtpnet.embedding_branch else None, frame)


def predict(
    model: MTPNet,
    variables: Weights,
    features: Float[np.ndarray, "points 9"],
    sizes: Int[np.ndarray, " windows"],
    sample: int,
) -> tuple[Float[np.ndarray, "points classes"], Float[np.ndarray, "points d"]]:
    """Class probabilities and embeddings for windows whose points follow one another.

    The network pools over a `sample` of the trained size, and is pointwise otherwise. So a dense
    window's other points ride along unpooled, and get embeddings in the sample's space.
    """
    variables, starts = jax.device_put(variables), np.cumsum(sizes) - sizes
    probabilities = np.empty((len(features), model.classes), np.float32)
    embeddings = np.empty((len(features), model.embedding_size), np.float32)
    for window, row in _calls(-(-sizes // _ROW), points_per_call() // _ROW):
        place = _ROW * row[:, None] + np.arange(_ROW)
        points, real = starts[window, None] + place, place < sizes[window, None]
        inputs = features.take(points, axis=0, mode="clip"), real & (place < sample)
        results = _network(model, variables, *inputs, np.unique(window, return_inverse=True)[1])
        for whole, part in zip((probabilities, embeddings), results, strict=True):
            whole[points[real]] = np.asarray(part)[real]
    return probabilities, embeddings


def _calls(
    rows: Int[np.ndarray, " windows"], fewest: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Packs whole windows into calls of few shapes. Gives each row's window, and its place there.

    A call's spare rows lie past the end of its last window.
    """
    waiting = np.argsort(rows, kind="stable").tolist()
    while waiting:
        chosen, spare = [], bucket(int(rows[waiting[-1]]), fewest)
        while fitting := bisect.bisect(waiting, spare, key=rows.__getitem__):
            chosen.append(waiting.pop(fitting - 1))
            spare -= rows[chosen[-1]]
        counts = rows[chosen]
        counts[-1] += spare
        yield np.repeat(chosen, counts), np.concatenate(list(map(np.arange, counts)))


@functools.partial(jax.jit, static_argnums=0)
def _network(
    model: MTPNet, variables: Weights, features: Array, pooled: Array, window: Array
) -> tuple[Array, Array]:
    logits, embeddings = model.apply(variables, features, pooled, window=window)
    return jax.nn.softmax(logits), jnp.asarray(embeddings)
