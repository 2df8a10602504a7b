"""Meshes of several closed bodies that touch or cut into each other, as CAD assemblies do."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.triangles import Triangles
from geoscale.surface.graph.mesh import joined_faces


def is_buried(vertices: Floats, faces: Integers, points: Floats) -> Booleans:
    """Which points are within some body, although the nearest face may be another body's.

    A shell that is wound against the largest is a cavity, and counts against the one around it.
    """
    pairs = joined_faces(vertices, faces)[0]
    links = csr_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(len(faces),) * 2)
    count, pieces = connected_components(links, directed=False)
    is_closed = 2 * np.bincount(pieces[pairs[0]], minlength=count) == 3 * np.bincount(pieces)
    depths = np.zeros(len(points))
    if count == 1 or not is_closed.all():
        return depths > 0
    volumes = np.bincount(pieces, np.linalg.det(vertices[faces] - vertices[faces[0, 0]]))
    sides = np.sign(volumes * volumes[np.abs(volumes).argmax()])
    order = np.argsort(points[:, 0])
    along = points[order, 0]
    bodies = np.split(faces[np.argsort(pieces)], np.cumsum(np.bincount(pieces))[:-1])
    for own, side in zip(bodies, sides, strict=True):
        corners = vertices[own.ravel()]
        low, high = corners.min(axis=0), corners.max(axis=0)
        near = order[slice(*np.searchsorted(along, (low[0], high[0])))]
        near = near[((points[near] > low) & (points[near] < high)).all(axis=1)]
        if len(near):
            body = Triangles.of(corners, np.arange(len(corners)).reshape(-1, 3))
            depths[near] += side * (body.feet(points[near]).distances < 0)
    return depths > 0
