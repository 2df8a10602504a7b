"""Upright cuboids in a survey's axes, and whether a sensor saw through them."""

from typing import NamedTuple

import numpy as np

from geoscale._tables import GOLDEN
from geoscale._types import Booleans, Floats
from geoscale.alignment.free_space import clearances, seen_space
from geoscale.scene.survey import Survey
from geoscale.surface.transforms import apply, scale_of

#: The headings that are tried, from the walls' own.
_HEADINGS = np.radians(np.arange(0, 90, 2))
#: The share of points that may stick out of each side: with six sides, about 5 % in all.
_STRAY = 0.008
#: A footprint counts as this much smaller if all upright faces are along its sides, and a little
#: smaller if it is along the walls. Two seen sides alone fit a diagonal rectangle as well.
_ALIGNED, _ALONG_WALLS = 0.5, 0.03
#: A lattice in the unit cube.
_LATTICE = (np.arange(300)[:, None] + 0.5) * (1 / 300, GOLDEN, 2**0.5) % 1
#: Empty space lies so many thicknesses before a surface, and so many free-space pixels beside it.
_CLEAR, _BLUR = 1.5, 2.5


class Cuboid(NamedTuple):
    axes: Floats  #: (3, 3) rows; the last is up
    low: Floats  #: (3,) along them
    high: Floats

    @classmethod
    def around(cls, points: Floats, normals: Floats) -> "Cuboid":
        """The least upright one round all but a few of some cells."""
        cos, sin, zero = np.cos(_HEADINGS), np.sin(_HEADINGS), np.zeros(len(_HEADINGS))
        frames = np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]]).transpose(
            2, 0, 1
        )
        low, high = np.quantile(frames @ points.T, (_STRAY, 1 - _STRAY), axis=2)
        facing = (normals[:, 0] + 1j * normals[:, 1]) ** 4
        aligned = (facing.sum() * np.exp(-4j * _HEADINGS)).real / (np.abs(facing).sum() + 3)
        areas = (high - low)[:, :2].prod(axis=1) * (1 - _ALIGNED * aligned)
        best = np.argmin(areas * (1 - _ALONG_WALLS * (_HEADINGS == 0)))
        return cls(frames[best], low[best], high[best])

    @property
    def extents(self) -> Floats:
        return self.high - self.low

    def covers(self, points: Floats, margin: float = 0.0) -> Booleans:
        """Whether points lie over or under it."""
        places = points @ self.axes[:2].T
        is_within = (places > self.low[:2] - margin) & (places < self.high[:2] + margin)
        return is_within[:, 0] & is_within[:, 1]

    def lattice(self) -> Floats:
        """(n, 3) points that fill it evenly."""
        return (self.low + _LATTICE * self.extents) @ self.axes

    def spanning(self, axis: int, low: float, high: float) -> "Cuboid":
        """The same, but for its ends along one axis."""
        is_own = np.arange(3) == axis
        return Cuboid(self.axes, np.where(is_own, low, self.low), np.where(is_own, high, self.high))


def seen_empty(survey: Survey, points: Floats) -> Booleans:
    """Whether a sensor saw past points. If none is known, all is taken to have been seen."""
    is_empty = np.full(len(points), all(scan.features.viewpoint is None for scan in survey.scans))
    for features, pose in survey.scans:
        if features.viewpoint is not None:
            scan_from_upright = np.linalg.inv(survey.upright_from_scene @ pose)
            own = apply(scan_from_upright, points)
            gaps = clearances(seen_space(features), own, np.array(features.viewpoint.towards(own)))
            is_empty |= gaps > _CLEAR * survey.thickness * scale_of(scan_from_upright)
    return is_empty


def sight_blur(survey: Survey) -> float:
    """The angle round what a sensor saw within which `seen_empty` finds nothing."""
    spaces = [seen_space(scan.features) for scan in survey.scans]
    return _BLUR * min((s.pixel for s in spaces if not s.rays.orthographic), default=0.0)
