"""Assembly of shuffled scans that were moved at random."""

import resource
import time
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from scipy.spatial import KDTree
from trimesh.registration import procrustes

import geoscale as gs
from benchmarks.datasets.scans import SITES, TOLERANCES, Scan, random_motion, scans_of
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply, normalised, scale_of

_TOLERANCES = TOLERANCES | {"kitchen": 0.2}
_PATTERNS = {"primesense": "depth_*.png", "kitchen": "frame-*.depth.png"}

app = typer.Typer(add_completion=False)


class Pile(NamedTuple):
    surfaces: list[gs.Surface]
    truths: list[Floats]  #: world from surface
    sets: list[str]


def whole_set(data: Path, group: str) -> list[Scan]:
    if group not in _PATTERNS:
        return scans_of(data, group)
    paths = Scan(data, group, "").path.glob(_PATTERNS[group])
    return [Scan(data, group, path.name) for path in sorted(paths)]


def shuffled(scans: list[Scan], resized: bool = False) -> Pile:
    random, pile = np.random.default_rng(0), Pile([], [], [])
    for index in random.permutation(len(scans)):
        factor = 2 ** random.uniform(-1, 1) if resized else 1.0
        motion = random_motion(random) @ np.diag([factor] * 3 + [1])
        pile.surfaces.append(scans[index].read().transformed(motion))
        pile.truths.append(scans[index].world_from_scan() @ np.linalg.inv(motion))
        pile.sets.append(scans[index].group)
    return pile


def timed(pile: Pile, scale: bool = False) -> tuple[gs.Assembly, float]:
    with left_out(*(SITES[name] for name in pile.sets)):
        start = time.perf_counter()
        return gs.assemble(pile.surfaces, scale=scale), time.perf_counter() - start


def warm_up() -> None:
    views = gs.synthetic.turntable(gs.synthetic.boulder(subdivisions=5), (0, 40, 80))
    other = gs.synthetic.turntable(gs.synthetic.boulder(1, subdivisions=5), [0])
    gs.assemble(views + other)


def in_world(pile: Pile, group: gs.Group, scale: bool = False) -> tuple[Floats, dict[int, Floats]]:
    """The one best fit of a whole group to the truth, and the poses after it."""
    ours, theirs = (
        np.vstack([apply(poses[index], pile.surfaces[index].points[::50]) for index in group.poses])
        for poses in (group.poses, pile.truths)
    )
    fit = procrustes(ours, theirs, reflection=False, scale=scale, return_cost=False)
    return fit, {index: fit @ pose for index, pose in group.poses.items()}


def errors(pile: Pile, poses: dict[int, Floats]) -> Floats:
    points = {index: pile.surfaces[index].points[::20] for index in poses}
    gaps = [apply(poses[i], points[i]) - apply(pile.truths[i], points[i]) for i in poses]
    return np.array([np.sqrt(np.square(gap).sum(axis=1).mean()) for gap in gaps])


def median_gaps(pile: Pile, poses: dict[int, Floats], reach: float) -> tuple[float, float]:
    """Median distance between overlapping scans, under our poses and under the published ones.

    Both are taken over the same points: those within `reach` of the other scan under either.
    """
    trees, gaps = {index: KDTree(pile.surfaces[index].points) for index in poses}, []
    for first, second in combinations(poses, 2):
        points = pile.surfaces[first].points[:: len(pile.surfaces[first].points) // 300]
        placed = [
            apply(np.linalg.inv(each[second]) @ each[first], points)
            for each in (poses, pile.truths)
        ]
        distances = trees[second].query(placed, distance_upper_bound=reach)[0]
        if (shared := np.isfinite(distances).any(axis=0)).mean() > 0.3:
            gaps.append(distances[:, shared])
    return tuple(np.median(np.hstack(gaps), axis=1))


@app.command()
def sets(data: Path) -> None:
    """Each set on its own."""
    warm_up()
    rows = []
    for name, tolerance in _TOLERANCES.items():
        pile = shuffled(whole_set(data, name))
        assembly, seconds = timed(pile)
        poses = in_world(pile, assembly.groups[0])[1]
        wrongness, gaps = errors(pile, poses), median_gaps(pile, poses, tolerance / 2)
        placed = f"{np.sum(wrongness <= tolerance)} / {len(poses)} / {len(pile.sets)}"
        lengths = (f"{1000 * length:.4g}" for length in (wrongness.max(), *gaps))
        rows.append([name, placed, *lengths, len(assembly.links), f"{seconds:.1f}"])
    header = "Set", "Right / in the group / all", "Worst error, mm", "Gap, mm", "Published gap, mm"
    print_table([*header, "Pairs tried", "Seconds"], rows)


@app.command()
def mixed(
    data: Path, peer: bool = typer.Option(True, help="Time Open3D on all 300 pairs.")
) -> None:
    """The bunny and the dragon in one pile: with a kitchen frame, and at unknown scales."""
    warm_up()
    scans, rows = whole_set(data, "bunny") + whole_set(data, "dragon"), []
    cases = {
        "25 scans": (shuffled(scans), False),
        "and a kitchen frame": (shuffled(scans + whole_set(data, "kitchen")[:1]), False),
        "25 scans resized by 0.5–2": (shuffled(scans, resized=True), True),
    }
    for name, (pile, scale) in cases.items():
        assembly, seconds = timed(pile, scale)
        poses = {
            i: pose
            for group in assembly.groups
            for i, pose in in_world(pile, group, scale)[1].items()
        }
        groups = [
            f"{len(g.poses)} {'+'.join(sorted({pile.sets[i] for i in g.poses}))}"
            for g in assembly.groups
        ]
        stretch = max(abs(scale_of(poses[i]) / scale_of(pile.truths[i]) - 1) for i in poses)
        unplaced = ", ".join(pile.sets[index] for index in assembly.unplaced) or "none"
        worst = f"{1000 * errors(pile, poses).max():.2f}"
        rows.append([name, ", ".join(groups), unplaced, worst, f"{stretch:.2%}", f"{seconds:.1f}"])
    print_table(["Pile", "Groups", "Unplaced", "Worst error, mm", "Worst scale", "Seconds"], rows)
    if peer:
        seconds = _all_pairs_with_open3d(shuffled(scans).surfaces)
        print(f"Open3D takes {seconds:.0f} s for the 300 pairs.")


def _all_pairs_with_open3d(surfaces: list[gs.Surface], voxel: float = 0.003) -> float:
    """It too describes each scan only once."""
    from benchmarks.registration.peers import open3d_features, open3d_match

    start = time.perf_counter()
    for first, second in combinations([open3d_features(each, voxel) for each in surfaces], 2):
        open3d_match(first, second, voxel)
    return time.perf_counter() - start


@app.command()
def mesh(data: Path) -> None:
    """The bunny's mesh against Stanford's own."""
    pile = shuffled(whole_set(data, "bunny"))
    group, start = gs.assemble(pile.surfaces).groups[0], time.perf_counter()
    ours = group.mesh()
    seconds, reference = (
        time.perf_counter() - start,
        gs.read(data / "range/stanford_models/bun_zipper.ply"),
    )
    ours.apply_transform(in_world(pile, group)[0])
    distances = np.nan_to_num(np.abs(gs.signed_distances(ours, reference)), nan=np.inf)
    row = [
        f"{len(ours.faces):,}",
        ours.is_watertight,
        f"{1000 * np.median(distances):.3f}",
        f"{seconds:.1f}",
    ]
    print_table(["Faces", "Closed", "Median distance, mm", "Seconds"], [row])


@app.command()
def growth() -> None:
    """20 synthetic scans of one object, and 200 of ten."""
    warm_up()
    random, surfaces, rows = np.random.default_rng(0), [], []
    for seed in range(10):
        boulder = gs.synthetic.boulder(seed)
        for eye in 0.6 * normalised(random.normal(size=(20, 3))):
            scan = gs.synthetic.scan(
                boulder, gs.synthetic.look_at(eye), noise=1e-4, seed=len(surfaces)
            )
            surfaces.append(scan)
    for count in (20, 200):
        order = random.permutation(count)
        assembly, seconds = timed(
            Pile([surfaces[i].transformed(random_motion(random)) for i in order], [], [])
        )
        pure = sum(len(set(order[list(group.poses)] // 20)) == 1 for group in assembly.groups)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        found = f"{pure} / {len(assembly.groups)}", len(assembly.unplaced), len(assembly.links)
        rows.append([count, *found, f"{seconds:.1f}", f"{peak:.1f}"])
    print_table(
        ["Scans", "Pure groups / groups", "Unplaced", "Pairs tried", "Seconds", "Peak GB"], rows
    )


if __name__ == "__main__":
    app()
