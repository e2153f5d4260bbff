"""Mean shift on the embeddings of trained networks, as each method runs it."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.rows import Agreement, Row
from benchmarks.rows._grouping import bevis_run, jsis3d_run, room_of
from bevis_jax import mean_shift


def window():
    """Of nine full windows, the one with the median number of objects."""
    run, scene, rng = jsis3d_run(), room_of(800_000), np.random.default_rng(0)
    stage, full = run.method().stages[0], []
    while len(full) < 9:
        example = stage.draw([scene], rng)
        full += [example] if example["valid"].all() else []
    example = sorted(full, key=lambda x: len(np.unique(x["instance"])))[4]
    given = example["features"][None], example["valid"][None]
    embeddings = np.asarray(stage.model.apply(run.variables(stage.name), *given)[1][0])
    return {"embeddings": embeddings, "bandwidth": run.config.grouping.bandwidth, "seeds": 4096}


def whole_scene():
    run = bevis_run()
    embeddings = run.method().infer(run.weights(), room_of(150_000)).embeddings
    grouping = run.config.grouping
    return {"embeddings": embeddings, "bandwidth": grouping.bandwidth, "seeds": grouping.max_seeds}


def ours(inputs):
    settings = float(inputs["bandwidth"]), int(inputs["seeds"])
    return lambda: {"labels": mean_shift(inputs["embeddings"], *settings)}


def rand_index_of(least):
    def agree(ours, theirs, _inputs):
        index = adjusted_rand_score(ours["labels"], theirs["labels"])
        counts = " / ".join(str(side["labels"].max() + 1) for side in (ours, theirs))
        return Agreement(index >= least, f"adjusted Rand index {index:.3f}, {counts} clusters")

    return agree


ROWS = [
    Row(
        "Mean shift, an MT-PNet window, every point a seed",
        "4,096 x 32",
        "scikit-learn, n_jobs=-1",
        100,
        window,
        ours,
        "every_point",
        rand_index_of(0.99),
    ),
    # The two sides start from different seeds, so either can find a weak mode that the other lacks.
    Row(
        "Mean shift, a scene of 3D-BEVIS, 8,192 sampled seeds",
        "150,000 x 8",
        "scikit-learn, bin seeding",
        10,
        whole_scene,
        ours,
        "bin_seeding",
        rand_index_of(0.9),
    ),
]
