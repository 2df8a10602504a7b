"""Two surfaces about to be matched, and the resolution at which they can be compared."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from geoscale._compiled import Result, lazy
from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.contacts import Contacts, contacts
from geoscale.alignment.evidence.free_space import seen_space
from geoscale.alignment.models.whole import Whole
from geoscale.features.described import Features
from geoscale.features.planes import Planes
from geoscale.features.texture import Field
from geoscale.queries.nearest import SamplePoints
from geoscale.scalespace.space import CELL
from geoscale.surface.transforms import inverted

#: Surfaces are compared on the cells of this level, about 6,000 to the smaller one...
FINE_LEVEL = 9
#: ...unless its cells are closer together than this many times the noise.
_CELLS_PER_NOISE = 2.0
#: The larger surface is sampled as densely as the smaller one, up to this ratio of areas.
_MOST_SAMPLED = 30.0
#: A guessed scale may change by this factor, a whole level. Left free, a fit would shrink a surface
#: to a speck, which lies on anything.
_SCALE_PLAY = 1.26
#: A depth camera rounds a small part's edges and bends its faces by up to this share of its width.
_SENSOR_ERROR = 0.02
#: A point that is within this many cells of the other surface is on it.
ON_SURFACE = 1.4
#: A point violates free space if it is this many cells in front of what the sensor saw.
IN_FRONT = 1.7


@dataclass(frozen=True)
class Pairing:
    """Poses take the surface of smaller area onto the larger, so that the order does not matter.

    Levels are the smaller surface's, and lengths are in the larger one's units.
    """

    source: Features
    target: Features
    factor: float = 1.0  #: the target's units to one of the source's
    is_guess: bool = False  #: whether a fit may change the factor
    #: The source is a model, and counts as the smaller surface however little the scene shows.
    of_model: bool = False
    wanted_level: int = FINE_LEVEL  #: for `fine_level`, if the samples and their noise allow it
    texture: Field | None = None  #: the field of both scans that is evidence beside their shape

    @lazy
    def swapped(self) -> bool:
        source_size = self.source.space.size * self.factor
        return not self.of_model and source_size > self.target.space.size * (1 + 1e-9)

    @lazy
    def small(self) -> Features:
        return self.target if self.swapped else self.source

    @lazy
    def large(self) -> Features:
        return self.source if self.swapped else self.target

    @lazy
    def model(self) -> Whole | None:
        """The surface that is known to be whole, if one is. Its symmetries are not its paint's."""
        if self.texture is not None:
            return None
        if self.of_model:
            return Whole.of(self.source)
        # A scan gets no `Whole`, which would refer back to it and so keep its memory from reuse.
        meshes = (each for each in (self.target, self.source) if each.surface.faces is not None)
        return next((each for each in map(Whole.of, meshes) if each.is_solid), None)

    @property
    def whole(self) -> Whole:
        """The `model`, for code that is reached only with one."""
        assert self.model is not None
        return self.model

    @property
    def field(self) -> Field:
        """The same for the `texture`."""
        assert self.texture is not None
        return self.texture

    @lazy
    def is_model_small(self) -> bool:
        """Whether the smaller surface is a whole model, so that the scan may show other things."""
        return self.model is not None and self.model.features is self.small

    @property
    def scan(self) -> Features:
        """The surface that is not the `model`."""
        return self.large if self.is_model_small else self.small

    @property
    def model_scale(self) -> float:
        """The scan's units to one of the model's."""
        return self.scale if self.is_model_small else 1 / self.scale

    @property
    def model_and_scan_levels(self) -> tuple[int, int]:
        """Each one's own number for the `fine_level`."""
        levels = self.fine_level, self.large_level(self.fine_level)
        return levels if self.is_model_small else levels[::-1]

    def scan_from_model(self, poses: Floats) -> Floats:
        """For large-from-small poses, and the other way round."""
        return poses if self.is_model_small else inverted(poses)

    def on_model(self, pose: Floats, points: SamplePoints) -> Contacts:
        """Points of the scan against the model, with lengths in `unit`s."""
        query = self.backward if self.is_model_small else self.forward
        return query(pose, points, self.fine_level)

    @lazy
    def scale(self) -> float:
        """The larger surface's units to one of the smaller's."""
        return 1 / self.factor if self.swapped else self.factor

    @property
    def scales(self) -> tuple[float, float] | None:
        """The least and the greatest scale that a pose may take, if it is unknown."""
        return (self.scale / _SCALE_PLAY, self.scale * _SCALE_PLAY) if self.is_guess else None

    @property
    def size(self) -> float:
        """The square root of the smaller surface's area."""
        return self.small.space.size * self.scale

    @property
    def area_ratio(self) -> float:
        return (self.large.space.size / self.size) ** 2

    @lazy
    def unit(self) -> float:
        """The spacing of the cells on which poses are fitted and judged."""
        return self.spacing(self.fine_level)

    @property
    def leeway(self) -> float:
        """How far a scan may stray from the other surface: a cell, or more from a whole model."""
        if self.model is None:
            return self.unit
        return max(self.unit, _SENSOR_ERROR * self.model_width)

    @property
    def model_width(self) -> float:
        return self.whole.width * (self.scale if self.is_model_small else 1.0)

    def converted(self, poses: Floats) -> Floats:
        """Target-from-source for large-from-small, and the other way round."""
        return inverted(poses) if self.swapped else poses

    def sides(self) -> list["Pairing"]:
        """This pairing, and the one with a surface inside out if its outside is a guess.

        There are none if one surface is smaller than the other's samples can show.
        """
        if self.resolved_level < 0:
            return []
        unsure = [each for each in (self.small, self.large) if not each.sided]
        # A scan of all sides of a part passes for a room, but a solid's outside is no guess.
        if self.model is not None and not self.of_model and self.scan.surface.sensor is None:
            unsure = [self.scan]
        if not unsure:
            return [self]
        if (unsure[0] is self.small) == self.swapped:
            return [self, replace(self, target=unsure[0].inside_out)]
        return [self, replace(self, source=unsure[0].inside_out)]

    def resized(self, factors: Floats) -> list["Pairing"]:
        """This pairing at those of some other factors that can be resolved; none at known scale."""
        others = [replace(self, factor=factor) for factor in factors.tolist() * self.is_guess]
        return [each for each in others if each.resolved_level >= 0]

    def sigma(self, level: int) -> float:
        return self.small.space.sigma(level) * self.scale

    def large_level(self, level: int) -> int:
        """The larger surface's level with the same σ, within a sixth of an octave."""
        return round(self.large.space.level_of(self.sigma(level)))

    def spacing(self, level: int) -> float:
        return CELL * self.sigma(level)

    def noise(self, level: int) -> float:
        ours, theirs = self.small.noise(level), self.large.noise(self.large_level(level))
        return math.hypot(ours * self.scale, theirs)

    @lazy
    def resolved_level(self) -> int:
        """The finest level whose cells both surfaces have samples for."""
        coarser = max(self.small.space.spacing, self.large.space.spacing / self.scale)
        return math.floor(self.small.space.level_of(coarser / CELL))

    @lazy
    def fine_level(self) -> int:
        """The level at which poses are fitted and judged."""
        level = min(self.wanted_level, self.resolved_level)
        while level > 0:
            self._on_both(level, lambda scan, own: (scan.noise(own), seen_space(scan)))
            if self.spacing(level) >= _CELLS_PER_NOISE * self.noise(level):
                break
            level -= 1
        return level

    @lazy
    def planes(self) -> list[Planes]:
        """Those of the smaller surface and those of the larger, at the `fine_level`."""
        return self._on_both(self.fine_level, Features.planes)

    def _on_both(self, level: int, work: Callable[[Features, int], Result]) -> list[Result]:
        """Work on the two surfaces at once, each at its own number for a level."""
        own_levels = (self.small, level), (self.large, self.large_level(level))
        return parallel_map(lambda pair: work(*pair), own_levels)

    def large_count(self, count: int) -> int:
        """The points on the larger surface that are as dense as `count` on the smaller."""
        # In steps of an octave, so that a surface with many partners keeps few sets of points.
        return math.ceil(count * 2 ** round(math.log2(min(self.area_ratio, _MOST_SAMPLED))))

    def forward(self, poses: Floats, points: SamplePoints, level: int) -> Contacts:
        """Points of the smaller surface against the larger, with lengths in `unit`s."""
        index = self.large.index(self.large_level(level))
        return contacts(poses, points, index, seen_space(self.large), ON_SURFACE, self.unit)

    def backward(self, poses: Floats, points: SamplePoints, level: int) -> Contacts:
        """Points of the larger surface against the smaller, with lengths in `unit`s."""
        index, unit = self.small.index(level), self.unit / self.scale
        return contacts(inverted(poses), points, index, seen_space(self.small), ON_SURFACE, unit)
