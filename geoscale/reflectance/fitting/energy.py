"""Keeping a fit from reflecting more light than it receives."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from geoscale.reflectance.fitting.dsbrdf import DSBRDF
from geoscale.reflectance.materials.brdf import integrated
from geoscale.reflectance.materials.lobes import ATTENUATION_COSINES

#: The greatest albedo. It is under 1 by the error of its integration.
_MOST_ALBEDO = 0.995
#: A material whose albedo is under this by a rough sum is under 1 at every angle.
_SAFE = 0.7
#: The angles of that rough sum.
_SCREENED = np.radians([0, 45, 65, 75, 80, 84, 88])


def conserve_energy(brdf: DSBRDF) -> DSBRDF:
    """The material, dimmed at the angles where its albedo exceeds 1 and at no others.

    A factor min(g(θi), g(θo)) keeps it reciprocal, and bounds its albedo by g(θ) times the old one.
    """
    if integrated(brdf, _SCREENED, rings=64, sectors=12).max() < _SAFE:
        return brdf
    cosines = np.linspace(0, 1, 2 * len(ATTENUATION_COSINES) - 1) ** 2
    albedos = brdf.albedo(np.arccos(np.maximum(cosines, 1e-3)))
    if albedos.max() <= _MOST_ALBEDO:
        return brdf
    nearby = maximum_filter1d(albedos, 3, axis=0)[::2]
    return DSBRDF(brdf.lobes, brdf.grazing, _MOST_ALBEDO / np.maximum(nearby, _MOST_ALBEDO))
