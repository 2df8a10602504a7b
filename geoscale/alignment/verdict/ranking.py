"""The ranked hypotheses, and the probability that each is right."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from geoscale._compiled import lazy
from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.icp.schedules import fit_closely
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import SAME, different, distinct
from geoscale.alignment.verdict import verifier


@dataclass(frozen=True, eq=False)
class Hypothesis:
    evidence: Evidence
    #: The verifier's: that this pose is right, against that none is. Rivals do not enter into it.
    log_odds: float
    free_motions: Floats  #: the first rows of its shape's `motions`
    refuted: bool = False  #: by a rival, on the points where the two differ
    tied: bool = False  #: with the best one, which it could not be told from

    @classmethod
    def of(cls, evidence: Evidence) -> "Hypothesis":
        """A model's outline may fix what the shape leaves free, which only a trial can show."""
        free = evidence.shape.free_motions()[: None if evidence.pairing.model is None else 0]
        return cls(evidence, verifier.log_odds(evidence.measurements), free)

    @property
    def support(self) -> float:
        """1 or more is enough, if there is no rival. A pose that is free to move has none."""
        return 0.0 if self.is_free else verifier.support(self.log_odds)

    @property
    def is_contradicted(self) -> bool:
        """Whether the scans conflict under it, as opposed to merely proving too little."""
        return self.support < 1 and verifier.is_contradicted(self.evidence.measurements)

    @property
    def is_free(self) -> bool:
        return len(self.free_motions) > 0


@dataclass(frozen=True, eq=False)
class Ranking:
    hypotheses: tuple[Hypothesis, ...] = ()  #: distinct, best first

    def with_poses(self, pairing: Pairing, poses: Floats) -> "Ranking":
        """The ranking after fitting and verifying further poses, which are nearly fitted."""
        if not len(poses):
            return self
        poses = self._unknown(pairing, fit_closely(pairing, self._unknown(pairing, poses)))
        _ = len(poses) and pairing.planes  # worked out before the threads share them
        measured = parallel_map(lambda pose: measure(pairing, pose), poses)
        joined = [*self.hypotheses, *(Hypothesis.of(each) for each in measured if each)]
        if not joined:
            return self
        joined.sort(key=lambda each: -each.log_odds)
        frame = joined[0].evidence.pairing
        stacked = frame.converted(np.array([each.evidence.transform for each in joined]))
        kept = distinct(frame.small, stacked, SAME)
        return Ranking(tuple(joined[index] for index in kept[different(frame, stacked[kept])]))

    def _unknown(self, pairing: Pairing, poses: Floats) -> Floats:
        """Without the poses that repeat each other, or one that this pairing has verified."""
        known = [each.evidence.pose for each in self.hypotheses if each.evidence.pairing == pairing]
        kept = distinct(pairing.small, np.array([*known, *poses]).reshape(-1, 4, 4), SAME / 5)
        return poses[kept[kept >= len(known)] - len(known)]

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]

    @lazy
    def confidences(self) -> Floats:
        """At most one hypothesis is right, so each takes from the others' probability."""
        if not self.hypotheses:
            return np.empty(0)
        odds = [
            -np.inf if each.refuted else (self.best if each.tied else each).log_odds
            for each in self.hypotheses
        ]
        # A pose that is free to move is as likely as any other along that motion.
        elsewhere = max(self.best.log_odds + 2.0, 0.0) if self.best.is_free else 0.0
        return softmax([*odds, elsewhere])[:-1]

    @property
    def confidence(self) -> float:
        return float(self.confidences[0]) if self.hypotheses else 0.0

    @property
    def is_trusted(self) -> bool:
        return self.confidence >= verifier.TRUSTED

    @property
    def is_ambiguous(self) -> bool:
        """Whether the best pose would be trusted, but for a rival or a free motion."""
        return not self.is_trusted and self.best.log_odds >= verifier.TRUSTED_LOG_ODDS
