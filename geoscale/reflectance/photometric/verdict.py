"""How far off the normals are likely to be, and whether that is little enough.

A good fit to the photographs proves little, since wrong lamps and wrong normals can explain them
as well. So four errors are estimated, and added as squares:

- what the lamps, the room and the material leave open, from the curvature of their fit;
- each pixel's own, by the jackknife;
- the tilt that the model's own errors would cause, if they went with the lamps' directions;
- the part of the normals that no surface has.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array, eye_array
from scipy.sparse.linalg import spsolve

from geoscale._images import image_of, neighbour_pairs, numbered
from geoscale._types import Booleans, Floats, Integers
from geoscale.reflectance.inverse.integrability import handedness
from geoscale.reflectance.photometric import pixels
from geoscale.reflectance.photometric.adjustment import Adjusted
from geoscale.reflectance.photometric.model import NORMAL, predicted
from geoscale.reflectance.photometric.stack import GREY, Observations, Stack
from geoscale.reflectance.rendering.height_field import differences
from geoscale.surface.normal_map import NormalMap

#: The most estimated error of the normals, in radians.
_MOST_UNCERTAINTY = np.radians(10)
#: The most median error of a value that was left out, relative to its pixel's brightness.
_MOST_ERROR = 0.2
#: Below this `handedness`, the lamps' axes are mirrored. A flat object has about 0.
_MIRRORED = -0.15
#: Normals are no surface's if they miss it by more than this share of their own spread.
_TWISTED = 0.5
#: A miss of fewer radians than this is no fault, since it is all that a flat painting has.
_FLAT = np.radians(3)
#: The share of the model's error that goes with the lamps' directions. With it the estimates for
#: DiLiGenT's bear and cat are about their true errors.
_SYSTEMATIC = 0.5
#: Photographs are the same if nine pixels in ten vary by less than this share of their brightness.
_SAME = 0.02
#: The surface is examined on a grid of at most this many pixels.
_MOST_COARSE = 6000
#: The pixels that are solved without one photograph each.
_TESTED = 3000


class HeldOut(NamedTuple):
    """Pixels that were each solved afresh without one of the photographs."""

    pixels: Integers  #: (n,) flat indices
    photos: Integers  #: (n,) the one that each did not see
    states: Floats  #: (n, 8)
    #: The median error of the values that were not seen, over their pixels' brightness.
    error: float
    spread: float  #: the jackknife's estimate of a normal's error, in radians


class Judgement(NamedTuple):
    error: float
    uncertainty: float
    reason: str | None


def held_out(fit: Adjusted, stack: Stack) -> HeldOut:
    sample = stack.sample(_TESTED)
    model, seen = fit.problem(stack.at(sample))
    photos = np.arange(len(sample)) % len(stack)
    whole = pixels.solved_from_scratch(model, seen, fit.noise)[0]
    if len(stack) <= 3:
        return HeldOut(sample, photos, whole, np.nan, 0.0)
    left_out = np.arange(len(sample)), photos
    rest = seen._replace(values=seen.values.copy())
    rest.values[left_out] = np.nan
    states = pixels.solved_from_scratch(model, rest, fit.noise)[0]
    errors = (predicted(model, states, seen.places) - seen.values)[left_out]
    errors[seen.clipped[left_out] & (errors > 0)] = 0
    error = np.nanmedian(np.abs(errors) @ GREY / seen.brightness[left_out])
    turns = np.linalg.norm(states[:, NORMAL] - whole[:, NORMAL], axis=1)
    spread = np.sqrt(len(stack) - 1) * np.median(turns)
    return HeldOut(sample, photos, states, float(error), float(spread))


def judge(fit: Adjusted, stack: Stack, tested: HeldOut, states: Floats) -> Judgement:
    normals, mask = _coarse_normals(stack, states)
    twist = _twist(normals, mask)
    directions = np.vstack([each.directions for each in fit.capture.lamps])
    leverage = np.linalg.svd(directions, compute_uv=False)[2] / np.sqrt(len(directions))
    bias = _SYSTEMATIC * np.nan_to_num(tested.error) / leverage
    uncertainty = float(np.linalg.norm([fit.uncertainty, tested.spread, bias, twist]))
    relief = np.median(np.linalg.norm(normals[mask] - normals[mask].mean(axis=0), axis=1))
    is_twisted = twist > max(_TWISTED * relief, _FLAT)
    reason = None
    if _are_the_same(stack.at(tested.pixels), stack.exposures):
        reason = "the photographs are all the same; check that the lamp moved between them"
    elif tested.error > _MOST_ERROR:
        reason = (
            f"a photograph that is left out is predicted only within {tested.error:.0%}; check "
            "that each has its own lamp, and that nothing moved"
        )
    elif handedness(NormalMap(normals, "opencv", mask)) < _MIRRORED or is_twisted:
        reason = (
            "the normals are those of no surface; check the lamps' axes and their order, and that "
            "the mask holds only the object"
        )
    elif uncertainty > _MOST_UNCERTAINTY:
        reason = (
            f"the normals may be {np.degrees(uncertainty):.0f}° off; take more photographs, with "
            "lamps both high and low, and check that each has its own lamp"
        )
    return Judgement(tested.error, uncertainty, reason)


def _are_the_same(seen: Observations, exposures: Floats) -> bool:
    grey = seen.grey * exposures
    changes = grey.std(axis=1) / (seen.brightness[:, 0] * exposures.mean())
    return bool(np.quantile(changes, 0.9) < _SAME)


def _coarse_normals(stack: Stack, states: Floats) -> tuple[Floats, Booleans]:
    """The mean normal of each block of pixels. Single pixels would alias fine relief."""
    step = stack.grid(_MOST_COARSE)[2]
    mask = stack.mask[::step, ::step]
    rows, cols = np.nonzero(stack.mask)
    blocks = numbered(mask)[rows // step, cols // step] + 1
    sums = np.column_stack([np.bincount(blocks, each)[1:] for each in states[:, NORMAL].T])
    return image_of(mask, sums / np.linalg.norm(sums, axis=1, keepdims=True)), mask


def _twist(normals: Floats, mask: Booleans) -> float:
    """The typical angle by which normals miss the surface that fits them best."""
    first, second = neighbour_pairs(mask)
    if not len(first):
        return 0.0
    places = np.argwhere(mask)[:, ::-1]
    between = (normals[mask][first] + normals[mask][second]) / 2
    leans = np.vecdot(between[:, :2], places[second] - places[first])
    steps = diags_array(between[:, 2]) @ differences(first, second, len(places))
    weights = np.ones(len(first))
    for _ in range(4):
        system = steps.T @ diags_array(weights) @ steps + 1e-8 * eye_array(len(places))
        misses = np.abs(steps @ spsolve(system.tocsc(), steps.T @ (weights * leans)) - leans)
        weights = 1 / (1 + np.square(misses / (3 * np.median(misses) + 1e-9)))  # depth jumps
    # Half of an error is that of some surface, and cannot be seen. With the two axes, and the
    # median for a standard deviation, that makes this factor.
    return float(3 * np.median(misses))
