"""The empty room: its floor, ceiling and walls, whether they are seen or hidden."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import RefusedError
from geoscale.queries.pinhole import camera_of
from geoscale.scene.gravity.frame import Frame, frame_of
from geoscale.scene.gravity.inputs import SceneLike, whole_surface
from geoscale.scene.gravity.vertical import Placed, line_of_sight
from geoscale.scene.layouts.bounds import RoomLevels, find_levels, find_walls
from geoscale.scene.layouts.outline import MOST_WALLS, OutlineSide, find_outline
from geoscale.scene.layouts.plan import Plan, PlanSensor, Wall, signed_area
from geoscale.scene.layouts.scanned import ScannedRoom, UprightCells, scanned_room
from geoscale.surface.prisms import cap_triangles
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, inverted

if TYPE_CHECKING:
    import trimesh

#: The label of what is no part of the empty room.
NOTHING = -1
#: The floor's label.
FLOOR = 0
#: The ceiling's label.
CEILING = 1
#: The first wall's label. The others follow it.
FIRST_WALL = 2
#: A room's floor, ceiling and walls hold at least this share of a scan of it.
_LEAST_SHARE = 0.15
#: Over the square of the room's height: the most that a plane may show of a wall, and be left out.
_SLIGHT = 0.3
#: A point is part of a surface within this many margins, which leaves no halo of noise.
_PART_OF = 1.5


class Shell(NamedTuple):
    """A room in its scans' upright axes."""

    scanned: ScannedRoom
    levels: RoomLevels
    rings: list[list[OutlineSide]]
    left_out: float  #: the area of the largest wall that there was no room for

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
        heights, gaps = cells.points[:, 2], []
        for level in self.levels[:2]:
            distances = np.abs(heights - (np.inf if level is None else level))
            gaps.append(distances / self.scanned.margins((0, 0, 1), cells))
        for side, _ in self.walls:
            places = cells.points[:, :2] @ side.line.along
            past = np.maximum(
                side.start @ side.line.along - places, places - side.end @ side.line.along
            )
            distances = np.maximum(np.abs(side.line.heights(cells.points)), past)
            gaps.append(distances / self.scanned.margins([*side.line.normal, 0], cells))
        return np.where(np.min(gaps, axis=0) < _PART_OF, np.argmin(gaps, axis=0), NOTHING)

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
        with np.errstate(divide="ignore", invalid="ignore"):
            for level, facing in zip(self.levels[:2], (1, -1), strict=True):
                run = ((np.nan if level is None else level) - eye[..., 2]) / rays[..., 2]
                runs.append(np.where((run > 0) & (facing * rays[..., 2] < 0), run, np.inf))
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


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """A room without its furniture. If it is false, asking for any part raises `RefusedError`.

    A label is 0 for the floor, 1 for the ceiling, 2 + k for `plan.walls[k]`, and −1 for none.

    Attributes
    ----------
    reason : str or None
        Why it is false.
    """

    reason: str | None
    shell: Shell = field(repr=False)

    @property
    def _trusted(self) -> Shell:
        if self.reason is not None:
            raise RefusedError(f"no room was found: {self.reason}")
        return self.shell

    @property
    def frame(self) -> Frame:
        """Up and the walls' axes, as `upright` gives them. They may be known without a room."""
        return frame_of(self.shell.scanned.axes)

    @property
    def unit(self) -> str | None:
        """That of its lengths, which is the scan's."""
        return self.shell.scanned.unit

    @lazy
    def _origin(self) -> Floats:
        corners = [side.start for ring in self._trusted.rings for side in ring]
        return np.append(np.min(corners, axis=0), self._trusted.levels.bottom)

    @property
    def transform(self) -> Floats:
        """(4, 4) plan from scan: z is up, and is 0 on the floor or else at the lowest point."""
        return from_parts(np.eye(3), -self._origin) @ self._trusted.scanned.upright_from_scene

    @property
    def floor(self) -> Floats | None:
        """(4,) its plane in the scan's frame, if seen: a x + b y + c z + d = 0, (a, b, c) up."""
        return None if self._trusted.levels.floor is None else self.transform[2]

    @lazy
    def plan(self) -> Plan:
        """The floor plan."""
        origin, (floor, ceiling, *_) = self._origin[:2], self._trusted.levels
        outlines = [
            np.array([side.start for side in ring]) - origin for ring in self._trusted.rings
        ]
        walls = [_wall(side, ends, origin) for side, ends in self._trusted.walls]
        height = None if floor is None or ceiling is None else ceiling - floor
        return Plan(outlines, walls, height, self.unit, self._sensors)

    @property
    def _sensors(self) -> list[PlanSensor]:
        sensors = []
        for scan in self._trusted.scanned.scans:
            eye, pose = scan.features.viewpoint, self.transform @ scan.pose
            if eye is not None and not eye.orthographic:
                sight = Placed(scan.features, pose).turned(line_of_sight(scan.features))
                is_inferred = scan.features.surface.sensor is None
                sensors.append(PlanSensor(apply(pose, eye.vector)[:2], sight[:2], is_inferred))
        return sensors

    @property
    def depth(self) -> Floats | None:
        """(rows, cols) the depth that each pixel would have in the empty room; NaN for unknown.

        None unless the scan is one camera's range image.
        """
        return None if self._view is None else self._view[0]

    @property
    def labels(self) -> Integers | None:
        """(rows, cols) the surface that each pixel would show in the empty room; or None."""
        return None if self._view is None else self._view[1]

    @lazy
    def point_labels(self) -> Integers:
        """(n,) the surface that each point lies on. A group's are in the order of its scans."""
        scanned = self._trusted.scanned
        return np.concatenate(
            [self._trusted.labels(scanned.points_of(each)) for each in scanned.scans]
        )

    @property
    def hidden(self) -> Booleans | None:
        """(rows, cols) where something else, or nothing, was measured; or None."""
        grid = whole_surface(self._trusted.scanned.scans[0]).grid
        if self._view is None or grid is None:
            return None
        return (grid < 0) | (self.point_labels[grid] == NOTHING)

    def mesh(self) -> "trimesh.Trimesh":
        """The walls, and the floor and ceiling if they were seen, in the scan's frame."""
        levels, corners = self._trusted.levels, list[Floats]()
        for wall in self.plan.walls:
            quad = np.array(
                [[*end, z] for end in wall[:2] for z in (0, levels.top - levels.bottom)]
            )
            corners.append(quad[[[0, 1, 3], [0, 3, 2]]])
        for level, order in ((levels.floor, [0, 1, 2]), (levels.ceiling, [2, 1, 0])):
            if level is None:
                continue
            for rings in _rooms(self.plan.outlines):
                flat = np.vstack(rings)[cap_triangles(rings)[:, order]]
                corners.append(np.dstack([flat, np.full(flat.shape[:2], level - levels.bottom)]))
        vertices, faces = np.unique(np.vstack(corners).reshape(-1, 3), return_inverse=True, axis=0)
        vertices = apply(inverted(self.transform), vertices)
        mesh = Surface.from_mesh(vertices, faces.reshape(-1, 3), unit=self.unit)
        return mesh.to_trimesh().copy()

    @lazy
    def _view(self) -> tuple[Floats, Integers] | None:
        scanned = self._trusted.scanned
        camera = camera_of(whole_surface(scanned.scans[0])) if len(scanned.scans) == 1 else None
        if camera is None:
            return None
        transform = scanned.upright_from_scene @ scanned.scans[0].pose
        rays = camera.rays() @ transform[:3, :3].T
        return self._trusted.cast(apply(transform, camera.position), rays)

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        if self.reason is not None:
            return f"<Layout: {self.reason}>"
        levels = zip(("a floor", "a ceiling"), self._trusted.levels[:2], strict=True)
        count = len(self.plan.walls)
        parts = [name for name, level in levels if level is not None]
        return f"<Layout: {', '.join([*parts, f'{count} wall' + 's' * (count > 1)])}>"


def layout(scene: SceneLike, *, camera: ArrayLike | None = None) -> Layout:
    """The floor, ceiling and walls of a room, continued behind its furniture.

    Parameters
    ----------
    scene : a surface in any form, a group, or a photograph
        Lengths are in its units. A photograph's unit is its median depth.
    camera : (3, 3), optional
        The intrinsics of a photograph or a depth file.

    Examples
    --------
    >>> import geoscale as gs
    >>> room = gs.scene.layout(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))
    >>> room.depth.shape
    (120, 160)
    """
    shell = shell_of(scanned_room(scene, camera))
    return Layout(_refusal(shell), shell)


def shell_of(scanned: ScannedRoom) -> Shell:
    levels = find_levels(scanned)
    walls = find_walls(scanned, levels) if scanned.axes.faced.any() else []
    rings = find_outline(walls, scanned, levels) if walls else []
    return Shell(scanned, levels, rings, walls[MOST_WALLS].support if walls[MOST_WALLS:] else 0.0)


def _refusal(shell: Shell) -> str | None:
    scanned = shell.scanned
    if not scanned.axes.faced.any():
        return frame_of(scanned.axes).reason
    if not shell.walls:
        return "it shows no wall: something is seen behind or above every upright plane"
    if not scanned.axes and shell.levels.floor is None:
        return frame_of(scanned.axes).reason
    if shell.left_out > _SLIGHT * shell.levels.scale**2:
        return f"its walls lie in more than {MOST_WALLS} planes; take a few rooms at a time"
    share = np.average(shell.labels(scanned.cells) != NOTHING, weights=scanned.cells.weights)
    if share < _LEAST_SHARE:
        return f"only {share:.0%} of it lies on a floor, a ceiling or a wall; take in more of them"
    return None


def _wall(side: OutlineSide, runs_out: tuple[bool, bool], origin: Floats) -> Wall:
    """An end that runs out of the scan is put where the wall was last seen."""
    line, ends = side.line, np.array([side.start, side.end])
    places = ends @ line.along
    seen = line.places[(line.votes > 0) & (line.places > places[0]) & (line.places < places[1])]
    if len(seen) > 1:
        ends += np.outer(((seen.min(), seen.max()) - places) * runs_out, line.along)
    return Wall(ends[0] - origin, ends[1] - origin, bool(side.support > 0), not any(runs_out))


def _rooms(outlines: list[Floats]) -> list[list[Floats]]:
    """Each anticlockwise outline, and then the pillars within it."""
    pillars = [each for each in outlines if signed_area(each) < 0]
    return [
        [outline, *(each for each in pillars if Path(outline).contains_point(tuple(each[0])))]
        for outline in outlines
        if signed_area(outline) > 0
    ]
