"""The two networks of 3D-BEVIS, joined as in its figure 2: their losses, and inference."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from ml_collections import ConfigDict

from bevis_jax.geometry import birds_eye, columns
from bevis_jax.geometry.padding import bucket, in_chunks
from bevis_jax.losses.pairs import pair_loss
from bevis_jax.losses.propagation import mean_feature_targets, target_loss
from bevis_jax.losses.semantic import cross_entropy
from bevis_jax.methods.bevis import examples
from bevis_jax.methods.bevis.settings import unet_stride
from bevis_jax.methods.method import Batch, FeatureMap, Losses, Weights
from bevis_jax.models.dgcnn import DGCNN
from bevis_jax.models.pointwise import points_per_call
from bevis_jax.models.precision import compute_dtype
from bevis_jax.models.unet import UNet
from bevis_jax.scene import NONE, Outputs, Scene, mean_by_id

_SMALLEST_VIEW = 256  # Pixels. Views are padded to this times a power of two.


class Networks:
    def __init__(self, config: ConfigDict, class_weights: Float[np.ndarray, " classes"]) -> None:
        self._config, self._class_weights = config, class_weights
        heads = {"classes": len(class_weights), "embedding_size": config.embedding_size}
        dtype = compute_dtype(config.precision)
        self.unet = UNet(config.unet.widths, dtype=dtype, **heads)
        self.dgcnn = DGCNN(
            edge_widths=config.dgcnn.edge_widths,
            global_width=config.dgcnn.global_width,
            head_widths=config.dgcnn.head_widths,
            neighbours=config.dgcnn.neighbours,
            dropout=config.dgcnn.dropout,
            dtype=dtype,
            **heads,
        )

    def unet_loss(self, unet: UNet, _earlier: Weights, batch: Batch, train: bool) -> Losses:
        """Section 3.1."""
        settings = self._config.unet
        logits, embeddings = unet(batch["image"], batch["inside"], train)
        var, dist = pair_loss(
            jax.lax.collapse(embeddings, 1, 3),
            batch["sampled"],
            settings.delta_var,
            settings.delta_dist,
        )
        semantic = cross_entropy(logits, batch["semantic"], self._class_weights)
        return {
            "var": var.times(settings.var_weight),
            "dist": dist.times(settings.dist_weight),
            "semantic": semantic.times(settings.semantic_weight),
        }

    def dgcnn_loss(self, dgcnn: DGCNN, earlier: Weights, batch: Batch, train: bool) -> Losses:
        """Section 3.2. Inputs and targets come from one pass of the frozen U-Net."""
        view_features = jax.lax.collapse(embed_views(self.unet, earlier["unet"], batch), 1, 3)
        return self.propagation_loss(dgcnn, view_features, batch, train)

    def propagation_loss(
        self, dgcnn: DGCNN, view_features: Float[Array, "b pixels d"], batch: Batch, train: bool
    ) -> Losses:
        settings = self._config.dgcnn
        seeds = jax.vmap(_features_of_points)(view_features, batch["pixel"])
        targets, has_target = jax.vmap(mean_feature_targets)(
            view_features, batch["pixel_instance"], batch["point_instance"]
        )

        def clouds(by_example: Array) -> Array:
            return jax.lax.collapse(by_example, 0, 2)

        logits, embeddings = dgcnn(
            *_dgcnn_input(clouds(batch["features"]), clouds(seeds)),
            clouds(batch["valid"]),
            clouds(batch["dropout_seeds"]),
            train,
        )
        instance = target_loss(embeddings, clouds(targets), clouds(has_target))
        semantic = cross_entropy(logits, clouds(batch["semantic"]), self._class_weights)
        return {
            "instance": instance.times(settings.instance_weight),
            "semantic": semantic.times(settings.semantic_weight),
        }

    def feature_map(self, weights: Weights, scene: Scene) -> FeatureMap:
        """The instance features E of the whole view."""
        view = birds_eye.project(scene.xyz, self._config.view.pixel, self._config.view.ceiling)
        smallest = max(_SMALLEST_VIEW, unet_stride(self._config))
        shape = [bucket(side, smallest) for side in view.shape]
        batch = {name: x[None] for name, x in examples.view_input(scene, view, shape).items()}
        embeddings = np.asarray(embed_views(self.unet, weights["unet"], batch))
        return FeatureMap(view, embeddings[0, : view.shape[0], : view.shape[1]])

    def infer(self, weights: Weights, scene: Scene) -> Outputs:
        """Spreads the view's features to all points; overlapping cylinders are averaged."""
        settings = self._config.dgcnn
        view, view_features = self.feature_map(weights, scene)
        xy, rng = scene.xyz[:, :2], np.random.default_rng(0)
        grid = columns.cylinder_centres(xy, settings.diameter)
        centres, members = examples.cylinders(self._config).cover(xy, grid, rng)
        inputs = examples.cylinder_input(scene, view, centres, members)
        seeds = birds_eye.gather(view_features.reshape(view.size, -1), inputs["pixel"])

        rows = self.propagate(weights, inputs["features"], seeds, inputs["valid"])
        means = mean_by_id(rows.reshape(members.size, -1), members.ravel(), len(scene))
        probabilities, embeddings = np.split(means, [self.dgcnn.classes], axis=1)
        return Outputs(np.arange(len(scene)), probabilities, embeddings)

    def propagate(
        self,
        weights: Weights,
        features: Float[np.ndarray, "cylinders n 9"],
        seeds: Float[np.ndarray, "cylinders n d"],
        valid: Bool[np.ndarray, "cylinders n"],
    ) -> Float[np.ndarray, "cylinders n classes_and_d"]:
        """Each point's class probabilities and instance features, side by side."""
        variables = jax.device_put(weights["dgcnn"])

        def network(*chunk: np.ndarray) -> np.ndarray:
            # Waiting for each call lets the next one reuse its memory.
            return np.asarray(_propagate(self.dgcnn, variables, *chunk))

        per_call = max(1, points_per_call() // valid.shape[1])
        return in_chunks(network, per_call, features, seeds, valid)


@functools.partial(jax.jit, static_argnums=0)
def embed_views(unet: UNet, variables: Weights, batch: Batch) -> Float[Array, "b h w d"]:
    return jnp.asarray(unet.apply(variables, batch["image"], batch["inside"], False)[1])


def _features_of_points(
    view_features: Float[Array, "pixels d"], pixel: Int[Array, "*points"]
) -> Float[Array, "*points d"]:
    """Zero for the points that the view does not show."""
    return jnp.where((pixel != NONE)[..., None], view_features[pixel], 0)


def _dgcnn_input(
    features: Float[Array, "b n 9"], seeds: Float[Array, "b n d"]
) -> tuple[Float[Array, "b n 9+d"], Float[Array, "b n 3"]]:
    """The paper's P', and the positions for the first graph."""
    return jnp.concatenate([features, seeds], axis=-1), features[..., columns.ROOM_POSITION]


@functools.partial(jax.jit, static_argnums=0)
def _propagate(
    dgcnn: DGCNN, variables: Weights, features: Array, seeds: Array, valid: Array
) -> Float[Array, "b n classes_and_d"]:
    logits, embeddings = dgcnn.apply(variables, *_dgcnn_input(features, seeds), valid)
    return jnp.concatenate([jax.nn.softmax(logits), jnp.asarray(embeddings)], axis=-1)
