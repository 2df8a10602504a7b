"""The camera of a range image, from its own rays."""

import numpy as np
from scipy.linalg import rq

from geoscale.queries.camera import Camera
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts, normalised

#: About how many points a camera is fitted to.
_POINTS = 2000
#: A pinhole explains a picture if it misses no point by more than this share of the longer side.
_MISFIT = 0.02


def camera_of(scan: Surface) -> Camera | None:
    """None for a cloud, a mesh or a panorama. Without a sensor, the origin is tried."""
    if scan.grid is None or (scan.sensor is not None and scan.sensor.orthographic):
        return None
    eye = np.zeros(3) if scan.sensor is None else scan.sensor.vector
    step = 1 + len(scan.points) // _POINTS
    side = max(scan.grid.shape)
    rays = normalised(scan.points[::step] - eye)
    rows, cols = np.divmod(scan.indices[::step], scan.grid.shape[1])
    pixels = np.column_stack([cols / side, rows / side, np.ones(len(rays))])
    # The direct linear transform: pixel × (H ray) = 0.
    crossed = np.cross(pixels[:, None], np.eye(3))
    terms = np.einsum("nij,nk->njik", crossed, rays).reshape(-1, 9)
    homography = np.linalg.eigh(terms.T @ terms)[1][:, 0].reshape(3, 3)
    seen = rays @ homography.T * np.sign((rays @ homography[2]).sum())
    if (np.abs(seen - pixels * seen[:, 2:]).max(axis=1) >= _MISFIT * seen[:, 2]).any():
        return None
    matrix, rotation = rq(homography * np.sign((rays @ homography[2]).sum()))
    signs = np.sign(matrix.diagonal())
    signs[1] *= np.sign(np.linalg.det(rotation)) * signs.prod()  # rows may run upward
    matrix, rotation = matrix * signs, rotation * signs[:, None]
    matrix = matrix / matrix[2, 2] * [[side], [side], [1]]
    return Camera(from_parts(rotation, -rotation @ eye), matrix, scan.grid.shape)
