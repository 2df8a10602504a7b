"""What is kept of one search with a known answer."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from geoscale.alignment.verdict.comparator import contrasts
from geoscale.alignment.verdict.decision import CONCEIVABLE, Hypothesis, Kind

#: The procedural scenes of the benchmarks have seeds below this one.
FIRST_SEED = 1000
#: The most wrong poses that are compared with the right one.
_RIVALS = 4


class Duel(NamedTuple):
    """The right pose beside a wrong one."""

    right: dict[str, float]  #: its measurements
    wrong: dict[str, float]
    is_symmetry: bool
    contrasts: list[list[float]]  #: of the right one, then of the wrong one


class Example(NamedTuple):
    """The hypotheses of one pair, of which one at most is right; or those of one scene."""

    kind: str
    sites: list[str]  #: a fit that leaves out any of these leaves out the example
    measurements: list[dict[str, float]]
    errors: list[float]  #: in tolerances
    #: Which of them the search met by itself, and so show what chance reaches on these scans.
    searched: Sequence[bool] = ()
    duels: Sequence[Duel] = ()


Task = Callable[[], Example]


def duels_of(hypotheses: Sequence[Hypothesis], errors: Sequence[float], kind: Kind) -> list[Duel]:
    """Of the likeliest right pose with the likeliest wrong ones, if those are conceivable."""
    ranked = sorted(zip(hypotheses, errors, strict=True), key=lambda each: -each[0].log_odds)
    ranked = [(each, error) for each, error in ranked if each.log_odds > CONCEIVABLE - 1]
    right = [each.evidence for each, error in ranked if error <= 1][:1]
    wrong = [each.evidence for each, error in ranked if error > 3][:_RIVALS]
    if not (right and wrong):
        return []
    rivals = [*right, *wrong]
    marks = kind.marks(rivals)
    symmetries = kind.symmetries(rivals) if kind.symmetries else np.zeros(len(rivals), bool)
    return [
        Duel(
            right[0].measurements,
            rivals[k].measurements,
            bool(symmetries[k]),
            contrasts(marks[0], marks[k]).tolist(),
        )
        for k in range(1, len(rivals))
    ]
