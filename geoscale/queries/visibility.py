"""How a surface's cells look from a viewpoint: how much is hidden, and how much borders on nothing.

The cells are drawn into a depth buffer by Lambert's equal-area projection, which takes in a whole
panorama. `alignment.evidence.free_space` has the same projection for one sensor and exact depths.
This one runs for hundreds of trial viewpoints, so it is in 32-bit floats and integers.
"""

from typing import Any

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.queries.depth_buffer import draw_point
from geoscale.surface.frames import OBLIQUE
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import add, add_times, cross, dot, row, sub, times, unit

#: A pixel's width, in the mean width of a cell in the image.
_PIXEL = 1.2
#: The most pixels across the image.
_ACROSS = 80
#: A cell can be hidden only by one that is this many of its widths nearer.
_NEARER = np.float32(1.5)
#: A hidden cell lies this many of its widths beyond the tangent plane of the one that hides it.
_BEYOND = 0.7
#: Image coordinates and ranges are integers with this many steps to the unit.
_STEPS = np.float32(2**20)
#: A pixel holds the range of its nearest cell in its high half, and that cell in the low one.
_LOW_HALF = 2**32 - 1
#: A pixel without a cell.
_EMPTY = 2**63 - 1
# A plain number would turn the arithmetic into 64 bits.
_ONE = np.float32(1.0)
_HALF = np.float32(0.5)
_TINY = np.float32(1e-12)
#: Keeps the projection finite straight behind the eye.
_OVER_ONE = np.float32(1.000001)


def columns_of(cells: Samples) -> Floats:
    """(7, n): the points, normals and widths of cells whose RMS radius is 1."""
    columns = np.vstack([cells.points.T, cells.normals.T, np.sqrt(cells.areas)])
    return np.ascontiguousarray(columns, np.float32)


def looks_from(eyes: Floats, columns: Floats) -> Floats:
    """(eyes, 3): the hidden share, the open borders, and the mean cosine to the eye."""
    looks = np.empty((len(eyes), 3))
    spread(_look, len(eyes), eyes.astype(np.float32), columns, looks, grain=6)
    return looks


@kernel
def _look(start: int, stop: int, eyes: Floats, columns: Floats, looks: Floats) -> None:
    """Draw the cells, and compare each with the four pixels around it."""
    count = columns.shape[1]
    image, pixels = np.empty((4, count), np.int32), np.empty(_ACROSS * _ACROSS, np.int64)
    for index in range(start, stop):
        eye = row(eyes, index)
        forward, facing, width = _mean_view(columns, eye)
        _project(columns, eye, forward, image)
        _to_pixels(image[0], image[1], _PIXEL * width * float(_STEPS))
        for place in range(len(pixels)):
            pixels[place] = _EMPTY
        for cell in range(count):
            draw_point(pixels, image[0, cell], np.int64(image[2, cell]) << 32 | cell)
        hidden, empty = 0, 0
        for cell in range(count):
            corner, limit, nearer = as_index(image[1, cell]), np.int64(image[3, cell]) << 32, 0
            for step in range(4):
                pixel = pixels[corner + (step & 1) + (step >> 1) * _ACROSS]
                empty += pixel == _EMPTY
                nearer += pixel < limit
            if nearer >= 3:
                covers = 0
                for step in range(4):
                    pixel = pixels[corner + (step & 1) + (step >> 1) * _ACROSS]
                    covers += pixel < limit and _is_beyond(columns, pixel & _LOW_HALF, cell, eye)
                hidden += covers >= 3
        looks[index, 0], looks[index, 1] = hidden / count, empty / count / 4
        looks[index, 2] = facing


@inner
def _point(columns: Floats, cell: int) -> Vector:
    return columns[0, cell], columns[1, cell], columns[2, cell]


@inner
def _normal(columns: Floats, cell: int) -> Vector:
    return columns[3, cell], columns[4, cell], columns[5, cell]


@inner
def _is_beyond(columns: Floats, front: int, cell: int, eye: Vector) -> bool:
    """Whether a cell lies beyond the tangent plane of another."""
    point, normal = _point(columns, front), _normal(columns, front)
    depth = dot(sub(point, _point(columns, cell)), normal)
    return (depth if dot(sub(eye, point), normal) > 0 else -depth) > _BEYOND * columns[6, cell]


@inner
def _mean_view(columns: Floats, eye: Vector) -> tuple[Vector, Any, Any]:
    """The sum of the directions to the cells, their mean cosine, and their mean angular width."""
    count, facing, width = columns.shape[1], np.float32(0.0), np.float32(0.0)
    forward: Any = facing, facing, facing
    for cell in range(count):
        ray = sub(_point(columns, cell), eye)
        shrink = _ONE / (np.sqrt(dot(ray, ray)) + _TINY)
        cosine = abs(dot(ray, _normal(columns, cell))) * shrink
        forward = add(forward, times(ray, shrink))
        facing += cosine
        width += columns[6, cell] * np.sqrt(cosine) * shrink
    return forward, facing / count, width / count


@inner
def _singles(vector: Vector) -> Vector:
    return np.float32(vector[0]), np.float32(vector[1]), np.float32(vector[2])  # type: ignore[return-value]


@inner
def _project(columns: Floats, eye: Vector, towards: Vector, image: Integers) -> None:
    """Fill each cell's two image coordinates, its range, and the range of what could cover it."""
    ahead = unit(add_times(towards, (1.0, 0.0, 0.0), 1e-9))
    across = unit(cross(ahead, OBLIQUE))
    forward, side, down = _singles(ahead), _singles(across), _singles(cross(ahead, across))
    for cell in range(columns.shape[1]):
        ray = sub(_point(columns, cell), eye)
        depth = np.sqrt(dot(ray, ray)) + _TINY
        shrink = _STEPS / np.sqrt(_HALF * depth * (_OVER_ONE * depth + dot(ray, forward)))
        image[0, cell] = np.int32(dot(ray, side) * shrink)
        image[1, cell] = np.int32(dot(ray, down) * shrink)
        image[2, cell] = np.int32(depth * _STEPS)
        image[3, cell] = np.int32((depth - _NEARER * columns[6, cell]) * _STEPS)


@inner
def _to_pixels(rows: Integers, cols: Integers, least: float) -> None:
    """Replace image coordinates by each cell's own pixel, and the first of the four around it."""
    top = bottom = rows[0]
    left = right = cols[0]
    for cell in range(len(rows)):
        top, bottom = min(top, rows[cell]), max(bottom, rows[cell])
        left, right = min(left, cols[cell]), max(right, cols[cell])
    halves = np.float32(2 / max(least, max(bottom - top, right - left) / (_ACROSS - 5), 1.0))
    for cell in range(len(rows)):
        i = np.int32(np.float32(rows[cell] - top) * halves) + 4
        j = np.int32(np.float32(cols[cell] - left) * halves) + 4
        rows[cell] = (i >> 1) * _ACROSS + (j >> 1)
        cols[cell] = (i - 1 >> 1) * _ACROSS + (j - 1 >> 1)
