"""A coloured mesh through the points of a group."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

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
#: The mesh is measured within this many cells of a point, or this many of the point's widths.
_MEASURED, _MEASURED_WIDTHS = 2.0, 1.2
_REACH = _MEASURED_WIDTHS * _WIDEST
#: Loose parts with less than this share of the faces are noise: of an object, and of a scene.
_OBJECT_CRUMBS, _SCENE_CRUMBS = 0.01, 0.0002
#: Each step moves a vertex by this share of the way to the mean of its neighbours.
_TAUBIN = (0.5, -0.53) * 2
#: A vertex takes its colour from this many points.
_COLOR_POINTS = 4
#: In cells: a filled hole fades to the mean colour over this distance from its rim.
_FADE = 8.0


def reconstruct(cloud: Surface, spacing: float) -> Surface:
    """A mesh with cells `spacing` wide, through one layer of points with normals.

    It is closed if the points surround an object, and otherwise trimmed to where there are points.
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
    bands = solve_indicator(points, normals, widths**2, depth, closed=closed)
    cell = 2 ** (depth + 1 - len(bands))
    reach = across if closed else _REACH
    box = (points.min(axis=0) - reach) / cell, (points.max(axis=0) + reach) / cell
    vertices, faces = zero_surface(bands, *box)
    vertices *= cell
    if not closed:
        faces = faces[_is_measured(vertices, tree, widths)[faces].all(axis=1)]
    if not len(faces):
        raise InputError("the scans are too sparse to make a mesh of")
    faces = _without_crumbs(faces, _OBJECT_CRUMBS if closed else _SCENE_CRUMBS)
    used, faces = np.unique(faces, return_inverse=True)
    faces = faces.reshape(-1, 3)
    vertices = _smoothed(vertices[used], faces)
    colors = None if cloud.colors is None else _colors_at(vertices, tree, cloud.colors)
    return Surface.from_mesh(vertices * spacing + origin, faces, colors=colors)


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
