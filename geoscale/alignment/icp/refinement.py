"""ICP from a pose that a user gave, and the last ICP on the measured points themselves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._tables import middle, rows_of
from geoscale._types import Floats
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.outline import samples_around
from geoscale.alignment.evidence.texture import photometry
from geoscale.alignment.icp.schedules import ROUGH, Schedule, fit, fit_closely, rough_scores
from geoscale.alignment.icp.step import DAMPING, icp
from geoscale.alignment.models.background import Background
from geoscale.alignment.pairing import FINE_LEVEL, Pairing
from geoscale.alignment.poses import motion_between, screw
from geoscale.queries.nearest import SamplePoints, SurfaceIndex
from geoscale.surface.transforms import apply, inverted, normalised, scale_of

#: Schedules for a given pose are damped, or wide reaches would draw it along any weak motion.
_NEARBY = Schedule(ROUGH.level, ROUGH.points, ROUGH.reaches.repeat(2), 0.005)
_FROM_AFAR = [
    Schedule(level, 1500, reaches, 0.02)
    for level, reaches in zip((0, 3, 6), np.split(1 / np.geomspace(5, 80, 24), 3), strict=True)
]
#: A given pose that the short schedule brings to this rough score needs no wider reaches.
_CLEARLY_IN = 0.5
#: The damping that keeps a pose from creeping along a free motion.
_HOLDING = 0.05
#: Points of the smaller surface in the last ICP. More would shrink an error that is already a
#: fiftieth of the noise, and far below any sensor's distortion.
_POINTS = 5000
#: In a scan they are chosen among so many of those around the model.
_AROUND = 20_000
#: Tukey's reach for 95 % efficiency is 4.685 σ, and σ is 1.483 times the median height.
REACH = 4.685 * 1.483
#: The last ICP has at most this many rounds of two steps.
_ROUNDS = 5
#: It ends when a round shrinks the reach to no less than this share.
_SETTLED = 0.9
#: Its first reach is at least this many cells. In a precise scan, the few points that hold a weak
#: motion may still be further off than the median height allows.
_FIRST_REACH = 0.5


class Fit(NamedTuple):
    """A pose, and the distinct points that touch under it, in the larger surface's frame."""

    pose: Floats
    points: Floats
    normals: Floats
    heights: Floats


def pull_in(pairing: Pairing, pose: Floats) -> Floats:
    """The pose that one settles into, which may be far off or may be right already.

    The wide reaches that bring in the one could drag the other away, if the overlap is narrow.
    """
    near = fit(pairing, pose[None], _NEARBY)
    before, after = rough_scores(pairing, np.concatenate([pose[None], near]), ROUGH)
    if after > max(2 * before, _CLEARLY_IN):
        return fit_closely(pairing, near)[0]
    poses = pose[None]
    for schedule in _FROM_AFAR:
        poses = fit(pairing, np.concatenate([poses, pose[None]]), schedule)
    poses = fit_closely(pairing, np.concatenate([pose[None], near, poses]))
    scores = rough_scores(pairing, poses, ROUGH._replace(level=FINE_LEVEL, points=1500))
    return poses[scores.argmax()]


def with_motions_undone(evidence: Evidence, free: int, start: Floats) -> Evidence:
    """The evidence after moving a fitted pose back to `start` along its first `free` motions."""
    pairing, shape = evidence.pairing, evidence.shape
    if not free:
        return evidence
    pose = evidence.pose
    # The free motions are only estimates, so a long way back leaves a misfit to remove.
    for is_last in (False, False, True):
        back = motion_between(pose, start, shape.pivot, shape.lever)[: len(shape.motions)]
        amounts = np.linalg.solve(shape.motions.T, back)[:free]
        pose = screw((amounts @ shape.motions[:free])[None], shape.pivot, shape.lever)[0] @ pose
        pose = pose if is_last else fit_closely(pairing, pose[None], _HOLDING)[0]
    return measure(pairing, pose) or replace(evidence, pose=pose)


def fit_points(
    pairing: Pairing, pose: Floats, *, rounds: int = _ROUNDS, is_free: bool = False
) -> Fit:
    """Fit points of the smaller surface to all those of the larger, as tightly as noise allows.

    A scan is always fitted to a model, whose hidden faces would pull on the scan in front of them.
    """
    damping = _HOLDING if is_free else DAMPING
    widest = pairing.unit if pairing.model is None else 2 * pairing.leeway
    if pairing.is_model_small:
        return _scan_on_model(pairing, pose, rounds, damping, widest)
    index = pairing.large.original_index(pairing.large_level(pairing.fine_level))
    sampled = pairing.small.original_points(_POINTS)
    points = rows_of(sampled, np.flatnonzero(np.diff(sampled.indices, prepend=-1)))
    texture = photometry(pairing, pairing.fine_level, _POINTS)
    step = partial(icp, scales=pairing.scales, damping=damping, photometry=texture)
    return _tightly(pose, points, index, step, rounds, pairing.unit, widest)


def _scan_on_model(
    pairing: Pairing, pose: Floats, rounds: int, damping: float, widest: float
) -> Fit:
    model, scale, back = pairing.whole, scale_of(pose), inverted(pose)
    index = model.features.original_index(pairing.fine_level)
    samples = pairing.scan.space.original.samples
    points = samples_around(model, pairing.scan, samples, pose)
    points = rows_of(points, slice(None, None, 1 + len(points.points) // _AROUND))
    is_near = np.abs(contacts(back, points, index, NO_FREE_SPACE, np.inf).heights) < widest / scale
    is_near &= samples.areas[points.indices] > 0
    kept = np.flatnonzero(is_near & ~Background.of(pairing.scan).holds(points, model.width * scale))
    if not len(kept):
        return Fit(pose, np.empty((0, 3)), np.empty((0, 3)), np.empty(0))
    points = rows_of(points, kept[:: 1 + len(kept) // _POINTS])
    scales = pairing.scales and (1 / pairing.scales[1], 1 / pairing.scales[0])
    step = partial(icp, scales=scales, damping=damping)
    found = _tightly(back, points, index, step, rounds, pairing.unit / scale, widest / scale)
    pose = inverted(found.pose) if rounds else pose
    normals = normalised(found.normals @ pose[:3, :3].T)
    return Fit(pose, apply(pose, found.points), normals, -scale_of(pose) * found.heights)


def _tightly(
    pose: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    step: Callable[[Floats, SamplePoints, SurfaceIndex, Floats], Floats],
    rounds: int,
    unit: float,
    widest: float,
) -> Fit:
    """ICP whose reach follows the median height. Lengths are in the index's units.

    `schedules.fit_closely` stops at the spacing of its cells. This goes down to the noise.
    """
    reach = np.inf
    for rounds_left in range(rounds, -1, -1):
        found = contacts(pose, points, index, NO_FREE_SPACE, np.inf)
        gaps = np.abs(found.heights[np.abs(found.heights) < min(widest, max(reach, unit))])
        if not len(gaps):
            break
        least = _FIRST_REACH if rounds and rounds_left == rounds else 1e-6
        before, reach = reach, min(max(REACH * middle(gaps), least * unit), widest)
        if not rounds_left or reach > _SETTLED * before:
            break
        pose = step(pose[None], points, index, np.full(2, reach))[0]
    near = np.flatnonzero(np.abs(found.heights) <= min(reach, widest))
    points, theirs = rows_of(points, near), index.samples.normals.take(found.nearest[near], axis=0)
    normals = normalised(points.normals @ (pose[:3, :3].T / scale_of(pose)) + theirs)
    return Fit(pose, apply(pose, points.points), normals, found.heights[near].astype(float))
