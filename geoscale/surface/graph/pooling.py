"""Averaging a cloud whose points lie closer together than its noise.

Among its nearest neighbours such a point sees only noise or, from a depth camera, a flat terrace.
"""

from functools import cache

import numpy as np

from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.surface.graph.cloud import NEIGHBOURS, fit_planes
from geoscale.surface.graph.neighbours import Tree, nearest_points, subtree

#: A cloud is never pooled into fewer samples than registration compares.
_FEWEST = 7000
#: Normals are steady when three quarters of them are within 16° (this cosine) of those fitted
#: over four times the width.
_STEADY = 0.96
#: The points at which that is tested.
_PROBES = 1000


def pool(points: Floats, tree: Tree) -> Integers | None:
    """The pool, counted from 0, of each point; None if the points are fine as they are."""
    halvings = int(np.log2(max(len(points) / _FEWEST, 1)))
    if halvings < 2:
        return None
    shuffled = np.random.default_rng(0).permutation(len(points))
    probes = subtree(tree, shuffled[:_PROBES])

    @cache
    def normals(thinned_by: int) -> Floats:
        kept = subtree(tree, shuffled[: len(points) >> thinned_by]) if thinned_by else tree
        return fit_planes(points, nearest_points(kept, probes, NEIGHBOURS + 1)).normals

    agreements = []
    for thinned_by in range(halvings - 1):
        wider = normals(min(thinned_by + 4, halvings))
        cosines = np.abs(np.einsum("ij,ij->i", normals(thinned_by), wider))
        agreements.append(np.quantile(cosines, 0.25))
        if agreements[-1] > _STEADY:
            break
    if (best := int(np.argmax(agreements))) == 0:
        return None
    seeds = shuffled[: len(points) >> best]
    pools = np.empty(len(points), np.int64)
    pools[seeds] = np.arange(len(seeds))
    pools[tree.numbers] = pools[nearest_points(subtree(tree, seeds), tree, 1)[:, 0]]
    return pools


def pooled(values: Floats, pools: Integers) -> Floats:
    """The mean of (n, 3) values in each pool."""
    return sums_by(pools, values - values[0]) / np.bincount(pools)[:, None] + values[0]
