"""An RGB-D frame as what surrounds an inserted object: it blocks light, and it gives off its own.

All is in the camera's frame.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt, median_filter

from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.reflectance.meshes.rays import Camera, Tracer
from geoscale.surface.camera import pixel_rays
from geoscale.surface.surface import Surface

#: The mesh has about this many vertices along the picture's longer side.
_VERTICES = 128
#: In such steps: the widest gap in the depths that is filled from its border.
_GAP = 2.0
#: Neighbours are across a jump if their depths differ by this many times their distance apart.
_JUMP = 8.0
#: A surface is so many times its noise thick, and at least this share of its depth.
_PER_NOISE, _PER_DEPTH = 3.0, 0.003
#: Over an object's diagonal: how near a surface is that it rests on, and how near its plane.
_NEAR, _RESTS = 1.5, 0.1


class Ground(NamedTuple):
    """What an object rests on. It is taken to go on beyond the picture."""

    normal: Floats
    radiance: Floats


class Surroundings:
    """`depth` (rows, cols) has NaN for none, and `radiance` (rows, cols, 3) is linear."""

    def __init__(self, depth: Floats, radiance: Floats, matrix: Floats) -> None:
        self.camera, self.radiance = Camera(np.eye(4), matrix, depth.shape), radiance
        self.step = max(round(max(depth.shape) / _VERTICES), 1)
        self.coarse = (slice(self.step // 2, None, self.step),) * 2
        gaps, nearest = distance_transform_edt(np.isnan(depth), return_indices=True)
        filled = depth[tuple(nearest)]
        smooth = median_filter(filled, min(self.step | 1, 5), mode="nearest")
        self.depth = np.where(gaps <= _GAP * self.step, smooth, np.nan)
        self.points = pixel_rays(matrix, depth.shape) * self.depth[..., None]

        inverse = 1 / smooth[self.coarse]
        bends = np.abs(np.diff(inverse, 2, axis=1))[gaps[self.coarse][:, 1:-1] == 0]
        # A second difference has √6 times the noise, and its median is 0.67 of that.
        noise = np.median(bends) / 1.65 if bends.size else 0.0
        #: (rows, cols) how far a point may be off. Noise grows as the square of the depth.
        self.thickness = np.maximum(_PER_NOISE * noise * smooth**2, _PER_DEPTH * smooth)

        grid = Surface.from_grid(self.points[self.coarse], sensor=(0, 0, 0))
        assert grid.grid is not None
        self.tracer = Tracer(_mesh(grid, _JUMP * self.step / abs(matrix[0, 0])))
        rows, cols = (
            np.minimum(np.arange(n) // self.step, m - 1)
            for n, m in zip(depth.shape, grid.grid.shape, strict=True)
        )
        self.normals = grid.normals[grid.grid[np.ix_(rows, cols)]]

    @property
    def is_seen(self) -> Booleans:
        return ~np.isnan(self.depth)

    def radiance_at(self, points: Floats, image: Floats) -> Floats:
        """(n, 3) what an image of the frame shows at some of its points."""
        places = self.camera.project(points).round().clip(0, np.subtract(self.camera.shape, 1))
        return image[tuple(places.astype(int).T)]

    def ground_of(self, mesh: Tracer) -> Ground | None:
        """The surface whose plane a mesh touches: a floor or a table, or else a wall."""
        some = self.is_seen[self.coarse]
        points, normals, radiance = (
            each[self.coarse][some] for each in (self.points, self.normals, self.radiance)
        )
        is_near = np.linalg.norm(mesh.centre - points, axis=1) < _NEAR * mesh.diagonal
        vertices = mesh.mesh.points[:: 1 + len(mesh.mesh.points) // 2000]
        lowest = (normals[is_near] @ vertices.T).min(axis=1)
        gaps = lowest - np.vecdot(normals[is_near], points[is_near])
        is_near[is_near] = np.abs(gaps) < _RESTS * mesh.diagonal
        if not is_near.any():
            return None
        normals, radiance = normals[is_near], radiance[is_near]
        is_alike = normals[:: 1 + len(normals) // 100] @ normals.T > 0.9
        # What faces up in the picture counts for far more.
        own = is_alike[(is_alike @ np.exp(-4 * normals[:, 1])).argmax()]
        return Ground(normals[own].mean(axis=0), radiance[own].mean(axis=0))


def _mesh(grid: Surface, jump: float) -> Surface:
    """The triangles of a range image, but for those whose depths differ by more than a share."""
    assert grid.grid is not None
    a, b, c, d = grid.grid[:-1, :-1], grid.grid[:-1, 1:], grid.grid[1:, :-1], grid.grid[1:, 1:]
    faces = np.concatenate([np.dstack([a, c, b]), np.dstack([b, c, d])]).reshape(-1, 3)
    faces = faces[(faces >= 0).all(axis=1)]
    faces = faces[np.ptp(np.log(grid.points[faces, 2]), axis=1) < jump]
    if not len(faces):
        raise InputError("the scan has too few depths to make a surface of")
    return Surface.from_mesh(grid.points, faces)
