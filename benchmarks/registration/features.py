"""How well corners repeat, beside Open3D's ISS keypoints, and how their cost grows."""

import resource
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import typer
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.datasets.scans import Scan, random_motion, related_pairs
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.surface.transforms import apply

#: On the mesh, the strongest corners that must come back; on scans, those that are compared.
_ON_MESH, _ON_SCANS = 100, 200
#: Metres within which two scans' keypoints are the same, and a point is in the overlap.
_SAME = 0.002
#: ISS's salient radius in metres: its default of six spacings is about 0.0035.
_ISS_RADII = 0.0025, 0.0035, 0.005

app = typer.Typer(add_completion=False)


def returned(strongest: gs.Corners, points: Floats, scales: Floats, diagonal: float) -> float:
    """The share of corners with another within their σ and 2 % of the diagonal, of a like scale."""
    own = strongest.scales[:_ON_MESH, None]
    distances = np.linalg.norm(strongest.points[:_ON_MESH, None] - points, axis=2)
    near = distances <= np.minimum(own, 0.02 * diagonal)
    return float((near & (np.abs(np.log(scales / own)) <= np.log(1.5))).any(axis=1).mean())


@app.command()
def mesh(data: Path) -> None:
    """The bunny mesh's strongest corners after it is moved, decimated, shaken or flattened."""
    bunny, random = gs.read(data / "range/stanford_models/bun_zipper.ply"), np.random.default_rng(0)
    corners, diagonal = gs.find_corners(bunny), np.linalg.norm(np.ptp(bunny.points, axis=0))
    motion = random_motion(random) @ np.diag([3.7, 3.7, 3.7, 1.0])
    moved = gs.find_corners(bunny.transformed(motion))
    edge = bunny.to_trimesh().edges_unique_length.mean()
    decimated = bunny.to_open3d().simplify_quadric_decimation(len(bunny.faces) // 4)
    shaken = bunny.points + random.normal(0, edge / 10, bunny.points.shape)
    shuffled = random.permutation(bunny.faces)
    variants = {
        "faces shuffled": [gs.Surface.from_mesh(bunny.points, shuffled)],
        "decimated to a quarter": [decimated],
        "noise of a tenth of an edge": [gs.Surface.from_mesh(shaken, bunny.faces)],
        "flattened": gs.flatten(bunny),
    }
    found = {
        "rotated and resized": (apply(np.linalg.inv(motion), moved.points), moved.scales / 3.7)
    }
    for name, surfaces in variants.items():
        parts = [gs.find_corners(surface) for surface in surfaces]
        found[name] = np.vstack([p.points for p in parts]), np.hstack([p.scales for p in parts])
    rows = []
    for name, (points, scales) in found.items():
        chance = [
            returned(corners, random.choice(bunny.samples.points, len(points)), scales, diagonal)
            for _ in range(50)
        ]
        share = returned(corners, points, scales, diagonal)
        rows.append([name, len(points), f"{share:.0%}", f"{np.mean(chance):.0%}"])
    print_table(["Bunny mesh", "Corners", f"Of the {_ON_MESH} strongest", "By chance"], rows)


@cache
def _corners(scan: Scan) -> Floats:
    return gs.find_corners(scan.read()).points[:_ON_SCANS]


@cache
def _iss(scan: Scan, radius: float) -> Floats:
    """ISS gives no strengths, so its suppression radius is searched for the same count."""
    import open3d as o3d

    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(scan.read().points))
    apart, tries = 0.003, []
    for _ in range(4):
        found = o3d.geometry.keypoint.compute_iss_keypoints(cloud, radius, apart)
        tries.append(np.array(found.points))
        apart *= (len(tries[-1]) / len(_corners(scan))) ** 0.5
    return min(tries, key=lambda points: abs(len(points) - len(_corners(scan))))


@app.command()
def scans(data: Path) -> None:
    """Corners and ISS keypoints that two real scans both find."""
    detectors = {"geoscale": _corners}
    detectors |= {
        f"ISS, radius {1000 * r:g} mm": lambda scan, r=r: _iss(scan, r) for r in _ISS_RADII
    }
    pairs = [
        p for p in related_pairs(data) if p.source.group in ("bunny", "dragon") and p.overlap >= 0.3
    ]
    tree, rows = cache(lambda scan: KDTree(scan.read().points)), []
    for name, detect in detectors.items():
        shares: dict[str, list[float]] = {"bunny": [], "dragon": []}
        for pair in pairs:
            for first, second, pose in (
                (pair.source, pair.target, pair.truths[0]),
                (pair.target, pair.source, np.linalg.inv(pair.truths[0])),
            ):
                points = apply(pose, detect(first))
                points = points[tree(second).query(points)[0] < _SAME]
                shares[first.group].append(np.mean(KDTree(detect(second)).query(points)[0] < _SAME))
        count = np.mean([len(detect(pair.source)) for pair in pairs])
        means = [*shares.values(), shares["bunny"] + shares["dragon"]]
        rows.append([name, f"{count:.0f}", *(f"{np.mean(values):.1%}" for values in means)])
    print_table(["Detector", "Points a scan", "Bunny", "Dragon", "Both"], rows)


@app.command()
def size(points: int) -> None:
    """Time and peak memory of the scale-space and corners of a range image of some size."""
    boulder, view = gs.synthetic.boulder(), gs.synthetic.look_at((0.6, 0, 0))
    small = gs.synthetic.scan(boulder, view, noise=2e-5)
    gs.find_corners(small)
    side = round(200 * (points / len(small.points)) ** 0.5)
    scan = gs.synthetic.scan(boulder, view, shape=(side, side), noise=2e-5)
    start = time.perf_counter()
    corners = gs.find_corners(scan)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"| {len(scan.points):,} | {len(corners):,} | {seconds:.2f} | {peak / 2**20:.2f} |")


@app.command()
def sizes() -> None:
    """The same for three sizes, each in a process of its own."""
    print_table(["Points", "Corners", "Seconds", "Peak GB"], [], end="")
    for points in (100_000, 1_000_000, 10_000_000):
        subprocess.run(
            [sys.executable, "-m", "benchmarks.registration.features", "size", str(points)],
            check=True,
        )


if __name__ == "__main__":
    app()
