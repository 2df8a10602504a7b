"""Named columns of numbers, which is how most formats hold their points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Integers
from geoscale.errors import InputError
from geoscale.surface.surface import Surface

Columns = Mapping[str, NDArray[Any]]

NORMAL_NAMES = [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")]
COLOR_NAMES = [
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
]
INTENSITY_NAMES = ["intensity", "scalar_intensity", "i"]


def surface_from_columns(
    columns: Columns, *, shape: tuple[int, int] | None = None, faces: Integers | None = None
) -> Surface:
    """A cloud; a range image if the rows fill a grid of `shape`; a mesh if there are `faces`."""
    points = _stacked(columns, [("x", "y", "z")])
    if points is None:
        raise InputError("it has no x, y and z columns")
    normals, colors = _stacked(columns, NORMAL_NAMES), _stacked(columns, COLOR_NAMES)
    colors = None if colors is None else _levels(colors)
    intensities = next((columns[name] for name in INTENSITY_NAMES if name in columns), None)
    if faces is not None:
        return Surface.from_mesh(points, faces, colors=colors, intensities=intensities)
    if shape is None:
        return Surface.from_points(points, normals, colors=colors, intensities=intensities)
    normals, colors, intensities = (
        None if values is None else values.reshape(*shape, *values.shape[1:])
        for values in (normals, colors, intensities)
    )
    return Surface.from_grid(
        points.reshape(*shape, 3), normals, colors=colors, intensities=intensities
    )


def fan_triangles(lengths: Integers, corners: Integers) -> Integers:
    """Polygons, given end to end, as fans of triangles."""
    counts = np.maximum(lengths - 2, 0)
    firsts = (np.cumsum(lengths) - lengths).repeat(counts)
    steps = np.arange(counts.sum()) - (np.cumsum(counts) - counts).repeat(counts)
    return corners[np.stack([firsts, firsts + steps + 1, firsts + steps + 2], axis=1)]


def columns_of(surface: Surface) -> dict[str, NDArray[Any]]:
    """What a surface holds for each point, under PLY's names."""
    columns: dict[str, NDArray[Any]] = dict(zip("xyz", surface.points.T, strict=True))
    if surface.given_normals is not None:
        columns.update(zip(NORMAL_NAMES[0], surface.given_normals.T, strict=True))
    if surface.colors is not None:
        columns.update(zip(COLOR_NAMES[0], surface.colors.T, strict=True))
    if surface.intensities is not None:
        columns["intensity"] = surface.intensities
    return columns


def as_records(columns: Columns) -> NDArray[Any]:
    """The columns as packed little-endian rows."""
    types = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=types)


def _stacked(columns: Columns, choices: list[tuple[str, str, str]]) -> NDArray[Any] | None:
    for names in choices:
        if all(name in columns for name in names):
            return np.stack([columns[name] for name in names], axis=1)
    return None


def _levels(colors: NDArray[Any]) -> NDArray[Any]:
    """Colours that a file does not declare as 8 or 16 bits run to 1, 255 or 65535."""
    if colors.dtype in (np.uint8, np.uint16):
        return colors
    colors = np.nan_to_num(colors).clip(0, 65535)
    top = colors.max(initial=0)
    return colors * 1.0 if top <= 1 else colors.round().astype(np.uint8 if top < 256 else np.uint16)
