"""Rays against a mesh, cast by Embree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._extras import import_extra
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.surface.camera import as_camera, unproject
from geoscale.surface.transforms import apply, as_similarity, normalised

#: A face is shaded flat if a corner's normal is further from its own than this cosine allows.
_CREASE = np.cos(np.radians(40))
#: A shadow ray starts this share of the mesh's diagonal above the surface.
_LIFT = 1e-3
#: Embree gives a ray that meets nothing a length beyond this.
_FAR = 1e30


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

    def window(self, top: int, left: int, shape: tuple[int, int], step: float) -> "Camera":
        """The camera of a part of the picture, in which step × step pixels are one."""
        shift = (np.array([left, top]) + (step - 1) / 2) / step
        zoom = np.array([[1 / step, 0, -shift[0]], [0, 1 / step, -shift[1]], [0, 0, 1]])
        return Camera(self.camera_from_mesh, zoom @ self.matrix, shape)


class Hits(NamedTuple):
    """What a camera sees, in the mesh's frame. The arrays have a row for each pixel of `mask`."""

    mask: Booleans
    faces: Integers
    points: Floats
    normals: Floats  #: on the camera's side
    views: Floats  #: towards the camera


class Tracer:
    """A mesh, ready for rays. Embree has 32 bits, so it gets the mesh centred and of unit size."""

    def __init__(self, mesh: SurfaceLike) -> None:
        mesh = as_surface(mesh)
        if mesh.faces is None:
            raise InputError(f"this needs a mesh, not a {mesh.kind}")
        self.mesh, self.faces = mesh, mesh.faces
        low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
        self.centre, self.diagonal = (low + high) / 2, float(np.linalg.norm(high - low))
        if not self.diagonal:
            raise InputError("the mesh's vertices are all in one place")
        self._scene = import_extra("embreex.rtcore_scene", "rays").EmbreeScene(robust=True)
        import_extra("embreex.mesh_construction", "rays").TriangleMesh(
            self._scene, self._local(mesh.points), mesh.faces.astype(np.int32)
        )

    def _local(self, points: Floats) -> Floats:
        return ((points - self.centre) / self.diagonal).astype(np.float32)

    def look(self, camera: Camera) -> Hits:
        rows, cols = np.indices(camera.shape).reshape(2, -1).astype(float)
        rays = normalised(
            unproject(np.ones(len(rows)), rows, cols, camera.matrix) @ camera.rotation
        )
        # Rays start near the mesh, so that a far camera loses no precision.
        skipped = np.maximum(rays @ (self.centre - camera.position) - self.diagonal, 0)
        origins = self._local(camera.position + skipped[:, None] * rays)
        found = self._scene.run(origins, rays.astype(np.float32), output=1)
        hit = found["primID"] >= 0
        faces, u, v = found["primID"][hit], found["u"][hit], found["v"][hit]
        shares, views = np.stack([1 - u - v, u, v], axis=1)[..., None], -rays[hit]
        corners, smooth = self.mesh.points[self.faces[faces]], self.mesh.normals[self.faces[faces]]
        edges = corners[:, 1:] - corners[:, :1]
        flat = normalised(np.cross(edges[:, 0], edges[:, 1]))
        flat *= np.where(np.vecdot(flat, views) < 0, -1, 1)[:, None]
        cosines = np.vecdot(smooth, flat[:, None])
        normals = normalised(np.sum(shares * smooth * np.sign(cosines)[..., None], axis=1))
        creased = (np.abs(cosines).min(axis=1) < _CREASE) | (np.vecdot(normals, views) <= 0)
        normals[creased] = flat[creased]
        points = corners[:, 0] + np.sum(shares[:, 1:] * edges, axis=1)
        return Hits(hit.reshape(camera.shape), faces, points, normals, views)

    def is_open(self, points: Floats, normals: Floats, directions: Floats) -> Booleans:
        """(n, k) whether directions (n, k, 3) lead from points (n, 3) past the mesh."""
        return self._cast(points, normals, directions, "OCCLUDED") < 0

    def distances(self, points: Floats, normals: Floats, directions: Floats) -> Floats:
        """(n, k) how far those rays run before they meet the mesh; ∞ if they do not."""
        runs = self._cast(points, normals, directions, "DISTANCE").astype(float)
        return np.where(runs < _FAR, runs * self.diagonal, np.inf)

    def _cast(self, points: Floats, normals: Floats, directions: Floats, query: str) -> Floats:
        origins = self._local(points + _LIFT * self.diagonal * normals).repeat(
            directions.shape[1], 0
        )
        rays = np.ascontiguousarray(directions, np.float32).reshape(-1, 3)
        return self._scene.run(origins, rays, query=query).reshape(directions.shape[:2])
