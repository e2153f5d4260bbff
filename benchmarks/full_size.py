"""Prepares, trains on and scores a generated data set of ScanNet's size and layout.

It needs about 25 GB in FOLDER. The scans stay there, so a second call does not generate them again.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.commands import sampled
from bevis_jax.rooms.generator import CLASSES, generate_room
from tests import samples

POINTS, DIFFERENT_ROOMS = 150_000, 30


def generate(root, counts):
    """Each scan is one of a few rooms, turned and with its own noise, as a mesh with segments."""
    names = [f"scene{number:04d}_00" for number in range(sum(counts.values()))]
    for first in range(DIFFERENT_ROOMS):
        rng = np.random.default_rng(first)
        room = generate_room(rng)
        room = room.take(np.sort(rng.choice(len(room), POINTS, replace=len(room) < POINTS)))
        xyz = room.xyz + rng.normal(0, 0.004, room.xyz.shape)
        near = KDTree(xyz).query(xyz, 4)[1]
        faces = np.zeros(2 * POINTS, [("corners", "u1"), ("vertices", "<i4", 3)])
        faces["corners"], faces["vertices"] = 3, np.r_[near[:, :3], near[:, [0, 2, 3]]]
        cells = np.c_[room.instance, xyz // 0.4] @ [2**30, 2**20, 2**10, 1]
        _, members, segments = np.unique(cells, return_index=True, return_inverse=True)
        groups = [
            {
                "objectId": number,
                "segments": np.flatnonzero(room.instance[members] == number).tolist(),
                "label": CLASSES.names[room.semantic[np.argmax(room.instance == number)]],
            }
            for number in np.unique(room.instance).tolist()
        ]
        segments_text = json.dumps({"segIndices": segments.tolist()})
        for name in names[first::DIFFERENT_ROOMS]:
            (folder := root / "scans" / name).mkdir(parents=True, exist_ok=True)
            turned = (xyz[:, 0] + 1j * xyz[:, 1]) * np.exp(2j * np.pi * rng.random())
            points = np.stack([turned.real, turned.imag, xyz[:, 2]]).astype("<f4")
            points += rng.uniform(-0.002, 0.002, points.shape).astype("<f4")
            vertices = np.rec.fromarrays([*points, *room.rgb.T])
            (folder / f"{name}_vh_clean_2.ply").write_bytes(_HEADER + vertices.data + faces.data)
            (folder / f"{name}_vh_clean_2.0.010000.segs.json").write_text(segments_text)
            (folder / f"{name}.aggregation.json").write_text(json.dumps({"segGroups": groups}))
    rows = [f"{name}\t{nyu40}\n" for name, nyu40 in samples.NYU40.items()]
    (root / "scannetv2-labels.combined.tsv").write_text("raw_category\tnyu40id\n" + "".join(rows))
    (root / "scannetv2_test.txt").write_text("none")
    (root / "scannetv2_train.txt").write_text("\n".join(names[: counts["train"]]))
    (root / "scannetv2_val.txt").write_text("\n".join(names[counts["train"] :]))


_HEADER = "\n".join(
    [
        *("ply", "format binary_little_endian 1.0", f"element vertex {POINTS}"),
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        *(f"element face {2 * POINTS}", "property list uchar int vertex_indices", "end_header\n"),
    ]
).encode()


def report(title, trace):
    quarters = ", ".join(f"{part.max() / 1e9:.2f}" for part in np.array_split(trace[:, 1], 4))
    print(f"{title}: {np.ptp(trace[:, 0]):.0f} s; peak GB in each quarter: {quarters}", flush=True)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.full_size", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="*", default=["prepare", "train"])
    parser.add_argument("--train", type=int, default=1201, help="scans")
    parser.add_argument("--val", type=int, default=312, help="scans")
    flags = parser.parse_args()
    root, cache, run = (flags.folder.resolve() / name for name in ("scannet", "cache", "run"))
    if not (root / "scannetv2_val.txt").exists():
        generate(root, {"train": flags.train, "val": flags.val})

    if "prepare" in flags.steps:
        shutil.rmtree(cache, ignore_errors=True)
        places = f"--config.data.root={root}", f"--config.data.cache={cache}"
        report("prepare", sampled(["prepare", "--config=scannet", *places]))
    if "train" in flags.steps:
        shutil.rmtree(run, ignore_errors=True)
        lengths = "--config.unet.steps=1000", "--config.dgcnn.steps=500"
        places = f"--config.data.root={cache}", f"--config.data.cache={cache}", f"--workdir={run}"
        trace = sampled(["--config=scannet:small", *lengths, *places])
        ends = [(run / name).stat().st_mtime for name in _ENDS.values()]
        phases = np.split(trace, np.searchsorted(trace[:, 0], ends))
        for title, phase in zip([*_ENDS, "scoring"], phases, strict=True):
            report(title, phase)


_ENDS = {"reading": "run.json", "U-Net": "weights/unet.npz", "DGCNN": "weights/dgcnn.npz"}

if __name__ == "__main__":
    main()
