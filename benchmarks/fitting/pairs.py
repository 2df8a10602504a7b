"""Examples of two scans: real, procedural and painted, with the hard negatives of each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

import geoscale as gs
from benchmarks.datasets.field import FieldPair, different_buildings, field_pairs, read_points
from benchmarks.datasets.scans import SITES, TOLERANCES, Pair, Scan, related_pairs, unrelated_pairs
from benchmarks.fitting.example import FIRST_SEED, Example, Task, duels_of
from benchmarks.registration.hololens import FramePair, frame_pairs
from benchmarks.simulators import procedural, textured
from benchmarks.simulators.shapes import blunted, mirrored, stone, stretched, warped
from geoscale._types import Floats
from geoscale.alignment.challenge import kind_of
from geoscale.alignment.evidence.texture import textured_pairings
from geoscale.alignment.proposals.patterns import texture_hypotheses
from geoscale.alignment.proposals.rivals import with_rivals
from geoscale.alignment.search import search_poses
from geoscale.registration.by_texture import PATTERNS, matching_poses
from geoscale.registration.steps import paired
from geoscale.surface.transforms import apply

#: Scenes of each procedural kind.
_PROCEDURAL = {
    "objects": 90,
    "look-alikes": 90,
    "terrain": 30,
    "rooms": 45,
    "other rooms": 75,
    "changes": 75,
    "corridors": 30,
    "tunnels": 24,
    "open ground": 36,
    "earthworks": 45,
    "stations": 45,
    "other stations": 36,
    "flanges with an extra hole": 24,
    "near symmetries": 45,
    "repeats": 24,
    "store rooms": 90,
    "other store rooms": 60,
}
#: The same for painted scenes.
_PAINTED = {
    "posters": 36,
    "posters by lidar": 15,
    "papered corners": 13,
    "painted vases": 15,
    "painted objects": 9,
    "painted rooms": 6,
    "other posters": 18,
    "painted look-alikes": 18,
    "moving shadows": 9,
    "patterns of the camera": 3,
    "shadows on a turntable": 3,
    "false colours": 6,
    "pictures on wallpaper": 9,
    "repeating wallpaper": 6,
}
#: Of the pairs of each room, one in so many is taken; and twice as many if they overlap little.
_EVERY = {"kitchen": 8, "home1": 4, "hotel1": 4, "lab": 2}

Error = Callable[[Floats], float]


def _never_right(pose: Floats) -> float:
    return np.inf


def _searched(
    kind: str, sites: list[str], scans: tuple, error: Error, scale: bool = False
) -> Example:
    """What `register` would decide between."""
    searched = search_poses(paired(*scans, None, scale))
    if not searched.hypotheses:
        return Example(kind, sites, [], [])
    found = (with_rivals(searched) if searched.best.log_odds > 0 else searched).hypotheses
    first = kind_of(found[0].evidence.pairing)
    alike = [each for each in found if kind_of(each.evidence.pairing) is first]
    duels = duels_of(alike, [error(each.evidence.transform) for each in alike], first)
    # A pose that is free to move is refused whatever the verifier says.
    kept = [each.evidence for each in found if not each.is_free]
    by_search = {each.evidence for each in searched.hypotheses}
    return Example(
        kind,
        sites,
        [each.measurements for each in kept],
        [error(each.transform) for each in kept],
        [each in by_search for each in kept],
        duels,
    )


@lru_cache(128)
def _described(path: Path) -> gs.Features:
    return gs.describe(read_points(path))


def _field(pair: FieldPair) -> Example:
    pair = replace(pair, motion=np.eye(4))
    scans = _described(pair.source), _described(pair.target)
    return _searched(pair.kind, list(pair.sites), scans, pair.error)


def _mirrored_field(pair: FieldPair) -> Example:
    scans = read_points(pair.source) * (-1, 1, 1), _described(pair.target)
    return _searched("mirrored field", list(pair.sites), scans, _never_right)


def _with_sensors(pair: FieldPair) -> Example:
    pair = replace(pair, motion=np.eye(4))
    scans = tuple(gs.Surface.from_points(points, sensor=(0, 0, 0)) for points in pair.read())
    return _searched("field with sensors", list(pair.sites), scans, pair.error)


def _sectors(pair: FieldPair, seed: int) -> Example:
    """Lidar scans cut down to a narrower field of view, as solid-state lidars have."""
    pair, random = replace(pair, motion=np.eye(4)), np.random.default_rng(seed)
    source, target = pair.read()
    aim, cosine = target[random.integers(len(target))], np.cos(random.uniform(0.6, 1.5))
    scans = []
    for points, towards in ((source, apply(np.linalg.inv(pair.truth), aim)), (target, aim)):
        heading = np.arctan2(towards[1], towards[0]) + random.normal(0, 0.4)
        kept = np.cos(np.arctan2(points[:, 1], points[:, 0]) - heading) > cosine
        points = points[kept] if kept.sum() > 2000 else points
        scans.append(gs.Surface.from_points(points, sensor=(0, 0, 0) if seed % 2 else None))
    return _searched("sectors", list(pair.sites), tuple(scans), pair.error)


def _resized(pair: FieldPair) -> Example:
    pair = replace(pair, motion=np.diag([1.7, 1.7, 1.7, 1]))
    return _searched("resized rooms", list(pair.sites), pair.read(), pair.error, scale=True)


def _walked(pair: FramePair, bare: bool) -> Example:
    return _searched("hololens", ["hololens"], pair.read(bare=bare), pair.error)


def _mirrored_model(path: Path) -> Example:
    model = gs.read(path)
    scans = gs.Surface.from_mesh(model.points * (-1, 1, 1), model.faces), model
    return _searched("mirrored models", ["cyberware"], scans, _never_right)


def _whole_models(seed: int) -> Example:
    """A mesh against all of it or of a look-alike: as a noisy cloud or a rough mesh."""
    random = np.random.default_rng(seed)
    mesh, is_same = stone(random), seed % 3 > 0
    other = mesh if is_same else warped(mesh, random)
    scan = other.points + random.normal(0, random.uniform(0, 5e-4), other.points.shape)
    if seed % 4:
        scan = blunted(other, random)

    def error(pose: Floats) -> float:
        gaps = np.linalg.norm(apply(pose, mesh.points) - mesh.points, axis=1)
        return float(gaps.mean() / 0.004) if is_same else np.inf

    return _searched("whole models", ["whole models"], (scan, mesh), error, seed % 4 == 1)


def _ranged(pair: Pair, form: str, seed: int) -> Example:
    source, target = pair.read()
    sites = sorted({SITES[pair.source.group], SITES[pair.target.group]})

    def error(pose: Floats) -> float:
        return pair.error(pose) / TOLERANCES[pair.source.group]

    if "mirrored" in form:
        source, error = mirrored(source), _never_right
    if "stretched" in form:
        source, error = stretched(source, np.random.default_rng(seed)), _never_right
    scans = (source.points, target.points) if "bare" in form else (source, target)
    return _searched(f"{form} range images", sites, scans, error, "resized" in form)


def _virtual(kind: str, seed: int) -> Example:
    case = procedural.case(kind, seed)
    error = case.error if case.has_answer else _never_right
    scale = kind in ("objects", "look-alikes", "other rooms") and seed % 7 == 0
    return _searched(kind, [kind], case.read(procedural.FORMS[seed % 3]), error, scale)


def _painted(kind: str, seed: int, photographs: list[Path]) -> Example:
    """The poses that the search by texture finds, where any texture matches."""
    made = textured.case(kind, seed, photographs)
    error = made.error if made.has_answer else _never_right
    found, duels = [], []
    for sides in textured_pairings(paired(made.source, made.target, None, False)):
        own = [each for side in sides for each in texture_hypotheses(side, np.empty((0, 4, 4)))]
        found += [h.evidence for h in own if h.evidence.measurements["texture_agreement"] > 0]
        rivals = own and matching_poses(own)
        duels += duels_of(rivals, [made.error(h.evidence.transform) for h in rivals], PATTERNS)
    errors = [error(each.transform) for each in found]
    return Example(kind, [kind], [each.measurements for each in found], errors, (), duels)


def _field_tasks(data: Path) -> Iterator[Task]:
    field = field_pairs(data)
    for site, kind in sorted({(pair.sites, pair.kind) for pair in field}):
        own = [pair for pair in field if (pair.sites, pair.kind) == (site, kind)]
        own = own[:: _EVERY.get(site[0], 1) // (2 if kind == "rooms-low" else 1)]
        yield from (partial(_field, pair) for pair in own)
        yield from (partial(_mirrored_field, pair) for pair in own[:: 1 + len(own) // 6])
    yield from (partial(_field, pair) for pair in different_buildings(data, 240, seed=1))
    streets = [pair for pair in field if pair.kind == "vehicle"]
    for first, second in zip(streets[:20], streets[::-1], strict=False):
        if abs(streets.index(first) - streets.index(second)) > 14:
            yield partial(_field, FieldPair("unrelated", first.source, second.target, np.eye(4)))
    outdoors = [pair for pair in field if pair.kind in ("vehicle", "terrestrial")]
    yield from (partial(_sectors, pair, seed) for seed, pair in enumerate(2 * outdoors))
    with_sensors = field[3::24] + different_buildings(data, 20, seed=2)
    yield from (partial(_with_sensors, pair) for pair in with_sensors)
    rooms = [pair for pair in field if pair.kind == "rooms"]
    resized = rooms[::-28] + different_buildings(data, 4, seed=3)
    yield from (partial(_resized, pair) for pair in resized)


def _image_tasks(data: Path) -> Iterator[Task]:
    related, unrelated = related_pairs(data), unrelated_pairs(data)
    overlapping = [pair for pair in related if pair.overlap >= 0.3]
    forms = {
        "gridded": [
            *(p for i, p in enumerate(related) if 0.05 < p.overlap < 0.4 or i % 2),
            *unrelated[::10],
        ],
        "bare": [*related[::3], *unrelated[5::20]],
        "resized": [*related[1::8], *unrelated[3::40]],
        "mirrored": overlapping[::5],
        "mirrored bare": overlapping[2::8],
        "stretched": overlapping[1::5],
    }
    for form, pairs in forms.items():
        yield from (partial(_ranged, pair, form, seed) for seed, pair in enumerate(pairs))
    walk = [p for i, p in enumerate(frame_pairs(data)) if p.overlap >= 0.2 or i % 5 == 0]
    yield from (partial(_walked, pair, number % 3 == 0) for number, pair in enumerate(walk))
    bunny = data / "range/stanford_models/bun_zipper_res2.ply"
    for path in sorted((data / "range/sevenscenes").glob("*.depth.png"))[1::17]:
        scans = bunny, Scan(data, "kitchen", path.name).read()
        yield partial(_searched, "an object in a room", ["kitchen"], scans, _never_right)
    yield partial(_mirrored_model, data / "range/stanford_models/dragon_vrip_res3.ply.gz")


def tasks(data: Path) -> Iterator[Task]:
    yield from _field_tasks(data)
    yield from _image_tasks(data)
    for kind, count in _PROCEDURAL.items():
        yield from (partial(_virtual, kind, FIRST_SEED + seed) for seed in range(count))
    yield from (partial(_whole_models, FIRST_SEED + seed) for seed in range(36))
    photographs = sorted((data / "normals/nyuv2/train").glob("*.jpg"))
    for kind, count in _PAINTED.items():
        yield from (partial(_painted, kind, FIRST_SEED + k, photographs) for k in range(count))
