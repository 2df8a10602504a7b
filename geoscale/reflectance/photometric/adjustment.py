"""The material, and whatever is unknown of the lamps, fitted together with a sample of pixels.

Each pixel's own unknowns are eliminated by the Schur complement, as the points are in a bundle
adjustment. Alternating instead would take hundreds of rounds, since a wider highlight and a tilt of
every normal nearly make up for each other.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.inverse.gauss_newton import line_search
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.photometric import model as pixel
from geoscale.reflectance.photometric.model import ShadingModel, model_of
from geoscale.reflectance.photometric.stack import Observations
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.tables import ACROSS, ALONG, albedos_of, split_table

#: The leading components of the prior that a few lamps can tell apart.
_COMPONENTS = 10
#: A highlight's profile is seen better than the prior knows it, so it is also free to rise or fall
#: about each of these entries along θh.
_KNOTS = np.array([0, 8, 12, 16, 20, 24, 28, ACROSS])
#: (knots, entries) how far each entry of a table follows each of those.
_PROFILES = np.array(
    [np.interp(np.arange(ACROSS), _KNOTS, one).repeat(ALONG) for one in np.eye(len(_KNOTS))[:-1]]
)
#: The unknowns of the material's shape.
_SHAPE = _COMPONENTS + len(_PROFILES)
#: Pixels share their errors, so the sample counts as this many of them against the priors.
_INDEPENDENT = 75
#: The standard deviation of the prior on ln specular colour.
_COLOR = 10.0
#: The same for a lamp's ln intensity.
_GAIN = 0.3
#: The same for a lamp's turn, in radians.
_TURN = 0.2
#: The width of the robust cost, in median errors.
_WIDTH = 2.0
#: The least median error, relative to brightness.
_LEAST_ERROR = 0.01
#: No step changes a parameter by more than this.
_LONGEST_STEP = 0.7
#: The step of the finite differences.
_DIFFERENCE = 1e-4
#: Lamps wait for so many steps, or they would make up for a material that is still far off.
_MATERIAL_FIRST = 4
#: A step that lowers a pixel's cost by less than this, in nats, is the last.
_CONVERGED = 2e-3
#: The shares of a step that are tried in turn.
_STEP_LENGTHS = 2.0, 1.0, 0.3


class Adjusted(NamedTuple):
    lamps: list[PointLights]
    diffuse: Floats  #: (entries,) of albedo 1
    specular: Floats  #: (3, entries)
    states: Floats  #: (n, 8) of the sample
    noise: float  #: the width of the robust cost, relative to a pixel's brightness

    @property
    def model(self) -> ShadingModel:
        return model_of(self.lamps, self.diffuse, self.specular)


def adjust(
    seen: Observations, lamps: Sequence[PointLights], prior: Prior, free: int, steps: int = 15
) -> Adjusted:
    """`free` is 0 for known lamps, 1 if their intensities are unknown, and 3 if all is."""
    shared = _SHAPE + 3
    brightness = pixel.brightness_of(seen)[:, None, None]
    deviations = [1.0] * _SHAPE + [_COLOR] * 3 + [_GAIN, _TURN, _TURN][:free] * len(lamps)
    precisions = len(brightness) / _INDEPENDENT / np.square(deviations)

    def unpacked(x: Floats) -> tuple[list[PointLights], Floats, Floats]:
        coordinates = np.pad(x[:_COMPONENTS], (0, len(prior.components) - _COMPONENTS))
        diffuse, specular = split_table(prior.table(coordinates))
        specular *= np.exp(x[_COMPONENTS:_SHAPE] @ _PROFILES)
        changes = x[shared:].reshape(len(lamps), free)
        moved = [_moved(lamp, change) for lamp, change in zip(lamps, changes, strict=True)]
        return moved, diffuse / albedos_of(diffuse), np.exp(x[_SHAPE:shared, None]) * specular

    def errors_of(model: ShadingModel, states: Floats) -> tuple[Floats, Floats]:
        values, slopes = pixel.linearised(model, states)
        errors = np.nan_to_num(values - seen.values)
        return np.where(seen.clipped & (errors > 0), 0, errors) / brightness, slopes

    def step_from(x: Floats, states: Floats, noise: float, held: bool) -> Floats:
        errors, local = errors_of(model_of(*unpacked(x)), states)
        values = pixel.linearised(model_of(*unpacked(x)), states)[0]
        squares = np.square(errors).mean(axis=2, keepdims=True)
        roots = np.sqrt(4 / 3 / (noise**2 + squares)) * (errors != 0)
        roots *= (seen.values.sum(axis=2) > pixel.SHADOW * values.sum(axis=2))[..., None]
        slopes = np.zeros((*errors.shape, len(x)), np.float32)
        for column in range(shared + free):
            # A lamp changes only its own photograph, so all lamps are nudged at once.
            columns = np.arange(column, len(x), free) if column >= shared else column
            nudged = x.copy()
            nudged[columns] += _DIFFERENCE
            change = pixel.linearised(model_of(*unpacked(nudged)), states)[0] - values
            change *= roots / brightness / _DIFFERENCE
            slopes[:, np.arange(len(lamps)), :, columns] = change.swapaxes(0, 1)
        local *= (roots / brightness)[..., None]
        curvature, gradient = _reduced(local, slopes, roots * errors, states)
        curvature += np.diag(precisions + 1e-3 * curvature.diagonal())
        curvature += np.diag(1e12 * held * (np.arange(len(x)) >= shared))
        step = -np.linalg.solve(curvature, gradient + precisions * (x - start))
        return step / max(1.0, np.abs(step).max() / _LONGEST_STEP)

    def solved_at(states: Floats, noise: float, x: Floats) -> tuple[Floats, float]:
        found, costs = pixel.solved(model_of(*unpacked(x)), seen, noise, states)
        return found, costs.sum() + precisions @ (x - start) ** 2 / 2

    start: Floats = np.zeros(len(deviations))
    x = start
    states = pixel.initial_states(model_of(*unpacked(x)), seen)
    start[_SHAPE:shared] = np.log(0.5 * np.median(states[:, pixel.ALBEDO].mean(1)) + 1e-12)
    for number in range(steps):
        held = bool(free) and number < _MATERIAL_FIRST
        model = model_of(*unpacked(x))
        typical = np.sqrt(np.median(np.square(errors_of(model, states)[0]).mean(axis=2)))
        noise = _WIDTH * max(float(typical), _LEAST_ERROR)
        states, costs = pixel.solved(
            model, seen, noise, states, pixel.at_highlight(model, seen, states)
        )
        cost = costs.sum() + precisions @ (x - start) ** 2 / 2
        step = step_from(x, states, noise, held)
        trial = partial(solved_at, states, noise)
        x, states, gain = line_search(trial, x, states, cost, step, _STEP_LENGTHS)
        if gain < _CONVERGED * len(states) and not held:
            break
    return Adjusted(*unpacked(x), states, noise)


def _moved(lamps: PointLights, change: Floats) -> PointLights:
    """Brighter by exp(change[0]), and turned sideways by the rest."""
    gain, *turn = np.pad(change, (0, 3 - len(change)))
    return PointLights(lamps.directions + np.array([*turn, 0]), lamps.intensities * np.exp(gain))


def _reduced(
    local: Floats, shared: Floats, errors: Floats, states: Floats
) -> tuple[Floats, Floats]:
    """The curvature and gradient by the shared unknowns, when each pixel's own follow them."""
    count, size = len(errors), shared.shape[-1]
    local, shared = local.reshape(count, -1, 7), shared.reshape(count, -1, size)
    errors = errors.reshape(count, -1, 1)
    # An unknown that is held at its bound of zero does not follow.
    held = (states[:, 1:] == 0) & (np.arange(7) >= 2)
    own = local.mT @ local + (pixel.PRECISIONS + 1e-3 + 1e9 * held)[:, None] * np.eye(7)
    pulls = (local.mT @ errors)[..., 0] + pixel.PRECISIONS * (states[:, 1:] - pixel.EXPECTED)
    coupling = local.mT @ shared
    following = np.linalg.solve(own, coupling).reshape(-1, size)
    flat = shared.reshape(-1, size).astype(float)
    curvature = flat.T @ flat - coupling.reshape(-1, size).T @ following
    return curvature, flat.T @ errors.ravel() - following.T @ pulls.ravel()
