"""Whether one pose refutes another, on the points where they differ.

A fitted network scores how badly a pose conflicts beside its rival. The log-odds that a pose is the
right one of the two is the rival's score less its own, so two poses that conflict alike are even.
How much each overlaps plays no part: a symmetric shape often overlaps most under a wrong pose.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.verdict import verifier

#: What is seen of a pose beside its rival, each as log(1 + the weight): its conflicts where the
#: rival agrees, and all those that the rival does not have.
CONTRASTS = "disputed", "own"
#: The agreement of a usual pair. More surface has more stray conflicts, so each counts for less.
_USUAL_AGREEMENT = 20_000.0


def contrasts(first: Marks, second: Marks) -> Floats:
    """(2, 2) the `CONTRASTS` of each of two poses beside the other."""
    amount = max(max(first.agreeing.sum(), second.agreeing.sum()) / _USUAL_AGREEMENT, 1)
    if first.points != second.points:
        # On other points only the shares compare. The lesser is what the scans have anyway.
        usual = min(first.conflicting_share, second.conflicting_share)
        common = [
            usual * (each.agreeing.sum() + each.conflicting.sum()) for each in (first, second)
        ]
        own = np.subtract([first.conflicting.sum(), second.conflicting.sum()], common).clip(0)
        return np.log1p(np.column_stack([own, own]) / amount)
    where = np.flatnonzero(first.conflicting + second.conflicting)
    shared = np.minimum(first.conflicting[where], second.conflicting[where])
    rows = []
    for ours, theirs in ((first, second), (second, first)):
        own = ours.conflicting[where] - shared
        rows.append((own @ (theirs.agreeing[where] > 0), own.sum()))
    return np.log1p(np.divide(rows, amount))


def margin(first: Marks, second: Marks) -> float:
    """The log-odds, by their conflicts alone, that the first pose is right and not the second."""
    ours, theirs = verifier.fitted().comparator(contrasts(first, second))
    return float(theirs - ours)


def margins(marks: Sequence[Marks]) -> Floats:
    """(n, n) the `margin` of each pose over each other one."""
    found = np.zeros((len(marks), len(marks)))
    for one, other in combinations(range(len(marks)), 2):
        found[one, other] = margin(marks[one], marks[other])
    return found - found.T


def refutes(first: Marks, second: Marks) -> bool:
    return margin(first, second) > verifier.TRUSTED_LOG_ODDS


def is_refutable(marks: Marks) -> bool:
    """Whether a pose has enough conflicts for any rival to refute it."""
    return refutes(marks.flawless(), marks)
