"""A dielectric's colour, from Shafer's dichromatic model: a coloured body under a colourless gloss.

The ratio of shading to highlights is then the body's colour, whatever the light's. Each channel's
ratio is fitted together with its light, which keeps near the pattern of the clearest channel's.
"""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.inverse.environment import channel_order, color_problem
from geoscale.reflectance.inverse.gauss_newton import Problem, gauss_newton, observed_of
from geoscale.reflectance.inverse.prior import Estimate
from geoscale.reflectance.inverse.reflectance_map import Pixels
from geoscale.reflectance.rendering.lights import Environment, PointLights
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.reflectance.rendering.tables import albedos_of, by_texel, split_table, transport_of

#: The gloss is what rises above the value at this θh. Wider lobes come from inside the body.
_GLOSS = np.radians(23)
#: How far a channel's ln body colour may be from the networks' guess.
_SPREAD = 1.0
#: The network's least ln odds of a glossy dielectric. No metal that it had not seen reached this.
_LEAST_ODDS = 1.5
#: The least share of a channel's albedo that such a dielectric's gloss must have.
_LEAST_GLOSS = 0.015
#: A gloss is clear if it has this share of a channel's albedo.
_CLEAR_GLOSS = 0.1
#: Whatever the odds, a clear gloss whose share differs between channels by this factor is not of
#: the body's colour, as a metal's is.
_TWO_COLORS = 1.6
#: The most Gauss–Newton steps.
_STEPS = 8
#: How far the model is from a picture, relatively.
_MODEL_ERROR = 0.02
#: Added to values before their logarithm is taken, as a share of their mean.
_DARK = 0.02


class Colors(NamedTuple):
    table: Floats  #: (3, entries) of the material
    light: Floats  #: (3,) the light's mean colour


def gloss_shares(table: Floats) -> Floats:
    """(3,) of each channel's albedo."""
    return albedos_of(split_table(table, _GLOSS)[1]) / albedos_of(table)


def shows_light_color(guess: Estimate, table: Floats) -> bool:
    """Whether the object is a dielectric, with enough gloss in some channel."""
    shares = gloss_shares(table)
    two_colors = shares.max() > _TWO_COLORS * shares.min() and shares.max() > _CLEAR_GLOSS
    return bool(two_colors or (guess.tint_odds > _LEAST_ODDS and shares.max() > _LEAST_GLOSS))


def dichromatic(
    pixels: Pixels, table: Floats, light: Environment, tint: Floats, views: Floats = VIEW
) -> Colors:
    """`table` and `light` explain the pixels in other colours, and `tint` is a first guess."""
    lead = channel_order(pixels)[0]
    means = pixels.values.mean(axis=0) + 1e-30
    body, gloss = split_table(table[lead], _GLOSS)
    rows = light.shape[0]
    of_body, of_gloss, _ = by_texel(pixels.normals, np.array([body, gloss, gloss]), rows, views)
    pattern = np.log(light.texels[..., lead] + 1e-30).ravel()
    weights = pixels.weights * 1000 / len(pixels.weights)
    observed = observed_of(pixels.values, pixels.clipped, weights, _DARK)
    found = np.empty((3, len(pattern) + 1))
    for channel in range(3):
        lighter = np.log(tint[channel] / tint[lead])
        guess = max(np.log(means[channel] / means[lead]) - lighter, -8.0)
        problem = _problem(color_problem(of_body, pattern), color_problem(of_gloss, pattern), guess)
        own = observed.channel(channel)
        found[channel] = gauss_newton(
            problem, own, np.append(pattern + lighter, guess), _STEPS, _MODEL_ERROR
        )
    lights = Environment(np.exp(found[:, :-1].T).reshape(light.texels.shape))
    return Colors(np.exp(found[:, -1:]) * body + gloss, lights.mean())


def under_lamps(pixels: Pixels, table: Floats, lamps: PointLights) -> Colors | None:
    """Each channel is then a sum of the same two pictures, and the gloss has the lamps' colour."""
    lead = channel_order(pixels)[0]
    parts = transport_of(pixels.normals, lamps)[lead] @ np.array(split_table(table[lead], _GLOSS)).T
    roots = np.sqrt(pixels.weights * (pixels.clipped.max(axis=1) == 0))[:, None]
    gloss = np.linalg.lstsq(parts * roots, pixels.values * roots)[0][1]
    return Colors(table, gloss) if (gloss > 0).all() else None


def _problem(body: Problem, gloss: Problem, guess: float) -> Problem:
    """The unknowns are the light's, and last the logarithm of a factor on the body."""

    def predict(x: Floats) -> Floats:
        return body.predict(x[:-1] + x[-1]) + gloss.predict(x[:-1])

    def slopes(x: Floats) -> Floats:
        of_body = body.slopes(x[:-1] + x[-1])
        return np.column_stack([of_body + gloss.slopes(x[:-1]), of_body.sum(axis=1)])

    def penalty(x: Floats) -> float:
        return body.penalty(x[:-1]) + ((x[-1] - guess) / _SPREAD) ** 2 / 2

    def regularise(x: Floats, gradient: Floats, curvature: Floats) -> None:
        body.regularise(x[:-1], gradient[:-1], curvature[:-1, :-1])
        gradient[-1] += (x[-1] - guess) / _SPREAD**2
        curvature[-1, -1] += _SPREAD**-2

    return Problem(predict, slopes, penalty, regularise)
