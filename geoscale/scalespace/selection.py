"""Automatic scale selection: following each peak from coarse levels to fine, to its best."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.scalespace.peaks import Peaks, find_peaks
from geoscale.scalespace.space import LEVELS_PER_OCTAVE, ScaleSpace

#: Responses are weighted by σ to this power. A sharp corner responds alike at every σ, and so gets
#: the coarsest at which it persists.
_COARSE_BIAS = 0.2
#: The factor that this makes from one level to the next.
PER_LEVEL = 2 ** (_COARSE_BIAS / LEVELS_PER_OCTAVE)
#: A peak moves by less than this many σ from one level to the next.
_DRIFT = 1.3
#: A track has a second corner only if its response rises again by this factor.
_SECOND_RISE = 1.35
#: A feature that keeps this share of its strength at a finer level is placed by that level.
STILL_STRONG = 0.7


class Selection(NamedTuple):
    """The peaks of one level, and which of them have their own scale there."""

    level: int
    peaks: Peaks
    chosen: Booleans
    scales: Floats  #: interpolated between the levels
    following: Peaks  #: those of the next finer level
    finer: Integers  #: each peak's place among those; −1 where its track ends
    valleys: Floats  #: each track's least response since its last corner; 0 before the first
    ages: Floats  #: the coarser levels that each track has run through


def select_scales(space: ScaleSpace, previous: Selection | None) -> Selection:
    """The selection one level finer than `previous`, or the coarsest."""
    level = 0 if previous is None else previous.level + 1
    peaks = _peaks(space, 0) if previous is None else previous.following
    above, valleys, ages = np.zeros((3, len(peaks.cells)))
    if previous is not None:
        linked = previous.finer >= 0
        above[previous.finer[linked]] = previous.peaks.responses[linked] * PER_LEVEL
        valleys[previous.finer[linked]] = previous.valleys[linked] * PER_LEVEL
        ages[previous.finer[linked]] = previous.ages[linked] + 1
    is_last = level == space.finest
    following = rows_of(peaks, slice(0)) if is_last else _peaks(space, level + 1)
    finer = _link(peaks, following, _DRIFT * space.sigma(level))
    here, below = peaks.responses, np.append(following.responses / PER_LEVEL, 0.0)[finer]
    # A peak that no neighbouring level has is an accident of sampling.
    chosen = (
        (here >= above) & (here > below) & (here > _SECOND_RISE * valleys) & (above + below > 0)
    )
    scales = space.sigma(level) * _between(above, here, below)
    valleys = np.where(chosen, here, np.minimum(valleys, here))
    return Selection(level, peaks, chosen, scales, following, finer, valleys, ages)


def _peaks(space: ScaleSpace, level: int) -> Peaks:
    return find_peaks(space.level(level), space.floor(level))


def _link(coarse: Peaks, fine: Peaks, reach: float) -> Integers:
    """The finer peak that each coarser one becomes: they are each other's nearest."""
    if not (len(coarse.cells) and len(fine.cells)):
        return np.full(len(coarse.cells), -1)
    ours, theirs = (np.hstack([p.points, 0.7 * reach * p.normals]) for p in (coarse, fine))
    distances, nearest = KDTree(theirs).query(ours)
    mutual = KDTree(ours).query(theirs[nearest])[1] == np.arange(len(ours))
    return np.where(mutual & (distances < reach), nearest, -1)


def _between(above: Floats, here: Floats, below: Floats) -> Floats:
    """The σ of the top of a parabola through three levels' responses, relative to the middle's."""
    bend = 2 * here - above - below
    known = (above > 0) & (below > 0) & (bend > 0)
    levels = np.divide(above - below, 2 * bend, out=np.zeros_like(here), where=known)
    return 2 ** (levels.clip(-0.5, 0.5) / LEVELS_PER_OCTAVE)
