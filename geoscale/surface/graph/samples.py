"""A surface as samples joined to their neighbours, and its thinning into larger cells.

Grids, meshes and clouds all become `Samples`; nothing above this layer tells them apart.
"""

from typing import Any, NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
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
    samples, members = fine.samples, len(fine.seeds)
    owners = np.full(members, -1, np.int32)
    queue = np.empty(members + 1, np.int32)
    count = _grow_cells(samples, owners, queue, np.full(members, spacing * spacing))
    # The last entry of `linked_to` is for strays, whose owner is −1.
    first, linked_to = np.full((2, count + 1), -1, np.int32)
    offsets = np.zeros(count + 1, np.int64)
    links = np.empty(len(samples.neighbours) + 1, np.int32)
    cells = Samples(np.zeros((count, 3)), np.zeros((count, 3)), np.zeros(count), offsets, links)
    middles = np.zeros(count, np.int32)
    _average(samples, owners, cells, middles, np.full(count, np.inf))
    _link_cells(samples, owners, cells, first, queue, linked_to)
    cells = cells._replace(neighbours=links[: offsets[-1]].copy())
    return Cells(cells, fine.seeds[middles], spacing, owners)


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
    firsts = samples.offsets[members]
    counts = samples.offsets[members + 1] - samples.offsets[members]
    links = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
    return np.repeat(members, counts), samples.neighbours[links]


@kernel
def _grow_cells(samples: Samples, owners: Integers, queue: Integers, nearest: Floats) -> int:
    """Each unclaimed sample floods a ball, taking the samples to which it is the nearest seed.

    `nearest` starts as the ball's squared radius. Entries are written whether or not they are then
    counted, here and below, because a branch that cannot be predicted costs more.
    """
    points, normals, areas, offsets, neighbours = samples
    count = 0
    for seed in range(len(points)):
        if owners[seed] >= 0 or areas[seed] == 0.0:
            continue
        centre, facing = row(points, seed), row(normals, seed)
        nearest[seed] = 0.0
        queue[0], head, tail = seed, 0, 1
        while head < tail:
            here = as_index(queue[as_index(head)])
            owners[here] = count
            head += 1
            for link in range(as_index(offsets[here]), as_index(offsets[here + 1])):
                other = as_index(neighbours[link])
                # A sample that faces the other way is out of reach.
                barrier = 1e300 * (OPPOSED - dot(row(normals, other), facing))
                distance = max(squared_distance(row(points, other), centre), barrier)
                queue[as_index(tail)] = other
                tail += distance < nearest[other]
                nearest[other] = min(distance, nearest[other])
        count += 1
    return count


@kernel
def _average(
    samples: Samples, owners: Integers, cells: Samples, middles: Integers, nearest: Floats
) -> None:
    """Centroid, normal and area of each cell, and the member nearest to the centroid."""
    points, normals, areas, _, _ = cells
    for index in range(len(owners)):
        if owners[index] >= 0:
            cell, area = as_index(owners[index]), samples.areas[index]
            areas[cell] += area
            put(points, cell, add_times(row(points, cell), row(samples.points, index), area))
            put(normals, cell, add_times(row(normals, cell), row(samples.normals, index), area))
    for each in range(len(areas)):
        put(points, each, times(row(points, each), 1.0 / areas[each]))
        areas[each] = norm(row(normals, each))
        put(normals, each, unit(row(normals, each)))
    for index in range(len(owners)):
        if owners[index] >= 0:
            cell = as_index(owners[index])
            # Of members equally near, as the two of a pair are, rounding must not pick.
            distance = squared_distance(row(samples.points, index), row(points, cell))
            is_nearer = distance < 0.999 * nearest[cell]
            middles[cell] += is_nearer * (index - middles[cell])
            nearest[cell] = min(nearest[cell], distance + (not is_nearer) * 1e300)


@kernel
def _link_cells(
    samples: Samples,
    owners: Integers,
    cells: Samples,
    first: Integers,
    following: Integers,
    linked_to: Integers,
) -> None:
    """Join the cells that have members that are joined. `first` and `following` chain those."""
    _, _, _, offsets, neighbours = samples
    for index in range(len(owners)):
        following[index] = first[owners[index]]
        first[owners[index]] = index
    total = 0
    for cell in range(len(cells.areas)):
        linked_to[cell] = linked_to[-1] = cell
        member, reached = first[cell], total
        while member >= 0:
            for link in range(as_index(offsets[member]), as_index(offsets[member + 1])):
                other = owners[as_index(neighbours[link])]
                cells.neighbours[as_index(reached)] = other
                reached += linked_to[other] != cell
                linked_to[other] = cell
            member = following[member]
        for link in range(total, reached):
            other = cells.neighbours[link]
            cells.neighbours[total] = other
            total += dot(row(cells.normals, cell), row(cells.normals, as_index(other))) > OPPOSED
        cells.offsets[cell + 1] = total


@inner
def walk_towards(samples: Samples, start: int, point: Vector) -> int:
    """The sample at which a walk along links stops getting nearer to a point."""
    here, nearer = -1, step_towards(samples, start, point)
    while nearer != here:
        here, nearer = nearer, step_towards(samples, nearer, point)
    return here


@inner
def step_towards(samples: Samples, start: Any, point: Vector) -> Any:
    """Of a sample and its neighbours, the nearest to a point."""
    points, _, _, offsets, neighbours = samples
    best = here = as_index(start)
    least = squared_distance(row(points, here), point)
    for link in range(as_index(offsets[here]), as_index(offsets[here + 1])):
        other = as_index(neighbours[link])
        distance = squared_distance(row(points, other), point)
        best = other if distance < least else best
        least = min(least, distance)
    return np.int64(best)


def measure_noise(samples: Samples) -> float:
    """The standard deviation of the points along their normals, from neighbouring samples."""
    probes = np.arange(0, len(samples.points), max(1, len(samples.points) // _NOISE_PROBES))
    probes = probes[samples.offsets[probes + 1] - samples.offsets[probes] >= 3]
    offsets = np.empty(len(probes))
    _offsets_from_neighbours(samples, probes, offsets)
    # The 80th percentile of |x| is 1.28 σ. The median would read quantised depth as noiseless.
    return float(np.sort(offsets)[len(offsets) * 4 // 5] / 1.28) if len(offsets) else 0.0


#: Enough samples to know the noise to a few per cent.
_NOISE_PROBES = 2000


@kernel
def _offsets_from_neighbours(samples: Samples, probes: Integers, found: Floats) -> None:
    """|Mean of (pⱼ − pᵢ) · (nᵢ + nⱼ)/2| over neighbours j, in which curvature cancels."""
    points, normals, _, offsets, neighbours = samples
    for which in range(len(probes)):
        index, height = probes[which], 0.0
        for link in range(offsets[index], offsets[index + 1]):
            other = as_index(neighbours[link])
            between = add_times(row(normals, index), row(normals, other), 1.0)
            height += dot(sub(row(points, other), row(points, index)), unit(between))
        degree = offsets[index + 1] - offsets[index]
        found[which] = abs(height) / np.sqrt(degree * (degree + 1.0))
