"""Robust multi-view ICP: all the poses of a group, refined together."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import spsolve

from geoscale._compiled import parallel_map
from geoscale._types import Floats, Integers
from geoscale.alignment.icp import (
    DAMPING,
    GROWTH,
    HEIGHT,
    Photometry,
    add_photometric_moments,
    moments,
    update,
)
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.alignment.texture_search import holding_photometry
from geoscale.assembly.layout import Poses, shared_areas, size_in_group
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, inverted


class _Round(NamedTuple):
    level: int | None  #: of the cells that are fitted; None for the points themselves
    sample_points: int
    reaches: Floats  #: one for each step, in the smaller scan's size


#: The first round closes loops over which the links have drifted.
_ROUNDS = (
    _Round(6, 300, 1 / np.geomspace(15, 60, 5)),
    _Round(None, 700, 1 / np.geomspace(70, 150, 2)),
    _Round(None, 2500, 1 / np.geomspace(100, 300, 4)),
)
#: The reach never falls below this many times a pair's residual, so noisy pairs keep their hold.
_REACH = 2.5
#: A scan is fitted to those that it shares this much with, and to this many of them at most.
_LEAST_SHARED, _MOST_PARTNERS = 0.06, 16


#: For pairs of places in a group, the photometric term of those that texture holds.
_Held = dict[tuple[int, int], Photometry | None]


class Refined(NamedTuple):
    poses: Poses
    residuals: dict[int, float]  #: each scan's RMS distance from its partners, in the group's units


def refine_jointly(features: list[Features], poses: Poses, scale: bool) -> Refined:
    """Minimise the point-to-plane distances between all overlapping scans. The first stays put."""
    members, stacked = [features[index] for index in poses], np.array(list(poses.values()))
    centres = np.array(
        [
            apply(pose, each.sample_points(3, 16).points.mean(axis=0))
            for each, pose in zip(members, stacked, strict=True)
        ]
    )
    sizes = np.array(list(map(size_in_group, members, stacked)))
    pivot, lever = centres.mean(axis=0), float(np.median(sizes) + centres.std(axis=0).sum())
    held: _Held = {}
    for step in _ROUNDS:
        pairs = _partners(features, dict(zip(poses, stacked, strict=True)))
        if step is _ROUNDS[0] and not scale:
            held = _held_by_texture(members, stacked, pairs)
        limits, residuals = np.minimum(*sizes[pairs]), np.zeros(pairs.shape[1])
        for reach in step.reaches:
            reaches = np.clip(_REACH * residuals, reach * limits, step.reaches[0] * limits)
            sums, weights = _moments(members, stacked, pairs, step, reaches, pivot, lever, held)
            residuals = np.sqrt(sums[:, HEIGHT, HEIGHT] / np.maximum(weights, 1e-300))
            for pose, motion in zip(
                stacked[1:], _solve(len(stacked), pairs, sums, weights, scale), strict=True
            ):
                update(
                    pose,
                    tuple(motion[:3] / lever),
                    tuple(motion[3:6]),
                    1 + motion[GROWTH] / lever,
                    tuple(pivot),
                )
    squares, totals = (
        np.bincount(pairs.ravel(), np.tile(each, 2), len(stacked))
        for each in (sums[:, HEIGHT, HEIGHT], weights)
    )
    each_scan = np.sqrt(squares / np.maximum(totals, 1e-300)).tolist()
    return Refined(dict(zip(poses, stacked, strict=True)), dict(zip(poses, each_scan, strict=True)))


def _partners(features: list[Features], poses: Poses) -> Integers:
    """(2, k) places in `poses`: of many, a scan's partners range from most shared to least."""
    shared, pairs = shared_areas(features, poses, poses).touching, []
    np.fill_diagonal(shared, 0.0)
    for scan, shares in enumerate(shared):
        order = np.argsort(-shares, kind="stable")[
            : max(np.count_nonzero(shares > _LEAST_SHARED), 1)
        ]
        order = order[np.unique(np.linspace(0, len(order) - 1, _MOST_PARTNERS).round().astype(int))]
        pairs += [(scan, other) for other in order]
    return np.array(pairs).T


def _held_by_texture(members: list[Features], poses: Floats, pairs: Integers) -> _Held:
    """Without this, scans of a wall or a vase would drift from where their texture put them."""
    back = inverted(poses)
    return {
        (ours, theirs): holding_photometry(
            members[ours], members[theirs], back[theirs] @ poses[ours]
        )
        for ours, theirs in pairs.T.tolist()
    }


def _moments(
    members: list[Features],
    poses: Floats,
    pairs: Integers,
    step: _Round,
    reaches: Floats,
    pivot: Floats,
    lever: float,
    held: _Held,
) -> tuple[Floats, Floats]:
    """Each pair's `moments` and their weight, in the group's frame and units."""
    back, factors = inverted(poses), np.linalg.norm(poses[:, 0, :3], axis=1)
    relative, pivots = back[pairs[1]] @ poses[pairs[0]], back[:, :3, :3] @ pivot + back[:, :3, 3]
    sums, weights = np.empty((len(reaches), 8, 8)), np.empty(len(reaches))

    def onto(target: int) -> None:
        member, factor, own_pivot = members[target], factors[target], tuple(pivots[target])
        surface_index = (
            member.original_index(FINE_LEVEL) if step.level is None else member.index(step.level)
        )
        for pair in np.flatnonzero(pairs[1] == target):
            source = members[pairs[0, pair]]
            sample_points = (
                source.original_points(step.sample_points)
                if step.level is None
                else source.sample_points(step.level, step.sample_points)
            )
            arguments = reaches[pair] / factor, own_pivot, lever / factor, sums[pair]
            weights[pair] = moments(relative[pair], sample_points, surface_index, *arguments)
            if photometry := held.get((pairs[0, pair], target)):
                add_photometric_moments(relative[pair], photometry, *arguments)

    parallel_map(onto, range(len(members)))
    frames = np.tile(np.eye(8), (len(poses), 1, 1))
    frames[:, :3, :3] = frames[:, 3:6, 3:6] = poses[:, :3, :3] / factors[:, None, None]
    frames[:, HEIGHT, HEIGHT] = factors
    return frames[pairs[1]] @ sums @ frames[pairs[1]].mT, weights


def _solve(count: int, pairs: Integers, sums: Floats, weights: Floats, scale: bool) -> Floats:
    """(count − 1, 7) motions. A pair's heights change with its source's less its target's."""
    free = GROWTH + scale
    places = np.hstack([free * side[:, None] + np.arange(free) for side in pairs])
    blocks = np.kron([[[1, -1], [-1, 1]]], sums[:, :free, :free])
    rows, cols = np.broadcast_arrays(places[:, :, None], places[:, None, :])
    system = coo_array((blocks.ravel(), (rows.ravel(), cols.ravel())), shape=(count * free,) * 2)
    pulls = np.bincount(
        places.ravel(), np.kron([1, -1], sums[:, :free, HEIGHT]).ravel(), count * free
    )
    damping = DAMPING * np.bincount(pairs[0], weights, count).repeat(free) / _MOST_PARTNERS + 1e-3
    motions = np.zeros((count - 1, GROWTH + 1))
    damped = (system + diags_array(damping)).tocsc()[free:, free:]
    motions[:, :free] = spsolve(damped, pulls[free:]).reshape(-1, free)
    return motions
