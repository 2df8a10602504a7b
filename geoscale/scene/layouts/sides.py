"""The outlines that are the room's, each as simple as its evidence. Lengths are in metres."""

import numpy as np
from matplotlib.path import Path

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats
from geoscale.scene.layouts.levels import JudgedLevels
from geoscale.scene.layouts.lines import PART_OF, Line, cells_on, fitted_line
from geoscale.scene.layouts.outline import OutlineSide
from geoscale.scene.layouts.plan import signed_area
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.layouts.strips import GAP, JudgedWalls, strip_width

Ring = list[OutlineSide]

#: Two walls that turn by less than 15° (this cosine) may be one.
_IN_LINE = 0.966
#: A step or a bend is kept if it is deeper than this many of the margins of the cells there.
_WORTH = 2.5
#: Without a sensor in it, an outline is a room if wall is seen along this share of it.
_WALLED = 0.5
#: A side is unseen if wall is seen along less than this share of it.
_UNSEEN = 0.1
#: A floor or a ceiling passes a side if it lies just beyond this share of it. Less may be a door.
_PASSED = 0.67
#: A side that is shorter than this is a mere crossing of lines.
_SHORTEST = 0.04


def rooms_among(rings: list[Ring], sensors: Floats) -> list[Ring]:
    """Those that hold a sensor, with their pillars. The others were only glimpsed from those."""
    outlines = [np.array([side.start for side in ring]) for ring in rings]
    outer = [k for k, outline in enumerate(outlines) if signed_area(outline) > 0]
    kept = [k for k in outer if Path(outlines[k]).contains_points(sensors[:, :2]).any()]
    if outer and not kept:
        supports = {k: sum(side.support for side in rings[k]) for k in outer}
        walled = {k: supports[k] / sum(side.length for side in rings[k]) for k in outer}
        best = max(outer, key=lambda k: supports[k] * walled[k])
        kept = [k for k in outer if walled[k] > _WALLED or k == best]
    return [
        ring
        for k, ring in enumerate(rings)
        if k in kept
        or (
            k not in outer
            and any(Path(outlines[n]).contains_point(tuple(ring[0].start)) for n in kept)
        )
    ]


def simplified(ring: Ring, room: ScannedRoom, walls: JudgedWalls) -> Ring:
    """With each wall fitted to its own cells, and no step that the sensor's error explains."""
    while len(ring) > 4:
        shifted = (ring[k:] + ring[:k] for k in np.argsort([side.length for side in ring]) - 1)
        simpler = next(filter(None, (_simpler(each, room, walls) for each in shifted)), None)
        if simpler is None:
            break
        ring = simpler
    for k in range(len(ring)):
        line = _fitted(ring[k].line, cells_of(ring[k], room), room, walls)
        ring = _joined([*ring[:k], ring[k]._replace(line=line), *ring[k + 1 :]]) or ring
    return ring


def opened(ring: Ring, room: ScannedRoom, levels: JudgedLevels) -> Ring:
    """A closed outline with those sides open that are only where the scan ends.

    No wall is seen along such a side, and the floor or the ceiling runs on past it.
    """
    if any(side.line.is_open for side in ring):
        return ring
    points = room.cells.points[levels.chances > 0.5]

    def is_passed(side: OutlineSide) -> bool:
        if side.support > _UNSEEN * side.length:
            return False
        places, depths = points[:, :2] @ side.line.along, -side.line.heights(points)
        is_beyond = (depths > PART_OF * room.thickness) & (depths < GAP) & side.spans(places)
        width = strip_width(room)
        return width * len(np.unique(places[is_beyond] // width)) > _PASSED * side.length

    return [
        side._replace(line=side.line._replace(is_open=True)) if is_passed(side) else side
        for side in ring
    ]


def cells_of(side: OutlineSide, room: ScannedRoom) -> Booleans:
    on = cells_on(side.line, room, room.cells, PART_OF)
    return on & side.spans(room.cells.points[:, :2] @ side.line.along) & (not side.line.is_open)


def _fitted(line: Line, held: Booleans, room: ScannedRoom, walls: JudgedWalls) -> Line:
    """The cells count as far as they are likely to be wall."""
    cells = rows_of(room.cells, held)
    weighted = cells._replace(areas=cells.areas * (walls.chances[held] + 1e-3))
    return fitted_line(line, weighted, room)


def _simpler(ring: Ring, room: ScannedRoom, walls: JudgedWalls) -> Ring | None:
    """With its first side carried on over a bend or a step, or its second left out if it is nil."""
    first = ring[0]
    for count in (1, 2):
        last, rest = ring[count], ring[count + 1 :]
        is_in_line = first.line.normal @ last.line.normal > _IN_LINE
        if not is_in_line or first.line.is_open or last.line.is_open:
            continue
        held, main = (
            cells_of(first, room) | cells_of(last, room),
            max(first, last, key=lambda s: s.support),
        )
        line = _fitted(main.line, cells_of(main, room), room, walls)
        margin = room.margins([*line.normal, 0])[held].mean() if held.any() else room.thickness
        corners = np.array([first.start, first.end, last.start, last.end])
        if np.ptp(line.heights(corners)) < _WORTH * margin * (3 - count):
            own = [(side.line, side.spans(side.line.places)) for side in (first, last)]
            spots = [
                np.outer(each.places[at], each.along) + each.offset * each.normal
                for each, at in own
            ]
            votes = np.concatenate([each.votes[at] for each, at in own])
            line = line._replace(places=np.vstack(spots) @ line.along, votes=votes)
            one = OutlineSide(first.start, last.end, line, first.support + last.support)
            if joined := _joined([one, *rest]):
                return joined
    return _joined([first, *ring[2:]]) if ring[1].length < _SHORTEST else None


def _joined(ring: Ring) -> Ring | None:
    """With each corner where its two lines cross; None if that would turn a side round."""
    lines = [side.line for side in ring]
    normals, offsets = (
        np.array([each.normal for each in lines]),
        np.array([each.offset for each in lines]),
    )
    pairs = np.column_stack([np.arange(len(ring)) - 1, np.arange(len(ring))])
    if len(ring) < 3 or np.abs(np.linalg.det(normals[pairs])).min() < 1e-6:
        return None
    corners = np.linalg.solve(normals[pairs], offsets[pairs][..., None])[..., 0]
    ends = zip(ring, corners, np.roll(corners, -1, axis=0), strict=True)
    joined = [side._replace(start=start, end=end) for side, start, end in ends]
    return joined if all(side.length > 0 for side in joined) else None
