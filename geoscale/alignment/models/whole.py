"""Whether a surface is whole, and the facts about a model that hold in any scene."""

import numpy as np
from scipy.spatial.distance import pdist

from geoscale._compiled import lazy
from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.shape import Shape, shape_of
from geoscale.features.described import Features
from geoscale.queries.discs import Discs
from geoscale.queries.triangles import Triangles
from geoscale.scalespace.space import CELL
from geoscale.surface.surface import Surface

#: A mesh is whole if its holes, taken together, span less than this share of its area.
_OPEN = 0.06
#: The width is measured on the cells of this level, about 600.
_WIDTH_LEVEL = 4
#: The shape is measured on those of this one.
_SHAPE_LEVEL = 9
#: A window whose centroid is this far off, in σ, is cut by a border.
_CUT = 0.3
#: A cell is flat if its normal turns by less than this over σ, in radians (1°).
_FLAT = 0.017
#: A model is made of planes if this share of it is flat.
_MOSTLY = 0.35


class Whole:
    """Lengths are in the units of `features`, which describe `surface` times `factor`."""

    def __init__(self, features: Features, surface: Surface, factor: float = 1.0) -> None:
        self.features, self.surface, self.factor = features, surface, factor
        self.space = features.space

    @classmethod
    def of(cls, features: Features) -> "Whole":
        return features.cached(("whole",), lambda: cls(features, features.surface))

    @lazy
    def is_solid(self) -> bool:
        """Whether it is a closed mesh that faces outward. A room, seen from within, is not."""
        if self.surface.faces is None or self.surface.sensor is not None:
            return False
        points, normals, areas, *_ = self.space.original.samples
        volume = areas @ np.einsum("ij,ij->i", points - self.centre, normals)
        return bool(volume > 0 and self.opening < _OPEN)

    @lazy
    def opening(self) -> float:
        """The share of its area that its holes span, taken together: a half or more for a scan."""
        _, normals, areas, *_ = self.space.original.samples
        return float(np.linalg.norm(areas @ normals) / areas.sum())

    @lazy
    def centre(self) -> Floats:
        """The centroid of its area, which no symmetry moves."""
        points, _, areas, *_ = self.space.original.samples
        return np.average(points, axis=0, weights=areas)

    @lazy
    def radius(self) -> float:
        """The distance of its furthest point from `centre`."""
        arms = self.space.original.samples.points - self.centre
        return float(np.sqrt(np.einsum("ij,ij->i", arms, arms).max()))

    @lazy
    def width(self) -> float:
        """The greatest distance between two of its points."""
        seeds = self.space.cells(_WIDTH_LEVEL).seeds
        return float(pdist(self.space.original.samples.points[seeds]).max(initial=self.radius))

    @lazy
    def shape(self) -> Shape:
        """How firmly it would be held by a copy of itself."""
        cells = self.space.cells(min(_SHAPE_LEVEL, self.space.finest + 2)).samples
        members = np.arange(len(cells.areas))
        return shape_of(cells, members, cells.points, np.tile(cells.normals, 2), cells.areas, False)

    @property
    def free_motions(self) -> int:
        """The number of motions that leave it as it is: 1 for a bottle, 3 for a ball."""
        return len(self.shape.free_motions())

    @lazy
    def is_plain(self) -> bool:
        """Whether it is made of planes, or turned on a lathe, with no relief to know it by."""
        level = self.space.level(min(_SHAPE_LEVEL, self.space.finest))
        return bool(self.free_motions or np.mean(level.fastest < _FLAT) > _MOSTLY)

    def borders(self, level: int) -> Booleans:
        """The cells at which the model stops short, if it is a partial scan."""
        if self.is_solid:
            return np.zeros(len(self.space.cells(level).seeds), bool)
        return self.space.level(level).lopsidedness > _CUT

    def distances(self, points: Floats, reach: float) -> Floats:
        """From points to the model's own triangles or points; `reach` for those further off."""
        return self.factor * self.nearest.distances(points / self.factor, reach / self.factor)

    @lazy
    def nearest(self) -> Triangles | Discs:
        """What finds the nearest places of `surface`, in its own units."""
        if self.surface.faces is None:
            return Discs.of(*self.surface.samples[:3])
        return Triangles.of(self.surface.points, self.surface.faces)


def level_with(features: Features, spacing: float) -> int:
    """The level whose cells are about so far apart, or the finest that there are samples for."""
    return round(features.space.level_of(max(spacing, features.space.spacing) / CELL))
