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
    """In radians, for each pixel where both have a normal, row by row.

    Parameters
    ----------
    found, true : NormalMap
        Of the same (rows, cols).

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> facing = gs.NormalMap(np.tile([0.0, 0.0, -1.0], (1, 2, 1)), "opencv")
    >>> tilted = gs.NormalMap(np.array([[[0.0, 0.0, -1.0], [1.0, 0.0, -1.0]]]), "opencv")
    >>> np.degrees(gs.normals.angles_between(tilted, facing)).round().tolist()
    [0.0, 45.0]
    """
    if found.mask.shape != true.mask.shape or not (both := found.mask & true.mask).any():
        raise InputError("the two normal maps must be of one size, and share a pixel")
    return np.arccos(np.einsum("ij,ij->i", found.normals[both], true.normals[both]).clip(-1, 1))


def errors(found: NormalMap, true: NormalMap) -> Errors:
    """The angular errors of a normal map, over the pixels where both maps have a normal.

    Parameters
    ----------
    found, true : NormalMap
        Of the same (rows, cols).

    Returns
    -------
    Errors
        The mean, median and RMS in degrees, and the shares under 11.25°, 22.5° and 30°.

    Examples
    --------
    >>> import numpy as np
    >>> import geoscale as gs
    >>> facing = gs.NormalMap(np.tile([0.0, 0.0, -1.0], (1, 2, 1)), "opencv")
    >>> tilted = gs.NormalMap(np.array([[[0.0, 0.0, -1.0], [1.0, 0.0, -1.0]]]), "opencv")
    >>> errors = gs.normals.errors(tilted, facing)
    >>> round(errors.mean, 1), errors.under_30
    (22.5, 0.5)
    """
    return Errors.of(angles_between(found, true))
