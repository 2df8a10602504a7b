"""Matching a few descriptors against every descriptor of another surface, at every turn.

A descriptor's own frame is not repeatable, so all turns are tried, which the Fourier series of its
rings make cheap. Two descriptors are compared over the bins that both have, by

    score = C √B / (E + floor),   C = Σ m m′,   B = Σ m m′ (|n|² + |n′|²),   E = Σ m m′ |n − n′|²

for coverages m and normals n: shared area, times relief, over disagreement. Normalised correlation
(1 − E/B) ranks a sliver of overlap as high as a whole descriptor.
"""

from typing import Any, NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel, spread
from geoscale._types import Floats, Integers
from geoscale.features.polar import RINGS, PolarGrids, matched_poses
from geoscale.surface.samples import Samples
from geoscale.surface.transforms import normalised

_TURNS = 24
_HARMONICS = 8
#: Disagreement that sampling alone causes, for each shared bin (3° RMS) and for a descriptor as a
#: whole.
_BIN_FLOOR, _DESCRIPTOR_FLOOR = 0.003, 0.05
#: The relief that even a flat bin is given, so that featureless surfaces still yield poses.
_FLAT = 1e-5
#: Descriptors that are compared at once, in the lanes of vector instructions.
_LANES = 64
#: Keypoints that pass over one block of lanes while it is in the cache.
_TILE = 8

#: The (ring, harmonic) of each Fourier term. Ring k has 6k bins, so it resolves fewer than 3k.
_TERMS = np.array([(k, h) for k in range(1, RINGS + 1) for h in range(min(3 * k, _HARMONICS))])
#: A term has real and imaginary parts for m nₓ, m n_y, m n_z, m |n|² and m.
_PARTS = 10
_PHASES = 2 * np.pi * np.outer(np.arange(_TURNS), np.arange(_HARMONICS)) / _TURNS
_COSINES, _SINES = np.cos(_PHASES).astype(np.float32), np.sin(_PHASES).astype(np.float32)


def _fourier_basis() -> Floats:
    """(terms, bins of a ring, 2), scaled so that products of terms add up to sums over bins."""
    basis = np.zeros((len(_TERMS), 6 * RINGS, 2), np.float32)
    for term, (ring, harmonic) in enumerate(_TERMS):
        wave = np.exp(-2j * np.pi * harmonic * np.arange(6 * ring) / (6 * ring))
        wave *= np.sqrt((2 if harmonic else 1) / (6 * ring))
        basis[term, : 6 * ring] = np.stack([wave.real, wave.imag], axis=1)
    return basis


_BASIS = _fourier_basis()


class Spectra(NamedTuple):
    """Descriptors made ready for the search. The descriptors themselves are no longer needed."""

    points: Floats  #: (n, 3)
    frames: Floats  #: (n, 3, 3)
    blocks: Floats  #: (⌈n / lanes⌉, terms, parts · lanes)


class Matches(NamedTuple):
    """Each match is a whole pose. They are sorted, best first."""

    poses: Floats  #: (n, 4, 4), from the searched surface to the keypoints' surface
    scores: Floats  #: (n,)


def spectra_of(grids: PolarGrids) -> Spectra:
    spectra = empty_spectra(grids)
    fill_spectra(spectra, 0, grids.bins)
    return spectra


def empty_spectra(grids: PolarGrids) -> Spectra:
    blocks = np.zeros((-(-len(grids.bins) // _LANES), len(_TERMS), _PARTS * _LANES), np.float32)
    return Spectra(grids.points, grids.frames, blocks)


def fill_spectra(spectra: Spectra, start: int, bins: Floats) -> None:
    """Transform some descriptors' bins, from `start` on, which must begin a block."""
    blocks = spectra.blocks[start // _LANES :]
    spread(_transform, -(-len(bins) // _LANES), bins, blocks, grain=2)


@kernel
def _transform(start: int, stop: int, bins: Floats, blocks: Floats) -> None:
    signals = np.empty((bins.shape[1], 5, _LANES), np.float32)
    for block in range(start, stop):
        signals[:] = 0.0
        for lane in range(min(_LANES, len(bins) - block * _LANES)):
            grid = bins[block * _LANES + lane]
            for place in range(len(grid)):
                x, y, z, m = grid[place, 0], grid[place, 1], grid[place, 2], grid[place, 3]
                for signal, value in enumerate(
                    (m * x, m * y, m * z, m * (x * x + y * y + z * z), m)
                ):
                    signals[place, signal, lane] = value
        for term in range(len(_TERMS)):
            ring = _TERMS[term, 0]
            for step in range(6 * ring):
                for signal in range(5):
                    real, imaginary = _BASIS[term, step, 0], _BASIS[term, step, 1]
                    values = signals[3 * ring * (ring - 1) + step, signal]
                    sums = blocks[block, term, 2 * signal * _LANES :]
                    for lane in range(_LANES):
                        sums[lane] += real * values[lane]
                        sums[_LANES + lane] += imaginary * values[lane]


def outlines_of(spectra: Spectra) -> Floats:
    """Unit vectors that no turn changes: each ring's mean and the sizes of its first harmonics."""
    low = _TERMS[:, 1] < 4
    parts = spectra.blocks.reshape(len(spectra.blocks), len(_TERMS), -1, 2, _LANES)[:, low, :3]
    sizes = np.where(
        _TERMS[low, 1, None, None] > 0, np.hypot(*np.moveaxis(parts, 3, 0)), parts[..., 0, :]
    )
    return normalised(np.moveaxis(sizes, 3, 1).reshape(-1, 3 * low.sum())[: len(spectra.points)])


def _best_places(
    keypoints: Spectra, searched: Spectra, cells: Samples, each: int
) -> tuple[Integers, Floats, Floats]:
    count = len(keypoints.points)
    places, (turns, scores) = np.zeros((count, each), np.int64), np.zeros((2, count, each))
    spread(
        _search, count, keypoints.blocks, searched.blocks, cells, places, turns, scores, grain=_TILE
    )
    return places, turns, scores


def best_scores(keypoints: Spectra, searched: Spectra, cells: Samples) -> Floats:
    """Each keypoint's squared score at its best place."""
    return _best_places(keypoints, searched, cells, 1)[2][:, 0]


def search(keypoints: Spectra, searched: Spectra, cells: Samples, *, each: int) -> Matches:
    """The best `each` places for each keypoint in `searched`, which describes all of `cells`."""
    places, turns, scores = _best_places(keypoints, searched, cells, each)
    order = np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(scores)]
    keypoint, place, angle = (
        order // each,
        places.flat[order],
        turns.flat[order] * 2 * np.pi / _TURNS,
    )
    poses = matched_poses(
        searched.points[place],
        searched.frames[place],
        keypoints.points[keypoint],
        keypoints.frames[keypoint],
        angle,
    )
    return Matches(poses, scores.flat[order])


def search_runs(
    keypoints: Spectra, searched: Spectra, runs: Integers, *, each: int
) -> tuple[Integers, Floats, Floats]:
    """The best `each` descriptors in each keypoint's own runs (n, k, 2) of starts and stops.

    With them come their turns, in radians, and squared scores. A run is widened to whole blocks.
    """
    count = len(keypoints.points)
    places, (turns, scores) = np.zeros((count, each), np.int64), np.zeros((2, count, each))
    blocks = np.stack([runs[..., 0] // _LANES, -(-runs[..., 1] // _LANES)], axis=-1)
    spread(
        _visit, count, keypoints.blocks, searched.blocks, blocks, places, turns, scores, grain=_TILE
    )
    return places, turns * (2 * np.pi / _TURNS), scores


@kernel
def _visit(
    start: int,
    stop: int,
    keypoints: Floats,
    blocks: Floats,
    runs: Integers,
    places: Integers,
    turns: Floats,
    scores: Floats,
) -> None:
    found, visitors = np.empty(2 * _LANES, np.float32), np.full(len(blocks), -1)
    sums = np.empty(_HARMONICS * 6 * _LANES, np.float32)
    for keypoint in range(start, stop):
        best = places[keypoint], turns[keypoint], scores[keypoint]
        for run in range(runs.shape[1]):
            for block in range(runs[keypoint, run, 0], runs[keypoint, run, 1]):
                if visitors[block] != keypoint:
                    visitors[block] = keypoint
                    _correlate(
                        keypoints[keypoint // _LANES], keypoint % _LANES, blocks[block], sums
                    )
                    _best_turns(sums, found)
                    for lane in range(_LANES):
                        if found[lane] > scores[keypoint, -1]:
                            _insert(block * _LANES + lane, found[_LANES + lane], found[lane], *best)


@kernel
def _search(
    start: int,
    stop: int,
    keypoints: Floats,
    blocks: Floats,
    cells: Samples,
    places: Integers,
    turns: Floats,
    scores: Floats,
) -> None:
    found = np.empty((_TILE, len(blocks), 2 * _LANES), np.float32)
    sums = np.empty(_HARMONICS * 6 * _LANES, np.float32)
    for first in range(start, stop, _TILE):
        tile = range(first, min(first + _TILE, stop))
        for block in range(len(blocks)):
            for keypoint in tile:
                _correlate(keypoints[keypoint // _LANES], keypoint % _LANES, blocks[block], sums)
                _best_turns(sums, found[keypoint - first, block])
        for keypoint in tile:
            _keep_peaks(
                found[keypoint - first], cells, places[keypoint], turns[keypoint], scores[keypoint]
            )


@inner
def _correlate(keypoints: Floats, keypoint: int, block: Floats, sums: Floats) -> None:
    """For each harmonic and lane, the real and imaginary parts of Σ m m′ n · n′, B and C."""
    for place in range(len(sums)):
        sums[place] = 0.0
    for term in range(len(_TERMS)):
        ours, theirs, into = (
            keypoints[term, keypoint:],
            block[term],
            sums[_TERMS[term, 1] * 6 * _LANES :],
        )
        x, y, z = _part(ours, 0, 0), _part(ours, 1, 0), _part(ours, 2, 0)
        energy, mask = _part(ours, 3, 0), _part(ours, 4, 0)
        for lane in range(_LANES):
            their_mask = _part(theirs, 4, lane)
            products = _plus(
                _product(x, _part(theirs, 0, lane)), _product(y, _part(theirs, 1, lane))
            )
            products = _plus(products, _product(z, _part(theirs, 2, lane)))
            relief = _plus(_product(energy, their_mask), _product(mask, _part(theirs, 3, lane)))
            _accumulate(into, 0, lane, products)
            _accumulate(into, 1, lane, relief)
            _accumulate(into, 2, lane, _product(mask, their_mask))


# Complex numbers as pairs, with their parts a row of lanes apart: numba's own do not vectorise.
Single = Any  # a 32-bit float
Pair = tuple[Single, Single]


@inner
def _part(values: Floats, signal: int, lane: int) -> Pair:
    return values[2 * signal * _LANES + lane], values[(2 * signal + 1) * _LANES + lane]


@inner
def _accumulate(values: Floats, signal: int, lane: int, pair: Pair) -> None:
    values[2 * signal * _LANES + lane] += pair[0]
    values[(2 * signal + 1) * _LANES + lane] += pair[1]


@inner
def _product(a: Pair, b: Pair) -> Pair:
    """a times the conjugate of b."""
    return a[0] * b[0] + a[1] * b[1], a[1] * b[0] - a[0] * b[1]


@inner
def _plus(a: Pair, b: Pair) -> Pair:
    return a[0] + b[0], a[1] + b[1]


@inner
def _wave(sums: Floats, signal: int, lane: int, turn: int, harmonic: int) -> float:
    real, imaginary = _part(sums, 3 * harmonic + signal, lane)
    return real * _COSINES[turn, harmonic] - imaginary * _SINES[turn, harmonic]


@inner
def _series(sums: Floats, signal: int, lane: int, turn: int) -> Pair:
    """A Fourier series at a turn and half a circle on. As a loop, this would not vectorise."""
    at = sums, signal, lane, turn
    even = _wave(*at, 0) + _wave(*at, 2) + _wave(*at, 4) + _wave(*at, 6)
    odd = _wave(*at, 1) + _wave(*at, 3) + _wave(*at, 5) + _wave(*at, 7)
    return even + odd, even - odd


@inner
def _squared_score(products: Single, relief: Single, shared: Single) -> float:
    zero = np.float32(0.0)
    error, shared = max(relief - products - products, zero), max(shared, zero)
    ratio = shared / (error + np.float32(_BIN_FLOOR) * shared + np.float32(_DESCRIPTOR_FLOOR))
    return ratio * ratio * (relief + np.float32(_FLAT) * shared)


@inner
def _best_turns(sums: Floats, found: Floats) -> None:
    """Each lane's greatest squared score, and after those the turns that gave them."""
    for lane in range(2 * _LANES):
        found[lane] = 0.0
    for turn in range(_TURNS // 2):
        for lane in range(_LANES):
            products, relief = _series(sums, 0, lane, turn), _series(sums, 1, lane, turn)
            shared = _series(sums, 2, lane, turn)
            near = _squared_score(products[0], relief[0], shared[0])
            far = _squared_score(products[1], relief[1], shared[1])
            which = np.float32(turn) if near >= far else np.float32(turn + _TURNS // 2)
            score, best, before = max(near, far), found[lane], found[_LANES + lane]
            found[lane], found[_LANES + lane] = max(score, best), which if score > best else before


@inner
def _keep_peaks(
    found: Floats, cells: Samples, places: Integers, turns: Floats, scores: Floats
) -> None:
    """Keep the best of the cells that score at least as much as their neighbours."""
    for cell in range(len(cells.points)):
        score = found[cell // _LANES, cell % _LANES]
        if score <= scores[-1]:
            continue
        highest = True
        for other in cells.neighbours[cells.offsets[cell] : cells.offsets[cell + 1]]:
            highest &= found[other // _LANES, other % _LANES] <= score
        if highest:
            _insert(
                cell, found[cell // _LANES, _LANES + cell % _LANES], score, places, turns, scores
            )


@inner
def _insert(
    place: int, turn: float, score: float, places: Integers, turns: Floats, scores: Floats
) -> None:
    """Put a place among the best ones, which are sorted, in place of the last."""
    rank = len(scores) - 1
    while rank > 0 and scores[rank - 1] < score:
        places[rank], turns[rank], scores[rank] = (
            places[rank - 1],
            turns[rank - 1],
            scores[rank - 1],
        )
        rank -= 1
    places[rank], turns[rank], scores[rank] = place, turn, score
