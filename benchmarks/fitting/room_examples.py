"""Scans whose floor, walls and ceiling are known, for the networks of a layout.

The real ones are NYU's training frames, model-labelled by `scene.classes`. No test frame and no
scanned site of the benchmarks is among them.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.registration import flats
from benchmarks.simulators.homes import home
from benchmarks.simulators.other_rooms import other_room
from geoscale._types import Floats
from geoscale.scene.layouts.plan import signed_area
from geoscale.scene.layouts.scanned import ScannedRoom, scanned_room
from geoscale.scene.semantics.cells import with_classes
from geoscale.scene.semantics.pixels import classes_in
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.training.rooms import nyu_scan

#: The homes of the benchmark and of the tests have seeds below this one.
FIRST_SEED = 30_000
FORMS = "station", "cloud", "frame", "frames", "posed frames", "bare station", "open cloud"
_HOMES, _FLATS, _PLAIN = 210, 8, 150
#: A cell is on a true surface within this many metres, or twice its scans' thickness.
_ON = 0.07


class RoomExample(NamedTuple):
    kind: str
    scanned: ScannedRoom
    #: For "floor", "wall", "ceiling", "thing" and "unknown", the chance that each cell is that.
    truth: dict[str, Floats]
    area: float | None = None  #: in m², if all of the room is seen


def scans_of_home(seed: int, form: str) -> tuple[gs.Surface | list[gs.Surface], Floats]:
    """And the transform from their frame into the home's."""
    built, random = home(seed), np.random.default_rng(seed)
    if form in ("station", "frame", "bare station"):
        scan = built.frame(seed) if form == "frame" else built.station(seed)
        is_bare = form == "bare station"
        return gs.Surface.from_points(scan.points) if is_bare else scan, scan.pose
    if form.endswith("cloud"):
        points = built.cloud(seed, drift=random.choice([0.002, 0.01])).points
        return gs.Surface.from_points(points[(points[:, 2] < 2.2) | (form == "cloud")]), np.eye(4)
    frames = [built.frame(seed + k, (90, 120)) for k in range(random.integers(5, 20))]
    drift = random.uniform(0.003, 0.03)
    for frame in frames:
        turn = Rotation.from_rotvec(random.normal(0, drift / 3, 3)).as_matrix()
        frame.pose[:] = frame.pose @ from_parts(turn, random.normal(0, drift, 3))
    if form == "posed frames":
        return frames, np.eye(4)
    points = np.vstack([apply(each.pose, each.points) for each in frames])
    return gs.Surface.from_points(points).thinned(0.03), np.eye(4)


def _scanned(scans: gs.Surface | list[gs.Surface], has_z_up: bool) -> ScannedRoom:
    """Up is stated, so that no network is needed to find it."""
    scans = scans if isinstance(scans, list) else [replace(scans, pose=None)]
    stated = [replace(each, up=np.eye(3)[2]) if has_z_up else each for each in scans]
    return replace(scanned_room(stated, None), scans=[])


def _true_cells(
    scanned: ScannedRoom, home_from_scene: Floats, outlines: list[Floats], roof: Floats
) -> dict[str, Floats]:
    transform = home_from_scene @ inverted(scanned.upright_from_scene)
    points, normals = (
        apply(transform, scanned.cells.points),
        scanned.cells.normals @ transform[:3, :3].T,
    )
    headroom = (points[:, :2] @ roof[:, :2].T + roof[:, 2]).min(axis=1) - points[:, 2]
    on = max(_ON, 2 * scanned.thickness)
    wall, apart = np.zeros(len(points), bool), np.full(len(points), np.inf)
    for outline in outlines:
        for start, run in zip(outline, np.roll(outline, -1, 0) - outline, strict=True):
            shares = ((points[:, :2] - start) @ run / (run @ run)).clip(0, 1)
            gaps = np.linalg.norm(points[:, :2] - start - np.outer(shares, run), axis=1)
            is_facing = normals[:, :2] @ (-run[1], run[0]) > 0.5 * np.linalg.norm(run)
            wall |= is_facing & (gaps < on * scanned.cells.growths)
            apart = np.minimum(apart, gaps)
    inside = np.any([Polygon(each).contains_points(points[:, :2]) for each in outlines], axis=0)
    floor = (np.abs(points[:, 2]) < on) & (normals[:, 2] > 0.5)
    ceiling = (np.abs(headroom) < on) & (normals[:, 2] < -0.3)
    # The next room's surfaces are of the right kinds, but they are not this room's.
    unknown = ~inside & (apart > 0.5) & (apart < 5) & (points[:, 2] > -0.01)
    masks = floor & inside, wall, ceiling & inside, inside & ~(floor | wall | ceiling), unknown
    names = "floor", "wall", "ceiling", "thing", "unknown"
    return {name: 1.0 * mask for name, mask in zip(names, masks, strict=True)}


def home_example(seed: int, form: str) -> RoomExample:
    (scans, pose), built = scans_of_home(seed, form), home(seed)
    scanned = _scanned(scans, has_z_up="frame" not in form or form == "frames")
    truth = _true_cells(scanned, pose, [built.room.outline], built.roof)
    return RoomExample(form, scanned, truth, None if "frame" in form else built.area)


def plain_example(seed: int) -> RoomExample:
    """A frame of a room that has only furniture, or only some of that."""
    room = other_room(seed) if seed % 3 == 0 else gs.synthetic.furnished_room(seed)
    scan = replace(room, pieces=room.pieces[: 1 + seed % 11]).scan(seed, shape=(150, 200))
    scanned, roof = _scanned(scan, has_z_up=False), np.array([[0, 0, room.height]])
    return RoomExample("plain", scanned, _true_cells(scanned, scan.pose, [room.outline], roof))


def flat_example(seed: int) -> RoomExample:
    """A station in each of three rooms, with the doors open: posed, or as one bare cloud."""
    flat = flats.Flat.of([seed, seed + 1, seed + 3])
    scans = [(flats.station(flat.inside(k), 1), flat.place(k)) for k in range(3)]
    posed = [replace(scan, pose=place @ scan.pose) for scan, place in scans]
    merged = gs.Surface.from_points(np.vstack([apply(each.pose, each.points) for each in posed]))
    scanned = _scanned(merged if seed % 2 else posed, has_z_up=True)
    outlines = [room.outline + flat.place(k)[:2, 3] for k, room in enumerate(flat.rooms)]
    truth = _true_cells(scanned, np.eye(4), outlines, np.array([[0, 0, flat.rooms[0].height]]))
    return RoomExample("flat", scanned, truth, sum(map(signed_area, outlines)))


def frame_examples(scanned: ScannedRoom, chances: Floats) -> Iterator[RoomExample]:
    """A real frame with its photograph, without it, and without its camera too."""
    seen = replace(with_classes(scanned, chances), scans=[])
    truth = {name: seen.chance_of(name) for name in ("floor", "ceiling")}
    truth["wall"], truth["unknown"] = seen.chance_of("wall"), seen.chance_of("window", "picture")
    truth["thing"] = seen.chance_of("bed", "chair", "sofa", "table")
    yield RoomExample("real with photograph", seen, truth)
    yield RoomExample("real", replace(seen, chances={}), truth)
    cells, ones = seen.cells, np.ones(len(seen.cells.areas))
    cells = cells._replace(
        eyes=cells.points + 0.3 * seen.span * cells.normals, growths=ones, nearness=ones
    )
    yield RoomExample(
        "real bare", replace(seen, chances={}, cells=cells, sensors=np.zeros((0, 3))), truth
    )


def no_rooms(data: Path) -> Iterator[RoomExample]:
    """Streets, statues and parts. The laser stations round a facade are kept for testing."""
    folder = data / "range"
    paths = [
        *sorted(folder.glob("nclt/*.pcd"))[::3],
        *sorted(folder.glob("kitti/*_src.ply")),
        *sorted(folder.glob("stanford_bunny/*.ply*"))[::3],
        *sorted(folder.glob("printed_parts/**/*.p[lc][yd]"))[::4],
    ]
    for number, path in enumerate(paths):
        scan = gs.read(path)
        scanned = _scanned(replace(scan, unit="m") if number % 2 else scan, has_z_up=True)
        yield RoomExample("no room", scanned, {})


def simulated() -> Iterator[RoomExample]:
    yield from (home_example(FIRST_SEED + k, FORMS[k % len(FORMS)]) for k in range(_HOMES))
    yield from (plain_example(FIRST_SEED + 2000 + k) for k in range(_PLAIN))
    yield from (flat_example(FIRST_SEED + 1000 + 5 * k) for k in range(_FLATS))


def room_examples(data: Path) -> Iterator[RoomExample]:
    nyu = data / "normals/nyuv2"
    for path in sorted((nyu / "train").glob("*.jpg"))[::3]:
        scanned = scanned_room(nyu_scan(nyu, f"train/{path.stem}"), None)
        yield from frame_examples(scanned, classes_in(gs.read_photo(path), scanned).chances.classes)
    yield from simulated()
    yield from no_rooms(data)
