"""Choosing points that lie a given distance apart."""

import numpy as np

from geoscale._compiled import kernel
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.surface.vectors import row, squared_distance

#: Past this many spacings across, doubles no longer tell neighbouring voxels apart.
_MOST_ACROSS = 2.0**50


def spaced(points: Floats, spacing: float) -> Booleans:
    """Points no two of which are closer than `spacing`, while every other is that close to one."""
    if not 0 < spacing < np.inf:
        raise InputError(f"spacing must be a positive number, not {spacing}")
    offsets = points - points.min(axis=0)
    if offsets.max() > _MOST_ACROSS * spacing:
        raise InputError(f"a spacing of {spacing} is finer than the coordinates can tell")
    return _poisson_disc(offsets / spacing)


@kernel
def _poisson_disc(points: Floats) -> Booleans:
    """Keep each point that is at least 1 from those kept before it.

    Kept points are chained by the hash of their voxel. Voxels are 2 wide, so a point's
    neighbours lie in 8 of them.
    """
    kept = np.zeros(len(points), np.bool_)
    first, following = np.full(len(points), -1, np.int32), np.empty(len(points), np.int32)
    for index in range(len(points)):
        x, y, z = here = row(points, index)
        crowded = False
        for corner in range(8):
            near = x + (corner & 1) * 2 - 1, y + (corner & 2) - 1, z + (corner >> 2) * 2 - 1
            other = first[_voxel_hash(near[0], near[1], near[2]) % len(points)]
            while other >= 0 and not crowded:
                crowded = squared_distance(row(points, other), here) < 1.0
                other = following[other]
            if crowded:
                break
        if not crowded:
            slot = _voxel_hash(x, y, z) % len(points)
            following[index] = first[slot]
            first[slot] = index
            kept[index] = True
    return kept


@kernel
def _voxel_hash(x: float, y: float, z: float) -> int:
    """The spatial hash of Teschner et al. (2003)."""
    return int(x // 2) * 73856093 ^ int(y // 2) * 19349663 ^ int(z // 2) * 83492791
