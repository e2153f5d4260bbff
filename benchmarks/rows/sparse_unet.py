"""The sparse U-Net on a whole room, from voxel coordinates to features."""

from functools import partial

import jax
import numpy as np

from benchmarks import inputs as scenes
from benchmarks.rows import Row, _networks, within
from bevis_jax.geometry import octree
from bevis_jax.geometry.frame import canonical
from bevis_jax.geometry.padding import pad
from bevis_jax.methods.sparse.inference import capacities_for
from bevis_jax.methods.sparse.inputs import prepare_scene, sites_of
from bevis_jax.models.sparse_unet import SparseUNet
from bevis_jax.runs import BUNDLED, Run


def voxels_and_weights(config, variables):
    scene = prepare_scene(config, canonical(scenes.room(), config.data.voxel)[0])
    sites = sites_of(scene, config.network.voxel)
    bits = 3 * np.arange(16) + np.array([[2], [1], [0]])
    cells = (sites.voxels.codes[:, None, None] >> bits & 1) @ (1 << np.arange(16))
    return _networks.flat(
        weights={name: tree["backbone"] for name, tree in variables.items()},
        cells=cells.astype(np.int32),
        features=np.ascontiguousarray(sites.features),
        widths=np.array(config.network.widths),
        blocks=np.array(config.network.blocks),
    )


def bundled():
    run = Run.open(BUNDLED)
    return voxels_and_weights(run.config, run.variables("sparse"))


def full_size():
    """With random weights, which take as long as trained ones."""
    config = _networks.config_of("scannet_sparse")
    config.sparse.voxels = 512
    [stage] = _networks.method_of(config).stages
    scene = prepare_scene(config, canonical(scenes.room(), 0.2)[0])
    batch = jax.tree.map(lambda x: x[None], stage.draw([scene], np.random.default_rng(0)))
    return voxels_and_weights(config, _networks.random_weights(stage, batch))


def predict(inputs):
    model = SparseUNet(tuple(inputs["widths"].tolist()), int(inputs["blocks"]))
    variables = jax.device_put(_networks.nested(inputs, "weights"))
    apply = jax.jit(partial(model.apply, train=False))

    def run():
        codes, of_cell, first_cell = octree.voxelise(inputs["cells"] + 0.5, 1.0)
        sizes = capacities_for(codes, len(model.widths))
        tables = {name: table[None] for name, table in octree.tables(codes, sizes).items()}
        features = pad(inputs["features"].take(first_cell, axis=0), sizes[:1])[None]
        return {"features": np.asarray(apply(variables, features, tables))[0].take(of_cell, axis=0)}

    return run


ROWS = [
    Row(
        "Sparse U-Net, inference, tables included",
        size,
        "spconv",
        1,
        inputs,
        predict,
        "inference",
        within(1e-4),
        seconds=3,
    )
    for size, inputs in [
        ("a room at 6 cm, the bundled network", bundled),
        ("a room at 2 cm, the full-size network", full_size),
    ]
]
