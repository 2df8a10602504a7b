"""The search of a depth camera's frame in its image, and the following of a sequence."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import cast

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats, Integers, Progress
from geoscale.alignment.challenge_in_frame import IN_FRAME, verified_in
from geoscale.alignment.evidence.image.outline import values_at
from geoscale.alignment.evidence.image.sighting import Sighting
from geoscale.alignment.evidence.outline import LEAST_VISIBLE
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.models.equal_poses import symmetry_under
from geoscale.alignment.models.symmetry import no_symmetry
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.verdict.decision import CONCEIVABLE, Ranking
from geoscale.features.preview import preview_of, previewed
from geoscale.queries.camera import Camera
from geoscale.recognition.choice import Chooser
from geoscale.recognition.doubts import doubts_of
from geoscale.recognition.following import follow, tracks_after
from geoscale.recognition.library import Library
from geoscale.recognition.model import Model
from geoscale.recognition.result import Detection, Recognition, Tracks
from geoscale.recognition.shortlist import Tried, likeliest_models, shortlist, tried_poses
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, inverted

#: In a sequence the whole library is sought once in so many frames, for things that have come in.
_RENEWED = 30
#: A model whose holes span this share of its area is a partial scan, with no outline of its own.
_PARTIAL = 0.25
#: A precise scanner's planes are flat to this share of the models' width. The best of 31 frames
#: from depth cameras has twice that.
_FLAT = 0.0008
#: A detection is of another thing if this share of its points are no other's.
_NEW = 0.7
#: A model cannot be found unless it is so many pixels across, where the scene is nearest.
_FEWEST_PIXELS = 12
#: A pose is not drawn if this share of the model falls on pixels that are explained.
_EXPLAINED = 0.8
#: A model claims the points within this many times its median gap...
_PER_GAP = 6.0
#: ...or within this share of its width.
_LEAST_REACH = 0.004


def recognize_in_frame(
    scan: Surface,
    camera: Camera,
    library: Library,
    previous: Recognition | None,
    on_cells: Callable[[], Recognition],
    progress: Progress,
) -> Recognition:
    """`on_cells` searches the scan's cells, which show more than a precise scanner's image does."""
    frame = DepthFrame(scan, camera, min(Whole.of(each).width for each in library.models))
    unfit = _unfit(frame, library)
    closed = [each for each in library.models if Whole.of(each).opening < _PARTIAL]
    models = {each.name: each for each in closed if each.name not in unfit}
    tracks = Tracks() if previous is None else previous._tracks
    chooser = Chooser(IN_FRAME, _shared, _model_of)
    follow(frame, models, tracks.followed, chooser)

    is_whole = not tracks.expected or tracks.age + 1 >= _RENEWED
    lost = Counter(tracks.expected) - Counter(each.name for each in chooser.copies().elements())
    sought = [each for each in models.values() if is_whole or each.name in lost]
    _search(frame, likeliest_models(frame, library, sought), chooser, progress)
    found = _result(frame, chooser, unfit)
    if len(closed) < len(library) or (sought and _is_precise(frame, sought, chooser)):
        found = _joined(on_cells(), found)

    expected = Counter(each.name for each in found) | Counter(() if is_whole else tracks.expected)
    followed = tracks_after(frame, models, found, tracks.followed)
    found._tracks = Tracks(followed, tuple(expected.elements()), 0 if is_whole else tracks.age + 1)
    return found


def _is_precise(frame: DepthFrame, models: list[Model], chooser: Chooser[Sighting]) -> bool:
    """Whether its largest plane or its best pose fits closely, or it has no plane to tell by."""
    width = float(np.median([Whole.of(each).width for each in models]))
    support = max(frame.supports(0.0), key=lambda each: len(each.pixels), default=None)
    best = max(chooser.hypotheses, key=lambda each: each.log_odds, default=None)
    if best is not None and best.log_odds > CONCEIVABLE and best.evidence.is_sharp:
        return True
    return support is None or support.width < width or support.gap < _FLAT * width


def _joined(first: Recognition, second: Recognition) -> Recognition:
    """With the second's detections of things that the first neither found nor doubts."""
    doubted = [each for each in first.candidates if each.score >= 1]
    taken = np.concatenate([np.empty(0, int), *(each.indices for each in (*first, *doubted))])
    for each in second:
        if (is_new := ~np.isin(each.indices, taken)).mean() > _NEW:
            first.append(replace(each, points=each.points[is_new], indices=each.indices[is_new]))
    first.sort(key=lambda each: -each.score)
    claimed = np.concatenate([np.empty(0, int), *(each.indices for each in first)])
    first.candidates = [
        each for each in first.candidates if np.isin(each.indices, claimed).mean() < _NEW
    ]
    return first


def _result(frame: DepthFrame, chooser: Chooser[Sighting], unfit: dict[str, float]) -> Recognition:
    def place_of(sighting: Sighting) -> Floats:
        return apply(inverted(frame.camera_from_scan), sighting.overlay.centre)

    found = Recognition(
        _detections(frame, chooser.choice.chosen, exclusive=True),
        doubts_of(chooser, place_of, frame.scan.unit, unfit, lambda each: each.pose),
        _detections(frame, chooser.unchosen(), exclusive=False),
    )
    found._scene = _preview(frame)
    return found


def _preview(frame: DepthFrame) -> Surface:
    kept = previewed(len(frame.points))
    normals = values_at(frame.image(np.inf).normals, frame.places[kept]).astype(float)
    noise = frame.error(frame.typical_depth)
    turned = normals @ frame.camera_from_scan[:3, :3]
    return preview_of(frame.scan, frame.scan.points[kept], turned, noise)


def _search(
    frame: DepthFrame, models: list[Model], chooser: Chooser[Sighting], progress: Progress
) -> None:
    """Try some models on what is not explained, and again those that gain copies."""
    while models:
        progress(f"seeking {len(models)} {'model' if len(models) == 1 else 'models'}")
        before, taken = chooser.copies(), _taken(frame, chooser.choice.explained)
        tried = tried_poses(list(map(Whole.of, models)), frame, taken)
        tried = shortlist([each for each in tried if not _is_taken(frame, each, taken)])
        found = parallel_map(lambda each: verified_in(each.model, frame, each.pose[None]), tried)
        chooser.add([each for own in found for each in own])
        copies = chooser.copies()
        # Where there is one copy of each thing, the first round has seen all that there is.
        models = [each for each in models if copies[each] > max(before[each], 1)]


def _taken(frame: DepthFrame, explained: list[Sighting]) -> Booleans:
    taken = np.zeros(frame.shape, bool)
    for each in explained:
        for step in product(range(each.overlay.drawing.stride), repeat=2):
            taken[*np.minimum(each.pixels + step, np.subtract(frame.shape, 1)).T] = True
    return taken


def _is_taken(frame: DepthFrame, tried: Tried, taken: Booleans) -> bool:
    """Whether a pose would only explain again what is explained."""
    points = apply(tried.pose, tried.model.features.original_points(40).points)
    return bool(values_at(taken, frame.places_of(points)).mean() > _EXPLAINED)


def _unfit(frame: DepthFrame, library: Library) -> dict[str, float]:
    """The models that are too large for the view or too small for its pixels, with their sizes."""
    depths = frame.points[:: 1 + len(frame.points) // 2000, 2]
    size = float(np.sqrt(len(frame.points) * np.mean(depths**2))) / frame.focal / frame.stride
    least = _FEWEST_PIXELS * np.quantile(depths, 0.02) / frame.focal
    return {
        model.name: model.space.size / size
        for model in library.models
        if Whole.of(model).width < least or LEAST_VISIBLE * model.space.size**2 > 2 * size**2
    }


def _model_of(sighting: Sighting) -> Model:
    return cast(Model, sighting.model.features)


def _shared(first: Sighting, second: Sighting) -> float:
    ours, theirs = first.overlay, second.overlay
    if np.linalg.norm(ours.centre - theirs.centre) > ours.width + theirs.width:
        return 0.0
    return float(max(first.claims(second.pixels).mean(), second.claims(first.pixels).mean()))


def _detections(
    frame: DepthFrame, rankings: list[Ranking[Sighting]], *, exclusive: bool
) -> Iterator[Detection]:
    """If they are `exclusive`, a point goes to the first one that claims it."""
    is_free = np.ones(len(frame.points), bool)
    for ranking in rankings:
        sighting = ranking.best.evidence
        model, (indices, heights) = _model_of(sighting), _claimed(sighting)
        rmse, indices = float(np.sqrt(np.mean(heights**2))), indices[is_free[indices]]
        is_free[indices] = not exclusive
        symmetry = no_symmetry()
        if exclusive:
            residuals = sighting.residuals if sighting.is_sharp else None
            symmetry = symmetry_under(sighting.model, sighting.pose, residuals)
        yield Detection(
            model.name,
            inverted(frame.camera_from_scan) @ sighting.pose @ model.resizing,
            model.factor,
            ranking.best.support,
            min(sighting.overlay.area / model.space.size**2, 1.0),
            rmse,
            frame.scan.points[indices],
            frame.scan.indices[indices],
            sighting.overlay.hidden,
            ranking.confidence,
            symmetry.resized(1 / model.factor),
        )


def _claimed(sighting: Sighting) -> tuple[Integers, Floats]:
    """The scan's points on a model, and their heights over the drawing of it."""
    frame, overlay, drawing = sighting.frame, sighting.overlay, sighting.overlay.drawing
    indices = frame.points_in(*drawing.corners, overlay.width)
    i, j = np.rint((frame.places[indices] - drawing.corners[0]) / drawing.stride).astype(int).T
    indices, i, j = (each[overlay.on[i, j]] for each in (indices, i, j))
    fx, fy, cx, cy = drawing.intrinsics
    rays = np.column_stack([(j - cx) / fx, (i - cy) / fy, np.ones(len(i))])
    offsets = frame.points[indices] - rays * drawing.buffer.depths[i, j, None]
    heights = np.vecdot(offsets, drawing.buffer.normals[i, j])
    reach = max(_PER_GAP * np.median(np.abs(heights)), _LEAST_REACH * overlay.width)
    return indices[np.abs(heights) <= reach], heights[np.abs(heights) <= reach]
