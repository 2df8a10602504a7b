"""The last step of a search: the best pose meets its rivals and decoys, and all go to `decide`.

This is where the kind of evidence is chosen: that of two scans, or that of a whole model.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic

from geoscale.alignment.evidence.changes import marks_of, marks_of_scans, symmetries_of_scans
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.residuals import marks_on_models
from geoscale.alignment.hypotheses import hypotheses_at, verified
from geoscale.alignment.models.equal_poses import best_of_equals
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import are_equal
from geoscale.alignment.proposals.decoys import (
    mirrored_model_poses,
    mirrored_poses,
    resized_model,
    stretched_scan,
)
from geoscale.alignment.proposals.rivals import turned_model_poses, with_rivals
from geoscale.alignment.sliding import free_motions_of_scans, free_motions_on_model
from geoscale.alignment.verdict.chance import chance_among
from geoscale.alignment.verdict.comparator import is_refutable
from geoscale.alignment.verdict.decision import (
    CONCEIVABLE,
    Hypothesis,
    Kind,
    Known,
    Ranking,
    decide,
    least_contender,
)

SCANS = Kind(marks_of_scans, symmetries_of_scans, free_motions_of_scans)
MODELS = Kind(marks_on_models, None, free_motions_on_model)

#: The rivals of a pose are sought if it has this support. A weaker one is refused anyway.
WORTH_A_CHALLENGE = 0.5
#: The log-odds that a model's pose may gain, once the best of its equals is found.
_GAIN = 1.0
WORTH_SETTLING = CONCEIVABLE - _GAIN
#: The most poses of models that are fitted to the measured points, to be compared there.
_MOST_SETTLED = 6


@dataclass(frozen=True)
class Rivalry(Generic[Known]):
    """How a whole model's pose meets its rivals, for one kind of evidence."""

    kind: Kind[Known]
    #: Whether two poses are one answer.
    are_equal: Callable[[Known, Known], bool]
    #: The near symmetries of a pose that give another answer.
    turned: Callable[[Known], list[Hypothesis[Known]]]
    decoys: Callable[[Known], list[Hypothesis[Known]]]
    #: The best of a pose's equals.
    settled: Callable[[Hypothesis[Known]], Hypothesis[Known]]


def kind_of(pairing: Pairing) -> Kind[Evidence]:
    return SCANS if pairing.model is None else MODELS


def challenged(ranking: Ranking[Evidence], chance: float = 0.0) -> Ranking[Evidence]:
    """The decision on a search's poses, after seeking the best one's rivals and decoys."""
    if not ranking.hypotheses:
        return ranking
    chance += chance_among([each.log_odds for each in ranking.hypotheses if not each.is_free])
    is_worth_it = decide([ranking.best], chance=chance).best.support >= WORTH_A_CHALLENGE
    kind = kind_of(ranking.best.evidence.pairing)
    found = (with_rivals(ranking) if is_worth_it else ranking).hypotheses
    if kind is MODELS:
        # A mesh that is turned inside out is no model, and no rival to one that fits.
        on_models = (each for each in found if kind_of(each.evidence.pairing) is MODELS)
        return challenged_on_models(on_models, ON_CELLS, chance, least_support=0.0)
    # A weak pose has not met its rivals, so it gains nothing by refuting the few that are known.
    compared = SCANS if is_worth_it else None
    ranking = decide(found, compared, chance=chance)
    best = ranking.best.evidence
    if is_worth_it and not is_refutable(marks_of(best.pairing, best.pose)):
        return ranking
    decoys = hypotheses_at(best.pairing, mirrored_poses(best))
    decoys += _as_decoys(stretched_scan(best)) if is_worth_it else []
    return decide([*found, *decoys], compared, chance=chance) if decoys else ranking


def challenged_on_models(
    hypotheses: Iterable[Hypothesis[Known]],
    rivalry: Rivalry[Known],
    chance: float = 0.0,
    least_support: float = WORTH_A_CHALLENGE,
) -> Ranking[Known]:
    """The same for poses that explain one part of a scan. They may be of different models.

    Decoys are sought if the best pose has the `least_support`.
    """
    ranked = settled_on_models(hypotheses, rivalry, chance)
    ranking = decide(ranked, rivalry.kind, chance=chance)
    if not ranked or ranking.best.support < least_support:
        return ranking
    best = ranking.best.evidence
    if not is_refutable(rivalry.kind.marks([best])[0]):
        return ranking
    decoys = list(map(rivalry.settled, rivalry.decoys(best)))
    return decide([*ranked, *decoys], rivalry.kind, chance=chance) if decoys else ranking


def settled_on_models(
    hypotheses: Iterable[Hypothesis[Known]], rivalry: Rivalry[Known], chance: float = 0.0
) -> list[Hypothesis[Known]]:
    """With the best one's near symmetries, and those that matter fitted to the measured points."""
    ranked = _one_of_equals(hypotheses, rivalry)
    if not ranked or ranked[0].log_odds - chance < WORTH_SETTLING:
        return ranked
    ranked = _one_of_equals([*ranked, *rivalry.turned(ranked[0].evidence)], rivalry)
    least = least_contender(ranked[0].log_odds - chance) + chance - _GAIN
    count = min(sum(each.log_odds >= least for each in ranked), _MOST_SETTLED)
    return _one_of_equals([*map(rivalry.settled, ranked[:count]), *ranked[count:]], rivalry)


def _one_of_equals(
    hypotheses: Iterable[Hypothesis[Known]], rivalry: Rivalry[Known]
) -> list[Hypothesis[Known]]:
    """Best first, and only the best of those that are one answer."""
    kept = list[Hypothesis[Known]]()
    for each in sorted(hypotheses, key=lambda each: -each.log_odds):
        if not any(rivalry.are_equal(other.evidence, each.evidence) for other in kept):
            kept.append(each)
    return kept


def _are_equal(first: Evidence, second: Evidence) -> bool:
    pairing = second.pairing
    if first.pairing.model is not pairing.model:
        return False
    return are_equal(pairing, pairing.converted(first.transform), second.pose)


def _decoys(best: Evidence) -> list[Hypothesis[Evidence]]:
    mirrored = hypotheses_at(best.pairing, mirrored_model_poses(best))
    return mirrored + _as_decoys(resized_model(best))


def _as_decoys(look_alike: Evidence | None) -> list[Hypothesis[Evidence]]:
    return [] if look_alike is None else [replace(verified(look_alike), is_decoy=True)]


def _settled(hypothesis: Hypothesis[Evidence]) -> Hypothesis[Evidence]:
    evidence = hypothesis.evidence

    def make() -> Hypothesis[Evidence]:
        return replace(verified(best_of_equals(evidence)), is_decoy=hypothesis.is_decoy)

    return evidence.pairing.scan.cached(("settled", evidence), make)


ON_CELLS = Rivalry(
    MODELS,
    _are_equal,
    lambda best: hypotheses_at(best.pairing, turned_model_poses(best)),
    _decoys,
    _settled,
)
