"""The model that parts are held against."""

import numpy as np
from scipy.spatial import ConvexHull

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import Features
from geoscale.surface.triangles import Triangles

#: The points that stand for the model's area, and for its hull.
_POINTS, _HULL_POINTS = 20_000, 2000


class Nominal:
    """Kept with the model's features, so that a batch of scans prepares it once."""

    def __init__(self, features: Features) -> None:
        self.features, self.whole = features, Whole.of(features)
        self.centre, self.width = self.whole.centre, self.whole.width
        self.area = features.space.size**2
        self.points, self.normals, _ = features.original_points(_POINTS)
        nearest = self.whole.nearest
        if isinstance(nearest, Triangles):
            nearest = nearest.as_solid()
            self.normals = nearest.feet(self.points).normals
        self.feet = nearest.feet

    @classmethod
    def of(cls, features: Features) -> "Nominal":
        return features.cached(("nominal",), lambda: cls(features))

    @lazy
    def _hull(self) -> Floats:
        return hull_planes(self.points[:: _POINTS // _HULL_POINTS] - self.centre)

    def beyond_hull(self, points: Floats) -> Floats:
        """About how far points lie outside the model's convex hull."""
        return beyond(self._hull, points - self.centre)


def hull_planes(points: Floats) -> Floats:
    """(k, d + 1) the outward normals and offsets of the hull of points (n, d), flat or not."""
    return ConvexHull(points, qhull_options="QJ").equations


def beyond(planes: Floats, points: Floats) -> Floats:
    """Each point's greatest height over some `hull_planes`."""
    chunks = np.array_split(points, 1 + len(points) * len(planes) // 10**6)
    return np.concatenate(
        [(each @ planes[:, :-1].T + planes[:, -1]).max(axis=1) for each in chunks]
    )
