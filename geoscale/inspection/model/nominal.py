"""The model that parts are held against."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import Features
from geoscale.features.primitives.exact import MeshFaces, mesh_faces
from geoscale.inspection.model.edges import creases_of, hole_radii
from geoscale.inspection.model.facets import Facets, Footings
from geoscale.queries.rays import ray_lengths
from geoscale.queries.triangles import Triangles
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import from_parts, normalised

#: The cells of this level, about 2,000, show which ways the model's flat faces look.
_DIRECTION_LEVEL = 7
#: The number of points that stand for the model's area.
_POINTS = 30_000
#: The number of those that stand for its hull.
_HULL_POINTS = 2000
#: The back of a wall is sought at these shares of the model's width.
_DEPTHS = np.geomspace(0.001, 0.03, 7)
#: It is sought under one in this many of the points.
_STRIDE = 60
#: Two faces are parallel above this cosine.
_PARALLEL = 0.99
#: The number of wall thicknesses that are kept for each direction.
_WALLS = 2
#: A ray starts this share of the model's width off its face, which is more than an STL's rounding.
_LIFT = 1e-5
#: The other directions, about a face's normal along z, in which a body around it is sought.
_LEANS = np.array([(1, 0, 1), (-1, 0, 1), (0, 1, 1), (0, -1, 1)])
#: The depth within a body is probed at these shares of the way to its far side.
_PROBES = 0.5, 0.15, 0.04
#: A cloud's disc is drawn as a triangle with this radius, in the square root of its area.
_DISC = 2.0


class Nominal:
    """Kept with the model's features, so that a batch of scans prepares it once.

    `points` and `normals` are spread evenly over the outside of the model. Faces that two of its
    bodies share, or that lie within another body, have none.
    """

    def __init__(self, features: Features) -> None:
        self.features = features
        self.whole = Whole.of(features)
        self.centre = self.whole.centre
        self.width = self.whole.width
        self.lift = _LIFT * self.width
        self.facets = None if features.surface.faces is None else Facets(features.surface)
        points, normals, _ = features.original_points(_POINTS)
        is_buried = np.zeros(len(points), bool)
        if self.facets is not None:
            normals = self.facets.footings(points, self.facets.triangles.side * normals).normals
            if self.whole.is_solid and _count_bodies(self.facets) > 1:
                is_buried = self._runs_within(points, normals) > 0
        self._buried = KDTree(points[is_buried]) if is_buried.any() else None
        self.points = points[~is_buried]
        self.normals = normals[~is_buried]
        self.area = float(features.space.size**2 * (1 - is_buried.mean()))
        self.spacing = float(np.sqrt(self.area / len(self.points)))

    @classmethod
    def of(cls, features: Features) -> "Nominal":
        return features.cached(("nominal",), lambda: cls(features))

    def footings(self, points: Floats, facing: Floats | None = None) -> Footings:
        """The nearest places, on the faces that look the way of `facing` if the model is a mesh."""
        if self.facets is None:
            return Footings(*self.whole.nearest.feet(points), np.zeros(len(points), int))
        return self.facets.footings(points, facing)

    def with_depths(self, points: Floats, footings: Footings) -> Footings:
        """A point on a face that lies within another body is as deep as that body is there."""
        if self._buried is None:
            return footings
        places = footings.places(points)
        gaps = self._buried.query(places, distance_upper_bound=2 * self.spacing)[0]
        near = np.flatnonzero(np.isfinite(gaps))
        runs = self._runs_within(places[near], footings.normals[near])
        is_within = runs > footings.distances[near].clip(0)
        near, runs = near[is_within], runs[is_within]
        depths = np.zeros(len(near))
        for share in _PROBES:
            probes = places[near] + (share * runs)[:, None] * footings.normals[near]
            depths = np.maximum(depths, np.abs(self.footings(probes).distances))
        distances = footings.distances.copy()
        distances[near] = np.minimum(distances[near], -depths)
        return footings._replace(distances=distances)

    def _runs_within(self, places: Floats, normals: Floats) -> Floats:
        """How far the normal of each place runs within another body; 0 if it is in the open.

        Rays to every side must agree, since a mesh may have a few faces that are wound wrongly.
        """
        within = self._runs_to_back(places, normals)
        for lean in _LEANS:
            rows = np.flatnonzero(within)
            rays = normalised(lean @ tangent_frames(normals[rows]))
            within[rows] *= self._runs_to_back(places[rows], rays) > 0
        return within

    def _runs_to_back(self, places: Floats, rays: Floats) -> Floats:
        """0 for a ray that first meets the front of a face, or nothing."""
        runs = self.runs(places, rays)
        hit = np.flatnonzero(np.isfinite(runs))
        ends = places[hit] + (runs[hit] - self.lift)[:, None] * rays[hit]
        is_back = np.abs(self.footings(ends, rays[hit]).distances) < 2 * self.lift
        within = np.zeros(len(places))
        within[hit[is_back]] = runs[hit[is_back]]
        return within

    def runs(self, places: Floats, rays: Floats) -> Floats:
        """How far unit rays run from places on the model until they meet it again, or ∞."""
        return self.lift + ray_lengths(self.triangles, places + self.lift * rays, rays)

    @lazy
    def triangles(self) -> Triangles:
        """What rays are cast at. A cloud has a triangle for each of its `points`."""
        if self.facets is not None:
            return self.facets.triangles
        angles = 2 * np.pi * np.arange(3) / 3
        arms = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(3)])
        corners = self.points[:, None] + self.overhang * arms @ tangent_frames(self.normals)
        return Triangles.as_wound(
            corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3)
        )

    @lazy
    def overhang(self) -> float:
        """How far `triangles` may reach beyond the true surface."""
        if self.facets is not None:
            return self.facets.margin
        return _DISC * max(self.spacing, float(self.features.space.spacing))

    @lazy
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @lazy
    def creases(self) -> KDTree | None:
        return self.facets and creases_of(self.facets, self.width)

    @lazy
    def hole_radii(self) -> Floats:
        """For each facet, as from `edges.hole_radii`."""
        return np.zeros(1) if self.facets is None else hole_radii(self.facets, self.whole.is_solid)

    @lazy
    def faces(self) -> MeshFaces:
        """The mesh's facets by the planes, cylinders, cones and spheres that they stand for."""
        facets = self.facets
        assert facets is not None
        corners = facets.vertices[facets.faces]
        return mesh_faces(corners, facets.normals, facets.twins, facets.numbers)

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
        faces = self.points[self.normals @ normal > _PARALLEL][::_STRIDE]
        footings = self.footings((faces[:, None] - np.outer(depths, normal)).reshape(-1, 3))
        is_back = (footings.slopes @ normal < -_PARALLEL).reshape(-1, len(depths))
        found = (depths - footings.distances.reshape(is_back.shape))[is_back]
        steps, counts = np.unique(np.round(found / depths[0] * 4), return_counts=True)
        return steps[np.argsort(-counts, kind="stable")[:_WALLS]] * depths[0] / 4

    @lazy
    def _hull(self) -> Floats:
        return hull_planes(self.points[:: _POINTS // _HULL_POINTS] - self.centre)

    def beyond_hull(self, points: Floats) -> Floats:
        """About how far points lie outside the model's convex hull."""
        return beyond(self._hull, points - self.centre)

    def is_within_bounds(self, points: Floats, margin: float) -> Booleans:
        low = self.points.min(axis=0) - margin
        high = self.points.max(axis=0) + margin
        return np.asarray(((points > low) & (points < high)).all(axis=1))


def _count_bodies(facets: Facets) -> int:
    sides = np.flatnonzero(facets.twins >= 0)
    pairs = sides // 3, facets.twins[sides] // 3
    links = csr_array((np.ones(len(sides), bool), pairs), shape=(len(facets.faces),) * 2)
    return int(connected_components(links, directed=False)[0])


def hull_planes(points: Floats) -> Floats:
    """(k, d + 1) the outward normals and offsets of the hull of points (n, d), flat or not."""
    return ConvexHull(points, qhull_options="QJ").equations


def beyond(planes: Floats, points: Floats) -> Floats:
    """Each point's greatest height over some `hull_planes`."""
    chunks = np.array_split(points, 1 + len(points) * len(planes) // 10**6)
    return np.concatenate(
        [(each @ planes[:, :-1].T + planes[:, -1]).max(axis=1) for each in chunks]
    )
