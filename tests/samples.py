"""Small inputs for tests: generated rooms in ScanNet's layouts, and a tiny config."""

import json

import numpy as np
import plyfile
from scipy import sparse

from bevis_jax import recipes
from bevis_jax.datasets.splits import Split, open_source
from bevis_jax.formats.scannet import CLASSES
from bevis_jax.rooms import generator
from bevis_jax.scene import Segmentation

SPLITS = {
    "train": ["scene0000_00", "scene0001_00"],
    "val": ["scene0002_00"],
    "test": ["scene0707_00"],
}
NYU40 = dict(zip(CLASSES.names, CLASSES.benchmark_ids, strict=True)) | {"ceiling": 22}
TINY = {
    "data.voxel": "0.15",
    "view.pixel": "0.15",
    "view.crop": "32",
    "unet.widths": "(4, 8)",
    "unet.instances": "6",
    "unet.samples": "4",
    "unet.steps": "6",
    "unet.batch_size": "4",
    "unet.learning_rate": "1e-3",
    "dgcnn.points": "128",
    "dgcnn.diameter": "1.0",
    "dgcnn.cylinders": "2",
    "dgcnn.neighbours": "4",
    "dgcnn.edge_widths": "((8, 8), (8,))",
    "dgcnn.global_width": "8",
    "dgcnn.head_widths": "(16,)",
    "dgcnn.dropout": "0.3",
    "dgcnn.steps": "6",
    "dgcnn.batch_size": "4",
    "dgcnn.learning_rate": "1e-3",
    "monitor.log_every": "1",
    "monitor.checkpoint_every": "2",
    "monitor.validate_every": "3",
    "monitor.pictured_scans": "1",
}


def tiny_config(root, **changes):
    overrides = TINY | {"data.root": str(root)} | changes
    return recipes.overridden(recipes.load_config("scannet:small"), list(overrides.items()))


TINY_JSIS3D = {
    "data.voxel": "0.15",
    "windows.points": "64",
    "windows.fewest_points": "10",
    "mtpnet.local_widths": "(8,)",
    "mtpnet.global_widths": "(16,)",
    "mtpnet.fusion_widths": "(16,)",
    "mtpnet.epochs": "2",
    "mtpnet.steps_per_epoch": "2",
    "mtpnet.batch_size": "8",
    "mtpnet.optimizer": "sgd",
    "crf.iterations": "2",
    "monitor.validation_scans": "1",
    "monitor.pictured_scans": "1",
}


TINY_SPARSE = {
    "data.voxel": "0.1",
    "network.voxel": "0.15",
    "network.widths": "(12, 16, 16)",
    "network.decoder_width": "24",
    "sparse.voxels": "2048",
    "sparse.tokens": "512",
    "sparse.queries": "32",
    "sparse.batch_size": "2",
    "sparse.steps": "4",
    "sparse.learning_rate": "0.02",
    "precision": "float32",
    "monitor.validation_scans": "1",
    "monitor.pictured_scans": "1",
}


def tiny_flags(root, recipe="scannet"):
    by_method = {"": TINY, "jsis3d": TINY_JSIS3D, "sparse": TINY_SPARSE}
    fields = by_method[recipe.partition("_")[2]] | {"data.root": root}
    return [f"--config={recipe}:small", *(f"--config.{k}={v}" for k, v in fields.items())]


def mini(real_data, recipe):
    """The config, and the training scans and all scans of the small real data set."""
    overrides = [("data.root", str(real_data / "scannet-mini"))]
    config = recipes.overridden(recipes.load_config(recipe), overrides)
    source = open_source(config)
    return config, *(Split(config, source, split, CLASSES) for split in ("train", "train+val"))


def write_s3dis_room(folder, scene, names):
    (folder / "Annotations").mkdir(parents=True)
    for instance in np.unique(scene.instance):
        points = scene.take(np.flatnonzero(scene.instance == instance))
        path = folder / "Annotations" / f"{names[points.semantic[0]]}_{instance + 1}.txt"
        np.savetxt(path, np.c_[points.xyz, 255 * points.colours()], "%.3f %.3f %.3f %.0f %.0f %.0f")


def room(name="room", points=20_000):
    rng = np.random.default_rng(list(name.encode()))
    return generator.generate_room(rng).take(np.arange(points + rng.integers(1, 900)))


def nyu40_of(scene):
    return np.array([NYU40[name] for name in generator.CLASSES.names])[scene.semantic]


def write_mesh(path, xyz, rgb, faces, **more):
    names = ["x", "y", "z", "red", "green", "blue", *more]
    vertices = np.rec.fromarrays([*xyz.T.astype("f4"), *rgb.T, *more.values()], names=names)
    triangles = np.array([(face,) for face in faces], [("vertex_indices", "i4", 3)])
    describe = plyfile.PlyElement.describe
    plyfile.PlyData([describe(vertices, "vertex"), describe(triangles, "face")]).write(path)


def write_scannet(root):
    for split, names in SPLITS.items():
        for name in names:
            scene = room(name)
            folder = root / ("scans_test" if split == "test" else "scans") / name
            folder.mkdir(parents=True)
            write_mesh(folder / f"{name}_vh_clean_2.ply", scene.xyz, scene.rgb, [(0, 1, 2)])
            (folder / f"{name}.txt").write_text("sceneType = Office\n")
            if split != "test":
                _write_labels(folder, name, scene)
        (root / f"scannetv2_{split}.txt").write_text("\n".join(names) + "\n")
    rows = [f"raw {name}\t{nyu40}\n" for name, nyu40 in NYU40.items()]
    (root / "scannetv2-labels.combined.tsv").write_text("raw_category\tnyu40id\n" + "".join(rows))
    return root


def _write_labels(folder, name, scene):
    segments = 100 * scene.instance + 7 * (np.arange(len(scene)) % 2)
    (folder / f"{name}_vh_clean_2.0.010000.segs.json").write_text(
        json.dumps({"segIndices": segments.tolist()})
    )
    ids, first = np.unique(scene.instance, return_index=True)
    groups = [
        {
            "objectId": i,
            "segments": [100 * i, 100 * i + 7],
            "label": f"raw {generator.CLASSES.names[scene.semantic[point]]}",
        }
        for i, point in zip(ids.tolist(), first, strict=True)
    ]
    (folder / f"{name}.aggregation.json").write_text(json.dumps({"segGroups": groups}))


def write_export(root, cap=None):
    root.mkdir(parents=True)
    for split in ("train", "val"):
        for name in SPLITS[split]:
            scene = room(name)
            vertices = np.hstack([scene.xyz, scene.rgb]).astype(np.float32)
            np.save(root / f"{name}_vert.npy", vertices[:cap])
            np.save(root / f"{name}_sem_label.npy", nyu40_of(scene).astype(np.uint32)[:cap])
            np.save(root / f"{name}_ins_label.npy", (scene.instance + 1).astype(np.uint32)[:cap])
        (root / f"scannetv2_{split}.txt").write_text("\n".join(SPLITS[split]))
    return root


def segmentation(masks, classes, scores):
    masks = np.asarray(masks, bool)
    return Segmentation(
        np.full(masks.shape[1], -1),
        sparse.csr_array(masks),
        np.asarray(classes, int),
        np.asarray(scores, float),
    )


def write_predictions(folder, name, masks, labels, scores):
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    lines = []
    for i, (mask, label, score) in enumerate(zip(masks, labels, scores, strict=True)):
        (folder / "masks" / f"{name}_{i}.txt").write_bytes(np.where(mask, b"1\n", b"0\n").tobytes())
        lines.append(f"masks/{name}_{i}.txt {label} {score}\n")
    (folder / f"{name}.txt").write_text("".join(lines))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
