"""What a scan shows of its own sensor: where its view ends, and how it bends what is flat."""

import numpy as np

from geoscale._compiled import as_index, kernel
from geoscale._tables import middle
from geoscale._types import Booleans
from geoscale.features.described import Features
from geoscale.surface.graph.samples import Samples
from geoscale.surface.vectors import ZERO, add, dot, row, sub, times

#: A cell is on a border if the centroid of it and its neighbours is this many cells to one side.
_LOPSIDED = 0.3


def borders(scan: Features, level: int) -> Booleans:
    """Which cells of a level lie at a depth edge, at a hole or at the edge of the image."""

    def make() -> Booleans:
        cells = scan.space.cells(level)
        found = np.empty(len(cells.seeds), bool)
        _fill_borders(cells.samples, _LOPSIDED * cells.spacing, found)
        return found

    return scan.cached(("borders", level), make)


def smooth_error(scan: Features, level: int) -> float:
    """The median height of cells over their large planes; or their noise, if there is no plane.

    Noise between neighbours misses the waves and the bow that a depth camera gives a wall.
    """

    def make() -> float:
        planes, labels = scan.planes(level)
        if not (labels >= 0).any():
            return scan.noise(level)
        points, labels = scan.space.cells(level).samples.points[labels >= 0], labels[labels >= 0]
        origins, normals = np.array([(each.point, each.normal) for each in planes]).swapaxes(0, 1)
        return middle(np.abs(np.vecdot(points - origins[labels], normals[labels])))

    return scan.cached(("smooth error", level), make)


@kernel
def _fill_borders(cells: Samples, least: float, found: Booleans) -> None:
    for cell in range(len(found)):
        total, degree = ZERO, cells.offsets[cell + 1] - cells.offsets[cell]
        for link in range(cells.offsets[cell], cells.offsets[cell + 1]):
            other = as_index(cells.neighbours[link])
            total = add(total, sub(row(cells.points, other), row(cells.points, cell)))
        offset = times(total, 1.0 / (degree + 1))
        sideways = dot(offset, offset) - dot(offset, row(cells.normals, cell)) ** 2
        found[cell] = (sideways > least * least) | (degree < 3)
