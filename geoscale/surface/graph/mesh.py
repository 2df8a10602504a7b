"""Even samples and normals of a triangle mesh, whatever its tessellation and winding."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from geoscale._tables import GOLDEN, sums_by
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.graph.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.graph.neighbours import tree_of
from geoscale.surface.graph.orientation import agreeing_signs, enclosing_signs
from geoscale.surface.graph.samples import Samples
from geoscale.surface.transforms import normalised

#: As many samples as a small range scan has, so that a few huge triangles are no coarser than one.
_FEWEST_SAMPLES = 80_000
#: A piece encloses a volume if its holes have less than this share of its area.
_CLOSED = 0.02
#: Two faces that meet at less than this angle, in radians (0.1°), lie in one plane.
_COPLANAR = 0.002
#: Creases up to this angle, in radians (23°), may be a curved surface's facets.
_SHALLOW = 0.4


def wound_outward(vertices: Floats, faces: Integers) -> Integers:
    """The faces, with those turned over that need it.

    Joined faces agree, a closed piece faces outward, and an open piece follows the winding of
    most of its area.
    """
    signs = _outward_signs(vertices, faces)[0]
    return np.where(signs[:, None] > 0, faces, faces[:, ::-1])


def _outward_signs(vertices: Floats, faces: Integers) -> tuple[Floats, Floats]:
    """−1 for each face that must be turned over, or else 1; and its vector area as it is wound."""
    corners = vertices.take(faces, axis=0)
    welded = distinct(vertices)[1].take(faces)
    as_given = vector_areas(corners)
    if not as_given.any():
        raise InputError("the mesh's faces have no area")
    sides, agreements = _joined_sides(welded)
    ends = (sides // 3).ravel(), (sides[::-1] // 3).ravel()
    signs, pieces = agreeing_signs(csr_array((np.tile(agreements, 2), ends), (len(faces),) * 2))
    vectors = as_given * signs[:, None]
    areas = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    as_wound = np.where(np.bincount(pieces, signs * areas) < 0, -1.0, 1.0)
    # Sides that two agreeing faces share border no hole.
    is_loose = np.ones(faces.size, bool)
    is_loose[sides.compress(agreements * signs.take(sides // 3).prod(axis=0) > 0, axis=1)] = False
    owners, places = np.divmod(np.flatnonzero(is_loose), 3)
    loose = np.array([places, (places + 1) % 3])
    loose = np.where(signs[owners] > 0, loose, loose[::-1]) + 3 * owners
    holes = _hole_areas(corners.reshape(-1, 3), welded.ravel(), loose, pieces)
    centres = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
    closed = holes < _CLOSED * np.bincount(pieces, areas)
    turns = np.where(closed, enclosing_signs(centres, vectors, pieces), as_wound)
    return signs * turns[pieces], as_given


def _hole_areas(corners: Floats, welded: Integers, sides: Integers, pieces: Integers) -> Floats:
    """For each piece of agreeing faces, the sum of the areas that its border loops span.

    `sides` (2, k) run from corner to corner, and hold all the borders. A loop's vector area is
    ½ Σ a × b over its edges, however finely they divide it.
    """
    names = welded[sides] + pieces[sides // 3].astype(np.int64) * (welded.max() + 1)
    _, first, nodes = np.unique(names.ravel(), return_index=True, return_inverse=True)
    edges = csr_array((np.ones(sides.shape[1]), tuple(nodes.reshape(2, -1))), (len(first),) * 2)
    border = csr_array(edges > edges.T)
    starts, ends = border.nonzero()
    if not len(starts):
        return np.zeros(pieces.max() + 1)
    components = connected_components(border, directed=False)[1]
    _, anchors, loops = np.unique(components[starts], return_index=True, return_inverse=True)
    named = sides.ravel()[first]
    points = corners[named]
    origins = points[starts[anchors]][loops]
    spans = sums_by(loops, np.cross(points[starts] - origins, points[ends] - origins)) / 2
    owners = pieces[named[starts[anchors]] // 3]
    return np.bincount(owners, np.linalg.norm(spans, axis=1), pieces.max() + 1).astype(float)


def vector_areas(corners: Floats) -> Floats:
    """(m, 3) the normal of each triangle (m, 3, 3), times its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _face_vectors(vertices: Floats, faces: Integers) -> Floats:
    signs, as_given = _outward_signs(vertices, faces)
    return as_given * signs[:, None]


def joined_faces(vertices: Floats, faces: Integers) -> tuple[Integers, Floats]:
    """The pairs (2, k) of faces that alone share an edge, and +1 or −1 as their windings agree."""
    sides, agreements = _joined_sides(distinct(vertices)[1].take(faces))
    return sides // 3, agreements


def _joined_sides(faces: Integers) -> tuple[Integers, Floats]:
    """As `joined_faces`, but for sides, of which face f has 3 f, 3 f + 1 and 3 f + 2."""
    starts = faces.ravel().astype(np.int64)
    ends = np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (faces.max() + 1) + np.maximum(starts, ends)
    # A face with a repeated vertex joins nothing.
    is_flat = (starts == ends).reshape(-1, 3)
    sides = np.flatnonzero(~(is_flat[:, 0] | is_flat[:, 1] | is_flat[:, 2]).repeat(3))
    sides = sides[np.argsort(keys[sides])]
    firsts = np.flatnonzero(np.diff(keys[sides], prepend=-1, append=-1))
    firsts = firsts[:-1][np.diff(firsts) == 2]
    one, other = sides[firsts], sides[firsts + 1]
    pairs = np.array([np.minimum(one, other), np.maximum(one, other)])
    return pairs, np.where(starts[one] == starts[other], -1.0, 1.0)


def faceting(vertices: Floats, faces: Integers) -> tuple[float, float]:
    """The angle and the width of the facets with which a mesh stands for curved surfaces.

    Both are 0 if it has too few shallow creases for them to be anything but meant.
    """
    corners, ((ours, theirs), agreements) = vertices[faces], joined_faces(vertices, faces)
    vectors = 2 * vector_areas(corners)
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
    points, owners = _spread(vertices.take(faces, axis=0))
    samples = sample_cloud(tree_of(points), normalised(vectors.take(owners, axis=0)))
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
    tips, feet, apexes = (each.take(halves, axis=0) for each in (tips, feet, apexes))
    return tips + along * (feet - tips + across * (apexes - feet)), halves // 2


def _right_triangles(corners: Floats) -> tuple[Floats, Floats, Floats]:
    """Cut each triangle along its shortest altitude; give each half's tip, right angle and apex."""
    opposite = np.roll(corners, 1, axis=1) - np.roll(corners, -1, axis=1)
    widest = np.einsum("ijk,ijk->ij", opposite, opposite).argmax(axis=1)
    firsts = 3 * np.arange(len(corners))
    listed = corners.reshape(-1, 3)
    apex, left, right = (listed.take(firsts + (widest + k) % 3, axis=0) for k in range(3))
    base = normalised(right - left)
    foot = left + base * np.einsum("ij,ij->i", apex - left, base)[:, None]
    tips = np.stack([left, right], axis=1).reshape(-1, 3)
    return tips, foot.repeat(2, axis=0), apex.repeat(2, axis=0)
