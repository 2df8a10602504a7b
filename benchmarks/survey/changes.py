"""What `compare` marks in simulated rooms whose furniture has changed, and in real still scenes."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import open3d
import typer
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.datasets.field import different_buildings, field_pairs, read_points
from benchmarks.datasets.scans import related_pairs
from benchmarks.simulators.shapes import box, rod
from benchmarks.tables import print_table
from geoscale._types import Booleans, Floats, Integers
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic import merged

#: A scanner's noise, in metres.
_NOISE = 0.003
#: The distance in metres beyond which the simple method marks a point.
_APART = 0.05
#: Merged scans keep one point in each cube of this width.
_SPACING = 0.04
#: A scanner's rays, down and round.
_RAYS = 240, 600
#: The pieces of furniture in a room.
_PIECES = 12
#: The number of those that go, and of those that come.
_CHANGED = 2
#: The radius of a ball that is put in a real scan, as a share of the range there.
_BALL = 0.06
#: The depth, in metres, of a hollow that is pressed into real ground.
_HOLLOW = 0.15
#: Its radius, in metres.
_HOLLOW_RADIUS = 5.0

app = typer.Typer(add_completion=False)


def _furniture(random: Generator) -> gs.Surface:
    """A cupboard, a table, a chair, a sofa or a drum, on the floor and about the z axis."""
    kind, (x, y) = random.integers(5), random.uniform((0.7, 0.45), (1.2, 0.7))
    if kind == 0:
        height = random.uniform(0.5, 1.9)
        return box((x, y, height), (0, 0, height / 2))
    if kind == 1:
        height = random.uniform(0.4, 1.0)
        return rod(y / 2, height, (0, 0, height / 2))
    if kind == 2:
        return merged(
            [box((x, y, 0.45), (0, 0, 0.225)), box((x, 0.2, 0.4), (0, y / 2 - 0.1, 0.65))]
        )
    x, y, height = (x, y, 0.72) if kind == 3 else (0.45, 0.45, 0.45)
    parts = [box((x, y, 0.04), (0, 0, height))]
    for corner in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (x / 2 - 0.03, y / 2 - 0.03):
        parts.append(box((0.05, 0.05, height), (*corner, height / 2)))
    return merged(parts + [box((x, 0.04, 0.45), (0, y / 2, height + 0.225))] * int(kind == 4))


@dataclass(frozen=True)
class Station:
    points: Floats  #: in the scanner's frame
    owners: Integers  #: the mesh that each is on
    pose: Floats  #: room from scanner
    scene: open3d.t.geometry.RaycastingScene
    eyes: Floats  #: (k, 3) in the room's frame; several if scans were merged

    def reaches(self, points: Floats) -> Booleans:
        """Which points, in the room's frame, have nothing between them and the scanner."""
        arms = points - self.eyes[:, None]
        rays = np.dstack([points - arms, arms]).astype(np.float32)
        return (self.scene.cast_rays(rays, 1)["t_hit"].numpy() > 1).any(axis=0)


def _station(meshes: list[gs.Surface], place: Floats, random: Generator) -> Station:
    scene = open3d.t.geometry.RaycastingScene(1)
    for mesh in meshes:
        scene.add_triangles(mesh.points.astype(np.float32), mesh.faces.astype(np.uint32))
    up, around = np.radians(
        np.mgrid[89.5 : -60 : _RAYS[0] * 1j, 0 : 359.4 : _RAYS[1] * 1j]
    ).reshape(2, -1)
    rays = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    pose = from_parts(Rotation.from_euler("z", random.uniform(0, 7)).as_matrix(), place)
    turned = np.hstack([0 * rays + place, rays @ pose[:3, :3].T])
    hits = scene.cast_rays(turned.astype(np.float32), 1)
    ranges = hits["t_hit"].numpy() + random.normal(0, _NOISE, len(rays))
    hit = np.isfinite(ranges)
    owners = hits["geometry_ids"].numpy()[hit]
    return Station(rays[hit] * ranges[hit, None], owners, pose, scene, place[None])


def _stations(meshes: list[gs.Surface], places: Floats, random: Generator) -> Station:
    """Merged in the first one's frame, and then thinned as a survey would be."""
    first, *others = each = [_station(meshes, place, random) for place in places]
    if not others:
        return first
    points = np.vstack([apply(inverted(first.pose) @ one.pose, one.points) for one in each])
    kept = np.unique(np.floor(points / _SPACING).astype(int), axis=0, return_index=True)[1]
    owners = np.concatenate([one.owners for one in each])
    return Station(points[kept], owners[kept], first.pose, first.scene, places)


def simulated(seed: int, stations: int = 1) -> tuple[Station, Station]:
    """The first `_CHANGED` meshes of each station are those that the other lacks."""
    random = np.random.default_rng(seed)
    sides = random.uniform((6.5, 5.5, 2.5), (8.5, 7, 3.2))
    spots = (np.mgrid[:5, :4].reshape(2, -1).T + 0.5) / (5, 4) * sides[:2]
    spots = random.permutation(spots) + random.uniform(-0.1, 0.1, spots.shape)
    pieces = [
        _furniture(random).transformed(
            from_parts(Rotation.from_euler("z", random.uniform(0, 7)).as_matrix(), (*spot, 0))
        )
        for spot in spots[:_PIECES]
    ]
    kept = [box(sides, sides / 2), *pieces[2 * _CHANGED :]]
    places = np.column_stack([spots[_PIECES:], random.uniform(1.3, 1.7, len(spots) - _PIECES)])
    before = _stations(pieces[:_CHANGED] + kept, places[::2][:stations], random)
    later = pieces[_CHANGED : 2 * _CHANGED] + kept
    return before, _stations(later, places[1::2][:stations], random)


@app.command()
def rooms(
    count: int = 10, first: int = 0, bare: bool = False, aligned: bool = False, stations: int = 1
) -> None:
    """Two scans of each room. With --bare they have no sensors, and nor do merged --stations."""
    counts, refused = {"geoscale": np.zeros((2, 3)), f"Over {_APART} m apart": np.zeros((2, 3))}, 0
    for seed in range(first, first + count):
        before, after = simulated(seed, stations)
        truth = inverted(after.pose) @ before.pose
        scans = [
            gs.Surface.from_points(each.points, sensor=None if bare or stations > 1 else (0, 0, 0))
            for each in (before, after)
        ]
        start = time.process_time()
        changes = gs.compare(
            scans[0].transformed(truth) if aligned else scans[0], scans[1], aligned=aligned
        )
        if not changes:
            refused += 1
            print(seed, changes, flush=True)
            continue
        seconds, moved = time.process_time() - start, apply(truth, before.points)
        gaps = KDTree(after.points).query(moved)[0], KDTree(moved).query(after.points)[0]
        changed = np.r_[before.owners, after.owners] < _CHANGED
        in_view = np.r_[
            after.reaches(apply(before.pose, before.points)),
            before.reaches(apply(after.pose, after.points)),
        ]
        groups = np.array([changed, changed & in_view, ~changed])
        marks = np.r_[changes.removed, changes.added], np.concatenate(gaps) > _APART
        for total, marked in zip(counts.values(), marks, strict=True):
            total += (groups & marked).sum(axis=1), groups.sum(axis=1)
        shares = f"{marks[0][changed].mean():.1%} {marks[0][~changed].mean():.3%}"
        print(
            seed, shares, f"{seconds:.1f} s, tolerance {changes.tolerance:.4f}", changes, flush=True
        )
    rows = [[name, *map("{:.3%}".format, np.divide(*total))] for name, total in counts.items()]
    print_table(["Marked by", "Changed furniture", "That in the other's view", "The rest"], rows)
    print(f"{refused} of {count} refused")


def _real_pairs(
    data: Path, kind: str, count: int
) -> Iterator[tuple[gs.Surface, gs.Surface, Floats]]:
    """Scans of places in which little or nothing moved, and their after-from-before pose."""
    if kind == "kinect":
        frames = [each for each in related_pairs(data) if each.source.group == "kitchen"]
        frames = [each for each in frames if each.overlap > 0.3]
        for pair in frames[:: len(frames) // count][:count]:
            yield pair.source.read(), pair.target.read(), pair.truths[-1]
        return
    pairs = [each for each in field_pairs(data) if each.kind == kind]
    sensor = (0, 0, 0) if kind == "terrestrial" else None
    for each in pairs[:: max(len(pairs) // count, 1)][:count]:
        first, second = (
            gs.Surface.from_points(read_points(path), sensor=sensor)
            for path in (each.source, each.target)
        )
        yield first, second, each.truth


def _with_ball(before: gs.Surface, after: gs.Surface, pose: Floats) -> tuple[gs.Surface, Booleans]:
    """The later scan with a ball, at a place that both sensors saw through; and its points."""
    shared = after.points[::50]
    gaps = KDTree(apply(pose, before.points[::5]), balanced_tree=False).query(shared)[0]
    shared = shared[gaps < np.quantile(gaps, 0.3)]
    spot = shared[np.linalg.norm(shared - np.median(shared, axis=0), axis=1).argmin()]
    centre, radius = 0.8 * spot + 0.1 * pose[:3, 3], _BALL * np.linalg.norm(spot)
    rays, points = normalised(after.points), after.points.copy()
    along = rays @ centre
    squares = radius**2 - centre @ centre + along**2
    ranges = along - np.sqrt(squares.clip(0))
    hit = (squares > 0) & (along > 0) & (ranges < np.linalg.norm(points, axis=1))
    points[hit] = rays[hit] * ranges[hit, None]
    return replace(after, points=points), hit


@app.command()
def real(data: Path, count: int = 5, kinds: str = "kinect,terrestrial,rooms") -> None:
    """Real pairs, from their true poses. Where the sensor is known, a ball is put in the later."""
    rows = []
    for kind in kinds.split(","):
        others, balls, beyond = [], [], []
        for before, later, pose in _real_pairs(data, kind, count):
            after, is_ball = later, np.zeros(len(later.points), bool)
            if later.sensor is not None:
                after, is_ball = _with_ball(before, later, pose)
            changes = gs.compare(before, after, initial=pose)
            if changes:
                others.append(np.r_[changes.removed, changes.added[~is_ball]].mean())
                is_measured = np.isfinite(changes.displacements) & ~is_ball
                is_real = np.abs(changes.displacements) > changes.detectable
                beyond.append(is_real[is_measured].mean())
                balls += [changes.added[is_ball].mean()] if is_ball.any() else []
                print(
                    f"{others[-1]:.2%}",
                    np.round(balls[-1:], 2),
                    f"{changes.tolerance:.3f}",
                    end=" ",
                )
            print(kind, changes, flush=True)
        shares = f"{np.median(others):.2%}", f"{max(others):.2%}", f"{np.median(beyond):.1%}"
        rows.append([kind, len(others), f"{np.mean(balls):.0%}" if balls else "", *shares])
    header = "Scans", "Pairs", "Ball marked", "The rest: median", "Worst", "Beyond `detectable`"
    print_table(header, rows)


@app.command()
def hollows(data: Path, count: int = 5, kinds: str = "terrestrial") -> None:
    """Real outdoor pairs, with a hollow pressed into the later where both have the most points."""
    rows = []
    for kind in kinds.split(","):
        found = []
        for before, later, pose in _real_pairs(data, kind, count):
            shared = later.points[KDTree(apply(pose, before.points)).query(later.points)[0] < 0.1]
            shared = shared[np.abs(later.normals[KDTree(later.points).query(shared)[1], 2]) > 0.9]
            counts = KDTree(shared).query_ball_point(shared[::20], 3.0, return_length=True)
            ranges = np.linalg.norm((later.points - shared[::20][counts.argmax()])[:, :2], axis=1)
            sinking = _HOLLOW * np.clip(1 - (ranges / _HOLLOW_RADIUS) ** 2, 0, None) ** 2
            after = replace(later, points=later.points - sinking[:, None] * (0, 0, 1))
            if not (changes := gs.compare(before, after, initial=pose)):
                continue
            is_seen = np.isfinite(changes.displacements)
            is_deep = (sinking > _HOLLOW / 2) & (np.abs(later.normals[:, 2]) > 0.95) & is_seen
            is_real = np.abs(changes.displacements) > changes.detectable
            error = np.median(np.abs(np.abs(changes.displacements) - sinking)[is_deep])
            found.append((is_real[is_deep].mean(), is_real[is_seen & (sinking == 0)].mean(), error))
            print(kind, np.round(found[-1], 3), changes, flush=True)
        moved, stayed, error = np.median(found, axis=0)
        rows.append([kind, len(found), f"{moved:.0%}", f"{stayed:.1%}", f"{1000 * error:.0f}"])
    print_table(["Scans", "Pairs", "Deeper half marked", "The rest", "Median error, mm"], rows)


@app.command()
def unrelated(data: Path, count: int = 40, simulated_rooms: int = 10) -> None:
    """Scans of different places, all of which should be refused."""
    real_pairs = (pair.read() for pair in different_buildings(data, count))
    rooms = (
        [
            gs.Surface.from_points(simulated(2 * seed + k)[k].points, sensor=(0, 0, 0))
            for k in (0, 1)
        ]
        for seed in range(simulated_rooms)
    )
    rows = []
    for name, pairs in ("Fragments of real rooms", real_pairs), ("Simulated rooms", rooms):
        verdicts = [bool(gs.compare(*pair)) for pair in pairs]
        rows.append([name, len(verdicts), sum(verdicts), np.flatnonzero(verdicts).tolist()])
    print_table(["Scans", "Pairs", "Compared", "Which"], rows)


if __name__ == "__main__":
    app()
