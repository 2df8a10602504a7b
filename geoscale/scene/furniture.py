"""Boxes round the things in a room, and what rests on what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from geoscale._types import Floats, Integers
from geoscale.scene.completion import completed
from geoscale.scene.cuboids import Cuboid
from geoscale.scene.inputs import SceneLike
from geoscale.scene.objects import Objects
from geoscale.scene.room import NOTHING, Layout, Shell, layout
from geoscale.surface.transforms import apply, from_parts, inverted

#: One box rests on another if this share of its bottom lies within the other's top.
_RESTS = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Box:
    """An upright cuboid round one thing, hidden parts included.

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
    """

    transform: Floats
    extents: Floats
    indices: Integers
    rests_on: int | None

    @property
    def corners(self) -> Floats:
        """(8, 3) in the scan's frame. Those whose numbers differ in one bit share an edge."""
        return apply(self.transform, np.array(list(product((-0.5, 0.5), repeat=3))) * self.extents)

    @property
    def description(self) -> str:
        base = "" if self.rests_on is None else f", on box {self.rests_on}"
        return " × ".join(f"{float(f'{each:.3g}'):g}" for each in self.extents) + base

    def __repr__(self) -> str:
        return f"<Box: {self.description}>"


@dataclass(frozen=True, eq=False, repr=False)
class Boxes(Sequence[Box]):
    """A sequence of `Box`, by falling volume. If it is empty it is false, and `reason` says why."""

    _boxes: tuple[Box, ...]
    reason: str | None = None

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
    """Upright cuboids round the things in a room, and what rests on what.

    A box reaches down to what it stands on. Where its side was not seen, it reaches back to a near
    wall, or else a little way into the unseen space.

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
    survey, storey = shell.survey, shell.storey
    if not room and (storey.floor is None or not survey.axes.faced[2]):
        return Boxes((), f"it shows no floor or walls to stand things against: {room.reason}")
    objects = Objects(survey, storey)
    things = objects.among(
        (shell.labels(survey.cells) == NOTHING) & shell.holds(survey.cells.points)
    )
    if not things:
        return Boxes((), "nothing stands out from its floor and walls")
    seen, whole = _cuboids(things, objects, shell)
    if len(fewer := objects.absorbed(things, whole)) < len(things):
        things, (seen, whole) = fewer, _cuboids(fewer, objects, shell)
    bases = [_base(each, whole, 2 * objects.touch) for each in seen]
    cuboids = [
        whole[k] if base is None else seen[k].spanning(2, whole[base].high[2], seen[k].high[2])
        for k, base in enumerate(bases)
    ]
    order = np.argsort([-each.extents.prod() for each in cuboids], kind="stable").tolist()
    indices, places = list(_indices(shell, things)), {old: new for new, old in enumerate(order)}
    scene_from_upright = inverted(survey.upright_from_scene)
    return Boxes(
        tuple(
            Box(*_placed(cuboids[k], scene_from_upright), indices[k], places.get(bases[k]))
            for k in order
        )
    )


def _cuboids(
    things: list[Integers], objects: Objects, shell: Shell
) -> tuple[list[Cuboid], list[Cuboid]]:
    """Round what was seen of each thing, and round the whole of it."""
    seen = [objects.box(each) for each in things]
    return seen, [
        completed(things[k], each, seen[:k] + seen[k + 1 :], shell) for k, each in enumerate(seen)
    ]


def _base(cuboid: Cuboid, others: list[Cuboid], reach: float) -> int | None:
    """The box whose top this one's bottom lies on. Part of the top is hidden behind it."""
    bottom, best, least = cuboid.lattice(), None, reach
    for number, other in enumerate(others):
        gap = abs(cuboid.low[2] - other.high[2])
        is_higher = cuboid.low[2] > other.low[2] and cuboid.high[2] > other.high[2]
        if is_higher and gap < least and other.covers(bottom, reach).mean() > _RESTS:
            best, least = number, gap
    return best


def _indices(shell: Shell, things: list[Integers]) -> Iterator[Integers]:
    """For each thing, the points that are nearest to its cells, and on no floor or wall."""
    survey, owners = shell.survey, np.full(len(shell.survey.cells.points) + 1, NOTHING)
    for number, members in enumerate(things):
        owners[members] = number
    tree, found = KDTree(survey.cells.points), []
    for scan in survey.scans:
        cells = survey.points_of(scan)
        is_left, own = shell.labels(cells) == NOTHING, np.full(len(cells.points), NOTHING)
        own[is_left] = owners[
            tree.query(cells.points[is_left], distance_upper_bound=3 * survey.spacing)[1]
        ]
        found.append(own)
    labels = np.concatenate(found)
    return (np.flatnonzero(labels == number) for number in range(len(things)))


def _placed(cuboid: Cuboid, scene_from_upright: Floats) -> tuple[Floats, Floats]:
    """The transform and the extents, with the longer level side first."""
    centre, axes, extents = (
        (cuboid.low + cuboid.high) / 2 @ cuboid.axes,
        cuboid.axes,
        cuboid.extents,
    )
    if extents[1] > extents[0]:
        axes, extents = axes[[1, 0, 2]] * [[1], [-1], [1]], extents[[1, 0, 2]]
    return scene_from_upright @ from_parts(axes.T, centre), extents
