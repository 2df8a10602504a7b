"""The directions that a surface's normals crowd around."""

import math

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._lanes import WIDE, Vectors, sum_lanes, wide_lanes
from geoscale._types import Floats
from geoscale.surface.vectors import add_times, decay, dot, put, row, summed, unit

#: The sharpness of the kernel exp(κ (cos − 1)) that normals are counted with: about 12° wide.
_SHARPNESS = 23.0
#: The sharpness in each step of the search for the densest directions.
_CLIMB = (_SHARPNESS, _SHARPNESS, 3 * _SHARPNESS, 3 * _SHARPNESS, 3 * _SHARPNESS)
#: Normals are counted within 10°, 15° and 30° of a direction.
_CAPS = tuple(math.cos(math.radians(angle)) for angle in (10, 15, 30))
#: The least share of the normals within 10° of a dominant direction.
_LEAST_SHARE = 0.012
#: They must be this many times as dense there as just outside.
_PROMINENCE = 2.5
#: Directions within 25° of each other (this cosine) are one.
_SAME = 0.9


def normal_density(normals: Floats, among: Floats) -> Floats:
    """For each of some normals, about the share of others that are within 17° of it."""
    shares = np.empty(len(normals))
    _fill_densities(np.ascontiguousarray(normals, float), _in_columns(among), shares)
    return shares / len(among)


def _in_columns(normals: Floats) -> Floats:
    """(rows of lanes, 3, lanes) float32. Zeros fill the last row, and are near to no normal."""
    padded = np.zeros((-(-len(normals) // WIDE), WIDE, 3), np.float32)
    padded.reshape(-1, 3)[: len(normals)] = normals
    return padded.mT.copy()


@inner
def _normals_in(columns: Floats, place: int) -> Vectors:
    x, y = wide_lanes(columns, 3 * place), wide_lanes(columns, 3 * place + 1)
    return x, y, wide_lanes(columns, 3 * place + 2)


@kernel
def _fill_densities(normals: Floats, columns: Floats, sums: Floats) -> None:
    for here in range(len(normals)):
        normal, totals = row(normals, here), 0 * wide_lanes(columns, 0)
        for place in range(len(columns)):
            totals += decay(_SHARPNESS * (dot(_normals_in(columns, place), normal) - 1))
        sums[here] = sum_lanes(totals)


@kernel
def _climb(modes: Floats, columns: Floats, within: Floats) -> None:
    """Mean shift, in place. Then count the normals in each of the `_CAPS` around each mode."""
    zero = 0 * wide_lanes(columns, 0)
    for each in range(len(modes)):
        mode = row(modes, each)
        for sharpness in _CLIMB:
            totals = zero, zero, zero
            for place in range(len(columns)):
                normals = _normals_in(columns, place)
                totals = add_times(totals, normals, decay(sharpness * (dot(normals, mode) - 1)))
            x, y, z = summed(totals)
            mode = unit((np.float64(x), np.float64(y), np.float64(z)))
        put(modes, each, mode)
        for cap, cosine in enumerate(_CAPS):
            counts = zero
            for place in range(len(columns)):
                counts += dot(_normals_in(columns, place), mode) > cosine
            within[cap, each] = sum_lanes(counts)


def dominant_directions(normals: Floats, most: int) -> Floats:
    """(k, 3) the directions that evenly spread normals crowd around, the commonest first."""
    modes = normals[:: max(1, len(normals) // 60)].astype(float)
    columns = _in_columns(normals)
    within = np.empty((3, len(modes)))
    _climb(modes, columns, within)
    # The ring from 15° to 30° has 6.6 times the solid angle of the cap.
    shares = within[0] / len(normals)
    around = (within[2] - within[1]) / len(normals)
    prominent = shares > np.maximum(_LEAST_SHARE, _PROMINENCE * around / 6.6)
    order = np.argsort(-shares, kind="stable")
    left, chosen = modes[order[prominent[order]]], list[Floats]()
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[left @ left[0] < _SAME]
    return np.array(chosen).reshape(-1, 3)
