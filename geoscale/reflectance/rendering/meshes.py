"""Pictures of a mesh in a material and a distant light, with its shadows."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, as_light
from geoscale.reflectance.rendering.pictures import reflected, shade
from geoscale.reflectance.rendering.shadows import unshadowed_share
from geoscale.surface.transforms import apply, as_similarity, from_parts

#: The default camera's distance from the mesh's centre, in its diagonals.
_DISTANCE = 3.0
#: The share of the picture that it leaves free at the nearest edge.
_MARGIN = 0.04
#: The most pixels of a picture.
_MOST_PIXELS = 2**26
#: The most shadow rays of a pixel.
_MOST_RAYS = 4096


def render_mesh(
    mesh: SurfaceLike,
    brdf: BRDF,
    light: Light,
    *,
    camera_from_mesh: ArrayLike | None = None,
    camera: ArrayLike | None = None,
    shape: tuple[int, int] = (384, 384),
    rays: int = 48,
) -> Floats:
    """(rows, cols, 3) linear RGB radiance; zero off the mesh. It needs the `rays` extra.

    Parameters
    ----------
    mesh : SurfaceLike
    brdf : BRDF
    light : Environment or PointLights
        In the camera's axes, as `decompose` gives it.
    camera_from_mesh : (4, 4), optional
        By default the mesh is seen from +z, with +y up.
    camera : (3, 3), optional
        Intrinsics. By default the mesh just fits in the picture.
    shape : (rows, cols)
    rays : int
        Shadow rays a pixel, under an environment.

    Examples
    --------
    >>> import geoscale as gs
    >>> stone, gold = gs.synthetic.boulder(), gs.reflectance.material("gold-paint")
    >>> render_mesh(stone, gold, gs.reflectance.studio(), shape=(24, 32)).shape
    (24, 32, 3)
    """
    tracer = Tracer(as_surface(mesh))
    light = as_light(light)
    if not isinstance(brdf, BRDF):
        raise InputError(f"a material is a BRDF, not {type(brdf).__name__}")
    if min(shape) < 1 or shape[0] * shape[1] > _MOST_PIXELS or rays not in range(2, _MOST_RAYS + 1):
        raise InputError(f"a picture has up to {_MOST_PIXELS:,} pixels, and 2 to {_MOST_RAYS} rays")
    if camera_from_mesh is None:
        turn = np.diag([1.0, -1.0, -1.0])
        camera_from_mesh = from_parts(
            turn, (0, 0, _DISTANCE * tracer.diagonal) - turn @ tracer.centre
        )
    if camera is None:
        camera = _framing(apply(as_similarity(camera_from_mesh), tracer.mesh.points), shape)
    view = Camera.checked(camera_from_mesh, camera, shape)
    hits, image = tracer.look(view), np.zeros((*shape, 3))
    if not hits.mask.any():
        raise InputError("the camera does not see the mesh; is camera_from_mesh inverted?")
    normals, views = hits.normals @ view.rotation.T, hits.views @ view.rotation.T
    if isinstance(light, Environment):
        share = unshadowed_share(tracer, hits, brdf, light, view.rotation, rays)
        image[hits.mask] = shade(normals, brdf, light, views) * share
        return image
    for direction, intensity in zip(light.directions, light.intensities, strict=True):
        towards = np.broadcast_to(direction @ view.rotation, (len(normals), 1, 3))
        lit = tracer.is_open(hits.points, hits.normals, towards)
        image[hits.mask] += reflected(normals, brdf, direction, views) * intensity * lit
    return image


def _framing(points: Floats, shape: tuple[int, int]) -> Floats:
    """Intrinsics that crop to the mesh. Those of `synthetic.scan` keep the axis central."""
    if (points[:, 2] <= 0).any():
        raise InputError("part of the mesh is behind the camera, so camera= must be given")
    slopes, size = points[:, :2] / points[:, 2:], np.array(shape[::-1])
    focal = (1 - 2 * _MARGIN) / (np.ptp(slopes, axis=0) / size).max()
    cx, cy = (size - 1) / 2 - focal * (slopes.min(axis=0) + slopes.max(axis=0)) / 2
    return np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
