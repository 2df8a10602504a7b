"""Fitting a network whose weights have fixed signs, to any loss of its outputs."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from geoscale._types import Floats, Integers
from geoscale.alignment.verdict.verifier import Network

#: For the outputs of a network: the loss, and its derivative by each.
Loss = Callable[[Floats], tuple[float, Floats]]

_ITERATIONS = 300
#: The penalties on the squares of the input weights, the output weights and the offsets.
_DECAYS = np.array([3.0, 0.2, 0.03])


def fit(
    values: Floats, signs: dict[str, int], loss: Loss, units: int, networks: int, decay: float = 1.0
) -> Network:
    """The mean of several networks, which is one network with all their hidden units.

    A measurement's sign says whether more of it may only raise the output, may only lower it, or
    may do either. `decay` multiplies the usual penalties.
    """
    means, spreads = values.mean(axis=0), values.std(axis=0) + 1e-3
    inputs, ordered = ((values - means) / spreads).astype(np.float32), np.array([*signs.values()])
    fits = [_fit_one(inputs, ordered, loss, units, seed, decay) for seed in range(networks)]
    weights, offsets, outputs, direct, bias = zip(*fits, strict=True)
    stacked = np.vstack(weights), np.concatenate(offsets), np.concatenate(outputs) / networks
    direct, bias = np.mean(direct, axis=0), float(np.mean(bias))
    return Network(list(signs), means, spreads, *stacked, direct, bias)


def linear(weights: dict[str, float], bias: float) -> Network:
    """A network with no hidden unit."""
    count, none = len(weights), np.empty(0)
    standard, direct = (np.zeros(count), np.ones(count)), np.array([*weights.values()], float)
    return Network(list(weights), *standard, np.empty((0, count)), none, none, direct, bias)


def _fit_one(
    inputs: Floats, signs: Integers, loss: Loss, units: int, seed: int, decay: float
) -> list[Floats]:
    """The weights, offsets, outputs, direct weights and bias of one network."""
    count = len(signs)
    sizes = units * count, units, units, count, 1
    decays = decay * np.repeat([_DECAYS[0], _DECAYS[2], _DECAYS[1], _DECAYS[0], 0], sizes)

    def split(parameters: Floats) -> list[Floats]:
        weights, *others = np.split(parameters, np.cumsum(sizes)[:-1])
        return [weights.reshape(units, count), *others]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        weights, offsets, outputs, direct, bias = split(parameters.astype(np.float32))
        hidden = np.tanh(inputs @ weights.T + offsets)
        log_odds = hidden @ outputs + inputs @ direct + bias
        value, slopes = loss(log_odds.astype(float).clip(-60, 60))
        slopes = slopes.astype(np.float32)
        back = (1 - hidden**2) * outputs * slopes[:, None]
        parts = (back.T @ inputs).ravel(), back.sum(axis=0), slopes @ hidden, slopes @ inputs
        gradient = np.r_[*parts, slopes.sum()]
        return value + decays @ parameters**2 / 2, gradient + decays * parameters

    random = np.random.default_rng(seed)
    weights = random.normal(0, 0.2, (units, count))
    weights = np.where(signs == 0, weights, np.abs(weights) * signs / 2)
    start = np.r_[weights.ravel(), random.normal(-1, 1, units), [0.5] * units, [0] * count, -3]
    every_sign = np.r_[np.tile(signs, units), [0] * units, [1] * units, signs, 0]
    bounds = np.c_[np.where(every_sign > 0, 0, -np.inf), np.where(every_sign < 0, 0, np.inf)]
    options = {"maxiter": _ITERATIONS}
    return split(
        minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    )
