"""The config fields of the sparse method. docs/methods.md says where the values come from."""

from typing import Any

from ml_collections import ConfigDict

from bevis_jax.config import (
    require,
    require_not_negative,
    require_one_of,
    require_positive,
    require_widths,
)


def defaults() -> dict[str, Any]:
    return {
        "data": {"voxel": 0.015},
        "superpoints": {
            "kind": "graph",  # Or "given": the data's own segments. Or "voxels".
            "most": 3000,  # Of the "graph" kind, in a scan or tile.
            "voxel": 0.15,  # The side of the "voxels" kind (m).
        },
        "network": {
            "voxel": 0.02,  # Metres.
            "widths": (32, 64, 96, 128, 160),
            "blocks": 2,
            "decoder_width": 256,
            "decoder_layers": 6,
            "decoder_heads": 8,
        },
        "augment": {
            "any_heading": 1.0,  # How often; otherwise a quarter turn, so walls stay on the axes.
            "tilt": 1.5,  # Degrees: a standard deviation.
            "scale": 0.15,
            "elastic": 0.015,  # Metres: the usual height of a wave 1 m long.
            "colour_jitter": 0.1,
            "colour_dropout": 0.2,
            "thinning": 0.3,  # How often up to 70% of the points are dropped.
            "mixing": 0.2,  # How often two scenes are laid over one another.
            "pasting": 0.0,  # The mean number of objects brought in from another scene.
        },
        "sparse": {
            "voxels": 163_840,  # An example is filled with scenes, and the last is cropped to fit.
            "tokens": 3072,
            "queries": 512,
            "batch_size": 4,
            "steps": 153_600,
            "optimizer": "adamw",  # Or "muon".
            "learning_rate": 1e-4,
            "fine_tuning_share": 0.25,  # Of the learning rate, with `init_from`.
            "weight_decay": 0.05,
        },
        "grouping": {
            "views": 1,  # Up to 8 turned and mirrored copies of a scan vote.
            "most_queries": 2048,
            "duplicate_iou": 0.5,
        },
    }


def shrink(config: ConfigDict) -> None:
    """Sizes the method for a CPU."""
    config.data.voxel = 0.035
    config.network.update(voxel=0.07, widths=(16, 32, 48, 64), blocks=1)
    config.network.update(decoder_width=64, decoder_layers=1, decoder_heads=2)
    config.augment.update(any_heading=0.15)
    config.grouping.views = 4
    config.sparse.update(voxels=8192, tokens=768, queries=64, batch_size=2, steps=3000)
    config.sparse.update(optimizer="muon", learning_rate=4e-3, weight_decay=0.1)
    config.monitor.update(checkpoint_every=500, validate_every=1500, validation_scans=3)


def check(config: ConfigDict) -> None:
    require_one_of(config, "superpoints.kind", "graph", "given", "voxels")
    require_one_of(config, "sparse.optimizer", "adamw", "muon")
    require_positive(config, "superpoints.most", "superpoints.voxel", "grouping.most_queries")
    require_positive(config, "network.blocks", "network.decoder_width", "network.decoder_heads")
    require_not_negative(config, "network.decoder_layers", "sparse.weight_decay")
    require_not_negative(config, "augment.tilt", "augment.elastic", "augment.colour_jitter")
    require_not_negative(config, "augment.pasting", "sparse.fine_tuning_share")
    require(config, "grouping.views", lambda views: 1 <= views <= 8, "from 1 to 8")
    require_widths(config, "network.widths")
    require(config, "network.voxel", lambda size: 0.005 <= size <= 1, "from 0.005 to 1 (m)")
    for field in ("voxels", "tokens", "queries", "batch_size", "steps", "learning_rate"):
        require_positive(config, f"sparse.{field}")
    for field in ("any_heading", "colour_dropout", "thinning", "mixing"):
        require(config, f"augment.{field}", lambda share: 0 <= share <= 1, "from 0 to 1")
    for field in ("augment.scale", "grouping.duplicate_iou"):
        require(config, field, lambda share: 0 <= share < 1, "at least 0 and under 1")
    heads = config.network.decoder_heads
    require(
        config,
        "network.decoder_width",
        lambda width: width % heads == 0 and width >= 6 * heads,
        f"a multiple of the {heads} heads, with at least 6 channels each",
    )
