"""Scans and trained runs for benchmarks: real if BEVIS_TEST_DATA names them, else generated."""

import functools
import hashlib
import itertools
import os
from pathlib import Path

import numpy as np

from bevis_jax.scene import NONE, Scene

FOLDER = Path(__file__).parents[1] / "runs/bench"


def real_data():
    folder = os.environ.get("BEVIS_TEST_DATA")
    return Path(folder).resolve() if folder else None


def config_of(recipe, overrides=None):
    """A ScanNet recipe, such as "scannet_jsis3d:small", on the small data set or its stand-in."""
    from bevis_jax import recipes

    root = real_data() / "scannet-mini" if real_data() else _generated_export()
    fields = {"data.root": root, **(overrides or {})}
    return recipes.overridden(recipes.load_config(recipe), [(k, str(v)) for k, v in fields.items()])


@functools.cache
def scans(split="train"):
    """Labelled scenes of 50,000 points with ScanNet's classes: 16 in "train" and 6 in "val"."""
    return list(_split(config_of("scannet:small"), split))


@functools.cache
def room():
    """A whole labelled room. The real one is ScanNet's scene0000_00, of 81,369 points."""
    if not real_data():
        return scans()[0]
    return _split(config_of("scannet:small", {"data.root": real_data() / "scannet-raw"}))[0]


def scene_of(points):
    """Exactly so many points: `room()` and then the training scans, side by side along x."""
    parts, edge, instances = [], 0.0, 0
    for scene in itertools.cycle([room(), *scans()]):
        missing = points - sum(map(len, parts))
        if not missing:
            break
        # Cutting the last one short keeps its density.
        scene = scene.take(np.sort(np.argsort(scene.xyz[:, 0], kind="stable")[:missing]))
        xyz = scene.xyz - scene.xyz.min(axis=0) + [edge, 0, 0]
        instance = np.where(scene.instance == NONE, NONE, scene.instance + instances)
        parts.append(Scene(xyz, scene.rgb, semantic=scene.semantic, instance=instance))
        edge, instances = xyz[:, 0].max() + 0.2, max(instances, instance.max() + 1)
    fields = parts[0].arrays()
    return Scene(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in fields})


def trained(recipe, overrides=None):
    """The `Run` of `config_of(recipe, overrides)`, which is trained once and kept."""
    from filelock import FileLock

    from bevis_jax.runs import Run
    from bevis_jax.training.train import train

    identity = repr((real_data(), sorted((k, str(v)) for k, v in (overrides or {}).items())))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    folder = FOLDER / f"{recipe.replace(':', '_')}-{digest}"
    with FileLock(f"{folder}.lock"):
        if Run.exists(folder):
            run = Run.open(folder)
            if all(run.has_finished(stage.name) for stage in run.method().stages):
                return run
        return train(config_of(recipe, overrides), folder)[0]


def _split(config, split="train"):
    from bevis_jax.datasets.splits import Split, open_source

    source = open_source(config)
    return Split(config, source, split, source.classes)


def _generated_export():
    root = FOLDER / "generated"
    if not (root / "scannetv2_val.txt").exists():
        write_export(root, train=16, val=6)
    return root


def write_export(root, train, val, points=50_000):
    """Generated rooms in VoteNet's layout of ScanNet."""
    from bevis_jax.formats.scannet import CLASSES
    from bevis_jax.rooms import generator

    ids = dict(zip(CLASSES.names, CLASSES.benchmark_ids, strict=True)) | {"ceiling": 22}
    nyu40 = np.array([ids[name] for name in generator.CLASSES.names], np.uint32)
    root.mkdir(parents=True, exist_ok=True)
    for split, numbers in {"train": range(train), "val": range(5000, 5000 + val)}.items():
        names = [f"scene{number:04d}_00" for number in numbers]
        for number, name in zip(numbers, names, strict=True):
            scene = generator.generate_room(np.random.default_rng(number))
            scene = scene.take(np.arange(points) % len(scene))
            np.save(root / f"{name}_vert.npy", np.c_[scene.xyz, scene.rgb].astype(np.float32))
            np.save(root / f"{name}_sem_label.npy", nyu40[scene.semantic])
            np.save(root / f"{name}_ins_label.npy", (scene.instance + 1).astype(np.uint32))
        (root / f"scannetv2_{split}.txt").write_text("\n".join(names) + "\n")
