"""The steps of registration that `register`, `refine`, `verify` and assembly share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from geoscale._compiled import Result
from geoscale._threads import parallel_map, thread_count, together
from geoscale._types import Floats, Progress
from geoscale.alignment.challenge import MODELS, challenged, kind_of
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.hypotheses import is_contradicted, verified
from geoscale.alignment.icp.refinement import pull_in, with_motions_undone
from geoscale.alignment.icp.schedules import prepare
from geoscale.alignment.pairing import FINE_LEVEL, Pairing
from geoscale.alignment.search import search_poses
from geoscale.alignment.sliding import free_motions_of_scans, free_motions_on_model
from geoscale.alignment.verdict.decision import Ranking, decide
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS
from geoscale.errors import InputError
from geoscale.features.described import Features, Matchable, describe, describe_thinned
from geoscale.registration.by_texture import pulled_in_by_texture, searched_by_texture
from geoscale.surface.transforms import as_rigid, as_similarity, orthonormalised, scale_of
from geoscale.units import factor_between

#: Work on a large-from-small pose that will probably be wanted, for a spare thread to do.
Meanwhile = Callable[[Pairing, Floats], object]

#: Poses are judged on 6,000 cells, for which this many points are plenty.
_POINTS = 48_000
#: The same at unknown scale, where a scan may turn out to be a small part of the other.
_POINTS_AT_ANY_SCALE = 500_000
#: A given pose's scale may be this far, relatively, from the factor.
_SCALE_SLACK = 0.02


def described(scans: dict[str, Matchable], fewest: int | None = None) -> list[Features]:
    """The features of scans. An error names the scan, by its file or else by its key."""

    def one(key: str) -> Features:
        try:
            return describe(scans[key]) if fewest is None else describe_thinned(scans[key], fewest)
        except InputError as error:
            if isinstance(scans[key], str | PathLike):
                raise
            raise InputError(f"{getattr(scans[key], 'name', None) or key}: {error}") from error

    return parallel_map(one, scans)


def paired(source: Matchable, target: Matchable, factor: float | None, scale: bool) -> Pairing:
    """Both scans, thinned, unless one is so much smaller that it needs all the other's points.

    Without a factor, two units that are known give it.
    """
    if factor is not None and not 0 < factor < np.inf:
        raise InputError(f"factor must be a positive number, not {factor}")
    scans = {"source": source, "target": target}
    thinned = described(scans, _POINTS_AT_ANY_SCALE if scale else _POINTS)
    factor = factor or factor_between(thinned[0].surface.unit, thinned[1].surface.unit)
    pairing = Pairing(thinned[0], thinned[1], float(factor or 1.0), is_guess=scale)
    spacings = thinned[0].space.spacing * pairing.factor, thinned[1].space.spacing
    coarser = thinned[int(np.argmax(spacings))]
    if scale or pairing.resolved_level > FINE_LEVEL or coarser.whole is None:
        return pairing
    whole = described({key: each.whole or each for key, each in zip(scans, thinned, strict=True)})
    return Pairing(whole[0], whole[1], pairing.factor)


def checked_pose(pose: ArrayLike, name: str, pairing: Pairing) -> Floats:
    """An exact target-from-source pose. A rigid one is taken to follow the pairing's factor."""
    if pairing.factor == 1 and not pairing.is_guess:
        matrix = as_rigid(pose, name)
    else:
        matrix = as_similarity(pose, name)
        if abs(scale_of(matrix) - 1) < _SCALE_SLACK < abs(pairing.factor - 1):
            matrix = matrix @ np.diag([pairing.factor] * 3 + [1.0])
        if not pairing.is_guess and abs(scale_of(matrix) / pairing.factor - 1) > _SCALE_SLACK:
            raise InputError(f"{name} scales by {scale_of(matrix):.4g}, not by the factor")
    scale = scale_of(matrix) if pairing.is_guess else pairing.factor
    points = pairing.source.surface.points
    return orthonormalised(matrix, points[:: 1 + len(points) // 1000].mean(axis=0), scale)


def ranked_near(
    pairing: Pairing, target_from_source: Floats, meanwhile: Meanwhile | None = None
) -> Ranking[Evidence]:
    """The pose that a rough one settles into, alone. Its free motions stay as they were given."""
    by_shape = _near_by_shape(pairing, target_from_source, meanwhile)
    return pulled_in_by_texture(pairing, target_from_source, by_shape)


def _near_by_shape(
    pairing: Pairing, target_from_source: Floats, meanwhile: Meanwhile | None
) -> Ranking[Evidence]:
    if pairing.is_guess:
        pairing = Pairing(pairing.source, pairing.target, scale_of(target_from_source), True)
    found = []
    for side in pairing.sides():
        prepare(side)
        start = side.converted(target_from_source)
        pose = pull_in(side, start)
        if evidence := _beside(partial(measure, side, pose), meanwhile, side, pose):
            free = free_motions_of_scans(evidence)
            undone = verified(with_motions_undone(evidence, len(free), start))
            free = free_motions_on_model(undone.evidence) if kind_of(side) is MODELS else free
            found.append(replace(undone, free_motions=free))
            # On the wrong side, a wall still fits the back of another scan's without any conflict.
            # A model's far face would fit a scan of a sheet too, so there the first side stands.
            is_enough = pairing.model is not None or found[-1].log_odds >= TRUSTED_LOG_ODDS
            if is_enough and not is_contradicted(found[-1]):
                return decide(found[-1:])
    return decide(sorted(found, key=lambda each: (is_contradicted(each), -each.log_odds))[:1])


def ranked_anywhere(
    pairing: Pairing,
    *,
    rounds: int | None = None,
    progress: Progress = lambda step: None,
    meanwhile: Meanwhile | None = None,
    chance: float = 0.0,
) -> Ranking[Evidence]:
    """The poses that a search finds, after the best has met its rivals."""
    found = search_poses(pairing, rounds=rounds, progress=progress)
    progress("looking for rivals")
    if not found.is_trusted:
        return searched_by_texture(pairing, challenged(found, chance))
    best = found.best.evidence
    ranking = _beside(partial(challenged, found, chance), meanwhile, best.pairing, best.pose)
    return searched_by_texture(pairing, ranking)


def _beside(
    judge: Callable[[], Result], meanwhile: Meanwhile | None, pairing: Pairing, pose: Floats
) -> Result:
    """Judge a pose, and hand it to `meanwhile`, unless it is a model's, which often gives way."""
    if meanwhile is None or kind_of(pairing) is MODELS or thread_count() == 1:
        return judge()
    return cast(Result, together(judge, partial(meanwhile, pairing, pose))[0])
