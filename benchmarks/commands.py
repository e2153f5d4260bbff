"""Times five commands at a usual size and at ten times that, with their peak memory."""

import argparse
import contextlib
import itertools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import plyfile
import psutil

from benchmarks import inputs
from benchmarks.harness import table
from benchmarks.rows import scannet_ap
from bevis_jax.formats.scannet import CLASSES

RECIPE = "scannet_sparse:small"
_COLUMNS = (
    *("Command", "Usual input", "Seconds", "At ten times", "Growth"),
    *("Peak GB", "At ten times", "Growth"),
)

# Each command's function writes an input into `folder`, and returns its size and the flags.
# `scaled` turns a usual count into this run's.


def prepare(folder, scaled):
    count = scaled(120)
    flags = [f"--config={RECIPE}", *_data_set(folder, count - count // 5, count // 5)]
    return f"{count:,} scans of 50,000 points", flags


def train(folder, scaled):
    steps, scans, val = scaled(50), scaled(16), scaled(2)
    flags = [f"--config={RECIPE}", f"--config.sparse.steps={steps}", f"--workdir={folder}/run"]
    size = f"`{RECIPE}`: {steps} steps on {scans} scans, and {val} to score"
    return size, flags + _data_set(folder, scans, val)


def evaluate(folder, scaled):
    run, count = inputs.trained(RECIPE, {"sparse.steps": 300}), scaled(6)
    flags = [f"--workdir={run.folder}", f"--out={folder}/out", *_data_set(folder, 1, count)]
    return f"`{RECIPE}`: {count} scans", flags


def predict(folder, scaled):
    scene = inputs.scene_of(scaled(150_000))
    columns = [*scene.xyz.T.astype(np.float32), *scene.rgb.T]
    vertices = np.rec.fromarrays(columns, names="x,y,z,red,green,blue")
    plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).write(folder / "scan.ply")
    # The large scan is a long row of rooms, whose shape does not settle its units.
    flags = [folder / "scan.ply", f"--out={folder}/out", "--units=m", "--up=+z"]
    return f"bundled model: {len(scene):,} points", flags


def score(folder, scaled):
    count, made = scaled(31), scannet_ap.inputs(4)
    truth, predictions = folder / "truth", folder / "predictions"
    truth.mkdir()
    (predictions / "masks").mkdir(parents=True)
    ids, entries = np.array([*CLASSES.benchmark_ids, 0]), []
    for number, points in enumerate(np.split(made["points"], made["starts"][1:-1])):
        lines = np.full(made["semantic"].shape[1], b"0\n")
        lines[points] = b"1\n"
        lines.tofile(predictions / f"masks/{number}.txt")
        label, confidence = ids[made["labels"].flat[number]], made["scores"].flat[number]
        entries.append(f"masks/{number}.txt {label} {confidence}\n")
    true_ids = 1000 * ids[made["semantic"]] + made["instance"] + 1
    texts = ["\n".join(map(str, row)) + "\n" for row in true_ids.tolist()]
    scans = itertools.cycle(zip(texts, np.reshape(entries, (len(texts), -1)), strict=True))
    for number, (text, listing) in enumerate(itertools.islice(scans, count)):
        (truth / f"{number}.txt").write_text(text)
        (predictions / f"{number}.txt").write_text("".join(listing))
    size = f"{count} scans of 150,000 points, {scannet_ap.MASKS} masks each"
    return size, [f"--truth={truth}", f"--predictions={predictions}"]


COMMANDS = {
    "prepare": prepare,
    "train": train,
    "eval": evaluate,
    "predict": predict,
    "score": score,
}


def _data_set(folder, train, val):
    """The flags for the small data set's scans, linked under many names, and an empty cache."""
    source, root = Path(inputs.config_of(RECIPE).data.root), folder / "scans"
    root.mkdir()
    new_names = (f"scene{number:04d}_00" for number in itertools.count(1000))
    for split, count in {"train": train, "val": max(val, 1)}.items():
        originals = (source / f"scannetv2_{split}.txt").read_text().split()
        names = list(itertools.islice(new_names, count))
        for name, original in zip(names, itertools.cycle(originals)):
            for path in source.glob(f"{original}_*.npy"):
                (root / path.name.replace(original, name)).symlink_to(path)
        (root / f"scannetv2_{split}.txt").write_text("\n".join(names))
    return [f"--config.data.root={root}", f"--config.data.cache={folder}/out/cache"]


def sampled(arguments):
    """Rows of the clock's time, and of the resident bytes of the process and its children."""
    command = [sys.executable, "-m", "bevis_jax.main", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        rows = [(time.time(), 0)]
        with psutil.Popen(command, stdout=log, stderr=log) as process:
            for sample in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
                if sample % 25 == 0:  # Finding the children costs more than measuring them.
                    family = [process, *process.children(recursive=True)]
                rows.append((time.time(), sum(map(_resident, family))))
                time.sleep(0.02)
        rows.append((time.time(), 0))
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    return np.array(rows)


def measured(arguments):
    """Seconds, and the most bytes."""
    return np.ptp(sampled(arguments), axis=0)


def _resident(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


def at_size(name, scaled, warm_up):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        size, flags = COMMANDS[name](folder, scaled)
        if warm_up:  # Compiling in the usual run alone would hide the growth.
            measured([name, *flags])
            for output in ("run", "out"):
                shutil.rmtree(folder / output, ignore_errors=True)
        return size, *measured([name, *flags])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="COMMAND", help=", ".join(COMMANDS))
    parser.add_argument("--share", type=float, default=1, help="of the usual sizes")
    flags = parser.parse_args()
    if unknown := set(flags.only) - set(COMMANDS):
        parser.error(f"{', '.join(unknown)}: choose from {', '.join(COMMANDS)}")

    def usual(count):
        return max(round(flags.share * count), 1)

    print(table.header(_COLUMNS), flush=True)
    for name in flags.only or COMMANDS:
        size, seconds, peak = at_size(name, usual, warm_up=True)
        _, long, high = at_size(name, lambda count: 10 * usual(count), warm_up=False)
        times = f"{seconds:.1f}", f"{long:.1f}", f"{long / seconds:.1f}"
        peaks = f"{peak / 1e9:.2f}", f"{high / 1e9:.2f}", f"{high / peak:.1f}"
        print(table.line([f"`{name}`", size, *times, *peaks]), flush=True)


if __name__ == "__main__":
    main()
