"""Which parts of a room's upright planes are wall, and what is only seen through them.

A plane is cut into upright strips. A fitted network judges each by what lies on it, before it and
behind it. A ray that passes under a strip of wall has gone through a window, a door or a mirror,
and what it meets is not the room. Lengths are in metres.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import expit

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.verdict.verifier import Network
from geoscale.scene.layouts.levels import RoomLevels
from geoscale.scene.layouts.lines import FACING, PART_OF, Line, cells_on
from geoscale.scene.layouts.scanned import ScannedRoom
from geoscale.scene.models import class_log_odds, log_odds_of

#: The least width of a strip, and the height of the rows in which rays through it are counted.
_STRIP = 0.1
#: The borders of the bands behind a plane (negative) and before it, in which cells are counted.
_BANDS = np.array([-2.5, -0.8, -0.3, 0.0, 0.3, 0.8])
#: A strip's surroundings reach this far along the plane, each way.
_AROUND = 0.8
#: Two stretches of a plane are one across a gap of less than this.
GAP = 0.3
#: How far parts of a wall may lie behind its plane, as panes, shut doors and a curtain's folds do.
RELIEF = 0.15
#: A strip counts in full when this much of its height is seen.
_TELLING = 0.6
#: A strip of furniture counts this much against a wall, which may be just behind it.
_HIDING = 0.15
#: What lies further above the ceiling or below the floor than this is outdoors, or a reflection.
_OUTSIDE = 0.4


class Crossings(NamedTuple):
    """Where rays pass through a plane from its front."""

    cells: Integers  #: that the rays end on
    places: Floats
    heights: Floats


class Strips(NamedTuple):
    """Those of one plane that have cells on them."""

    line: Line
    width: float
    numbers: Integers  #: a strip runs from its number times the width
    members: Integers  #: the cells on the plane
    owners: Integers  #: the strip of each of those
    tops: Floats  #: the z of each strip's highest cell
    crossings: Crossings
    measurements: dict[str, Floats]

    @property
    def places(self) -> Floats:
        return (self.numbers + 0.5) * self.width

    def means(self, values: Floats) -> Floats:
        """For each strip, the mean over its cells of some values of all cells."""
        return np.bincount(self.owners, values[self.members]) / np.bincount(self.owners)

    def over(self) -> Integers:
        """For each crossing, the strip that it passes under, or −1."""
        wanted = np.floor(self.crossings.places / self.width)
        at = np.searchsorted(self.numbers, wanted).clip(max=len(self.numbers) - 1)
        is_under = (self.numbers[at] == wanted) & (self.tops[at] > self.crossings.heights)
        return np.where(is_under, at, -1)


class JudgedWalls(NamedTuple):
    lines: list[Line]  #: with their votes, the best supported first
    indoors: Floats  #: (n,) the chance that each cell is in the room, and not seen through a wall
    chances: Floats  #: (n,) the chance that each cell is wall


def between_levels(room: ScannedRoom, levels: RoomLevels) -> Booleans:
    points = room.cells.points
    is_within = points[:, 2] < np.minimum(levels.ceiling_over(points), levels.top + 1) + _OUTSIDE
    if levels.floor is None:
        return is_within
    return is_within & (points[:, 2] > levels.floor - 3 * room.margins((0, 0, 1)))


def judge_walls(
    planes: list[Strips], room: ScannedRoom, levels: RoomLevels, network: Network
) -> JudgedWalls:
    cells = room.cells
    # A curtain hangs before its wall and a pane sits behind it, so a window says neither.
    is_wall = room.chance_of("wall", "picture")
    is_other = room.chance_of(*room.chances) - is_wall - room.chance_of("window")
    indoors, chances = between_levels(room, levels).astype(float), np.zeros(len(is_wall))
    judged = []
    for strips in planes:
        odds = log_odds_of(network, strips.measurements)
        own = expit(odds + class_log_odds(strips.means(is_wall), strips.means(is_other).clip(0)))
        through = strips.crossings.cells
        indoors[through] = np.minimum(indoors[through], 1 - np.append(own, 0)[strips.over()])
        chances[strips.members] = np.maximum(chances[strips.members], own[strips.owners])
        judged.append(own)
    lines = []
    for strips, own in zip(planes, judged, strict=True):
        seen = np.bincount(strips.owners, cells.areas[strips.members]) / strips.width
        votes = strips.width * np.sqrt(np.minimum(seen / _TELLING, 1)) * (2 * own - 1)
        votes[votes < 0] *= _HIDING
        votes *= strips.means(indoors**2 * np.sqrt(cells.nearness))
        places = strips.means(cells.points[:, :2] @ strips.line.along)
        lines.append(seen_through(strips.line._replace(places=places, votes=votes), room, indoors))
    return JudgedWalls(sorted(lines, key=lambda line: -line.support), indoors, chances)


def seen_through(line: Line, room: ScannedRoom, indoors: Floats) -> Line:
    """The line with a vote against it for the area through which the room is seen."""
    through, width = crossings_of(line, room), strip_width(room)
    keys = np.floor(through.places / width).astype(np.int64) << 20
    keys += np.floor(through.heights / width).astype(np.int64) + (1 << 19)
    _, first, owners = np.unique(keys, return_index=True, return_inverse=True)
    depths = -line.heights(room.cells.points[through.cells])
    sure = indoors[through.cells] ** 2 * np.clip(depths / RELIEF - 1, 0, 1)
    shares = np.bincount(owners, sure) / np.bincount(owners)
    places, votes = through.places[first], -shares * width**2
    return line._replace(places=np.append(line.places, places), votes=np.append(line.votes, votes))


def crossings_of(line: Line, room: ScannedRoom) -> Crossings:
    cells = room.cells
    before, after = line.heights(cells.eyes), line.heights(cells.points)
    through = np.flatnonzero((before > 0) & (after < -PART_OF * room.margins([*line.normal, 0])))
    eyes, shares = cells.eyes[through], before[through] / (before - after)[through]
    points = eyes + shares[:, None] * (cells.points[through] - eyes)
    return Crossings(through, points[:, :2] @ line.along, points[:, 2])


def strip_width(room: ScannedRoom) -> float:
    return max(_STRIP, 1.2 * room.pitch)


def strips_of(lines: list[Line], room: ScannedRoom, levels: RoomLevels) -> list[Strips]:
    """A cell is of the first plane that it lies on, so that no wall is counted twice."""
    within, found = between_levels(room, levels), []
    is_free = within.copy()
    for line in lines:
        members = np.flatnonzero(is_free & cells_on(line, room, room.cells, PART_OF))
        if len(members) > 2:
            is_free[members] = False
            found.append(_strips(line, members, within, room, levels))
    return found


def _strips(
    line: Line, members: Integers, within: Booleans, room: ScannedRoom, levels: RoomLevels
) -> Strips:
    cells, width = room.cells, strip_width(room)
    steps = np.floor(cells.points[:, :2] @ line.along / width).astype(int)
    numbers, owners = np.unique(steps[members], return_inverse=True)
    tops, lows = np.full(len(numbers), -np.inf), np.full(len(numbers), np.inf)
    np.maximum.at(tops, owners, cells.points[members, 2])
    np.minimum.at(lows, owners, cells.points[members, 2])
    strips = Strips(line, width, numbers, members, owners, tops, crossings_of(line, room), {})

    areas = np.bincount(owners, cells.areas[members])
    stretches = np.cumsum(np.diff(numbers, prepend=numbers[0]) * width > GAP + width)
    highest = np.full(stretches[-1] + 1, -np.inf)
    np.maximum.at(highest, stretches, tops)
    middles = np.outer(strips.places, line.along) + line.offset * line.normal
    ceiling = np.minimum(levels.ceiling_over(middles), levels.top)
    is_seen_over = np.isin(numbers, np.floor(strips.crossings.places[strips.over() < 0] / width))
    is_cut_off = ~is_seen_over & (len(room.sensors) > 0)
    eye = np.median(room.sensors[:, 2]) if len(room.sensors) else levels.bottom + 1.4
    ones = np.ones(len(numbers))
    measurements = {
        "seen": np.log(areas / width + 0.05),
        "top": np.minimum(tops - levels.bottom, 3),
        "low": np.minimum(lows - levels.bottom, 3),
        "over_sensor": np.tanh(tops - eye),
        "headroom": np.tanh(2 * (ceiling - tops)),
        "stretch_headroom": np.tanh(2 * (ceiling - highest[stretches])),
        "stretch_length": np.log(width * np.bincount(stretches))[stretches],
        "stretch_area": np.log(np.bincount(stretches, areas) + 0.02)[stretches],
        "plane_area": ones * np.log(areas.sum() + 0.02),
        "facing": np.log(1.002 - strips.means(cells.normals[:, :2] @ line.normal).clip(max=1)),
        "off_plane": strips.means(
            np.abs(line.heights(cells.points)) / room.margins([*line.normal, 0])
        ),
        "edge_on": np.sqrt(strips.means(np.abs(cells.rays[:, :2] @ line.normal))),
        "nearness": strips.means(cells.nearness),
        "skew": ones * min(line.skew, 0.2),
        "seen_over": is_seen_over * 1.0,
        # A strip that the picture's edge cuts off is only known to be at least so high.
        "known_top": np.where(is_cut_off, 2.5, np.minimum(tops - levels.bottom, 3)),
        "has_floor": ones * (levels.floor is not None),
        "has_ceiling": ones * (levels.ceiling is not None),
        "has_sensor": ones * (len(room.sensors) > 0),
    }
    return strips._replace(measurements=measurements | _surroundings(strips, steps, within, room))


def _surroundings(
    strips: Strips, steps: Integers, within: Booleans, room: ScannedRoom
) -> dict[str, Floats]:
    """In each band before and behind a strip: what faces which way, and how high it reaches."""
    cells, line, reach = room.cells, strips.line, int(np.ceil(_AROUND / strips.width))
    first, count = strips.numbers[0] - reach, np.ptp(strips.numbers) + 2 * reach + 1
    depths = line.heights(cells.points)
    is_off = np.abs(depths) > PART_OF * room.margins([*line.normal, 0])
    chosen = within & is_off & (depths < _BANDS[-1]) & (steps >= first) & (steps < first + count)
    cosines, upward = cells.normals[chosen, :2] @ line.normal, cells.normals[chosen, 2]
    names = "alike", "opposite", "upward", "downward", "sideways"
    ways = [cosines > FACING, cosines < -FACING, upward > FACING, upward < -FACING]
    bins = (
        np.searchsorted(_BANDS, depths[chosen]),
        np.select(ways, range(4), 4),
        steps[chosen] - first,
    )
    shape = len(_BANDS), len(names), count
    flat = np.ravel_multi_index(bins, shape)
    areas = np.bincount(flat, cells.areas[chosen], np.prod(shape)).reshape(shape) / strips.width
    tops = np.full(areas.size, -np.inf)
    np.maximum.at(tops, flat, cells.points[chosen, 2])
    tops, own = tops.reshape(shape), strips.numbers - first
    found: dict[str, Floats] = {}
    near = np.log(uniform_filter1d(areas, 3)[..., own].clip(0) + 0.03)
    wide = np.log(uniform_filter1d(areas, 2 * reach + 1)[..., own].clip(0) + 0.03)
    for band in range(len(_BANDS)):
        found |= {f"{name}_{band}": near[band, way] for way, name in enumerate(names[:4])}
        found |= {f"{names[way]}_around_{band}": wide[band, way] for way in (0, 4)}
        found[f"above_{band}"] = np.tanh(2 * (tops[band].max(axis=0)[own] - strips.tops))
        around = maximum_filter1d(tops[band, 0], 2 * reach + 1)[own]
        found[f"alike_above_{band}"] = np.tanh(2 * (around - strips.tops))
    return found
