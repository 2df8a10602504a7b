"""A coloured mesh through the points of a group."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from geoscale._threads import thread_count
from geoscale._types import Booleans, Floats, Integers
from geoscale.assembly.isosurface import zero_surface
from geoscale.assembly.layout import surround_object
from geoscale.assembly.poisson import MOST_DEPTH, ROOT_CELLS, solve_indicator
from geoscale.errors import InputError
from geoscale.surface.surface import Surface

#: The cube that is solved in is at least this many times as wide as the points.
_MARGIN = 2.0
#: A point's area is its share of the disc that holds this many neighbours.
_NEIGHBOURS = 8
#: In cells: the widest that a point is taken to be, however far its neighbours are.
_WIDEST = 4.0
#: The mesh counts as measured within this many cells of a point.
_MEASURED = 2.0
#: It also does within this many of the point's widths.
_MEASURED_WIDTHS = 1.2
_REACH = _MEASURED_WIDTHS * _WIDEST
#: Loose parts of an object with less than this share of the faces are noise.
_OBJECT_LEAST_PART = 0.01
#: The same for a scene.
_SCENE_LEAST_PART = 0.0002
#: Bulges are sought on a lattice that is this many halvings coarser, at a 16th of the cost.
_DRAFT_LEVELS = 2
#: In cells: a point this near to a convex hull lies on it.
_ON_HULL = 0.5
#: The most distances from points to planes that are held at once.
_MOST_DISTANCES = 1 << 22
#: Each step moves a vertex by this share of the way to the mean of its neighbours.
_TAUBIN = (0.5, -0.53) * 2
#: A vertex takes its colour from this many points.
_COLOR_POINTS = 4
#: In cells: a filled hole fades to the mean colour over this distance from its rim.
_FADE = 8.0


def reconstruct(cloud: Surface, spacing: float) -> Surface:
    """A mesh with cells `spacing` wide, through one layer of points with normals.

    If the points surround an object it is closed, within their convex hull. Otherwise it is trimmed
    to where there are points.
    """
    assert cloud.given_normals is not None
    low, high = cloud.points.min(axis=0), cloud.points.max(axis=0)
    depth = max(math.ceil(math.log2(_MARGIN * (high - low).max() / spacing / ROOT_CELLS + 1)), 1)
    if depth > MOST_DEPTH:
        raise InputError("a few points lie too far from the rest to make a mesh; leave them out")
    across = ROOT_CELLS << depth
    origin = (low + high - across * spacing) / 2
    points, normals = (cloud.points - origin) / spacing, cloud.given_normals
    tree = KDTree(points, balanced_tree=False)
    widths = _widths(tree)
    closed = surround_object(points, normals)
    areas = widths**2
    if closed:
        cap_points, cap_normals = _caps(tree, normals, widths, depth)
        points, normals = np.vstack([points, cap_points]), np.vstack([normals, cap_normals])
        areas = np.append(areas, _widths(KDTree(cap_points)) ** 2)
    vertices, faces = _poisson_surface(points, normals, areas, depth, closed=closed)
    if not closed:
        faces = faces[_is_measured(vertices, tree, widths)[faces].all(axis=1)]
    if not len(faces):
        raise InputError("the scans are too sparse to make a mesh of")
    faces = _without_crumbs(faces, _OBJECT_LEAST_PART if closed else _SCENE_LEAST_PART)
    used, faces = np.unique(faces, return_inverse=True)
    faces = faces.reshape(-1, 3)
    vertices = _smoothed(vertices[used], faces)
    colors = None if cloud.colors is None else _colors_at(vertices, tree, cloud.colors)
    return Surface.from_mesh(vertices * spacing + origin, faces, colors=colors)


def _poisson_surface(
    points: Floats, normals: Floats, areas: Floats, depth: int, *, closed: bool
) -> tuple[Floats, Integers]:
    """Vertices and faces. Lengths are in cells, as for `solve_indicator`."""
    bands = solve_indicator(points, normals, areas, depth, closed=closed)
    cell = 2 ** (depth + 1 - len(bands))
    reach = ROOT_CELLS << depth if closed else _REACH
    box = (points.min(axis=0) - reach) / cell, (points.max(axis=0) + reach) / cell
    vertices, faces = zero_surface(bands, *box)
    return vertices * cell, faces


def _caps(tree: KDTree, normals: Floats, widths: Floats, depth: int) -> tuple[Floats, Floats]:
    """Points and normals on the convex hull, where the solid would bulge through it unmeasured.

    Screening holds the indicator at zero on the points, although the part of the surface that is
    missing should lower it there. That inflates the solid through every hole, by about a quarter
    of the hole's radius. So a coarse draft is solved, and its bulges are pressed onto the hull.
    """
    levels = min(_DRAFT_LEVELS, depth - 1)
    cell = 2**levels
    vertices, faces = _poisson_surface(
        tree.data / cell, normals, (widths / cell) ** 2, depth - levels, closed=True
    )
    if not len(faces):
        return vertices, vertices
    vertices = cell * vertices[np.unique(_without_crumbs(faces, _OBJECT_LEAST_PART))]
    # Stray points, which the draft does not reach, would widen the hull.
    distances, nearest = tree.query(vertices, workers=thread_count())
    reached = tree.data[np.unique(nearest[distances < _MEASURED * cell])]
    if len(reached) <= _NEIGHBOURS:
        return vertices[:0], vertices[:0]
    planes = ConvexHull(reached, qhull_options="QJ").equations
    vertices = vertices[~_is_measured(vertices, tree, widths)]
    heights, ups = _heights_over(planes, vertices)
    feet = vertices - heights[:, None] * ups
    is_cap = (heights > 0) & (_heights_over(planes, feet)[0] < _ON_HULL)
    is_cap &= ~_is_measured(feet, tree, widths)
    return feet[is_cap], ups[is_cap]


def _heights_over(planes: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Each point's greatest height over any of the planes (k, 4), and that plane's normal."""
    parts = np.array_split(points, 1 + len(points) * len(planes) // _MOST_DISTANCES)
    highest = planes[
        np.concatenate([(part @ planes[:, :3].T + planes[:, 3]).argmax(axis=1) for part in parts])
    ]
    return np.einsum("ij,ij->i", points, highest[:, :3]) + highest[:, 3], highest[:, :3]


def _widths(tree: KDTree) -> Floats:
    """The square root of the area that each point stands for."""
    radii = tree.query(tree.data, [_NEIGHBOURS + 1], workers=thread_count())[0][:, 0]
    return np.minimum(radii * math.sqrt(math.pi / _NEIGHBOURS), _WIDEST)


def _is_measured(vertices: Floats, tree: KDTree, widths: Floats) -> Booleans:
    distances, nearest = tree.query(vertices, distance_upper_bound=_REACH, workers=thread_count())
    return distances < np.append(_MEASURED_WIDTHS * widths, 0.0).clip(_MEASURED)[nearest]


def _without_crumbs(faces: Integers, least_share: float) -> Integers:
    edges = faces[:, :2].ravel(), faces[:, 1:].ravel()
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(faces.max() + 1,) * 2)
    parts = connected_components(graph, directed=False)[1][faces[:, 0]]
    sizes = np.bincount(parts)
    return faces[sizes[parts] >= min(least_share * len(faces), sizes.max())]


def _smoothed(vertices: Floats, faces: Integers) -> Floats:
    """Without the lattice's ripple and slivers, by Taubin's filter, which does not shrink."""
    edges = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    graph = coo_array((np.ones(faces.size), edges), shape=(len(vertices),) * 2)
    graph = (graph + graph.T).tocsr()
    degrees = graph.sum(axis=1)[:, None]
    for step in _TAUBIN:
        vertices = vertices + step * (graph @ vertices / degrees - vertices)
    return vertices


def _colors_at(vertices: Floats, tree: KDTree, colors: Integers) -> Integers:
    """The nearest points' colours, weighted by 1 / (distance² + a quarter of a cell²)."""
    distances, nearest = tree.query(vertices, min(_COLOR_POINTS, tree.n), workers=thread_count())
    weights = 1 / (distances**2 + 0.25)
    near = np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), colors[nearest])
    unseen = ((distances[:, :1] - _REACH) / _FADE).clip(0, 1)
    return (near + unseen * (colors.mean(axis=0) - near)).round().astype(np.uint8)
