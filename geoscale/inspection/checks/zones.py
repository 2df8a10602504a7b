"""The narrowest zones that hold some deviations, by linear programming."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from geoscale._types import Floats

#: A motion of 1 counts if it moves some points by more than this, as an RMS. Rounding leaves the
#: coaxial faces of a model a little apart, and a huge motion must not make use of that.
LEAST_EFFECT = 3e-4
#: The share of the draws within an uncertainty.
_CONFIDENCE = 0.95


class Reading(NamedTuple):
    """What a check measured on one feature, or on one part of it."""

    actual: float
    uncertainty: float  #: at 95 %
    place: Floats  #: where it is worst, on the model
    nominal: float = 0.0
    bonus: float = 0.0  #: by which the zone is widened


def spread_of(errors: Floats) -> float:
    """The uncertainty of a figure from its errors in the draws, of which the first is none."""
    return float(np.quantile(np.abs(errors[1:]), _CONFIDENCE)) if len(errors) > 1 else 0.0


def span_of(columns: Floats) -> Floats:
    """Orthonormal columns with the span of some that have values of about 1 or less."""
    if not columns.size:
        return columns
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, values > LEAST_EFFECT * np.sqrt(len(columns))]


def without(span: Floats, values: Floats) -> Floats:
    """Values (..., n), less their least-squares fit by orthonormal columns (n, k)."""
    return values - values @ span @ span.T


def least_largest(values: Floats, span: Floats) -> Floats:
    """Values (n,), less the mix of orthonormal columns that leaves their largest size least."""
    values = without(span, values)
    scale = np.abs(values).max()
    if not span.size or not scale:
        return values
    amounts = least_excess(
        np.r_[values, -values] / scale, np.r_[span, -span], np.ones(2 * len(span))
    )
    return values if amounts is None else values - scale * span @ amounts


def least_excess(values: Floats, columns: Floats, weights: Floats) -> Floats | None:
    """The x with the least t such that values − columns · x ≤ weights · t, or None."""
    costs = np.append(np.zeros(columns.shape[1]), 1.0)
    found = linprog(costs, -np.column_stack([columns, weights]), -values, bounds=(None, None))
    return found.x[:-1] if found.success else None
