"""A photograph as highlights, paint and shading, before its material and light are known."""

from typing import NamedTuple, cast

import numpy as np

from geoscale._images import image_of, neighbour_pairs
from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats
from geoscale.normals.prediction import expected_errors
from geoscale.reflectance.inverse.highlights import Highlights, find_highlights
from geoscale.reflectance.inverse.key_light import (
    DARK,
    KeyLight,
    fit_key_light,
    hues_of,
    quadratic_terms,
)
from geoscale.reflectance.inverse.reduction import Reduction
from geoscale.reflectance.inverse.refinement import refined
from geoscale.reflectance.inverse.reflectance_map import Photo, Pixels
from geoscale.reflectance.inverse.retinex import shading_of
from geoscale.reflectance.inverse.statistics import CHROMA
from geoscale.reflectance.inverse.verdict import fitted_mask
from geoscale.reflectance.rendering.pictures import facing
from geoscale.surface.transforms import normalised

#: Paint and normals are solved for on at most so many pixels across.
_ACROSS = 150
#: A light's hue changes by less than this, in ln colour, as a matte surface turns by a radian.
_TINTED = 0.25
#: The share of an object whose paint is no brighter than white.
_BRIGHTEST = 0.995
#: A material keeps this share of its brightest channel in the others, for paint to multiply.
_PALEST = 0.02
#: The price of light from elsewhere than the key lamp, against the errors of all pixels.
_RIDGE = 0.003
#: A pixel that is off by this share of the mean shading is an outlier, such as a cast shadow.
_SHADOW = 0.25


class Separation(NamedTuple):
    key: KeyLight
    highlights: Highlights
    shading: Floats  #: (rows, cols) the picture's brightness, were it matte and in its median paint
    contrast: float  #: the brightest paint over the brightest channel of the median one
    is_used: bool = True  #: false for grey paint, which it would take for shading if gradual


def separate(photo: Photo) -> Separation:
    mask, normals = photo.shape.mask, photo.shape.normals.copy()
    normals[photo.used] = photo.pixels.normals
    small = Reduction(mask, _ACROSS)
    few = normalised(_pooled(small, normals))
    key = fit_key_light(small.mask, _pooled(small, photo.values), few)
    highlights = find_highlights(mask, photo.values, photo.clipped, normals, key)
    shading = shading_in(photo, highlights.body, key.shading(normals))
    body = highlights.body[mask]
    paints = (body + DARK * body.mean(axis=0)) / shading[mask, None]
    usual = np.median(paints, axis=0)
    contrast = np.quantile(paints.max(axis=1), _BRIGHTEST) / usual.max()
    shading = np.maximum(shading * usual.mean() - DARK * body.mean(), 0) * mask
    return Separation(key, highlights, shading, float(contrast))


def shading_in(photo: Photo, body: Floats, known: Floats) -> Floats:
    """(rows, cols) the `known` shading, corrected by a picture without highlights.

    The median correction is none.
    """
    mask = photo.shape.mask
    small, floor = Reduction(mask, _ACROSS), DARK * known[mask].mean() + 1e-300
    logs = np.log(_pooled(small, known[..., None])[:, 0] + floor)
    normals = normalised(_pooled(small, photo.shape.normals))
    found = shading_of(small.mask, _pooled(small, body), normals, logs, is_rough=photo.is_rough)
    factors = np.exp(found - logs - np.median(found - logs))
    shading = np.maximum(known, 0) + floor
    shading[small.box] *= small.enlarged(image_of(small.mask, factors))
    return shading


def without_paint(photo: Photo, separation: Separation) -> Photo:
    """The object in its median paint, with its highlights.

    Rough normals scatter the shading, which would pass for reflections, so there it is smoothed.
    """
    body, shading = separation.highlights.body[photo.used], separation.shading[photo.used, None]
    tints = np.exp(photo.pixels.normals @ _tint_by_normal(photo.used, body, photo.pixels.normals))
    color = np.median((body / tints) / (shading + DARK * body.mean()), axis=0)
    if photo.is_rough:
        weights = photo.pixels.weights * fitted_mask(photo)[photo.used]
        pixels = photo.pixels._replace(weights=weights)
        shading = _smooth_in_normals(pixels, shading[:, 0], separation.key)[:, None]
    color = np.maximum(color, _PALEST * color.max())
    values = shading * tints * color + np.maximum(photo.pixels.values - body, 0)
    return photo._replace(
        values=image_of(photo.used, values),
        pixels=photo.pixels._replace(values=values),
        mirrors=_mirrors(photo, separation.highlights),
    )


def _smooth_in_normals(pixels: Pixels, shading: Floats, key: KeyLight) -> Floats:
    """(n,) as a lamp and a quadratic in the normal give it, which any matte surface follows."""
    terms = np.column_stack([key.shading(pixels.normals), quadratic_terms(pixels.normals)])
    # The ridge leaves to the lamp all that it can explain.
    ridge = np.diag([0.0, *[_RIDGE * pixels.weights.sum()] * 8, 0.0])
    weights = pixels.weights
    for _ in range(4):
        weighted = terms.T * weights
        fitted = terms @ np.linalg.lstsq(weighted @ terms + ridge, weighted @ shading)[0]
        weights = pixels.weights / (1 + ((fitted - shading) / (_SHADOW * shading.mean())) ** 2)
    return np.maximum(fitted, 0)


def _mirrors(photo: Photo, highlights: Highlights) -> Floats:
    """(k, 3) each highlight's normal, times its power."""
    powers = highlights.excess[photo.used, None] * photo.pixels.normals
    sums = sums_by(highlights.cores[photo.used], powers)[1:]
    return sums[sums.any(axis=1)]


def normal_changes(photo: Photo, separation: Separation) -> Floats:
    """(rows, cols, 3) what brings rough normals into line with the shading and the highlights."""
    small = Reduction(photo.shape.mask, _ACROSS)
    planes = np.dstack([cast(Floats, photo.shape.confidence), separation.shading])
    confidence, shading = _pooled(small, planes).T
    numbers = separation.highlights.cores[small.box]
    cores = np.zeros(small.mask.shape, int)
    cores[tuple(np.argwhere(numbers).T // small.step)] = numbers[numbers > 0]
    normals = facing(_pooled(small, photo.shape.normals))
    errors = expected_errors(confidence.clip(0.01, 0.99))
    found = refined(small.mask, normals, errors, shading, separation.key, cores[small.mask])
    changes = np.zeros(photo.values.shape)
    changes[small.box] = small.enlarged(image_of(small.mask, found - normals))
    return changes


def _pooled(small: Reduction, image: Floats) -> Floats:
    return small.pooled(image[small.box])[small.mask]


def _tint_by_normal(mask: Booleans, values: Floats, normals: Floats) -> Floats:
    """(3, 3) from a normal to the ln colour of its light. More than lights give is paint."""
    first, second = neighbour_pairs(mask, 1 + int(np.sqrt(len(values)) / 30))[:, ::3]
    hues = hues_of(values)
    turns, steps = (normals[first] - normals[second])[:, :2], hues[first] - hues[second]
    slopes = np.zeros((2, 2))
    for _ in range(5):
        squares = np.square(turns @ slopes - steps).sum(axis=1)
        weighted = turns.T / (1 + squares / (np.median(squares) + 1e-6))
        slopes = np.linalg.solve(weighted @ turns + 1e-6 * np.eye(2), weighted @ steps)
    slopes /= 1 + (np.linalg.norm(slopes) / _TINTED) ** 4
    return np.vstack([slopes @ CHROMA, np.zeros(3)])
