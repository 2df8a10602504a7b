"""Where a scan lies in a floor plan.

Two of its walls are laid on each two of the plan's that meet at the same angle. A pose conflicts
where the scan sees through a wall of the plan, or has a wall that the plan lacks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, permutations

import numpy as np
from numpy.typing import ArrayLike

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError, RefusedError
from geoscale.scene.bounds import RECESS, Line
from geoscale.scene.inputs import SceneLike
from geoscale.scene.room import FIRST_WALL, Layout, Shell, layout
from geoscale.scene.survey import Cells
from geoscale.surface.transforms import apply, from_parts, inverted

#: So many of the scan's cells are tried, and so many pairs of its walls.
_CELLS, _PAIRS = 600, 3
#: In radians: two walls cross if they are this far from parallel, and two angles are the same.
_CROSSING, _SAME_ANGLE = np.radians(25), np.radians(3)
#: Over the cells of the scan's walls: the most that may conflict, and how many more a rival needs.
_CONFLICT, _MARGIN = 0.1, 0.04


@dataclass(frozen=True, eq=False, repr=False)
class Placement:
    """A scan's place in a layout. It is true only if there is exactly one.

    Attributes
    ----------
    candidates : (k, 4, 4)
        The layout's frame from the scan's, for each place that fits; the best first.
    reason : str or None
    """

    candidates: Floats
    reason: str | None

    @property
    def transform(self) -> Floats:
        """(4, 4) the layout's frame from the scan's. It raises `RefusedError` if this is false."""
        if self.reason is not None:
            raise RefusedError(f"the scan was not placed: {self.reason}")
        return self.candidates[0]

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Placement: {self.reason or 'one place fits'}>"


def place(scan: SceneLike | Layout, plan: Layout, *, camera: ArrayLike | None = None) -> Placement:
    """Find a scan's room and pose in a layout, by its floor and walls, whatever the furniture.

    Parameters
    ----------
    scan : a surface in any form, a group, or the `Layout` of one
        In the plan's units.
    plan : Layout
        Of a room, or of a whole flat.
    camera : (3, 3), optional
        The intrinsics of a depth file.

    Examples
    --------
    >>> import geoscale as gs
    >>> folder = "data_samples/room"
    >>> room = gs.scene.layout(f"{folder}/depth.png", camera=f"{folder}/camera.json")
    >>> np.allclose(gs.scene.place(room, room).transform, np.eye(4), atol=0.02)
    True
    """
    if not isinstance(plan, Layout):
        raise InputError(f"a plan is the result of `layout`, not {type(plan).__name__}")
    own = scan if isinstance(scan, Layout) else layout(scan, camera=camera)
    for name, each in (("scan", own), ("plan", plan)):
        if not each or each.floor is None:
            reason = f"the {name} has no floor and walls: {each.reason or 'its floor is not seen'}"
            return Placement(np.zeros((0, 4, 4)), reason)
    ours, theirs = own.shell, plan.shell
    cells = rows_of(
        ours.survey.cells, slice(None, None, 1 + len(ours.survey.cells.areas) // _CELLS)
    )
    is_wall = ours.labels(cells) >= FIRST_WALL
    slack = max(RECESS * theirs.storey.scale, 2 * ours.survey.thickness)
    poses = np.reshape(list(_poses(ours, theirs)), (-1, 4, 4))
    conflicts = np.array([_conflict(each, cells, is_wall, theirs, slack) for each in poses])
    least, kept = conflicts.min(initial=1), list[Floats]()
    for number in np.argsort(conflicts, kind="stable") if least < _CONFLICT else []:
        gaps = [np.abs(apply(poses[number], cells.points) - apply(k, cells.points)) for k in kept]
        if conflicts[number] < least + _MARGIN and all(each.max() > 3 * slack for each in gaps):
            kept.append(poses[number])
    found = np.reshape(kept, (-1, 4, 4)) @ ours.survey.upright_from_scene
    return Placement(
        inverted(theirs.survey.upright_from_scene) @ found, _refusal(len(kept), len(poses))
    )


def _poses(ours: Shell, theirs: Shell) -> Iterator[Floats]:
    """Their upright frame from ours."""
    sides = sorted((s for s, _ in ours.walls if s.support > 0), key=lambda side: -side.support)
    crossing = (
        (a.line, b.line)
        for a, b in combinations(sides, 2)
        if abs(np.sin(_angle(a.line, b.line))) > np.sin(_CROSSING)
    )
    lines = list({id(side.line): side.line for side, _ in theirs.walls}.values())
    for first, second in islice(crossing, _PAIRS):
        for one, other in permutations(lines, 2):
            if np.cos(_angle(first, second) - _angle(one, other)) > np.cos(_SAME_ANGLE):
                cos, sin = np.cos(turn := _angle(first, one)), np.sin(turn)
                rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
                here, there = _corner(first, second, ours), _corner(one, other, theirs)
                yield from_parts(rotation, there - rotation @ here)


def _angle(first: Line, second: Line) -> float:
    return float(np.angle(complex(*second.normal) / complex(*first.normal)))


def _corner(first: Line, second: Line, shell: Shell) -> Floats:
    place = np.linalg.solve([first.normal, second.normal], [first.offset, second.offset])
    return np.append(place, shell.storey.bottom)


def _conflict(pose: Floats, cells: Cells, is_wall: Booleans, plan: Shell, slack: float) -> float:
    points, eyes = apply(pose, cells.points), apply(pose, cells.eyes)
    if plan.holds(eyes[:: 1 + len(eyes) // 20]).mean() < 0.5:
        return 1.0
    rays = points - eyes
    runs = plan.cast(eyes, rays)[0]
    # Along the cell's normal, how far the plan's surface lies beyond it.
    gaps = (runs - 1) * np.abs(np.vecdot(rays, cells.normals @ pose[:3, :3].T))
    conflicts = (gaps < -slack) | (is_wall & ~(gaps < slack))
    return float(conflicts.sum() / max(is_wall.sum(), 1))


def _refusal(fitting: int, tried: int) -> str | None:
    if fitting > 1:
        return f"{fitting} places fit, as rooms or corners are alike; take in more of the room"
    if not fitting:
        return "it fits nowhere in the plan" if tried else "it shows no corner that the plan has"
    return None
