"""Reading LAS and LAZ, through laspy."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from geoscale._extras import import_extra
from geoscale.errors import InputError
from geoscale.io.columns import surface_from_columns
from geoscale.io.las_header import TIME_KINDS, check_compression, check_counts, crs_in, notes_in
from geoscale.io.las_marks import marks_in
from geoscale.io.names import AXES, COLOR_NAMES
from geoscale.io.notes import Notes, with_notes
from geoscale.io.storage import blamed_on_format, check_memory, unpacked
from geoscale.io.tables import CHUNK, Chunk, PointTable, joined_chunks
from geoscale.surface.checks import MOST_POINTS
from geoscale.surface.crs import units_of
from geoscale.surface.surface import Surface

_LONGEST_HEADER = 375


def read_las(path: Path) -> list[Surface]:
    with unpacked(path) as plain:
        with _opened(plain) as file:
            check_memory(file.header.point_count * file.header.point_format.size)
        (table,) = las_tables(plain)
        return [table.cloud(joined_chunks(table.chunks()))]


def las_tables(path: Path) -> list[PointTable]:
    with _opened(path) as file:
        count, crs, notes = file.header.point_count, crs_in(file.header), notes_in(file.header)
        of_fields = {name: mark._asdict() for name, mark in marks_in(file.header).items()}
        if "gps_time" in file.header.point_format.dimension_names:
            of_fields["gps_time"] = {"kind": TIME_KINDS[file.header.global_encoding.gps_time_type]}
    if (units := units_of(crs)).in_degrees:
        raise InputError("its x and y are degrees, not lengths; project it, as to UTM")
    chunks = partial(_chunks, path, units.height_factor)
    return [PointTable(count, chunks, partial(_cloud, crs=crs, notes=notes, of_fields=of_fields))]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    laspy = import_extra("laspy", "lidar")
    with path.open("rb") as stream, _blamed_on_las(laspy):
        size = path.stat().st_size
        check_counts(stream.read(_LONGEST_HEADER), size)
        stream.seek(0)
        # The parallel decoder allocates whatever a damaged chunk claims, and cannot be forked.
        file = laspy.open(stream, laz_backend=laspy.LazBackend.Lazrs)
        header = file.header
        if not 0 < header.point_count <= MOST_POINTS:
            raise InputError(
                f"its header promises {header.point_count:,} points, not 1 to {MOST_POINTS:,}"
            )
        if header.are_points_compressed:
            check_compression(import_extra("lazrs", "lidar"), header, stream, size)
        yield file


def _cloud(
    columns: Chunk, crs: str | None, notes: Notes | None, of_fields: dict[str, dict[str, Any]]
) -> Surface:
    # Every record has room for an intensity, and many for a colour, whether measured or not.
    for group in (("intensity",), COLOR_NAMES[0]):
        if group[0] in columns and not any(columns[name].any() for name in group):
            columns = {name: values for name, values in columns.items() if name not in group}
    # Colours should fill 16 bits, but many programs store 8 as they are.
    colors = {name: columns[name] for name in COLOR_NAMES[0] if name in columns}
    if notes is None and all(channel.max() < 256 for channel in colors.values()):
        columns |= {name: channel.astype(np.uint8) for name, channel in colors.items()}
    cloud = surface_from_columns(columns, notes=notes)
    kept = {name: note for name, note in of_fields.items() if name in cloud.values}
    return with_notes(replace(cloud, crs=crs, field_notes=kept), notes)


@contextmanager
def _blamed_on_las(laspy: Any) -> Iterator[None]:
    with blamed_on_format("LAS", laspy.LaspyException, RuntimeError, LookupError, struct.error):
        try:
            yield
        except BaseException as error:
            # Rust's panic is no Exception, and its class cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            raise InputError("it is damaged: its points cannot be decompressed") from error


def _chunks(path: Path, height_factor: float) -> Iterator[Chunk]:
    with _opened(path) as file:
        header, count = file.header, 0
        others = [
            name for name in header.point_format.dimension_names if name not in ("X", "Y", "Z")
        ]
        marks = marks_in(header)
        for records in file.chunk_iterator(CHUNK):
            if not len(records):
                break
            with np.errstate(all="ignore"):
                columns = {name: np.array(records[name]) for name in (*AXES, *others)}
                columns |= {name: mark.decoded(records.array[name]) for name, mark in marks.items()}
            if header.are_points_compressed:
                _check_bounds(columns, header)
            columns["x"][columns.pop("withheld") != 0] = np.nan
            columns["z"] *= height_factor
            count += len(records)
            yield columns
        if count < header.point_count:
            raise InputError(f"it is truncated: the header promises {header.point_count:,} points")


def _check_bounds(columns: Chunk, header: Any) -> None:
    """LAZ has no checksum, but damaged points land far outside the bounds in its header."""
    with np.errstate(all="ignore"):
        slack = (header.maxs - header.mins).max()
        for axis, low, high in zip(AXES, header.mins - slack, header.maxs + slack, strict=True):
            if slack > 0 and (columns[axis].min() < low or columns[axis].max() > high):
                raise InputError("it is damaged: its points lie far outside its header's bounds")
