"""`compare`: register two scans of a place, and mark what each has alone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geoscale._threads import serial_blas
from geoscale._types import Floats, Progress
from geoscale.errors import InputError
from geoscale.inspection.neighbourhoods import grouped
from geoscale.io.conversion import SurfaceLike
from geoscale.registration.pair import refine, registered
from geoscale.registration.steps import paired
from geoscale.surface.transforms import apply, inverted, scale_of
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.marking import Laid, Marks, marked
from geoscale.survey.changes.result import Change, Changes, Comparison, Side

#: The `chance` for `decide`. The user says that the scans are of one place, so the same walls with
#: other furniture are no reason to doubt a pose, as they are for `register`.
_SAME_PLACE = -2.0
#: The scans' disagreement is measured where they are within this share of the size of each other.
_NEAR = 0.02
#: Samples match within this many times the gap that four in five points there stay within, and
#: within this share of their width.
_PER_GAP, _PER_WIDTH = 6.0, 0.5
#: The default tolerance is this many times that. A sensor's distortion moves outlines sideways by
#: more than the gaps show.
_PER_NOISE = 2.0
#: Scans that were said to be aligned must have this share of one of them in common.
_LEAST_SHARED = 0.1


def compare(
    before: SurfaceLike | Sequence[SurfaceLike],
    after: SurfaceLike | Sequence[SurfaceLike],
    *,
    tolerance: float | None = None,
    factor: float | None = None,
    initial: ArrayLike | None = None,
    aligned: bool = False,
    progress: Progress = lambda step: None,
) -> Changes:
    """Find what was added to a place and what was removed from it, between two scans.

    A thing has changed if the other scan saw empty space where it stands. What that scan could not
    see is unseen, and not changed.

    Parameters
    ----------
    before, after : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
        Or a Group, a list or a file of several stations, which are moved by their poses and merged.
    tolerance : float, optional
        The least distance that is a change, in the units of `after`. By default it follows from
        how well the scans agree elsewhere.
    factor : float, optional
        The units of `after` to one of those of `before`.
    initial : (4, 4), optional
        A rough after-from-before pose, to be improved in place of a search.
    aligned : bool
        The scans' points are in one frame already, and are not moved.
    progress : callable, optional
        Called with a few words as each step starts.

    Returns
    -------
    Changes
        False, with a `reason`, if the scans cannot be registered.

    Examples
    --------
    >>> import geoscale as gs
    >>> changes = gs.compare("data_samples/pebble_000.ply", "data_samples/pebble_055.ply")
    >>> changes.regions, bool(changes.unseen_before.any())
    ((), True)
    """
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance}")
    if aligned and (factor is not None or initial is not None):
        raise InputError("scans that are aligned take no factor and no initial pose")
    progress("describing the scans")
    earlier, later = Epoch.of(before, "before"), Epoch.of(after, "after")
    pose: Floats = np.eye(4)
    if not aligned:
        scans = earlier.features, later.features
        found = None if initial is None else refine(*scans, initial, factor=factor)
        with serial_blas():
            found = found or registered(paired(*scans, factor, False), None, progress, _SAME_PLACE)
        if not found:
            return Changes(f"the scans cannot be registered: {found.reason}")
        pose = found.transform
    progress("comparing")
    forward, back = Laid.of(earlier, later, pose), Laid.of(later, earlier, inverted(pose))
    scale = scale_of(pose)
    noise = max(_noise_limit(forward), scale * _noise_limit(back))
    tolerance = tolerance or _PER_NOISE * noise
    noise = min(noise, tolerance)
    shared = forward.is_matched(tolerance).mean(), back.is_matched(tolerance / scale).mean()
    if aligned and max(shared) < _LEAST_SHARED:
        return Changes(f"the scans are not aligned: they have only {max(shared):.0%} in common")
    gone = marked(forward, back, tolerance, noise, scale)
    new = marked(back, forward, tolerance / scale, noise / scale, 1 / scale)
    regions = _regions("removed", earlier, gone, pose) + _regions("added", later, new, np.eye(4))
    regions.sort(key=lambda each: -each.area)
    sides = _side(earlier, gone), _side(later, new)
    return Changes(None, Comparison(pose, float(tolerance), tuple(regions), *sides))


def _noise_limit(laid: Laid) -> float:
    near = laid.is_parallel & laid.is_over & (laid.gaps < _NEAR * np.linalg.norm(laid.widths))
    gap = np.quantile((laid.gaps / laid.limits(1.0))[near], 0.8) if near.any() else 0.0
    return max(_PER_GAP * float(gap), _PER_WIDTH * laid.usual_width)


def _side(epoch: Epoch, marks: Marks) -> Side:
    changed = np.zeros(len(marks.unseen), bool)
    for piece in marks.pieces:
        changed[piece] = True
    return Side(epoch.features, changed, marks.unseen)


def _regions(kind: str, epoch: Epoch, marks: Marks, pose: Floats) -> list[Change]:
    points, _, areas, *_ = epoch.samples
    numbers = np.full(len(areas), -1)
    for number, piece in enumerate(marks.pieces):
        numbers[piece] = number
    numbers = numbers[epoch.features.surface.nearest_samples]
    indices = {numbers[own[0]]: own for own in grouped(numbers)}
    return [
        Change(
            kind,
            indices.get(number, np.empty(0, int)),
            apply(pose, np.average(points[piece], axis=0, weights=areas[piece])),
            float(areas[piece].sum() * scale_of(pose) ** 2),
        )
        for number, piece in enumerate(marks.pieces)
    ]
