"""Examples of scans in floor plans: procedural flats, and real rooms in their own layouts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.assembly.sites import scans_of
from benchmarks.fitting.example import Example, Task, duels_of
from benchmarks.registration.flats import TOLERANCE, Flat, displacement, station
from geoscale._types import Floats
from geoscale.alignment.plans.sight import sights_of
from geoscale.alignment.plans.storey import as_storey
from geoscale.alignment.proposals.plans import places_in
from geoscale.registration.placing import PLANS, verified_place
from geoscale.surface.transforms import apply, from_parts

#: The flats of the benchmark and of the tests have seeds below this one.
_FIRST_SEED = 20_000
#: The flats, and the scans in each.
_FLATS, _SCANS = 20, 24
#: The most places of one scan that are kept.
_KEPT = 16
_ROOMS = "hotel1", "home1", "lab", "kitchen"


def _placed(
    kind: str, sites: list[str], scan: gs.Surface, plan: gs.Features, truth: Floats | None
) -> Example:
    storey = as_storey(plan)
    sights = [] if storey is None else sights_of(gs.describe(scan), storey, 1.0)
    found = [verified_place(place) for sight in sights for place in places_in(sight)]
    found = sorted(found, key=lambda each: -each.log_odds)[:_KEPT]
    poses = [each.evidence.sight.mesh_from_scan(each.evidence.pose) for each in found]
    errors = [displacement(pose, scan, truth) / TOLERANCE for pose in poses]
    measurements = [each.evidence.measurements for each in found]
    # A slide by the depth of furniture is wrong, though it is only a few tolerances.
    errors = [error if error < 1.5 else 2 * error for error in errors]
    return Example(kind, sites, measurements, errors, (), duels_of(found, errors, PLANS))


@lru_cache(1)
def _flat(number: int) -> tuple[Flat, list[gs.Features]]:
    """Of one to five rooms, as a drawing and as a layout. The largest have two that are alike."""
    seed = _FIRST_SEED + 10 * number
    flat = Flat.of([seed + k for k in (1, 3, 2, 5, 5)[: 1 + number % 5]])
    return flat, [gs.describe(flat.drawing()), gs.describe(flat.surveyed(stations=1))]


def _rendered(number: int, seed: int) -> Example:
    """A station, part of one or a frame. Some are mirrored, and some of another flat."""
    (flat, plans), random = _flat(number), np.random.default_rng([number, seed])
    index, which = seed % len(flat.rooms), random.random()
    room = flat.inside(index) if random.random() < 0.7 else flat.rooms[index]
    if which < 0.25:
        room = Flat.of([_FIRST_SEED + 1000 + _SCANS * number + seed]).inside(0)
    form = random.integers(5)
    scan = room.scan(seed, shape=(120, 160)) if form < 2 else station(room, 3 + seed)
    truth, points = flat.place(index) @ scan.pose, scan.points
    if form == 2:
        points = points[points[:, 0] > random.uniform(-0.7, 0.3) * np.linalg.norm(points, axis=1)]
    if which > 0.9:
        points = points * (-1, 1, 1)
    if points is not scan.points or form == 3:
        scan = gs.Surface.from_points(points, sensor=None if seed % 3 == 0 else (0, 0, 0))
    kind = "flats" if 0.25 <= which <= 0.9 else "other flats"
    plan = plans[random.integers(2)]
    return _placed(kind, [kind], replace(scan, pose=None), plan, truth if kind == "flats" else None)


@lru_cache(4)
def _site(data: Path, name: str) -> tuple[gs.Features, list[tuple[gs.Surface, Floats]]]:
    """The layout of every third scan of a real room, and the scans that are not in it."""
    scans = [(gs.read(path), pose) for path, pose in scans_of(data, name)]
    layout = gs.scene.layout([replace(scan, pose=pose) for scan, pose in scans[::3]])
    return gs.describe(layout.mesh()), [each for k, each in enumerate(scans) if k % 3]


def _real(data: Path, name: str, plan_name: str, seed: int) -> Example:
    """A run of one or more of a room's scans, merged."""
    scans, random = _site(data, name)[1], np.random.default_rng([_ROOMS.index(name), seed])
    first, count = random.integers(len(scans)), random.choice([1, 2, 5, 10, 20])
    run = (2 * scans)[first : first + count]
    moved = from_parts(Rotation.random(None, random).as_matrix(), (0, 0, 0))
    points = np.vstack(
        [apply(moved.T @ pose, scan.points[:: 1 + count // 4]) for scan, pose in run]
    )
    scan, is_own = gs.Surface.from_points(points).thinned(0.04), name == plan_name
    kind, sites = "real plans" if is_own else "other real plans", sorted({name, plan_name})
    return _placed(kind, sites, scan, _site(data, plan_name)[0], moved if is_own else None)


def tasks(data: Path) -> Iterator[Task]:
    for number in range(_FLATS):
        yield from (partial(_rendered, number, seed) for seed in range(_SCANS))
    for number, name in enumerate(_ROOMS):
        yield from (partial(_real, data, name, name, seed) for seed in range(20))
        yield from (partial(_real, data, name, _ROOMS[number - 1], seed) for seed in range(8))
