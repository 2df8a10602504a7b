"""The index of a library's descriptors, with which a search looks at few of them.

Descriptors of one radius share an index. Some of them serve as words, and each descriptor is listed
under the word that it is most like at its best turn. A keypoint is compared with the words, and
then with the descriptors of the best few. Both steps use only the bins that the keypoint has, so
occlusion does not lead it to the wrong word.
"""

from typing import NamedTuple

import numpy as np

from geoscale._tables import rows_of
from geoscale._threads import parallel_map
from geoscale._types import Floats, Integers
from geoscale.features.polar import BINS, RADIUS, PolarGrids, matched_poses, sample_grids
from geoscale.features.search import Spectra, empty_spectra, fill_spectra, search_runs
from geoscale.scalespace.level import smoothed_level
from geoscale.scalespace.space import LEVELS_PER_OCTAVE, ScaleSpace

#: The σ of one index over that of the next, in levels.
_STEP = 2
#: A model is described at each σ from this level of its own, where a descriptor holds a tenth of
#: its area...
_COARSEST = 3.7
#: ...to this one, where it holds a hundredth.
_FINEST = 9.7
#: An index has one word for so many descriptors...
_DESCRIPTORS_PER_WORD = 48
#: ...up to this many.
_MOST_WORDS = 1024
#: A word with more descriptors than this many times the usual is of planes or spheres, and says
#: little.
_CROWDED = 8
#: A keypoint is compared with the descriptors of its best so many words.
_WORDS_SEARCHED = 6
#: The best so many of those are its matches.
_PLACES = 3
#: Descriptors that are worked on at once: whole blocks of spectra, which fit a processor's cache.
_AT_ONCE = 512
#: The value of every 16-bit float. Looking one up is several times as fast as converting it.
_SINGLES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


class IndexTable(NamedTuple):
    """What is kept of an index: its descriptors, sorted by word."""

    sigma: float
    grids: PolarGrids
    models: Integers  #: (n,) whose each descriptor is
    words: Integers  #: (k,) the descriptors that serve as words
    runs: Integers  #: (k, 2) where each word's descriptors start and stop


class Matches(NamedTuple):
    """Descriptors of models laid on keypoints of a scene. Each is a whole pose."""

    models: Integers  #: (n,)
    poses: Floats  #: (n, 4, 4), scene from model
    model_points: Floats  #: (n, 3)
    points: Floats  #: (n, 3), the keypoints
    normals: Floats  #: (n, 3)
    radii: Floats  #: (n,) of the keypoints
    scores: Floats  #: (n,)


class Index:
    def __init__(self, table: IndexTable) -> None:
        self.table, self.members = table, np.unique(table.models)
        self._spectra = _spectra(table.grids)
        self._words = _spectra(rows_of(table.grids, table.words))

    def matches(self, keypoints: Spectra, sigma: float) -> Matches:
        """The best few descriptors for each of a scene's keypoints, which were taken at `sigma`."""
        (_, grids, models, _, runs), scale = self.table, sigma / self.table.sigma
        words = _likest(keypoints, self._words, _WORDS_SEARCHED)
        places, turns, scores = search_runs(keypoints, self._spectra, runs[words], each=_PLACES)
        found = np.flatnonzero(scores)
        place, keypoint = places.flat[found], found // _PLACES
        points, frames = keypoints.points[keypoint], keypoints.frames[keypoint]
        poses = matched_poses(
            grids.points[place], grids.frames[place] * scale, points, frames, turns.flat[found]
        )
        radii = np.full(len(found), RADIUS * sigma)
        return Matches(
            models[place],
            poses,
            grids.points[place],
            points,
            frames[:, 2],
            radii,
            scores.flat[found],
        )


def build_indexes(spaces: list[ScaleSpace]) -> list[IndexTable]:
    """The indexes of some models, coarsest first."""
    unit = float(np.median([space.sigma(_COARSEST + _STEP / 2) for space in spaces]))
    levels = parallel_map(lambda space: _levels(space, unit), spaces)
    tables = []
    for step in sorted(set().union(*levels)):
        sigma = unit / 2 ** (_STEP * step / LEVELS_PER_OCTAVE)
        members = {model: own[step] for model, own in enumerate(levels) if step in own}
        tables.append(_table(sigma, *_described(spaces, members, sigma)))
    return tables


def _levels(space: ScaleSpace, unit: float) -> dict[int, int]:
    """A model's level for each index that it belongs in, by the steps of σ below `unit`."""
    offset, by_step = space.level_of(unit), {}
    first = int(np.ceil((_COARSEST - offset) / _STEP))
    for step in range(first, int(np.ceil((_FINEST - offset) / _STEP))):
        level = round(offset + _STEP * step)
        if step == first or space.sigma(level) > space.spacing:
            by_step[step] = level
            space.cells(level)
    return by_step


def _described(
    spaces: list[ScaleSpace], levels: dict[int, int], sigma: float
) -> tuple[PolarGrids, Integers]:
    """The descriptors around all cells of some models' levels, and whose each is.

    They go straight into one table. Arrays for each model would leave holes in memory when freed.
    """
    counts = [len(spaces[model].cells(level).seeds) for model, level in levels.items()]
    models = np.repeat(list(levels), counts)
    bins = np.empty((len(models), BINS, 4), np.float16)
    table = PolarGrids(np.empty((len(models), 3)), np.empty((len(models), 3, 3)), bins)

    def fill(model: int) -> None:
        space, level, start = spaces[model], levels[model], np.searchsorted(models, model)
        # The scale-space would keep the level, which only a model that is seen will need.
        smoothed = smoothed_level(space.cells(level), space.sigma(level))
        grids = sample_grids(smoothed, np.arange(len(smoothed.seeds)), RADIUS * sigma)
        for column, own in zip(table, grids, strict=True):
            column[start : start + len(own)] = own

    parallel_map(fill, levels)
    return table, models


def _table(sigma: float, grids: PolarGrids, models: Integers) -> IndexTable:
    count = min(-(-len(models) // _DESCRIPTORS_PER_WORD), _MOST_WORDS)
    shuffled = np.random.default_rng(0).permutation(len(models))
    candidates = _spectra(rows_of(grids, shuffled[:count]))
    parts = [rows_of(grids, part) for part in _parts(grids)]
    labels = np.concatenate(
        parallel_map(lambda part: _likest(_spectra(part), candidates, 1)[:, 0], parts)
    )
    order = np.argsort(labels[shuffled], kind="stable")
    used, starts, sizes = np.unique(np.sort(labels), return_index=True, return_counts=True)
    stops = starts + np.minimum(sizes, _CROWDED * len(models) // count)
    words, rows = np.argsort(order)[used], shuffled[order]
    return IndexTable(
        sigma, rows_of(grids, rows), models[rows], words, np.stack([starts, stops], 1)
    )


def _parts(grids: PolarGrids) -> list[slice]:
    return [slice(start, start + _AT_ONCE) for start in range(0, len(grids.points), _AT_ONCE)]


def _spectra(grids: PolarGrids) -> Spectra:
    """Of descriptors in half precision, which are widened a part at a time."""
    spectra = empty_spectra(grids)

    def fill(part: slice) -> None:
        halves = np.asarray(grids.bins[part], np.float16)
        fill_spectra(spectra, part.start, _SINGLES.take(halves.view(np.uint16)))

    parallel_map(fill, _parts(grids))
    return spectra


def _likest(keypoints: Spectra, words: Spectra, count: int) -> Integers:
    everything = np.tile([0, len(words.points)], (len(keypoints.points), 1, 1))
    return search_runs(keypoints, words, everything, each=count)[0]
