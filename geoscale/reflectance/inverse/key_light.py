"""The simplest account of an object's shading: a matte surface, one lamp and an even light."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from geoscale._images import neighbour_pairs
from geoscale._types import Booleans, Floats
from geoscale.reflectance.inverse.statistics import CHROMA
from geoscale.reflectance.rendering.pictures import VIEW
from geoscale.surface.transforms import normalised

#: The cosine over which the edge of the lamp's light is rounded.
_ROUNDED = 0.1
#: Added to values before their logarithm is taken, as a share of their mean.
DARK = 0.02
#: Added to each channel before its hue is taken, as a share of the pixel's own brightness.
_WHITENED = 0.03
#: The pairs of neighbours that are fitted, and as many of pixels anywhere.
_PAIRS = 3000
#: Pixels whose hues differ by less than this, in ln colour, probably have one paint.
_SAME_HUE = 0.07
#: The weight of a pair of pixels anywhere, against one of neighbours.
_FAR = 0.2
#: An error of this much in ln brightness is an outlier.
_OUTLIER = 0.05


class KeyLight(NamedTuple):
    direction: Floats  #: (3,) towards the lamp
    ambient: float  #: the even light, over the lamp's

    @property
    def half(self) -> Floats:
        """The normal that mirrors the lamp."""
        return normalised(self.direction + VIEW)

    def shading(self, normals: Floats) -> Floats:
        """(...) for normals (..., 3)."""
        cosines = normals @ self.direction
        return (cosines + np.hypot(cosines, _ROUNDED)) / 2 + self.ambient


def quadratic_terms(normals: Floats) -> Floats:
    """(n, 9) which span the shading of a matte surface under any light, nearly. The last is 1."""
    x, y, z = normals.T
    return np.column_stack([x, y, z, x * x, y * y, x * y, x * z, y * z, np.ones(len(x))])


def brightness_of(values: Floats) -> Floats:
    """(n,) its logarithm, for pixels (n, 3)."""
    return np.log(values.mean(axis=1) / (values.mean() + 1e-300) + DARK)


def hues_of(values: Floats) -> Floats:
    """(n, 2) ln colour without its brightness. A deep shadow keeps the object's own."""
    floor = DARK * (values.mean(axis=0) + 0.3 * values.mean()) + 1e-300
    return np.log(values + floor + _WHITENED * values.mean(axis=1, keepdims=True)) @ CHROMA.T


def fit_key_light(mask: Booleans, values: Floats, normals: Floats) -> KeyLight:
    """To the ratios of pixels (n, 3) of like hue, in which their paint cancels."""
    random, logs, hues = np.random.default_rng(0), brightness_of(values), hues_of(values)
    near = random.permutation(neighbour_pairs(mask), axis=1)[:, :_PAIRS]
    first, second = np.hstack([near, random.integers(len(logs), size=(2, _PAIRS))])
    weights = np.exp(-np.square((hues[first] - hues[second]) / _SAME_HUE).sum(axis=1))
    weights[near.shape[1] :] *= _FAR
    ends, wanted = normals[np.array([first, second])], logs[first] - logs[second]

    def light_of(x: Floats) -> KeyLight:
        return KeyLight(normalised(x[:3]), float(np.exp(min(x[3], 5.0))) + 1e-3)

    def errors(x: Floats) -> Floats:
        ours, theirs = light_of(x).shading(ends)
        return np.append(weights * (np.log(ours / theirs) - wanted), x[:3] @ x[:3] - 1)

    start = np.append(normalised(np.linalg.lstsq(normals, np.exp(logs))[0]), -2.0)
    return light_of(least_squares(errors, start, loss="cauchy", f_scale=_OUTLIER, max_nfev=15).x)
