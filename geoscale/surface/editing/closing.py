"""Closing a mesh: its holes, and the section that a plane has left open."""

from collections import defaultdict

import numpy as np
from mapbox_earcut import triangulate_float64
from skimage.measure import points_in_poly

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.editing.topology import (
    area_vectors,
    edges_of,
    faces_of,
    open_edges,
    welded,
    with_faces,
    with_vertices,
    without_fins,
    wound_alike,
)
from geoscale.surface.surface import Surface

#: Ear clipping leaves out corners that lie in a line, and so leaves cracks. They are first moved
#: at random by this share of the polygon's size.
_JITTER = 1e-9


def closed(mesh: Surface) -> Surface:
    """The welded mesh with a patch in each hole, and with its faces wound to point outward."""
    mesh = welded(mesh)
    faces = without_fins(wound_alike(faces_of(mesh)))
    if not len(faces):
        raise InputError("the mesh's faces share no edges, so it cannot be closed")
    holes = rims(faces)
    is_beside = np.isin(faces, np.hstack([[], *holes]).astype(int)).any(axis=1)
    edges = set(map(tuple, edges_of(faces[is_beside])))
    patches, fanned = [faces], []
    for rim in holes:
        patch = _patch(mesh.points, rim)
        inner = set(map(tuple, edges_of(patch)))
        if len(patch) == len(rim) - 2 and not inner & edges:
            patches.append(patch)
            edges |= inner
        else:
            fanned.append(rim)
    # A rim that crosses itself in its plane is joined to its centre.
    for number, rim in enumerate(fanned, len(mesh.points)):
        patches.append(np.c_[rim, np.roll(rim, -1), np.full(len(rim), number)])
    centres = np.reshape([mesh.points[rim].mean(axis=0) for rim in fanned], (-1, 3))
    mesh = with_vertices(mesh, centres, np.array([rim[0] for rim in fanned], int))
    faces = np.vstack(patches)
    return with_faces(mesh, faces if mass_of(mesh.points, faces)[0] >= 0 else faces[:, ::-1])


def mass_of(points: Floats, faces: Integers) -> tuple[float, Floats]:
    """The signed volume and the centre of a closed mesh, from a tetrahedron on each face."""
    apex = points.mean(axis=0)
    arms = points[faces].mean(axis=1) - apex
    volumes = np.vecdot(area_vectors(points, faces), arms) / 3
    volume = float(volumes.sum())
    return volume, apex + 0.75 * (volumes @ arms) / (volume or 1.0)


def rims(faces: Integers) -> list[Integers]:
    """The vertices round each hole, wound as a face that fills it must be."""
    following = defaultdict(list)
    for start, end in edges_of(faces)[open_edges(faces)].tolist():
        following[end].append(start)
    found = []
    for first in list(following):
        path, places = [first], {first: 0}
        while following[path[-1]]:
            vertex = following[path[-1]].pop()
            if vertex in places:
                # Two holes that touch at a vertex are two rims.
                found.append(np.array(path[places[vertex] :]))
                for each in path[places[vertex] + 1 :]:
                    del places[each]
                del path[places[vertex] + 1 :]
            else:
                places[vertex] = len(path)
                path.append(vertex)
    return [rim for rim in found if len(rim) > 2]


def level_cap(points: Floats, outlines: list[Integers]) -> Integers:
    """Faces that look down and fill some level rims, of which some may be holes in others."""
    areas = [_signed_area(points[rim, :2]) for rim in outlines]
    outer = sorted((k for k, area in enumerate(areas) if area < 0), key=lambda k: -areas[k])
    polygons = {k: [outlines[k]] for k in outer}
    for k, rim in enumerate(outlines):
        corner = points[rim[:1], :2]
        around = (j for j in outer if points_in_poly(corner, points[outlines[j], :2])[0])
        if k not in polygons:
            owner = next((j for j in around if -areas[j] > areas[k]), k)
            polygons.setdefault(owner, []).append(rim)
    caps = [_ears(points[np.hstack(rings), :2], rings) for rings in polygons.values()]
    return np.vstack([np.empty((0, 3), int), *caps])


def _patch(points: Floats, rim: Integers) -> Integers:
    arms = points[rim] - points[rim].mean(axis=0)
    plane = np.linalg.eigh(arms.T @ arms)[1][:, 1:]
    return _ears(arms @ plane, [rim])


def _ears(corners: Floats, rings: list[Integers]) -> Integers:
    """Triangles that wind as the first ring does, and that leave the other rings empty."""
    size = np.ptp(corners, axis=0).max()
    flat = corners - corners[0] + np.random.default_rng(0).normal(0, _JITTER * size, corners.shape)
    ends = np.cumsum([len(ring) for ring in rings], dtype=np.uint32)
    ears = triangulate_float64(flat, ends).reshape(-1, 3)
    winding = area_vectors(np.c_[flat, np.zeros(len(flat))], ears)[:, 2].sum()
    is_alike = winding * _signed_area(flat[: ends[0]]) > 0
    return np.hstack(rings)[ears if is_alike else ears[:, ::-1]]


def _signed_area(corners: Floats) -> float:
    x, y = (corners - corners[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
