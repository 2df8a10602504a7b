"""PLY: clouds, meshes, and range images in Stanford's, PCL's or our own form."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Integers
from geoscale.errors import InputError
from geoscale.io.columns import as_records, columns_of, surface_from_columns
from geoscale.io.comments import with_commented_unit
from geoscale.io.fields import Layout, packed, spanned_grid
from geoscale.io.names import GRID_CELL, GRID_PLACES
from geoscale.io.notes import note_lines, read_notes, with_notes
from geoscale.io.pieces import Pieces
from geoscale.io.ply_elements import (
    TYPES,
    Element,
    binary_header,
    check_header,
    parse_ply,
    read_body,
)
from geoscale.io.polygons import Lists
from geoscale.io.storage import read_bytes, read_start
from geoscale.io.tables import CHUNK, Chunk, PointTable
from geoscale.surface.checks import MOST_POINTS
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

_log = logging.getLogger(__name__)

_TYPE_NAMES = {np.dtype(code): name for name, code in TYPES.items()}
#: The bytes that are looked at after the vertices of a file that is read in pieces.
_LONGEST_TAIL = 2**20


def read_ply(path: Path) -> list[Surface]:
    check_header(read_start(path))
    lines, elements = parse_ply(read_bytes(path))
    if "vertex" not in elements:
        raise InputError("it has no 'vertex' element")
    info = _info(lines)
    columns, count = _columns(elements["vertex"]), elements["vertex"].rows
    notes, polygons = read_notes(lines), _polygons(elements)
    if "range_grid" in elements or (notes and GRID_CELL in columns and polygons is None):
        shape = _shape(info)
        if "range_grid" in elements:
            cells, vertices = _listed_cells(elements["range_grid"], shape, count)
        else:
            cells, vertices = _numbered_cells(columns.pop(GRID_CELL), shape)
        surface = surface_from_columns(columns, notes=notes)
        places = np.full(count, -1, np.int32)
        places[surface.indices] = np.arange(len(surface.indices))
        grid = np.full(shape, -1, np.int32)
        grid.reshape(-1)[cells] = places[vertices]
        surface = replace(surface, grid=grid)
        if info.get("is_cyberware_data") == ["1"]:
            surface = replace(surface, sensor=Sensor.looking_along((0, 0, -1)))
    else:
        viewport = _viewport(elements.get("camera"), count)
        surface = surface_from_columns(columns, shape=viewport, polygons=polygons, notes=notes)
    return [with_notes(surface, notes)]


def ply_tables(path: Path) -> list[PointTable]:
    """The vertices of a binary file that holds little else; nothing for a mesh or for text."""
    if (header := binary_header(read_start(path))) is None:
        return []
    lines, elements, start = header
    if next(iter(elements), None) != "vertex":
        return []
    vertices, notes = elements.pop("vertex"), read_notes(lines)
    has_lists = any(length is not None for length, _ in vertices.types.values())
    if has_lists or any(each.rows for name, each in elements.items() if name != "camera"):
        return []
    record = np.dtype([(name, dtype) for name, (_, dtype) in vertices.types.items()])
    end = start + vertices.rows * record.itemsize
    if end > path.stat().st_size:
        raise InputError(f"it is truncated: the header promises {vertices.rows:,} rows of 'vertex'")
    with path.open("rb") as stream:
        stream.seek(end)
        read_body(elements, np.frombuffer(stream.read(_LONGEST_TAIL), np.uint8), np.empty(0, int))
    viewport = _viewport(elements.get("camera"), vertices.rows)
    shape = _shape(_info(lines)) if notes and GRID_CELL in vertices.types else viewport

    def chunks() -> Iterator[Chunk]:
        with path.open("rb") as stream:
            stream.seek(start)
            for first in range(0, vertices.rows, CHUNK):
                rows = np.fromfile(stream, record, min(CHUNK, vertices.rows - first))
                columns = {
                    name: rows[name].astype(record[name].newbyteorder("="))
                    for name in vertices.types
                }
                if shape is not None:
                    cells = columns.pop(GRID_CELL, np.arange(first, first + len(rows), dtype="i4"))
                    columns.update(zip(GRID_PLACES, np.divmod(cells, shape[1]), strict=True))
                yield columns

    def cloud(columns: Chunk) -> Surface:
        piece = with_notes(surface_from_columns(columns, notes=notes), notes)
        return with_commented_unit(piece, path)

    return [PointTable(vertices.rows, chunks, cloud)]


def _info(lines: list[str]) -> dict[str, list[str]]:
    return {words[0]: words[1:] for words in (line.lower().split() for line in lines)}


def _columns(vertices: Element) -> dict[str, NDArray[Any]]:
    """The vertices' properties. Lists that are all as long as each other are arrays."""
    columns = dict(vertices.columns)
    for name, (lengths, items) in vertices.lists.items():
        if len(items) and not np.ptp(lengths):
            columns[name] = items.reshape(vertices.rows, -1)
        else:
            _log.warning("the vertices' lists %r differ in length, and are not read", name)
    return columns


def _polygons(elements: dict[str, Element]) -> Lists | None:
    if "face" in elements and elements["face"].rows:
        return _vertex_lists(elements["face"])
    if "tristrips" not in elements or not elements["tristrips"].rows:
        return None
    from trimesh.util import triangle_strips_to_faces

    # A strip ends with its list, or at a −1.
    lengths, items = _vertex_lists(elements["tristrips"])
    items = np.insert(items.astype(np.int64), np.cumsum(lengths), -1)
    strips = [strip[strip >= 0] for strip in np.split(items, np.flatnonzero(items < 0))]
    if not (strips := [strip for strip in strips if len(strip) > 2]):
        return None
    faces = triangle_strips_to_faces(strips)
    return Lists(np.full(len(faces), 3), faces.ravel())


def _vertex_lists(element: Element) -> Lists:
    for name in ("vertex_indices", "vertex_index"):
        if name in element.lists:
            return element.lists[name]
    raise InputError("its faces or grid cells have no list called 'vertex_indices'")


def _shape(info: dict[str, list[str]]) -> tuple[int, int]:
    try:
        rows, cols = (int(info[key][0]) for key in ("num_rows", "num_cols"))
    except (KeyError, IndexError, ValueError) as error:
        raise InputError("its grid needs 'obj_info num_rows' and 'num_cols'") from error
    if min(rows, cols) < 1 or rows * cols > MOST_POINTS:
        raise InputError(f"its grid has {rows:,} × {cols:,} cells, not 1 to {MOST_POINTS:,}")
    return rows, cols


def _listed_cells(cells: Element, shape: tuple[int, int], count: int) -> tuple[Integers, Integers]:
    """The filled cells of Stanford's `range_grid`, and the vertex in each."""
    if shape[0] * shape[1] != cells.rows:
        raise InputError(
            f"its range_grid has {cells.rows:,} cells, not {shape[0]:,} × {shape[1]:,}"
        )
    lengths, items = _vertex_lists(cells)
    filled = np.flatnonzero(lengths)
    chosen = items[np.cumsum(lengths[filled]) - lengths[filled]]
    if chosen.dtype.kind == "f" or ((chosen < 0) | (chosen >= count)).any():
        raise InputError(f"its range_grid refers to a vertex that is not among the {count:,}")
    if np.bincount(chosen.astype(np.int64)).max(initial=0) > 1:
        raise InputError("its range_grid puts one vertex in several cells")
    return filled, chosen


def _numbered_cells(cells: NDArray[Any], shape: tuple[int, int]) -> tuple[Integers, Integers]:
    """The filled cells and the vertex in each, from each vertex's cell or −1."""
    if cells.dtype.kind == "f" or cells.ndim > 1 or cells.max(initial=0) >= shape[0] * shape[1]:
        raise InputError(f"a vertex's {GRID_CELL} is not among the {shape[0]:,} × {shape[1]:,}")
    return cells[cells >= 0], np.flatnonzero(cells >= 0)


def _viewport(camera: Element | None, vertices: int) -> tuple[int, int] | None:
    """The rows and columns of an organised cloud that PCL wrote."""
    if camera is None or camera.rows != 1 or not {"viewportx", "viewporty"} <= set(camera.columns):
        return None
    rows, cols = (camera.columns[name].item() for name in ("viewporty", "viewportx"))
    whole = isinstance(rows * cols, int)
    return (rows, cols) if whole and min(rows, cols) > 1 and rows * cols == vertices else None


def write_ply(stream: BinaryIO, scan: Pieces, single: bool) -> None:
    """A grid goes with the vertices, since trimesh cannot open a `range_grid` that has holes."""
    whole, shape = scan.extremes, _grid_shape(scan)
    for number, piece in enumerate(scan):
        columns, layout = _vertices(piece, whole, shape, single)
        if number == 0:
            header = ["ply", "format binary_little_endian 1.0"]
            header += [f"obj_info {line}" for line in note_lines(whole, layout)]
            if shape is not None:
                header += [f"obj_info num_cols {shape[1]}", f"obj_info num_rows {shape[0]}"]
            header.append(f"element vertex {scan.count}")
            header += [f"property {_TYPE_NAMES[each.dtype]} {key}" for key, each in columns.items()]
            if whole.faces is not None:
                header.append(f"element face {len(whole.faces)}")
                header.append("property list uchar int vertex_indices")
            stream.write("\n".join([*header, "end_header\n"]).encode())
        stream.write(as_records(columns).data)
    if whole.faces is not None:
        faces = np.empty(len(whole.faces), [("length", "u1"), ("corners", "<i4", 3)])
        faces["length"], faces["corners"] = 3, whole.faces
        stream.write(faces.data)


def _grid_shape(scan: Pieces) -> tuple[int, ...] | None:
    """That of a whole scan's grid, or of the one that pieces have as rows and columns."""
    whole = scan.extremes
    if scan.is_whole:
        return None if whole.grid is None else whole.grid.shape
    if (shape := spanned_grid(whole.values)) is None or np.any(whole.values.get("returnIndex")):
        return None
    return shape if min(shape) > 1 and prod(shape) <= MOST_POINTS else None


def _vertices(
    piece: Surface, whole: Surface, shape: tuple[int, ...] | None, single: bool
) -> tuple[dict[str, NDArray[Any]], Layout]:
    values, cells = dict(piece.values), {}
    if (grid := piece.grid) is not None:
        cells[GRID_CELL] = np.full(len(piece.points), -1, np.int32)
        cells[GRID_CELL][grid[grid >= 0]] = np.flatnonzero(grid >= 0)
    elif shape is not None:
        rows, cols = (values.pop(name).astype(np.int32) for name in GRID_PLACES)
        cells[GRID_CELL] = rows * np.int32(shape[1]) + cols
    stored, layout = packed(values, whole=whole.values)
    return columns_of(piece, single=single) | stored | cells, layout
