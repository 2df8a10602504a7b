"""The tables, floors and walls of a frame.

`models.background` finds them among a scan's cells. A frame has no cells, and its image shows
more: whether a plane is solid, or is only the level tops of things with gaps between them.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import label

from geoscale._compiled import kernel
from geoscale._tables import some
from geoscale._types import Floats, Integers, Vector
from geoscale.alignment.frames.image import Image, normal_at, ray_at
from geoscale.features.planes import find_planes
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import dot

#: Planes are sought among about so many pixels.
_PIXELS = 8000
#: The least share of the pixels that a plane holds.
_LEAST_SHARE = 0.015
_MOST_PLANES = 10
#: A plane is first taken to be this many times the sensor's error thick, on either side.
_PER_ERROR = 6.0
#: Once its bow is fitted, it is this many times as thick as its pixels' median height.
_PER_MEDIAN = 5.0
#: No plane is thinner than this many pixels' widths.
_THINNEST = 0.5
#: A pixel of a plane faces its way within 45°, this cosine.
_FACING = 0.7
#: A plane is no support if the camera sees through more than this share of the space between
#: its pixels.
_HOLLOW = 0.08
#: Nor is it one if it bulges by more than this share of its narrower spread, as a can's side does.
_CURVED = 0.07
#: A plane with this share of the pixels in one piece takes in its other pieces too. Those of a
#: smaller one are as likely to be strips of other things.
_LARGE = 0.06
#: A plane counts as no wider than this many times its narrower side. A stack of cans has a long
#: strip that is nearly flat.
_SLENDER = 3.0
#: The pixels on which a plane's bow is fitted and its gaps are counted.
_SAMPLED = 1000


class Support(NamedTuple):
    point: Floats
    normal: Floats
    thickness: float
    width: float  #: the diagonal of a rectangle like its largest connected piece
    gap: float  #: the median between its pixels and its bow
    pixels: Integers  #: flat indices


def supports_of(image: Image, error: float) -> list[Support]:
    """The widest first. `error` is that of the disparity."""
    depths, step = image.depths, max(int((image.depths.size / _PIXELS) ** 0.5), 1)
    rows, cols = (step * each for each in np.nonzero(image.normals[::step, ::step, 2]))
    if len(rows) < _SAMPLED / 10:
        return []
    points, typical = points_at(image, rows, cols), float(np.median(depths[rows, cols]))
    normals, none = image.normals[rows, cols].astype(float), np.empty(0, np.int32)
    thinnest = _THINNEST * typical / image.intrinsics[0]
    thickness = max(_PER_ERROR * error * typical**2, 4 * thinnest)
    cells = Samples(points, normals, np.ones(len(rows)), none, none)
    planes, labels = find_planes(cells, thickness, _LEAST_SHARE, _MOST_PLANES)
    found, is_free = [], depths > 0
    for number, plane in enumerate(planes):
        own = np.flatnonzero((labels == number) & is_free[rows, cols])
        if len(own) < _LEAST_SHARE * len(rows) / 2:
            continue
        own = some(own, _SAMPLED)
        bow, spread = _bow(image, rows[own], cols[own])
        slab = max(_PER_MEDIAN * spread, thinnest / typical**2)
        sides = _sides(image, bow, tuple(plane.normal), slab)
        is_own = (sides == 0) & is_free
        pieces = label(is_own)[0]
        if not pieces.any():
            continue
        is_largest = pieces == np.bincount(pieces[is_own]).argmax()
        piece = step * np.argwhere(is_largest[::step, ::step])
        if len(piece) < _LEAST_SHARE * len(rows) / 2 or _is_hollow(piece, sides):
            continue
        _, narrow, wide = np.linalg.eigvalsh(np.cov(points_at(image, *piece.T).T))
        if _bulge(image, bow, piece) ** 2 > _CURVED**2 * narrow:
            continue
        if len(piece) < _LARGE * len(rows):
            is_own = is_largest
        width = np.sqrt(12 * min(narrow + wide, _SLENDER**2 * narrow))
        height = float(
            plane.point[2] * abs(plane.point @ plane.normal)
        )  # for each unit of disparity
        pixels = np.flatnonzero(is_own)
        found.append(
            Support(plane.point, plane.normal, slab * height, width, spread * height, pixels)
        )
        is_free &= ~is_own
    return sorted(found, key=lambda each: -each.width)


def points_at(image: Image, rows: Integers, cols: Integers) -> Floats:
    fx, fy, cx, cy = image.intrinsics
    depths = np.abs(image.depths[rows, cols]).astype(float)
    return np.column_stack([(cols - cx) / fx * depths, (rows - cy) / fy * depths, depths])


def _is_hollow(piece: Integers, sides: Integers) -> bool:
    between = (piece + np.random.default_rng(0).permutation(piece)) // 2
    return bool(np.mean(sides[*between.T] < 0) > _HOLLOW)


def _bulge(image: Image, bow: Floats, piece: Integers) -> float:
    """The RMS height of a bow over its own best plane, at some pixels."""
    rays = points_at(image, *piece.T)
    rays /= rays[:, 2:]
    points = rays / (_terms(rays) @ bow)[:, None]
    return float(np.sqrt(abs(np.linalg.eigvalsh(np.cov(points.T))[0])))


def _terms(rays: Floats) -> Floats:
    x, y, ones = rays.T
    return np.column_stack([x * x, x * y, y * y, x, y, ones])


def _bow(image: Image, rows: Integers, cols: Integers) -> tuple[Floats, float]:
    """The quadric in the ray's x and y that fits some pixels' disparity, and the median misfit.

    That of a plane is linear. The rest is damped, so that it does not run wild beyond them.
    """
    points = points_at(image, rows, cols)
    terms, disparities = _terms(points / points[:, 2:]), 1 / points[:, 2]
    damping = np.diag([1e-7, 1e-7, 1e-7, 1e-12, 1e-12, 0]) * len(rows)
    is_near = np.ones(len(rows), bool)
    for _ in range(2):
        near = terms[is_near]
        bow = np.linalg.solve(near.T @ near + damping, disparities[is_near] @ near)
        misfits = np.abs(disparities - terms @ bow)
        spread = float(np.median(misfits))
        is_near = misfits <= 3 * spread
    return bow, spread


@kernel
def _sides(image: Image, bow: Floats, normal: Vector, slab: float) -> Integers:
    """For each pixel: 0 on a bowed plane, −1 well behind it, and 1 otherwise."""
    sides = np.ones(image.depths.shape, np.int8)
    for i in range(image.depths.shape[0]):
        for j in range(image.depths.shape[1]):
            if image.depths[i, j] > 0:
                x, y, _ = ray_at(image.intrinsics, i, j)
                level = x * (bow[0] * x + bow[1] * y + bow[3]) + y * (bow[2] * y + bow[4]) + bow[5]
                height = (1 / image.depths[i, j] - level) / slab
                is_on = abs(height) < 1 and dot(normal_at(image.normals, i, j), normal) > _FACING
                sides[i, j] = 1 - is_on - 2 * (height < -1.5)
    return sides
