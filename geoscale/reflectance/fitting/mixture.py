"""A first guess at a channel's lobes, by expectation–maximisation."""

import numpy as np

from geoscale._types import Floats
from geoscale.reflectance.fitting.marquardt import Rows
from geoscale.reflectance.materials.lobes import COEFFICIENTS
from geoscale.reflectance.materials.measured import DARK

#: The rounds of expectation and maximisation.
_ROUNDS = 5
#: The γ that the widest lobe starts from.
_WIDEST = 0.5
#: The greatest γ that a lobe starts from.
_SHARPEST = 3e4


def initial_lobes(rows: Rows, channel: int, count: int) -> Floats:
    """Parameters for lobes that are the same at every θd.

    Each sample is shared among the lobes by their responsibilities. Then each lobe is fitted to its
    shares t: ln ln(1 + t) = ln κ + γ ln cos θh is a line, and with log-normal errors its most
    likely one is a weighted regression.
    """
    x, weights = rows.log_cosines, rows.roots**2
    values = np.maximum(np.exp(rows.logs[channel]) - DARK, DARK / 10)
    floor = _ranked(values, 0.3)
    peak = _ranked(values[x >= _ranked(x, 0.95)], 0.5)
    width = _ranked(-x[values >= min((peak + floor) / 2, values.max())], 0.6)
    sharpest = np.clip(0.5 / max(width, 1e-9), 10.0 * count, _SHARPEST)
    gammas = np.geomspace(_WIDEST, sharpest, count)[:, None]
    log_kappas = np.log(np.log1p(np.geomspace(floor, max(peak - floor, floor / 10), count)))[
        :, None
    ]
    for _ in range(_ROUNDS):
        terms = np.expm1(np.exp(log_kappas + gammas * x)) + 1e-30
        shares = terms / (terms.sum(axis=0) + DARK / 100)
        y = np.log(np.log1p(shares * values))
        w = weights * shares**2 + 1e-200
        w /= w.sum(axis=1, keepdims=True)
        mean_x = (w @ x)[:, None]
        mean_y = np.sum(w * y, axis=1, keepdims=True)
        slopes = np.sum(w * (x - mean_x) * y, axis=1) / (
            np.sum(w * (x - mean_x) ** 2, axis=1) + 1e-30
        )
        gammas = np.clip(slopes[:, None], gammas / 1.3, gammas * 1.3)
        log_kappas = np.clip(mean_y - gammas * mean_x, -12.0, 2.5)
    return np.append(np.hstack([log_kappas, np.log(gammas)]).repeat(COEFFICIENTS), 0.0)


def _ranked(values: Floats, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))])
