"""A room's cells in metres, with the floor at z = 0, as the search for its furniture needs them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.free_space import clearances
from geoscale.scene.layouts.room import FIRST_WALL, Shell
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.surface.transforms import apply

#: Two cells touch within so many cell spacings.
_TOUCH = 1.5
#: The same at most, on a surface that is seen edge-on.
_FURTHEST = 6.0
#: The neighbours of such a cell that are tried.
_NEAREST = 12
#: Two such cells are of one face within 20° (this cosine).
_ALIKE = 0.94
#: Space counts as empty from so many thicknesses before a surface.
_CLEAR = 1.5
#: Space counts as empty from so many free-space pixels beside a surface.
_BLUR = 2.5
#: In metres: how far below a sensor a floor is taken to be, if it was not seen.
_EYE_HEIGHT = 1.35
#: A cosine: a top's cells face up within 25°.
UPWARD = 0.9
#: The fewest cells of a part, or of an object that stands on another.
FEW = 6
#: The fewest cells of any other object.
FEWEST = 12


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
        self.points, self.eyes, self.sensors = (
            (each - self._origin) / self.metre
            for each in (cells.points, cells.eyes, scanned.sensors)
        )
        self.normals, self.areas = cells.normals, cells.areas / self.metre**2
        self.spacing, self.thickness = scanned.spacing / self.metre, scanned.thickness / self.metre
        self.touch = _TOUCH * self.spacing
        self.ceiling = np.inf if levels.ceiling is None else (levels.ceiling - floor) / self.metre
        pixels = [each.space.pixel for each in scanned.free_spaces if not each.sensor.orthographic]
        #: The angle round what a sensor saw within which `seen_empty` finds nothing.
        self.blur = _BLUR * min(pixels, default=0.0)

    def in_upright(self, points: Floats) -> Floats:
        return self._origin + self.metre * points

    def cluster(self, *members: Integers) -> Cluster:
        own = np.concatenate(members)
        return Cluster(own, Cuboid.around(self.points[own], self.normals[own]))

    def seen_empty(self, points: Floats) -> Booleans:
        """Whether a sensor saw past points. If none is known, all is taken to have been seen."""
        scanned, places = self.shell.scanned, self.in_upright(points.reshape(-1, 3))
        is_empty = np.full(len(places), not scanned.free_spaces)
        for space, sensor, scan_from_upright, scale in scanned.free_spaces:
            own = apply(scan_from_upright, places)
            gaps = clearances(space, own, np.array(sensor.towards(own)))
            is_empty |= gaps > _CLEAR * scanned.thickness * scale
        return is_empty.reshape(points.shape[:-1])

    def to_wall(self, point: Floats, way: Floats) -> float:
        """How far a wall is along a level unit vector; ∞ if there is none."""
        run, met = self.shell.cast(self.in_upright(point), way)
        return float(run) / self.metre if met >= FIRST_WALL else np.inf

    def gaps(self, ours: Integers, theirs: Integers) -> Floats:
        """From above: how far each of some cells is from the nearest of others."""
        return KDTree(self.points[theirs, :2]).query(self.points[ours, :2])[0]

    def components(
        self, members: Integers, scales: tuple[float, ...] = (1, 1, 1)
    ) -> list[Integers]:
        """Cells that touch, once their coordinates are scaled. Lone ones are dropped."""
        points, normals = self.points[members] * scales, self.normals[members]
        # A cell that is seen edge-on is long, and its neighbours are that far away.
        furthest = _FURTHEST * self.spacing
        reaches = np.minimum(_TOUCH * self.areas[members] / self.spacing, furthest)
        tree = KDTree(points)
        long = np.flatnonzero(reaches > self.touch)
        gaps, nearest = tree.query(points[long], _NEAREST, distance_upper_bound=furthest)
        rows, columns = np.nonzero(gaps < reaches[long, None])
        ours, theirs = long[rows], nearest[rows, columns]
        is_joined = np.abs(np.vecdot(points[ours] - points[theirs], normals[ours])) < self.thickness
        is_joined &= np.vecdot(normals[ours], normals[theirs]) > _ALIKE
        near = tree.query_pairs(self.touch, output_type="ndarray").T
        links = np.hstack([near, [ours[is_joined], theirs[is_joined]]])
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(members),) * 2)
        labels = connected_components(graph, directed=False)[1]
        return [members[labels == k] for k in np.flatnonzero(np.bincount(labels) > 2)]
