"""The directional-statistics BRDF of Nishino and Lombardi, in colour.

    f = Σₖ (exp[κₖ cos^γₖ θh] − 1) / (cos θi cos θo)^p

ln κ and ln γ are cubic B-splines of θd, and stay as they are beyond 80°. The cosines are floored
at that of 80°, so the albedo is finite. With p = 0 this is the published model.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.reflectance.angles import GRAZING, cosines
from geoscale.reflectance.brdf import BRDF
from geoscale.surface.checks import as_finite

#: A curve's coefficients. The knots crowd towards grazing, where Fresnel's rise is steep.
COEFFICIENTS = 6
KNOTS = np.radians([0, 0, 0, 0, 35, 62, 80, 80, 80, 80])
#: The greatest ln κ (a peak of 10¹³/sr), ln γ (a width of 0.02°) and |p|.
MOST_LOG_KAPPA, MOST_LOG_GAMMA, MOST_GRAZING = 3.4, 16.0, 3.0
#: Stands for the logarithm of 0.
LEAST_LOG = -30.0


def spline_basis(theta_d: ArrayLike) -> Floats:
    """(..., 6) the weight of each coefficient."""
    return BSpline(KNOTS, np.eye(COEFFICIENTS), 3)(np.clip(np.abs(theta_d), 0, GRAZING))


def log_cosine(theta_h: ArrayLike) -> Floats:
    """ln cos θh, to full precision near the peak."""
    return np.log1p(-np.minimum(2 * np.sin(np.asarray(theta_h) / 2) ** 2, 1 - 1e-12))


def log_grazing(theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike) -> Floats:
    """−ln(cos θi cos θo), with the cosines floored."""
    incoming, outgoing = (
        np.maximum(each, np.cos(GRAZING)) for each in cosines(theta_h, theta_d, phi_d)
    )
    return -np.log(incoming * outgoing)


@dataclass(frozen=True, eq=False, repr=False)
class Lobe:
    """One term, as the spline coefficients (3, 6) of ln κ and ln γ for red, green and blue."""

    log_kappa: Floats
    log_gamma: Floats

    def __post_init__(self) -> None:
        for name, most in (("log_kappa", MOST_LOG_KAPPA), ("log_gamma", MOST_LOG_GAMMA)):
            values = as_finite(getattr(self, name), name, (3, COEFFICIENTS))
            if values.max() > most:
                raise InputError(f"{name} may be at most {most}, not {values.max():.4g}")
            object.__setattr__(self, name, values)

    @classmethod
    def constant(cls, kappa: ArrayLike, gamma: ArrayLike) -> "Lobe":
        """A lobe that is the same at every θd. Each is one number, or one for each channel."""
        both = np.array([np.broadcast_to(np.asarray(each, float), 3) for each in (kappa, gamma)])
        if not (both >= 0).all():
            raise InputError("kappa and gamma cannot be negative")
        return cls(*np.log(np.maximum(both, np.exp(LEAST_LOG)))[..., None].repeat(COEFFICIENTS, -1))

    def kappa(self, theta_d: ArrayLike = 0.0) -> Floats:
        """(..., 3) The lobe's height is exp(κ) − 1."""
        return np.exp(spline_basis(theta_d) @ self.log_kappa.T)

    def gamma(self, theta_d: ArrayLike = 0.0) -> Floats:
        """(..., 3) Its sharpness: 0 is Lambertian, and its width is about 1/√γ radians."""
        return np.exp(spline_basis(theta_d) @ self.log_gamma.T)

    def __repr__(self) -> str:
        kappa, gamma = (" ".join(f"{x:.3g}" for x in each) for each in (self.kappa(), self.gamma()))
        return f"<Lobe: κ {kappa}, γ {gamma}>"


class DSBRDF(BRDF):
    """A sum of lobes.

    Attributes
    ----------
    lobes : tuple of Lobe
        A fit's come widest first.
    grazing : (3,)
        The exponent p of each channel.
    """

    def __init__(self, lobes: Iterable[Lobe], grazing: ArrayLike = 0.0) -> None:
        self.lobes = tuple(lobes)
        self.grazing = as_finite(
            np.full(3, grazing) if np.ndim(grazing) == 0 else grazing, "grazing", (3,)
        )
        if not self.lobes or np.abs(self.grazing).max() > MOST_GRAZING:
            raise InputError(
                f"a DSBRDF needs a lobe, and a grazing exponent within ±{MOST_GRAZING}"
            )

    @classmethod
    def matte(cls, albedo: ArrayLike = 1.0) -> "DSBRDF":
        """A Lambertian material, grey or RGB."""
        return cls([Lobe.constant(np.log1p(np.asarray(albedo) / np.pi), 0.0)])

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        logs, basis = log_cosine(theta_h)[..., None], spline_basis(theta_d)
        total = sum(
            np.expm1(np.exp(basis @ lobe.log_kappa.T + np.exp(basis @ lobe.log_gamma.T) * logs))
            for lobe in self.lobes
        )
        return total * np.exp(log_grazing(theta_h, theta_d, phi_d)[..., None] * self.grazing)

    def save(self, path: AnyPath) -> None:
        """Write the lobes as `.json`, or the material's table as MERL's `.binary`."""
        from geoscale.reflectance.files import write_brdf

        write_brdf(path, self)

    @classmethod
    def load(cls, path: AnyPath) -> "DSBRDF":
        from geoscale.reflectance.files import read_dsbrdf

        return read_dsbrdf(path)

    def __repr__(self) -> str:
        return "<DSBRDF: {} lobes, albedo {:.3f} {:.3f} {:.3f}>".format(
            len(self.lobes), *self.albedo()
        )
