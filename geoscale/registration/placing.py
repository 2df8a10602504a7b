"""Registering a scan to a floor plan, which is a mesh of empty rooms.

A box or a bin has the shape of a room. A scan is of a room if it was taken from within.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from geoscale._types import Floats
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.plans.rivals import Ranked, ranked, unrivalled
from geoscale.alignment.plans.sight import sights_of
from geoscale.alignment.plans.storey import as_storey
from geoscale.alignment.proposals.plans import poses_in, settled
from geoscale.alignment.verdict.ranking import Ranking
from geoscale.alignment.verdict.verifier import TRUSTED, TRUSTED_LOG_ODDS
from geoscale.features.preview import preview
from geoscale.registration.last_fit import LastFits
from geoscale.registration.result import Candidate, Registration, accepted
from geoscale.surface.transforms import inverted


def placed_or(
    by_shape: Callable[[], Registration],
    pairing: Pairing,
    initial: Floats | None,
    *,
    is_vouched_for: bool = False,
) -> Registration:
    """The place of one surface in the other, if that is a plan and it fits there; or `by_shape()`.

    The places near an `initial` pose are tried first. If none is trusted and the pose is vouched
    for, it is only fitted.
    """
    source, target = as_storey(pairing.source), as_storey(pairing.target)
    storey, is_reversed = target or source, target is None
    # Two plans are both models, and neither has contents.
    if storey is None or (source and target) or pairing.is_guess:
        return by_shape()
    scan, scale = pairing.source, pairing.factor
    if is_reversed:
        scan, scale = pairing.target, 1 / scale
        initial = None if initial is None else inverted(initial)
    # Without a sensor to tell, a solid is taken for a part first.
    as_part = by_shape() if storey.is_solid and scan.surface.sensor is None else None
    if as_part:
        return as_part
    sights = sights_of(scan, storey, scale)
    places = list[Ranked]()
    if initial is not None:
        places = _of_best_side(ranked(each, poses_in(each, initial)) for each in sights)
    if not _is_trusted(places):
        if initial is not None and is_vouched_for:
            places = _of_best_side(unrivalled(each, settled(each, initial)) for each in sights)
        else:
            places = _of_best_side(ranked(each, poses_in(each)) for each in sights)
    if not places:
        return by_shape() if as_part is None else as_part
    best, candidates = places[0], tuple(_candidate(each, is_reversed) for each in places)
    previews = preview(pairing.source), preview(pairing.target)
    if is_vouched_for or _is_trusted(places):
        result = _fitted(best, is_reversed)
        first = replace(candidates[0], transform=result.transform, rmse=result.rmse)
        return replace(result, candidates=(first, *candidates[1:]), _scans=previews)
    if as_part is None or best.sight.is_from_within(best.place.pose):
        return Registration(_why_refused(places), candidates, None, previews)
    return as_part


def _is_trusted(places: list[Ranked]) -> bool:
    return bool(places) and places[0].confidence >= TRUSTED


def _of_best_side(sides: Iterable[list[Ranked]]) -> list[Ranked]:
    """The places of the side of the scan that agrees most with the plan."""
    return max(filter(None, sides), key=lambda places: places[0].place.agreeing.sum(), default=[])


def _candidate(each: Ranked, is_reversed: bool) -> Candidate:
    evidence = each.hypothesis.evidence
    rmse = evidence.rmse * (evidence.pairing.factor if evidence.pairing.swapped else 1.0)
    return Candidate(
        inverted(evidence.transform) if is_reversed else evidence.transform,
        float(each.place.agreeing.mean()),
        rmse / each.sight.scale if is_reversed else rmse,
        each.hypothesis.support,
        each.confidence,
    )


def _fitted(best: Ranked, is_reversed: bool) -> Registration:
    evidence = best.hypothesis.evidence
    if is_reversed:
        own = evidence.pairing
        pairing = Pairing(own.target, own.source, 1 / own.factor)
        evidence = replace(
            evidence, pairing=pairing, pose=pairing.converted(inverted(evidence.transform))
        )
    ranking = Ranking((replace(best.hypothesis, evidence=evidence),))
    return accepted(ranking, LastFits()(evidence.pairing, evidence.pose))


def _why_refused(places: list[Ranked]) -> str:
    count = sum(each.confidence > places[0].confidence / 10 for each in places)
    if count > 1 and places[0].hypothesis.log_odds > TRUSTED_LOG_ODDS:
        return (
            f"ambiguous: {count} places in the plan fit, as rooms or their corners are alike; an "
            "initial pose would choose among them"
        )
    return "too little of the floor and walls is seen to tell the place; take in more of the room"
