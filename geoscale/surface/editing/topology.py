"""A mesh's vertices and edges: joining the ones that coincide, and finding the open ones."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.surface import Surface


def faces_of(mesh: Surface) -> Integers:
    if mesh.faces is None:
        raise InputError(f"it needs a mesh, and this is a {mesh.kind}")
    return mesh.faces


def with_faces(mesh: Surface, faces: Integers) -> Surface:
    """The mesh with other faces, and without the vertices that those leave out."""
    is_used = np.bincount(faces.ravel(), minlength=len(mesh.points)) > 0
    return replace(mesh, faces=faces.astype(np.int32)).selected(is_used)


def with_vertices(mesh: Surface, points: Floats, like: Integers) -> Surface:
    """The mesh with further vertices, each of which has the fields of the one that it is `like`."""

    def extended(array: NDArray[Any] | None) -> Any:
        return None if array is None else np.concatenate([array, array[like]])

    return replace(
        mesh,
        points=np.vstack([mesh.points, points]),
        indices=extended(mesh.indices),
        given_normals=extended(mesh.given_normals),
        colors=extended(mesh.colors),
        intensities=extended(mesh.intensities),
        values={name: extended(array) for name, array in mesh.values.items()},
    )


def welded(mesh: Surface) -> Surface:
    """With one vertex at each place, where STL has one for each face, and with each face once."""
    faces = proper(_first_equal(mesh.points)[faces_of(mesh)])
    if not len(faces):
        raise InputError("none of the mesh's faces has three distinct corners")
    return with_faces(mesh, faces[_first_equal(np.sort(faces, axis=1)) == np.arange(len(faces))])


def _first_equal(rows: NDArray[Any]) -> Integers:
    """For each row, the first that equals it. `np.unique` takes several times as long."""
    order = np.lexsort(rows.T)
    ordered = rows[order]
    starts = np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)]
    firsts = np.empty_like(order)
    firsts[order] = order[starts][np.cumsum(starts) - 1]
    return firsts


def proper(faces: Integers) -> Integers:
    """The faces whose three corners differ."""
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def edges_of(faces: Integers) -> Integers:
    """(3 m, 2) the edges of each face in turn, in the direction in which it winds."""
    return np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2).astype(np.int64)


def edge_keys(edges: Integers) -> Integers:
    """One number for each edge, whichever way it runs."""
    first, second = edges.T
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def _tallies(faces: Integers) -> tuple[Integers, Integers]:
    """For each row of `edges_of`: the faces at that edge, and how many more run along than back."""
    edges = edges_of(faces)
    _, places, counts = np.unique(edge_keys(edges), return_inverse=True, return_counts=True)
    signs = np.sign(edges[:, 1] - edges[:, 0])
    return counts[places], np.bincount(places, signs).astype(np.int64)[places] * signs


def open_edges(faces: Integers) -> Integers:
    """The rows of `edges_of` that belong to one face only."""
    return np.flatnonzero(_tallies(faces)[0] == 1)


def wound_alike(faces: Integers) -> Integers:
    """The faces, each turned over if it disagrees with most of the sheet that it lies in."""
    counts, excess = _tallies(faces)
    rows = np.flatnonzero(counts == 2)
    if not excess[rows].any():
        return faces
    pairs = rows[np.argsort(edge_keys(edges_of(faces)[rows]), kind="stable")].reshape(-1, 2)
    (first, second), disagree = pairs.T // 3, excess[pairs[:, 0]] != 0
    # Each face is two nodes, as it is and turned over. Nodes that agree are joined.
    total = len(faces)
    ends = np.r_[first, first + total], np.r_[second + total * disagree, second + total * ~disagree]
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(2 * total, 2 * total))
    kept, turned = connected_components(graph, directed=False)[1].reshape(2, -1)
    votes = np.bincount(kept, minlength=2 * total)
    is_turned = (votes[turned] > votes[kept]) | ((votes[turned] == votes[kept]) & (turned < kept))
    return np.where(is_turned[:, None], faces[:, ::-1], faces)


def without_fins(faces: Integers) -> Integers:
    """Without the faces at any edge where they do not pair up, and without lone faces."""
    while len(faces):
        counts, excess = (each.reshape(-1, 3) for each in _tallies(faces))
        is_stray = ((counts > 1) & (excess != 0)).any(axis=1) | (counts == 1).all(axis=1)
        if not is_stray.any():
            break
        faces = faces[~is_stray]
    return faces


def area_vectors(points: Floats, faces: Integers) -> Floats:
    """(m, 3) each face's normal times its area."""
    a, b, c = points[faces.T]
    return np.cross(b - a, c - a) / 2
