"""Normals, albedo and a material from photographs of one view under several lamps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from geoscale._images import image_of, nearest_in, numbered
from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers, Progress
from geoscale.errors import InputError
from geoscale.reflectance.inverse.prior import Prior, shipped_prior
from geoscale.reflectance.photometric import model as pixel
from geoscale.reflectance.photometric.adjustment import Adjusted, adjust
from geoscale.reflectance.photometric.result import PhotometricStereo
from geoscale.reflectance.photometric.stack import Observations, Stack
from geoscale.reflectance.photometric.uncalibrated import find_lamps
from geoscale.reflectance.photometric.verdict import held_out_error, reason_against
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.tables import ALBEDO, albedos_of
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: The material and the lamps are fitted to about this many values.
_SAMPLED_VALUES = 20_000
#: The fewest pixels that those come from.
_FEWEST_SAMPLED = 300
#: The surface is examined on a grid of at most this many pixels.
_MOST_COARSE = 15_000
#: A value under this share of its pixel's brightness is in shadow.
_DARK = 0.2
#: Values are solved this many at a time.
_BATCH = 1_000_000
#: Lamps whose directions spread less than this out of one plane leave the normals open.
_LEAST_SPREAD = 0.01
#: The depths of relief that are tried for unknown lamps, relative to that of most even albedo.
_DEPTHS = 1.0, 0.55, 0.75, 1.35
#: Another depth than the first wins only if it lowers a pixel's cost by this many nats.
_DECISIVE = 0.1


def photometric_stereo(
    photos: Sequence[ArrayLike],
    lamps: Sequence[PointLights] | PointLights | None = None,
    mask: ArrayLike | None = None,
    *,
    prior: Prior | None = None,
    progress: Progress = lambda step: None,
) -> PhotometricStereo:
    """Find each pixel's normal and albedo, and the material, from one view under several lamps.

    Parameters
    ----------
    photos : list of (rows, cols, 3)
        Three or more from a fixed camera. uint8 is sRGB; uint16 and floats are linear.
    lamps : a PointLights for each photograph, optional
        Or one PointLights with a lamp for each. If all intensities are equal they are taken as a
        first guess. Without lamps, each photograph is taken to have one, which is found.
    mask : (rows, cols), optional
        False where pixels are to be ignored. By default, those that are hardly ever lit.
    prior : Prior, optional
        Another than the one that was learned from MERL's materials.
    progress : callable, optional

    Examples
    --------
    >>> from geoscale import reflectance
    >>> ball, paint = NormalMap.sphere(48), reflectance.material("red-plastic")
    >>> turns = np.arange(8) * np.pi / 4
    >>> lamps = [PointLights([np.cos(turn), np.sin(turn), -1.5]) for turn in turns]
    >>> found = photometric_stereo([reflectance.render(ball, paint, each) for each in lamps], lamps)
    >>> cosines = np.sum(found.normal_map.normals * ball.normals, axis=2)[ball.mask]
    >>> bool(found), bool(np.median(cosines) > np.cos(np.radians(2))), found.albedo.shape
    (True, True, (48, 48, 3))
    """
    stack, prior = Stack(photos, mask), prior or shipped_prior()
    exposures = stack.exposures
    seen = stack.at(stack.sample(max(_SAMPLED_VALUES // len(stack), _FEWEST_SAMPLED)))
    coarse, coarse_mask = _coarse(stack.mask)
    with threadpool_limits(1, "blas"):
        if lamps is None:
            progress("finding the lamps")
            first, unknowns = _initial_lamps(stack, coarse, coarse_mask, seen, prior), 3
        else:
            given = _checked(lamps, len(stack))
            first = [each.scaled(1 / own) for each, own in zip(given, exposures, strict=True)]
            unknowns = int(np.ptp(np.vstack([each.intensities for each in given])) == 0)
        progress("fitting the material")
        adjusted = adjust(seen, first, prior, unknowns)
    progress("solving the pixels")
    states, confidence = _solved(stack, adjusted)
    normals = image_of(stack.mask, states[:, pixel.NORMAL])
    found = [each.scaled(own) for each, own in zip(adjusted.lamps, exposures, strict=True)]
    gain = _gain(states, adjusted, found, None if lamps is None else given)
    states[:, pixel.ALBEDO] *= gain
    error = held_out_error(adjusted, seen)
    small = image_of(coarse_mask, normals.reshape(-1, 3)[coarse])
    return PhotometricStereo(
        NormalMap(normals, "opencv", stack.mask, image_of(stack.mask, confidence)),
        [each.scaled(1 / gain) for each in found],
        error,
        reason_against(error, small, coarse_mask),
        stack,
        states,
        adjusted.diffuse,
        gain * adjusted.specular,
    )


def _checked(lamps: Sequence[PointLights] | PointLights, count: int) -> list[PointLights]:
    if isinstance(lamps, PointLights):
        lamps = list(map(PointLights, lamps.directions, lamps.intensities))
    if len(lamps) != count or not all(isinstance(each, PointLights) for each in lamps):
        raise InputError(f"lamps must be a PointLights for each of the {count} photographs")
    vectors = np.array([each.intensities.sum(axis=1) @ each.directions for each in lamps])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(f"the lamp of photograph {lengths.argmin() + 1} gives no light")
    if np.linalg.svd(vectors / lengths, compute_uv=False)[2] < _LEAST_SPREAD * np.sqrt(count):
        raise InputError(
            "the lamps lie in one plane with the object, which leaves the normals open"
        )
    if np.mean(vectors[:, 2] > 0) > 0.5:
        raise InputError(
            "most lamps are behind the object: z points away from the camera, and y down"
        )
    return list(lamps)


def _coarse(mask: Booleans) -> tuple[Integers, Booleans]:
    """The flat indices of the mask's pixels on a sparser grid, and the mask on that grid."""
    step = int(np.ceil(np.sqrt(mask.sum() / _MOST_COARSE)))
    small = mask[::step, ::step]
    return np.ravel_multi_index(tuple(step * np.array(np.nonzero(small))), mask.shape), small


def _initial_lamps(
    stack: Stack, coarse: Integers, mask: Booleans, seen: Observations, prior: Prior
) -> list[PointLights]:
    """Those of a matte object, at the depth of relief that best explains the highlights."""
    vectors = find_lamps(stack.at(coarse).values.mean(axis=2), mask)
    colors = _lamp_colors(seen)
    few = rows_of(seen, slice(max(len(seen.values) // 2, _FEWEST_SAMPLED)))
    tries = []
    for depth in _DEPTHS:
        scaled = vectors * (1, 1, depth)
        powers = np.linalg.norm(scaled, axis=1, keepdims=True)
        tries.append(adjust(few, list(map(PointLights, scaled, powers * colors)), prior, 3, 9))
    noise = min(each.noise for each in tries)
    costs = np.array(
        [pixel.solved(each.model, few, noise, each.states)[1].mean() for each in tries]
    )
    costs[0] -= _DECISIVE
    return tries[costs.argmin()].lamps


def _lamp_colors(seen: Observations) -> Floats:
    """(photographs, 3) against the typical lamp's. Medians leave the highlights out."""
    values = np.nan_to_num(seen.values)
    values += 0.01 * pixel.brightness_of(seen)[:, None, None]
    hues = values / values.mean(axis=2, keepdims=True)
    lit = np.broadcast_to((~_dark(seen) + 1e-6)[..., None], hues.shape)
    ratios = hues / np.quantile(
        hues, 0.5, axis=1, keepdims=True, weights=lit, method="inverted_cdf"
    )
    return np.quantile(ratios, 0.5, axis=0, weights=lit, method="inverted_cdf")


def _solved(stack: Stack, adjusted: Adjusted) -> tuple[Floats, Floats]:
    """Every pixel's state (n, 8), and its confidence (n,): its values' mean robust weight.

    A cast shadow can pass for a surface that is brighter and turned away. So pixels that are ever
    dark are solved again, with the albedo of the nearest that never are as a prior.
    """
    pixels, model, noise = np.flatnonzero(stack.mask), adjusted.model, adjusted.noise
    states = np.empty((len(pixels), 8))
    costs = np.empty(len(pixels))
    darks = np.empty(len(pixels))
    for batch in _batches(np.arange(len(pixels)), len(stack)):
        seen = stack.at(pixels[batch])
        states[batch], costs[batch] = pixel.solved_from_scratch(model, seen, noise)
        darks[batch] = _dark(seen).sum(axis=1)
    unsure = darks > np.quantile(darks, 0.5)
    nearest = nearest_in(image_of(stack.mask, ~unsure))
    around = states[numbered(stack.mask)[nearest][stack.mask]]
    for batch in _batches(np.flatnonzero(unsure), len(stack)):
        seen = stack.at(pixels[batch])
        starts = states[batch], around[batch], around[batch]
        starts[2][:, pixel.NORMAL] = states[batch, pixel.NORMAL] * (0.5, 0.5, 1)
        starts[2][:, pixel.NORMAL] = normalised(starts[2][:, pixel.NORMAL])
        states[batch], costs[batch] = pixel.solved(
            model, seen, noise, *starts, around=around[batch, pixel.ALBEDO]
        )
    ceiling = np.quantile(states[~unsure, pixel.ALBEDO].mean(axis=1), 0.999)
    excess = np.maximum(states[unsure, pixel.ALBEDO].mean(axis=1) / ceiling, 1)
    states[unsure, pixel.ALBEDO] /= excess[:, None]
    return states, np.exp(-costs / (2 * len(stack)))


def _batches(indices: Integers, photos: int) -> list[Integers]:
    size = _BATCH // photos
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def _dark(seen: Observations) -> Booleans:
    """(n, photographs) where a pixel is in an attached or a cast shadow."""
    grey = np.nan_to_num(seen.values).mean(axis=2)
    # A pixel that is seldom lit has a brightness that is itself a shadow's.
    lit = np.maximum(pixel.brightness_of(seen), np.minimum(grey.max(axis=1), 1.0))
    return grey < _DARK * lit[:, None]


def _gain(
    states: Floats, adjusted: Adjusted, found: list[PointLights], given: list[PointLights] | None
) -> float:
    """The factor on the material, and off the lamps, that settles whose the brightness is."""
    typical = np.median(states, axis=0)
    gloss = typical[pixel.STRENGTH] * albedos_of(adjusted.specular)
    albedo = float(np.max(typical[pixel.ALBEDO] + gloss))
    if given is None:
        return ALBEDO / albedo
    ours, theirs = (np.vstack([each.intensities for each in own]) for own in (found, given))
    gain = float(ours.sum() / theirs.sum())
    # Lamps of intensity 1 were not measured, and an albedo above 1 shows that they were brighter.
    return ALBEDO / albedo if (theirs == 1).all() and gain * albedo > 1 else gain
