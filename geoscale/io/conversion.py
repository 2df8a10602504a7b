"""Everything that the top-level calls accept in place of a `Surface`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.pieces import Pieces
from geoscale.io.reading import read, read_large, tables_in
from geoscale.surface.crs import same_system
from geoscale.surface.surface import Surface


class Derived(Protocol):
    """`Features` or a `ScaleSpace`, which keep the surface that they are of."""

    @property
    def surface(self) -> Surface: ...


class Convertible(Protocol):
    """A `Chart` or a `NormalMap`."""

    def to_surface(self) -> Surface: ...


class Assembled(Protocol):
    """A `Group` of scans."""

    def surface(self) -> Surface: ...


class TrimeshGeometry(Protocol):
    """A `Trimesh`, `PointCloud` or `Scene`, named by a method so that trimesh is not imported."""

    def apply_transform(self, matrix: Any, /) -> Any: ...


class Open3dGeometry(Protocol):
    """A `PointCloud` or `TriangleMesh` of Open3D, legacy or tensor."""

    def get_axis_aligned_bounding_box(self) -> Any: ...


#: Whatever stands for one surface. An array holds points: (n, 3), or a grid (rows, cols, 3).
SurfaceLike: TypeAlias = (
    Surface
    | AnyPath
    | NDArray[Any]
    | Derived
    | Convertible
    | Assembled
    | TrimeshGeometry
    | Open3dGeometry
)


def as_surface(thing: SurfaceLike) -> Surface:
    if isinstance(thing, Surface):
        return thing
    if isinstance(thing, str | PathLike):
        return read(thing)
    if isinstance(thing, Pieces):
        raise InputError("a scan in pieces is not in memory; use its .sample, or loop over it")
    if isinstance(thing, np.ndarray):
        return Surface.from_grid(thing) if thing.ndim == 3 else Surface.from_points(thing)
    if hasattr(thing, "to_surface"):
        return thing.to_surface()
    if isinstance(own := getattr(thing, "surface", None), Surface):
        return own
    if callable(own):
        return own()
    packages = {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}
    if "trimesh" in packages:
        return Surface.from_trimesh(thing)
    if "open3d" in packages:
        return Surface.from_open3d(thing)
    raise InputError(
        f"expected a Surface, a path, an array of points or a trimesh or Open3D geometry, "
        f"not {type(thing).__name__}"
    )


def as_sample(thing: SurfaceLike | Pieces) -> Surface:
    """As `as_surface`, but only a sample of a scan that is in pieces, or in a large file."""
    if isinstance(thing, str | PathLike) and len(tables_in(Path(thing))) == 1:
        thing = read_large(Path(thing)) or thing
    return thing.sample if isinstance(thing, Pieces) else as_surface(thing)


def as_scans(thing: SurfaceLike | Sequence[SurfaceLike]) -> list[Surface]:
    """The scans of a group or a list, or else the one surface. Equal systems are spelled alike."""
    if callable(own := getattr(thing, "scans", None)):
        return own()
    if isinstance(thing, str) or not isinstance(thing, Sequence):
        return [as_surface(thing)]
    if not thing:
        raise InputError("the list holds no scans")
    scans = [as_surface(each) for each in thing]
    first = next((scan.crs for scan in scans if scan.crs), "")
    return [replace(s, crs=first) if s.crs and same_system(s.crs, first) else s for s in scans]
