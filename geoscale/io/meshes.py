"""Reading STL, OFF and GLB, and writing those and OBJ, through trimesh."""

import re
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np
import trimesh

from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes, suffix_of
from geoscale.surface.surface import Surface

_STL_HEADER, _STL_FACE = 84, 50


def read_mesh(path: Path) -> list[Surface]:
    kind, data = suffix_of(path)[1:], read_bytes(path)
    if kind == "off" or (kind == "stl" and _is_text_stl(data)):
        data = data.decode("utf-8-sig", "replace").encode()
    if kind == "off":
        _check_off(data)
    # trimesh answers a damaged file with whatever error its parser happens to meet.
    with blamed_on_format(kind.upper(), Exception):
        scene = trimesh.load_scene(BytesIO(data), kind, process=False, skip_materials=True)
    return [Surface.from_trimesh(scene)]


def _check_off(data: bytes) -> None:
    """trimesh takes whatever lines are there."""
    body = re.sub(rb"#.*", b"", data)
    counts = re.match(rb"\s*C?OFF\s*(\d{1,18})\s+(\d{1,18}).*", body)
    if counts is None:
        raise InputError("it does not start with OFF and the numbers of vertices and faces")
    lines, faces = re.findall(rb"\S.*", body[counts.end() :]), int(counts[2])
    if len(lines) < int(counts[1]) + faces:
        raise InputError(
            f"it is truncated: the header promises {int(counts[1]):,} vertices and {faces:,} faces"
        )


def _is_text_stl(data: bytes) -> bool:
    """Binary STL may start with 'solid' too, but its length follows from its count of faces."""
    faces = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    if len(data) == _STL_HEADER + _STL_FACE * faces:
        return False
    if b"\0" in data[:_STL_HEADER]:
        raise InputError(f"it is truncated or padded: the header promises {faces:,} faces")
    if b"endsolid" not in data[-1000:].lower():
        raise InputError("it is truncated, or not STL: it does not end with 'endsolid'")
    return True


def write_mesh(stream: BinaryIO, surface: Surface, kind: str) -> None:
    if surface.faces is None:
        raise InputError(f"{kind.upper()} is for meshes, and this is a {surface.kind}; write PLY")
    # trimesh counts digits after the point.
    digits = 17 - min(0, int(np.log10(np.abs(surface.points).max() or 1.0)))
    options = {"digits": digits} if kind in ("obj", "off") else {}
    surface.to_trimesh().export(stream, file_type=kind, **options)
