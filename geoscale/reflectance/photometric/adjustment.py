"""The material, and whatever is unknown of the light, fitted together with a sample of pixels.

Each pixel's own unknowns are eliminated by the Schur complement, as the points are in a bundle
adjustment. Alternating instead would take hundreds of rounds, since a wider highlight and a tilt of
every normal nearly make up for each other.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.reflectance.inverse.gauss_newton import line_search
from geoscale.reflectance.photometric import pixels
from geoscale.reflectance.photometric.model import (
    ALBEDO,
    Capture,
    ShadingModel,
    linearised,
    predicted,
)
from geoscale.reflectance.photometric.stack import GREY, Observations
from geoscale.reflectance.photometric.unknowns import MOST_ROOM, Unknowns

#: Pixels share their errors, so the sample counts as this many of them against the priors.
_INDEPENDENT = 75
#: The standard deviation of the mean normal's x and y. A camera is aimed at its object.
_TILT = 0.03
#: The width of the robust cost, in median errors.
_WIDTH = 2.0
#: The least median error, relative to brightness.
_LEAST_ERROR = 0.01
#: No step changes a parameter by more than this.
_LONGEST_STEP = 0.7
#: The step of the finite differences.
_DIFFERENCE = 1e-3
#: A step that lowers a pixel's cost by less than this, in nats, is the last.
_CONVERGED = 2e-3
#: The shares of a step that are tried in turn.
_STEP_LENGTHS = 2.0, 1.0, 0.3, 0.1
#: A low lamp still reaches the sides that face it, as if its cosine were this.
_LEAST_SHADING = 0.2
#: The groups of unknowns that make up the material.
MATERIAL = "material", "profile", "gloss"
#: Those of near lamps and of the room's light.
SURROUNDINGS = "nearness", "room", "room color", "room direction"


class Adjusted(NamedTuple):
    """A fit of the shared unknowns to a sample of pixels."""

    unknowns: Unknowns
    x: Floats
    states: Floats  #: (n, 8) of the sample
    noise: float = _WIDTH * _LEAST_ERROR  #: the width of the robust cost, relative to brightness
    uncertainty: float = 0.0  #: the mean turn of the normals that x leaves open, in radians

    @property
    def capture(self) -> Capture:
        return self.unknowns.capture(self.x)

    def problem(self, seen: Observations) -> tuple[ShadingModel, Observations]:
        """The model, and the observations with the tone curve undone."""
        capture, exposures = self.capture, self.unknowns.exposures
        return capture.model(exposures), capture.curve.undone(seen, exposures)

    def errors(self, seen: Observations) -> Floats:
        """(n, photographs) the RMS over the channels, relative to each pixel's brightness."""
        model, seen = self.problem(seen)
        errors = _errors(predicted(model, self.states, seen.places), seen)
        return np.sqrt(np.square(errors) @ GREY)

    def cost(self, seen: Observations, noise: float) -> float:
        """That of a pixel, in nats."""
        return float(pixels.solved(*self.problem(seen), noise, self.states)[1].mean())


def started(unknowns: Unknowns, seen: Observations, has_room: bool) -> Adjusted:
    """As for a matte object that faces the camera, so that exposures tell of the light."""
    x = np.zeros(unknowns.size)
    shadings = np.array(
        [
            np.maximum(-each.directions[:, 2], _LEAST_SHADING) @ each.intensities.mean(axis=1)
            for each in unknowns.lamps
        ]
    )
    share = _room_share(shadings, unknowns.exposures, seen) if has_room else 0.0
    x[unknowns.groups["room"]] = share
    if unknowns.unknown == "intensities":
        direct = np.maximum(unknowns.exposures / unknowns.exposures.mean() - share, 0.01)
        logs = np.log(direct / shadings)
        x[unknowns.gains] = logs - logs.mean()
    states = pixels.matte_states(unknowns.capture(x).model(unknowns.exposures), seen)
    x[unknowns.groups["gloss"]] = np.log(0.5 * np.median(states[:, ALBEDO].mean(axis=1)) + 1e-12)
    return Adjusted(unknowns, x, states)


def _room_share(shadings: Floats, exposures: Floats, seen: Observations) -> float:
    """The light that would be left at a shading of zero, but no more than the shadows show."""
    if np.ptp(shadings) < _LEAST_SHADING * shadings.mean():
        return 0.0
    left = np.polyfit(shadings, exposures / exposures.mean(), 1)[1]
    grey = seen.grey * exposures
    darkest = np.quantile(grey.min(axis=1) / (grey.mean(axis=1) + 1e-30), 0.05)
    return float(np.clip(min(left, darkest), 0, MOST_ROOM))


def adjust(fit: Adjusted, seen: Observations, groups: Collection[str], steps: int) -> Adjusted:
    """Go on from a fit, with only some groups of unknowns free."""
    unknowns = fit.unknowns
    free = np.sort(np.concatenate([unknowns.groups[name] for name in groups]))
    weight = len(seen.values) / _INDEPENDENT
    tilt_precision = weight / _TILT**2 * (unknowns.unknown == "intensities" and "lamps" in groups)
    centre = np.zeros(unknowns.size)
    centre[unknowns.groups["gloss"]] = fit.x[unknowns.groups["gloss"]]

    def penalty(x: Floats, states: Floats, precisions: Floats) -> float:
        tilt = states[:, :2].mean(axis=0)
        return float(precisions @ (x - centre) ** 2 + tilt_precision * tilt @ tilt) / 2

    def solved_at(fit: Adjusted, precisions: Floats, x: Floats) -> tuple[Floats, float]:
        states, costs = pixels.solved(*fit._replace(x=x).problem(seen), fit.noise, fit.states)
        return states, costs.sum() + penalty(x, states, precisions)

    for _ in range(steps):
        noise = _WIDTH * max(float(np.median(fit.errors(seen))), _LEAST_ERROR)
        model, undone = fit.problem(seen)
        mirroring = pixels.at_highlight(model, undone, fit.states)
        states, costs = pixels.solved(model, undone, noise, fit.states, mirroring)
        fit = fit._replace(states=states, noise=noise)
        precisions = weight * unknowns.precisions(fit.x)
        curvature, gradient, turns = _reduced(fit, seen, free)
        tilting = turns[:, :2].mean(axis=0)
        curvature += np.diag(precisions[free] + 1e-5 * curvature.diagonal())
        curvature += tilt_precision * tilting.T @ tilting
        gradient += (precisions * (fit.x - centre))[free]
        gradient += tilt_precision * states[:, :2].mean(axis=0) @ tilting
        covariance = np.linalg.inv(curvature)
        step = np.zeros(unknowns.size)
        step[free] = -covariance @ gradient
        at_bound = np.isin(free, unknowns.positive) & (fit.x[free] <= 0) & (step[free] < 0)
        step[free] = -np.linalg.solve(curvature + np.diag(1e15 * at_bound), gradient)
        step /= max(1.0, np.abs(step).max() / _LONGEST_STEP)
        cost = costs.sum() + penalty(fit.x, states, precisions)
        trial = partial(solved_at, fit, precisions)
        x, states, gain = line_search(trial, fit.x, states, cost, step, _STEP_LENGTHS)
        x[unknowns.positive] = np.maximum(x[unknowns.positive], 0)
        variances = weight * np.sum((turns @ covariance) * turns, axis=(1, 2))
        fit = Adjusted(unknowns, x, states, noise, float(np.median(np.abs(variances)) ** 0.5))
        if gain < _CONVERGED * len(states):
            break
    return fit


def _errors(values: Floats, seen: Observations) -> Floats:
    """Relative to brightness. A missing value has none, nor has a clipped one that is exceeded."""
    errors = (values - seen.values) / seen.brightness[..., None]
    errors[np.isnan(errors) | (seen.clipped & (errors > 0))] = 0
    return errors


def _shared_slopes(fit: Adjusted, seen: Observations, free: Integers, roots: Floats) -> Floats:
    """(n, photographs, 3, free) the derivatives of the weighted errors, by finite differences."""

    def errors_at(x: Floats) -> Floats:
        model, undone = fit._replace(x=x).problem(seen)
        errors = predicted(model, fit.states, seen.places) - undone.values
        return errors / undone.brightness[..., None]

    unknowns = fit.unknowns
    errors = errors_at(fit.x)
    slopes = np.zeros((len(free), *errors.shape), np.float32)
    for place, column in enumerate(free[free < unknowns.shared + unknowns.each]):
        # A lamp changes only its own photograph, so all lamps are nudged at once.
        is_own = column >= unknowns.shared
        nudged = fit.x.copy()
        nudged[np.arange(column, len(nudged), unknowns.each) if is_own else column] += _DIFFERENCE
        change = np.where(roots > 0, (errors_at(nudged) - errors) * roots / _DIFFERENCE, 0)
        if is_own:
            photos = np.arange(errors.shape[1])
            slopes[place + unknowns.each * photos, :, photos] = change.swapaxes(0, 1)
        else:
            slopes[place] = change
    return np.moveaxis(slopes, 0, -1)


def _reduced(fit: Adjusted, seen: Observations, free: Integers) -> tuple[Floats, Floats, Floats]:
    """The curvature and gradient by the free unknowns, when each pixel's own follow them.

    Also the derivatives (n, 3, free) of the normals as they follow.
    """
    states, count, size = fit.states, len(fit.states), len(free)
    model, undone = fit.problem(seen)
    values, slopes, tangents = linearised(model, states, seen.places)
    errors = _errors(values, undone)
    roots = np.sqrt(4 / 3 / (fit.noise**2 + np.square(errors) @ GREY))[..., None] * (errors != 0)
    roots *= (undone.grey > pixels.SHADOW * (values @ GREY))[..., None]
    slopes *= (roots / undone.brightness[..., None])[..., None]
    local = np.concatenate([slopes[..., :2], slopes[..., 2:3] * np.eye(3), slopes[..., 3:]], -1)
    local = local.reshape(count, -1, 7)
    flat = _shared_slopes(fit, seen, free, roots).reshape(-1, size).astype(float)
    errors = (roots * errors).reshape(count, -1, 1)
    # An unknown that is held at its bound of zero does not follow.
    held = (states[:, 1:] == 0) & (np.arange(7) >= 2)
    own = local.mT @ local + (pixels.PRECISIONS + 1e-3 + 1e9 * held)[:, None] * np.eye(7)
    pulls = (local.mT @ errors)[..., 0] + pixels.PRECISIONS * (states[:, 1:] - pixels.EXPECTED)
    coupling = local.mT @ flat.reshape(count, -1, size)
    following = np.linalg.inv(own) @ coupling
    curvature = flat.T @ flat - coupling.reshape(-1, size).T @ following.reshape(-1, size)
    gradient = flat.T @ errors.ravel() - pulls.ravel() @ following.reshape(-1, size)
    return curvature, gradient, -tangents.mT @ following[:, :2]
