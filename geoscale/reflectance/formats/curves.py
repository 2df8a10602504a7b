"""The splines of a DSBRDF as polynomials, which a shader can evaluate."""

from math import factorial

import numpy as np
from scipy.interpolate import BSpline

from geoscale._types import Floats
from geoscale.reflectance.materials.lobes import KNOTS, Lobe

#: The θd at which each piece starts.
STARTS = np.unique(KNOTS)[:-1]


def polynomials(lobe: Lobe) -> Floats:
    """(4, pieces, 4, 3) for ln κ, ln γ, q and w: by piece, power of θd − start, and channel."""
    curves = np.array([lobe.log_kappa, lobe.log_gamma, *lobe.azimuthal])
    spline = BSpline(KNOTS, curves.transpose(2, 0, 1), 3)
    return np.array([spline(STARTS, n) / factorial(n) for n in range(4)]).transpose(2, 1, 0, 3)
