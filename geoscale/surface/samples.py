"""A surface as samples joined to their neighbours, and its thinning into larger cells.

Grids, meshes and clouds all become `Samples`; nothing above this layer tells them apart.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.surface.vectors import (
    add_times,
    dot,
    norm,
    put,
    row,
    squared_distance,
    sub,
    times,
    unit,
)

#: Normals more than 120° apart (this cosine) are on the two sides of a wall, and are never joined.
OPPOSED = -0.5


class Samples(NamedTuple):
    """Small pieces of a surface. Sample i touches `neighbours[offsets[i]:offsets[i + 1]]`."""

    points: Floats  #: (n, 3)
    normals: Floats  #: (n, 3), unit
    areas: Floats  #: (n,); zero for a stray point that is part of no surface
    offsets: Integers  #: (n + 1,) int64
    neighbours: Integers  #: (links,) int32; each link is listed from both ends


class Cells(NamedTuple):
    """A thinned surface: each sample stands for a connected patch of the original ones."""

    samples: Samples
    seeds: Integers  #: (n,) an original sample near the middle of each cell
    spacing: float
    owners: Integers  #: for each of the finer cells that these were merged from, its cell or −1


def thin(fine: Cells, spacing: float) -> Cells:
    """Merge cells into connected ones about `spacing` apart, in time linear in their number.

    A new cell has the centroid and the summed vector area of its members. The result does not
    depend on the frame of the coordinates.
    """
    owners, count = _grow_cells(fine.samples, spacing)
    points, normals, areas, middles = _average(fine.samples, owners, count)
    offsets, neighbours = _link_cells(fine.samples, owners, normals)
    return Cells(
        Samples(points, normals, areas, offsets, neighbours), fine.seeds[middles], spacing, owners
    )


def restricted(cells: Cells, kept: Booleans) -> Cells:
    """Some of the cells, and the links among them."""
    points, normals, areas, offsets, neighbours = cells.samples
    renumbered = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)
    linked = np.repeat(kept, np.diff(offsets)) & kept[neighbours]
    starts = np.append(0, np.cumsum(linked))[offsets[np.append(kept, True)]]
    samples = Samples(
        points[kept], normals[kept], areas[kept], starts, renumbered[neighbours[linked]]
    )
    return Cells(
        samples, cells.seeds[kept], cells.spacing, np.append(renumbered, np.int32(-1))[cells.owners]
    )


def links_from(samples: Samples, members: Integers) -> tuple[Integers, Integers]:
    """Both ends of every link that starts at one of some samples."""
    firsts, counts = (
        samples.offsets[members],
        samples.offsets[members + 1] - samples.offsets[members],
    )
    links = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    return np.repeat(members, counts), samples.neighbours[links]


@kernel
def _grow_cells(samples: Samples, radius: float) -> tuple[Integers, int]:
    """Each unclaimed sample floods a ball, taking the samples to which it is the nearest seed."""
    points, normals, areas, offsets, neighbours = samples
    owners = np.full(len(points), -1, np.int32)
    visitors = np.full(len(points), -1, np.int32)
    nearest = np.full(len(points), radius * radius)
    queue = np.empty(len(points), np.int32)
    count = 0
    for seed in range(len(points)):
        if owners[seed] >= 0 or areas[seed] == 0.0:
            continue
        centre, facing = row(points, seed), row(normals, seed)
        owners[seed], visitors[seed], nearest[seed] = count, count, 0.0
        queue[0], head, tail = seed, 0, 1
        while head < tail:
            here = queue[head]
            head += 1
            for link in range(offsets[here], offsets[here + 1]):
                other = neighbours[link]
                if visitors[other] == count:
                    continue
                visitors[other] = count
                distance = squared_distance(row(points, other), centre)
                if distance < nearest[other] and dot(row(normals, other), facing) > OPPOSED:
                    owners[other], nearest[other] = count, distance
                    queue[tail] = other
                    tail += 1
        count += 1
    return owners, count


@kernel
def _average(
    samples: Samples, owners: Integers, count: int
) -> tuple[Floats, Floats, Floats, Integers]:
    """Centroid, normal and area of each cell, and the member nearest to the centroid."""
    points, normals, areas = np.zeros((count, 3)), np.zeros((count, 3)), np.zeros(count)
    for index, cell in enumerate(owners):
        if cell >= 0:
            area = samples.areas[index]
            areas[cell] += area
            put(points, cell, add_times(row(points, cell), row(samples.points, index), area))
            put(normals, cell, add_times(row(normals, cell), row(samples.normals, index), area))
    for cell in range(count):
        put(points, cell, times(row(points, cell), 1.0 / areas[cell]))
        areas[cell] = norm(row(normals, cell))
        put(normals, cell, unit(row(normals, cell)))
    middles, nearest = np.zeros(count, np.int32), np.full(count, np.inf)
    for index, cell in enumerate(owners):
        if cell >= 0:
            # Of members equally near, as the two of a pair are, rounding must not pick.
            distance = squared_distance(row(samples.points, index), row(points, cell))
            if distance < 0.999 * nearest[cell]:
                middles[cell], nearest[cell] = index, distance
    return points, normals, areas, middles


@kernel
def _link_cells(samples: Samples, owners: Integers, normals: Floats) -> tuple[Integers, Integers]:
    """Join the cells that have members that are joined."""
    count = len(normals)
    first, following = np.full(count, -1, np.int32), np.empty(len(owners), np.int32)
    for index, cell in enumerate(owners):
        if cell >= 0:
            following[index], first[cell] = first[cell], index
    offsets, neighbours = np.zeros(count + 1, np.int64), np.empty(len(samples.neighbours), np.int32)
    linked_to, total = np.full(count, -1, np.int32), 0
    for cell in range(count):
        linked_to[cell], member = cell, first[cell]
        while member >= 0:
            for link in range(samples.offsets[member], samples.offsets[member + 1]):
                other = owners[samples.neighbours[link]]
                if other >= 0 and linked_to[other] != cell:
                    linked_to[other] = cell
                    if dot(row(normals, cell), row(normals, other)) > OPPOSED:
                        neighbours[total] = other
                        total += 1
            member = following[member]
        offsets[cell + 1] = total
    return offsets, neighbours[:total].copy()


@inner
def walk_towards(samples: Samples, start: int, point: Vector) -> int:
    """The sample at which a walk along links stops getting nearer to a point."""
    points, _, _, offsets, neighbours = samples
    best, here, least = start, -1, squared_distance(row(points, start), point)
    while best != here:
        here = best
        for link in range(offsets[here], offsets[here + 1]):
            distance = squared_distance(row(points, neighbours[link]), point)
            if distance < least:
                best, least = neighbours[link], distance
    return best


def measure_noise(samples: Samples) -> float:
    """The standard deviation of the points along their normals, from neighbouring samples."""
    offsets = _offsets_from_neighbours(samples, max(1, len(samples.points) // _NOISE_PROBES))
    # The 80th percentile of |x| is 1.28 σ. The median would read quantised depth as noiseless.
    return float(np.sort(offsets)[len(offsets) * 4 // 5] / 1.28) if len(offsets) else 0.0


#: Enough samples to know the noise to a few per cent.
_NOISE_PROBES = 2000


@kernel
def _offsets_from_neighbours(samples: Samples, stride: int) -> Floats:
    """|Mean of (pⱼ − pᵢ) · (nᵢ + nⱼ)/2| over neighbours j, in which curvature cancels."""
    points, normals, _, offsets, neighbours = samples
    found, total = np.empty(len(points) // stride + 1), 0
    for index in range(0, len(points), stride):
        degree = offsets[index + 1] - offsets[index]
        if degree < 3:
            continue
        height = 0.0
        for other in neighbours[offsets[index] : offsets[index + 1]]:
            between = add_times(row(normals, index), row(normals, other), 1.0)
            height += dot(sub(row(points, other), row(points, index)), unit(between))
        found[total] = abs(height) / np.sqrt(degree * (degree + 1.0))
        total += 1
    return found[:total]
