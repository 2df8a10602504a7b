"""The empty room: its floor, ceiling and walls, whether they are seen or hidden."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike

from geoscale._compiled import lazy
from geoscale._types import AnyPath, Booleans, Floats, Integers
from geoscale.errors import RefusedError
from geoscale.normals.prediction import as_photo, exposed
from geoscale.queries.pinhole import camera_of
from geoscale.scene.gravity.frame import Frame, frame_of
from geoscale.scene.gravity.inputs import SceneLike, whole_surface
from geoscale.scene.gravity.vertical import Placed, line_of_sight
from geoscale.scene.layouts.measuring import measured_openings, measured_walls
from geoscale.scene.layouts.meshing import room_triangles
from geoscale.scene.layouts.plan import Plan, PlanSensor
from geoscale.scene.layouts.scanned import ScannedRoom, scanned_room
from geoscale.scene.layouts.shell import NOTHING, RoomSearch, Shell, search_room
from geoscale.scene.layouts.verdict import TRUSTED, layout_confidence, wall_confidences, why_refused
from geoscale.scene.models import fitted_models
from geoscale.scene.semantics.cells import classes_of_frame, with_classes
from geoscale.scene.semantics.pixels import Classes
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, inverted

if TYPE_CHECKING:
    import trimesh


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """A room without its furniture. If it is false, asking for any part raises `RefusedError`.

    A label is 0 for the floor, 1 for the ceiling, 2 + k for `plan.walls[k]`, and −1 for none.

    Attributes
    ----------
    reason : str or None
        Why it is false.
    confidence : float
        The chance that it is right.
    classes : Classes or None
        Those of its photograph, if one was used.
    """

    reason: str | None
    shell: Shell = field(repr=False)
    confidence: float
    classes: Classes | None
    _search: RoomSearch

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
        origin, levels, search = self._origin[:2], self._trusted.levels, self._search
        outlines = [
            np.array([side.start for side in ring]) - origin for ring in self._trusted.rings
        ]
        confidences = wall_confidences(search, fitted_models())
        walls = measured_walls(search, confidences, origin, levels.metre)
        openings = measured_openings(search, walls, origin, levels.metre)
        height = least = None
        if levels.floor is not None and levels.ceiling is not None:
            height = levels.ceiling - levels.floor
            feet = np.reshape([wall[:2] for wall in walls], (-1, 2)) + origin
            least = float(np.clip(levels.ceiling_over(feet).min() - levels.floor, 0, height))
        sensors = self._sensors(outlines)
        return Plan(outlines, walls, height, self.unit, sensors, openings, least, levels.metre)

    def _sensors(self, outlines: list[Floats]) -> list[PlanSensor]:
        """A viewpoint that is inferred outside the rooms is wrong, and is left out."""
        sensors = []
        for scan in self._trusted.scanned.scans:
            eye, pose = scan.features.viewpoint, self.transform @ scan.pose
            if eye is not None and not eye.orthographic:
                sight = Placed(scan.features, pose).turned(line_of_sight(scan.features))
                is_inferred = scan.features.surface.sensor is None
                place = apply(pose, eye.vector)[:2]
                is_inside = any(Path(each).contains_point(tuple(place)) for each in outlines)
                if is_inside or not is_inferred:
                    sensors.append(PlanSensor(place, sight[:2], is_inferred))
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
        """The walls, and the floor and ceiling if they were seen, in the scan's frame.

        Doors are brown and windows blue, so that it stays closed.
        """
        levels, origin = self._trusted.levels, self._origin
        roof = levels.roof + np.outer(levels.roof[:, :2] @ origin[:2] - origin[2], (0, 0, 1))
        own = levels._replace(top=levels.top - origin[2], roof=roof)
        corners, colors = room_triangles(self.plan, own)
        rows = np.column_stack([corners.reshape(-1, 3), colors.repeat(3, axis=0)])
        rows, faces = np.unique(rows, return_inverse=True, axis=0)
        mesh = Surface.from_mesh(
            apply(inverted(self.transform), rows[:, :3]),
            faces.reshape(-1, 3),
            colors=rows[:, 3:].astype(np.uint8) if self.plan.openings else None,
            unit=self.unit,
        )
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


def layout(
    scene: SceneLike,
    *,
    camera: ArrayLike | None = None,
    photo: ArrayLike | AnyPath | None = None,
    backbone: AnyPath | None = None,
) -> Layout:
    """The floor, ceiling and walls of a room, continued behind its furniture.

    Parameters
    ----------
    scene : a surface in any form, a group, or a photograph
        Lengths are in its units. A photograph's unit is its median depth.
    camera : (3, 3), optional
        The intrinsics of a photograph or a depth file.
    photo : (rows, cols, 3) or path, optional
        The photograph of a depth frame; by default its colours. With the `normals` extra, its
        `classes` tell a wardrobe from a wall and a bed from the floor.
    backbone : path, optional
        As in `classes`.

    Examples
    --------
    >>> import geoscale as gs
    >>> room = gs.scene.layout(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))
    >>> room.depth.shape
    (120, 160)
    """
    scanned = scanned_room(scene, camera)
    seen = classes_of_frame(scanned, None if photo is None else exposed(as_photo(photo)), backbone)
    return layout_of(scanned, seen)


def layout_of(scanned: ScannedRoom, seen: Classes | None = None) -> Layout:
    if seen is not None:
        scanned = with_classes(scanned, seen.chances.classes)
    search = search_room(scanned, fitted_models())
    confidence = layout_confidence(search, fitted_models())
    reason = None if confidence >= TRUSTED else why_refused(search)
    return Layout(reason, search.shell.in_units_of(scanned), confidence, seen, search)
