"""The files in which `geoscale register` gives back the source."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import geoscale as gs
from geoscale.cli.console import progress

if TYPE_CHECKING:
    from geoscale._types import Floats
    from geoscale.cli.files import Folder

_FORMATS = "ply pcd las laz e57 xyz asc txt csv tsv obj off stl glb"
ALIGNED = tuple(f"aligned.{suffix}" for suffix in _FORMATS.split())


def write_aligned(
    folder: "Folder",
    source: "gs.Pieces",
    target: "gs.Surface",
    target_from_source: "Floats",
    distances: bool,
) -> list[str]:
    """Write PLY, and the source's own format too. Returns what the user should be told."""
    from geoscale.surface.merging import crs_after

    world_from_source = (
        target_from_source if target.pose is None else target.pose @ target_from_source
    )
    crs = target.crs or crs_after(source.sample, world_from_source)
    moved = source.transformed(target_from_source)
    unit, up = target.unit or moved.sample.unit, moved.sample.up if target.up is None else target.up
    aligned = moved.mapped(
        lambda piece: replace(piece, crs=crs, pose=target.pose, unit=unit, up=up)
    )
    values = {"distance": gs.signed_distances(aligned.sample, target)} if distances else {}
    gs.write(folder.file("aligned.ply"), aligned, values=values)
    name = f"aligned{format_of(source.sample)}"
    if name not in ALIGNED[1:]:
        return []
    path = folder.file(name)
    if name == "aligned.e57":  # a station stays in its scanner's frame, and is placed by its pose
        aligned = source.mapped(lambda piece: replace(piece, crs=crs, pose=world_from_source))
    if not source.is_whole:
        progress(f"writing {name}")
    try:
        gs.write(path, aligned, values=values if source.sample.faces is None else None)
    except gs.InputError as error:
        return [f"no {name}: {str(error).removeprefix(f'{path}: ')}"]
    return []


def format_of(scan: "gs.Surface") -> str:
    """The suffix of the file that a scan was read from."""
    from geoscale.io.storage import suffix_of

    file, mark, number = str(scan.name).rpartition("#")
    return suffix_of(Path(file if mark and number.isdecimal() else str(scan.name)))
