"""Choosing the pose under which a part is judged.

A part must not fail because a mark that is too fine for registration lies on the wrong side.
Nor need it be refused where several poses fit, since the verdict is the same under each.
"""

from collections.abc import Callable, Iterable

import numpy as np

from geoscale._tables import some
from geoscale._types import Floats
from geoscale.inspection.best_fit import best_fit, fitting_points, shifted_onto
from geoscale.inspection.judgement import Judgement, judge
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.placing import Placement
from geoscale.surface.transforms import apply

#: A fit's least reach, in tolerances: to leave every defect out; and to share an error of size
#: between two sides, which is stable up to a reach of √5 times that error.
_NARROW, _WIDE = 0.5, 3.0
#: Points lie on the model, or roughly so, within these shares of its width.
_NEAR, _ROUGHLY = 0.01, 0.03
#: Under a pose that the verifier does not trust, this share of a scan must lie on the model. With
#: the second, its rivals are worth a trial.
_MOSTLY, _HOPEFUL = 0.8, 0.6
#: It must also cover this share of the model. A scan that wrong units have shrunk covers less.
_LEAST_COVERED = 0.15
#: Poses are screened on this many of the points that fail, and as many of the others.
_SCREENED = 100
#: A pose is worth a verdict if it leaves less than this share of the failing points out.
_MENDED = 0.6
#: It must not put more than this further share of all the points out.
_SLACK = 0.02
#: The most rivals that are fitted, and the most times that a better pose meets its own.
_MOST, _ROUNDS = 4, 3


def chosen(
    points: Floats, placements: Iterable[Placement], model: Nominal, tolerance: float, fixture: bool
) -> Judgement | str:
    """The verdict under the first pose that is sure; or why the scan does not lie on the model.

    A part that is far out of shape fails only after every search.
    """

    def under(pose: Floats) -> Judgement | None:
        return judge(points, pose, model, tolerance, fixture)

    near, roughly = (max(share * model.width, tolerance) for share in (_NEAR, _ROUGHLY))
    reasons, rough = [], []
    for poses, standing, doubt in placements:
        if standing != "given":
            reasons.append(doubt or "too few of its points lie on it")
        if not len(poses):
            continue
        fitting = fitting_points(points, poses[0], model)
        if (found := under(best_fit(fitting, poses[0], model, _NARROW * tolerance))) is None:
            continue
        if standing == "trusted" or _share_within(found, roughly, standing) > _HOPEFUL:
            # A rival's offset from the first pose is known better than the rival itself.
            rivals = poses[1:] @ np.linalg.inv(poses[0]) @ found.pose
            found = _mended(found, rivals, under, points, fitting, tolerance)
        is_large = standing == "given" or found.coverage > _LEAST_COVERED
        if standing == "trusted" or (is_large and _share_within(found, near, standing) > _MOSTLY):
            return found
        if standing != "given":
            if (share := _share_within(found, roughly, standing)) <= _MOSTLY:
                reasons[-1] = f"only {share:.0%} of it lies on the model; is it of another part?"
            elif is_large:
                rough.append(found)
    return min(rough, key=lambda each: len(each.failing), default=reasons[0])


def _share_within(found: Judgement, distance: float, standing: str) -> float:
    """Clutter and fixtures count against a pose only if nothing else speaks for it."""
    counted = ~found.ignored
    for region in found.regions:
        counted[region.indices] = not region.may_be_fixture
    total = len(counted) - found.on_tables if standing == "doubted" else counted.sum()
    return np.count_nonzero(np.abs(found.feet.distances[counted]) < distance) / max(total, 1)


def _mended(
    best: Judgement,
    rivals: Floats,
    under: Callable[[Floats], Judgement | None],
    points: Floats,
    fitting: Floats,
    tolerance: float,
) -> Judgement:
    """The same, unless another pose leaves far fewer points out of tolerance."""
    for _ in range(_ROUNDS):
        if not (start := best).regions:
            break
        others = np.concatenate([rivals, start.model.near_misses @ start.pose])
        for pose in _mending_poses(start, others, points[start.failing], fitting, tolerance):
            if (other := under(pose)) and len(other.failing) < _MENDED * len(best.failing):
                best = other
            if not best.regions:
                break
        if best is start:
            break
    if best.regions and abs(best.regions[0].peak) < _WIDE * tolerance:
        other = under(best_fit(fitting, best.pose, best.model, _WIDE * tolerance))
        return best if other is None or other.regions else other
    return best


def _mending_poses(
    found: Judgement, rivals: Floats, failing: Floats, fitting: Floats, tolerance: float
) -> list[Floats]:
    """The fitted poses, among rivals (k, 4, 4) and the pose itself, that mend most failing points.

    That pose is first shifted to suit those points, which may be all that holds it along some way.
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
    shares = shares_off(np.array([*fitted, pose]), fitting, tolerance)
    is_kept = shares[:-1] < shares[-1] + _SLACK
    is_kept &= shares_off(fitted, failing, tolerance) < _MENDED
    return list(fitted[is_kept][np.argsort(shares[:-1][is_kept], kind="stable")])
