"""The pinhole camera: x right, y down, z forward, with pixel centres at whole numbers."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import as_finite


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
