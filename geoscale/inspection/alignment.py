"""The pose under which a part is judged, with the tolerance as one more kind of evidence.

A part must not fail because a mark that is too fine for registration lies on the wrong side.
Nor need it be refused where several poses fit, since the verdict is the same under each.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from geoscale._tables import some
from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.verdict.decision import CONCEIVABLE, Hypothesis, Kind, decide
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS
from geoscale.inspection.best_fit import best_fit, fitting_points, shifted_onto
from geoscale.inspection.judgement import Judgement, judge
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.placing import Placement
from geoscale.surface.transforms import apply

#: A fit's least reach, in tolerances: to leave every defect out; and to share an error of size
#: between two sides, which is stable up to a reach of √5 times that error.
_NARROW, _WIDE = 0.5, 3.0
#: The log-odds against every pose, for `decide`. The user says that the scan is of this part, so a
#: pose that is merely conceivable will do, once no search has found a better one.
_TOLD = CONCEIVABLE - TRUSTED_LOG_ODDS
#: A failing point weighs as much as this many cells, since noise and strays never fail.
_FAILING_WEIGHT = 4.0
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

    doubted, reasons = list[Hypothesis[Judgement]](), []
    for placement in placements:
        poses = placement.poses
        if not placement.is_given:
            reasons.append(placement.doubt or "too few of its points lie on it")
        if not len(poses):
            continue
        fitting = fitting_points(points, poses[0], model)
        if (found := under(best_fit(fitting, poses[0], model, _NARROW * tolerance))) is None:
            continue
        # A rival's offset from the first pose is known better than the rival itself.
        rivals = poses[1:] @ np.linalg.inv(poses[0]) @ found.pose
        found = _mended(found, rivals, under, points, fitting, tolerance)
        if placement.doubt is None:
            return found
        if (alone := placement.verified(found.pose)) is None:
            continue
        # Its rivals have been compared on the tolerance, and any that are left give one verdict.
        hypothesis = Hypothesis(found, alone.log_odds)
        if decide([hypothesis]).is_trusted or (placement.is_given and not is_contradicted(alone)):
            return found
        doubted.append(hypothesis)
    best = max(doubted, key=lambda each: each.log_odds, default=None)
    return best.evidence if best and decide([best], chance=_TOLD).is_trusted else reasons[0]


def _marks(rivals: Sequence[Judgement]) -> list[Marks]:
    """On the scan's points: those that fail conflict, and those that are set aside say nothing."""
    marks = []
    for each in rivals:
        fails = np.zeros(len(each.points), bool)
        fails[each.failing] = True
        marks.append(Marks(1.0 * ~(fails | each.ignored), _FAILING_WEIGHT * fails))
    return marks


def _mended(
    best: Judgement,
    rivals: Floats,
    under: Callable[[Floats], Judgement | None],
    points: Floats,
    fitting: Floats,
    tolerance: float,
) -> Judgement:
    """The same, unless another pose refutes it on the points that fail."""
    for _ in range(_ROUNDS):
        if not (start := best).regions:
            break
        others = np.concatenate([rivals, start.model.near_misses @ start.pose])
        for pose in _mending_poses(start, others, points[start.failing], fitting, tolerance):
            best = _unless_refuted(best, under(pose))
            if not best.regions:
                break
        if best is start:
            break
    if best.regions and abs(best.regions[0].peak) < _WIDE * tolerance:
        other = under(best_fit(fitting, best.pose, best.model, _WIDE * tolerance))
        return best if other is None or other.regions else other
    return best


def _unless_refuted(known: Judgement, other: Judgement | None) -> Judgement:
    """Registration cannot tell the two apart, so they start even."""
    if other is None:
        return known
    ranking = decide((Hypothesis(each, 0.0) for each in (known, other)), Kind(_marks))
    return ranking.best.evidence if ranking.hypotheses[1].refuted else known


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
