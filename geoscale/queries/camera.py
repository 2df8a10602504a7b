"""A pinhole camera with a pose."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.surface.camera import as_camera, pixel_rays
from geoscale.surface.transforms import apply, as_similarity, normalised


class Camera(NamedTuple):
    camera_from_mesh: Floats  #: (4, 4)
    matrix: Floats  #: (3, 3)
    shape: tuple[int, int]

    @classmethod
    def checked(cls, pose: ArrayLike, matrix: ArrayLike, shape: tuple[int, int]) -> "Camera":
        return cls(as_similarity(pose, "camera_from_mesh"), as_camera(matrix), shape)

    @property
    def rotation(self) -> Floats:
        """From the mesh's axes to the camera's."""
        return normalised(self.camera_from_mesh[:3, :3])

    @property
    def position(self) -> Floats:
        return np.linalg.inv(self.camera_from_mesh)[:3, 3]

    def project(self, points: Floats) -> Floats:
        """(..., 2) rows and columns; far outside the picture for points behind the camera."""
        x, y, z = np.moveaxis(apply(self.camera_from_mesh, points) @ self.matrix.T, -1, 0)
        return np.where(z[..., None] > 0, np.stack([y, x], -1) / (z[..., None] + 1e-300), -1e9)

    def rays(self) -> Floats:
        """(rows, cols, 3) in the mesh's axes, each as long as takes it to a depth of 1."""
        return pixel_rays(self.matrix, self.shape) @ self.rotation

    def window(self, top: int, left: int, shape: tuple[int, int], step: float) -> "Camera":
        """The camera of a part of the picture, in which step × step pixels are one."""
        shift = (np.array([left, top]) + (step - 1) / 2) / step
        zoom = np.array([[1 / step, 0, -shift[0]], [0, 1 / step, -shift[1]], [0, 0, 1]])
        return Camera(self.camera_from_mesh, zoom @ self.matrix, shape)
