"""The control file: points that are known both in a scan and on the map, as a spreadsheet saved it.

It is not read as a table of points is, since its names must stay text and its cells may be empty.
"""

import codecs
import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoscale._extras import import_extra
from geoscale._types import Booleans, Floats
from geoscale.errors import InputError
from geoscale.io.lines import SEPARATORS, is_missing, is_number, lines_of
from geoscale.io.storage import blamed_on_format, naming, read_bytes, suffix_of
from geoscale.units import factor_between, unit_named

#: The most rows. A large survey has a few hundred.
MOST_POINTS = 2000
#: The most bytes in a file, which is far more than so many rows need.
_MOST_BYTES = 2**24
#: The header must come within this many rows.
_LONGEST_PREAMBLE = 50
_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_LOCAL = "x", "y", "z"
_ON_MAP = "east", "north", "height"
#: The titles of each column, in lower case and without spaces.
_TITLES = {
    "name": "name id point pointid pointname target label",
    "x": "x",
    "y": "y",
    "z": "z",
    "east": "east easting eastings e",
    "north": "north northing northings n",
    "height": "height elevation elev h up",
    "scan": "scan station",
    "check": "check checkpoint",
}
_COLUMNS = {title: name for name, titles in _TITLES.items() for title in titles.split()}
#: A title, and the unit that may follow it.
_TITLE = re.compile(r"(.*?)(?:[(\[/](.*?)[)\]]?)?")
_YES = {"1", "x", "y", "yes", "true", "check", "✓", "✔", "ja", "wahr", "oui", "vrai", "verdadero"}
_NO = {"", "0", "-", "n", "no", "false", "control", "nein", "falsch", "non", "faux", "falso"}
#: Whole numbers whose digits are grouped in threes, by a comma or a point.
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{}\d{{3}})+"


class ControlTable(NamedTuple):
    names: list[str]
    local: Floats  #: (n, 3)
    on_map: Floats  #: (n, 3), with NaN for what was not surveyed
    scans: list[str]  #: whose frame each is in; empty for the group's
    is_check: Booleans
    local_unit: str | None  #: as the header states it
    map_unit: str | None


def read_control(path: Path) -> ControlTable:
    with naming(path):
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"a control file has at most {_MOST_BYTES:,} bytes")
        tables = _sheets(path) if suffix_of(path) in _WORKBOOKS else _readings(path)
        headers = [
            (len(_header(row)), -number, -line)
            for number, rows in enumerate(tables)
            for line, row in enumerate(rows[:_LONGEST_PREAMBLE])
        ]
        if not headers:
            raise InputError("it has no rows")
        _, number, line = max(headers)
        return _table(tables[-number], -line)


def _sheets(path: Path) -> list[list[list[str]]]:
    calamine = import_extra("python_calamine", "lidar")
    with blamed_on_format("workbook", calamine.CalamineError):
        book = calamine.CalamineWorkbook.from_path(path)
        sheets = [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]
    return [[[str(cell).removesuffix(".0") for cell in row] for row in rows] for rows in sheets]


def _readings(path: Path) -> list[list[list[str]]]:
    """The file's rows under each separator. Excel saves UTF-16 and Windows' code page too."""
    content = read_bytes(path)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    with blamed_on_format("delimited text", csv.Error):
        return [
            list(csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True))
            for separator in SEPARATORS
        ]


def _header(row: list[str]) -> list[tuple[str, int, str]]:
    """The name, place and stated unit of each column that is known."""
    found = []
    for place, cell in enumerate(row):
        match = _TITLE.fullmatch(re.sub(r"[\s_.#]", "", cell.casefold()))
        if match and match[1] in _COLUMNS:
            found.append((_COLUMNS[match[1]], place, match[2] or ""))
    return found


def _table(rows: list[list[str]], first: int) -> ControlTable:
    header = _header(rows[first])
    places = {name: place for name, place, _ in header}
    if missing := [name for name in ("name", *_LOCAL, *_ON_MAP) if name not in places]:
        raise InputError(
            "a control file needs a header with name, x, y, z, east, north and height; this one "
            f"has no {', '.join(missing)}"
        )
    if twice := [name for name, place, _ in header if places[name] != place]:
        raise InputError(f"two of its columns stand for {twice[0]}")
    cells = _cells(rows, first, places)
    values = _numbers(cells)
    units = {name: stated for name, _, stated in header}
    local, local_unit = _in_one_unit(values[:, :3], [units[name] for name in _LOCAL])
    on_map, map_unit = _in_one_unit(values[:, 3:], [units[name] for name in _ON_MAP])
    for line, own, surveyed in zip(cells, local, np.isfinite(on_map), strict=True):
        if not np.isfinite(own).all():
            raise InputError(f"row {line} lacks x, y or z")
        if surveyed[0] != surveyed[1] or not surveyed.any():
            raise InputError(f"row {line} needs east and north, or a height, or all three")
    is_check = np.array([_is_check(row.get("check", ""), line) for line, row in cells.items()])
    scans = [row.get("scan", "") for row in cells.values()]
    return ControlTable(_names(cells), local, on_map, scans, is_check, local_unit, map_unit)


def _cells(rows: list[list[str]], first: int, places: dict[str, int]) -> dict[int, dict[str, str]]:
    """By the rows' numbers from 1, without those that hold no coordinate, such as notes."""
    cells = {}
    for line, row in enumerate(rows[first + 1 :], first + 2):
        own = {name: "".join(row[place : place + 1]).strip() for name, place in places.items()}
        if "".join(row).lstrip().startswith("# ") or not any(own[k] for k in _LOCAL + _ON_MAP):
            continue
        if "".join(row[len(rows[first]) :]).strip():
            raise InputError(
                f"row {line} has more cells than the header; if its commas are decimal marks too, "
                "save it with semicolons"
            )
        cells[line] = own
    if not 0 < len(cells) <= MOST_POINTS:
        raise InputError(f"a control file has 1 to {MOST_POINTS:,} points, not {len(cells):,}")
    return cells


def _numbers(cells: dict[int, dict[str, str]]) -> Floats:
    """(n, 6), with the file's one decimal mark, and with digits that may be grouped."""
    texts = {
        (line, name): re.sub(r"[\s'’]", "", row[name]).replace("−", "-")
        for line, row in cells.items()
        for name in _LOCAL + _ON_MAP
    }
    marks = {mark for text in texts.values() if (mark := _decimal_mark(text))}
    unsure = {mark for text in texts.values() for mark in ".," if mark in text}
    if len(marks or unsure) > 1:
        raise InputError("it mixes decimal points with decimal commas; use one of them")
    grouping = "." if (marks or unsure) == {","} else ","
    values = []
    for (line, name), text in texts.items():
        whole = re.match(_GROUPED.format(grouping) + r"(?!\d)", text)
        plain = text if whole is None else whole[0].replace(grouping, "") + text[whole.end() :]
        if not is_missing(plain) and not (is_number(plain) and "inf" not in plain.lower()):
            raise InputError(f"row {line} has {cells[line][name][:40]!r} for {name}")
        values.append(np.nan if is_missing(plain) else float(plain.replace(",", ".")))
    return np.reshape(values, (-1, 6))


def _decimal_mark(text: str) -> str | None:
    """The mark that a number shows to be its file's. That of 1,234 may be either."""
    marks = re.findall(r"[.,]", text)
    if marks and re.fullmatch(_GROUPED.format(marks[0]), text):
        return None if len(marks) == 1 else {".": ",", ",": "."}[marks[0]]
    return marks[-1] if marks else None


def _in_one_unit(values: Floats, stated: list[str]) -> tuple[Floats, str | None]:
    if unknown := [text for text in stated if text and unit_named(text) is None]:
        raise InputError(f"its header has {unknown[0]!r} where a unit of length should be")
    units = [unit_named(text) for text in stated]
    unit = next(filter(None, units), None)
    return values * [factor_between(each, unit) or 1.0 for each in units], unit


def _is_check(cell: str, line: int) -> bool:
    if cell.casefold() not in _YES | _NO:
        raise InputError(f"row {line} has {cell[:40]!r} for check; write yes, no or nothing")
    return cell.casefold() in _YES


def _names(cells: dict[int, dict[str, str]]) -> list[str]:
    """A point that several scans saw has the scan after its name."""
    own = [row["name"] or f"row {line}" for line, row in cells.items()]
    names = [
        f"{name} ({row['scan']})" if own.count(name) > 1 and row.get("scan") else name
        for name, row in zip(own, cells.values(), strict=True)
    ]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"it has two points named {twice[0][:40]!r}")
    return names
