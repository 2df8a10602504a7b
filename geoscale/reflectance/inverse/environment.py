"""The light that makes known materials look as they do."""

from collections.abc import Sequence

import numpy as np

from geoscale._tables import joined
from geoscale._types import Floats, Integers
from geoscale.reflectance.inverse.gauss_newton import Problem, gauss_newton, observed_of
from geoscale.reflectance.inverse.reflectance_map import Pixels
from geoscale.reflectance.inverse.smoothness import cost_of, stiffness_of
from geoscale.reflectance.rendering.lights import Environment
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.reflectance.rendering.tables import by_texel

#: The rows of the light from coarse to fine, and the most steps at each for the first channel.
LEVELS = (8, 15), (16, 12), (32, 5)
#: Added to values before their logarithm is taken, as a share of their mean.
_DARK = 0.02
#: The price of a unit step in ln radiance along one radian, against one of 1,000 observations.
_SMOOTH = 0.5
#: The same for a step in the light's colour, which is always Gaussian.
_SAME_COLOUR = 5.0


def fit_environment(
    regions: Sequence[Pixels],
    tables: Sequence[Floats],
    kind: int,
    least_noise: float,
    levels: int = len(LEVELS),
    views: Floats = VIEW,
) -> Environment:
    """One light for regions of several materials, as ln radiance, which keeps it positive.

    The channel of most contrast is found first. The others start from it, and keep to its pattern.
    A single region may have a view for each pixel.
    """
    pixels = joined(list(regions))
    finest = LEVELS[levels - 1][0]
    transport = np.concatenate(
        [by_texel(r.normals, s, finest, views) for r, s in zip(regions, tables, strict=True)],
        axis=1,
    )
    observed = observed_of(
        pixels.values, pixels.clipped, pixels.weights * 1000 / len(pixels.weights), _DARK
    )
    means = np.maximum(pixels.values.mean(axis=0), 1e-6 * pixels.values.mean())
    levels_of = np.log(means / (transport.sum(axis=(2, 3)).mean(axis=1) + 1e-30))
    logs, order = np.zeros((3, 1, 2)), channel_order(pixels)
    for rows, steps in LEVELS[:levels]:
        logs = logs.repeat(rows // len(logs[0]), axis=1).repeat(rows // len(logs[0]), axis=2)
        colours = logs - logs[order[0]]
        for channel in order:
            matrix = _pooled(transport[channel], finest // rows) * np.float32(
                np.exp(levels_of[channel])
            )
            own = observed.channel(channel)
            if channel == order[0]:
                problem, start = _problem(matrix, rows, kind, _SMOOTH, 0 * logs[0]), logs[channel]
            else:
                problem = _problem(matrix, rows, 0, _SAME_COLOUR, logs[order[0]])
                start = logs[order[0]] + colours[channel]
            logs[channel].flat = gauss_newton(
                problem, own, start.ravel(), steps // (1 if channel == order[0] else 2), least_noise
            )
    return Environment(np.exp(logs.transpose(1, 2, 0) + levels_of))


def channel_order(pixels: Pixels) -> Integers:
    """By contrast, which shows the light best. Nearly black channels come last."""
    means = np.maximum(pixels.values.mean(axis=0), 1e-6 * pixels.values.mean())
    contrasts = np.log(pixels.values / means + _DARK).std(axis=0)
    return np.argsort(-contrasts * (means > 0.05 * means.max()))


def color_problem(transport: Floats, pattern: Floats) -> Problem:
    """That of a channel's ln radiance near another's, for a transport (n, rows, 2 rows)."""
    matrix = transport.reshape(len(transport), -1)
    return _problem(matrix, transport.shape[1], 0, _SAME_COLOUR, pattern)


def light_problem(transport: Floats, kind: int) -> Problem:
    """That of one channel's ln radiance, for its transport (n, rows, 2 rows)."""
    matrix = transport.reshape(len(transport), -1)
    return _problem(matrix, transport.shape[1], kind, _SMOOTH, np.zeros(matrix.shape[1]))


def _pooled(transport: Floats, by: int) -> Floats:
    parts = [transport[:, i::by, j::by] for i in range(by) for j in range(by)]
    return sum(parts[1:], parts[0]).reshape(len(transport), -1)


def _problem(matrix: Floats, rows: int, kind: int, price: float, pattern: Floats) -> Problem:
    """Pixels are matrix · exp(x), and the steps of x − pattern between neighbours have a price."""
    first, second, lengths, distances = _neighbours(rows)
    prices = price * lengths / (1.0 if kind else distances * 5)

    def steps(x: Floats) -> Floats:
        return (x - pattern.ravel())[first] - (x - pattern.ravel())[second]

    def regularise(x: Floats, gradient: Floats, curvature: Floats) -> None:
        springs = prices * stiffness_of(kind, steps(x) ** 2)
        for ours, theirs, sign in ((first, second, 1), (second, first, -1)):
            gradient += sign * np.bincount(ours, springs * steps(x), len(x))
            curvature.flat[:: len(x) + 1] += np.bincount(ours, springs, len(x))
            curvature[ours, theirs] -= springs

    return Problem(
        lambda x: matrix @ np.exp(x).astype(np.float32),
        lambda x: matrix * np.exp(x).astype(np.float32),
        lambda x: float(prices @ cost_of(kind, steps(x) ** 2)),
        regularise,
    )


def _neighbours(rows: int) -> tuple[Integers, Integers, Floats, Floats]:
    """Pairs of texels, with the length of their border and the distance between them."""
    index = np.arange(2 * rows * rows).reshape(rows, -1)
    pitch = np.pi / rows
    middles, edges = (
        np.sin(pitch * each).repeat(2 * rows)
        for each in (np.arange(rows) + 0.5, np.arange(1, rows))
    )
    return (
        np.append(index, index[:-1]),
        np.append(np.roll(index, 1, axis=1), index[1:]),
        pitch * np.append(np.ones(middles.shape), edges),
        pitch * np.append(middles, np.ones(edges.shape)),
    )
