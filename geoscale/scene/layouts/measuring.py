"""A plan's walls and openings, with how well each is known."""

import numpy as np

from geoscale._types import Floats
from geoscale.scene.layouts.openings import openings_in
from geoscale.scene.layouts.outline import OutlineSide
from geoscale.scene.layouts.plan import Opening, Wall
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.layouts.shell import RoomSearch
from geoscale.scene.layouts.sides import cells_of
from geoscale.scene.layouts.strips import GAP

#: In metres: two walls fix their corner if each is seen this near to it, as beside a wardrobe.
_NEAR_CORNER = 0.8


def measured_walls(
    search: RoomSearch, confidences: Floats, origin: Floats, metre: float
) -> list[Wall]:
    """In the scan's unit, from an origin in that. `confidences` has one for each wall."""
    room, walls, left = search.shell.scanned, [], iter(confidences)
    for ring in search.shell.rings:
        chances = [0.0 if side.line.is_open else float(next(left)) for side in ring]
        seen = [
            _seen_stretches(side, room) if c > 0.5 else np.zeros((0, 2))
            for side, c in zip(ring, chances, strict=True)
        ]
        for k, side in enumerate(ring):
            if side.line.is_open:
                continue
            ends, errors, is_whole = np.array([0.0, side.length]), [], True
            for end, other in enumerate((k - 1, (k + 1) % len(ring))):
                gap = abs(seen[k].flat[-end] - ends[end]) if len(seen[k]) else side.length
                if ring[other].line.is_open:
                    ends[end], is_whole = seen[k].flat[-end] if len(seen[k]) else ends[end], False
                elif len(seen[other]):
                    its_gap = abs(seen[other].flat[end - 1] - (1 - end) * ring[other].length)
                    sine = abs(ring[other].line.normal @ side.line.along)
                    errors.append(_error(ring[other], room) * (1 + its_gap) / sine)
                    is_whole &= bool(max(gap, its_gap) < _NEAR_CORNER)
                else:
                    errors.append(gap / 2 + GAP / 2)
                    is_whole = False
            start, stop = metre * (side.start + np.outer(ends, side.line.along)) - origin
            uncertainty = metre * float(np.hypot(*errors)) if len(errors) == 2 else None
            stretches = tuple(map(tuple, (metre * (seen[k] - ends[0])).tolist()))
            is_seen = bool(len(seen[k]))
            walls.append(
                Wall(
                    start,
                    stop,
                    is_seen,
                    bool(is_whole and is_seen),
                    chances[k],
                    uncertainty,
                    stretches,
                )
            )
    return walls


def measured_openings(
    search: RoomSearch, walls: list[Wall], origin: Floats, metre: float
) -> list[Opening]:
    openings = []
    for number, (side, _) in enumerate(search.shell.walls):
        for kind, places, heights in openings_in(side, search) if walls[number].is_seen else ():
            ends = metre * (side.start + np.outer(places, side.line.along)) - origin
            limits = np.array(walls[number][:2]) @ side.line.along
            along = ends @ side.line.along
            start, end = ends + np.outer(along.clip(*limits) - along, side.line.along)
            if (end - start) @ side.line.along > 0:
                openings.append(Opening(kind, number, start, end, *(metre * heights).tolist()))
    return openings


def _seen_stretches(side: OutlineSide, room: ScannedRoom) -> Floats:
    """(k, 2) from its start. The cells along a corner face neither way, so a stretch is taken on
    to a corner that is near."""
    places = np.sort((room.cells.points[cells_of(side, room), :2] - side.start) @ side.line.along)
    runs = np.split(places, np.flatnonzero(np.diff(places) > GAP) + 1)
    stretches = np.reshape([run[[0, -1]] for run in runs if len(run) > 2], (-1, 2))
    stretches[stretches[:, 0] < GAP / 2, 0] = 0.0
    stretches[stretches[:, 1] > side.length - GAP / 2, 1] = side.length
    return stretches


def _error(side: OutlineSide, room: ScannedRoom) -> float:
    """The standard deviation of a wall's place: the sensor's error there, and the wall's bends."""
    held = cells_of(side, room)
    bends = np.median(np.abs(side.line.heights(room.cells.points[held])))
    return float(np.hypot(room.error * room.cells.growths[held].mean(), bends))
