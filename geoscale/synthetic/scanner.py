"""A virtual depth camera."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles
from geoscale.surface.camera import as_camera, pixel_rays
from geoscale.surface.checks import as_finite
from geoscale.surface.frames import tangent_frames
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, as_similarity, from_parts, inverted, normalised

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
    is_vertical = not forward[:2].any()
    rotation = tangent_frames(forward, None if is_vertical else (0, 0, 1))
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
    image = DepthBuffer.empty(shape)
    draw_triangles(image, vertices, mesh.faces, matrix, np.linalg.inv(matrix))
    rays = normalised(pixel_rays(matrix, shape))
    depth = np.where(np.abs(np.vecdot(rays, image.normals)) > _GRAZING, image.depths, 0.0)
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
    centre = (low + high) / 2
    diagonal = float(np.linalg.norm(high - low))
    scans = []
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
