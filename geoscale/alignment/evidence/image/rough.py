"""The rough score that chooses which of a model's poses in a frame are worth drawing."""

import math

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.alignment.frames.image import Image, is_inside, normal_at, projected
from geoscale.alignment.frames.photograph import FULL, direction_of
from geoscale.alignment.frames.views import nearest_view
from geoscale.alignment.icp.projective import (
    Steps,
    Viewed,
    depth_across,
    depth_edge,
    edge_at,
    is_hidden,
    placed_row,
)
from geoscale.surface.vectors import dot, norm, row

#: Gaps in depth are taken along the normal, but as if no surface were steeper than this cosine.
STEEP = 0.35
#: What a point costs where the sensor saw through the model.
_PIERCED = 2.0
#: The same where the surface is just in front of the model, too near to be another thing's.
_HOVERING = 0.5
#: The same where the sensor measured nothing.
_MISSING = 0.15
#: An edge of the depths is sought in steps of this share of the model's width, or of a pixel.
_STEP = 0.012
#: The photograph may be this many pixels off the depths.
_MOST_SHIFT = 6
#: A response counts less by this share at that shift.
_SHIFTED = 0.15
#: The photograph's share of the full response counts this much beside the shares of the depths.
_PHOTO = 1.5


def rough_scores(
    model: Viewed, image: Image, poses: Floats, steps: Steps, error: float, *, with_photo: bool
) -> Floats:
    """The shares of the surface and of the outline that fit, less those that conflict.

    `error` is that of the disparity.
    """
    scores = np.empty(len(poses))
    with_photo = with_photo and image.edges.size > 0
    spread(
        _fill_scores, len(poses), scores, model, image, poses, steps, error, with_photo, grain=64
    )
    return scores


@kernel
def _fill_scores(
    start: int,
    stop: int,
    scores: Floats,
    model: Viewed,
    image: Image,
    poses: Floats,
    steps: Steps,
    error: float,
    with_photo: bool,
) -> None:
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1, 2)
    for number in range(start, stop):
        pose = poses[number]
        view, width = (
            nearest_view(model.views, pose, model.centre),
            model.width * norm(row(pose, 0)),
        )
        tolerance = max(steps.reaches[-1] * width / 2, 3 * error * pose[2, 3] ** 2)
        outline = model.views.outline[view, : steps.edges]
        surface = _surface_score(model.views.surface[view, : steps.surface], pose, image, tolerance)
        scores[number] = surface + _outline_score(outline, pose, image, width)
        if with_photo:
            sums = _responses(outline, pose, image, width, shifts)
            scores[number] += _PHOTO * (_preferred(sums, shifts).max() - sums.mean()) / len(outline)


@inner
def _surface_score(table: Floats, pose: Floats, image: Image, tolerance: float) -> float:
    total = 0.0
    for index in range(len(table)):
        point, normal = placed_row(table, index, pose)
        v, u = projected(image, point)
        if not is_inside(image, v, u):
            continue
        i, j = int(v + 0.5), int(u + 0.5)
        depth, facing = image.depths[i, j], -dot(normal, point) / point[2]
        gap = (abs(depth) - point[2]) * max(facing, STEEP) / tolerance
        if depth == 0:
            total -= _MISSING
        elif facing < 0:
            continue
        elif gap > 1.5:
            total -= _PIERCED * min(2 * facing, 1.0)
        elif depth < 0:
            continue
        elif gap > -1.5:
            alike = max(dot(normal_at(image.normals, i, j), normal), 0.0)
            total += alike**3 * (1 - (gap / 1.5) ** 2)
        elif gap > -3:
            total -= _HOVERING
    return total / len(table)


@inner
def _outline_score(table: Floats, pose: Floats, image: Image, width: float) -> float:
    total = 0.0
    for index in range(len(table)):
        edge = edge_at(table, index, pose, image)
        step = max(_STEP * width * image.intrinsics[0] / edge.point[2], 1.25)
        pixels, is_hole = depth_edge(image, edge, width, step)
        if math.isnan(pixels) or not (edge.down or edge.right):
            continue
        if abs(pixels) < np.inf:
            total += (1 - 0.3 * is_hole) * (1 - 0.04 * (pixels / step) ** 2)
        elif depth_across(image, edge, 0.0) != 0:
            total -= 0.5
    return total / len(table)


def best_shift(table: Floats, pose: Floats, image: Image, width: float) -> tuple[int, int]:
    """The rows and columns by which the photograph lies off the depths, judged by some edges."""
    shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)
    sums = _preferred(_responses(table, pose, image, width, shifts), shifts)
    down, right = divmod(int(sums.argmax()), len(shifts))
    return int(shifts[down]), int(shifts[right])


@kernel
def _responses(table: Floats, pose: Floats, image: Image, width: float, shifts: Integers) -> Floats:
    """The photograph's response to the edges in sight, summed at each shift down and right."""
    sums = np.zeros((len(shifts), len(shifts)))
    rows, cols, _ = image.edges.shape
    for index in range(len(table)):
        edge = edge_at(table, index, pose, image)
        if is_hidden(image, edge, width):
            continue
        direction = direction_of(edge.right, edge.down)
        for down in range(len(shifts)):
            i = min(max(int(edge.v + 0.5) + shifts[down], 0), rows - 1)
            for right in range(len(shifts)):
                j = min(max(int(edge.u + 0.5) + shifts[right], 0), cols - 1)
                sums[down, right] += image.edges[i, j, direction]
    return sums / FULL


@kernel
def _preferred(sums: Floats, shifts: Integers) -> Floats:
    """`_responses`, counting less the further they are shifted."""
    result = sums.copy()
    for down in range(len(shifts)):
        for right in range(len(shifts)):
            squared = (shifts[down] ** 2 + shifts[right] ** 2) / _MOST_SHIFT**2
            result[down, right] *= 1 - _SHIFTED * squared
    return result
