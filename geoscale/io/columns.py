"""Named columns, which is how most formats hold their points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale.errors import InputError
from geoscale.io.fields import Columns, unpacked
from geoscale.io.names import (
    AXES,
    COLOR_NAMES,
    DEEP_COLORS,
    EXACT_INTENSITY,
    INTENSITY_NAMES,
    NORMAL_NAMES,
    key_of,
)
from geoscale.io.notes import Notes
from geoscale.io.polygons import Lists, triangles_of
from geoscale.surface.checks import eight_bit
from geoscale.surface.returns import empty_beams
from geoscale.surface.surface import Surface

#: The columns of a Gaussian splat's colour.
_SPLAT_NAMES = "f_dc_0", "f_dc_1", "f_dc_2"
#: The constant spherical harmonic. A splat's colour is ½ plus its columns times this.
_HARMONIC = 0.5 / np.sqrt(np.pi)


class EmptyScanError(InputError):
    """A scan has no measured point. Among several scans, it is passed over."""


def surface_from_columns(
    columns: Columns,
    *,
    shape: tuple[int, int] | None = None,
    polygons: Lists | None = None,
    notes: Notes | None = None,
) -> Surface:
    """A cloud; a range image if the rows fill a grid of `shape`; a mesh if there are `polygons`.

    The columns that are not the point, normal, colour or intensity become `values`.
    """
    rest, restored = unpacked(columns, [] if notes is None else notes.layout)
    points = points_in(rest)
    normals, colors, intensities = _taken(rest, NORMAL_NAMES), _colors(rest), _intensities(rest)
    values = rest | restored
    if polygons is not None:
        faces = triangles_of(polygons, points)
        return Surface.from_mesh(
            points, faces, colors=colors, intensities=intensities, values=values
        )
    if (missing := empty_beams(points, organised=shape is not None)).any():
        points = np.where(missing[:, None], np.nan, points)
    if not np.isfinite(points).all(axis=1).any():
        raise EmptyScanError("there are no points" + ": all are missing" * bool(len(points)))
    if shape is None:
        return Surface.from_points(
            points, normals, colors=colors, intensities=intensities, values=values
        )

    def on_grid(array: NDArray[Any] | None) -> Any:
        return None if array is None else array.reshape(*shape, *array.shape[1:])

    return Surface.from_grid(
        on_grid(points),
        on_grid(normals),
        colors=on_grid(colors),
        intensities=on_grid(intensities),
        values={name: on_grid(array) for name, array in values.items()},
    )


def points_in(columns: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Remove the coordinates from some columns, and return them as (n, 3)."""
    if (points := _taken(columns, [AXES])) is None:
        raise InputError(f"it has no x, y and z columns, only {', '.join(columns)[:200]}")
    return points


def columns_of(surface: Surface, *, single: bool = False) -> dict[str, NDArray[Any]]:
    """A surface's points, normals, colours and intensities under PLY's names.

    Other programs take every colour for 8 bits, so deeper ones are there twice.
    """
    real = np.float32 if single else np.float64
    columns = dict[str, NDArray[Any]](zip(AXES, np.asarray(surface.points.T, real), strict=True))
    if surface.given_normals is not None:
        columns.update(zip(NORMAL_NAMES[0], np.asarray(surface.given_normals.T, real), strict=True))
    if surface.colors is not None:
        columns.update(zip(COLOR_NAMES[0], eight_bit(surface.colors).T, strict=True))
        if surface.colors.dtype == np.uint16:
            columns.update(zip(DEEP_COLORS, surface.colors.T, strict=True))
    if surface.intensities is not None:
        columns["intensity"] = np.asarray(surface.intensities, real)
    return columns


def as_records(columns: Columns) -> NDArray[Any]:
    """The columns as packed little-endian rows."""
    types = [
        (name, values.dtype.newbyteorder("<"), values.shape[1:]) for name, values in columns.items()
    ]
    records = np.empty(len(columns["x"]), types)
    for name, values in columns.items():
        records[name] = values
    return records


def _taken(columns: dict[str, NDArray[Any]], choices: Sequence[Sequence[str]]) -> Any:
    """Remove and stack the first choice of columns that are all there, or return None."""
    plain = [name for name, each in columns.items() if each.ndim == 1 and each.dtype.kind != "U"]
    spelled = {key_of(name): name for name in reversed(plain)}
    for names in choices:
        if all(key_of(name) in spelled for name in names):
            found = [name if name in plain else spelled[key_of(name)] for name in names]
            return np.stack([columns.pop(name) for name in found], axis=1)
    return None


def _colors(columns: dict[str, NDArray[Any]]) -> NDArray[Any] | None:
    colors, deep = _taken(columns, COLOR_NAMES), _taken(columns, [DEEP_COLORS])
    if deep is not None:
        return np.nan_to_num(deep * 1.0).clip(0, 65535).astype(np.uint16)
    if colors is not None:
        return _levels(colors)
    harmonics = _taken(dict(columns), [_SPLAT_NAMES])
    return None if harmonics is None else (0.5 + _HARMONIC * harmonics).clip(0, 1)


def _intensities(columns: dict[str, NDArray[Any]]) -> NDArray[Any] | None:
    # Beside a j, an i is an index or a part of a direction.
    choices = INTENSITY_NAMES[:1] if "j" in map(key_of, columns) else INTENSITY_NAMES
    stated, exact = _taken(columns, choices), _taken(columns, [(EXACT_INTENSITY,)])
    found = stated if exact is None else exact
    return None if found is None else found[:, 0]


def _levels(colors: NDArray[Any]) -> NDArray[Any]:
    """Colours that a file does not declare as 8 or 16 bits run to 1, 255 or 65535."""
    if colors.dtype in (np.uint8, np.uint16):
        return colors
    colors = np.nan_to_num(colors.astype(np.float64)).clip(0, 65535)
    top = colors.max(initial=0)
    return colors if top <= 1 else colors.round().astype(np.uint8 if top < 256 else np.uint16)
