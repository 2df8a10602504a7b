"""The search of any scan, among the cells of its scale-space."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from geoscale._tables import joined, rows_of
from geoscale._types import Progress
from geoscale.alignment.challenge import ON_CELLS
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.outline import samples_around
from geoscale.alignment.icp.refinement import fit_points
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.equal_poses import undecided_symmetry
from geoscale.alignment.models.symmetry import no_symmetry
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.verdict.decision import Hypothesis, Ranking
from geoscale.features.described import Features
from geoscale.features.preview import preview
from geoscale.queries.nearest import SamplePoints
from geoscale.recognition.choice import Chooser
from geoscale.recognition.doubts import doubts_of
from geoscale.recognition.index import Matches
from geoscale.recognition.library import Library
from geoscale.recognition.model import Model
from geoscale.recognition.proposals import Proposals, claims, is_findable, unclaimed
from geoscale.recognition.result import Detection, Recognition
from geoscale.recognition.scene import SceneFeatures
from geoscale.recognition.tree import interpret
from geoscale.surface.transforms import scale_of

#: A round tries one pose for so many matches...
_MATCHES_PER_POSE = 80
#: ...but no fewer than these...
_FEWEST_TRIED = 90
#: ...and no more than these.
_MOST_TRIED = 400


def recognize_on_cells(
    features: Features, library: Library, scale: bool, progress: Progress
) -> Recognition:
    proposals = Proposals(SceneFeatures.of(features), library, scale=scale)
    chooser = explain(proposals, progress)
    if not (features.sided or chooser.choice.explained):
        turned = Proposals(SceneFeatures.of(features.inside_out), library, scale=scale)
        if (other := explain(turned, progress)).choice.explained:
            proposals, chooser = turned, other
    scene, models = proposals.scene, [] if scale else list(enumerate(library.models))
    pairings = {model.name: proposals.pairing(number) for number, model in models}
    unfit = {
        name: each.area_ratio**-0.5 for name, each in pairings.items() if not is_findable(each)
    }
    found = Recognition(
        _detections(scene, chooser.choice.chosen, exclusive=True),
        doubts_of(
            chooser,
            lambda each: each.outline.claimed.points.mean(axis=0),
            scene.surface.unit,
            unfit,
            lambda each: each.pose,
        ),
        _detections(scene, chooser.unchosen(), exclusive=False),
    )
    found._scene = preview(scene)
    return found


def explain(proposals: Proposals, progress: Progress) -> Chooser[Evidence]:
    chooser = Chooser(ON_CELLS, _shared, _model_of)
    _match_descriptors(proposals, chooser, progress)
    _match_point_pairs(proposals, chooser, progress)
    return chooser


def _match_descriptors(
    proposals: Proposals, chooser: Chooser[Evidence], progress: Progress
) -> None:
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


def _match_point_pairs(
    proposals: Proposals, chooser: Chooser[Evidence], progress: Progress
) -> None:
    """Try each likely model on what is left, and again for as long as it gains copies.

    Plain parts resemble each other, so a model is at first tried on the other models' copies too.
    """
    models, is_first = proposals.voting_models(), True
    while models:
        before, found = chooser.copies(), list[Hypothesis[Evidence]]()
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
        gained, is_first = chooser.copies() - before, False
        models = [model for model in models if proposals.library.models[model] in gained]


def _model_of(evidence: Evidence) -> Model:
    return cast(Model, evidence.pairing.source)


def _shared(first: Evidence, second: Evidence) -> float:
    ours, theirs = first.outline.claimed, second.outline.claimed
    low = np.maximum(ours.points.min(axis=0), theirs.points.min(axis=0))
    if (low > np.minimum(ours.points.max(axis=0), theirs.points.max(axis=0))).any():
        return 0.0
    return float(max(claims(first, theirs).mean(), claims(second, ours).mean()))


def _detections(
    scene: SceneFeatures, rankings: list[Ranking[Evidence]], *, exclusive: bool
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
