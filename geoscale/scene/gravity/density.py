"""The dense part of a scan. The view from a window has few points, but may be most of its area."""

import numpy as np

from geoscale._types import Floats
from geoscale.scalespace.space import ScaleSpace

#: No point counts for more than this many times the median point's area.
_SPARSE = 8
#: Beyond this many times the median range of a scan's points, a cell counts by its solid angle.
_NEAR = 1.5


def dense_size(space: ScaleSpace) -> float:
    """As the space's size, which is the root of its area."""
    return float(np.sqrt(_counted(space).sum()))


def dense_level(space: ScaleSpace, level: int) -> int:
    """The one that is to the dense part as `level` is to the whole."""
    return round(space.level_of(space.sigma(level) * dense_size(space) / space.size))


def dense_areas(space: ScaleSpace, level: int) -> Floats:
    """What each of a level's cells counts for."""
    owners, areas = space.owners(level), space.cells(level).samples.areas
    sums = np.bincount(owners + 1, _counted(space), len(areas) + 1)[1:]
    return np.minimum(sums, areas)


def nearness_of(space: ScaleSpace, points: Floats, eye: Floats) -> Floats:
    """1 for each of some points, or less for one that is far from the scan's sensor."""
    usual = np.median(np.square(space.original.samples.points - eye).sum(axis=1))
    return np.minimum(_NEAR**2 * usual / (np.square(points - eye).sum(axis=1) + 1e-300), 1)


def _counted(space: ScaleSpace) -> Floats:
    return np.minimum(space.original.samples.areas, _SPARSE * space.spacing**2)
