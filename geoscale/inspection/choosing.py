"""Choosing the pose under which a part is judged.

A part must not fail because a mark that is too fine for registration lies on the wrong side.
Nor need it be refused where several poses fit, since the verdict is the same under each.
"""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.inspection.best_fit import best_fit, fitting_points, shifted_onto, some
from geoscale.inspection.judgement import Judgement, judge
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.placing import Placement
from geoscale.surface.transforms import apply

#: A fit's least reach, in tolerances: to leave every defect out; and to share an error of size
#: between two sides, which is stable up to a reach of √5 times that error.
_NARROW, _WIDE = 0.5, 3.0
#: Points lie on the model within this share of its width, or within the tolerance.
_LYING_ON = 0.01
#: Under a pose that the verifier does not trust, this share of a scan must lie on the model. If the
#: pose was not given, it must cover this share: a scan that wrong units have shrunk covers less.
_MOSTLY, _LEAST_COVERED = 0.8, 0.15
#: Poses are screened on this many of the points that fail, and as many of the others.
_SCREENED = 100
#: A pose is worth a verdict if it leaves less than this share of the failing points out.
_MENDED = 0.6
#: The most rivals that are fitted, and the most times that a better pose meets its own.
_MOST, _ROUNDS = 4, 3


def judged(
    points: Floats, placement: Placement, model: Nominal, tolerance: float, fixture: bool
) -> Judgement | None:
    """None if the scan does not lie on the model."""
    if not len(poses := placement.poses):
        return None
    fitting = fitting_points(points, poses[0], model)
    pose = best_fit(fitting, poses[0], model, _NARROW * tolerance)
    best = judge(points, pose, model, tolerance, fixture)
    if best is None:
        return None
    # A rival's offset from the first pose is known better than the rival itself.
    motions = poses[1:] @ np.linalg.inv(poses[0])
    for _ in range(_ROUNDS):
        if not (start := best).regions:
            break
        rivals = np.concatenate([motions @ pose, near_symmetries(model.whole) @ start.pose])
        for each in _mending_poses(start, rivals, points[start.failing], fitting, tolerance):
            other = judge(points, each, model, tolerance, fixture)
            if other is not None and len(other.failing) < _MENDED * len(best.failing):
                best = other
            if not best.regions:
                break
        if best is start:
            break
    if best.regions and abs(best.regions[0].peak) < _WIDE * tolerance:
        centred = best_fit(fitting, best.pose, model, _WIDE * tolerance)
        other = judge(points, centred, model, tolerance, fixture)
        best = best if other is None or other.regions else other
    if placement.doubt is None and not placement.is_given:
        return best
    is_on = np.abs(best.feet.distances[~best.ignored]) < max(_LYING_ON * model.width, tolerance)
    if placement.is_given:
        return best if is_on.mean() > _MOSTLY else None
    is_most = is_on.sum() > _MOSTLY * (len(points) - best.on_tables)
    return best if is_most and best.coverage > _LEAST_COVERED else None


def _mending_poses(
    found: Judgement, rivals: Floats, failing: Floats, fitting: Floats, tolerance: float
) -> list[Floats]:
    """The fitted poses, among rivals (k, 4, 4) and the pose itself, that mend most failing points.

    That pose is first shifted to suit those points. They may be all that holds it along some way,
    or the rim of a thin wall whose front has been laid on the model's back.
    """
    pose, model, failing = found.pose, found.model, some(failing, _SCREENED)

    def shares_off(poses: Floats, points: Floats, limit: float) -> Floats:
        placed = points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        distances = model.feet(placed.reshape(-1, 3)).distances.reshape(len(poses), len(points))
        return np.mean(np.abs(distances) > limit, axis=1)

    # A rival is not yet fitted, so it need only halve the failing points' distances.
    gaps = np.abs(model.feet(apply(pose, failing)).distances)
    limit = max(tolerance, np.median(gaps) / 2)
    unmended = shares_off(rivals, failing, limit)
    rivals, unmended = rivals[unmended < _MENDED], unmended[unmended < _MENDED]
    costs = unmended + shares_off(rivals, fitting[:_SCREENED], limit)
    starts = [*rivals[np.argsort(costs, kind="stable")[:_MOST]], shifted_onto(failing, pose, model)]
    points = np.vstack([fitting, failing])
    fitted = np.array([best_fit(points, start, model, _NARROW * tolerance) for start in starts])
    return list(fitted[shares_off(fitted, failing, tolerance) < _MENDED])
