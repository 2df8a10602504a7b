"""A DSBRDF from measurements, however many or few."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.fitting.energy import conserve_energy
from geoscale.reflectance.fitting.lobe_search import MOST_LOBES, fit_lobes
from geoscale.reflectance.fitting.space import MaterialSpace, material_space
from geoscale.reflectance.materials.measured import DARK, GRID, Samples, bin_places, log_rms

#: More samples than this are pooled by bin.
_MOST_SAMPLES = 25_000
#: The bands of φd in which they are pooled.
_BANDS = 3
#: A node of the grid is covered by a sample within this many of MERL's bins.
_NEAR = 3.0
#: Samples that cover this share of the nodes need no prior.
_COVERED = 0.9
#: The weight of a value from the prior, against a measured one's.
_GUESSED = 0.2
#: The median log-RMS of fits to whole measured slices, which few samples do not show.
_UNMODELLED = 0.06


def fit_dsbrdf(
    samples: Samples,
    lobes: int | None = None,
    *,
    grazing: bool = True,
    prior: MaterialSpace | bool | None = None,
) -> DSBRDF:
    """Fit a DSBRDF to the samples with both directions within 80° of the normal.

    Its albedo is under 1 at every angle, whatever the samples say.

    Parameters
    ----------
    samples : Samples
    lobes : int, optional
        From 1 to 6. By default, the fewest that no greater number beats in a t-test.
    grazing : bool
        False gives the published model, without the factor for grazing angles.
    prior : MaterialSpace or bool, optional
        Fills in the angles that the samples leave out. By default MERL's materials do, if those
        are more than a tenth of all. False never fills in, and True always.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> gold = reflectance.material("gold-paint")
    >>> angles = np.random.default_rng(0).uniform(0, 1, (2, 200)) ** [[2], [1]]
    >>> few = Samples(*angles, gold.evaluate(*angles))
    >>> reflectance.material_space().nearest(fit_dsbrdf(few))[0][0]
    'gold-paint'
    """
    if not isinstance(samples, Samples):
        raise InputError(f"expected Samples, as read_brdf returns, not {type(samples).__name__}")
    if lobes is not None and lobes not in range(1, MOST_LOBES + 1):
        raise InputError(f"lobes must be from 1 to {MOST_LOBES}, not {lobes}")
    used, weights = _pooled(samples.reliable)
    bare = _bare(used)
    if prior or (prior is None and bare.mean() > 1 - _COVERED):
        space = prior if isinstance(prior, MaterialSpace) else material_space()
        used, weights = _filled(used, weights, space.complete(_some(used)), bare)
    if len(used) < 3:
        raise InputError(f"{len(used)} samples are too few to fit without a prior")
    return conserve_energy(fit_lobes(used, weights, lobes, grazing))


def expected_log_rms(
    brdf: DSBRDF, samples: Samples, *, prior: MaterialSpace | None = None
) -> float:
    """The `log_rms` that a fit is expected to have over all θh and θd, and not only at its samples.

    Where the samples leave angles out, it is the error of filling those in for like materials.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> angles = np.linspace(0.3, 0.8, 6), np.full(6, 0.5)
    >>> few = Samples(*angles, reflectance.material("red-plastic").evaluate(*angles))
    >>> fit = fit_dsbrdf(few)
    >>> log_rms(fit, few) < 0.1, expected_log_rms(fit, few) > 0.5
    (True, True)
    """
    used, own = _pooled(samples.reliable)[0], log_rms(brdf, samples)
    if (bare := _bare(used)).mean() <= 1 - _COVERED:
        return own
    squares = (prior or material_space()).completion_errors(_some(used))
    return float(np.sqrt(np.mean(squares * bare) + max(own, _UNMODELLED) ** 2))


def _bare(samples: Samples) -> Booleans:
    """The nodes of the grid that have no sample near them."""
    places = np.stack(bin_places(samples.theta_h, samples.theta_d), axis=1)
    tree = KDTree(places, 64, balanced_tree=False, compact_nodes=False)
    return tree.query(np.stack(bin_places(*GRID), axis=1))[0] > _NEAR


def _pooled(samples: Samples) -> tuple[Samples, Floats]:
    """The samples with weights; if they are many, their means in each bin."""
    if len(samples) <= _MOST_SAMPLES:
        return samples, np.ones(len(samples))
    across = np.cos(samples.phi_d) ** 2
    h, d = np.rint(bin_places(samples.theta_h, samples.theta_d)).astype(int)
    bins = (h * 91 + d) * _BANDS + np.minimum(across * _BANDS, _BANDS - 1).astype(int)
    columns = [np.ones(len(bins)), samples.theta_h, d, across, *np.log(samples.values + DARK).T]
    sums = sums_by(bins, np.array(columns).T)
    counts = sums[sums[:, 0] > 0, 0]
    means = sums[sums[:, 0] > 0, 1:] / counts[:, None]
    values = np.maximum(np.exp(means[:, 3:]) - DARK, 0)
    pooled = Samples(
        means[:, 0], np.radians(means[:, 1]), values, np.arccos(np.sqrt(means[:, 2].clip(0, 1)))
    )
    return pooled, counts / counts.mean()


def _some(samples: Samples) -> Samples:
    """No more than it takes to choose a mixture of the known materials."""
    return samples.subset(np.random.default_rng(0).permutation(len(samples))[:2000])


def _filled(
    samples: Samples, weights: Floats, guessed: Samples, bare: Booleans
) -> tuple[Samples, Floats]:
    names = "theta_h", "theta_d", "values", "phi_d"
    columns = [
        np.concatenate([getattr(samples, name), getattr(guessed, name)[bare]]) for name in names
    ]
    return Samples(*columns), np.append(weights, np.full(bare.sum(), _GUESSED))
