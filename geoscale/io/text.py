"""Points as lines of text: XYZ, PTS and CSV, as scanners, spreadsheets and people write them."""

import csv
import re
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.columns import columns_of, surface_from_columns
from geoscale.io.comments import unit_comment
from geoscale.io.delimited import read_table
from geoscale.io.fields import split
from geoscale.io.headers import Vocabulary, unit_of
from geoscale.io.names import AXES, COLOR_NAMES, INTENSITY_NAMES, NORMAL_NAMES, key_of
from geoscale.io.storage import suffix_of
from geoscale.io.unnamed import guess_names
from geoscale.surface.checks import eight_bit
from geoscale.surface.surface import Surface
from geoscale.units import common_unit, factor_between, unit_named

_AFFIXES = "", "pos", "position", "point", "coord", "coordinate", "loc", "location", "centroid"
_SURVEYED = {
    "x": ["e", "east", "easting", "eastings"],
    "y": ["n", "north", "northing", "northings"],
    "z": ["h", "height", "el", "elev", "elevation", "alt", "altitude", "u", "up", "rl"],
}
_VOCABULARY = Vocabulary(
    {
        **{key_of(n): n for names in NORMAL_NAMES + COLOR_NAMES + INTENSITY_NAMES for n in names},
        **{
            key: axis for axis in AXES for affix in _AFFIXES for key in (axis + affix, affix + axis)
        },
        **{f"points{index}": axis for index, axis in enumerate(AXES)},
        **{key: axis for axis, keys in _SURVEYED.items() for key in keys},
    },
    [set(AXES)],
)
#: A spreadsheet takes such text for a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"\s*'*[-=+@]")
#: Rows written at once.
_CHUNK = 2**16


def read_text_points(path: Path) -> list[Surface]:
    header, columns = read_table(path, _VOCABULARY)
    if header is None:
        names, titles = guess_names(columns, is_pts=suffix_of(path) == ".pts"), []
    else:
        names, titles = header.names, header.titles
    named = {name: columns.pop(index) for index, name in names.items()}
    for index, column in columns.items():
        title = "".join(titles[index : index + 1])
        named[title if title and title not in named else f"column_{index + 1}"] = _typed(column)
    units = {names[at]: _unit(titles[at]) for at in names if titles and names[at] in AXES}
    unit = common_unit(map(units.get, AXES))
    for axis, own in units.items():
        named[axis] = named[axis] * (factor_between(own, unit) or 1.0)
    return [replace(surface_from_columns(named), unit=unit)]


def _unit(title: str) -> str | None:
    """The unit in an axis's title. Other words in brackets, such as a datum, state none."""
    word = (unit_of(title) or "").strip()
    if word.startswith(("deg", "rad", "°")):
        raise InputError(f"its column {title[:40]} is an angle, not a length; project it")
    return unit_named(word)


def _typed(column: NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as such, and text without the apostrophe that kept it from being a formula."""
    if column.dtype.kind == "U":
        cells = column.tolist()
        return np.array([c[1:] if c[:1] == "'" and _FORMULA.match(c[1:]) else c for c in cells])
    is_whole = (np.abs(column) < 2**53).all() and (column == column.round()).all()
    return column.astype(np.int64) if is_whole else column


def write_text_points(stream: BinaryIO, surface: Surface, separator: str, single: bool) -> None:
    columns = columns_of(surface, single=single)
    if surface.colors is not None and eight_bit(surface.colors).max(initial=0) == 1:
        # Bytes that are all so dark would be read as shares, so they are written as shares.
        columns |= {name: columns[name] / 255 for name in COLOR_NAMES[0]}
    for name, array in surface.values.items():
        columns |= split(name, array, columns, widest=1)
    # A comment would keep a spreadsheet from finding the header of a CSV.
    start = f"{unit_comment(surface.unit)}# " if separator == " " else ""
    header = start + separator.join(columns)
    stream.write(f"{header}\n".encode())
    for first in range(0, len(surface.points), _CHUNK):
        cells = [_cells(column[first : first + _CHUNK]) for column in columns.values()]
        text = StringIO()
        writer = csv.writer(
            text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
        )
        writer.writerows(zip(*cells, strict=True))
        stream.write(text.getvalue().encode(errors="surrogateescape"))


def _cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind != "U":
        return (column.astype(np.uint8) if column.dtype == bool else column).tolist()
    lines = [" ".join(cell.splitlines()) for cell in column.tolist()]
    return [f"'{line}" if _FORMULA.match(line) else line for line in lines]
