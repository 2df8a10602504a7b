"""The space that a sensor saw to be empty: what lies between it and the surface.

Directions in which it measured nothing say nothing, since masks and dark materials cause them too.
"""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import LANES, Lanes, Vectors, gather, put_from, rows_from, where
from geoscale._tables import middle
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.features.described import Features
from geoscale.queries.depth_buffer import draw_point
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import dot, norm, rotate, row, sub

#: A surface seen at more than 75° from its normal (this cosine) may well have been missed.
GRAZING = 0.25
#: A pixel holds at least this many points on average, so that an empty one is a real hole...
_POINTS_PER_PIXEL = 4.0
#: ...and the surface covers no more than this many, since poses are not tested more finely.
_MOST_COVERED = 150**2
#: The most pixels along a side, for surfaces that are scattered widely.
_MOST_ACROSS = 1024
#: The pixel size is measured on this many points.
_POINTS = 1500


class Rays(NamedTuple):
    """A projection: parallel, or Lambert's equal-area one, which takes in a whole panorama."""

    orthographic: bool
    origin: Vector  #: the sensor or, if it is orthographic, any point near the surface
    axes: Floats  #: (3, 3) rows; the last is the direction of view


class FreeSpace(NamedTuple):
    rays: Rays
    corner: tuple[float, float]
    pixel: float
    depths: Floats  #: the least depth in and around each pixel; −∞ in and next to holes
    blank: Booleans  #: where nothing was measured in or around a pixel


NO_FREE_SPACE = FreeSpace(
    Rays(True, (0.0, 0.0, 0.0), np.eye(3)),
    (0.0, 0.0),
    1.0,
    np.full((1, 1), -np.inf),
    np.zeros((1, 1), bool),
)


def seen_space(scan: Features) -> FreeSpace:
    """The free space of a scan, which is kept with it."""
    samples, sensor = scan.space.original.samples, scan.viewpoint
    most = np.inf if scan.is_scene else _MOST_COVERED
    return scan.cached(("free space",), lambda: free_space_of(samples, sensor, most))


def free_space_of(
    samples: Samples, sensor: Sensor | None, most_covered: float = _MOST_COVERED
) -> FreeSpace:
    """The depth buffer of a surface. Without a sensor, no space is known to be empty."""
    if sensor is None:
        return NO_FREE_SPACE
    stride = max(1, len(samples.points) // _POINTS)
    points, normals, areas = (values[::stride].copy() for values in samples[:3])
    towards = sensor.towards(points)
    origin = points[0] if sensor.orthographic else sensor.vector
    axes = tangent_frames(normalised(1e-9 - towards.mean(axis=0)))
    rays = Rays(sensor.orthographic, tuple(origin.tolist()), axes)
    u, v, depths = projected = np.empty((3, len(points)))
    _project_all(rays, points, projected)
    seen = areas * np.abs(np.einsum("ij,ij->i", normals, towards))
    seen /= 1.0 if sensor.orthographic else depths**2
    pixel = max(
        np.sqrt(_POINTS_PER_PIXEL * middle(seen)),
        np.sqrt(stride * seen.sum() / most_covered),
        max(np.ptp(u), np.ptp(v), 1e-300) / _MOST_ACROSS,
    )
    corner = float(u.min() - 3.4 * pixel), float(v.min() - 3.4 * pixel)
    shape = int(np.ptp(u) / pixel) + 8, int(np.ptp(v) / pixel) + 8
    space = FreeSpace(rays, corner, float(pixel), np.full(shape, -np.inf), np.ones(shape, bool))
    pixels, depths = np.empty(len(samples.points), np.int32), np.empty(len(samples.points))
    _draw(space, samples.points, pixels, depths, np.full(space.depths.size, np.inf))
    return space


@inner
def _project(rays: Rays, points: Vectors) -> Vectors:
    """Two image coordinates, and the distance along the ray."""
    x, y, z = rotate(rays.axes, sub(points, rays.origin))
    if rays.orthographic:
        return x, y, z
    depths = norm((x, y, z)) + 1e-150
    shrink = 1.0 / math.sqrt(0.5 * depths * (1.000001 * depths + z))
    return x * shrink, y * shrink, depths


@kernel
def _project_all(rays: Rays, points: Floats, projected: Floats) -> None:
    for first in range(0, len(points), LANES):
        u, v, depths = _project(rays, rows_from(points, first))
        put_from(projected[0], first, u)
        put_from(projected[1], first, v)
        put_from(projected[2], first, depths)


@inner
def _pixels(space: FreeSpace, points: Vectors) -> tuple[Lanes, Lanes]:
    """The number of each point's pixel, and its depth. Outside the image it is 0, a blank one."""
    u, v, depths = _project(space.rays, points)
    rows, cols = space.depths.shape
    u, v = (u - space.corner[0]) * (1 / space.pixel), (v - space.corner[1]) * (1 / space.pixel)
    is_inside = (u >= 0) & (u < rows) & (v >= 0) & (v < cols)
    u, v = where(is_inside, u, 0.0), where(is_inside, v, 0.0)
    return math.floor(u) * cols + math.floor(v), depths


@kernel
def _draw(
    space: FreeSpace, points: Floats, pixels: Integers, depths: Floats, nearest: Floats
) -> None:
    for first in range(0, len(points), LANES):
        own_pixels, own_depths = _pixels(space, rows_from(points, first))
        put_from(pixels, first, own_pixels)
        put_from(depths, first, own_depths)
    for index in range(len(points)):
        draw_point(nearest, pixels[index], depths[index])
    nearest[0] = np.inf
    rows, cols = space.depths.shape
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            least, most = np.inf, -np.inf
            for above in range(i - 1, i + 2):
                for beside in range(j - 1, j + 2):
                    depth = nearest[as_index(above * cols + beside)]
                    least, most = min(least, depth), max(most, depth)
            space.depths[i, j] = least if most < np.inf else -np.inf
            space.blank[i, j] = least == np.inf


@inner
def _facing(rays: Rays, points: Vectors, normals: Vectors) -> Lanes:
    """The cosine between each normal and the way to the sensor, times its own size."""
    if rays.orthographic:
        cosines = -dot(row(rays.axes, 2), normals)
        return cosines * abs(cosines)
    towards = sub(rays.origin, points)
    along = dot(towards, normals)
    return along * abs(along) / dot(towards, towards)


@inner
def clearance(space: FreeSpace, points: Vectors, normals: Vectors) -> Lanes:
    """How far pieces of surface lie in front of all that was seen around their directions."""
    pixels, depths = _pixels(space, points)
    is_grazing = abs(_facing(space.rays, points, normals)) < GRAZING**2
    return where(is_grazing, -np.inf, gather(space.depths, pixels) - depths)


def clearances(space: FreeSpace, points: Floats, normals: Floats) -> Floats:
    """`clearance` for each of some points: −∞ where the sensor saw nothing."""
    return _looked_at(space, points, normals)[0]


def unseen(space: FreeSpace, points: Floats, normals: Floats) -> Booleans:
    """Which pieces of surface face the sensor where it measured nothing at all."""
    _, pixels, facing = _looked_at(space, points, normals)
    return (facing > (2 * GRAZING) ** 2) & space.blank.take(pixels)


def _looked_at(
    space: FreeSpace, points: Floats, normals: Floats
) -> tuple[Floats, Integers, Floats]:
    found = np.empty(len(points)), np.empty(len(points), np.int64), np.empty(len(points))
    points, normals = np.ascontiguousarray(points, float), np.ascontiguousarray(normals, float)
    _look_at(space, points, normals, *found)
    return found


@kernel
def _look_at(
    space: FreeSpace,
    points: Floats,
    normals: Floats,
    gaps: Floats,
    pixels: Integers,
    facing: Floats,
) -> None:
    for first in range(0, len(points), LANES):
        own, own_normals = rows_from(points, first), rows_from(normals, first)
        put_from(gaps, first, clearance(space, own, own_normals))
        put_from(pixels, first, _pixels(space, own)[0])
        put_from(facing, first, _facing(space.rays, own, own_normals))
