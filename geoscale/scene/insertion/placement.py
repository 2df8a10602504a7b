"""A mesh put into an RGB-D frame (Karsch, Hedau, Forsyth and Hoiem, 2011).

Each point of the frame is rendered with and without the object, and its pixel is scaled by the
ratio. So the frame's own paint is never needed, and a shadow in a shadow is no darker.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from geoscale._types import AnyPath, Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.io.photos import displayed, linear
from geoscale.normals.prediction import as_photo
from geoscale.queries.pinhole import camera_of
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Light, as_light
from geoscale.scene.insertion.compositing import Compositor
from geoscale.scene.insertion.lighting import recovered, under_given_light
from geoscale.scene.insertion.shading import Shading
from geoscale.scene.insertion.surroundings import Surroundings
from geoscale.scene.insertion.transport import Illumination, Transport
from geoscale.surface.transforms import apply, as_similarity

#: A recovered light is trusted up to this uncertainty. The unknown paint alone leaves 0.12.
_TRUSTED = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Insertion:
    """A photograph with an object in it. `np.asarray` gives the image.

    It is false if the object does not show, or if the frame does not fix the light. The image then
    holds the best guess.

    Attributes
    ----------
    image : (rows, cols, 3)
        Of the photograph's type: sRGB for uint8, and otherwise linear.
    coverage : (rows, cols)
        The share of each pixel in which the object is seen.
    shadow : (rows, cols, 3)
        The factor on the photograph's light. The object's own glow may take it above 1.
    light : Environment or PointLights
        The one that was used, as seen from the object, in the camera's axes and the photograph's
        units. It leaves out the light of the frame's own surfaces.
    uncertainty : float
        The RMS error that a recovered light is expected to leave in the object and its shadow, as
        a share of their RMS. It is 0 for a given light.
    reason : str or None
    """

    image: NDArray[Any]
    coverage: Floats
    shadow: Floats
    light: Light
    uncertainty: float = 0.0
    reason: str | None = None

    @property
    def mask(self) -> Booleans:
        """(rows, cols) the pixels that are mostly the object's."""
        return self.coverage >= 0.5

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.image, dtype, copy=copy)

    def __bool__(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        return f"<Insertion: {self.reason or f'the object covers {self.mask.sum():,} pixels'}>"


def insert(
    photo: ArrayLike | AnyPath,
    scan: SurfaceLike,
    mesh: SurfaceLike,
    pose: ArrayLike,
    brdf: BRDF,
    light: Light | None = None,
) -> Insertion:
    """Put a mesh into an RGB-D frame, with occlusion and a shadow. It needs the `rays` extra.

    Parameters
    ----------
    photo : (rows, cols, 3) or path
        uint8 is sRGB; uint16 and floats are linear.
    scan : range image
        Pixel for pixel with the photograph.
    mesh : Surface, path, or trimesh or Open3D geometry
    pose : (4, 4)
        Scan from mesh. It may scale.
    brdf : BRDF
    light : Environment or PointLights, optional
        In the camera's axes. It is scaled if the photograph could not have been taken under it.
        By default it is recovered from the frame's shading and shadows.

    Examples
    --------
    >>> import geoscale as gs
    >>> room, shape = gs.synthetic.furnished_room(2), (48, 64)
    >>> pose = np.diag([5.0, 5, 5, 1])
    >>> pose[:3, 3] = 0, 0.3, 2
    >>> photo, stone = np.full((*shape, 3), 0.2), gs.synthetic.boulder()
    >>> lamp, gold = gs.reflectance.PointLights([0, -1, -1]), gs.reflectance.material("gold-paint")
    >>> found = insert(photo, room.scan(shape=shape), stone, pose, gold, light=lamp)
    >>> bool(found), found.image.shape
    (True, (48, 64, 3))
    """
    image, scan = as_photo(photo), as_surface(scan)
    if not isinstance(brdf, BRDF):
        raise InputError(f"a material is a BRDF, not {type(brdf).__name__}")
    if (camera := camera_of(scan)) is None:
        raise InputError(f"an object goes into one camera's range image; this {scan.kind} is none")
    if camera.shape != image.shape[:2]:
        sizes = "{} × {} pixels, and the scan {} × {}".format(*image.shape[:2], *camera.shape)
        raise InputError(f"the photograph must match the scan, but it has {sizes}")
    depth = np.full(camera.shape, np.nan)
    depth.flat[scan.indices] = apply(camera.camera_from_mesh, scan.points)[:, 2]
    values, clipped = linear(image)
    frame = Surroundings(depth, np.nan_to_num(values).clip(0), camera.matrix)
    shading = Shading(frame, clipped)
    placed = as_surface(mesh).transformed(camera.camera_from_mesh @ as_similarity(pose, "pose"))
    tracer = Tracer(placed)
    if light is None:
        panels = [*frame.walls, *frame.furniture_around(tracer.centre)]
        transport = Transport(frame, frame.ground_of(tracer), panels)
        illumination, uncertainty = recovered(transport, shading, tracer, brdf)
        light = illumination.seen_from(tracer.centre)
    else:
        transport, light = under_given_light(frame, shading, tracer, as_light(light))
        illumination, uncertainty = Illumination.of(light, frame.distance), 0.0
        transport.shade_unseen(illumination)

    values, coverage, shadow = Compositor(transport, illumination, tracer, brdf).picture()
    reason = _refusal(coverage, uncertainty)
    return Insertion(_encoded(values, image), coverage, shadow, light, uncertainty, reason)


def _refusal(coverage: Floats, uncertainty: float) -> str | None:
    if not coverage.any():
        return "the object is outside the picture or hidden; is the pose scan from mesh?"
    if uncertainty > _TRUSTED:
        return (
            f"the light is a guess, and the object may be {min(uncertainty, 1):.0%} off; give the "
            "light, or take a frame with plain surfaces and shadows on them"
        )
    return None


def _encoded(values: Floats, like: NDArray[Any]) -> NDArray[Any]:
    if like.dtype == np.uint8:
        return displayed(values, 1.0)
    if like.dtype == np.uint16:
        return np.round(65535 * values.clip(0, 1)).astype(np.uint16)
    return values.astype(like.dtype)
