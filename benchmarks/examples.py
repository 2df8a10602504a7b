"""The poses that the verifier learns from: what the search finds in scenes with a known answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

import geoscale as gs
from benchmarks import clutter, part_examples, part_scans, procedural, scenes, textured
from benchmarks.field import FieldPair, different_buildings, field_pairs, read_points
from benchmarks.part_examples import Shown
from benchmarks.scans import SITES, TOLERANCES, Pair, Scan, related_pairs, unrelated_pairs
from benchmarks.shapes import stone, warped
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.proposals.rivals import with_rivals
from geoscale.alignment.search import ROUNDS, search_poses
from geoscale.alignment.verdict.ranking import Ranking
from geoscale.recognition import search
from geoscale.recognition.proposals import Proposals
from geoscale.recognition.scene import Scene
from geoscale.registration.steps import paired
from geoscale.surface.transforms import apply, inverted
from geoscale.surface.triangles import Triangles

#: The procedural scenes of the benchmarks have seeds below this one.
_FIRST_SEED = 1000
#: Scenes of each procedural kind. Shapes that repeat are left to the test for ambiguity: their
#: wrong poses fit as well as the right one, so they have nothing to teach.
_PROCEDURAL = {
    "objects": 90,
    "look-alikes": 90,
    "terrain": 30,
    "rooms": 45,
    "other rooms": 45,
    "changes": 75,
    "corridors": 30,
    "tunnels": 24,
    "open ground": 36,
}
#: Of the pairs of each room, one in so many is taken.
_EVERY = {"kitchen": 6, "home1": 3, "hotel1": 3, "lab": 2}


class Example(NamedTuple):
    """The hypotheses of one pair, of which one at most is right; or those of one scene."""

    kind: str
    sites: list[str]  #: a fit that leaves out any of these leaves out the example
    measurements: list[dict[str, float]]
    errors: list[float]  #: in tolerances


Task = Callable[[], Example]
Error = Callable[[Floats], float]


def _never_right(pose: Floats) -> float:
    return np.inf


def _searched(
    kind: str, sites: list[str], scans: tuple, error: Error, scale: bool = False
) -> Example:
    """At a known scale the search goes on until the right pose leads, to meet many wrong ones."""
    pairing, ranking = paired(*scans, None, scale), Ranking()
    for rounds in [ROUNDS[:4]] if scale else [ROUNDS[:3], ROUNDS[3:]]:
        with patch.multiple(
            "geoscale.alignment.search", ROUNDS=rounds, _DECISIVE=0.99 if scale else 2
        ):
            ranking = search_poses(pairing, known=ranking)
        if ranking.hypotheses and error(ranking.best.evidence.transform) <= 1:
            break
    ranking = with_rivals(ranking) if ranking.hypotheses else ranking
    # A pose that is free to move is refused whatever the verifier says.
    found = [each.evidence for each in ranking.hypotheses if not each.is_free]
    return Example(
        kind,
        sites,
        [each.measurements for each in found],
        [error(each.transform) for each in found],
    )


@lru_cache(128)
def _described(path: Path) -> gs.Features:
    return gs.describe(read_points(path))


def _field(pair: FieldPair, mirrored: bool = False) -> Example:
    pair = replace(pair, motion=np.eye(4))
    if mirrored:
        scans = read_points(pair.source) * (-1, 1, 1), _described(pair.target)
        return _searched("mirrored field", list(pair.sites), scans, _never_right)
    return _searched(
        pair.kind, list(pair.sites), (_described(pair.source), _described(pair.target)), pair.error
    )


def _with_sensors(pair: FieldPair) -> Example:
    pair = replace(pair, motion=np.eye(4))
    scans = tuple(gs.Surface.from_points(points, sensor=(0, 0, 0)) for points in pair.read())
    return _searched("field with sensors", list(pair.sites), scans, pair.error)


def _resized(pair: FieldPair) -> Example:
    pair = replace(pair, motion=np.diag([1.7, 1.7, 1.7, 1]))
    return _searched("resized rooms", list(pair.sites), pair.read(), pair.error, scale=True)


def _mirrored(scan: gs.Surface) -> gs.Surface:
    flip = np.array([-1, 1, 1])
    grid = np.where(scan.grid[..., None] >= 0, scan.points[scan.grid] * flip, np.nan)
    return gs.Surface.from_grid(grid, sensor=replace(scan.sensor, vector=scan.sensor.vector * flip))


def _mirrored_model(path: Path) -> Example:
    model = gs.read(path)
    scans = gs.Surface.from_mesh(model.points * (-1, 1, 1), model.faces), model
    return _searched("mirrored models", ["cyberware"], scans, _never_right)


def _whole_models(seed: int) -> Example:
    """A mesh against a noisy cloud of all of it or of a look-alike. Neither has a viewpoint."""
    random = np.random.default_rng(seed)
    mesh, is_same = stone(random), seed % 2 == 0
    points = (mesh if is_same else warped(mesh, random)).points
    points = points + random.normal(0, random.uniform(0, 5e-4), points.shape)

    def error(pose: Floats) -> float:
        return float(np.abs(apply(pose, points) - points).max() / 0.004) if is_same else np.inf

    return _searched("whole models", ["whole models"], (points, mesh), error)


def _ranged(pair: Pair, form: str) -> Example:
    source, target = pair.read()
    sites = sorted({SITES[pair.source.group], SITES[pair.target.group]})

    def error(pose: Floats) -> float:
        return np.inf if "mirrored" in form else pair.error(pose) / TOLERANCES[pair.source.group]

    source = _mirrored(source) if "mirrored" in form else source
    scans = (source.points, target.points) if "bare" in form else (source, target)
    return _searched(f"{form} range images", sites, scans, error, "resized" in form)


def _virtual(kind: str, seed: int) -> Example:
    case = procedural.case(kind, seed)
    error = case.error if case.has_answer else _never_right
    scale = kind in ("objects", "look-alikes", "other rooms") and seed % 7 == 0
    return _searched(kind, [kind], case.read(procedural.FORMS[seed % 3]), error, scale)


def _misplacement(model: gs.Surface, first: Floats, second: Floats) -> float:
    """In 2.5 % of the diagonal, and none for an equal pose of a symmetric model."""
    points, diagonal = model.samples.points, part_scans.diagonal(model)
    between = inverted(first) @ second
    gaps = _triangles(model).distances(
        apply(between, points[:: 1 + len(points) // 300]), diagonal / 10
    )
    moved = np.linalg.norm(apply(between, points[::50].mean(axis=0)) - points[::50].mean(axis=0))
    return float(max(np.quantile(gaps, 0.97), 0.75 * moved) / 0.025 / diagonal)


@lru_cache(16)
def _triangles(model: gs.Surface) -> Triangles:
    """A cloud's points serve as tiny triangles."""
    if model.faces is not None:
        return Triangles.of(model.points, model.faces)
    corners = model.points[:, None] + 1e-4 * part_scans.diagonal(model) * np.eye(3)
    return Triangles.of(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))


def _in_scene(scene: gs.Surface, library: gs.Library, scale: bool = False) -> list[Evidence]:
    proposals = Proposals(Scene.of(gs.describe(scene)), library, scale=scale)
    chooser = search.explain(proposals, lambda step: None)
    rankings = (ranking for rankings in chooser.choice for ranking in rankings)
    return [each.evidence for each in (*chooser.hypotheses, *(each.best for each in rankings))]


def _recognised(
    kind: str, site: str, scene: scenes.Scene, library: gs.Library, scale: bool = False
) -> Example:
    found, errors = _in_scene(scene.read(), library, scale), []
    for each in found:
        name = each.pairing.source.name
        pose, model = each.pose @ each.pairing.source.resizing, library[name]
        same = [one for one in scene.instances if one.name == name]
        least = min((_misplacement(model, one.pose, pose) for one in same), default=np.inf)
        errors.append(min(least, 1.0) if any(one.is_at(pose, model) for one in same) else least)
    return Example(kind, [site], [each.measurements for each in found], errors)


def _of_parts(
    kind: str, model: gs.Surface, scan: gs.Surface, shown: list[Shown], found: list[Evidence]
) -> Example:
    """A wrong pose that this view cannot tell from the truth counts as near, and is left out."""
    errors, reach, seen = [], 0.02 * part_scans.diagonal(model), []
    for each in shown:
        local = apply(inverted(each.pose), scan.points[:: 1 + len(scan.points) // 5000])
        local = local[_triangles(each.mesh).distances(local, reach) < 0.99 * reach]
        feet = _triangles(each.mesh).feet(local)
        seen.append(apply(each.pose, local - feet.distances[:, None] * feet.slopes)[::3])
    for evidence in found:
        pose, silhouette = evidence.transform, evidence.outline.silhouette
        error = min(
            (_misplacement(model, each.pose, pose) for each in shown if each.is_model),
            default=np.inf,
        )
        if error > 3 and silhouette.pierced < 0.02 and silhouette.missing < 0.08:
            for points in (each for each in seen if len(each) > 20):
                if (
                    np.mean(
                        _triangles(model).distances(apply(inverted(pose), points), reach)
                        < 0.99 * reach
                    )
                    > 0.97
                ):
                    error = 2.0
        errors.append(error)
    return Example(kind, [kind], [each.measurements for each in found], errors)


def _of_one_thing(kind: str, model: gs.Surface, shown: Shown, found: list[Evidence]) -> Example:
    """Every pose on another thing is wrong, however well it fits."""
    error = partial(_misplacement, model, shown.pose) if shown.is_model else _never_right
    errors = [error(each.transform) for each in found]
    return Example(kind, [kind], [each.measurements for each in found], errors)


def _on_model(model: gs.Surface, scan: gs.Surface, truths: list[Floats]) -> list[Evidence]:
    """What a short search finds, with the rivals of its best pose; and where the truth settles."""
    pairing = paired(_described_model(model), scan, None, False)
    ranking = search_poses(pairing, rounds=1)
    for side, truth in product(pairing.sides(), truths):
        ranking = ranking.with_poses(side, side.converted(truth)[None])
    fullest = sorted(
        ranking.hypotheses,
        key=lambda each: (
            -each.evidence.measurements["alone"] - each.evidence.measurements["filled"]
        ),
    )
    return (
        [each.evidence for each in with_rivals(Ranking(tuple(fullest))).hypotheses]
        if fullest
        else []
    )


_described_model = lru_cache(6)(gs.describe)


def _cropped_part(seed: int) -> Example:
    model, scan, shown = part_examples.single_part(seed, cropped=seed % 11 > 0)
    found = _on_model(model, scan, [shown.pose] * shown.is_model)
    return _of_parts("parts", model, scan, [shown], found)


def _all_round(seed: int) -> Example:
    model, scan, shown = part_examples.from_all_round(seed)
    found = _on_model(model, scan, [shown.pose] * shown.is_model)
    return _of_parts("parts from all round", model, scan, [shown], found)


def _close_up(seed: int) -> Example:
    model, scan, shown = part_examples.close_up(seed)
    if seed % 5 == 0:
        ranking = search_poses(paired(_described_model(model), scan, None, True), rounds=1)
        found = [each.evidence for each in ranking.hypotheses]
    else:
        found = _on_model(model, scan, [shown.pose] * shown.is_model)
    return _of_one_thing("close-ups", model, shown, found)


@lru_cache(1)
def _part_library(model: gs.Surface) -> gs.Library:
    return gs.Library({"part": model})


def _part_on_table(seed: int) -> Example:
    model, scan, shown = part_examples.single_part(seed, cropped=False)
    return _of_parts("parts on tables", model, scan, [shown], _in_scene(scan, _part_library(model)))


def _stone_alone(seed: int) -> Example:
    model, scan, shown = part_examples.stone_alone(seed)
    return _of_one_thing("stones", model, shown, _in_scene(scan, _part_library(model)))


def _bin(seed: int) -> Example:
    model, scan, shown = part_examples.mixed_bin(seed)
    return _of_parts("bins", model, scan, shown, _in_scene(scan, _part_library(model)))


def _printed(case: part_scans.Printed, model: gs.Surface) -> Example:
    truths = [case.truth] * (model is case.model)
    found = _on_model(model, case.read(), truths)
    errors = [case.error(each.transform) if truths else np.inf for each in found]
    errors = [error if error <= 1 else 1.5 * error for error in errors]
    return Example("printed parts", ["printed"], [each.measurements for each in found], errors)


def _parts(data: Path) -> Iterator[Task]:
    for family in range(_FIRST_SEED, _FIRST_SEED + 42):
        first = part_examples.PER_MODEL * family
        yield from (partial(_cropped_part, first + each) for each in range(part_examples.PER_MODEL))
        yield from (
            partial(_part_on_table, first + each) for each in (0, 1, 2, 5, 7)[family % 2 :: 2]
        )
        yield from [partial(_bin, 2 * family + family // 2 % 2)] * (family % 2)
    models = list(part_scans.printed_models(data).values())
    for number, case in enumerate(part_scans.printed(data, "clean")):
        other = [each for each in models if each is not case.model][number % 4]
        yield from (partial(_printed, case, model) for model in (case.model, other))
    library = cache(lambda: gs.Library(part_scans.printed_models(data)))
    for case in part_scans.printed(data, "cluttered"):
        scene = scenes.Scene(case.read(), [scenes.Instance(case.part, case.truth)])
        yield lambda s=scene: _recognised("printed scenes", "printed", s, library())


@lru_cache(1)
def _table_library(seed: int) -> gs.Library:
    return gs.Library(clutter.table_models(seed))


def _table(seed: int, is_coarse: bool = False) -> Example:
    library, resized = _table_library(seed // 12), seed % 6 == 5 and not is_coarse
    scene = clutter.cluttered_table(seed, dict(library), resized, is_coarse)
    if seed % 4 == 2 and not is_coarse:
        scene = replace(scene, surface=gs.Surface.from_points(scene.surface.points))
    return _recognised("virtual tables", "virtual tables", scene, library, resized)


def _plain(seed: int) -> Example:
    scene, models = clutter.plain_shape(seed)
    return _recognised("plain shapes", "plain shapes", scene, gs.Library(models))


def _scenes(data: Path) -> Iterator[Task]:
    models = cache(lambda: scenes.library_models(data))
    library = cache(lambda: gs.Library(models()))
    household = cache(lambda: gs.Library(scenes.bop_models(data / "range/bop_lmo")))
    others = list(scenes.library_models(data, distractors=True).values())
    for resized, count in ((False, 10), (True, 5)):
        for scene in islice(scenes.cluttered(data, resized=resized), count):
            yield lambda s=scene, r=resized: _recognised("clutter", "clutter", s, library(), r)
    for scene in scenes.tabletops(models(), others, 10):
        yield lambda s=scene: _recognised("tabletops", "clutter", s, library())
    rs1, rs1_models = scenes.rs1(data)
    yield lambda: _recognised("real scenes", "uwa", rs1, gs.Library(rs1_models))
    for scene in scenes.bop_scenes(data / "range/bop_lmo"):
        yield lambda s=scene: _recognised("real scenes", "lmo", s, household())
    for site, scene in scenes.without_models(data):
        yield lambda n=site, s=scene: _recognised("real scenes", n, s, household())


def tasks(data: Path) -> Iterator[Task]:
    field, related = field_pairs(data), related_pairs(data)
    for site in sorted({pair.sites for pair in field}):
        own = [pair for pair in field if pair.sites == site][:: _EVERY.get(site[0], 1)]
        yield from (partial(_field, pair) for pair in own)
        yield from (partial(_field, pair, True) for pair in own[:: 1 + len(own) // 8])
    yield from (partial(_field, pair) for pair in different_buildings(data, 150, seed=1))
    streets = [pair for pair in field if pair.kind == "vehicle"]
    for first, second in zip(streets[:20], streets[::-1], strict=False):
        if abs(streets.index(first) - streets.index(second)) > 14:
            yield partial(_field, FieldPair("unrelated", first.source, second.target, np.eye(4)))
    overlapping = [pair for pair in related if pair.overlap >= 0.3]
    unrelated = unrelated_pairs(data)
    forms = {
        "gridded": [
            *(p for i, p in enumerate(related) if 0.05 < p.overlap < 0.4 or i % 2),
            *unrelated[::10],
        ],
        "bare": [*related[::3], *unrelated[5::20]],
        "resized": [*related[1::8], *unrelated[3::40]],
        "mirrored": overlapping[::5],
        "mirrored bare": overlapping[2::8],
    }
    for form, pairs in forms.items():
        yield from (partial(_ranged, pair, form) for pair in pairs)
    bunny = data / "range/stanford_models/bun_zipper_res2.ply"
    for path in sorted((data / "range/sevenscenes").glob("*.depth.png"))[1::12]:
        scans = bunny, Scan(data, "kitchen", path.name).read()
        yield partial(_searched, "an object in a room", ["kitchen"], scans, _never_right)
    for kind, count in _PROCEDURAL.items():
        yield from (partial(_virtual, kind, _FIRST_SEED + seed) for seed in range(count))
    yield from (partial(_table, 12 * _FIRST_SEED + seed) for seed in range(48))
    yield from _scenes(data)
    yield from (partial(_table, 24 * _FIRST_SEED + seed, True) for seed in range(36))
    yield from (
        partial(_with_sensors, pair)
        for pair in field[3::24] + different_buildings(data, 20, seed=2)
    )
    yield from (partial(_plain, _FIRST_SEED + seed) for seed in range(48))
    rooms = [pair for pair in field if pair.kind == "rooms"]
    yield from (
        partial(_resized, pair) for pair in rooms[::-28] + different_buildings(data, 4, seed=3)
    )
    yield partial(_mirrored_model, data / "range/stanford_models/dragon_vrip_res3.ply.gz")
    yield from (partial(_whole_models, _FIRST_SEED + seed) for seed in range(12))
    yield from (lambda task=task: Example(*task()) for task in textured.tasks(data))
    yield from _parts(data)
    first = part_examples.PER_MODEL * 2 * _FIRST_SEED
    for example in (_all_round, _close_up, _stone_alone):
        yield from (partial(example, first + seed) for seed in range(96))
