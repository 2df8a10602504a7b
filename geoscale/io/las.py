"""LAS and LAZ, through laspy."""

import struct
from io import BytesIO
from pathlib import Path

import numpy as np

from geoscale._extras import import_extra
from geoscale.errors import InputError
from geoscale.io.columns import COLOR_NAMES, surface_from_columns
from geoscale.io.storage import blamed_on_format, read_bytes
from geoscale.surface.checks import MOST_POINTS
from geoscale.surface.surface import Surface

#: Points read at once, so that memory follows the data and not what the header promises.
_CHUNK = 2**20


def read_las(path: Path) -> list[Surface]:
    laspy = import_extra("laspy", "lidar")
    errors = laspy.LaspyException, RuntimeError, struct.error
    with (
        blamed_on_format("LAS", *errors),
        laspy.open(BytesIO(read_bytes(path)), read_evlrs=False) as file,
    ):
        promised = file.header.point_count
        if not 0 < promised <= MOST_POINTS:
            raise InputError(f"its header promises {promised:,} points, not 1 to {MOST_POINTS:,}")
        has_colors = "red" in file.header.point_format.dimension_names
        names = ["x", "y", "z", "intensity", *(COLOR_NAMES[0] if has_colors else ())]
        pieces = [
            np.array([piece[name] for name in names], float)
            for piece in file.chunk_iterator(_CHUNK)
        ]
    if sum(piece.shape[1] for piece in pieces) < promised:
        raise InputError(f"it is truncated: the header promises {promised:,} points")
    columns = dict(zip(names, np.hstack(pieces), strict=True))
    # Every record has room for an intensity, and many for a colour, whether measured or not.
    for group in (("intensity",), COLOR_NAMES[0] if has_colors else ()):
        if not any(columns[name].any() for name in group):
            columns = {name: values for name, values in columns.items() if name not in group}
    return [surface_from_columns(columns)]
