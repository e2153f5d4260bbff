"""DGCNN for segmentation (Wang et al., 2019), with the two heads of 3D-BEVIS, section 3.2."""

import functools
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float, Int, UInt32

from bevis_jax.models.neighbours import nearest_neighbours
from bevis_jax.models.norm import Affine, MaskedBatchNorm, Sums
from bevis_jax.models.pointwise import filled, for_each, is_on_cpu, pooled_layer, product


def neighbour_graph(nodes: Float[Array, "n c"], neighbours: Int[Array, "n k"]) -> Any:
    """A `jraph.GraphsTuple` in which node i receives the edges i * k to i * k + k - 1."""
    points, k = neighbours.shape
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=None,
        senders=neighbours.ravel(),
        receivers=jnp.arange(points).repeat(k),
        globals=None,
        n_node=jnp.array([points]),
        n_edge=jnp.array([points * k]),
    )


class Linear(nn.Module):
    """A dense layer without a bias, in the type of its input."""

    width: int

    def __call__(self, x: Float[Array, "*places c"]) -> Float[Array, "*places width"]:
        return product(x, self.kernel(x.shape[-1]))

    @nn.compact
    def kernel(self, fan_in: int) -> Float[Array, "c width"]:
        return self.param("kernel", nn.initializers.lecun_normal(), (fan_in, self.width))


class DenseBlock(nn.Module):
    width: int
    use_bias: bool = True

    @nn.compact
    def layers(self) -> tuple[Linear, MaskedBatchNorm]:
        return Linear(self.width, name="Dense_0"), MaskedBatchNorm(self.use_bias)

    def __call__(
        self, x: Float[Array, "*places c"], valid: Bool[Array, "*places"], train: bool
    ) -> Float[Array, "*places width"]:
        linear, norm = self.layers()
        return nn.relu(norm(linear(x), valid, train))


class EdgeConv(nn.Module):
    """The maximum over neighbours j of an MLP of [x_i, x_j - x_i]."""

    widths: tuple[int, ...]
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "b n c"],
        neighbours: Int[Array, "b n k"],
        valid: Bool[Array, "b n"],
        train: bool,
    ) -> Float[Array, "b n width"]:
        # The first layer is linear, so it can act on n nodes instead of n * k edges:
        # A x_i + B (x_j - x_i) = (A x_i - B x_i) + B x_j.
        # Near points' terms almost cancel, so they keep full precision.
        x, width = x.astype(jnp.float32), self.widths[0]
        sent = Linear(width, name="difference")(x)
        own = Linear(width, name="centre")(x) - sent
        # One edge for each node fits a CPU's cache, but makes the gradient slow.
        degree = 1 if is_on_cpu() and not train else neighbours.shape[-1]
        norm = MaskedBatchNorm()
        layers: list[tuple[Affine, Array]] = []

        def summarise() -> tuple[Array, Sums | None]:
            """Each node's edge that `norm` ranks highest, and the sums over all valid edges."""
            signs = norm.signs(width)[None]
            of_cloud = functools.partial(_summarise_edges, tuple(layers), signs, self.dtype, degree)
            maxima, *by_node = for_each(of_cloud, sent, own, neighbours)
            values, squares = (jnp.where(valid[..., None], x, 0).sum((0, 1)) for x in by_node)
            count = valid.sum(dtype=jnp.float32) * neighbours.shape[-1]
            return maxima * signs[None], Sums(values, squares, count) if train else None

        # Edges are never stored, so each layer's batch statistics take a pass of their own.
        for next_width in self.widths[1:]:
            affine = norm.fitted(width, summarise()[1] if train else None)
            linear, norm = DenseBlock(next_width).layers()
            layers.append((affine, linear.kernel(width)))
            width = next_width
        # Normalisation is monotone, so the last one can come after the maximum.
        extremes, sums = summarise()
        return nn.relu(norm.fitted(width, sums)(extremes)).astype(self.dtype)


def _summarise_edges(
    layers: Sequence[tuple[Affine, Array]],
    signs: Float[Array, "1 width"],
    dtype: Any,
    degree: int,
    sent: Float[Array, "n c"],
    own: Float[Array, "n c"],
    neighbours: Int[Array, "n k"],
) -> tuple[Array, Array, Array]:
    """Over each node's edges: the maximum of `signs` times them, their sum, and their squares'.

    The graph is taken in parts of `degree` edges for each node.
    """

    def update_edges(_edges: None, from_sender: Array, *_: Any) -> Array:
        edges = from_sender + own.repeat(degree, axis=0)
        for affine, kernel in layers:
            edges = product(nn.relu(affine(edges)).astype(dtype), kernel)
        return edges

    def aggregate(edges: Array, _receivers: Array, nodes: int) -> Array:
        # The fixed degree turns a scatter into a dense reduction.
        return edges.reshape(nodes, degree, -1).astype(jnp.float32)

    def take_in(so_far: Any, senders: Array) -> tuple[Any, None]:
        def update_nodes(_nodes: Array, _sent: Array, received: Array, _globals: None) -> Any:
            maxima, values, squares = so_far
            maxima = jnp.maximum(maxima, jnp.max(received * signs[None], axis=1))
            return maxima, values + received.sum(axis=1), squares + jnp.square(received).sum(axis=1)

        network = jraph.GraphNetwork(
            update_edges, update_nodes, aggregate_edges_for_nodes_fn=aggregate
        )
        return network(neighbour_graph(sent, senders)).nodes, None

    zeros = jnp.zeros((len(sent), signs.shape[1]))
    parts = neighbours.reshape(len(sent), -1, degree).swapaxes(0, 1)
    return jax.lax.scan(take_in, (zeros - jnp.inf, zeros, zeros), parts)[0]


class DGCNN(nn.Module):
    edge_widths: tuple[tuple[int, ...], ...]
    global_width: int
    head_widths: tuple[int, ...]
    neighbours: int
    dropout: float
    classes: int
    embedding_size: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "b n c"],
        positions: Float[Array, "b n 3"],
        valid: Bool[Array, "b n"],
        dropout_seeds: UInt32[Array, " b"] | None = None,
        train: bool = False,
    ) -> tuple[Float[Array, "b n classes"], Float[Array, "b n d"]]:
        """Class logits and instance features. The first graph is built on `positions`."""
        x, space, levels = features, positions, []
        for widths in self.edge_widths:
            neighbours = nearest_neighbours(space, valid, self.neighbours)
            x = space = EdgeConv(widths, self.dtype)(x, neighbours, valid, train)
            levels.append(x)
        local = jnp.concatenate(levels, axis=-1)
        # A bias would pass the pooling only to be normalised away. Its gradient is then rounding
        # noise, which Adam turns into full steps that differ with the number of devices.
        linear, norm = DenseBlock(self.global_width, use_bias=False).layers()
        kernel = linear.kernel(local.shape[-1])
        pooled = pooled_layer(filled(local, valid), valid, kernel, norm, train).astype(self.dtype)

        # One layer on [global, local], with the global share computed once for each cloud.
        x = Linear(self.head_widths[0], name="local")(local)
        x += Linear(self.head_widths[0], name="global")(pooled)[:, None]
        x = nn.relu(MaskedBatchNorm()(x, valid, train))
        for width in self.head_widths[1:]:
            x = DenseBlock(width)(x, valid, train)
        if train and self.dropout:
            x = jax.vmap(self._drop)(x, dropout_seeds)
        head = functools.partial(nn.Dense, precision="highest")  # In float32.
        return (
            head(self.classes, name="semantic")(x),
            head(self.embedding_size, name="instance")(x),
        )

    @nn.nowrap
    def _drop(self, x: Float[Array, "n c"], seed: Any) -> Float[Array, "n c"]:
        """Seeded by the example, so that it does not matter which device holds it."""
        kept = jax.random.bernoulli(jax.random.key(seed), 1 - self.dropout, x.shape)
        return x * kept / (1 - self.dropout)
