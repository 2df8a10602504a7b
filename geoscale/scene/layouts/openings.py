"""The doors and windows of a wall, from a raster of its face. Lengths are in metres.

An opening is a rectangle in which rays go through the wall, in which a photograph shows a window,
or from which nothing came back though nothing hides it and there is wall round it. A mirror is
told from an opening by what it shows, which is the room's reflection.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.layouts.lines import PART_OF
from geoscale.scene.layouts.outline import OutlineSide
from geoscale.scene.layouts.shell import FIRST_WALL, RoomSearch
from geoscale.scene.layouts.sides import cells_of
from geoscale.scene.layouts.strips import GAP, crossings_of, strip_width

#: The least width and height of an opening.
_SMALLEST = 0.45
#: An opening and what hides it fill this share of its rectangle.
_FILLED = 0.8
#: The least height of a door, and the greatest width of one whose threshold is hidden.
_DOOR = 1.7, 1.3
#: An opening that comes this near to the floor has no sill.
_THRESHOLD = 0.25
#: Most of what is seen through a door is this near, and a window's view is further off.
_NEXT_ROOM = 5.0
#: Where the sensor is not known, things that are this near to a wall are taken to hide it.
_NEAR = 1.2
#: It is a mirror if this share of the upright things in it are reflections of the room's.
_REFLECTED = 0.3
#: So it is if this share of all that it shows is.
_ALL_REFLECTED = 0.9


class WallOpening(NamedTuple):
    kind: str  #: "door" or "window"
    places: Floats  #: (2,) from the wall's start
    heights: Floats  #: (2,) above the floor


class _Face:
    """A wall's face, as a raster [along, up] and as the places of cells on that."""

    def __init__(self, side: OutlineSide, search: RoomSearch) -> None:
        self.side, self.room, levels = side, search.shell.scanned, search.shell.levels
        self.origin = np.array([side.start @ side.line.along, levels.bottom])
        self.size, self.pixel = (
            np.array([side.length, levels.top - levels.bottom]),
            strip_width(self.room),
        )
        self.shell, cells = search.shell, self.room.cells
        self.depths = side.line.heights(cells.points)
        self.square_on = self._places(cells.points)
        # A thing hides the part of the wall at which its ray is aimed.
        before = side.line.heights(cells.eyes)
        runs = before / np.maximum(before - self.depths, 1e-6)
        aimed = self._places(cells.eyes + runs[:, None] * (cells.points - cells.eyes))
        is_before = self.depths > PART_OF * self.room.margins([*side.line.normal, 0])
        is_thing = is_before & (search.levels.chances < 0.5)
        self.hiding = aimed[is_before & (before > self.depths)]
        if not len(self.room.sensors):
            self.hiding = self.square_on[
                is_thing & (self.depths < _NEAR) & (search.walls.chances < 0.5)
            ]

    def _places(self, points: Floats) -> Floats:
        return np.column_stack([points[:, :2] @ self.side.line.along, points[:, 2]]) - self.origin

    def raster(self, places: Floats) -> Booleans:
        found = np.zeros((self.size // self.pixel).astype(int) + 1, bool)
        within = ((places >= 0) & (places < self.size)).all(axis=1)
        found[tuple((places[within] // self.pixel).astype(int).T)] = True
        return found


def openings_in(side: OutlineSide, search: RoomSearch) -> Iterator[WallOpening]:
    face, room = _Face(side, search), search.shell.scanned
    through = crossings_of(side.line, room)
    crossed = np.column_stack([through.places, through.heights]) - face.origin
    is_window = room.chance_of("window") > 0.5
    panes = face.square_on[is_window & (np.abs(face.depths) < GAP)]
    wall = face.raster(face.square_on[cells_of(side, room) & ~is_window])
    shown, hidden = face.raster(np.vstack([crossed, panes])), face.raster(face.hiding)
    is_framed = _beyond(wall, 0) & _beyond(wall[::-1], 0)[::-1] & _beyond(wall[:, ::-1], 1)[:, ::-1]
    blank = is_framed & ~(wall | shown | hidden)
    is_open = (shown & ~wall) | ndimage.binary_opening(blank, np.ones((3, 3)))
    labels = ndimage.label(is_open)[0]
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        low, high = (
            face.pixel * np.array([[s.start, s.stop] for s in box])
            + face.pixel * np.array([-0.5, 0.5])
        ).T
        low, high = low.clip(0), np.minimum(high, face.size)
        own, is_shown = labels[box] == number, shown[box].mean() > 1 - _FILLED
        filled = (own | (hidden[box] & is_shown)).mean()
        if (high - low).min() < _SMALLEST + face.pixel or filled < _FILLED:
            continue
        behind = through.cells[_within(crossed, low, high)]
        if not len(room.sensors):
            # The view through an opening widens with the depth.
            spread = np.abs(face.depths[:, None]) / 2
            is_in_view = _within(face.square_on, low - spread, high + spread)
            behind = np.flatnonzero((face.depths < -GAP) & is_in_view)
        is_glazed = face.raster(panes)[box].mean() > 1 - _FILLED
        has_sill = wall[box[0], : box[1].start].any(axis=1).mean() > 0.5
        is_door = not (has_sill or is_glazed) and high[1] > _DOOR[0]
        is_into_room = not len(behind) or np.median(-face.depths[behind]) < _NEXT_ROOM
        is_door &= low[1] < _THRESHOLD or (
            is_shown and is_into_room and high[0] - low[0] < _DOOR[1]
        )
        is_seen_as_window = is_glazed if room.chances else is_shown or has_sill
        if (is_door or is_seen_as_window) and not _is_mirror(behind, face):
            heights = np.array([0.0 if is_door else low[1], high[1]])
            yield WallOpening("door" if is_door else "window", np.array([low[0], high[0]]), heights)


def _beyond(wall: Booleans, axis: int) -> Booleans:
    """Where there is wall at a lower index."""
    return np.logical_or.accumulate(wall, axis)


def _within(places: Floats, low: Floats, high: Floats) -> Booleans:
    return np.asarray(((places > low) & (places < high)).all(axis=1))


def _is_mirror(behind: Integers, face: _Face) -> bool:
    """Floors and side walls run on through a door too, so they tell only if nothing else shows."""
    room, normal = face.room, np.append(face.side.line.normal, 0)
    shown = behind[face.depths[behind] < -GAP]
    if not len(shown):
        return False
    reflected = room.cells.points[shown] - 2 * np.outer(face.depths[shown], normal)
    gaps = KDTree(room.cells.points).query(reflected, distance_upper_bound=face.pixel)[0]
    # A mirror also shows walls that are hidden from the scanner.
    labels = face.shell.labels(rows_of(room.cells, shown)._replace(points=reflected))
    is_image = (gaps < np.inf) | (labels >= FIRST_WALL)
    facing = is_image[np.abs(room.cells.normals[shown] @ normal) > 0.3]
    return bool(facing.sum() > _REFLECTED * len(facing) or is_image.mean() > _ALL_REFLECTED)
