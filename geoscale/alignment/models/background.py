"""The tables, floors and walls around a model, and the smooth error of the sensor that saw them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.features.described import Features
from geoscale.features.planes import Slab
from geoscale.queries.nearest import SamplePoints, all_points
from geoscale.surface.graph.samples import Cells, Samples, restricted

#: A plane is background if it is this many times as wide as the objects.
_WIDER = 1.15
#: A plane with less than this share of the scene in one piece costs little to search.
_LEAST_BACKGROUND = 0.02
#: Parallel surface within this many times a plane's thickness is taken for the same table or wall.
_MOST_SAG = 8.0
#: A bent table bulges in front of its plane up to this many times as far as it sags behind it.
_BULGE = 1.3
#: Noise is read off this share of the cells, the flattest.
_FLATTEST = 0.25
#: Those are of this level, about 2,000.
_FLAT_LEVEL = 7
#: The most samples that it is read from.
_MOST_SAMPLES = 60_000


class _Wall(NamedTuple):
    plane: Slab
    width: float  #: the diagonal of a rectangle like its largest connected piece
    sag: float  #: how far behind the plane its own surface goes, as a depth camera bends it


class Background:
    """A `width` is that of the objects that are sought, in the scan's units."""

    def __init__(self, scan: Features) -> None:
        self.scan = scan

    @classmethod
    def of(cls, scan: Features) -> "Background":
        return scan.cached(("background",), lambda: cls(scan))

    @lazy
    def _walls(self) -> list[_Wall]:
        space, walls = self.scan.space, []
        level = min(FINE_LEVEL, space.finest)
        cells, (planes, labels) = space.cells(level), self.scan.planes(level)
        for label, plane in enumerate(planes):
            if not (labels == label).any():
                continue
            own = restricted(cells, labels == label).samples
            pieces = _pieces(own)
            largest = pieces == np.bincount(pieces, own.areas).argmax()
            points, areas = own.points[largest], own.areas[largest]
            if areas.sum() > _LEAST_BACKGROUND * space.size**2:
                spread = np.cov(points.T, aweights=areas, bias=True).trace()
                walls.append(_Wall(plane, float(np.sqrt(12 * spread)), _sag(plane, cells)))
        return walls

    def _wider_than(self, width: float) -> list[_Wall]:
        return [each for each in self._walls if each.width > _WIDER * width]

    def holds(self, points: SamplePoints, width: float) -> Booleans:
        """Which points lie on a plane that no such object can have."""
        held = np.zeros(len(points.points), bool)
        for plane, _, sag in self._wider_than(width):
            held |= plane._replace(thickness=_BULGE * sag).holds(points.points, points.normals)
        return held

    def cells(self, level: int, width: float) -> Booleans:
        """`holds` for the cells of a level."""
        key = "background cells", level, len(self._wider_than(width))
        return self.scan.cached(
            key, lambda: self.holds(all_points(self.scan.space.cells(level).samples), width)
        )

    def pieces(self, level: int, width: float) -> Integers:
        """For each cell of a level, the connected thing that it is part of; −1 for background."""

        def make() -> Integers:
            kept = ~self.cells(level, width)
            labels = np.full(len(kept), -1)
            labels[kept] = _pieces(restricted(self.scan.space.cells(level), kept).samples)
            return labels

        return self.scan.cached(("pieces", level, len(self._wider_than(width))), make)

    def behind(self, points: Floats, front: Floats, width: float) -> Booleans:
        """Which points lie well behind a background plane that the point `front` is in front of."""
        sunk = np.zeros(len(points), bool)
        for plane, _, sag in self._wider_than(width):
            if (front - plane.point) @ plane.normal > 0:
                sunk |= (points - plane.point) @ plane.normal < -plane.thickness - sag
        return sunk

    @lazy
    def waviness(self) -> float:
        """How far the points stray from the flattest cells.

        A depth camera's noise is smooth over several pixels, so neighbours alone show little of it.
        """
        space = self.scan.space
        level = min(_FLAT_LEVEL, space.finest)
        (points, normals, *_), owners = space.cells(level).samples, space.owners(level)
        kept = np.flatnonzero(owners >= 0)[:: 1 + len(owners) // _MOST_SAMPLES]
        cells = owners[kept]
        offsets = space.original.samples.points[kept] - points[cells]
        counts = np.bincount(cells)
        squares = np.bincount(cells, np.einsum("ij,ij->i", offsets, normals[cells]) ** 2)
        full = counts >= np.median(counts[counts > 0])
        return float(np.sqrt(np.quantile(squares[full] / counts[full], _FLATTEST))) + 1e-300


def _sag(plane: Slab, cells: Cells) -> float:
    points, normals, *_ = cells.samples
    own = plane._replace(thickness=_MOST_SAG * plane.thickness).holds(points, normals)
    depths = (plane.point - points[own]) @ plane.normal
    return max(float(np.quantile(depths, 0.95)), plane.thickness)


def _pieces(samples: Samples) -> Integers:
    *_, areas, offsets, neighbours = samples
    links = csr_array((np.ones(len(neighbours)), neighbours, offsets), shape=(len(areas),) * 2)
    return connected_components(links, directed=False)[1]
