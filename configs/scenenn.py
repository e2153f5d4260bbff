"""3D-BEVIS on SceneNN, with the settings that its paper uses on ScanNet.

bevis-jax --config=scenenn --config.data.root=DIR          # for an accelerator
bevis-jax --config=scenenn:small --config.data.root=DIR    # for a laptop's CPU

docs/results.md has the times and scores that have been measured.

By the compiler's analysis, a full-size step needs 2.1 GB for the U-Net and 2.4 GB for DGCNN.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    return defaults(method="bevis", source="scenenn", size=size)
