"""Placing a scan in the floor plan of a flat, by `register`."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import ezdxf
import numpy as np
import typer
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.scene.plans import posed_scans
from benchmarks.scene.rooms import icl_frames
from benchmarks.tables import print_table
from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.alignment.evidence.plan import place_at
from geoscale.alignment.plans.sight import sights_of
from geoscale.alignment.plans.storey import as_storey
from geoscale.alignment.proposals.plans import settled
from geoscale.queries.rays import first_hits
from geoscale.queries.triangles import Triangles
from geoscale.surface.prisms import prism
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic.rooms import Room

_RAYS, _NOISE = 30_000, 0.003
#: In metres: the rooms' height, and the thickness of each room's own walls.
_HEIGHT, _WALL = 2.6, 0.1
#: Where an opening starts and ends along its wall, and its bottom and top.
_DOOR, _WINDOW = (0.5, 1.4, 0.0, 2.05), (1.2, 2.4, 0.9, 2.1)
#: The RMS displacement of a right pose. Any other trusted one is wrong.
TOLERANCE = 0.1
#: In square storeys: a third wall is seen if it has more area than this, which is 0.2 m².
_THIRD_WALL = 0.05
#: The real rooms that the verifier can be fitted without.
_SITES = "hotel1", "home1", "lab", "hololens"
_ELSEWHERE = {"hotel1": "home1", "home1": "lab", "lab": "hololens", "hololens": "hotel1"}

app = typer.Typer(add_completion=False)


@dataclass(frozen=True, eq=False)
class RoomInFlat(Room):
    surroundings: gs.Surface | None = None

    def mesh(self) -> gs.Surface:
        return self.surroundings


@dataclass(frozen=True)
class Flat:
    """Furnished rooms in a row. Each has a window, and open doorways to its neighbours."""

    rooms: list[Room]

    @classmethod
    def of(cls, seeds: list[int]) -> "Flat":
        """A room whose seed has come before is its twin, with only half of the furniture."""
        rooms = [gs.synthetic.furnished_room(seed) for seed in seeds]
        halves = [seed in seeds[:k] for k, seed in enumerate(seeds)]
        return cls(
            [
                replace(r, height=_HEIGHT, pieces=r.pieces[: 4 if half else None])
                for r, half in zip(rooms, halves, strict=True)
            ]
        )

    def place(self, number: int) -> Floats:
        """Flat from room."""
        start = sum(room.outline[:, 0].max() + 2 * _WALL for room in self.rooms[:number])
        return from_parts(np.eye(3), (start, 0, 0))

    def drawing(self, slabs: tuple[float, ...] = (-0.2,)) -> gs.Surface:
        """The empty flat as an architect has it: solid walls with openings, on a slab."""
        walls = gs.synthetic.merged(
            [
                wall.transformed(self.place(k))
                for k, room in enumerate(self.rooms)
                for wall in _walls(room)
            ]
        )
        (left, front, _), (right, back, _) = walls.points.min(axis=0), walls.points.max(axis=0)
        ring = np.array([(left, front), (right, front), (right, back), (left, back)])
        return gs.synthetic.merged([walls, *(prism([ring], z, z + 0.2) for z in slabs)])

    def inside(self, number: int) -> Room:
        """A room with the whole flat around it."""
        pieces = [
            piece.mesh.transformed(self.place(k))
            for k, room in enumerate(self.rooms)
            for piece in room.pieces
        ]
        whole = gs.synthetic.merged([self.drawing((-0.2, _HEIGHT)), *pieces])
        room = self.rooms[number]
        return RoomInFlat(
            room.outline, room.height, room.pieces, whole.transformed(inverted(self.place(number)))
        )

    def surveyed(self, stations: int = 2) -> gs.Surface:
        """The mesh of the layout of some stations in each room, taken with the doors shut."""
        scans = [
            (station(room, 1 + k), self.place(n))
            for n, room in enumerate(self.rooms)
            for k in range(stations)
        ]
        found = gs.scene.layout([replace(scan, pose=place @ scan.pose) for scan, place in scans])
        return gs.Surface.from_trimesh(found.mesh())


def _walls(room: Room) -> Iterator[gs.Surface]:
    last = len(room.outline) - 1
    for number, (start, end) in enumerate(pairwise([*room.outline, room.outline[0]])):
        length, along = np.linalg.norm(end - start), normalised(end - start)
        outward = _WALL * np.array([along[1], -along[0]])
        parts = [(0, length, 0, _HEIGHT)]
        if opening := {0: _WINDOW, 1: _DOOR, last: _DOOR}.get(number):
            near, far, bottom, top = opening
            near, far = (length - far, length - near) if number == last else (near, far)
            parts = [(0, near, 0, _HEIGHT), (far, length, 0, _HEIGHT), (near, far, top, _HEIGHT)]
            parts += [(near, far, 0, bottom)] * (bottom > 0)
        for near, far, bottom, top in parts:
            a, b = start + near * along, start + far * along
            yield prism([np.array([a, a + outward, b + outward, b])], bottom, top)


def station(room: Room, seed: int) -> gs.Surface:
    """What a scanner sees all round it. Its `pose` leads to the room."""
    random, eye = np.random.default_rng(seed), inverted(room.view(seed))[:3, 3]
    eye[:2] += 0.3 * (room.outline[[0, 1, -1]].mean(axis=0) - eye[:2])
    rays, mesh = sphere_points(_RAYS), room.mesh()
    ranges = first_hits(Triangles.of(mesh.points, mesh.faces), np.tile(eye, (_RAYS, 1)), rays)[0]
    turn = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix()
    points = (rays * (ranges + random.normal(0, _NOISE, _RAYS))[:, None])[ranges < np.inf] @ turn
    return replace(gs.Surface.from_points(points, sensor=(0, 0, 0)), pose=from_parts(turn, eye))


def error_of(result: gs.Registration, scan: gs.Surface, truth: Floats | None) -> float:
    """The RMS displacement; NaN for a refusal, and ∞ for a pose of a scan that has none."""
    return displacement(result.transform, scan, truth) if result else np.nan


def displacement(pose: Floats, scan: gs.Surface, truth: Floats | None) -> float:
    if truth is None:
        return np.inf
    points = scan.points[:: 1 + len(scan.points) // 5000]
    gaps = apply(inverted(truth) @ pose, points) - points
    return float(np.sqrt(np.square(gaps).sum(axis=1).mean()))


class Case(NamedTuple):
    room: str
    kind: str  #: of the scan and of the plan
    scan: gs.Surface
    plan: gs.Features
    factor: float
    truth: Floats | None


def cases(seed: int) -> Iterator[Case]:
    """The drawing is in millimetres, and turned at random."""
    flat = Flat.of([seed, seed + 2, seed + 4, seed + 4, seed + 1])
    moved = from_parts(1000 * Rotation.random(random_state=seed).as_matrix(), (5e4, -2e4, 3e3))
    layout, drawing = gs.describe(flat.surveyed()), gs.describe(flat.drawing().transformed(moved))
    names = {0: "L-shaped", 1: "L-shaped", 2: "One of two that are alike", 4: "Convex"}
    rooms = [(name, flat.inside(k), flat.place(k)) for k, name in names.items()]
    for name, room, place in [*rooms, ("Of another flat", Flat.of([seed + 500]).inside(0), None)]:
        panorama, frame = station(room, 3), room.scan(3, shape=(240, 320))
        bare = replace(gs.Surface.from_points(panorama.points), pose=panorama.pose)
        for kind, scan in (("Station", panorama), ("Bare station", bare), ("Frame", frame)):
            truth, scan = None if place is None else place @ scan.pose, replace(scan, pose=None)
            yield Case(name, f"{kind}, layout", scan, layout, 1.0, truth)
            truth = None if truth is None else moved @ truth
            yield Case(name, f"{kind}, drawing", scan, drawing, 1000.0, truth)


def _tally(errors: list[float]) -> str:
    counts = Counter("refused" if np.isnan(each) else each < TOLERANCE for each in errors)
    return f"{counts[True]} / {counts['refused']} / {counts[False]}"


@app.command()
def rendered(first: int = 5001, flats: int = 4) -> None:
    """New stations and depth frames, in the layout of other stations and in a drawing."""
    errors, times = defaultdict(lambda: defaultdict(list)), []
    for seed in range(first, first + 6 * flats, 6):
        for room, kind, scan, plan, factor, truth in cases(seed):
            start = time.process_time()
            result = gs.register(scan, plan, factor=factor)
            times += [time.process_time() - start] * bool(result)
            errors[room][kind].append(error_of(result, scan, truth))
    rows = [[kind, *map(_tally, each.values())] for kind, each in errors.items()]
    print_table(["Right / refused / wrong", *errors["Convex"]], rows)
    found = np.concatenate([each for kind in errors.values() for each in kind.values()])
    print(f"A right pose is at most {1000 * found[found < TOLERANCE].max():.0f} mm off,", end=" ")
    print(f"and takes {np.median(times):.2f} s of CPU time")


def drawn(layout: "gs.scene.Layout", neighbours: Iterable[int] = ()) -> gs.Surface:
    """Its plan, saved as DXF and read again, in the scans' frame.

    The procedural rooms whose seeds are the `neighbours` are drawn beside it.
    """
    with TemporaryDirectory() as folder:
        layout.plan.save(path := Path(folder, "plan.dxf"))
        drawing = ezdxf.readfile(path)
        corners = np.vstack([wall[:2] for wall in layout.plan.walls])
        start = np.array([corners[:, 0].max(), corners[:, 1].min()])
        for seed in neighbours:
            outline = np.add(start, (2 * _WALL, 0)) + gs.synthetic.furnished_room(seed).outline
            drawing.modelspace().add_lwpolyline(outline, close=True, dxfattribs={"layer": "WALLS"})
            start[0] = outline[:, 0].max()
        drawing.save()
        return gs.read(path).transformed(inverted(layout.transform))


def _merged(run: list[tuple[gs.Surface, Floats]]) -> tuple[gs.Surface, Floats]:
    """Some posed scans as one bare cloud, moved at random; and the pose that puts it back."""
    if len(run) == 1:
        return run[0]
    points = np.vstack([apply(pose, scan.points) for scan, pose in run])
    moved = from_parts(Rotation.random(random_state=0).as_matrix(), (3, -2, 1))
    return gs.Surface.from_points(apply(inverted(moved), points)).thinned(0.04), moved


def _shows_a_third_wall(scan: gs.Surface, plan: gs.Features, truth: Floats) -> bool:
    """Two walls fit any corner, so nothing less can tell a place."""
    sights = sights_of(gs.describe(scan), as_storey(plan), 1.0)
    places = (place_at(sight, settled(sight, truth)) for sight in sights)
    return any(np.exp(each.measurements["past_two_walls"]) > _THIRD_WALL for each in places)


@app.command()
def real(data: Path) -> None:
    """Every third scan of a room gives a plan, as a DXF. Others are placed in it, alone and merged.

    The real ones are also tried in another room's plan, where they have no place.
    """
    sites = {name: posed_scans(data, name) for name in _SITES}
    posed = {name: [(replace(s, pose=None), s.pose) for s in own] for name, own in sites.items()}
    posed["icl_livingroom"] = icl_frames(data)
    layouts = (
        gs.scene.layout([replace(scan, pose=pose) for scan, pose in scans[::3]])
        for scans in posed.values()
    )
    plans = dict(zip(posed, (gs.describe(drawn(each)) for each in layouts), strict=True))
    errors = defaultdict(lambda: defaultdict(list))
    for name, scans in posed.items():
        others, other = scans[1::3], _ELSEWHERE.get(name)
        runs = {
            "One scan": [[each] for each in others],
            "Five in a row": [others[k : k + 5] for k in range(0, len(others) - 4, 2)],
            "Ten in a row": [others[k : k + 10] for k in range(0, len(others) - 9, 2)],
            "A third of the site": [others, scans[2::3]],
        }
        for kind, own in runs.items():
            for scan, truth in map(_merged, own):
                with left_out(*{name} & set(sites)):
                    error = error_of(gs.register(scan, plans[name]), scan, truth)
                errors[kind][_shows_a_third_wall(scan, plans[name], truth)].append(error)
                if other:
                    with left_out(name, other):
                        error = error_of(gs.register(scan, plans[other]), scan, None)
                    errors[kind]["elsewhere"].append(error)
    rows = [
        [kind, *(_tally(each[key]) for key in (False, True, "elsewhere"))]
        for kind, each in errors.items()
    ]
    header = "Two of the plan's walls at most", "More", "In another room's plan"
    print_table(["Right / refused / wrong", *header], rows)


if __name__ == "__main__":
    app()
