"""The places in one level where the normal turns fastest in two directions at once."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers
from geoscale.scalespace.exponential import Patch, gaussian, new_patch, squared, unroll
from geoscale.scalespace.level import Level

#: A window whose centroid is further off than this, in σ, is cut by a border 0.7 σ away or nearer.
INSIDE = 0.45
#: Where the normal turns less than this share as fast one way as the other, there is an edge.
_ROUNDNESS = 0.2
#: A peak with less than this share of the fastest turn nearby is an edge's ragged flank.
_BESIDE_EDGE = 0.13
#: The response must fall to this share of a peak on every path that leads away from it, or to a
#: higher place. On a sphere or along a curved edge it only wavers.
_DIP = 0.88
#: How far such a path leads, in σ.
FOOT = 2.5
#: The width, in σ, of the window in which a paraboloid is fitted to the response.
_FIT_WINDOW = 0.7
#: The summit is sought within this many σ of the highest cell's centre.
_WITHIN_CELL = 0.6


class Peaks(NamedTuple):
    cells: Integers  #: of the level
    points: Floats  #: (n, 3), between the cells
    normals: Floats  #: (n, 3), smoothed
    responses: Floats
    #: About 1 for a round peak that stands out from its surroundings, far from any border.
    clarities: Floats


def find_peaks(level: Level, floor: float) -> Peaks:
    """The maxima of the response that exceed `floor`, and lie neither on a border nor an edge."""
    cells, systems, clarities = _prominent_maxima(level, floor)
    height, x, y, xx, xy, yy = np.linalg.solve(systems[..., :6], systems[..., 6:])[..., 0].T
    determinant = np.where((xx < 0) & (4 * xx * yy > xy * xy), 4 * xx * yy - xy * xy, np.inf)
    summit = np.array([xy * y - 2 * yy * x, xy * x - 2 * xx * y]) / determinant
    u, v = summit / np.maximum(1.0, np.hypot(*summit) / _WITHIN_CELL)
    tangents = level.connection.tangents[cells]
    offsets = u[:, None] * tangents + v[:, None] * np.cross(level.samples.normals[cells], tangents)
    points = level.samples.points[cells] + level.sigma * offsets
    responses = height + x * u + y * v + xx * u * u + xy * u * v + yy * v * v
    return Peaks(cells, points, level.normals[cells], responses, clarities)


@kernel
def _prominent_maxima(level: Level, floor: float) -> tuple[Integers, Floats, Floats]:
    """Their cells; normal equations [A | b] for the response in 1, x, y, x², xy, y²; clarities."""
    _, _, _, offsets, neighbours = level.samples
    highest, patch = np.empty(len(level.seeds), np.bool_), new_patch(level.connection)
    for here in range(len(highest)):
        highest[here] = level.responses[here] > max(floor, _ROUNDNESS * level.fastest[here])
        highest[here] &= level.lopsidedness[here] < INSIDE and offsets[here + 1] - offsets[here] > 2
        for link in range(offsets[here], offsets[here + 1]):
            highest[here] &= level.responses[neighbours[link]] < level.responses[here]
    cells, flooded = np.flatnonzero(highest), np.empty(len(patch.members), np.int64)
    systems, clarities, kept = np.zeros((len(cells), 6, 7)), np.empty(len(cells)), 0
    for cell in cells:
        count = unroll(level.connection, int(cell), FOOT * level.sigma, patch)
        if _stands_alone(level, patch, count, flooded):
            _add_paraboloid(level, patch, count, systems[kept])
            cells[kept], clarities[kept], kept = cell, _clarity(level, patch, count), kept + 1
    return cells[:kept], systems[:kept], clarities[:kept]


@inner
def _clarity(level: Level, patch: Patch, count: int) -> float:
    """The response over the mean of the fastest turn around it, less near a border."""
    total, fastest, lopsidedness = 0.0, 0.0, 0.0
    for slot in range(count):
        member, weight = patch.members[slot], gaussian(patch.places[slot], 1.5 * level.sigma)
        total, fastest = total + weight, fastest + weight * level.fastest[member]
        lopsidedness += weight * level.lopsidedness[member]
    return (
        level.responses[patch.members[0]] * total / fastest * np.exp(-lopsidedness / total / INSIDE)
    )


@inner
def _stands_alone(level: Level, patch: Patch, count: int, flooded: Integers) -> bool:
    """Flood the patch from its centre, over the cells that are nearly as high."""
    _, _, _, offsets, neighbours = level.samples
    members, places, _, slots, _ = patch
    peak, alone = level.responses[members[0]], True
    for slot in range(1, count):
        slots[members[slot]] = slot if level.responses[members[slot]] > _DIP * peak else -1
        alone &= peak > _BESIDE_EDGE * level.fastest[members[slot]]
    flooded[0], head, tail = 0, 0, 1
    while head < tail:
        here = members[flooded[head]]
        alone &= (
            level.responses[here] <= peak
            and squared(places[flooded[head]]) < (FOOT * level.sigma) ** 2
        )
        for link in range(offsets[here], offsets[here + 1]):
            if slots[neighbours[link]] >= 0:
                flooded[tail], tail, slots[neighbours[link]] = slots[neighbours[link]], tail + 1, -1
        head += 1
    for slot in range(count):
        slots[members[slot]] = -1
    return alone


@inner
def _add_paraboloid(level: Level, patch: Patch, count: int, system: Floats) -> None:
    for slot in range(count):
        place = patch.places[slot] * (1.0 / level.sigma)
        x, y, weight = place.real, place.imag, gaussian(place, _FIT_WINDOW)
        terms = 1.0, x, y, x * x, x * y, y * y, level.responses[patch.members[slot]]
        for i in range(6):
            for k in range(7):
                system[i, k] += weight * terms[i] * terms[k]
    for i in range(6):
        system[i, i] += 1e-4
