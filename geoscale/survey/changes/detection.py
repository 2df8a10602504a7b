"""Which displacements are real: the level of detection, and the pieces of surface beyond it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from geoscale._tables import joined, middle
from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.nearest import even_points
from geoscale.survey.changes.displacement import UNLIKE, Displacements, near_limits
from geoscale.survey.changes.stable import densest, excess_error

#: 95 % of normal errors lie within this many standard deviations.
AT_95 = 1.96
#: A piece has moved if some of it lies beyond this many times its level of detection. One sample in
#: twenty passes that level by chance, and a real sensor's errors have long tails.
_CERTAIN = 3.0
#: The fewest samples that must do so: twice as many as one gap is measured on.
_FEWEST = 24
#: The number of each epoch's samples on which the registration's error is measured.
_SAMPLES = 5000
#: Scans that are said to be aligned are off by no more than this many times their scatter.
_PER_SCATTER = 3.0
#: Or by this share of their spacing, if that is more. Beyond both, the ground has moved.
_PER_SPACING = 0.5
#: An error below this share of the displacements' noise would not show, and so cannot be ruled out.
_LEAST_ERROR = 0.4
#: The most times that the error is raised, and the regions are found again.
_RAISES = 3
#: It grows by no more than this factor, or it would go on to swallow real changes one by one.
_MOST_RAISED = 2.0
#: It is left as it is if it would grow by less than this factor.
_SETTLED = 1.05


class _Probed(NamedTuple):
    """Samples that are spread evenly over an epoch's area."""

    values: Floats
    variances: Floats
    growths: Floats
    scatters: Floats


def registration_error_of(sides: Sequence[Displacements], aligned: bool) -> float:
    """The standard deviation, beyond their noise, by which the epochs differ where nothing moved.

    It takes in the sensors' distortion. It does not take in a shift of all the ground.
    """
    earlier, later = (_probed(each, np.isfinite(each.field.values)) for each in sides)
    values, variances, growths, scatters = joined([earlier._replace(values=-earlier.values), later])
    if not len(values):
        return 0.0
    most = max(middle(near_limits(each.epoch)) for each in sides)
    if aligned:
        spacing = max(each.epoch.features.space.spacing for each in sides)
        most = min(most, max(_PER_SCATTER * middle(scatters), _PER_SPACING * spacing))
    errors = [
        excess_error(values - centre, variances, growths, np.ones(len(values)), most)
        for centre in (0.0, densest(values))
    ]
    # Where no ground stayed, nothing shows the error, and the scatter stands for it.
    otherwise = middle(scatters) if aligned else most
    error = min((each for each in errors if each is not None), default=otherwise)
    error = max(error, _LEAST_ERROR * float(np.sqrt(middle(variances))))
    # That is the error of most of the ground. A real sensor's is larger in places, so it is raised
    # until no more than a twentieth of what lies in no region passes the level of detection.
    most = min(most, _MOST_RAISED * error)
    for _ in range(_RAISES):
        needed = np.concatenate([_errors_needed(each, error) for each in sides])
        raised = min(float(np.quantile(needed, 0.95)), most) if len(needed) else 0.0
        if raised < _SETTLED * error:
            break
        error = raised
    return error


def _errors_needed(side: Displacements, error: float) -> Floats:
    """For samples outside the regions, the errors that would just explain their displacements."""
    still = _probed(side, np.isfinite(side.field.values) & (moved(side, error) == 0))
    return (np.abs(still.values) / AT_95 - np.sqrt(still.variances)) / still.growths


def _probed(side: Displacements, among: Booleans) -> _Probed:
    epoch, field, growths, _ = side
    areas = epoch.samples.areas * among
    chosen = even_points(epoch.samples, _SAMPLES * bool(areas.any()), areas).indices
    chosen = chosen[areas[chosen] > 0]
    scatters = np.sqrt(epoch.smoothed.variances[chosen])
    return _Probed(field.values[chosen], field.variances[chosen], growths[chosen], scatters)


def levels_of(side: Displacements, error: float) -> Floats:
    """For each sample, the least displacement that is real at 95 %, as in M3C2."""
    return AT_95 * (np.sqrt(side.field.variances) + error * side.growths)


def moved(side: Displacements, error: float, tolerance: float = 0.0) -> Integers:
    """For each sample: 1 in a piece that is in front by over `tolerance`, −1 behind, or 0."""
    levels, links = levels_of(side, error), side.epoch.smoothed.links
    signs = np.zeros(len(levels), np.int8)
    for sign in (1, -1):
        values = sign * side.field.values
        members = np.flatnonzero(values > np.maximum(levels, tolerance))
        labels = connected_components(links[members][:, members], directed=False)[1]
        is_certain = values[members] > _CERTAIN * levels[members]
        # A bias of one scan's smooth surface does not show from the other side.
        shares = (sign * side.mirrored[members] / values[members]).clip(-1, UNLIKE)
        counts = np.bincount(labels, is_certain)
        is_mutual = np.bincount(labels, shares * is_certain) > counts / UNLIKE
        signs[members] = sign * (is_mutual & (counts >= _FEWEST))[labels]
    return signs
