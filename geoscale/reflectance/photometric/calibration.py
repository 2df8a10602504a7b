"""Finding what a capture was like: its material, its lamps, the room's light and the tone curve."""

import numpy as np

from geoscale._images import image_of, nearest_in
from geoscale._types import Booleans, Floats, Integers, Progress
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.photometric import pixels
from geoscale.reflectance.photometric.adjustment import (
    MATERIAL,
    SURROUNDINGS,
    Adjusted,
    adjust,
    started,
)
from geoscale.reflectance.photometric.model import NORMAL
from geoscale.reflectance.photometric.stack import Observations, Stack
from geoscale.reflectance.photometric.uncalibrated import initial_lamps
from geoscale.reflectance.photometric.unknowns import Unknown, Unknowns
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.surface.integration import integrate

#: What the pixels share is fitted to about this many values.
_SAMPLED_VALUES = 12_000
#: The fewest pixels that those come from.
_FEWEST_SAMPLED = 300
#: The fewest photographs that tell near lamps, room light or a bad photograph from the shape.
_FEWEST_PHOTOGRAPHS = 6
#: Lamps wait for so many steps, or they would make up for a material that is still far off.
_MATERIAL_FIRST = 3
#: From this nearness on, the surface's depth changes where the lamps are seen.
_NEAR = 0.1
#: That depth is found on a grid of at most this many pixels.
_MOST_COARSE = 2500
#: A tone curve must lower the cost of a value by this many nats. What the model leaves out of
#: DiLiGenT's linear photographs is worth less.
_DECISIVE = 0.15
#: A photograph is bad if its median error is this many times that of the lamps around it.
_BAD = 4.0
#: It must also exceed this share of the pixels' brightness.
_LEAST_BAD = 0.08
#: The number of those lamps.
_AROUND = 5
#: A photograph with less than this share of the exposure of every one of those had no lamp.
_UNLIT = 0.03
#: The most photographs that are left out, as a share of them all.
_MOST_BAD = 0.2


def calibrate(
    stack: Stack, given: list[PointLights] | None, prior: Prior, progress: Progress
) -> tuple[Adjusted, Integers]:
    """The fit, and the photographs that the stack keeps."""
    sample = stack.sample(max(_SAMPLED_VALUES // len(stack), _FEWEST_SAMPLED))
    kept = np.flatnonzero(stack.exposures > 0)
    stack.keep(stack.exposures > 0)
    while True:
        lamps = None if given is None else [given[number] for number in kept]
        fit, groups = _first_fit(stack, lamps, sample, prior, progress)
        is_bad = _bad_photographs(fit, stack.at(sample))
        if not is_bad.any() or kept[-1] + 1 - len(kept) > _MOST_BAD * len(kept):
            break
        stack.keep(~is_bad)
        kept = kept[~is_bad]
    if fit.capture.nearness > _NEAR:
        progress("fitting near lamps")
        stack.depths = _depths(stack, fit)
        fit = adjust(fit, stack.at(sample), groups, 4)
    if stack.is_encoded and "room" in groups:
        progress("fitting the tone curve")
        fit = _with_curve(fit, stack.at(sample), groups)
    return fit, kept


def _first_fit(
    stack: Stack,
    lamps: list[PointLights] | None,
    sample: Integers,
    prior: Prior,
    progress: Progress,
) -> tuple[Adjusted, list[str]]:
    """For a flat object and a linear camera; and the groups of unknowns that were free."""
    seen = stack.at(sample)
    unknown: Unknown = "nothing"
    if lamps is None:
        progress("finding the lamps")
        lamps = initial_lamps(stack, seen, prior)
        unknown = "all"
    elif np.ptp(np.vstack([each.intensities for each in lamps])) == 0:
        unknown = "intensities"
    progress("fitting the material and the light")
    has_surroundings = unknown != "all" and len(stack) >= _FEWEST_PHOTOGRAPHS
    groups = [*MATERIAL, "lamps", *SURROUNDINGS * has_surroundings]
    if unknown == "all" and len(stack) >= _FEWEST_PHOTOGRAPHS:
        groups.append("nearness")
    fit = started(Unknowns(lamps, stack.exposures, prior, unknown), seen, has_surroundings)
    fit = adjust(fit, seen, MATERIAL, _MATERIAL_FIRST)
    return adjust(fit, seen, groups, 15), groups


def _bad_photographs(fit: Adjusted, seen: Observations) -> Booleans:
    """Low lamps and glare are explained less well, so each is compared with its neighbours."""
    exposures = fit.unknowns.exposures
    if len(exposures) <= _FEWEST_PHOTOGRAPHS:
        return np.zeros(len(exposures), bool)
    directions = np.array([each.directions[0] for each in fit.capture.lamps])
    around = np.argsort(-directions @ directions.T, axis=1)[:, 1 : 1 + _AROUND]
    errors = np.median(fit.errors(seen), axis=0)
    usual = np.maximum(np.median(errors[around], axis=1), np.median(errors))
    is_bad = errors > np.maximum(_BAD * usual, _LEAST_BAD)
    is_bad |= exposures < _UNLIT * exposures[around].min(axis=1)
    return is_bad & (is_bad.mean() <= _MOST_BAD)


def _depths(stack: Stack, fit: Adjusted) -> tuple[Floats, int]:
    """The surface's depth in pixels on a sparser grid, and the grid's step."""
    coarse, mask, step = stack.grid(_MOST_COARSE)
    states = pixels.solved_from_scratch(*fit.problem(stack.at(coarse)), fit.noise)[0]
    points = integrate(image_of(mask, states[:, NORMAL]), mask, None)[0]
    return step * points[..., 2][nearest_in(mask)], step


def _with_curve(fit: Adjusted, seen: Observations, groups: list[str]) -> Adjusted:
    """The fit with a tone curve, if that is decisively better."""
    curved = adjust(fit, seen, [*groups, "curve"], 4)
    gain = fit.cost(seen, curved.noise) - curved.cost(seen, curved.noise)
    if gain < _DECISIVE * len(fit.unknowns.lamps):
        return fit
    return adjust(curved, seen, [*groups, "curve"], 6)
