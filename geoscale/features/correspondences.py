"""Comparing the descriptors of two sets of corners."""

from collections.abc import Sized
from dataclasses import dataclass
from functools import cache

import numpy as np

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.features.described import describe
from geoscale.features.descriptors import Descriptors
from geoscale.features.polar import BINS, RING_SLICES, matched_poses
from geoscale.features.search import compare_all, spectra_of
from geoscale.io.conversion import SurfaceLike
from geoscale.units import factor_between

#: The turns about the normal at which two descriptors are compared.
_TURNS = 24
#: Descriptors that share fewer bins than this, a quarter of a descriptor, would agree by chance.
_FEWEST_BINS = BINS / 4
#: At one size, radii may differ by this factor: a level and a half, as two scans' scales do.
_RADIUS_RATIO = 2**0.5
#: Products that are held at once.
_BATCH = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Correspondences:
    """Pairs of corners that are each other's best match, the best first.

    Attributes
    ----------
    source, target : (k,) int
        Indices into the two sets of descriptors.
    source_points, target_points : (k, 3)
    similarities : (k,)
        As `similarity` gives them.
    scales : (k,)
        The target's radius over the source's, which estimates the ratio of the surfaces' sizes.
    transforms : (k, 4, 4)
        The rough target-from-source pose that each pair implies on its own.
    unit : str or None
        The target's. If the source has another, the transforms convert it.
    """

    source: Integers
    target: Integers
    source_points: Floats
    target_points: Floats
    similarities: Floats
    scales: Floats
    transforms: Floats
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"<Correspondences: {len(self):,}>"


def similarity(
    source: SurfaceLike | Descriptors, target: SurfaceLike | Descriptors, *, scale: bool = False
) -> Floats:
    """(n, m): the normalised correlation of each pair of descriptors, at its best turn.

    It is taken over the bins that both have. It is 0 where they share less than a quarter and,
    unless `scale` says that the surfaces may differ in size, where the radii differ by over √2.

    Parameters
    ----------
    source, target : SurfaceLike or Descriptors
        With n and m corners.
    scale : bool
        Whether their sizes or units may differ.

    Examples
    --------
    >>> import geoscale as gs
    >>> features = gs.describe("data_samples/pebble_000.ply")
    >>> round(float(gs.similarity(features, features)[0, 0]), 2)
    1.0
    """
    ours, theirs = _descriptors(source), _descriptors(target)
    scores = np.zeros((len(ours), len(theirs)))
    for rows in _batches(ours, _TURNS * max(len(theirs), 4 * BINS)):
        correlations = _correlations(ours.grids.bins[rows], theirs.grids.bins)
        scores[rows] = correlations * _are_comparable(ours, rows, theirs, scale)
    return scores


def match(
    source: SurfaceLike | Descriptors, target: SurfaceLike | Descriptors, *, scale: bool = False
) -> Correspondences:
    """The mutual best matches. Many are wrong, as with any local descriptor.

    They are ranked as `register` and `recognize` rank theirs: by shared area, times relief, over
    disagreement. Unless `scale` is set, two radii may differ by at most √2.

    Parameters
    ----------
    source, target : SurfaceLike or Descriptors
    scale : bool
        Whether their sizes or units may differ.

    Examples
    --------
    >>> import geoscale as gs
    >>> found = gs.match("data_samples/pebble_000.ply", "data_samples/pebble_055.ply")
    >>> found.source_points[:3].shape, found.transforms[:3].shape  # the three best
    ((3, 3), (3, 4, 4))
    """
    ours, theirs = _descriptors(source), _descriptors(target)
    first, second, turns = _mutual_best(ours, theirs, scale)
    ratios = theirs.radii[second] / ours.radii[first]
    frames = ours.frames[first] * (ratios[:, None, None] if scale else _factor(ours, theirs))
    points = ours.points[first], theirs.points[second]
    transforms = matched_poses(points[0], frames, points[1], theirs.frames[second], turns)
    similarities = np.zeros(len(first))
    for rows in _batches(first, _TURNS * BINS * BINS):
        bins = ours.grids.bins[first[rows]], theirs.grids.bins[second[rows]]
        similarities[rows] = _correlations(*bins).diagonal()
    return Correspondences(first, second, *points, similarities, ratios, transforms, theirs.unit)


def _mutual_best(
    ours: Descriptors, theirs: Descriptors, scale: bool
) -> tuple[Integers, Integers, Floats]:
    """Our corners and theirs, best first, and the turn from each to its partner."""
    partners, (turns, scores) = np.zeros(len(ours), int), np.zeros((2, len(ours)))
    searched, best_for_them = spectra_of(theirs.grids), np.zeros(len(theirs))
    for rows in _batches(ours, len(theirs)) if len(theirs) else ():
        all_turns, all_scores = compare_all(spectra_of(rows_of(ours.grids, rows)), searched)
        all_scores *= _are_comparable(ours, rows, theirs, scale)
        partners[rows] = all_scores.argmax(axis=1)
        best = np.arange(len(all_scores)), partners[rows]
        turns[rows], scores[rows] = -all_turns[best], all_scores[best]
        best_for_them = np.maximum(best_for_them, all_scores.max(axis=0))
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
    first = order[scores[order] >= best_for_them[partners[order]]]
    return first, partners[first], turns[first]


def _batches(rows: Sized, products_each: int) -> list[slice]:
    step = 1 + _BATCH // products_each
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def _are_comparable(ours: Descriptors, rows: slice, theirs: Descriptors, scale: bool) -> Booleans:
    ratios = _factor(ours, theirs) * ours.radii[rows, None] / theirs.radii
    return scale | (np.abs(np.log(ratios)) <= np.log(_RADIUS_RATIO))


def _descriptors(thing: SurfaceLike | Descriptors) -> Descriptors:
    return thing if isinstance(thing, Descriptors) else describe(thing).descriptors


def _factor(ours: Descriptors, theirs: Descriptors) -> float:
    return factor_between(ours.unit, theirs.unit) or 1.0


@cache
def _turning() -> Floats:
    """(turns, bins, bins): matrices that turn a descriptor anticlockwise, by interpolation."""
    matrices = np.zeros((_TURNS, BINS, BINS), np.float32)
    for ring in RING_SLICES:
        count = ring.stop - ring.start
        places = np.arange(count)
        gaps = places[:, None] - places - count * np.arange(_TURNS)[:, None, None] / _TURNS
        matrices[:, ring, ring] = (1 - np.abs((gaps + count / 2) % count - count / 2)).clip(0)
    return matrices


def _correlations(ours: Floats, theirs: Floats) -> Floats:
    """(n, m) for two sets of polar grids' bins, each pair at its best turn."""
    turning, their_coverage = _turning(), theirs[..., 3]
    our_signal, their_signal = (bins[..., :3] * bins[..., 3:] for bins in (ours, theirs))
    their_energy = (their_signal * theirs[..., :3]).sum(axis=2)
    signal = turning @ our_signal[:, None]
    coverage = (turning @ ours[:, None, :, 3:])[..., 0]
    energy = np.square(signal).sum(axis=3) / np.maximum(coverage, 1e-6)
    products = signal.reshape(-1, _TURNS, 3 * BINS) @ their_signal.reshape(-1, 3 * BINS).T
    lengths = np.sqrt((energy @ their_coverage.T) * (coverage @ their_energy.T)) + 1e-12
    usable = coverage @ their_coverage.T >= _FEWEST_BINS
    return np.where(usable, products / lengths, 0.0).clip(-1, 1).max(axis=1)
