"""The usual errors of predicted normals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.normal_map import NormalMap


class Errors(NamedTuple):
    """Angles in degrees, as they are published, and shares from 0 to 1."""

    mean: float
    median: float
    rms: float
    under_11_25: float
    under_22_5: float
    under_30: float

    @classmethod
    def of(cls, angles: ArrayLike) -> "Errors":
        """From angles in radians, such as those of many pictures joined."""
        degrees = np.degrees(angles)
        shares = (np.mean(degrees < limit) for limit in (11.25, 22.5, 30))
        figures = (
            degrees.mean(dtype=float),
            np.median(degrees),
            np.sqrt(np.mean(degrees**2, dtype=float)),
            *shares,
        )
        return cls(*map(float, figures))


def angles_between(found: NormalMap, true: NormalMap) -> Floats:
    """In radians, for each pixel where both have a normal, row by row."""
    if found.mask.shape != true.mask.shape or not (both := found.mask & true.mask).any():
        raise InputError("the two normal maps must be of one size, and share a pixel")
    return np.arccos(np.einsum("ij,ij->i", found.normals[both], true.normals[both]).clip(-1, 1))


def errors(found: NormalMap, true: NormalMap) -> Errors:
    """Over the pixels where both have a normal."""
    return Errors.of(angles_between(found, true))
