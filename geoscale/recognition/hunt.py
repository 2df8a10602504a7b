"""One search of a scene: its matches at each scale, and the poses that they lead to."""

from collections.abc import Iterator

import numpy as np

from geoscale._compiled import parallel_map
from geoscale._types import Floats
from geoscale.matching.hypotheses import agreement, fit_closely, settled
from geoscale.matching.pairing import Pairing
from geoscale.matching.skin import all_probes
from geoscale.recognition.choice import Choice
from geoscale.recognition.index import Matches, Shelf
from geoscale.recognition.library import Library
from geoscale.recognition.scene import Scene
from geoscale.recognition.sighting import LEAST_VISIBLE, Sighting, sight
from geoscale.recognition.tree import Interpretations
from geoscale.scalespace.space import LEVELS_PER_OCTAVE

#: Of so many poses that are tried, one is fitted closely and weighed.
_TRIED_PER_FITTED = 9
#: Poses are first tried on the model's cells of this rung, with this many probes.
_ROUGH_RUNG, _ROUGH_PROBES = 7, 600
#: ICP's reaches, in the model's size. They are short, since clutter lies all around.
_ROUGH_REACHES = 1 / np.geomspace(25, 90, 5)
#: Rough poses closer than this, in the model's size, settle into the same one.
_SAME_BASIN = 0.05
#: A model must be resolved to this rung: about 500 of the scene's samples would cover it.
_LEAST_RUNG = 4


class Hunt:
    def __init__(self, scene: Scene, library: Library, *, scale: bool) -> None:
        self.scene, self.library, self.scale = scene, library, scale
        self._pairings: dict[tuple[int, int], Pairing] = {}

    def levels(self) -> list[tuple[float, list[Shelf]]]:
        """The σ at which keys are taken, coarse to fine, and the shelves that each is matched with.

        This is the scale constraint: at a known size, only discs of one radius are compared.
        """
        space, shelves = self.scene.space, self.library.shelves
        if self.scale:
            return [(space.sigma(rung), shelves) for rung in range(2, space.finest)]
        fitting = [shelf for shelf in shelves if space.spacing < shelf.filed.sigma < space.size / 4]
        return [(shelf.filed.sigma, [shelf]) for shelf in fitting]

    def matches(self, sigma: float, shelves: list[Shelf], choice: Choice) -> list[Matches]:
        """Of the keys that are neither background nor explained."""
        rung = round(self.scene.space.rung_of(sigma))
        cells = all_probes(self.scene.space.cells(rung).samples)
        width = max(
            self.library.models[model].width * sigma / shelf.filed.sigma
            for shelf in shelves
            for model in shelf.members
        )
        searched = ~self.scene.background(cells, width) & choice.unexplained(cells)
        keys = self.scene.keys(rung, sigma, searched)
        return [] if keys is None else [shelf.matches(keys, sigma) for shelf in shelves]

    def pairing(self, model: int, levels: int = 0) -> Pairing:
        """The scene and a model that is enlarged by some levels."""
        guess = 2 ** (levels / LEVELS_PER_OCTAVE) if self.scale else None
        pairing = Pairing(self.library.models[model], self.scene, guess, of_model=True)
        return self._pairings.setdefault((model, levels), pairing)

    def sightings(self, found: Interpretations) -> list[Sighting]:
        """Give every pose a short ICP, then fit and weigh the best."""

        def weighed(tried: tuple[float, int, Pairing, Floats]) -> Sighting | None:
            _, model, pairing, pose = tried
            fitted = fit_closely(pairing, pose[None])[0]
            return sight(self.library.models[model], self.scene, pairing, fitted)

        count = -(-len(found.models) // _TRIED_PER_FITTED)
        best = sorted(self._roughly_fitted(found, count), key=lambda tried: -tried[0])[:count]
        return list(filter(None, parallel_map(weighed, best)))

    def _roughly_fitted(
        self, found: Interpretations, most: int
    ) -> Iterator[tuple[float, int, Pairing, Floats]]:
        levels = np.round(LEVELS_PER_OCTAVE * np.log2(np.linalg.det(found.poses)) / 3).astype(int)
        kinds, labels = np.unique(np.stack([found.models, levels], 1), axis=0, return_inverse=True)
        for label, (model, level) in enumerate(kinds.tolist()):
            if not is_findable(pairing := self.pairing(model, level)):
                continue
            rung = min(_ROUGH_RUNG, pairing.fine_rung)
            reaches = np.maximum(_ROUGH_REACHES * pairing.size, pairing.spacing(pairing.fine_rung))
            poses = settled(pairing, found.poses[labels == label], rung, _ROUGH_PROBES, reaches)
            scores = agreement(pairing, poses, rung, _ROUGH_PROBES)
            order = np.argsort(-scores, kind="stable")
            for index in order[pairing.distinct(poses[order], _SAME_BASIN * pairing.size, most)]:
                yield scores[index], model, pairing, poses[index]


def is_findable(pairing: Pairing) -> bool:
    """Whether a model is neither too large for a scene nor too small for its samples."""
    return pairing.resolved_rung >= _LEAST_RUNG and pairing.area_ratio >= LEAST_VISIBLE
