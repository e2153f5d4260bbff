"""Turns a seed superpoint into the mask, class and quality of the object that it belongs to."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

_WAVELENGTHS = 0.5, 12.0  # Metres, of the rotary positions.


class Tokens(NamedTuple):
    """A scene's superpoints. `centres` are where each takes its object's centre to be."""

    features: Float[Array, "b tokens width"]
    positions: Float[Array, "b tokens 3"]
    centres: Float[Array, "b tokens 3"]
    valid: Bool[Array, "b tokens"]


class Answer(NamedTuple):
    """Logits for each query. `quality` estimates its mask's IoU."""

    masks: Float[Array, "b queries tokens"]
    classes: Float[Array, "b queries classes"]
    quality: Float[Array, "b queries"]


class QueryDecoder(nn.Module):
    """Queries do not attend to one another: each answers for its seed's object, and duplicates
    are suppressed afterwards. So any number of them gives the same answers, in chunks too.
    """

    classes: int
    width: int
    layers: int
    heads: int

    def __call__(self, tokens: Tokens, seeds: Int[Array, "b queries"]) -> list[Answer]:
        """The answer before the first layer, and after each."""
        return self.about(tokens)(seeds)

    @nn.compact
    def about(self, tokens: Tokens) -> Callable[[Array], list[Answer]]:
        """Does the work that all queries share. The result answers for some seeds."""
        x = nn.Dense(self.width)(tokens.features)
        memory = nn.LayerNorm()(x + self._feed_forward()(x))
        mask_keys = nn.Dense(self.width)(memory).mT
        places = [tokens.centres.mT, tokens.positions.mT]
        norm, to_classes = nn.LayerNorm(), nn.Dense(self.classes)
        to_rest = nn.Dense(self.width + 2 + 2 * len(places))
        layers = [
            (self._attention(memory, tokens.positions), self._feed_forward())
            for _ in range(self.layers)
        ]

        def answer(query: Array, distances: list[Array]) -> Answer:
            query = norm(query)
            mask, bias, quality, slopes = jnp.split(to_rest(query), self.width + np.arange(3), -1)
            masks = mask @ mask_keys / self.width + 4 * (1 + bias)
            for index, distance in enumerate(distances):
                masks -= 3 * nn.softplus(slopes[..., index, None]) * distance
            masks = jnp.where(tokens.valid[:, None], masks, -30.0)
            return Answer(masks, to_classes(query), quality[..., 0])

        def ask(seeds: Array) -> list[Answer]:
            query, centre = (
                jnp.take_along_axis(values, seeds[..., None], axis=1)
                for values in (memory, tokens.centres)
            )
            distances = [distance for other in places for distance in _distances(centre, other)]
            is_seed = seeds[..., None] == jnp.arange(memory.shape[1])
            answers = [answer(query, distances)]
            for attend, feed_forward in layers:
                query += attend(query, centre, (answers[-1].masks > 0) | is_seed)
                query += feed_forward(query)
                answers.append(answer(query, distances))
            return answers

        return ask

    # Flax numbers the layers in the order in which they are made, and stored runs go by that.
    @nn.nowrap
    def _feed_forward(self) -> Callable[[Array], Array]:
        narrow, widen, norm = nn.Dense(self.width), nn.Dense(2 * self.width), nn.LayerNorm()
        return lambda x: narrow(nn.relu(widen(norm(x))))

    @nn.nowrap
    def _attention(self, memory: Array, positions: Array) -> Callable[[Array, Array, Array], Array]:
        norm = nn.LayerNorm()
        to_queries, to_keys, to_values, to_result = (nn.Dense(self.width) for _ in range(4))

        def heads(x: Array, where: Array) -> Array:
            return _rotated(x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2), where)

        keys, values = heads(to_keys(memory), positions).mT, heads(to_values(memory), positions)

        def attend(query: Array, centre: Array, seen: Array) -> Array:
            affinity = heads(to_queries(norm(query)), centre) @ keys / np.sqrt(keys.shape[-2])
            attention = nn.softmax(affinity + jnp.where(seen, 0, -1e9)[:, None])
            # Turned there and back, the values also say where they lie as seen from the query.
            found = _rotated(attention @ values, -centre)
            return to_result(found.swapaxes(1, 2).reshape(query.shape))

        return attend


def _distances(
    centre: Float[Array, "b queries 3"], other: Float[Array, "b 3 tokens"]
) -> list[Float[Array, "b queries tokens"]]:
    """Across, and in height."""
    x, y, z = (centre[:, :, axis, None] - other[:, None, axis] for axis in range(3))
    return [jnp.sqrt(x * x + y * y + 1e-4), jnp.abs(z)]


def _rotated(
    x: Float[Array, "b heads n d"], positions: Float[Array, "b n 3"]
) -> Float[Array, "b heads n d"]:
    """3D rotary positions, on about half of the channels."""
    wavelengths = np.geomspace(*_WAVELENGTHS, max(x.shape[-1] // 10, 1))
    angles = jax.lax.stop_gradient(positions)[..., None] * (2 * np.pi / wavelengths)
    angles = angles.reshape(len(x), 1, x.shape[2], -1)
    real, imaginary, rest = jnp.split(x, [angles.shape[-1], 2 * angles.shape[-1]], axis=-1)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([real * cos - imaginary * sin, real * sin + imaginary * cos, rest], -1)
