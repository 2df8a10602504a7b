"""Camera intrinsics from a 3×3 text file, or from Open3D's or BOP's JSON."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.matrices import read_matrix
from geoscale.io.storage import blamed_on_format, naming, read_text, stem_of, suffix_of
from geoscale.surface.camera import as_camera


class Intrinsics(NamedTuple):
    matrix: Floats
    depth_scale: float | None = None  #: values per unit of length, if the file says
    shape: tuple[int, int] | None = None  #: the rows and columns it is meant for, if the file says


def read_intrinsics(path: Path, image: Path) -> Intrinsics:
    """The camera of `image`, whose number picks one of the many in BOP's `scene_camera.json`."""
    with naming(path):
        if suffix_of(path) != ".json":
            return Intrinsics(as_camera(read_matrix(path, [(3, 3), (4, 4)])[:3, :3]))
        with blamed_on_format("camera JSON", TypeError, ZeroDivisionError, RecursionError):
            return _from_json(json.loads(read_text(path)), stem_of(image).lstrip("0") or "0")


def _from_json(entry: Any, frame: str) -> Intrinsics:
    match entry:
        case {"intrinsic_matrix": by_columns}:
            matrix = np.reshape(by_columns, (3, 3)).T
        case {"cam_K": by_rows}:
            matrix = np.reshape(by_rows, (3, 3))
        case {"fx": fx, "fy": fy, "cx": cx, "cy": cy}:
            matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        case {"intrinsic": inside}:
            return _from_json(inside, frame)
        case dict() if frame in entry:
            return _from_json(entry[frame], frame)
        case _:
            raise InputError(
                f"it has no 'intrinsic_matrix', 'cam_K' or 'fx', and no entry for frame {frame}"
            )
    scale = entry.get("depth_scale")
    if scale is not None and "intrinsic_matrix" not in entry:
        scale = 1 / scale  # BOP multiplies by its factor, to get millimetres; Open3D divides.
    shape = (entry["height"], entry["width"]) if {"height", "width"} <= set(entry) else None
    return Intrinsics(as_camera(matrix), None if scale is None else float(scale), shape)
