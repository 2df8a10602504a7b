"""ASTM E57, through libE57Format: several scans, each with its grid and pose."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._extras import import_extra
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.columns import surface_from_columns
from geoscale.io.stations import with_station
from geoscale.io.storage import blamed_on_format, unpacked
from geoscale.surface.checks import MOST_POINTS
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts

_NAMES = {
    **{f"cartesian{axis.upper()}": axis for axis in "xyz"},
    **{f"color{color.title()}": color for color in ("red", "green", "blue")},
    **{f"nor:normal{axis.upper()}": f"n{axis}" for axis in "xyz"},
    **{f"spherical{part.title()}": part for part in ("range", "azimuth", "elevation")},
    "intensity": "intensity",
    "rowIndex": "row",
    "columnIndex": "column",
    "cartesianInvalidState": "invalid",
    "sphericalInvalidState": "invalid range",
}
#: Points read at once, so that memory follows the data and not what the header promises.
_CHUNK = 2**18
#: A grid with more cells than this to the point is not worth its memory.
_SPARSEST = 200


def read_e57(path: Path) -> list[Surface]:
    pye57 = import_extra("pye57", "lidar")
    with (
        unpacked(path) as plain,
        blamed_on_format("E57", pye57.libe57.E57Exception),
        pye57.E57(str(plain)) as file,
    ):
        headers = [file.get_header(index) for index in range(file.scan_count)]
        return [
            _scan(_columns(pye57.libe57, file, header), _pose(header))
            for header in headers
            if header.point_count
        ]


def _columns(library: Any, file: Any, header: Any) -> dict[str, Floats]:
    """Every field as doubles: pye57's own reader overflows on 16-bit colours."""
    if header.point_count > MOST_POINTS:
        raise InputError(
            f"a scan promises {header.point_count:,} points; the limit is {MOST_POINTS:,}"
        )
    fields = [field for field in header.point_fields if field in _NAMES]
    chunk, buffers = np.empty((len(fields), _CHUNK)), library.VectorSourceDestBuffer()
    for field, values in zip(fields, chunk, strict=True):
        buffers.append(library.SourceDestBuffer(file.image_file, field, values, _CHUNK, True, True))
    reader, pieces = header.points.reader(buffers), []
    try:
        while count := reader.read():
            pieces.append(chunk[:, :count].copy())
    finally:
        reader.close()
    return dict(zip(map(_NAMES.__getitem__, fields), np.hstack(pieces), strict=True))


def _pose(header: Any) -> Floats | None:
    if not header.has_pose():
        return None
    return from_parts(
        Rotation.from_quat(np.roll(header.rotation, -1)).as_matrix(), header.translation
    )


def _scan(columns: dict[str, Floats], pose: Floats | None) -> Surface:
    spherical = {"range", "azimuth", "elevation"} <= set(columns) and "x" not in columns
    if spherical:
        level = columns["range"] * np.cos(columns["elevation"])
        columns["x"], columns["y"] = (
            level * np.cos(columns["azimuth"]),
            level * np.sin(columns["azimuth"]),
        )
        columns["z"] = columns["range"] * np.sin(columns["elevation"])
    if (
        invalid := columns.get("invalid range" if spherical else "invalid")
    ) is not None and "x" in columns:
        columns["x"][invalid != 0] = np.nan
    surface = replace(surface_from_columns(columns), pose=pose)
    if {"row", "column"} <= set(columns):
        surface = replace(
            surface, grid=_grid(*(columns[name][surface.indices] for name in ("row", "column")))
        )
    return with_station(surface, np.zeros(3), stated=spherical)


def _grid(rows: Floats, cols: Floats) -> Integers | None:
    """None where several returns share a cell: as a cloud, the scan keeps them all."""
    shape = int(np.ptp(rows)) + 1, int(np.ptp(cols)) + 1
    if min(shape) < 2 or shape[0] * shape[1] > min(_SPARSEST * len(rows), MOST_POINTS):
        return None
    grid = np.full(shape, -1, np.int32)
    grid[(rows - rows.min()).astype(int), (cols - cols.min()).astype(int)] = np.arange(len(rows))
    return grid if np.count_nonzero(grid >= 0) == len(rows) else None
