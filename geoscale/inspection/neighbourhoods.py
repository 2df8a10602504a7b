"""Telling deviations from noise and stray points, by the medians of neighbouring points."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import bdtrc, betaincinv

from geoscale._tables import middle, some
from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers
from geoscale.features.primitives.exact import grouped as grouped

#: The numbers of points that a median may be taken over. Those of a row share one search.
_WINDOWS = (5, 7, 11), (19, 35), (67, 131), (259,)
#: The chance that noise alone fails a scan.
_FALSE_ALARM = 1e-3
#: The number of points at which noise and spacing are measured.
_PROBES = 10_000
#: The neighbours of a point, with itself, that show the spacing and the surface there.
_AROUND = 12
#: A stray's neighbours are this many times as far away as those of nine in ten other points.
_SPARSE = 2.5
#: Points lie on a surface if their spread across it is under this share of that along it.
_FLAT = 0.15
#: The fewest points of a region.
_SMALLEST = 3
#: The most neighbours that are found for a wide window. Such windows overlap, so a sample will do.
_MOST_NEIGHBOURS = 1_000_000
#: A wider window is tried while the median is less than this share of the margin inside the limit.
_PROMISING = 0.25
#: A point is far out if it is beyond its limit by this many times the noise.
_FAR_OUT = 3.0
#: At least this share of a sound surface's points may be far out, as glints are.
_OUTLIERS = 0.0005
#: Outliers gather at edges, so a place may have this many times the share that the scan has.
_GATHERED = 3.0
#: But it has no more than this further share.
_MOST_GATHERED = 0.05
#: Far points are in a fault, if one is proved, where outliers would gather so less often than this.
_UNUSUAL = 0.05
#: A region's peak is sought at this many of its points.
_PEAKS = 100
#: It is taken from the smallest window whose margin is below this share of it.
_PRECISE = 0.15


class Noise(NamedTuple):
    """What single points of a scan are worth."""

    sigma: float  #: of a point's distance about its neighbours'
    reach: float  #: within which nine points in ten have their `_AROUND` nearest
    #: For each window, smallest first, the most by which noise moves its median.
    margins: dict[int, float]
    errors: Floats  #: of some points about their neighbours, without a sign

    def window_for(self, tolerance: float) -> int | None:
        """The smallest whose margin is within half of a tolerance."""
        return next((size for size, each in self.margins.items() if each <= tolerance / 2), None)

    def resolution(self, tolerance: float) -> float:
        """The width of a spot that fills that window."""
        window = self.window_for(tolerance) or max(self.margins)
        return float(2 * self.reach * np.sqrt(window / _AROUND))


class Neighbourhoods:
    def __init__(self, points: Floats) -> None:
        self.points = points
        self.tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def around(self, members: Integers, count: int = _AROUND) -> tuple[Floats, Integers]:
        """The distances and numbers (k, count) of some points' nearest, themselves first."""
        counts = range(1, min(count, len(self.points)) + 1)
        return self.tree.query(self.points[members], counts, workers=thread_count())

    def noise(self, distances: Floats, near: Integers) -> Noise:
        """From the points `near` the model."""
        probes = some(near, _PROBES)
        gaps, around = self.around(probes)
        errors = np.abs(distances[probes] - np.median(distances[around[:, 1:]], axis=1))
        margins = {}
        for size in (size for row in _WINDOWS for size in row):
            # A median is off by an amount only if most of its points are, all to one side.
            half = size // 2 + 1
            share = betaincinv(half, half, _FALSE_ALARM / len(near))
            margins[size] = float(np.quantile(errors, 1 - 2 * share))
        return Noise(1.4826 * middle(errors), float(np.quantile(gaps[:, -1], 0.9)), margins, errors)

    def strays(self, gaps: Floats, around: Integers, noise: Noise) -> Booleans:
        is_stray = gaps[:, -1] > _SPARSE * noise.reach
        variances = spreads_of(self.points[around[is_stray]])[0]
        is_stray[is_stray] = variances[:, 0] > _FLAT**2 * variances[:, 1]
        return is_stray

    def beyond(
        self, members: Integers, around: Integers, offsets: Floats, halves: Floats, noise: Noise
    ) -> tuple[Booleans, Booleans]:
        """Which of some points are in a place that is out of tolerance, and which prove it.

        `offsets` are from the middle of each point's zone, and `halves` is half of its width.
        A point proves it if the median in some window is beyond by more than noise can explain, or
        if more of its neighbours are far out than outliers can.
        """
        is_beyond, is_proof = np.zeros((2, len(members)), bool)
        left = np.arange(len(members))
        far = _FAR_OUT * noise.sigma
        share = float(np.mean(noise.errors > halves.min() + far))
        outliers = np.clip(_GATHERED * share, _OUTLIERS, min(share + _MOST_GATHERED, 1.0))
        for row in _WINDOWS:
            if row is not _WINDOWS[0]:
                left = np.sort(some(left, _MOST_NEIGHBOURS // row[-1]))
                around = self.around(members[left], row[-1])[1]
            own = offsets[around]
            values = np.sign(own[:, :1]) * own - halves[around]
            for size in row:
                medians = np.median(values[:, :size], axis=1)
                is_proof[left] |= medians > noise.margins[size]
            if row is _WINDOWS[0]:
                is_beyond = medians > 0
            is_far = np.abs(own) - halves[around] > far
            others = is_far[:, 1:].sum(axis=1)
            chances = bdtrc(others - 1, is_far.shape[1] - 1, outliers)
            is_proof[left] |= is_far[:, 0] & (outliers * chances < _FALSE_ALARM / len(offsets))
            is_open = medians > -_PROMISING * noise.margins[size]
            is_unusual = is_far[:, 0] & (chances < _UNUSUAL)
            is_beyond[left] |= is_unusual
            is_open |= is_unusual
            left = left[is_open & ~is_proof[left]]
        return is_beyond | is_proof, is_proof

    def is_patch(self, members: Integers, noise: Noise) -> bool:
        """Whether some points are a piece of surface, and not strays that lie close by chance."""
        if not _SMALLEST <= len(members) < _AROUND:
            return len(members) >= _AROUND
        return middle(self.around(members, _WINDOWS[0][0])[0][:, -1]) < noise.reach

    def peak(self, members: Integers, sizes: Floats, noise: Noise) -> tuple[int, float]:
        """The place and the value of the greatest median of `sizes` among some points.

        The window depends on the noise and on that value, and so not on the tolerance.
        """
        highest = np.argsort(-sizes[members])
        chosen = members[np.union1d(highest[:_PEAKS], some(highest, _PEAKS))]
        windows = [*_WINDOWS[0], *_WINDOWS[1]]
        values = sizes[self.around(chosen, windows[-1])[1]]
        for size in windows:
            medians = np.median(values[:, :size], axis=1)
            if noise.margins[size] < _PRECISE * medians.max() or size > len(members):
                break
        # A region that is one point wide fills no window.
        return int(chosen[medians.argmax()]), max(float(medians.max()), middle(sizes[members]))


def spreads_of(groups: Floats) -> tuple[Floats, Floats]:
    """The variances (k, 3) of groups of points (k, n, 3), least first, and their normals (k, 3)."""
    arms = groups - groups.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(arms.mT @ arms)
    return variances.clip(0), axes[:, :, 0]


def areas_of(gaps: Floats) -> Floats:
    """What each point stands for, from the distances of its neighbours."""
    return np.pi * gaps[:, -1] ** 2 / max(gaps.shape[1] - 1, 1)


def pieces_of(members: Integers, gaps: Floats, around: Integers, reach: float) -> list[Integers]:
    """The places in `members` of each group of them that shares neighbours.

    Neighbours count within `reach`, or twice as far as the nearest where points are sparser.
    """
    if not len(members):
        return []
    rows, cols = np.nonzero(gaps <= np.maximum(reach, 2 * gaps[:, 1:2]))
    count = int(max(around.max(), members.max())) + 1
    ends = members[rows], around[rows, cols]
    links = csr_array((np.ones(len(rows), bool), ends), shape=(count, count))
    return grouped(connected_components(links, directed=False)[1][members])


def connected(points: Floats, reach: float) -> list[Integers]:
    """The places of each group of points that are linked by steps of less than `reach`."""
    members = np.arange(len(points))
    if len(points) < 2:
        return [members] * len(points)
    gaps, around = Neighbourhoods(points).around(members)
    is_near = gaps < reach
    return pieces_of(members, gaps * is_near, np.where(is_near, around, members[:, None]), reach)
