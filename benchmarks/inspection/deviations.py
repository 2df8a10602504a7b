"""Exact distances, and verdicts on virtual scans of machine parts with known defects.

Scans are in metres, with 0.02 mm of noise, and are moved at random. Models are in millimetres.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import open3d
import trimesh
import typer
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.registration.peers import open3d_pose
from benchmarks.simulators.part_scans import (
    diagonal,
    printed,
    printed_models,
    tless_models,
    virtual_scan,
)
from benchmarks.simulators.shapes import box
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic import merged

#: The standard deviation of a depth.
_NOISE = 0.02
#: To either side of the model.
_TOLERANCE = 0.12
#: A dent's depth.
_DEPTH = 0.5
#: Its width.
_WIDTH = 8.0
#: How far its measured depth may be off.
_SLACK = 0.1

app = typer.Typer(add_completion=False)


def _models(data: Path, only: str) -> dict[str, gs.Surface]:
    return {name: each for name, each in tless_models(data).items() if not only or name in only}


def _scanned(mesh: gs.Surface, views: int, noise: float = _NOISE, pixels: int = 250) -> Floats:
    """In the model's frame."""
    points, motion = virtual_scan(mesh, views, 0, noise, pixels)
    return apply(inverted(motion), points)


def _moved(points: Floats, seed: int) -> tuple[Floats, Floats]:
    """A scan in metres, and its true model-from-scan pose."""
    random = np.random.default_rng(seed)
    pose = from_parts(1000 * Rotation.random(None, random).as_matrix(), random.normal(0, 100, 3))
    return apply(inverted(pose), points), pose


def _scene_of(model: gs.Surface) -> open3d.t.geometry.RaycastingScene:
    scene = open3d.t.geometry.RaycastingScene(1)
    scene.add_triangles(model.points.astype(np.float32), model.faces.astype(np.uint32))
    return scene


def _dented(model: gs.Surface, points: Floats, seed: int = 0) -> tuple[Floats, Floats]:
    """Points with a cosine dent in the smoothest place of some that were seen, and its centre."""
    normals = _scene_of(model).compute_closest_points(points.astype(np.float32), 1)
    normals = normals["primitive_normals"].numpy()
    places = np.random.default_rng(seed).choice(len(points), 40)
    arounds = [np.linalg.norm(points - points[each], axis=1) < _WIDTH / 2 for each in places]
    place = places[
        np.argmax(
            [np.linalg.norm(normals[each].mean(axis=0)) * min(each.sum(), 100) for each in arounds]
        )
    ]
    radii = np.linalg.norm(points - points[place], axis=1) / (_WIDTH / 2)
    depths = _DEPTH * np.cos(np.pi / 2 * radii.clip(max=1)) ** 2
    return points - depths[:, None] * normals[place], points[place]


def _plugged(model: gs.Surface, points: Floats) -> gs.Surface | None:
    """The model with the narrowest of its holes that were seen filled in, if it has one."""
    for hole in sorted(gs.primitives(model).cylinders, key=lambda each: each.radius):
        along = (points - hole.centre) @ hole.axis
        radii = np.linalg.norm(points - hole.centre - along[:, None] * hole.axis, axis=1)
        is_seen = np.sum((np.abs(along) < hole.length / 2) & (radii < hole.radius + 0.1)) > 50
        if hole.concave and hole.arc > 6 and is_seen:
            ends = hole.centre + np.outer((-0.5, 0.5), hole.length * hole.axis)
            plug = trimesh.creation.cylinder(hole.radius, segment=ends, sections=64)
            return merged([model, gs.Surface.from_trimesh(plug)])
    return None


def _on_table(model: gs.Surface, is_clamped: bool = False) -> gs.Surface:
    low, high, size = model.points.min(axis=0), model.points.max(axis=0), diagonal(model)
    things = [model, box((1.6 * size, 1.6 * size, 2), (0, 0, low[2] - 1))]
    for x in (low[0] - 0.1 * size, high[0] + 0.1 * size) * is_clamped:
        height = 0.3 * (high[2] - low[2])
        things.append(box((0.2 * size, 0.4 * size, height), (x, 0, low[2] + height / 2)))
    return merged(things)


@dataclass(frozen=True)
class Case:
    kind: str
    points: Floats  #: in the model's frame
    is_right: Callable[[gs.Inspection], bool]
    is_good: bool = False
    fixture: bool = False


def _cases(model: gs.Surface, kinds: str) -> Iterator[Case]:
    """Those whose kind has one of some words."""

    def wanted(kind: str) -> bool:
        return not kinds or any(word in kind for word in kinds.split(","))

    def passes(report: gs.Inspection) -> bool:
        return report.passed

    def fails(report: gs.Inspection) -> bool:
        return len(report.regions) > 0

    def has_dent(report: gs.Inspection) -> bool:
        return len(report.regions) == 1 and abs(report.regions[0].peak + _DEPTH) < _SLACK

    whole, random = _scanned(model, 8), np.random.default_rng(0)
    for views in (8, 4, 1):
        if wanted(kind := f"perfect, {views} view{'s' * (views > 1)}"):
            yield Case(kind, _scanned(model, views), passes, True)
    if wanted(kind := "dent, in three places"):
        for seed in range(3):
            yield Case(kind, _dented(model, whole, seed)[0], has_dent)
    if wanted(kind := "missing hole") and (plugged := _plugged(model, whole)):
        yield Case(kind, _scanned(plugged, 8), fails)
    if wanted(kind := "1 % too large"):
        yield Case(kind, 1.01 * whole, fails)
    if wanted(kind := "perfect, noise 0.08, 1 % strays"):
        points = _scanned(model, 4, 0.08)
        points[::200] += random.normal(0, 1, points[::200].shape)
        points[1::200] = random.uniform(-1, 1, points[1::200].shape) * np.abs(points).max(axis=0)
        yield Case(kind, points, passes, True)
    if wanted(kind := "dent, noise 0.08"):
        yield Case(kind, _dented(model, _scanned(model, 4, 0.08))[0], fails)
    if wanted(kind := "perfect, on a table"):
        yield Case(kind, _scanned(_on_table(model), 4, pixels=400), passes, True)
    if wanted(kind := "perfect, in a vice, fixture=True"):
        yield Case(kind, _scanned(_on_table(model, True), 4, pixels=400), passes, True, True)


@app.command()
def verdicts(
    data: Path,
    only: Annotated[str, typer.Option(help="Models' numbers, as in 05,13.")] = "",
    kinds: Annotated[str, typer.Option(help="Words of the cases, as in dent,hole.")] = "",
    known: Annotated[bool, typer.Option(help="Give the true pose as initial=.")] = False,
) -> None:
    """Each T-LESS model, perfect and with each defect."""
    tally: dict[str, list[list[bool]]] = {}
    for name, model in _models(data, only).items():
        described = gs.describe(model)
        for case in _cases(model, kinds):
            points, truth = _moved(case.points, int(name))
            options = {"initial": truth if known else None, "fixture": case.fixture}
            start = time.process_time()
            report = gs.inspect(points, described, tolerance=_TOLERANCE, **options)
            is_right = bool(report) and case.is_right(report)
            outcome = [True, is_right, not report, report.passed and not case.is_good]
            tally.setdefault(case.kind, []).append(outcome)
            seconds = time.process_time() - start
            print(
                name,
                case.kind,
                "right" if is_right else "NOT RIGHT",
                f"{seconds:.1f} s",
                report,
                *report.regions[:2] if report and not is_right else (),
                flush=True,
            )
    rows = [[kind, *np.sum(outcomes, axis=0)] for kind, outcomes in tally.items()]
    print_table(["Scan", "Parts", "Right", "Refused", "Passed wrongly"], rows)


@app.command()
def real(data: Path, share: float = 0.05, millimetres: float | None = None) -> None:
    """A depth camera's scans of sound printed parts, at a `share` of each one's diagonal or
    at so many `millimetres`.
    """
    in_millimetres, rows = np.diag([1000, 1000, 1000, 1.0]), []
    models = {
        name: gs.describe(model.transformed(in_millimetres))
        for name, model in printed_models(data).items()
    }
    for kind in ("clean", "cluttered"):
        outcomes = []
        for each in printed(data, kind):
            tolerance = millimetres or 1000 * share * diagonal(each.model)
            report = gs.inspect(each.read(), models[each.part], tolerance=tolerance)
            error = each.error(inverted(report.transform) @ in_millimetres) if report else np.nan
            outcomes.append(
                [True, not report, error <= 1, error > 2, report.passed, report.verdict == "failed"]
            )
            print(each.name, f"{error:.2f}", report, flush=True)
        rows.append([kind, *np.sum(outcomes, axis=0)])
    print_table(["Scans", "Count", "Refused", "Pose right", "Pose wrong", "Passed", "Failed"], rows)


def _by_open3d(points: Floats, model: gs.Surface) -> Floats:
    """Given the units, and a voxel of a fiftieth of the diagonal."""
    cloud = gs.Surface.from_points(1000 * points, sensor=1000 * points.mean(axis=0))
    sampled = np.asarray(model.to_open3d().sample_points_uniformly(50_000).points)
    target = gs.Surface.from_points(sampled, sensor=sampled.mean(axis=0))
    placed = apply(open3d_pose(cloud, target, diagonal(model) / 50), cloud.points)
    return _scene_of(model).compute_signed_distance(placed.astype(np.float32), 1).numpy()


@app.command()
def speed(data: Path, only: str = "") -> None:
    """The processor's seconds for 200,000 points of a perfect part, from nothing prepared."""
    rows = []
    for name, model in _models(data, only).items():
        points = np.random.default_rng(0).permutation(_scanned(model, 8, pixels=400))[:200_000]
        points = _moved(points, int(name))[0]
        if not rows:  # to load the kernels
            gs.inspect(points, replace(model), tolerance=_TOLERANCE)
        start = time.process_time()
        report = gs.inspect(points, replace(model), tolerance=_TOLERANCE)
        middle = time.process_time()
        off = np.mean(np.abs(_by_open3d(points, model)) > _TOLERANCE)
        ours, theirs = middle - start, time.process_time() - middle
        rows.append([name, f"{ours:.2f}", report.passed, f"{theirs:.2f}", f"{off:.1%}"])
        print(*rows[-1], flush=True)
    print_table(["Model", "geoscale", "Passed", "Open3D", "Its points out of tolerance"], rows)
    print(f"Median ratio: {np.median([float(row[1]) / float(row[3]) for row in rows]):.2f}")


@app.command()
def growth(data: Path, only: str = "05") -> None:
    """The processor's seconds for a part that fails over a third of its surface, by its points."""
    rows, random = [], np.random.default_rng(0)
    for name, model in _models(data, only).items():
        seconds = []
        for count in (30_000, 300_000, 3_000_000):
            points = trimesh.sample.sample_surface(model.to_trimesh(), count, seed=0)[0]
            points += random.normal(0, _NOISE, points.shape)
            points[:, 2] += 0.03 * (points[:, 0] - np.quantile(points[:, 0], 0.5)).clip(0)
            points = _moved(points, 0)[0]
            start = time.process_time()
            report = gs.inspect(points, replace(model), tolerance=_TOLERANCE)
            seconds.append(time.process_time() - start)
            print(name, count, report, flush=True)
        rows.append([name, *(f"{each:.1f}" for each in (*seconds[1:], seconds[2] / seconds[1]))])
    print_table(["Model", "300,000", "3,000,000", "Ratio"], rows)


def _by_brute_force(point: Floats, corners: Floats) -> tuple[float, float]:
    """The least distance to any edge, or to the inside of any triangle; and the winding number."""
    arms, edges = corners - point, np.roll(corners, -1, axis=1) - corners
    shares = -np.vecdot(arms, edges) / np.maximum(np.vecdot(edges, edges), 1e-300)
    least = np.linalg.norm(arms + shares.clip(0, 1)[..., None] * edges, axis=2).min()
    normals = normalised(np.cross(edges[:, 0], edges[:, 1]))
    is_over = (np.vecdot(np.cross(arms, edges), normals[:, None]) > 0).all(axis=1)
    least = np.abs(np.vecdot(arms[:, 0], normals))[is_over].min(initial=least)
    rays = normalised(arms)
    below = 1 + np.vecdot(rays, np.roll(rays, 1, axis=1)).sum(axis=1)
    return least, np.arctan2(np.linalg.det(rays), below).sum() / (2 * np.pi)


@app.command()
def distances(data: Path) -> None:
    """`signed_distances` of 200,000 points, a tenth of them far away, beside Open3D's."""
    names = "tless/obj_000005.ply", "tless/obj_000019.ply", "printed_parts/cad/Base-Top_Plate.stl"
    rows, random = [], np.random.default_rng(0)
    gs.signed_distances(np.zeros((1, 3)), trimesh.creation.box())
    for name in (*names, "stanford_models/bun_zipper.ply"):
        model = gs.read(data / "range" / name)
        points, size = random.choice(model.samples.points, 200_000), diagonal(model)
        points += random.normal(0, size, points.shape) * random.choice(
            [2e-4] * 9 + [0.3], (200_000, 1)
        )
        start = time.process_time()
        ours = gs.signed_distances(points, model)
        middle = time.process_time()
        _scene_of(model).compute_signed_distance(points.astype(np.float32), 1)
        seconds = middle - start, time.process_time() - middle
        corners = model.points[model.faces]
        least, windings = np.transpose([_by_brute_force(each, corners) for each in points[:200]])
        error = np.abs(np.abs(ours[:200]) - least).max() / size
        wrong = np.count_nonzero((ours[:200] < 0) != (windings > 0.5))
        times = (f"{each:.2f}" for each in seconds)
        rows.append([Path(name).stem, f"{len(corners):,}", f"{error:.0e}", wrong, *times])
    print_table(["Mesh", "Faces", "Error / diagonal", "Wrong signs", "Seconds", "Open3D"], rows)


if __name__ == "__main__":
    app()
