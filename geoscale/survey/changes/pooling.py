"""Fewer points of a large scan, each the mean of those around it, so that all of them count."""

from dataclasses import replace

import numpy as np

from geoscale._types import Integers
from geoscale.surface.graph.neighbours import nearest_points, tree_of
from geoscale.surface.surface import Surface

#: A scan of n points is pooled into this many times √n: 150,000 of a million, and 670,000 of 20
#: million. So more points give both finer detail and less noise.
_PER_ROOT = 150
#: A scan is left as it is unless its pools would hold this many points. They blur thin things.
_LEAST_POOL = 3.0
#: The same for terrain, which has none.
_LEAST_POOL_OF_TERRAIN = 1.5
#: The points that are sorted into pools at once, which bounds the memory.
_CHUNK = 2_000_000


def pooled_scan(scan: Surface, is_terrain: bool = False) -> tuple[Surface, Integers | None]:
    """The pools as a cloud, and each point's pool; or the scan itself and None."""
    points = scan.points
    count = int(_PER_ROOT * np.sqrt(len(points)))
    least = _LEAST_POOL_OF_TERRAIN if is_terrain else _LEAST_POOL
    if scan.faces is not None or len(points) < least * count:
        return scan, None
    chosen = np.random.default_rng(0).choice(len(points), count, replace=False)
    # In the order of a tree's leaves, near pools lie together in memory.
    chosen = chosen[tree_of(points[chosen]).numbers]
    seeds = points[chosen]
    tree, owners = tree_of(seeds), np.empty(len(points), np.int32)
    sums, sizes = np.zeros((count, 3)), np.zeros(count)
    for start in range(0, len(points), _CHUNK):
        chunk = tree_of(points[start : start + _CHUNK])
        nearest = nearest_points(tree, chunk, 1)[:, 0]
        owners[start + chunk.numbers] = nearest
        sizes += np.bincount(nearest, minlength=count)
        for axis in range(3):
            sums[:, axis] += np.bincount(nearest, chunk.points[:, axis] - seeds[0, axis], count)
    is_used = sizes > 0  # a seed that repeats another gets no points
    means = Surface.from_points(sums[is_used] / sizes[is_used, None] + seeds[0], None, scan.sensor)
    normals = None if scan.given_normals is None else scan.given_normals[chosen[is_used]]
    colors = None if scan.colors is None else scan.colors[chosen[is_used]]
    means = replace(means, given_normals=normals, colors=colors, name=scan.name)
    means = replace(means, pose=scan.pose, crs=scan.crs, unit=scan.unit, up=scan.up)
    return means, (np.cumsum(is_used, dtype=np.int32) - 1)[owners]
