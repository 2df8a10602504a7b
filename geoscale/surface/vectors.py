"""Arithmetic on 3-vectors, for use inside kernels. Most of it takes `Vectors` of lanes too."""

import math

from geoscale._compiled import inner
from geoscale._lanes import Lanes, Vectors, gather, sum_lanes
from geoscale._types import Floats, Vector

#: Three rows.
Matrix = tuple[Vector, Vector, Vector]

ZERO = (0.0, 0.0, 0.0)


@inner
def row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inner
def rows(array: Floats, indices: Lanes) -> Vectors:
    """Of a contiguous (n, 3) array."""
    firsts = 3 * indices
    return gather(array, firsts), gather(array, firsts + 1), gather(array, firsts + 2)


@inner
def summed(vectors: Vectors) -> Vector:
    return sum_lanes(vectors[0]), sum_lanes(vectors[1]), sum_lanes(vectors[2])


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
    gap = sub(a, b)
    return dot(gap, gap)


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


@inner
def decay(power: float) -> float:
    """exp of a power that is not positive, within 10⁻⁵. Unlike `math.exp`, it takes lanes."""
    x = max(power, -32.0) * (1 / 32)
    series = 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6)))
    for _ in range(5):
        series *= series
    return series


@inner
def covariance_of(products: Matrix, total: Vector, count: float) -> Matrix:
    """From Σ a aᵀ and Σ a, scaled to a trace of 1."""
    mean, (x, y, z) = times(total, -1.0 / count), products
    x, y, z = (
        add_times(x, total, mean[0]),
        add_times(y, total, mean[1]),
        add_times(z, total, mean[2]),
    )
    size = 1.0 / (x[0] + y[1] + z[2])
    return times(x, size), times(y, size), times(z, size)


@inner
def least_axis(covariance: Matrix) -> Vector:
    """The direction of least variance, for a trace of 1.

    It is the adjugate's greatest eigenvector, along which lies every row of a high power of that.
    """
    x, y, z = covariance
    x, y, z = cross(y, z), cross(z, x), cross(x, y)
    size = 1.0 / math.sqrt(dot(x, x) + dot(y, y) + dot(z, z) + 1e-200)
    x, y, z = times(x, size), times(y, size), times(z, size)
    for _ in range(5):
        xy, yz, zx = dot(x, y), dot(y, z), dot(z, x)
        x, y, z = (dot(x, x), xy, zx), (xy, dot(y, y), yz), (zx, yz, dot(z, z))
    return unit(x if x[0] >= max(y[1], z[2]) else y if y[1] >= z[2] else z)
