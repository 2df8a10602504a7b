"""Geomview's OFF, as text or binary, with any of its prefixes: [ST][C][N][4][n]OFF.

trimesh reads only OFF and COFF, and neither's colours.
"""

import re
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.columns import surface_from_columns
from geoscale.io.comments import unit_comment
from geoscale.io.fields import Columns
from geoscale.io.names import AXES, COLOR_NAMES, NORMAL_NAMES
from geoscale.io.numbers import parse_lines
from geoscale.io.polygons import Lists
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.checks import eight_bit
from geoscale.surface.surface import Surface

#: The keyword is optional, and ModelNet's files have the counts right after it.
_START = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+"
    rb"(?:(?P<prefix>(?:ST|[CN4n]){0,5})(?i:OFF)(?P<binary>[ \t]+BINARY[^\n]*\n)?)?"
)


def read_off(path: Path) -> list[Surface]:
    data = read_bytes(path)
    start = _START.match(data)
    assert start is not None  # Every part of it is optional.
    prefix = (start["prefix"] or b"").decode()
    parse = _from_binary if start["binary"] else _from_text
    table, polygons = parse(data[start.end() :], prefix)
    has_faces = len(polygons.lengths) > 0
    return [surface_from_columns(_columns(table, prefix), polygons=polygons if has_faces else None)]


def _counts(numbers: Floats, prefix: str, size: int) -> tuple[int, int]:
    """The numbers of vertices and faces, from the start of a body that holds `size` numbers."""
    counts = numbers["n" in prefix :][:2]
    if (
        len(counts) < 2
        or not (np.isfinite(counts) & (counts >= 0) & (counts == counts.round())).all()
    ):
        raise InputError("it does not start with OFF and the numbers of vertices and faces")
    if "n" in prefix and numbers[0] != 3:
        raise InputError(f"its vertices have {numbers[0]:g} dimensions, not 3")
    if counts.sum() > size:
        raise _truncated(*counts)
    return int(counts[0]), int(counts[1])


def _truncated(vertices: float, faces: float) -> InputError:
    return InputError(
        f"it is truncated: the header promises {vertices:,.0f} vertices and {faces:,.0f} faces"
    )


def _from_text(body: bytes, prefix: str) -> tuple[Floats, Lists]:
    numbers, starts = parse_lines(re.sub(rb"#[^\r\n]*", b"", body))
    vertices, faces = _counts(numbers, prefix, len(numbers))
    starts = starts[starts.searchsorted(2 + ("n" in prefix)) :]
    widths = np.diff(starts)
    if len(widths) < vertices + faces:
        raise _truncated(vertices, faces)
    if len(widths) > vertices + faces:
        raise InputError("it holds more lines than its header declares")
    if not vertices or np.ptp(widths[:vertices]):
        raise InputError("its vertices must each have a line, with as many numbers as the others")
    firsts = starts[vertices:-1]
    lengths = numbers[firsts]
    if not ((lengths >= 0) & (lengths < widths[vertices:]) & (lengths == lengths.round())).all():
        raise InputError("a face's line does not have the corners that it promises")
    sizes = lengths.astype(np.int64)
    places = (firsts + 1 - (np.cumsum(sizes) - sizes)).repeat(sizes) + np.arange(sizes.sum())
    table = numbers[starts[0] : starts[vertices]].reshape(vertices, -1)
    return table, Lists(sizes, numbers[places])


def _from_binary(body: bytes, prefix: str) -> tuple[Floats, Lists]:
    """Big-endian words. A face is a count and its corners, then a count and its colour."""
    words = np.frombuffer(body, ">i4", len(body) // 4)
    vertices, faces = _counts(words[:3].astype(float), prefix, len(words))
    width = 3 + ("4" in prefix) + 3 * ("N" in prefix) + 4 * ("C" in prefix) + 2 * ("ST" in prefix)
    first = 3 + ("n" in prefix)
    at, lengths, corners = 4 * (first + vertices * width), [], list[int]()
    with blamed_on_format("binary OFF", struct.error):
        table = np.frombuffer(body, ">f4", vertices * width, 4 * first).reshape(-1, width)
        for _ in range(faces):
            (length,) = struct.unpack_from(">I", body, at)
            *ring, colors = struct.unpack_from(f">{length + 1}I", body, at + 4)
            lengths.append(length)
            corners += ring
            at += 4 * (length + colors + 2)
    return table.astype(np.float64), Lists(np.array(lengths, int), np.array(corners, int))


def _columns(table: Floats, prefix: str) -> Columns:
    """The point, a homogeneous coordinate, the normal, the colour and the place in a texture."""
    names = [*AXES, *["w"] * ("4" in prefix), *NORMAL_NAMES[0] * ("N" in prefix)]
    texture = ["s", "t"] * ("ST" in prefix)
    spare = table.shape[1] - len(names) - len(texture)
    if spare < ("C" in prefix):
        raise InputError(f"its vertices have {table.shape[1]} numbers, too few for {prefix}OFF")
    if "C" in prefix and spare in (3, 4):
        names += [*COLOR_NAMES[0], "alpha"][:spare]
    else:
        names += [f"column_{len(names) + number}" for number in range(1, spare + 1)]
    columns = dict(zip(names + texture, table.T, strict=True))
    if "4" in prefix:
        weights = columns.pop("w")
        with np.errstate(all="ignore"):
            columns |= {axis: columns[axis] / weights for axis in AXES}
    return columns


def write_off(stream: BinaryIO, surface: Surface) -> None:
    assert surface.faces is not None
    table, keyword = surface.points, "OFF"
    if surface.colors is not None:
        table = np.column_stack([table, eight_bit(surface.colors), np.full(len(table), 255)])
        keyword = "COFF"
    counts = f"{len(table)} {len(surface.faces)} 0"
    stream.write(f"{keyword}\n{unit_comment(surface.unit)}{counts}\n".encode())
    np.savetxt(stream, table, "%.17g")
    np.savetxt(stream, surface.faces, "3 %d %d %d")
