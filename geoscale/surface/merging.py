"""Several scans as one surface, with all that each of them holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoscale._types import Floats
from geoscale.errors import InputError
from geoscale.surface.checks import joined_colors
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, scale_of
from geoscale.units import common_unit

#: A change of scale larger than this is a change of unit.
_SAME_UNIT = 0.01


def in_world(scan: Surface) -> Surface:
    """The scan moved by its pose, if it has one."""
    return scan if scan.pose is None else replace(scan.transformed(scan.pose), pose=None)


def in_one_unit(scans: Sequence[Surface]) -> list[Surface]:
    """The scans, with those whose unit is known converted to the first such unit."""
    unit = common_unit(scan.unit for scan in scans)
    return [scan.to_unit(unit) if unit and scan.unit else scan for scan in scans]


def crs_after(scan: Surface, world_from_scan: Floats) -> str | None:
    """A scan's coordinate system, unless a new pose takes it further away than it is large."""
    stored = np.eye(4) if scan.pose is None else scan.pose
    centre = scan.points.mean(axis=0)
    shift = np.linalg.norm(apply(world_from_scan, centre) - apply(stored, centre))
    size = np.linalg.norm(np.ptp(scan.points, axis=0)) * scale_of(stored)
    same_unit = abs(scale_of(world_from_scan) / scale_of(stored) - 1) < _SAME_UNIT
    return scan.crs if same_unit and shift <= size else None


def common_crs(scans: Sequence[Surface]) -> str | None:
    stated = {scan.crs for scan in scans if scan.crs is not None}
    if len(stated) > 1:
        raise InputError("the scans are in different coordinate systems; project them into one")
    return next(iter(stated), None)


def station_name(scan: Surface, number: int) -> str:
    """The scan's own name, or its file's without the folder, or its number."""
    if len(scan.stations) == 1:
        return scan.stations[0]
    return PurePath(scan.name).name if scan.name else f"scan {number}"


def merged(scans: Sequence[Surface]) -> Surface:
    """The scans, each moved by its pose, as one cloud; or as one mesh, if they all are meshes.

    `values["station"]` counts the scans from 1, and `stations` names them. A scan that lacks a
    field which another has gets grey, NaN, 0 or empty text. Units are converted to the first.
    """
    scans = [in_world(scan) for scan in scans]
    crs = common_crs(scans)
    scans = in_one_unit(scans)
    counts = [len(scan.points) for scan in scans]
    starts = np.cumsum([0, *counts])
    faces = [
        scan.faces + np.int32(start)
        for scan, start in zip(scans, starts, strict=False)
        if scan.faces is not None
    ]
    numbers, names = _stations(scans)
    return Surface(
        np.concatenate([scan.points for scan in scans]),
        np.arange(starts[-1]),
        faces=np.concatenate(faces) if len(faces) == len(scans) else None,
        given_normals=_joined([scan.given_normals for scan in scans], counts, 0.0),
        colors=joined_colors([scan.colors for scan in scans], counts),
        intensities=_joined([scan.intensities for scan in scans], counts, np.nan),
        values=_joined_values(scans, counts) | {"station": numbers},
        crs=crs,
        stations=names,
        unit=common_unit(scan.unit for scan in scans),
        up=next((scan.up for scan in scans if scan.up is not None), None),
        field_notes=_joined_notes(scans),
    )


def is_merged(scan: Surface) -> bool:
    """Whether the scan's `station` field is the one that `merged` gives."""
    return len(scan.stations) > 1 and "station" in scan.values


def _stations(scans: list[Surface]) -> tuple[NDArray[Any], tuple[str, ...]]:
    numbers: list[NDArray[Any]] = []
    names: list[str] = []
    for scan in scans:
        if is_merged(scan):
            numbers.append(scan.values["station"].astype(np.int64) + len(names))
            names += scan.stations
        else:
            names.append(station_name(scan, len(names) + 1))
            numbers.append(np.full(len(scan.points), len(names)))
    dtype = np.promote_types(np.uint16, np.min_scalar_type(len(names)))
    return np.concatenate(numbers).astype(dtype), tuple(names)


def _joined_notes(scans: list[Surface]) -> dict[str, dict[str, Any]]:
    """What all the scans that say anything of a field agree on."""
    notes = {name: note for scan in scans for name, note in scan.field_notes.items()}
    return {
        name: note
        for name, note in notes.items()
        if all(scan.field_notes.get(name, note) == note for scan in scans)
    }


def _joined_values(scans: list[Surface], counts: list[int]) -> dict[str, NDArray[Any]]:
    """Fields that share a name but not a shape, or of which only one is text, stay apart."""
    fields: dict[tuple[str, tuple[int, ...], bool], list[NDArray[Any] | None]] = {}
    for index, scan in enumerate(scans):
        for name, array in scan.values.items():
            if name != "station" or not is_merged(scan):
                kind = name, array.shape[1:], array.dtype.kind == "U"
                fields.setdefault(kind, [None] * len(scans))[index] = array
    values: dict[str, Any] = {}
    for (name, _, is_text), parts in fields.items():
        while name in values or name == "station":
            name = f"original_{name}"
        has_floats = any(part is not None and part.dtype.kind == "f" for part in parts)
        values[name] = _joined(parts, counts, "" if is_text else np.nan if has_floats else 0)
    return values


def _joined(parts: list[Any], counts: list[int], missing: float | str) -> NDArray[Any] | None:
    present = [part for part in parts if part is not None]
    if not present:
        return None
    shape, dtype = present[0].shape[1:], np.result_type(*present)
    return np.concatenate(
        [
            np.full((count, *shape), missing, dtype) if part is None else part
            for part, count in zip(parts, counts, strict=True)
        ]
    )
