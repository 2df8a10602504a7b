"""What the networks are shown of a room and of a thing in it, in use and in training.

Lengths are in metres, with the floor at z = 0.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.shape.networks import BACKS_TO_Y, KINDS, SIDE
from geoscale.surface.transforms import apply, from_parts

#: For points (..., 3): whether a sensor saw past each.
SeenEmpty = Callable[[Floats], Booleans]

#: The side of a voxel of the plan.
PLAN_VOXEL = 0.08
#: The layers of the plan.
_LAYERS = 28
#: The height of the lowest one's bottom.
_LOWEST = -0.12
#: The borders of the cells beside a box, from its side.
_BESIDE = np.array([0.07, 0.16, 0.3, 0.5, 0.8, 1.25, 1.9])
#: The same below it.
_BELOW = np.array([0.1, 0.3, 0.7])
#: The same above it.
_ABOVE = np.array([0.07, 0.18, 0.4, 0.8])
#: The cells within a box, along each axis.
_WITHIN = 10, 10, 9
#: The least that a box counts as along any axis.
_THINNEST = 0.02
#: A wall that is further from a side says nothing of it.
_FURTHEST_WALL = 2.5
#: The middles of a shape's voxels, in a cube of side 1 round the origin.
VOXELS = (np.moveaxis(np.indices((SIDE,) * 3), 0, -1) + 0.5) / SIDE - 0.5


def plan_grid(points: Floats, seen_empty: SeenEmpty, corner: Floats, side: int) -> Booleans:
    """(side, side, layers, 2) the voxels that hold a cell, and those that were seen empty."""
    starts = zip((*corner, _LOWEST), (side, side, _LAYERS), strict=True)
    borders = [start + PLAN_VOXEL * np.arange(count + 1) for start, count in starts]
    return np.stack([_occupied(points, borders), seen_empty(_middles(borders))], axis=-1)


def in_plan(points: Floats, corner: Floats) -> Floats:
    """Points counted in the voxels of a `plan_grid`."""
    return (points - (*corner, _LOWEST)) / PLAN_VOXEL


def surroundings(xp: Any, grids: Any, places: Any, normals: Any) -> Any:
    """(n, m, k) for cells `in_plan`: the voxels round each, its layer, its place and its normal.

    `xp` is `numpy` or `torch`.
    """
    counting = partial(xp.arange, device=places.device)
    voxels = xp.asarray(places, dtype=xp.int64)[..., None, None, None, :]
    x = voxels[..., 0] + counting(-1, 2)[:, None, None]
    y = voxels[..., 1] + counting(-1, 2)[:, None]
    z = voxels[..., 2] + counting(-3, 4)
    rooms, last = counting(len(grids)).reshape(-1, 1, 1, 1, 1), grids.shape[1] - 1
    near = grids[rooms, x.clip(0, last), y.clip(0, last), z.clip(0, _LAYERS - 1)]
    layers = (places[..., 2:] - counting(_LAYERS)).clip(0, 1)
    parts = [near.reshape(*places.shape[:2], -1), layers, 2 * (places % 1) - 1, 2 * normals]
    return xp.concat(parts, axis=2)


def box_grid(own: Floats, others: Floats, seen_empty: SeenEmpty, box: Cuboid) -> Booleans:
    """(24, 24, 16, 3) in and round a box: its thing's cells, the others, and the empty space."""
    low, high = box.low, np.maximum(box.high, box.low + _THINNEST)
    sides = zip(
        low, high, _WITHIN, (_BESIDE, _BESIDE, _BELOW), (_BESIDE, _BESIDE, _ABOVE), strict=True
    )
    borders = [
        np.concatenate([start - before[::-1], np.linspace(start, end, count + 1), end + after])
        for start, end, count, before, after in sides
    ]
    parts = [_occupied(each @ box.axes.T, borders) for each in (own, others)]
    return np.stack([*parts, seen_empty(_middles(borders) @ box.axes)], axis=-1)


def side_facts(box: Cuboid, walls: Floats, spacing: float, has_floor: bool) -> Floats:
    """(6, k) for the low and the high side along each axis; first its gap to the room's surface.

    `walls` (4,) are the distances from the box's centre, with ∞ for none.
    """
    extents = np.repeat(np.maximum(box.extents, _THINNEST), 2)
    gaps = np.append(walls - extents[:4] / 2, [box.low[2], np.inf]).clip(0, _FURTHEST_WALL)
    is_known = gaps < _FURTHEST_WALL
    is_known[4] = has_floor
    lengths = [np.log(gaps + _THINNEST) / 2, extents, np.log(extents), np.full(6, 10 * spacing)]
    return np.column_stack([gaps, is_known, *lengths]).astype(np.float32)


def shape_frame(box: Cuboid, back: int, kind: int, sides: Floats | float) -> Floats:
    """(4, 4) room from `VOXELS`, for a thing of a kind whose back is one of a box's sides."""
    away = box.axes[back // 2] * (1 if back % 2 else -1)
    beside = np.cross(box.axes[2], away)
    axes = [-beside, away] if KINDS[kind] in BACKS_TO_Y else [away, beside]
    return from_parts(np.column_stack([*axes, box.axes[2]]) * sides, box.centre)


def shape_grid(own: Floats, seen_empty: SeenEmpty, frame: Floats) -> Booleans:
    """(32, 32, 32, 2) the voxels of a `shape_frame` that hold a thing's cells, and the empty."""
    is_full = _occupied(apply(np.linalg.inv(frame), own), [np.linspace(-0.5, 0.5, SIDE + 1)] * 3)
    is_empty = seen_empty(apply(frame, VOXELS.reshape(-1, 3))).reshape(is_full.shape)
    return np.stack([is_full, is_empty & ~is_full], axis=-1)


def symmetric(xp: Any, grids: Any, symmetry: int) -> Any:
    """Grids (n, x, y, ...) under one of the square's eight: mirrored in x and y, then swapped."""
    grids = xp.flip(grids, [axis for axis in (1, 2) if symmetry & axis])
    return grids.swapaxes(1, 2) if symmetry & 4 else grids


def symmetric_sides(symmetry: int) -> Integers:
    """(6,) the side of a box that each of its sides was, before that."""
    x, y = [0, 1][:: -1 if symmetry & 1 else 1], [2, 3][:: -1 if symmetry & 2 else 1]
    return np.array([*(y + x if symmetry & 4 else x + y), 4, 5])


def _occupied(points: Floats, borders: list[Floats]) -> Booleans:
    grid = np.zeros([len(each) + 1 for each in borders], bool)
    grid[*map(np.searchsorted, borders, points.T)] = True
    return grid[1:-1, 1:-1, 1:-1]


def _middles(borders: list[Floats]) -> Floats:
    return np.stack(np.meshgrid(*((b[1:] + b[:-1]) / 2 for b in borders), indexing="ij"), axis=-1)
