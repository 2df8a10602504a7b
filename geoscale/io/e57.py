"""Reading ASTM E57, through libE57Format: several scans, each with its grid, pose and name."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._extras import import_extra
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.columns import EmptyScanError, points_in, surface_from_columns
from geoscale.io.names import AXES, COLOR_NAMES, GRID_PLACES, NORMAL_NAMES
from geoscale.io.notes import Notes, read_notes, with_notes
from geoscale.io.stations import with_station
from geoscale.io.storage import blamed_on_format, unpacked
from geoscale.io.tables import CHUNK, Chunk, PointTable, joined_chunks
from geoscale.surface.checks import MOST_POINTS
from geoscale.surface.crs import in_metres
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts

_log = logging.getLogger(__name__)

#: Our name for each of the format's fields that is not one of a scan's `values`.
NAMES = {
    **{f"cartesian{axis.upper()}": axis for axis in AXES},
    **{f"color{color.title()}": color for color in COLOR_NAMES[0]},
    **{f"nor:normal{name[1].upper()}": name for name in NORMAL_NAMES[0]},
    "intensity": "intensity",
}
NOTES = "geoscale:notes"
_SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation"
#: The scanner's position is judged on the fullest of the first so many chunks.
_FIRST_CHUNKS = 4
#: A grid with more cells than this to the point is not worth its memory.
_SPARSEST = 200


class _Station(NamedTuple):
    """What the file says of a scan, beside its points."""

    name: str
    pose: Floats | None
    crs: str | None
    unit: str | None
    notes: Notes | None
    is_spherical: bool  #: whether its points are ranges and angles
    color_limits: Floats  #: (2, 3) the least and the greatest of each channel, or NaN
    index_bounds: Integers  #: (2, 2) the first and the last row and column, or −1


def read_e57(path: Path) -> list[Surface]:
    scans = []
    with unpacked(path) as plain, _opened(plain) as file:
        for index in range(file.scan_count):
            try:
                if not _rows(file, index):
                    raise EmptyScanError
                scans.append(_whole(_chunks(file, index), _station(file, index)))
            except EmptyScanError:
                _log.info("scan %d of %r has no points", index + 1, str(path))
    return scans


def e57_tables(path: Path) -> list[PointTable]:
    """One for each scan that has points."""

    def chunks(index: int) -> Iterator[Chunk]:
        with _opened(path) as file:
            yield from _chunks(file, index)

    def table(index: int, rows: int, station: _Station) -> PointTable:
        @cache
        def sensor() -> Sensor | None:
            fullest = max(islice(filter(_measured, chunks(index)), _FIRST_CHUNKS), key=_measured)
            unbounded = station._replace(index_bounds=np.full((2, 2), -1))
            return _seen(_cloud(fullest, station), unbounded).sensor

        def cloud(columns: Chunk) -> Surface:
            return with_notes(replace(_cloud(columns, station), sensor=sensor()), station.notes)

        return PointTable(
            rows, partial(chunks, index), cloud, lambda: _whole(chunks(index), station)
        )

    with _opened(path) as file:
        return [
            table(index, _rows(file, index), _station(file, index))
            for index in range(file.scan_count)
            if _rows(file, index) and any(map(_measured, _chunks(file, index)))
        ]


def _measured(columns: Chunk) -> int:
    x, y, z = points_in(dict(columns)).T
    return int(np.count_nonzero(np.isfinite(x) & ((x != 0) | (y != 0) | (z != 0))))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    pye57 = import_extra("pye57", "lidar")
    with blamed_on_format("E57", pye57.libe57.E57Exception), pye57.E57(str(path)) as file:
        yield file


def _rows(file: Any, index: int) -> int:
    if (count := file.data3d[index]["points"].childCount()) > MOST_POINTS:
        raise InputError(f"a scan promises {count:,} points; the limit is {MOST_POINTS:,}")
    return int(count)


def _station(file: Any, index: int) -> _Station:
    node, ends = file.data3d[index], ("Minimum", "Maximum")
    fields = import_extra("pye57", "lidar").libe57.StructureNode(node["points"].prototype())
    has_notes = any(node.get(index).elementName() == NOTES for index in range(node.childCount()))
    colors = [f"colorLimits/color{name.title()}" for name in COLOR_NAMES[0]]
    axes = "indexBounds/row", "indexBounds/column"
    notes = read_notes(_value(node, NOTES, "").splitlines()) if has_notes else None
    crs = _value(file.root, "coordinateMetadata", "").strip() or None
    # The format's unit is the metre, whatever the system's. But we write a scan whose unit is not
    # known as it is, and geoscale 0.2 wrote every scan so.
    unit = "m" if notes is None else notes.unit
    if crs and unit:
        crs = in_metres(crs)
    return _Station(
        _value(node, "name", ""),
        _pose(node),
        crs,
        unit,
        notes,
        all(map(fields.isDefined, _SPHERICAL)) and not fields.isDefined("cartesianX"),
        np.array([[_value(node, name + end, np.nan) for name in colors] for end in ends]),
        np.array([[_value(node, name + end, -1) for name in axes] for end in ends]),
    )


def _value(node: Any, path: str, default: Any) -> Any:
    """An element by its name, since the format fixes no order."""
    for name in path.split("/"):
        if not node.isDefined(name):
            return default
        node = node[name]
    return node.scaledValue() if hasattr(node, "scaledValue") else node.value()


def _chunks(file: Any, index: int) -> Iterator[Chunk]:
    """Every field of numbers, read as doubles: pye57's own reader overflows on 16-bit colours."""
    library, records = import_extra("pye57", "lidar").libe57, file.data3d[index]["points"]
    types = _types(library, library.StructureNode(records.prototype()))
    names: list[str] = []
    for field in types:
        # An extension's field loses its prefix, unless another has that name.
        name = NAMES.get(field, field.rpartition(":")[2])
        is_taken = name != field and field not in NAMES and (name in names or name in types)
        names.append(field if is_taken else name)
    chunk, buffers = np.empty((len(types), CHUNK)), library.VectorSourceDestBuffer()
    for field, values in zip(types, chunk, strict=True):
        buffers.append(library.SourceDestBuffer(file.image_file, field, values, CHUNK, True, True))
    reader = records.reader(buffers)
    try:
        while count := reader.read():
            arrays = map(np.ndarray.astype, chunk[:, :count], types.values())
            columns = dict(zip(names, arrays, strict=True))
            _place_points(columns)
            if "intensity" in columns and "isIntensityInvalid" in columns:
                invalid = columns.pop("isIntensityInvalid") != 0
                columns["intensity"] = np.where(invalid, np.nan, columns["intensity"])
            yield columns
    finally:
        reader.close()


def _types(library: Any, prototype: Any) -> dict[str, np.dtype[Any]]:
    """The narrowest type that holds each field's declared range."""
    types = {}
    for index in range(prototype.childCount()):
        name = prototype.get(index).elementName()
        node = prototype[name]
        if isinstance(node, library.IntegerNode):
            low, high = node.minimum(), node.maximum()
            types[name] = np.min_scalar_type(high if low >= 0 else min(low, -high - 1))
        elif isinstance(node, library.FloatNode | library.ScaledIntegerNode):
            is_single = (
                isinstance(node, library.FloatNode) and node.precision() == library.E57_SINGLE
            )
            is_point = name.startswith(("cartesian", "spherical"))
            types[name] = np.dtype(np.float32 if is_single and not is_point else np.float64)
        else:
            _log.warning("the E57 field %r holds no numbers, and is not read", name)
    return types


def _whole(chunks: Iterator[Chunk], station: _Station) -> Surface:
    return with_notes(_seen(_cloud(joined_chunks(chunks), station), station), station.notes)


def _cloud(columns: Chunk, station: _Station) -> Surface:
    _scale_colors(columns, *station.color_limits)
    cloud = surface_from_columns(columns, notes=station.notes)
    names = (station.name,) if station.name else ()
    return replace(cloud, pose=station.pose, stations=names, crs=station.crs, unit=station.unit)


def _seen(cloud: Surface, station: _Station) -> Surface:
    """With its grid and its sensor, if it has them."""
    has_places = set(GRID_PLACES) <= set(cloud.values)
    if has_places and (grid := _grid(cloud, *station.index_bounds)) is not None:
        values = {key: each for key, each in cloud.values.items() if key not in GRID_PLACES}
        cloud = replace(cloud, grid=grid, values=values)
    return with_station(cloud, np.zeros(3), stated=station.is_spherical)


def _place_points(columns: Chunk) -> None:
    """Leave only x, y and z, with NaN where invalid."""
    angles = [columns.pop(name) for name in _SPHERICAL if name in columns]
    states = {kind: columns.pop(f"{kind}InvalidState", 0) for kind in ("cartesian", "spherical")}
    is_spherical = len(angles) == 3 and "x" not in columns
    if is_spherical:
        distance, azimuth, elevation = angles
        level = distance * np.cos(elevation)
        columns["x"], columns["y"] = level * np.cos(azimuth), level * np.sin(azimuth)
        columns["z"] = distance * np.sin(elevation)
    if "x" in columns:
        invalid = states["spherical" if is_spherical else "cartesian"] != 0
        columns["x"] = np.where(invalid, np.nan, columns["x"])


def _scale_colors(columns: Chunk, lows: Floats, highs: Floats) -> None:
    """Colours run between the scan's `colorLimits`, whatever their type."""
    names = COLOR_NAMES[0]
    if not set(names) <= set(columns):
        return
    colors = np.stack([columns[name] for name in names], axis=1).astype(np.float64)
    if (lows < highs).all() and (lows <= colors).all() and (colors <= highs).all():
        dtype = np.uint8 if highs.max() < 256 else np.uint16
        colors = ((colors - lows) / (highs - lows) * np.iinfo(dtype).max).round().astype(dtype)
    columns.update(zip(names, colors.T, strict=True))


def _pose(node: Any) -> Floats | None:
    if not node.isDefined("pose"):
        return None
    turn = [_value(node, f"pose/rotation/{part}", float(part == "w")) for part in "xyzw"]
    shift = [_value(node, f"pose/translation/{axis}", 0.0) for axis in AXES]
    return from_parts(Rotation.from_quat(turn).as_matrix(), shift)


def _grid(surface: Surface, first: Integers, last: Integers) -> Integers | None:
    """None where several returns share a cell: as a cloud, the scan keeps them all."""
    places = np.array([surface.values[name] for name in GRID_PLACES], np.int64)
    low, high = places.min(axis=1), places.max(axis=1)
    most = min(_SPARSEST * len(surface.points), MOST_POINTS)
    if (high - low).min() < 1:
        return None
    if ((first <= low) & (high <= last)).all() and np.prod(last - first + 1.0) <= most:
        low, high = first, last
    if np.prod(high - low + 1.0) > most:
        return None
    grid = np.full(high - low + 1, -1, np.int32)
    grid[tuple(places - low[:, None])] = np.arange(len(surface.points))
    return grid if np.count_nonzero(grid >= 0) == len(surface.points) else None
