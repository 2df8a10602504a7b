"""Reflectance spectra as linear sRGB."""

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError

#: The visible wavelengths.
_NANOMETRES = np.arange(380.0, 781.0)
#: The CIE 1931 observer as sums of two-sided Gaussians, by Wyman, Sloan and Shirley (JCGT 2013):
#: for each of X, Y and Z, rows of height, centre, and the widths below and above it.
_OBSERVER = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
#: Linear sRGB from the CIE's XYZ.
_RGB_FROM_XYZ = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
#: The light is a black body at this temperature, in kelvin, which is sRGB's white.
_DAYLIGHT = 6504.0
#: Planck's hc/k, in nm K.
_SECOND_CONSTANT = 1.4388e7


def observer(nanometres: Floats) -> Floats:
    """(3, n) the colour matching functions."""
    curves = np.zeros((3, len(nanometres)))
    for curve, terms in zip(curves, _OBSERVER, strict=True):
        for height, centre, below, above in terms:
            widths = np.where(nanometres < centre, below, above)
            curve += height * np.exp(-0.5 * ((nanometres - centre) / widths) ** 2)
    return curves


def rgb_weights(nanometres: Floats) -> Floats:
    """(3, n) for values at rising wavelengths, which are joined by lines and held beyond the ends.

    A flat spectrum, and so a single wavelength, is grey.
    """
    if len(nanometres) > 1 and (nanometres[0] > _NANOMETRES[-1] or nanometres[-1] < _NANOMETRES[0]):
        raise InputError(
            f"its wavelengths, {nanometres[0]:g} to {nanometres[-1]:g} nm, are not visible and "
            "give no colour; keep the rows of one of them"
        )
    light = _NANOMETRES**-5 / np.expm1(_SECOND_CONSTANT / (_NANOMETRES * _DAYLIGHT))
    weights = _RGB_FROM_XYZ @ observer(_NANOMETRES) * light
    shares = np.array([np.interp(_NANOMETRES, nanometres, one) for one in np.eye(len(nanometres))])
    return weights @ shares.T / weights.sum(axis=1, keepdims=True)
