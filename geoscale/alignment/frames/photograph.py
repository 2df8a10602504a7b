"""The edges of a frame's photograph, by their direction."""

import math

import numpy as np
from scipy.ndimage import distance_transform_edt

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers
from geoscale.surface.checks import eight_bit
from geoscale.surface.surface import Surface

#: The directions of edges that are told apart, in half a turn.
DIRECTIONS = 12
#: The response of a strong edge in just the right place and direction.
FULL = 255
#: The response at 0, 1 and 2 pixels from an edge.
_PROFILE = 1.0, 0.8, 0.25
#: The response to an edge is nothing once it is turned by this many of the directions.
_TURN = 1.7
#: An edge has half the full response at so many times the picture's median gradient...
_PER_MEDIAN = 2.5
#: ...and at no less than this gradient, in 8-bit levels a pixel.
_FAINT = 1.5


def photograph_of(scan: Surface) -> Integers | None:
    """(rows, cols, 3) in 8 bits. If only the points have colours, a hole takes the nearest."""
    if scan.colors is None or scan.grid is None:
        return None
    if scan.photograph is not None and scan.photograph.shape[:2] == scan.grid.shape:
        return eight_bit(scan.photograph)
    nearest = distance_transform_edt(scan.grid < 0, return_distances=False, return_indices=True)
    return eight_bit(scan.colors)[scan.grid[tuple(nearest)]]


def edges_of(photo: Floats) -> Integers:
    """(rows, cols, DIRECTIONS) how well a line of each direction would lie on an edge there."""
    gradients, strengths = _gradients(photo)
    faint = max(_PER_MEDIAN * float(np.median(strengths[::4, ::4])), _FAINT)
    return _responses(gradients, strengths, faint)


@inner
def direction_of(across_u: float, across_v: float) -> int:
    """The place in `edges_of` for a line with some normal."""
    return (
        int(math.atan2(across_v, across_u) * (DIRECTIONS / math.pi) + DIRECTIONS + 0.5) % DIRECTIONS
    )


@kernel
def _gradients(photo: Floats) -> tuple[Floats, Floats]:
    """Of the channel that changes most, by Sobel's filter on a picture blurred by (1, 2, 1)."""
    rows, cols, _ = photo.shape
    lines = photo.reshape(rows, 3 * cols)
    gradients, strengths = np.zeros((rows, cols, 2), np.float32), np.zeros((rows, cols), np.float32)
    level, slope = np.empty(3 * cols, np.float32), np.empty(3 * cols, np.float32)
    for i in range(2, rows - 2):
        for k in range(3 * cols):
            far_above, above, below, far_below = (
                lines[i - 2, k], lines[i - 1, k], lines[i + 1, k], lines[i + 2, k]
            )  # fmt: skip
            level[k] = far_above + far_below + 4 * (above + below) + 6 * lines[i, k]
            slope[k] = far_below - far_above + 2 * (below - above)
        for j in range(2, cols - 2):
            most = 0.0
            for k in range(3 * j, 3 * j + 3):
                right = level[k + 6] - level[k - 6] + 2 * (level[k + 3] - level[k - 3])
                down = (
                    slope[k - 6] + slope[k + 6] + 4 * (slope[k - 3] + slope[k + 3]) + 6 * slope[k]
                )
                if right * right + down * down > most:
                    most = right * right + down * down
                    gradients[i, j, 0], gradients[i, j, 1] = right / 128, down / 128
            strengths[i, j] = math.sqrt(most) / 128
    return gradients, strengths


@kernel
def _responses(gradients: Floats, strengths: Floats, faint: float) -> Integers:
    """Only the ridges of the strength are edges, as Canny has it."""
    rows, cols = strengths.shape
    responses = np.zeros((rows, cols, DIRECTIONS), np.uint8)
    for i in range(2, rows - 2):
        for j in range(2, cols - 2):
            strength = strengths[i, j]
            if strength < faint / 2:
                continue
            right, down = gradients[i, j, 0] / strength, gradients[i, j, 1] / strength
            di, dj = round(down), round(right)
            if strength < max(strengths[i + di, j + dj], strengths[i - di, j - dj]):
                continue
            height = FULL * strength**2 / (strength**2 + faint**2)
            angle = math.atan2(down, right) * (DIRECTIONS / math.pi) + 2 * DIRECTIONS
            for near in range(int(angle) - 1, int(angle) + 3):
                turned = height * max(1.0 - ((near - angle) / _TURN) ** 2, 0.0)
                for step in range(-2, 3):
                    v, u, k = i + round(step * down), j + round(step * right), near % DIRECTIONS
                    responses[v, u, k] = max(responses[v, u, k], int(turned * _PROFILE[abs(step)]))
    return responses
