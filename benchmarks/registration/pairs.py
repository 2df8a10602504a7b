"""Pairwise registration of real scans, beside Open3D and KISS-Matcher."""

import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.scans import SITES, TOLERANCES, Pair, related_pairs, unrelated_pairs
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table
from geoscale._types import Floats

Method = Callable[[gs.Surface, gs.Surface], Floats | None]

_BANDS = {"≥ 30 %": (0.3, 2.0), "10–30 %": (0.1, 0.3), "< 10 %": (-1.0, 0.1)}

app = typer.Typer(add_completion=False)


class Outcome(NamedTuple):
    pair: Pair
    grade: str
    seconds: float


def ours(source: gs.Surface, target: gs.Surface, scale: bool = False) -> Floats | None:
    result = gs.register(source, target, scale=scale)
    return result.transform if result else None


def measure(method: Method, pairs: list[Pair]) -> list[Outcome]:
    """Each pair from arrays in memory to the answer, after one call that warms the code."""
    method(*pairs[0].read())
    outcomes = []
    for pair in pairs:
        with left_out(SITES[pair.source.group], SITES[pair.target.group]):
            scans, start = pair.read(), time.perf_counter()
            pose = method(*scans)
            seconds = time.perf_counter() - start
        outcomes.append(Outcome(pair, pair.grade(pose), seconds))
    return outcomes


def within(outcomes: list[Outcome], band: str) -> list[Outcome]:
    low, high = _BANDS[band]
    return [outcome for outcome in outcomes if low <= outcome.pair.overlap < high]


def right(outcomes: list[Outcome], band: str) -> int:
    return sum(outcome.grade == "right" for outcome in within(outcomes, band))


def counts(outcomes: list[Outcome]) -> list[object]:
    """Right in each band of overlap that has pairs; then near, and wrong."""
    grades = Counter(outcome.grade for outcome in outcomes)
    shares = [
        f"{right(outcomes, band)} / {len(within(outcomes, band))}"
        for band in _BANDS
        if within(outcomes, band)
    ]
    return [*shares, grades["near"], grades["wrong"]]


def seconds(outcomes: list[Outcome]) -> str:
    return f"{np.median([outcome.seconds for outcome in within(outcomes, '≥ 30 %')]):.3f}"


@app.command()
def compare(
    data: Path, voxels: int = typer.Option(3, help="Sizes that each peer gets to try.")
) -> None:
    """The 294 pairs, with each peer's best count over its voxel sizes."""
    from benchmarks.registration.peers import VOXELS, kiss_pose, open3d_pose

    rows, peer_rows, everything = [], [], []
    for group in TOLERANCES:
        pairs = [pair for pair in related_pairs(data) if pair.source.group == group]
        outcomes = measure(ours, pairs)
        everything += outcomes
        rows.append([group, *counts(outcomes)])
        peer_rows.append([group])
        overlapping = [pair for pair in pairs if pair.overlap >= 0.1]
        for peer in (open3d_pose, kiss_pose):
            runs = [
                measure(partial(peer, voxel=size), overlapping) for size in VOXELS[group][:voxels]
            ]
            best = [max(right(run, band) for run in runs) for band in list(_BANDS)[:2]]
            peer_rows[-1].append("{} and {}".format(*best))
    rows.append(["all", *counts(everything)])
    print_table(["geoscale", *_BANDS, "Near", "Wrong"], rows)
    print_table(["Right at ≥ 30 % and 10–30 %", "Open3D", "KISS-Matcher"], peer_rows)


@app.command()
def alone(data: Path) -> None:
    """The 294 pairs, without the peers."""
    rows = []
    for group in TOLERANCES:
        outcomes = measure(ours, [p for p in related_pairs(data) if p.source.group == group])
        rows.append([group, *counts(outcomes), seconds(outcomes)])
    print_table(["geoscale", *_BANDS, "Near", "Wrong", "Seconds"], rows)


@app.command()
def unrelated(data: Path) -> None:
    """Every bunny scan against every dragon scan."""
    outcomes = measure(ours, unrelated_pairs(data))
    print(f"{sum(outcome.grade == 'wrong' for outcome in outcomes)} of {len(outcomes)} trusted")


@app.command()
def bare(data: Path) -> None:
    """The overlapping pairs given only their points: no grid and no sensor."""
    rows = []
    for group in TOLERANCES:
        pairs = [pair for pair in related_pairs(data) if pair.source.group == group]
        pairs = [pair for pair in pairs if pair.overlap >= 0.1]
        outcomes = measure(lambda source, target: ours(source.points, target.points), pairs)
        rows.append([group, *counts(outcomes), seconds(outcomes)])
    print_table(["Bare points", *list(_BANDS)[:2], "Near", "Wrong", "Seconds"], rows)


@app.command()
def scale(data: Path) -> None:
    """The source resized by 0.25–4, and thinned to every 1st, 2nd or 3rd row and column."""
    resized, rows = partial(Pair.resized, random=np.random.default_rng(1)), []
    for group in TOLERANCES:
        pairs = [p for p in related_pairs(data) if p.source.group == group and p.overlap >= 0.3]
        outcomes = measure(partial(ours, scale=True), list(map(resized, pairs)))
        rows.append([group, *counts(outcomes), seconds(outcomes)])
    print_table(["Unknown scale", "Right", "Near", "Wrong", "Seconds"], rows)
    outcomes = measure(partial(ours, scale=True), list(map(resized, unrelated_pairs(data)[::7])))
    trusted = sum(outcome.grade == "wrong" for outcome in outcomes)
    median = np.median([outcome.seconds for outcome in outcomes])
    print(f"Bunny against dragon: {trusted} of {len(outcomes)} trusted, in {median:.1f} s each")


@app.command()
def reading(data: Path) -> None:
    """Loading bun000.ply, a text file with a range grid."""
    import open3d

    path, rows = data / "range/stanford_bunny/bun000.ply", []
    for name, read in (("geoscale", gs.read), ("Open3D", open3d.io.read_point_cloud)):
        times = timeit.repeat(partial(read, path), number=1, repeat=21)
        rows.append([name, f"{1000 * np.median(times):.1f}"])
    print_table(["Reader", "Milliseconds"], rows)


if __name__ == "__main__":
    app()
