"""What the shape of an overlap proves: how firmly it fixes a pose, and its shared relief."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from geoscale._compiled import as_index, kernel
from geoscale._lanes import LANES, lanes, put_lanes
from geoscale._types import Floats, Integers
from geoscale.surface.samples import Samples

#: Means over an overlap are taken on no more cells than this.
_AVERAGED = 2000
#: Relief is the difference between the normals after these two numbers of rounds of averaging.
_FINER, _COARSER = 1, 4
#: Stiffness is measured on the normals after the first of these; the second is their smooth part.
_STEADY, _SMOOTH = 3, 12
_KEPT = (0, _FINER, _STEADY, _COARSER, _SMOOTH)
#: The stiffness that a featureless surface seems to have: from sampling, and from its own noise
#: when it is matched with a copy of itself.
_SLACK, _SLACK_PER_ROUGHNESS = 2e-4, 0.03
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

    def free_motions(self, leniency: float = 1.0) -> Floats:
        """The motions that the overlap resists no more than its noise alone would seem to."""
        slack = _SLACK + _SLACK_PER_ROUGHNESS * self.roughness
        return self.motions[self.stiffness < leniency * slack]


def shape_of(
    cells: Samples, members: Integers, points: Floats, normals: Floats, weights: Floats, grows: bool
) -> Shape:
    """Of some cells, given their placed `points` and both surfaces' `normals` (n, 6) there."""
    step = 1 + len(members) // _AVERAGED
    raw, finer, steady, coarser, smooth = _blurred(cells, members, normals, step)
    points, weights = points[::step], weights[::step] / (weights[::step].sum() + 1e-300)
    pivot = weights @ points
    arms = np.subtract(points.T, pivot[:, None], order="C")
    spread = (arms * weights) @ arms.T
    lever = float(np.sqrt(spread.trace())) + 1e-300
    arms /= lever
    # Scanners lean normals towards themselves; that smooth part of the difference is no noise.
    difference = steady[0] - steady[1] - (smooth[0] - smooth[1])
    terms = _terms(arms, np.array([(steady[0] + steady[1]) / 2, difference / 2, *finer]))
    terms = terms[:, : 6 + grows]
    stiffness, motions = _stiffness(arms, terms[0], terms[1], weights)
    ours, theirs = motions @ terms[2], motions @ terms[3]
    blocked = (np.minimum(np.abs(ours), np.abs(theirs)) > _BLOCKING) & (ours * theirs > 0)
    return Shape(
        pivot,
        lever,
        np.linalg.eigh(spread)[1].T,
        motions,
        stiffness,
        blocked @ weights,
        _correlation(finer - coarser, weights),
        float((np.square(raw - finer) @ weights).sum()) / 2,
    )


def _terms(arms: Floats, normals: Floats) -> Floats:
    """(k, 7, n): the speed along normals (k, 3, n) for a unit of each turn, shift and growth."""
    (a, b, c), (x, y, z) = arms, normals.swapaxes(0, 1)
    rows = b * z - c * y, c * x - a * z, a * y - b * x, x, y, z, a * x + b * y + c * z
    return np.array(rows).swapaxes(0, 1)


def _stiffness(
    arms: Floats, signal: Floats, noise: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Solve K m = λ M m, for K = Σ (velocity · normal)² less its noise, and M = Σ |velocity|²."""
    mass = np.eye(len(signal)) * (1 + 1e-9)
    mass[:3, :3] -= (arms * weights) @ arms.T
    values, vectors = eigh((signal * weights) @ signal.T - (noise * weights) @ noise.T, mass)
    return values, vectors.T


def _correlation(band: Floats, weights: Floats) -> float:
    shared = ((band[0] * band[1]) @ weights).sum()
    return float(2 * shared / ((np.square(band) @ weights).sum() + 1e-12))


def _blurred(samples: Samples, members: Integers, normals: Floats, step: int) -> Floats:
    """(kept rounds, 2, 3, n / step): both surfaces' normals, averaged within the overlap alone.

    Averaged over the whole of each surface they would differ wherever either has a border.
    """
    count = len(members)
    slots = np.full(len(samples.areas), -1, np.int32)
    slots[members] = np.arange(count, dtype=np.int32)
    # The last row stays zero, and stands in for a neighbour that a member lacks.
    values = np.zeros((2, count + 1, LANES))
    values[0, :-1, :6] = normals
    offsets = np.zeros(count + 1, np.int32)
    others = np.full(_LISTED * count + len(samples.neighbours) + 1, count, np.int32)
    _list_neighbours(samples, members, slots, offsets, others)
    areas = np.append(samples.areas[members], 0.0)
    kept = np.empty((len(_KEPT), 6, -(-count // step)))
    for place, (done, wanted) in enumerate(zip((0, *_KEPT), _KEPT, strict=False)):
        _blur(offsets, others, areas, values, done, wanted)
        kept[place] = values[wanted % 2, :-1:step, :6].T
    return kept.reshape(len(_KEPT), 2, 3, -1)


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
    offsets: Integers, others: Integers, areas: Floats, values: Floats, start: int, stop: int
) -> None:
    """Rounds of averaging by area, from one half of `values` to the other."""
    for done in range(start, stop):
        before, after = values[done % 2], values[1 - done % 2]
        for slot in range(len(offsets) - 1):
            total, area = lanes(before, slot) * areas[slot], areas[slot]
            for link in range(as_index(offsets[slot] + 1), as_index(offsets[slot + 1])):
                other = as_index(others[link])
                total += lanes(before, other) * areas[other]
                area += areas[other]
            put_lanes(after, slot, total * (1.0 / area))
