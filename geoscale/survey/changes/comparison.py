"""`compare`: register two scans of a place, and measure what has moved, come and gone."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geoscale._tables import middle
from geoscale._threads import serial_blas
from geoscale._types import Booleans, Floats, Progress
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike
from geoscale.registration.pair import refine, registered
from geoscale.registration.result import Registration
from geoscale.registration.steps import paired
from geoscale.surface.crs import same_system
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, as_similarity, inverted, scale_of
from geoscale.survey.changes.detection import levels_of, moved, registration_error_of
from geoscale.survey.changes.displacement import all_gaps, displacements_of, near_limits
from geoscale.survey.changes.epochs import Epoch, scans_in
from geoscale.survey.changes.marking import Laid, marked
from geoscale.survey.changes.regions import MarkedEpoch, regions_of
from geoscale.survey.changes.result import Changes, ComparedEpoch, Comparison
from geoscale.survey.changes.stable import on_stable_ground
from geoscale.units import Length, common_unit, factor_between, in_unit

#: The `chance` for `decide`. The user says that the scans are of one place, so the same walls with
#: other furniture are no reason to doubt a pose, as they are for `register`.
_SAME_PLACE = -2.0
#: Samples match within this many times the gap that four in five of those that stayed are within.
_PER_GAP = 4.5
#: They also match within this share of their width.
_PER_WIDTH = 0.5
#: A thing must be this many times as far from the other scan. A sensor's distortion moves outlines
#: sideways by more than the gaps show.
_PER_NOISE = 2.0
#: Scans that were said to be aligned must have this share of one of them in common.
_LEAST_SHARED = 0.1
#: The number of samples that show whether two scans face the same way.
_PROBES = 2000


@serial_blas()
def compare(
    before: SurfaceLike | Sequence[SurfaceLike],
    after: SurfaceLike | Sequence[SurfaceLike],
    *,
    tolerance: Length | None = None,
    factor: float | None = None,
    initial: ArrayLike | None = None,
    aligned: bool = False,
    registration_error: Length | None = None,
    progress: Progress = lambda step: None,
) -> Changes:
    """Measure how far a place's surface has moved between two scans, and what came and went.

    What one scan could not see is unseen, and not changed.

    Parameters
    ----------
    before, after : Surface, Features, (n, 3) array, path, or trimesh or Open3D geometry
        Or a Group, a list or a file of several stations, which are moved by their poses and merged.
    tolerance : float or str, optional
        The least distance that is a change: in the units of `after`, or with its own, as "2 cm".
        By default it is the level of detection at each place.
    factor : float, optional
        The units of `after` to one of those of `before`, if the scans do not state them.
    initial : (4, 4), optional
        A rough after-from-before pose, to be improved in place of a search.
    aligned : bool
        The scans' points are in one frame already, and are not moved.
    registration_error : float or str, optional
        The standard deviation of the two frames against each other, if you know it from control.
        By default it is measured on the ground that stayed.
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
    if aligned and (factor is not None or initial is not None):
        raise InputError("scans that are aligned take no factor and no initial pose")
    if factor is not None and not 0 < factor < np.inf:
        raise InputError(f"factor must be a positive number, not {factor}")
    rough = None if initial is None else _rigid(initial)
    progress("describing the scans")
    earlier_scans, later_scans = scans_in(before), scans_in(after)
    units = [common_unit(scan.unit for scan in each) for each in (earlier_scans, later_scans)]
    unit = units[1] or (None if factor else units[0])
    least = _length(tolerance, unit, "tolerance")
    error = _length(registration_error, unit, "registration_error", may_be_zero=True)
    factor = factor or factor_between(*units) or 1.0
    earlier = Epoch.of(before, earlier_scans, "before", factor)
    later = Epoch.of(after, later_scans, "after")
    pose: Floats = np.eye(4)
    if not aligned:
        found = _registered(earlier, later, rough, progress)
        turned = None if found else _with_one_upside_down(earlier, later)
        if turned and (again := _registered(*turned, rough, progress)):
            found, (earlier, later) = again, turned
        if not found:
            return Changes(f"the scans cannot be registered: {found.reason}", unit)
        pose = found.transform
    earlier, later = _facing_alike(earlier, later, pose)
    if not aligned:
        progress("fitting the ground that stayed")
        pose = on_stable_ground(earlier, later, pose)
    progress("comparing")
    return _compared((earlier, later), pose, factor, aligned, least, error, unit)


def _length(
    length: Length | None, unit: str | None, name: str, *, may_be_zero: bool = False
) -> float | None:
    if length is None:
        return None
    value = in_unit(length, unit, name, "later scan")
    if not (0 < value < np.inf or (may_be_zero and value == 0)):
        raise InputError(f"{name} must be a positive number, not {length}")
    return value


def _rigid(initial: ArrayLike) -> Floats:
    """A given pose, without the change of units that it may include."""
    pose = as_similarity(initial, "initial")
    return pose @ np.diag([1 / scale_of(pose)] * 3 + [1.0])


def _registered(
    earlier: Epoch, later: Epoch, rough: Floats | None, progress: Progress
) -> Registration:
    """From the given pose, or else from the map if both are on one, or else by a search."""
    scans = earlier.features, later.features
    if rough is None:
        rough = _by_the_map(*(each.surface for each in scans))
    found = None if rough is None else refine(*scans, rough)
    return found or registered(paired(*scans, None, False), None, progress, _SAME_PLACE)


def _with_one_upside_down(earlier: Epoch, later: Epoch) -> tuple[Epoch, Epoch] | None:
    """A scan in a frame of its own may lie with its ground facing down."""
    if earlier.may_be_upside_down:
        return earlier.upside_down(), later
    return (earlier, later.upside_down()) if later.may_be_upside_down else None


def _by_the_map(before: Surface, after: Surface) -> Floats | None:
    if before.crs is None or after.crs is None or not same_system(before.crs, after.crs):
        return None
    first, second = (np.eye(4) if each.pose is None else each.pose for each in (before, after))
    return _rigid(np.linalg.inv(second) @ first)


def _facing_alike(earlier: Epoch, later: Epoch, after_from_before: Floats) -> tuple[Epoch, Epoch]:
    """The epochs, of which one is turned inside out if its side was a guess, and the wrong one."""
    if earlier.knows_its_side and later.knows_its_side:
        return earlier, later
    ours, theirs = earlier.smoothed, later.smoothed
    chosen = ours.tree.numbers[:: 1 + len(ours.points) // _PROBES]
    points = apply(after_from_before, ours.points[chosen])
    nearest = theirs.nearest(points, 1)[:, 0]
    is_near = np.linalg.norm(points - theirs.points[nearest], axis=1) < near_limits(later)[nearest]
    cosines = np.vecdot(ours.normals[chosen] @ after_from_before[:3, :3].T, theirs.normals[nearest])
    if cosines[is_near].sum() >= 0:
        return earlier, later
    is_earlier_surer = earlier.knows_its_side or (
        earlier.features.sided and not later.features.sided and not later.knows_its_side
    )
    return (earlier, later.inside_out()) if is_earlier_surer else (earlier.inside_out(), later)


def _compared(
    epochs: tuple[Epoch, Epoch],
    pose: Floats,
    factor: float,
    aligned: bool,
    tolerance: float | None,
    error: float | None,
    unit: str | None,
) -> Changes:
    """Each step is done for the earlier epoch against the later, and then the other way."""
    sides = range(2)
    ways = [(*epochs, pose), (*epochs[::-1], inverted(pose))]
    gaps = [all_gaps(*way) for way in ways]
    shared = max(np.mean(np.abs(gaps[k].field.values) < near_limits(epochs[k])) for k in sides)
    if aligned and shared < _LEAST_SHARED:
        return Changes(f"the scans are not aligned: they have only {shared:.0%} in common", unit)

    # What has moved.
    found = [displacements_of(*ways[k], gaps[k], gaps[1 - k]) for k in sides]
    error = registration_error_of(found, aligned) if error is None else error
    signs = [moved(each, error, tolerance or 0.0) for each in found]
    is_measured = [np.isfinite(each.field.values) for each in found]
    is_still = [is_measured[k] & (signs[k] == 0) for k in sides]

    # What has come or gone.
    laid = [Laid.of(*ways[k], gaps[k], signs[k] != 0) for k in sides]
    noise = max(_noise_limit(laid[k], is_still[k]) for k in sides)
    apart = tolerance or _PER_NOISE * noise
    things = [marked(laid[k], laid[1 - k], apart, min(noise, apart), signs[k] != 0) for k in sides]
    changed = [things[k] | (signs[k] > 0) for k in sides]

    earlier, later = (MarkedEpoch(laid[k], gaps[k], changed[k], is_still[k]) for k in sides)
    regions = regions_of("removed", earlier, later, error, unit)
    regions += regions_of("added", later, earlier, error, unit)

    compared = []
    for k in sides:
        # A thing that is proved has a displacement too, and so has what it covers.
        field, own = found[k].field, gaps[k].field.values
        is_proved = np.where(own > 0, changed[k], changed[1 - k][gaps[k].heights.nearest])
        field = field._replace(values=np.where(is_proved & ~is_measured[k], own, field.values))
        unseen = (laid[k].gaps > laid[k].limits(apart)) & ~changed[k] & (signs[k] == 0)
        levels = np.where(is_measured[k], levels_of(found[k], error), laid[k].limits(apart))
        compared.append(ComparedEpoch(epochs[k], changed[k], unseen, field, levels))
    regions.sort(key=lambda each: -each.area)
    usual = tolerance or middle(np.append(compared[1].levels[is_measured[1]], apart))
    return Changes(None, unit, Comparison(pose, factor, usual, error, tuple(regions), *compared))


def _noise_limit(laid: Laid, is_still: Booleans) -> float:
    gaps = (laid.gaps / laid.limits(1.0))[is_still]
    gap = np.quantile(gaps, 0.8) if len(gaps) else 0.0
    return max(_PER_GAP * float(gap), _PER_WIDTH * laid.usual_width)
