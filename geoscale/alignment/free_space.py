"""The space that a sensor saw to be empty: what lies between it and the surface.

Directions in which it measured nothing say nothing, since masks and dark materials cause them too.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._tables import middle
from geoscale._types import Booleans, Floats, Vector
from geoscale.features.described import Features
from geoscale.surface.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import cross, dot, norm, perpendicular, rotate, row, sub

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
    np.empty((0, 0)),
    np.empty((0, 0), bool),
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
    forward = tuple(normalised(1e-9 - towards.mean(axis=0)).tolist())
    side = perpendicular(forward)
    origin = points[0] if sensor.orthographic else sensor.vector
    axes = np.array([side, cross(forward, side), forward])
    rays = Rays(sensor.orthographic, tuple(origin.tolist()), axes)
    u, v, depths = _project_all(rays, points)
    seen = areas * np.abs(np.einsum("ij,ij->i", normals, towards))
    seen /= 1.0 if sensor.orthographic else depths**2
    pixel = max(
        np.sqrt(_POINTS_PER_PIXEL * middle(seen)),
        np.sqrt(stride * seen.sum() / most_covered),
        max(np.ptp(u), np.ptp(v), 1e-300) / _MOST_ACROSS,
    )
    corner = float(u.min() - 3.4 * pixel), float(v.min() - 3.4 * pixel)
    shape = int(np.ptp(u) / pixel) + 8, int(np.ptp(v) / pixel) + 8
    depths, nearest = np.full(shape, -np.inf), np.full(shape, np.inf)
    space = FreeSpace(rays, corner, float(pixel), depths, np.ones(shape, bool))
    _draw(space, samples.points, nearest)
    return space


@inner
def _project(rays: Rays, point: Vector) -> Vector:
    """Two image coordinates, and the distance along the ray."""
    x, y, z = rotate(rays.axes, sub(point, rays.origin))
    if rays.orthographic:
        return x, y, z
    depth = norm((x, y, z)) + 1e-150
    shrink = 1.0 / np.sqrt(0.5 * depth * (1.000001 * depth + z))
    return x * shrink, y * shrink, depth


@kernel
def _project_all(rays: Rays, points: Floats) -> Floats:
    projected = np.empty((3, len(points)))
    for index in range(len(points)):
        projected[0, index], projected[1, index], projected[2, index] = _project(
            rays, row(points, index)
        )
    return projected


@inner
def _pixel(space: FreeSpace, point: Vector) -> tuple[int, int, float]:
    """The pixel and depth of a point; the pixel is −1, −1 outside the image."""
    u, v, depth = _project(space.rays, point)
    u, v = (u - space.corner[0]) / space.pixel, (v - space.corner[1]) / space.pixel
    inside = (u >= 0) & (u < space.depths.shape[0]) & (v >= 0) & (v < space.depths.shape[1])
    return int(u if inside else -1.0), int(v if inside else -1.0), depth


@kernel
def _draw(space: FreeSpace, points: Floats, nearest: Floats) -> None:
    rows, cols = space.depths.shape
    for index in range(len(points)):
        i, j, depth = _pixel(space, row(points, index))
        if i >= 0:
            nearest[i, j] = min(nearest[i, j], depth)
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            least, most = np.inf, -np.inf
            for above in range(i - 1, i + 2):
                for beside in range(j - 1, j + 2):
                    depth = nearest[as_index(above), as_index(beside)]
                    least, most = min(least, depth), max(most, depth)
            space.depths[i, j] = least if most < np.inf else -np.inf
            space.blank[i, j] = least == np.inf


@inner
def clearance(space: FreeSpace, point: Vector, normal: Vector) -> float:
    """How far a piece of surface lies in front of all that was seen around its direction."""
    i, j, depth = _pixel(space, point)
    ray = row(space.rays.axes, 2) if space.rays.orthographic else sub(point, space.rays.origin)
    if not space.depths.size:
        return -np.inf
    is_unseen = (i < 0) | (dot(ray, normal) ** 2 < GRAZING**2 * dot(ray, ray))
    return space.depths[as_index(max(i, 0)), as_index(max(j, 0))] - (np.inf if is_unseen else depth)


@kernel
def clearances(space: FreeSpace, points: Floats, normals: Floats) -> Floats:
    """`clearance` for each of some points: −∞ where the sensor saw nothing."""
    found = np.empty(len(points))
    for index in range(len(points)):
        found[index] = clearance(space, row(points, index), row(normals, index))
    return found


@kernel
def unseen(space: FreeSpace, points: Floats, normals: Floats) -> Booleans:
    """Which pieces of surface face the sensor where it measured nothing at all."""
    missing = np.zeros(len(points), np.bool_)
    for index in range(len(points) if space.depths.size else 0):
        point = row(points, index)
        ray = row(space.rays.axes, 2) if space.rays.orthographic else sub(point, space.rays.origin)
        i, j, _ = _pixel(space, point)
        if -dot(ray, row(normals, index)) > 2 * GRAZING * norm(ray):
            missing[index] = i < 0 or space.blank[i, j]
    return missing
