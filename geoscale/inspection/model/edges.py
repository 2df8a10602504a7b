"""A mesh's sharp edges, and the holes that it should not have."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.inspection.model.facets import Facets, Footings, spread_along

#: Facets meet in a crease if the cosine between them is below this: 37°, so that a chamfer has two.
_SHARP = 0.8
#: Creases are sampled at this share of the model's width, unless that gives too many points.
_SPACING = 1e-3
#: The most points on all creases.
_MOST_POINTS = 100_000
#: A point over a hole is within this many times the hole's radius of its rim.
_ACROSS = 1.5
#: A point is beside a facet, and not over it, if the cosine of its slope is below this.
_BESIDE = 0.95


def creases_of(facets: Facets, width: float) -> KDTree | None:
    """Points along the sharp edges, if there are any."""
    sides = np.flatnonzero(facets.twins > np.arange(len(facets.twins)))
    is_sharp = (
        np.vecdot(facets.normals[sides // 3], facets.normals[facets.twins[sides] // 3]) < _SHARP
    )
    if not is_sharp.any():
        return None
    starts, ends = (each[sides[is_sharp]] for each in facets.sides())
    length = np.linalg.norm(ends - starts, axis=1).sum()
    return KDTree(spread_along(starts, ends, max(_SPACING * width, length / _MOST_POINTS))[0])


def hole_radii(facets: Facets, is_closed: bool) -> Floats:
    """For each facet, the radius of the hole whose rim it touches, or 0.

    The longest border of a mesh that is not nearly closed is its outline. A crack has no area, and
    so no radius. Every opening of a STEP file is meant.
    """
    sides = np.flatnonzero(facets.twins < 0)
    if facets.numbers is not None or not len(sides):
        return np.zeros(len(facets.faces))
    ends: Integers = np.array([facets.welded.ravel(), np.roll(facets.welded, -1, 1).ravel()])
    count = facets.welded.max() + 1
    links = csr_array((np.ones(len(sides), bool), tuple(ends[:, sides])), shape=(count, count))
    loops = connected_components(links, directed=False)[1]
    starts, stops = (each[sides] - facets.triangles.origin for each in facets.sides())
    own = loops[ends[0, sides]]
    radii = np.zeros(count)
    areas = np.linalg.norm(sums_by(own, np.cross(starts, stops)), axis=1) / 2
    radii[: len(areas)] = np.sqrt(areas / np.pi)
    if not is_closed:
        radii[np.bincount(own, np.linalg.norm(stops - starts, axis=1)).argmax()] = 0
    return radii[loops[facets.welded]].max(axis=1)


def is_over_hole(radii: Floats, footings: Footings) -> Booleans:
    """Which points lie where the mesh has a hole, so that it says nothing of them."""
    is_beside = np.abs(np.vecdot(footings.slopes, footings.normals)) < _BESIDE
    return is_beside & (np.abs(footings.distances) < _ACROSS * radii[footings.facets])
