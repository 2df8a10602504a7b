"""What material and light made a photograph."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from threadpoolctl import threadpool_limits

from geoscale._types import Integers, Progress
from geoscale.errors import InputError
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.inverse.factorisation import Factorisation
from geoscale.reflectance.inverse.pixels import Photo, photo_of
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.inverse.regions import (
    MOST_MATERIALS,
    first_labels,
    merged,
    relabelled,
    unshaded,
)
from geoscale.reflectance.inverse.result import Decomposition
from geoscale.reflectance.inverse.smoothness import Smoothness, number_of
from geoscale.reflectance.lights import Light
from geoscale.reflectance.rendering import shade
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.surface import Surface

Shape = NormalMap | Surface

_MOST_LAMPS, _MOST_PHOTOGRAPHS = 8, 100


@overload
def decompose(image: NDArray[Any], shape: Shape, **options: Any) -> Decomposition: ...
@overload
def decompose(
    image: Sequence[NDArray[Any]], shape: Shape | Sequence[Shape], **options: Any
) -> list[Decomposition]: ...
def decompose(  # type: ignore[misc]
    image: Any,
    shape: Any,
    *,
    point_lights: int | None = None,
    light: Light | Sequence[Light] | None = None,
    brdf: BRDF | None = None,
    varying: bool | int = False,
    light_prior: Smoothness = "l1",
    lobe_priors: tuple[Smoothness, Smoothness] = ("l1", "potts"),
    prior: Prior | None = None,
    progress: Progress = lambda step: None,
) -> Decomposition | list[Decomposition]:
    """Recover the material and the distant light from a photograph of a known shape.

    Brightness and colour could be given to either. Unless one of them is known, the material gets
    the object's mean colour and an albedo of 0.5 in its brightest channel.

    Parameters
    ----------
    image : (rows, cols, 3), or a list of photographs of one material
        uint8 is sRGB; uint16 and floats are linear.
    shape : NormalMap or range image, or one for each photograph
        Pixel for pixel with the photograph. Pixels weigh by its confidence.
    point_lights : int, optional
        Find this many distant lamps, and not an environment.
    light : Environment or PointLights, or one for each photograph, optional
        The light, if it is known.
    brdf : BRDF, optional
        The material, if it is known.
    varying : bool or int
        The object has several materials, or this many, and each pixel its own strength of them.
    light_prior : "gaussian", "l1" or "potts"
        On the steps of ln radiance between the light's texels.
    lobe_priors : two of the same
        On the steps of the diffuse and of the specular strength between pixels.
    prior : Prior, optional
        Another than the one that was learned from MERL's materials.
    progress : callable, optional

    Returns
    -------
    Decomposition, or for a list of photographs one each
    """
    several = isinstance(image, list | tuple) and all(hasattr(each, "ndim") for each in image)
    images = list(image) if several else [image]
    lights = None if light is None else _each(light, len(images), Light, "light")
    _check(len(images), point_lights, lights, brdf, varying)
    shapes = _each(shape, len(images), Shape, "shape")
    photos = [
        photo_of(each, NormalMap.from_surface(own) if isinstance(own, Surface) else own)
        for each, own in zip(images, shapes, strict=True)
    ]
    priors = number_of(lobe_priors[0]), number_of(lobe_priors[1])
    method = Factorisation(
        prior or shipped_prior(), brdf, lights, point_lights, number_of(light_prior), progress
    )
    # NumPy and SciPy each bring a BLAS, and taking turns their idle threads starve each other.
    with threadpool_limits(1, "blas"):
        if varying:
            return _in_regions(method, photos[0], None if varying is True else int(varying), priors)
        materials, found = method.solve(photos)
    results = [
        Decomposition(materials, own, photo.shape.mask - 1, photo, None)
        for photo, own in zip(photos, found, strict=True)
    ]
    return results if several else results[0]


def _in_regions(
    method: Factorisation, photo: Photo, count: int | None, priors: tuple[int, int]
) -> Decomposition:
    """Label by colour, solve, label by what each material would look like, and solve again."""
    logs = unshaded(photo)

    def solved(labels: Integers, rough: bool) -> tuple[list[BRDF], list[Light]]:
        colors = np.exp([np.median(logs[labels == k], axis=0) for k in range(labels.max() + 1)])
        return method.solve([photo], labels, colors, rough=rough)

    if (labels := first_labels(photo, logs, count)).any():
        materials, (light,) = solved(labels, True)
        labels = relabelled(
            photo,
            np.stack([shade(photo.pixels.normals, each, light) for each in materials], axis=1),
        )
        labels = labels if count else merged(labels, logs, photo.used)
    materials, (light,) = solved(labels, False)
    image = np.zeros(photo.used.shape, int)
    image[photo.used] = labels
    nearest = distance_transform_edt(~photo.used, return_distances=False, return_indices=True)
    return Decomposition(
        materials, light, np.where(photo.shape.mask, image[tuple(nearest)], -1), photo, priors
    )


def _each(given: Any, count: int, kind: Any, name: str) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(items) != count or not all(isinstance(item, kind) for item in items):
        kinds = " or ".join(each.__name__ for each in kind.__args__)
        raise InputError(f"the {name} must be one {kinds}, or one for each photograph")
    return items


def _check(count: int, lamps: int | None, lights: Any, brdf: BRDF | None, varying: int) -> None:
    if not 1 <= count <= _MOST_PHOTOGRAPHS:
        raise InputError(f"give 1 to {_MOST_PHOTOGRAPHS} photographs, not {count}")
    if lamps is not None and (lamps not in range(1, _MOST_LAMPS + 1) or lights):
        raise InputError(f"point_lights must be from 1 to {_MOST_LAMPS}, and the light unknown")
    if varying not in range(MOST_MATERIALS + 1):
        raise InputError(f"an object may have up to {MOST_MATERIALS} materials, not {varying}")
    if varying and (count > 1 or brdf is not None):
        raise InputError("a varying material is found from one photograph, and cannot be given")
    if brdf is not None and not (isinstance(brdf, BRDF) and brdf.albedo().any()):
        raise InputError("brdf must be a BRDF that reflects some light")
