"""Links, normals and areas of a range image."""

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._tables import middle
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import (
    ZERO,
    add,
    add_times,
    cross,
    norm,
    put,
    row,
    squared_distance,
    sub,
    times,
    unit,
)

#: A link this many times longer than the shortest at either end spans a depth jump. A continuous
#: surface is stretched so much only when seen at 82° or more from its normal.
_JUMP = 7.0
#: The mean angle between neighbouring normals, in radians, at which noise no longer inflates the
#: area. Normals are averaged until they reach it.
_TRUE_TO_AREA = 0.15
#: The same angle at which each normal is fit for use on its own.
_STEADY = 0.035
#: The most rounds of averaging, which reach about two cells.
_MOST_ROUNDS = 8
#: Enough samples to estimate a mean or a median over the grid.
_PROBES = 2000
#: The fewest points that are worth another thread.
_GRAIN = 20_000


def sample_grid(points: Floats, grid: Integers) -> Samples:
    """Join the cells of a range image, except across holes and depth jumps.

    `grid` is (rows, cols): an index into `points`, or −1. The normals all lie on one side of the
    surface, though which is left open. The last column joins the first where the two meet.
    """
    around = np.full((len(points), 4), -1, np.int32)
    _fill_adjacent(grid, around)
    shortest = np.empty(len(points))
    weights = _direction_weights(points, around)
    spread(_shortest_links, len(points), points, around, weights, shortest, grain=_GRAIN)
    vectors = np.empty_like(points)
    spread(_link, len(points), points, around, weights, shortest, vectors, grain=_GRAIN)
    return Samples(points, *_split(_denoise(vectors, around, _TRUE_TO_AREA)), *_pack(around))


def smooth_normals(samples: Samples) -> Floats:
    """The normals of a grid's samples, averaged along its links as far as their noise calls for."""
    around = np.full((len(samples.areas), 4), -1, np.int32)
    around[np.arange(4) < np.diff(samples.offsets)[:, None]] = samples.neighbours
    return _split(_denoise(samples.normals * samples.areas[:, None], around, _STEADY))[0]


@kernel
def _fill_adjacent(grid: Integers, around: Integers) -> None:
    """The points left of, right of, above and below each point; −1 for none.

    One empty cell between two points is a crack, and no hole. A depth image that was projected
    into another camera is full of them, and would otherwise fall into strips.
    """
    rows, cols = grid.shape
    may_wrap = cols > 2 * _JUMP
    for r in range(rows):
        for c in range(cols):
            here = grid[r, c]
            if here < 0:
                continue
            left = grid[r, c - 1] if c > 0 or may_wrap else -1
            if left < 0 and c > 1:
                left = grid[r, c - 2]
            if left >= 0:
                around[here, 0], around[left, 1] = left, here
            above = grid[r - 1, c] if r > 0 else -1
            if above < 0 and r > 1:
                above = grid[r - 2, c]
            if above >= 0:
                around[here, 2], around[above, 3] = above, here


def _direction_weights(points: Floats, around: Integers) -> Floats:
    """Factors that make squared lengths along rows and columns comparable if cells are oblong."""
    probes = np.arange(0, len(points), max(1, len(points) // _PROBES))
    weights = np.ones(2)
    for axis in range(2):
        starts = probes[around[probes, 2 * axis] >= 0]
        steps = points.take(starts, axis=0) - points.take(around[starts, 2 * axis], axis=0)
        lengths = np.einsum("ij,ij->i", steps, steps)
        if lengths.any():
            weights[axis] = 1.0 / middle(lengths[lengths > 0])
    return weights.repeat(2)


@kernel
def _shortest_links(
    start: int, stop: int, points: Floats, around: Integers, weights: Floats, shortest: Floats
) -> None:
    for here in range(start, stop):
        least = np.inf
        for side in range(4):
            if around[here, side] >= 0:
                length = squared_distance(row(points, here), row(points, around[here, side]))
                if length > 0.0:
                    least = min(least, weights[side] * length)
        shortest[here] = least


@kernel
def _link(
    start: int,
    stop: int,
    points: Floats,
    around: Integers,
    weights: Floats,
    shortest: Floats,
    vectors: Floats,
) -> None:
    """Cut the links that span a jump, and take each vector area from those that are left."""
    for here in range(start, stop):
        for side in range(4):
            other = around[here, side]
            if other >= 0:
                length = weights[side] * squared_distance(row(points, here), row(points, other))
                if length > _JUMP**2 * min(shortest[here], shortest[other]):
                    around[here, side] = -1
        along_row = _derivative(points, here, around[here, 0], around[here, 1])
        along_column = _derivative(points, here, around[here, 2], around[here, 3])
        put(vectors, here, cross(along_column, along_row))


@inner
def _derivative(points: Floats, here: int, before: int, after: int) -> Vector:
    """A central difference, or a one-sided one at a border."""
    step = sub(
        row(points, after if after >= 0 else here), row(points, before if before >= 0 else here)
    )
    return times(step, 0.5 if before >= 0 and after >= 0 else 1.0)


def _denoise(vectors: Floats, around: Integers, enough: float) -> Floats:
    """Average vector areas, in whose sum the noise of all but the outermost points cancels."""
    spare = np.empty_like(vectors)
    for _ in range(_MOST_ROUNDS):
        if _roughness(vectors, around) < enough:
            break
        spread(_blur, len(vectors), vectors, around, spare, grain=_GRAIN)
        vectors, spare = spare, vectors
    return vectors


@inner
def _neighbour_sum(vectors: Floats, around: Integers, here: int) -> Vector:
    total = ZERO
    for side in range(4):
        total = add(total, row(vectors, around[here, side] if around[here, side] >= 0 else here))
    return total


@kernel
def _blur(start: int, stop: int, vectors: Floats, around: Integers, blurred: Floats) -> None:
    for here in range(start, stop):
        own = times(row(vectors, here), 0.2)
        put(blurred, here, add_times(own, _neighbour_sum(vectors, around, here), 0.2))


@kernel
def _roughness(vectors: Floats, around: Integers) -> float:
    total, count = 0.0, 0
    for here in range(0, len(vectors), max(1, len(vectors) // _PROBES)):
        total += norm(sub(unit(row(vectors, here)), unit(_neighbour_sum(vectors, around, here))))
        count += 1
    return total / count


@kernel
def _split(vectors: Floats) -> tuple[Floats, Floats]:
    """Turn vector areas, in place, into directions and lengths."""
    areas = np.empty(len(vectors))
    for here in range(len(vectors)):
        areas[here] = norm(row(vectors, here))
        put(vectors, here, unit(row(vectors, here)))
    return vectors, areas


@kernel
def _pack(around: Integers) -> tuple[Integers, Integers]:
    offsets, neighbours = np.empty(len(around) + 1, np.int64), np.empty(around.size + 1, np.int32)
    offsets[0] = total = 0
    for here in range(len(around)):
        for side in range(4):
            neighbours[as_index(total)] = around[here, side]
            total += around[here, side] >= 0
        offsets[here + 1] = total
    return offsets, neighbours[:total]
