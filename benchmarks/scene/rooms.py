"""The structure of rooms: up, layouts, boxes and parses, on rendered rooms and on real frames."""

import csv
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.simulators.other_rooms import other_room
from benchmarks.tables import print_table
from geoscale._types import Floats, Integers
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.surface.transforms import apply
from geoscale.synthetic.rooms import Room
from geoscale.training import rooms as nyu
from geoscale.training.rooms import CAMERA

_SHAPE = 480, 640
ICL_CAMERA = np.array([[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]])

app = typer.Typer(add_completion=False)


def nyu_scan(data: Path, frame: str) -> gs.Surface:
    """The part of a frame, such as `test/00001`, that the depth camera saw."""
    return nyu.nyu_scan(data / "normals/nyuv2", frame)


def true_ups(data: Path, split: str) -> dict[str, Floats]:
    rows = csv.reader((data / "normals/nyuv2/directions.csv").read_text().splitlines())
    return {row[0]: np.array(row[1:4], float) for row in rows if row[0].startswith(split)}


@app.command()
def up(data: Path, split: str = "test", step: int = 1, photographs: bool = True) -> None:
    """The error of up in NYU's frames. A refused frame counts with its guess."""
    found: dict[str, list[tuple[float, bool]]] = {}
    for name, true in list(true_ups(data, split).items())[::step]:
        frames = {
            "A level camera": gs.scene.Frame(np.array([0, -1.0, 0]), np.eye(3)[::2]),
            "Depth": gs.scene.upright(nyu_scan(data, name)),
        }
        if photographs:
            normals = gs.normals.predict(data / f"normals/nyuv2/{name}.jpg")
            frames["The photograph"] = gs.scene.upright(normals, camera=CAMERA)
            frames["The photograph, without its camera"] = gs.scene.upright(normals)
        for label, frame in frames.items():
            angle = np.degrees(np.arccos(min(frame.up @ true, 1)))
            found.setdefault(label, []).append((angle, bool(frame)))
    rows = []
    for label, results in found.items():
        angles, trusted = map(np.array, zip(*results, strict=True))
        counts = len(angles), np.sum(~trusted), np.sum(trusted & (angles > 10))
        rows.append(
            [label, f"{np.median(angles):.2f}°", f"{np.quantile(angles, 0.9):.1f}°", *counts]
        )
    print_table(["From", "Median", "9 in 10", "Frames", "Refused", "Trusted, over 10°"], rows)


def rendered(room: Room, seed: int) -> tuple[Floats, Floats, Integers]:
    """At each pixel: the empty room's depth and height, and the piece in front of it, or −1."""
    camera = Camera(room.view(seed), room.camera(), _SHAPE)
    empty, full = (Tracer(mesh).look(camera) for mesh in (room.shell(), room.mesh()))
    meshes = room.shell(), *(piece.mesh for piece in room.pieces)
    points, owners = np.full((*_SHAPE, 3), np.nan), np.full(_SHAPE, -1)
    points[empty.mask] = empty.points
    ends = np.cumsum([len(each.faces) for each in meshes])
    owners[full.mask] = np.searchsorted(ends, full.faces, side="right") - 1
    return apply(camera.camera_from_mesh, points)[..., 2], points[..., 2], owners


def furnished(
    first: int, count: int, other: bool = False
) -> Iterator[tuple[int, Room, gs.Surface]]:
    for seed in range(first, first + count):
        room = other_room(seed) if other else gs.synthetic.furnished_room(seed)
        yield seed, room, room.scan(seed)


def box_results(room: Room, seed: int, owners: Integers, boxes: "gs.scene.Boxes") -> list[tuple]:
    """For each piece of 3,000 pixels: its number; whether it has a box within 15 cm;
    whether it is all within the frame; and whether that box rests on the right thing."""
    view, results = room.view(seed), []
    true = apply(view, np.reshape([each.transform[:3, 3] for each in room.pieces], (-1, 3)))
    centres = np.reshape([each.transform[:3, 3] for each in boxes], (-1, 3))
    gaps = np.linalg.norm(true[:, None] - centres, axis=2)
    for number, piece in enumerate(room.pieces):
        if np.count_nonzero(owners == number) >= 3000:
            places = Camera(view, room.camera(), _SHAPE).project(piece.mesh.points)
            is_found = gaps[number].min(initial=1) < 0.15
            base = boxes[gaps[number].argmin()].rests_on if is_found else None
            is_placed = is_found and (base is None) == (piece.rests_on is None)
            results.append((number, is_found, ((places > 0) & (places < _SHAPE)).all(), is_placed))
    return results


def box_verdicts(
    room: Room, seed: int, owners: Integers, boxes: "gs.scene.Boxes"
) -> Iterator[tuple[bool, bool, bool]]:
    """For each box: whether it is trusted; whether it is within 15 cm of the piece that most of its
    points are on; and whether it is spurious, being on no piece or on one with a larger box."""
    taken = {-1}
    for box in sorted(boxes, key=lambda each: -len(each.indices)):
        owner = int(np.bincount(owners[box.indices] + 1, minlength=1).argmax()) - 1
        true = apply(room.view(seed), room.pieces[owner].transform[:3, 3])
        is_near = owner >= 0 and np.linalg.norm(true - box.transform[:3, 3]) < 0.15
        yield bool(box), bool(is_near), owner in taken
        taken.add(owner)


@app.command()
def rooms(first: int = 1000, count: int = 60, other: bool = False) -> None:
    """Layouts and boxes, in a noisy frame of each rendered room. A refusal counts as all wrong.

    With --other, the furniture has other shapes, and sizes that are far from the usual ones.
    """
    hidden, pieces, verdicts, times = {"Convex": [], "L-shaped": []}, [], [], []
    for seed, room, scan in furnished(first, count, other):
        depth, height, owners = rendered(room, seed)
        start = time.process_time()
        found = gs.scene.layout(scan)
        middle, boxes = time.process_time(), gs.scene.boxes(found)
        times.append((middle - start, time.process_time() - middle))
        wanted = (owners >= 0) & (height < room.height - 1e-3)
        right = np.abs(found.depth / depth - 1)[wanted] < 0.03 if found else np.zeros(1)
        hidden["L-shaped" if seed % 2 else "Convex"].append((right.sum(), wanted.sum(), not found))
        pieces += box_results(room, seed, owners, boxes)
        verdicts += box_verdicts(room, seed, owners.flat[scan.indices], boxes)
    hidden["All"] = hidden["Convex"] + hidden["L-shaped"]
    sums = {name: np.sum(each, axis=0) for name, each in hidden.items()}
    print_table(
        ["Rooms", "Frames", "Hidden pixels within 3 %", "Refused"],
        [[name, len(hidden[name]), f"{a / b:.1%}", int(c)] for name, (a, b, c) in sums.items()],
    )
    _, is_found, is_within, is_placed = np.array(pieces).T > 0
    groups = {"All": is_within | True, "Wholly in the frame": is_within, "Cut by it": ~is_within}
    print_table(
        ["Objects of 3,000 pixels", "Count", "Centre within 15 cm"],
        [[name, own.sum(), f"{is_found[own].mean():.0%}"] for name, own in groups.items()],
    )
    print(f"{is_placed[is_found].mean():.0%} of those rest on the right thing")
    is_trusted, is_near, is_spurious = np.array(verdicts).T
    print_table(
        ["Boxes of any size", "Count", "Centre within 15 cm", "Spurious"],
        [
            [name, own.sum(), f"{is_near[own].mean():.0%}", is_spurious[own].sum()]
            for name, own in (("True", is_trusted), ("False", ~is_trusted))
        ],
    )
    print("CPU time: {:.2f} s for a layout, {:.2f} s for its boxes".format(*np.median(times, 0)))


def icl_frames(data: Path) -> list[tuple[gs.Surface, Floats]]:
    """Each frame, and its world-from-camera pose."""
    folder = data / "range/icl_livingroom"
    poses = list(gs.read_poses(folder / "trajectory.log").values())
    paths = sorted((folder / "depth").glob("*.png"))
    return [(gs.read(path, camera=ICL_CAMERA), poses[int(path.stem)]) for path in paths]


@app.command()
def icl(data: Path) -> None:
    """Each frame's layout, where it is hidden, against the floor and walls that the others saw."""
    frames = icl_frames(data)
    layouts = [gs.scene.layout(scan) for scan, _ in frames]
    seen = [
        apply(pose, scan.points[found.point_labels >= 0][::40]) if found else np.zeros((0, 3))
        for (scan, pose), found in zip(frames, layouts, strict=True)
    ]
    agree = []
    for number, ((_, pose), found) in enumerate(zip(frames, layouts, strict=True)):
        if not found:
            continue
        camera = Camera(np.linalg.inv(pose), ICL_CAMERA, _SHAPE)
        points = np.vstack(seen[:number] + seen[number + 1 :])
        places = camera.project(points).round().astype(int)
        within = ((places >= 0) & (places < _SHAPE)).all(axis=1)
        pixels, depths = (
            tuple(places[within].T),
            apply(camera.camera_from_mesh, points[within])[:, 2],
        )
        agree.append((np.abs(found.depth[pixels] / depths - 1) < 0.03)[found.hidden[pixels]])
    print(f"{len(agree)} of {len(frames)} frames have a layout")
    print(f"{np.concatenate(agree).mean():.1%} of {sum(map(len, agree)):,} points are within 3 %")
    print("By frame:", *(f"{each.mean():.0%}" for each in agree if len(each)))


if __name__ == "__main__":
    app()
