"""A frame's depths as kernels read them: smoothed, with normals, and with the sensor's error."""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.vectors import cross, dot, sub, times, unit

#: Two neighbours are of one surface if their depths differ by less than this many pixels' widths.
JUMP = 8.0
#: Normals are taken between the pixels this far to each side.
_ARM = 2
#: The sensor's error is read off fourth differences over this many pixels, which are blind to
#: slope and curvature and see the waves of a stereo camera.
_LAG = 4
#: Their quantile that is used, low enough to miss edges.
_QUIET = 0.4
#: That quantile for Gaussian noise of unit deviation: 0.524 √70.
_PER_DEVIATION = 4.39


class Image(NamedTuple):
    """In the camera's frame."""

    intrinsics: tuple[float, float, float, float]  #: fx, fy, cx, cy
    depths: Floats  #: (rows, cols); 0 where nothing was measured, and negated on the background
    normals: Floats  #: (rows, cols, 3); zero where the neighbours give none
    edges: Integers  #: see `photograph.edges_of`; empty without a photograph


@inner
def projected(image: Image, point: Vector) -> tuple[float, float]:
    """The row and the column of a point."""
    fx, fy, cx, cy = image.intrinsics
    inverse = 1.0 / max(point[2], 1e-30)
    return fy * point[1] * inverse + cy, fx * point[0] * inverse + cx


@inner
def is_inside(image: Image, v: float, u: float) -> bool:
    rows, cols = image.depths.shape
    return (v > -0.5) & (v < rows - 0.5) & (u > -0.5) & (u < cols - 0.5)


@inner
def ray_at(intrinsics: tuple[float, float, float, float], i: int, j: int) -> Vector:
    """The point at a depth of 1 behind a pixel."""
    fx, fy, cx, cy = intrinsics
    return (j - cx) / fx, (i - cy) / fy, 1.0


@inner
def normal_at(normals: Floats, i: int, j: int) -> Vector:
    return 1.0 * normals[i, j, 0], 1.0 * normals[i, j, 1], 1.0 * normals[i, j, 2]


@kernel
def pooled_depths(points: Floats, matrix: Floats, rows: int, cols: int) -> Floats:
    """In each pixel, the mean depth of the nearest surface's points."""
    sums, counts = np.zeros((rows, cols)), np.zeros((rows, cols))
    for x, y, z in points:
        i = math.floor(matrix[1, 1] * y / z + matrix[1, 2] + 0.5)
        j = math.floor(matrix[0, 0] * x / z + matrix[0, 2] + 0.5)
        if not (z > 0 and 0 <= i < rows and 0 <= j < cols):
            continue
        step = (z - sums[i, j] / max(counts[i, j], 1.0)) / (JUMP / 2 * z / matrix[0, 0])
        if counts[i, j] == 0 or step < -1:
            sums[i, j], counts[i, j] = z, 1.0
        elif step < 1:
            sums[i, j] += z
            counts[i, j] += 1.0
    return (sums / np.maximum(counts, 1.0)).astype(np.float32)


@kernel
def smoothed(depths: Floats, focal: float) -> Floats:
    """The mean of each pixel and its pairs of opposite neighbours. It fills cracks too.

    A pair counts only whole, so that a slope does not bias the pixels at a surface's border.
    """
    rows, cols = depths.shape
    result = depths.copy()
    for i in range(1, rows - 1):
        for j in range(1, cols - 1):
            own = depths[i, j]
            total, count = own, 1.0 * (own > 0)
            for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                first, second = depths[i + down, j + right], depths[i - down, j - right]
                jump = JUMP * first / focal
                is_level = (own == 0) | (abs(first + second - 2 * own) < jump / 2)
                is_joined = (min(first, second) > 0) & (abs(first - second) < jump) & is_level
                total += is_joined * (first + second)
                count += is_joined * 2.0
            result[i, j] = total / max(count, 1.0)
    return result


@inner
def _reached(
    depths: Floats, intrinsics: tuple[float, float, float, float], i: int, j: int, di: int, dj: int
) -> Vector:
    """The point up to `_ARM` pixels away in one direction, short of any jump."""
    rows, cols = depths.shape
    for _ in range(_ARM):
        if not (0 <= i + di < rows and 0 <= j + dj < cols):
            break
        if abs(depths[i + di, j + dj] - depths[i, j]) * intrinsics[0] > JUMP * depths[i, j]:
            break
        i, j = i + di, j + dj
    return times(ray_at(intrinsics, i, j), depths[i, j])


@kernel
def normals_of(depths: Floats, intrinsics: tuple[float, float, float, float]) -> Floats:
    normals = np.zeros((*depths.shape, 3), np.float32)
    for i in range(depths.shape[0]):
        for j in range(depths.shape[1]):
            if depths[i, j] > 0:
                left = _reached(depths, intrinsics, i, j, 0, -1)
                right = _reached(depths, intrinsics, i, j, 0, 1)
                above = _reached(depths, intrinsics, i, j, -1, 0)
                below = _reached(depths, intrinsics, i, j, 1, 0)
                normal = cross(sub(below, above), sub(right, left))
                if dot(normal, normal) > 0:
                    normal = unit(normal)
                    for axis in range(3):
                        normals[i, j, axis] = normal[axis]
    return normals


def disparity_error(depths: Floats) -> float:
    """The deviation of 1 / depth. Times the square of a depth, it is the error there."""
    found = [np.empty(0)]
    for lines in (depths[:: 2 * _LAG, ::_LAG], depths.T[:: 2 * _LAG, ::_LAG]):
        disparities = 1 / np.where(lines > 0, lines.astype(float), np.nan)
        found.append(np.abs(np.diff(disparities, 4)).ravel())
    differences = np.concatenate(found)
    differences = differences[np.isfinite(differences)]
    return float(np.quantile(differences, _QUIET)) / _PER_DEVIATION if len(differences) else 0.0
