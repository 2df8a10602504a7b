"""Telling deviations from noise and stray points, by the medians of neighbouring points."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import betaincinv

from geoscale._tables import middle, some
from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers

#: The numbers of points that a median may be taken over.
_WINDOWS = 5, 7, 11, 19, 35, 67, 131, 259
#: The surface around a window is the median of this many points.
_BROAD = 67
#: The chance that noise alone fails a scan.
_FALSE_ALARM = 1e-3
#: Noise and spacing are measured at this many points, each with this many neighbours.
_PROBES, _AROUND = 10_000, 12
#: A point is a stray if its neighbours are this many times as far away as those of nine in ten
#: others, unless they lie on a surface: their spread across it is under this share of that along.
_SPARSE, _FLAT = 2.5, 0.15
#: The fewest points of a region.
_SMALLEST = 3
#: The most neighbours that are held in memory at once.
_CHUNK = 2_000_000


class Noise(NamedTuple):
    """What single points of a scan are worth."""

    sigma: float  #: of a point's distance about its neighbours'
    reach: float  #: within which nine points in ten have their `_AROUND` nearest
    #: The windows, smallest first, each with the most by which noise moves its median.
    windows: dict[int, float]
    suffices: bool  #: whether the last of those margins is within half of the tolerance

    @property
    def resolution(self) -> float:
        """The width of a spot that fills the largest window."""
        return float(2 * self.reach * np.sqrt(max(self.windows) / _AROUND))


class Neighbourhoods:
    def __init__(self, points: Floats) -> None:
        self.points = points
        self.tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def around(self, members: Integers, count: int = _AROUND) -> tuple[Floats, Integers]:
        """The distances and numbers (k, count) of some points' nearest, themselves first."""
        counts = range(1, min(count, len(self.points)) + 1)
        return self.tree.query(self.points[members], counts, workers=thread_count())

    def areas(self, members: Integers) -> Floats:
        return np.pi * self.around(members)[0][:, -1] ** 2 / (_AROUND - 1)

    def noise(self, distances: Floats, tolerance: float, near: Integers) -> Noise:
        """From the points `near` the model. Windows grow until noise is half of the tolerance."""
        probes = some(near, _PROBES)
        gaps, around = self.around(probes)
        medians = np.median(distances[around[:, 1:]], axis=1)
        sound = np.abs(medians) <= max(tolerance, middle(np.abs(medians)))
        errors, windows = np.abs(distances[probes] - medians)[sound], {}
        for size in _WINDOWS:
            # A median is off by an amount only if most of its points are, all to one side.
            half = size // 2 + 1
            share = betaincinv(half, half, _FALSE_ALARM / len(near))
            margin = float(np.quantile(errors, 1 - 2 * share))
            windows[size] = margin
            if margin <= tolerance / 2:
                break
        reach = float(np.quantile(gaps[sound, -1], 0.9))
        return Noise(1.4826 * middle(errors), reach, windows, margin <= tolerance / 2)

    def strays(self, members: Integers, noise: Noise) -> Booleans:
        gaps, around = self.around(members)
        is_stray = gaps[:, -1] > _SPARSE * noise.reach
        arms = self.points[around[is_stray]]
        arms -= arms.mean(axis=1, keepdims=True)
        variances = np.linalg.eigvalsh(arms.mT @ arms)
        is_stray[is_stray] = variances[:, 0] > _FLAT**2 * variances[:, 1]
        return is_stray

    def is_patch(self, members: Integers, noise: Noise) -> bool:
        """Whether some points are a piece of surface, and not strays that lie close by chance."""
        if not _SMALLEST <= len(members) < _AROUND:
            return len(members) >= _AROUND
        return middle(self.around(members, _WINDOWS[0])[0][:, -1]) < noise.reach

    def deviations(
        self, members: Integers, distances: Floats, noise: Noise, tolerance: float
    ) -> Floats:
        """For some points, the median of the largest window in which it counts; 0 if in none.

        It counts if it is beyond the tolerance, and noise cannot have lifted it there from half of
        the tolerance, or from the surface around it.
        """
        sides = np.sign(distances[members])
        medians = sides * self._medians(members, distances, list(noise.windows))
        margins = np.array(list(noise.windows.values()))[:, None]
        counts = medians > np.maximum(tolerance, tolerance / 2 + margins)
        close = counts.any(axis=0) & ~(medians > tolerance + margins).any(axis=0)
        broad = sides[close] * self._medians(members[close], distances, [_BROAD])
        counts[:, close] &= (broad > tolerance) | (medians[:, close] > broad + margins)
        last = len(counts) - 1 - counts[::-1].argmax(axis=0)
        return sides * np.where(counts, medians, 0.0)[last, np.arange(len(members))]

    def _medians(self, members: Integers, values: Floats, sizes: list[int]) -> Floats:
        """(sizes, members), for sizes that grow."""
        found = []
        for chunk in np.array_split(members, 1 + len(members) * sizes[-1] // _CHUNK):
            around = values[self.around(chunk, sizes[-1])[1]]
            found.append([np.median(around[:, :size], axis=1) for size in sizes])
        return np.hstack(found)

    def pieces(self, members: Integers, is_outside: Booleans, reach: float) -> list[Integers]:
        """The places in `members` of each group on one side of the model that shares neighbours.

        Neighbours count within `reach`, or twice as far as the nearest where points are sparser.
        """
        gaps, around = self.around(members)
        rows, cols = np.nonzero(gaps <= np.maximum(reach, 2 * gaps[:, 1:2]))
        ends = 2 * around[rows, cols] + is_outside[rows]
        shape = (2 * len(self.points),) * 2
        links = csr_array(
            (np.ones(len(rows), bool), (2 * members[rows] + is_outside[rows], ends)), shape
        )
        return grouped(connected_components(links, directed=False)[1][2 * members + is_outside])


def grouped(labels: Integers) -> list[Integers]:
    """The places of each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
