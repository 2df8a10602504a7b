"""PLY: clouds, meshes, and range images with Stanford's `range_grid` or PCL's `camera`."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from geoscale._types import Integers
from geoscale.errors import InputError
from geoscale.io.columns import Columns, as_records, fan_triangles, surface_from_columns
from geoscale.io.notes import notes_of, with_notes
from geoscale.io.ply_elements import TYPES, Element, Lists, parse_ply
from geoscale.io.storage import read_bytes
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface

_TYPE_NAMES = {np.dtype(code): name for name, code in TYPES.items()}


def read_ply(path: Path) -> list[Surface]:
    info, elements = parse_ply(read_bytes(path))
    if "vertex" not in elements:
        raise InputError("it has no 'vertex' element")
    vertices = elements["vertex"]
    if "range_grid" in elements:
        surface = surface_from_columns(vertices.columns)
        surface = replace(surface, grid=_grid(elements["range_grid"], info, surface, vertices.rows))
        if info.get("is_cyberware_data") == ["1"]:
            surface = replace(surface, sensor=Sensor.looking_along((0, 0, -1)))
    elif "face" in elements and elements["face"].rows:
        faces = fan_triangles(*_vertex_lists(elements["face"]))
        surface = surface_from_columns(vertices.columns, faces=faces)
    else:
        shape = _viewport(elements.get("camera"), vertices.rows)
        surface = surface_from_columns(vertices.columns, shape=shape)
    return [with_notes(surface, info)]


def _vertex_lists(element: Element) -> Lists:
    for name in ("vertex_indices", "vertex_index"):
        if name in element.lists:
            return element.lists[name]
    raise InputError("its faces or grid cells have no list called 'vertex_indices'")


def _grid(cells: Element, info: dict[str, list[str]], cloud: Surface, vertices: int) -> Integers:
    try:
        rows, cols = (int(info[key][0]) for key in ("num_rows", "num_cols"))
    except (KeyError, IndexError, ValueError) as error:
        raise InputError("its range_grid needs 'obj_info num_rows' and 'num_cols'") from error
    if min(rows, cols) < 1 or rows * cols != cells.rows:
        raise InputError(f"its range_grid has {cells.rows:,} cells, not {rows:,} × {cols:,}")
    lengths, items = _vertex_lists(cells)
    filled = np.flatnonzero(lengths)
    chosen = items[np.cumsum(lengths[filled]) - lengths[filled]]
    if chosen.dtype.kind == "f" or ((chosen < 0) | (chosen >= vertices)).any():
        raise InputError(f"its range_grid refers to a vertex that is not among the {vertices:,}")
    if np.bincount(chosen.astype(np.int64)).max(initial=0) > 1:
        raise InputError("its range_grid puts one vertex in several cells")
    places = np.full(vertices, -1, np.int32)
    places[cloud.indices] = np.arange(len(cloud.indices))
    grid = np.full(rows * cols, -1, np.int32)
    grid[filled] = places[chosen]
    return grid.reshape(rows, cols)


def _viewport(camera: Element | None, vertices: int) -> tuple[int, int] | None:
    """The rows and columns of an organised cloud that PCL wrote."""
    if camera is None or camera.rows != 1 or not {"viewportx", "viewporty"} <= set(camera.columns):
        return None
    rows, cols = (camera.columns[name].item() for name in ("viewporty", "viewportx"))
    whole = isinstance(rows * cols, int)
    return (rows, cols) if whole and min(rows, cols) > 1 and rows * cols == vertices else None


def write_ply(stream: BinaryIO, surface: Surface, columns: Columns) -> None:
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"obj_info {note}" for note in notes_of(surface)]
    if surface.grid is not None:
        rows, cols = surface.grid.shape
        header += [f"obj_info num_cols {cols}", f"obj_info num_rows {rows}"]
    header.append(f"element vertex {len(surface.points)}")
    header += [f"property {_TYPE_NAMES[array.dtype]} {name}" for name, array in columns.items()]
    parts = [as_records(columns)]
    for name, table in (("face", surface.faces), ("range_grid", surface.grid)):
        if table is not None:
            lists = table if name == "face" else table.reshape(-1, 1)
            header += [f"element {name} {len(lists)}", "property list uchar int vertex_indices"]
            parts.append(_list_bytes(lists))
    stream.write("\n".join([*header, "end_header\n"]).encode())
    for part in parts:
        stream.write(part.data)


def _list_bytes(lists: Integers) -> Integers:
    """Each row after its length; a row that starts with −1 as an empty list."""
    filled = lists[:, :1] >= 0
    items = np.ascontiguousarray(lists, "<i4").view(np.uint8)
    rows = np.hstack([filled * np.uint8(lists.shape[1]), items])
    return rows[filled | (np.arange(rows.shape[1]) == 0)]
