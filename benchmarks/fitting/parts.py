"""Examples of whole models: registered to a scan of one thing, and recognised in scenes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice, product
from pathlib import Path

import numpy as np

import geoscale as gs
from benchmarks.fitting.example import FIRST_SEED, Duel, Example, Task, duels_of
from benchmarks.recognition import known_objects
from benchmarks.simulators import clutter, part_examples, part_scans, scenes
from benchmarks.simulators.part_examples import Shown
from geoscale._types import Floats
from geoscale.alignment.challenge import MODELS, ON_CELLS, settled_on_models
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import with_poses
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.proposals.rivals import with_rivals
from geoscale.alignment.search import search_poses
from geoscale.alignment.verdict.decision import Hypothesis
from geoscale.queries.triangles import Triangles
from geoscale.recognition.on_cells import explain
from geoscale.recognition.proposals import Proposals
from geoscale.recognition.scene import SceneFeatures
from geoscale.registration.steps import paired
from geoscale.surface.transforms import apply, inverted

#: A real scan of one thing keeps what is within this share of the model's diagonal of it.
_CROPPED = 0.04
#: Such a scan is used if it has so many points.
_FEWEST_POINTS = 1200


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
    proposals = Proposals(SceneFeatures.of(gs.describe(scene)), library, scale=scale)
    chooser = explain(proposals, lambda step: None)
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
    errors = [
        _misplacement(model, shown.pose, each.transform) if shown.is_model else np.inf
        for each in found
    ]
    return Example(kind, [kind], [each.measurements for each in found], errors)


def _on_model(
    model: gs.Surface, scan: gs.Surface, truths: list[Floats], rounds: int | None = 1
) -> tuple[list[Hypothesis], list[bool]]:
    """What a search finds, with the rivals of its best pose and where the truth settles.

    The second list says which of them the search met by itself.
    """
    pairing = paired(_described_model(model), scan, None, False)
    ranking = search_poses(pairing, rounds=rounds)
    searched = {each.evidence for each in ranking.hypotheses}
    for side, truth in product(pairing.sides(), truths):
        ranking = with_poses(ranking, side, side.converted(truth)[None])
    found = list(with_rivals(ranking).hypotheses) if ranking.hypotheses else []
    return found, [each.evidence in searched for each in found]


def _duels(found: list[Hypothesis], errors: Callable[[list[Evidence]], list[float]]) -> list[Duel]:
    """Between the poses as they are compared: fitted to the measured points."""
    settled = settled_on_models([each for each in found if each.evidence.pairing.model], ON_CELLS)
    return duels_of(settled, errors([each.evidence for each in settled]), MODELS)


def _registered_part(kind: str, model: gs.Surface, scan: gs.Surface, shown: Shown) -> Example:
    found, searched = _on_model(model, scan, [shown.pose] * shown.is_model)
    example = partial(_of_parts, kind, model, scan, [shown])
    duels = _duels(found, lambda each: example(each).errors) if shown.is_model else []
    return example([each.evidence for each in found])._replace(searched=searched, duels=duels)


_described_model = lru_cache(6)(gs.describe)


def _cropped_part(seed: int) -> Example:
    return _registered_part("parts", *part_examples.single_part(seed, cropped=seed % 11 > 0))


def _all_round(seed: int) -> Example:
    return _registered_part("parts from all round", *part_examples.from_all_round(seed))


def _close_up(seed: int) -> Example:
    model, scan, shown = part_examples.close_up(seed)
    if seed % 5 == 0:
        found = search_poses(paired(_described_model(model), scan, None, True), rounds=1).hypotheses
        searched = [True] * len(found)
    else:
        found, searched = _on_model(model, scan, [shown.pose] * shown.is_model)
    example = _of_one_thing("close-ups", model, shown, [each.evidence for each in found])
    return example._replace(searched=searched)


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


def _real_part(
    kind: str,
    site: str,
    model: gs.Surface,
    scan: gs.Surface,
    truth: Floats | None,
    error: Callable[[Floats], float],
) -> Example:
    """The `error` is wrong from 2, and is asked only if there is a truth."""

    def errors(found: list[Evidence]) -> list[float]:
        return [np.inf if truth is None else _of_three(error(each.transform)) for each in found]

    found, searched = _on_model(model, scan, [] if truth is None else [truth], None)
    evidence = [each.evidence for each in found]
    measurements = [each.measurements for each in evidence]
    duels = [] if truth is None else _duels(found, errors)
    return Example(kind, [site], measurements, errors(evidence), searched, duels)


def _of_three(error: float) -> float:
    """An error that is wrong from 2, as one that is wrong from 3."""
    return error if error <= 1 else 1.5 * error


def _printed(case: part_scans.Printed, model: gs.Surface) -> Example:
    truth = case.truth if model is case.model else None
    return _real_part("printed parts", "printed", model, case.read(), truth, case.error)


_read_frame = lru_cache(1)(known_objects.Frame.read)


def _cut_out(frame: known_objects.Frame, number: int, is_own: bool) -> Example:
    """One thing of a real frame, cut out as a user would, against its own model or another."""
    instance, models = frame.instances[number], known_objects.models_of(frame.folder)
    model, scan, kind = models[instance.name], _read_frame(frame), "cut-out things"
    reach = _CROPPED * part_scans.diagonal(model)
    local = apply(inverted(instance.pose), scan.points)
    kept = np.flatnonzero(np.abs(local - model.points.mean(axis=0)).max(axis=1) < 20 * reach)
    kept = kept[Whole.of(known_objects.described(model)).distances(local[kept], 2 * reach) < reach]
    if len(kept) < _FEWEST_POINTS:
        return Example(kind, [frame.camera], [], [])
    cut = scan.selected(np.isin(np.arange(len(local)), kept))
    cut = cut if number % 2 else gs.Surface.from_points(cut.points, sensor=(0, 0, 0))
    if not is_own:
        # Models of about its size are the ones that could pass for it.
        others = known_objects.models_of(frame.folder.with_name("ycb")).values()
        ranked = sorted(others, key=lambda each: abs(part_scans.diagonal(each) - reach / _CROPPED))
        other = [each for each in ranked if each is not model][number % 4]
        return _real_part("other cut-out things", frame.camera, other, cut, None, np.abs)

    def error(pose: Floats) -> float:
        return frame.errors(instance.name, pose)[number]

    return _real_part(kind, frame.camera, model, cut, instance.pose, error)


def _known_scene(frame: known_objects.Frame) -> Example:
    found, errors = _in_scene(frame.read(), known_objects.library_of(frame.folder)), []
    for each in found:
        name = each.pairing.source.name
        error = _of_three(min(frame.errors(name, each.pose)))
        errors.append(min(error, 2.0) if name in frame.unposed else error)
    return Example("known objects", [frame.camera], [each.measurements for each in found], errors)


def _parts(data: Path) -> Iterator[Task]:
    for family in range(FIRST_SEED, FIRST_SEED + 42):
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
    frames = list(known_objects.frames(data))
    yield from (partial(_known_scene, frame) for frame in frames)
    for frame in frames:
        numbers = range(len(frame.instances))
        yield from (partial(_cut_out, frame, number, True) for number in numbers)
        yield from (partial(_cut_out, frame, number, False) for number in numbers[::2])
    yield from (partial(_table, 12 * FIRST_SEED + seed) for seed in range(36))
    yield from _scenes(data)
    yield from (partial(_table, 24 * FIRST_SEED + seed, True) for seed in range(24))
    yield from (partial(_plain, FIRST_SEED + seed) for seed in range(48))
    yield from _parts(data)
    first = part_examples.PER_MODEL * 2 * FIRST_SEED
    for example in (_all_round, _close_up, _stone_alone):
        yield from (partial(example, first + seed) for seed in range(96))
