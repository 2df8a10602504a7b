"""The set of hypotheses that together explain a scene, with no part of it claimed twice."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans
from geoscale.alignment.challenge import WORTH_SETTLING, challenged_on_models
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.verdict.decision import Hypothesis, Ranking
from geoscale.queries.nearest import SamplePoints

#: Touching objects share a few cells. Beyond this share, two hypotheses are of one thing.
_SHARED = 0.3


class Choice(NamedTuple):
    """Each ranking holds the accounts of one thing. The best supported come first."""

    chosen: list[Ranking[Evidence]]
    doubtful: list[Ranking[Evidence]]  #: supported, but with a rival, a decoy or a free motion
    weak: list[Ranking[Evidence]]

    @property
    def explained(self) -> list[Evidence]:
        return [each.best.evidence for each in (*self.chosen, *self.doubtful)]


def claims(evidence: Evidence, points: SamplePoints) -> Booleans:
    """Which of the scene's points lie on a model."""
    return np.abs(evidence.pairing.on_model(evidence.pose, points).heights) < evidence.outline.reach


def unclaimed(explained: list[Evidence], points: SamplePoints) -> Booleans:
    free = np.ones(len(points.points), bool)
    for evidence in explained:
        free &= ~claims(evidence, points)
    return free


class Chooser:
    """Collects hypotheses, and decides anew only on the things that have gained one."""

    def __init__(self) -> None:
        self.hypotheses = list[Hypothesis[Evidence]]()
        self.choice = Choice([], [], [])
        self._decided: dict[frozenset[Hypothesis[Evidence]], Ranking[Evidence]] = {}

    def add(self, hypotheses: list[Hypothesis[Evidence]]) -> None:
        """Take the best hypothesis, decide between it and the others of that thing, and so on."""
        self.hypotheses += hypotheses
        left = [each for each in self.hypotheses if each.log_odds > WORTH_SETTLING]
        left.sort(key=lambda each: -each.log_odds)
        self.choice = Choice([], [], [])
        while left:
            alike = [left[0], *(each for each in left[1:] if _overlap(left[0], each))]
            if (key := frozenset(alike)) not in self._decided:
                self._decided[key] = challenged_on_models(alike)
            ranking = self._decided[key]
            if ranking.is_trusted:
                self.choice.chosen.append(ranking)
            elif ranking.is_ambiguous or ranking.decoy:
                self.choice.doubtful.append(ranking)
            else:
                self.choice.weak.append(ranking)
            left = [each for each in left if each not in key and not _overlap(ranking.best, each)]
        for rankings in self.choice:
            rankings.sort(key=lambda each: -each.best.log_odds)


def _overlap(first: Hypothesis[Evidence], second: Hypothesis[Evidence]) -> bool:
    """Whether either claims much of what the other does."""
    ours, theirs = first.evidence, second.evidence
    points = ours.outline.claimed.points, theirs.outline.claimed.points
    if (points[0].min(axis=0) > points[1].max(axis=0)).any() or (
        points[1].min(axis=0) > points[0].max(axis=0)
    ).any():
        return False
    shares = (
        claims(ours, theirs.outline.claimed).mean(),
        claims(theirs, ours.outline.claimed).mean(),
    )
    return bool(max(shares) > _SHARED)
