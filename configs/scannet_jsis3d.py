"""JSIS3D on ScanNet v2, with the settings that its paper uses on S3DIS.

bevis-jax --config=scannet_jsis3d --config.data.root=DIR          # for an accelerator
bevis-jax --config=scannet_jsis3d:small --config.data.root=DIR    # for a laptop's CPU

docs/results.md has the times and scores that have been measured.

By the compiler's analysis, a full-size step needs 1.2 GB.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    return defaults(method="jsis3d", source="scannet", size=size)
