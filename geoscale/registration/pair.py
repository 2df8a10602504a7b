"""How two scans fit."""

from numpy.typing import ArrayLike

from geoscale._threads import serial_blas
from geoscale._types import Floats, Progress
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.verdict.decision import Ranking
from geoscale.features.described import Matchable
from geoscale.registration.last_fit import LastFits
from geoscale.registration.placing import placed_or
from geoscale.registration.reasons import contradiction, why_refused
from geoscale.registration.result import Registration, accepted, in_targets_unit, refused
from geoscale.registration.steps import checked_pose, paired, ranked_anywhere, ranked_near
from geoscale.registration.units import units_advice


@serial_blas()
def register(
    source: Matchable,
    target: Matchable,
    *,
    factor: float | None = None,
    scale: bool = False,
    initial: ArrayLike | None = None,
    progress: Progress = lambda step: None,
) -> Registration:
    """Find the pose that lays `source` on `target`, or say why none can be trusted.

    Parameters
    ----------
    source, target : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
        A mesh of empty rooms is a floor plan: the other is placed in it by its floor and walls.
    factor : float, optional
        The target's units to one of the source's: 1000 for a scan in metres and a model in
        millimetres. The transform then includes it. By default it follows from the two scans'
        `unit`, and is 1 unless both are known.
    scale : bool
        Find the ratio of their sizes too, whatever their units.
    initial : (4, 4), optional
        A rough target-from-source pose. It is tried first, and so chooses among the poses of a
        symmetric shape. If it leads to no trusted pose, the search runs as without it.
    progress : callable, optional
        Called with a few words as each step starts.

    Returns
    -------
    Registration
        True only if its pose is trusted.

    Examples
    --------
    >>> from geoscale.synthetic import boulder, turntable
    >>> first, second = turntable(boulder(), degrees=(0, 40))
    >>> result = register(first, second)
    >>> bool(result), result.overlap > 0.5, result.confidence > 0.99
    (True, True, True)
    """
    progress("describing the scans")
    pairing = paired(source, target, factor, scale)
    rough = None if initial is None else checked_pose(initial, "initial", pairing)
    return registered(pairing, rough, progress)


def registered(
    pairing: Pairing, rough: Floats | None, progress: Progress, chance: float = 0.0
) -> Registration:
    """`chance` is as in `decide`, for a caller who knows more of the scans than `register` does."""
    result = placed_or(lambda: _searched(pairing, rough, progress, chance), pairing, rough)
    return in_targets_unit(result, pairing)


def _searched(
    pairing: Pairing, rough: Floats | None, progress: Progress, chance: float
) -> Registration:
    ranking = Ranking[Evidence]()
    if rough is not None:
        progress("trying the initial pose")
        ranking = ranked_near(pairing, rough)
    last_fits = LastFits()
    if not ranking.is_trusted:
        ranking = ranked_anywhere(pairing, progress=progress, meanwhile=last_fits, chance=chance)
    if not ranking.is_trusted:
        return refused(why_refused(ranking) + units_advice(pairing), ranking)
    progress("refining")
    best = ranking.best.evidence
    is_free = len(best.shape.free_motions()) > 0 and not best.is_held_by_texture
    return accepted(ranking, last_fits(best.pairing, best.pose, is_free))


@serial_blas()
def refine(
    source: Matchable,
    target: Matchable,
    initial: ArrayLike,
    *,
    factor: float | None = None,
    scale: bool = False,
) -> Registration:
    """Improve a target-from-source pose that you vouch for, by ICP alone.

    Parameters
    ----------
    source, target : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
    initial : (4, 4)
        It may be off by about 15°, or a tenth of the smaller surface's size. A motion that the
        shape leaves free, as along a corridor, stays as it is given.
    factor : float, optional
        As in `register`.
    scale : bool
        The pose is a similarity, whose scale may change by a quarter.

    Returns
    -------
    Registration
        False if the scans do not meet, or if they contradict the pose that ICP ends in.

    Examples
    --------
    >>> import numpy as np
    >>> from geoscale.synthetic import boulder, turntable
    >>> first, second = turntable(boulder(), degrees=(0, 40))
    >>> rough = np.linalg.inv(second.pose) @ first.pose
    >>> rough[0, 3] += 0.005
    >>> refine(first, second, rough).rmse < 0.0002
    True
    """
    pairing = paired(source, target, factor, scale)
    rough = checked_pose(initial, "initial", pairing)
    result = placed_or(lambda: _refined(pairing, rough), pairing, rough, is_vouched_for=True)
    return in_targets_unit(result, pairing)


def _refined(pairing: Pairing, rough: Floats) -> Registration:
    last_fits = LastFits()
    ranking = ranked_near(pairing, rough, last_fits)
    if not ranking.hypotheses:
        reason = "the scans do not meet near the initial pose"
        return refused(reason + units_advice(pairing), ranking)
    best = ranking.best.evidence
    if is_contradicted(ranking.best):
        reason = f"no pose fits near the initial one: the best {contradiction(best)}"
        return refused(reason, ranking)
    return accepted(ranking, last_fits(best.pairing, best.pose, ranking.best.is_free))
