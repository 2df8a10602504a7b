"""The verdict on a pose that came from somewhere else."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from geoscale._threads import serial_blas
from geoscale._types import Floats
from geoscale.alignment.challenge import MODELS, challenged, kind_of
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.hypotheses import verified
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import SAME, are_equal, displacement
from geoscale.alignment.search import search_poses
from geoscale.alignment.verdict.comparator import refutes
from geoscale.alignment.verdict.decision import Ranking
from geoscale.features.described import Matchable
from geoscale.features.preview import preview
from geoscale.registration.by_texture import searched_by_texture
from geoscale.registration.last_fit import Fitted
from geoscale.registration.reasons import why_refused
from geoscale.registration.result import (
    Candidate,
    Registration,
    accepted,
    candidates_of,
    in_targets_unit,
    previews_of,
)
from geoscale.registration.steps import checked_pose, paired, ranked_near
from geoscale.units import length_text

#: A pose is the one that ICP settles into if the two are within this many fine cells.
_WITHIN = 1.5


@serial_blas()
def verify(
    source: Matchable,
    target: Matchable,
    pose: ArrayLike,
    *,
    factor: float | None = None,
    scale: bool = False,
) -> Registration:
    """Give `register`'s verdict on a target-from-source pose from anywhere, without moving it.

    The pose is trusted if ICP would hardly change it, the evidence supports it, and the search
    finds no rival to it.

    Parameters
    ----------
    source, target : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
    pose : (4, 4)
        Maps source points onto the target.
    factor : float, optional
        As in `register`.
    scale : bool
        The pose is a similarity whose scale was estimated too.

    Returns
    -------
    Registration
        Its first candidate is `pose`, whether it is trusted or not.

    Examples
    --------
    >>> from geoscale.synthetic import boulder, turntable
    >>> first, second = turntable(boulder(), degrees=(0, 40))
    >>> truth = np.linalg.inv(second.pose) @ first.pose
    >>> bool(verify(first, second, truth)), bool(verify(first, second, np.eye(4)))
    (True, False)
    """
    pairing = paired(source, target, factor, scale)
    return in_targets_unit(_verified(pairing, checked_pose(pose, "pose", pairing)), pairing)


def _verified(pairing: Pairing, given: Floats) -> Registration:
    near = ranked_near(pairing, given)
    if not near.hypotheses:
        unmet = Candidate(given, 0.0, 0.0, 0.0)
        scans = preview(pairing.source), preview(pairing.target)
        return Registration("the scans do not meet under the pose", (unmet,), None, scans)
    fitted = near.best.evidence
    unmoved = measure(fitted.pairing, fitted.pairing.converted(given))
    if (
        unmoved is None
        or _apart(fitted, given) * fitted.pairing.size > _WITHIN * fitted.pairing.leeway
    ):
        return _misplaced(near, unmoved, given)
    known = None if fitted.is_held_by_texture else near
    ranking = searched_by_texture(pairing, challenged(search_poses(pairing, known=known)), near)
    same = [_is_same(each.evidence, unmoved) for each in ranking.hypotheses]
    if ranking.is_trusted and same[0]:
        own = replace(
            ranking, hypotheses=(replace(ranking.best, evidence=unmoved), *ranking.hypotheses[1:])
        )
        fit = fit_points(unmoved.pairing, unmoved.pose, rounds=0)
        return accepted(own, Fitted.of(unmoved.pairing, fit))
    reason = "another pose fits better" if ranking.is_trusted else why_refused(ranking)
    first = candidates_of(Ranking((replace(near.best, evidence=unmoved),)))[0]
    first = replace(first, confidence=float(ranking.confidences @ same))
    others = (
        each for each, is_same in zip(candidates_of(ranking), same, strict=False) if not is_same
    )
    return Registration(reason, (first, *others), None, previews_of(near))


def _is_same(found: Evidence, given: Evidence) -> bool:
    """An equal pose of a model is the same answer, unless the scan shows that it is not."""
    if _apart(found, given.transform) <= SAME:
        return True
    if {kind_of(found.pairing), kind_of(given.pairing)} != {MODELS}:
        return False
    is_equal = are_equal(found.pairing, found.pose, found.pairing.converted(given.transform))
    return is_equal and not refutes(*MODELS.marks([found, given]))


def _apart(evidence: Evidence, target_from_source: Floats) -> float:
    pairing = evidence.pairing
    return float(displacement(pairing.small, evidence.pose, pairing.converted(target_from_source)))


def _misplaced(near: Ranking[Evidence], unmoved: Evidence | None, given: Floats) -> Registration:
    """The refusal of a pose that ICP moves away from."""
    fitted, first = near.best.evidence, Candidate(given, 0.0, 0.0, 0.0)
    if unmoved is not None:
        first = candidates_of(Ranking((replace(verified(unmoved), log_odds=-np.inf),)))[0]
    away = _apart(fitted, given) * fitted.pairing.size
    away /= fitted.pairing.scale if fitted.pairing.swapped else 1.0
    distance = length_text(away, fitted.pairing.target.surface.unit, "target")
    reason = f"no pose fits there: ICP would move the scan by {distance}"
    return Registration(reason, (first, *candidates_of(near)), None, previews_of(near))
