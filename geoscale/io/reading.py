"""Reading surfaces, in the format that a file's name gives."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from numpy.typing import ArrayLike

from geoscale._types import AnyPath, Floats
from geoscale.errors import InputError
from geoscale.io import tables
from geoscale.io.comments import with_commented_unit
from geoscale.io.depth import DepthOptions, read_depth
from geoscale.io.pieces import Pieces
from geoscale.io.storage import NotAScanError, naming, suffix_of
from geoscale.surface.sensor import Sensor, as_sensor
from geoscale.surface.surface import Surface
from geoscale.surface.up import as_up
from geoscale.units import as_unit

_log = logging.getLogger(__name__)

Scan = TypeVar("Scan")

_TEXTS = ".xyz", ".pts", ".csv", ".tsv", ".asc", ".txt"
#: The module and function that read each format. A format's library loads only when it is needed.
_READERS = {
    ".ply": ("ply", "read_ply"),
    ".pcd": ("pcd", "read_pcd"),
    ".ptx": ("ptx", "read_ptx"),
    ".e57": ("e57", "read_e57"),
    **dict.fromkeys([".las", ".laz"], ("las", "read_las")),
    **dict.fromkeys(_TEXTS, ("text", "read_text_points")),
    ".bin": ("kitti", "read_sweep"),
    ".obj": ("obj", "read_obj"),
    ".stl": ("stl", "read_stl"),
    ".off": ("off", "read_off"),
    ".dxf": ("dxf", "read_dxf"),
    ".glb": ("gltf", "read_glb"),
    **dict.fromkeys([".step", ".stp"], ("step.solids", "read_step")),
}
#: The same for the formats that can be read in pieces.
_TABLES = {
    ".ply": ("ply", "ply_tables"),
    ".e57": ("e57", "e57_tables"),
    **dict.fromkeys([".las", ".laz"], ("las", "las_tables")),
}
#: The formats that have no unit of their own, but comments that may state one.
_COMMENTED = ".ply", ".pcd", ".obj", ".stl", ".off", *_TEXTS
_IMAGES = ".png", ".tif", ".tiff", ".exr", ".npy"


def read(
    path: AnyPath,
    *,
    camera: AnyPath | ArrayLike | None = None,
    depth_scale: float | None = None,
    mask: AnyPath | ArrayLike | None = None,
    color: AnyPath | ArrayLike | None = None,
    sensor: Sensor | ArrayLike | None = None,
    unit: str | None = None,
    up: ArrayLike | str | None = None,
) -> Surface:
    """Read one scan or mesh, with its grid, sensor, colours, pose and other fields.

    Parameters
    ----------
    path : str or Path
        Its suffix, in any case and before an optional `.gz`, gives the format.
    camera : path or (3, 3), optional
        A depth image's intrinsics: 3×3 text, or JSON with a matrix or with fx, fy, cx and cy.
    depth_scale : float, optional
        A depth image's values per unit of length. By default it is the camera file's, or else 1000
        for whole numbers and 1 for floats.
    mask : path or (rows, cols), optional
        Black or false where a depth image is to be ignored. A * in the file's name stands for the
        image's name or number.
    color : path or (rows, cols, 3), optional
        The photograph that goes with a depth image, pixel for pixel. A * stands as in `mask`.
    sensor : Sensor or (3,), optional
        Where the scan was seen from, in place of what the file says.
    unit : str, optional
        The unit that the scan is to have, such as "mm". A file that states none is taken to be in
        it, and one that states another is converted. Depth images of whole numbers hold
        millimetres, unless `depth_scale` says otherwise.
    up : (3,) or str, optional
        The direction that points up, such as "z" or "-y", in place of what the file says.

    Raises
    ------
    InputError
        Naming the file and what is wrong with it.

    Examples
    --------
    >>> import geoscale as gs
    >>> scan = gs.read("data_samples/pebble_000.ply")
    >>> scan.kind, scan.points.shape[1], scan.colors.dtype
    ('range image', 3, dtype('uint8'))
    """
    scans = read_all(
        path, camera=camera, depth_scale=depth_scale, mask=mask, color=color, unit=unit, up=up
    )
    if len(scans) > 1:
        raise InputError(f"{path}: it holds {len(scans)} scans, not one; read_all returns them all")
    return scans[0] if sensor is None else replace(scans[0], sensor=as_sensor(sensor))


def read_all(
    path: AnyPath,
    *,
    camera: AnyPath | ArrayLike | None = None,
    depth_scale: float | None = None,
    mask: AnyPath | ArrayLike | None = None,
    color: AnyPath | ArrayLike | None = None,
    unit: str | None = None,
    up: ArrayLike | str | None = None,
) -> list[Surface]:
    """Read every scan of a file, a Stanford `.conf` or a folder. The options are those of `read`.

    A folder's files come in natural order (2 before 10). Its `.txt`, `.conf` and `.dxf` files,
    masks and photographs are passed over, and so are its images if there is no `camera`.

    Examples
    --------
    >>> import geoscale as gs
    >>> len(gs.read_all("data_samples"))
    9
    """
    unit, upward = as_unit(unit), as_up(up)
    scans = read_scans(Path(path), DepthOptions(camera, depth_scale, mask, color, unit))
    return [as_stated(scan, unit, upward) for scan in scans]


def read_scans(path: Path, options: DepthOptions) -> list[Surface]:
    """The scans of a file or a folder, each in the unit that its file states."""
    with naming(path):
        is_folder = path.is_dir()
    if is_folder:
        return list(scans_in(path, options))
    return _read_conf(path, options) if suffix_of(path) == ".conf" else _read_file(path, options)


def as_stated(scan: Surface, unit: str | None, up: Floats | None) -> Surface:
    """The scan with the unit and the up that a caller gives, if any."""
    scan = scan if unit is None else scan.to_unit(unit)
    return scan if up is None else replace(scan, up=up)


def read_pieces(
    path: AnyPath, *, unit: str | None = None, up: ArrayLike | str | None = None
) -> Pieces:
    """Read a sample of a scan that may be larger than memory, and the rest only when it is needed.

    A LAS, LAZ, E57 or binary PLY cloud of over 4 million points stays in its file. Any other scan
    is read whole, and is its own sample and its only piece.

    Parameters
    ----------
    path : str or Path
        As on the command line, `site.e57#2` is the second scan of a file that has several.
    unit, up : optional
        As in `read`.

    Examples
    --------
    >>> import tempfile
    >>> import geoscale as gs
    >>> first, second = gs.synthetic.turntable(gs.synthetic.boulder(), degrees=(0, 40))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gs.write(f"{folder}/first.ply", first)
    ...     station = read_pieces(f"{folder}/first.ply")
    ...     result = gs.register(station.sample, second)
    ...     gs.write(f"{folder}/aligned.ply", station.transformed(result.transform))
    >>> station.count == len(first.points)
    True
    """
    file, number = numbered(Path(path))
    scan = read_large(file, number) or Pieces(chosen(read_all(file), file, number))
    return scan.mapped(partial(as_stated, unit=unit, up=as_up(up)))


def numbered(path: Path) -> tuple[Path, int | None]:
    """The file and the number in `file#2`, unless that is the name of a file."""
    stem, _, number = str(path).rpartition("#")
    is_numbered = stem and number.isdecimal() and not path.exists()
    return (Path(stem), int(number)) if is_numbered else (path, None)


def read_large(path: Path, number: int | None = None) -> Pieces | None:
    """One scan of a file that has too many points to be read whole; None for any other file."""
    found = tables_in(path)
    if sum(table.rows for table in found) <= tables.LARGE:
        return None
    table, name = chosen(found, path, number), f"{path}#{number}" if len(found) > 1 else str(path)
    with naming(path):
        stamp = _stamp(path)
        if table.rows <= tables.LARGE and table.whole is not None:
            return Pieces(replace(table.whole(), name=name))
        pieces = tables.pieces_of(table).mapped(lambda piece: replace(piece, name=name))

    def again() -> Iterator[Surface]:
        with naming(path):
            if _stamp(path) != stamp:
                raise InputError("it has changed since its sample was read")
            yield from pieces

    return Pieces(pieces.sample, again)


def tables_in(path: Path) -> list[tables.PointTable]:
    """A file's scans, if they can be read in pieces."""
    with naming(path):
        if path.suffix.lower() not in _TABLES or not path.is_file() or not path.stat().st_size:
            return []
        module, function = _TABLES[path.suffix.lower()]
        return getattr(import_module(f"geoscale.io.{module}"), function)(path)


def chosen(scans: list[Scan], path: Path, number: int | None) -> Scan:
    """A file's only scan, or the one with a number."""
    if number is None and len(scans) > 1:
        raise InputError(f"{path}: it holds {len(scans)} scans; choose one, as in {path}#1")
    if number is not None and not 1 <= number <= len(scans):
        raise InputError(f"{path}: it has scans 1 to {len(scans)}, and no scan {number}")
    return scans[(number or 1) - 1]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _read_file(path: Path, options: DepthOptions) -> list[Surface]:
    with naming(path):
        path.stat()
        if suffix_of(path) in _IMAGES:
            scans = read_depth(path, options)
        elif options.color is not None:
            raise InputError("a colour image goes only with a depth image")
        elif suffix_of(path) in _READERS:
            module, function = _READERS[suffix_of(path)]
            reader: Callable[[Path], list[Surface]] = getattr(
                import_module(f"geoscale.io.{module}"), function
            )
            scans = reader(path)
            if suffix_of(path) in _COMMENTED:
                scans = [with_commented_unit(scan, path) for scan in scans]
        else:
            raise InputError(
                f"its name ends in none of {', '.join([*_READERS, *_IMAGES, '.conf'])}"
            )
        if not scans:
            raise InputError("it holds no scans that have points")
    suffixes = [""] if len(scans) == 1 else [f"#{number}" for number in range(1, len(scans) + 1)]
    return [replace(scan, name=f"{path}{end}") for scan, end in zip(scans, suffixes, strict=True)]


def _read_conf(path: Path, options: DepthOptions) -> list[Surface]:
    from geoscale.io.poses import read_poses

    scans = []
    for name, pose in read_poses(path).items():
        # Stanford's own files leave the suffix out here and there, and come gzipped.
        paths = [path.parent / f"{name}{end}" for end in ("", ".ply", ".gz", ".ply.gz")]
        with naming(path):
            if found := next((file for file in paths if file.is_file()), None):
                scans += [replace(scan, pose=pose) for scan in _read_file(found, options)]
            else:
                _log.warning("%r lists %r, which is not there", str(path), name)
    if not scans:
        raise InputError(f"{path}: none of the scans that it lists is there")
    return scans


def scans_in(folder: Path, options: DepthOptions) -> Iterator[Surface]:
    """Those of a folder's files in their natural order, each read when it is asked for."""
    with naming(folder):
        files = [file for file in folder.iterdir() if file.is_file() and file.name[0] != "."]
    wanted = {*_READERS, *(() if options.camera is None else _IMAGES)} - {".txt", ".dxf"}
    files = sorted((file for file in files if suffix_of(file) in wanted), key=_natural_order)
    aside = {other.resolve() for file in files for other in options.companions(file)}
    is_empty = True
    for file in (file for file in files if file.resolve() not in aside):
        try:
            yield from _read_file(file, options)
            is_empty = False
        except NotAScanError as error:
            _log.info("passing over %s", error)
    if is_empty:
        hint = "; depth images need camera=, or --camera" if options.camera is None else ""
        raise InputError(f"{folder}: it holds no scans{hint}")


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(30), path.name.lower()), path.name
