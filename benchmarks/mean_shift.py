"""The time and memory of `mean_shift` on a million points.

python -m benchmarks.mean_shift
"""

import time

import numpy as np

from benchmarks.harness.worker import peak_bytes
from bevis_jax import mean_shift

BANDWIDTH = 1.5


def touching_clusters(points, dimensions, clusters, seed):
    """A chain of cigars, each 4 long and starting where the one before it ends."""
    rng = np.random.default_rng(seed)
    axes = rng.normal(size=(clusters, dimensions))
    axes *= 4 / np.linalg.norm(axes, axis=1, keepdims=True)
    centres = np.cumsum(axes, axis=0) - axes / 2
    member = rng.integers(clusters, size=points)
    along = rng.normal(scale=0.25, size=(points, 1)) * axes[member]
    across = rng.normal(scale=0.7 / np.sqrt(dimensions), size=(points, dimensions))
    return (centres[member] + along + across).astype(np.float32)


def main():
    embeddings, start = touching_clusters(10**6, 8, 50, seed=0), time.perf_counter()
    clusters = mean_shift(embeddings, BANDWIDTH).max() + 1
    seconds = time.perf_counter() - start
    print(f"1,000,000 x 8: {seconds:.0f} s, {clusters} clusters, {peak_bytes() / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
