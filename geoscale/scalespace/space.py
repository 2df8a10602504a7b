"""The geometric scale-space of a surface."""

import math

import numpy as np

from geoscale._compiled import lazy
from geoscale._tables import middle
from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.io.conversion import SurfaceLike, as_surface
from geoscale.scalespace.interpolation import smoothed_normals
from geoscale.scalespace.level import Level, smoothed_level, with_responses
from geoscale.surface.graph.cloud import without_opposed_links
from geoscale.surface.graph.mesh import faceting
from geoscale.surface.graph.samples import Cells, Samples, measure_noise, thin
from geoscale.surface.surface import Surface
from geoscale.units import length_text

#: The levels over which σ halves.
LEVELS_PER_OCTAVE = 3
#: The coarsest σ is the surface's size over this; a wider Gaussian would see all of it at once.
_COARSEST = 8.0
#: The finest σ, in sample spacings. Below it a Gaussian is no longer resolved.
_FINEST = 1.2
#: A cloud's normals are each fitted over two spacings, and its points may lie anyhow.
_FINEST_OF_CLOUD = 1.8
#: The spacing of a level's cells, in σ.
CELL = 0.75
#: A normal that turns by less than this many radians over one σ (about 1°) is on a flat surface.
_FAINTEST = 0.015
#: Enough samples to estimate a median.
_POINTS = 5000


class ScaleSpace:
    """A surface's normals, smoothed along it by Gaussians of growing geodesic width σ.

    Levels are worked out when first asked for. Inside the package they are counted from
    0 at the coarsest, so that one level is the same share of any surface's size.

    Attributes
    ----------
    surface : Surface
    sigmas : (levels,)
        Rising by three to the octave, from just over the sample spacing to an eighth of `size`.
    size : float
        The square root of the surface's area.
    spacing : float
        The square root of the median area of a sample.
    """

    def __init__(self, surface: Surface, samples: Samples | None = None) -> None:
        samples = surface.samples if samples is None else samples
        areas = samples.areas[:: max(1, len(samples.areas) // _POINTS)]
        usual_area = middle(areas[areas > 0]) if areas.any() else samples.areas.max()
        self.surface = surface
        self.size = float(np.sqrt(samples.areas.sum()))
        self.spacing = float(np.sqrt(usual_area))
        finest = _FINEST_OF_CLOUD if surface.kind == "cloud" else _FINEST
        self.finest = max(int(self.level_of(finest * self.spacing)), 0)
        self.sigmas: Floats = np.array([self.sigma(level) for level in range(self.finest, -1, -1)])
        own = np.arange(len(samples.areas), dtype=np.int32)
        self.original = Cells(samples, own, self.spacing, own)
        self._cells: dict[int, Cells] = {}
        self._levels: dict[int, Level] = {}

    @property
    def unit(self) -> str | None:
        """That of its lengths, which is the surface's."""
        return self.surface.unit

    def sigma(self, level: float) -> float:
        return self.size / _COARSEST / 2 ** (level / LEVELS_PER_OCTAVE)

    def level_of(self, sigma: float) -> float:
        return LEVELS_PER_OCTAVE * math.log2(self.size / _COARSEST / sigma)

    @lazy
    def noise(self) -> float:
        """The standard deviation of the points along their normals."""
        return measure_noise(self.original.samples)

    @lazy
    def _facets(self) -> tuple[float, float]:
        faces = self.surface.faces
        return (0.0, 0.0) if faces is None else faceting(self.surface.points, faces)

    def floor(self, level: int, faintest: float = _FAINTEST) -> float:
        """The least σ · curvature at a level that is taken for a feature.

        White noise s at a spacing d gives it a standard deviation of 0.24 s d / σ², and a crease
        of angle a gives 0.4 a, until σ is as wide as the facets.
        """
        sigma, (angle, width) = self.sigma(level), self._facets
        facets = 0.7 * angle * math.exp(-2 * (sigma / width) ** 2) if angle else 0.0
        return faintest + facets + 1.5 * self.noise * self.spacing / sigma**2

    def _parent(self, level: int) -> int | None:
        """The level whose cells are merged into a level's; None for the samples themselves.

        Merging from whole octaves makes thinning cost about as much for all levels as for one.
        """
        parent = max(LEVELS_PER_OCTAVE * math.ceil((level + 2) / LEVELS_PER_OCTAVE), 6)
        return parent if CELL * self.sigma(parent) > 2 * self.spacing else None

    def cells(self, level: int) -> Cells:
        """The surface thinned to the spacing of a level."""
        if level not in self._cells:
            parent = self._parent(level)
            fine = self.original if parent is None else self.cells(parent)
            self._cells[level] = thin(fine, CELL * self.sigma(level))
        return self._cells[level]

    def owners(self, level: int) -> Integers:
        """The cell of each sample at a level; −1 for a stray."""
        parent, owners = self._parent(level), self.cells(level).owners
        return owners if parent is None else np.append(owners, np.int32(-1))[self.owners(parent)]

    def turned(self, level: int, signs: Floats) -> "ScaleSpace":
        """The same with each sample's normal times the sign of its cell at a level."""
        samples, own = self.original.samples, np.append(signs, 1.0)[self.owners(level), None]
        turned = without_opposed_links(samples._replace(normals=samples.normals * own))
        return ScaleSpace(self.surface, turned)

    def normals(self, level: int) -> Floats:
        """(n, 3) the normal at each of the surface's points, smoothed by `sigmas[level]`."""
        if not -len(self.sigmas) <= level < len(self.sigmas):
            raise InputError(f"there are {len(self.sigmas)} levels, and no level {level}")
        from_coarsest = self.finest - level % len(self.sigmas)
        surface = self.surface
        cells = self.owners(from_coarsest)[surface.nearest_samples]
        return smoothed_normals(self.level(from_coarsest), surface.points, cells, surface.normals)

    def smoothed(self, level: int) -> Level:
        """A level, perhaps without its responses."""
        if level not in self._levels:
            self._levels[level] = smoothed_level(self.cells(level), self.sigma(level))
        return self._levels[level]

    def level(self, level: int) -> Level:
        found = self.smoothed(level)
        if not len(found.responses):
            self._levels[level] = found = with_responses(found)
        return found

    def __repr__(self) -> str:
        finest, coarsest = self.sigmas[[0, -1]]
        span = f"{finest:.3g} to {length_text(coarsest, self.unit)}"
        return f"<ScaleSpace: {len(self.sigmas)} levels, σ from {span}>"


def scale_space(surface: SurfaceLike) -> ScaleSpace:
    """The geometric scale-space of a range image, a mesh or a cloud.

    Parameters
    ----------
    surface : SurfaceLike
        The widths σ are in its units. Those of `Features` are reused.

    Examples
    --------
    >>> import geoscale as gs
    >>> space = gs.scale_space("data_samples/pebble_000.ply")
    >>> round(float(space.sigmas[3] / space.sigmas[0]), 3)
    2.0
    >>> space.normals(3).shape == space.surface.points.shape
    True
    """
    space = getattr(surface, "space", surface)  # features have one
    return space if isinstance(space, ScaleSpace) else ScaleSpace(as_surface(surface))
