"""How well a material and a light predict the pixels that they were not fitted to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geoscale._images import (
    image_of,
    neighbour_pairs,
    numbered,
    smoothed_within,
)
from geoscale._types import Booleans, Floats, Integers
from geoscale.normals.prediction import Prediction, confidence_of
from geoscale.reflectance.inverse.integrability import handedness
from geoscale.reflectance.inverse.key_light import hues_of, quadratic_terms
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.surface.normal_map import NormalMap

#: The object is cut into about so many squares each way, and one in four is held out.
_SQUARES = 11
#: Pictures are compared at so many pixels across.
_ACROSS = 72
#: The most of those pixels that a step spans.
_STEP = 3
#: They are smoothed by so many of those, so that noise counts for little.
_BLUR = 0.8
#: The span of a step for rough normals, as a share of the object's width.
_ROUGH_STEP = 0.1
#: The share over which those pictures are smoothed.
_ROUGH_BLUR = 0.02
#: Added to pictures before their logarithm is taken, as a share of their mean.
_DARK = 0.15
#: The least agreement. Of the cases that `benchmarks.reflectance.trust` makes with seed 0, those
#: with the right shape have 0.70 or more, and the others 0.55 or less unless they pass for a mirror
#: ball.
_LEAST_AGREEMENT = 0.6
#: Shading is detailed if its steps are above this, in ln brightness.
_DETAILED = 0.05
#: So is that of a painted object if more than this share is not matte. Blotches on a ball, whose
#: colours pass for paint and whose brightness for a reflection, have about 1.
_MOSTLY_REFLECTED = 0.5
#: The least alignment of detailed shading. Agreement is not enough, since a ball that mirrors a
#: suitable light matches any smooth picture.
_LEAST_ALIGNMENT = 0.15
#: A step of hue above this, in ln colour, is an edge of paint.
_HUE_STEP = 0.02
#: The same along the longer steps of rough normals.
_ROUGH_HUE_STEP = 0.05
#: A depth frame fits its photograph if the normals that are predicted from that lie within this
#: many radians of its own, broadly.
_MOST_GAP = np.radians(30)
#: Then an even light, with which nothing can agree, will do if the typical step errs by less than
#: this in ln brightness.
_MOST_STEP_ERROR = 0.15
#: Below this `handedness`, normals are mirrored. Objects that curve both ways have over 0.3.
_MIRRORED = -0.25


class Validation(NamedTuple):
    """In ln brightness, so that a highlight counts for no more than a shade.

    A step is the difference between two nearby pixels, in which paint mostly cancels.
    """

    error: float  #: the median error of a held-out pixel
    step_error: float  #: the typical error of a step between two
    step: float  #: the typical size of the predicted step
    agreement: float  #: the correlation of the steps with their predictions
    alignment: float  #: how far the picture changes the way that the normals do: 0 by chance
    reflected: float  #: on a painted object, the share of the steps that no matte surface gives


def reason_against(validation: Validation) -> str | None:
    if validation.agreement < _LEAST_AGREEMENT:
        return (
            "the shading does not follow the shape: at pixels left out of the fit they agree by "
            f"{max(validation.agreement, 0):.0%}, and {_LEAST_AGREEMENT:.0%} is needed; check "
            "that the normals and the mask match the photograph, and that the light is not even"
        )
    is_detailed = validation.step > _DETAILED or validation.reflected > _MOSTLY_REFLECTED
    if is_detailed and validation.alignment < _LEAST_ALIGNMENT:
        return (
            "the picture's detail does not bend with the shape as a reflection would; check that "
            "the normals and the mask match the photograph"
        )
    return None


def reason_against_prediction(validation: Validation, shape: Prediction) -> str | None:
    """For normals that were predicted, as they were before the shading refined them."""
    spread = np.sqrt(shape.normals[shape.mask].var(axis=0).sum())
    if confidence_of(spread) > np.median(shape.confidence[shape.mask]):
        return (
            "the object looks flat: its predicted normals vary by less than their own error, so "
            "shading cannot be told from paint; give a scan, or photographs under several lamps"
        )
    if validation.agreement < _LEAST_AGREEMENT:
        return (
            "the photograph does not show the object's shape well enough: at pixels left out of "
            f"the fit, shading and shape agree by {max(validation.agreement, 0):.0%}, and "
            f"{_LEAST_AGREEMENT:.0%} is needed; photograph it lit from one side, or give a scan"
        )
    return None


def reason_against_frame(validation: Validation, gap: float) -> str | None:
    """For a depth camera's normals, which lie `gap` radians from those that were predicted."""
    if gap > _MOST_GAP:
        return (
            f"the depth frame's normals are {np.degrees(gap):.0f}° from those that the photograph "
            "shows; check that the two match pixel for pixel, and that the object is opaque"
        )
    if validation.agreement < _LEAST_AGREEMENT and validation.step_error > _MOST_STEP_ERROR:
        return (
            "the shading does not follow the shape: a depth camera's normals are too rough for a "
            "metal or for fine print; photograph the object lit from one side"
        )
    return None


def reason_against_shape(shape: NormalMap) -> str | None:
    """Mirrored normals explain the picture as well as true ones, under a mirrored light."""
    if handedness(shape) < _MIRRORED:
        return (
            "the normals are those of a surface only with x or y negated; check their convention, "
            "such as opengl against directx"
        )
    return None


def fitted_mask(photo: Photo) -> Booleans:
    """(rows, cols) false in the squares that are held out."""
    side = max(np.sqrt(len(photo.pixels.weights)) / _SQUARES, 2.0)
    rows, cols = (np.arange(size) // side % 2 == 0 for size in photo.used.shape)
    return rows[:, None] | cols


def validation_of(
    photo: Photo, predict: Callable[[Integers], Floats], *, is_painted: bool = False
) -> Validation:
    """`predict` gives the radiance (n, 3) of some used pixels, by their places among those.

    On a painted object, steps between pixels of unlike hues count for little. Rough normals lack
    detail, so their steps are long ones, with at least one end in a held-out square.
    """
    coarse, step = photo.coarse(_ACROSS)
    held, width = ~fitted_mask(photo)[::step, ::step] & coarse.used, np.sqrt(coarse.used.sum())
    if photo.is_rough:
        compared, blur, span = coarse.used, _ROUGH_BLUR * width, _ROUGH_STEP * width
    else:
        compared, blur, span = held, _BLUR, min(_STEP, width / 24)
    pixels, is_held = coarse.within(compared).pixels, held[compared]
    predicted = predict(numbered(photo.used)[::step, ::step][compared])
    predicted = np.where(pixels.clipped, np.minimum(predicted, pixels.values), predicted)
    floor = _DARK * coarse.pixels.values.mean()
    first, second = neighbour_pairs(compared, max(round(span), 1))
    weights = pixels.weights[first] * pixels.weights[second] * (is_held[first] | is_held[second])
    pictures = pixels.values, predicted
    if is_painted:
        hues = smoothed_within(compared, hues_of(pixels.values), blur)
        tolerated = _ROUGH_HUE_STEP if photo.is_rough else _HUE_STEP
        weights = weights / (1 + np.square((hues[first] - hues[second]) / tolerated).sum(axis=1))
        pictures = pixels.values.mean(axis=1, keepdims=True), predicted.mean(axis=1, keepdims=True)
    seen, predicted = (
        smoothed_within(compared, np.log(np.maximum(each, 0) + floor), blur) for each in pictures
    )
    errors, detail = seen - predicted, _beyond_matte(pixels.normals, predicted)
    typical_step = _typical(predicted[first] - predicted[second], weights)
    return Validation(
        float(np.median(np.abs(errors[is_held]).mean(axis=1))),
        _typical(errors[first] - errors[second], weights),
        typical_step,
        _correlation(seen[first] - seen[second], predicted[first] - predicted[second], weights),
        _alignment(coarse, floor),
        is_painted * _typical(detail[first] - detail[second], weights) / (typical_step + 1e-300),
    )


def _beyond_matte(normals: Floats, logs: Floats) -> Floats:
    """What a quadratic in the normal leaves of ln brightness. Any matte shading is about one."""
    terms, values = quadratic_terms(normals), np.exp(logs)
    greys = values.mean(axis=1, keepdims=True)
    matte = terms @ np.linalg.lstsq(terms / greys, values / greys)[0]
    return logs - np.log(np.maximum(matte, values.min()))


def _typical(steps: Floats, weights: Floats) -> float:
    """A mean of roots, squared, on which the few large steps at edges of paint have little hold."""
    roots = np.sqrt(np.abs(steps).mean(axis=1))
    return float((roots @ weights / (weights.sum() + 1e-300)) ** 2)


def _correlation(first: Floats, second: Floats, weights: Floats) -> float:
    """Of the signed roots, for the same reason."""
    ours, theirs = (np.sign(x) * np.sqrt(np.abs(x) * weights[:, None]) for x in (first, second))
    return float(np.sum(ours * theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-300))


def _alignment(photo: Photo, floor: float) -> float:
    """Under any light a picture changes fastest, on average, along the reflected ray's turn.

    This is the mean of cos 2α, for the angle α between the two,
    over the pixels at which the ray turns much faster one way than the other.
    """
    normals = photo.pixels.normals
    rays = image_of(photo.used, 2 * normals[:, 2:] * -normals + (0, 0, 1))
    logs = image_of(photo.used, np.log(photo.pixels.values + floor))
    used = photo.used
    inside = used[1:, 1:] & used[1:, :-1] & used[:-1, 1:] & used[:-1, :-1]

    def orientations(image: Floats) -> Floats:
        """The structure tensor's doubled angle as a complex number, of length 1 at rank 1."""
        falling, rising = image[1:, 1:] - image[:-1, :-1], image[1:, :-1] - image[:-1, 1:]
        gradients = (falling + 1j * rising)[inside]
        return (gradients**2).sum(axis=1) / ((np.abs(gradients) ** 2).sum(axis=1) + 1e-12)

    ours, theirs = orientations(logs), orientations(rays)
    weights = np.abs(theirs) ** 2
    return float(
        np.sum(weights * (ours * theirs.conj()).real) / (weights @ np.abs(theirs) + 1e-300)
    )
