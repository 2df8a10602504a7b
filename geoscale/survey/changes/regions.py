"""The changed samples of an epoch as regions, each with its area and volume."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from geoscale._types import Booleans, Integers
from geoscale.inspection.neighbourhoods import grouped
from geoscale.surface.transforms import apply
from geoscale.survey.changes.detection import AT_95
from geoscale.survey.changes.displacement import Gaps
from geoscale.survey.changes.marking import Laid, pieces_of
from geoscale.survey.changes.result import Change
from geoscale.survey.changes.volumes import VolumeBound, volume_of

#: A volume takes in so many rings of unchanged samples round its region, where a change fades out
#: below the level of detection.
_RIM = 4


class MarkedEpoch(NamedTuple):
    laid: Laid
    gaps: Gaps
    changed: Booleans
    is_still: Booleans


def regions_of(
    kind: str, ours: MarkedEpoch, theirs: MarkedEpoch, error: float, unit: str | None
) -> list[Change]:
    """In the later scan's frame. `error` is the registration's."""
    laid, gaps, changed, is_still = ours
    epoch, pieces = laid.own, pieces_of(laid, np.flatnonzero(changed))
    numbers: Integers = np.zeros(len(changed), np.int32)
    for number, piece in enumerate(pieces, 1):
        numbers[piece] = number
    indices = _members(numbers[epoch.nearest_samples])
    numbers = _grown(epoch.smoothed.links, numbers, is_still)
    is_behind = np.isfinite(theirs.gaps.field.values) & ~theirs.changed
    fronts, backs = _members(numbers), _members(numbers[theirs.gaps.heights.nearest] * is_behind)
    after_from_own = laid.other_from_own if kind == "removed" else np.eye(4)
    regions, none = [], np.empty(0, int)
    for number, piece in enumerate(pieces, 1):
        areas = laid.widths[piece] ** 2
        centre = apply(after_from_own, np.average(epoch.samples.points[piece], 0, areas))
        back = VolumeBound(theirs.laid, theirs.gaps, backs.get(number, none))
        volume, uncertainty = math.nan, math.nan
        if found := volume_of(piece, VolumeBound(laid, gaps, fronts[number]), back):
            volume = found.value
            uncertainty = AT_95 * (found.deviation + error * found.area) + found.unresolved
        own = indices.get(number, none)
        regions.append(Change(kind, own, centre, float(areas.sum()), volume, uncertainty, unit))
    return regions


def _members(numbers: Integers) -> dict[int, Integers]:
    """The places of each number but 0."""
    places = np.flatnonzero(numbers)
    return {int(numbers[places[own[0]]]): places[own] for own in grouped(numbers[places])}


def _grown(links: csr_array, numbers: Integers, is_free: Booleans) -> Integers:
    """Numbers that have spread from sample to sample, over those that are free and have 0."""
    numbers = numbers.copy()
    for _ in range(_RIM):
        reached = np.flatnonzero((links @ numbers > 0) & (numbers == 0) & is_free)
        if not len(reached):
            break
        around = links[reached]
        numbers[reached] = np.maximum.reduceat(numbers[around.indices], around.indptr[:-1])
    return numbers
