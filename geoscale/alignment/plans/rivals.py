"""Ranking the places of a scan in a plan.

Those that no other refutes go to the verifier, each as the scan's shell against the plan under it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import measure
from geoscale.alignment.evidence.plan import Place, place_at
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.plans.sight import Sight
from geoscale.alignment.poses import SAME, distinct
from geoscale.alignment.verdict.ranking import Hypothesis
from geoscale.features.described import Features
from geoscale.scalespace.space import ScaleSpace
from geoscale.surface.samples import restricted
from geoscale.surface.transforms import apply, from_parts, inverted, normalised

#: In storeys: a pose is slid so far, which is about the depth of furniture.
_SLIDE = 0.2
#: So many places are verified. The others agree less, and are taken to be as likely as the last.
_VERIFIED = 8
#: The log-odds that no place is right, in a plan of one room. More rooms offer more chance fits,
#: up to so many: chance matches one distance between walls, and seldom all of a room's.
_ELSEWHERE, _MOST_ROOMS = 0.7, 3
#: In square storeys: the floor of a room.
_ROOM = 4.0
#: The least and the most log-odds that a place gains on another for each square storey more of its
#: walls that agree. A sliver of wall may be a door's jamb or the side of a cupboard.
_PER_WALL = 2.0, 40.0


class Ranked(NamedTuple):
    sight: Sight
    place: Place
    hypothesis: Hypothesis  #: from the scan's shell to the plan
    confidence: float


def ranked(sight: Sight, poses: Floats) -> list[Ranked]:
    """The likeliest places first. There are none unless the best one fits."""
    return _weighed(sight, _unrefuted(sight, poses))


def unrivalled(sight: Sight, pose: Floats) -> list[Ranked]:
    """The place at a pose that is vouched for, if it fits."""
    return _weighed(sight, [place_at(sight, pose)])


def _weighed(sight: Sight, places: list[Place]) -> list[Ranked]:
    hypotheses = parallel_map(lambda each: _verified(sight, each), places[:_VERIFIED])
    odds = np.array([-np.inf if each is None else each.log_odds for each in hypotheses])
    if not np.isfinite(odds).any():
        return []
    odds = odds[np.minimum(np.arange(len(places)), _VERIFIED - 1)]
    walls = np.array([each.wall_area for each in places])
    lead, (least, most) = (walls[odds.argmax()] - walls).clip(0), _PER_WALL
    odds = odds.clip(odds.max() - most * lead, odds.max() - least * lead)
    rooms = np.clip(sight.storey.floor_area / _ROOM, 1, _MOST_ROOMS)
    confidences = softmax([*odds, _ELSEWHERE + np.log(rooms)]).tolist()
    found = zip(places, hypotheses, confidences, strict=False)
    kept = [Ranked(sight, place, each, confidence) for place, each, confidence in found if each]
    kept.sort(key=lambda each: (-each.confidence, -each.hypothesis.log_odds))
    return kept if kept[0].place.fits else []


def _verified(sight: Sight, place: Place) -> Hypothesis | None:
    """The scan's samples that are near the plan, against their feet on it."""
    scan, storey, hits = sight.scan, sight.storey, sight.hits(place.pose, sight.every)
    owners = scan.space.owners(sight.level)
    # All rooms are about as high, so of the floor and the ceiling only the larger is evidence.
    facing = hits.normals[:, 2] * hits.is_near
    is_shell = np.append(hits.is_near & (facing * np.sign(facing.sum()) > -0.5), False)[owners]
    if not is_shell.any():
        return None
    shell, owners = restricted(scan.space.original, is_shell).samples, owners[is_shell]
    points, normals = apply(place.pose @ sight.own_from_scan, shell.points), hits.normals[owners]
    points -= np.vecdot(points - hits.crossings[owners], normals)[:, None] * normals
    back = inverted(storey.upright_from_mesh)
    feet = shell._replace(
        points=apply(back, points),
        normals=normalised(normals @ back[:3, :3].T),
        areas=shell.areas * sight.scale**2,
    )
    ours = Features(ScaleSpace(scan.surface, shell), viewpoints=(scan.viewpoint, None))
    pairing = Pairing(ours, Features(ScaleSpace(storey.surface, feet)), sight.scale)
    evidence = measure(pairing, pairing.converted(sight.mesh_from_scan(place.pose)))
    if evidence is None:
        return None
    # The plan knows its free space as a scan with a viewpoint does, and the place has met it.
    setting = {"viewpoints": evidence.measurements["viewpoints"] + 1}
    return Hypothesis.of(replace(evidence, measurements=evidence.measurements | setting))


def _unrefuted(sight: Sight, poses: Floats) -> list[Place]:
    places = [place for pose in poses if not (place := place_at(sight, pose)).is_upside_down]
    places.sort(key=lambda each: _cost(sight, each))
    if not places or not places[0].fits:
        return []
    best = places[0]
    places += [place_at(sight, pose) for pose in _slid(sight, best)]
    own = np.array([each.pose for each in places]) @ sight.own_from_scan
    places = [places[k] for k in distinct(sight.scan, own, SAME / 4)]
    places = [each for each in places if not best.refutes(each, sight.area * len(each.agreeing))]
    return sorted(places, key=lambda each: _cost(sight, each))


def _cost(sight: Sight, place: Place) -> float:
    return float(4 * place.conflicts.sum() - sight.area * place.agreeing.sum())


def _slid(sight: Sight, place: Place) -> list[Floats]:
    """The pose, moved along each wall and upward. What held it that way may be furniture."""
    labels = sight.cells.labels[place.agreeing]
    normals = sight.planes[np.unique(labels[labels >= 0]), :3] @ place.pose[:3, :3].T
    along = normalised(np.cross(normals[np.abs(normals[:, 2]) < 0.5], (0, 0, 1)))
    along = np.vstack([along[~np.tril(np.abs(along @ along.T) > 0.99, -1).any(axis=1)], (0, 0, 1)])
    return [from_parts(np.eye(3), _SLIDE * each) @ place.pose for each in (*along, *-along)]
