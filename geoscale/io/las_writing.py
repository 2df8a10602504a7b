"""Writing LAS and LAZ, through laspy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoscale._extras import import_extra
from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.io.fields import Columns, Layout, packed
from geoscale.io.las_header import TIME_KINDS, new_header
from geoscale.io.las_marks import Mark, mark_of, state_marks
from geoscale.io.names import COLOR_NAMES, EXACT_INTENSITY, key_of
from geoscale.io.notes import note_lines
from geoscale.io.pieces import Pieces
from geoscale.surface.checks import sixteen_bit
from geoscale.surface.crs import needs_keys, units_of
from geoscale.surface.merging import in_world, is_merged
from geoscale.surface.surface import Surface

#: Coordinates are rounded to this share of the extent.
_ROUNDING = 1e-6
#: The coarsest such rounding, in the file's units.
_COARSEST_STEP = 1e-4
#: A GPS time of unknown kind that is past this many seconds does not count from its week's start.
_WEEK = 7 * 24 * 3600
#: As many descriptions of 192 bytes as fit into one record.
_MOST_EXTRA = 341
#: A step is tried on this many points before it is tried on all.
_FIRST = 1000
#: PDAL's names.
_NORMAL_NAMES = "NormalX", "NormalY", "NormalZ"
#: E57's field for each of LAS's counts of returns, and what is added to it.
_E57_RETURNS = {"return_number": ("returnIndex", 1), "number_of_returns": ("returnCount", 0)}


class _Fields(NamedTuple):
    standard: dict[str, NDArray[Any]]  #: the format's own dimensions
    extra: dict[str, NDArray[Any]]
    layout: Layout


def write_las(stream: BinaryIO, scan: Pieces, *, compress: bool) -> None:
    laspy = import_extra("laspy", "lidar")
    # LAS has no pose, so only the world's coordinates are in the system that it states.
    if scan.sample.crs is not None and scan.sample.pose is not None:
        scan = scan.mapped(in_world)
    with_ids = _source_ids(scan.extremes)
    whole = with_ids(scan.extremes)
    form = laspy.PointFormat(_point_format(whole))
    fields = _fields(whole, whole, form)
    marks = _marks(scan, whole, fields)
    header = _header(laspy, whole, form, fields, marks)
    units = np.array([1, 1, units_of(whole.crs).height_factor])
    header.scales, header.offsets = _steps(scan, units)
    options = {"do_compress": compress, "laz_backend": laspy.LazBackend.Lazrs, "closefd": False}
    try:
        with laspy.LasWriter(stream, header, **options) as file:
            for piece in scan:
                standard, extra, _ = (
                    fields if scan.is_whole else _fields(with_ids(piece), whole, form)
                )
                records = laspy.ScaleAwarePointRecord.zeros(len(piece.points), header=header)
                records.x, records.y, records.z = (piece.points / units).T
                for name, column in (standard | _returns(piece, standard, form) | extra).items():
                    if name in marks:
                        records.array[name] = marks[name].encoded(column)
                    else:
                        records[name] = column
                file.write_points(records)
    except RuntimeError as error:  # lazrs reports a full disk so
        raise OSError(str(error)) from error


def _fields(piece: Surface, whole: Surface, form: Any) -> _Fields:
    """A piece's columns, laid out as the extremes of the `whole` scan call for."""
    dimensions, others = _places(whole.values, form)
    standard = {
        dimension.name: piece.values[name].astype(dimension.dtype or np.uint8)
        for name, dimension in dimensions.items()
    }
    ours, all_of = (
        {new: each.values[old] for old, new in others.items()} for each in (piece, whole)
    )
    extra, layout = packed(ours, widest=3, long_integers=True, whole=all_of)
    if piece.given_normals is not None:
        extra.update(zip(_NORMAL_NAMES, piece.given_normals.T.astype(np.float32), strict=True))
    if piece.colors is not None:
        standard.update(zip(COLOR_NAMES[0], sixteen_bit(piece.colors).T, strict=True))
    if piece.intensities is not None and whole.intensities is not None:
        standard["intensity"] = _whole_numbers(piece.intensities, whole.intensities)
        if (_whole_numbers(whole.intensities, whole.intensities) != whole.intensities).any():
            extra[EXACT_INTENSITY] = piece.intensities
    return _Fields(standard, extra, layout)


def _header(laspy: Any, whole: Surface, form: Any, fields: _Fields, marks: dict[str, Mark]) -> Any:
    if (count := len(fields.extra)) > _MOST_EXTRA:
        raise InputError(f"LAS holds {_MOST_EXTRA} further columns, not {count}; write PLY")
    header = new_header(laspy, form.id, whole.crs, note_lines(whole, fields.layout))
    header.add_extra_dims(
        [_dimension(laspy, name, column, marks.get(name)) for name, column in fields.extra.items()]
    )
    state_marks(header, marks)
    times = fields.standard.get("gps_time", np.zeros(1))
    is_standard = bool(((times < 0) | (times > _WEEK)).any())
    if (kind := whole.field_notes.get("gps_time", {}).get("kind")) in TIME_KINDS:
        is_standard = bool(TIME_KINDS.index(kind))
    header.global_encoding.gps_time_type = is_standard
    return header


def _dimension(laspy: Any, name: str, column: NDArray[Any], mark: Mark | None) -> Any:
    if mark is None:
        return laspy.ExtraBytesParams(name, np.dtype((column.dtype, column.shape[1:])))
    dtype = np.dtype((mark.dtype, column.shape[1:]))
    return laspy.ExtraBytesParams(name, dtype, scales=mark.scales, offsets=mark.offsets)


def _marks(scan: Pieces, whole: Surface, fields: _Fields) -> dict[str, Mark]:
    """By the names of the extra dimensions: the marks that still fit their fields' values."""
    renamed = {entry["name"]: entry["columns"][0] for entry in fields.layout}
    marks = {}
    for name, notes in whole.field_notes.items():
        mark, column = mark_of(notes), renamed.get(name, name)
        is_extra = column in fields.extra and name in whole.values
        if mark and is_extra and all(mark.holds(piece.values[name]) for piece in scan):
            marks[column] = mark
    return marks


def _returns(piece: Surface, standard: Columns, form: Any) -> dict[str, NDArray[Any]]:
    """LAS counts returns from 1, and E57 from 0. A point that has no count is the only return."""
    returns = {}
    for name, (theirs, first) in _E57_RETURNS.items():
        if name in standard and not is_merged(piece):
            continue
        counts = standard.get(name, np.zeros(len(piece.points), np.uint8))
        if (other := piece.values.get(theirs)) is not None and other.dtype.kind in "iu":
            counts = np.where(counts, counts, other.reshape(len(other), -1)[:, 0] + np.int64(first))
        returns[name] = counts.clip(1, form.dimension_by_name(name).max).astype(np.uint8)
    return returns


def _source_ids(whole: Surface) -> Callable[[Surface], Surface]:
    """A merged cloud's `point_source_id` is its station, unless its own tell the stations apart."""
    own = whole.values.get("point_source_id", np.zeros(1))
    if not is_merged(whole) or (own.any() and _tells_apart(own, whole.values["station"])):
        return lambda piece: piece

    def with_ids(piece: Surface) -> Surface:
        values = dict(piece.values)
        if own.any():
            values.setdefault("original_point_source_id", values["point_source_id"])
        return replace(piece, values=values | {"point_source_id": values["station"]})

    return with_ids


def _tells_apart(ids: NDArray[Any], stations: NDArray[Any]) -> bool:
    firsts, places = np.unique(ids, return_index=True, return_inverse=True)[1:]
    return ids.ndim == 1 and np.array_equal(stations[firsts][places], stations)


def _point_format(surface: Surface) -> int:
    """One of the old formats if the scan came from one, and otherwise one of LAS 1.4's."""
    keys, has_colors = set(map(key_of, surface.values)), surface.colors is not None
    if needs_keys(surface.crs) or ("scananglerank" in keys and "scanangle" not in keys):
        return ("gpstime" in keys) + 2 * has_colors
    return 8 if "nir" in keys else 6 + has_colors


def _places(values: Columns, form: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The dimension of each field that fits one of the format's own; and the others' new names."""
    dimensions = {key_of(each.name): each for each in form.dimensions}
    own = {"x", "y", "z", "intensity", *COLOR_NAMES[0]}
    standard: dict[str, Any] = {}
    others: dict[str, str] = {}
    # A field that is spelled as the format spells it has the first claim.
    for name in sorted(values, key=lambda name: name not in form.dimension_names):
        array, dimension = values[name], dimensions.get(key_of(name))
        if dimension is None or key_of(name) in own:
            others[name] = name
        elif all(each is not dimension for each in standard.values()) and _fits(array, dimension):
            standard[name] = dimension
        else:
            others[name] = f"original_{name}"
    return standard, others


def _fits(array: NDArray[Any], dimension: Any) -> bool:
    if array.ndim > 1 or array.dtype.kind == "U":
        return False
    if dimension.name == "gps_time":
        return array.dtype.kind == "f" or max(int(array.max()), -int(array.min())) <= 2**53
    numbers = array.astype(np.float64)
    return bool(np.array_equal(numbers.round().clip(dimension.min, dimension.max), numbers))


def _whole_numbers(intensities: Floats, extremes: Floats) -> NDArray[Any]:
    """As they are if all fit 16 bits; otherwise spread over them, from 0 and 1 or further out."""
    ours, known = (np.nan_to_num(each, posinf=0, neginf=0) for each in (intensities, extremes))
    low, high = min(known.min(), 0), max(known.max(), 1)
    if low < 0 or high > 65535 or (known != known.round()).any():
        ours = (ours - low) / (high - low) * 65535
    return ours.round().astype(np.uint16)


def _steps(scan: Pieces, units: Floats) -> tuple[Floats, Floats]:
    """The scales and offsets: the coarsest power of ten that is exact, or else fine enough."""
    points = scan.extremes.points
    low, high = points.min(axis=0) / units, points.max(axis=0) / units
    extent = (high - low).max() or 1.0
    size = 10.0 ** np.floor(np.log10(extent))
    offsets = np.round((low + high) / 2 / size) * size
    least = np.ceil(np.log10((extent / 2 + size / 2) / (2**31 - 1)))
    finest = int(max(least, np.floor(np.log10(min(_ROUNDING * extent, _COARSEST_STEP)))))

    def is_exact(points: Floats, power: int) -> bool:
        steps = (points / units - offsets) / 10.0**power
        return bool(np.abs(steps - steps.round()).max() < 0.01 * 10.0 ** (finest - power))

    for power in range(round(np.log10(size)) - 2, finest, -1):
        if is_exact(points[:_FIRST], power) and all(is_exact(each.points, power) for each in scan):
            return np.full(3, 10.0**power), offsets
    return np.full(3, 10.0**finest), offsets
