"""What a camera sees of a mesh, and which rays from its surface get past it."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.queries.camera import Camera
from geoscale.queries.rays import EmbreeMesh, ray_lengths
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: A face is shaded flat if a corner's normal is further from its own than this cosine allows.
_CREASE = np.cos(np.radians(40))
#: A shadow ray starts this share of the mesh's diagonal above the surface.
_LIFT = 1e-3


class SeenPoints(NamedTuple):
    """What a camera sees, in the mesh's frame. The arrays have a row for each pixel of `mask`."""

    mask: Booleans
    faces: Integers
    points: Floats
    normals: Floats  #: on the camera's side
    views: Floats  #: towards the camera


class Tracer:
    """A mesh, ready for rendering. It needs the `rays` extra."""

    def __init__(self, mesh: Surface) -> None:
        if mesh.faces is None:
            raise InputError(f"this needs a mesh, not a {mesh.kind}")
        self.mesh = mesh
        self.faces = mesh.faces
        self._embree = EmbreeMesh(mesh.points, mesh.faces)
        self.centre = self._embree.centre
        self.diagonal = self._embree.diagonal

    def look(self, camera: Camera) -> SeenPoints:
        rays = normalised(camera.rays().reshape(-1, 3))
        # Rays start near the mesh, so that a far camera loses no precision.
        skipped = np.maximum(rays @ (self.centre - camera.position) - self.diagonal, 0)
        faces, shares = self._embree.places(camera.position + skipped[:, None] * rays, rays)
        hit = faces >= 0
        faces, shares, views = faces[hit], shares[hit, :, None], -rays[hit]
        corners, smooth = self.mesh.points[self.faces[faces]], self.mesh.normals[self.faces[faces]]
        edges = corners[:, 1:] - corners[:, :1]
        flat = normalised(np.cross(edges[:, 0], edges[:, 1]))
        flat *= np.where(np.vecdot(flat, views) < 0, -1, 1)[:, None]
        cosines = np.vecdot(smooth, flat[:, None])
        normals = normalised(np.sum(shares * smooth * np.sign(cosines)[..., None], axis=1))
        creased = (np.abs(cosines).min(axis=1) < _CREASE) | (np.vecdot(normals, views) <= 0)
        normals[creased] = flat[creased]
        points = corners[:, 0] + np.sum(shares[:, 1:] * edges, axis=1)
        return SeenPoints(hit.reshape(camera.shape), faces, points, normals, views)

    def is_open(self, points: Floats, normals: Floats, directions: Floats) -> Booleans:
        """(n, k) whether directions (n, k, 3) lead from points (n, 3) past the mesh."""
        return self._embree.misses(*self._rays(points, normals, directions)).reshape(
            directions.shape[:2]
        )

    def distances(self, points: Floats, normals: Floats, directions: Floats) -> Floats:
        """(n, k) how far those rays run before they meet the mesh; ∞ if they do not."""
        lengths = ray_lengths(self._embree, *self._rays(points, normals, directions))
        return lengths.reshape(directions.shape[:2])

    def _rays(self, points: Floats, normals: Floats, directions: Floats) -> tuple[Floats, Floats]:
        return points + _LIFT * self.diagonal * normals, directions.reshape(-1, 3)
