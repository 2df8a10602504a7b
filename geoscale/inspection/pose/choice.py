"""The pose under which a part is judged, with the tolerance as one more kind of evidence.

A part must not fail because a mark that is too fine for registration lies on the wrong side.
Nor need it be refused where several poses fit, since the verdict is the same under each.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from geoscale._tables import some
from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.verdict.decision import CONCEIVABLE, Hypothesis, Kind, decide
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS
from geoscale.inspection.deviations.gaps import share_of_view
from geoscale.inspection.deviations.judgement import SurfaceVerdict, judge
from geoscale.inspection.deviations.limits import SurfaceLimits
from geoscale.inspection.deviations.sides import SidedPoints
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.pose.best_fit import (
    best_fit,
    fitting_points,
    shifted_onto,
    with_sides_checked,
)
from geoscale.inspection.pose.hiding import hides
from geoscale.inspection.pose.placing import RoughPoses
from geoscale.units import UnitFactor

#: A fit's least reach, in tolerances, that leaves every defect out.
_NARROW = 0.5
#: The reach, in tolerances, that shares an error of size between two sides. Such a fit is stable
#: up to a reach of √5 times that error.
_WIDE = 3.0
#: The log-odds against every pose, for `decide`. The user says that the scan is of this part, so a
#: pose that is merely conceivable will do, once no search has found a better one.
_NONE_RIGHT = CONCEIVABLE - TRUSTED_LOG_ODDS
#: The most of a scan that may fail, as a share, under a pose that the verifier doubts.
_MOST_FAILING = 0.01
#: The share of the model's outline that such a scan must fill.
_NEARLY_ALL = 0.95
#: The same if no point fails.
_MOST = 0.75
#: The least share of the model that such a scan shows.
_LEAST_SEEN = 0.2
#: A failing point weighs as much as this many cells, since noise and strays never fail.
_FAILING_WEIGHT = 4.0
#: Poses are screened on this many of the points that fail, and as many of the others.
_SCREENED = 100
#: A pose is worth a verdict if it leaves less than this share of the failing points out.
_STILL_FAILING = 0.6
#: It must not put more than this further share of all the points out.
_SLACK = 0.02
#: The most rivals that are fitted.
_MOST_RIVALS = 4
#: The most times that a better pose is compared with rivals of its own.
_ROUNDS = 3


class Aligned(NamedTuple):
    """The pose that was chosen, with the verdict on the surface under it."""

    found: SurfaceVerdict
    scan: SidedPoints  #: in its own frame, with the sensor or normals that proved right
    rough: RoughPoses  #: from which it came


class _PoseTrial(NamedTuple):
    """What is the same under every pose that is tried."""

    scan: SidedPoints
    fitting: SidedPoints
    model: Nominal
    limits: SurfaceLimits
    fixture: bool

    def judged(self, pose: Floats) -> SurfaceVerdict | None:
        return judge(self.scan, pose, self.model, self.limits, self.fixture)


def chosen(
    scan: SidedPoints,
    searches: Iterable[RoughPoses],
    model: Nominal,
    limits_for: Callable[[UnitFactor], SurfaceLimits],
    fixture: bool,
) -> Aligned | str:
    """The verdict under the first pose that is sure; or why the scan does not lie on the model.

    A part that is far out of shape fails only after every search.
    """
    doubted = list[Hypothesis[Aligned]]()
    whole_views = list[Aligned]()
    reasons = []
    for rough in searches:
        poses, limits = rough.poses, limits_for(rough.units)
        if not rough.is_given:
            reasons.append(rough.doubt or "too few of its points lie on it")
        if not len(poses):
            continue
        sided, pose = with_sides_checked(scan, poses[0], model, _NARROW * limits.tolerance)
        trial = _PoseTrial(sided, fitting_points(sided, pose, model), model, limits, fixture)
        if (found := trial.judged(pose)) is None:
            continue
        trial = trial._replace(fitting=_off_tables(trial.fitting, found))
        # A rival's offset from the first pose is known better than the rival itself.
        rivals = poses[1:] @ np.linalg.inv(poses[0]) @ found.pose
        aligned = Aligned(_improved(found, rivals, trial, rough.is_given), sided, rough)
        is_whole_view = rough.doubt is not None and _is_whole_view(aligned.found)
        if rough.doubt is None or (is_whole_view and not aligned.found.regions):
            return aligned
        whole_views += [aligned] * is_whole_view
        if aligned.found.pierced or (alone := rough.verified(aligned.found.pose)) is None:
            continue
        # Its rivals have been compared on the tolerance, and any that are left give one verdict.
        hypothesis = Hypothesis(aligned, alone.log_odds)
        if decide([hypothesis]).is_trusted or (rough.is_given and not is_contradicted(alone)):
            return aligned
        doubted.append(hypothesis)
    if whole_views:
        return min(whole_views, key=lambda each: len(each.found.failing))
    best = max(doubted, key=lambda each: each.log_odds, default=None)
    return best.evidence if best and decide([best], chance=_NONE_RIGHT).is_trusted else reasons[0]


def _off_tables(scan: SidedPoints, found: SurfaceVerdict) -> SidedPoints:
    """A table's points beside a wall pull on it, which matters if few points lie on that wall."""
    for table in found.tables:
        scan = scan.rows(~table.holds(scan.placed(found.pose).points))
    return scan


def _is_whole_view(found: SurfaceVerdict) -> bool:
    """Whether nearly all of a scan is within its limits, and it fills the model's outline.

    The verifier knows nothing of the tolerance, and doubts a flat part that is seen face on. But
    its verdict is the same under every pose that fits so closely.
    """
    is_within = len(found.failing) < _MOST_FAILING * int(np.count_nonzero(~found.ignored))
    least = _NEARLY_ALL if found.regions else _MOST
    return is_within and found.coverage > _LEAST_SEEN and share_of_view(found) > least


def _marks(rivals: Sequence[SurfaceVerdict]) -> list[Marks]:
    """On the scan's points: those that fail conflict, and those that are set aside say nothing."""
    marks = []
    for each in rivals:
        fails = np.zeros(len(each.points), bool)
        fails[each.failing] = True
        marks.append(Marks(1.0 * ~(fails | each.ignored), _FAILING_WEIGHT * fails))
    return marks


def _improved(
    best: SurfaceVerdict, rivals: Floats, trial: _PoseTrial, is_given: bool
) -> SurfaceVerdict:
    """The same, unless another pose refutes it on the points that fail.

    A pose that was given does not give way to one that only hides the fault.
    """
    tolerance = trial.limits.tolerance
    for _ in range(_ROUNDS):
        if not (start := best).regions:
            break
        others = np.concatenate([rivals, trial.model.near_misses @ start.pose])
        for pose in _promising_poses(start, others, trial):
            other = trial.judged(pose)
            if other is not None and not (is_given and hides(other, best.pose, tolerance)):
                best = _unless_refuted(best, other)
            if not best.regions:
                break
        if best is start:
            break
    if (
        best.regions
        and abs(best.regions[0].peak) < _WIDE * np.abs(trial.limits.bounds).min(0).max()
    ):
        wide = best_fit(trial.fitting, best.pose, trial.model, _WIDE * tolerance, trial.limits)
        other = trial.judged(wide)
        return best if other is None or other.regions else other
    return best


def _unless_refuted(known: SurfaceVerdict, other: SurfaceVerdict) -> SurfaceVerdict:
    """Registration cannot tell the two apart, so they start even."""
    ranking = decide((Hypothesis(each, 0.0) for each in (known, other)), Kind(_marks))
    return ranking.best.evidence if ranking.hypotheses[1].refuted else known


def _promising_poses(found: SurfaceVerdict, rivals: Floats, trial: _PoseTrial) -> list[Floats]:
    """The fitted poses, among rivals (k, 4, 4) and the pose itself, that fit most failing points.

    That pose is first shifted to suit those points, which may be all that holds it along some way.
    """
    model, tolerance = trial.model, trial.limits.tolerance
    rows = found.failing
    # No pose lays a table on the model.
    for table in found.pierced:
        is_off = np.abs(table.heights(found.points[rows])) > table.plane.thickness
        rows = rows[is_off] if is_off.any() else rows
    rows = some(rows, _SCREENED)
    failing = trial.scan.rows(rows)

    def shares_off(poses: Floats, scan: SidedPoints, least: float) -> Floats:
        shares = np.empty(len(poses))
        for number, pose in enumerate(poses):
            footings = scan.placed(pose).footings(model)
            middles, halves = trial.limits.zones(footings.facets)
            shares[number] = np.mean(np.abs(footings.distances - middles) > halves.clip(least))
        return shares

    # A rival is not yet fitted, so it need only halve the failing points' distances.
    least = float(np.median(np.abs(found.footings.distances[rows]))) / 2
    shares = shares_off(rivals, failing, least)
    rivals, shares = rivals[shares < _STILL_FAILING], shares[shares < _STILL_FAILING]
    costs = shares + shares_off(rivals, trial.fitting.rows(slice(_SCREENED)), least)
    starts = [*rivals[np.argsort(costs, kind="stable")[:_MOST_RIVALS]]]
    starts.append(shifted_onto(failing, found.pose, model))
    both = trial.fitting.joined(failing)
    fitted = np.array([best_fit(both, start, model, _NARROW * tolerance) for start in starts])
    shares = shares_off(np.array([*fitted, found.pose]), trial.fitting, 0.0)
    is_kept = shares[:-1] < shares[-1] + _SLACK
    is_kept &= shares_off(fitted, failing, 0.0) < _STILL_FAILING
    return list(fitted[is_kept][np.argsort(shares[:-1][is_kept], kind="stable")])
