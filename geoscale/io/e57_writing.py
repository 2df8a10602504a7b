"""Writing ASTM E57, through libE57Format. pye57's own writer rounds points to 32 bits."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from geoscale._extras import import_extra
from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.columns import columns_of
from geoscale.io.e57 import NAMES, NOTES
from geoscale.io.fields import Columns, Layout, packed, spanned_grid
from geoscale.io.names import AXES, GRID_PLACES
from geoscale.io.notes import note_lines
from geoscale.io.pieces import Pieces
from geoscale.io.tables import CHUNK
from geoscale.surface.crs import stated_units
from geoscale.surface.merging import common_crs, station_name
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import as_similarity, from_parts

_EXTENSIONS = {
    "nor": "http://www.libe57.org/E57_NOR_surface_normals.txt",
    "geoscale": "urn:geoscale",
}
#: The format's own fields among a scan's `values`. The others get our prefix.
_STANDARD = "timeStamp", "isTimeStampInvalid", "isColorInvalid", "returnIndex", "returnCount"
_FIELDS = {ours: theirs for theirs, ours in NAMES.items()} | {name: name for name in _STANDARD}


def write_e57(path: Path, scans: Sequence[Pieces]) -> None:
    library = import_extra("pye57", "lidar").libe57
    scans = list(map(_in_metres, scans))
    crs = common_crs([scan.sample for scan in scans]) or ""
    try:
        file = library.ImageFile(str(path), "w")
        for prefix, address in {"": library.E57_V1_0_URI, **_EXTENSIONS}.items():
            file.extensionsAdd(prefix, address)
        stations = library.VectorNode(file, True)
        root = {
            "formatName": "ASTM E57 3D Imaging Data File",
            "guid": f"{{{uuid.uuid4()}}}",
            "versionMajor": library.E57_FORMAT_MAJOR,
            "versionMinor": library.E57_FORMAT_MINOR,
            "coordinateMetadata": crs,
            "data3D": stations,
            "images2D": library.VectorNode(file, True),
        }
        for name, value in root.items():
            file.root().set(name, _node(library, file, value))
        for number, scan in enumerate(scans, 1):
            whole = scan.extremes
            columns, layout = _columns(whole, whole)
            elements = _elements(whole, number, columns, layout)
            prototype = {name: _field(library, file, column) for name, column in columns.items()}
            records = library.CompressedVectorNode(
                file, _node(library, file, prototype), library.VectorNode(file, True)
            )
            stations.append(_node(library, file, elements | {"points": records}))
            pieces = [columns] if scan.is_whole else (_columns(each, whole)[0] for each in scan)
            _write_records(library, file, records, list(columns), pieces)
        file.close()
    except library.E57Exception as error:  # as on a full disk
        raise OSError(str(error).partition("\n")[0]) from error


def _in_metres(scan: Pieces) -> Pieces:
    """The scan with a rigid pose, and in the format's unit if its own is known."""
    if (stretch := _stretch(scan.sample)) is not None:
        scan = scan.transformed(stretch)
    if scan.sample.unit is None and stated_units(scan.sample.crs).horizontal:
        raise InputError("E57 is in metres, and the unit of its system cannot be converted")
    return scan if scan.sample.unit in (None, "m") else scan.mapped(lambda each: each.to_unit("m"))


def _stretch(scan: Surface) -> Floats | None:
    """A pose is only a quaternion and a translation, so any scale in it goes into the points."""
    if scan.pose is None:
        return None
    stretch = polar(as_similarity(scan.pose, "the scan's pose")[:3, :3])[1]
    is_rigid = np.allclose(stretch, np.eye(3), rtol=0, atol=1e-12)
    return None if is_rigid else from_parts(stretch, np.zeros(3))


def _columns(piece: Surface, whole: Surface) -> tuple[Columns, Layout]:
    """A piece's columns under the format's names, as the extremes of the `whole` scan call for."""
    values, layout = packed(piece.values, whole=whole.values)
    is_gridded = piece.grid is not None and np.count_nonzero(piece.grid >= 0) == len(piece.points)
    fields = dict(_FIELDS)
    if not is_gridded and spanned_grid(whole.values):
        fields.update(zip(GRID_PLACES, GRID_PLACES, strict=True))
    columns = {
        fields.get(name, f"geoscale:{name}"): column
        for name, column in (columns_of(piece) | values).items()
    }
    columns["cartesianInvalidState"] = np.zeros(len(piece.points), np.uint8)
    if piece.intensities is not None and whole.intensities is not None:
        known, all_known = np.isfinite(piece.intensities), np.isfinite(whole.intensities)
        filler = whole.intensities[all_known][:1].sum()
        columns["intensity"] = np.where(known, piece.intensities, filler)
        if not all_known.all():
            columns["isIntensityInvalid"] = (~known).astype(np.uint8)
    if (grid := piece.grid) is not None and is_gridded:
        cells = np.argwhere(grid >= 0)[np.argsort(grid[grid >= 0])]
        columns.update(zip(GRID_PLACES, cells.T, strict=True))
    return columns, layout


def _elements(whole: Surface, number: int, columns: Columns, layout: Layout) -> dict[str, Any]:
    elements: dict[str, Any] = {
        "guid": f"{{{uuid.uuid4()}}}",
        "name": station_name(whole, number),
        "cartesianBounds": _limits(AXES, whole.points.min(axis=0), whole.points.max(axis=0)),
        NOTES: "\n".join(note_lines(replace(whole, pose=None, crs=None), layout)),
    }
    if whole.pose is not None:
        elements["pose"] = _pose(whole.pose)
    if whole.colors is not None:
        names = ["colorRed", "colorGreen", "colorBlue"]
        elements["colorLimits"] = _limits(names, [0] * 3, [255] * 3)
    if whole.intensities is not None:
        ends = [columns["intensity"].min()], [columns["intensity"].max()]
        elements["intensityLimits"] = _limits(["intensity"], *ends)
    if (shape := spanned_grid(columns)) is not None:
        last = np.array(shape if whole.grid is None else np.maximum(shape, whole.grid.shape)) - 1
        elements["indexBounds"] = _limits(["row", "column"], [0, 0], last)
    return elements


def _limits(names: Sequence[str], lows: Any, highs: Any) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for name, low, high in zip(names, np.asarray(lows), np.asarray(highs), strict=True):
        limits |= {f"{name}Minimum": low.item(), f"{name}Maximum": high.item()}
    return limits


def _pose(pose: Floats) -> dict[str, Any]:
    """With w first, for readers that go by the order."""
    x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    translation = dict(zip(AXES, map(float, pose[:3, 3]), strict=True))
    return {"rotation": {"w": w, "x": x, "y": y, "z": z}, "translation": translation}


def _node(library: Any, file: Any, value: Any) -> Any:
    """The library's node for a dict, a number or text."""
    if isinstance(value, dict):
        structure = library.StructureNode(file)
        for name, child in value.items():
            structure.set(name, _node(library, file, child))
        return structure
    if isinstance(value, str):  # XML cannot hold control characters.
        text = "".join(each if each.isprintable() or each == "\n" else " " for each in value)
        return library.StringNode(file, text)
    kinds = {int: library.IntegerNode, float: library.FloatNode}
    return kinds[type(value)](file, value) if type(value) in kinds else value


def _field(library: Any, file: Any, column: NDArray[Any]) -> Any:
    """Whole numbers take as many bits as their range needs, and at least one."""
    if column.dtype.kind == "f":
        precision = library.E57_SINGLE if column.itemsize == 4 else library.E57_DOUBLE
        return library.FloatNode(file, 0.0, precision)
    # The extremes of a long integer do not bound its low half.
    high = 2**32 - 1 if column.dtype == np.uint32 else max(int(column.max()), 1)
    return library.IntegerNode(file, 0, min(int(column.min()), 0), high)


def _write_records(
    library: Any, file: Any, records: Any, names: list[str], pieces: Iterable[Columns]
) -> None:
    chunk, buffers = np.empty((len(names), CHUNK)), library.VectorSourceDestBuffer()
    for name, values in zip(names, chunk, strict=True):
        buffers.append(library.SourceDestBuffer(file, name, values, CHUNK, True, True))
    writer = records.writer(buffers)
    for columns in pieces:
        for start in range(0, len(columns["cartesianX"]), CHUNK):
            part = np.array([columns[name][start : start + CHUNK] for name in names], float)
            chunk[:, : part.shape[1]] = part
            writer.write(part.shape[1])
    writer.close()
