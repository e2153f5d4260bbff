"""JSIS3D on S3DIS, as in its paper: tested on Area 6.

bevis-jax --config=s3dis_jsis3d --config.data.root=DIR          # for an accelerator
bevis-jax --config=s3dis_jsis3d:small --config.data.root=DIR    # for a laptop's CPU

docs/results.md has the times and scores that have been measured.

By the compiler's analysis, a full-size step needs 1.2 GB.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    config = defaults(method="jsis3d", source="s3dis", size=size)
    config.data.test_area = 6
    return config
