"""Placing a scan in the floor plan of a rendered flat."""

from dataclasses import replace
from typing import Any

import numpy as np
import typer
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.tables import print_table
from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.reflectance.meshes.rays import Tracer
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.synthetic.rooms import Room

_RAYS, _NOISE, _WALL = 30_000, 0.003, 0.2


def station(room: Room, seed: int) -> gs.Surface:
    """What a scanner sees all round it. Its `pose` leads to the room."""
    random, eye = np.random.default_rng(seed), inverted(room.view(seed))[:3, 3]
    eye[:2] += 0.3 * (room.outline[[0, 1, -1]].mean(axis=0) - eye[:2])
    rays = sphere_points(_RAYS)
    ranges = Tracer(room.mesh()).distances(eye[None], np.zeros((1, 3)), rays[None])[0]
    turn = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix()
    points = (rays * (ranges + random.normal(0, _NOISE, _RAYS))[:, None])[ranges < np.inf] @ turn
    return replace(gs.Surface.from_points(points, sensor=(0, 0, 0)), pose=from_parts(turn, eye))


def flat(seeds: list[int]) -> list[tuple[Room, Floats]]:
    """Rooms of one height in a row, each with its flat-from-room transform."""
    rooms = [replace(gs.synthetic.furnished_room(seed), height=2.6) for seed in seeds]
    starts = np.cumsum([0, *(room.outline[:, 0].max() + _WALL for room in rooms)])
    return [
        (room, from_parts(np.eye(3), (x, 0, 0))) for room, x in zip(rooms, starts, strict=False)
    ]


def surveyed(rooms: list[tuple[Room, Floats]], stations: int = 2) -> "gs.scene.Layout":
    scans = [(station(room, 1 + k), place) for room, place in rooms for k in range(stations)]
    return gs.scene.layout([replace(scan, pose=place @ scan.pose) for scan, place in scans])


def judged(result: Any, scan: gs.Surface, place: Floats) -> str:
    if not result:
        return "refused"
    gaps = apply(result.transform, scan.points) - apply(place @ scan.pose, scan.points)
    error = np.linalg.norm(gaps, axis=1).mean()
    return f"{100 * error:.1f} cm off" if error < 0.1 else "WRONG"


def placed(scan: gs.Surface, place: Floats, plan: "gs.scene.Layout") -> str:
    return judged(gs.scene.place(replace(scan, pose=None), plan), scan, place)


def main(first: int = 1001, flats: int = 2, register: bool = False) -> None:
    """New stations and frames, against the plan of other stations."""
    rows = []
    for seed in range(first, first + 6 * flats, 6):
        rooms = flat([seed, seed + 2, seed + 4, seed + 4, seed + 1])
        plan = surveyed(rooms)
        kinds = {"L-shaped": 0, "Another L": 1, "One of two that are alike": 2, "Convex": 4}
        for name, number in kinds.items():
            room, place = rooms[number]
            scans = station(room, 3), room.scan(3, shape=(240, 320))
            rows.append([name, *(placed(each, place, plan) for each in scans)])
            if register:
                result = gs.register(replace(scans[0], pose=None), plan.mesh())
                rows[-1].append(judged(result, scans[0], place))
    print_table(["Room", "A station", "One depth frame", *["By register"] * register], rows)


if __name__ == "__main__":
    typer.run(main)
