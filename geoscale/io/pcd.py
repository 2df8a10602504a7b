"""PCL's PCD: ascii, binary and binary_compressed, organised or not."""

import re
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.columns import (
    COLOR_NAMES,
    NORMAL_NAMES,
    Columns,
    as_records,
    surface_from_columns,
)
from geoscale.io.notes import notes_of, with_notes
from geoscale.io.numbers import parse_numbers
from geoscale.io.stations import with_station
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.checks import MOST_POINTS, as_finite
from geoscale.surface.surface import Surface

#: The name, type and count of each field.
Fields = list[tuple[str, np.dtype[Any], int]]

_TYPES = {"f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}
#: LZF's longest match takes 3 bytes and yields 264.
_MOST_EXPANSION = 88


def read_pcd(path: Path) -> list[Surface]:
    data = read_bytes(path)
    end = re.search(rb"^DATA[ \t]+(\w+)[ \t]*\r?\n", data[: 2**20], re.IGNORECASE | re.MULTILINE)
    if end is None:
        raise InputError("it is not PCD, or is truncated: the header has no DATA line")
    lines = data[: end.start()].decode("utf-8-sig", "replace").lower().splitlines()
    header = {
        words[0]: words[1:]
        for line in lines
        if (words := line.lstrip("# ").split()) and line[0] != "#"
    }
    notes = {
        words[0]: words[1:]
        for line in lines
        if (words := line.lstrip("# ").split()) and line[0] == "#"
    }
    fields, (rows, cols) = _fields(header), _shape(header)
    decode = {b"ascii": _from_text, b"binary": _from_rows, b"binary_compressed": _from_planes}
    if end[1].lower() not in decode:
        raise InputError(f"its DATA is of an unknown kind, {end[1][:40].decode()!r}")
    values = decode[end[1].lower()](data[end.end() :], fields, rows * cols)
    columns = {
        name: column for (name, _, count), column in zip(fields, values, strict=True) if count == 1
    }
    for name in {"rgb", "rgba"} & set(columns):
        columns.update(_unpacked(columns[name]))
    surface = surface_from_columns(columns, shape=(rows, cols) if min(rows, cols) > 1 else None)
    position = as_finite(header.get("viewpoint", [0, 0, 0])[:3], "VIEWPOINT", (3,))
    return [with_notes(with_station(surface, position, stated=bool(position.any())), notes)]


def _whole_numbers(header: dict[str, list[str]], key: str, default: list[int]) -> list[int]:
    words = header.get(key, list(map(str, default)))
    if len(words) != len(default) or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        raise InputError(f"its {key.upper()} line should hold {len(default)} whole numbers")
    return list(map(int, words))


def _fields(header: dict[str, list[str]]) -> Fields:
    names = header.get("fields") or header.get("columns")
    if not names:
        raise InputError("the header has no FIELDS line")
    sizes = _whole_numbers(header, "size", [4] * len(names))
    counts = _whole_numbers(header, "count", [1] * len(names))
    codes = [
        f"{kind}{size}"
        for kind, size in zip(header.get("type", "f" * len(names)), sizes, strict=False)
    ]
    if (
        len(codes) != len(names)
        or not set(codes) <= _TYPES
        or not 0 < min(counts) <= max(counts) < 2**20
    ):
        raise InputError("its TYPE, SIZE and COUNT lines do not describe its FIELDS")
    return [
        (name, np.dtype(f"<{code}"), count)
        for name, code, count in zip(names, codes, counts, strict=True)
    ]


def _shape(header: dict[str, list[str]]) -> tuple[int, int]:
    (points,), (rows,) = (
        _whole_numbers(header, "points", [0]),
        _whole_numbers(header, "height", [1]),
    )
    (cols,) = _whole_numbers(header, "width", [points])
    if "points" in header and points != rows * cols:
        raise InputError(f"its header promises {points:,} POINTS in a grid of {rows:,} × {cols:,}")
    if not 0 < rows * cols <= MOST_POINTS:
        raise InputError(f"its header promises {rows * cols:,} points, not 1 to {MOST_POINTS:,}")
    return rows, cols


def _mismatch(points: int, short: bool) -> InputError:
    fault = "it is truncated" if short else "it holds too much data"
    return InputError(f"{fault}: the header promises {points:,} points")


def _from_text(body: bytes, fields: Fields, points: int) -> list[NDArray[Any]]:
    numbers, starts = parse_numbers(body), np.cumsum([0] + [count for *_, count in fields])
    if len(numbers) != points * int(starts[-1]):
        raise _mismatch(points, len(numbers) < points * int(starts[-1]))
    return list(numbers.reshape(points, -1).T[starts[:-1]])


def _from_rows(body: bytes, fields: Fields, points: int) -> list[NDArray[Any]]:
    starts = np.cumsum([0] + [dtype.itemsize * count for _, dtype, count in fields]).tolist()
    # PCL pads a file with zeros, to a whole page.
    if len(body) < points * starts[-1] or body[points * starts[-1] :].strip(b"\0\r\n"):
        raise _mismatch(points, len(body) < points * starts[-1])
    return [
        np.ndarray(points, dtype, body, start, (starts[-1],))
        for (_, dtype, _), start in zip(fields, starts, strict=False)
    ]


def _from_planes(body: bytes, fields: Fields, points: int) -> list[NDArray[Any]]:
    """Two sizes, then LZF of all the values of one field after another."""
    starts = np.cumsum([0] + [dtype.itemsize * count for _, dtype, count in fields]).tolist()
    packed, size = (int.from_bytes(body[at : at + 4], "little") for at in (0, 4))
    if size != points * starts[-1] or not size / _MOST_EXPANSION <= packed <= len(body) - 8:
        raise _mismatch(points, short=size <= points * starts[-1])
    with blamed_on_format("LZF data", imagecodecs.LzfError):
        planes = imagecodecs.lzf_decode(body[8 : 8 + packed], out=size)
    if len(planes) != size:
        raise _mismatch(points, short=True)
    return [
        np.frombuffer(planes, dtype, points, start * points)
        for (_, dtype, _), start in zip(fields, starts, strict=False)
    ]


def _unpacked(colors: NDArray[Any]) -> Columns:
    """Four bytes, blue first. As text they are written as a whole number, or as a float's bits."""
    if colors.dtype.itemsize != 4:
        whole = ((colors == np.floor(colors)) & (colors >= 0) & (colors < 2**32)).all()
        with np.errstate(all="ignore"):
            colors = colors.astype("<u4" if whole else "<f4")
    channels = np.ascontiguousarray(colors).view(np.uint8).reshape(-1, 4)
    return dict(zip(COLOR_NAMES[0], channels.T[2::-1], strict=True))


def write_pcd(stream: BinaryIO, surface: Surface, columns: Columns) -> None:
    if surface.faces is not None:
        raise InputError("PCD cannot hold a mesh's faces; write PLY")
    renamed = dict(zip(*NORMAL_NAMES, strict=True))
    fields = {renamed.get(name, name): values for name, values in columns.items()}
    if surface.colors is not None and surface.colors.dtype == np.uint8:
        red, green, blue = (fields.pop(name).astype(np.uint32) for name in COLOR_NAMES[0])
        fields["rgb"] = (red << 16 | green << 8 | blue).view(np.float32)
    records, (rows, cols) = as_records(fields), (1, len(surface.points))
    if surface.grid is not None and np.count_nonzero(surface.grid >= 0) == len(records):
        rows, cols = surface.grid.shape
        records = records[surface.grid.ravel()]
        for name in "xyz":
            records[name][surface.grid.ravel() < 0] = np.nan
    sensor = surface.sensor
    position = [0.0] * 3 if sensor is None or sensor.orthographic else sensor.vector.tolist()
    header = [
        "# .PCD v0.7 - Point Cloud Data file format",
        *(f"# {note}" for note in notes_of(surface)),
        "VERSION 0.7",
        "FIELDS " + " ".join(fields),
        "SIZE " + " ".join(str(values.itemsize) for values in fields.values()),
        "TYPE " + " ".join(values.dtype.kind.upper() for values in fields.values()),
        "COUNT" + " 1" * len(fields),
        f"WIDTH {cols}\nHEIGHT {rows}",
        "VIEWPOINT {!r} {!r} {!r} 1 0 0 0".format(*position),
        f"POINTS {rows * cols}\nDATA binary\n",
    ]
    stream.write("\n".join(header).encode())
    stream.write(records.data)
