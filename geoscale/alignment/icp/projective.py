"""ICP in a frame's image, on a model's surface and on its edges.

The step is `step.icp`'s. What differs is the partner of a point: the pixel that it falls on, or
for an edge the nearest one across it, in the depths or in the photograph. So a plate, whose surface
lets it slide, is held by its outline.
"""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._lanes import LANES
from geoscale._threads import spread
from geoscale._types import Floats, Vector
from geoscale.alignment.frames.drawing import Views
from geoscale.alignment.frames.image import Image, is_inside, normal_at, projected, ray_at
from geoscale.alignment.frames.photograph import FULL, direction_of
from geoscale.alignment.frames.views import nearest_view
from geoscale.alignment.icp.step import GROWTH, HEIGHT, PRODUCTS, solve, sum_rows, update
from geoscale.alignment.models.whole import Whole
from geoscale.surface.vectors import dot, move, norm, put, rotate, row, sub, times

#: A pixel is a point's partner if their normals are within 60°, this cosine.
_FACING = 0.5
#: An edge of the depths is sought at so many places to each side.
_PLACES = 4
#: The least reach for such an edge, in pixels. Depth cameras misplace them.
_DEPTH_EDGE = 5.0
#: The same for an edge of the photograph.
_PHOTO_EDGE = 3.5
#: An edge at which the depths end in a hole is this many times as uncertain as a step.
_HOLE = 1.5
#: The depths have left a model once they are this share of its width behind its outline.
BEHIND = 0.06
#: Something hides an outline if it is this share of the model's width in front.
_IN_FRONT = 0.3
#: An edge of the photograph is a partner from this share of the full response.
_WEAKEST = 0.35
#: A reach that adapts is this many times the mean gap.
_PER_GAP = 7.0
#: The fewest partners that a pose is moved by.
_FEWEST = 6.0
#: A step resizes a model by no more than this share.
_GROWTH = 0.03
#: The fewest poses that are worth a thread.
_GRAIN = 64


class Steps(NamedTuple):
    """A schedule."""

    surface: int  #: the rows of a view's surface that are used
    edges: int  #: the same for its outline and its inner edges
    reaches: Floats  #: one for each step, as shares of the model's width
    damping: float
    adapts: bool = False  #: whether the surface's reach also shrinks with its gaps
    resizes: bool = False  #: whether the model may grow


#: For proposed poses, which may be off by 15°.
FIRST_LOOK = Steps(32, 16, np.array([0.14, 0.1, 0.07]), 0.01)
#: For the best of those.
SECOND_LOOK = Steps(96, 48, np.array([0.1, 0.08, 0.06, 0.05, 0.05]), 0.003)


class Viewed(NamedTuple):
    """A model's views, and what a kernel needs besides."""

    views: Views
    centre: Vector
    width: float

    @classmethod
    def of(cls, model: Whole, views: Views) -> "Viewed":
        return cls(views, tuple(model.centre.tolist()), model.width)


class StepRows(NamedTuple):
    """The terms of one step. A row with a wider reach than the surface's is scaled down."""

    points: Floats
    ups: Floats
    heights: Floats


class Edge(NamedTuple):
    """A point of a model's edge, in the camera's frame and in the image."""

    point: Vector
    across: Vector
    v: float
    u: float
    down: float  #: with `right`, the unit direction across it in the image
    right: float


def fitted(
    model: Viewed, image: Image, poses: Floats, steps: Steps, shift: tuple[int, int] | None = None
) -> Floats:
    """Camera-from-model poses (n, 4, 4). With its `shift` in pixels, the photograph counts too."""
    poses = poses.copy()
    arguments = model, image, steps, shift is not None, shift or (0, 0)
    spread(_iterate, len(poses), poses, *arguments, grain=_GRAIN)
    return poses


@kernel
def _iterate(
    start: int,
    stop: int,
    poses: Floats,
    model: Viewed,
    image: Image,
    steps: Steps,
    with_photo: bool,
    shift: tuple[int, int],
) -> None:
    most = steps.surface + 3 * steps.edges + LANES
    rows = StepRows(np.zeros((most, 3)), np.zeros((most, 3)), np.zeros(most))
    system, products = np.empty((8, 8)), np.empty((PRODUCTS + 1, LANES))
    for number in range(start, stop):
        pose, tightest = poses[number], np.inf
        width = model.width * norm(row(pose, 0))
        for share in steps.reaches:
            view, pivot = nearest_view(model.views, pose, model.centre), move(pose, model.centre)
            wide = share * width
            reach = min(wide, tightest)
            count = surface_rows(
                model.views.surface[view, : steps.surface], pose, image, reach, rows
            )
            if steps.adapts and count:
                tightest = _PER_GAP * np.abs(rows.heights[:count]).mean() + 1e-4 * width
            outline = model.views.outline[view, : steps.edges]
            count = outline_rows(outline, pose, image, width, wide, reach, rows, count)
            if with_photo:
                for edges in (outline, model.views.inner[view, : steps.edges]):
                    count = photo_rows(edges, pose, image, shift, width, wide, reach, rows, count)
            total = sum_rows(
                rows[0], rows[1], rows[2], count, reach, pivot, width / 2, products, system
            )
            if total < _FEWEST:
                break
            solve(system, GROWTH + steps.resizes, steps.damping * total * (reach / wide) ** 2)
            step = system[:, HEIGHT]
            turn = times((step[0], step[1], step[2]), 2.0 / width)
            growth = 1.0 + steps.resizes * min(max(2 * step[GROWTH] / width, -_GROWTH), _GROWTH)
            update(pose, turn, (step[3], step[4], step[5]), growth, pivot)


@inner
def placed_row(table: Floats, index: int, pose: Floats) -> tuple[Vector, Vector]:
    """A point of a view and its unit vector, in the camera's frame."""
    vector = rotate(pose, normal_at(table, index, 1))
    return move(pose, normal_at(table, index, 0)), times(vector, 1.0 / norm(row(pose, 0)))


@inner
def edge_at(table: Floats, index: int, pose: Floats, image: Image) -> Edge:
    """Its direction is zero for a row that is not used."""
    point, across = placed_row(table, index, pose)
    v, u = projected(image, point)
    right = across[0] * point[2] - across[2] * point[0]
    down = across[1] * point[2] - across[2] * point[1]
    per_length = 1.0 / (math.sqrt(right * right + down * down) + 1e-300)
    return Edge(point, across, v, u, down * per_length, right * per_length)


@inner
def depth_across(image: Image, edge: Edge, pixels: float) -> float:
    """The signed depth at so many pixels outward from an edge; NaN beyond the image."""
    v, u = edge.v + pixels * edge.down, edge.u + pixels * edge.right
    return image.depths[int(v + 0.5), int(u + 0.5)] if is_inside(image, v, u) else np.nan


@inner
def _put_row(
    rows: StepRows, count: int, point: Vector, up: Vector, height: float, share: float
) -> int:
    put(rows.points, count, point)
    put(rows.ups, count, times(up, share))
    rows.heights[count] = share * height
    return count + 1


@inner
def surface_rows(table: Floats, pose: Floats, image: Image, reach: float, rows: StepRows) -> int:
    """Fill the first rows, and return their number."""
    count = 0
    for index in range(len(table)):
        point, normal = placed_row(table, index, pose)
        v, u = projected(image, point)
        if not is_inside(image, v, u):
            continue
        i, j = int(v + 0.5), int(u + 0.5)
        depth = image.depths[i, j]
        if depth > 0 and dot(normal_at(image.normals, i, j), normal) > _FACING:
            height = dot(sub(point, times(ray_at(image.intrinsics, i, j), depth)), normal)
            if (
                abs(height) < reach
                and (abs(depth - point[2]) - 3 * reach) * image.intrinsics[0] < 3 * depth
            ):
                count = _put_row(rows, count, point, normal, height, 1.0)
    return count


@inner
def depth_edge(image: Image, edge: Edge, width: float, step: float) -> tuple[float, bool]:
    """How many pixels outward the depths leave a model, and whether it is into a hole.

    It is ∞ if they go on, −∞ if they have left it further in, and NaN if it cannot be seen.
    """
    far, near = edge.point[2] + BEHIND * width, edge.point[2] - _IN_FRONT * width
    last = depth_across(image, edge, 0.0)
    is_within = 0 < last < far
    way = step if is_within else -step
    for place in range(1, _PLACES + 1):
        depth = depth_across(image, edge, way * place)
        if math.isnan(depth + last) or 0 < depth < near or 0 < last < near:
            return np.nan, False
        if (0 < depth < far) != is_within:
            return way * (place - 0.5), depth * last == 0
        if is_within and depth < last - BEHIND * width:
            return np.nan, False
        last = depth
    return way * np.inf, False


@inner
def outline_rows(
    table: Floats,
    pose: Floats,
    image: Image,
    width: float,
    wide: float,
    reach: float,
    rows: StepRows,
    count: int,
) -> int:
    """Add rows for edges within `wide`, beside those of a surface within `reach`."""
    for index in range(len(table)):
        edge = edge_at(table, index, pose, image)
        pixel = edge.point[2] / image.intrinsics[0]
        own = max(wide, _DEPTH_EDGE * pixel)
        pixels, is_hole = depth_edge(image, edge, width, own / pixel / _PLACES)
        if abs(pixels) < np.inf and (edge.down or edge.right):
            share = reach / own / (_HOLE if is_hole else 1.0) / 1.5
            count = _put_row(rows, count, edge.point, edge.across, -pixels * pixel, share)
    return count


@inner
def is_hidden(image: Image, edge: Edge, width: float) -> bool:
    """Whether an edge is out of the image or behind something, or is no edge at all."""
    depth = abs(depth_across(image, edge, -1.0))
    is_clear = depth == 0 or depth > edge.point[2] - _IN_FRONT * width
    return not (is_clear and (edge.down or edge.right))


@inner
def photo_rows(
    table: Floats,
    pose: Floats,
    image: Image,
    shift: tuple[int, int],
    width: float,
    wide: float,
    reach: float,
    rows: StepRows,
    count: int,
) -> int:
    """The same for the photograph's edges. Of two that are equally strong, the nearer is taken."""
    for index in range(len(table)):
        edge = edge_at(table, index, pose, image)
        if is_hidden(image, edge, width):
            continue
        pixel, direction = edge.point[2] / image.intrinsics[0], direction_of(edge.right, edge.down)
        own = max(wide / pixel, _PHOTO_EDGE)
        best, found = _WEAKEST * FULL, np.nan
        for pixels in range(-int(own), int(own) + 1):
            v, u = edge.v + shift[0] + pixels * edge.down, edge.u + shift[1] + pixels * edge.right
            if is_inside(image, v, u):
                i, j = int(v + 0.5), int(u + 0.5)
                response = image.edges[i, j, direction] * (1 - 0.3 * (pixels / own) ** 2)
                if response > best:
                    best = response
                    found = pixels + (i - v) * edge.down + (j - u) * edge.right
        if not math.isnan(found):
            share = reach / (own * pixel)
            count = _put_row(rows, count, edge.point, edge.across, -found * pixel, share)
    return count
