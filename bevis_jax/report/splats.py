"""Which points of a scene the viewer draws, how large, and where it cuts them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt16
from scipy import spatial

from bevis_jax.geometry.octree import morton_codes

_CELLS = 2**16 - 1
_CANDIDATES = 3  # Times the points wanted. A larger cloud is first sampled at random.
_RUN = 4  # Points that follow one another share a radius.
_NEIGHBOURS = 4
_HEAD_HEIGHT = 2.0  # Metres.
_TALLEST_STOREY = 4.5


class Splats(NamedTuple):
    """Discs that together close the surfaces, in an order that keeps neighbours together.

    Attributes:
        points: Their indices in the scene.
        cells: Their positions from the lowest corner, in units of `step` metres.
        radii: In metres.
    """

    points: Int[np.ndarray, " n"]
    cells: UInt16[np.ndarray, "n 3"]
    step: float
    radii: Float[np.ndarray, " n"]


def splats(xyz: Float[np.ndarray, "n 3"], most: int) -> Splats:
    """At most `most` finite points, without far strays. The densest parts are thinned first."""
    rng = np.random.default_rng(0)
    points = np.arange(len(xyz))
    if len(xyz) > _CANDIDATES * most:
        points = np.flatnonzero(rng.random(len(xyz), np.float32) < _CANDIDATES * most / len(xyz))
    xyz = xyz.take(points, axis=0)
    near = _near_the_rest(xyz)
    points, xyz = points[near], xyz.compress(near, axis=0)
    if not len(points):
        return Splats(points, np.zeros((0, 3), np.uint16), 1.0, np.zeros(0))
    xyz -= [along.min() for along in xyz.T]
    step = max(float(xyz.max()) / _CELLS, 1e-3)
    cells = np.rint(xyz / step).astype(np.uint16)

    codes = morton_codes(cells.T[::-1])
    order = np.argsort(codes)
    # A point whose code differs from the one before in a high bit is the first of a large cell.
    level = np.frexp(np.r_[2**48, codes[order[1:]] ^ codes[order[:-1]]])[1]
    if len(order) > most:
        order = order[np.sort(np.argpartition(level + rng.random(len(level)), -most)[-most:])]
    cells = cells.take(order, axis=0)
    return Splats(points[order], cells, step, _radii(cells * step))


def opening_cut(heights: Float[np.ndarray, " n"]) -> float:
    """A height under the ceiling: of a room, or of a building's top storey."""
    floor, top = np.quantile(heights, [0.01, 0.99]).tolist()
    if top - floor < 0.9 * _HEAD_HEIGHT:
        return float(heights.max())
    if top - floor > _TALLEST_STOREY:
        return top - 1.0
    return min(floor + _HEAD_HEIGHT, top - 0.2)


def _near_the_rest(xyz: Float[np.ndarray, "n 3"]) -> np.ndarray:
    near = np.isfinite(xyz).all(axis=1)
    if near.any():
        sample = xyz[np.flatnonzero(near)[:: near.sum() // 50_000 + 1]]
        low, high = np.quantile(sample, [0.02, 0.98], axis=0, method="nearest")
        reach = max((high - low).max(), 5.0)
        near &= ((xyz >= low - reach) & (xyz <= high + reach)).all(axis=1)
    return near


def _radii(xyz: Float[np.ndarray, "n 3"]) -> Float[np.ndarray, " n"]:
    """From the local spacing, so that the sparse far side of a laser scan closes too."""
    sample = xyz[::_RUN]
    tree = spatial.KDTree(sample, balanced_tree=False)
    reach = tree.query(sample, [_NEIGHBOURS + 1], workers=-1)[0][:, 0]
    spacing = reach * np.sqrt(np.pi / (_NEIGHBOURS * _RUN))
    # A lone point must not become a balloon.
    spacing = np.minimum(spacing, min(1.5 * np.quantile(spacing.clip(max=1), 0.92), 0.1))
    return spacing.clip(min=1e-3).repeat(_RUN)[: len(xyz)]
