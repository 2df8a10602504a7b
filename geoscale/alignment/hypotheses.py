"""From the poses of two surfaces to hypotheses: fitted, measured, verified, and each only once."""

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.icp.schedules import fit_closely
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import SAME, different, distinct
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.decision import Hypothesis, Ranking, decide
from geoscale.surface.transforms import mirrors


def verified(evidence: Evidence) -> Hypothesis[Evidence]:
    log_odds = verifier.fitted().of_surfaces(evidence.measurements).right.on(evidence.measurements)
    return Hypothesis(evidence, log_odds, evidence.free_motions, is_decoy=mirrors(evidence.pose))


def is_contradicted(hypothesis: Hypothesis[Evidence]) -> bool:
    """Whether the scans conflict under it, as opposed to merely proving too little."""
    if hypothesis.support >= 1:
        return False
    measurements = hypothesis.evidence.measurements
    return verifier.fitted().of_surfaces(measurements).agreeing.on(measurements) < 0


def hypotheses_at(pairing: Pairing, poses: Floats) -> list[Hypothesis[Evidence]]:
    """Those of some fitted poses under which the surfaces touch."""
    _ = len(poses) and pairing.planes  # worked out before the threads share them
    measured = parallel_map(lambda pose: measure(pairing, pose), poses)
    return [verified(each) for each in measured if each]


def with_poses(ranking: Ranking[Evidence], pairing: Pairing, poses: Floats) -> Ranking[Evidence]:
    """The ranking after fitting and verifying further poses, which are nearly fitted."""
    if not len(poses):
        return ranking
    poses = _unknown(ranking, pairing, fit_closely(pairing, _unknown(ranking, pairing, poses)))
    joined = [*ranking.hypotheses, *hypotheses_at(pairing, poses)]
    if not joined:
        return ranking
    joined.sort(key=lambda each: -each.log_odds)
    frame = joined[0].evidence.pairing
    stacked = frame.converted(np.array([each.evidence.transform for each in joined]))
    kept = distinct(frame.small, stacked, SAME)
    return decide(joined[index] for index in kept[different(frame, stacked[kept])])


def _unknown(ranking: Ranking[Evidence], pairing: Pairing, poses: Floats) -> Floats:
    """Without the poses that repeat each other, or one that this pairing has verified."""
    known = [each.evidence.pose for each in ranking.hypotheses if each.evidence.pairing == pairing]
    kept = distinct(pairing.small, np.array([*known, *poses]).reshape(-1, 4, 4), SAME / 5)
    return poses[kept[kept >= len(known)] - len(known)]
