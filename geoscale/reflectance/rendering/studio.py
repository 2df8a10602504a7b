"""A light of our own making, for showing materials."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Booleans, Floats
from geoscale.reflectance.rendering.lights import Environment, texel_directions
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import normalised

#: Each lamp's direction, half width and half height in radians, and radiance.
_LAMPS = [
    ((-0.7, -0.6, -0.55), (0.3, 0.22), (15.0, 14.2, 13.0)),
    ((0.95, -0.15, -0.1), (0.07, 0.5), (7.0, 7.9, 9.4)),
    ((0.3, -0.35, -0.9), (0.05, 0.05), (50.0, 48.0, 45.0)),
]


@cache
def studio() -> Environment:
    """A window at the upper left, a strip at the right and a spot, over a dim floor.

    Examples
    --------
    >>> from geoscale import reflectance
    >>> light = reflectance.studio()
    >>> bool(light.radiance([0, 1, 0])[0] < light.mean()[0])  # y points down, at the floor
    True
    """
    directions = texel_directions(128, 256)
    height = -directions[..., 1:2]
    texels = np.where(height > -0.1, 0.25 + 0.2 * height, 0.12) * np.ones(3)
    for centre, sizes, radiance in _LAMPS:
        texels[in_window(directions, normalised(np.array(centre)), sizes)] = radiance
    return Environment(texels)


def in_window(directions: Floats, centre: Floats, sizes: ArrayLike) -> Booleans:
    """Which directions (..., 3) lie in an upright rectangle of some half width and half height."""
    places = directions @ tangent_frames(centre, (0, 1, 0)).T
    return (np.abs(places[..., :2]) < sizes).all(axis=-1) & (places[..., 2] > 0)
