"""Robust point-to-plane ICP, for one pose or for thousands, with a photometric term if asked."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel, spread
from geoscale._lanes import LANES, lanes, put_lanes
from geoscale._types import Floats, Vector
from geoscale.surface.nearest import (
    BATCH,
    Batch,
    SamplePoints,
    SurfaceIndex,
    height_over,
    look_up,
    new_batch,
)
from geoscale.surface.vectors import add, add_times, cross, dot, move, norm, rotate, row, sub, times

#: Holds a motion that the shape leaves free, relative to the stiffness of a fixed one.
DAMPING = 1e-4
#: The rows of `moments`: three of rotation, three of translation, then these.
GROWTH, HEIGHT = 6, 7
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
    fitted, centre = poses.copy(), points.points.mean(axis=0)
    radius = float(np.sqrt(np.square(points.points - centre).sum(axis=1).mean())) or 1.0
    arguments = points, index, reaches, scales or (0.0, 0.0), damping, tuple(centre), radius
    spread(_iterate, len(poses), fitted, *arguments, photometry, grain=1)
    return fitted


@kernel
def icp_step(
    points: Floats, heights: Floats, ups: Floats, reach: float, pivot: Vector, lever: float
) -> Floats:
    """The rigid motion (4, 4) of one step, for points whose exact heights are known.

    Exact normals give a free motion no false gradient, so it needs less damping than usual.
    """
    motion, system, terms = np.eye(4), np.zeros((8, 8)), np.empty((len(points), LANES))
    total, count = 0.0, 0
    for which in range(len(points)):
        if abs(heights[which]) < reach:
            arm = times(sub(row(points, which), pivot), 1.0 / lever)
            total += _put_terms(terms, count, arm, row(ups, which), heights[which], reach)
            count += 1
    _add_products(terms, count, system)
    if total >= _FEWEST_POINTS:
        _solve(system, GROWTH, DAMPING / 10 * total)
        step = system[:, HEIGHT]
        turn = times((step[0], step[1], step[2]), 1.0 / lever)
        update(motion, turn, (step[3], step[4], step[5]), 1.0, pivot)
    return motion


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
    centre: Vector,
    radius: float,
    photometry: Photometry | None,
) -> None:
    system, batch, terms = np.empty((8, 8)), new_batch(), np.empty((BATCH, LANES))
    for pose in poses[start:stop]:
        for reach in reaches:
            scale = norm(row(pose, 0))
            pivot, lever = move(pose, centre), scale * radius
            total = _moments(pose, points, index, reach, pivot, lever, system, batch, terms)
            if total < _FEWEST_POINTS:
                break
            if photometry is not None:
                add_photometric_moments(pose, photometry, reach, pivot, lever, system)
            _solve(system, GROWTH + (scales[1] > 0), damping * total)
            step, growth = system[:, HEIGHT], 1.0
            if scales[1] > 0:
                growth = min(max(1.0 + step[GROWTH] / lever, scales[0] / scale), scales[1] / scale)
            turn = times((step[0], step[1], step[2]), 1.0 / lever)
            update(pose, turn, (step[3], step[4], step[5]), growth, pivot)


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
    batch, terms = new_batch(), np.empty((BATCH, LANES))
    return _moments(pose, points, index, reach, pivot, lever, sums, batch, terms)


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
    terms: Floats,
) -> float:
    total = 0.0
    for i in range(8):
        for k in range(8):
            sums[i, k] = 0.0
    for first in range(0, len(points.points), BATCH):
        count = 0
        for place in range(look_up(index, pose, points, first, batch)):
            query = as_index(batch.found[place])
            point, normal = row(batch.points, query), row(batch.normals, query)
            height, up = height_over(index, as_index(batch.samples[query]), point, normal)
            arm = times(sub(point, pivot), 1.0 / lever)
            total += _put_terms(terms, as_index(count), arm, up, height, reach)
            count += abs(height) < reach
        _add_products(terms, count, sums)
    return total


@inner
def _put_terms(
    terms: Floats, place: int, arm: Vector, up: Vector, height: float, reach: float
) -> float:
    """Put √w t in a row, and return w, which is 0 beyond the reach."""
    root = max(1.0 - (height / reach) ** 2, 0.0)
    up = times(up, root)
    terms[place, 0], terms[place, 1], terms[place, 2] = cross(arm, up)
    terms[place, 3], terms[place, 4], terms[place, 5] = up
    terms[place, GROWTH], terms[place, HEIGHT] = dot(arm, up), -root * height
    return root * root


@inner
def _add_products(terms: Floats, count: int, sums: Floats) -> None:
    """Add Σ t tᵀ over the first rows t of `terms`. Four rows of the sum stay in registers."""
    for i in range(0, LANES, 4):
        a, b, c, d = lanes(sums, i), lanes(sums, i + 1), lanes(sums, i + 2), lanes(sums, i + 3)
        for place in range(count):
            each = lanes(terms, place)
            a += each * terms[place, i]
            b += each * terms[place, i + 1]
            c += each * terms[place, i + 2]
            d += each * terms[place, i + 3]
        put_lanes(sums, i, a)
        put_lanes(sums, i + 1, b)
        put_lanes(sums, i + 2, c)
        put_lanes(sums, i + 3, d)


@kernel
def add_photometric_moments(
    pose: Floats, photometry: Photometry, reach: float, pivot: Vector, lever: float, sums: Floats
) -> None:
    """Add to `moments` each channel's, with its gradient for n and its difference for the height.

    The gradient is the mean of the two surfaces', which makes the difference right to second order.
    The sum of the squared heights stays as it is.
    """
    points, values, gradients, index, their_values, their_gradients, weight_of_contrast = photometry
    shrink, batch = 1.0 / norm(row(pose, 0)), new_batch()
    for which, ours in enumerate(points.indices):
        query = which % BATCH
        if query == 0:
            look_up(index, pose, points, which, batch)
        theirs = batch.samples[query]
        if theirs < 0:
            continue
        point, normal = row(batch.points, query), row(batch.normals, query)
        if not abs(height_over(index, theirs, point, normal)[0]) < max(reach, index.spacing):
            continue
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
def _solve(system: Floats, freedoms: int, damping: float) -> None:
    """Gauss–Jordan on the first rows, which are positive definite; the answer comes last."""
    for i in range(freedoms):
        system[i, i] += damping
    for i in range(freedoms):
        for k in range(HEIGHT, i - 1, -1):
            system[i, k] /= system[i, i]
        for other in range(freedoms):
            if other != i:
                for k in range(HEIGHT, i - 1, -1):
                    system[other, k] -= system[other, i] * system[i, k]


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
