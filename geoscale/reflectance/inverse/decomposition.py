"""What material and light made a photograph."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from os import PathLike
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from geoscale._images import (
    image_of,
    nearest_in,
)
from geoscale._types import AnyPath, Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike
from geoscale.normals.predicting import Predictor
from geoscale.normals.prediction import Prediction, as_photo
from geoscale.reflectance.fitting.from_tables import lobes_of
from geoscale.reflectance.inverse import scale_ambiguity
from geoscale.reflectance.inverse.factorisation import Factorisation
from geoscale.reflectance.inverse.full_size import FullSize
from geoscale.reflectance.inverse.model_selection import select_light_model, validate
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.inverse.reflectance_map import Photo, check_sizes
from geoscale.reflectance.inverse.regions import (
    MOST_MATERIALS,
)
from geoscale.reflectance.inverse.result import Decomposition
from geoscale.reflectance.inverse.segmentation import select_albedo_model, without_held_out
from geoscale.reflectance.inverse.separation import Separation, normal_changes, separate
from geoscale.reflectance.inverse.shapes import CorrectedPrediction, shape_of
from geoscale.reflectance.inverse.smoothness import Smoothness, number_of
from geoscale.reflectance.inverse.verdict import (
    Validation,
    reason_against,
    reason_against_frame,
    reason_against_prediction,
    reason_against_shape,
)
from geoscale.reflectance.inverse.white_balance import balanced
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import Environment, Light, as_light
from geoscale.reflectance.rendering.tables import albedos_of, split_table, table_of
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
def decompose(
    image: NDArray[Any] | AnyPath, shape: SurfaceLike | None = None, **options: Any
) -> Decomposition: ...
@overload
def decompose(
    image: Sequence[NDArray[Any]],
    shape: SurfaceLike | Sequence[SurfaceLike] | None = None,
    **options: Any,
) -> list[Decomposition]: ...
def decompose(  # type: ignore[misc]
    image: Any,
    shape: Any = None,
    *,
    mask: ArrayLike | AnyPath | None = None,
    at: ArrayLike | None = None,
    point_lights: int | None = None,
    light: Light | Sequence[Light] | None = None,
    brdf: BRDF | None = None,
    varying: bool | int | None = None,
    albedo: ArrayLike | None = None,
    grey_card: ArrayLike | None = None,
    light_prior: Smoothness = "l1",
    lobe_priors: tuple[Smoothness, Smoothness] = ("l1", "potts"),
    prior: Prior | None = None,
    predictor: Predictor | None = None,
    segmenter: AnyPath | None = None,
    progress: Progress = lambda step: None,
) -> Decomposition | list[Decomposition]:
    """Recover the material and the distant light from a photograph of an object.

    The result is true only if it predicts pixels that it was not fitted to. Unless something known
    settles them, the light gets the colour of the highlights, and the material an albedo of 0.5 in
    its brightest channel.

    Parameters
    ----------
    image : (rows, cols, 3) or path, or a list of photographs of one material
        uint8 is sRGB; uint16 and floats are linear.
    shape : NormalMap or SurfaceLike, or one for each photograph, optional
        Normals or a range image, pixel for pixel with the photograph, and not a bare array.
        Pixels weigh by a normal map's confidence. Without it the object is found in the first
        photograph, and its normals are predicted and refined. That needs the `normals` extra, and
        so does the noisy frame of a depth camera.
    mask : (rows, cols) or path, optional
        True on the object.
    at : (row, col), optional
        Or a pixel of it, if it is not the picture's main one.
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
    predictor, segmenter : optional
        As for `normals.predict` and `normals.foreground`.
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
    several = isinstance(image, list | tuple) and all(
        hasattr(each, "ndim") or isinstance(each, str | PathLike) for each in image
    )
    images = list(map(as_photo, image if several else [image]))
    lights = None if light is None else list(map(as_light, _each(light, len(images), "light")))
    _check(len(images), point_lights, lights, brdf, varying)
    priors = number_of(lobe_priors[0]), number_of(lobe_priors[1])
    smoothness = number_of(light_prior)
    reference = scale_ambiguity.reference_of(images[0], albedo, grey_card)
    if reference is not None and (lights or brdf is not None):
        raise InputError("a known light or material leaves nothing for an albedo or a card to fix")
    given = _each(shape, len(images), "shape") if isinstance(shape, list | tuple) else [shape]
    shapes = [
        shape_of(each, own, mask, at, predictor, segmenter, progress)
        for each, own in zip(images, given, strict=False)
    ]
    table = None if brdf is None else table_of(brdf)
    # NumPy and SciPy each bring a BLAS, and taking turns their idle threads starve each other.
    with threadpool_limits(1, "blas"):
        pictures = [_prepared(each, own, progress) for each, own in zip(images, cycle(shapes))]
        photos = [each.photo for each in pictures]
        progress("judging the material")
        method, separations = select_albedo_model(
            Factorisation(photos, None, prior or shipped_prior(), table, smoothness, progress),
            [each.separation for each in pictures],
            varying,
            lights,
        )
        judge = partial(validate, labels=method.labels, is_painted=any(separations))
        trial = without_held_out(method)
        if lights:
            factors = trial.under(lights)
        else:
            factors = select_light_model(trial, partial(judge, photos=photos), point_lights)
        validation = judge(factors, [each.unrefined for each in pictures])
        environments = not lights and isinstance(factors.lights[0], Environment)
        if environments:
            factors = factors.with_tables(method.tables_in_environments())
        if environments and brdf is None and _shows_no_gloss(method.photos):
            factors = factors.with_tables(split_table(factors.tables)[0])
        color_known = True
        if brdf is None and lights:
            _check_exposure(factors.tables)
        elif brdf is None:
            factors, color_known = balanced(method, factors, reference, photos[0], separations[0])
        materials = [lobes_of(each) if brdf is None else brdf for each in factors.tables]
        if environments:
            progress("finding the light")
            factors = factors._replace(lights=method.environments_on(materials))
    reasons = map(_reason_against, photos, cycle(shapes), validation)
    results = [
        Decomposition(
            materials,
            light,
            own.error,
            reason,
            color_known,
            full,
            photo,
            _label_image(photo, method.labels),
            separation.highlights if separation and separation.is_used else None,
            priors,
            True if varying or bare is not photo else varying,
        )
        for (full, photo, _, _), bare, separation, light, own, reason in zip(
            pictures, method.photos, separations, factors.lights, validation, reasons, strict=True
        )
    ]
    return results if several else results[0]


class PreparedPhoto(NamedTuple):
    full: FullSize
    photo: Photo  #: the small one
    unrefined: Photo  #: the same with the normals that came in, which have not seen its shading
    separation: Separation | None


def _prepared(image: NDArray[Any], shape: NormalMap, progress: Progress) -> PreparedPhoto:
    """Reduced, and with predicted normals refined."""
    check_sizes(image, shape)
    full = FullSize.of(image, shape)
    photo = full.small(is_rough=isinstance(shape, Prediction))
    if not photo.is_rough:
        return PreparedPhoto(full, photo, photo, None)
    progress("refining the normals")
    separation = separate(photo)
    changes = normal_changes(photo, separation)
    return PreparedPhoto(full.with_changes(changes), photo.with_changes(changes), photo, separation)


def _reason_against(photo: Photo, shape: NormalMap, validation: Validation) -> str | None:
    if isinstance(shape, CorrectedPrediction):
        return reason_against_frame(validation, shape.gap)
    if isinstance(shape, Prediction):
        return reason_against_prediction(validation, shape)
    return reason_against_shape(photo.shape) or reason_against(validation)


def _shows_no_gloss(photos: Sequence[Photo]) -> bool:
    """With rough normals only highlights can show any, and the prior's guess would be glossy."""
    return all(photo.is_rough and not len(photo.mirrors) for photo in photos)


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
