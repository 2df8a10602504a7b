"""The distance to a scan or a cloud, which stands for the surface that its samples' discs make."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import joined
from geoscale._threads import thread_count
from geoscale._types import Floats
from geoscale.queries.triangles import Feet
from geoscale.surface.transforms import normalised

#: Discs with this radius, in the square root of their areas, leave no gaps among random samples.
_RADIUS = 1.8
#: The nearest disc is sought among those of this many samples.
_AROUND = 6
#: The points that are queried at a time, which bounds the memory.
_CHUNK = 100_000


@dataclass(frozen=True, eq=False)
class Discs:
    tree: KDTree
    normals: Floats
    widths: Floats  #: the square roots of the samples' areas

    @classmethod
    def of(cls, points: Floats, normals: Floats, areas: Floats) -> "Discs":
        kept = areas > 0
        tree = KDTree(points[kept], balanced_tree=False, compact_nodes=False)
        return cls(tree, normals[kept], np.sqrt(areas[kept]))

    def distances(self, points: Floats, reach: float) -> Floats:
        """Without a sign, to a small disc at the nearest sample; `reach` if that is further."""
        gaps, nearest = self.tree.query(points)
        heights = np.vecdot(points - self.tree.data[nearest], self.normals[nearest])
        return np.minimum(np.hypot(heights, _beyond(gaps, heights, self.widths[nearest])), reach)

    def feet(self, points: Floats) -> Feet:
        return joined(list(map(self._feet, np.array_split(points, 1 + len(points) // _CHUNK))))

    def _feet(self, points: Floats) -> Feet:
        counts = range(1, min(_AROUND, self.tree.n) + 1)
        gaps, around = self.tree.query(points, counts, workers=thread_count())
        arms = points[:, None] - self.tree.data[around]
        heights = np.vecdot(arms, self.normals[around])
        beyond = _beyond(gaps, heights, _RADIUS * self.widths[around])
        best = np.arange(len(points)), np.hypot(heights, beyond).argmin(axis=1)
        normals, height, past = self.normals[around[best]], heights[best], beyond[best]
        offsets = height[:, None] * normals
        offsets += past[:, None] * normalised(arms[best] - offsets)
        # Past its rim a disc cannot tell the side, but those round the corner can.
        sides = np.where(past > np.abs(height), heights.sum(axis=1), height)
        slopes = np.where(past[:, None] > 0, np.sign(sides)[:, None] * normalised(offsets), normals)
        return Feet(np.copysign(np.hypot(height, past), sides), slopes, normals)


def _beyond(gaps: Floats, heights: Floats, radii: Floats) -> Floats:
    """How far points lie sideways beyond the rims of discs."""
    return np.maximum(np.sqrt(np.maximum(gaps**2 - heights**2, 0)) - radii, 0)
