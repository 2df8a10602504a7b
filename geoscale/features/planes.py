"""The large planes of a surface."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import (
    LANES,
    Lanes,
    Vectors,
    any_lane,
    counting,
    lanes,
    put_lanes,
    rows_from,
    sum_lanes,
    where,
)
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.queries.nearest import SamplePoints, all_points, even_points, packed
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import (
    add,
    add_times,
    covariance_of,
    dot,
    least_axis,
    put,
    row,
    sub,
    summed,
    times,
)

#: The cosine (25°) within which the cells that a plane is fitted to face its way.
_FLAT = 0.9
#: The same (45°) for noisier samples, and for those along its creases.
_FACING = 0.7
#: The cells from which planes are started.
_SEEDS = 96
#: The cells on which those are compared. They fill their lanes.
_VOTERS = 1504
#: How often a plane is fitted again to the cells that it holds.
_REFITS = 3

#: A `Slab` inside a kernel.
_KernelSlab = tuple[Vector, Vector, float]


class Slab(NamedTuple):
    point: Floats
    normal: Floats
    thickness: float  #: on either side

    def holds(self, points: Floats, normals: Floats, facing: float = _FACING) -> Booleans:
        heights = points @ self.normal - self.point @ self.normal
        return (np.abs(heights) < self.thickness) & (normals @ self.normal > facing)


class Planes(NamedTuple):
    planes: list[Slab]  #: about in order of area, the largest first
    labels: Integers  #: each cell's plane, or −1


def find_planes(cells: Samples, thickness: float, least_share: float, most: int) -> Planes:
    """Take the plane that holds the most area, set its cells aside, and so on."""
    seeds, voters = (packed(even_points(cells, count)) for count in (_SEEDS, _VOTERS))
    votes, width = np.empty((_SEEDS, _VOTERS), np.uint8), float(thickness)
    _fill_votes(seeds, voters, width, votes)
    labels = np.full(len(cells.areas) + LANES, -1)
    found = np.empty((most, 2, 3))
    voting, fewest = np.ones(_VOTERS, np.uint8), least_share * _VOTERS
    ballots = seeds, voters, votes, voting, fewest
    count = _take_planes(packed(all_points(cells)), width, *ballots, labels, found)
    return Planes([Slab(point, normal, width) for point, normal in found[:count]], labels[:-LANES])


@inner
def _lanes_from(points: SamplePoints, first: int) -> tuple[Vectors, Vectors]:
    return rows_from(points.points, first), rows_from(points.normals, first)


@inner
def _holds(plane: _KernelSlab, facing: float, points: Vectors, normals: Vectors) -> Lanes:
    """`Slab.holds` in lanes."""
    point, normal, thickness = plane
    return (abs(dot(sub(points, point), normal)) < thickness) & (dot(normals, normal) > facing)


@kernel
def _fill_votes(
    seeds: SamplePoints, voters: SamplePoints, thickness: float, votes: Integers
) -> None:
    for first in range(0, _VOTERS, LANES):
        own = _lanes_from(voters, first)
        for seed in range(_SEEDS):
            plane = row(seeds.points, seed), row(seeds.normals, seed), thickness
            put_lanes(votes[seed], first // LANES, _holds(plane, _FLAT, *own))


@kernel
def _take_planes(
    cells: SamplePoints,
    thickness: float,
    seeds: SamplePoints,
    voters: SamplePoints,
    votes: Integers,
    voting: Integers,
    fewest: float,
    labels: Integers,
    found: Floats,
) -> int:
    """Fill in the cells' labels and the planes' points and normals, and return their number."""
    for label in range(len(found)):
        best, most = 0, np.int16(0)
        for seed in range(_SEEDS):
            count = np.int16(0)
            for voter in range(_VOTERS):
                count = np.int16(count + (votes[seed, voter] & voting[voter]))
            if count > most:
                best, most = seed, count
        if most < fewest:
            return label
        rough = row(seeds.points, best), row(seeds.normals, best), thickness
        plane = _refitted(rough, cells, labels)
        put(found[label], 0, plane[0])
        put(found[label], 1, plane[1])
        for first in range(0, len(cells.points), LANES):
            own = lanes(labels, first // LANES)
            is_taken = _holds(plane, _FACING, *_lanes_from(cells, first)) & (own < 0)
            put_lanes(labels, first // LANES, where(is_taken, label, own))
        for voter in range(_VOTERS):
            voting[voter] &= (labels[as_index(voters.indices[voter])] < 0) & ~votes[best, voter]
    return len(found)


def refitted(plane: Slab, points: Floats, normals: Floats, free: Booleans) -> Slab:
    """The least-squares plane of the free points that a rough one holds."""
    rough = tuple(plane.point.tolist()), tuple(plane.normal.tolist()), float(plane.thickness)
    labels = np.append(np.where(free, -1, 0), np.zeros(LANES, int))
    point, normal, _ = _refitted(rough, packed(SamplePoints(points, normals, labels)), labels)
    return Slab(np.array(point), np.array(normal), plane.thickness)


@inner
def _refitted(plane: _KernelSlab, points: SamplePoints, labels: Integers) -> _KernelSlab:
    """A free point's label is −1. The labels go on for a row of lanes past the points."""
    for _ in range(_REFITS):
        point, normal, thickness = plane
        counts = 0.0 * counting(0)
        x = y = z = totals = counts, counts, counts
        for first in range(0, len(points.points), LANES):
            own = _lanes_from(points, first)
            is_held = _holds(plane, _FLAT, *own) & (lanes(labels, first // LANES) < 0)
            if any_lane(is_held):
                arms = times(sub(own[0], point), is_held)
                counts, totals = counts + is_held, add(totals, arms)
                x = add_times(x, arms, arms[0])
                y = add_times(y, arms, arms[1])
                z = add_times(z, arms, arms[2])
        count, total = sum_lanes(counts), summed(totals)
        if count < 3:
            break
        fitted = least_axis(covariance_of((summed(x), summed(y), summed(z)), total, count))
        cosine = dot(fitted, normal)
        if not abs(cosine) >= _FLAT:  # the cells lie along a line
            break
        normal = fitted if cosine > 0 else times(fitted, -1.0)
        plane = add_times(point, total, 1.0 / count), normal, thickness
    return plane
