"""Rusinkiewicz's angles of two directions about the normal +z.

θh lies between the normal and the half vector, θd between that and either direction, and φd is the
turn of the incoming direction about the half vector, from the side away from the normal.
"""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.transforms import normalised

#: Measurements at more than 80° from the normal are unreliable.
GRAZING = float(np.radians(80))


def as_directions(directions: ArrayLike, name: str) -> Floats:
    array = np.asarray(directions, np.float64)
    if array.shape[-1:] != (3,) or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite vectors of shape (..., 3)")
    return normalised(array)


def half_difference(incoming: ArrayLike, outgoing: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """θh, θd and φd for directions (..., 3) that point away from the surface.

    Parameters
    ----------
    incoming, outgoing : (..., 3)
        Towards the light and the viewer, in a frame whose z is the normal.

    Returns
    -------
    theta_h, theta_d, phi_d : (...)
        Rusinkiewicz's half and difference angles, in radians.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> theta_h, theta_d, _ = reflectance.half_difference([1, 0, 1], [-1, 0, 1])  # a mirror pair
    >>> np.degrees([theta_h, theta_d]).round().tolist()
    [0.0, 45.0]
    """
    light, view = as_directions(incoming, "incoming"), as_directions(outgoing, "outgoing")
    x, y, z = np.moveaxis(light + view, -1, 0)
    dx, dy, dz = np.moveaxis(light - view, -1, 0)
    theta_h = np.arctan2(np.hypot(x, y), z)
    phi_h = np.arctan2(y, x)
    outward = np.cos(theta_h) * (dx * np.cos(phi_h) + dy * np.sin(phi_h)) - dz * np.sin(theta_h)
    across = dy * np.cos(phi_h) - dx * np.sin(phi_h)
    theta_d = np.arctan2(np.hypot(outward, across), np.sqrt(x * x + y * y + z * z))
    return theta_h, theta_d, np.arctan2(across, outward) % (2 * np.pi)


def to_directions(
    theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
) -> tuple[Floats, Floats]:
    """The incoming and outgoing directions (..., 3), with their half vector in the xz plane.

    Parameters
    ----------
    theta_h, theta_d, phi_d : (...)
        Rusinkiewicz's half and difference angles, in radians.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale import reflectance
    >>> incoming, outgoing = reflectance.to_directions(0, np.radians(30))
    >>> incoming.round(2).tolist()
    [0.0, 0.5, 0.87]
    """
    h, d, phi = np.broadcast_arrays(theta_h, theta_d, phi_d)
    half = np.stack([np.sin(h), np.zeros(h.shape), np.cos(h)], axis=-1) * np.cos(d)[..., None]
    aside = np.stack([np.cos(h) * np.cos(phi), np.sin(phi), -np.sin(h) * np.cos(phi)], axis=-1)
    return half + aside * np.sin(d)[..., None], half - aside * np.sin(d)[..., None]


def cosines(theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike) -> tuple[Floats, Floats]:
    """cos θi and cos θo."""
    mean = np.cos(theta_h) * np.cos(theta_d)
    half = np.sin(theta_h) * np.sin(theta_d) * np.cos(phi_d)
    return mean - half, mean + half


def half_angles(count: int) -> Floats:
    """θh from 0 to 90° by even steps of its root, which resolves a sharp highlight."""
    return np.linspace(0, 1, count) ** 2 * np.pi / 2
