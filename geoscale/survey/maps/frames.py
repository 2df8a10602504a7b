"""What sections and rasters share: the surface on its map, and the axes of a plane there."""

from collections.abc import Sequence
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import Floats
from geoscale.assembly.groups import Group
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_scans
from geoscale.io.reading import read_all
from geoscale.surface.checks import as_finite
from geoscale.surface.merging import in_world, merged
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: A plane is level if its normal is within this many radians of z.
_LEVEL = 1e-9


def on_its_map(thing: SurfaceLike | Sequence[SurfaceLike]) -> Surface:
    """One surface, moved by the poses that its scans have."""
    if isinstance(thing, Group):
        return in_world(thing.surface())
    scans = read_all(thing) if isinstance(thing, str | PathLike) else as_scans(thing)
    return in_world(scans[0]) if len(scans) == 1 else merged(scans)


def plane_axes(normal: ArrayLike) -> Floats:
    """(3, 3) rows: right, up and the normal, for one who faces the side that the normal is on.

    A level plane has east and north. On any other, right is level.
    """
    direction = normalised(as_finite(normal, "normal", (3,)))
    if not direction.any():
        raise InputError("a plane's normal cannot be zero")
    is_level = np.linalg.norm(direction[:2]) < _LEVEL
    right = np.array([1.0, 0.0, 0.0]) if is_level else normalised(np.cross((0, 0, 1), direction))
    return np.array([right, np.cross(direction, right), direction])
