"""The files that a subcommand reads, and the folder that it writes."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from geoscale._types import Floats
from geoscale.cli import record
from geoscale.cli.console import progress
from geoscale.cli.drafts import Drafts
from geoscale.errors import InputError
from geoscale.io.depth import DepthOptions
from geoscale.io.pieces import Pieces
from geoscale.io.poses import read_poses
from geoscale.io.reading import as_stated, chosen, numbered, read_large, read_scans, scans_in
from geoscale.io.storage import replacing
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.up import as_up
from geoscale.units import as_unit


@dataclass(frozen=True)
class Inputs:
    """Scans named on the command line, with the options that depth images need."""

    paths: list[Path]
    camera: Path | None
    depth_scale: float | None
    masks: list[str] | None
    color: str | None = None
    units: list[str] | None = None
    up: str | None = None

    def mask(self, index: int) -> str | None:
        return self._own(self.masks, index, "--mask")

    def unit(self, index: int) -> str | None:
        return as_unit(self._own(self.units, index, "--unit"), "--unit")

    def _own(self, given: list[str] | None, index: int, option: str) -> str | None:
        if given and len(given) not in (1, len(self.paths)):
            raise InputError(
                f"give {option} once, or once for each of the {len(self.paths)} inputs"
            )
        return given[index % len(given)] if given else None

    def _stated(self, scan: Surface, index: int) -> Surface:
        """A unit that the file states is kept, since bare lengths and results are in it."""
        return as_stated(scan, scan.unit or self.unit(index), as_up(self.up))

    def read(self, index: int) -> list[Surface]:
        """The scans of one argument. `file#2` is the second scan of a file that has several."""
        progress(f"reading {self.paths[index]}")
        return self._read(index)

    def read_each(self, index: int) -> Iterator[Surface]:
        """The scans of a folder, one at a time."""
        return (
            self._stated(scan, index) for scan in scans_in(self.paths[index], self._options(index))
        )

    def _options(self, index: int) -> DepthOptions:
        return DepthOptions(
            self.camera, self.depth_scale, self.mask(index), self.color, self.unit(index)
        )

    def _read(self, index: int) -> list[Surface]:
        (file, number), options = numbered(self.paths[index]), self._options(index)
        scans = [self._stated(scan, index) for scan in read_scans(file, options)]
        return scans if number is None else [chosen(scans, file, number)]

    def read_one(self, index: int) -> Surface:
        return chosen(self.read(index), self.paths[index], None)

    def read_pieces(self, index: int) -> Pieces:
        """The one scan of an argument, which stays in its file if it is large."""
        path = self.paths[index]
        progress(f"reading {path}")
        large = read_large(*numbered(path)) if self.color is None else None
        if large is None:
            return Pieces(chosen(self._read(index), path, None))
        return large.mapped(lambda piece: self._stated(piece, index))

    def files(self, scans: Iterable[Surface]) -> list[Path]:
        """Every file that reading the scans may have opened."""
        files = [*self.paths, *(Path(scan.name) for scan in scans if scan.name)]
        files += [Path(stem) for file in files if (stem := str(file).rpartition("#")[0])]
        options = [
            DepthOptions(self.camera, None, mask, self.color)
            for mask in [None, *(self.masks or [])]
        ]
        return files + [
            path for each in options for file in files for path in each.companions(file)
        ]


def read_pose(path: Path | None) -> Floats | None:
    """The one pose in a file, if an option names one."""
    poses = [None] if path is None else list(read_poses(path).values())
    if len(poses) > 1:
        raise InputError(f"{path}: it holds {len(poses)} poses, not one")
    return poses[0]


def with_sensors(scans: list[Pieces], options: list[str]) -> list[Pieces]:
    if len(options) > 2:
        raise InputError("give --sensor once for both scans, or once for each")

    def placed(scan: Pieces, option: str) -> Pieces:
        # A mesh has no one viewpoint, so a sensor that is given for both is the other scan's.
        if option.strip().lower() == "none" or (
            scan.sample.faces is not None and len(options) == 1
        ):
            return scan
        try:
            x, y, z = map(float, option.replace(",", " ").split())
        except ValueError:
            raise InputError(f"--sensor takes three numbers, X,Y,Z, not {option!r}") from None
        return scan.mapped(lambda piece: replace(piece, sensor=Sensor.at((x, y, z))))

    return [placed(scans[0], options[0]), placed(scans[1], options[-1])] if options else scans


def check_not_input(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    present = [file for file in inputs if file.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(file) for file in present):
            raise InputError(f"{output} is an input, and would be overwritten; choose another -o")


def relative(name: str, folder: Path) -> str:
    """A file's path as seen from a folder; or its whole path, if it is on another drive."""
    file = Path(name).resolve()
    try:
        return Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:
        return file.as_posix()


class Folder:
    """Where results go, inside `running()`. They all appear at `finish`, or none does.

    Only the files that an earlier run wrote, and that are unchanged, are replaced or removed.
    """

    def __init__(self, path: Path, patterns: Iterable[str], inputs: Iterable[Path]) -> None:
        """`patterns` match the names of all the files that the subcommand may write."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; -o names a folder")
        self._path, self._drafts = path, Drafts(path)
        self._earlier = {file for each in patterns for file in path.glob(each)}
        check_not_input(self._earlier, inputs)
        self._checksums = record.recorded(path, self._earlier)
        self._names: list[str] = []
        self._result: tuple[str, dict[str, Any]] = record.HIDDEN, {}

    def file(self, name: str) -> Path:
        """The path to write a result to."""
        self._check_free(name)
        self._names.append(name)
        return self._drafts.path / name

    def relative(self, name: str) -> str:
        return relative(name, self._path)

    def write_json(self, name: str, facts: Any) -> None:
        """Write the run's result. At `finish`, a dict gains the list of the files."""
        _write_json(self.file(name), facts)
        if isinstance(facts, dict):
            self._result = name, facts

    def finish(self) -> str:
        """Put the results in place of an earlier run's, and list them."""
        names = [name for name in self._names if (self._drafts.path / name).exists()]
        for name in names:
            self._check_free(name)
        ours = {path.name for path in self._earlier if record.is_ours(path, self._checksums)}
        holder, facts = self._result
        # What an earlier run wrote under other names, such as a library, stays ours.
        kept = {
            name: checksum
            for name, checksum in record.listed_in(self._path / holder).items()
            if name not in ours and (self._path / name).exists()
        }
        written = kept | {name: record.checksum(self._drafts.path / name) for name in names}
        facts[record.KEY] = {name: each for name, each in written.items() if name != holder}
        _write_json(self._drafts.path / holder, facts)
        self._drafts.swap({*ours, *names, holder}, dict.fromkeys([*names, holder]))
        listed = ", ".join(names) if len(names) < 25 else f"{len(names)} files"
        others = sorted({path.name for path in self._earlier if path.exists()} - ours - set(names))
        left = f"; left {', '.join(others)}, which geoscale did not write" if others else ""
        return f"wrote {listed} in {self._path}{left}"

    def _check_free(self, name: str) -> None:
        path = self._path / name
        if os.path.lexists(path) and not record.is_ours(path, self._checksums):
            raise InputError(
                f"{path} is not an earlier run's result, or was changed since; move it away, or "
                "choose another -o"
            )


def _write_json(path: Path, facts: Any) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(facts, indent=2).encode() + b"\n")
