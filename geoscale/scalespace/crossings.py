"""The points of one level at which the normal turns fastest across some direction.

They are the zero crossings of the Laplacian's part along that turn.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._tables import rows_of
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.scalespace.exponential import from_plane, new_patch, unroll
from geoscale.scalespace.level import Level
from geoscale.scalespace.peaks import INSIDE
from geoscale.surface.vectors import ZERO, add_times, cross, dot, norm, put, row, sub, times

#: The Laplacian must fall through zero by this share of the gradient in one σ. At a crease it
#: falls by all of it; on a cylinder it only wavers with the sampling.
_STEEPNESS = 0.2
#: Where the normal turns along a line by more than this share of its turn across it, there is a
#: corner or a bump instead.
_ALONG = 0.6


class Crossings(NamedTuple):
    points: Floats  #: (n, 3)
    normals: Floats  #: (n, 3), smoothed
    directions: Floats  #: (n, 3), along the edge, either way
    strengths: Floats  #: σ times the rate at which the normal turns
    convex: Booleans
    cells: Integers


def find_crossings(level: Level, floor: float) -> Crossings:
    """At most one for each cell: on the link that runs most squarely across the edge."""
    count = len(level.seeds)
    laplacians = np.zeros((count, 3))
    found = Crossings(
        np.empty((count, 3)),
        level.normals.copy(),
        np.empty((count, 3)),
        np.zeros(count),
        np.zeros(count, bool),
        np.arange(count),
    )
    spread(_laplacians, count, level, laplacians, grain=1000)
    spread(_cross, count, level, laplacians, floor, found, grain=1000)
    return rows_of(found, found.strengths > 0)


@inner
def _slope(level: Level, cell: int, direction: complex) -> Vector:
    """σ times the normal's derivative along a direction in a cell's plane."""
    along = times(row(level.gradients[cell], 0), direction.real)
    return add_times(along, row(level.gradients[cell], 1), direction.imag)


@kernel
def _laplacians(start: int, stop: int, level: Level, laplacians: Floats) -> None:
    """The tangential part of σ² ∇²N, from a linear fit to the gradients of a cell's neighbours."""
    patch = new_patch(level.connection)
    for cell in range(start, stop):
        count, xx, xy, yy = (
            unroll(level.connection, cell, 1e-9 * level.sigma, patch),
            1e-3,
            0.0,
            1e-3,
        )
        for slot in range(1, count):
            x, y = patch.places[slot].real / level.sigma, patch.places[slot].imag / level.sigma
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        total = ZERO
        for slot in range(1, count):
            x, y = patch.places[slot].real / level.sigma, patch.places[slot].imag / level.sigma
            weights = complex(yy * x - xy * y, xx * y - xy * x) / (xx * yy - xy * xy)
            theirs = _slope(level, patch.members[slot], weights * patch.axes[slot].conjugate())
            total = add_times(total, sub(theirs, _slope(level, cell, weights)), 1.0)
        normal = row(level.normals, cell)
        put(laplacians, cell, add_times(total, normal, -dot(total, normal)))


@kernel
def _cross(
    start: int, stop: int, level: Level, laplacians: Floats, floor: float, found: Crossings
) -> None:
    points, facings, _, offsets, neighbours = level.samples
    for cell in range(start, stop):
        x, y, normal = (
            row(level.gradients[cell], 0),
            row(level.gradients[cell], 1),
            row(level.normals, cell),
        )
        angle = 0.5 * np.arctan2(2 * dot(x, y), dot(x, x) - dot(y, y))
        fastest = complex(np.cos(angle), np.sin(angle))
        turn, strength = _slope(level, cell, fastest), norm(_slope(level, cell, fastest))
        is_round = norm(_slope(level, cell, 1j * fastest)) > _ALONG * strength
        if strength < floor or is_round or level.lopsidedness[cell] > INSIDE:
            continue
        across = from_plane(fastest, row(level.connection.tangents, cell), row(facings, cell))
        here, squarest = dot(row(laplacians, cell), turn) / strength**2, 0.4
        for other in neighbours[offsets[cell] : offsets[cell + 1]]:
            there, link = (
                dot(row(laplacians, other), turn) / strength**2,
                sub(row(points, other), row(points, cell)),
            )
            run = dot(link, across) / level.sigma
            nearer = abs(here) <= abs(there) and here * there <= 0
            if (
                nearer
                and (here - there) / run > _STEEPNESS
                and abs(run) * level.sigma > squarest * norm(link)
            ):
                squarest, share = abs(run) * level.sigma / norm(link), here / (here - there)
                put(found.points, cell, add_times(row(points, cell), link, share))
                put(found.normals, cell, add_times(normal, turn, share * run))
                # The gradient goes on rising from the cell's centre to the crossing.
                found.strengths[cell] = strength * (1.0 + 0.5 * here * share * run)
        put(found.directions, cell, cross(row(facings, cell), across))
        found.convex[cell] = dot(turn, across) > 0
