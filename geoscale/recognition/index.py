"""The discs of all of a library's models, filed so that a search looks at few of them.

Discs of one radius share a shelf. There, some serve as words, and each disc is filed under the word
that it is most like at its best turn. A key is compared with the words, and then with the discs of
the best few. Both steps use only the bins that the key has, so occlusion does not misfile it.
"""

from typing import NamedTuple

import numpy as np

from geoscale._tables import joined, rows_of
from geoscale._types import Floats, Integers
from geoscale.matching.discs import RADIUS, Discs, disc_poses, sample_discs
from geoscale.matching.search import Spectra, search_runs, spectra_of
from geoscale.scalespace.space import LEVELS_PER_OCTAVE, ScaleSpace

#: The σ of one shelf over that of the next, in rungs.
_STEP = 2
#: A model is described at each shelf whose σ lies between these rungs of its own: a disc then holds
#: from a tenth to a hundredth of its area.
_COARSEST, _FINEST = 3.7, 9.7
_DISCS_PER_WORD, _MOST_WORDS = 48, 1024
#: A word with more discs than this many times the usual is of planes or spheres, and says little.
_CROWDED = 8
_WORDS_SEARCHED, _PLACES = 6, 3


class Filed(NamedTuple):
    """What is kept of a shelf: its discs, sorted by word."""

    sigma: float
    discs: Discs
    models: Integers  #: (n,) whose each disc is
    words: Integers  #: (k,) the discs that serve as words
    runs: Integers  #: (k, 2) where each word's discs start and stop


class Matches(NamedTuple):
    """Discs of models laid on keys of a scene. Each is a whole pose."""

    models: Integers  #: (n,)
    poses: Floats  #: (n, 4, 4), scene from model
    model_points: Floats  #: (n, 3)
    points: Floats  #: (n, 3), the keys
    normals: Floats  #: (n, 3)
    radii: Floats  #: (n,) of the keys
    scores: Floats  #: (n,)


class Shelf:
    def __init__(self, filed: Filed) -> None:
        self.filed, self.members = filed, np.unique(filed.models)
        self._spectra = _spectra(filed.discs)
        self._words = _spectra(rows_of(filed.discs, filed.words))

    def matches(self, keys: Spectra, sigma: float) -> Matches:
        """The best few discs for each of a scene's keys, which were taken at `sigma`."""
        (_, discs, models, _, runs), scale = self.filed, sigma / self.filed.sigma
        words = _likest(keys, self._words, _WORDS_SEARCHED)
        places, turns, scores = search_runs(keys, self._spectra, runs[words], each=_PLACES)
        found = np.flatnonzero(scores)
        place, key = places.flat[found], found // _PLACES
        points, frames = keys.points[key], keys.frames[key]
        poses = disc_poses(
            discs.points[place], discs.frames[place] * scale, points, frames, turns.flat[found]
        )
        radii = np.full(len(found), RADIUS * sigma)
        return Matches(
            models[place],
            poses,
            discs.points[place],
            points,
            frames[:, 2],
            radii,
            scores.flat[found],
        )


def file_discs(spaces: list[ScaleSpace]) -> list[Filed]:
    """The shelves of some models, coarsest first."""
    unit = float(np.median([space.sigma(_COARSEST + _STEP / 2) for space in spaces]))
    shelves: dict[int, dict[int, Discs]] = {}
    for model, space in enumerate(spaces):
        offset = space.rung_of(unit)
        first = int(np.ceil((_COARSEST - offset) / _STEP))
        for step in range(first, int(np.ceil((_FINEST - offset) / _STEP))):
            rung = round(offset + _STEP * step)
            if step == first or space.sigma(rung) > space.spacing:
                level, radius = space.level(rung), RADIUS * space.sigma(offset + _STEP * step)
                discs = sample_discs(level, np.arange(len(level.seeds)), radius)
                halved = discs._replace(bins=discs.bins.astype(np.float16))
                shelves.setdefault(step, {})[model] = halved
    return [
        _filed(unit / 2 ** (_STEP * step / LEVELS_PER_OCTAVE), shelves[step])
        for step in sorted(shelves)
    ]


def _filed(sigma: float, by_model: dict[int, Discs]) -> Filed:
    discs = joined(list(by_model.values()))
    models = np.repeat(list(by_model), [len(each.points) for each in by_model.values()])
    count = min(-(-len(models) // _DISCS_PER_WORD), _MOST_WORDS)
    shuffled = np.random.default_rng(0).permutation(len(models))
    discs, models = rows_of(discs, shuffled), models[shuffled]
    labels = _likest(_spectra(discs), _spectra(rows_of(discs, slice(count))), 1)[:, 0]
    order = np.argsort(labels, kind="stable")
    used, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    stops = starts + np.minimum(sizes, _CROWDED * len(models) // count)
    words = np.argsort(order)[used]
    return Filed(sigma, rows_of(discs, order), models[order], words, np.stack([starts, stops], 1))


def _spectra(discs: Discs) -> Spectra:
    return spectra_of(discs._replace(bins=discs.bins.astype(np.float32)))


def _likest(keys: Spectra, words: Spectra, count: int) -> Integers:
    everything = np.tile([0, len(words.points)], (len(keys.points), 1, 1))
    return search_runs(keys, words, everything, each=count)[0]
