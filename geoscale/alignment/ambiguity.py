"""Deciding between rival poses on the points where they differ."""

from dataclasses import replace
from itertools import compress, permutations

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Booleans
from geoscale.alignment.evidence.changes import FINEST_LEVEL, Comparison, compare
from geoscale.alignment.proposals.rivals import explains_as_much
from geoscale.alignment.sliding import free_motions
from geoscale.alignment.verdict.ranking import Hypothesis, Ranking
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS

#: The most poses that are compared.
_MOST_COMPARED = 24
#: A symmetry with these log-odds needs refuting, as does any pose that could be trusted on its own.
_CONCEIVABLE = -3.0
#: A pose is refuted if it has this many times the conflicts of another, and this many cells more.
#: The ratio is 3 when a quarter of a scene has moved. A symmetry's true pose has next to none.
_MARGIN, _MARGIN_OF_SYMMETRIES, _LEAST_CONFLICT = 2.0, 6.0, 12.0
#: A rival takes the lead only with this share of the best pose's overlap. One that avoids all
#: conflict by overlapping little proves nothing.
_LIKE_OVERLAP = 0.6


def with_slides_tried(ranking: Ranking) -> Ranking:
    """The ranking with the best pose's free motions found by trial."""
    best = replace(ranking.best, free_motions=free_motions(ranking.best.evidence))
    return Ranking((best, *ranking.hypotheses[1:]))


def decided(ranking: Ranking) -> Ranking:
    """The ranking with each serious rival either refuted or tied with the best."""
    lead = ranking.best.evidence
    likely = [each for each in ranking.hypotheses if each.log_odds > _CONCEIVABLE]
    if len(likely) < 2:
        return ranking
    poses = lead.pairing.converted(np.array([each.evidence.transform for each in likely]))
    symmetries = list(compress(likely, explains_as_much(lead, poses)))
    serious = [each for each in likely if each in symmetries or each.log_odds > TRUSTED_LOG_ODDS]
    serious = serious[:_MOST_COMPARED]
    if len(serious) < 2 or serious[0] is not ranking.best:
        return ranking
    beats = _refutations(serious, [each in symmetries for each in serious])
    comparable = (
        np.array([each.evidence.overlap for each in serious]) >= _LIKE_OVERLAP * lead.overlap
    )
    winner = (
        int(np.argmax(beats.sum(axis=1) * comparable)) if (beats[:, 0] & comparable).any() else 0
    )
    others = [
        replace(each, refuted=bool(beats[winner, index]), tied=not beats[winner, index])
        for index, each in enumerate(serious)
        if index != winner
    ]
    others.sort(key=lambda each: each.refuted)
    first = serious[winner]
    if first in symmetries:  # what shows that the two shapes are one holds for each of its poses
        first = replace(first, log_odds=ranking.best.log_odds)
    return Ranking((first, *others, *(each for each in ranking.hypotheses if each not in serious)))


def _refutations(hypotheses: list[Hypothesis], are_symmetries: list[bool]) -> Booleans:
    """(n, n): whether each pose refutes each other one, and is not refuted by it."""
    pairings = {each.evidence.pairing for each in hypotheses}
    finer = {each: replace(each, wanted_level=FINEST_LEVEL) for each in pairings}

    def compared(each: Hypothesis) -> Comparison:
        return compare(finer[each.evidence.pairing], each.evidence.pose)

    # The first makes the finer cells, before the threads share them.
    comparisons = [compared(hypotheses[0]), *parallel_map(compared, hypotheses[1:])]
    margins = np.where(np.outer(are_symmetries, are_symmetries), _MARGIN_OF_SYMMETRIES, _MARGIN)
    beats = np.zeros(margins.shape, bool)
    for one, other in permutations(range(len(hypotheses)), 2):
        beats[one, other] = comparisons[one].refutes(
            comparisons[other], margins[one, other], _LEAST_CONFLICT
        )
    return beats & ~beats.T
