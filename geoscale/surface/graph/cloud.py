"""Links, normals and areas of a bare cloud."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._tables import middle
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.surface.graph.neighbours import MOST_NEIGHBOURS, Tree, nearest_points, subtree
from geoscale.surface.graph.samples import OPPOSED, Samples
from geoscale.surface.vectors import (
    ZERO,
    Matrix,
    add,
    add_times,
    covariance_of,
    cross,
    dot,
    least_axis,
    put,
    row,
    sub,
)

#: Neighbours that fit a point's plane: two rings of a regular sampling.
NEIGHBOURS = MOST_NEIGHBOURS - 1
#: The nearest of those, which it is joined to. Fewer would leave a random sampling full of cracks.
_LINKS = 8
#: A point whose neighbourhood is this many times wider than its neighbours' own is a stray.
_STRAY = 2.5
#: A point that is off its neighbours' plane by this share of their width may be a stray too.
_OFF_PLANE = 0.15
#: It must be this many times as far off as they are, or this many times as sparse as most points.
_UNLIKE = 4.0
#: A neighbourhood is a line if its second variance is less than this share of its first, and a
#: plane if its third is less than this share of its second.
_THIN = 0.06
#: Neighbours across scan lines are sought in the cloud thinned by each of these factors in turn.
_WIDENINGS = 4, 16, 64
#: The fewest points that are worth another thread.
_GRAIN = 2000


class Fits(NamedTuple):
    """The planes of some neighbourhoods."""

    normals: Floats  #: (n, 3), of either sign
    narrow: Booleans  #: whether the neighbourhood is a line
    flat: Booleans  #: whether it is a plane


def distinct(points: Floats) -> tuple[Integers, Integers]:
    """The first of each set of equal points, in their order, and each point's place among those."""
    x, y, z = (np.subtract(column, column[:1], dtype=float) for column in points.T)
    hashes = np.sort(x + np.e * y + np.pi * z)
    if (hashes[1:] != hashes[:-1]).all():
        return np.arange(len(points)), np.arange(len(points))
    order = np.lexsort(points.T)
    starts = np.r_[True, (np.diff(points[order], axis=0) != 0).any(axis=1)]
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    is_first = first == np.arange(len(points))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def sample_cloud(tree: Tree, normals: Floats | None) -> Samples:
    """Join a tree's distinct points to their nearest neighbours, leaving strays out.

    Without `normals`, each is fitted to the neighbours, and its sign is left open.
    """
    # The work is done in the tree's order, in which neighbours lie together in memory.
    points = tree.points
    count = min(NEIGHBOURS, len(tree.points) - 1) + 1
    places = np.empty(len(points), np.int32)
    places[tree.numbers] = np.arange(len(points), dtype=np.int32)
    nearest = places.take(nearest_points(tree, tree, count))
    furthest = points.take(nearest[:, -1], axis=0) - points
    reach = np.sqrt(np.einsum("ij,ij->i", furthest, furthest))
    on_surface = ~_stand_out(reach, nearest, _STRAY)
    if normals is None:
        normals, narrow, _ = fit_planes(points, nearest)
        hovering = _hovering(points, normals, nearest, reach)
        on_surface &= ~hovering
        beside = _neighbours_reaching(hovering.astype(float), np.ones(len(points)), nearest) > 0
        spoiled = np.flatnonzero(on_surface & beside)
        others = np.where(hovering[nearest[spoiled]], nearest[spoiled, :1], nearest[spoiled])
        normals[spoiled] = fit_planes(points, others).normals
        _refit_across_lines(tree, places, np.flatnonzero(narrow), normals)
        normals = normals.take(places, axis=0)
    areas = np.pi * reach**2 / count * on_surface
    links = _symmetric_links(nearest, on_surface, tree.numbers, places)
    return Samples(points.take(places, axis=0), normals, areas[places], *links)


def _refit_across_lines(tree: Tree, places: Integers, lines: Integers, normals: Floats) -> None:
    """Refit, in place, the normals of points whose neighbours all lie on one scan line.

    A lidar's rings are much further apart than the points along them. A plane through one ring
    follows the range noise, so flat ground would show a relief that moves with the sensor.
    `lines` and `normals` are in the tree's order, and `places` has each point's place in that.
    """
    if not len(lines):
        return
    shuffled = np.random.default_rng(0).permutation(len(places))
    for factor in _WIDENINGS:
        kept = shuffled[: len(places) // factor]
        if len(kept) < NEIGHBOURS or not len(lines):
            return
        around = nearest_points(subtree(tree, kept), subtree(tree, tree.numbers[lines]), NEIGHBOURS)
        around = np.column_stack([lines.astype(np.int32), places.take(around)])
        refitted, narrow, flat = fit_planes(tree.points, around)
        normals[lines[flat & ~narrow]] = refitted[flat & ~narrow]
        lines = lines[narrow]


def _stand_out(values: Floats, nearest: Integers, factor: float) -> Booleans:
    """Which values are over `factor` times the median of their neighbours'."""
    return 2 * _neighbours_reaching(values, values / factor, nearest) < nearest.shape[1]


def _neighbours_reaching(values: Floats, limits: Floats, nearest: Integers) -> Integers:
    """For each point, how many of its neighbours have a value of at least its limit."""
    counts = np.empty(len(nearest), np.int8)
    spread(_count_reaching, len(nearest), values, limits, nearest, counts, grain=_GRAIN)
    return counts


@kernel
def _count_reaching(
    start: int, stop: int, values: Floats, limits: Floats, nearest: Integers, counts: Integers
) -> None:
    for here in range(start, stop):
        count = 0
        for rank in range(nearest.shape[1]):
            count += values[as_index(nearest[here, rank])] >= limits[here]
        counts[here] = count


def _hovering(points: Floats, normals: Floats, nearest: Integers, reach: Floats) -> Booleans:
    """Points off their neighbours' planes: unlike those neighbours, or in a thin haze of such."""
    heights = np.empty(len(points))
    spread(_mean_heights, len(points), points, normals, nearest, heights, grain=_GRAIN)
    sparse = reach > _UNLIKE * middle(reach)
    return (heights > _OFF_PLANE * reach) & (sparse | _stand_out(heights, nearest, _UNLIKE))


@kernel
def _mean_heights(
    start: int, stop: int, points: Floats, normals: Floats, nearest: Integers, heights: Floats
) -> None:
    for here in range(start, stop):
        point, total = row(points, here), 0.0
        for rank in range(nearest.shape[1]):
            other = as_index(nearest[here, rank])
            total += abs(dot(sub(point, row(points, other)), row(normals, other)))
        heights[here] = total / nearest.shape[1]


def _symmetric_links(
    nearest: Integers, on_surface: Booleans, numbers: Integers, places: Integers
) -> tuple[Integers, Integers]:
    """Links from each point to its nearest and back, between the points as `numbers` names them."""
    linked = np.ascontiguousarray(nearest[:, 1 : _LINKS + 1])
    ways = np.empty(linked.shape, np.int8)
    spread(_ways_of_links, len(linked), linked, on_surface, ways, grain=_GRAIN)
    offsets = np.zeros(len(linked) + 2, np.int64)
    neighbours = np.empty(np.count_nonzero(ways) + np.count_nonzero(ways == 1), np.int32)
    _list_links(linked, ways, numbers, places, offsets, neighbours)
    return offsets[:-1], neighbours


@kernel
def _ways_of_links(
    start: int, stop: int, linked: Integers, on_surface: Booleans, ways: Integers
) -> None:
    """0 for a link to or from a stray; 2 if its other end lists it too; otherwise 1."""
    for here in range(start, stop):
        for rank in range(linked.shape[1]):
            other, is_mutual = as_index(linked[here, rank]), False
            for theirs in range(linked.shape[1]):
                is_mutual |= linked[other, theirs] == np.int32(here)
            ways[here, rank] = (1 + is_mutual) * (on_surface[here] & on_surface[other])


@kernel
def _list_links(
    linked: Integers,
    ways: Integers,
    numbers: Integers,
    places: Integers,
    offsets: Integers,
    neighbours: Integers,
) -> None:
    """Sort the links by counting. Point n's are counted at `offsets[n + 2]`, and put at `[n + 1]`.

    A point's own links come first, nearest first, and then those that only their other end lists.
    """
    for here in range(len(linked)):
        own = 0
        for rank in range(linked.shape[1]):
            own += ways[here, rank] > 0
            offsets[as_index(numbers[as_index(linked[here, rank])] + 2)] += ways[here, rank] == 1
        offsets[numbers[here] + 2] += own
    for number in range(len(linked)):
        offsets[number + 2] += offsets[number + 1]
    for here in range(len(linked)):
        total = offsets[numbers[here] + 1]
        for rank in range(linked.shape[1]):
            if ways[here, rank] > 0:
                neighbours[as_index(total)] = numbers[as_index(linked[here, rank])]
                total += 1
        offsets[numbers[here] + 1] = total
    for number in range(len(linked)):
        here = as_index(places[number])
        for rank in range(linked.shape[1]):
            if ways[here, rank] == 1:
                other = as_index(numbers[as_index(linked[here, rank])] + 1)
                neighbours[as_index(offsets[other])] = number
                offsets[other] += 1


def fit_planes(points: Floats, nearest: Integers) -> Fits:
    """The plane through each row of neighbouring points."""
    fits = Fits(np.empty((len(nearest), 3)), *np.empty((2, len(nearest)), bool))
    spread(_fit_planes, len(nearest), points, nearest, *fits, grain=_GRAIN)
    return fits


@kernel
def _fit_planes(
    start: int,
    stop: int,
    points: Floats,
    nearest: Integers,
    normals: Floats,
    narrow: Booleans,
    flat: Booleans,
) -> None:
    """The direction of least variance of each neighbourhood, and how its variances compare."""
    for here in range(start, stop):
        x, y, z = covariance = _covariance(points, nearest[here])
        adjugate = cross(y, z), cross(z, x), cross(x, y)
        normal = least_axis(covariance)
        third = _quadratic(covariance, normal)
        mean = (1.0 - third) / 2
        gap = np.sqrt(max(mean * mean - _quadratic(adjugate, normal), 0.0))
        put(normals, here, normal)
        narrow[here] = mean - gap < _THIN * (mean + gap)
        flat[here] = third < _THIN * (mean - gap)


@inner
def _covariance(points: Floats, members: Integers) -> Matrix:
    """With a trace of 1. It is summed about a member, to keep its precision in map coordinates."""
    first = row(points, as_index(members[0]))
    total, x, y, z = ZERO, ZERO, ZERO, ZERO
    for rank in range(1, len(members)):
        d = sub(row(points, as_index(members[rank])), first)
        total = add(total, d)
        x, y, z = add_times(x, d, d[0]), add_times(y, d, d[1]), add_times(z, d, d[2])
    return covariance_of((x, y, z), total, float(len(members)))


@inner
def _quadratic(matrix: Matrix, vector: Vector) -> float:
    """vᵀ M v"""
    return dot((dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)), vector)


def without_opposed_links(samples: Samples) -> Samples:
    """Cut the links that run through a thin wall."""
    offsets, neighbours = samples.offsets.copy(), samples.neighbours.copy()
    _cut_opposed(samples.normals, offsets, neighbours)
    return samples._replace(offsets=offsets, neighbours=neighbours[: offsets[-1]])


@kernel
def _cut_opposed(normals: Floats, offsets: Integers, neighbours: Integers) -> None:
    start, total = 0, 0
    for here in range(len(normals)):
        normal = row(normals, here)
        for link in range(start, offsets[here + 1]):
            other = as_index(neighbours[link])
            neighbours[total] = other
            total += dot(normal, row(normals, other)) > OPPOSED
        start = offsets[here + 1]
        offsets[here + 1] = total
