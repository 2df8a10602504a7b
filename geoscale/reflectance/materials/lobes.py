"""The directional-statistics BRDF of Nishino and Lombardi, in colour.

    f = min(g(θi), g(θo)) Σₖ (exp[κₖ cos^γₖ θh] − 1) Aₖ / (cos θi cos θo)^p

ln κ and ln γ are cubic B-splines of θd, and stay as they are beyond 80°. The cosines are floored
at that of 80°, so the albedo is finite. Away from φd = 90°, two more splines q and w change a lobe:

    A = (cos² θh cos² θd / (cos θi cos θo))^q        ln γ += w sin² θd cos² φd

g is 1 but at angles where the albedo would exceed 1. With p = q = w = 0 and g = 1 this is the
published model.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.reflectance.materials.angles import GRAZING, cosines
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.surface.checks import as_finite

#: The coefficients of a curve.
COEFFICIENTS = 6
#: A curve's knots. They crowd towards grazing, where Fresnel's rise is steep.
KNOTS = np.radians([0, 0, 0, 0, 35, 62, 80, 80, 80, 80])
#: The greatest ln κ, which is a peak of 10¹³/sr.
MOST_LOG_KAPPA = 3.4
#: The greatest ln γ, which is a width of 0.02°.
MOST_LOG_GAMMA = 16.0
#: The greatest |p|.
MOST_GRAZING = 3.0
#: The greatest |q| and |w|.
MOST_AZIMUTHAL = 6.0
#: The cosines at which g is given. It is linear between them, and they crowd towards grazing.
ATTENUATION_COSINES = np.linspace(0, 1, 17) ** 2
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


def azimuthal_terms(
    theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike
) -> tuple[Floats, Floats]:
    """What q and w multiply. Both are zero at φd = 90°."""
    heights = log_grazing(theta_h, theta_d, phi_d) - log_grazing(theta_h, theta_d, np.pi / 2)
    return heights, (np.sin(theta_d) * np.cos(phi_d)) ** 2


@dataclass(frozen=True, eq=False, repr=False)
class Lobe:
    """One term, as the spline coefficients (3, 6) of ln κ and ln γ for red, green and blue.

    `azimuthal` (2, 3, 6) holds those of q and w, by which its height and width vary with φd.
    """

    log_kappa: Floats
    log_gamma: Floats
    azimuthal: Floats = field(default_factory=lambda: np.zeros((2, 3, COEFFICIENTS)))

    def __post_init__(self) -> None:
        for name, most in (("log_kappa", MOST_LOG_KAPPA), ("log_gamma", MOST_LOG_GAMMA)):
            values = as_finite(getattr(self, name), name, (3, COEFFICIENTS))
            if values.max() > most:
                raise InputError(f"{name} may be at most {most}, not {values.max():.4g}")
            object.__setattr__(self, name, values)
        azimuthal = as_finite(self.azimuthal, "azimuthal", (2, 3, COEFFICIENTS))
        if np.abs(azimuthal).max() > MOST_AZIMUTHAL:
            raise InputError(f"azimuthal must lie within ±{MOST_AZIMUTHAL}")
        object.__setattr__(self, "azimuthal", azimuthal)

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


class LobeSum(BRDF):
    """The model alone, which formats and renderers take. `DSBRDF` adds its conversions."""

    def __init__(
        self, lobes: Iterable[Lobe], grazing: ArrayLike = 0.0, attenuation: ArrayLike | None = None
    ) -> None:
        self.lobes = tuple(lobes)
        self.grazing = as_finite(
            np.full(3, grazing) if np.ndim(grazing) == 0 else grazing, "grazing", (3,)
        )
        if not self.lobes or np.abs(self.grazing).max() > MOST_GRAZING:
            raise InputError(
                f"a DSBRDF needs a lobe, and a grazing exponent within ±{MOST_GRAZING}"
            )
        self.attenuation = None
        if attenuation is not None:
            self.attenuation = as_finite(attenuation, "attenuation", (len(ATTENUATION_COSINES), 3))
            if self.attenuation.min() < 0 or self.attenuation.max() > 1:
                raise InputError("attenuation must lie between 0 and 1")

    @classmethod
    def matte(cls, albedo: ArrayLike = 1.0) -> Self:
        """A Lambertian material, grey or RGB."""
        return cls([Lobe.constant(np.log1p(np.asarray(albedo) / np.pi), 0.0)])

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        logs, basis = log_cosine(theta_h)[..., None], spline_basis(theta_d)
        if any(lobe.azimuthal.any() for lobe in self.lobes):
            heights, widths = (each[..., None] for each in azimuthal_terms(theta_h, theta_d, phi_d))
        total: Any = 0.0
        for lobe in self.lobes:
            log_gamma, factor = basis @ lobe.log_gamma.T, np.ones(1)
            if lobe.azimuthal.any():
                factor = np.exp(basis @ lobe.azimuthal[0].T * heights)
                log_gamma = log_gamma + basis @ lobe.azimuthal[1].T * widths
            term = np.expm1(np.exp(basis @ lobe.log_kappa.T + np.exp(log_gamma) * logs))
            total = total + term * factor
        total = total * np.exp(log_grazing(theta_h, theta_d, phi_d)[..., None] * self.grazing)
        if self.attenuation is None:
            return total
        both = np.array(cosines(theta_h, theta_d, phi_d))
        factors = [np.interp(both, ATTENUATION_COSINES, each) for each in self.attenuation.T]
        return total * np.stack(factors, axis=-1).min(axis=0)
