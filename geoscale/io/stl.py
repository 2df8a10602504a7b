"""STL, through trimesh."""

from io import BytesIO
from pathlib import Path

import trimesh

from geoscale.errors import InputError
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.surface import Surface

#: The bytes before a binary file's faces. The last four count them.
_HEADER = 84
#: The bytes of a face.
_FACE = 50


def read_stl(path: Path) -> list[Surface]:
    data = read_bytes(path)
    if _is_text(data):
        data = data.decode("utf-8-sig", "replace").encode()
    # trimesh answers a damaged file with whatever error its parser happens to meet.
    with blamed_on_format("STL", Exception):
        scene = trimesh.load_scene(BytesIO(data), "stl", process=False)
    return [Surface.from_trimesh(scene)]


def _is_text(data: bytes) -> bool:
    """Binary STL may start with 'solid' too, but its length follows from its count of faces."""
    faces = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if len(data) == _HEADER + _FACE * faces:
        return False
    if b"\0" in data[:_HEADER]:
        raise InputError(f"it is truncated or padded: the header promises {faces:,} faces")
    if b"endsolid" not in data[-1000:].lower():
        raise InputError("it is truncated, or not STL: it does not end with 'endsolid'")
    return True
