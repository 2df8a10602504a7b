"""Robust point-to-plane ICP, for one pose or for thousands, with a photometric term if asked."""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import (
    LANES,
    Lanes,
    Vectors,
    any_lane,
    lanes,
    put_lanes,
    rows_from,
    sum_lanes,
    where,
)
from geoscale._threads import spread
from geoscale._types import Floats, Vector
from geoscale.queries.nearest import (
    BATCH,
    GRAIN,
    Batch,
    SamplePoints,
    SurfaceIndex,
    contact_in,
    look_up,
    new_batch,
    packed,
)
from geoscale.surface.vectors import (
    ZERO,
    add,
    add_times,
    cross,
    dot,
    move,
    norm,
    rotate,
    row,
    squared_distance,
    sub,
    times,
)

#: Holds a motion that the shape leaves free, relative to the stiffness of a fixed one.
DAMPING = 1e-4
#: The row of `moments` for a growth. Three of rotation and three of translation come before it.
GROWTH = 6
#: The row for the heights.
HEIGHT = 7
#: The distinct products of two of those rows.
PRODUCTS = 36
#: A pose that keeps less weight than this many points have is left where it is.
_FEWEST_POINTS = 3.0
#: A difference of texture counts half at this many contrasts.
_HALF_WEIGHT = 0.7


class Photometry(NamedTuple):
    """Cells of one surface and all those of another, with the `Texture` of each surface."""

    points: SamplePoints
    values: Floats
    gradients: Floats
    their_index: SurfaceIndex
    their_values: Floats
    their_gradients: Floats
    height: float  #: that weighs as much as a difference of one contrast


def icp(
    poses: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reaches: Floats,
    scales: tuple[float, float] | None = None,
    damping: float = DAMPING,
    photometry: Photometry | None = None,
) -> Floats:
    """Improve poses (n, 4, 4) that lay points on a surface, by one step for each reach.

    A step minimises Tukey's loss of the heights over the surface, which ignores those beyond its
    reach. Reaches that shrink pull a pose in from afar, and then fit only what really overlaps.
    If the least and the greatest of `scales` are given, a pose's scale changes between them.
    With `photometry`, a step also minimises Cauchy's loss of the differences of texture.
    """
    fitted = poses.copy()
    arguments = packed(points), index, reaches, scales or (0.0, 0.0), damping, photometry
    grain = 1 + GRAIN // (len(points.points) * len(reaches) + 1)
    spread(_iterate, len(poses), fitted, *arguments, grain=grain)
    return fitted


def icp_step(
    points: Floats, heights: Floats, ups: Floats, reach: float, pivot: Vector, lever: float
) -> Floats:
    """The rigid motion (4, 4) of one step, for points whose exact heights are known."""
    padded = np.append(heights, np.full(LANES, np.inf))
    points, ups = (np.ascontiguousarray(each, float) for each in (points, ups))
    return _exact_step(points, padded, ups, reach, pivot, lever)


@kernel
def _exact_step(
    points: Floats, heights: Floats, ups: Floats, reach: float, pivot: Vector, lever: float
) -> Floats:
    """Exact normals give a free motion no false gradient, so it needs less damping than usual."""
    motion, system, products = np.eye(4), np.empty((8, 8)), np.empty((PRODUCTS + 1, LANES))
    total = sum_rows(points, ups, heights, len(points), reach, pivot, lever, products, system)
    if total >= _FEWEST_POINTS:
        solve(system, GROWTH, DAMPING / 10 * total)
        step = system[:, HEIGHT]
        turn = times((step[0], step[1], step[2]), 1.0 / lever)
        update(motion, turn, (step[3], step[4], step[5]), 1.0, pivot)
    return motion


@inner
def sum_rows(
    points: Floats,
    ups: Floats,
    heights: Floats,
    count: int,
    reach: float,
    pivot: Vector,
    lever: float,
    products: Floats,
    sums: Floats,
) -> float:
    """`moments` of the first few points, whose heights are known and have a row of lanes spare."""
    _clear(products)
    for spare in range(count, count + LANES):
        heights[spare] = np.inf
    for first in range(0, count, LANES):
        arms = times(sub(rows_from(points, first), pivot), 1.0 / lever)
        _add_products(products, arms, rows_from(ups, first), lanes(heights, first // LANES), reach)
    return _sum_products(products, sums)


@inner
def _clear(products: Floats) -> None:
    for place in range(PRODUCTS + 1):
        for lane in range(LANES):
            products[place, lane] = 0.0


@kernel
def _iterate(
    start: int,
    stop: int,
    poses: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reaches: Floats,
    scales: tuple[float, float],
    damping: float,
    photometry: Photometry | None,
) -> None:
    system, batch, products = np.empty((8, 8)), new_batch(), np.empty((PRODUCTS + 1, LANES))
    centre, radius = _extent(points.points)
    for number in range(start, stop):
        pose = poses[number]
        for reach in reaches:
            scale = norm(row(pose, 0))
            pivot, lever = move(pose, centre), scale * radius
            total = _moments(pose, points, index, reach, pivot, lever, system, batch, products)
            if total < _FEWEST_POINTS:
                break
            if photometry is not None:
                add_photometric_moments(pose, photometry, reach, pivot, lever, system)
            solve(system, GROWTH + (scales[1] > 0), damping * total)
            step, growth = system[:, HEIGHT], 1.0
            if scales[1] > 0:
                growth = min(max(1.0 + step[GROWTH] / lever, scales[0] / scale), scales[1] / scale)
            turn = times((step[0], step[1], step[2]), 1.0 / lever)
            update(pose, turn, (step[3], step[4], step[5]), growth, pivot)


@inner
def _extent(points: Floats) -> tuple[Vector, float]:
    """The centroid of some points, and their RMS distance from it; 1 if they have none."""
    total, squares = ZERO, 0.0
    for each in range(len(points)):
        total = add(total, row(points, as_index(each)))
    centre = times(total, 1.0 / len(points))
    for each in range(len(points)):
        squares += squared_distance(row(points, as_index(each)), centre)
    return centre, math.sqrt(squares / len(points)) if squares > 0 else 1.0


@kernel
def moments(
    pose: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
) -> float:
    """Fill Σ w t tᵀ for t = (a × n, n, a · n, −height), and return Σ w.

    The arms a run from the pivot, in levers, and w is Tukey's weight.
    """
    batch, products = new_batch(), np.empty((PRODUCTS + 1, LANES))
    return _moments(pose, points, index, reach, pivot, lever, sums, batch, products)


@inner
def _moments(
    pose: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    reach: float,
    pivot: Vector,
    lever: float,
    sums: Floats,
    batch: Batch,
    products: Floats,
) -> float:
    _clear(products)
    for first in range(0, len(points.points), BATCH):
        for chunk in range(look_up(index, pose, points, first, batch)):
            if any_lane(lanes(batch.samples, chunk) >= 0):
                contact = contact_in(index, batch, chunk)
                arms = times(sub(contact.points, pivot), 1.0 / lever)
                _add_products(products, arms, contact.ups, contact.heights, reach)
    return _sum_products(products, sums)


@inner
def _add_products(
    products: Floats, arms: Vectors, ups: Vectors, heights: Lanes, reach: float
) -> None:
    """Add the lower triangle of w t tᵀ, and then w, which is 0 beyond the reach."""
    is_near = abs(heights) < reach
    heights = where(is_near, heights, 0.0)
    shares = heights * (1.0 / reach)
    roots = where(is_near, 1.0 - shares * shares, 0.0)
    ups = times(ups, roots)
    terms, place = cross(arms, ups) + ups + (dot(arms, ups), -roots * heights), 0
    for i in range(8):
        for k in range(i + 1):
            put_lanes(products, place, lanes(products, place) + terms[i] * terms[k])
            place += 1
    put_lanes(products, PRODUCTS, lanes(products, PRODUCTS) + roots * roots)


@inner
def _sum_products(products: Floats, sums: Floats) -> float:
    """Fill Σ w t tᵀ from all lanes, and return Σ w."""
    place = 0
    for i in range(8):
        for k in range(i + 1):
            sums[i, k] = sums[k, i] = sum_lanes(lanes(products, place))
            place += 1
    return sum_lanes(lanes(products, PRODUCTS))


@kernel
def add_photometric_moments(
    pose: Floats, photometry: Photometry, reach: float, pivot: Vector, lever: float, sums: Floats
) -> None:
    """Add to `moments` each channel's, with its gradient for n and its difference for the height.

    The gradient is the mean of the two surfaces', which makes the difference right to second order.
    The sum of the squared heights stays as it is.
    """
    points, values, gradients, index, their_values, their_gradients, weight_of_contrast = photometry
    shrink, batch, heights = 1.0 / norm(row(pose, 0)), new_batch(), np.empty(BATCH)
    for which, ours in enumerate(points.indices):
        query = which % BATCH
        for chunk in range(0 if query else look_up(index, pose, points, which, batch)):
            put_lanes(heights, chunk, contact_in(index, batch, chunk).heights)
        if not abs(heights[query]) < max(reach, index.spacing):
            continue
        point, theirs = move(pose, row(points.points, which)), batch.samples[query]
        arm = times(sub(point, pivot), 1.0 / lever)
        offset = sub(point, row(index.samples.points, theirs))
        for channel in range(values.shape[1]):
            turned = times(rotate(pose, row(gradients[ours], channel)), shrink * shrink)
            slope = times(add(turned, row(their_gradients[theirs], channel)), 0.5)
            difference = their_values[theirs, channel] + dot(slope, offset) - values[ours, channel]
            weight = weight_of_contrast**2 / (1.0 + (difference / _HALF_WEIGHT) ** 2)
            terms = cross(arm, slope) + slope + (dot(arm, slope), -difference)
            for i in range(HEIGHT):
                for k in range(8):
                    sums[i, k] += weight * terms[i] * terms[k]


@inner
def solve(system: Floats, freedoms: int, damping: float) -> None:
    """Gauss–Jordan on the first rows, which are positive definite; the answer comes last."""
    for i in range(freedoms):
        system[i, i] += damping
    for i in range(freedoms):
        leading = lanes(system, i) * (1.0 / system[i, i])
        for other in range(freedoms):
            put_lanes(system, other, lanes(system, other) - leading * system[other, i])
        put_lanes(system, i, leading)


@inner
def _turned(vector: Vector, turn: Vector) -> Vector:
    """Rotate by Cayley's formula, which is exactly rigid and, for small turns, exact."""
    once = cross(turn, vector)
    return add_times(vector, add_times(once, cross(turn, once), 0.5), 4.0 / (4.0 + dot(turn, turn)))


@inner
def update(pose: Floats, turn: Vector, shift: Vector, growth: float, pivot: Vector) -> None:
    """Follow a pose, in place, by a turn and a growth about `pivot`, and a shift."""
    for k in range(4):
        column = pose[0, k], pose[1, k], pose[2, k]
        column = times(_turned(column if k < 3 else sub(column, pivot), turn), growth)
        pose[0, k], pose[1, k], pose[2, k] = column if k < 3 else add(add(column, shift), pivot)
