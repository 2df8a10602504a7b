"""Poses from floors, walls and other planes, which give descriptors little to hold on to.

Laying a dominant direction of one surface on one of the other leaves a turn about it, which the
other normals vote on. For each rotation, points that then face the same way vote for translations.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import LANES, any_lane, lanes
from geoscale._threads import spread
from geoscale._types import Floats, Integers, Vector
from geoscale.alignment.icp.schedules import ROUGH
from geoscale.alignment.pairing import Pairing
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.frames import OBLIQUE, tangent_frames
from geoscale.surface.vectors import ZERO, add_times, put, rotate, row, squared_distance

#: The voters are this many cells.
_POINTS = 500
#: The larger surface has no more than this many.
_MOST_POINTS = 4000
#: Normals are counted in this many bins of turn about a direction...
_TURNS = 120
#: ...and this many of tilt from it.
_TILTS = 12
#: The turns that are kept for each pair of directions.
_TURNS_KEPT = 4
#: The translations that are kept for each rotation.
_SHIFTS_KEPT = 6
#: Rotations within 12° of each other (the trace of the one between them exceeds this) are one.
_SAME_ROTATION = 1 + 2 * np.cos(np.radians(12))
#: Two points vote if their normals are within 20° (this cosine).
_ALIKE = 0.94
#: The width of a bin of translations, as a share of the size.
_BIN = 1 / 22
#: The most bins along an axis.
_MOST_BINS = 72
#: The bin, in a corner that no vote reaches, that takes those that fall outside.
_OUTSIDE = 0


def from_planes(pairing: Pairing, *, rotations: int, most: int) -> Floats:
    """The best `most` poses, among those with the best few `rotations`."""
    our_axes, their_axes = dominant_axes(pairing)
    if not (len(our_axes) and len(their_axes)):
        return np.empty((0, 4, 4))
    ours, theirs = _voters(pairing)
    turns = _rotations(ours.normals, our_axes, theirs.normals, their_axes, rotations)
    return with_translations(pairing, turns)[:most]


def dominant_axes(pairing: Pairing) -> tuple[Floats, Floats]:
    """The dominant directions of the smaller surface, and those of the larger."""
    level = min(ROUGH.level, pairing.fine_level)
    return pairing.small.directions(level), pairing.large.directions(pairing.large_level(level))


def _voters(pairing: Pairing) -> tuple[SamplePoints, SamplePoints]:
    level = min(ROUGH.level, pairing.fine_level)
    count = min(pairing.large_count(_POINTS), _MOST_POINTS)
    return (
        pairing.small.informative_points(level, _POINTS),
        pairing.large.informative_points(pairing.large_level(level), count),
    )


def _rotations(
    ours: Floats, our_axes: Floats, theirs: Floats, their_axes: Floats, most: int
) -> Floats:
    """(k, 3, 3) distinct rotations that lay many of our normals on theirs, the best first."""
    (our_frames, our_bins), (their_frames, their_bins) = (
        _histograms(ours, our_axes),
        _histograms(theirs, their_axes),
    )
    spectrum = np.einsum("atk,btk->abk", np.fft.rfft(our_bins).conj(), np.fft.rfft(their_bins))
    # The votes are smoothed by a Gaussian of 5°.
    spectrum *= np.exp(-0.5 * (np.radians(5) * np.arange(spectrum.shape[2])) ** 2)
    votes = np.fft.irfft(spectrum, _TURNS)
    peaks = votes * ((votes > np.roll(votes, 1, 2)) & (votes >= np.roll(votes, -1, 2)))
    peaks *= peaks >= np.sort(peaks, axis=2)[..., -_TURNS_KEPT, None]
    order = np.argsort(-peaks, axis=None, kind="stable")[: np.count_nonzero(peaks > 0)]
    first, second, turn = np.unravel_index(order, peaks.shape)
    spins = Rotation.from_rotvec(np.outer(turn * 2 * np.pi / _TURNS, (0, 0, 1))).as_matrix()
    left, chosen = their_frames[second].mT @ spins @ our_frames[first], list[Floats]()
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[np.einsum("ij,nij->n", left[0], left) < _SAME_ROTATION]
    return np.array(chosen).reshape(-1, 3, 3)


def _histograms(normals: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """A frame (k, 3, 3) about each axis, and the normals (k, tilts, turns) counted in it."""
    # The frames are tied to the normals, so that they move with the surface. A perfect plane has
    # no normal across its own, which the small vector makes up for.
    across = normals[np.abs(axes @ normals.T).argmin(axis=1)] + 1e-6 * np.array(OBLIQUE)
    frames = tangent_frames(axes, across)
    x, y, z = np.moveaxis(frames @ normals.T, 1, 0)
    turns = np.round(np.arctan2(y, x) / (2 * np.pi) * _TURNS).astype(int) % _TURNS
    tilts = np.round(np.arccos(z.clip(-1, 1)) / np.pi * _TILTS).astype(int)
    bins = np.zeros((len(axes), _TILTS + 1, _TURNS))
    # A normal along the axis says nothing about the turn.
    np.add.at(bins, (np.arange(len(axes))[:, None], tilts, turns), x * x + y * y)
    return frames, np.sqrt(bins + 0.5 * (np.roll(bins, 1, 1) + np.roll(bins, -1, 1)))


def with_translations(pairing: Pairing, rotations: Floats) -> Floats:
    """The few poses with each rotation (k, 3, 3) that get the most votes, the best first."""
    (ours, theirs), scale, width = _voters(pairing), pairing.scale, _BIN * pairing.size
    our_centre, their_centre = ours.points.mean(axis=0), theirs.points.mean(axis=0)
    # The bins lie along the larger surface's own axes, so that they move with it.
    arms = theirs.points - their_centre
    axes = np.linalg.eigh(arms.T @ arms)[1].T
    axes *= np.copysign(1.0, np.einsum("ij,ij,ij->j", *[arms @ axes.T] * 3))[:, None]
    our_arms, their_arms = (ours.points - our_centre) * scale, arms @ axes.T
    reach = np.linalg.norm(our_arms, axis=1).max() + np.abs(their_arms).max()
    width = max(width, 1.2 * reach / _MOST_BINS)
    shifts, votes = (
        np.zeros((len(rotations), _SHIFTS_KEPT, 3)),
        np.zeros((len(rotations), _SHIFTS_KEPT)),
    )
    # Voters that face alike are put together, so that whole lanes of them can be passed over.
    facings = theirs.normals @ axes.T
    by_facing = np.argsort(np.round(2 * facings) @ (25, 5, 1), kind="stable")
    columns = np.hstack([their_arms / width, facings])[by_facing].T.astype(np.float32, order="C")
    arguments = our_arms / width, ours.normals, columns
    spread(_vote, len(rotations), axes @ rotations, *arguments, shifts, votes, grain=2)
    poses = np.tile(np.eye(4), (len(rotations), _SHIFTS_KEPT, 1, 1))
    poses[..., :3, :3] = scale * rotations[:, None]
    poses[..., :3, 3] = their_centre + width * shifts @ axes - poses[..., :3, :3] @ our_centre
    # A rotation's later peaks are mostly slides of its first, so they count for less.
    order = np.argsort(-votes * 0.85 ** np.arange(_SHIFTS_KEPT), axis=None, kind="stable")
    return poses.reshape(-1, 4, 4)[order[: np.count_nonzero(votes)]]


@kernel
def _vote(
    start: int,
    stop: int,
    rotations: Floats,
    points: Floats,
    normals: Floats,
    theirs: Floats,
    shifts: Floats,
    votes: Floats,
) -> None:
    """Lengths are in bins. `theirs` is (6, m): the other surface's points and normals.

    Lists are filled by writing every entry and counting only some, because a branch that cannot be
    predicted costs more.
    """
    bins, used = np.zeros(_MOST_BINS**3, np.float32), np.empty(_MOST_BINS**3, np.int32)
    voters = theirs.shape[1]
    ballots, cast = np.full(voters + LANES, -1, np.int32), np.empty(voters + 1, np.int32)
    for number in range(start, stop):
        count, bins[_OUTSIDE] = 0, 1.0
        for ours in range(len(points)):
            point = rotate(rotations[number], row(points, ours))
            _fill_ballots(point, rotate(rotations[number], row(normals, ours)), theirs, ballots)
            alike = 0
            for chunk in range(len(ballots) // LANES):
                if any_lane(lanes(ballots, chunk) >= 0):
                    for voter in range(chunk * LANES, (chunk + 1) * LANES):
                        cast[as_index(alike)] = ballots[as_index(voter)]
                        alike += ballots[as_index(voter)] >= 0
            weight = np.float32(1.0 / np.sqrt(alike + 0.02 * voters))
            for voter in range(alike):
                used[as_index(count)] = place = as_index(cast[voter])
                count += bins[place] == 0
                bins[place] += weight
        bins[_OUTSIDE] = 0.0
        _keep_peaks(bins, used[:count], shifts[number], votes[number])
        for each in range(count):
            bins[as_index(used[each])] = 0.0


@inner
def _fill_ballots(point: Vector, normal: Vector, theirs: Floats, ballots: Integers) -> None:
    """The bin of the shift to each of their points; −1 if that one faces another way."""
    x, y, z = np.float32(point[0]), np.float32(point[1]), np.float32(point[2])
    a, b, c = np.float32(normal[0]), np.float32(normal[1]), np.float32(normal[2])
    middle, side = np.float32(_MOST_BINS / 2), np.float32(_MOST_BINS)
    for voter in range(theirs.shape[1]):
        u, v, w = theirs[0, voter] - x, theirs[1, voter] - y, theirs[2, voter] - z
        place = (np.floor(u + middle) * side + np.floor(v + middle)) * side + np.floor(w + middle)
        # A little more than the outermost bins is left free, for rounding.
        is_inside = max(abs(u), abs(v), abs(w)) < np.float32(_MOST_BINS / 2 - 1.001)
        cosine = a * theirs[3, voter] + b * theirs[4, voter] + c * theirs[5, voter]
        place = place if is_inside else np.float32(_OUTSIDE)
        ballots[voter] = np.int32(place if cosine > np.float32(_ALIKE) else np.float32(-1))


@kernel
def _keep_peaks(bins: Floats, used: Integers, shifts: Floats, votes: Floats) -> None:
    """Fill in the highest peaks that are three bins apart."""
    highest, count = 0.0, 0
    for each in range(len(used)):
        highest = max(highest, bins[as_index(used[each])])
    # Each row has a peak's place and its sum.
    peaks = np.empty((len(used), 4))
    for each in range(len(used)):
        if bins[as_index(used[each])] > 0.3 * highest:
            place, peaks[count, 3] = _smoothed(bins, used[each])
            put(peaks, count, place)
            count += 1
    for kept in range(len(votes) if count else 0):
        best = 0
        for each in range(count):
            best = each if peaks[each, 3] > peaks[best, 3] else best
        votes[kept], place = peaks[best, 3], row(peaks, best)
        put(shifts, kept, place)
        for each in range(count):
            peaks[each, 3] *= squared_distance(row(peaks, as_index(each)), place) > 9.0


@inner
def _smoothed(bins: Floats, centre: int) -> tuple[Vector, float]:
    """The centroid and the weighted sum of the 27 bins around one."""
    total, moment = 0.0, ZERO
    for a in range(-1, 2):
        for b in range(-1, 2):
            for c in range(-1, 2):
                place = as_index(centre + (a * _MOST_BINS + b) * _MOST_BINS + c)
                weight = bins[place] / (1 << (abs(a) + abs(b) + abs(c)))
                total += weight
                moment = add_times(moment, (float(a), float(b), float(c)), weight)
    start = 0.5 - _MOST_BINS / 2
    i, j, k = centre // _MOST_BINS**2, centre // _MOST_BINS % _MOST_BINS, centre % _MOST_BINS
    return add_times((i + start, j + start, k + start), moment, 1.0 / total), total
