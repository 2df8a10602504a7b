"""Displacements and volumes on simulated ground, beside py4dgeo's M3C2."""

import logging
import resource
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import typer
from scipy.ndimage import gaussian_filter, map_coordinates

import geoscale as gs
from benchmarks.datasets.scans import random_motion
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply

#: The width of the site, in metres.
_WIDTH = 40.0
#: The noise of each point's height, in metres.
_NOISE = 0.01
#: Where the site lies on the map.
_ORIGIN = np.array([5e5, 5e6, 100.0])
#: Ground that moved by less than this many metres has stayed.
_STAYED = 1e-4
#: The radii, in metres, among which M3C2's best is sought.
_RADII = 0.15, 0.25, 0.4, 0.7, 1.2

Relief = Callable[[Floats, Floats], Floats]

app = typer.Typer(add_completion=False)


def _cone(x: Floats, y: Floats, height: float, radius: float) -> Floats:
    return height * np.clip(1 - np.hypot(x, y) / radius, 0, None)


#: How far the ground rose at each place.
CHANGES: dict[str, Relief] = {
    "Nothing": lambda x, y: 0 * x,
    "Stockpile, 3 m": lambda x, y: _cone(x - 3, y, 3, 6),
    "Pit, 2 m": lambda x, y: _cone(x, y + 4, -2, 5),
    "Both, small": lambda x, y: _cone(x - 9, y, 0.8, 1.5) + _cone(x + 9, y, -0.5, 2),
    "Trench, 1 m": lambda x, y: -np.clip((1.5 - abs(y)) / 0.5, 0, 1) * np.clip(12 - abs(x), 0, 1),
    "Bowl, 6 cm": lambda x, y: -0.06 * np.exp(-(x * x + y * y) / 40),
    "Subsidence, 4–8 cm": lambda x, y: (
        -(0.08 - 0.04 * np.hypot(x - 4, y) / 13) * (np.hypot(x - 4, y) < 13)
    ),
    "The same at one side": lambda x, y: -(0.04 + 0.04 * (x - 4) / 16) * (x > 4),
}


class Epochs(NamedTuple):
    before: Floats
    after: Floats
    truth: Floats  #: the displacement of each later point, along its normal
    rises: Floats  #: of the ground at each earlier point


def ground(seed: int) -> Relief:
    """Rolling, with bumps a metre wide and a few centimetres high."""
    noise = np.random.default_rng(seed).normal(size=(2, 240, 240))
    heights = 25 * gaussian_filter(noise[0], 15) + 0.25 * gaussian_filter(noise[1], 2.5)
    return lambda x, y: 0.05 * x + map_coordinates(heights, [5 * x + 120, 5 * y + 120])


def surveyed(relief: Relief, count: int, seed: int) -> Floats:
    random, points = np.random.default_rng(seed), np.empty((count, 3))
    for piece in np.array_split(points, 1 + count // 1_000_000):
        piece[:, :2] = random.uniform(-_WIDTH / 2, _WIDTH / 2, (len(piece), 2))
        piece[:, 2] = relief(*piece[:, :2].T) + random.normal(0, _NOISE, len(piece))
    return points


def epochs(change: Relief, count: int, seed: int = 0) -> Epochs:
    earlier = ground(seed)

    def later(x: Floats, y: Floats) -> Floats:
        return earlier(x, y) + change(x, y)

    before, after = surveyed(earlier, count, 2 * seed + 1), surveyed(later, count, 2 * seed + 2)
    truth = _along_normals(earlier, later, change, *after[:, :2].T)
    return Epochs(before + _ORIGIN, after + _ORIGIN, truth, change(*before[:, :2].T))


def _along_normals(earlier: Relief, later: Relief, change: Relief, x: Floats, y: Floats) -> Floats:
    """From the later ground to the earlier, by fixed-point iteration."""
    z, step = later(x, y), 1e-3
    slopes = [(earlier(x + dx, y + dy) - earlier(x, y)) / step for dx, dy in step * np.eye(2)]
    for slope, (dx, dy) in zip(slopes, step * np.eye(2), strict=True):
        slope += np.clip((change(x + dx, y + dy) - change(x, y)) / step, -3, 3)
    normals = np.array([-slopes[0], -slopes[1], np.ones(len(x))])
    normals /= np.linalg.norm(normals, axis=0)
    lengths = np.zeros(len(x))
    for _ in range(8):
        lengths = (z - earlier(x - lengths * normals[0], y - lengths * normals[1])) / normals[2]
    return lengths


def true_volumes(change: Relief) -> tuple[float, float]:
    """Cut and fill."""
    steps = (np.arange(2000) + 0.5) / 2000 * _WIDTH - _WIDTH / 2
    rises = change(*np.meshgrid(steps, steps)) * (_WIDTH / 2000) ** 2
    return -rises[rises < 0].sum(), rises[rises > 0].sum()


@app.command()
def volumes(count: int = 200_000, seed: int = 0, aligned: bool = True, only: str = "") -> None:
    """Each change. With --no-aligned, the earlier scan is first moved at random."""
    rows = []
    for name, change in CHANGES.items():
        if not name.startswith(only):
            continue
        before, after, truth, rises = epochs(change, count, seed)
        motion = np.eye(4) if aligned else random_motion(np.random.default_rng(seed))
        changes = gs.compare(apply(motion, before), after, aligned=aligned)
        if not changes:
            rows.append([name, changes.reason, *[""] * 6])
            continue
        found = (changes.cut, changes.cut_uncertainty), (changes.fill, changes.fill_uncertainty)
        errors = [
            f"{volume / true - 1:+.1%} ± {doubt / true:.1%}" if true else f"{volume:.2g} m³"
            for (volume, doubt), true in zip(found, true_volumes(change), strict=True)
        ]
        is_real = np.abs(changes.displacements) > changes.detectable
        in_region = np.r_[changes.removed, changes.added]
        in_front = np.r_[-rises, truth]
        shares = [
            f"{marks[chosen].mean():.1%}" if chosen.any() else ""
            for marks, chosen in (
                (is_real, np.abs(truth) > 0.03),
                (is_real, np.abs(truth) < _STAYED),
                (in_region, in_front > 0.03),
                (in_region, np.abs(in_front) < _STAYED),
            )
        ]
        rows.append([name, len(changes.regions), *errors, *shares])
    header = "Change", "Regions", "Cut", "Fill", "Beyond `detectable`: moved", "stayed"
    print_table([*header, "In a region: moved", "stayed"], rows)


def _m3c2(before: Floats, after: Floats, radius: float, depth: float) -> Floats:
    import py4dgeo

    logging.getLogger("py4dgeo").handlers.clear()
    py4dgeo.set_num_threads(1)
    clouds = py4dgeo.Epoch(after - _ORIGIN), py4dgeo.Epoch(before - _ORIGIN)
    options = {"normal_radii": [radius], "cyl_radius": radius, "max_distance": max(depth, radius)}
    return -py4dgeo.M3C2(epochs=clouds, corepoints=clouds[0].cloud, **options).run()[0]


def _timed(function: Callable[..., Floats], *arguments: object) -> tuple[Floats, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def _displacements(before: Floats, after: Floats) -> Floats:
    return gs.compare(before, after, aligned=True).displacements


def _errors(found: Floats, truth: Floats) -> tuple[float, float, float]:
    """The median and the RMS error in mm, and the share that has no value."""
    errors = 1000 * np.abs(found - truth)
    return np.nanmedian(errors), np.sqrt(np.nanmean(errors**2)), np.isnan(errors).mean()


@app.command()
def peer(count: int = 200_000, only: str = "Stockpile,Bowl,Subsidence") -> None:
    """M3C2 at every later point, with the radius that gives the least median error."""
    _displacements(*epochs(CHANGES["Stockpile, 3 m"], 100_000)[:2])
    rows = []
    for name in [each for each in CHANGES if each.startswith(tuple(only.split(",")))]:
        before, after, truth, _ = epochs(CHANGES[name], count)
        depth, runs = 1.2 * np.abs(truth).max(), []
        found, seconds = _timed(_displacements, before, after)
        results = [(name, "geoscale", _errors(found, truth), seconds)]
        for radius in _RADII:
            found, seconds = _timed(_m3c2, before, after, radius, depth)
            runs.append(("", f"M3C2, {radius} m", _errors(found, truth), seconds))
            if len(runs) > 1 and runs[-1][2][0] > runs[-2][2][0]:
                break
        results += [min(runs, key=lambda run: run[2][0]), runs[0]]
        rows += [
            [*names, f"{median:.2f}", f"{rms:.1f}", f"{missing:.1%}", f"{seconds:.1f}"]
            for *names, (median, rms, missing), seconds in results
        ]
    print_table(["Change", "By", "Median error, mm", "RMS", "No value", "CPU seconds"], rows)


@app.command()
def tiles(counts: str = "200000,2000000,20000000") -> None:
    """Tiles of a stockpile and a bowl, read from their files. The peak is the process's so far."""
    _displacements(*epochs(CHANGES["Stockpile, 3 m"], 100_000)[:2])
    earlier, rows = ground(0), []

    def change(x: Floats, y: Floats) -> Floats:
        return _cone(x - 10, y - 10, 3, 6) + CHANGES["Bowl, 6 cm"](x + 8, y + 8)

    for count in map(int, counts.split(",")):
        with TemporaryDirectory() as folder:
            paths = Path(folder, "before.ply"), Path(folder, "after.ply")
            gs.write(paths[0], surveyed(earlier, count, 1))
            gs.write(paths[1], surveyed(lambda x, y: earlier(x, y) + change(x, y), count, 2))
            start = time.process_time()
            changes = gs.compare(*paths, aligned=True)
            beyond = np.count_nonzero(np.abs(changes.displacements) > changes.detectable)
            seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        errors = np.divide((changes.cut, changes.fill), true_volumes(change)) - 1
        shares = f"{beyond / count:.0%}", *(f"{each:+.1%}" for each in errors)
        rows.append([f"{count:,}", f"{seconds:.1f}", f"{peak:.1f}", *shares])
        del changes
    print_table(["Points in each", "CPU seconds", "Peak GB", "Moved", "Cut", "Fill"], rows)


if __name__ == "__main__":
    app()
