"""Tables as text, as instruments, spreadsheets and people write them."""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.headers import Header, Vocabulary, find_header, not_understood, understood
from geoscale.io.lines import (
    Row,
    as_number,
    check_commas,
    fields_of,
    first_point,
    is_missing,
    is_number,
    lines_of,
    rows_of,
)
from geoscale.io.storage import blamed_on_format, read_text

#: The first point must come within this many lines.
_LONGEST_PREAMBLE = 200
#: The count of points that starts each scan of a PTS file.
_COUNT = re.compile(r"\s*[0-9]{1,18}\s*")
#: Doubles hold whole numbers exactly up to this.
_EXACT = 2**53


class TextTable(NamedTuple):
    header: Header | None
    columns: dict[int, NDArray[Any]]  #: by their places: doubles, very large whole numbers or text


def read_table(path: Path, vocabulary: Vocabulary) -> TextTable:
    """Every column that is not empty. The known ones, or else the first three, must be numbers."""
    text = read_text(path)
    if "\0" in text[:4096]:
        raise InputError("it is not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    with blamed_on_format("delimited text", csv.Error):
        start = list(islice(lines_of(text), _LONGEST_PREAMBLE))
        separator, first = first_point(start)
        if understood(start[first], separator, vocabulary):  # some of its titles are numbers
            first += 1
        sample = [fields for _, fields in islice(rows_of(start[first:], separator), 20)]
        if not sample:
            raise InputError("it has a header, and no rows")
        while first and _is_damaged_point(start[first - 1], separator, len(sample[0])):
            first -= 1
        header = find_header(start[:first], separator, len(sample[0]), vocabulary)
        if header is None:
            _check_numbered(sample[0], vocabulary)
        else:
            header = _past_row_names(header, sample)
        counts = [int(line) for line in start[:first][-1:] if _COUNT.fullmatch(line)]

        def rows(promised: list[int]) -> Iterator[Row]:
            lines = islice(lines_of(text), first, None)
            return _without_counts(rows_of(lines, separator, first), promised)

        layout = _layout(header, sample)
        columns, length = _numbers(rows(counts), layout)
        if others := [index for index in range(layout.width) if index not in columns]:
            columns |= _texts(rows(counts[:1]), others)
    check_commas(text, separator, header is not None)
    if counts and sum(counts) != length:
        raise InputError(f"it promises {sum(counts):,} points and has {length:,}; is it truncated?")
    return TextTable(header, dict(sorted(columns.items())))


def _is_damaged_point(line: str, separator: str, width: int) -> bool:
    """Whether a line before the first whole point is more like a point than like a title."""
    fields = fields_of(line, separator)
    numbers = sum(map(is_number, fields))
    return len(fields) == width and numbers >= 2 and width - numbers <= 2


def _check_numbered(fields: list[str], vocabulary: Vocabulary) -> None:
    """pandas names columns 0, 1, 2…, which would pass for a point."""
    numbers = [field.strip() for field in fields if is_number(field)]
    if numbers == list(map(str, range(len(numbers)))):
        raise not_understood(fields, vocabulary)


def _past_row_names(header: Header, sample: list[list[str]]) -> Header:
    """R leaves the rows' names out of the header. They are text, or count up."""
    firsts = [fields[0].strip() for fields in sample]
    if len(header.titles) != len(sample[0]) - 1 or not sample[0][-1].strip():
        return header
    if not is_number(firsts[0]) or (
        len(firsts) > 1 and firsts == list(map(str, range(1, len(firsts) + 1)))
    ):
        return Header(["", *header.titles], {at + 1: name for at, name in header.names.items()})
    if len(firsts) > 1 and all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts):
        raise InputError("its header names one column too few; name the first too")
    return header


def _without_counts(rows: Iterable[Row], promised: list[int]) -> Iterator[Row]:
    """If a count came first, the later ones are added to `promised`."""
    for row in rows:
        if len(row[1]) == 1 and promised and _COUNT.fullmatch(row[1][0]):
            promised.append(int(row[1][0]))
        else:
            yield row


class _Layout(NamedTuple):
    width: int
    shortest: int  #: the fields that a row must have
    numeric: list[int]  #: the columns that start with numbers
    strict: set[int]  #: those of them in which anything else is an error


def _layout(header: Header | None, sample: list[list[str]]) -> _Layout:
    width = max(len(sample[0]), len(header.titles) if header else 0)
    numeric = sorted(
        {at for fields in sample[:2] for at, field in enumerate(fields[:width]) if is_number(field)}
    )
    if header is None:
        return _Layout(width, numeric[-1] + 1, numeric, set(numeric[:3]))
    numeric = sorted({*numeric, *header.names})
    return _Layout(width, max(header.names, default=0) + 1, numeric, set(header.names))


def _numbers(rows: Iterable[Row], layout: _Layout) -> tuple[dict[int, NDArray[Any]], int]:
    """The columns that doubles hold exactly, and the number of rows."""
    width, shortest, numeric, strict = layout
    values, has_text = array("d"), set()
    for line, fields in rows:
        if len(fields) < shortest or "".join(fields[width:]).strip():
            raise InputError(
                f"line {line} has {len(fields)} fields where the first point has {width}"
            )
        try:
            values.extend([float(fields[index]) for index in numeric])
        except (ValueError, IndexError):
            fields += [""] * (width - len(fields))
            for index in numeric:
                if index not in strict and not (
                    is_number(fields[index]) or is_missing(fields[index])
                ):
                    has_text.add(index)
                    fields[index] = ""
            values.extend([as_number(fields[index], line) for index in numeric])
    table = np.frombuffer(values).reshape(-1, len(numeric))
    columns = {
        index: column
        for index, column in zip(numeric, table.T, strict=True)
        if index in strict or not (index in has_text or (np.abs(column) >= _EXACT).any())
    }
    return columns, len(table)


def _texts(rows: Iterable[Row], wanted: list[int]) -> dict[int, NDArray[Any]]:
    """The other columns, as whole numbers or doubles if they are nothing else."""
    cells: dict[int, list[str]] = {index: [] for index in wanted}
    for _, fields in rows:
        for index, column in cells.items():
            column.append(fields[index].strip() if index < len(fields) else "")
    return {index: _typed(column) for index, column in cells.items() if any(column)}


def _typed(cells: list[str]) -> NDArray[Any]:
    if not all(is_number(cell) or is_missing(cell) for cell in cells):
        return np.array(cells)
    with suppress(ValueError, OverflowError):
        return np.array(list(map(int, cells)), np.int64)
    return np.array([as_number(cell, 0) for cell in cells])
