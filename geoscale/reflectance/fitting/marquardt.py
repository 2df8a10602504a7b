"""Levenberg–Marquardt for one channel of a DSBRDF, on the error of ln(f + 0.001).

The parameters are one vector: for each lobe the coefficients of ln κ, then of ln γ, and if the rows
have azimuthal terms those of q and of w; and last, p.

Unlike `inverse.gauss_newton` it has bounds, and a kernel that sums the normal equations directly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from geoscale._compiled import inner, kernel
from geoscale._types import Floats, Integers
from geoscale.reflectance.materials.lobes import (
    COEFFICIENTS,
    MOST_AZIMUTHAL,
    MOST_LOG_GAMMA,
    MOST_LOG_KAPPA,
    azimuthal_terms,
    log_cosine,
    log_grazing,
    spline_basis,
)
from geoscale.reflectance.materials.measured import DARK, Samples

#: The cost of a unit step between neighbouring coefficients, over that of a unit error everywhere.
#: It settles curves where the samples say nothing, and is too weak to matter elsewhere.
_SMOOTHNESS = 2e-6
#: The cost of p = 1, which a slice at one φd can hardly tell from wider lobes.
_GRAZING_PENALTY = 1e-4
#: The cost of a unit of q or w.
_AZIMUTHAL_PENALTY = 2e-6
#: The cost of a unit by which ln γ leaves another channel's, so that a lobe is one thing in all
#: three.
_CHANNEL_TIE = 4e-6
#: The least ln κ, at which a lobe reflects nothing.
_LEAST_LOG_KAPPA = -14.0
#: The least ln γ, at which a lobe is Lambertian.
_LEAST_LOG_GAMMA = -7.0
#: The least and the greatest p of a fit.
_GRAZING_RANGE = -1.0, 2.0
#: No step changes a parameter by more than this.
_LONGEST_STEP = 1.5


class Rows(NamedTuple):
    """Samples sorted by θd, so that κ and γ are worked out once for each row."""

    starts: Integers  #: (rows + 1,)
    basis: Floats  #: (rows, 6)
    log_cosines: Floats  #: (n,)
    log_grazing: Floats  #: (n,); zeros for the published model
    azimuthal: Floats  #: (2, n) what q and w multiply; (0, n) if lobes have neither
    roots: Floats  #: (n,) of the weights, which sum to 1
    logs: Floats  #: (3, n) ln(value + 0.001)


def rows_from(samples: Samples, weights: Floats, grazing: bool, azimuthal: bool = False) -> Rows:
    order = np.argsort(samples.theta_d, kind="stable")
    angles = samples.theta_h[order], samples.theta_d[order], samples.phi_d[order]
    theta_d, starts = np.unique(angles[1], return_index=True)
    return Rows(
        np.append(starts, len(order)),
        spline_basis(theta_d),
        log_cosine(angles[0]),
        log_grazing(*angles) * grazing,
        np.array(azimuthal_terms(*angles)) if azimuthal else np.empty((0, len(order))),
        np.sqrt(weights[order] / weights.sum()),
        np.ascontiguousarray(np.log(samples.values[order] + DARK).T),
    )


def minimise(
    rows: Rows, channel: int, start: Floats, steps: int, gain: float, lead: Floats | None = None
) -> tuple[Floats, float]:
    """The parameters and their cost, once two steps in a row gain less than the share `gain`."""
    curves = 2 + len(rows.azimuthal)
    penalty, low, high = _limits(len(start), curves)
    ties = _CHANNEL_TIE * (np.arange(len(start)) // COEFFICIENTS % curves == 1) * (lead is not None)
    identity = np.eye(len(start))
    constant = penalty + np.diag(ties)

    def linearised(at: Floats) -> tuple[float, Floats, Floats]:
        cost, gradient, curvature = _normal_equations(rows, channel, at, np.empty(len(rows.roots)))
        offset = at if lead is None else at - lead
        bending, pulling = penalty @ at, ties * offset
        cost += float(at @ bending + offset @ pulling)
        return cost, gradient + bending + pulling, curvature + constant

    best, damping, idle = start.clip(low, high), 1e-2, 0
    cost, gradient, curvature = linearised(best)
    for _ in range(steps):
        held = ((best <= low) & (gradient > 0)) | ((best >= high) & (gradient < 0))
        extra = damping * (curvature.diagonal() + 1e-4) + 1e6 * held
        step = dposv(curvature + identity * extra, -gradient)[1]
        least = np.maximum(best - _LONGEST_STEP, low)
        most = np.minimum(best + _LONGEST_STEP, high)
        tried = np.minimum(np.maximum(best + step, least), most)
        if (found := linearised(tried))[0] < cost:
            idle = idle + 1 if found[0] > (1 - gain) * cost else 0
            best, (cost, gradient, curvature), damping = tried, found, damping / 4
        else:
            damping *= 6
        if idle == 2 or damping > 1e4:
            break
    return best, cost


def errors_of(rows: Rows, channel: int, parameters: Floats) -> Floats:
    """Each sample's weighted error."""
    _normal_equations(rows, channel, parameters, errors := np.empty(len(rows.roots)))
    return errors


@cache
def _limits(count: int, curves: int) -> tuple[Floats, Floats, Floats]:
    """The matrix of the penalty on bending, and the parameters' bounds."""
    steps = np.diff(np.eye(COEFFICIENTS), axis=0)
    penalty = np.zeros((count, count))
    penalty[:-1, :-1] = _SMOOTHNESS * np.kron(np.eye(count // COEFFICIENTS), steps.T @ steps)
    penalty[-1, -1] = _GRAZING_PENALTY
    penalty += np.diag(_AZIMUTHAL_PENALTY * (np.arange(count) // COEFFICIENTS % curves >= 2))
    ranges = (
        (_LEAST_LOG_KAPPA, _LEAST_LOG_GAMMA, -MOST_AZIMUTHAL, -MOST_AZIMUTHAL),
        (MOST_LOG_KAPPA, MOST_LOG_GAMMA, MOST_AZIMUTHAL, MOST_AZIMUTHAL),
    )
    low, high = (
        np.append(np.resize(np.repeat(bounds[:curves], COEFFICIENTS), count - 1), last)
        for bounds, last in zip(ranges, _GRAZING_RANGE, strict=True)
    )
    return penalty, low, high


@kernel
def _normal_equations(
    rows: Rows, channel: int, parameters: Floats, errors: Floats
) -> tuple[float, Floats, Floats]:
    """Σ e², Jᵀe and JᵀJ. Within a row J is by each curve and p; the splines then spread it."""
    count, curves = len(parameters), len(parameters) // COEFFICIENTS
    cost, gradient, curvature = 0.0, np.zeros(count), np.zeros((count, count))
    values, slopes = np.empty(curves), np.empty((curves + 1, np.diff(rows.starts).max()))
    for row in range(len(rows.basis)):
        first = rows.starts[row]
        basis = rows.basis[row]
        own = errors[rows.starts[row] : rows.starts[row + 1]]
        for curve in range(curves):
            value = _dot(basis, parameters[COEFFICIENTS * curve :])
            values[curve] = np.exp(value) if curve % (2 + len(rows.azimuthal)) < 2 else value
        for index in range(len(own)):
            own[index] = _linearise(
                rows, channel, first + index, values, parameters[-1], slopes[:, index]
            )
        cost += _dot(own, own)
        for i in range(curves + 1):
            ours, pull = slopes[i, : len(own)], _dot(own, slopes[i])
            for a in range(COEFFICIENTS if i < curves else 1):
                gradient[COEFFICIENTS * i + a] += pull * (basis[a] if i < curves else 1.0)
            for k in range(i, curves + 1):
                product = _dot(ours, slopes[k])
                for a in range(COEFFICIENTS if i < curves else 1):
                    left = product * (basis[a] if i < curves else 1.0)
                    for b in range(COEFFICIENTS if k < curves else 1):
                        curvature[COEFFICIENTS * i + a, COEFFICIENTS * k + b] += left * (
                            basis[b] if k < curves else 1.0
                        )
    return cost, gradient, curvature  # only the upper triangle is whole, and LAPACK reads no more


@inner
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@inner
def _linearise(
    rows: Rows, channel: int, sample: int, values: Floats, exponent: float, slopes: Floats
) -> float:
    """A sample's weighted error, and its derivatives by each curve's value, and by p."""
    total = 0.0
    for lobe in range(0, len(values), 2 + len(rows.azimuthal)):
        fall = values[lobe + 1] * rows.log_cosines[sample]
        if len(rows.azimuthal):
            fall *= np.exp(values[lobe + 3] * rows.azimuthal[1, sample])
        power = values[lobe] * np.exp(fall) if fall > -20.0 else 0.0
        term = np.exp(power) - 1.0 if power > 1e-2 else power * (1.0 + power * (0.5 + power / 6))
        slopes[lobe], slopes[lobe + 1] = (term + 1.0) * power, (term + 1.0) * power * fall
        if len(rows.azimuthal):
            height = np.exp(values[lobe + 2] * rows.azimuthal[0, sample])
            term *= height
            slopes[lobe], slopes[lobe + 1] = height * slopes[lobe], height * slopes[lobe + 1]
            slopes[lobe + 2] = term * rows.azimuthal[0, sample]
            slopes[lobe + 3] = slopes[lobe + 1] * rows.azimuthal[1, sample]
        total += term
    slopes[len(values)] = total * rows.log_grazing[sample]
    factor = np.exp(exponent * rows.log_grazing[sample])
    scale = rows.roots[sample] * factor / (factor * total + DARK)
    for index in range(len(slopes)):
        slopes[index] *= scale
    return rows.roots[sample] * (np.log(factor * total + DARK) - rows.logs[channel, sample])
