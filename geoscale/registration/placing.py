"""Registering a scan to a floor plan, which is a mesh of empty rooms.

A box or a bin has the shape of a room. A scan is of a room if it was taken from within.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.plan import Place, marks_of_places, place_at, places_alike
from geoscale.alignment.models.symmetry import no_symmetry
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.plans.sight import Sight, sights_of
from geoscale.alignment.plans.storey import as_storey
from geoscale.alignment.proposals.plans import closely_fitted, places_in, settled
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.decision import Hypothesis, Kind, Ranking, decide
from geoscale.features.preview import preview
from geoscale.registration.result import MOST_CANDIDATES, Candidate, Overlap, Registration
from geoscale.surface.transforms import apply, inverted, normalised

PLANS = Kind(marks_of_places, places_alike)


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
    if storey is None or (source and target) or pairing.scales:
        return by_shape()
    scan, scale = pairing.source, pairing.factor
    if is_reversed:
        scan, scale = pairing.target, 1 / scale
        initial = None if initial is None else inverted(initial)
    # Without a sensor to tell, a solid is taken for a part first.
    as_part = by_shape() if storey.is_solid and scan.surface.sensor is None else None
    if as_part:
        return as_part
    ranking = _ranked(sights_of(scan, storey, scale), initial, is_vouched_for)
    if not ranking.hypotheses or _is_contradicted(ranking.best):
        return by_shape() if as_part is None else as_part
    best, previews = ranking.best.evidence, (preview(pairing.source), preview(pairing.target))
    first, *others = (_candidate(h, is_reversed) for h in ranking.hypotheses[:MOST_CANDIDATES])
    if is_vouched_for or ranking.is_trusted:
        fitted = place_at(best.sight, closely_fitted(best.sight, best.pose))
        first = _candidate(replace(ranking.best, evidence=fitted), is_reversed)
        return Registration(None, (first, *others), _overlap(fitted, is_reversed), previews)
    if as_part is None or best.sight.is_from_within(best.pose):
        return Registration(_why_refused(ranking), (first, *others), None, previews)
    return as_part


def _ranked(sights: list[Sight], initial: Floats | None, is_vouched_for: bool) -> Ranking[Place]:
    if initial is not None:
        near = _decided(place for each in sights for place in places_in(each, initial))
        if near.is_trusted:
            return near
        if is_vouched_for:
            return _decided(place_at(each, settled(each, initial)) for each in sights)
    return _decided(place for each in sights for place in places_in(each))


def verified_place(place: Place) -> Hypothesis[Place]:
    return Hypothesis(place, verifier.fitted().plans.right.on(place.measurements))


def _decided(places: Iterable[Place]) -> Ranking[Place]:
    return decide(map(verified_place, places), PLANS)


def _is_contradicted(best: Hypothesis[Place]) -> bool:
    return best.support < 1 and verifier.fitted().plans.agreeing.on(best.evidence.measurements) < 0


def _candidate(hypothesis: Hypothesis[Place], is_reversed: bool) -> Candidate:
    place, sight = hypothesis.evidence, hypothesis.evidence.sight
    transform, rmse = sight.mesh_from_scan(place.pose), place.rmse * sight.storey.height
    if is_reversed:
        transform, rmse = inverted(transform), rmse / sight.scale
    overlap = float(place.agreeing.mean())
    return Candidate(transform, overlap, rmse, hypothesis.support, hypothesis.confidence)


def _overlap(place: Place, is_reversed: bool) -> Overlap:
    """The cells that lie on the plan, in the target's frame."""
    sight = place.sight
    onto = np.eye(4) if is_reversed else sight.mesh_from_scan(place.pose)
    onto = onto @ inverted(sight.own_from_scan)
    points = apply(onto, sight.cells.points[place.agreeing])
    normals = normalised(sight.cells.normals[place.agreeing] @ onto[:3, :3].T)
    return Overlap(points, normals, marks_of_places([place])[0].conflicting_share, no_symmetry())


def _why_refused(ranking: Ranking[Place]) -> str:
    if ranking.is_ambiguous:
        return (
            f"ambiguous: {ranking.rivals} places in the plan fit, as rooms or their corners are "
            "alike; an initial pose would choose among them"
        )
    return "too little of the floor and walls is seen to tell the place; take in more of the room"
