"""Cutting a surface by planes."""

import numpy as np

from geoscale._types import Floats
from geoscale.surface.editing.topology import (
    edge_keys,
    faces_of,
    proper,
    with_faces,
    with_vertices,
)
from geoscale.surface.surface import Surface


def cropped(surface: Surface, low: Floats, high: Floats) -> Surface | None:
    """What lies in a box of the world that the surface's pose leads to; None if nothing does.

    A bound may be infinite. A mesh's faces are cut where they cross the box.
    """
    pose = np.eye(4) if surface.pose is None else surface.pose
    if surface.faces is None:
        world = surface.points @ pose[:3, :3].T + pose[:3, 3]
        inside = ((low <= world) & (world <= high)).all(axis=1)
        return surface.selected(inside) if inside.any() else None
    for sign, bounds in ((1, low), (-1, high)):
        for axis in np.flatnonzero(np.isfinite(bounds)):
            places = surface.points @ pose[axis, :3] + pose[axis, 3]
            if (part := above(surface, sign * (places - bounds[axis]))) is None:
                return None
            surface = part
    return surface


def above(mesh: Surface, heights: Floats) -> Surface | None:
    """The part of a mesh over a plane, given each vertex's height over it; None if it has none."""
    faces = faces_of(mesh)
    is_over = heights[faces] >= 0
    counts = is_over.sum(axis=1)
    crossing = (counts == 1) | (counts == 2)
    # Each crossing face is turned so that its first corner is the one that is alone on its side.
    is_tip = counts[crossing] == 1
    alone = (is_over[crossing] == is_tip[:, None]).argmax(axis=1)
    a, b, c = np.take_along_axis(faces[crossing], (alone[:, None] + np.arange(3)) % 3, axis=1).T
    edges = np.vstack([np.c_[a, b], np.c_[a, c]]).astype(np.int64)
    _, firsts, places = np.unique(edge_keys(edges), return_index=True, return_inverse=True)
    start, end = edges[firsts].T
    shares = heights[start] / (heights[start] - heights[end])
    points = mesh.points[start] + shares[:, None] * (mesh.points[end] - mesh.points[start])
    nearer = np.where(shares < 0.5, start, end)
    # An edge that ends in the plane is cut at that end.
    cuts = np.where(heights[nearer] == 0, nearer, len(mesh.points) + np.arange(len(points)))
    ab, ac = np.split(cuts[places], 2)
    parts = np.c_[a, ab, ac][is_tip], np.c_[ab, b, c][~is_tip], np.c_[ab, c, ac][~is_tip]
    kept = proper(np.vstack([faces[counts == 3], *parts]))
    return with_faces(with_vertices(mesh, points, nearer), kept) if len(kept) else None
