"""The outline of a room, from the lines on which its walls may stand.

The lines cut the plane into convex regions, and an integer program says which are inside, as in
PolyFit (Nan and Wonka, 2017). It minimises the sum of these areas:

    what was seen outside + what was seen through the walls − what was seen of them + corners

Lengths are in metres.
"""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.layouts.lines import PART_OF, Line, cells_on
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.layouts.strips import GAP, RELIEF, JudgedWalls, seen_through, strip_width

#: The cost of a corner, in m².
CORNER = 0.09
#: The cost of a metre of outline, in m². It decides between outlines that are otherwise as good.
_LENGTH = 0.01
#: What that grows by where a wall that is askew is unseen, so that none is drawn far beyond that.
_ASKEW = 0.25
#: The support of a metre of wall that is seen, in m².
_USUAL_SUPPORT = 0.4
#: The cost of leaving the outline open anywhere, in m². A glimpse through a door is worth less.
_OPEN = 1.5
#: A sensor is inside the room, as surely as this many m² of surface are.
_SENSOR = 3.0
#: A depth camera smears edges into sheets that run on behind a wall. So what it shows outside
#: the outline, or through a wall, counts for this share of its area.
_BY_CAMERA = 0.15
#: Other scans count in full only if their error is less than this.
_PRECISE = 0.006
#: How far the open sides lie beyond all that was seen.
_PADDING = 0.13
#: The thickness of a wall whose other face is not seen.
_PARTITION = 0.1
#: The most lines, since regions are told apart by one bit for each.
_MOST_LINES = 62
#: The most of those that are seen walls.
MOST_WALLS = 48
#: The bits of the four open sides, which come first.
_WITHIN = 0b1111
#: The most branches of the search for the best outline; it keeps the best that it has by then.
_MOST_NODES = 200


class OutlineSide(NamedTuple):
    """A straight part of an outline, with the room on its left."""

    start: Floats
    end: Floats
    line: Line
    support: float  #: the area of wall that was seen on it

    @property
    def length(self) -> float:
        return float((self.end - self.start) @ self.line.along)

    def spans(self, places: Floats) -> Booleans:
        """Which places along its line are between its ends."""
        return (places > self.start @ self.line.along) & (places < self.end @ self.line.along)

    def scaled(self, factor: float) -> "OutlineSide":
        start, end, line, support = self
        return OutlineSide(factor * start, factor * end, line.scaled(factor), support)


class _Edge(NamedTuple):
    line: int
    corners: tuple[int, int]  #: in the order of the line's `along`
    front: int  #: the region on its left
    back: int
    support: float
    against: float


def find_outline(walls: JudgedWalls, room: ScannedRoom) -> list[list[OutlineSide]]:
    """Closed rings: anticlockwise round rooms, and clockwise round pillars."""
    seen = [line for line in walls.lines[:MOST_WALLS] if line.support > CORNER / 4]
    if not seen or not np.any(walls.indoors > 0.5):
        return []
    lines = [*_open_sides(seen, room, walls.indoors), *seen]
    unseen = _unseen_lines(seen, room, walls)[: _MOST_LINES - len(lines)]
    lines += [seen_through(line, room, walls.indoors) for line in unseen]
    corners, around, edges = _arrangement(lines)
    inside = _best_regions(lines, corners, around, edges, room, walls)
    border = [edge for edge in edges if edge.front in inside and edge.back not in inside]
    return [_sides(ring, corners, lines) for ring in _rings(border)]


def _open_sides(walls: list[Line], room: ScannedRoom, indoors: Floats) -> list[Line]:
    seen = np.vstack([room.cells.points[indoors > 0.5], room.sensors])[:, :2]
    main = min(walls, key=lambda line: line.skew > 0.1)
    normals = main.normal, main.along, -main.normal, -main.along
    return [Line(each, (seen @ each).min() - _PADDING, is_open=True) for each in normals]


def _unseen_lines(walls: list[Line], room: ScannedRoom, judged: JudgedWalls) -> list[Line]:
    """Where the room goes on behind a wall, that has a back; and where it goes on past a wall's
    end, another wall runs back from there."""
    cells, found = room.cells, list[Line]()

    def add(line: Line, point: Floats, within: float) -> None:
        alike = (each for each in walls + found if each.normal @ line.normal > 0.98)
        # A slit between two walls, or a wall of no thickness, would join rooms for nothing.
        facing = (each for each in walls if each.normal @ line.normal < -0.98)
        is_slit = any(
            -_PARTITION / 2 < each.heights(line.offset * line.normal) < GAP for each in facing
        )
        if not is_slit and all(abs(each.heights(point)) > within for each in alike):
            found.append(line)

    for wall in walls:
        is_behind = wall.heights(cells.points) < -GAP - PART_OF * room.margins([*wall.normal, 0])
        behind = cells.points[is_behind, :2] @ wall.along
        weights = (cells.weights * judged.indoors**2)[is_behind]
        is_own = cells_on(wall, room, cells, 1.0) & (judged.chances > 0.5)
        own = cells.points[is_own, :2] @ wall.along
        solid, against = np.sort(wall.places[wall.votes > 0]), np.minimum(wall.votes, 0)
        for stretch in np.split(solid, np.flatnonzero(np.diff(solid) > GAP) + 1):
            if (length := stretch[-1] - stretch[0]) < GAP:
                continue
            if weights[(behind > stretch[0]) & (behind < stretch[-1])].sum() > 8 * CORNER:
                middle = wall.offset * wall.normal + stretch.mean() * wall.along
                add(Line(-wall.normal, _PARTITION - wall.offset), middle - GAP * wall.normal, GAP)
            for sign, end in ((-1, stretch[0]), (1, stretch[-1])):
                past, through = sign * (behind - end), sign * (wall.places - end)
                area = weights[(past > 0) & (past < length)].sum()
                area -= against[(through > 0) & (through < length)].sum()
                if area > 2 * CORNER:
                    near = sign * own[sign * (own - end) < strip_width(room)]
                    last = near.max(initial=sign * end - GAP)
                    line = Line(sign * wall.along, last)
                    add(line, wall.offset * wall.normal + line.offset * line.normal, GAP / 2)
    return found


def _regions(lines: list[Line], points: Floats) -> Integers:
    """For each point, a number with a bit set for each line that it is in front of."""
    is_before = np.stack([line.heights(points) > 0 for line in lines], axis=-1)
    return is_before @ (1 << np.arange(len(lines)))


def _arrangement(lines: list[Line]) -> tuple[Floats, Integers, list[_Edge]]:
    """The crossings (k, 2) within the open sides, the four regions round each, and the edges."""
    normals = np.array([line.normal for line in lines])
    offsets = np.array([line.offset for line in lines])
    pairs = np.column_stack(np.triu_indices(len(lines), 1))
    pairs = pairs[np.abs(np.linalg.det(normals[pairs])) > 1e-9]
    corners = np.linalg.solve(normals[pairs], offsets[pairs][..., None])[..., 0]
    first, second = (1 << pairs).T
    regions = _regions(lines, corners) | first | second
    within = regions & _WITHIN == _WITHIN
    pairs, corners = pairs[within], corners[within]
    around = np.column_stack([regions, regions ^ first, regions ^ first ^ second, regions ^ second])
    edges = []
    for number, line in enumerate(lines):
        own = np.flatnonzero((pairs == number).any(axis=1))
        own = own[np.argsort(corners[own] @ line.along)]
        steps = np.searchsorted(corners[own] @ line.along, line.places)
        supports, against = (
            np.bincount(steps, (sign * line.votes).clip(0), len(own) + 1) for sign in (1, -1)
        )
        fronts = _regions(lines, (corners[own[:-1]] + corners[own[1:]]) / 2) | 1 << number
        for k, (ends, front) in enumerate(
            zip(pairwise(own.tolist()), fronts.tolist(), strict=True), 1
        ):
            edges.append(_Edge(number, ends, front, front ^ 1 << number, supports[k], against[k]))
    return corners, around[within], edges


def _best_regions(
    lines: list[Line],
    corners: Floats,
    around: Integers,
    edges: list[_Edge],
    room: ScannedRoom,
    walls: JudgedWalls,
) -> set[int]:
    """The unknowns are whether each region is inside, each edge a side and each crossing a turn,
    and whether the outline is open."""
    fronts, backs = np.array([(edge.front, edge.back) for edge in edges]).T
    regions = np.unique([*around.ravel(), *fronts, *backs])
    around, fronts, backs = (np.searchsorted(regions, each) for each in (around, fronts, backs))
    sides = len(regions) + np.arange(len(edges))
    turns = len(regions) + len(edges) + np.arange(len(corners))

    cells = room.cells
    nudges = PART_OF * room.thickness * cells.growths + _PARTITION / 2 + RELIEF * walls.chances
    nudges = nudges[:, None] * cells.normals
    seen = _regions(lines, np.vstack([cells.points + nudges, room.sensors]))
    doubt = _BY_CAMERA if room.is_by_camera else min(_PRECISE / (room.error + 1e-9), 1)
    weights = doubt * cells.weights * walls.indoors**4 * (1 - room.chance_of("window"))
    if not len(room.sensors):
        # The side that a face was seen from is then a guess, and a poor one close to a wall.
        weights *= np.maximum(walls.chances, np.abs(cells.normals[:, 2]))
    weights = np.append(weights, np.full(len(room.sensors), _SENSOR))
    known = np.isin(seen, regions)
    held = np.bincount(np.searchsorted(regions, seen[known]), weights[known], len(regions))
    lengths = np.linalg.norm(
        np.diff(corners[[edge.corners for edge in edges]], axis=1), axis=(1, 2)
    )
    of_walls = [
        _cost(edge, lines[edge.line], length) - edge.support + doubt * edge.against
        for edge, length in zip(edges, lengths, strict=True)
    ]
    costs = np.concatenate([-held, of_walls, np.full(len(corners), CORNER), [_OPEN]])
    open_sides = sides[[lines[edge.line].is_open for edge in edges]]

    def rule(
        unknowns: list[Integers], factors: tuple[int, ...], low: float, high: float
    ) -> LinearConstraint:
        columns = np.column_stack(unknowns)
        rows = np.indices(columns.shape)[0].ravel()
        entries = np.tile(factors, len(columns)), (rows, columns.ravel())
        return LinearConstraint(coo_array(entries, (len(columns), len(costs))), low, high)

    rules = [
        # An edge is a wall if its front is inside and its back is not; never the other way round.
        rule([sides, fronts, backs], (1, -1, 1), 0, 0),
        # The alternating sum of the regions round a crossing is ±1 at a corner, and else 0.
        rule([turns, *around.T], (1, -1, 1, -1, 1), 0, np.inf),
        rule([turns, *around.T], (1, 1, -1, 1, -1), 0, np.inf),
        rule([np.full(len(open_sides), len(costs) - 1), open_sides], (1, -1), 0, np.inf),
    ]
    most = np.append(regions & _WITHIN == _WITHIN, np.ones(len(costs) - len(regions)))
    solution = milp(
        costs,
        constraints=rules,
        integrality=np.arange(len(costs)) < len(regions),
        bounds=Bounds(0, most),
        options={"node_limit": _MOST_NODES},
    )
    return set() if solution.x is None else set(regions[solution.x[: len(regions)] > 0.5].tolist())


def _cost(edge: _Edge, line: Line, length: float) -> float:
    """Of a wall along an edge, before its votes."""
    unseen = max(length - edge.support / _USUAL_SUPPORT, 0)
    return _LENGTH * length + _ASKEW * min(5 * line.skew, 1) ** 2 * unseen * (not line.is_open)


def _rings(border: list[_Edge]) -> list[list[_Edge]]:
    """Edges joined end to start. Each ring starts at a corner."""
    onward, rings = {edge.corners[0]: edge for edge in border}, []
    while onward:
        ring = [onward.popitem()[1]]
        while ring[-1].corners[1] in onward:
            ring.append(onward.pop(ring[-1].corners[1]))
        turn = next(k for k in range(len(ring)) if ring[k].line != ring[k - 1].line)
        rings.append(ring[turn:] + ring[:turn])
    return rings


def _sides(ring: list[_Edge], corners: Floats, lines: list[Line]) -> list[OutlineSide]:
    sides = []
    for number, group in groupby(ring, lambda edge: edge.line):
        edges = list(group)
        start, end = corners[edges[0].corners[0]], corners[edges[-1].corners[1]]
        sides.append(OutlineSide(start, end, lines[number], sum(edge.support for edge in edges)))
    return sides
