"""The unit that programs state in the comments of a file whose format has none."""

import re
from dataclasses import replace
from pathlib import Path

from geoscale.io.storage import read_start
from geoscale.surface.surface import Surface
from geoscale.units import unit_named

#: The comments are sought in so many of a file's first bytes.
_START = 4096
#: "# Units: mm", "comment length unit = m", "# This file uses centimeters as units", "UNITS=mm".
_STATEMENT = re.compile(
    r"(?:^\W*(?:(?:comment|obj_info|file|length|linear|model|coordinates?) +)*units?\b[ \t:=]*"
    r"(?:(?:are|is) +)?(?:in +(?=\w))?|(?<!\w)(?<!\w )units?=|\bfile uses +(?=\S+ as units))"
    r"((?:us[ _-]?)?(?:survey[ _])?[^\W\d]+)",
    re.IGNORECASE | re.MULTILINE,
)


def unit_comment(unit: str | None) -> str:
    """A line for a text format, in plain ASCII; nothing for an unknown unit."""
    return "" if unit is None else f"# units={unit.replace('µ', 'u')}\n"


def with_commented_unit(scan: Surface, path: Path) -> Surface:
    """The scan with the unit that its file's comments state, unless it has one."""
    if scan.unit is not None:
        return scan
    start = read_start(path, _START).decode("utf-8-sig", "replace")
    stated = set(map(unit_named, _STATEMENT.findall(start))) - {None}
    return replace(scan, unit=stated.pop()) if len(stated) == 1 else scan
