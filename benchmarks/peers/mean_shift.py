"""scikit-learn's mean shift, in one process and in one for each core."""

from functools import partial

from sklearn.cluster import MeanShift


def _variants(inputs, **settings):
    def call(jobs):
        model = MeanShift(bandwidth=float(inputs["bandwidth"]), n_jobs=jobs, **settings)
        return {"labels": model.fit_predict(inputs["embeddings"])}

    return {f"n_jobs={jobs}": partial(call, jobs) for jobs in (1, -1)}


def every_point(inputs):
    return _variants(inputs)


def bin_seeding(inputs):
    return _variants(inputs, bin_seeding=True)
