"""Even samples and normals of a triangle mesh, whatever its tessellation and winding."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._tables import GOLDEN, sums_by
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.neighbours import tree_of
from geoscale.surface.orientation import agreeing_signs, enclosing_signs
from geoscale.surface.samples import Samples
from geoscale.surface.transforms import normalised

#: As many samples as a small range scan has, so that a few huge triangles are no coarser than one.
_FEWEST_SAMPLES = 80_000
#: A piece encloses a volume if its holes have less than this share of its area.
_CLOSED = 0.02
#: Creases between these angles, in radians (0.1° and 23°), may be a curved surface's facets.
_COPLANAR, _SHALLOW = 0.002, 0.4


def wound_outward(vertices: Floats, faces: Integers) -> Integers:
    """The faces, with those turned over that need it.

    Joined faces agree, a closed piece faces outward, and an open piece follows the winding of
    most of its area.
    """
    vectors = _vector_areas(vertices[faces])
    if not vectors.any():
        raise InputError("the mesh's faces have no area")
    pairs, agreements = joined_faces(vertices, faces)
    one_way = csr_array((agreements, tuple(pairs)), shape=(len(faces),) * 2)
    signs, pieces = agreeing_signs(csr_array(one_way + one_way.T))
    vectors *= signs[:, None]
    areas = np.linalg.norm(vectors, axis=1)
    as_wound = np.where(np.bincount(pieces, signs * areas) < 0, -1.0, 1.0)
    agreeing = np.where(signs[:, None] > 0, faces, faces[:, ::-1])
    closed = _hole_areas(vertices, agreeing, pieces) < _CLOSED * np.bincount(pieces, areas)
    turns = np.where(
        closed, enclosing_signs(vertices[faces].mean(axis=1), vectors, pieces), as_wound
    )
    return np.where((signs * turns[pieces])[:, None] > 0, faces, faces[:, ::-1])


def _hole_areas(vertices: Floats, faces: Integers, pieces: Integers) -> Floats:
    """For each piece of agreeing faces, the sum of the areas that its border loops span.

    A loop's vector area is ½ Σ a × b over its edges, however finely they divide it.
    """
    welded = distinct(vertices)[1][faces] + pieces[:, None].astype(np.int64) * len(vertices)
    _, first, corners = np.unique(welded.ravel(), return_index=True, return_inverse=True)
    following = np.roll(corners.reshape(-1, 3), -1, axis=1).ravel()
    edges = csr_array((np.ones(len(corners)), (corners, following)), shape=(len(first),) * 2)
    border = csr_array(edges > edges.T)
    starts, ends = border.nonzero()
    if not len(starts):
        return np.zeros(pieces.max() + 1)
    components = connected_components(border, directed=False)[1]
    _, anchors, loops = np.unique(components[starts], return_index=True, return_inverse=True)
    points = vertices[faces.ravel()[first]]
    origins = points[starts[anchors]][loops]
    spans = sums_by(loops, np.cross(points[starts] - origins, points[ends] - origins)) / 2
    owners = pieces[first[starts[anchors]] // 3]
    return np.bincount(owners, np.linalg.norm(spans, axis=1), pieces.max() + 1).astype(float)


def _vector_areas(corners: Floats) -> Floats:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _face_vectors(vertices: Floats, faces: Integers) -> Floats:
    return _vector_areas(vertices[wound_outward(vertices, faces)])


def joined_faces(vertices: Floats, faces: Integers) -> tuple[Integers, Floats]:
    """The pairs (2, k) of faces that alone share an edge, and +1 or −1 as their windings agree."""
    sides = _sides_of_edges(distinct(vertices)[1][faces]).tocsc()
    sides.eliminate_zeros()
    sharing = np.diff(sides.indptr)
    entries = sides.indptr[:-1][sharing == 2] + np.array([[0], [1]])
    return sides.indices[entries], -sides.data[entries].prod(axis=0)


def _sides_of_edges(faces: Integers) -> csr_array:
    """(faces, edges): +1 or −1 by the direction in which a face runs along an edge."""
    starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (faces.max() + 1) + np.maximum(starts, ends)
    edges = np.unique(keys, return_inverse=True)[1]
    return csr_array((np.sign(ends - starts) * 1.0, (np.arange(len(edges)) // 3, edges)))


def faceting(vertices: Floats, faces: Integers) -> tuple[float, float]:
    """The angle and the width of the facets with which a mesh stands for curved surfaces.

    Both are 0 if it has too few shallow creases for them to be anything but meant.
    """
    corners, ((ours, theirs), agreements) = vertices[faces], joined_faces(vertices, faces)
    vectors = 2 * _vector_areas(corners)
    normals = normalised(vectors)
    cosines = np.einsum("ij,ij->i", normals[ours], normals[theirs]) * agreements
    angles = np.arccos(cosines.clip(-1, 1))
    shallow = (angles > _COPLANAR) & (angles < _SHALLOW)
    if np.count_nonzero(shallow) < 2 * np.pi / _SHALLOW:
        return 0.0, 0.0
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    widths = np.linalg.norm(vectors[ours[shallow]], axis=1) / longest[ours[shallow]]
    return float(np.quantile(angles[shallow], 0.75)), float(np.quantile(widths, 0.75))


def vertex_normals(vertices: Floats, faces: Integers) -> Floats:
    """The mean, by area, of the normals around each vertex. A vertex of no face gets +z."""
    welded = distinct(vertices)[1]
    entries = (welded[faces].ravel(), np.arange(faces.size) // 3)
    touching = csr_array((np.ones(faces.size), entries), shape=(len(vertices), len(faces)))
    normals = normalised(touching @ _face_vectors(vertices, faces))[welded]
    normals[~normals.any(axis=1)] = 0, 0, 1
    return normals


def sample_mesh(vertices: Floats, faces: Integers) -> Samples:
    """Spread samples evenly over the faces, each with its face's normal."""
    vectors = _face_vectors(vertices, faces)
    points, owners = _spread(vertices[faces])
    samples = sample_cloud(tree_of(points), normalised(vectors[owners]))
    area = np.linalg.norm(vectors, axis=1).sum() / len(points)
    return without_opposed_links(samples._replace(areas=np.full(len(points), area)))


def sampled_faces(vertices: Floats, faces: Integers) -> Integers:
    """The face on which each of `sample_mesh`'s samples lies."""
    return _spread(vertices[faces])[1]


def samples_at_vertices(samples: Samples, vertices: Floats, normals: Floats) -> Integers:
    """The sample nearest to each vertex, on its own side of a thin wall."""
    lift = np.sqrt(samples.areas[0])
    tree = KDTree(samples.points + lift * samples.normals, balanced_tree=False)
    return tree.query(vertices + lift * normals)[1]


def _spread(corners: Floats) -> tuple[Floats, Integers]:
    count = max(_FEWEST_SAMPLES, len(corners))
    tips, feet, apexes = _right_triangles(corners)
    areas = np.linalg.norm(np.cross(feet - tips, apexes - feet), axis=1)
    ends = np.cumsum(areas)
    # A Fibonacci lattice stays even when stretched along its axes, as it is over a sliver.
    places = (np.arange(count) + 0.5) * ends[-1] / count
    halves = np.searchsorted(ends, places)
    along = np.sqrt(np.clip(1 - (ends[halves] - places) / areas[halves], 0, 1))[:, None]
    across = ((np.arange(count) + 0.5) * GOLDEN % 1)[:, None]
    tips, feet, apexes = tips[halves], feet[halves], apexes[halves]
    return tips + along * (feet - tips + across * (apexes - feet)), halves // 2


def _right_triangles(corners: Floats) -> tuple[Floats, Floats, Floats]:
    """Cut each triangle along its shortest altitude; give each half's tip, right angle and apex."""
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    widest = np.einsum("ijk,ijk->ij", opposite, opposite).argmax(axis=1)
    apex, left, right = (corners[np.arange(len(corners)), (widest + k) % 3] for k in range(3))
    base = normalised(right - left)
    foot = left + base * np.einsum("ij,ij->i", apex - left, base)[:, None]
    tips = np.stack([left, right], axis=1).reshape(-1, 3)
    return tips, foot.repeat(2, axis=0), apex.repeat(2, axis=0)
