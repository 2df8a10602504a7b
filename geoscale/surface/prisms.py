"""Meshes of upright walls and level faces, from outlines in the x–y plane."""

from collections.abc import Sequence

import numpy as np
from mapbox_earcut import triangulate_float64

from geoscale._types import Floats, Integers
from geoscale.surface.surface import Surface


def prism(rings: Sequence[Floats], bottom: float, top: float) -> Surface:
    """A closed mesh, wound outward. The first ring (k, 2) is anticlockwise, and holes clockwise."""
    corners, cap = np.vstack(rings), cap_triangles(rings)
    count, starts = len(corners), np.cumsum([0, *map(len, rings)])
    here = np.arange(count)
    onward = np.concatenate([np.roll(own, -1) for own in np.split(here, starts[1:-1])])
    lower = np.column_stack([here, onward, onward + count])
    upper = np.column_stack([here, onward + count, here + count])
    vertices = np.vstack([np.column_stack([corners, np.full(count, z)]) for z in (bottom, top)])
    return Surface.from_mesh(vertices, np.vstack([cap[:, ::-1], cap + count, lower, upper]))


def cap_triangles(rings: Sequence[Floats]) -> Integers:
    """(m, 3) anticlockwise triangles that fill the first ring, but for the others."""
    corners, ends = np.vstack(rings).astype(float), np.cumsum([len(ring) for ring in rings])
    faces = triangulate_float64(corners, ends.astype(np.uint32)).reshape(-1, 3).astype(np.int64)
    (ax, ay), (bx, by) = (corners[faces[:, 1:]] - corners[faces[:, :1]]).transpose(1, 2, 0)
    return np.where((ax * by > ay * bx)[:, None], faces, faces[:, ::-1])
