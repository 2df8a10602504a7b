"""Lamps from their highlights on a shiny ball in the picture."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import center_of_mass, label, sum_labels

from geoscale.errors import InputError
from geoscale.io.photos import linear
from geoscale.reflectance.rendering.lights import PointLights
from geoscale.reflectance.rendering.pictures import VIEW

#: A highlight's pixels have at least this share of the ball's greatest brightness.
_HIGHLIGHT = 0.5
#: That brightness is at least this many times the ball's median.
_CONTRAST = 2.5
#: The greatest share of the mask that may lie outside the disc of its area.
_MOST_OUTSIDE = 0.06
#: The ball's least radius, in pixels.
_LEAST_RADIUS = 4.0


def lamps_from_ball(photos: Sequence[ArrayLike], ball: ArrayLike) -> list[PointLights]:
    """A lamp of intensity 1 for each photograph (rows, cols, 3), seen from afar.

    `ball` (rows, cols) is true on the whole disc of a mirror ball or a glossy black one.

    Examples
    --------
    >>> import geoscale as gs
    >>> ball, chrome = gs.NormalMap.sphere(99), gs.reflectance.material("chrome")
    >>> photo = gs.reflectance.render(ball, chrome, PointLights([0.6, 0, -0.8]))
    >>> float(lamps_from_ball([photo], ball.mask)[0].directions[0, 0].round(1))
    0.6
    """
    inside = np.asarray(ball) != 0
    radius = np.sqrt(inside.sum() / np.pi)
    if inside.ndim != 2 or radius < _LEAST_RADIUS:
        raise InputError(
            f"the ball's mask must be a picture of a disc, {2 * _LEAST_RADIUS:g} pixels wide"
        )
    places = np.argwhere(inside)
    centre = places.mean(axis=0)
    top, left = places.min(0)
    bottom, right = places.max(0) + 1
    if np.mean(np.linalg.norm(places - centre, axis=1) > radius + 0.5) > _MOST_OUTSIDE:
        raise InputError("the ball's mask is not one whole disc")
    lamps, window = [], np.s_[top:bottom, left:right]
    for number, photo in enumerate(map(np.asarray, photos), 1):
        if photo.shape[:2] != inside.shape:
            raise InputError(f"photograph {number} and the ball's mask differ in size")
        grey = np.nan_to_num(linear(photo[window]).values).sum(axis=2) * inside[window]
        if grey.max() <= _CONTRAST * np.median(grey[inside[window]]):
            raise InputError(f"the ball has no highlight in photograph {number}")
        spots, count = label(grey >= _HIGHLIGHT * grey.max())
        brightest = 1 + sum_labels(grey, spots, range(1, count + 1)).argmax()
        y, x = (center_of_mass(grey, spots, brightest) + np.array([top, left]) - centre) / radius
        normal = np.array([x, y, -np.sqrt(max(1 - x * x - y * y, 0))])
        lamps.append(PointLights(2 * (normal @ VIEW) * normal - VIEW))
    return lamps
