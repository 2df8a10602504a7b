"""Where rays first meet a mesh, from either side.

Our own tree of `Triangles` needs no extra and has 64 bits, so registration uses it. Rendering casts
millions of rays, and gives the same call an `EmbreeMesh`, which is three to four times as fast.

Three other modules follow rays through things that are no mesh: `scene.layouts.room` meets walls
that may run on for ever, `reflectance.rendering.height_field` finds how deep a ray passes under a
height field, and `training.figurines` steps through a field of distances.
"""

from typing import Any

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._extras import import_extra
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.errors import InputError
from geoscale.queries.triangles import Triangles
from geoscale.surface.vectors import cross, dot, row, sub

#: A triangle is taken to be larger by this share, so that no ray slips between two.
_OVERLAP = 1e-9
#: The fewest rays that are worth another thread.
_GRAIN = 2000
#: Embree gives a ray that meets nothing a length beyond this.
_FAR = 1e30


class EmbreeMesh:
    """A mesh in Embree, from the `rays` extra. That has 32 bits, so it is centred and scaled.

    Its methods take rays (n, 3), and an origin for each equal share of them.
    """

    def __init__(self, vertices: Floats, faces: Integers) -> None:
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        self.centre = (low + high) / 2
        self.diagonal = float(np.linalg.norm(high - low))
        if not self.diagonal:
            raise InputError("the mesh's vertices are all in one place")
        self._scene = import_extra("embreex.rtcore_scene", "rays").EmbreeScene(robust=True)
        import_extra("embreex.mesh_construction", "rays").TriangleMesh(
            self._scene, self._local(vertices), faces.astype(np.int32)
        )

    def lengths(self, origins: Floats, rays: Floats) -> Floats:
        runs = self._run(origins, rays, query="DISTANCE").astype(float)
        return np.where(runs < _FAR, runs * self.diagonal, np.inf)

    def misses(self, origins: Floats, rays: Floats) -> Booleans:
        """Whether each ray meets nothing, which is found sooner than what it meets."""
        return self._run(origins, rays, query="OCCLUDED") < 0

    def places(self, origins: Floats, rays: Floats) -> tuple[Integers, Floats]:
        """The face that each ray meets, or −1; and the barycentric coordinates (n, 3) there."""
        found = self._run(origins, rays, output=1)
        return found["primID"], np.stack([1 - found["u"] - found["v"], found["u"], found["v"]], 1)

    def _local(self, points: Floats) -> Floats:
        return ((points - self.centre) / self.diagonal).astype(np.float32)

    def _run(self, origins: Floats, rays: Floats, **options: Any) -> Any:
        starts = self._local(origins).repeat(len(rays) // max(len(origins), 1), axis=0)
        return self._scene.run(starts, np.ascontiguousarray(rays, np.float32), **options)


def ray_lengths(mesh: Triangles | EmbreeMesh, origins: Floats, rays: Floats) -> Floats:
    """How many of its lengths each ray (n, 3) runs from its origin to the mesh, or ∞."""
    if isinstance(mesh, EmbreeMesh):
        return mesh.lengths(origins, rays)
    return first_hits(mesh, origins, rays)[0]


def first_hits(mesh: Triangles, origins: Floats, rays: Floats) -> tuple[Floats, Floats]:
    """`ray_lengths`, and the normal at the end of each ray that faces it."""
    tree, rays = mesh.tree, np.ascontiguousarray(rays)
    runs = np.empty(len(rays))
    faces = np.zeros(len(rays), np.int64)
    arguments = origins - mesh.origin, rays, tree.boxes, tree.leaves, tree.corners, runs, faces
    spread(_trace, len(rays), *arguments, grain=_GRAIN)
    normals = tree.normals.take(faces, axis=0)
    return runs, normals * -np.copysign(1, np.vecdot(normals, rays))[:, None]


@kernel
def _trace(
    start: int,
    stop: int,
    origins: Floats,
    rays: Floats,
    boxes: Floats,
    leaves: Integers,
    corners: Floats,
    runs: Floats,
    faces: Integers,
) -> None:
    """The nearer of two boxes is opened first, so that the other can often be passed over."""
    pending, entries = np.empty(64, np.int64), np.empty(64)
    for index in range(start, stop):
        origin, ray, least = row(origins, index), row(rays, index), np.inf
        inverse = 1 / (ray[0] or 1e-200), 1 / (ray[1] or 1e-200), 1 / (ray[2] or 1e-200)
        pending[0], entries[0], count = 1, 0.0, 1
        while count:
            count -= 1
            node, entry = pending[count], entries[count]
            while node < len(leaves) and entry < least:
                left = _entry(boxes, 2 * node, origin, inverse)
                right = _entry(boxes, 2 * node + 1, origin, inverse)
                node, entry = 2 * node + (right < left), min(left, right)
                pending[count], entries[count] = node ^ 1, max(left, right)
                count += entries[count] < least
            for slot in range(leaves.shape[1] if entry < least else 0):
                face = leaves[node - len(leaves), slot]
                run = _run_to(corners, face, origin, ray)
                if 0 < run < least:
                    least, faces[index] = run, face
        runs[index] = least


@inner
def _entry(boxes: Floats, node: int, origin: Vector, inverse: Vector) -> float:
    """How far a ray runs until it is in a box; ∞ if it misses."""
    first, last = 0.0, np.inf
    for axis in range(3):
        one = (boxes[node, axis] - origin[axis]) * inverse[axis]
        other = (boxes[node, axis + 3] - origin[axis]) * inverse[axis]
        first, last = max(first, min(one, other)), min(last, max(one, other))
    return first if first <= last * (1 + _OVERLAP) else np.inf


@inner
def _run_to(corners: Floats, face: int, origin: Vector, ray: Vector) -> float:
    """Möller and Trumbore's test. It is 0 if the ray misses."""
    apex = row(corners, 3 * face)
    left, right = sub(row(corners, 3 * face + 1), apex), sub(row(corners, 3 * face + 2), apex)
    offset, across = sub(origin, apex), cross(ray, right)
    inverse, turned = 1 / (dot(left, across) or 1e-200), cross(offset, left)
    u, v = dot(offset, across) * inverse, dot(ray, turned) * inverse
    return dot(right, turned) * inverse if min(u, v, 1 - u - v) > -_OVERLAP else 0.0
