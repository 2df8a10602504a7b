"""Poses of a whole model from pairs of oriented points (Drost et al., CVPR 2010).

Machine parts have little relief for a descriptor to hold, and a depth camera blurs what there is.
The distance between two points and the angles of their normals survive both. Each of the scan's
points looks up its pairs among the model's, and they vote for its place and its turn.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._tables import rows_of
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.whole import Whole, level_with
from geoscale.alignment.pairing import Pairing
from geoscale.queries.nearest import SamplePoints, all_points
from geoscale.surface.frames import OBLIQUE, tangent_frames
from geoscale.surface.graph.samples import Cells, restricted, thin
from geoscale.surface.vectors import dot, norm, row, sub

#: The spacing of the points, as a share of the model's width.
_SPACING = 1 / 20
#: The most that a model has.
_MOST_POINTS = 900
#: Each point's normal is that of a cell this many times as fine.
_FINER = 1.8
#: The bins of a pair's distance.
_DISTANCES = 20
#: The bins of each of its three angles.
_ANGLES = 10
#: The bins of its turn about a normal.
_TURNS = 30
#: Of the model's pairs in one bin, at most so many get a vote. Planes have far more.
_MOST_VOTES = 300
#: The best places that are kept for each of the scan's points.
_PLACES = 2


class Oriented(NamedTuple):
    points: Floats
    frames: Floats  #: (n, 3, 3) rows: two tangents and the normal


class PairTable(NamedTuple):
    """A model's pairs, sorted by bin."""

    points: Oriented
    step: float  #: the width of a bin of distance
    starts: Integers  #: where each bin's pairs start
    firsts: Integers  #: each pair's first point
    turns: Integers  #: the direction of its second about the first one's normal


def from_point_pairs(pairing: Pairing, *, references: int, most: int) -> Floats:
    """The best `most` poses that so many of the scan's points vote for; none without a model."""
    if pairing.model is None:  # as when it is turned inside out
        return np.empty((0, 4, 4))
    level = voting_level(pairing)
    searched = ~Background.of(pairing.scan).cells(level, pairing.whole.width * pairing.model_scale)
    return pairing.scan_from_model(voted_poses(pairing, searched, references)[:most])


def voting_level(pairing: Pairing) -> int:
    """The level of the scan's cells from which the voters are drawn."""
    return level_with(pairing.scan, voter_spacing(pairing.whole) * pairing.model_scale / _FINER)


def voted_poses(pairing: Pairing, searched: Booleans, references: int) -> Floats:
    """Scan-from-model poses from some cells of the `voting_level`, those with most votes first."""
    if not searched.any():
        return np.empty((0, 4, 4))
    cells = restricted(pairing.scan.space.cells(voting_level(pairing)), searched)
    sparse = _spread_out(cells, voter_spacing(pairing.whole) * pairing.model_scale)
    return poses_voted_by(pairing.whole, sparse, references, pairing.model_scale)


def voter_spacing(model: Whole) -> float:
    return max(_SPACING * model.width, model.space.size / _MOST_POINTS**0.5)


def poses_voted_by(
    model: Whole, sparse: SamplePoints, references: int, scale: float = 1.0
) -> Floats:
    """The same from points that are the `voter_spacing` apart."""
    table = _table(model)
    # Sorted along one axis, the points near one lie in a run.
    voters = _oriented(rows_of(sparse, np.argsort(sparse.points[:, 0], kind="stable")))
    chosen = np.unique(np.linspace(0, len(voters.points) - 1, references).astype(int))
    places, votes = np.zeros((len(chosen), _PLACES), int), np.zeros((len(chosen), _PLACES))
    spread(_vote, len(chosen), chosen, voters, table, table.step * scale, places, votes, grain=20)
    order = np.argsort(-votes, axis=None, kind="stable")[: np.count_nonzero(votes)]
    ours, turns = np.divmod(places.flat[order], _TURNS)
    theirs, angles = chosen[order // _PLACES], turns * 2 * np.pi / _TURNS
    spins = np.tile(np.eye(3), (len(order), 1, 1))
    spins[:, 0, 0] = spins[:, 1, 1] = np.cos(angles)
    spins[:, 1, 0], spins[:, 0, 1] = np.sin(angles), -np.sin(angles)
    poses = np.tile(np.eye(4), (len(order), 1, 1))
    poses[:, :3, :3] = scale * voters.frames[theirs].mT @ spins @ table.points.frames[ours]
    moved = np.einsum("nij,nj->ni", poses[:, :3, :3], table.points.points[ours])
    poses[:, :3, 3] = voters.points[theirs] - moved
    return poses


def _spread_out(cells: Cells, spacing: float) -> SamplePoints:
    own = cells._replace(seeds=np.arange(len(cells.seeds), dtype=np.int32))
    return rows_of(all_points(cells.samples), thin(own, spacing).seeds)


def _oriented(points: SamplePoints) -> Oriented:
    # The tangents are tied to the points, so that they move with the surface.
    arms = points.points - points.points.mean(axis=0)
    slack = 1e-6 * (np.abs(arms).max() or 1.0) * np.array(OBLIQUE)
    return Oriented(points.points, tangent_frames(points.normals, arms + slack))


def _table(model: Whole) -> PairTable:
    def make() -> PairTable:
        spacing = voter_spacing(model)
        cells = model.space.cells(level_with(model.features, spacing / _FINER))
        points, step = _oriented(_spread_out(cells, spacing)), model.width / _DISTANCES
        bins, turns = _all_pairs(points, step)
        order = np.argsort(bins, kind="stable")
        starts = np.searchsorted(bins[order], np.arange(_DISTANCES * _ANGLES**3 + 1))
        firsts = (order // len(points.points)).astype(np.int16)
        return PairTable(points, step, starts, firsts, turns[order])

    return model.features.cached(("point pairs",), make)


@inner
def _angle_bin(cosine: float) -> int:
    """Bins are centred on the right angles of machine parts. The arccosine is within 4°."""
    angle = 0.5 - (0.2222 * cosine * cosine + 0.2778) * cosine
    return min(max(int(angle * (_ANGLES - 2) + 0.5), 0), _ANGLES - 1)


@inner
def _pair(points: Oriented, first: int, second: int, step: float) -> tuple[int, int]:
    """A pair's bin, or −1 if it is too long or no pair; and its turn."""
    offset: Vector = sub(row(points.points, second), row(points.points, first))
    length, frame = norm(offset), points.frames[first]
    if not 0 < length < _DISTANCES * step:
        return -1, 0
    normal, other = row(frame, 2), row(points.frames[second], 2)
    key = min(int(length / step), _DISTANCES - 1)
    key = key * _ANGLES + _angle_bin(dot(normal, offset) / length)
    key = key * _ANGLES + _angle_bin(dot(other, offset) / length)
    key = key * _ANGLES + _angle_bin(dot(normal, other))
    turn = np.arctan2(dot(row(frame, 1), offset), dot(row(frame, 0), offset)) / (2 * np.pi)
    return key, int((turn + 1) * _TURNS) % _TURNS


@kernel
def _all_pairs(points: Oriented, step: float) -> tuple[Integers, Integers]:
    count = len(points.points)
    bins, turns = np.empty(count * count, np.int16), np.empty(count * count, np.int8)
    for pair in range(count * count):
        bins[pair], turns[pair] = _pair(points, pair // count, pair % count, step)
    return bins, turns


@kernel
def _vote(
    start: int,
    stop: int,
    chosen: Integers,
    voters: Oriented,
    table: PairTable,
    step: float,
    places: Integers,
    votes: Floats,
) -> None:
    """A bin votes once for each turn, and by less the commoner it is."""
    tally = np.empty(len(table.points.points) * _TURNS, np.float32)
    voted = np.empty(len(table.starts), np.int32)
    for number in range(start, stop):
        first = other = chosen[number]
        tally[:], voted[:] = 0.0, 0
        left = voters.points[first, 0] - _DISTANCES * step
        while other > 0 and voters.points[other - 1, 0] > left:
            other -= 1
        for second in range(other, len(voters.points)):
            if voters.points[second, 0] > left + 2 * _DISTANCES * step:
                break
            key, turn = _pair(voters, first, second, step)
            if key < 0 or voted[key] >> turn & 1:
                continue
            voted[key] |= 1 << turn
            count = table.starts[key + 1] - table.starts[key]
            stride = 1 + count // _MOST_VOTES
            weight = np.float32(stride / (count + 30.0) ** 0.35)
            for entry in range(table.starts[key] + turn % stride, table.starts[key + 1], stride):
                between = turn - table.turns[entry]
                tally[table.firsts[entry] * _TURNS + between + _TURNS * (between < 0)] += weight
        for kept in range(_PLACES):
            best = 0
            for place in range(len(tally)):
                if tally[place] > tally[best]:
                    best = place
            places[number, kept], votes[number, kept] = best, tally[best]
            for turn in range(-2, 3):
                tally[best - best % _TURNS + (best + turn) % _TURNS] = 0.0
