"""Tables of numbers as text, as instruments, spreadsheets and people write them."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_text

#: A line's number, and its fields.
Row = tuple[int, list[str]]

#: In the order in which they are tried: a comma beside any of the first is a decimal comma.
_SEPARATORS = ";", "\t", "|", " ", ","
#: The first point must come within this many lines.
_LONGEST_PREAMBLE = 200
_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "null", "#n/a"}


def read_delimited(
    path: Path, aliases: dict[str, str], headers: list[set[str]]
) -> tuple[list[str], Floats]:
    """The names and the values of the known columns; or no names, and all columns of numbers.

    `aliases` gives our name for each title, in lower case without punctuation or units. A line is
    the header if it has all the names of one of `headers`.
    """
    text = read_text(path)
    if "\0" in text[:4096]:
        raise InputError("it is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    with blamed_on_format("delimited text", csv.Error):
        separator, start = _first_point(list(islice(_lines(text), _LONGEST_PREAMBLE)))
        first = next(_rows(islice(_lines(text), start, None), separator))[1]
        preamble = list(islice(_lines(text), start))
        while preamble and _is_damaged_point(preamble[-1], separator, len(first)):
            preamble.pop()
        rows = _rows(islice(_lines(text), len(preamble), None), separator, len(preamble))
        names = _header(preamble, separator, len(first), aliases, headers)
        wanted = list(names) or [index for index, field in enumerate(first) if _is_number(field)]
        promised = [int(line) for line in preamble[-1:] if re.fullmatch(r"\s*[0-9]{1,18}\s*", line)]
        table = _table(rows, wanted, len(first), promised)
    _check_commas(text, separator, bool(names))
    if promised and sum(promised) != len(table):
        raise InputError(
            f"it promises {sum(promised):,} points and has {len(table):,}; is it truncated?"
        )
    return list(names.values()), table


def _lines(text: str) -> Iterator[str]:
    return iter(StringIO(text, newline=None))


def _rows(lines: Iterable[str], separator: str, skipped: int = 0) -> Iterator[Row]:
    """The lines that are neither empty nor comments."""
    if separator == " ":
        split: Iterable[list[str]] = (
            line.replace('"', " ").partition("#")[0].split() for line in lines
        )
    else:
        split = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for number, fields in enumerate(split, skipped + 1):
        if (content := "".join(fields).strip()) and not content.startswith(("#", "//", "%")):
            yield number, fields


def _is_number(field: str) -> bool:
    return bool(_NUMBER.fullmatch(field.strip().replace("−", "-")))


def _first_point(lines: list[str]) -> tuple[str, int]:
    """The separator, and the index of the first line that is mostly numbers, three at least."""
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            for _, fields in _rows([line], separator):
                filled = [field.strip() for field in fields if field.strip()]
                numbers = sum(_is_number(field) and field[-1] != "," for field in filled)
                alone = separator != " " or numbers >= len(filled) - 1
                if numbers >= 3 and alone:
                    return (
                        " "
                        if separator == "\t" and "\t\t" in line.strip() and " " in line
                        else separator
                    ), index
    raise InputError(f"none of its first {_LONGEST_PREAMBLE} lines holds a point's three numbers")


def _is_damaged_point(line: str, separator: str, width: int) -> bool:
    """Whether a line before the first whole point is more like a point than like a title."""
    rows = _rows([line], separator)
    return any(len(fields) == width and sum(map(_is_number, fields)) >= 2 for _, fields in rows)


def _header(
    preamble: list[str],
    separator: str,
    width: int,
    aliases: dict[str, str],
    headers: list[set[str]],
) -> dict[int, str]:
    """The place and our name of each known column, from the last line that is a header."""
    for line in reversed(preamble):
        bare = re.sub(r"\s*[(\[][^)\]]*[)\]]", "", line.lstrip("#/% ").lower())
        for mark in (separator, *_SEPARATORS):
            fields = next(_rows([bare], mark), (0, []))[1]
            keys = [
                re.sub(r"[^a-z0-9θφ]|_(mm|cm|m|ft|deg|rad)$", "", field.strip()) for field in fields
            ]
            names = {index: aliases[key] for index, key in enumerate(keys) if key in aliases}
            if not any(needed <= set(names.values()) for needed in headers):
                continue
            if (
                max(names) >= width
                or len(keys) < width - 1
                or len(set(names.values())) < len(names)
            ):
                raise InputError(
                    f"its header {line.strip()[:80]!r} does not match its {width} columns"
                )
            return names
    return {}


def _table(rows: Iterable[Row], wanted: list[int], width: int, promised: list[int]) -> Floats:
    """The wanted columns. The counts that part the scans of a PTS file are added to `promised`."""
    values = array("d")
    for number, fields in rows:
        if len(fields) == 1 and promised and re.fullmatch(r"\s*[0-9]{1,18}\s*", fields[0]):
            promised.append(int(fields[0]))
            continue
        if len(fields) <= max(wanted) or "".join(fields[width:]).strip():
            raise InputError(
                f"line {number} has {len(fields)} fields where the first point has {width}"
            )
        try:
            values.extend([float(fields[index]) for index in wanted])
        except ValueError:
            values.extend([_unusual_number(fields[index], number) for index in wanted])
    return np.frombuffer(values).reshape(-1, len(wanted))


def _unusual_number(field: str, line: int) -> float:
    if field.strip().lower() in _MISSING:
        return np.nan
    if not _is_number(field):
        raise InputError(f"line {line} has {field.strip()[:40]!r} where a plain number should be")
    return float(field.replace(",", ".").replace("−", "-"))


def _check_commas(text: str, separator: str, has_header: bool) -> None:
    """Refuse commas that may be decimal marks and may be something else."""
    sample = text[-2000:].partition("\n")[2] if len(text) > 2000 else text
    points = "\n".join(
        line for line in sample.splitlines() if not re.search("[a-df-zA-DF-Z#]", line)
    )
    if (
        separator != ","
        and (found := re.search(r"\d+,\d+", points))
        and re.search(r"\d\.\d", points)
    ):
        raise InputError(
            f"it mixes decimal points with commas, as in {found[0]!r}; use one of them"
        )
    if (
        separator == ","
        and not has_header
        and "." not in points
        and '"' not in points
        and re.search(r",0\d|(^|,)-0,", points, re.MULTILINE)
    ):
        raise InputError(
            "its commas seem to be both separators and decimal marks; save it with semicolons"
        )
