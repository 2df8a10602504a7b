"""Parting a picture's brightness into paint and shading, where the shading is roughly known.

    minimise Σ w (Δa − g)² + Σ u (a − r)² + Σ t (a − ā)²

a is ln albedo, and r what is left of ln brightness without the known shading. As in Land's
Retinex, a step between neighbours is paint, g, if it is sharp or goes with a step of hue. Gradual
errors of the known shading, and the shadows that it lacks, then stay out of the paint. ā is the
mean of the pixels anywhere that have nearly the same colour, since an object has few paints.
"""

from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu

from geoscale._images import neighbour_pairs, smoothed_within
from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.key_light import brightness_of, hues_of
from geoscale.reflectance.rendering.height_field import differences

#: The pixels over which steps of brightness are regressed on those of hue.
_WINDOW = 3.0
#: Steps of hue below this explain little there.
_LEAST_HUE_STEP = 0.02
#: The weight of a step itself in that regression, against its window's.
_OWN = 0.2
#: A step of hue above this is wholly paint.
_HUE_STEP = 0.15
#: So is one of ln brightness above this, where the normals are measured and do not turn.
_STEP = 0.25
#: The same where they are only roughly known.
_ROUGH_STEP = 0.4
#: That grows by this much for each radian by which they do turn.
_BY_TURN = 2.0
#: A step's weight w is halved if the hue changes by this.
_UNSURE_HUE = 0.02
#: It is also halved if this much of the step is not explained by hue.
_UNSURE_STEP = 0.08
#: The sum of u over the picture, for measured normals.
_KNOWN = 16.0
#: The same for rough ones.
_ROUGHLY_KNOWN = 8.0
#: The sum of t.
_FEW_PAINTS = 80.0
#: Paints are alike within this of hue.
_LIKE_HUE = 0.1
#: They are alike within this of ln albedo, for measured normals.
_LIKE_ALBEDO = 0.4
#: The same for rough ones.
_ROUGHLY_LIKE_ALBEDO = 0.7
#: The pixels from which ā is taken.
_SAMPLES = 200
#: The rounds in which ā is found anew.
_ROUNDS = 5


def shading_of(
    mask: Booleans, values: Floats, normals: Floats, known: Floats, *, is_rough: bool
) -> Floats:
    """(n,) ln shading, for pixels (n, 3) without highlights; `known` is a first guess of it."""
    logs, hues, count = brightness_of(values), hues_of(values), len(values)
    first, second = neighbour_pairs(mask)
    rests, steps = logs - known, differences(first, second, count)
    hue_steps, rest_steps = steps @ hues, steps @ rests
    by_hue = _explained_by_hue(mask, abs(steps), hue_steps, rest_steps)
    hue_squares, left = np.square(hue_steps).sum(axis=1), rest_steps - by_hue
    turns = np.linalg.norm(steps @ normals, axis=1)
    least = np.hypot(_ROUGH_STEP if is_rough else _STEP, _BY_TURN * turns)
    sharpness = hue_squares / _HUE_STEP**2 + np.minimum(left**2, (steps @ logs) ** 2) / least**2
    paint_steps = by_hue + left * sharpness**2 / (1 + sharpness**2)

    weights = 1 / (1 + hue_squares / _UNSURE_HUE**2 + left**2 / _UNSURE_STEP**2)
    # Shading is least known where it is dim, and where the picture is dark.
    is_bright = np.exp(np.minimum(known - known.mean(), 0) + np.minimum(logs, 0) / 2)
    to_rest = (_ROUGHLY_KNOWN if is_rough else _KNOWN) / count * is_bright
    system = steps.T @ diags_array(weights) @ steps + diags_array(to_rest)
    wanted = steps.T @ (weights * paint_steps) + to_rest * rests
    albedos = factorised(system).solve(wanted)
    to_mean = np.full(count, _FEW_PAINTS / count)
    solver = factorised(system + diags_array(to_mean))
    alike = _ROUGHLY_LIKE_ALBEDO if is_rough else _LIKE_ALBEDO
    for _ in range(_ROUNDS):
        means = _means_of_like(np.column_stack([hues / _LIKE_HUE, albedos / alike]), albedos)
        albedos = solver.solve(wanted + to_mean * means)
    return logs - albedos


def factorised(system: Any) -> Any:
    """A sparse, positive definite matrix, ready to `.solve`."""
    return splu(system.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})


def _explained_by_hue(mask: Booleans, ends: Any, hue_steps: Floats, steps: Floats) -> Floats:
    """By a ridge regression round each step. `ends` is the matrix of each step's two pixels."""
    x, y = hue_steps.T
    own = np.column_stack([x * x, x * y, y * y, x * steps, y * steps])
    around = ends @ smoothed_within(mask, ends.T @ own / 4, _WINDOW) / 2
    xx, xy, yy, xs, ys = (around + _OWN * own).T
    xx, yy = xx + _LEAST_HUE_STEP**2, yy + _LEAST_HUE_STEP**2
    return ((yy * xs - xy * ys) * x + (xx * ys - xy * xs) * y) / (xx * yy - xy * xy)


def _means_of_like(places: Floats, values: Floats) -> Floats:
    """A step of mean shift. A pixel that is like no other keeps its value."""
    few = np.random.default_rng(0).permutation(len(values))[:_SAMPLES]
    places = (places - places.mean(axis=0)).astype(np.float32)
    squares = np.square(places).sum(axis=1)
    likeness = np.exp(np.maximum(2 * places @ places[few].T - squares[:, None] - squares[few], -30))
    return (likeness @ values[few].astype(np.float32) + values / 2) / (likeness.sum(axis=1) + 1 / 2)
