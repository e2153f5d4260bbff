"""How long the bundled model keeps a user waiting: python -m benchmarks.latency [ROOM...]

Rooms have 150,000 points, or all that a smaller scan has. They are real if BEVIS_TEST_DATA is set.
The exit status is 1 if a median passes its limit.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import bevis_jax
from benchmarks.inputs import real_data
from bevis_jax.geometry.surface import with_samples
from bevis_jax.interiors.generator import generate_interior
from bevis_jax.scene import Scene
from tests import scan_files

POINTS = 150_000
WARM_CALL, COMMAND, START = 1.0, 6.0, 1.0  # The limits, in seconds.
PROGRAM = sys.executable, "-m", "bevis_jax.main"


def sampled(scene):
    chosen = np.random.default_rng(0).permutation(len(scene))[:POINTS]
    return Scene(scene.xyz, scene.rgb).take(np.sort(chosen))


def scan(name, colour=True):
    """A mesh gets the points that it lacks on its faces."""
    cloud = bevis_jax.read_scene(real_data() / name)
    scene = Scene(cloud.xyz, cloud.rgb if colour else None)
    if cloud.faces is not None:
        scene = with_samples(scene, cloud.faces, max(POINTS - len(scene), 0))[0]
    return sampled(scene)


def generated(seed):
    rng = np.random.default_rng(seed)
    while len(scene := generate_interior(rng)) < POINTS:
        pass
    return sampled(scene)


REAL = {
    "flat": partial(scan, "scannet-raw/scans/scene0000_00/scene0000_00_vh_clean_2.ply"),
    "s3dis": partial(scan, "s3dis/room.npz"),
    "office": partial(scan, "scans/office_chairs.ply", colour=False),  # Its colours are labels.
    "laser": partial(scan, "scans/room_scan1.pcd"),
}
GENERATED = {f"generated-{seed}": partial(generated, seed) for seed in range(2)}


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def command(*arguments):
    return partial(subprocess.run, arguments, check=True, capture_output=True)


def timed(title, action, limit, repeats):
    """Whether the median is within the limit. A first call, which may compile, is shown apart."""
    with contextlib.redirect_stderr(io.StringIO()):
        first, *later = (seconds(action) for _ in range(1 + repeats))
    median = np.median(later)
    figures = f"{median:.2f} | {min(later):.2f} to {max(later):.2f} | {first:.2f}"
    print(f"| {title} | {figures} | {limit:g}{'' if median <= limit else ', **missed**'} |")
    return median <= limit


def main():
    rooms = (REAL if real_data() else {}) | GENERATED
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", nargs="*", default=rooms, help=", ".join(rooms))
    parser.add_argument("--repeats", type=int, default=3)
    flags = parser.parse_args()
    check = partial(timed, repeats=flags.repeats)

    print("| Work | Median s | Range | First | Limit |\n|---|---|---|---|---|")
    held = [
        check("`import bevis_jax`", command(sys.executable, "-c", "import bevis_jax"), START),
        check("`--help`", command(*PROGRAM, "--help"), START),
    ]
    with tempfile.TemporaryDirectory() as folder:
        for name in flags.rooms:
            scene, path = rooms[name](), Path(folder, f"{name}.ply")
            scan_files.save(path, scene)
            title = f"{name}, {len(scene):,} points"
            predict = command(*PROGRAM, "predict", path, f"--out={folder}")
            held.append(check(f"{title}: `predict`", predict, COMMAND))
            held.append(check(f"{title}: Python", partial(bevis_jax.load(), scene), WARM_CALL))
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
