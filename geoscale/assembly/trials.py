"""Checking a pose between two groups on the other pairs of their scans that it makes overlap.

Such a pair's pose is predicted, so it needs no search: a short ICP and the verifier take a
thirtieth of the time.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import lazy
from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.evidence.changes import FINEST_LEVEL, marks_of
from geoscale.alignment.evidence.marks import Marks, pooled
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.hypotheses import is_contradicted, verified
from geoscale.alignment.icp.schedules import ROUGH, fit, fit_closely
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import SAME, displacement
from geoscale.alignment.verdict.decision import Hypothesis
from geoscale.assembly.layout import Poses, nearest, shared_areas, size_in_group
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, inverted, scale_of

#: Two poses of a scan agree within this share of its size. It allows for drift around a loop.
AGREEING = 0.1
#: The most scans of each group that are looked at.
_CHECKED = 12
#: The most pairs of those scans that are fitted.
_MOST_PAIRS = 6
#: A pair is fitted if this share of one scan touches the other.
_LEAST_SHARED = 0.08
#: A pair's priority is multiplied by this once one of its scans is in a chosen pair.
_REPEATED = 0.6
#: Groups clash if more area than this share of their contact lies where a sensor saw nothing.
_MOST_VIOLATING = 0.12
#: A placement is refuted if the fitted pairs contradict it on this share of their overlap.
_MOSTLY = 0.5
#: Conflicts are sought on cells that are this many times the pair's median gap wide, or wider, so
#: that a sensor's distortion is not taken for a difference.
_CELL_PER_GAP = 6.0
#: A predicted pose was not chosen as the best of a search, so it counts from these log-odds up.
_BY_CHANCE = -2.0
#: Two overlaps show the same surface within this share of a scan's size.
_SAME_SURFACE = 0.1
#: The number of points that stand for an overlap.
_SHARED_POINTS = 200


@dataclass(frozen=True, eq=False)
class Trial:
    """A pair of scans, fitted from a predicted pose."""

    hypothesis: Hypothesis[Evidence]

    @property
    def evidence(self) -> Evidence:
        return self.hypothesis.evidence

    @lazy
    def marks(self) -> Marks:
        pairing = self.evidence.pairing
        gap = np.exp(self.evidence.measurements["gap"]) * pairing.unit
        level = FINEST_LEVEL
        while level > 0 and pairing.spacing(level) < _CELL_PER_GAP * gap:
            level -= 1
        return pooled([marks_of(replace(pairing, wanted_level=level), self.evidence.pose)])

    def shared_points(self, source_pose: Floats, target_pose: Floats) -> Floats:
        """Some points of the overlap, given the poses of the two scans."""
        points = self.evidence.shared_cells(_SHARED_POINTS)[0]
        return apply(source_pose if self.evidence.pairing.swapped else target_pose, points)


class PredictedPair(NamedTuple):
    source: int
    target: int
    trial: Trial
    agrees: bool  #: whether the fit stayed at the prediction


class CrossCheck(NamedTuple):
    pairs: list[PredictedPair]  #: the best first
    log_odds: float  #: that the groups lie so, against that they do not meet
    clashes: bool  #: whether scans lie where the sensors of others saw empty space

    @property
    def is_contradicted(self) -> bool:
        """Whether the scans conflict, or ICP leaves the prediction, on most of several overlaps."""
        overlaps = np.array([each.trial.evidence.overlap for each in self.pairs])
        against = [is_contradicted(each.trial.hypothesis) or not each.agrees for each in self.pairs]
        return len(overlaps) > 1 and bool(overlaps @ against > _MOSTLY * overlaps.sum())

    @property
    def marks(self) -> Marks:
        return pooled([each.trial.marks for each in self.pairs if each.agrees])


@dataclass(eq=False)
class Trials:
    """Tries predicted poses of a pile's scans, each only once."""

    features: list[Features]
    scale: bool
    _kept: dict[tuple[Features, Features], list[tuple[Floats, Trial | None]]] = field(
        default_factory=dict
    )

    def agree(self, scan: int, first: Floats, second: Floats) -> bool:
        return bool(displacement(self.features[scan], first, second) < AGREEING)

    def trial(self, source: int, target: int, transform: Floats) -> Trial | None:
        """None if the scans hardly touch near the pose."""
        scans = self.features[source], self.features[target]
        kept = self._kept.setdefault(scans, [])
        for start, trial in kept:
            if displacement(scans[0], start, transform) < SAME / 4:
                return trial
        pairing = Pairing(*scans, scale_of(transform) if self.scale else 1.0, self.scale)
        evidence = None
        if pairing.sides():
            rough = fit(pairing, pairing.converted(transform)[None], ROUGH)
            evidence = measure(pairing, fit_closely(pairing, rough)[0])
        kept.append((transform, None if evidence is None else Trial(verified(evidence))))
        return kept[-1][1]

    def cross_check(self, ours: Poses, theirs: Poses, ends: tuple[int, int]) -> CrossCheck:
        """On two groups with poses in one frame. `ends` are a scan of each that are to meet."""
        near = nearest(self.features, ours, theirs, _CHECKED) | {ends[0]: ours[ends[0]]}
        theirs = nearest(self.features, theirs, near, _CHECKED) | {ends[1]: theirs[ends[1]]}
        forward = shared_areas(self.features, near, theirs)
        backward = shared_areas(self.features, theirs, near)
        touching, violating = (a.sum() + b.sum() for a, b in zip(forward, backward, strict=True))
        if violating > _MOST_VIOLATING * max(touching, 0.2):
            return CrossCheck([], -np.inf, clashes=True)
        shared = np.maximum(forward.touching, backward.touching.T)
        poses = near | theirs
        fitted = parallel_map(
            lambda pair: self._predicted_pair(*pair, poses),
            _varied(shared, [*near], [*theirs], ends),
        )
        pairs = sorted(filter(None, fitted), key=lambda each: -each.trial.hypothesis.log_odds)
        return CrossCheck(pairs, self._log_odds(pairs, poses), clashes=False)

    def _predicted_pair(self, first: int, second: int, poses: Poses) -> PredictedPair | None:
        source, target = sorted((first, second))
        predicted = inverted(poses[target]) @ poses[source]
        trial = self.trial(source, target, predicted)
        if trial is None:
            return None
        # A free motion lets a fit wander, which says nothing against the prediction.
        agrees = trial.hypothesis.is_free or self.agree(source, predicted, trial.evidence.transform)
        return PredictedPair(source, target, trial, agrees)

    def _log_odds(self, pairs: list[PredictedPair], poses: Poses) -> float:
        """The best pair's, and each other's for the share of its overlap that is new.

        Scans that show the same surface would make the same mistake, so they count once.
        """
        firm = [each for each in pairs if each.agrees and not each.trial.hypothesis.is_free]
        if not firm:
            return -np.inf
        width = _SAME_SURFACE * size_in_group(self.features[firm[0].source], poses[firm[0].source])
        log_odds, counted = 0.0, np.empty((0, 3))
        for source, target, trial, _ in firm:
            points = trial.shared_points(poses[source], poses[target])
            if not len(counted):
                log_odds = trial.hypothesis.log_odds
            elif (above := trial.hypothesis.log_odds - _BY_CHANCE) > 0:
                gaps = KDTree(counted).query(points, distance_upper_bound=width)[0]
                log_odds += above * float(np.isinf(gaps).mean())
            counted = np.vstack([counted, points])
        return log_odds


def _varied(
    shared: Floats, ours: list[int], theirs: list[int], ends: tuple[int, int]
) -> list[tuple[int, int]]:
    """The ends, and then the pairs that share most, but not all of them with one scan."""
    priorities, pairs = np.where(shared > _LEAST_SHARED, shared, 0.0), list[tuple[int, int]]()
    priorities[ours.index(ends[0]), theirs.index(ends[1])] = np.inf
    while len(pairs) < _MOST_PAIRS and priorities.any():
        row, col = divmod(int(priorities.argmax()), len(theirs))
        pairs.append((ours[row], theirs[col]))
        priorities[row, col] = 0.0
        priorities[row] *= _REPEATED
        priorities[:, col] *= _REPEATED
    return pairs
