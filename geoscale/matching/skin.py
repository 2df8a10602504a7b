"""A surface made ready for the question: which part of it does this point lie against?"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner
from geoscale._types import Floats, Integers, Vector
from geoscale.matching.voxels import Voxels, claim_voxels, owner_at
from geoscale.surface.samples import Cells, Samples
from geoscale.surface.vectors import add, add_times, dot, row, squared_distance, sub, unit

#: A voxel's width in cell spacings. A point finds the surface from one to two voxels away.
_VOXEL = 2.0
#: Normals more than 60° apart (this cosine) belong to different parts of a surface.
_FACING = 0.5
#: A point whose squared sideways distance from a sample exceeds this many times the sample's area
#: lies beyond the border.
_BESIDE = 0.8
_GOLDEN = (5**0.5 - 1) / 2


class Skin(NamedTuple):
    samples: Samples
    spacing: float
    voxels: Voxels
    entries: Integers  #: for each owner of voxels, the sample from which to walk


class Probes(NamedTuple):
    """Samples that are spread evenly by area, as is any first part of them."""

    points: Floats
    normals: Floats
    indices: Integers  #: of the samples they were taken from


def skin_of(cells: Cells) -> Skin:
    points, normals, areas, _, _ = cells.samples
    width = _VOXEL * max(cells.spacing, float(np.sqrt(np.median(areas))))
    # Lifted along their normals, the two sides of a thin wall fall into different voxels.
    voxels = claim_voxels(points + 0.5 * width * normals, width, areas, True)
    return Skin(cells.samples, cells.spacing, voxels, np.arange(len(points), dtype=np.int32))


def probes_of(samples: Samples, count: int) -> Probes:
    ends = np.cumsum(samples.areas)
    indices = np.searchsorted(ends, (np.arange(count) * _GOLDEN + 0.5) % 1 * ends[-1])
    return Probes(samples.points[indices], samples.normals[indices], indices)


@inner
def closest(skin: Skin, point: Vector, normal: Vector) -> int:
    """The sample nearest to a point on the side that `normal` gives; −1 if none is near."""
    owner = owner_at(skin.voxels, add_times(point, normal, 0.5 / skin.voxels.density))
    if owner < 0:
        return -1
    points, _, _, offsets, neighbours = skin.samples
    best, here = skin.entries[owner], -1
    least = squared_distance(row(points, best), point)
    while best != here:
        here = best
        for link in range(offsets[here], offsets[here + 1]):
            distance = squared_distance(row(points, neighbours[link]), point)
            if distance < least:
                best, least = neighbours[link], distance
    return best


@inner
def contact(skin: Skin, point: Vector, normal: Vector) -> tuple[int, float, Vector]:
    """The sample that a point lies over, or −1; the height above it; and the direction of that.

    The height is taken along the mean of the two normals, which makes it zero on any sphere.
    """
    sample = closest(skin, point, normal)
    if sample < 0 or dot(normal, row(skin.samples.normals, sample)) < _FACING:
        return -1, 0.0, normal
    up = unit(add(normal, row(skin.samples.normals, sample)))
    offset = sub(point, row(skin.samples.points, sample))
    height = dot(offset, up)
    area = max(skin.samples.areas[sample], skin.spacing**2)
    beside = dot(offset, offset) - 1.25 * height * height > _BESIDE * area
    return -1 if beside else sample, height, up
