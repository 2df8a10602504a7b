"""Everything that the top-level calls accept in place of a `Surface`."""

from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from geoscale.errors import InputError
from geoscale.io.reading import read
from geoscale.surface.surface import Surface

#: A `Surface`, a path, an array of points, a chart, a group, or a geometry of trimesh or Open3D,
#: whose types cannot be named without importing them.
SurfaceLike: TypeAlias = Any


def as_surface(thing: SurfaceLike) -> Surface:
    if isinstance(thing, Surface):
        return thing
    if isinstance(thing, str | PathLike):
        return read(thing)
    if isinstance(thing, np.ndarray):
        return Surface.from_grid(thing) if thing.ndim == 3 else Surface.from_points(thing)
    if hasattr(thing, "to_surface"):
        return thing.to_surface()
    if callable(getattr(thing, "surface", None)):
        return thing.surface()
    packages = {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}
    if "trimesh" in packages:
        return Surface.from_trimesh(thing)
    if "open3d" in packages:
        return Surface.from_open3d(thing)
    raise InputError(
        f"expected a Surface, a path, an array of points or a trimesh or Open3D geometry, "
        f"not {type(thing).__name__}"
    )
