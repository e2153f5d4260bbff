"""The memory that each full-size config's training step needs, from the compiler's analysis.

The step is that of an accelerator, in float32, with the whole batch on one device. It is compiled
for the device at hand, and not run.
"""

import functools
import sys
from unittest import mock

import jax
import numpy as np

from bevis_jax import devices, recipes
from bevis_jax.config import method_module, with_fields
from bevis_jax.datasets.statistics import Statistics
from bevis_jax.formats import s3dis, scannet, scenenn
from bevis_jax.geometry.frame import canonical
from bevis_jax.rooms.generator import generate_room
from bevis_jax.training import steps

FULL_SIZE = (
    *("scannet", "s3dis", "scenenn", "scannet_jsis3d", "s3dis_jsis3d", "scenenn_jsis3d"),
    *("scannet_sparse", "s3dis_sparse", "folder"),
)
_CLASSES = {"s3dis": s3dis.CLASSES, "scenenn": scenenn.CLASSES}


def as_on_an_accelerator():
    """Some layers take another form on a CPU."""
    return mock.patch.object(jax, "default_backend", lambda: "gpu")


def built(recipe, **fields):
    """The config, its method, and a small canonical scene for it."""
    config = with_fields(recipes.load_config(recipe), fields)
    classes = _CLASSES.get(config.data.source, scannet.CLASSES)
    room = generate_room(np.random.default_rng(0))
    scene = canonical(room.take(np.flatnonzero(room.xyz[:, 0] < 1)), config.data.voxel)[0]
    statistics = Statistics.of_scene(scene, scene, len(classes))
    return config, method_module(config).build(config, classes, statistics), scene


def training_steps(config, method, scene):
    """Each stage, its jitted step, and the shapes of that step's arguments."""
    if prepare := getattr(method_module(config), "prepare_scene", None):
        scene = prepare(config, scene)
    earlier = {}
    for stage in method.stages:
        example = stage.draw([scene], np.random.default_rng(0))
        batch = {
            name: jax.ShapeDtypeStruct(
                (stage.batch_size, *x.shape), jax.dtypes.canonicalize_dtype(x.dtype)
            )
            for name, x in example.items()
        }
        state = steps.state_shapes(earlier, batch, stage)
        update = functools.partial(steps.shared_update, stage, config.accumulation)
        piece = stage.batch_size // config.accumulation
        news = jax.ShapeDtypeStruct((devices.local_count_for(piece), 2), np.float32)
        step = jax.jit(devices.over_batch(update, piece))
        yield stage, step, (state, earlier, {"batch": batch, "news": news})
        earlier = {**earlier, stage.name: state["variables"]}


def main():
    for argument in sys.argv[1:] or FULL_SIZE:  # "scannet_sparse/4" has accumulation=4.
        recipe, _, pieces = argument.partition("/")
        with as_on_an_accelerator():
            parts = built(recipe, precision="float32", accumulation=int(pieces or 1))
            for stage, step, arguments in training_steps(*parts):
                needs = step.lower(*arguments).compile().memory_analysis()
                kinds = "argument", "output", "temp"
                total = sum(getattr(needs, f"{kind}_size_in_bytes") for kind in kinds)
                print(f"{argument}, {stage.name}: {total / 1e9:.1f} GB", flush=True)


if __name__ == "__main__":
    main()
