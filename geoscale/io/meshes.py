"""OBJ, STL, OFF and GLB, through trimesh."""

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
    if kind in ("obj", "off") or (kind == "stl" and _is_text_stl(data)):
        data = data.decode("utf-8-sig", "replace").encode()
    # trimesh answers a damaged file with whatever error its parser happens to meet.
    with blamed_on_format(kind.upper(), Exception):
        scene = trimesh.load_scene(
            BytesIO(data),
            file_type=kind,
            process=False,
            maintain_order=True,
            skip_materials=True,
            group_material=False,
        )
    return [Surface.from_trimesh(scene)]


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
