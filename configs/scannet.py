"""3D-BEVIS on ScanNet v2, as in its paper.

bevis-jax --config=scannet --config.data.root=DIR          # for an accelerator
bevis-jax --config=scannet:small --config.data.root=DIR    # for a laptop's CPU

docs/results.md has the times and scores that have been measured.

By the compiler's analysis, a full-size step needs 1.9 GB for the U-Net and 2.4 GB for DGCNN.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    return defaults(method="bevis", source="scannet", size=size)
