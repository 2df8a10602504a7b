"""Gauss–Newton on the logarithm of pixels, with heavy-tailed noise whose level is estimated too.

Every fit of a light or a material to photographs is a `Problem` of this loop. Photometric stereo
eliminates each pixel's unknowns from its step, and shares `line_search`. Two other loops keep their
unknowns within bounds: `fitting.marquardt` by holding some fixed, and the light of
`scene.insertion` by non-negative least squares.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from geoscale._types import Floats

#: Student's degrees of freedom: few enough that shadows and interreflections are outliers.
_FREEDOMS = 3.0
#: No step changes a parameter, which is a logarithm or in standard deviations, by more than this.
_LONGEST_STEP = 3.0
#: A step that lowers the cost by less than this for each observation is the last.
_CONVERGED = 3e-4
#: The shares of a step that are tried in turn.
_STEP_LENGTHS = 1.0, 0.5, 0.25, 0.1, 0.03


class Observed(NamedTuple):
    """Single values, of any channel."""

    values: Floats
    floors: Floats  #: added before the logarithm is taken, since dark pixels are mostly noise
    clipped: Floats
    weights: Floats

    def errors(self, predicted: Floats) -> Floats:
        """A clipped value is a lower bound, so exceeding it is no error."""
        errors = np.log((predicted + self.floors) / (self.values + self.floors))
        return np.where((errors > 0) & (self.clipped > 0), 0.0, errors)

    def channel(self, number: int) -> "Observed":
        """One of the three that `observed_of` joined."""
        return Observed(*(part.reshape(3, -1)[number] for part in self))

    def noise(self, predicted: Floats) -> float:
        """The standard deviation that the median error implies."""
        return 1.483 * float(np.median(np.abs(self.errors(predicted))[self.clipped < 1]))

    def cost(self, predicted: Floats, noise: float) -> float:
        squares = (self.errors(predicted) / noise) ** 2
        return float(self.weights @ np.log1p(squares / _FREEDOMS)) * (_FREEDOMS + 1) / 2


class Problem(NamedTuple):
    """Functions of the parameters."""

    predict: Callable[[Floats], Floats]
    slopes: Callable[[Floats], Floats]  #: of the prediction
    penalty: Callable[[Floats], float]  #: −ln prior
    #: Adds the penalty's gradient and curvature to those of the data.
    regularise: Callable[[Floats, Floats, Floats], None]


def gauss_newton(
    problem: Problem, observed: Observed, start: Floats, steps: int, least_noise: float
) -> Floats:
    """The most probable parameters. `least_noise` stands for the errors of the model itself."""
    best, predicted = start, problem.predict(start)
    for _ in range(steps):
        errors = observed.errors(predicted)
        noise = float(np.hypot(observed.noise(predicted), least_noise))
        roots = np.sqrt(
            observed.weights * (errors != 0) * (_FREEDOMS + 1) / (_FREEDOMS * noise**2 + errors**2)
        )
        jacobian = problem.slopes(best)
        jacobian *= (roots / (predicted + observed.floors)).astype(jacobian.dtype)[:, None]
        gradient = (roots * errors).astype(jacobian.dtype) @ jacobian
        curvature = jacobian.T @ jacobian
        problem.regularise(best, gradient, curvature)
        curvature.flat[:: len(best) + 1] += 1e-4 * curvature.diagonal() + 1e-3
        step = cho_solve(cho_factor(curvature.T, overwrite_a=True, check_finite=False), -gradient)
        cost = observed.cost(predicted, noise) + problem.penalty(best)
        step = step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        trial = partial(_cost_at, problem, observed, noise)
        best, predicted, gain = line_search(trial, best, predicted, cost, step, _STEP_LENGTHS)
        if not gain > _CONVERGED * observed.weights.sum():
            break
    return best


def _cost_at(problem: Problem, observed: Observed, noise: float, x: Floats) -> tuple[Floats, float]:
    predicted = problem.predict(x)
    return predicted, observed.cost(predicted, noise) + problem.penalty(x)


def line_search(
    evaluate: Callable[[Floats], tuple[Floats, float]],
    start: Floats,
    values: Floats,
    cost: float,
    step: Floats,
    lengths: tuple[float, ...],
) -> tuple[Floats, Floats, float]:
    """The parameters after the first step that lowers the cost, their values and the gain.

    `evaluate` gives the values and the cost of some parameters. If no step gains, none is taken.
    """
    for length in lengths:
        tried = start + length * step
        found, new_cost = evaluate(tried)
        if new_cost < cost:
            return tried, found, cost - new_cost
    return start, values, 0.0


def observed_of(values: Floats, clipped: Floats, weights: Floats, dark: float) -> Observed:
    """From values (n, channels), a channel at a time. `dark` is a share of each channel's mean."""
    floors = dark * np.maximum(values.mean(axis=0), 0.02 * values.mean()) + 1e-30
    parts = (
        values,
        np.broadcast_to(floors, values.shape),
        clipped,
        np.broadcast_to(weights[:, None], values.shape),
    )
    return Observed(*(part.T.ravel() for part in parts))


def as_ratios(problem: Problem, observed: Observed) -> tuple[Problem, Observed]:
    """The problem of each even observation over the next, in which a factor they share cancels."""

    def ratios(values: Floats) -> Floats:
        return (values + observed.floors)[::2] / (values + observed.floors)[1::2]

    def slopes(x: Floats) -> Floats:
        values = problem.predict(x)
        relative = problem.slopes(x) / (values + observed.floors)[:, None]
        return (relative[::2] - relative[1::2]) * ratios(values)[:, None]

    weights = observed.weights[::2] * (observed.clipped[::2] + observed.clipped[1::2] == 0)
    paired = Observed(ratios(observed.values), 0 * weights, 0 * weights, weights)
    return problem._replace(predict=lambda x: ratios(problem.predict(x)), slopes=slopes), paired
