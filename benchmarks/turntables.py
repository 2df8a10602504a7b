"""Assembly of turntables: nearly symmetric parts, and an object before a fixed backdrop."""

import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply, inverted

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
    jitter: Annotated[float, typer.Option(help="Each angle is off by up to so many degrees.")] = 0.0,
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


if __name__ == "__main__":
    app()
