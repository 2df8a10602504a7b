"""How two scans fit."""

import numpy as np
from numpy.typing import ArrayLike

from geoscale._compiled import parallel_map
from geoscale._types import Floats, Progress
from geoscale.errors import InputError
from geoscale.matching.contest import Contest
from geoscale.matching.evidence import Evidence, weigh
from geoscale.matching.features import Features, Matchable, describe
from geoscale.matching.hypotheses import STAGES, propose, pull_in, shortlist
from geoscale.matching.pairing import COARSEST_RUNG, Pairing
from geoscale.matching.polish import polish
from geoscale.matching.trust import doubt, support
from geoscale.registration.result import Candidate, Registration
from geoscale.surface.transforms import apply, as_rigid, inverted, orthonormalised

_MOST_CANDIDATES = 8
#: Surfaces that differ in size by more than this may be in different units; an inch is 25.4 mm.
_SUSPECT_UNITS = 8.0


def register(
    source: Matchable,
    target: Matchable,
    *,
    initial: ArrayLike | None = None,
    progress: Progress = lambda step: None,
) -> Registration:
    """Find the pose that lays `source` on `target`, or say why none can be trusted.

    Parameters
    ----------
    source, target : Surface, Features, path, or trimesh or Open3D geometry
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
    >>> from geoscale.synthetic import boulder, look_at, scan
    >>> first, second = (scan(boulder(), look_at((0.5, y, 0.1))) for y in (-0.2, 0.2))
    >>> result = register(first, second)
    >>> bool(result), result.overlap > 0.5
    (True, True)
    """
    progress("describing the scans")
    pairing, swapped = _pair(source, target)
    if pairing.resolved_rung < COARSEST_RUNG:
        return Registration(
            _with_hint("one scan is smaller than the other's samples can show", pairing), ()
        )
    if initial is not None:
        progress("trying the initial pose")
        contest = Contest()
        for side in pairing.sides():
            contest = contest.joined_by(side, pull_in(side, _start(initial, side, swapped)))
            if contest.winner:
                return _conclude(contest, contest.winner, pairing, swapped)
    contest = _search(pairing, progress)
    progress("refining")
    return _conclude(contest, contest.winner, pairing, swapped)


def _search(pairing: Pairing, progress: Progress) -> Contest:
    # Scans that are aligned already should stay so, however little they overlap.
    contest, unmoved = Contest(), np.eye(4)[None]
    for number, stage in enumerate(STAGES):
        progress(f"matching, round {number + 1} of at most {len(STAGES)}")
        for side in pairing.sides():
            poses = np.concatenate([unmoved[number:], propose(side, stage)])
            contest = contest.joined_by(side, shortlist(side, poses, stage.fitted))
            if contest.is_decided:
                return contest
    return contest


def refine(source: Matchable, target: Matchable, initial: ArrayLike) -> Registration:
    """Improve a target-from-source pose that you vouch for, by ICP alone.

    The pose may be off by about 15°, or a tenth of the smaller surface's size. It is refused only
    if the surfaces do not meet; motions that their shape leaves free stay about as they were.
    """
    pairing, swapped = _pair(source, target)
    if pairing.resolved_rung >= COARSEST_RUNG:
        start = _start(initial, pairing, swapped)
        found = filter(None, (weigh(side, pull_in(side, start)[0]) for side in pairing.sides()))
        if best := max(found, key=lambda evidence: evidence.overlap, default=None):
            return _conclude(Contest((best,)), best, pairing, swapped)
    return Registration(_with_hint("the scans do not meet near the initial pose", pairing), ())


def _pair(source: Matchable, target: Matchable) -> tuple[Pairing, bool]:
    """The smaller surface always moves, so that swapping the two gives exactly the inverse."""
    first, second = parallel_map(_described, [("source", source), ("target", target)])
    swapped = first.space.size > second.space.size * (1 + 1e-9)
    return (Pairing(second, first) if swapped else Pairing(first, second)), swapped


def _described(named: tuple[str, Matchable]) -> Features:
    try:
        return describe(named[1])
    except InputError as error:
        raise InputError(f"{getattr(named[1], 'name', None) or named[0]}: {error}") from error


def _start(initial: ArrayLike, pairing: Pairing, swapped: bool) -> Floats:
    source = pairing.large if swapped else pairing.small
    pose = orthonormalised(as_rigid(initial, "initial"), source.surface.points.mean(axis=0))
    return inverted(pose) if swapped else pose


def _conclude(
    contest: Contest, winner: Evidence | None, pairing: Pairing, swapped: bool
) -> Registration:
    candidates = [
        Candidate(inverted(e.pose) if swapped else e.pose, e.overlap, e.rmse, support(e))
        for e in contest.entries[:_MOST_CANDIDATES]
    ]
    if winner is None:
        return Registration(_with_hint(_reason(contest, swapped), pairing), tuple(candidates))
    pose, points, normals, heights = polish(winner.pairing, winner.pose)
    if swapped:
        pose = inverted(pose)
        points, normals = apply(pose, points), normals @ pose[:3, :3].T
    rmse = float(np.sqrt(np.mean(heights**2))) if len(heights) else winner.rmse
    terms = np.hstack([np.cross(points, normals), normals])
    answer = Candidate(pose, winner.overlap, rmse, support(winner))
    return Registration(None, (answer, *candidates[1:]), np.einsum("ni,nj->ij", terms, terms))


def _reason(contest: Contest, swapped: bool) -> str:
    if not contest.entries:
        return "no part of one scan resembles the other"
    best = contest.entries[0]
    if contest.best_support < 1:
        return doubt(best, inverted(best.pose) if swapped else np.eye(4))
    return (
        f"ambiguous: {1 + len(contest.rivals)} different poses fit, so the shape is symmetric or "
        "repeats; an initial pose would choose among them"
    )


def _with_hint(reason: str, pairing: Pairing) -> str:
    ratio = pairing.large.space.size / pairing.size
    if ratio < _SUSPECT_UNITS:
        return reason
    return f"{reason}; one scan is {ratio:.3g} times the size of the other, so check their units"
