"""A HoloLens's walk round an office: pairs of its depth frames, and all of them assembled."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import typer
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.assembly.piles import Pile, errors, in_world
from benchmarks.fitting.folds import left_out
from benchmarks.registration.rooms import HEADER, calibration_error, counts, mapped, outcome
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply

#: The RMS error, in metres, within which a pair's pose is right.
_TOLERANCE = 0.1
#: A point is in the overlap if the other frame has one within this many metres.
_REACH = 0.05
#: The files are every fourth frame, so these steps are 5 to 30 of the original frames.
_STEPS = range(2, 8)
#: The RMS error within which a frame of the walk is right, after one best fit of its group.
_WALK_TOLERANCE = 0.2

app = typer.Typer(add_completion=False)


@cache
def frames(data: Path) -> list[tuple[gs.Surface, Floats]]:
    """Each frame, with the world-from-camera pose that the device's own tracking gave."""
    folder = data / "range/hololens"
    poses = np.loadtxt(folder / "poses.txt").reshape(-1, 4, 4)
    paths = sorted(folder.glob("depth/*.png"))
    scans = [gs.read(path, camera=folder / "K.txt", depth_scale=1000) for path in paths]
    return list(zip(scans, poses, strict=True))


@dataclass(frozen=True, eq=False)
class FramePair:
    source: gs.Surface
    target: gs.Surface
    truth: Floats  #: target from source
    overlap: float  #: the larger of the two frames' shares

    def read(self, *, bare: bool = False) -> tuple:
        """New surfaces each time, with nothing yet worked out."""
        scans = self.source, self.target
        return tuple(each.points if bare else each.transformed(np.eye(4)) for each in scans)

    def error(self, target_from_source: Floats) -> float:
        """The RMS displacement of the source's points, in tolerances."""
        points = self.source.points[::50]
        offsets = apply(target_from_source, points) - apply(self.truth, points)
        return float(np.sqrt(np.square(offsets).sum(axis=1).mean()) / _TOLERANCE)


@cache
def frame_pairs(data: Path) -> list[FramePair]:
    """All the pairs that are 5 to 30 of the original frames apart, however little they overlap."""
    scans, poses = zip(*frames(data), strict=True)
    placed = [apply(pose, scan.points[::7]) for scan, pose in frames(data)]
    trees = [KDTree(points) for points in placed]

    def share(one: int, other: int) -> float:
        gaps = trees[other].query(placed[one][::20], distance_upper_bound=_REACH)[0]
        return float(np.isfinite(gaps).mean())

    ends = [(i, i + step) for i in range(len(scans)) for step in _STEPS if i + step < len(scans)]
    return [
        FramePair(
            scans[i], scans[j], np.linalg.inv(poses[j]) @ poses[i], max(share(i, j), share(j, i))
        )
        for i, j in ends
    ]


def _registered(data: Path, bare: bool, number: int) -> tuple:
    pair = frame_pairs(data)[number]
    with left_out("hololens"):
        return outcome(pair.read(bare=bare), pair.error)


@app.command()
def pairs(data: Path, every: int = 1, workers: int = 1) -> None:
    """All the pairs that overlap by 30 % or more, as depth images and as bare points."""
    numbers = [k for k, pair in enumerate(frame_pairs(data)) if pair.overlap >= 0.3][::every]
    rows = []
    for form, bare in (("Depth", False), ("Bare", True)):
        outcomes = mapped(partial(_registered, data, bare), numbers, workers)
        rows.append([form, *counts(outcomes), f"{calibration_error(outcomes):.3f}"])
    print_table(["Form", *HEADER, "Calibration error"], rows)


@app.command()
def walk(data: Path) -> None:
    """All the frames, in order."""
    scans, truths = map(list, zip(*frames(data), strict=True))
    pile = Pile(scans, truths, ["hololens"] * len(scans))
    with left_out("hololens"):
        groups = gs.assemble(scans).groups
    found = [errors(pile, in_world(pile, each)[1]) / _WALK_TOLERANCE for each in groups]
    placed = f"{np.sum(found[0] <= 1)} / {len(found[0])} / {len(scans)}"
    others = ", ".join(str(len(each)) for each in found[1:]) or "none"
    worst = f"{100 * _WALK_TOLERANCE * np.hstack(found).max():.0f}"
    header = "Right / in the largest group / all", "Other groups", "Wrong in any", "Worst error, cm"
    print_table(header, [[placed, others, np.sum(np.hstack(found) > 3), worst]])


if __name__ == "__main__":
    app()
