"""The height and the colour of a surface at the centre of each pixel, as seen from above.

Coordinates here are in pixels: x along the rows, y down the columns, and z towards the viewer.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation, distance_transform_edt
from scipy.spatial import Delaunay, KDTree, QhullError

from geoscale._tables import some
from geoscale._types import Floats, Integers
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles

#: A pixel's height is the mean of its points within this many pixels of the highest, so that a roof
#: is not averaged with the floor under it.
_LAYER = 3.0
#: They also count within this many spacings, or noise would be taken for layers.
_LAYER_SPACINGS = 6.0
#: Empty pixels are filled from triangles whose sides are up to this many spacings long.
_LONGEST = 6.0
#: The number of points round which the spacing is measured.
_PROBES = 300
#: The number of neighbours on which it is measured.
_AROUND = 32
#: The most points among which those are sought.
_MOST_SEARCHED = 200_000
#: A mesh is seen from this many times its width away, which is as good as from infinity.
_AFAR = 1e7
#: The pixels that are filled at once, which bounds the memory.
_CHUNK = 1_000_000


class Gridded(NamedTuple):
    heights: Floats  #: (rows, cols), NaN where nothing lies
    colors: Floats  #: (rows, cols, 3), or 0 channels if there are none


def spacing_of(points: Floats) -> float:
    """The square root of the usual area of a point, on the surface."""
    searched = some(points, _MOST_SEARCHED)
    count = min(_AROUND, len(searched) - 1)
    tree = KDTree(searched, balanced_tree=False, compact_nodes=False)
    reaches = tree.query(searched[:_PROBES], [count + 1])[0]
    return float(np.median(reaches) * np.sqrt(np.pi / max(count, 1) * len(searched) / len(points)))


def gridded_cloud(
    points: Floats, colors: Floats, shape: tuple[int, int], spacing: float
) -> Gridded:
    size = shape[0] * shape[1]
    pixels = points[:, 1].astype(np.int64) * shape[1] + points[:, 0].astype(np.int64)
    highest = np.full(size, -np.inf)
    np.maximum.at(highest, pixels, points[:, 2])
    is_top = points[:, 2] >= highest[pixels] - max(_LAYER, _LAYER_SPACINGS * spacing)
    pixels, counts = pixels[is_top], np.bincount(pixels[is_top], minlength=size)
    means = np.full((3 + colors.shape[1], size), np.nan)
    for mean, column in zip(means, [*points.T, *colors.T], strict=True):
        np.divide(np.bincount(pixels, column[is_top], size), counts, mean, where=counts > 0)
    xs, ys, *layers = means.reshape(-1, *shape)
    is_empty = np.isnan(xs)
    _fill(xs, ys, layers, max(_LONGEST * spacing, 3.0))
    # A pixel's points are not centred in it, which on a slope would show as noise.
    heights, (rows, cols) = layers[0], np.indices(shape, sparse=True)
    across, down = np.where(is_empty, 0.0, [cols + 0.5 - xs, rows + 0.5 - ys])
    for _ in range(2):
        heights = layers[0] + _slopes(heights, 1) * across + _slopes(heights, 0) * down
    return Gridded(heights, np.moveaxis(means[3:], 0, -1).reshape(*shape, len(layers) - 1))


def _slopes(heights: Floats, axis: int) -> Floats:
    """The gentler of the slopes to either side, or zero if they differ in sign, as at a step."""
    steps = np.moveaxis(np.diff(heights, axis=axis, prepend=np.nan, append=np.nan), axis, 0)
    before, after = steps[:-1], steps[1:]
    gentler = np.where(np.abs(before) < np.abs(after), before, after)
    return np.moveaxis(np.where(before * after > 0, gentler, 0.0), 0, axis)


def _fill(xs: Floats, ys: Floats, layers: list[Floats], longest: float) -> None:
    """Interpolate, in place, the empty pixels between points. The holes of the scan stay empty."""
    is_empty = np.isnan(xs)
    is_rim = binary_dilation(is_empty, np.ones((3, 3))) & ~is_empty
    try:
        mesh = Delaunay(np.column_stack([xs[is_rim], ys[is_rim]]))
    except (QhullError, ValueError):  # there are no gaps, or too few points round them
        return
    corners = mesh.points[mesh.simplices]
    is_small = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1) < longest
    values = [layer[is_rim] for layer in layers]
    wanted = np.argwhere(is_empty & (distance_transform_edt(is_empty) < longest))
    for pixels in np.array_split(wanted, 1 + len(wanted) // _CHUNK):
        triangles = mesh.find_simplex(pixels[:, ::-1] + 0.5)
        is_inside = (triangles >= 0) & is_small[triangles]
        pixels, triangles = pixels[is_inside], triangles[is_inside]
        weights = _barycentric(pixels[:, ::-1] + 0.5, corners[triangles])
        for layer, own in zip(layers, values, strict=True):
            layer[tuple(pixels.T)] = np.vecdot(weights, own[mesh.simplices[triangles]])


def _barycentric(places: Floats, corners: Floats) -> Floats:
    """(n, 3) for places (n, 2) in triangles (n, 3, 2)."""
    arms = corners - places[:, None]
    first, second = np.roll(arms, 1, axis=1), np.roll(arms, 2, axis=1)
    areas = first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
    totals = areas.sum(axis=1, keepdims=True)
    return np.divide(areas, totals, np.full(areas.shape, 1 / 3), where=totals != 0)


def gridded_mesh(
    vertices: Floats, faces: Integers, colors: Floats, shape: tuple[int, int]
) -> Gridded:
    """The depth buffer finds each pixel's triangle, and the values are interpolated in that."""
    distance = _AFAR * max(*shape, float(np.ptp(vertices[:, 2])))
    seen = vertices * (1, 1, -1) + (-0.5, -0.5, distance + vertices[:, 2].max())
    buffer, camera = DepthBuffer.empty(shape), np.diag([distance, distance, 1.0])
    draw_triangles(buffer, seen, faces, camera, np.linalg.inv(camera))
    values = np.full((*shape, 1 + colors.shape[1]), np.nan)
    own, covered = np.column_stack([vertices[:, 2], colors]), np.argwhere(buffer.owners >= 0)
    for pixels in np.array_split(covered, 1 + len(covered) // _CHUNK):
        corners = faces[buffer.owners[tuple(pixels.T)]]
        weights = _barycentric(pixels[:, ::-1] + 0.5, vertices[corners, :2])
        values[tuple(pixels.T)] = np.einsum("nk,nkc->nc", weights, own[corners])
    return Gridded(values[..., 0], values[..., 1:])
