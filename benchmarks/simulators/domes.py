"""A painted plaque under a dome, with what real captures have and the textbook leaves out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import geoscale as gs
from geoscale._types import Floats
from geoscale.io.photos import displayed
from geoscale.surface.transforms import normalised


class Dome(NamedTuple):
    photos: list[NDArray[Any]]
    lamps: gs.reflectance.PointLights  #: their directions alone
    shape: gs.NormalMap
    depths: Floats  #: in pixels


def rings(elevations: tuple[float, ...] = (25, 45, 65), each: int = 6) -> Floats:
    """Directions towards lamps, in rings at so many degrees above the object."""
    up = np.radians(elevations).repeat(each)
    around = 2 * np.pi * (np.arange(len(up)) / each + up)
    return np.column_stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), -np.sin(up)])


def dome(
    directions: Floats | None = None,
    *,
    size: int = 64,
    relief: float = 1.0,
    distance: float = np.inf,
    room: float = 0.0,
    window: float = 0.0,
    gains: float = 0.0,
    gloss: float = 0.0,
    contrast: float = 0.0,
    seed: int = 0,
) -> Dome:
    """8-bit photographs with noise of 0.5 %.

    `distance` is the lamps', in widths. `room` and `window` are light from all round and from one
    side, against a lamp's. `gains` is the deviation of the lamps' ln intensities, `gloss` the peak
    of a highlight against white paint, and `contrast` the share of an S-curve in the tone curve.
    """
    directions = rings() if directions is None else directions
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-0.5 : 0.5 : size * 1j, -0.5 : 0.5 : size * 1j]
    z = 0.1 * np.exp(-((x - 0.15) ** 2 + (y + 0.1) ** 2) / 0.03)
    z += 0.012 * np.sin(17 * x + seed) * np.cos(11 * y)
    z *= -relief
    down, right = np.gradient(z, 1 / (size - 1))
    normals = normalised(np.dstack([right, down, -np.ones_like(z)]))
    paint = (0.45 + 0.2 * np.sign(np.sin(13 * x) * np.sin(9 * y)))[..., None] * (1, 0.85, 0.7)
    ambient = room + window * np.maximum(normals @ normalised(np.array([-0.6, -0.3, -0.75])), 0)
    photos = []
    for direction in directions:
        rays = direction - np.dstack([x, y, z]) / distance
        power = np.exp(random.normal(0, gains)) / np.vecdot(rays, rays)
        rays = normalised(rays)
        lit = power * np.maximum(np.vecdot(normals, rays), 0)
        shine = gloss * np.vecdot(normals, normalised(rays - (0, 0, 1))) ** 60
        light = paint * (lit + ambient)[..., None] + (shine * lit)[..., None]
        light *= random.normal(0.8, 0.004, light.shape) / (1 + room + window)
        levels = displayed(light, 1.0) / 255
        levels += contrast * (levels**2 * (3 - 2 * levels) - levels)
        photos.append(np.round(255 * levels).astype(np.uint8))
    lamps = gs.reflectance.PointLights(directions)
    return Dome(photos, lamps, gs.NormalMap(normals, "opencv"), z * (size - 1))
