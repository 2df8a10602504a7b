"""Upright cuboids."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._tables import GOLDEN
from geoscale._types import Booleans, Floats

#: The headings that are tried, from the walls' own.
_HEADINGS = np.radians(np.arange(0, 90, 2))
#: The axes of a box at each heading.
_FRAMES = Rotation.from_euler("z", -_HEADINGS[:, None]).as_matrix()
#: The heading is chosen by about so many points.
_MOST_POINTS = 400
#: The share of points that may stick out of each side: with six sides, about 5 % in all.
_STRAY = 0.008
#: A footprint counts as smaller by this share if all upright faces are along its sides. Two seen
#: sides alone fit a diagonal rectangle as well.
_ALIGNED = 0.5
#: It counts as smaller by this share if it is along the walls.
_ALONG_WALLS = 0.15
#: A lattice in the unit cube.
_LATTICE = (np.arange(300)[:, None] + 0.5) * (1 / 300, GOLDEN, 2**0.5) % 1


class Cuboid(NamedTuple):
    axes: Floats  #: (3, 3) rows; the last is up
    low: Floats  #: (3,) along them
    high: Floats

    @classmethod
    def around(cls, points: Floats, normals: Floats) -> "Cuboid":
        """The least upright one round all but a few of some cells."""
        step = 1 + len(points) // _MOST_POINTS
        low, high = _ends(_FRAMES[:, :2] @ points[::step].T)
        facing = (normals[:, 0] + 1j * normals[:, 1]) ** 4
        aligned = (facing.sum() * np.exp(-4j * _HEADINGS)).real / (np.abs(facing).sum() + 3)
        areas = (high - low).prod(axis=1) * (1 - _ALIGNED * aligned)
        best = np.argmin(areas * (1 - _ALONG_WALLS * (_HEADINGS == 0)))
        return cls.along_axes(_FRAMES[best], points)

    @classmethod
    def along_axes(cls, axes: Floats, points: Floats) -> "Cuboid":
        return cls(axes, *_ends(axes @ points.T))

    @property
    def extents(self) -> Floats:
        return self.high - self.low

    @property
    def length(self) -> float:
        """Its longer level side."""
        return float(self.extents[:2].max())

    @property
    def breadth(self) -> float:
        return float(self.extents[:2].min())

    @property
    def along(self) -> Floats:
        """(3,) the way that its length runs."""
        return self.axes[int(self.extents[1] > self.extents[0])]

    @property
    def across(self) -> Floats:
        """(3,) to the left of that."""
        return np.array([-self.along[1], self.along[0], 0])

    @property
    def centre(self) -> Floats:
        return (self.low + self.high) / 2 @ self.axes

    def covers(self, points: Floats, margin: float = 0.0) -> Booleans:
        """Whether points lie over or under it."""
        places = points @ self.axes[:2].T
        is_within = (places > self.low[:2] - margin) & (places < self.high[:2] + margin)
        return is_within[..., 0] & is_within[..., 1]

    def lattice(self) -> Floats:
        """(n, 3) points that fill it evenly."""
        return (self.low + _LATTICE * self.extents) @ self.axes

    def spanning(self, axis: int, low: float, high: float) -> "Cuboid":
        """The same, but for its ends along one axis."""
        is_own = np.arange(3) == axis
        return Cuboid(self.axes, np.where(is_own, low, self.low), np.where(is_own, high, self.high))


def _ends(places: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest along the last axis, but for strays."""
    ordered = np.sort(places)
    strays = int(_STRAY * places.shape[-1] + 0.5)
    return ordered[..., strays], ordered[..., -1 - strays]
