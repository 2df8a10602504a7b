"""A scan in which objects are sought."""

from collections.abc import Sequence

import numpy as np

from geoscale._compiled import lazy
from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats
from geoscale.matching.discs import RADIUS, sample_discs
from geoscale.matching.features import Features
from geoscale.matching.search import Spectra, spectra_of
from geoscale.matching.skin import Probes, probes_of
from geoscale.matching.view import View, view_of
from geoscale.recognition.background import Plane, find_planes
from geoscale.scalespace.level import build_level
from geoscale.scalespace.peaks import find_peaks
from geoscale.surface.samples import restricted

#: Besides the corners, one cell in so many is a key, up to a number that bounds the time.
_CELLS_PER_KEY, _MOST_KEYS = 4, 6000
#: Keys whose discs are emptier than this would match anything.
_LEAST_COVERED = 0.2
#: A plane is background if it is this many times as wide as the objects.
_WIDER = 1.15
#: Noise is read off this share of the cells of this rung, about 2,000, from at most so many
#: samples.
_FLATTEST, _FLAT_RUNG, _MOST_SAMPLES = 0.25, 7, 60_000


class Scene(Features):
    @lazy
    def view(self) -> View:
        """As fine as the scan allows, since an object may be a small part of it."""
        return view_of(self.space.original.samples, self.surface.sensor, np.inf)

    @lazy
    def planes(self) -> Sequence[Plane]:
        return find_planes(self)

    def _planes_wider_than(self, width: float) -> list[Plane]:
        return [plane for plane in self.planes if plane.width > _WIDER * width]

    def background(self, probes: Probes, width: float) -> Booleans:
        """Which probes lie on a plane that no object of some width can have."""
        behind = np.zeros(len(probes.points), bool)
        for plane in self._planes_wider_than(width):
            behind |= plane.holds(probes.points, probes.normals)
        return behind

    def behind(self, points: Floats, front: Floats, width: float) -> Booleans:
        """Which points lie well behind a background plane that the point `front` is in front of."""
        sunk = np.zeros(len(points), bool)
        for plane in self._planes_wider_than(width):
            if (front - plane.point) @ plane.normal > 0:
                sunk |= (points - plane.point) @ plane.normal < -2 * plane.thickness
        return sunk

    @lazy
    def waviness(self) -> float:
        """How far the points stray from the flattest cells.

        A depth camera's noise is smooth over several pixels, so neighbours alone show little of it.
        """
        rung = min(_FLAT_RUNG, self.space.finest)
        (points, normals, *_), owners = self.space.cells(rung).samples, self.space.owners(rung)
        kept = np.flatnonzero(owners >= 0)[:: 1 + len(owners) // _MOST_SAMPLES]
        cells = owners[kept]
        offsets = self.space.original.samples.points[kept] - points[cells]
        counts = np.bincount(cells)
        squares = np.bincount(cells, np.einsum("ij,ij->i", offsets, normals[cells]) ** 2)
        full = counts >= np.median(counts[counts > 0])
        return float(np.sqrt(np.quantile(squares[full] / counts[full], _FLATTEST))) + 1e-300

    def keys(self, rung: int, sigma: float, searched: Booleans) -> Spectra | None:
        """Discs on the searched cells of a level, which take in no others."""
        if not searched.any():
            return None
        level = build_level(restricted(self.space.cells(rung), searched), sigma)
        count = min(1 + len(level.seeds) // _CELLS_PER_KEY, _MOST_KEYS)
        corners = find_peaks(level, self.space.floor(rung)).cells[:_MOST_KEYS]
        discs = sample_discs(
            level, np.union1d(corners, probes_of(level.samples, count).indices), RADIUS * sigma
        )
        covered = discs.bins[..., 3].mean(axis=1) > _LEAST_COVERED
        return spectra_of(rows_of(discs, covered)) if covered.any() else None
