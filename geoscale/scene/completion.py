"""The parts of a thing that no sensor saw: behind it, behind others, or outside the picture."""

from itertools import product

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.scene.cuboids import Cuboid, seen_empty, sight_blur
from geoscale.scene.room import Shell
from geoscale.surface.transforms import normalised

#: Over the room's height: a usual side of a piece of furniture, and the longest.
_USUAL, _LONGEST = 0.35, 0.9
#: The deviation of the logarithm of a side, from what the thing's other sides suggest.
_SPREAD = 0.5
#: Ending at a wall is as likely as ending anywhere in this range of that logarithm.
_AT_WALL = 0.5
#: Over the room's height: a thing whose lowest seen point is below this stands on the floor, even
#: if it is seen through below that, as between thin legs.
_LEGS = 0.3
#: A thing does not go on where this share of it would have been seen.
_EMPTY = 0.08
#: An end of a thing is its last so many cells, of which about this many are tried.
_END, _PROBES = 2.0, 40
#: An end was seen if this share of it faces outward.
_FACED = 0.4


def completed(members: Integers, cuboid: Cuboid, others: list[Cuboid], shell: Shell) -> Cuboid:
    """The box round some cells, with each unseen side where it is likeliest to be."""
    survey, storey, seen = shell.survey, shell.storey, cuboid
    below = cuboid.spanning(2, storey.bottom, cuboid.low[2])
    is_low = below.extents[2] < _LEGS * storey.scale
    if is_low or seen_empty(survey, below.lattice()).mean() < _EMPTY:
        cuboid = cuboid.spanning(2, min(storey.bottom, cuboid.low[2]), cuboid.high[2])
    for axis, way in product((0, 1), (-1, 1)):
        room, is_wall = _room_beyond(members, way * seen.axes[axis], others, shell)
        usual = np.cbrt(_USUAL * storey.scale * cuboid.extents[2] * seen.extents[:2].max())
        reach = _likeliest(cuboid.extents[axis] + survey.spacing, room, is_wall, usual)
        low, high = cuboid.low[axis], cuboid.high[axis]
        cuboid = cuboid.spanning(axis, low - reach * (way < 0), high + reach * (way > 0))
    return cuboid


def _room_beyond(
    members: Integers, way: Floats, others: list[Cuboid], shell: Shell
) -> tuple[float, bool]:
    """How far a thing's end could be drawn out unseen, and whether a wall stops it there."""
    survey, cells = shell.survey, shell.survey.cells
    places = cells.points[members] @ way
    end = members[places >= np.quantile(places, 0.98) - _END * survey.spacing]
    if np.mean(cells.normals[end] @ way > 0.7) > _FACED:
        return 0.0, False
    end = end[:: 1 + len(end) // _PROBES]
    reaches = np.arange(0, _LONGEST * shell.storey.scale, survey.spacing / 2)
    starts = cells.points[end] + np.outer(np.quantile(places, 0.98) - cells.points[end] @ way, way)
    probes = (starts + reaches[:, None, None] * way).reshape(-1, 3)
    is_taken = np.zeros(len(probes), bool)
    for other in others:
        is_taken |= (
            other.covers(probes) & (probes[:, 2] < other.high[2]) & (probes[:, 2] > other.low[2])
        )
    stops = [
        np.append(reaches[found.reshape(len(reaches), -1).mean(axis=1) > least], reaches[-1])[0]
        for found, least in (
            (~shell.holds(probes), 0.5),
            (seen_empty(survey, probes), _EMPTY),
            (is_taken, 0.5),
        )
    ]
    if stops[1] <= min(stops) < reaches[-1]:
        rays = cells.points[end] - cells.eyes[end]
        turning = np.linalg.norm(np.cross(normalised(rays), way), axis=1) / np.linalg.norm(
            rays, axis=1
        )
        return max(
            stops[1] - sight_blur(survey) / (np.quantile(turning, 1 - _EMPTY) + 1e-300), 0
        ), False
    return min(stops), stops[0] <= min(stops) < reaches[-1]


def _likeliest(length: float, room: float, is_wall: bool, usual: float) -> float:
    """The median of what a side may have beyond its seen length, if sides are log-normal."""
    if room <= 0:
        return 0.0
    reaches = np.linspace(0, room, 50)
    logs = np.log((length + reaches) / usual)
    widths = np.gradient(logs)
    widths[-1] += _AT_WALL * is_wall
    chances = np.cumsum(widths * np.exp(-((logs / _SPREAD) ** 2) / 2))
    return float(reaches[np.searchsorted(chances, chances[-1] / 2)])
