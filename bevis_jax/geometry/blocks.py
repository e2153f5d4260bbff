"""Runs of points that lie together, so that whole runs out of reach can be skipped."""

import numpy as np
from jaxtyping import Bool, Float, Int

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


def boxes(rows: Float[np.ndarray, "n d"], size: int) -> Float[np.ndarray, "blocks 2 d"]:
    """The lowest and the highest corner of each run."""
    starts = np.arange(0, len(rows), size)
    return np.stack([np.minimum.reduceat(rows, starts), np.maximum.reduceat(rows, starts)], axis=1)


def within(
    reach: float, some: Float[np.ndarray, "a 2 d"], others: Float[np.ndarray, "b 2 d"]
) -> Bool[np.ndarray, "a b"]:
    """Which pairs of boxes may hold points within reach of each other."""
    (low, high), (other_low, other_high) = (x.transpose(1, 2, 0).copy() for x in (some, others))
    gap = np.maximum(other_low[:, None] - high[..., None], low[..., None] - other_high[:, None])
    np.maximum(gap, 0, out=gap)
    return np.einsum("dab,dab->ab", gap, gap) <= 1.001 * reach**2
