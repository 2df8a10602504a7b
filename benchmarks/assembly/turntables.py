"""Assembly of turntables: nearly symmetric parts, and an object before a fixed backdrop."""

import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import trimesh
import typer
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.piles import Pile, errors, in_world, whole_set
from benchmarks.datasets.scans import TOLERANCES
from benchmarks.fitting.folds import left_out
from benchmarks.tables import print_table
from geoscale._types import Booleans, Floats
from geoscale.surface.transforms import apply, from_parts, inverted, normalised

#: A PrimeSense's noise at one metre, in metres. It grows with the square of the depth.
_NOISE = 0.0015
#: A pose is wrong if more than this many of the part's points, and this share, lie further from
#: the part than this many millimetres. That is the rule for parts in bins.
_STRAYS, _STRAY_SHARE, _OFF = 30, 0.002, 1.0

app = typer.Typer(add_completion=False)


def wrong_scans(part: gs.Surface, scans: list[gs.Surface], group: gs.Group) -> int:
    """The fewest scans whose errors are no symmetries of the part, whichever one is the anchor.

    An error is tried on the whole part, so a scan that merely looks the same elsewhere is wrong.
    """
    points = part.samples.points[:: 1 + len(part.samples.points) // 20_000]
    in_group = {i: pose @ inverted(scans[i].pose) for i, pose in group.poses.items()}

    def is_symmetry(error: Floats) -> bool:
        moved = apply(error, points)
        if np.abs(moved - points).max() < _OFF / 2:
            return True
        gaps = np.abs(gs.signed_distances(moved, part))
        return np.count_nonzero(~(gaps < _OFF)) <= max(_STRAYS, _STRAY_SHARE * len(points))

    fewest = len(in_group)
    for anchor in in_group.values():
        errors = (inverted(anchor) @ each for each in in_group.values())
        fewest = min(fewest, sum(not is_symmetry(error) for error in errors))
        if not fewest:
            break
    return fewest


@app.command()
def parts(
    data: Path,
    shuffled: Annotated[bool, typer.Option(help="Take the views in no order.")] = False,
    start: Annotated[float, typer.Option(help="The first view's angle, in degrees.")] = 10.0,
    jitter: Annotated[
        float, typer.Option(help="Each angle is off by up to so many degrees.")
    ] = 0.0,
    only: Annotated[str, typer.Option(help="The numbers of some parts, such as 5,7.")] = "",
) -> None:
    """Eight views, 45° apart, of each T-LESS part."""
    random, rows = np.random.default_rng(0), []
    for path in sorted((data / "range/tless").glob("*.ply")):
        angles = start + np.arange(0, 360, 45) + random.uniform(-jitter, jitter, 8)
        angles = random.permutation(angles) if shuffled else angles
        number = int(path.stem.removeprefix("obj_"))
        if only and str(number) not in only.split(","):
            continue
        part = gs.read(path)
        scans, began = gs.synthetic.turntable(part, angles), time.process_time()
        assembly = gs.assemble(scans)
        seconds = f"{time.process_time() - began:.1f}"
        sizes = ", ".join(str(len(group.poses)) for group in assembly.groups) or "none"
        wrong = sum(wrong_scans(part, scans, group) for group in assembly.groups)
        rows.append([number, sizes, wrong, len(assembly.links), seconds])
    print_table(["Part", "Groups", "Wrong scans", "Pairs tried", "CPU seconds"], rows)


def box(sides: Sequence[float], centre: Sequence[float]) -> gs.Surface:
    mesh = trimesh.creation.box(sides)
    return gs.Surface.from_mesh(mesh.vertices + centre, mesh.faces)


def backdrop(width: float) -> gs.Surface:
    """A table at z = 0, a wall at negative x, and three things round an object of this width."""
    stone = gs.synthetic.boulder(3, subdivisions=4).transformed(np.diag([5.0, 5, 5, 1]))
    parts = [
        box((5, 7, 0.2), (-0.5, 0, -0.1)),
        box((0.2, 30, 20), (-3.1, 0, 0)),
        box((0.6, 0.9, 1.2), (-1.5, -1.2, 0.6)),
        box((0.4, 0.4, 0.3), (0.3, 1.3, 0.15)),
        stone.transformed(from_parts(np.eye(3), (-1.6, 0.9, 0.35))),
    ]
    return gs.synthetic.merged(parts).transformed(np.diag([width] * 3 + [1]))


def bunny_before_backdrop(data: Path, every: int = 1) -> tuple[Pile, list[Booleans]]:
    """The PrimeSense's frames with a rendered backdrop, and which points are the bunny's."""
    frames = sorted(whole_set(data, "primesense"), key=lambda scan: (len(scan.name), scan.name))
    scans, truths = [each.read() for each in frames], [each.world_from_scan() for each in frames]
    # The turntable's axis, and the bunny's foot on it, in the camera's frame.
    steps = [np.linalg.inv(b) @ a for a, b in pairwise(truths)]
    up = normalised(Rotation.from_matrix(np.array(steps)[:, :3, :3]).as_rotvec().sum(axis=0))
    up *= -np.sign(up[1])
    points = np.vstack([scan.points[::20] for scan in scans])
    foot = points.mean(axis=0)
    foot += up * np.quantile((points - foot) @ up, 0.005)
    front = normalised((foot @ up) * up - foot)
    stage = from_parts(np.column_stack([front, np.cross(up, front), up]), foot)
    camera = np.loadtxt(frames[0].path.with_name("Intrinsic.txt"))
    behind = gs.synthetic.scan(backdrop(0.17), stage, shape=(480, 640), camera=camera)
    random, pile, bunnies = np.random.default_rng(0), Pile([], truths[::every], []), []
    for scan in scans[::every]:
        depth, z = np.zeros(480 * 640), behind.points[:, 2]
        depth[behind.indices] = (z + _NOISE * z**2 * random.normal(size=len(z))).round(3)
        depth[scan.indices] = scan.points[:, 2]
        pile.surfaces.append(gs.Surface.from_depth(depth.reshape(480, 640), camera))
        pile.sets.append("primesense")
        bunnies.append(np.isin(pile.surfaces[-1].indices, scan.indices))
    return pile, bunnies


@app.command()
def bunny(data: Path, every: Annotated[int, typer.Option(help="Skip frames.")] = 1) -> None:
    """The PrimeSense bunny's frames, with a table, a wall and fixed objects behind them."""
    (pile, bunnies), began = bunny_before_backdrop(data, every), time.process_time()
    with left_out("primesense"):
        assembly = gs.assemble(pile.surfaces)
    seconds = f"{time.process_time() - began:.0f}"
    alone = pile._replace(surfaces=list(map(gs.Surface.selected, pile.surfaces, bunnies)))
    wrongness = errors(alone, in_world(alone, assembly.groups[0])[1])
    is_bunny = np.concatenate([bunnies[index] for index in assembly.backdrop])
    is_kept = ~np.concatenate(list(assembly.backdrop.values()))
    row = [
        f"{np.sum(wrongness <= TOLERANCES['primesense'])} / {len(wrongness)} / {len(bunnies)}",
        f"{1000 * wrongness.max():.1f}",
        f"{is_kept[is_bunny].mean():.1%}",
        f"{is_kept[~is_bunny].mean():.3%}",
        seconds,
    ]
    header = "Right / in the group / all", "Worst error, mm", "Bunny kept", "Backdrop kept"
    print_table([*header, "CPU seconds"], [row])


if __name__ == "__main__":
    app()
