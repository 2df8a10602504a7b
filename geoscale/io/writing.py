"""Writing surfaces, in the format that a file's name gives."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io.columns import columns_of
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.io.meshes import write_mesh
from geoscale.io.pcd import write_pcd
from geoscale.io.ply import write_ply
from geoscale.io.storage import replacing
from geoscale.io.text import write_text_points
from geoscale.surface.checks import as_floats

_WITH_COLUMNS = ".ply", ".pcd", ".xyz", ".csv"
_FOR_MESHES = ".obj", ".off", ".stl", ".glb"
#: Single precision may move a point by this share of the surface's extent: 0.1 mm in 100 m.
_ROUNDING = 1e-6


def write(
    path: AnyPath,
    surface: SurfaceLike,
    *,
    values: Mapping[str, ArrayLike] | None = None,
    single: bool | None = None,
) -> None:
    """Write a surface. The file appears whole or not at all.

    PLY keeps everything, and PCD all but faces. XYZ and CSV keep what belongs to each point. OBJ,
    OFF, STL and GLB are for meshes.

    Parameters
    ----------
    values : {name: (n,)}, optional
        Further numbers for each point, such as distances; not for the mesh formats.
    single : bool, optional
        Write 32-bit floats, as STL and GLB always do; it is refused where it would blur the
        surface, as with map coordinates. By default PCD has them wherever they do not, because PCL
        and Open3D read no others from it, and the other formats have doubles.
    """
    scan, suffix = as_surface(surface), Path(path).suffix.lower()
    if suffix not in _WITH_COLUMNS + (() if values else _FOR_MESHES):
        choices = ", ".join(_WITH_COLUMNS + (() if values else _FOR_MESHES))
        raise InputError(f"{path}: the name must end in one of {choices}")
    columns = columns_of(scan)
    for name, column in (values or {}).items():
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name.lower() in map(
            str.lower, columns
        ):
            raise InputError(
                f"{name!r} cannot name a column: it is taken, or is not one plain word"
            )
        columns[name] = as_floats(column, name, (len(scan.points),))
    if single is None:
        single = suffix == ".pcd" and _fits_single(scan.points)
    if single or suffix in (".stl", ".glb"):
        if not _fits_single(scan.points):
            raise InputError(
                f"{path}: 32-bit floats would blur these points; write doubles, or move the "
                "surface nearer to the origin"
            )
        columns = {
            k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in columns.items()
        }
    with replacing(path) as stream:
        if suffix == ".ply":
            write_ply(stream, scan, columns)
        elif suffix == ".pcd":
            write_pcd(stream, scan, columns)
        elif suffix in _WITH_COLUMNS:
            write_text_points(stream, scan, columns, "," if suffix == ".csv" else " ")
        else:
            write_mesh(stream, scan, suffix[1:])


def _fits_single(points: Floats) -> bool:
    error = np.abs(points.astype(np.float32) - points).max()
    return bool(error <= _ROUNDING * np.ptp(points, axis=0).max())
