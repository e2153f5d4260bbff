"""The network on a whole scene, seen from one side or from several."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from ml_collections import ConfigDict

from bevis_jax.config import with_fields
from bevis_jax.console import say
from bevis_jax.geometry import octree
from bevis_jax.geometry.padding import bucket, pad
from bevis_jax.methods.method import Batch, Weights
from bevis_jax.methods.sparse.inputs import network_inputs, prepare_scene, sites_of
from bevis_jax.methods.sparse.network import Network
from bevis_jax.models.query_decoder import Tokens
from bevis_jax.scene import Outputs, Proposals, Scene, mean_by_id

# Queries at a time: what a CPU can cache, and enough to keep an accelerator busy.
_STEP_ON_CPU, _STEP_ELSEWHERE = 128, 1024
_LEAST_OBJECTNESS = 0.05  # Tokens that the semantic head is surer of than this seed no query.


def infer(
    config: ConfigDict,
    model: Network,
    is_object: Bool[np.ndarray, " classes"],
    weights: Weights,
    scene: Scene,
) -> Outputs:
    """Classes are averaged over the views, and the views' proposals are pooled."""
    if config.superpoints.kind == "given" and scene.segments is None:
        say("It brings no segments of its own, so superpoints are made from its points.")
        config = with_fields(config, {"superpoints.kind": "graph"})
    scene, views = prepare_scene(config, scene), config.grouping.views
    segments, queries = np.asarray(scene.segments), max(config.grouping.most_queries // views, 1)
    of_segments, *proposed = zip(
        *(
            _look(config, model, is_object, weights["sparse"], _turned(scene, view), queries, view)
            for view in range(views)
        ),
        strict=True,
    )
    proposals = Proposals(segments, *map(np.concatenate, proposed))
    probabilities = np.mean(of_segments, axis=0)[segments]
    return Outputs(np.arange(len(scene)), probabilities, proposals=proposals)


def _turned(scene: Scene, view: int) -> Scene:
    """One of the eight ways to turn a scene by right angles and mirror it."""
    matrix = np.diag([(-1.0) ** view, (-1.0) ** (view + view // 4), 1, 1])
    return scene.transformed(matrix[[1, 0, 2, 3]] if view % 4 > 1 else matrix) if view else scene


def _look(
    config: ConfigDict,
    model: Network,
    is_object: Bool[np.ndarray, " classes"],
    variables: Any,
    scene: Scene,
    queries: int,
    view: int,
) -> tuple[Float[np.ndarray, "..."], ...]:
    """Each segment's class probabilities; and each query's mask, probabilities and quality."""
    voxels, positions, features = sites_of(scene, config.network.voxel)
    segments = np.asarray(scene.segments)
    with_voxel, token = np.unique(segments[voxels.first_point], return_inverse=True)
    # A segment so small that no voxel takes its side follows one that shares a voxel with it.
    token_of_segment = np.zeros(segments.max() + 1, int)
    token_of_segment[segments] = token[voxels.of_point]
    token_of_segment[with_voxel] = np.arange(len(with_voxel))

    count, sizes = len(with_voxel), capacities_for(voxels.codes, len(model.widths))
    inputs = network_inputs(voxels.codes, positions, features, token, sizes)
    batch = {name: array[None] for name, array in inputs.items()}
    of_voxels, tokens = _encode(model, variables, batch, bucket(count, 4096))
    of_tokens = mean_by_id(np.asarray(of_voxels)[: len(token)], token, count)

    objectness = of_tokens @ is_object
    seeds = np.flatnonzero(objectness >= min(_LEAST_OBJECTNESS, objectness.max()))
    seeds = np.random.default_rng(view).permutation(seeds)[:queries]
    room = _token_bucket(count)
    tokens = jax.tree.map(lambda x: np.asarray(x)[:, :room], tokens)
    step = _STEP_ON_CPU if jax.default_backend() == "cpu" else _STEP_ELSEWHERE
    parts = pad(seeds, [bucket(min(queries, room), step)]).reshape(-1, step)
    answers = _decode(model, variables, tokens, parts, -(-len(seeds) // step))
    masks, of_seeds, quality = (np.asarray(x)[: len(seeds)] for x in answers)
    of_tokens[seeds] = (of_tokens[seeds] + of_seeds) / 2
    masks = masks.take(token_of_segment, axis=1)
    return of_tokens[token_of_segment], masks, of_tokens[seeds], quality


def _token_bucket(count: int) -> int:
    """Powers of 2, and one more size for the usual limit of 3,000 superpoints."""
    return 3072 if 2048 < count <= 3072 else bucket(count, 1024)


def capacities_for(codes: Int[np.ndarray, " voxels"], levels: int) -> list[int]:
    """The capacities for 8, 12, 16, 24, 32, ... thousand voxels: the first that suffice."""

    def first_for(counts: list[int]) -> list[int]:
        finest = (size << doublings for doublings in itertools.count() for size in (8192, 12288))
        choices = (octree.capacities(size, len(counts)) for size in finest)
        return next(sizes for sizes in choices if np.all(np.less_equal(counts, sizes)))

    needed = octree.level_sizes(codes, levels)
    sizes, [most] = first_for(needed), first_for(needed[:1])
    # Points farther apart than the voxels fill the coarse levels, and leave the fine ones empty.
    return sizes if sizes[0] <= 2 * most else [min(size, most) for size in sizes]


@functools.partial(jax.jit, static_argnums=(0, 3))
def _encode(model: Network, variables: Any, batch: Batch, tokens: int) -> tuple[Array, Tokens]:
    encoded: Any = model.apply(variables, batch, tokens, method="encode")
    return jax.nn.softmax(encoded.semantic[0]), encoded.tokens


@functools.partial(jax.jit, static_argnums=0)
def _decode(
    model: Network, variables: Any, tokens: Tokens, seeds: Int[Array, "parts step"], used: Array
) -> list[Array]:
    """Each seed's mask, class probabilities and quality; zeros after the `used` parts."""
    ask = model.bind(variables).decoder.about(tokens)

    def step(index: Array, found: list[Array]) -> list[Array]:
        masks, classes, quality = (logits[0] for logits in ask(seeds[index][None])[-1])
        answer = jax.nn.sigmoid(masks), jax.nn.softmax(classes), jax.nn.sigmoid(quality)
        return [whole.at[index].set(part) for whole, part in zip(found, answer, strict=True)]

    shapes = tokens.valid.shape[1:], (model.classes,), ()
    found = [jnp.zeros((*seeds.shape, *shape)) for shape in shapes]
    found = jax.lax.fori_loop(0, used, step, found)
    return [x.reshape(seeds.size, *x.shape[2:]) for x in found]
