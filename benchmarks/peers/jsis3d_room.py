"""JSIS3D as its authors compose it: PyTorch, scikit-learn in each window, and the C++ CRF."""

import time

import joblib
import numpy as np
import torch
from sklearn.cluster import MeanShift
from threadpoolctl import threadpool_limits

from benchmarks.peers._networks import DEVICE, section
from benchmarks.peers.crf import smooth_both
from benchmarks.peers.mtpnet import MTPNet

SAMPLE = 4096


def _timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def room(inputs):
    network, field = MTPNet(section(inputs, "weights/")), section(inputs, "crf/")
    extent = field["xyz"].max(axis=0)
    windows = np.split(inputs["point"], np.flatnonzero(np.diff(inputs["window"])) + 1)

    @torch.no_grad()
    def embed(points):
        xyz = field["xyz"][points]
        centre = [*(xyz[:SAMPLE, :2].min(axis=0) + 0.5), 0]
        features = np.hstack([xyz - centre, field["rgb"][points] / 255, xyz / extent], dtype="f4")
        return network(torch.as_tensor(features, device=DEVICE)[None], SAMPLE)[1][0].cpu().numpy()

    def call():
        clusters, seconds_per_row = [], []
        for points in windows:
            embeddings, embedding = _timed(embed, points)
            with threadpool_limits(1):
                model = MeanShift(bandwidth=float(inputs["bandwidth"]))
                cluster, clustering = _timed(model.fit_predict, embeddings)
            clusters.append(cluster)
            seconds_per_row.append((embedding + clustering / joblib.cpu_count()) / len(points))
        labels, refining = _timed(smooth_both, **field)
        seconds = np.mean(seconds_per_row) * inputs["all_rows"] + refining
        return labels | {"cluster": np.concatenate(clusters), "seconds": seconds}

    for points in windows:  # PyTorch prepares its kernels for each new size.
        embed(points)
    return {"eager": call}
