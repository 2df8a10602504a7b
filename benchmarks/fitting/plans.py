"""Examples of scans in floor plans: procedural flats, and real rooms in their own layouts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.fitting.example import Example, Task, duels_of
from benchmarks.registration.flats import TOLERANCE, Flat, displacement, drawn, station
from benchmarks.scene.plans import posed_scans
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
#: The real rooms. The kitchen's layout has one wall, so its scans serve only in the others' plans.
_ROOMS = "hotel1", "home1", "lab", "hololens", "kitchen"
#: The runs of a room's own scans in each of its layouts, and those of other rooms' scans.
_OWN_RUNS, _OTHER_RUNS = 60, 24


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


_scans = cache(posed_scans)


@lru_cache(1)
def _plans(data: Path, name: str, third: int) -> list[gs.Features]:
    """The layout of two thirds of a room's scans: its mesh, its DXF, and that with neighbours."""
    layout = gs.scene.layout([each for k, each in enumerate(_scans(data, name)) if k % 3 != third])
    if not layout:
        return []
    seeds = _FIRST_SEED + 5000 + 10 * _ROOMS.index(name) + 3 * third + np.arange(1 + third)
    return list(map(gs.describe, (layout.mesh(), drawn(layout), drawn(layout, seeds.tolist()))))


def _real(data: Path, plan_name: str, third: int, seed: int) -> Example:
    """A run of one or more scans, merged. Some are of another room."""
    random, is_own = np.random.default_rng([_ROOMS.index(plan_name), third, seed]), seed < _OWN_RUNS
    name = plan_name if is_own else str(random.choice([e for e in _ROOMS if e != plan_name]))
    kind, sites = "real plans" if is_own else "other real plans", sorted({name, plan_name})
    scans, plans = _scans(data, name), _plans(data, plan_name, third)
    if not plans:
        return Example(kind, sites, [], [])
    first, count = random.integers(len(scans)), random.choice([1, 2, 4, 6, 9, 13, 20])
    run = (3 * scans)[first :: random.integers(1, 4)][:count]
    if count == 1:
        scan, truth = replace(run[0], pose=None), run[0].pose
    else:
        truth = from_parts(Rotation.random(None, random).as_matrix(), (0, 0, 0))
        parts = [apply(truth.T @ each.pose, each.points[:: 1 + count // 4]) for each in run]
        scan = gs.Surface.from_points(np.vstack(parts)).thinned(0.04)
    return _placed(kind, sites, scan, plans[seed % len(plans)], truth if is_own else None)


def tasks(data: Path) -> Iterator[Task]:
    for number in range(_FLATS):
        yield from (partial(_rendered, number, seed) for seed in range(_SCANS))
    for each in product(_ROOMS[:-1], range(3), range(_OWN_RUNS + _OTHER_RUNS)):
        yield partial(_real, data, *each)
