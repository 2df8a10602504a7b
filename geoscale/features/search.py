"""Matching a few descriptors against every descriptor of another surface, at every turn.

A descriptor's own frame is not repeatable, so all turns are tried, which the Fourier series of its
rings make cheap. Two descriptors are compared over the bins that both have, by

    score = C √B / (E + floor),   C = Σ m m′,   B = Σ m m′ (|n|² + |n′|²),   E = Σ m m′ |n − n′|²

for coverages m and normals n: shared area, times relief, over disagreement. Normalised correlation
(1 − E/B) ranks a sliver of overlap as high as a whole descriptor.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import WIDE, Lanes, aligned, put_lanes, where, wide_lanes
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.features.polar import RINGS, PolarGrids, matched_poses
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import normalised

#: The turns about the normal at which two descriptors are compared.
_TURNS = 24
#: The most Fourier terms of a ring.
_HARMONICS = 8
#: The disagreement that sampling alone causes in each shared bin: 3° RMS.
_BIN_FLOOR = 0.003
#: The same for a descriptor as a whole.
_DESCRIPTOR_FLOOR = 0.05
#: The relief that even a flat bin is given, so that featureless surfaces still yield poses.
_FLAT = 1e-5
#: A row of lanes to start sums from.
_ZEROS = np.zeros(WIDE, np.float32)
#: Keypoints that pass over one block of lanes while it is in the cache.
_TILE = 8

#: The (ring, harmonic) of each Fourier term. Ring k has 6k bins, so it resolves fewer than 3k.
_TERMS = np.array([(k, h) for k in range(1, RINGS + 1) for h in range(min(3 * k, _HARMONICS))])
#: Each ring's first term.
_FIRST_TERMS = np.flatnonzero(_TERMS[:, 1] == 0)
#: A term has real and imaginary parts for m nₓ, m n_y, m n_z, m |n|² and m.
_PARTS = 10
#: (turns, harmonics) the angle by which each turn shifts each term.
_PHASES = 2 * np.pi * np.outer(np.arange(_TURNS), np.arange(_HARMONICS)) / _TURNS
#: Their cosines.
_COSINES = np.cos(_PHASES).astype(np.float32)
#: Their sines.
_SINES = np.sin(_PHASES).astype(np.float32)


def _fourier_basis() -> Floats:
    """(terms, bins of a ring, 2), scaled so that products of terms add up to sums over bins."""
    basis = np.zeros((len(_TERMS), 6 * RINGS, 2), np.float32)
    for term, (ring, harmonic) in enumerate(_TERMS):
        wave = np.exp(-2j * np.pi * harmonic * np.arange(6 * ring) / (6 * ring))
        wave *= np.sqrt((2 if harmonic else 1) / (6 * ring))
        basis[term, : 6 * ring] = np.stack([wave.real, wave.imag], axis=1)
    return basis


#: The weight of each bin in each Fourier term.
_BASIS = _fourier_basis()


class Spectra(NamedTuple):
    """Descriptors made ready for the search. The descriptors themselves are no longer needed."""

    points: Floats  #: (n, 3)
    frames: Floats  #: (n, 3, 3)
    blocks: Floats  #: (⌈n / lanes⌉, terms · parts, lanes): descriptors are compared a block at once


class DescriptorMatches(NamedTuple):
    """Each match is a whole pose. They are sorted, best first."""

    poses: Floats  #: (n, 4, 4), from the searched surface to the keypoints' surface
    scores: Floats  #: (n,)


def spectra_of(grids: PolarGrids) -> Spectra:
    spectra = empty_spectra(grids)
    fill_spectra(spectra, 0, grids.bins)
    return spectra


def empty_spectra(grids: PolarGrids) -> Spectra:
    blocks = aligned((-(-len(grids.bins) // WIDE), len(_TERMS) * _PARTS, WIDE), np.float32)
    return Spectra(grids.points, grids.frames, blocks)


def fill_spectra(spectra: Spectra, start: int, bins: Floats) -> None:
    """Transform some descriptors' bins, from `start` on, which must begin a block."""
    blocks = spectra.blocks[start // WIDE :]
    spread(_transform, -(-len(bins) // WIDE), bins, blocks, grain=40)


@kernel
def _transform(start: int, stop: int, bins: Floats, blocks: Floats) -> None:
    signals = np.empty((bins.shape[1], 5, WIDE), np.float32)
    for block in range(start, stop):
        signals[:] = 0.0
        for lane in range(min(WIDE, len(bins) - block * WIDE)):
            grid = bins[block * WIDE + lane]
            for place in range(len(grid)):
                x, y, z, m = grid[place, 0], grid[place, 1], grid[place, 2], grid[place, 3]
                for signal, value in enumerate(
                    (m * x, m * y, m * z, m * (x * x + y * y + z * z), m)
                ):
                    signals[place, signal, lane] = value
        for term in range(len(_TERMS)):
            ring = _TERMS[term, 0]
            for signal in range(5):
                real = imaginary = wide_lanes(_ZEROS, 0)
                for step in range(6 * ring):
                    values = wide_lanes(signals, 5 * (3 * ring * (ring - 1) + step) + signal)
                    real += values * _BASIS[term, step, 0]
                    imaginary += values * _BASIS[term, step, 1]
                put_lanes(blocks[block], term * _PARTS + 2 * signal, real)
                put_lanes(blocks[block], term * _PARTS + 2 * signal + 1, imaginary)


def outlines_of(spectra: Spectra) -> Floats:
    """Unit vectors that no turn changes: each ring's mean and the sizes of its first harmonics."""
    low = _TERMS[:, 1] < 4
    parts = spectra.blocks.reshape(len(spectra.blocks), len(_TERMS), -1, 2, WIDE)[:, low, :3]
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


def search(
    keypoints: Spectra, searched: Spectra, cells: Samples, *, each: int
) -> DescriptorMatches:
    """The best `each` places for each keypoint in `searched`, which describes all of `cells`."""
    places, turns, scores = _best_places(keypoints, searched, cells, each)
    order = np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(scores)]
    keypoint = order // each
    place = places.flat[order]
    angle = turns.flat[order] * 2 * np.pi / _TURNS
    poses = matched_poses(
        searched.points[place],
        searched.frames[place],
        keypoints.points[keypoint],
        keypoints.frames[keypoint],
        angle,
    )
    return DescriptorMatches(poses, scores.flat[order])


def search_runs(
    keypoints: Spectra, searched: Spectra, runs: Integers, *, each: int
) -> tuple[Integers, Floats, Floats]:
    """The best `each` descriptors in each keypoint's own runs (n, k, 2) of starts and stops.

    With them come their turns, in radians, and squared scores. A run is widened to whole blocks.
    """
    count = len(keypoints.points)
    places, (turns, scores) = np.zeros((count, each), np.int64), np.zeros((2, count, each))
    blocks = np.stack([runs[..., 0] // WIDE, -(-runs[..., 1] // WIDE)], axis=-1)
    spread(
        _visit, count, keypoints.blocks, searched.blocks, blocks, places, turns, scores, grain=_TILE
    )
    return places, turns * (2 * np.pi / _TURNS), scores


def compare_all(keypoints: Spectra, searched: Spectra) -> tuple[Floats, Floats]:
    """(n, m) for every pair: the searched one's best turn, in radians, and the squared score."""
    found = np.empty((len(keypoints.points), 2, len(searched.blocks) * WIDE), np.float32)
    spread(_compare, len(found), keypoints.blocks, searched.blocks, found, grain=_TILE)
    scores, turns = found[..., : len(searched.points)].swapaxes(0, 1)
    return turns * (2 * np.pi / _TURNS), scores


@kernel
def _compare(start: int, stop: int, keypoints: Floats, blocks: Floats, found: Floats) -> None:
    sums = np.empty(_HARMONICS * 6 * WIDE, np.float32)
    for block in range(len(blocks)):
        for keypoint in range(start, stop):
            _correlate(keypoints[keypoint // WIDE], keypoint % WIDE, blocks[block], sums)
            _best_turns(sums, block, found[keypoint, 0], found[keypoint, 1])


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
    found, visitors = np.empty((2, WIDE), np.float32), np.full(len(blocks), -1)
    sums = np.empty(_HARMONICS * 6 * WIDE, np.float32)
    for keypoint in range(start, stop):
        best = places[keypoint], turns[keypoint], scores[keypoint]
        for run in range(runs.shape[1]):
            for block in range(runs[keypoint, run, 0], runs[keypoint, run, 1]):
                if visitors[block] != keypoint:
                    visitors[block] = keypoint
                    _correlate(keypoints[keypoint // WIDE], keypoint % WIDE, blocks[block], sums)
                    _best_turns(sums, 0, found[0], found[1])
                    for lane in range(WIDE):
                        if found[0, lane] > scores[keypoint, -1]:
                            _insert(block * WIDE + lane, found[1, lane], found[0, lane], *best)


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
    found = np.empty((_TILE, 2, len(blocks) * WIDE), np.float32)
    sums = np.empty(_HARMONICS * 6 * WIDE, np.float32)
    for first in range(start, stop, _TILE):
        tile = range(first, min(first + _TILE, stop))
        for block in range(len(blocks)):
            for keypoint in tile:
                _correlate(keypoints[keypoint // WIDE], keypoint % WIDE, blocks[block], sums)
                _best_turns(sums, block, found[keypoint - first, 0], found[keypoint - first, 1])
        for keypoint in tile:
            _keep_peaks(
                found[keypoint - first], cells, places[keypoint], turns[keypoint], scores[keypoint]
            )


#: Complex numbers as their real and imaginary parts, in lanes or the same for all.
Pair = tuple[Lanes, Lanes]


@inner
def _correlate(keypoints: Floats, keypoint: int, block: Floats, sums: Floats) -> None:
    """For each harmonic, the real and imaginary parts of Σ m m′ n · n′, B and C."""
    zero = wide_lanes(_ZEROS, 0)
    for harmonic in range(_HARMONICS):
        products = relief = shared = zero, zero
        for ring in range(harmonic // 3, RINGS):
            term = _FIRST_TERMS[ring] + harmonic
            ours, theirs = (keypoints, term, keypoint), (block, term)
            for axis in range(3):
                products = _with_product(products, _ours(*ours, axis), _theirs(*theirs, axis))
            mask, their_mask = _ours(*ours, 4), _theirs(*theirs, 4)
            relief = _with_product(relief, _ours(*ours, 3), their_mask)
            relief = _with_product(relief, mask, _theirs(*theirs, 3))
            shared = _with_product(shared, mask, their_mask)
        for place, part in enumerate(products + relief + shared):
            put_lanes(sums, 6 * harmonic + place, part)


@inner
def _ours(block: Floats, term: int, lane: int, signal: int) -> Pair:
    row = np.uint64(term * _PARTS + 2 * signal)
    return block[row, np.uint64(lane)], block[row + np.uint64(1), np.uint64(lane)]


@inner
def _theirs(block: Floats, term: int, signal: int) -> Pair:
    row = term * _PARTS + 2 * signal
    return wide_lanes(block, row), wide_lanes(block, row + 1)


@inner
def _with_product(total: Pair, a: Pair, b: Pair) -> Pair:
    """The total plus a times the conjugate of b."""
    return total[0] + a[0] * b[0] + a[1] * b[1], total[1] + a[1] * b[0] - a[0] * b[1]


@inner
def _series(sums: Floats, signal: int, turn: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A Fourier series at a turn and at its negative, and half a circle on from both."""
    even = odd = even_sines = odd_sines = wide_lanes(_ZEROS, 0)
    for harmonic in range(0, _HARMONICS, 2):
        row = 6 * harmonic + 2 * signal
        even += wide_lanes(sums, row) * _COSINES[turn, harmonic]
        even_sines += wide_lanes(sums, row + 1) * _SINES[turn, harmonic]
        odd += wide_lanes(sums, row + 6) * _COSINES[turn, harmonic + 1]
        odd_sines += wide_lanes(sums, row + 7) * _SINES[turn, harmonic + 1]
    near, far, sines, far_sines = (
        even + odd,
        even - odd,
        even_sines + odd_sines,
        even_sines - odd_sines,
    )
    return near - sines, near + sines, far - far_sines, far + far_sines


@inner
def _best_turns(sums: Floats, row: int, found: Floats, found_turns: Floats) -> None:
    """Put in a row each lane's greatest squared score, and the turn that gave it."""
    best = best_turns = wide_lanes(_ZEROS, 0)
    for turn in range(_TURNS // 4 + 1):
        products, relief = _series(sums, 0, turn), _series(sums, 1, turn)
        shared = _series(sums, 2, turn)
        turns = turn, -turn % _TURNS, _TURNS // 2 + turn, _TURNS // 2 - turn
        for each in range(4):
            scores = _squared_score(products[each], relief[each], shared[each])
            best, best_turns = max(best, scores), where(scores > best, turns[each], best_turns)
    put_lanes(found, row, best)
    put_lanes(found_turns, row, best_turns)


@inner
def _squared_score(products: Lanes, relief: Lanes, shared: Lanes) -> Lanes:
    error, shared = max(relief - 2 * products, 0), max(shared, 0)
    ratio = shared / (error + _BIN_FLOOR * shared + _DESCRIPTOR_FLOOR)
    return ratio * ratio * (relief + _FLAT * shared)


@inner
def _keep_peaks(
    found: Floats, cells: Samples, places: Integers, turns: Floats, scores: Floats
) -> None:
    """Keep the best of the cells that score at least as much as their neighbours."""
    for cell in range(len(cells.points)):
        score = found[0, cell]
        if score <= scores[-1]:
            continue
        highest = True
        for link in range(cells.offsets[cell], cells.offsets[cell + 1]):
            highest &= found[0, as_index(cells.neighbours[link])] <= score
        if highest:
            _insert(cell, found[1, cell], score, places, turns, scores)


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
