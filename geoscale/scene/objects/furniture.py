"""Boxes round the objects in a room, and what rests on what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import Floats, Integers
from geoscale.scene.gravity.inputs import SceneLike
from geoscale.scene.layouts.room import NOTHING, Layout, Shell, layout
from geoscale.scene.objects.completion import completed, may_stand
from geoscale.scene.objects.contents import Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.fragments import join_contained
from geoscale.scene.objects.separation import find_clusters
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.units import lengths_text

#: One box rests on another if this share of its bottom lies within the other's top.
_RESTS = 0.8
#: In metres: the longest stem or foot that may go unseen between the two.
_STEM = 0.3
#: The greatest breadth of one piece, in metres.
_BROADEST = 2.3
#: The greatest length of one piece, in metres.
_LONGEST = 3.5
#: In metres: a box that is thinner may be one face of a deep object.
_SHEET = 0.1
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
    """

    transform: Floats
    extents: Floats
    indices: Integers
    rests_on: int | None
    reason: str | None = None
    unit: str | None = None

    @property
    def corners(self) -> Floats:
        """(8, 3) in the scan's frame. Those whose numbers differ in one bit share an edge."""
        return apply(self.transform, np.array(list(product((-0.5, 0.5), repeat=3))) * self.extents)

    @property
    def description(self) -> str:
        base = "" if self.rests_on is None else f", on box {self.rests_on}"
        doubt = "" if self.reason is None else f" ({self.reason})"
        return lengths_text(self.extents, self.unit) + base + doubt

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Box: {self.description}>"


@dataclass(frozen=True, eq=False, repr=False)
class Boxes(Sequence[Box]):
    """A sequence of `Box`, by falling volume. If it is empty it is false, and `reason` says why."""

    _boxes: tuple[Box, ...]
    reason: str | None = None
    unit: str | None = None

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
    """Upright cuboids round the objects in a room, and what rests on what.

    A box reaches down to what it stands on. A side that was not seen is put where the usual sizes
    of furniture make it likeliest, and the box is false if that leaves its centre in doubt.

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
        return Boxes(
            (), f"it shows no floor or walls to stand things against: {room.reason}", room.unit
        )
    contents = RoomContents(shell)
    if not (clusters := find_clusters(contents)):
        return Boxes((), "nothing stands out from its floor and walls", room.unit)
    pieces = _pieces(contents, clusters)
    if len(fewer := join_contained(contents, clusters, [each.box for each in pieces])) < len(
        clusters
    ):
        clusters, pieces = fewer, _pieces(contents, fewer)
    order = np.argsort([-each.box.extents.prod() for each in pieces], kind="stable").tolist()
    places: dict[int | None, int] = {old: new for new, old in enumerate(order)}
    indices = list(_indices(shell, [each.members for each in clusters]))
    found = [
        Box(
            *_placed(contents, piece.box),
            own,
            places.get(piece.base),
            _doubt(piece, shell),
            room.unit,
        )
        for piece, own in zip(pieces, indices, strict=True)
    ]
    return Boxes(tuple(found[k] for k in order), None, room.unit)


class _Piece(NamedTuple):
    box: Cuboid  #: round the whole of it
    chance: float  #: that its centre is right
    base: int | None


def _pieces(contents: RoomContents, clusters: list[Cluster]) -> list[_Piece]:
    """The lowest are completed first, since the others may rest on them."""
    seen, pieces = [each.box for each in clusters], dict[int, _Piece]()
    for k in np.argsort([each.high[2] for each in seen], kind="stable").tolist():
        box, others = seen[k], seen[:k] + seen[k + 1 :]
        if (base := _base(box, pieces, 2 * contents.touch)) is not None:
            box, others = box.spanning(2, pieces[base].box.high[2], box.high[2]), []
        stands = base is None and may_stand(contents, box)
        pieces[k] = _Piece(
            *completed(contents, clusters[k]._replace(box=box), others, stands), base
        )
    return [pieces[k] for k in range(len(clusters))]


def _base(box: Cuboid, lower: dict[int, _Piece], reach: float) -> int | None:
    """The highest piece whose top a box lies on, or just over, as a lamp's shade does."""
    bottom, gaps = box.lattice(), dict[int, float]()
    for number, (other, *_) in lower.items():
        gap = box.low[2] - other.high[2]
        is_over = -reach < gap < _STEM and box.high[2] > other.high[2]
        if is_over and other.covers(bottom, reach).mean() > _RESTS:
            gaps[number] = abs(gap)
    return min(gaps, key=gaps.__getitem__, default=None)


def _doubt(piece: _Piece, shell: Shell) -> str | None:
    if piece.box.breadth > _BROADEST or piece.box.length > _LONGEST:
        return "it is too large for one piece of furniture"
    if shell.levels.floor is None and piece.box.low[2] <= 0:
        return "no floor was seen, so its height is a guess"
    # Without a sensor nothing tells hidden space from empty, so no box is completed.
    is_mere_face = not shell.scanned.free_spaces and piece.box.breadth < _SHEET
    if piece.chance < _LIKELY or is_mere_face:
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
