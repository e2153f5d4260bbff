"""The sparse U-Net and query decoder on ScanNet v2, at 2 cm.

bevis-jax --config=scannet_sparse --config.data.root=DIR          # for an accelerator
bevis-jax --config=scannet_sparse:small --config.data.root=DIR    # for a laptop's CPU

--config.data.classes=200 trains on ScanNet200's classes. docs/results.md has the times and scores
that have been measured.

By the compiler's analysis, a full-size step needs 9.2 GB, or 2.3 GB with --config.accumulation=4.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    return defaults(method="sparse", source="scannet", size=size)
