"""The outline of a room, from the lines on which its walls may stand.

The lines cut the plane into convex regions, and an integer program says which are inside, as in
PolyFit (Nan and Wonka, 2017). It minimises the sum of these areas:

    what was seen outside + what was seen through the walls − what was seen of them + corners
"""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from geoscale._types import Floats, Integers
from geoscale.scene.layouts.bounds import GAP, RECESS, Line, RoomLevels, seen_through
from geoscale.scene.layouts.scanned import ScannedRoom

#: The cost of a corner, over the square of the room's height.
_CORNER = 0.03
#: The cost of a length of wall, over the room's height. It only decides between outlines that are
#: otherwise as good.
_LENGTH = 0.002
#: Over the room's height: how far the open sides lie beyond all that was seen.
_PADDING = 0.05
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


class _Edge(NamedTuple):
    line: int
    corners: tuple[int, int]  #: in the order of the line's `along`
    front: int  #: the region on its left
    back: int
    votes: float
    support: float


def find_outline(
    walls: list[Line], scanned: ScannedRoom, levels: RoomLevels
) -> list[list[OutlineSide]]:
    """Closed rings: anticlockwise round rooms, and clockwise round pillars."""
    lines = [*_open_sides(walls[0], scanned, levels), *walls[:MOST_WALLS]]
    lines += _hidden_returns(lines, scanned, levels)[: _MOST_LINES - len(lines)]
    corners, around, edges = _arrangement(lines)
    inside = _best_regions(lines, corners, around, edges, scanned, levels)
    border = [edge for edge in edges if edge.front in inside and edge.back not in inside]
    return [_sides(ring, corners, lines) for ring in _rings(border)]


def _open_sides(main: Line, scanned: ScannedRoom, levels: RoomLevels) -> list[Line]:
    seen = np.vstack([scanned.cells.points, scanned.sensors])[:, :2]
    normals = main.normal, main.along, -main.normal, -main.along
    padding = _PADDING * levels.scale
    return [Line(each, (seen @ each).min() - padding, is_open=True) for each in normals]


def _hidden_returns(lines: list[Line], scanned: ScannedRoom, levels: RoomLevels) -> list[Line]:
    """Where a wall ends and more is seen beyond it, another must run back from its end, unseen."""
    gap, returns = GAP * levels.scale, list[Line]()
    for wall in lines:
        solid = np.sort(wall.places[wall.votes > 0])
        crossed = wall.places[wall.votes < 0]
        for stretch in np.split(solid, np.flatnonzero(np.diff(solid) > gap) + 1):
            if len(stretch) < 2 or stretch[-1] - stretch[0] < gap:
                continue
            for sign, end in ((-1, stretch[0]), (1, stretch[-1])):
                beyond = sign * (crossed - end)
                unseen = beyond[beyond > 0].min(initial=np.inf)
                if unseen > max(2 * gap, stretch[-1] - stretch[0]):
                    continue
                line = Line(sign * wall.along, sign * end + unseen / 2)
                corner = wall.offset * wall.normal + line.offset * line.normal
                alike = [each for each in lines + returns if each.normal @ line.normal > 0.9]
                if all(abs(each.heights(corner)) > gap for each in alike if not each.is_open):
                    places, _, through = seen_through(line, scanned)
                    returns.append(line._replace(places=places, votes=-through))
    return returns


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
        votes, supports = (
            np.bincount(steps, v, len(own) + 1) for v in (line.votes, line.votes.clip(0))
        )
        fronts = _regions(lines, (corners[own[:-1]] + corners[own[1:]]) / 2) | 1 << number
        for k, (ends, front) in enumerate(
            zip(pairwise(own.tolist()), fronts.tolist(), strict=True), 1
        ):
            edges.append(_Edge(number, ends, front, front ^ 1 << number, votes[k], supports[k]))
    return corners, around[within], edges


def _best_regions(
    lines: list[Line],
    corners: Floats,
    around: Integers,
    edges: list[_Edge],
    scanned: ScannedRoom,
    levels: RoomLevels,
) -> set[int]:
    """The unknowns are whether each region is inside, each edge a wall and each crossing a turn."""
    fronts, backs = np.array([(edge.front, edge.back) for edge in edges]).T
    regions = np.unique([*around.ravel(), *fronts, *backs])
    around, fronts, backs = (np.searchsorted(regions, each) for each in (around, fronts, backs))
    walls = len(regions) + np.arange(len(edges))
    turns = len(regions) + len(edges) + np.arange(len(corners))

    cells = scanned.cells
    nudges = (
        np.maximum(2 * scanned.thickness * cells.growths, RECESS * scanned.span)[:, None]
        * cells.normals
    )
    seen = _regions(lines, np.vstack([cells.points + nudges, scanned.sensors]))
    weights = np.append(cells.weights, np.full(len(scanned.sensors), levels.scale**2))
    known = np.isin(seen, regions)
    held = np.bincount(np.searchsorted(regions, seen[known]), weights[known], len(regions))
    lengths = np.linalg.norm(
        np.diff(corners[[edge.corners for edge in edges]], axis=1), axis=(1, 2)
    )
    is_solid = np.array([not lines[edge.line].is_open for edge in edges])
    of_walls = _LENGTH * levels.scale * lengths * is_solid - [edge.votes for edge in edges]
    costs = np.concatenate([-held, of_walls, np.full(len(corners), _CORNER * levels.scale**2)])

    def rule(
        unknowns: list[Integers], factors: tuple[int, ...], low: float, high: float
    ) -> LinearConstraint:
        columns = np.column_stack(unknowns)
        rows = np.indices(columns.shape)[0].ravel()
        entries = np.tile(factors, len(columns)), (rows, columns.ravel())
        return LinearConstraint(coo_array(entries, (len(columns), len(costs))), low, high)

    rules = [
        # An edge is a wall if its front is inside and its back is not; never the other way round.
        rule([walls, fronts, backs], (1, -1, 1), 0, 0),
        # The alternating sum of the regions round a crossing is ±1 at a corner, and else 0.
        rule([turns, *around.T], (1, -1, 1, -1, 1), 0, np.inf),
        rule([turns, *around.T], (1, 1, -1, 1, -1), 0, np.inf),
    ]
    most = np.append(regions & _WITHIN == _WITHIN, np.ones(len(costs) - len(regions)))
    solution = milp(
        costs / levels.scale**2,
        constraints=rules,
        integrality=np.arange(len(costs)) < len(regions),
        bounds=Bounds(0, most),
        options={"node_limit": _MOST_NODES},
    )
    return set() if solution.x is None else set(regions[solution.x[: len(regions)] > 0.5].tolist())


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
