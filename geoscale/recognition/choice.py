"""The set of sightings that together explain a scene, with no part of it claimed twice."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Booleans
from geoscale.matching.skin import Probes
from geoscale.recognition.sighting import Sighting
from geoscale.surface.transforms import apply, scale_of

#: Touching objects share a few cells. Beyond this share, two sightings are of one thing.
_SHARED = 0.3
#: A sighting needs this many times the score of any other account of the same thing.
_MARGIN = 1.5
#: Two poses are one answer if this share of the model stays within this share of its width.
_MOSTLY, _SAME = 0.95, 0.05
_OUTLINE_RUNG = 6


class Choice(NamedTuple):
    chosen: list[Sighting]  #: best first
    tied: list[tuple[Sighting, Sighting]]  #: accounts of one thing that cannot be told apart

    def unexplained(self, probes: Probes) -> Booleans:
        free = np.ones(len(probes.points), bool)
        for sighting in [*self.chosen, *(first for first, _ in self.tied)]:
            free &= ~sighting.claims(probes)
        return free


def choose(sightings: list[Sighting]) -> Choice:
    """Take the best sighting, drop the others of the same thing, and so on."""
    left = sorted((s for s in sightings if s.score * _MARGIN >= 1), key=lambda s: -s.score)
    choice = Choice([], [])
    while left and left[0].score >= 1:
        best, others = left[0], left[1:]
        alike = [other for other in others if best.claims(other.claimed).mean() > _SHARED]
        left = [other for other in others if other not in alike]
        rival = next((other for other in alike if _rivals(other, best)), None)
        if rival is None:
            choice.chosen.append(best)
        else:
            choice.tied.append((best, rival))
    return choice


def _rivals(other: Sighting, best: Sighting) -> bool:
    if other.score * _MARGIN < best.score:
        return False
    if other.model is not best.model:
        return True
    points = best.model.space.cells(_OUTLINE_RUNG).samples.points
    gaps = KDTree(apply(best.pose, points)).query(apply(other.pose, points))[0]
    return bool(np.quantile(gaps, _MOSTLY) > _SAME * best.model.width * scale_of(best.pose))
