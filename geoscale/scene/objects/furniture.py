"""Boxes round the objects in a room, and what rests on what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, overload

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import AnyPath, Floats, Integers
from geoscale.scene.gravity.inputs import SceneLike
from geoscale.scene.layouts.room import Layout, layout
from geoscale.scene.layouts.shell import NOTHING, Shell
from geoscale.scene.objects.completion import Whole, WholeShape, completed, whole_shape
from geoscale.scene.objects.contents import RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.furnished import save_furnished
from geoscale.scene.objects.separation import find_clusters
from geoscale.scene.shape.space import shape_space
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.units import lengths_text

#: One box rests on another if this share of its bottom lies within the other's top.
_RESTS = 0.8
#: In metres: the most that a bottom may be off the floor, or off the top that it stands on.
_OFF = 0.15
#: The greatest breadth of one piece, in metres.
_BROADEST = 2.3
#: The greatest length of one piece, in metres.
_LONGEST = 3.5
#: A box is trusted if its centre has this chance of being right.
_LIKELY = 0.75


@dataclass(frozen=True, eq=False, repr=False)
class Box:
    """An upright cuboid round one object, hidden parts included.

    Attributes
    ----------
    transform : (4, 4)
        Scan from a centred box, whose z is up.
    extents : (3,)
        Its width, depth and height, in the scan's units. The width is the longer level side.
    indices : (k,) int
        Its points among the scan's. A group's are counted through its scans in order.
    rests_on : int or None
        The number of the box that it stands on; None on the floor or on a wall.
    reason : str or None
        Why it is false. It is then still the best guess.
    unit : str or None
    kind : str or None
        One of `shape_space().kinds`, such as "chair"; None for any other thing.
    """

    transform: Floats
    extents: Floats
    indices: Integers
    rests_on: int | None
    reason: str | None = None
    unit: str | None = None
    kind: str | None = None
    _shape: WholeShape | None = None

    @property
    def code(self) -> Floats | None:
        """(64,) its shape in `shape_space`, if it has a kind."""
        return None if self._shape is None else self._shape.code

    def mesh(self) -> trimesh.Trimesh:
        """Its whole shape in the scan's frame, within the box. Without a kind it is the box."""
        if self._shape is None:
            return trimesh.creation.box(self.extents, self.transform)
        mesh = shape_space().mesh(self._shape.code)
        places = apply(inverted(self.transform) @ self._shape.frame, mesh.vertices)
        mesh.vertices = apply(self.transform, places.clip(-self.extents / 2, self.extents / 2))
        return mesh

    @property
    def corners(self) -> Floats:
        """(8, 3) in the scan's frame. Those whose numbers differ in one bit share an edge."""
        return apply(self.transform, np.array(list(product((-0.5, 0.5), repeat=3))) * self.extents)

    @property
    def description(self) -> str:
        base = "" if self.rests_on is None else f", on box {self.rests_on}"
        doubt = "" if self.reason is None else f" ({self.reason})"
        kind = "" if self.kind is None else f"{self.kind}, "
        return kind + lengths_text(self.extents, self.unit) + base + doubt

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Box: {self.description}>"


@dataclass(frozen=True, eq=False, repr=False)
class Boxes(Sequence[Box]):
    """A sequence of `Box`, by falling volume. If it is empty it is false, and `reason` says why.

    `room` is the `Layout` that they stand in. `gs.show` shows both.
    """

    _boxes: tuple[Box, ...]
    reason: str | None
    unit: str | None
    room: Layout = field(repr=False)

    def meshes(self) -> dict[str, trimesh.Trimesh]:
        """In the scan's frame: the "room", if it was found, and each thing, such as "0 bed"."""
        things = {f"{k} {box.kind or 'box'}": box.mesh() for k, box in enumerate(self)}
        return ({"room": self.room.mesh()} if self.room else {}) | things

    def save(self, path: AnyPath) -> None:
        """Write the furnished room as `.glb`: upright, in metres, with a node for each mesh."""
        contents = RoomContents(self.room.shell)
        save_furnished(path, self.meshes(), np.linalg.inv(contents.scan_from_room))

    @overload
    def __getitem__(self, index: int) -> Box: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Box]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._boxes[index]

    def __len__(self) -> int:
        return len(self._boxes)

    def __repr__(self) -> str:
        return f"<Boxes: {self.reason or len(self)}>"


def boxes(scene: SceneLike | Layout, *, camera: ArrayLike | None = None) -> Boxes:
    """The things in a room: each one's upright cuboid, kind and whole shape, and what it rests on.

    A box reaches down to what it stands on. A side that was not seen is put where it is likeliest,
    and the box is false if that leaves its centre in doubt.

    Parameters
    ----------
    scene : a surface in any form, a group, a photograph, or the `Layout` of one
        Lengths are in its units. A photograph's unit is its median depth.
    camera : (3, 3), optional
        The intrinsics of a photograph or a depth file.

    Examples
    --------
    >>> import geoscale as gs
    >>> found = gs.scene.boxes(gs.synthetic.furnished_room(2).scan(shape=(120, 160)))
    >>> bool(found), found[0].rests_on, found[0].extents.shape
    (True, None, (3,))
    """
    room = scene if isinstance(scene, Layout) else layout(scene, camera=camera)
    shell = room.shell if room else room.shell._replace(rings=[])
    if not room and (shell.levels.floor is None or not shell.scanned.axes.faced[2]):
        reason = f"it shows no floor or walls to stand things against: {room.reason}"
        return Boxes((), reason, room.unit, room)
    contents = RoomContents(shell)
    if not (clusters := find_clusters(contents)):
        return Boxes((), "nothing stands out from its floor and walls", room.unit, room)
    wholes, bases = _stacked([completed(contents, each) for each in clusters])
    order = np.argsort([-each.box.extents.prod() for each in wholes], kind="stable").tolist()
    indices, found = list(_indices(shell, [each.members for each in clusters])), []
    for k in order:
        base = None if bases[k] is None else order.index(bases[k])
        if (shape := whole_shape(contents, clusters[k], wholes[k])) is not None:
            shape = shape._replace(frame=contents.scan_from_room @ shape.frame)
        facts = indices[k], base, _doubt(wholes[k], shell), room.unit, wholes[k].kind, shape
        transform, extents = _placed(contents, wholes[k].box)
        found.append(Box(transform, extents, *facts))
    return Boxes(tuple(found), None, room.unit, room)


def _stacked(wholes: list[Whole]) -> tuple[list[Whole], list[int | None]]:
    """With each bottom put on the floor or on a top, if it is near one; and whose top that is."""
    stacked, bases = [], []
    for whole in wholes:
        box, base = whole.box, _base(whole.box, [each.box for each in wholes])
        if base is not None or box.low[2] < _OFF < box.high[2]:
            box = box.spanning(2, 0 if base is None else wholes[base].box.high[2], box.high[2])
        stacked.append(whole._replace(box=box))
        bases.append(base)
    return stacked, bases


def _base(box: Cuboid, others: list[Cuboid]) -> int | None:
    """The box on whose top one lies."""
    bottom, gaps = box.lattice(), dict[int, float]()
    for number, other in enumerate(others):
        gap = abs(box.low[2] - other.high[2])
        is_over = gap < min(_OFF, box.low[2]) and box.centre[2] > other.high[2]
        if is_over and other.covers(bottom, _OFF).mean() > _RESTS:
            gaps[number] = gap
    return min(gaps, key=gaps.__getitem__, default=None)


def _doubt(whole: Whole, shell: Shell) -> str | None:
    if whole.box.breadth > _BROADEST or whole.box.length > _LONGEST:
        return "it is too large for one piece of furniture"
    if shell.levels.floor is None and whole.box.low[2] <= 0:
        return "no floor was seen, so its height is a guess"
    if whole.chance < _LIKELY:
        return "much of it was not seen, so its size is a guess"
    return None


def _indices(shell: Shell, clusters: list[Integers]) -> Iterator[Integers]:
    """For each object, the points that are nearest to its cells, and on no floor or wall."""
    scanned = shell.scanned
    owners = np.full(len(shell.scanned.cells.points) + 1, NOTHING)
    for number, members in enumerate(clusters):
        owners[members] = number
    tree, found = KDTree(scanned.cells.points), []
    for scan in scanned.scans:
        cells = scanned.points_of(scan)
        is_left = shell.labels(cells) == NOTHING
        own = np.full(len(cells.points), NOTHING)
        own[is_left] = owners[
            tree.query(cells.points[is_left], distance_upper_bound=3 * scanned.spacing)[1]
        ]
        found.append(own)
    labels = np.concatenate(found)
    return (np.flatnonzero(labels == number) for number in range(len(clusters)))


def _placed(contents: RoomContents, box: Cuboid) -> tuple[Floats, Floats]:
    """The transform and the extents, with the longer level side first."""
    axes = np.column_stack([box.along, box.across, box.axes[2]])
    upright_from_box = from_parts(axes, contents.in_upright(box.centre))
    extents = contents.metre * np.array([box.length, box.breadth, box.extents[2]])
    return inverted(contents.shell.scanned.upright_from_scene) @ upright_from_box, extents
