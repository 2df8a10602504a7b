"""Deciding between the poses of whole models that explain one part of a scan."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.residuals import refutations
from geoscale.alignment.icp.schedules import ROUGH, fit, fit_closely, rough_scores
from geoscale.alignment.models.equal_poses import best_of_equals, symmetries_by_equality
from geoscale.alignment.poses import are_equal, different, screw
from geoscale.alignment.sliding import FIRM
from geoscale.alignment.verdict.ranking import Hypothesis, Ranking
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS

#: A pose with these log-odds may yet be trusted, once the best of its equals is found.
CONCEIVABLE = -4.0
#: The most poses that are compared, and the most near symmetries that are tried.
_MOST_COMPARED, _TURNED = 6, 4
#: A rival whose log-odds are this far below the best pose's needs no refuting.
_FAR_BEHIND = 8.0
#: A pose is slid by this share of the smaller surface's size, and fitted with this damping.
_SLIDE, _HOLDING = 0.1, 0.1
#: A motion is one of the model's own if it gives an equal pose after this share of the size.
_FAR = 0.3


def decided_on_models(hypotheses: Iterable[Hypothesis]) -> Ranking:
    """The winner among some poses, with each serious rival either refuted or tied with it."""
    ranked = _sorted(hypotheses)
    if not ranked or ranked[0].log_odds < CONCEIVABLE:
        return Ranking(tuple(ranked))
    ranked = _sorted([*ranked, *_turned(ranked[0].evidence)])
    least = max(CONCEIVABLE, min(ranked[0].log_odds - _FAR_BEHIND, TRUSTED_LOG_ODDS - 2))
    count = min(sum(each.log_odds >= least for each in ranked), _MOST_COMPARED)
    serious = _sorted(map(_settled, ranked[:count]))
    if len(serious) > 1:
        beats = refutations([each.evidence for each in serious])
        winner = int(np.argmin(beats.sum(axis=0) + len(serious) * _unlikely(serious)))
        close = _close_to(serious[winner])
        others = [
            replace(each, refuted=bool(lost), tied=not lost and each.log_odds > close)
            for each, lost in zip(serious, beats[winner], strict=True)
            if each is not serious[winner]
        ]
        serious = [serious[winner], *sorted(others, key=lambda each: each.refuted)]
    best = replace(serious[0], free_motions=open_motions(serious[0].evidence))
    return Ranking((best, *serious[1:], *ranked[count:]))


def open_motions(evidence: Evidence) -> Floats:
    """The weakest motions that change the answer, and that not even the outline resists."""
    shape = evidence.shape
    weak = np.flatnonzero(shape.stiffness[:3] < FIRM)
    is_open = [each for each in weak if _slides(evidence, shape.motions[each])]
    return shape.motions[is_open]


def _slides(evidence: Evidence, motion: Floats) -> bool:
    pairing, shape = evidence.pairing, evidence.shape
    steps = pairing.size * np.outer((_SLIDE, -_SLIDE, _FAR), motion)
    poses = screw(steps, shape.pivot, shape.lever) @ evidence.pose
    *slid, far = fit_closely(pairing, poses, _HOLDING)
    if are_equal(pairing, evidence.pose, far):
        return False
    away = (pose for pose in slid if not are_equal(pairing, evidence.pose, pose))
    least = _close_to(Hypothesis.of(evidence))
    rivals = [
        each
        for pose in away
        if (each := measure(pairing, pose)) and Hypothesis.of(each).log_odds > least
    ]
    return bool(rivals) and not refutations([evidence, *rivals])[0, 1:].all()


def _close_to(best: Hypothesis) -> float:
    """The least log-odds of a rival that must be refuted. A weaker one only takes its share."""
    return min(best.log_odds - 2, TRUSTED_LOG_ODDS)


def _unlikely(hypotheses: list[Hypothesis]) -> Floats:
    """A pose that explains more does not take the lead unless the verifier would have it."""
    least = min(hypotheses[0].log_odds, 0.0)
    return np.array([each.log_odds < least for each in hypotheses])


def _sorted(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Best first, and only the best of those that are one answer."""
    kept = list[Hypothesis]()
    for each in sorted(hypotheses, key=lambda each: -each.log_odds):
        ours = each.evidence
        theirs = [
            other.evidence for other in kept if other.evidence.pairing.model is ours.pairing.model
        ]
        poses = (ours.pairing.converted(other.transform) for other in theirs)
        if not any(are_equal(ours.pairing, pose, ours.pose) for pose in poses):
            kept.append(each)
    return kept


def _settled(hypothesis: Hypothesis) -> Hypothesis:
    evidence = hypothesis.evidence
    return evidence.pairing.scan.cached(
        ("settled", evidence), lambda: Hypothesis.of(best_of_equals(evidence))
    )


def _turned(evidence: Evidence) -> list[Hypothesis]:
    """The model's near symmetries that give another answer, if they fit."""
    pairing = evidence.pairing
    motions = symmetries_by_equality(pairing)[1]
    if not len(motions):
        return []
    poses = fit(
        pairing, pairing.scan_from_model(pairing.scan_from_model(evidence.pose) @ motions), ROUGH
    )
    poses = poses[np.argsort(-rough_scores(pairing, poses, ROUGH), kind="stable")]
    poses = fit_closely(pairing, poses[different(pairing, poses, _TURNED)])
    return [Hypothesis.of(each) for pose in poses if (each := measure(pairing, pose))]
