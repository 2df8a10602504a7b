"""Fewer faces, by collapsing the edges whose loss changes the shape least.

A vertex's quadric sums the squared distances to the planes of the faces that it stands for (Garland
and Heckbert, 1997). An edge collapses into one of its ends, so every vertex that is left is one of
the mesh's own, with its fields. No collapse tears the mesh or joins two sheets of it: that is the
link condition (Dey, Edelsbrunner, Guha and Nekhayev, 1999).
"""

import numpy as np
from scipy.sparse import csr_array

from geoscale._compiled import kernel
from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.editing.topology import (
    area_vectors,
    edge_keys,
    edges_of,
    faces_of,
    open_edges,
    proper,
    welded,
    with_faces,
)
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import normalised

#: A round tries this share of the edges, the cheapest. It grows when a round gains too little.
_SHARE = 0.2
#: A round gains too little if it removes less than this share of the faces.
_SLOW = 0.01
#: The least cosine between a face's normals before and after a collapse.
_LEAST_COSINE = 0.2
#: How much an edge's length to the fourth power adds to its cost, so that planes thin evenly.
_EVENNESS = 1e-6
#: How much more the plane square to an open edge counts than a face does, so that rims stay put.
_RIM = 10.0
#: The rows and columns of a symmetric 4×4 matrix's ten numbers.
_ROWS, _COLS = np.triu_indices(4)


def decimated(mesh: Surface, count: int, keeps_base: bool = False) -> Surface:
    """The mesh with at most `count` faces. A closed one stays closed.

    With `keeps_base`, the faces at z = 0 stay level.
    """
    if len(faces_of(mesh)) <= count:
        return mesh
    mesh = welded(mesh)
    faces: Integers = faces_of(mesh).astype(np.int64)
    share = _SHARE
    is_pinned = (mesh.points[:, 2] == 0) & keeps_base
    points = (mesh.points - mesh.points.mean(axis=0)) / np.ptp(mesh.points, axis=0).max()
    quadrics = _quadrics(points, faces)
    while len(faces) > count:
        moves, is_rim = _moves(points, faces, quadrics, is_pinned, share)
        corners = faces.ravel(), np.arange(len(faces)).repeat(3)
        table = csr_array((np.ones(faces.size, bool), corners), (len(points), len(faces)))
        starts, around = table.indptr.astype(np.int64), table.indices.astype(np.int64)
        targets = _collapse(points, faces, starts, around, moves, is_rim, len(faces) - count)
        moved = np.flatnonzero(targets != np.arange(len(points)))
        if not len(moved) and share >= 1:
            raise InputError(f"the mesh cannot have fewer than {len(faces):,} faces and not tear")
        quadrics[targets[moved]] += quadrics[moved]
        share = 2 * share if 2 * len(moved) < _SLOW * len(faces) else _SHARE
        faces = proper(targets[faces])
    return with_faces(mesh, faces)


def _products(vectors: Floats) -> Floats:
    """The ten products of each of some 4-vectors with itself."""
    return vectors[:, _ROWS] * vectors[:, _COLS]


def _quadrics(points: Floats, faces: Integers) -> Floats:
    """(n, 10), whose product with `_products` of a point (x, y, z, 1) is that point's cost."""
    vectors = area_vectors(points, faces)
    rows = open_edges(faces)
    rim = edges_of(faces)[rows]
    along = points[rim[:, 1]] - points[rim[:, 0]]
    across = normalised(np.cross(along, vectors[rows // 3]))
    quadrics = np.zeros((len(points), len(_ROWS)))
    for corners, normals, weights in (
        (faces, normalised(vectors), np.linalg.norm(vectors, axis=1)),
        (rim, across, _RIM * np.vecdot(along, along)),
    ):
        planes = np.c_[normals, -np.vecdot(normals, points[corners[:, 0]])]
        terms = _products(planes) * weights[:, None] * np.where(_ROWS == _COLS, 1, 2)
        for vertices in corners.T:
            sums = sums_by(vertices, terms)
            quadrics[: len(sums)] += sums
    return quadrics


def _moves(
    points: Floats, faces: Integers, quadrics: Floats, is_pinned: Booleans, share: float
) -> tuple[Integers, Booleans]:
    """The cheapest moves (k, 2) of a vertex onto a neighbour, and which vertices are on a rim."""
    keys, counts = np.unique(edge_keys(edges_of(faces)), return_counts=True)
    edges = np.c_[keys >> 32, keys & 0xFFFFFFFF]
    is_rim = np.zeros(len(points), bool)
    is_rim[edges[counts == 1]] = True
    moves = np.vstack([edges, edges[:, ::-1]])
    start, end = moves.T
    allowed = (~is_rim[start] | np.tile(counts == 1, 2)) & (~is_pinned[start] | is_pinned[end])
    start, end = start[allowed], end[allowed]
    terms = _products(np.c_[points, np.ones(len(points))])
    costs = _costs(points, quadrics, terms, start, end)
    count = min(int(share * len(costs)) + 1, len(costs))
    cheapest = np.argpartition(costs, count - 1)[:count] if count else start
    return np.c_[start, end][cheapest[np.lexsort((cheapest, costs[cheapest]))]], is_rim


@kernel
def _costs(
    points: Floats, quadrics: Floats, terms: Floats, starts: Integers, ends: Integers
) -> Floats:
    """Both ends' quadrics at the end that stays, and a little for the edge's length."""
    costs = np.empty(len(starts))
    for move in range(len(starts)):
        start, end, squared, cost = starts[move], ends[move], 0.0, 0.0
        for axis in range(3):
            squared += (points[start, axis] - points[end, axis]) ** 2
        for term in range(terms.shape[1]):
            cost += (quadrics[start, term] + quadrics[end, term]) * terms[end, term]
        costs[move] = cost + _EVENNESS * squared**2
    return costs


@kernel
def _collapse(
    points: Floats,
    faces: Integers,
    starts: Integers,
    around: Integers,
    moves: Integers,
    is_rim: Booleans,
    spare: int,
) -> Integers:
    """Where each vertex goes. `around[starts[v] : starts[v + 1]]` are the faces at vertex v.

    Once a vertex has moved its neighbours stay, so that each move sees the mesh as it is.
    """
    targets, stays = np.arange(len(points)), np.zeros(len(points), np.bool_)
    marks = np.full(len(points), -1)
    for number in range(len(moves)):
        start, end = moves[number, 0], moves[number, 1]
        if spare <= 0 or stays[start] or stays[end]:
            continue
        ours, theirs = (
            around[starts[start] : starts[start + 1]],
            around[starts[end] : starts[end + 1]],
        )
        lost, folds = 0, False
        for face in ours:
            for corner in range(3):
                marks[faces[face, corner]] = number
                lost += faces[face, corner] == end
            folds = folds or _folds(points, faces[face], start, end)
        # The two ends are counted among the vertices that their faces share.
        shared = -2
        for face in theirs:
            for corner in range(3):
                if marks[faces[face, corner]] == number:
                    marks[faces[face, corner]] = -1
                    shared += 1
        left = len(ours) + len(theirs) - 2 * lost
        if folds or shared != lost or left < (1 if is_rim[end] else 3):
            continue
        targets[start] = end
        spare -= lost
        for face in ours:
            for corner in range(3):
                stays[faces[face, corner]] = True
    return targets


@kernel
def _folds(points: Floats, face: Integers, start: int, end: int) -> bool:
    """Whether a face that outlasts the move of its corner `start` to `end` would turn over."""
    at = 0 if face[0] == start else 1 if face[1] == start else 2
    b, c = face[(at + 1) % 3], face[(at + 2) % 3]
    if end in (b, c):
        return False
    product, before, after = 0.0, 0.0, 0.0
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        side_i, side_j = points[c, i] - points[b, i], points[c, j] - points[b, j]
        old = side_i * (points[start, j] - points[b, j]) - side_j * (
            points[start, i] - points[b, i]
        )
        new = side_i * (points[end, j] - points[b, j]) - side_j * (points[end, i] - points[b, i])
        product += old * new
        before += old * old
        after += new * new
    return before > 0 and product <= _LEAST_COSINE * np.sqrt(before * after)
