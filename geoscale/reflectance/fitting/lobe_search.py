"""Fitting lobes to samples that cover a material, and choosing how many."""

import numpy as np
from scipy.special import stdtrit

from geoscale._types import Booleans, Floats
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.marquardt import Rows, errors_of, minimise, rows_from
from geoscale.reflectance.fitting.mixture import initial_lobes
from geoscale.reflectance.materials.lobes import COEFFICIENTS, Lobe
from geoscale.reflectance.materials.measured import Samples

#: The most lobes of a fit.
MOST_LOBES = 6
#: The lobes are found on about this many samples, and finished on all.
_SEARCHED = 1200
#: Those samples lie in one of so many rows of θd.
_ROW_STEP = 3
#: The least share of the squared error that further lobes must remove.
_WORTHWHILE = 0.15
#: A squared error that is too small to matter.
_NEGLIGIBLE = 0.01**2
#: The level of the test for further lobes.
_CONFIDENCE = 0.99
#: Neighbouring samples err alike, so the test is on the means of so many bands of θd.
_BANDS = 16
#: Lobes vary with φd only if so many samples lie off the slice at φd = 90°.
_FEWEST_OFF_SLICE = 300
#: The least |cos φd| of such a sample.
_OFF_SLICE = 0.3
#: The least share of the squared error that varying with φd must remove.
_AZIMUTH_GAIN = 0.05
#: A cost this many times another is of a worse set of lobes.
_WORSE = 1.5
#: The most steps, and the least gain that is progress, in trying a start.
_TRIAL = 6, 2e-2
#: The same in going on from the best start.
_SEARCH = 40, 3e-3
#: The same on all the samples.
_FINISH = 30, 5e-3


def fit_lobes(samples: Samples, weights: Floats, count: int | None, grazing: bool) -> DSBRDF:
    """Find the lobes on the liveliest channel, one more at a time; the others start from those."""
    searched = _thinned(samples.theta_d)
    few, every = (
        rows_from(samples.subset(at), weights[at], grazing)
        for at in (searched, np.arange(len(samples)))
    )
    lead = int(np.argsort(every.logs.std(axis=1))[1])
    fits = list[Floats]()
    for lobes in range(1, (count or MOST_LOBES) + 1):
        starts = _splits(fits[-1]) if fits else []
        if not fits or count in (None, lobes):
            starts.insert(0, initial_lobes(few, lead, lobes))
        start = min(
            (minimise(few, lead, each, *_TRIAL) for each in starts), key=lambda fit: fit[1]
        )[0]
        fits.append(minimise(few, lead, start, *_SEARCH)[0])
    if count is None:
        tested = ~searched if np.count_nonzero(~searched) > 2 * _BANDS else searched
        count = _enough_lobes(
            rows_from(samples.subset(tested), weights[tested], grazing), lead, fits
        )
    led, cost = minimise(every, lead, fits[count - 1], *_FINISH)
    channels = [led if c == lead else _other_channel(led, cost, few, every, c) for c in range(3)]
    if (
        grazing
        and np.count_nonzero(np.abs(np.cos(samples.phi_d)) > _OFF_SLICE) >= _FEWEST_OFF_SLICE
    ):
        channels = _with_azimuth(channels, every, rows_from(samples, weights, True, True))
    return _assembled(np.array(channels), count)


def _with_azimuth(channels: list[Floats], plain: Rows, rows: Rows) -> list[Floats]:
    """The channels with each lobe's q and w fitted too, if those gain enough."""
    fits, before, after = [], 0.0, 0.0
    for channel, parameters in enumerate(channels):
        lobes = np.pad(parameters[:-1].reshape(-1, 2, COEFFICIENTS), [(0, 0), (0, 2), (0, 0)])
        fits.append(minimise(rows, channel, np.append(lobes, parameters[-1]), *_FINISH)[0])
        before += np.square(errors_of(plain, channel, parameters)).sum()
        after += np.square(errors_of(rows, channel, fits[-1])).sum()
    # Any further unknowns cut the error by their share of the samples.
    by_chance = 2 * (len(fits[0]) - len(channels[0])) / len(rows.roots)
    return fits if after < (1 - _AZIMUTH_GAIN - by_chance) * before - _NEGLIGIBLE else channels


def _other_channel(lead: Floats, lead_cost: float, few: Rows, every: Rows, channel: int) -> Floats:
    """A channel keeps the lead's lobes, and so their meaning, unless others fit far better."""
    tied, cost = minimise(few, channel, lead, *_SEARCH, lead)
    if cost > _WORSE * lead_cost + _NEGLIGIBLE:
        fresh = initial_lobes(few, channel, len(lead) // (2 * COEFFICIENTS))
        other, own = minimise(few, channel, fresh, *_SEARCH)
        if _WORSE * own < cost:
            return minimise(every, channel, other, *_FINISH)[0]
    return minimise(every, channel, tied, *_FINISH, lead)[0]


def _thinned(theta_d: Floats) -> Booleans:
    """A mask of some of the samples, in few rows of θd."""
    rows = np.unique(theta_d, return_inverse=True)[1]
    kept = (rows % _ROW_STEP == 0) | (rows.max() < 10 * _ROW_STEP) | (len(rows) < _SEARCHED)
    share = min(_SEARCHED / kept.sum(), 0.75)
    return kept & ((np.random.default_rng(0).random(len(rows)) < share) | (len(rows) < 8 * _BANDS))


def _splits(parameters: Floats) -> list[Floats]:
    """Starts with one more lobe: in the widest gap between the others, or sharper than all."""
    lobes = parameters[:-1].reshape(-1, 2, COEFFICIENTS)
    lobes = lobes[np.argsort(lobes[:, 1].mean(axis=1))]
    added = [lobes[-1] + np.array([[-1.5], [1.5]]), lobes[0] + np.array([[-1.5], [2.0]])]
    if len(lobes) > 1:
        gap = np.diff(np.maximum(lobes[:, 1].mean(axis=1), 0)).argmax()
        added.append(lobes[gap : gap + 2].mean(axis=0) - np.array([[1.0], [0.0]]))
    return [np.concatenate([lobes.ravel(), lobe.ravel(), parameters[-1:]]) for lobe in added]


def _enough_lobes(rows: Rows, channel: int, fits: list[Floats]) -> int:
    """The fewest lobes that no more beat, by Student's paired test on samples left out."""
    bands = np.arange(len(rows.roots)) * (count := min(_BANDS, len(rows.roots))) // len(rows.roots)
    sizes = np.bincount(bands, rows.roots**2)
    errors = np.array(
        [np.bincount(bands, errors_of(rows, channel, fit) ** 2) / sizes for fit in fits]
    )
    logs = np.log(errors + _NEGLIGIBLE)
    for lobes in range(1, len(fits)):
        gains = logs[lobes - 1] - logs[lobes:] + np.log(1 - _WORTHWHILE)
        needed = stdtrit(count - 1, _CONFIDENCE) * gains.std(axis=1, ddof=1) / np.sqrt(count)
        if not (gains.mean(axis=1) > needed).any():
            return lobes
    return len(fits)


def _assembled(channels: Floats, count: int) -> DSBRDF:
    curves = channels[:, :-1].reshape(3, count, -1, COEFFICIENTS)
    curves = np.array([each[np.argsort(each[:, 1, :4].mean(axis=1))] for each in curves])
    curves = np.pad(curves, [(0, 0), (0, 0), (0, 4 - curves.shape[2]), (0, 0)])
    lobes = [Lobe(lobe[0], lobe[1], lobe[2:]) for lobe in curves.transpose(1, 2, 0, 3)]
    return DSBRDF(lobes, channels[:, -1])
