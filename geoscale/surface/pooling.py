"""Averaging a cloud whose points lie closer together than its noise.

Among its nearest neighbours such a point sees only noise or, from a depth camera, a flat terrace.
"""

import numpy as np
from scipy.spatial import KDTree

from geoscale._compiled import thread_count
from geoscale._tables import sums_by
from geoscale._types import Floats, Integers
from geoscale.surface.cloud import NEIGHBOURS, fit_normals

#: A cloud is never pooled into fewer samples than registration compares.
_FEWEST = 7000
#: Normals are steady when three quarters of them are within 16° (this cosine) of those fitted
#: over four times the width.
_STEADY = 0.96
_PROBES = 1000


def pool(points: Floats) -> Integers | None:
    """The pool, counted from 0, of each point; None if the points are fine as they are."""
    halvings = int(np.log2(max(len(points) / _FEWEST, 1)))
    if halvings < 2:
        return None
    shuffled = points[np.random.default_rng(0).permutation(len(points))]

    def normals(thinned_by: int) -> Floats:
        kept = shuffled[: len(points) >> min(thinned_by, halvings)]
        nearest = KDTree(kept, balanced_tree=False).query(kept[:_PROBES], NEIGHBOURS + 1)[1]
        return fit_normals(kept, nearest)

    agreements = []
    for thinned_by in range(halvings - 1):
        cosines = np.abs(np.einsum("ij,ij->i", normals(thinned_by), normals(thinned_by + 4)))
        agreements.append(np.quantile(cosines, 0.25))
        if agreements[-1] > _STEADY:
            break
    if (best := int(np.argmax(agreements))) == 0:
        return None
    seeds = shuffled[: len(points) >> best]
    return KDTree(seeds, balanced_tree=False).query(points, workers=thread_count())[1]


def pooled(values: Floats, pools: Integers) -> Floats:
    """The mean of (n, 3) values in each pool."""
    return sums_by(pools, values - values[0]) / np.bincount(pools)[:, None] + values[0]
