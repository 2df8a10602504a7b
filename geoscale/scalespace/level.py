"""One level of the scale-space: normals smoothed along the surface, and how they turn."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, kernel
from geoscale._threads import spread
from geoscale._types import Complexes, Floats, Integers
from geoscale.scalespace.exponential import (
    Connection,
    connect,
    gaussian,
    new_patch,
    unroll,
)
from geoscale.surface.graph.samples import Cells, Samples
from geoscale.surface.vectors import ZERO, add_times, cross, dot, put, row, times, unit

#: A window is walked out to this many σ, and takes in the next ring too: 98 % of a Gaussian.
_REACH = 2.2
#: The width, in σ, over which the Gram matrix is summed.
_GRAM_WINDOW = 0.6
#: The share of the response that only a tip or a pit gets. Smooth saddles lie along valleys, and
#: repeat far less often between scans.
_FOR_TIPS = 0.6
#: The fewest cells that are worth another thread.
_GRAIN = 200


class Level(NamedTuple):
    """The surface at one σ, on cells that are a little less than σ apart."""

    sigma: float
    samples: Samples  #: the cells, each with the plain mean of its normals
    seeds: Integers  #: (n,) an original sample near the middle of each cell
    connection: Connection
    normals: Floats  #: (n, 3), smoothed
    gradients: Floats  #: (n, 2, 3): σ times the normal's derivatives along the two tangent axes
    lopsidedness: Floats  #: (n,) how far the window's centroid is off, in σ; 0.8 on a border
    #: These two are empty in a level that is only smoothed, which is all that descriptors need.
    responses: Floats  #: (n,) how fast the normal turns its slowest way; less on a saddle
    fastest: Floats  #: (n,) √(greater eigenvalue) of the windowed Gram matrix of the gradients


def build_level(cells: Cells, sigma: float) -> Level:
    return with_responses(smoothed_level(cells, sigma))


def smoothed_level(cells: Cells, sigma: float) -> Level:
    count = len(cells.seeds)
    level = Level(
        sigma,
        cells.samples,
        cells.seeds,
        connect(cells.samples),
        normals=np.empty((count, 3)),
        gradients=np.empty((count, 2, 3)),
        lopsidedness=np.empty(count),
        responses=np.empty(0),
        fastest=np.empty(0),
    )
    spread(_smooth, count, level, grain=_GRAIN)
    return level


def with_responses(smoothed: Level) -> Level:
    count = len(smoothed.seeds)
    level = smoothed._replace(responses=np.empty(count), fastest=np.empty(count))
    spread(_respond, count, level, *_gram_matrices(level), grain=_GRAIN)
    return level


@kernel
def _smooth(start: int, stop: int, level: Level) -> None:
    """Fit n ≈ N + x Nx + y Ny over the exponential map, weighted by area · exp(−(x² + y²)/2σ²)."""
    patch, normals, areas = new_patch(level.connection), level.samples.normals, level.samples.areas
    for centre in range(start, stop):
        total, mean, xx, xy, yy = 0.0, 0j, 0.0, 0.0, 0.0
        n, nx, ny = ZERO, ZERO, ZERO
        for slot in range(unroll(level.connection, centre, _REACH * level.sigma, patch)):
            member, place = as_index(patch.members[slot]), patch.places[slot] * (1.0 / level.sigma)
            normal, weight = row(normals, member), areas[member] * gaussian(place, 1.0)
            x, y = weight * place.real, weight * place.imag
            total, mean = total + weight, mean + complex(x, y)
            xx, xy, yy = xx + x * place.real, xy + x * place.imag, yy + y * place.imag
            n = add_times(n, normal, weight)
            nx, ny = add_times(nx, normal, x), add_times(ny, normal, y)
        share = 1.0 / max(total, 1e-300)
        x, y = mean.real * share, mean.imag * share
        nx, ny = add_times(nx, n, -x), add_times(ny, n, -y)
        # The small addition keeps a strip one cell wide from having a slope across it.
        xx, xy, yy = xx * share - x * x + 0.01, xy * share - x * y, yy * share - y * y + 0.01
        share /= xx * yy - xy * xy
        put(level.normals, centre, unit(n))
        put(level.gradients[centre], 0, times(add_times(times(nx, yy), ny, -xy), share))
        put(level.gradients[centre], 1, times(add_times(times(ny, xx), nx, -xy), share))
        level.lopsidedness[centre] = np.sqrt(x * x + y * y)


@kernel
def _gram_matrices(level: Level) -> tuple[Floats, Complexes, Floats]:
    """[[a, b], [b, c]] as (a + c)/2 and (a − c)/2 + ib, which turns by twice the frame's angle.

    The third array is σ² times the Gaussian curvature: the root of the determinant, with a sign.
    """
    count = len(level.gradients)
    means, deviations = np.empty(count), np.empty(count, np.complex128)
    curvatures = np.empty(count)
    for here in range(count):
        x, y = row(level.gradients[here], 0), row(level.gradients[here], 1)
        curvatures[here] = dot(cross(x, y), row(level.normals, here))
        means[here] = (dot(x, x) + dot(y, y)) / 2
        deviations[here] = complex((dot(x, x) - dot(y, y)) / 2, dot(x, y))
    return means, deviations, curvatures


@kernel
def _respond(
    start: int, stop: int, level: Level, means: Floats, deviations: Complexes, curvatures: Floats
) -> None:
    patch, width = new_patch(level.connection), _GRAM_WINDOW * level.sigma
    for centre in range(start, stop):
        total, mean, deviation, curvature = 1e-300, 0.0, 0j, 0.0
        for slot in range(unroll(level.connection, centre, _REACH * width, patch)):
            member, axis = as_index(patch.members[slot]), patch.axes[slot]
            weight = level.samples.areas[member] * gaussian(patch.places[slot], width)
            total += weight
            mean += weight * means[member]
            deviation += weight * deviations[member] * axis * axis
            curvature += weight * curvatures[member]
        level.fastest[centre] = fastest = np.sqrt((mean + abs(deviation)) / total)
        slowest = np.sqrt(max(mean - abs(deviation), 0.0) / total)
        tip = max(curvature, 0.0) / total / (fastest + 1e-12)
        level.responses[centre] = (1 - _FOR_TIPS) * slowest + _FOR_TIPS * tip
