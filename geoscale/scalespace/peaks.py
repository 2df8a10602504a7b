"""The places in one level where the normal turns fastest in two directions at once."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel
from geoscale._types import Floats, Integers
from geoscale.scalespace.exponential import gaussian, new_patch, unroll
from geoscale.scalespace.level import Level

#: A window whose centroid is further off than this, in σ, is cut by a border 0.7 σ away or nearer.
INSIDE = 0.45
#: The width, in σ, of the window in which a paraboloid is fitted to the response.
_FIT_WINDOW = 0.9
#: The response must fall by this share within one σ in every direction. On a sphere or along a
#: curved edge it only wavers, by a few per cent, with the sampling.
_SHARPNESS = 0.03


class Peaks(NamedTuple):
    cells: Integers  #: of the level
    points: Floats  #: (n, 3), between the cells
    normals: Floats  #: (n, 3), smoothed
    responses: Floats


def find_peaks(level: Level, floor: float) -> Peaks:
    """The maxima of the response that exceed `floor`, and lie neither on a border nor a ridge."""
    cells = _local_maxima(level, floor)
    systems = _paraboloid_systems(level, cells)
    height, x, y, xx, xy, yy = np.linalg.solve(systems[..., :6], systems[..., 6:])[..., 0].T
    sharp = (xx + yy + np.hypot(xx - yy, xy)) / 2 < -_SHARPNESS * height
    cells, (x, y, xx, xy, yy) = cells[sharp], (term[sharp] for term in (x, y, xx, xy, yy))
    summit = np.array([xy * y - 2 * yy * x, xy * x - 2 * xx * y]) / (4 * xx * yy - xy * xy)
    summit *= level.sigma / np.maximum(1.0, np.hypot(*summit) / 0.6)
    tangents = level.connection.tangents[cells]
    offsets = summit[0, :, None] * tangents
    offsets += summit[1, :, None] * np.cross(level.samples.normals[cells], tangents)
    points = level.samples.points[cells] + offsets
    return Peaks(cells, points, level.normals[cells], level.responses[cells])


@kernel
def _local_maxima(level: Level, floor: float) -> Integers:
    _, _, _, offsets, neighbours = level.samples
    highest = (level.responses > floor) & (level.lopsidedness < INSIDE)
    for here in range(len(highest)):
        for other in neighbours[offsets[here] : offsets[here + 1]]:
            highest[here] &= level.responses[other] < level.responses[here]
        highest[here] &= offsets[here + 1] - offsets[here] >= 3
    return np.flatnonzero(highest)


@kernel
def _paraboloid_systems(level: Level, cells: Integers) -> Floats:
    """Normal equations [A | b] for the response as a sum of 1, x, y, x², xy and y², in σ."""
    systems, patch = np.zeros((len(cells), 6, 7)), new_patch(level.connection)
    for index, cell in enumerate(cells):
        for slot in range(unroll(level.connection, cell, 1.5 * _FIT_WINDOW * level.sigma, patch)):
            place, member = patch.places[slot] / level.sigma, patch.members[slot]
            x, y, weight = place.real, place.imag, gaussian(place, _FIT_WINDOW)
            terms = 1.0, x, y, x * x, x * y, y * y, level.responses[member]
            for i in range(6):
                for k in range(7):
                    systems[index, i, k] += weight * terms[i] * terms[k]
        for i in range(6):
            systems[index, i, i] += 1e-6
    return systems
