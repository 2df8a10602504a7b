"""Points as lines of text: XYZ, PTS and CSV, as scanners, spreadsheets and people write them."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.columns import (
    COLOR_NAMES,
    INTENSITY_NAMES,
    NORMAL_NAMES,
    Columns,
    surface_from_columns,
)
from geoscale.io.delimited import read_delimited
from geoscale.surface.surface import Surface

_ALIASES = {
    **{name.replace("_", ""): name for names in NORMAL_NAMES + COLOR_NAMES for name in names},
    **{name.replace("_", ""): name for name in INTENSITY_NAMES},
    **{form.format(axis): axis for axis in "xyz" for form in ("{}", "pos{}", "point{}", "{}coord")},
    **{f"points{index}": axis for index, axis in enumerate("xyz")},
    **{"easting": "x", "northing": "y", "elevation": "z", "height": "z"},
}


def read_text_points(path: Path) -> list[Surface]:
    names, table = read_delimited(path, _ALIASES, [{"x", "y", "z"}])
    columns = dict(zip(names, table.T, strict=True)) if names else _guess_columns(table)
    return [surface_from_columns(columns)]


def _guess_columns(table: Floats) -> Columns:
    """x, y and z; then three columns of unit length are normals, and three of bytes are colours."""
    if table.shape[1] > 3 and len(table) > 3 and (np.diff(table[:, 0]) == 1).all():
        raise InputError(
            "its first column counts the rows; add a header line that names x, y and z"
        )
    columns = dict(zip("xyz", table.T, strict=False))
    rest = table[:, 3:]
    # PTS has its intensity before the colours.
    if (
        rest.shape[1] in (1, 4, 7)
        and not (rest.shape[1] == 4 and _are_colors(rest[:, :3]) and (rest[:, 3] == 255).all())
        and not _are_normals(rest[:, :3])
    ):
        columns["intensity"], rest = rest[:, 0], rest[:, 1:]
    while rest.shape[1] >= 3:
        if _are_normals(rest[:, :3]):
            columns.update(zip(NORMAL_NAMES[0], rest.T, strict=False))
        elif _are_colors(rest[:, :3]):
            columns.update(zip(COLOR_NAMES[0], rest.T, strict=False))
        rest = rest[:, 3:]
    return columns


def _are_normals(values: Floats) -> bool:
    lengths = np.linalg.norm(values.clip(-2, 2), axis=1)
    return values.shape[1] == 3 and bool(np.mean(np.abs(lengths - 1) < 0.02) > 0.9)


def _are_colors(values: Floats) -> bool:
    return bool(((values == values.round()) & (values >= 0) & (values <= 255)).all())


def write_text_points(stream: BinaryIO, surface: Surface, columns: Columns, separator: str) -> None:
    if surface.faces is not None:
        raise InputError("a list of points cannot hold a mesh's faces; write PLY")
    header = ("" if separator == "," else "# ") + separator.join(columns)
    table = np.stack(list(columns.values()), axis=1)
    np.savetxt(stream, table, "%.17g", separator, header=header, comments="")
