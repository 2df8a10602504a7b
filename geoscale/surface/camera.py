"""The pinhole camera: x right, y down, z forward, with pixel centres at whole numbers."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import as_finite

#: A ray is found once it changes by less than this many focal lengths, a thousandth of a pixel.
_CONVERGED, _MOST_ITERATIONS = 1e-6, 50


def as_camera(camera: ArrayLike) -> Floats:
    """Check a 3×3 matrix of intrinsics."""
    matrix = as_finite(camera, "camera", (3, 3))
    if not np.allclose([matrix[1, 0], *matrix[2]], (0, 0, 0, 1)):
        raise InputError("camera must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]]; is it transposed?")
    if matrix[0, 0] == 0 or matrix[1, 1] == 0:
        raise InputError("the camera's focal lengths cannot be zero")
    return matrix


def unproject(depths: Floats, rows: Floats, cols: Floats, camera: Floats) -> Floats:
    """The points (n, 3) that lie at the given z behind the given pixels."""
    (fx, skew, cx), (_, fy, cy), _ = camera
    y = (rows - cy) / fy
    x = (cols - cx - skew * y) / fx
    return np.stack([x * depths, y * depths, depths], axis=-1)


def centred_camera(focal: float, shape: tuple[int, ...]) -> Floats:
    """The intrinsics of square pixels about the middle of a picture of (rows, cols)."""
    return np.array([[focal, 0, (shape[1] - 1) / 2], [0, focal, (shape[0] - 1) / 2], [0, 0, 1]])


def pixel_rays(camera: Floats, shape: tuple[int, ...]) -> Floats:
    """(rows, cols, 3) the point at z = 1 behind each pixel."""
    rows, cols = np.indices(shape[:2], float)
    return unproject(np.ones(rows.shape), rows, cols, camera)


def undistorted(points: Floats, coefficients: Floats) -> Floats:
    """Points that were unprojected through a lens with k1, k2, p1, p2 and k3, on their true rays.

    With r² = x² + y², the lens shows x at the following, and y likewise. Iteration inverts it.

        x (1 + k1 r² + k2 r⁴ + k3 r⁶) + 2 p1 x y + p2 (r² + 2 x²)
    """
    k1, k2, p1, p2, k3 = coefficients
    seen = rays = (points[:, :2] / points[:, 2:]).T
    with np.errstate(all="ignore"):
        for _ in range(_MOST_ITERATIONS):
            (x, y), previous = rays, rays
            r2 = x * x + y * y
            shift = 2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
            rays = (seen - shift) / (1 + r2 * (k1 + r2 * (k2 + r2 * k3)))
            if np.abs(rays - previous).max() < _CONVERGED:
                return np.column_stack([*rays, np.ones(len(points))]) * points[:, 2:]
    raise InputError("the camera's distortion is too strong to undo; undistort the image")
