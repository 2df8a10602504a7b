"""Two stations that are larger than memory, registered and written out by the command."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.merging import in_world
from geoscale.surface.transforms import apply, from_parts, inverted

#: In metres: the corners of a hall, and of the things that stand in it.
_HALL = (0, 0, 0), (34, 21, 7)
_BLOCKS = [
    ((5, 3, 0), (8, 5, 2.5)),
    ((14, 15, 0), (15, 16, 7)),
    ((22, 2, 0), (23.5, 9, 1.4)),
    ((27, 13, 0), (34, 21, 3.2)),
    ((0, 12, 0), (2.5, 18, 4.5)),
    ((10, 8, 0), (11.2, 9.5, 1.1)),
    ((17, 0, 4), (30, 3, 4.4)),
]
_STATIONS = ((12.0, 12.0, 1.6), 0.4), ((19.0, 7.5, 1.5), 2.3)
_NOISE, _COLUMNS_AT_ONCE = 0.002, 32


def _pose(station: int) -> Floats:
    position, heading = _STATIONS[station]
    return from_parts(Rotation.from_euler("z", heading).as_matrix(), position)


def _ranges(origin: Floats, rays: Floats) -> Floats:
    """To the nearest block or wall, along rays (3, n)."""
    inverse = (1 / rays).astype(np.float32)

    def slabs(box: tuple) -> tuple[Floats, Floats]:
        one, other = (np.float32(corner - origin)[:, None] * inverse for corner in box)
        return np.minimum(one, other).max(axis=0), np.maximum(one, other).min(axis=0)

    ranges = slabs(_HALL)[1]
    for entry, leaving in map(slabs, _BLOCKS):
        np.copyto(ranges, entry, where=(entry > 0) & (entry < np.minimum(leaving, ranges)))
    return ranges


def station(number: int, count: int) -> gs.Pieces:
    """A panorama with colours, intensities, times and classes, which is made as it is written."""
    rows, pose = round((count / 2.5) ** 0.5), _pose(number)
    cols, elevations = count // rows + 1, np.radians(np.linspace(-60.1, 89.9, rows))

    def pieces() -> Iterator[gs.Surface]:
        random = np.random.default_rng(number)
        for first in range(0, cols, _COLUMNS_AT_ONCE):
            turns = 2 * np.pi * (np.arange(first, min(first + _COLUMNS_AT_ONCE, cols)) + 0.5) / cols
            level = [np.outer(each(turns), np.cos(elevations)).ravel() for each in (np.cos, np.sin)]
            rays = np.array([*level, np.tile(np.sin(elevations), len(turns))])
            ranges = _ranges(pose[:3, 3], pose[:3, :3] @ rays)
            ranges = ranges + _NOISE * random.standard_normal(len(ranges))
            numbers = first * rows + np.arange(len(ranges))
            yield gs.Surface(
                (rays * ranges).T,
                numbers,
                colors=random.integers(100, 108, (len(ranges), 3), np.uint8),
                intensities=(4000 / (1 + ranges)).round(),
                values={"gps_time": numbers * 1e-6, "classification": np.uint8(numbers % 7)},
            )

    return gs.Pieces(next(pieces()), pieces)


def _differences(source: Path, aligned: Path, transform: Floats) -> tuple[int, float]:
    """The number of points, and how far the aligned ones are off. Their fields must be equal."""
    count, worst = 0, 0.0
    for ours, theirs in zip(gs.read_pieces(source), gs.read_pieces(aligned), strict=True):
        theirs = in_world(theirs)
        fields = [(each, theirs.values[name]) for name, each in ours.values.items()]
        fields += [(ours.colors, theirs.colors), (ours.intensities, theirs.intensities)]
        assert all(np.array_equal(*pair) for pair in fields)
        count += len(ours.points)
        worst = max(worst, np.abs(apply(transform, ours.points) - theirs.points).max())
    return count, worst


def main(
    points: int = 50_000_000,
    source: str = typer.Option("las", help="las, laz, e57 or ply."),
    target: str = "ply",
    folder: Path | None = typer.Option(None, help="Needs 200 bytes a point."),  # noqa: B008
) -> None:
    with TemporaryDirectory(dir=folder) as name:
        paths, out = [Path(name, f"a.{source}"), Path(name, f"b.{target}")], Path(name, "out")
        for number, path in enumerate(paths):
            gs.write(path, station(number, points))
        start = time.perf_counter()
        command = subprocess.Popen(
            [sys.executable, "-m", "geoscale", "register", *paths, "-o", out]
        )
        usage, seconds = os.wait4(command.pid, 0)[2], time.perf_counter() - start
        found = np.array(json.loads((out / "result.json").read_text())["transform"])
        corners = apply(inverted(_pose(0)), np.array(_HALL, float))
        error = np.abs(apply(found, corners) - apply(inverted(_pose(1)) @ _pose(0), corners)).max()
        count, rounding = _differences(paths[0], out / f"aligned.{source}", found)
    facts = {
        "Points in a station": f"{count:,}",
        "Peak memory, GB": f"{usage.ru_maxrss * 1024 / 1e9:.2f}",
        "Seconds": f"{seconds:.0f}",
        "CPU seconds": f"{usage.ru_utime + usage.ru_stime:.0f}",
        "Error at the hall's corners, mm": f"{1000 * error:.2f}",
        "Rounding in the written file, mm": f"{1000 * rounding:.3f}",
    }
    print_table(list(facts), [list(facts.values())])


if __name__ == "__main__":
    typer.run(main)
