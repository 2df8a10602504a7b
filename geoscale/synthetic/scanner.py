"""A virtual depth camera."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from geoscale._compiled import kernel
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.surface.camera import as_camera
from geoscale.surface.checks import as_finite
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, as_similarity, from_parts, inverted, normalised
from geoscale.surface.vectors import cross, dot, norm, perpendicular, row, sub

#: A surface more than 80° from facing the camera (this cosine) returns nothing.
_GRAZING = np.cos(np.radians(80))
#: Relative to the object's diagonal; a desktop laser scanner has about this.
_TURNTABLE_NOISE = 3e-4


def look_at(eye: ArrayLike, target: ArrayLike = (0, 0, 0)) -> Floats:
    """The camera-from-world transform of a camera at `eye`, with the world's z axis upward.

    Parameters
    ----------
    eye, target : (3,)
        In the world's frame and units.

    Returns
    -------
    (4, 4)

    Examples
    --------
    >>> import geoscale as gs
    >>> camera_from_world = gs.synthetic.look_at((2, 0, 0))
    >>> round(float(camera_from_world[2, 3]), 3)  # the depth of the origin
    2.0
    """
    position = as_finite(eye, "eye", (3,))
    forward = normalised(as_finite(target, "target", (3,)) - position)
    right = normalised(np.cross(forward, (0, 0, 1)))
    if not right.any():
        right = np.array(perpendicular(tuple(forward)))
    rotation = np.array([right, np.cross(forward, right), forward])
    return from_parts(rotation, -rotation @ position)


def scan(
    mesh: SurfaceLike,
    camera_from_world: ArrayLike,
    *,
    shape: tuple[int, int] = (200, 200),
    camera: ArrayLike | None = None,
    noise: float = 0.0,
    seed: int = 0,
) -> Surface:
    """The range image of a mesh, in the camera's frame.

    Parameters
    ----------
    mesh : SurfaceLike
    camera_from_world : (4, 4)
    shape : (rows, cols)
    camera : (3, 3), optional
        Intrinsics. By default the mesh just fits in the image.
    noise : float
        The standard deviation of Gaussian noise in depth, in the mesh's units.
    seed : int
        Of the noise.

    Examples
    --------
    >>> import trimesh
    >>> import geoscale as gs
    >>> image = gs.synthetic.scan(trimesh.creation.box(), gs.synthetic.look_at((3, 0, 0)))
    >>> image.grid.shape, round(float(image.points[0, 2]), 3)
    ((200, 200), 2.5)
    """
    mesh = as_surface(mesh)
    if mesh.faces is None:
        raise InputError(f"only a mesh can be scanned, not a {mesh.kind}")
    vertices = apply(as_similarity(camera_from_world, "camera_from_world"), mesh.points)
    matrix = _framing(vertices, shape) if camera is None else as_camera(camera)
    depth = _render(vertices, mesh.faces, matrix, np.linalg.inv(matrix), *shape)
    depth[depth > 0] += np.random.default_rng(seed).normal(0, noise, np.count_nonzero(depth > 0))
    return Surface.from_depth(depth, matrix)


def turntable(
    mesh: SurfaceLike, degrees: Iterable[float], *, shape: tuple[int, int] = (200, 200)
) -> list[Surface]:
    """Scans from angles about the mesh's z axis, from a little above and with a little noise.

    Each is in its camera's frame, and its `pose` leads to the mesh's.

    Parameters
    ----------
    mesh : SurfaceLike
    degrees : (k,)
        One scan is taken at each.
    shape : (rows, cols)

    Examples
    --------
    >>> import trimesh
    >>> import geoscale as gs
    >>> scans = gs.synthetic.turntable(trimesh.creation.box(), (0, 90), shape=(40, 40))
    >>> len(scans), scans[0].pose.shape
    (2, (4, 4))
    """
    mesh = as_surface(mesh)
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    centre, diagonal, scans = (low + high) / 2, float(np.linalg.norm(high - low)), []
    for seed, angle in enumerate(np.radians(list(degrees))):
        view = look_at(
            centre + 2 * diagonal * np.array([np.cos(angle), np.sin(angle), 0.3]), centre
        )
        image = scan(mesh, view, shape=shape, noise=_TURNTABLE_NOISE * diagonal, seed=seed)
        scans.append(replace(image, pose=inverted(view)))
    return scans


def _framing(vertices: Floats, shape: tuple[int, int]) -> Floats:
    if (vertices[:, 2] <= 0).any():
        raise InputError("part of the mesh is behind the camera, so camera= must be given")
    middle = (np.array(shape[::-1]) - 1) / 2
    focal = (middle / np.abs(vertices[:, :2] / vertices[:, 2:]).max(axis=0)).min()
    return np.array([[focal, 0, middle[0]], [0, focal, middle[1]], [0, 0, 1]])


@kernel
def _render(
    vertices: Floats, faces: Integers, camera: Floats, inverse: Floats, rows: int, cols: int
) -> Floats:
    """The z of the nearest face along each pixel's ray; 0 for none, or for one seen edge-on."""
    nearest, depth = np.full((rows, cols), np.inf), np.zeros((rows, cols))
    for face in faces:
        a, b, c = row(vertices, face[0]), row(vertices, face[1]), row(vertices, face[2])
        normal, left, right, top, bottom = (
            cross(sub(b, a), sub(c, a)),
            cols * 1.0,
            -1.0,
            rows * 1.0,
            -1.0,
        )
        for corner in (a, b, c):
            u, v = dot(row(camera, 0), corner) / corner[2], dot(row(camera, 1), corner) / corner[2]
            if corner[2] > 0:
                left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
        if min(a[2], b[2], c[2]) <= 0 < max(a[2], b[2], c[2]):
            left, right, top, bottom = 0.0, cols - 1.0, 0.0, rows - 1.0
        for r in range(int(np.ceil(max(top, 0.0))), int(min(bottom + 1, rows))):
            for k in range(int(np.ceil(max(left, 0.0))), int(min(right + 1, cols))):
                pixel = (k * 1.0, r * 1.0, 1.0)
                ray = (dot(row(inverse, 0), pixel), dot(row(inverse, 1), pixel), 1.0)
                slope = dot(ray, normal)
                weights = dot(ray, cross(a, b)), dot(ray, cross(b, c)), dot(ray, cross(c, a))
                inside = min(weights[0] / slope, weights[1] / slope, weights[2] / slope) >= -1e-9
                z = dot(a, normal) / slope
                if inside and 0 < z < nearest[r, k]:
                    nearest[r, k] = z
                    depth[r, k] = z if abs(slope) > _GRAZING * norm(ray) * norm(normal) else 0.0
    return depth
