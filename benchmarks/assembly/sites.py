"""Assembly of whole sites from bare arrays: rooms, a facade and a drive."""

import csv
import math
import resource
import time
from itertools import combinations, pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.ndimage import gaussian_filter, map_coordinates

import geoscale as gs
from benchmarks.assembly.piles import Pile, errors, in_world, warm_up
from benchmarks.datasets.field import read_points
from benchmarks.datasets.scans import random_motion
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply

#: The RMS error, in metres, within which a scan is right. Beyond three times this it is wrong.
_TOLERANCES = {"kitchen": 0.2, "hotel1": 0.2, "home1": 0.2, "lab": 0.2, "facade": 0.1}
#: That of a pair of sweeps, and Open3D's voxel in rooms.
_SWEEPS, _VOXEL = 1.0, 0.05

app = typer.Typer(add_completion=False)


def scans_of(data: Path, name: str) -> list[tuple[Path, Floats]]:
    """The files of a site in `range/field_poses.csv`, in order, each with its true pose."""
    rows = csv.reader((data / "range/field_poses.csv").read_text().splitlines())
    rows = [row for row in rows if row[0].endswith(f"/{name}")]
    return [
        (data / "range" / path, np.vstack([np.array(numbers, float).reshape(3, 4), (0, 0, 0, 1)]))
        for _, path, *numbers in sorted(rows, key=lambda row: (len(row[1]), row[1]))
    ]


def site(data: Path, name: str, *, shuffled: bool = True, seed: int = 0) -> Pile:
    """Its scans, bare and each moved at random."""
    scans, random, pile = scans_of(data, name), np.random.default_rng(seed), Pile([], [], [])
    for index in random.permutation(len(scans)) if shuffled else range(len(scans)):
        (path, truth), motion = scans[index], random_motion(random)
        pile.surfaces.append(gs.Surface.from_points(apply(motion, read_points(path))))
        pile.truths.append(truth @ np.linalg.inv(motion))
        pile.sets.append(name)
    return pile


def timed(surfaces: list[gs.Surface]) -> tuple[gs.Assembly, float]:
    start = time.process_time()
    return gs.assemble(surfaces), time.process_time() - start


def open3d_seconds(scans: list[gs.Surface], sample: int) -> float:
    """Its multiway recipe: FPFH once, then RANSAC, ICP and an information matrix for each pair.

    The pairs are timed on a random sample, and optimising the graph is not counted.
    """
    import open3d

    from benchmarks.registration.peers import open3d_features, open3d_match

    pairs = list(combinations(range(len(scans)), 2))
    chosen = np.random.default_rng(0).permutation(pairs)[:sample]
    start = time.process_time()
    described = {index: open3d_features(scans[index], _VOXEL) for index in np.unique(chosen)}
    middle = time.process_time()
    for first, second in chosen:
        pose = open3d_match(described[first], described[second], _VOXEL)
        open3d.pipelines.registration.get_information_matrix_from_point_clouds(
            described[first][0], described[second][0], 1.4 * _VOXEL, pose
        )
    each_pair = (time.process_time() - middle) / len(chosen)
    return (middle - start) * len(scans) / len(described) + each_pair * len(pairs)


@app.command()
def rooms(
    data: Path,
    only: Annotated[str, typer.Option(help="Some sites, such as kitchen,facade.")] = "",
    sample: Annotated[int, typer.Option(help="The pairs on which Open3D is timed.")] = 20,
    seed: int = 0,
) -> None:
    """Four rooms and a facade, shuffled and bare."""
    warm_up()
    rows = []
    for name in only.split(",") if only else _TOLERANCES:
        pile = site(data, name, seed=seed)
        with left_out(name):
            assembly, seconds = timed(pile.surfaces)
        found = [
            errors(pile, in_world(pile, each)[1]) / _TOLERANCES[name] for each in assembly.groups
        ]
        placed = f"{np.sum(found[0] <= 1)} / {len(found[0])} / {len(pile.sets)}"
        others = ", ".join(str(len(each)) for each in found[1:]) or "none"
        wrong, worst = np.sum(np.hstack(found) > 3), np.hstack(found).max() * _TOLERANCES[name]
        tried = f"{len(assembly.links)} of {math.comb(len(pile.sets), 2)}"
        # Open3D gets each sensor's position, and geoscale does not.
        scans = [
            gs.Surface.from_points(read_points(path), sensor=(0, 0, 0))
            for path, _ in scans_of(data, name)
        ]
        peer = f"{open3d_seconds(scans, sample):.0f}" if sample and name != "facade" else ""
        rows.append(
            [name, placed, others, wrong, f"{100 * worst:.0f}", tried, f"{seconds:.0f}", peer]
        )
    header = "Site", "Right / in the largest group / all", "Other groups", "Wrong in any"
    print_table([*header, "Worst error, cm", "Pairs tried", "CPU seconds", "Open3D"], rows)


@app.command()
def drive(data: Path) -> None:
    """NCLT's sweeps, in order."""
    pile = site(data, "nclt", shuffled=False)
    with left_out("nclt"):
        assembly, seconds = timed(pile.surfaces)
    poses, gaps = assembly.groups[0].poses, []
    for first, second in pairwise(poses):
        placed = pile.truths[first] @ np.linalg.inv(poses[first]) @ poses[second]
        gaps.append(errors(pile, {second: placed})[0])
    right = f"{np.sum(np.array(gaps) <= _SWEEPS)} / {len(pile.sets) - 1}"
    row = [f"{len(poses)} / {len(pile.sets)}", right, f"{100 * max(gaps):.0f}", f"{seconds:.0f}"]
    print_table(["In one group", "Neighbours right", "Worst pair, cm", "CPU seconds"], [row])


def terrain(shape: tuple[int, int], seed: int = 0) -> Floats:
    """(rows, cols, 3) rough ground, with hills of three widths on a grid of unit steps."""
    random = np.random.default_rng(seed)
    heights = sum(1.2 * w**2 * gaussian_filter(random.normal(size=shape), w) for w in (2.5, 5, 10))
    return np.dstack([*np.indices(shape), heights])


def tiles(rows: int, cols: int, width: int = 80) -> Pile:
    """Square scans of one terrain, each over half of the next, shuffled and moved at random."""
    step, random, pile = width // 2, np.random.default_rng(0), Pile([], [], [])
    ground = terrain((step * (rows + 1), step * (cols + 1)))
    for row, col in step * random.permutation(list(np.ndindex(rows, cols))):
        points = ground[row : row + width, col : col + width] + random.normal(
            0, 0.05, (width, width, 3)
        )
        scan, motion = (
            gs.Surface.from_grid(points, sensor=gs.Sensor.looking_along((0, 0, -1))),
            random_motion(random),
        )
        pile.surfaces.append(scan.transformed(motion))
        pile.truths.append(np.linalg.inv(motion))
    return pile


@app.command()
def more_scans() -> None:
    """30 scans of one terrain, and 300."""
    warm_up()
    rows = []
    for shape in ((5, 6), (15, 20)):
        pile = tiles(*shape)
        (assembly, seconds), count = timed(pile.surfaces), len(pile.surfaces)
        wrongness = errors(pile, in_world(pile, assembly.groups[0])[1])
        found = len(wrongness), f"{wrongness.max():.2f}", len(assembly.links)
        rows.append([count, *found, f"{seconds:.0f}", f"{seconds / count:.2f}"])
    header = "Scans", "In one group", "Worst error, spacings", "Pairs tried", "CPU seconds"
    print_table([*header, "For each scan"], rows)


@app.command()
def more_points() -> None:
    """Three bare clouds of 200,000 points each, and of 2 million."""
    warm_up()
    random, ground, rows = np.random.default_rng(0), terrain((160, 80))[..., 2], []
    for count in (200_000, 2_000_000):
        clouds = []
        for start in (0, 30, 60):
            places = random.uniform(0, 79, (2, count)) + np.array([[start], [0]])
            heights = map_coordinates(ground, places) + random.normal(0, 0.01, count)
            points = apply(random_motion(random), np.column_stack([*places, heights]))
            clouds.append(gs.Surface.from_points(points))
        assembly, seconds = timed(clouds)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        rows.append([f"{count:,}", len(assembly.groups[0].poses), f"{seconds:.1f}", f"{peak:.1f}"])
    print_table(["Points in each", "In one group", "CPU seconds", "Peak GB"], rows)


if __name__ == "__main__":
    app()
