"""Occupied voxels at halving resolutions, and the tables that sparse convolutions gather by."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Integer

from bevis_jax.geometry.padding import pad
from bevis_jax.scene import NONE

TAPS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))  # Tap 26 - k mirrors tap k.
SLOTS = np.array(list(itertools.product((0, 1), repeat=3)))  # A voxel's eight children.

# For a child in each slot, each tap's place among the 27 x 8 children around its parent.
_REACHED = SLOTS[:, None] + TAPS
_AROUND = ((_REACHED // 2 + 1) @ [9, 3, 1] * 8 + _REACHED % 2 @ [4, 2, 1]).astype(np.intp)
_SPREAD_BYTE = np.sum([(np.arange(256) >> bit & 1) << 3 * bit for bit in range(8)], axis=0)
_SPREAD = (_SPREAD_BYTE[:, None] << 24 | _SPREAD_BYTE).ravel()


class Voxels(NamedTuple):
    """Voxels in Morton order, in which a parent's children follow one another."""

    codes: Int[np.ndarray, " voxels"]
    of_point: Int[np.ndarray, " n"]
    first_point: Int[np.ndarray, " voxels"]


def morton_codes(cells: Integer[np.ndarray, "3 n"]) -> Int[np.ndarray, " n"]:
    """The bits of three coordinates under 65,536, interleaved."""
    x, y, z = (_SPREAD.take(along) for along in cells)
    return x << 2 | y << 1 | z


def voxelise(xyz: Float[np.ndarray, "n 3"], size: float) -> Voxels:
    """Coordinates must not be negative."""
    codes, of_point = np.unique(morton_codes((xyz.T / size).astype(np.int32)), return_inverse=True)
    first = np.full(len(codes), len(xyz))
    np.minimum.at(first, of_point, np.arange(len(xyz)))
    return Voxels(codes, of_point, first)


def level_sizes(codes: Int[np.ndarray, " voxels"], levels: int) -> list[int]:
    changes = codes[1:] ^ codes[:-1]
    return [1 + int(np.count_nonzero(changes >> 3 * level)) for level in range(levels)]


def capacities(finest: int, levels: int) -> list[int]:
    """Room for each level. A surface has up to four times fewer voxels on the next one."""
    coarser = (finest / 3 / 3.5**level + 24 for level in range(levels - 1))
    return [finest, *(8 * int(size / 8 + 1) for size in coarser)]


def tables(
    codes: Int[np.ndarray, " voxels"], sizes: Sequence[int]
) -> dict[str, Integer[np.ndarray, "..."]]:
    """Padded to a size for each level, finest first. -1 stands for an absent voxel.

    `neighbours/L` has a voxel for each tap. `children/L` has level L's voxel in each slot of
    level L + 1's, and `place/L` is its inverse: 8 x parent + slot.
    """
    links: list[np.ndarray] = []
    while len(links) < len(sizes) - 1 or len(codes) > 1:
        is_first = np.diff(codes >> 3, prepend=-1) > 0
        links.append((8 * (is_first.cumsum() - 1) + (codes & 7)).astype(np.int32))
        codes = codes[is_first] >> 3

    # From the root down: a neighbour is a child of a neighbour of the parent, so none is searched.
    neighbours = np.where(TAPS.any(axis=1), NONE, 0).astype(np.int32)[None]
    found = {f"neighbours/{len(links)}": neighbours}
    for level, place in reversed(list(enumerate(links))):
        children = np.full((len(neighbours) + 1, 8), NONE, np.int32)  # The last row is for -1.
        children.ravel()[place] = np.arange(len(place))
        around = children.take(neighbours, axis=0)
        neighbours = around.take((place >> 3)[:, None] * (27 * 8) + _AROUND.take(place & 7, axis=0))
        found |= {f"neighbours/{level}": neighbours, f"children/{level}": children[:-1]}
        found[f"place/{level}"] = place

    padded = {}
    for level, size in enumerate(sizes):
        index = np.int16 if size <= 2**15 else np.int32  # Most of a batch's bytes are these.
        name = f"neighbours/{level}"
        padded[name] = pad(found[name].astype(index), [size], NONE)
        for coarser in sizes[level + 1 : level + 2]:
            padded[f"children/{level}"] = pad(found[f"children/{level}"], [coarser], NONE)
            padded[f"place/{level}"] = pad(found[f"place/{level}"], [size], NONE)
    return padded
