"""DGCNN for segmentation (Wang et al., 2019), with the two heads of 3D-BEVIS, section 3.2."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Bool, Float, Int, UInt32

from bevis_jax.models.norm import MaskedBatchNorm


def nearest_neighbours(
    x: Float[Array, "b n c"], valid: Bool[Array, "b n"], k: int
) -> Int[Array, "b n k"]:
    """Each point's k nearest valid points, itself included, and repeated if there are too few."""
    x = jax.lax.stop_gradient(x).astype(jnp.float32)
    products = jnp.einsum("bic,bjc->bij", x, x, precision="highest")
    norms = jnp.where(valid, jnp.sum(x * x, axis=-1), jnp.inf)
    neighbours = jax.lax.top_k(2 * products - norms[:, None, :], k)[1]
    exists = jnp.arange(k)[None, None] < valid.sum(axis=1)[:, None, None]
    return jnp.where(exists, neighbours, jnp.arange(x.shape[1])[None, :, None])


def neighbour_graph(nodes: Float[Array, "b n c"], neighbours: Int[Array, "b n k"]) -> Any:
    """A `jraph.GraphsTuple` in which node i receives the edges i * k to i * k + k - 1."""
    batch, points, k = neighbours.shape
    return jraph.GraphsTuple(
        nodes=nodes.reshape(batch * points, -1),
        edges=None,
        senders=(neighbours + points * jnp.arange(batch)[:, None, None]).ravel(),
        receivers=jnp.arange(batch * points).repeat(k),
        globals=None,
        n_node=jnp.full(batch, points),
        n_edge=jnp.full(batch, points * k),
    )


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
        k = neighbours.shape[-1]
        valid_edges = valid.ravel().repeat(k)
        # The first layer is linear, so it can act on n nodes instead of n * k edges:
        # A x_i + B (x_j - x_i) = (A x_i - B x_i) + B x_j.
        # Near points' terms almost cancel, so they keep full precision.
        dense = functools.partial(nn.Dense, self.widths[0], use_bias=False, precision="highest")
        sent = dense(name="difference")(x)
        own = dense(name="centre")(x) - sent

        def update_edges(_edges: None, from_sender: Array, *_: Any) -> Array:
            edges = from_sender + own.reshape(-1, self.widths[0]).repeat(k, axis=0)
            edges = nn.relu(MaskedBatchNorm()(edges, valid_edges, train)).astype(self.dtype)
            for width in self.widths[1:]:
                edges = DenseBlock(width)(edges, valid_edges, train)
            return edges

        def max_of_received(edges: Array, _receivers: Array, nodes: int) -> Array:
            # The fixed degree turns a scatter into a dense reduction.
            return edges.reshape(nodes, k, -1).max(axis=1)

        network = jraph.GraphNetwork(
            update_edge_fn=update_edges,
            update_node_fn=lambda _nodes, _sent, received, _globals: received,
            aggregate_edges_for_nodes_fn=max_of_received,
        )
        return network(neighbour_graph(sent, neighbours)).nodes.reshape(*valid.shape, -1)


class DenseBlock(nn.Module):
    width: int
    use_bias: bool = True

    @nn.compact
    def __call__(
        self, x: Float[Array, "*places c"], valid: Bool[Array, "*places"], train: bool
    ) -> Float[Array, "*places width"]:
        x = nn.Dense(self.width, use_bias=False, dtype=x.dtype)(x)
        return nn.relu(MaskedBatchNorm(self.use_bias)(x, valid, train))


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
        wide = DenseBlock(self.global_width, use_bias=False)(local, valid, train)
        pooled = jnp.where(valid[..., None], wide, 0).max(axis=1, keepdims=True)

        # One layer on [global, local], with the global share computed once for each cloud.
        x = nn.Dense(self.head_widths[0], use_bias=False, dtype=self.dtype, name="local")(local)
        x += nn.Dense(self.head_widths[0], use_bias=False, dtype=self.dtype, name="global")(pooled)
        x = nn.relu(MaskedBatchNorm()(x, valid, train))
        for width in self.head_widths[1:]:
            x = DenseBlock(width)(x, valid, train)
        if train and self.dropout:
            x = jax.vmap(self._drop)(x, dropout_seeds)
        return (
            nn.Dense(self.classes, name="semantic")(x),
            nn.Dense(self.embedding_size, name="instance")(x),
        )

    @nn.nowrap
    def _drop(self, x: Float[Array, "n c"], seed: Any) -> Float[Array, "n c"]:
        """Seeded by the example, so that it does not matter which device holds it."""
        kept = jax.random.bernoulli(jax.random.key(seed), 1 - self.dropout, x.shape)
        return x * kept / (1 - self.dropout)
