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
from geoscale.reflectance.inverse.integrability import handedness
from geoscale.reflectance.inverse.reflectance_map import Photo
from geoscale.surface.normal_map import NormalMap

#: The object is cut into about so many squares each way, and one in four is held out.
_SQUARES = 11
#: Pictures are compared at so many pixels across.
_ACROSS = 72
#: The most of those pixels that a step spans.
_STEP = 3
#: Added to pictures before their logarithm is taken, as a share of their mean.
_DARK = 0.15
#: The least agreement. Of the cases that `benchmarks.reflectance.trust` makes with seed 0, those
#: with the right shape have 0.70 or more, and the others 0.55 or less unless they pass for a mirror
#: ball.
_LEAST_AGREEMENT = 0.6
#: Shading is detailed if its steps are above this, in ln brightness.
_DETAILED = 0.05
#: The least alignment of detailed shading. Agreement is not enough, since a ball that mirrors a
#: suitable light matches any smooth picture.
_LEAST_ALIGNMENT = 0.15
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


def reason_against(validation: Validation) -> str | None:
    if validation.agreement < _LEAST_AGREEMENT:
        return (
            "the shading does not follow the shape: at pixels left out of the fit they agree by "
            f"{max(validation.agreement, 0):.0%}, and {_LEAST_AGREEMENT:.0%} is needed; check "
            "that the normals and the mask match the photograph, and that the light is not even"
        )
    if validation.step > _DETAILED and validation.alignment < _LEAST_ALIGNMENT:
        return (
            "the picture's detail does not bend with the shape as a reflection would; check that "
            "the normals and the mask match the photograph"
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


def validation_of(photo: Photo, predict: Callable[[Integers], Floats]) -> Validation:
    """`predict` gives the radiance (n, 3) of some used pixels, by their places among those."""
    coarse, step = photo.coarse(_ACROSS)
    held = ~fitted_mask(photo)[::step, ::step] & coarse.used
    pixels = coarse.within(held).pixels
    predicted = predict(numbered(photo.used)[::step, ::step][held])
    predicted = np.where(pixels.clipped, np.minimum(predicted, pixels.values), predicted)
    floor = _DARK * coarse.pixels.values.mean()
    seen, predicted = (_logs(each, held, floor) for each in (pixels.values, predicted))
    first, second = neighbour_pairs(
        held, min(_STEP, max(round(np.sqrt(coarse.used.sum()) / 24), 1))
    )
    errors, weights = seen - predicted, pixels.weights[first] * pixels.weights[second]
    return Validation(
        float(np.median(np.abs(errors).mean(axis=1))),
        _typical(errors[first] - errors[second], weights),
        _typical(predicted[first] - predicted[second], weights),
        _correlation(seen[first] - seen[second], predicted[first] - predicted[second], weights),
        _alignment(coarse, floor),
    )


def _logs(values: Floats, mask: Booleans, floor: float) -> Floats:
    """Smoothed within the mask, so that noise counts for little."""
    return smoothed_within(mask, np.log(np.maximum(values, 0) + floor), 0.8)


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
