"""One room through all of JSIS3D at its paper's size, with the released CRF."""

from pathlib import Path

import numpy as np
from flax import traverse_util
from sklearn.metrics import adjusted_rand_score

from benchmarks import inputs as scenes
from benchmarks.rows import Agreement, Row
from benchmarks.rows._grouping import as_released, jsis3d_run
from bevis_jax.config import with_fields
from bevis_jax.grouping.mean_shift import mean_shift_by_frame
from bevis_jax.prediction import Segmenter
from bevis_jax.runs import Run
from bevis_jax.scene import Scene

WINDOWS = 4


def inputs():
    """The peer is given the thinned room, some of our windows, and our merged labels."""
    run, room = jsis3d_run(), scenes.room()
    segmenter = Segmenter(run.method(), run.weights(), with_fields(run.config, {"refine": "none"}))
    _, thinned, outputs, merged = segmenter(Scene(room.xyz, room.rgb))
    # The windows of evenly spaced rows, by size. Each stands for an equal share of all rows.
    sizes = np.bincount(outputs.frame)
    order = np.argsort(sizes, kind="stable")
    shares = (np.arange(WINDOWS) + 0.5) / WINDOWS
    chosen = order[np.searchsorted(sizes[order].cumsum(), shares * sizes.sum())]
    rows = np.flatnonzero(np.isin(outputs.frame, chosen))
    return traverse_util.flatten_dict({"weights": run.variables("mtpnet")}, sep="/") | {
        "run": str(run.folder),
        "room/xyz": room.xyz,
        "room/rgb": room.rgb,
        "crf/xyz": thinned.xyz,
        "crf/rgb": thinned.rgb,
        "crf/instance": merged.instance,
        "crf/semantic": merged.semantic,
        "crf/classes": len(run.classes),
        "rows": rows,
        "point": outputs.point[rows],
        "window": outputs.frame[rows],
        "all_rows": len(outputs.point),
        "bandwidth": run.config.grouping.bandwidth,
    }


def ours(inputs):
    run = as_released(Run.open(Path(str(inputs["run"]))))
    segmenter = Segmenter(run.method(), run.weights(), run.config)

    def call():
        _, _, outputs, result = segmenter(Scene(inputs["room/xyz"], inputs["room/rgb"]))
        embeddings = outputs.embeddings[inputs["rows"]]
        return {"embeddings": embeddings, "semantic": result.semantic, "instance": result.instance}

    return call


def agree(ours, theirs, inputs):
    window = inputs["window"]
    cluster = mean_shift_by_frame(ours["embeddings"], window, float(inputs["bandwidth"]))
    in_windows = min(
        adjusted_rand_score(cluster[window == i], theirs["cluster"][window == i])
        for i in np.unique(window)
    )
    refined = min(adjusted_rand_score(ours[x], theirs[x]) for x in ("semantic", "instance"))
    measure = f"adjusted Rand index {in_windows:.3f} in windows, {refined:.3f} after the CRF"
    return Agreement(min(in_windows, refined) >= 0.99, measure)


ROWS = [
    Row(
        "JSIS3D, all steps",
        "one room",
        "PyTorch + scikit-learn + pydensecrf2",
        50,
        inputs,
        ours,
        "room",
        agree,
        peer_warms_up=False,
        scaled=(
            f"The peer runs MT-PNet and mean shift on {WINDOWS} of the room's windows, and that "
            "time is scaled to all of them. Its mean shift is timed on one core and divided by "
            "the number of cores, as if each had windows of its own. It runs the CRF in full, "
            "and is charged nothing for thinning, finding the windows or merging them."
        ),
    )
]
