"""The curves in which a plane cuts a mesh or a cloud."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.surface import Surface
from geoscale.survey.changes.heights import SmoothedSurface

#: Of a large cloud, only so many points that lie nearest to the plane are used.
_NEAREST = 300_000
#: A sample is slid onto the plane, along its surface, by up to this many of its widths.
_SLID = 1.5
#: A surface within 15° (this sine) of the plane runs along it, and is not cut.
_ALONG = 0.25
#: A smooth one is cut down to this sine, or 2°, as gentle ground is for its contours.
_ALONG_IF_SMOOTH = 0.035
#: Between those, the least sine is this many times the scatter, in widths of a sample.
_PER_SCATTER = 2.0
#: The vertices of a cloud's curve are this many widths apart, and each is the mean of its samples.
_STEP = 1.0
#: Vertices are joined across up to this many widths. A wider gap is a hole in the scan.
_BRIDGED = 5.0
#: The number of its neighbours that a vertex may be joined to.
_AROUND = 8
#: A curve with fewer vertices than this is noise.
_FEWEST = 4
#: A curve is closed only if it is this many times as long as the gap between its ends.
_RING = 6.0


def mesh_curves(vertices: Floats, faces: Integers, origin: Floats, normal: Floats) -> list[Floats]:
    """Exact. A vertex that lies on the plane counts as just behind it."""
    first, owners = distinct(vertices)
    vertices, faces = vertices[first], owners[faces]
    heights = (vertices - origin) @ normal
    edges = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=2), axis=2)
    is_cut = (heights[edges[..., 0]] > 0) != (heights[edges[..., 1]] > 0)
    # A triangle has two such edges or none.
    cut, ends = np.unique(edges[is_cut], axis=0, return_inverse=True)
    shares = heights[cut[:, 0]] / (heights[cut[:, 0]] - heights[cut[:, 1]])
    points = vertices[cut[:, 0]] + shares[:, None] * (vertices[cut[:, 1]] - vertices[cut[:, 0]])
    first, owners = distinct(points) if len(points) else (np.empty(0, int),) * 2
    return [points[first[chain]] for chain in _chains(owners[ends].reshape(-1, 2))]


def _chains(segments: Integers) -> list[list[int]]:
    """Segments (k, 2) joined end to end. A closed chain ends in its first vertex."""
    left: dict[int, list[int]] = {}
    for start, end in np.unique(np.sort(segments, axis=1), axis=0).tolist():
        if start != end:
            left.setdefault(start, []).append(end)
            left.setdefault(end, []).append(start)
    chains = []
    for start in sorted(left, key=lambda vertex: len(left[vertex]) % 2 == 0):
        while left[start]:
            chain = [start]
            while left[chain[-1]]:
                chain.append(left[chain[-1]].pop())
                left[chain[-1]].remove(chain[-2])
            chains.append(chain)
    return chains


def cloud_curves(cloud: Surface, origin: Floats, normal: Floats) -> list[Floats]:
    """Through the middle of the points' noise, and not across the scan's holes."""
    points, widths = _on_plane(cloud, origin, normal)
    if len(points) < _FEWEST:
        return []
    points, widths = _vertices(points, widths)
    if len(points) < _FEWEST:
        return []
    lengths, ends = KDTree(points).query(points, range(2, min(_AROUND, len(points)) + 1))
    starts, columns = np.nonzero(lengths < _BRIDGED * widths[:, None])
    entries = lengths[starts, columns], (starts, ends[starts, columns])
    forest = minimum_spanning_tree(coo_array(entries, shape=(len(points),) * 2))
    curves: list[Floats] = []
    for path in _longest_paths(csr_array(forest + forest.T)):
        gap = np.linalg.norm(points[path[0]] - points[path[-1]])
        length = np.linalg.norm(np.diff(points[path], axis=0), axis=1).sum()
        is_closed = gap < _BRIDGED * widths[path[0]] and length > _RING * gap
        curves.append(origin + points[np.append(path, path[:1]) if is_closed else path])
    return curves


def _on_plane(cloud: Surface, origin: Floats, normal: Floats) -> tuple[Floats, Floats]:
    """Where the surface round each near sample meets the plane, from the origin; and its width."""
    if len(cloud.points) > _NEAREST:
        distances = np.abs(cloud.points @ normal - origin @ normal)
        cloud = replace(cloud.selected(np.argpartition(distances, _NEAREST)[:_NEAREST]), grid=None)
    surface = SmoothedSurface.of(cloud.samples)
    arms, cosines = surface.points - origin, surface.normals @ normal
    heights, sines = arms @ normal, np.sqrt((1 - cosines**2).clip(min=0))
    roughness = np.sqrt(surface.variances) / surface.widths[surface.stand_ins]
    is_across = sines > np.clip(_PER_SCATTER * roughness, _ALONG_IF_SMOOTH, _ALONG)
    is_near = is_across & (np.abs(heights) < _SLID * surface.widths * sines)
    slopes = (normal - cosines[:, None] * surface.normals)[is_near]
    points = arms[is_near] - (heights[is_near] / sines[is_near] ** 2)[:, None] * slopes
    return points, surface.widths[is_near]


def _vertices(points: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The means of clusters that are about as wide as their samples."""
    owners, count = np.full(len(points), -1), 0
    for index, around in enumerate(KDTree(points).query_ball_point(points, _STEP * widths)):
        if owners[index] < 0:
            owners[[each for each in around if owners[each] < 0]] = count
            count += 1
    means = sums_by(owners, np.column_stack([points, widths])) / np.bincount(owners)[:, None]
    return means[:, :3], means[:, 3]


def _longest_paths(forest: csr_array) -> list[Integers]:
    """The longest path of each tree, and then those of the branches that are left."""
    paths, waiting = [], [np.arange(forest.shape[0])]
    while waiting:
        members = waiting.pop()
        labels = connected_components(forest[members][:, members], directed=False)[1]
        for label in np.flatnonzero(np.bincount(labels) >= _FEWEST):
            own = members[labels == label]
            tree = forest[own][:, own]
            order, parents = breadth_first_order(tree, breadth_first_order(tree, 0)[0][-1])
            path = [order[-1]]
            while parents[path[-1]] >= 0:
                path.append(parents[path[-1]])
            paths += [own[path]] * (len(path) >= _FEWEST)
            waiting += [np.delete(own, path)] * (len(own) - len(path) >= _FEWEST)
    return paths
