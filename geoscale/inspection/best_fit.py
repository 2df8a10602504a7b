"""The last fit of a scan to its model, against the exact distances."""

import numpy as np

from geoscale._tables import middle, some
from geoscale._types import Floats
from geoscale.alignment.icp.refinement import REACH
from geoscale.alignment.icp.step import icp_step
from geoscale.inspection.nominal import Nominal
from geoscale.surface.transforms import apply

#: With this many points the pose's error is a twentieth of the noise. They are chosen among so
#: many, most of which may be on a table.
_POINTS, _CANDIDATES = 3000, 30_000
#: The first reach is at least this share of the model's width.
_WIDEST = 0.01
#: Each step shrinks the reach by this factor, until it is what the noise calls for.
_SHRINK, _MOST_STEPS = 0.65, 30
#: The fit ends with a step that moves the points by less than this share of the reach.
_SETTLED = 0.005
#: The steps of a fit by translation alone.
_SHIFTS = 5


def fitting_points(points: Floats, pose: Floats, model: Nominal) -> Floats:
    """Some of the points that are within the model's bounds under a pose."""
    candidates = some(points, _CANDIDATES)
    margin = 2 * _WIDEST * model.width
    low, high = model.points.min(axis=0) - margin, model.points.max(axis=0) + margin
    placed = apply(pose, candidates)
    return candidates[((placed > low) & (placed < high)).all(axis=1)][:_POINTS]


def shifted_onto(points: Floats, pose: Floats, model: Nominal) -> Floats:
    """The pose after the translation that lays some points best on the model."""
    for _ in range(_SHIFTS):
        placed = apply(pose, points)
        distances, slopes, _ = model.feet(placed)
        # An endless lever leaves out the rotation.
        pose = icp_step(placed, distances, slopes, np.inf, tuple(model.centre), np.inf) @ pose
    return pose


def best_fit(points: Floats, pose: Floats, model: Nominal, narrowest: float) -> Floats:
    """The model-from-scan pose with the least Tukey loss of the distances.

    This is the engine's ICP, with the model's own triangles in place of its samples.
    The reach ends at 4.7 times the noise, so that defects and fixtures have no weight at all,
    or at `narrowest` if that is more.
    """
    widest = reach = max(_WIDEST * model.width, 2 * narrowest)
    pivot, lever = tuple(model.centre), model.width / 2
    for _ in range(_MOST_STEPS):
        placed = apply(pose, points)
        distances, slopes, _ = model.feet(placed)
        gaps = np.abs(distances)
        if not (gaps < reach).any():
            break
        pose = icp_step(placed, distances, slopes, reach, pivot, lever) @ pose
        step = np.abs(apply(pose, points) - placed).max()
        least = min(max(REACH * middle(gaps[gaps < widest]), narrowest), reach)
        if least > _SHRINK * reach and step < _SETTLED * reach:
            break
        reach = max(_SHRINK * reach, least)
    return pose
