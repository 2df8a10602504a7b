"""Photometric stereo of a matte surface, in which shadows and highlights are outliers."""

import numpy as np

from geoscale._types import Floats

#: The rounds of reweighted least squares.
_ROUNDS = 10
#: The L1 cost is rounded below this error, as a share of a photograph's mean.
_ROUNDED = 0.02


def scaled_normals(grey: Floats, lamps: Floats) -> Floats:
    """(n, 3) normal times albedo, of least L1 error for values (n, m) under lamps (m, 3).

    The model is symmetric, so with the arguments (m, n) and (n, 3) it gives the lamps.
    """
    known, values = np.isfinite(grey), np.nan_to_num(grey)
    weights = known + 1e-6
    products = (lamps[:, :, None] * lamps[:, None]).reshape(-1, 9)
    for _ in range(_ROUNDS):
        system = (weights @ products).reshape(-1, 3, 3) + 1e-12 * products.max() * np.eye(3)
        found = np.linalg.solve(system, ((weights * values) @ lamps)[..., None])[..., 0]
        predicted = found @ lamps.T
        weights = (known & (predicted > 0)) / (np.abs(predicted - values) + _ROUNDED) + 1e-6
    return found
