"""A photograph as folded paper (Fouhey, Gupta and Hebert, 2014).

Rays from the three vanishing points cut the picture into cells. Each cell faces one of the axes, or
none. Its normals vote, and neighbours that differ must fold as the predicted edges say.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from geoscale._images import enlarged
from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.normals.prediction import expected_errors
from geoscale.normals.segments import end_rays
from geoscale.surface.camera import pixel_rays
from geoscale.surface.normal_map import NormalMap
from geoscale.surface.transforms import normalised

#: The label of a cell that faces no axis.
FREE = 3
#: Cells are found on at most this many pixels along the longer side.
_LONGEST = 320
#: The evenly spread rays from each vanishing point.
_EVEN_RAYS = 24
#: The most further rays along straight edges.
_EDGE_RAYS = 24
#: The angle by which such an edge may miss the vanishing point.
_MISS = np.radians(1.5)
#: A sure normal is as likely to be free as to be on an axis that is this far from it.
_REACH = np.radians(12)
#: That angle grows by this share of the normal's expected error.
_PER_ERROR = 0.5
#: What a border between two labels costs, as a strip of this share of the longer side would.
_BORDER = 0.015
#: The share of a border's cost that remains next to a free cell.
_BY_FREE = 0.5
#: The share that remains where a fold is possible.
_BY_FOLD = 0.6
#: Two cells are not of one plane if the border between them is this likely to be occluding.
_APART = 0.4
#: The schedule of the annealing.
_TEMPERATURES = np.geomspace(1.0, 0.1, 12)


class Origami(NamedTuple):
    labels: Integers  #: (rows, cols) the axis that each pixel faces, or `FREE`
    pieces: Integers  #: (rows, cols) the same number for the pixels of one connected plane
    normals: Floats  #: (rows, cols, 3) the axis on the camera's side, or else the given normal


class _Borders(NamedTuple):
    cells: Integers  #: (2, m)
    lengths: Integers  #: in pixels
    axes: Integers  #: the one whose vanishing point each runs to
    edges: Floats  #: (m, 3) how likely it is to be convex, concave and occluding


def fold(normal_map: NormalMap, axes: Floats, camera: Floats, segments: Floats) -> Origami:
    shape = normal_map.mask.shape
    step = -(-max(shape) // _LONGEST)
    some = np.s_[step // 2 :: step, step // 2 :: step]
    all_rays = pixel_rays(camera, shape)
    rays = normalised(all_rays[some])
    sectors = np.dstack([_sectors(rays, np.roll(axes, -k, 0), camera, segments) for k in range(3)])
    keys = np.ravel_multi_index(tuple(np.moveaxis(sectors, 2, 0)), sectors.max(axis=(0, 1)) + 1)
    cells = np.unique(keys, return_inverse=True)[1].reshape(keys.shape)

    sure = 0.5 * normal_map.mask if normal_map.confidence is None else normal_map.confidence
    costs = _pixel_costs(normal_map.normals[some], sure[some], rays, axes)
    edges = getattr(normal_map, "edges", np.broadcast_to(0.0, (*shape, 3)))
    borders = _borders(cells, sectors, edges[some])
    middles = normalised(sums_by(cells.ravel(), rays.reshape(-1, 3)))
    pairs = _BORDER * max(cells.shape) * _border_costs(borders, middles @ axes.T)
    labels = _mean_field(sums_by(cells.ravel(), costs.reshape(-1, 4)), cells, borders, pairs)

    cells = enlarged(cells, step, shape)
    chosen = np.where(normal_map.mask, labels[cells], FREE)
    faced = axes[chosen % 3]
    faced *= -np.copysign(1, np.vecdot(faced, all_rays))[..., None]
    normals = np.where((chosen == FREE)[..., None], normal_map.normals, faced)
    return Origami(chosen, _pieces(labels, borders)[cells], normals)


def _sectors(rays: Floats, axes: Floats, camera: Floats, segments: Floats) -> Integers:
    """Between which two rays from the first axis's vanishing point each pixel lies."""

    def turns(vectors: Floats) -> Floats:
        return np.arctan2(vectors @ axes[1], vectors @ axes[2])

    ends = end_rays(segments, camera)
    middles = normalised(ends.sum(axis=1))
    spans = np.cross(ends[:, 0], ends[:, 1])
    reaches = np.linalg.norm(np.cross(middles, axes[0]), axis=1)
    own = np.flatnonzero(np.abs(normalised(spans) @ axes[0]) < _MISS * reaches)
    longest = own[np.argsort(-np.linalg.norm(spans[own], axis=1), kind="stable")[:_EDGE_RAYS]]
    angles = turns(rays)
    even = np.quantile(angles[::3, ::3], np.arange(1, _EVEN_RAYS + 1) / (_EVEN_RAYS + 1))
    # A plane is seen from its other side beyond its own vanishing line.
    horizons = np.arange(-1, 2) * np.pi / 2
    return np.searchsorted(np.sort([*even, *horizons, *turns(middles[longest])]), angles)


def _pixel_costs(normals: Floats, confidence: Floats, rays: Floats, axes: Floats) -> Floats:
    """(rows, cols, 4) the angle to each axis's visible end, in reaches; a free pixel costs 1."""
    errors = expected_errors(confidence.clip(0.05, 1))
    angles = np.arccos((-np.sign(rays @ axes.T) * (normals @ axes.T)).clip(-1, 1))
    costs = np.minimum(angles / (_REACH + _PER_ERROR * errors)[..., None], 3)
    return np.dstack([costs, np.ones(confidence.shape)]) * (confidence > 0)[..., None]


def _borders(cells: Integers, sectors: Integers, edges: Floats) -> _Borders:
    places = np.arange(cells.size).reshape(cells.shape)
    ends = np.array([np.append(places[:, :-1], places[:-1]), np.append(places[:, 1:], places[1:])])
    ends = ends[:, cells.flat[ends[0]] != cells.flat[ends[1]]]
    keys, numbers = np.unique((cells.size, 1) @ np.sort(cells.flat[ends], 0), return_inverse=True)
    crossed = np.diff(sectors.reshape(-1, 3)[ends], axis=0)[0] != 0
    lengths = np.bincount(numbers)
    likely = sums_by(numbers, edges.reshape(-1, 3)[ends].mean(axis=0)) / lengths[:, None]
    axes = sums_by(numbers, crossed).argmax(axis=1)
    return _Borders(np.array(np.divmod(keys, cells.size)), lengths, axes, likely)


def _border_costs(borders: _Borders, middles: Floats) -> Floats:
    """(m, 4, 4) for the labels on either side. `middles` are the cells' rays, along the axes.

    Two planes can meet only along the third axis. The fold is convex if the second one recedes
    faster than the first, and otherwise concave. Any other change of label is an occlusion.
    """
    first, second = middles[borders.cells]
    receding = -(second - first) / np.where(first + second == 0, 1, first + second)
    convex, concave, occluding = np.minimum(2 * borders.edges.T, 1)[..., None, None]
    folded = np.where(receding[:, None] > receding[..., None], convex, concave)
    can_fold = np.add.outer(range(3), range(3)) == 3 - borders.axes[:, None, None]
    costs = np.empty((len(first), 4, 4))
    costs[:] = _BY_FREE * (1 - np.maximum.reduce([convex, concave, occluding]))
    costs[:, :3, :3] = np.minimum(1 - occluding, np.where(can_fold, _BY_FOLD * (1 - folded), 1))
    return costs * (1 - np.eye(4)) * borders.lengths[:, None, None]


def _mean_field(own: Floats, cells: Integers, borders: _Borders, pairs: Floats) -> Integers:
    """The labels of least cost, by annealing each cell's beliefs against its neighbours'."""
    areas, (first, second) = np.bincount(cells.ravel())[:, None], borders.cells
    beliefs = softmax(-4 * own / areas, axis=1)
    for temperature in _TEMPERATURES:
        messages = (pairs @ beliefs[second, :, None])[..., 0], (beliefs[first, None] @ pairs)[:, 0]
        costs = own + sums_by(borders.cells.ravel(), np.vstack(messages))
        beliefs = (beliefs + softmax(-4 * costs / areas / temperature, axis=1)) / 2
    return beliefs.argmax(axis=1)


def _pieces(labels: Integers, borders: _Borders) -> Integers:
    first, second = labels[borders.cells]
    links = borders.cells[:, (first == second) & (borders.edges[:, 2] < _APART)]
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (len(labels),) * 2)
    return connected_components(graph, directed=False)[1]
