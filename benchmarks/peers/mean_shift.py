"""scikit-learn's mean shift, in one process and in one for each core."""

from functools import partial

from sklearn.cluster import MeanShift


def _variants(inputs, choices, **settings):
    def call(jobs):
        model = MeanShift(bandwidth=float(inputs["bandwidth"]), n_jobs=jobs, **settings)
        return {"labels": model.fit_predict(inputs["embeddings"])}

    return {f"n_jobs={jobs}": partial(call, jobs) for jobs in choices}


def every_point(inputs):
    """With thousands of seeds, one process is the slower choice."""
    return _variants(inputs, [-1])


def bin_seeding(inputs):
    return _variants(inputs, [1, -1], bin_seeding=True)
