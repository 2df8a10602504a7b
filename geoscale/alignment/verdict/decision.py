"""The one decision between poses, whatever the evidence on them.

Each pose has the verifier's log-odds s that it is right, against that none is. Each two that
matter have the comparator's margin m. They are coupled as by Price, Knerr, Personnaz and Dreyfus
(NIPS 1994):

    1 / confidenceᵢ = exp(−sᵢ) + Σⱼ exp(sⱼ − sᵢ + mⱼᵢ)

With no margins that is the softmax. But the verifier judges each pose alone, and so cannot choose
between two that both fit. Those are *tied*: in the sum they have equal s, and only m parts them.
Where the verifier sees a photograph's edges too, a wide lead still counts: see `Kind.slack`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np
from scipy.special import logsumexp

from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.verdict import comparator, verifier
from geoscale.alignment.verdict.verifier import TRUSTED, TRUSTED_LOG_ODDS

#: What is known of one pose.
Known = TypeVar("Known")

#: A pose with lower log-odds than this is hardly ever right, and is not compared.
CONCEIVABLE = -3.0
#: Nor is one that is this far behind the best, unless it could nearly be trusted by itself.
_FAR_BEHIND = 7.0
#: Stands for log-odds of −∞, whose differences would be undefined.
_IMPOSSIBLE = -1e3
#: The most poses that are compared.
_MOST_COMPARED = 24
#: A pose that agrees on less than this share of what the best does is not tied with it. Any two
#: shells fit rim to rim, where too little meets to conflict.
_SLIVER = 0.25
#: The log-odds against a decoy that fits as well as the best pose: few scans are mirrored.
DECOY_RARITY = 5.0
#: The log-odds that a pose which is free to move lies elsewhere along that motion.
_ELSEWHERE = 2.0


@dataclass(frozen=True, eq=False)
class Hypothesis(Generic[Known]):
    """A pose, with the verifier's word on it alone. `decide` fills in the last three fields."""

    evidence: Known
    log_odds: float  #: that this pose is right, against that none is
    #: The motions that nothing resists, as rows.
    free_motions: Floats = field(default_factory=lambda: np.empty((0, 6)))
    is_decoy: bool = False  #: whether it could be no answer, as a pose that mirrors is none
    confidence: float = 0.0
    refuted: bool = False  #: by the best pose or a decoy, on the points where the two differ
    tied: bool = False  #: with the best pose, which it could not be told from

    @property
    def support(self) -> float:
        """1 or more is enough, if there is no rival. A pose that is free to move has none."""
        return 0.0 if self.is_free else verifier.support(self.log_odds)

    @property
    def is_free(self) -> bool:
        return len(self.free_motions) > 0


@dataclass(frozen=True, eq=False)
class Ranking(Generic[Known]):
    """What `decide` returns."""

    hypotheses: tuple[Hypothesis[Known], ...] = ()  #: distinct, the likeliest first, and no decoy
    decoy: Hypothesis[Known] | None = None  #: one that fits where no real pose does

    @property
    def best(self) -> Hypothesis[Known]:
        return self.hypotheses[0]

    @property
    def confidences(self) -> Floats:
        return np.array([each.confidence for each in self.hypotheses])

    @property
    def confidence(self) -> float:
        return self.best.confidence if self.hypotheses else 0.0

    @property
    def rivals(self) -> int:
        """The number of poses that share an ambiguous answer, the best among them."""
        return max(int(np.count_nonzero(self.confidences > self.confidence / 10)), 2)

    @property
    def is_trusted(self) -> bool:
        return self.confidence >= TRUSTED

    @property
    def is_ambiguous(self) -> bool:
        """Whether the best pose would be trusted, but for a real rival or a free motion."""
        if self.is_trusted or self.decoy or not self.hypotheses:
            return False
        return self.best.log_odds >= TRUSTED_LOG_ODDS


@dataclass(frozen=True)
class Kind(Generic[Known]):
    """What `decide` may ask of one kind of evidence."""

    #: The marks of some rival poses.
    marks: Callable[[Sequence[Known]], list[Marks]]
    #: Which of some poses the shape itself cannot tell from the first, however little they overlap.
    symmetries: Callable[[Sequence[Known]], Booleans] | None = None
    #: The free motions of a pose, found by trial.
    free_motions: Callable[[Known], Floats] | None = None
    #: How much of the verifier's lead may be chance, where two poses both fit. By default, all.
    slack: float = np.inf


def least_contender(best: float) -> float:
    """The log-odds above which a pose is compared with one that has the `best`."""
    return max(CONCEIVABLE, min(best - _FAR_BEHIND, TRUSTED_LOG_ODDS - 1))


def decide(
    hypotheses: Iterable[Hypothesis[Known]], kind: Kind[Known] | None = None, *, chance: float = 0.0
) -> Ranking[Known]:
    """Rank some distinct poses. Without their `kind` none is compared, as while a search goes on.

    `chance` is the log-odds that none is right, before any is seen. The verifier's own is 0.
    It is taken off the log-odds that are returned.
    """
    ordered = sorted(hypotheses, key=lambda each: (each.is_decoy, -each.log_odds))
    if not ordered or ordered[0].is_decoy:
        return Ranking()
    odds = np.array([each.log_odds for each in ordered]).clip(_IMPOSSIBLE) - chance
    is_decoy = np.array([each.is_decoy for each in ordered])
    is_symmetry, is_tied, margins = _compared(ordered, odds, kind)
    # What shows that two shapes are one holds for each of its symmetries.
    alone = np.where(is_symmetry, odds[0], odds)
    tied = np.minimum(odds + (np.inf if kind is None else kind.slack), odds[0])
    # A decoy may fit better only because it overlaps more, so its lead counts as far as it also
    # conflicts less.
    leads = np.minimum(odds - odds[0], margins[:, 0].clip(0) * is_decoy)
    standings = np.where(is_tied, tied, odds[0] + leads - DECOY_RARITY * is_decoy)
    against = np.vstack([-alone, standings[:, None] - standings + margins])
    confidences = np.exp(-logsumexp(against, axis=0))
    confidences /= max(confidences.sum(), 1.0)

    winner = int(np.argmax(np.where(is_decoy, -1.0, confidences)))
    best = replace(ordered[winner], log_odds=float(alone[winner]))
    if kind is not None and kind.free_motions is not None and odds[0] > CONCEIVABLE:
        best = replace(best, free_motions=kind.free_motions(best.evidence))
    confidences /= 1 + best.is_free * np.exp(_ELSEWHERE) * confidences[winner]

    # A decoy is rare, so that it takes a wider margin for one to refute a pose.
    by_decoys = margins[is_decoy].max(axis=0, initial=0.0) - DECOY_RARITY
    is_refuted = np.maximum(margins[winner], by_decoys) > TRUSTED_LOG_ODDS
    others = [
        replace(
            ordered[k],
            log_odds=float(odds[k]),
            confidence=float(confidences[k]),
            refuted=bool(is_refuted[k]),
            tied=bool(is_tied[k]),
        )
        for k in np.flatnonzero(~is_decoy)
        if k != winner
    ]
    others.sort(key=lambda each: -each.confidence)
    best = replace(
        best, confidence=float(confidences[winner]), refuted=bool(is_refuted[winner]), tied=False
    )
    fits = is_decoy & (odds > TRUSTED_LOG_ODDS) & (best.confidence < TRUSTED)
    fits &= (margins[:, winner] + leads.clip(0) > TRUSTED_LOG_ODDS) | (
        odds - DECOY_RARITY > alone[winner]
    )
    return Ranking((best, *others), ordered[fits.argmax()] if fits.any() else None)


def _compared(
    ordered: list[Hypothesis[Known]], odds: Floats, kind: Kind[Known] | None
) -> tuple[Booleans, Booleans, Floats]:
    """Which poses are symmetries of the first, which are tied with it, and the margins (n, n)."""
    count = len(ordered)
    is_symmetry, margins = np.arange(count) == 0, np.zeros((count, count))
    if kind is None or odds[0] <= CONCEIVABLE:
        return is_symmetry, is_symmetry.copy(), margins
    is_real = np.array([not each.is_decoy for each in ordered])
    # A symmetric shape has a high level of chance, which is no reason to pass over a symmetry.
    own = np.maximum(odds, [each.log_odds for each in ordered])
    conceivable = np.flatnonzero(is_real & (own > CONCEIVABLE))
    if kind.symmetries is not None and len(conceivable) > 1:
        is_symmetry[conceivable] |= kind.symmetries([ordered[k].evidence for k in conceivable])
    is_tied = is_symmetry | (is_real & (odds > TRUSTED_LOG_ODDS))
    matters = is_symmetry | (odds > least_contender(odds[0]))
    chosen = np.r_[
        np.flatnonzero(matters & is_real)[:_MOST_COMPARED], np.flatnonzero(matters & ~is_real)
    ]
    if len(chosen) > 1:
        marks = kind.marks([ordered[k].evidence for k in chosen])
        margins[np.ix_(chosen, chosen)] = comparator.margins(marks)
        overlaps = np.array([each.overlap for each in marks])
        is_tied[chosen] &= overlaps >= _SLIVER * overlaps[0]
    # Poses beyond the most that are compared would never be refuted, so they keep their own odds.
    is_tied &= np.isin(np.arange(count), chosen)
    # So does a pose that is refuted: it does not fit after all.
    is_tied &= margins[is_tied].max(axis=0) <= TRUSTED_LOG_ODDS
    return is_symmetry & is_tied, is_tied, margins
