"""What the shape of an overlap proves: how firmly it fixes a pose, and its shared relief."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsyevd, dsygvd

from geoscale._compiled import as_index, inner, kernel
from geoscale._lanes import LANES, aligned, lanes, put_lanes
from geoscale._types import Floats, Integers, Vector
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import (
    add,
    add_times,
    cross,
    dot,
    put,
    row,
    squared_distance,
    sub,
    times,
)

#: Means over an overlap are taken on no more cells than this.
_AVERAGED = 2000
#: Relief is the normals after this many rounds of averaging...
_FINER = 1
#: ...less the normals after this many.
_COARSER = 4
#: Stiffness is measured on the normals after this many rounds.
_STEADY = 3
#: Their smooth part is what is left after this many.
_SMOOTH = 12
_KEPT = (0, _FINER, _STEADY, _COARSER, _SMOOTH)
#: Three bands of detail, from fine to coarse, lie between these places in `_KEPT`.
_BANDS = (0, 1, 3, 4)
#: The square of a difference of normals that is too slight to be detail (0.6°).
_FAINT = 1e-4
#: The stiffness that a featureless surface seems to have from its sampling.
_SLACK = 2e-4
#: The same from its own noise, when it is matched with a copy of itself.
_SLACK_PER_ROUGHNESS = 0.03
#: A cell blocks a motion if it would rise from its partner at this share of the motion's speed.
_BLOCKING = 0.35
#: Lists of neighbours are padded to this length, so that nearly all loops over them are as long.
_LISTED = 8


class Shape(NamedTuple):
    """In the larger surface's frame. Motions are about `pivot`, as speeds at `lever` from it."""

    pivot: Floats
    lever: float
    axes: Floats  #: (3, 3) rows: the overlap's principal axes
    motions: Floats  #: rows of rotation, translation and any growth; the least resisted first
    stiffness: Floats  #: for each, the mean square of the share of it that is along the normals
    blocking: Floats  #: for each, the share of the overlap that stands squarely in its way
    relief: float  #: how the two surfaces' relief correlates
    roughness: float  #: the mean square by which a cell's normal differs from those around it
    #: (3, 2) for each band of detail, the mean and the mean square of how the surfaces agree in it
    detail: Floats

    def free_motions(self, leniency: float = 1.0) -> Floats:
        """The motions that the overlap resists no more than its noise alone would seem to."""
        slack = _SLACK + _SLACK_PER_ROUGHNESS * self.roughness
        return self.motions[self.stiffness < leniency * slack]


def shape_of(
    cells: Samples, members: Integers, points: Floats, normals: Floats, weights: Floats, grows: bool
) -> Shape:
    """Of some cells, given their placed `points` and both surfaces' `normals` (n, 6) there."""
    step = 1 + len(members) // _AVERAGED
    kept = _blurred(cells, members, normals, step)
    points, weights = points[::step], weights[::step] / (weights[::step].sum() + 1e-300)
    pivot = weights @ points
    arms, terms, spread = points - pivot, np.empty((4, len(points), 7)), np.zeros((3, 3))
    lever, relief, roughness = _fill_terms(kept, arms, weights, terms, spread)
    signal, noise, ours, theirs = terms[..., : 6 + grows]
    # Solve K m = λ M m, for K = Σ (velocity · normal)² less its noise, and M = Σ |velocity|².
    mass = np.eye(6 + grows) * (1 + 1e-9)
    mass[:3, :3] -= spread
    stiffness, motions, _ = dsygvd(signal.T @ signal - noise.T @ noise, mass)
    ours, theirs = ours @ motions, theirs @ motions
    blocked = (np.minimum(ours, theirs) > _BLOCKING) | (np.maximum(ours, theirs) < -_BLOCKING)
    axes = dsyevd(spread, lower=True)[1].T
    detail = np.zeros((len(_BANDS) - 1, 2))
    _fill_detail(kept, weights, detail)
    blocking = weights @ blocked
    return Shape(pivot, lever, axes, motions.T, stiffness, blocking, relief, roughness, detail)


@kernel
def _fill_detail(kept: Floats, weights: Floats, detail: Floats) -> None:
    """Two normals' parts a and b in a band agree by 2 a · b / (|a|² + |b|² + the mean |a − b|²).

    So detail counts only as far as it stands out from the noise of these two scans.
    """
    for band in range(len(detail)):
        noise = _FAINT
        for each in range(len(weights)):
            ours, theirs = _in_band(kept[each], band, 0), _in_band(kept[each], band, 1)
            noise += weights[each] * squared_distance(ours, theirs)
        for each in range(len(weights)):
            ours, theirs = _in_band(kept[each], band, 0), _in_band(kept[each], band, 1)
            agreement = 2 * dot(ours, theirs) / (dot(ours, ours) + dot(theirs, theirs) + noise)
            detail[band, 0] += weights[each] * agreement
            detail[band, 1] += weights[each] * agreement**2


@inner
def _in_band(kept: Floats, band: int, side: int) -> Vector:
    own = kept[:, 3 * side :]
    return sub(row(own, _BANDS[band]), row(own, _BANDS[band + 1]))


@kernel
def _fill_terms(
    kept: Floats, arms: Floats, weights: Floats, terms: Floats, spread: Floats
) -> tuple[float, float, float]:
    """Return the lever, the relief and the roughness, and fill Σ w a aᵀ for the arms a in levers.

    The `terms` are speeds along the mean normal and along its noise, both times √w, and along each
    surface's own normal.
    """
    squares = 0.0
    for each in range(len(arms)):
        squares += weights[each] * dot(row(arms, as_index(each)), row(arms, each))
    lever, shared, energy, roughness = math.sqrt(squares) + 1e-300, 0.0, 1e-12, 0.0
    for each in range(len(arms)):
        arm, weight = times(row(arms, as_index(each)), 1.0 / lever), weights[each]
        for axis in range(3):
            put(spread, axis, add_times(row(spread, axis), arm, weight * arm[axis]))
        raw, our_finer, steady, coarser, smooth = _rounds(kept[each], 0)
        their_raw, their_finer, their_steady, their_coarser, their_smooth = _rounds(kept[each], 1)
        # Scanners lean normals towards themselves; that smooth part of the difference is no noise.
        difference = sub(sub(steady, their_steady), sub(smooth, their_smooth))
        half = 0.5 * math.sqrt(weight)
        along = (
            times(add(steady, their_steady), half),
            times(difference, half),
            our_finer,
            their_finer,
        )
        for kind in range(4):
            speeds = cross(arm, along[kind]) + along[kind] + (dot(arm, along[kind]),)
            for motion in range(7):
                terms[kind, each, motion] = speeds[motion]
        ours, theirs = sub(our_finer, coarser), sub(their_finer, their_coarser)
        shared += weight * dot(ours, theirs)
        energy += weight * (dot(ours, ours) + dot(theirs, theirs))
        roughness += weight * (
            squared_distance(raw, our_finer) + squared_distance(their_raw, their_finer)
        )
    return lever, 2 * shared / energy, roughness / 2


@inner
def _rounds(kept: Floats, side: int) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """One surface's normal at a cell, after each of the `_KEPT` rounds."""
    own = kept[:, 3 * side :]
    return row(own, 0), row(own, 1), row(own, 2), row(own, 3), row(own, 4)


def _blurred(samples: Samples, members: Integers, normals: Floats, step: int) -> Floats:
    """(n / step, kept rounds, lanes): both surfaces' normals, averaged within the overlap alone.

    Averaged over the whole of each surface they would differ wherever either has a border.
    """
    count = len(members)
    slots = np.full(len(samples.areas), -1, np.int32)
    slots[members] = np.arange(count, dtype=np.int32)
    offsets = np.zeros(count + 1, np.int32)
    others = np.full(_LISTED * count + len(samples.neighbours) + 1, count, np.int32)
    _list_neighbours(samples, members, slots, offsets, others)
    # The last row stays zero, and stands in for a neighbour that a member lacks.
    values, areas = aligned((2, count + 1, LANES), float), np.zeros(count + 1)
    values[0, :, 6:] = values[:, -1] = 0.0
    values[0, :-1, :6], areas[:-1] = normals, samples.areas.take(members)
    kept = np.empty((-(-count // step), len(_KEPT), LANES))
    _blur(offsets, others, areas, values, step, kept)
    return kept


@kernel
def _list_neighbours(
    samples: Samples, members: Integers, slots: Integers, offsets: Integers, others: Integers
) -> None:
    """Each member and its neighbours in the overlap, in at least `_LISTED` places."""
    for slot in range(len(members)):
        here, total = as_index(members[slot]), offsets[slot] + 1
        others[as_index(offsets[slot])] = slot
        for link in range(as_index(samples.offsets[here]), as_index(samples.offsets[here + 1])):
            other = slots[as_index(samples.neighbours[link])]
            others[as_index(total)] = other
            total += other >= 0
        others[as_index(total)] = len(members)
        offsets[slot + 1] = max(total, offsets[slot] + _LISTED)


@kernel
def _blur(
    offsets: Integers, others: Integers, areas: Floats, values: Floats, step: int, kept: Floats
) -> None:
    """Rounds of averaging by area, from one half of `values` to the other."""
    done = 0
    for place, wanted in enumerate(_KEPT):
        while done < wanted:
            before, after = values[done % 2], values[1 - done % 2]
            for slot in range(len(offsets) - 1):
                total, area = lanes(before, slot) * areas[slot], areas[slot]
                for link in range(as_index(offsets[slot] + 1), as_index(offsets[slot + 1])):
                    other = as_index(others[link])
                    total += lanes(before, other) * areas[other]
                    area += areas[other]
                put_lanes(after, slot, total * (1.0 / area))
            done += 1
        for each in range(len(kept)):
            put_lanes(kept, each * len(_KEPT) + place, lanes(values[done % 2], each * step))
