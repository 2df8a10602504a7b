"""The depth buffer, and how points, discs and triangles are drawn into it.

A camera here looks along z, with x to the right and y down.
"""

from typing import Any, NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.vectors import cross, dot, move, norm, rotate, row, sub, times, unit

#: A triangle is taken to be larger by this much, so that no pixel falls between two.
_OVERLAP = 1e-9


class DepthBuffer(NamedTuple):
    """The nearest surface in each pixel."""

    depths: Floats  #: (rows, cols), along z; ∞ where there is nothing
    normals: Floats  #: (rows, cols, 3), in the camera's frame
    owners: Integers  #: (rows, cols) the disc or triangle that is seen; −1 for none

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "DepthBuffer":
        return cls(np.full(shape, np.inf), np.zeros((*shape, 3)), np.full(shape, -1))


@inner
def draw_point(depths: Any, pixel: int, depth: Any) -> None:
    """Into a flat array of depths alone, for a kernel that has its own projection."""
    place = as_index(pixel)
    depths[place] = min(depths[place], depth)


@inner
def _draw_pixel(
    buffer: DepthBuffer, i: int, j: int, depth: float, normal: Vector, owner: int
) -> None:
    if depth < buffer.depths[i, j]:
        buffer.depths[i, j] = depth
        buffer.owners[i, j] = owner
        for axis in range(3):
            buffer.normals[i, j, axis] = normal[axis]


@kernel
def draw_discs(
    buffer: DepthBuffer,
    points: Floats,
    normals: Floats,
    radii: Floats,
    camera_from_discs: Floats,
    focal: float,
    most_pixels: float,
    bend: float | None,
) -> None:
    """Draw the discs that face a camera whose axis meets the middle of the image.

    A disc's radius in the image is at most `most_pixels`, and one that is seen edge-on still
    covers half its width. With a `bend`, its rim is that many radii further away, so that each
    pixel of overlapping discs goes to the nearest centre.
    """
    rows, cols = buffer.depths.shape
    scale = norm(row(camera_from_discs, 0))
    for disc in range(len(radii)):
        point = move(camera_from_discs, row(points, disc))
        u = focal * point[0] / point[2] + cols / 2
        v = focal * point[1] / point[2] + rows / 2
        if not (point[2] > 0 and 0 <= u < cols and 0 <= v < rows):
            continue
        normal = times(rotate(camera_from_discs, row(normals, disc)), 1.0 / scale)
        if dot(normal, point) >= 0:
            continue
        radius = scale * radii[disc]
        reach = min(radius * focal / point[2], most_pixels)
        for i in range(max(int(v - reach + 0.5), 0), min(int(v + reach + 0.5), rows)):
            for j in range(max(int(u - reach + 0.5), 0), min(int(u + reach + 0.5), cols)):
                ray = (j + 0.5 - cols / 2) / focal, (i + 0.5 - rows / 2) / focal, 1.0
                depth = dot(point, normal) / dot(ray, normal)
                off_centre = (j + 0.5 - u) ** 2 + (i + 0.5 - v) ** 2
                if not norm(sub(times(ray, depth), point)) < radius:
                    depth = point[2] if off_centre < reach**2 / 4 else np.inf
                if bend is not None:
                    depth += bend * radius * off_centre / reach**2
                _draw_pixel(buffer, i, j, depth, normal, disc)


@kernel
def draw_triangles(
    buffer: DepthBuffer, vertices: Floats, faces: Integers, camera: Floats, inverse: Floats
) -> None:
    """Draw both sides of a mesh in the camera's frame. `inverse` is that of the intrinsics."""
    rows, cols = buffer.depths.shape
    for face in range(len(faces)):
        a = row(vertices, faces[face, 0])
        b = row(vertices, faces[face, 1])
        c = row(vertices, faces[face, 2])
        normal = cross(sub(b, a), sub(c, a))
        left, right, top, bottom = _bounds((a, b, c), camera)
        for i in range(int(np.ceil(max(top, 0.0))), int(min(bottom + 1, rows))):
            for j in range(int(np.ceil(max(left, 0.0))), int(min(right + 1, cols))):
                pixel = j * 1.0, i * 1.0, 1.0
                ray = dot(row(inverse, 0), pixel), dot(row(inverse, 1), pixel), 1.0
                slope = dot(ray, normal)
                weights = dot(ray, cross(a, b)), dot(ray, cross(b, c)), dot(ray, cross(c, a))
                least = min(weights[0] / slope, weights[1] / slope, weights[2] / slope)
                depth = dot(a, normal) / slope
                if least >= -_OVERLAP and depth > 0:
                    _draw_pixel(buffer, i, j, depth, unit(normal), face)


@inner
def _bounds(
    corners: tuple[Vector, Vector, Vector], camera: Floats
) -> tuple[float, float, float, float]:
    """A triangle's least and greatest column and row. It may be anywhere if it passes the eye."""
    far = 1e9
    nearest = min(corners[0][2], corners[1][2], corners[2][2])
    furthest = max(corners[0][2], corners[1][2], corners[2][2])
    if furthest <= 0:
        return 0.0, -1.0, 0.0, -1.0
    if nearest <= 0:
        return 0.0, far, 0.0, far
    left, right, top, bottom = far, -1.0, far, -1.0
    for corner in corners:
        u = dot(row(camera, 0), corner) / corner[2]
        v = dot(row(camera, 1), corner) / corner[2]
        left, right = min(left, u), max(right, u)
        top, bottom = min(top, v), max(bottom, v)
    return left, right, top, bottom
