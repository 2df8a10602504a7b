"""Which known objects are in a scene."""

from collections import Counter
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import cast

import numpy as np

from geoscale._tables import joined, rows_of
from geoscale._threads import serial_blas
from geoscale._types import AnyPath, Progress
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.outline import samples_around
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.equal_poses import undecided_symmetry
from geoscale.alignment.models.symmetry import no_symmetry
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.verdict.decision import Hypothesis, Ranking, decide
from geoscale.features.described import Matchable, describe
from geoscale.features.preview import preview
from geoscale.io.conversion import SurfaceLike
from geoscale.queries.nearest import SamplePoints
from geoscale.recognition.choice import Choice, Chooser, claims, unclaimed
from geoscale.recognition.index import Matches
from geoscale.recognition.library import Library
from geoscale.recognition.model import Model
from geoscale.recognition.proposals import Proposals, is_findable
from geoscale.recognition.result import Detection, Recognition
from geoscale.recognition.scene import Scene
from geoscale.recognition.tree import interpret
from geoscale.surface.transforms import scale_of

#: A round tries one pose for so many matches, within these limits.
_MATCHES_PER_POSE, _FEWEST_TRIED, _MOST_TRIED = 80, 90, 400
_MOST_CANDIDATES = 5


@serial_blas()
def recognize(
    scene: Matchable,
    library: Library | Mapping[str, SurfaceLike] | AnyPath,
    *,
    scale: bool = False,
    progress: Progress = lambda step: None,
) -> Recognition:
    """Find every copy of a library's models in a scene.

    Parameters
    ----------
    scene : SurfaceLike
        Uncropped. Knowing its sensor helps, since empty space refutes wrong poses.
    library : Library, the path of a saved one, or {name: model}
    scale : bool
        Find each copy's size too, whatever the units.
    progress : callable, optional

    Returns
    -------
    Recognition
        A list of trusted detections, best first. If it is empty, `reason` says why.

    Examples
    --------
    >>> import geoscale as gs
    >>> models = {"cobble": "data_samples/clutter/models/cobble.ply"}
    >>> (found,) = gs.recognize("data_samples/clutter/scene.ply", models)
    >>> found.name, found.transform.shape  # scene from model, in the scene's units
    ('cobble', (4, 4))
    """
    if not isinstance(library, Library):
        is_path = isinstance(library, str | PathLike)
        library = Library.load(library) if is_path else Library(library, progress=progress)  # type: ignore[arg-type]
    progress("describing the scene")
    features = describe(scene)
    proposals = Proposals(Scene.of(features), library, scale=scale)
    chooser = explain(proposals, progress)
    if not (features.sided or chooser.choice.explained):
        turned = Proposals(Scene.of(features.inside_out), library, scale=scale)
        if (other := explain(turned, progress)).choice.explained:
            proposals, chooser = turned, other
    scene, choice = proposals.scene, chooser.choice
    unchosen = _unchosen(chooser)
    found = Recognition(
        _detections(scene, choice.chosen, exclusive=True),
        _doubts(proposals, choice),
        _detections(scene, unchosen, exclusive=False),
    )
    found._scene = preview(scene)
    found._models = {each.name: library[each.name] for each in found}
    found.missing = [name for name in library if name not in found._models]
    return found


def explain(proposals: Proposals, progress: Progress) -> Chooser:
    chooser = Chooser()
    _match_descriptors(proposals, chooser, progress)
    _match_point_pairs(proposals, chooser, progress)
    return chooser


def _match_descriptors(proposals: Proposals, chooser: Chooser, progress: Progress) -> None:
    """At each level from coarse to fine, try the best sets of matches until none adds a thing."""
    pool = list[Matches]()
    for number, (sigma, indexes) in enumerate(levels := proposals.levels(), 1):
        progress(f"matching, level {number} of {len(levels)}")
        pool += proposals.matches(sigma, indexes, chooser.choice.explained)
        known = -1
        while pool and known < (known := len(chooser.choice.explained)):
            matches = joined(pool)
            keypoints = SamplePoints(matches.points, matches.normals, matches.models)
            free = unclaimed(chooser.choice.explained, keypoints)
            if not free.any():
                break
            matches = rows_of(matches, free)
            count = min(max(len(matches.models) // _MATCHES_PER_POSE, _FEWEST_TRIED), _MOST_TRIED)
            found, taken = interpret(matches, count, scale=proposals.scale)
            pool = [rows_of(matches, ~taken)]
            chooser.add(proposals.from_matches(found))


def _match_point_pairs(proposals: Proposals, chooser: Chooser, progress: Progress) -> None:
    """Try each likely model on what is left, and again for as long as it gains copies.

    Plain parts resemble each other, so a model is at first tried on the other models' copies too.
    """
    models, is_first = proposals.voting_models(), True
    while models:
        before, found = _copies(chooser.choice), list[Hypothesis[Evidence]]()
        for model in models:
            own = proposals.library.models[model]
            progress(f"matching the point pairs of {own.name}")
            explained = [
                each
                for each in chooser.choice.explained
                if not (is_first and each.outline.is_plain and each.pairing.source is not own)
            ]
            found += proposals.from_point_pairs(model, explained)
        chooser.add(found)
        gained, is_first = _copies(chooser.choice) - before, False
        models = [model for model in models if proposals.library.models[model].name in gained]


def _copies(choice: Choice) -> Counter[str]:
    return Counter(_model_of(each).name for each in choice.explained)


def _model_of(evidence: Evidence) -> Model:
    return cast(Model, evidence.pairing.source)


def _unchosen(chooser: Chooser) -> list[Ranking[Evidence]]:
    """The best accounts of other things than those that were found."""
    choice = chooser.choice
    rankings = [*choice.doubtful, *choice.weak]
    if not rankings and not choice.chosen:
        best = sorted(chooser.hypotheses, key=lambda each: -each.log_odds)
        rankings = [decide([each]) for each in best[:1]]
    return rankings[:_MOST_CANDIDATES]


def _detections(
    scene: Scene, rankings: list[Ranking[Evidence]], *, exclusive: bool
) -> Iterator[Detection]:
    """If they are `exclusive`, a point goes to the first one that claims it."""
    surface, samples = scene.surface, scene.space.original.samples
    free = samples.areas > 0
    for ranking in rankings:
        evidence, model = ranking.best.evidence, _model_of(ranking.best.evidence)
        is_free = len(evidence.shape.free_motions()) > 0
        fit, whole = fit_points(evidence.pairing, evidence.pose, is_free=is_free), Whole.of(model)
        around = samples_around(whole, scene, samples, fit.pose)
        background = Background.of(scene).holds(around, whole.width * scale_of(fit.pose))
        claimed = np.zeros(len(free), bool)
        claimed[around.indices] = free[around.indices] & claims(evidence, around) & ~background
        if exclusive:
            free &= ~claimed
        explained, transform = claimed[surface.nearest_samples], fit.pose @ model.resizing
        yield Detection(
            model.name,
            transform,
            scale_of(transform) if evidence.pairing.scales else model.factor,
            ranking.best.support,
            min(evidence.outline.visible, 1.0),
            float(np.sqrt(np.mean(fit.heights**2))) if len(fit.heights) else evidence.rmse,
            surface.points[explained],
            surface.indices[explained],
            np.nan if scene.viewpoint is None else evidence.outline.silhouette.hidden,
            ranking.confidence,
            undecided_symmetry(evidence).resized(1 / model.factor) if exclusive else no_symmetry(),
        )


def _doubts(proposals: Proposals, choice: Choice) -> Iterator[str]:
    for ranking in choice.doubtful:
        best = ranking.best.evidence
        place = "({:.4g}, {:.4g}, {:.4g})".format(*best.outline.claimed.points.mean(axis=0))
        own = other = _model_of(best)
        if ranking.decoy:
            yield f"mirror image: at {place}, {own.name} fits only if it is mirrored"
            continue
        if not ranking.best.is_free and len(ranking.hypotheses) > 1:
            other = _model_of(ranking.hypotheses[1 + ranking.confidences[1:].argmax()].evidence)
        rival = "itself in another pose" if other is own else other.name
        yield f"ambiguous: at {place}, {own.name} fits no better than {rival}"
    names = [] if proposals.scale else list(proposals.library)
    unfit = [model for model in range(len(names)) if not is_findable(proposals.pairing(model))]
    if unfit:
        first_name, ratio = names[unfit[0]], proposals.pairing(unfit[0]).area_ratio ** -0.5
        yield (
            f"{first_name}{f' and {len(unfit) - 1} more' * (len(unfit) > 1)} cannot be found at "
            f"{ratio:.3g} times the size of the scene with this many points; "
            "if the units differ, give the library factors (--factor), or use scale=True (--scale)"
        )
