"""The least-squares tie of points to their surveyed places, and the blunders among them.

Blunders are found by a forward search (Atkinson and Riani, 2000): from the few points that agree
best, the others are added one by one. Where the sum of squares then jumps by more than chance
allows, by an F test, the points that are left are blunders.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.icp.step import GROWTH, update
from geoscale.assembly.normal_equations import point_rows
from geoscale.surface.transforms import apply, from_parts

#: The chance that a sound set of points is said to have a blunder.
_FALSE_ALARM = 0.005
#: No survey is taken to be better than this share of its points' spread: 0.2 mm in 10 m.
_BEST_SURVEY = 2e-5
#: The most sets of points from which the search is started.
_MOST_STARTS = 200
#: Steps of Gauss–Newton, which take in the points that lack a coordinate.
_STEPS = 4


class TieProblem(NamedTuple):
    local: Floats  #: (n, 3)
    on_map: Floats  #: (n, 3), with NaN for what was not surveyed
    level: bool  #: whether it turns only about z
    scale: bool  #: whether its scale is free

    @property
    def freedoms(self) -> list[int]:
        """The columns of `point_rows` that may change."""
        return [*([2] if self.level else [0, 1, 2]), 3, 4, 5, *[GROWTH] * self.scale]

    @property
    def fewest(self) -> int:
        """Of the points that have all three coordinates."""
        return 2 if self.level else 3

    @property
    def is_complete(self) -> Booleans:
        return np.asarray(np.isfinite(self.on_map).all(axis=1))

    @property
    def spread(self) -> float:
        """The RMS distance of the points from their centre."""
        return float(np.sqrt(self.local.var(axis=0).sum())) or 1.0

    def only(self, chosen: Integers | Booleans) -> "TieProblem":
        return self._replace(local=self.local[chosen], on_map=self.on_map[chosen])


class Tie(NamedTuple):
    transform: Floats  #: map from local
    squares: float  #: the sum of the squared residuals
    redundancy: int  #: the number of coordinates less that of the freedoms

    @property
    def deviation(self) -> float:
        """Of one coordinate."""
        return math.sqrt(self.squares / max(self.redundancy, 1))


def fitted(problem: TieProblem) -> Tie:
    """The problem must have its `fewest` complete points."""
    transform, is_known = (
        _closed_form(problem.only(problem.is_complete)),
        np.isfinite(problem.on_map),
    )
    for _ in range(0 if is_known.all() else _STEPS):
        tied = apply(transform, problem.local)
        pivot, lever, motion = tied.mean(axis=0), problem.spread, np.zeros(GROWTH + 1)
        rows = point_rows((tied - pivot) / lever)[is_known][:, problem.freedoms]
        motion[problem.freedoms] = np.linalg.lstsq(rows, (problem.on_map - tied)[is_known])[0]
        growth = 1 + motion[GROWTH] / lever
        update(transform, tuple(motion[:3] / lever), tuple(motion[3:6]), growth, tuple(pivot))
    squares = float(np.square(_misses(problem, transform)).sum())
    return Tie(transform, squares, int(is_known.sum()) - len(problem.freedoms))


def _closed_form(problem: TieProblem) -> Floats:
    """Umeyama's (1991), in the plane for a level tie."""
    ours, theirs = problem.local.mean(axis=0), problem.on_map.mean(axis=0)
    products = (problem.on_map - theirs).T @ (problem.local - ours)
    turn, size = np.eye(3), 2 if problem.level else 3
    left, _, right = np.linalg.svd(products[:size, :size])
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    turn[:size, :size] = left @ right
    if problem.scale:
        turn *= max(np.sum(turn * products) / len(problem.local) / problem.spread**2, 1e-12)
    return from_parts(turn, theirs - turn @ ours)


def _misses(problem: TieProblem, transform: Floats) -> Floats:
    return np.linalg.norm(np.nan_to_num(apply(transform, problem.local) - problem.on_map), axis=1)


def blunders_of(problem: TieProblem) -> Booleans:
    """More than half of the points are taken to be sound."""
    count = len(problem.local)
    majority = max(count // 2 + 1, problem.fewest)
    is_kept = np.isin(np.arange(count), _best_start(problem, majority))
    tie = fitted(problem.only(is_kept))
    while (kept := int(is_kept.sum())) < count:
        is_tried = is_kept.copy()
        is_tried[np.where(is_kept, np.inf, _misses(problem, tie.transform)).argmin()] = True
        wider = fitted(problem.only(is_tried))
        if kept >= majority and tie.redundancy > 0:
            added = wider.redundancy - tie.redundancy
            deviation = max(tie.deviation, _BEST_SURVEY * problem.spread)
            ratio = max(wider.squares - tie.squares, 0.0) / added / deviation**2
            # The points that were kept are the best of this many sets.
            if fdtrc(added, tie.redundancy, ratio) < _FALSE_ALARM * (1 / math.comb(count, kept)):
                return ~is_kept
        is_kept, tie = is_tried, wider
    return ~is_kept


def _best_start(problem: TieProblem, majority: int) -> Integers:
    """The fewest points under whose tie the majority misses least."""
    complete, random = np.flatnonzero(problem.is_complete), np.random.default_rng(0)
    if math.comb(len(complete), problem.fewest) <= _MOST_STARTS:
        starts = list(map(np.array, combinations(complete, problem.fewest)))
    else:
        starts = [random.choice(complete, problem.fewest, False) for _ in range(_MOST_STARTS)]

    def cost(start: Integers) -> float:
        misses = np.sort(_misses(problem, _closed_form(problem.only(start))))
        return float(np.square(misses[:majority]).sum())

    return min(starts, key=cost)


def magnifications(problem: TieProblem, transform: Floats, places: Floats) -> tuple[Floats, float]:
    """For a unit error in each coordinate: the error at some local places, and that of the turn."""
    tied = apply(transform, problem.local)
    pivot, lever = tied.mean(axis=0), float(np.sqrt(tied.var(axis=0).sum())) or 1.0
    rows = point_rows((tied - pivot) / lever)[np.isfinite(problem.on_map)][:, problem.freedoms]
    covariance = np.linalg.inv(rows.T @ rows + 1e-12 * np.eye(len(problem.freedoms)))
    there = point_rows((apply(transform, places) - pivot) / lever)[..., problem.freedoms]
    turns = covariance.diagonal()[np.less(problem.freedoms, 3)].sum()
    return np.sqrt(np.sum(there @ covariance * there, axis=(1, 2))), math.sqrt(turns) / lever
