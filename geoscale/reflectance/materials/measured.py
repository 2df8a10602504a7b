"""Measured materials: scattered samples, and tables on MERL's grid."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import griddata

from geoscale._compiled import lazy
from geoscale._images import interpolated, nearest_in
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.reflectance.materials.angles import GRAZING, cosines, half_angles
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.surface.checks import as_finite, as_floats

#: Added to values, in 1/sr, before their logarithm is taken. Darker ones are mostly noise.
DARK = 1e-3
#: The θh of MERL's grid.
THETA_H = half_angles(91)[:-1]
#: The θd of MERL's grid.
THETA_D = np.radians(np.arange(90))
#: The φd of MERL's grid.
PHI_D = np.radians(np.arange(180))
#: A coarser grid, on which whole materials are compared.
_ANGLES = np.stack(np.meshgrid(half_angles(46), np.radians(np.arange(0, 80, 4.9))))
#: θh and θd of its reliable nodes.
GRID = _ANGLES[:, np.cos(_ANGLES).prod(axis=0) > np.cos(GRAZING) + 1e-9]


class Samples(BRDF):
    """Values of a BRDF at scattered angles. Evaluating them interpolates over θh and θd.

    Parameters
    ----------
    theta_h, theta_d : (n,)
        In radians.
    values : (n, 3)
        Linear RGB in 1/sr. A row with a negative value or NaN was not measured, and is left out.
    phi_d : (n,) or float

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> theta_h = np.linspace(0, 1, 50)
    >>> samples = reflectance.Samples(theta_h, np.zeros(50), np.full((50, 3), 0.1))
    >>> samples.subset(theta_h < 0.5).values.shape
    (25, 3)
    """

    theta_h: Floats
    theta_d: Floats
    phi_d: Floats
    values: Floats

    def __init__(
        self,
        theta_h: ArrayLike,
        theta_d: ArrayLike,
        values: ArrayLike,
        phi_d: ArrayLike = np.pi / 2,
    ) -> None:
        array = as_floats(values, "values", ("n", 3))
        turns = np.full(len(array), phi_d) if np.ndim(phi_d) == 0 else phi_d
        named = {"theta_h": theta_h, "theta_d": theta_d, "phi_d": turns}
        angles = [as_finite(each, name, (len(array),)) for name, each in named.items()]
        if not all(((each > -1e-6) & (each < np.pi / 2 + 1e-3)).all() for each in angles[:2]):
            raise InputError("theta_h and theta_d must lie between 0 and π/2: they are in radians")
        kept = _measured(array)
        self.theta_h, self.theta_d = (each[kept].clip(0, np.pi / 2) for each in angles[:2])
        self.phi_d, self.values = angles[2][kept], array[kept]

    def __len__(self) -> int:
        return len(self.values)

    def subset(self, rows: ArrayLike) -> "Samples":
        """Some of the samples, by index or by mask."""
        at = np.asarray(rows)
        return Samples(self.theta_h[at], self.theta_d[at], self.values[at], self.phi_d[at])

    @lazy
    def reliable(self) -> "Samples":
        """Those with both directions less than 80° from the normal. Fits use only these."""
        kept = (
            np.minimum(*cosines(self.theta_h, self.theta_d, self.phi_d)) > np.cos(GRAZING) + 1e-12
        )
        if not kept.any():
            raise InputError("no sample has both directions within 80° of the normal")
        return self if kept.all() else self.subset(kept)

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        return self._table.evaluate(theta_h, theta_d, phi_d)

    @lazy
    def _table(self) -> "Table":
        places = np.stack(bin_places(self.theta_h, self.theta_d), axis=1)
        logs = np.log(self.values + DARK)
        nodes = tuple(np.indices((90, 90)))
        table = griddata(places, logs, nodes, "nearest")
        if np.linalg.matrix_rank(places - places[0], 1e-3) == 2:
            inside = griddata(places, logs, nodes, "linear")
            table = np.where(np.isnan(inside), table, inside)
        return Table(np.maximum(np.exp(table) - DARK, 0)[:, :, None])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} measured values>"


class Table(Samples):
    """Samples on MERL's grid, which are interpolated linearly.

    Parameters
    ----------
    bins : (90, 90, 180 or 1, 3)
        By θh = (i/90)² · 90°, θd = j° and φd = k°, or φd = 90° alone. Negative or NaN if missing.
    """

    def __init__(self, bins: ArrayLike) -> None:
        self.bins = as_floats(bins, "bins", (90, 90, 1 if np.shape(bins)[2:3] == (1,) else 180, 3))
        self._known = _measured(self.bins)
        h, d, phi = np.nonzero(self._known)
        self.theta_h, self.theta_d, self.values = THETA_H[h], THETA_D[d], self.bins[self._known]
        self.phi_d = PHI_D[phi if self.bins.shape[2] > 1 else phi + 90]

    @lazy
    def _filled(self) -> Floats:
        filled = self.bins[nearest_in(self._known)]
        return np.concatenate([filled, filled[:, :, :1]], axis=2)  # φd wraps round

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        places = np.array(
            np.broadcast_arrays(*bin_places(theta_h, theta_d), np.degrees(phi_d) % 180)
        )
        return interpolated(self._filled, places.reshape(3, -1)).reshape(*places.shape[1:], 3)


def _measured(values: Floats) -> Booleans:
    valid = (values >= 0) & (values < np.inf)
    if not (known := valid[..., 0] & valid[..., 1] & valid[..., 2]).any():
        raise InputError("there are no measured values")
    return known


def bin_places(theta_h: ArrayLike, theta_d: ArrayLike) -> tuple[Floats, Floats]:
    """Where angles fall on MERL's grid, from 0 to 90."""
    return 90 * np.sqrt(np.abs(theta_h) * (2 / np.pi)), np.degrees(theta_d)


def log_rms(brdf: BRDF, samples: Samples) -> float:
    """The RMS of ln((fit + 0.001) / (measured + 0.001)) over the reliable samples and channels.

    Parameters
    ----------
    brdf : BRDF
    samples : Samples
        With values in 1/sr, the unit of the 0.001. Those within 80° of the normal are reliable.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> grey = reflectance.Samples([0, 0.5], [0, 0], np.full((2, 3), 0.5 / np.pi))
    >>> round(reflectance.log_rms(reflectance.DSBRDF.matte(0.55), grey), 2)  # 10 % too bright
    0.09
    """
    fitted, measured = _both(brdf, samples.reliable)
    return float(np.sqrt(np.mean(np.log((fitted + DARK) / (measured + DARK)) ** 2)))


def relative_rms(brdf: BRDF, samples: Samples) -> float:
    """The RMS error over the reliable samples, as a share of their RMS. Highlights dominate.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> grey = reflectance.Samples([0, 0.5], [0, 0], np.full((2, 3), 0.5 / np.pi))
    >>> round(reflectance.relative_rms(reflectance.DSBRDF.matte(0.55), grey), 2)
    0.1
    """
    fitted, measured = _both(brdf, samples.reliable)
    return float(np.linalg.norm(fitted - measured) / max(float(np.linalg.norm(measured)), 1e-300))


def _both(brdf: BRDF, samples: Samples) -> tuple[Floats, Floats]:
    return brdf.evaluate(samples.theta_h, samples.theta_d, samples.phi_d), samples.values
