"""Robust multi-view ICP: all the poses of a group, refined together."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.icp.photometric import holding_photometry
from geoscale.alignment.icp.step import (
    DAMPING,
    GROWTH,
    HEIGHT,
    Photometry,
    add_photometric_moments,
    moments,
)
from geoscale.assembly.layout import Poses, shared_areas, size_in_group
from geoscale.assembly.normal_equations import fixed_among, pivot_and_lever, take_step
from geoscale.assembly.weighting import agreed_moments, weighted_moments
from geoscale.assembly.workers import Task, Workers
from geoscale.features.described import Features
from geoscale.surface.transforms import inverted


class _Round(NamedTuple):
    level: int | None  #: of the cells that are fitted; None for the points themselves
    sample_points: int
    reaches: Floats  #: one for each step, in the smaller scan's size
    cell_moments: Callable[..., float] = moments  #: what is summed, if cells are fitted


#: The first round brings together scans that no link joins, and that have drifted apart.
_ROUNDS = (
    _Round(6, 300, 1 / np.geomspace(15, 60, 5)),
    _Round(None, 700, 1 / np.geomspace(70, 150, 5)),
    _Round(None, 2500, 1 / np.geomspace(100, 300, 4)),
)
#: A round that takes no step, but measures how firmly the overlaps hold the poses.
_STIFFNESS = _Round(6, 300, np.array([1 / 60]), agreed_moments)
#: Another, for the scans' disagreement. Its reach is wide, or it would cut off their smooth errors.
_DISAGREEMENT = _Round(None, 700, np.array([1 / 25]))
#: The reach never falls below this many times a pair's residual, so noisy pairs keep their hold.
_REACH = 2.5
#: A scan is fitted to those with which it shares this much of its area.
_LEAST_SHARED = 0.06
#: The most scans that one is fitted to.
_MOST_PARTNERS = 16


#: For pairs of places in a group, the photometric term of those that texture holds.
_Held = dict[tuple[int, int], Photometry | None]


class _Batch(NamedTuple):
    """The pairs that have one target, in its frame and units."""

    step: _Round
    poses: Floats
    reaches: Floats
    pivot: Floats
    lever: float
    photometries: list[Photometry | None]


class Overlaps(NamedTuple):
    """The overlapping pairs of a refined group, in its frame and units."""

    pairs: Integers  #: (2, k) the places of their sources and targets in the group
    #: (k, 6, 6), or 7 with scale: their `moments`, divided by the number of the source's points
    stiffnesses: Floats
    shares: Floats  #: (k,) of the source that lies on the target
    residuals: Floats  #: (k,) RMS heights
    pivot: Floats
    lever: float


class Refined(NamedTuple):
    poses: Poses
    residuals: dict[int, float]  #: each scan's RMS distance from its partners, in the group's units
    overlaps: Overlaps
    is_fixed: Booleans  #: for each of the poses


def refine_jointly(
    features: list[Features], poses: Poses, scale: bool, run: Workers, fixed: Collection[int] = ()
) -> Refined:
    """Minimise the point-to-plane distances between all overlapping scans.

    The `fixed` scans stay put or, if the group has none of those, the first does.
    """
    is_fixed = fixed_among(poses, fixed)
    members, stacked = [features[index] for index in poses], np.array(list(poses.values()))
    sizes = np.array(list(map(size_in_group, members, stacked)))
    pivot, lever = pivot_and_lever(features, poses)
    held: _Held = {}
    for step in _ROUNDS:
        pairs = _partners(features, dict(zip(poses, stacked, strict=True)))
        if not is_fixed.all():
            pairs = pairs[:, ~is_fixed[pairs].all(axis=0)]
        if step is _ROUNDS[0] and not scale:
            held = _held_by_texture(members, stacked, pairs, run)
        limits, residuals = np.minimum(*sizes[pairs]), np.zeros(pairs.shape[1])
        for reach in step.reaches:
            reaches = np.clip(_REACH * residuals, reach * limits, step.reaches[0] * limits)
            sums, weights = _moments(
                members, stacked, pairs, step, reaches, pivot, lever, held, run
            )
            residuals = np.sqrt(sums[:, HEIGHT, HEIGHT] / np.maximum(weights, 1e-300))
            damping = DAMPING * np.bincount(pairs[0], weights, len(stacked)) / _MOST_PARTNERS
            take_step(stacked, is_fixed, pairs, sums, damping, scale, pivot, lever)
    squares, totals = (
        np.bincount(pairs.ravel(), np.tile(each, 2), len(stacked))
        for each in (sums[:, HEIGHT, HEIGHT], weights)
    )
    each_scan = np.sqrt(squares / np.maximum(totals, 1e-300)).tolist()
    refined = dict(zip(poses, stacked, strict=True))
    overlaps = _overlaps(members, stacked, pairs, limits, pivot, lever, held, scale, run)
    return Refined(refined, dict(zip(poses, each_scan, strict=True)), overlaps, is_fixed)


def _overlaps(
    members: list[Features],
    poses: Floats,
    pairs: Integers,
    sizes: Floats,
    pivot: Floats,
    lever: float,
    held: _Held,
    scale: bool,
    run: Workers,
) -> Overlaps:
    """Measure some pairs, whose smaller scans have `sizes`, without moving them."""
    (stiffnesses, touching), (sums, weights) = (
        _moments(members, poses, pairs, step, step.reaches * sizes, pivot, lever, held, run)
        for step in (_STIFFNESS, _DISAGREEMENT)
    )
    # A pair without contacts has the reach for its residual; the term fades as they add up.
    squares = sums[:, HEIGHT, HEIGHT] + (_DISAGREEMENT.reaches * sizes) ** 2 / (weights + 1)
    residuals = np.sqrt(squares / (weights + 1))
    free, count = GROWTH + scale, _STIFFNESS.sample_points
    stiffnesses = stiffnesses[:, :free, :free] / count
    return Overlaps(pairs, stiffnesses, touching / count, residuals, pivot, lever)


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


def _held_by_texture(
    members: list[Features], poses: Floats, pairs: Integers, run: Workers
) -> _Held:
    """Without this, scans of a wall or a vase would drift from where their texture put them."""
    back, ends = inverted(poses), list(zip(*pairs.tolist(), strict=True))
    tasks = [Task(back[j] @ poses[i], [members[i], members[j]]) for i, j in ends]
    return dict(zip(ends, run.each(_holding, tasks), strict=True))


def _holding(target_from_source: Floats, source: Features, target: Features) -> Photometry | None:
    return holding_photometry(source, target, target_from_source)


def _moments(
    members: list[Features],
    poses: Floats,
    pairs: Integers,
    step: _Round,
    reaches: Floats,
    pivot: Floats,
    lever: float,
    held: _Held,
    run: Workers,
) -> tuple[Floats, Floats]:
    """Each pair's `moments` and their weight, in the group's frame and units."""
    back, factors = inverted(poses), np.linalg.norm(poses[:, 0, :3], axis=1)
    relative, pivots = back[pairs[1]] @ poses[pairs[0]], back[:, :3, :3] @ pivot + back[:, :3, 3]
    targets = np.unique(pairs[1])
    batches = [np.flatnonzero(pairs[1] == target) for target in targets]
    tasks = [
        Task(
            _Batch(
                step,
                relative[batch],
                reaches[batch] / factor,
                pivots[target],
                lever / factor,
                [held.get((source, target)) for source in pairs[0, batch]],
            ),
            [members[target], *(members[source] for source in pairs[0, batch])],
        )
        for target, factor, batch in zip(targets, factors[targets], batches, strict=True)
    ]
    sums, weights = np.empty((len(reaches), 8, 8)), np.empty(len(reaches))
    for batch, found in zip(batches, run.each(_moments_onto, tasks), strict=True):
        sums[batch], weights[batch] = found
    frames = np.tile(np.eye(8), (len(poses), 1, 1))
    frames[:, :3, :3] = frames[:, 3:6, 3:6] = poses[:, :3, :3] / factors[:, None, None]
    frames[:, HEIGHT, HEIGHT] = factors
    return frames[pairs[1]] @ sums @ frames[pairs[1]].mT, weights


def _moments_onto(batch: _Batch, target: Features, *sources: Features) -> tuple[Floats, Floats]:
    level, count, _, cell_moments = batch.step
    sums, weights = np.empty((len(sources), 8, 8)), np.empty(len(sources))
    pivot = tuple(batch.pivot)
    for k, source in enumerate(sources):
        arguments = batch.reaches[k], pivot, batch.lever, sums[k]
        if level is None:
            weights[k] = weighted_moments(batch.poses[k], source, target, count, *arguments)
        else:
            points = source.sample_points(level, count)
            weights[k] = cell_moments(batch.poses[k], points, target.index(level), *arguments)
        if photometry := batch.photometries[k]:
            add_photometric_moments(batch.poses[k], photometry, *arguments)
    return sums, weights
