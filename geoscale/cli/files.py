"""The files that a subcommand reads, and the folder that it writes."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoscale.cli.console import progress
from geoscale.errors import InputError
from geoscale.io.depth import DepthOptions
from geoscale.io.reading import read_all
from geoscale.io.storage import replacing
from geoscale.surface.surface import Surface


@dataclass(frozen=True)
class Inputs:
    """Scans named on the command line, with the options that depth images need."""

    paths: list[Path]
    camera: Path | None
    depth_scale: float | None
    masks: list[str] | None

    def mask(self, index: int) -> str | None:
        if self.masks and len(self.masks) not in (1, len(self.paths)):
            raise InputError(f"give --mask once, or once for each of the {len(self.paths)} inputs")
        return self.masks[index % len(self.masks)] if self.masks else None

    def read(self, index: int) -> list[Surface]:
        """The scans of one argument. `file#2` is the second scan of a file that has several."""
        path, (stem, _, number) = self.paths[index], str(self.paths[index]).rpartition("#")
        chosen = int(number) if stem and number.isdecimal() and not path.exists() else None
        progress(f"reading {path}")
        options = {
            "camera": self.camera,
            "depth_scale": self.depth_scale,
            "mask": self.mask(index),
        }
        scans = read_all(path if chosen is None else stem, **options)  # type: ignore[arg-type]
        if chosen is not None and not 1 <= chosen <= len(scans):
            raise InputError(f"{stem}: it has scans 1 to {len(scans)}, and no scan {chosen}")
        return scans if chosen is None else [scans[chosen - 1]]

    def read_one(self, index: int) -> Surface:
        scans, path = self.read(index), self.paths[index]
        if len(scans) > 1:
            raise InputError(f"{path}: it holds {len(scans)} scans; choose one, as in {path}#1")
        return scans[0]

    def files(self, scans: Iterable[Surface]) -> list[Path]:
        """Every file that reading the scans may have opened."""
        files = [*self.paths, *(Path(scan.name) for scan in scans if scan.name)]
        files += [Path(stem) for file in files if (stem := str(file).rpartition("#")[0])]
        masks = [
            DepthOptions(mask=mask).mask_path(file) for mask in self.masks or [] for file in files
        ]
        return [file for file in [*files, *masks, self.camera] if file is not None]


class Folder:
    """Where results go. It is checked before the work starts, and no input is ever replaced."""

    def __init__(self, path: Path, patterns: Iterable[str], inputs: Iterable[Path]) -> None:
        """`patterns` match the names of all the files that the subcommand may write."""
        self._path, self._stale = path, {file for each in patterns for file in path.glob(each)}
        present = [file for file in inputs if file.exists()]
        for output in self._stale:
            if output.exists() and any(output.samefile(file) for file in present):
                raise InputError(
                    f"{output} is an input, and would be overwritten; choose another -o"
                )
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; -o names a folder")
        path.mkdir(parents=True, exist_ok=True)
        self.written: list[Path] = []

    def file(self, name: str) -> Path:
        """The path of a result that is about to be written."""
        self._stale.discard(self._path / name)
        self.written.append(self._path / name)
        return self._path / name

    def relative(self, name: str) -> str:
        """A file's path as seen from the folder."""
        return Path(os.path.relpath(Path(name).resolve(), self._path.resolve())).as_posix()

    def write_json(self, name: str, facts: Any) -> None:
        with replacing(self.file(name)) as stream:
            stream.write(json.dumps(facts, indent=2).encode() + b"\n")

    def finish(self) -> str:
        """Remove an earlier run's results that this one did not replace, and list the new ones."""
        for path in self._stale:
            path.unlink(missing_ok=True)
        names = ", ".join(path.name for path in self.written)
        listed = names if len(self.written) < 25 else f"{len(self.written)} files"
        return f"wrote {listed} in {self._path}"
