"""The model that parts are held against."""

import numpy as np
from scipy.spatial import ConvexHull

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import Features
from geoscale.queries.triangles import Triangles
from geoscale.surface.transforms import from_parts

#: The cells of this level, about 2,000, show which ways its flat faces look.
_DIRECTION_LEVEL = 7
#: The points that stand for the model's area, and for its hull.
_POINTS, _HULL_POINTS = 20_000, 2000
#: The back of a wall is sought at these shares of the width, under every so many of those points.
_DEPTHS, _STRIDE = np.geomspace(0.001, 0.03, 7), 40
#: Faces are parallel above this cosine, and so many thicknesses are kept for each direction.
_SQUARE, _WALLS = 0.99, 2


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
    def near_misses(self) -> Floats:
        """(k, 4, 4) the motions after which most of a scan may lie on the model again.

        They are its near symmetries, and the shifts that lay one face of a thin wall on the other.
        """
        level = min(_DIRECTION_LEVEL, self.features.space.finest)
        shifts = [
            from_parts(np.eye(3), side * thickness * normal)
            for normal in self.features.directions(level)
            for thickness in self._thicknesses(normal)
            for side in (1, -1)
        ]
        return np.concatenate([near_symmetries(self.whole), np.reshape(shifts, (-1, 4, 4))])

    def _thicknesses(self, normal: Floats) -> Floats:
        """Of the commonest thin walls that face one way."""
        depths = self.width * _DEPTHS
        faces = self.points[self.normals @ normal > _SQUARE][::_STRIDE]
        feet = self.feet((faces[:, None] - np.outer(depths, normal)).reshape(-1, 3))
        is_back = (feet.slopes @ normal < -_SQUARE).reshape(-1, len(depths))
        found = (depths - feet.distances.reshape(is_back.shape))[is_back]
        steps, counts = np.unique(np.round(found / depths[0] * 4), return_counts=True)
        return steps[np.argsort(-counts, kind="stable")[:_WALLS]] * depths[0] / 4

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
