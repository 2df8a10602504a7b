"""The colours of a surface's samples."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import sums_by
from geoscale._types import Floats
from geoscale.surface.surface import Surface


def sample_colors(surface: Surface) -> Floats | None:
    """(n, 3) in 0–1: the mean of the points that a sample stands for, or its nearest vertex's."""
    if surface.colors is None:
        return None
    return at_samples(surface, surface.colors / np.iinfo(surface.colors.dtype).max)


def at_samples(surface: Surface, values: Floats) -> Floats:
    """(samples, k) for any values (points, k), in the same way."""
    if surface.faces is not None:
        return values[KDTree(surface.points).query(surface.samples.points)[1]]
    owners = surface.nearest_samples
    return sums_by(owners, values) / np.bincount(owners)[:, None]
