"""Comparing the descriptors of two sets of corners."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.features.described import describe
from geoscale.features.descriptors import Descriptors
from geoscale.features.polar import BINS, RING_SLICES, matched_poses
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
    """Pairs of corners that are each other's best match, most similar first.

    Attributes
    ----------
    source, target : (k,) int
        Indices into the two sets of descriptors.
    source_points, target_points : (k, 3)
    similarities : (k,)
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
    for rows, turned in _correlations(ours, theirs, scale):
        scores[rows] = turned.max(axis=1)
    return scores


def match(
    source: SurfaceLike | Descriptors, target: SurfaceLike | Descriptors, *, scale: bool = False
) -> Correspondences:
    """The mutual best matches by `similarity`. Many are wrong, as with any local descriptor.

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
    partners = np.zeros(len(ours), int)
    turns = np.zeros(len(ours), int)
    scores = np.zeros(len(ours))
    best_for_them = np.zeros(len(theirs))
    for rows, turned in _correlations(ours, theirs, scale):
        flat = turned.reshape(len(turned), -1)
        turns[rows], partners[rows] = np.divmod(flat.argmax(axis=1), len(theirs))
        scores[rows] = flat.max(axis=1)
        best_for_them = np.maximum(best_for_them, turned.max(axis=(0, 1)))
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    first = order[scores[order] >= best_for_them[partners[order]]]
    second = partners[first]
    ratios = theirs.radii[second] / ours.radii[first]
    frames = ours.frames[first] * (ratios[:, None, None] if scale else _factor(ours, theirs))
    points = ours.points[first], theirs.points[second]
    transforms = matched_poses(
        points[0], frames, points[1], theirs.frames[second], 2 * np.pi * turns[first] / _TURNS
    )
    return Correspondences(first, second, *points, scores[first], ratios, transforms, theirs.unit)


def _descriptors(thing: SurfaceLike | Descriptors) -> Descriptors:
    return thing if isinstance(thing, Descriptors) else describe(thing).descriptors


def _factor(ours: Descriptors, theirs: Descriptors) -> float:
    return factor_between(ours.unit, theirs.unit) or 1.0


def _turning() -> Floats:
    """(turns, bins, bins): matrices that turn a descriptor anticlockwise, by interpolation."""
    matrices = np.zeros((_TURNS, BINS, BINS), np.float32)
    for ring in RING_SLICES:
        count = ring.stop - ring.start
        places = np.arange(count)
        gaps = places[:, None] - places - count * np.arange(_TURNS)[:, None, None] / _TURNS
        matrices[:, ring, ring] = (1 - np.abs((gaps + count / 2) % count - count / 2)).clip(0)
    return matrices


def _correlations(
    ours: Descriptors, theirs: Descriptors, scale: bool
) -> Iterator[tuple[slice, Floats]]:
    """For one batch of our descriptors after another: (batch, turns, m)."""
    turning = _turning()
    step = 1 + _BATCH // (_TURNS * max(len(theirs), BINS * 4))
    our_signal, their_signal = (side.relief * side.coverage[..., None] for side in (ours, theirs))
    their_energy = (their_signal * theirs.relief).sum(axis=2)
    for start in range(0, len(ours) if len(theirs) else 0, step):
        rows = slice(start, start + step)
        signal = turning @ our_signal[rows, None]
        coverage = (turning @ ours.coverage[rows, None, :, None])[..., 0]
        energy = np.square(signal).sum(axis=3) / np.maximum(coverage, 1e-6)
        products = signal.reshape(len(signal), _TURNS, -1) @ their_signal.reshape(len(theirs), -1).T
        lengths = np.sqrt((energy @ theirs.coverage.T) * (coverage @ their_energy.T)) + 1e-12
        usable = coverage @ theirs.coverage.T >= _FEWEST_BINS
        if not scale:
            ratios = _factor(ours, theirs) * ours.radii[rows, None, None] / theirs.radii
            usable &= np.abs(np.log(ratios)) <= np.log(_RADIUS_RATIO)
        yield rows, np.where(usable, products / lengths, 0.0).clip(-1, 1)
