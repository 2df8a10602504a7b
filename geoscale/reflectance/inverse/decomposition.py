"""What material and light made a photograph."""

from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from geoscale._images import (
    image_of,
    nearest_in,
)
from geoscale._types import Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.inverse import scale_ambiguity
from geoscale.reflectance.inverse.factorisation import Factorisation, Factors, mean_color
from geoscale.reflectance.inverse.model_selection import select_light_model, validate
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.inverse.reflectance_map import Photo, photo_of
from geoscale.reflectance.inverse.regions import (
    MOST_MATERIALS,
)
from geoscale.reflectance.inverse.result import Decomposition
from geoscale.reflectance.inverse.segmentation import select_albedo_model, without_held_out
from geoscale.reflectance.inverse.smoothness import Smoothness, number_of
from geoscale.reflectance.inverse.verdict import reason_against, reason_against_shape
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, as_light
from geoscale.reflectance.rendering.tables import albedos_of, table_of
from geoscale.surface.normal_map import NormalMap

#: The most lamps that may be asked for.
_MOST_LAMPS = 8
#: The most photographs of one call.
_MOST_PHOTOGRAPHS = 100
#: An albedo below this, under a given light, shows a mistake in exposure.
_DARKEST = 0.002
#: So does one above this.
_BRIGHTEST = 10.0


@overload
def decompose(image: NDArray[Any], shape: SurfaceLike, **options: Any) -> Decomposition: ...
@overload
def decompose(
    image: Sequence[NDArray[Any]], shape: SurfaceLike | Sequence[SurfaceLike], **options: Any
) -> list[Decomposition]: ...
def decompose(  # type: ignore[misc]
    image: Any,
    shape: Any,
    *,
    point_lights: int | None = None,
    light: Light | Sequence[Light] | None = None,
    brdf: BRDF | None = None,
    varying: bool | int | None = None,
    albedo: ArrayLike | None = None,
    grey_card: ArrayLike | None = None,
    light_prior: Smoothness = "l1",
    lobe_priors: tuple[Smoothness, Smoothness] = ("l1", "potts"),
    prior: Prior | None = None,
    progress: Progress = lambda step: None,
) -> Decomposition | list[Decomposition]:
    """Recover the material and the distant light from a photograph of a known shape.

    The result is true only if it predicts pixels that it was not fitted to. Unless something known
    settles them, the light gets the colour of the highlights, and the material an albedo of 0.5 in
    its brightest channel.

    Parameters
    ----------
    image : (rows, cols, 3), or a list of photographs of one material
        uint8 is sRGB; uint16 and floats are linear.
    shape : NormalMap or SurfaceLike, or one for each photograph
        Normals or a range image, pixel for pixel with the photograph, and not a bare array.
        Pixels weigh by a normal map's confidence.
    point_lights : int or False, optional
        Find this many distant lamps; or, if False, an environment. By default, whichever fits.
    light : Environment or PointLights, or one for each photograph, optional
        The light, if it is known.
    brdf : BRDF, optional
        The material, if it is known.
    varying : bool or int, optional
        The object has several materials, or this many, and each pixel its own strength of them; or,
        if False, one material in one colour. By default paint is kept wherever there is any.
    albedo : float or (3,), optional
        The object's, if it is known, or with `grey_card` the card's in place of 0.18.
    grey_card : (rows, cols), optional
        True on a matte card that faces the camera, beside the object in the first photograph.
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

    Examples
    --------
    >>> from geoscale import reflectance
    >>> ball, lamp = NormalMap.sphere(48), reflectance.PointLights([0.6, 0, -0.8])
    >>> found = decompose(reflectance.render(ball, reflectance.material("pvc"), lamp), ball)
    >>> bool(found), float(found.environment.directions[0, 0].round(1)), found.albedo.shape
    (True, 0.6, (48, 48, 3))
    """
    several = isinstance(image, list | tuple) and all(hasattr(each, "ndim") for each in image)
    images = list(image) if several else [image]
    lights = None if light is None else list(map(as_light, _each(light, len(images), "light")))
    _check(len(images), point_lights, lights, brdf, varying)
    shapes = _each(shape, len(images), "shape")
    photos = [photo_of(each, _normals_of(own)) for each, own in zip(images, shapes, strict=True)]
    reference = scale_ambiguity.reference_of(images[0], albedo, grey_card)
    if reference is not None and (lights or brdf is not None):
        raise InputError("a known light or material leaves nothing for an albedo or a card to fix")
    priors = number_of(lobe_priors[0]), number_of(lobe_priors[1])
    table = None if brdf is None else table_of(brdf)
    method = Factorisation(
        photos, None, prior or shipped_prior(), table, number_of(light_prior), progress
    )
    # NumPy and SciPy each bring a BLAS, and taking turns their idle threads starve each other.
    with threadpool_limits(1, "blas"):
        progress("judging the material")
        method = select_albedo_model(method, varying, lights)
        if lights:
            factors = without_held_out(method).under(lights)
            validation = validate(factors, photos, method.labels)
        else:
            factors, validation = select_light_model(
                without_held_out(method), photos, method.labels, point_lights
            )
        environments = not lights and isinstance(factors.lights[0], Environment)
        if environments:
            factors = _with_tables(factors, method.tables_in_environments())
        color_known = True
        if brdf is None and lights:
            _check_exposure(factors.tables)
        elif brdf is None:
            factors, color_known = _resolve_ambiguity(method, factors, reference)
        materials = [lobes_of(each) if brdf is None else brdf for each in factors.tables]
        if environments:
            progress("finding the light")
            factors = factors._replace(lights=method.environments_on(materials))
    results = [
        Decomposition(
            materials,
            light,
            _label_image(photo, method.labels),
            own.error,
            reason_against_shape(photo.shape) or reason_against(own),
            color_known,
            photo,
            priors,
            True if varying or bare is not photo else varying,
        )
        for photo, bare, light, own in zip(
            photos, method.photos, factors.lights, validation, strict=True
        )
    ]
    return results if several else results[0]


def _with_tables(factors: Factors, tables: Floats) -> Factors:
    """With other materials, and the lights dimmed by as much as the first of those is brighter."""
    ratios = albedos_of(factors.tables[0]) / (albedos_of(tables[0]) + 1e-300)
    return Factors(tables, [light.scaled(ratios) for light in factors.lights])


def _resolve_ambiguity(
    method: Factorisation, factors: Factors, reference: scale_ambiguity.Reference | None
) -> tuple[Factors, bool]:
    """With brightness and colour shared out, and whether the colours are known."""
    if (colors := method.colors(factors)) is not None and isinstance(
        factors.lights[0], Environment
    ):
        # The networks and the dichromatic model err in different ways, and their mean errs least.
        tables, own = factors.tables.copy(), colors[0].material
        ratios = albedos_of(tables[own]) / albedos_of(colors[1].table)
        tables[own] = np.sqrt(tables[own] * colors[1].table * ratios[:, None])
        factors = method.with_environments(tables, 2)
    albedos = albedos_of(factors.tables)
    if reference is not None:
        gains = scale_ambiguity.gains_by_reference(reference, albedos[0], factors.lights[0])
    elif colors is not None:
        gains = scale_ambiguity.gains_by_rule(
            albedos, factors.lights[colors[0].light].mean() / colors[1].light
        )
    else:
        sizes = np.bincount(
            [each.material for each in method.regions],
            [len(each.pixels.weights) for each in method.regions],
        )
        color = mean_color([each.pixels for each in method.regions])
        gains = scale_ambiguity.gains_by_rule(
            albedos, color / np.average(albedos, axis=0, weights=sizes)
        )
    known = reference is not None or colors is not None
    return _with_tables(factors, gains[:, None] * factors.tables), known


def _check_exposure(tables: Floats) -> None:
    if not _DARKEST < (albedo := albedos_of(tables).max()) < _BRIGHTEST:
        raise InputError(
            f"under this light the albedo would be {albedo:.3g}: the light and the photograph "
            "must be in the same units, which light.scaled() can mend"
        )


def _label_image(photo: Photo, labels: Integers | None) -> Integers:
    image = 0 if labels is None else image_of(photo.used, labels)[nearest_in(photo.used)]
    return np.where(photo.shape.mask, image, -1)


def _each(given: Any, count: int, name: str) -> list[Any]:
    items = list(given) if isinstance(given, list | tuple) else [given] * count
    if len(items) != count:
        raise InputError(f"give one {name}, or one for each photograph")
    return items


def _normals_of(shape: SurfaceLike) -> NormalMap:
    if isinstance(shape, np.ndarray):
        raise InputError(
            "an array could hold normals or points; give a NormalMap or Surface.from_grid(points)"
        )
    return shape if isinstance(shape, NormalMap) else NormalMap.from_surface(as_surface(shape))


def _check(
    count: int, lamps: int | None, lights: Any, brdf: BRDF | None, varying: int | None
) -> None:
    if not 1 <= count <= _MOST_PHOTOGRAPHS:
        raise InputError(f"give 1 to {_MOST_PHOTOGRAPHS} photographs, not {count}")
    if (
        lamps is not None
        and lamps is not False
        and (lamps not in range(1, _MOST_LAMPS + 1) or lights)
    ):
        raise InputError(f"point_lights must be from 1 to {_MOST_LAMPS}, and the light unknown")
    if varying and varying not in range(MOST_MATERIALS + 1):
        raise InputError(f"an object may have up to {MOST_MATERIALS} materials, not {varying}")
    if varying and (count > 1 or brdf is not None):
        raise InputError("a varying material is found from one photograph, and cannot be given")
    if brdf is not None and not (isinstance(brdf, BRDF) and brdf.albedo().any()):
        raise InputError("brdf must be a BRDF that reflects some light")
