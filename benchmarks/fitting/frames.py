"""Examples of known models in the frames of depth cameras, with and without their photographs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

import geoscale as gs
from benchmarks.fitting.example import FIRST_SEED, Example, Task
from benchmarks.recognition import known_objects
from benchmarks.simulators import clutter, frames, part_examples, part_scans, scenes
from benchmarks.simulators.scenes import Instance, Scene
from geoscale._types import Floats
from geoscale.alignment.challenge_in_frame import verified_in
from geoscale.alignment.evidence.image.sighting import Sighting
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.models.whole import Whole
from geoscale.queries.pinhole import camera_of
from geoscale.recognition.model import Model
from geoscale.recognition.shortlist import Tried, shortlist, tried_poses
from geoscale.surface.transforms import apply, inverted

#: The error, in tolerances, of a pose that is nowhere near a true one.
_WRONG = 9.0
#: That of a pose that is left out, as it may be right.
_UNSURE = 2.0
#: Of a followed sequence, one frame in so many is an example.
_FOLLOWED = 6


def _prepared(models: dict[str, gs.Surface]) -> dict[str, Whole]:
    """A frame's search needs no index of descriptors, and so no whole library."""
    return {name: Whole.of(Model.of(name, each, 1.0)) for name, each in models.items()}


@lru_cache(3)
def _known_models(folder: Path) -> dict[str, Whole]:
    return _prepared(known_objects.models_of(folder))


def _error(model: Whole, pose: Floats, instances: list[Instance]) -> float:
    """As in `known_objects`, but stretched so that it is wrong from 3, as in all examples."""
    size, points = part_scans.diagonal(model.surface), model.features.original_points(150).points
    errors = [_WRONG]
    for each in instances:
        between = inverted(each.pose) @ pose
        is_near = np.linalg.norm(apply(between, model.centre) - model.centre) < size / 4
        if each.name == model.features.name and is_near:
            gaps = model.distances(apply(between, points), size / 5)
            errors.append(float(np.quantile(gaps, 0.95) / 0.05 / size))
    return min(errors) if min(errors) <= 1 else 1.5 * min(errors)


def _sightings(frame: DepthFrame, tried: list[Tried]) -> list[Sighting]:
    return [
        one.evidence for each in tried for one in verified_in(each.model, frame, each.pose[None])
    ]


def _example(
    kind: str, site: str, scene: Scene, models: dict[str, Whole], unposed: set[str] = frozenset()
) -> Example:
    """What one round of a search draws, and where the true poses settle."""
    scan = scene.surface
    if (camera := camera_of(scan)) is None:
        return Example(kind, [site], [], [])
    frame = DepthFrame(scan, camera, min(each.width for each in models.values()))
    taken = np.zeros(frame.shape, bool)
    tried = shortlist(tried_poses(list(models.values()), frame, taken))
    true = [each for each in scene.instances if each.name in models]
    found = _sightings(frame, tried)
    searched = [True] * len(found)
    found += _sightings(
        frame, [Tried(0, models[each.name], frame.camera_from_scan @ each.pose) for each in true]
    )
    errors = []
    for each in found:
        error = _error(each.model, inverted(frame.camera_from_scan) @ each.pose, true)
        errors.append(min(error, _UNSURE) if each.model.features.name in unposed else error)
    searched += [False] * (len(found) - len(searched))
    return Example(kind, [site], [each.measurements for each in found], errors, searched)


def _known(frame: known_objects.Frame, with_photo: bool) -> Example:
    scene = Scene(frame.read(with_photo), frame.instances)
    return _example("real frames", frame.camera, scene, _known_models(frame.folder), frame.unposed)


def _without_its_models(frame: known_objects.Frame, with_photo: bool) -> Example:
    """Another set's models, none of which is there."""
    other = frame.folder.with_name("lm" if frame.folder.name == "ycb" else "ycb")
    models = dict(islice(_known_models(other).items(), 0, None, 1 + (other.name == "ycb")))
    return _example("other real frames", frame.camera, Scene(frame.read(with_photo), []), models)


def _real(data: Path) -> Iterator[Task]:
    firsts = list(known_objects.frames(data))
    later = known_objects.sequence(data)[_FOLLOWED::_FOLLOWED]
    for frame in (*firsts, *later):
        yield from (partial(_known, frame, with_photo) for with_photo in (True, False))
    yield from (partial(_without_its_models, each, k % 3 > 0) for k, each in enumerate(firsts))
    household = partial(_known_models, data / "range/known_objects/lm")
    for scene in scenes.bop_scenes(data / "range/bop_lmo"):
        for own in (scene, replace(scene, surface=replace(scene.surface, colors=None))):
            yield lambda s=own: _example("real frames", "lmo", s, household())
    for site, scene in islice(scenes.without_models(data), 0, None, 2):
        yield lambda n=site, s=scene: _example("other real frames", n, s, household())


@lru_cache(1)
def _made(
    models: Callable[[int], dict[str, gs.Surface]], seed: int
) -> tuple[dict[str, gs.Surface], dict[str, Whole]]:
    surfaces = models(seed)
    return surfaces, _prepared(surfaces)


def _heap(seed: int) -> Example:
    surfaces, models = _made(frames.heap_models, seed // 12)
    return _example("virtual frames", "heaps", frames.heap(seed, surfaces), models)


def _table(seed: int) -> Example:
    surfaces, models = _made(clutter.table_models, seed // 12)
    scene = clutter.cluttered_table(seed, surfaces, False, seed % 3 == 0)
    return _example("virtual frames", "virtual tables", scene, models)


def _plain(seed: int) -> Example:
    scene, models = clutter.plain_shape(seed)
    return _example("plain frames", "plain shapes", scene, _prepared(models))


@lru_cache(1)
def _prepared_part(model: gs.Surface) -> dict[str, Whole]:
    return _prepared({"part": model})


def _of_parts(kind: str, made: Callable[[], tuple]) -> Example:
    model, scan, shown = made()
    shown = shown if isinstance(shown, list) else [shown]
    scene = Scene(scan, [Instance("part", each.pose) for each in shown if each.is_model])
    return _example(kind, kind, scene, _prepared_part(model))


def _virtual() -> Iterator[Task]:
    yield from (partial(_heap, 12 * FIRST_SEED + seed) for seed in range(36))
    yield from (partial(_table, 12 * FIRST_SEED + seed) for seed in range(36))
    yield from (partial(_plain, FIRST_SEED + seed) for seed in range(60))
    for seed in range(2 * FIRST_SEED, 2 * FIRST_SEED + 40):
        yield partial(_of_parts, "framed bins", partial(part_examples.mixed_bin, seed))
    first = part_examples.PER_MODEL * 2 * FIRST_SEED
    for seed in range(first, first + 48):
        yield partial(_of_parts, "framed stones", partial(part_examples.stone_alone, seed))


def tasks(data: Path) -> Iterator[Task]:
    yield from _real(data)
    yield from _virtual()
