"""A surface prepared for matching."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from geoscale._compiled import lazy
from geoscale._types import Floats
from geoscale.features.descriptors import Descriptors, describe_corners
from geoscale.features.directions import dominant_directions, normal_density
from geoscale.features.planes import Planes, find_planes
from geoscale.features.polar import RADIUS, sample_grids
from geoscale.features.search import Spectra, spectra_of
from geoscale.io.conversion import SurfaceLike, as_sample
from geoscale.queries.nearest import SamplePoints, SurfaceIndex, even_points, index_of
from geoscale.queries.viewpoint import find_viewpoints
from geoscale.scalespace.corners import Corners, find_corners
from geoscale.scalespace.selection import Selection, select_scales
from geoscale.scalespace.space import ScaleSpace, scale_space
from geoscale.surface.graph.samples import measure_noise
from geoscale.surface.sensor import Sensor
from geoscale.surface.surface import Surface
from geoscale.surface.thinning import thinned
from geoscale.surface.transforms import apply, from_parts, normalised

Part = TypeVar("Part")

#: The viewpoint is sought on the cells of this level, which are about 2,000.
_VIEWPOINT_LEVEL = 7
#: The fewest cells from which a viewpoint is inferred.
_FEWEST_CELLS = 100
#: The cells from which dominant directions are found.
_DIRECTION_POINTS = 1000
#: The most dominant directions.
_MOST_DIRECTIONS = 6
#: A plane's thickness on either side, as a multiple of the noise.
_PER_NOISE = 3.0
#: Its least thickness, as a share of a cell.
_PER_CELL = 0.1
#: The least share of the area that counts as a plane.
_LEAST_PLANE = 0.015
#: The most planes of a scan.
_MOST_PLANES = 14
#: A normal counts as no rarer than this share of the surface.
_RAREST = 0.02


class Features:
    """A surface with its scale-space, corners and descriptors. Make one with `describe`.

    Each part is worked out when a match first needs it and is then kept, so that a scan that is
    registered with many others is described only once.
    """

    #: Whether the things that are sought in it may be a small part of it.
    is_scene = False

    def __init__(
        self,
        space: ScaleSpace,
        *,
        viewpoints: tuple[Sensor | None, Sensor | None] = (None, None),
        sided: bool = False,
    ) -> None:
        self.space = space
        self.surface = space.surface
        #: The scan that this one is a thinned copy of, if it is.
        self.whole: SurfaceLike | None = None
        #: The sensor or, for a scan without one, the viewpoint that was inferred, if any was.
        self.viewpoint = self.surface.sensor or viewpoints[0]
        #: Whether it is certain on which side of the surface the normals lie.
        self.sided = sided or self.surface.sensor is not None
        self._viewpoints = viewpoints
        self._parts: dict[tuple[Any, ...], Any] = {}

    @lazy
    def corners(self) -> Corners:
        """The corners at all scales, strongest first."""
        return find_corners(self.space)

    @lazy
    def descriptors(self) -> Descriptors:
        """One for each of `corners`."""
        return describe_corners(self.space, self.corners)

    @lazy
    def inside_out(self) -> "Features":
        """The same with its normals reversed, for a surface whose outside is only a guess."""
        samples = self.space.original.samples
        space = ScaleSpace(self.surface, samples._replace(normals=-samples.normals))
        return Features(space, viewpoints=self._viewpoints[::-1])

    def stretched(self, linear: Floats) -> "Features":
        """The same samples under a linear map (3, 3), which a pose cannot hold."""
        samples, transform = self.space.original.samples, from_parts(linear, (0, 0, 0))
        facing = samples.normals @ (np.linalg.det(linear) * np.linalg.inv(linear))
        growths = np.linalg.norm(facing, axis=1)
        samples = samples._replace(
            points=apply(transform, samples.points),
            normals=normalised(facing),
            areas=samples.areas * growths,
        )
        eye = self.viewpoint and self.viewpoint.transformed(transform)
        surface = replace(self.surface, sensor=self.surface.sensor and eye)
        return Features(ScaleSpace(surface, samples), viewpoints=(eye, None), sided=self.sided)

    def cached(self, key: tuple[Any, ...], make: Callable[[], Part]) -> Part:
        """What `make` returns, worked out once for each key."""
        if key not in self._parts:
            self._parts[key] = make()
        return self._parts[key]

    def selection(self, level: int) -> Selection:
        previous = self.selection(level - 1) if level else None
        return self.cached(("selection", level), lambda: select_scales(self.space, previous))

    def spectra(self, level: int) -> Spectra:
        """The descriptors around every cell of a level."""

        def make() -> Spectra:
            smoothed = self.space.smoothed(level)
            cells = np.arange(len(smoothed.seeds))
            return spectra_of(sample_grids(smoothed, cells, RADIUS * smoothed.sigma))

        return self.cached(("spectra", level), make)

    def index(self, level: int) -> SurfaceIndex:
        """The nearest-surface index of a level's cells."""
        return self.cached(("index", level), lambda: index_of(self.space.cells(level)))

    def original_index(self, level: int) -> SurfaceIndex:
        """The index of the samples themselves, entered through the cells of a level."""
        space, seeds = self.space, self.space.cells(level).seeds
        samples = space.original.samples
        return self.index(level)._replace(samples=samples, spacing=space.spacing, entries=seeds)

    def sample_points(self, level: int, count: int) -> SamplePoints:
        """Cells of a level that are spread evenly by area."""
        samples = self.space.cells(level).samples
        return self.cached(("points", level, count), lambda: even_points(samples, count))

    def original_points(self, count: int) -> SamplePoints:
        samples = self.space.original.samples
        return self.cached(("original points", count), lambda: even_points(samples, count))

    def informative_points(self, level: int, count: int, power: int = 1) -> SamplePoints:
        """Cells that are spread by area × a power of rarity, so that no plane outvotes the rest."""

        def make() -> SamplePoints:
            cells = self.space.cells(level)
            areas = np.minimum(cells.samples.areas, 2 * cells.spacing**2)
            return even_points(cells.samples, count, areas * self.rarity(level) ** power)

        return self.cached(("informative points", level, count, power), make)

    def rarity(self, level: int) -> Floats:
        """For each cell, 1 / √(the share of the surface that faces the same way)."""

        def make() -> Floats:
            others = self.sample_points(level, 200).normals
            return (
                normal_density(self.space.cells(level).samples.normals, others) + _RAREST
            ) ** -0.5

        return self.cached(("rarity", level), make)

    def planes(self, level: int) -> Planes:
        """The large planes among a level's cells."""

        def make() -> Planes:
            cells = self.space.cells(level)
            thickness = max(_PER_NOISE * self.noise(level), _PER_CELL * cells.spacing)
            return find_planes(cells.samples, thickness, _LEAST_PLANE, _MOST_PLANES)

        return self.cached(("planes", level), make)

    def directions(self, level: int) -> Floats:
        """(k, 3) the normals of its floors, walls and other flat parts, the commonest first."""

        def make() -> Floats:
            normals = self.sample_points(level, _DIRECTION_POINTS).normals
            return dominant_directions(normals, _MOST_DIRECTIONS)

        return self.cached(("directions", level), make)

    def noise(self, level: int) -> float:
        """The roughness of a level's cells: the sensor's noise, and detail too fine for them."""
        return self.cached(("noise", level), lambda: measure_noise(self.space.cells(level).samples))

    @property
    def unit(self) -> str | None:
        """That of its lengths, which is the surface's."""
        return self.surface.unit

    def __repr__(self) -> str:
        return f"<Features of {self.surface!r}>"


#: `Features`, a `ScaleSpace`, or anything that stands for a surface.
Matchable: TypeAlias = SurfaceLike


def describe(surface: Matchable) -> Features:
    """Prepare a surface for matching. The result is accepted wherever a surface is matched.

    A scan without a sensor gets the viewpoint from which it looks like one view, if there is one.

    Parameters
    ----------
    surface : SurfaceLike
        In any units. No length is needed.

    Examples
    --------
    >>> import geoscale as gs
    >>> features = gs.describe("data_samples/pebble_000.ply")
    >>> len(features.descriptors.radii) == len(features.corners) > 0
    True
    """
    if isinstance(surface, Features):
        return surface
    space = scale_space(surface)
    if space.surface.sensor is not None or space.surface.faces is not None:
        return Features(space)
    return _facing_viewpoint(space)


def _facing_viewpoint(space: ScaleSpace) -> Features:
    level = min(_VIEWPOINT_LEVEL, space.finest + 2)
    cells, samples = space.cells(level), space.original.samples
    if len(cells.seeds) < _FEWEST_CELLS:
        return Features(space)
    found = find_viewpoints(cells.samples, samples.areas[cells.seeds])
    if (found.signs < 0).any():
        space = space.turned(level, found.signs)
    front, back = (None if eye is None else Sensor.at(eye) for eye in (found.front, found.back))
    return Features(space, viewpoints=(front, back), sided=found.certain)


def describe_thinned(scan: Matchable, fewest: int) -> Features:
    """The features of about `fewest` of a scan's points. Those of `Features` are kept with them."""
    whole = scan if isinstance(scan, Features | ScaleSpace) else as_sample(scan)

    def make() -> Features:
        surface = whole if isinstance(whole, Surface) else whole.surface
        fewer = thinned(surface, fewest)
        if fewer is surface:
            return describe(whole)
        features = describe(fewer)
        features.whole = whole
        return features

    return whole.cached(("thinned", fewest), make) if isinstance(whole, Features) else make()
