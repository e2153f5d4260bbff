"""How much a cloud looks like a room, for each way up and each scale.

A room has a floor with nothing under it. Its top is open, or a ceiling about 2.5 m up. What stands
away from its walls is mostly under waist height. Each cue is a rough log-likelihood.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage, spatial

from bevis_jax.errors import UserError
from bevis_jax.geometry.frame import voxel_members

_FEWEST_POINTS = 500
_SAMPLE = 150_000, 1_000_000  # A tenth of the points, within these bounds.
_PATCHES, _NEIGHBOURS, _NEIGHBOURING_PATCHES = 8000, 10, 16
_LAYER = 0.12  # The share of the height that may hold a floor or a ceiling, warped as they are.
_MID_HEIGHTS = np.arange(0.3, 0.81, 0.05)
_WAIST, _LOWEST_CEILING = 1.1, 1.9  # Metres.


class Patches(NamedTuple):
    """Bits of surface, spread evenly whatever the scan's density."""

    xyz: Float[np.ndarray, "n 3"]
    normals: Float[np.ndarray, "n 3"]
    neighbours: Int[np.ndarray, "n k"]
    spacing: float


def patches_of(xyz: Float[np.ndarray, "n 3"]) -> Patches:
    """Needs no units: every length is a share of the cloud's size."""
    rng = np.random.default_rng(0)
    count = int(np.clip(len(xyz) // 10, *_SAMPLE))
    xyz = xyz[rng.integers(len(xyz), size=count)] if len(xyz) > count else xyz
    xyz = xyz[np.isfinite(xyz).all(axis=1) & xyz.any(axis=1)]  # Zeros stand for no return.
    if len(xyz) < _FEWEST_POINTS:
        raise UserError(f"it has only {len(xyz)} usable points")
    low, high = np.quantile(xyz, [0.02, 0.98], axis=0)
    size = high - low
    if size.min() <= 1e-3 * size.max():
        raise UserError("it is flat")
    xyz = xyz[((xyz > low - size / 2) & (xyz < high + size / 2)).all(axis=1)]
    xyz -= xyz.min(axis=0)
    spacing = float(size.min() / 30)
    xyz = xyz[voxel_members(xyz, spacing)[0]]
    if len(xyz) < _NEIGHBOURING_PATCHES:
        raise UserError("its points lie in a few spots")
    centres = xyz[rng.permutation(len(xyz))[:_PATCHES]]
    tree = spatial.KDTree(xyz, balanced_tree=False)
    around = xyz[tree.query(centres, _NEIGHBOURS, workers=-1)[1]]
    around -= around.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    neighbours = spatial.KDTree(centres).query(centres, _NEIGHBOURING_PATCHES, workers=-1)[1]
    return Patches(centres, normals, neighbours, spacing)


class Upright:
    """The patches as they stand if `up`, give or take the floor's tilt, is up.

    Attributes:
        floor: The share of the ground plan that has a floor.
        slant: The log of the share that is neither level nor upright. Furniture is turned about
            the vertical alone, so that is least along the true axis.
        open_tops: The log of how much oftener upright surfaces end upwards than downwards.
    """

    def __init__(self, patches: Patches, up: Float[np.ndarray, "3"]) -> None:
        up = _nearest_plane(patches.normals, up)
        heights = patches.xyz @ up
        low, high = np.quantile(heights, [0.005, 0.995])
        self.height = float(high - low)
        self._heights = heights - low
        cosines = np.abs(patches.normals @ up)
        self._level = cosines > 0.9
        self._column, self._inner = _columns(patches, up)
        self.floor = self._cover(self._level & (self._heights < _LAYER * self.height))
        self.slant = float(np.log(np.mean((cosines > 0.2) & (cosines < 0.95)) + 0.02))
        rises = (heights[patches.neighbours] - heights[:, None])[cosines < 0.3] / patches.spacing
        tops, bottoms = (np.sum((sign * rises).max(axis=1) < 0.7) + 20 for sign in (1, -1))
        self.open_tops = float(np.log(tops / bottoms))

    def plausibility(self, metres: float) -> float:
        """Given the length of the cloud's unit."""
        heights, whole = self._heights * metres, self.height * metres
        storey = self._lowest_storey(heights, whole)
        share = heights / storey
        floor = self._cover(self._level & (share < _LAYER))
        top = self._cover(self._level & (np.abs(share - 1) < _LAYER))
        lid = self._cover(self._level & (share > 0.6))
        slab = max(self._cover(self._level & (np.abs(share - x) < 0.07)) for x in _MID_HEIGHTS)
        contents = heights[self._inner & (share > 0.08) & (share < 1 - _LAYER)]
        sides = share[~self._level & (share < 1)]
        cues = (
            10 * min(floor, 0.45),  # Furniture may hide half of a floor.
            5 * floor * (np.exp(-lid / 0.15) + top),  # It is walls that are half covered.
            -6 * max(slab - 0.3, 0),  # Nothing spans a room at mid-height.
            -5 * min(floor, top) * max(np.log(2.2 / storey), 0),  # People stand under a ceiling.
            6 * _mean((contents < _WAIST) - min(1.0, _WAIST / storey)),
            0.7 * _mean(_near(contents, 0.6, 0.5)),
            10 * np.clip(_mean(0.5 - sides), -0.12, 0.12),  # Upright surfaces thin out upwards.
            _near(np.array(storey), 2.5, 0.35) - np.log(whole / storey),
        )
        return float(sum(cues))

    def _lowest_storey(self, heights: Float[np.ndarray, " n"], whole: float) -> float:
        """The height of the first slab that roofs much of the ground, or else of the top."""
        for slab in np.arange(_LOWEST_CEILING, min(whole - _LOWEST_CEILING, 7), 0.2):
            within = self._level & (heights > slab) & (heights < slab + 0.6)
            if self._cover(within) > max(0.3, 0.6 * self.floor):
                return float(np.median(heights[within]))
        return whole

    def _cover(self, chosen: Bool[np.ndarray, " n"]) -> float:
        """The share of the ground plan that the chosen patches lie over."""
        return float(np.mean(np.bincount(self._column, chosen) > 0))


def _nearest_plane(
    normals: Float[np.ndarray, "n 3"], direction: Float[np.ndarray, "3"]
) -> Float[np.ndarray, "3"]:
    for degrees in (25, 15, 10):
        along = normals @ direction
        total = (np.sign(along) * (np.abs(along) > np.cos(np.radians(degrees)))) @ normals
        direction = (total + direction) / np.linalg.norm(total + direction)
    return direction


def _columns(
    patches: Patches, up: Float[np.ndarray, "3"]
) -> tuple[Int[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
    """Each patch's cell of the ground plan, and whether that is off the plan's rim."""
    plan = patches.xyz @ np.linalg.svd(up[None] * np.sign(up.sum()))[2][1:].T
    plan -= plan.min(axis=0)
    side = max(3 * patches.spacing, np.sqrt(plan.max(axis=0).prod() / 600))
    cells = (plan // side).astype(int)
    occupied = np.zeros(cells.max(axis=0) + 1, bool)
    occupied[*cells.T] = True
    inner = ndimage.binary_erosion(ndimage.binary_fill_holes(occupied), np.ones((3, 3)))
    return (occupied.cumsum() - 1).reshape(occupied.shape)[*cells.T], inner[*cells.T]


def _near(lengths: Float[np.ndarray, "*n"], usual: float, spread: float) -> np.ndarray:
    """Student's t on a log scale: zero at the usual length, and forgiving of a few odd ones."""
    return np.asarray(-2 * np.log1p(np.square(np.log(lengths / usual) / spread) / 3))


def _mean(values: Float[np.ndarray, " n"]) -> float:
    """Drawn towards zero if there are few."""
    return float(values.sum() / (len(values) + 20))
