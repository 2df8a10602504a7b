"""A room's cells in metres, with the floor at z = 0, as the search for its furniture needs them."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.free_space import clearances
from geoscale.scene.layouts.shell import FIRST_WALL, Shell
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.semantics.scores import NAMES
from geoscale.surface.transforms import apply, from_parts, inverted

#: Space counts as empty from so many thicknesses before a surface.
_CLEAR = 1.5
#: In metres: how far below a sensor a floor is taken to be, if it was not seen.
_EYE_HEIGHT = 1.35


class Cluster(NamedTuple):
    members: Integers  #: the numbers of its cells
    box: Cuboid  #: round those


class RoomContents:
    def __init__(self, shell: Shell) -> None:
        scanned, levels, cells = shell.scanned, shell.levels, shell.scanned.cells
        self.shell, self.metre = shell, levels.metre
        floor = levels.bottom
        if levels.floor is None:
            floor = (scanned.sensors[:, 2] - _EYE_HEIGHT * self.metre).min(initial=floor)
        self._origin = np.array([0, 0, floor])
        self.has_floor = levels.floor is not None
        self.points, self.normals = (cells.points - self._origin) / self.metre, cells.normals
        self.spacing = scanned.spacing / self.metre
        #: (cells, k) the chance of each class; None without a photograph.
        self.classes = (
            np.column_stack([*map(scanned.chance_of, NAMES)]) if scanned.chances else None
        )

    @property
    def scan_from_room(self) -> Floats:
        """(4, 4) from the frame of `points`."""
        upright_from_room = from_parts(self.metre * np.eye(3), self._origin)
        return inverted(self.shell.scanned.upright_from_scene) @ upright_from_room

    def in_upright(self, points: Floats) -> Floats:
        return self._origin + self.metre * points

    def cluster(self, members: Integers) -> Cluster:
        return Cluster(members, Cuboid.around(self.points[members], self.normals[members]))

    def seen_empty(self, points: Floats) -> Booleans:
        """Whether a sensor saw past points. If none is known, no space is."""
        scanned, places = self.shell.scanned, self.in_upright(points.reshape(-1, 3))
        is_empty = np.zeros(len(places), bool)
        for space, sensor, scan_from_upright, scale in scanned.free_spaces:
            own = apply(scan_from_upright, places)
            gaps = clearances(space, own, np.array(sensor.towards(own)))
            is_empty |= gaps > _CLEAR * scanned.thickness * scale
        return is_empty.reshape(points.shape[:-1])

    def to_wall(self, point: Floats, way: Floats) -> float:
        """How far a wall is along a level unit vector; ∞ if there is none."""
        run, met = self.shell.cast(self.in_upright(point), way)
        return float(run) / self.metre if met >= FIRST_WALL else np.inf
