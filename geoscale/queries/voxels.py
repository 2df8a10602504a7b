"""A sparse table that holds, for each voxel near some points, the nearest of them."""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import WIDE, Lanes, Vectors, any_lane, gather, put_lanes, where, wide_lanes
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.vectors import row, squared_distance, sub, times

#: Slots for each point. A surface fills less than half of them.
_SLOTS = 4
#: Slots tried for a voxel. Scattered points crowd the table, and some voxels are then dropped.
_TRIES = 8
#: The bits of a slot that say which voxel it holds.
_LOW_HALF = 2**32 - 1
#: The voxels around the one at the origin.
_AROUND = np.indices((3, 3, 3)).reshape(3, -1).T.copy() - 1
#: Their centres, as three columns that fill lanes.
_CENTRES = np.ascontiguousarray(np.resize(_AROUND + 0.5, (2 * WIDE, 3)).T, np.float32)


class Voxels(NamedTuple):
    origin: Vector
    density: float  #: voxels per unit of length
    #: (2ᵏ, 2): the low half of a voxel's key, or 0 for none; the point that won it, or −1
    slots: Integers


@inner
def _key(i: int, j: int, k: int) -> int:
    return (i * 0x1E3779B97F4A7C15 + j * 0x42B2AE3D27D4EB4F + k * 0x165667B19E3779F9 + 1) | 1


@inner
def in_voxels(voxels: Voxels, point: Vector) -> Vector:
    return times(sub(point, voxels.origin), voxels.density)


@inner
def first_slot(slots: Integers, key: int) -> int:
    return (key >> 36) & (len(slots) - 1)


@inner
def _slot(slots: Integers, key: int) -> int:
    """The slot that has or can take `key`; −1 if there is none."""
    for attempt in range(_TRIES):
        slot = (first_slot(slots, key) + attempt) & (len(slots) - 1)
        held = np.int64(slots[as_index(slot), 0])
        if (((held ^ key) & _LOW_HALF) * held) == 0:  # either factor, with one branch
            return slot
    return -1


@inner
def owners_at(voxels: Voxels, places: Vectors) -> Lanes:
    """The points that own the voxels around some places; −1 where none is near."""
    slots = voxels.slots
    keys = _key(math.floor(places[0]), math.floor(places[1]), math.floor(places[2]))
    at = first_slot(slots, keys)
    for _ in range(_TRIES):
        held = gather(slots, 2 * at)
        is_taken = ~((((held ^ keys) & _LOW_HALF) == 0) | (held == 0))
        if not any_lane(is_taken):
            break
        at = (at + is_taken) & (len(slots) - 1)
    return where(is_taken, -1, gather(slots, 2 * at + 1))


def claim_voxels(points: Floats, width: float) -> Voxels:
    """Each point claims the 27 voxels around it. The point nearest to a voxel's centre wins it."""
    size = 2 ** math.ceil(math.log2(_SLOTS * len(points)))
    # Places near the origin are the most precise in 32 bits. It lies off the points, so that
    # rounding does not decide their voxels.
    some = np.sort(points[:: 1 + len(points) // 50], axis=0)
    x, y, z = (some[len(some) // 2] - width * np.array([0.41, 0.53, 0.67])).tolist()
    voxels = Voxels((x, y, z), 1.0 / width, np.zeros((size, 2), np.int32))
    voxels.slots[:, 1] = -1
    first = np.full(size, -1, np.int32)
    following = np.empty(len(points), np.int32)
    occupied = np.empty(len(points), np.int32)
    count = _chain(points, voxels, first, following, occupied)
    leaders = first.take(occupied[:count])
    _claim(points, voxels, leaders, following, np.full(size, np.inf, np.float32))
    return voxels


@kernel
def _chain(
    points: Floats, voxels: Voxels, first: Integers, following: Integers, occupied: Integers
) -> int:
    """Chain the points of each voxel, in their order, and list the slots of those voxels."""
    count = 0
    for index in range(len(points) - 1, -1, -1):
        x, y, z = in_voxels(voxels, row(points, index))
        key = _key(math.floor(x), math.floor(y), math.floor(z))
        slot = _slot(voxels.slots, key)
        if slot >= 0:
            voxels.slots[slot, 0], occupied[count] = key, slot
            count += first[slot] < 0
            following[index], first[slot] = first[slot], index
    return count


@kernel
def _claim(
    points: Floats, voxels: Voxels, leaders: Integers, following: Integers, least: Floats
) -> None:
    """The points of one voxel compete among themselves first, so that it makes only 27 claims."""
    slots, squares = voxels.slots, np.empty(2 * WIDE, np.float32)
    winners = np.empty(2 * WIDE, np.int32)
    for leader in leaders:
        x, y, z = in_voxels(voxels, row(points, leader))
        i, j, k = math.floor(x), math.floor(y), math.floor(z)
        for half in range(2):
            across, along = wide_lanes(_CENTRES, half), wide_lanes(_CENTRES, 2 + half)
            centres = across, along, wide_lanes(_CENTRES, 4 + half)
            best, nearest, index = across + np.inf, wide_lanes(winners, half), leader
            while index >= 0:
                x, y, z = in_voxels(voxels, row(points, index))
                away = squared_distance(centres, (x - i, y - j, z - k))
                best, nearest = min(best, away), where(away < best, index, nearest)
                index = following[index]
            put_lanes(squares, half, best)
            put_lanes(winners, half, nearest)
        for place in range(27):
            key = _key(i + _AROUND[place, 0], j + _AROUND[place, 1], k + _AROUND[place, 2])
            slot = _slot(slots, key)
            if slot >= 0:
                at = as_index(slot)
                # Arithmetic stands in for a branch that could not be predicted.
                slots[at, 1] += (winners[place] - slots[at, 1]) * (squares[place] < least[at])
                slots[at, 0], least[at] = key, min(squares[place], least[at])
