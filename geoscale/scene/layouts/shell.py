"""An empty room in its scans' upright axes, and the search for it."""

from typing import NamedTuple

import numpy as np
from matplotlib.path import Path

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.layouts.copies import without_copies
from geoscale.scene.layouts.levels import JudgedLevels, RoomLevels, find_levels
from geoscale.scene.layouts.lines import PART_OF, upright_planes
from geoscale.scene.layouts.outline import OutlineSide, find_outline
from geoscale.scene.layouts.scanned import ScannedRoom, UprightCells
from geoscale.scene.layouts.sides import Ring, opened, rooms_among, simplified
from geoscale.scene.layouts.strips import JudgedWalls, between_levels, judge_walls, strips_of
from geoscale.scene.models import LayoutModels

#: The label of what is no part of the empty room.
NOTHING = -1
#: The floor's label.
FLOOR = 0
#: The ceiling's label.
CEILING = 1
#: The first wall's label. The others follow it.
FIRST_WALL = 2


class Shell(NamedTuple):
    """A room in its scans' upright axes."""

    scanned: ScannedRoom
    levels: RoomLevels
    rings: list[Ring]

    def in_units_of(self, scanned: ScannedRoom) -> "Shell":
        """One that is in metres, in the unit of the scans that it was found in."""
        rings = [[side.scaled(scanned.metre) for side in ring] for ring in self.rings]
        return Shell(scanned, self.levels.scaled(scanned.metre), rings)

    @property
    def walls(self) -> list[tuple[OutlineSide, tuple[bool, bool]]]:
        """Each, and whether its start and its end run out of the scan."""
        return [
            (side, (ring[k - 1].line.is_open, ring[(k + 1) % len(ring)].line.is_open))
            for ring in self.rings
            for k, side in enumerate(ring)
            if not side.line.is_open
        ]

    def labels(self, cells: UprightCells) -> Integers:
        """The surface that each cell lies on, or `NOTHING`."""
        floor = np.inf if self.levels.floor is None else self.levels.floor
        margins = self.scanned.margins((0, 0, 1), cells)
        levels = floor, self.levels.ceiling_over(cells.points)
        gaps = [np.abs(cells.points[:, 2] - level) / margins for level in levels]
        for side, _ in self.walls:
            places = cells.points[:, :2] @ side.line.along
            past = np.maximum(
                side.start @ side.line.along - places, places - side.end @ side.line.along
            )
            distances = np.maximum(np.abs(side.line.heights(cells.points)), past)
            gaps.append(distances / self.scanned.margins([*side.line.normal, 0], cells))
        return np.where(np.min(gaps, axis=0) < PART_OF, np.argmin(gaps, axis=0), NOTHING)

    def holds(self, points: Floats) -> Booleans:
        """Whether points lie within its walls. Beyond its open sides, they do."""
        outlines = [np.array([side.start for side in ring]) for ring in self.rings]
        crossed = np.zeros(len(points), int)
        for outline in outlines:
            crossed += Path(outline).contains_points(points[:, :2])
        is_held = (crossed % 2 == 1) | (not outlines)
        for side in (side for ring in self.rings for side in ring if side.line.is_open):
            is_held |= side.line.heights(points) < 0
        return is_held

    def cast(self, eye: Floats, rays: Floats) -> tuple[Floats, Integers]:
        """How many of its lengths each ray (..., 3) runs in the empty room, and what it meets.

        Unlike a mesh's faces, its floor and some of its walls run on for ever.
        """
        runs = []
        floors = [] if self.levels.floor is None else [(0, 0, self.levels.floor)]
        with np.errstate(divide="ignore", invalid="ignore"):
            for planes, facing in ((floors, 1), (self.levels.roof, -1)):
                runs.append(np.full(np.broadcast_shapes(eye.shape, rays.shape)[:-1], np.inf))
                for a, b, c in planes:
                    slopes = rays @ (-a, -b, 1)
                    run = (c - eye @ (-a, -b, 1)) / slopes
                    is_met = (run > 0) & (facing * slopes < 0) & (run < runs[-1])
                    runs[-1] = np.where(is_met, run, runs[-1])
            for (start, end, line, _), (from_afar, to_afar) in self.walls:
                slopes = rays[..., :2] @ line.normal
                run = -line.heights(eye) / slopes
                places = eye[..., :2] @ line.along + run * (rays[..., :2] @ line.along)
                within = from_afar | (places >= start @ line.along)
                within &= to_afar | (places <= end @ line.along)
                if self.levels.floor is None:
                    lowest = self.levels.bottom - 2 * self.scanned.thickness
                    within &= eye[..., 2] + run * rays[..., 2] > lowest
                runs.append(np.where((run > 0) & (slopes < 0) & within, run, np.inf))
        nearest = np.min(runs, axis=0)
        is_met = nearest < np.inf
        return np.where(is_met, nearest, np.nan), np.where(is_met, np.argmin(runs, axis=0), NOTHING)


class RoomSearch(NamedTuple):
    """A shell in metres, and the evidence that it was found by."""

    shell: Shell
    levels: JudgedLevels
    walls: JudgedWalls


def search_room(scanned: ScannedRoom, models: LayoutModels) -> RoomSearch:
    room = without_copies(scanned.in_metres())
    judged = find_levels(room, models.level)
    lines = upright_planes(room, between_levels(room, judged.levels))
    walls = judge_walls(strips_of(lines, room, judged.levels), room, judged.levels, models.strip)
    rings = rooms_among(find_outline(walls, room), room.sensors)
    rings = [opened(simplified(ring, room, walls), room, judged) for ring in rings]
    return RoomSearch(Shell(room, judged.levels, rings), judged, walls)
