"""Registration with colour or intensity, beside the same scans without.

python -m benchmarks.registration.colour DATA [--seeds 8] [--only KIND]
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.datasets.field import field_pairs
from benchmarks.simulators import textured
from benchmarks.simulators.procedural import Case
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply

_ICL_CAMERA = [[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]]
#: In metres. ICL's poses are Open3D's estimate, and are good to a few centimetres.
_ICL_TOLERANCE, _KITTI_TOLERANCE = 0.05, 0.3


def _near_plane(points: Floats, guess: Floats, thickness: float) -> Floats:
    """Which points lie on the plane that is fitted to those of a guess, and then to its inliers."""
    for _ in range(5):
        centre = points[guess].mean(axis=0)
        normal = np.linalg.eigh(np.cov(points[guess].T))[1][:, 0]
        guess = np.abs((points - centre) @ normal) < thickness
    return guess


def icl_frames(data: Path) -> list[gs.Surface]:
    """Every tenth frame, with its photograph and its pose."""
    folder = data / "range/icl_livingroom"
    poses = list(gs.read_poses(folder / "trajectory.log").values())
    return [
        replace(
            gs.read(
                path, camera=_ICL_CAMERA, depth_scale=1000, color=folder / f"image/{path.stem}.jpg"
            ),
            pose=poses[int(path.stem)],
        )
        for path in sorted(folder.glob("depth/*.png"))
    ]


def real_cases(data: Path) -> Iterator[tuple[str, list[Case]]]:
    """Whole scans, and one plane of them, which leaves everything to the texture."""
    frames = icl_frames(data)
    pairs = [(first, first + 3) for first in range(0, len(frames) - 3, 3)]
    yield "ICL frames", [Case(frames[i], frames[j], tolerance=_ICL_TOLERANCE) for i, j in pairs]
    rows, cols = np.divmod(frames[0].indices, 640)
    for name, guess in (
        ("floor", (rows > 420) & (cols > 250)),
        ("wall", (rows < 90) & (cols > 350) & (cols < 550)),
    ):
        first = frames[0].points[_near_plane(frames[0].points, guess, 0.02)]
        centre, normal = first.mean(axis=0), np.linalg.eigh(np.cov(first.T))[1][:, 0]
        heights = ((apply(each.pose, each.points) - centre) @ normal for each in frames)
        planes = [
            each.selected(_near_plane(each.points, np.abs(own) < 0.04, 0.025))
            for each, own in zip(frames, heights, strict=True)
        ]
        cases = [Case(planes[i], planes[j], tolerance=_ICL_TOLERANCE) for i, j in pairs]
        yield f"ICL, the {name} alone", cases

    def road(sweep: gs.Surface) -> gs.Surface:
        near = sweep.selected(np.linalg.norm(sweep.points, axis=1) < 15)
        return near.selected(_near_plane(near.points, near.points[:, 2] < -1.5, 0.1))

    sweeps = [
        (
            replace(gs.read(pair.source), pose=pair.truth),
            replace(gs.read(pair.target), pose=np.eye(4)),
        )
        for pair in field_pairs(data)
        if pair.sites == ("kitti",) and pair.source.suffix == ".bin"
    ]
    yield "KITTI sweeps", [Case(*each, tolerance=_KITTI_TOLERANCE) for each in sweeps]
    roads = [Case(*map(road, each), tolerance=_KITTI_TOLERANCE) for each in sweeps]
    yield "KITTI, the road alone", roads


def _outcome(case: Case, is_bare: bool) -> tuple[bool, bool, float, float]:
    """Whether a right pose is trusted, whether a wrong one is, its error, and the CPU seconds."""
    without = {"colors": None, "intensities": None} if is_bare else {}
    scans = (replace(each, pose=None, **without) for each in (case.source, case.target))
    start = time.process_time()
    result = gs.register(*scans)
    seconds = time.process_time() - start
    error = case.error(result.transform) if result else np.nan
    return error <= 1, error > 1, error, seconds


def _row(kind: str, cases: list[Case]) -> list[object]:
    bare, coloured = (np.array([_outcome(each, flag) for each in cases]) for flag in (True, False))
    return [
        kind,
        len(cases),
        *("{:.0f} / {:.0f}".format(*each[:, :2].sum(axis=0)) for each in (bare, coloured)),
        int((bare[:, 0] > coloured[:, 0]).sum()),
        "{:.1f} / {:.1f}".format(*(np.median(each[:, 3]) for each in (bare, coloured))),
    ]


def main(data: Path, seeds: int = 8, only: str = "") -> None:
    photographs = sorted((data / "normals/nyuv2/test").glob("*.jpg"))
    gs.register(*textured.case("posters", 0).read("gridded"))  # loads the kernels
    header = "Pairs", "Count", "Without: right / wrong", "With: right / wrong", "Lost", "Seconds"
    print_table(header, [], end="")
    for kind in textured.KINDS:
        if only in kind:
            cases = [textured.case(kind, seed, photographs) for seed in range(seeds)]
            print("| " + " | ".join(map(str, _row(kind, cases))) + " |", flush=True)
    for kind, cases in real_cases(data):
        if only in kind:
            print("| " + " | ".join(map(str, _row(kind, cases))) + " |", flush=True)


if __name__ == "__main__":
    typer.run(main)
