"""Flat-kernel mean shift, with the rules of scikit-learn's `MeanShift`."""

import functools
import math

import numpy as np
from jaxtyping import Float, Int, UInt64
from numpy.typing import ArrayLike
from scipy import spatial

from bevis_jax.errors import UserError
from bevis_jax.geometry.block_sums import side_by_side
from bevis_jax.geometry.blocks import spatial_order
from bevis_jax.grouping.neighbourhoods import QUERIES, Neighbourhoods

_TOLERANCE = 1e-3  # A seed has arrived when it moves no more than this many bandwidths.
_MOST_MOVES = 301
_ALL_SEEDS_UP_TO = 200_000  # Points. The time grows with seeds times points.
_SEEDS_BEYOND = 8192
_ROWS_PER_BATCH = 32_768

# Inside, a row is a frame number followed by coordinates, as in `Neighbourhoods`.


def mean_shift(
    embeddings: ArrayLike, bandwidth: float, max_seeds: int | None = None
) -> Int[np.ndarray, " n"]:
    """Clusters the rows of `embeddings`. Labels count from 0, densest cluster first.

    Args:
        embeddings: An array of points by dimensions.
        bandwidth: The radius of the flat kernel.
        max_seeds: With more points than this, climbing starts from an even sample of this many
            and from every point that is not within a bandwidth of one of them. That is
            quicker, but can miss a weak mode between clusters that overlap. By default every
            point is a seed up to 200,000 points, and the sample is 8,192 beyond.
    """
    return modes_and_labels(embeddings, bandwidth, max_seeds)[1]


def modes_and_labels(
    embeddings: ArrayLike, bandwidth: float, max_seeds: int | None = None
) -> tuple[Float[np.ndarray, "modes d"], Int[np.ndarray, " n"]]:
    """As `mean_shift`, with the cluster centres."""
    given = np.asarray(embeddings)
    if given.ndim != 2 or not given.shape[1]:
        raise UserError(f"embeddings must be points by dimensions, not of shape {given.shape}.")
    if not np.isfinite(given).all():
        raise UserError("embeddings must be finite, but some are NaN or infinite.")
    if not 0 < bandwidth < math.inf:
        raise UserError(f"bandwidth must be positive, not {bandwidth}.")
    if max_seeds is not None and max_seeds < 1:
        raise UserError(f"max_seeds must be positive, not {max_seeds}.")
    if not len(given):
        return given.astype(np.float64), np.zeros(0, np.int32)

    limit = max_seeds or (len(given) if len(given) <= _ALL_SEEDS_UP_TO else _SEEDS_BEYOND)
    return _cluster([given], bandwidth, limit)


def mean_shift_by_frame(
    embeddings: Float[np.ndarray, "rows d"], frame: Int[np.ndarray, " rows"], bandwidth: float
) -> Int[np.ndarray, " rows"]:
    """Clusters each frame on its own, many at a time. No two frames share a label.

    The rows of a frame must follow one another. Every point is a seed.
    """
    frames = np.split(embeddings, np.flatnonzero(np.diff(frame)) + 1)
    batches: list[list[np.ndarray]] = []
    for rows in frames:
        if not batches or len(rows) + sum(map(len, batches[-1])) > _ROWS_PER_BATCH:
            batches.append([])
        batches[-1].append(rows)
    labels, used = [], 0
    for modes, found in side_by_side(lambda x: _cluster(x, bandwidth, len(embeddings)), batches):
        labels.append(found + used)
        used += len(modes)
    return np.concatenate(labels)


def _cluster(
    frames: list[np.ndarray], bandwidth: float, most_seeds: int
) -> tuple[Float[np.ndarray, "modes d"], Int[np.ndarray, " n"]]:
    # float32 is most exact near the origin.
    middle = np.median(frames[0][:: len(frames[0]) // 512 + 1].astype(np.float64), axis=0)
    rows = [np.insert((x - middle).astype(np.float32), 0, i, axis=1) for i, x in enumerate(frames)]
    ordered = np.concatenate([x[spatial_order(x, QUERIES)] for x in rows])
    ends, strengths = _climb(_seeds(ordered, bandwidth, most_seeds), ordered, bandwidth)
    modes = [
        _suppress(ends[here, 1:], strengths[here], bandwidth)
        for here in (ends[:, 0] == i for i in range(len(frames)))
    ]
    first_labels = np.cumsum([0, *map(len, modes[:-1])])
    workers = -1 if len(ordered) > _ROWS_PER_BATCH else 1
    labels = [
        first + spatial.KDTree(centres).query(x[:, 1:], workers=workers)[1]
        for x, centres, first in zip(rows, modes, first_labels, strict=True)
    ]
    return np.concatenate(modes) + middle, np.concatenate(labels).astype(np.int32)


def _seeds(
    points: Float[np.ndarray, "n d"], bandwidth: float, limit: int
) -> Float[np.ndarray, "seeds d"]:
    """Real points: the grid nodes of bin seeding can be out of all points' reach when d > 4."""
    if len(points) <= limit:
        return points
    chosen = np.zeros(len(points), bool)
    chosen[np.linspace(0, len(points) - 1, limit).astype(int)] = True
    sample = points[chosen]
    # Most points are within reach of the seed before them in the order.
    doubtful = np.flatnonzero(_lengths(points - sample[chosen.cumsum() - 1]) > bandwidth)
    if len(doubtful):
        _, seeds_in_reach = Neighbourhoods(sample, bandwidth).sums(points[doubtful])
        chosen[doubtful[seeds_in_reach == 0]] = True
    return points[chosen]


def _climb(
    seeds: Float[np.ndarray, "seeds d"], points: Float[np.ndarray, "n d"], bandwidth: float
) -> tuple[Float[np.ndarray, "ends d"], Float[np.ndarray, " ends"]]:
    """Where the seeds come to rest, and the size of the last neighbourhood of each."""
    neighbourhoods = Neighbourhoods(points, bandwidth)
    ends, strengths = [], []
    visited = np.zeros(0, np.uint64)
    for move in range(1, _MOST_MOVES + 1):
        seeds, visited = _first_visits(seeds, visited)
        if not len(seeds):
            break
        if len(points) > _ROWS_PER_BATCH:  # So one large frame, where a new order repays its cost.
            seeds = seeds[spatial_order(seeds, QUERIES)]
        sums, counts = neighbourhoods.sums(seeds)
        means = np.hstack([seeds[:, :1], sums / np.maximum(counts, 1)[:, None]])
        means[counts == 0] = seeds[counts == 0]
        arrived = _lengths(means - seeds) <= _TOLERANCE * bandwidth
        if move == _MOST_MOVES:
            arrived[:] = True
        ends.append(means[arrived])
        strengths.append(counts[arrived])
        seeds = means[~arrived]
    return np.concatenate(ends), np.concatenate(strengths)


def _first_visits(
    seeds: Float[np.ndarray, "seeds d"], visited: UInt64[np.ndarray, " before"]
) -> tuple[Float[np.ndarray, "new d"], UInt64[np.ndarray, " after"]]:
    """Drops seeds that stand where one has stood, since they would only follow it.

    `visited` holds the sorted hashes of those places.
    """
    hashes = np.einsum("nd,d->n", seeds.view(np.uint32), _hash_factors(seeds.shape[1]))
    hashes, first = np.unique(hashes, return_index=True)
    place = visited.searchsorted(hashes)
    new = visited.searchsorted(hashes, side="right") == place
    return seeds.take(np.sort(first[new]), axis=0), np.insert(visited, place[new], hashes[new])


@functools.cache
def _hash_factors(columns: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=columns, dtype=np.uint64)


def _lengths(rows: Float[np.ndarray, "n d"]) -> Float[np.ndarray, " n"]:
    return np.sqrt(np.einsum("nd,nd->n", rows, rows))


def _suppress(
    ends: Float[np.ndarray, "ends d"], strengths: Float[np.ndarray, " ends"], bandwidth: float
) -> Float[np.ndarray, "modes d"]:
    """From the strongest down, each mode removes those within a bandwidth."""
    ends = ends[np.lexsort([*ends.T[::-1], strengths])[::-1]]
    tree = spatial.KDTree(ends)
    alive = np.ones(len(ends), bool)
    for index, end in enumerate(ends):
        if alive[index]:
            alive[tree.query_ball_point(end, bandwidth)] = False
            alive[index] = True
    return ends[alive]
