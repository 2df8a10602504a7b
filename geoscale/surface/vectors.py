"""Arithmetic on 3-vectors, for use inside kernels."""

import math

from geoscale._compiled import inner
from geoscale._types import Floats, Vector

ZERO = (0.0, 0.0, 0.0)


@inner
def row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inner
def put(array: Floats, index: int, vector: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = vector


@inner
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inner
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inner
def add_times(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor · b"""
    return add(a, times(b, factor))


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def squared_distance(a: Vector, b: Vector) -> float:
    return dot(sub(a, b), sub(a, b))


@inner
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@inner
def unit(a: Vector) -> Vector:
    """The direction of `a`; the z axis if it has none."""
    length = norm(a)
    return times(a, 1.0 / length) if length > 0.0 else (0.0, 0.0, 1.0)


@inner
def perpendicular(normal: Vector) -> Vector:
    """Some unit vector at right angles to a unit vector."""
    return unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0)))


@inner
def transport(tangent: Vector, start: Vector, end: Vector) -> Vector:
    """Carry a tangent along the shortest rotation from the normal `start` to the normal `end`."""
    return add_times(tangent, add(start, end), -dot(tangent, end) / (1.0 + dot(start, end) + 1e-12))


@inner
def rotate(transform: Floats, a: Vector) -> Vector:
    """Apply the upper-left 3×3 block of a matrix."""
    return dot(row(transform, 0), a), dot(row(transform, 1), a), dot(row(transform, 2), a)


@inner
def move(transform: Floats, a: Vector) -> Vector:
    """Apply a 4×4 transform to a point."""
    return add(rotate(transform, a), (transform[0, 3], transform[1, 3], transform[2, 3]))
