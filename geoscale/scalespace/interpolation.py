"""From a level's cells back to the measured points."""

import numpy as np

from geoscale._compiled import kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.scalespace.exponential import in_plane
from geoscale.scalespace.level import Level
from geoscale.surface.graph.samples import Samples, walk_towards
from geoscale.surface.vectors import ZERO, add_times, dot, put, row, sub, unit

#: The width, in σ, of the weights that blend neighbouring cells.
_BLEND = 0.35


@kernel
def onto_surface(samples: Samples, starts: Integers, points: Floats) -> Floats:
    """Drop each point on the tangent plane of the sample that a walk from its start finds."""
    dropped = np.empty_like(points)
    for index in range(len(points)):
        point = row(points, index)
        nearest = walk_towards(samples, starts[index], point)
        normal = row(samples.normals, nearest)
        put(
            dropped,
            index,
            add_times(point, normal, dot(sub(row(samples.points, nearest), point), normal)),
        )
    return dropped


def smoothed_normals(level: Level, points: Floats, cells: Integers, otherwise: Floats) -> Floats:
    """The level's normal at each point, from its cell; `otherwise` where the cell is −1."""
    normals = otherwise.copy()
    spread(_interpolate, len(points), level, points, cells, normals, grain=5000)
    return normals


@kernel
def _interpolate(
    start: int, stop: int, level: Level, points: Floats, cells: Integers, normals: Floats
) -> None:
    """Blend what the nearby cells say. With half of each one's slope, quadratics come out right."""
    centres, facings, _, offsets, neighbours = level.samples
    for index in range(start, stop):
        own, total = cells[index], ZERO
        if own < 0:
            continue
        for link in range(offsets[own] - 1, offsets[own + 1]):
            cell = own if link < offsets[own] else neighbours[link]
            offset = sub(row(points, index), row(centres, cell))
            place = (
                in_plane(offset, row(level.connection.tangents, cell), row(facings, cell))
                / level.sigma
            )
            normal = add_times(
                row(level.normals, cell), row(level.gradients[cell], 0), place.real / 2
            )
            normal = add_times(normal, row(level.gradients[cell], 1), place.imag / 2)
            weight = np.exp(-0.5 * dot(offset, offset) / (_BLEND * level.sigma) ** 2) + 1e-100
            total = add_times(total, normal, weight)
        put(normals, index, unit(total))
