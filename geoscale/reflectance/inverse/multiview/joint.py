"""One material and one light from several views.

A highlight moves with the view and shading does not, so the views tell the two apart as no single
picture can. Light and material are moved together, since each nearly makes up for the other.
"""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.reflectance.inverse.environment import fit_environment, light_problem
from geoscale.reflectance.inverse.gauss_newton import Problem, gauss_newton, observed_of
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.inverse.reflectance_map import Pixels
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.tables import by_entry, by_texel

#: The rows of the light while it is fitted with the material.
_ROWS = 16
#: How often the picture is linearised in the material.
_ROUNDS = 2
#: The most Gauss–Newton steps in each round.
_STEPS = 5
#: How far the material may be from the networks' guess, in standard deviations of all materials.
_SPREAD = 0.4
#: How far the exposures may differ, in their logarithm.
_EXPOSURE = 1.0
#: The bins count as this many independent observations.
_OBSERVATIONS = 1000
#: How far the model is from each, relatively.
MODEL_ERROR = 0.03
#: Added to values before their logarithm is taken, as a share of their mean.
_DARK = 0.02
#: The number of the L1 prior among those of `smoothness`.
L1 = 1


class Bins(NamedTuple):
    """Pixels of all views, in the light's axes."""

    pixels: Pixels
    views: Floats  #: (n, 3) towards the camera
    photos: Integers  #: (n,) the photograph that each is from


class Joint(NamedTuple):
    table: Floats  #: (3, entries)
    light: Environment
    gains: Floats  #: (photographs, 3) each one's exposure


def light_of(bins: Bins, table: Floats, gains: Floats, levels: int) -> Environment:
    pixels = bins.pixels._replace(values=bins.pixels.values / gains[bins.photos])
    return fit_environment([pixels], [table], L1, MODEL_ERROR, levels, bins.views)


def fit_jointly(
    bins: Bins, guess: Floats, gains: Floats, light: Environment, prior: Prior
) -> Joint:
    """From the networks' coordinates (3, k), and a first light."""
    pixels, coordinates, log_gains = bins.pixels, guess.copy(), np.log(gains)
    weights = pixels.weights * _OBSERVATIONS / pixels.weights.sum()
    observed = observed_of(pixels.values, pixels.clipped, weights, _DARK)
    light = light.resized(_ROWS)
    for _ in range(_ROUNDS):
        table = prior.table(coordinates)
        logs = np.log(light.texels + 1e-30)
        of_light = by_texel(pixels.normals, table, _ROWS, bins.views)
        of_table = by_entry(pixels.normals, light, bins.views)
        for channel in range(3):
            # The picture is taken to be a product of what the light and the material each change.
            shown = of_table[channel] @ table[channel] + 1e-30
            by_material = of_table[channel] @ (table[channel] * prior.components).T / shown[:, None]
            linear = np.hstack([by_material, np.eye(len(gains))[bins.photos]], dtype=np.float32)
            start = np.append(np.zeros(guess.shape[1]), log_gains[:, channel])
            centre = np.append(guess[channel] - coordinates[channel], np.zeros(len(gains)))
            deviations = np.repeat([_SPREAD, _EXPOSURE], [guess.shape[1], len(gains)])
            problem = _with_factors(
                light_problem(of_light[channel], L1), linear, centre, deviations
            )
            own = observed.channel(channel)
            found = gauss_newton(
                problem, own, np.append(logs[..., channel], start), _STEPS, MODEL_ERROR
            )
            texels, changes, log_gains[:, channel] = np.split(found, [-len(start), -len(gains)])
            logs[..., channel] = texels.reshape(light.shape)
            coordinates[channel] += changes
        light = Environment(np.exp(logs + log_gains[0]))
        log_gains -= log_gains[0].copy()
    return Joint(prior.table(coordinates), light, np.exp(log_gains))


def _with_factors(problem: Problem, linear: Floats, centre: Floats, deviations: Floats) -> Problem:
    """With further unknowns y under a normal prior, which multiply pixels by exp(linear · y)."""
    count = len(centre)

    def predict(x: Floats) -> Floats:
        return problem.predict(x[:-count]) * np.exp(linear @ x[-count:])

    def slopes(x: Floats) -> Floats:
        ours = problem.slopes(x[:-count]) * np.exp(linear @ x[-count:]).astype(np.float32)[:, None]
        return np.hstack([ours, linear * predict(x)[:, None]], dtype=np.float32)

    def penalty(x: Floats) -> float:
        return problem.penalty(x[:-count]) + np.square((x[-count:] - centre) / deviations).sum() / 2

    def regularise(x: Floats, gradient: Floats, curvature: Floats) -> None:
        problem.regularise(x[:-count], gradient[:-count], curvature[:-count, :-count])
        gradient[-count:] += (x[-count:] - centre) / deviations**2
        curvature[-count:, -count:] += np.diag(deviations**-2)

    return Problem(predict, slopes, penalty, regularise)
