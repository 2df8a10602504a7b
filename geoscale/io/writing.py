"""Writing surfaces, in the format that a file's name gives."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.columns import columns_of
from geoscale.io.comments import unit_comment
from geoscale.io.conversion import SurfaceLike, as_scans, as_surface
from geoscale.io.e57_writing import write_e57
from geoscale.io.las_writing import write_las
from geoscale.io.off import write_off
from geoscale.io.pcd import write_pcd
from geoscale.io.pieces import Pieces
from geoscale.io.ply import write_ply
from geoscale.io.storage import drafting, naming, replacing
from geoscale.io.text import write_text_points
from geoscale.surface.checks import as_field
from geoscale.surface.merging import merged
from geoscale.surface.surface import Surface
from geoscale.surface.up import as_up

_log = logging.getLogger(__name__)

_TEXT = {".xyz": " ", ".asc": " ", ".txt": " ", ".csv": ",", ".tsv": "\t"}
_SURVEYS = ".las", ".laz", ".e57"
IN_PIECES = ".ply", *_SURVEYS
_FOR_POINTS = ".pcd", *_SURVEYS, *_TEXT
_FOR_MESHES = ".obj", ".off", ".stl", ".glb"
SUFFIXES = ".ply", *_FOR_POINTS, *_FOR_MESHES
#: Single precision may move a point by this share of the surface's extent: 0.1 mm in 100 m.
_ROUNDING = 1e-6
#: The bytes of free text that a binary STL starts with.
_STL_HEADER = 80


def write(
    path: AnyPath,
    surface: SurfaceLike | Pieces | list[SurfaceLike] | list[Surface],
    *,
    values: Mapping[str, ArrayLike] | None = None,
    single: bool | None = None,
    up: ArrayLike | str | None = None,
) -> None:
    """Write a surface, a group or a list of scans. The file appears whole or not at all.

    PLY keeps everything, and PCD, E57, LAS and LAZ every field of the points. XYZ and CSV keep
    those too, but no coordinate system. OBJ, OFF, STL and GLB are for meshes. E57 and GLB are in
    metres, to which a known unit is converted.

    Parameters
    ----------
    surface : Surface, Pieces, Group, list of Surface, or trimesh or Open3D geometry
        Several scans stay apart in E57, each with its pose and name. For the other formats they are
        moved by their poses and merged. `Pieces` are written one by one, to PLY, LAS, LAZ or E57.
    values : {name: (n, ...)}, optional
        Further fields, such as distances, beside the surface's own; not for the mesh formats.
    single : bool, optional
        Write 32-bit floats to PLY, PCD or text, as STL and GLB always do; it is refused where it
        would blur the surface, as with map coordinates. By default PCD has them wherever they do
        not, because PCL and Open3D read no others from it, and the other formats have doubles.
    up : (3,) or str, optional
        For GLB, whose viewers have y up: the direction in the mesh's frame that they are to show
        upward, such as "z", or (0, -1, 0) in a camera's frame. By default it is the mesh's own
        `up`. `read` undoes the turn.

    Examples
    --------
    >>> import geoscale as gs
    >>> scan = gs.read("data_samples/pebble_000.ply")
    >>> gs.write("pebble.pcd", scan, values={"depth": scan.points[:, 2]})
    >>> list(gs.read("pebble.pcd").values)
    ['depth']
    """
    suffix = Path(path).suffix.lower()
    if up is not None and suffix != ".glb":
        raise InputError(f"{path}: up= is for GLB")
    if suffix not in SUFFIXES or (values and suffix in _FOR_MESHES):
        choices = [each for each in SUFFIXES if not values or each not in _FOR_MESHES]
        raise InputError(f"{path}: the name must end in one of {', '.join(choices)}")
    if isinstance(surface, Pieces):
        if surface.is_whole:
            return write(path, surface.sample, values=values, single=single, up=up)
        if suffix not in IN_PIECES or values or single:
            raise InputError(
                f"{path}: a scan in pieces is written only as {', '.join(IN_PIECES)}, and with "
                "neither values= nor single="
            )
        with naming(Path(path), os_errors=False):
            return _write_pieces(path, [surface], suffix)
    if suffix == ".e57":
        scans = as_scans(surface)
    else:
        scans = [
            merged(as_scans(surface)) if isinstance(surface, list | tuple) else as_surface(surface)
        ]
    with naming(Path(path), os_errors=False):
        for scan in scans:
            _check_kind(scan, suffix)
        if values and len(scans) > 1:
            raise InputError("values= is for one surface; give each scan its own")
        scan = _with_values(scans[0], values or {})
        scan = scan if up is None else replace(scan, up=as_up(up))
        if suffix in _SURVEYS:
            return _write_pieces(path, list(map(Pieces, [scan, *scans[1:]])), suffix)
        with replacing(path) as stream:
            _write(stream, scan, suffix, single)
    if lost := not_kept(scan, suffix):
        _log.warning("%r has no place for %r; PLY has", Path(path).name, ", ".join(lost))


def _write_pieces(path: AnyPath, scans: list[Pieces], suffix: str) -> None:
    if suffix == ".e57":
        with drafting(path) as draft:
            return write_e57(draft, scans)
    with replacing(path) as stream:
        if suffix == ".ply":
            write_ply(stream, scans[0], False)
        else:
            write_las(stream, scans[0], compress=suffix == ".laz")


def not_kept(scan: Surface, suffix: str) -> list[str]:
    """The fields of a scan that a format has no place for."""
    lost = []
    if suffix in _FOR_MESHES:
        lost += ["colours"] * (suffix == ".stl" and scan.colors is not None)
        lost += ["intensities"] * (scan.intensities is not None) + list(scan.values)
    if suffix in _FOR_MESHES or suffix in _TEXT:
        lost += ["the coordinate system"] * bool(scan.crs) + ["station names"] * bool(scan.stations)
    return lost + ["the unit"] * (suffix in (".csv", ".tsv") and scan.unit is not None)


def _check_kind(scan: Surface, suffix: str) -> None:
    if suffix in _FOR_POINTS and scan.faces is not None:
        raise InputError(f"{suffix[1:].upper()} cannot hold a mesh's faces; write PLY")
    if suffix in _FOR_MESHES and scan.faces is None:
        raise InputError(
            f"{suffix[1:].upper()} is for meshes, and this is a {scan.kind}; write PLY"
        )


def _with_values(scan: Surface, values: Mapping[str, ArrayLike]) -> Surface:
    taken = set(columns_of(scan)) if values else set()
    for name in values:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or name.lower() in taken:
            raise InputError(
                f"{name!r} cannot name a column: it is taken, or is not one plain word"
            )
        taken.add(name.lower())
    fields = {**scan.values, **values}
    count = len(scan.points)
    return replace(
        scan, values={key: as_field(each, key, (count,)) for key, each in fields.items()}
    )


def _write(stream: BinaryIO, scan: Surface, suffix: str, single: bool | None) -> None:
    if suffix == ".glb":
        return _write_glb(stream, scan)
    if (single or suffix == ".stl") and not _fits_single(scan.points):
        raise InputError(
            "32-bit floats would blur these points; write doubles, or move the surface nearer to "
            "the origin"
        )
    if single:
        narrowed = {
            name: array.astype(np.float32)
            for name, array in scan.values.items()
            if array.dtype.kind == "f" and _fits_single(array.reshape(-1, 1))
        }
        scan = replace(scan, values=scan.values | narrowed)
    if suffix == ".ply":
        write_ply(stream, Pieces(scan), bool(single))
    elif suffix == ".pcd":
        write_pcd(stream, scan, _fits_single(scan.points) if single is None else single)
    elif suffix in _TEXT:
        write_text_points(stream, scan, _TEXT[suffix], bool(single))
    elif suffix == ".off":
        write_off(stream, scan)
    elif suffix == ".stl":
        # The header is free text, which must not start with "solid".
        header = unit_comment(scan.unit).strip("#\n ").encode().ljust(_STL_HEADER, b"\0")
        stream.write(header + scan.to_trimesh().export(file_type="stl")[_STL_HEADER:])
    else:
        # trimesh counts digits after the point.
        digits = 17 - min(0, int(np.log10(np.abs(scan.points).max() or 1.0)))
        stream.write(unit_comment(scan.unit).encode())
        scan.to_trimesh().export(stream, file_type="obj", digits=digits)


def _write_glb(stream: BinaryIO, mesh: Surface) -> None:
    from geoscale.io.gltf import glb_of  # trimesh is slow to import

    mesh = mesh if mesh.unit is None else mesh.to_unit("m")
    centre = (mesh.points.min(axis=0) + mesh.points.max(axis=0)) / 2
    stream.write(glb_of(mesh, np.zeros(3) if _fits_single(mesh.points) else centre))


def _fits_single(table: NDArray[Any]) -> bool:
    table = table[np.isfinite(table).all(axis=1)]
    with np.errstate(over="ignore"):
        error = np.abs(table.astype(np.float32) - table).max(initial=0)
    return bool(not error or error <= _ROUNDING * np.ptp(table, axis=0).max())
