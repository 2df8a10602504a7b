"""The interpretation tree: sets of matches that agree on where one model is.

A match is a root. The matches of its model at its own and at other scales are its branches if its
pose brings their points together and they turn, and resize, the model alike.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._tables import rows_of
from geoscale._threads import spread
from geoscale._types import Booleans, Floats, Integers
from geoscale.recognition.index import Matches
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import move, norm, row, squared_distance

#: Two matches turn a model alike within 35°: the trace of the rotation between them exceeds this.
_TRACE = 1 + 2 * np.cos(np.radians(35))
#: The ratio within which two matches resize a model alike: a level, and a little.
_LIKE_SCALE = 1.3
#: A branch may be off by this share of its radius...
_SLACK = 0.3
#: ...plus this share of its distance from the root.
_LEVER = 0.3
_MOST_ROOTS = 3000


class Interpretations(NamedTuple):
    """The best supported first."""

    models: Integers
    poses: Floats  #: (n, 4, 4), scene from model, fitted to all branches


def interpret(matches: Matches, count: int, *, scale: bool) -> tuple[Interpretations, Booleans]:
    """The `count` best sets that share no root, and which of the matches they take up."""
    order = np.lexsort((-matches.scores, matches.models))
    matches = rows_of(matches, order)
    weights = matches.scores**0.25
    runs = np.stack(
        [np.searchsorted(matches.models, matches.models, side) for side in ("left", "right")], 1
    )
    roots = np.argsort(-matches.scores, kind="stable")[:_MOST_ROOTS]
    votes = np.empty(len(roots))
    turns = normalised(matches.poses[:, :3, :3]).reshape(-1, 9).T.astype(np.float32, order="C")
    spread(_vote, len(roots), roots, runs, matches, turns, weights, votes, grain=100)
    ranked = np.argsort(-votes, kind="stable")
    owners = _grow(roots[ranked], runs, matches, turns, count)
    taken = np.flatnonzero(owners >= 0)
    sets = rows_of(matches, taken)
    first = np.unique(owners[taken], return_index=True)[1]
    poses = _fitted(sets, owners[taken], weights[taken], scale)
    found = Interpretations(sets.models[first], poses)
    return found, (owners >= 0)[np.argsort(order)]


@inner
def _branches(
    root: int, runs: Integers, matches: Matches, turns: Floats, traces: Floats, found: Integers
) -> int:
    """Fill `found` with the matches that agree with a root, and return their number."""
    first, last, pose, count = runs[root, 0], runs[root, 1], matches.poses[root], 0
    for other in range(last - first):
        traces[other] = 0.0
    for entry in range(9):
        ours, theirs = turns[entry, root], turns[entry, first:last]
        for other in range(last - first):
            traces[other] += ours * theirs[other]
    for other in range(first, last):
        if traces[other - first] > _TRACE:
            point, ratio = (
                row(matches.points, other),
                norm(row(pose, 0)) / norm(row(matches.poses[other], 0)),
            )
            lever = np.sqrt(squared_distance(point, row(matches.points, root)))
            miss = np.sqrt(squared_distance(move(pose, row(matches.model_points, other)), point))
            if (
                max(ratio, 1 / ratio) < _LIKE_SCALE
                and miss < _SLACK * matches.radii[other] + _LEVER * lever
            ):
                found[count], count = other, count + 1
    return count


@kernel
def _vote(
    start: int,
    stop: int,
    roots: Integers,
    runs: Integers,
    matches: Matches,
    turns: Floats,
    weights: Floats,
    votes: Floats,
) -> None:
    traces, found = np.empty(len(runs), np.float32), np.empty(len(runs), np.int64)
    for index in range(start, stop):
        votes[index] = 0.0
        for branch in found[: _branches(roots[index], runs, matches, turns, traces, found)]:
            votes[index] += weights[branch]


@kernel
def _grow(roots: Integers, runs: Integers, matches: Matches, turns: Floats, count: int) -> Integers:
    """The set that each match joins, or −1. Each free root in turn takes its free branches."""
    traces, found = np.empty(len(runs), np.float32), np.empty(len(runs), np.int64)
    owners, grown = np.full(len(runs), -1), 0
    for root in roots:
        if owners[root] < 0 and grown < count:
            for branch in found[: _branches(root, runs, matches, turns, traces, found)]:
                owners[branch] = grown if owners[branch] < 0 else owners[branch]
            grown += 1
    return owners


def _fitted(matches: Matches, labels: Integers, weights: Floats, scale: bool) -> Floats:
    """Each set's least-squares pose, in which a match is a disc and not merely a point."""

    def mean(values: Floats) -> Floats:
        sums = np.zeros((labels.max() + 1, *values.shape[1:]))
        np.add.at(sums, labels, (values.T * weights).T)
        return (sums.T / np.bincount(labels, weights)).T

    centres, model_centres = mean(matches.points), mean(matches.model_points)
    arms, model_arms = (
        matches.points - centres[labels],
        matches.model_points - model_centres[labels],
    )
    linear = matches.poses[:, :3, :3]
    spreads = matches.radii**2 / np.square(linear).sum(axis=(1, 2)) / 2  # in the model's units
    moments = mean(arms[:, :, None] * model_arms[:, None] + spreads[:, None, None] * linear)
    left, stretches, right = np.linalg.svd(moments)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    factors = stretches.sum(axis=1) / mean(np.square(model_arms).sum(axis=1) + 3 * spreads)
    poses = np.tile(np.eye(4), (len(centres), 1, 1))
    poses[:, :3, :3] = left @ right * (factors[:, None, None] if scale else 1.0)
    poses[:, :3, 3] = centres - np.einsum("nij,nj->ni", poses[:, :3, :3], model_centres)
    return poses
