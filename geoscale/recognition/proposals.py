"""One search of a scene: its matches at each scale, and the poses that they lead to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geoscale._tables import joined
from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.outline import LEAST_VISIBLE
from geoscale.alignment.hypotheses import verified
from geoscale.alignment.icp.schedules import Schedule, agreement, fit, fit_closely
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import different
from geoscale.alignment.proposals.point_pairs import voted_poses, voting_level
from geoscale.alignment.verdict.decision import Hypothesis
from geoscale.queries.nearest import SamplePoints, all_points
from geoscale.recognition.index import Index, Matches
from geoscale.recognition.library import Library
from geoscale.recognition.model import Model
from geoscale.recognition.scene import SceneFeatures
from geoscale.recognition.tree import Interpretations, interpret
from geoscale.scalespace.space import LEVELS_PER_OCTAVE

#: Of so many poses from descriptors that are tried, one is fitted closely and verified.
_TRIED_PER_FITTED = 9
#: Poses are first tried with short reaches, since clutter lies all around.
_ROUGH = Schedule(7, 600, 1 / np.geomspace(25, 90, 5))
#: A model must be resolved to this level: about 500 of the scene's samples would cover it.
_LEAST_LEVEL = 4
#: The poses of each level by which the models of a large library are ranked.
_RANKING_POSES = 300
#: Point pairs are tried for so many models: those whose descriptors led to the best poses.
_VOTING_MODELS = 12
#: The points that vote, for each area of the scene that is as large as the model's.
_REFERENCES = 150
#: The poses that are tried, for each such area.
_TRIED = 50
#: Those that are verified.
_VERIFIED = 1.5
#: The areas count as so many more...
_MORE_AREAS = 4.0
#: ...and as at most so many.
_MOST_AREAS = 14.0
#: Of more poses than this, all get a first look, and only the best quarter a second.
_MANY = 80
_FIRST_LOOK = _ROUGH._replace(points=200, reaches=_ROUGH.reaches[:3])


class _Tried(NamedTuple):
    score: float
    pairing: Pairing
    pose: Floats


class Proposals:
    def __init__(self, scene: SceneFeatures, library: Library, *, scale: bool) -> None:
        self.scene, self.library, self.scale = scene, library, scale
        self._pairings: dict[tuple[int, int], Pairing] = {}
        self._best_scores = np.zeros(len(library))

    def levels(self) -> list[tuple[float, list[Index]]]:
        """Each σ at which keypoints are taken, coarse to fine, and the indexes to match them in.

        This is the scale constraint: at a known size, only descriptors of one radius are compared.
        """
        space, indexes = self.scene.space, self.library.indexes
        if self.scale:
            return [(space.sigma(level), indexes) for level in range(2, space.finest)]
        fitting = [index for index in indexes if space.spacing < index.table.sigma < space.size / 4]
        return [(index.table.sigma, [index]) for index in fitting]

    def matches(
        self, sigma: float, indexes: list[Index], explained: list[Evidence]
    ) -> list[Matches]:
        """Of the keypoints that are neither background nor explained."""
        level = round(self.scene.space.level_of(sigma))
        width = max(
            Whole.of(self.library.models[model]).width * sigma / index.table.sigma
            for index in indexes
            for model in index.members
        )
        keypoints = self.scene.keypoints(level, sigma, self._searched(level, width, explained))
        return [] if keypoints is None else [index.matches(keypoints, sigma) for index in indexes]

    def pairing(self, model: int, levels: int = 0) -> Pairing:
        """The scene and a model that is enlarged by some levels."""
        factor = 2 ** (levels / LEVELS_PER_OCTAVE) if self.scale else 1.0
        pairing = Pairing(self.library.models[model], self.scene, factor, self.scale, of_model=True)
        return self._pairings.setdefault((model, levels), pairing)

    def from_matches(self, found: Interpretations) -> list[Hypothesis[Evidence]]:
        """Give every pose a short ICP, then fit and verify the best."""
        return _verified(self._tried(found))

    def ranked_models(self) -> list[Model]:
        """By the best pose that their descriptors lead to, with nothing verified."""
        for sigma, indexes in self.levels():
            if matches := self.matches(sigma, indexes, []):
                self._tried(interpret(joined(matches), _RANKING_POSES, scale=self.scale)[0])
        return [self.library.models[each] for each in np.argsort(-self._best_scores, kind="stable")]

    def _tried(self, found: Interpretations) -> list[_Tried]:
        levels = _levels_of(found.poses)
        kinds, labels = np.unique(np.stack([found.models, levels], 1), axis=0, return_inverse=True)
        count, tried = -(-len(found.models) // _TRIED_PER_FITTED), list[_Tried]()
        for label, (model, resizing) in enumerate(kinds.tolist()):
            if is_findable(pairing := self.pairing(model, resizing)):
                own = list(self._roughly_fitted(pairing, found.poses[labels == label], count, []))
                self._best_scores[model] = max(self._best_scores[model], own[0].score)
                tried += [self._at_own_size(model, each) for each in own]
        return sorted(tried, key=lambda each: -each.score)[:count]

    def _at_own_size(self, model: int, tried: _Tried) -> _Tried:
        """A pairing bounds the size, so a pose that has grown or shrunk needs another."""
        pairing = self.pairing(model, int(_levels_of(tried.pose)))
        return tried._replace(pairing=pairing) if is_findable(pairing) else tried

    def voting_models(self) -> list[int]:
        """Those for which point pairs are tried. They need the model's size."""
        order = [] if self.scale else np.argsort(-self._best_scores, kind="stable").tolist()
        return [model for model in order if is_findable(self.pairing(model))][:_VOTING_MODELS]

    def from_point_pairs(self, model: int, explained: list[Evidence]) -> list[Hypothesis[Evidence]]:
        pairing = self.pairing(model)
        level = voting_level(pairing)
        searched = self._searched(level, Whole.of(pairing.source).width, explained)
        areas = self.scene.space.cells(level).samples.areas[searched].sum() / pairing.size**2
        if areas < 2 * LEAST_VISIBLE:
            return []
        areas = min(_MORE_AREAS + areas, _MOST_AREAS)
        poses = voted_poses(pairing, searched, int(_REFERENCES * areas))[: int(_TRIED * areas)]
        return _verified(
            list(self._roughly_fitted(pairing, poses, int(_VERIFIED * areas), explained))
        )

    def _searched(self, level: int, width: float, explained: list[Evidence]) -> Booleans:
        """The cells of a level that are neither background nor explained."""
        cells = all_points(self.scene.space.cells(level).samples)
        return ~Background.of(self.scene).cells(level, width) & unclaimed(explained, cells)

    def _roughly_fitted(
        self, pairing: Pairing, poses: Floats, most: int, explained: list[Evidence]
    ) -> Iterator[_Tried]:
        """The best different poses. Lying on the background or on another object earns nothing."""
        level = min(_ROUGH.level, pairing.fine_level)
        width = Whole.of(pairing.source).width * pairing.scale
        searched = self._searched(pairing.large_level(level), width, explained)

        def ranked(poses: Floats, schedule: Schedule) -> tuple[Floats, Floats]:
            poses = fit(pairing, poses, schedule)
            points = pairing.small.informative_points(level, schedule.points)
            found = pairing.forward(poses, points, level)
            found = found._replace(heights=np.where(searched[found.nearest], found.heights, np.inf))
            scores = agreement(pairing, found, self.scene)
            order = np.argsort(-scores, kind="stable")
            return poses[order], scores[order]

        if len(poses) > _MANY:
            poses = ranked(poses, _FIRST_LOOK)[0][: max(len(poses) // 4, _MANY // 2)]
        poses, scores = ranked(poses, _ROUGH)
        for index in different(pairing, poses, most):
            yield _Tried(scores[index], pairing, poses[index])


def _levels_of(poses: Floats) -> Integers:
    """By how many levels each of some poses enlarges."""
    return np.round(LEVELS_PER_OCTAVE * np.log2(np.linalg.det(poses)) / 3).astype(int)


def _verified(tried: list[_Tried]) -> list[Hypothesis[Evidence]]:
    def measured(each: _Tried) -> Evidence | None:
        return measure(each.pairing, fit_closely(each.pairing, each.pose[None])[0])

    return [verified(each) for each in parallel_map(measured, tried) if each]


def claims(evidence: Evidence, points: SamplePoints) -> Booleans:
    """Which of the scene's points lie on a model."""
    return np.abs(evidence.pairing.on_model(evidence.pose, points).heights) < evidence.outline.reach


def unclaimed(explained: list[Evidence], points: SamplePoints) -> Booleans:
    free = np.ones(len(points.points), bool)
    for evidence in explained:
        free &= ~claims(evidence, points)
    return free


def is_findable(pairing: Pairing) -> bool:
    """Whether a model is neither too large for a scene nor too small for its samples."""
    return pairing.resolved_level >= _LEAST_LEVEL and pairing.area_ratio >= LEAST_VISIBLE
