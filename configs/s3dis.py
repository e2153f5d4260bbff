"""3D-BEVIS on S3DIS, tested on Area 5. `bevis-jax folds` gives its paper's six-fold scores.

bevis-jax --config=s3dis --config.data.root=DIR          # for an accelerator
bevis-jax --config=s3dis:small --config.data.root=DIR    # for a laptop's CPU

docs/results.md has the times and scores that have been measured.

By the compiler's analysis, a full-size step needs 3.2 GB for the U-Net and 2.5 GB for DGCNN.
"""

from ml_collections import ConfigDict

from bevis_jax.config import defaults


def get_config(size: str = "full") -> ConfigDict:
    config = defaults(method="bevis", source="s3dis", size=size)
    if size == "full":
        config.data.voxel = 0.03
        config.view.update(pixel=0.03, crop=256)
        config.dgcnn.diameter = 1.0
    return config
