"""Runs of points that lie together, so that whole runs out of reach can be skipped."""

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from bevis_jax.geometry.padding import bucket, pad


def spatial_order(points: Float[np.ndarray, "n d"], leaf: int) -> Int[np.ndarray, " n"]:
    """An order in which each run of `leaf` points, or of 2, 4, ... times that, lies together."""
    order, pending = [], [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= leaf:
            order.append(members)
            continue
        widest = points[members[:: len(members) // leaf]].var(axis=0).argmax()
        half = bucket(len(members), leaf) // 2
        members = members[np.argpartition(points[members, widest], half)]
        pending += [members[half:], members[:half]]
    return np.concatenate(order)


def blocks(rows: np.ndarray, size: int, fill: int = 0) -> np.ndarray:
    """The rows in runs of `size`, along a new first axis."""
    return pad(rows, [-(-len(rows) // size) * size], fill).reshape(-1, size, *rows.shape[1:])


def runs(
    group: Real[np.ndarray, " n"], size: int
) -> tuple[Int[np.ndarray, " runs"], Int[np.ndarray, " n"]]:
    """Cuts each group into runs of at most `size` rows. A group's rows must follow one another.

    Returns where each run starts, and each row's slot once all runs are padded to `size`.
    """
    rows = np.arange(len(group))
    firsts = np.flatnonzero(np.append(True, group[1:] != group[:-1]))
    place = (rows - np.repeat(firsts, np.diff(firsts, append=len(group)))) % size
    return rows[place == 0], (np.cumsum(place == 0) - 1) * size + place


def boxes(
    rows: Float[np.ndarray, "n d"], starts: Int[np.ndarray, " blocks"]
) -> Float[np.ndarray, "blocks 2 d"]:
    """The lowest and the highest corner of each run."""
    return np.stack([np.minimum.reduceat(rows, starts), np.maximum.reduceat(rows, starts)], axis=1)


def within(
    reach: float, some: Float[np.ndarray, "a 2 d"], others: Float[np.ndarray, "b 2 d"]
) -> Bool[np.ndarray, "a b"]:
    """Which pairs of boxes may hold points within reach of each other."""
    (low, high), (other_low, other_high) = (x.transpose(1, 2, 0).copy() for x in (some, others))
    gap = np.maximum(other_low[:, None] - high[..., None], low[..., None] - other_high[:, None])
    np.maximum(gap, 0, out=gap)
    return np.einsum("dab,dab->ab", gap, gap) <= 1.001 * reach**2
