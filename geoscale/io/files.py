"""Reading and writing surfaces, in the format that a file's name gives."""

from pathlib import Path

from numpy.typing import ArrayLike

from geoscale._types import AnyPath
from geoscale.errors import InputError
from geoscale.io.depth import read_depth
from geoscale.io.ply import read_ply, write_ply
from geoscale.io.storage import naming, replacing, suffix_of
from geoscale.surface.surface import Surface


def read(
    path: AnyPath,
    *,
    camera: AnyPath | ArrayLike | None = None,
    depth_scale: float | None = None,
    mask: AnyPath | ArrayLike | None = None,
) -> Surface:
    """Read a PLY file or a depth PNG."""
    path = Path(path)
    with naming(path):
        if suffix_of(path) == ".png":
            return read_depth(path, camera, depth_scale, mask)
        if suffix_of(path) == ".ply":
            return read_ply(path)[0]
        raise InputError("only .ply and .png files can be read")


def write(path: AnyPath, surface: Surface) -> None:
    """Write a surface as binary PLY, with double precision, its grid and its sensor."""
    if Path(path).suffix.lower() != ".ply":
        raise InputError(f"{path}: only .ply files can be written")
    with replacing(path) as stream:
        write_ply(stream, surface, {})
