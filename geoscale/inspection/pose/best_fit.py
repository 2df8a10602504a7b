"""The last fit of a scan to its model.

It takes the steps of `alignment.icp`, but not its loop. That one pairs points with a model's
samples inside a kernel, and its reach follows the noise. This one measures to the exact faces that
look each point's way, aims at the middle of each face's zone, and keeps a least reach that comes
from the tolerance.
"""

from dataclasses import replace

import numpy as np

from geoscale._tables import middle, some
from geoscale._types import Floats
from geoscale.alignment.icp.refinement import REACH
from geoscale.alignment.icp.step import icp_step
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.sides import SidedPoints
from geoscale.inspection.model.nominal import Nominal
from geoscale.surface.transforms import apply

#: With this many points the pose's error is a twentieth of the noise.
_POINTS = 3000
#: They are chosen among this many, most of which may be on a table.
_CANDIDATES = 30_000
#: The first reach is at least this share of the model's width.
_WIDEST = 0.01
#: Each step shrinks the reach by this factor, until it is what the noise calls for.
_SHRINK = 0.65
#: The most steps of a fit.
_MOST_STEPS = 30
#: The fit ends with a step that moves the points by less than this share of the reach.
_SETTLED = 0.005
#: The steps of a fit by translation alone.
_SHIFTS = 5
#: A scan's sensor or normals are wrong if more than this share of the points that lie on the
#: model lie on faces that look away.
_MOST_OPPOSED = 0.05


def fitting_points(scan: SidedPoints, pose: Floats, model: Nominal) -> SidedPoints:
    """Some of the points that are within the model's bounds under a pose."""
    rows = some(np.arange(len(scan.points)), _CANDIDATES)
    is_within = model.is_within_bounds(apply(pose, scan.points[rows]), 2 * _WIDEST * model.width)
    return scan.rows(rows[is_within][:_POINTS])


def with_sides_checked(
    scan: SidedPoints, pose: Floats, model: Nominal, narrowest: float
) -> tuple[SidedPoints, Floats]:
    """A scan with as much of its sensor and normals as the model bears out, and its fitted pose.

    A merged cloud may keep one station's sensor, and normals may point inward.
    """
    options = [replace(scan, normals=None)] * (scan.sensor is not None)
    if scan.normals is not None:
        options += [SidedPoints(scan.points, sign * scan.normals) for sign in (1, -1)]
    for option in options:
        fitting = fitting_points(option, pose, model)
        fitted = best_fit(fitting, pose, model, narrowest)
        placed = fitting.placed(fitted)
        gaps = np.abs(model.footings(placed.points).distances)
        usual = middle(gaps) if len(gaps) else 0.0
        is_on = gaps <= usual
        is_opposed = np.abs(placed.footings(model).distances) > REACH * usual + narrowest
        if np.count_nonzero(is_opposed & is_on) <= _MOST_OPPOSED * np.count_nonzero(is_on):
            return option, fitted
    bare = SidedPoints(scan.points)
    return bare, best_fit(fitting_points(bare, pose, model), pose, model, narrowest)


def shifted_onto(scan: SidedPoints, pose: Floats, model: Nominal) -> Floats:
    """The pose after the translation that lays some points best on the model."""
    for _ in range(_SHIFTS):
        placed = scan.placed(pose)
        distances, slopes, *_ = placed.footings(model)
        # An endless lever leaves out the rotation.
        step = icp_step(placed.points, distances, slopes, np.inf, tuple(model.centre), np.inf)
        pose = step @ pose
    return pose


def best_fit(
    scan: SidedPoints,
    pose: Floats,
    model: Nominal,
    narrowest: float,
    limits: SurfaceLimits | None = None,
) -> Floats:
    """The model-from-scan pose with the least Tukey loss of the distances.

    The reach ends at 4.7 times the noise, so that defects and fixtures have no weight at all, or at
    `narrowest` if that is more. With `limits`, distances count from the middles of their zones.
    """
    widest = reach = max(_WIDEST * model.width, 2 * narrowest)
    pivot = tuple(model.centre)
    for _ in range(_MOST_STEPS):
        placed = scan.placed(pose)
        distances, slopes, _, facets = placed.footings(model)
        if limits is not None:
            distances = distances - limits.zones(facets)[0]
        gaps = np.abs(distances)
        if not (gaps < reach).any():
            break
        pose = icp_step(placed.points, distances, slopes, reach, pivot, model.width / 2) @ pose
        step = np.abs(apply(pose, scan.points) - placed.points).max()
        least = min(max(REACH * middle(gaps[gaps < widest]), narrowest), reach)
        if least > _SHRINK * reach and step < _SETTLED * reach:
            break
        reach = max(_SHRINK * reach, least)
    return pose
