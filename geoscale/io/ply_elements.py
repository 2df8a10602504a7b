"""The PLY container: a header, then tables of numbers and lists of numbers.

trimesh misreads a `range_grid` with holes, and plyfile takes seconds over one.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._compiled import kernel
from geoscale._types import Integers
from geoscale.errors import InputError
from geoscale.io.numbers import as_declared, parse_lines
from geoscale.io.polygons import Lists
from geoscale.surface.checks import MOST_POINTS

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_ALL_TYPES = TYPES | {np.dtype(code).name: code for code in [*TYPES.values(), "i8", "u8"]}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class Element:
    """One table. The names of vertices' properties keep their case; all others are in lower."""

    rows: int
    #: For each property, the type of its length if it is a list, and the type of its values.
    types: dict[str, tuple[np.dtype[Any] | None, np.dtype[Any]]] = field(default_factory=dict)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    lists: dict[str, Lists] = field(default_factory=dict)


_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(?:\r\n?|\n)", re.IGNORECASE)
_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(?:\r\n?|\n)", re.IGNORECASE)


def check_header(data: bytes) -> None:
    """Raise what is wrong with the header, if the start of a file holds all of it."""
    if (start := _START.match(data)) and (end := _END.search(data)):
        _parse_header(data[start.end() : end.start()])


def binary_header(data: bytes) -> tuple[list[str], dict[str, Element], int] | None:
    """As `parse_ply` but without values, and where the body starts; None unless that is binary."""
    if not ((start := _START.match(data)) and (end := _END.search(data))):
        return None
    encoding, info, elements = _parse_header(data[start.end() : end.start()])
    return None if encoding == "ascii" else (info, elements, end.end())


def parse_ply(data: bytes) -> tuple[list[str], dict[str, Element]]:
    """What follows each `obj_info`, and the elements by name."""
    if (start := _START.match(data)) is None:
        raise InputError("it is not PLY: the first line is not 'ply'")
    if (end := _END.search(data)) is None:
        raise InputError("the header has no 'end_header' line; is the file truncated?")
    encoding, info, elements = _parse_header(data[start.end() : end.start()])
    if encoding == "ascii":
        # Text is then read like a binary body in which every type is a double.
        numbers, lines = parse_lines(data[end.end() :])
        body = numbers.view(np.uint8)
    else:
        body = np.frombuffer(data, np.uint8, offset=end.end())
        lines = np.empty(0, np.int64)
    read_body(elements, body, lines)
    return info, elements


def read_body(elements: dict[str, Element], body: Integers, lines: Integers) -> None:
    """Fill in the elements' values. `lines` has the numbers at which lines of text start."""
    position = 0
    for name, element in elements.items():
        position = _read_element(name, element, body, position, 8 * lines)
    if position < len(body) and (len(lines) or body[position:].tobytes().strip(b"\0\r\n ")):
        raise InputError("it holds more data than its header declares")


def _parse_header(header: bytes) -> tuple[str, list[str], dict[str, Element]]:
    encoding, info = "", []
    elements: dict[str, Element] = {}
    for line in re.split("[\r\n]", header.decode(errors="replace")):
        malformed = InputError(f"the header line {line.strip()[:80]!r} is malformed or repeated")
        match line.lower().split():
            case ["format", name, *_] if name in _BYTE_ORDERS:
                encoding = name
            case ["obj_info", _, *_]:
                info.append(line.split(maxsplit=1)[1])
            case ["element", name, rows] if (
                re.fullmatch("[0-9]{1,18}", rows) and name not in elements
            ):
                if int(rows) > MOST_POINTS:
                    raise InputError(
                        f"it is truncated or too large: the header promises {int(rows):,} rows of "
                        f"'{name[:80]}', and the limit is {MOST_POINTS:,}"
                    )
                element = elements[name] = Element(int(rows))
            case ["property", *types, name] if encoding and elements:
                name = line.split()[-1] if element is elements.get("vertex") else name
                if name in element.types:
                    raise malformed
                element.types[name] = _parse_types(types, _BYTE_ORDERS[encoding])
            case ["format" | "element" | "property", *_]:
                raise malformed
    if not encoding:
        raise InputError("the header has no 'format' line")
    return encoding, info, elements


def _parse_types(words: list[str], order: str) -> tuple[np.dtype[Any] | None, np.dtype[Any]]:
    match words:
        case [value] if value in _ALL_TYPES:
            return None, np.dtype(order + _ALL_TYPES[value])
        case ["list", length, value] if "int" in length or "char" in length or "short" in length:
            return _parse_types([length], order)[1], _parse_types([value], order)[1]
    raise InputError(f"the header names an unknown type, {' '.join(words)[:80]!r}")


def _read_element(
    name: str, element: Element, body: Integers, position: int, lines: Integers
) -> int:
    """Fill in an element's values from the body, and return the position after them.

    `lines` has the positions at which the lines of a text body start and end.
    """
    is_text = len(lines) > 0
    if not element.types:
        return position

    def size(dtype: np.dtype[Any] | None) -> int:
        return 0 if dtype is None else 8 if is_text else dtype.itemsize

    def values(dtype: np.dtype[Any], at: Integers | slice) -> NDArray[Any]:
        at_every_byte = max(len(body) - size(dtype) + 1, 0)
        stored = np.ndarray(at_every_byte, "f8" if is_text else dtype, body, strides=(1,))[at]
        return as_declared(stored, dtype) if is_text else stored.astype(dtype.newbyteorder("="))

    sizes = np.array([[size(length), size(value)] for length, value in element.types.values()])
    shortest_row = sum(int(length or value) for length, value in sizes)
    truncated = f"it is truncated: the header promises {element.rows:,} rows of '{name[:80]}'"
    end = position + element.rows * shortest_row
    if end > len(body):
        raise InputError(truncated)
    if not sizes[:, 0].any():
        if (
            is_text
            and (
                np.diff(lines[lines.searchsorted(position) :][: element.rows + 1]) != shortest_row
            ).any()
        ):
            raise InputError(
                f"a line of '{name[:80]}' does not have the {len(sizes)} numbers declared"
            )
        for key, (_, dtype) in element.types.items():
            element.columns[key] = values(dtype, slice(position, end, shortest_row))
            position += size(dtype)
        return end
    big_endian = any(
        length is not None and length.byteorder == ">" for length, _ in element.types.values()
    )
    starts, lengths, end = _locate(body, position, element.rows, sizes, lines, big_endian)
    if end < 0:
        raise InputError(f"{truncated}, or a list there has an impossible length")
    for column, (key, (length, dtype)) in enumerate(element.types.items()):
        items = values(dtype, _item_places(starts[column], lengths[column], size(dtype)))
        if length is None:
            element.columns[key] = items
        else:
            element.lists[key] = Lists(lengths[column], items)
    return end


@kernel
def _locate(
    body: Integers, position: int, rows: int, sizes: Integers, lines: Integers, big_endian: bool
) -> tuple[Integers, Integers, int]:
    """Where each property's values start in each row, their number, and the end; −1 if past it."""
    starts, lengths = np.empty((len(sizes), rows), np.int64), np.empty((len(sizes), rows), np.int64)
    numbers, line = np.frombuffer(body[: len(body) // 8 * 8], np.float64), 0
    for row in range(rows):
        for column in range(len(sizes)):
            prefix, length = sizes[column, 0], 1.0
            if position + prefix > len(body):
                return starts, lengths, -1
            if prefix and len(lines):
                length = numbers[position // 8]
            elif prefix:
                length = 0.0
                for byte in range(prefix):
                    length = (
                        256 * length + body[position + (byte if big_endian else prefix - 1 - byte)]
                    )
            position += prefix
            if not (
                0 <= length * sizes[column, 1] <= len(body) - position and length == int(length)
            ):
                return starts, lengths, -1
            starts[column, row], lengths[column, row] = position, int(length)
            position += int(length) * sizes[column, 1]
        # MeshLab has written faces with more on their lines than it declares.
        while line < len(lines) and lines[line] < position:
            line += 1
        position = lines[line] if line < len(lines) else position
    return starts, lengths, position


def _item_places(starts: Integers, lengths: Integers, size: int) -> Integers:
    filled = np.flatnonzero(lengths)
    starts, lengths = starts[filled], lengths[filled]
    before = np.cumsum(lengths) - lengths
    return (starts - size * before).repeat(lengths) + size * np.arange(lengths.sum())
