"""A sparse table that holds, for each voxel near some points, the nearest of them."""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.vectors import row, sub, times

#: Slots for each point. A surface fills less than half of them.
_SLOTS = 4
#: Slots tried for a voxel. Scattered points crowd the table, and some voxels are then dropped.
_TRIES = 8
_LOW_HALF = 2**32 - 1


class Voxels(NamedTuple):
    origin: Vector
    density: float  #: voxels per unit of length
    #: (2ᵏ, 2): the low half of a voxel's key, or 0 for none; the point that won it, or −1
    slots: Integers


@inner
def _key(i: int, j: int, k: int) -> int:
    return (i * 0x1E3779B97F4A7C15 + j * 0x42B2AE3D27D4EB4F + k * 0x165667B19E3779F9 + 1) | 1


@inner
def key_at(voxels: Voxels, point: Vector) -> int:
    """The hash of the voxel around a point."""
    x, y, z = times(sub(point, voxels.origin), voxels.density)
    return _key(int(np.floor(x)), int(np.floor(y)), int(np.floor(z)))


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
def owner_of(voxels: Voxels, key: int) -> int:
    """The point that owns a voxel; −1 if none is near."""
    slot = _slot(voxels.slots, key)
    return voxels.slots[as_index(slot), 1] if slot >= 0 else -1


def claim_voxels(points: Floats, width: float) -> Voxels:
    """Each point claims the 27 voxels around it. The point nearest to a voxel's centre wins it."""
    size = 2 ** math.ceil(math.log2(_SLOTS * len(points)))
    # The first point lies off the lattice, so that rounding does not decide its voxel.
    x, y, z = (points[0] - width * np.array([0.41, 0.53, 0.67])).tolist()
    voxels = Voxels((x, y, z), 1.0 / width, np.zeros((size, 2), np.int32))
    voxels.slots[:, 1] = -1
    _claim(points, voxels, np.full(size, np.inf, np.float32))
    return voxels


@kernel
def _claim(points: Floats, voxels: Voxels, least: Floats) -> None:
    origin, density, slots = voxels
    for index in range(len(points)):
        x, y, z = times(sub(row(points, index), origin), density)
        for i in range(int(np.floor(x)) - 1, int(np.floor(x)) + 2):
            for j in range(int(np.floor(y)) - 1, int(np.floor(y)) + 2):
                for k in range(int(np.floor(z)) - 1, int(np.floor(z)) + 2):
                    away = (i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2 + (k + 0.5 - z) ** 2
                    key = _key(i, j, k)
                    slot = _slot(slots, key)
                    if slot >= 0:
                        at = as_index(slot)
                        # Arithmetic stands in for a branch that could not be predicted.
                        slots[at, 1] += (index - slots[at, 1]) * (away < least[at])
                        slots[at, 0], least[at] = key, min(np.float32(away), least[at])
