"""The sparse U-Net and query decoder on S3DIS, at 2 cm, tested on Area 5.

bevis-jax --config=s3dis_sparse --config.data.root=DIR          # for an accelerator
bevis-jax --config=s3dis_sparse:small --config.data.root=DIR    # for a laptop's CPU

By the compiler's analysis, a full-size step needs 4.7 GB.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    config = defaults(method="sparse", source="s3dis", size=size)
    if size == "full":
        config.sparse.update(batch_size=2, steps=52_224)  # 512 passes over 204 rooms.
    return config
