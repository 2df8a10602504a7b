"""The light that arrives at points of an RGB-D frame, or of an object in it.

A ray that meets the frame brings what the photograph shows there, so one ray holds every bounce.
What the photograph does not show, as the back of a chair or the floor under a table, is shaded.
A ray that meets nothing brings the sky. Lamps have rays of their own.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter
from scipy.spatial import KDTree

from geoscale._tables import GOLDEN, joined, rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.brdf import BRDF
from geoscale.reflectance.rendering.lights import (
    Environment,
    Light,
    PointLights,
    solid_angles,
    texel_directions,
)
from geoscale.reflectance.rendering.pictures import reflected
from geoscale.reflectance.rendering.shadows import for_sampling, sampled_directions
from geoscale.scene.insertion.surroundings import HiddenShape, Panel, Surroundings
from geoscale.scene.layouts.shell import NOTHING
from geoscale.surface.frames import furthest_axes, tangent_frames
from geoscale.surface.surface import Surface

#: The rays that are cast at a time.
_BATCH = 100_000
#: How far away a distant lamp is put, over the frame's median depth.
FAR = 1e6
#: A texel of an environment is a lamp if it has this share of the power. A sun's shadow is sharp.
_SUN = 0.02
#: No ray is aimed at a sky whose brightest texel is within so many times its mean.
_EVEN = 6.0
#: The fewest rows of the picture by which rays are aimed.
_GUIDE_ROWS = 32
#: A panel is cut into so many cells along the frame's median depth.
_CELLS = 30
#: The fewest cells along a side of a panel.
_FEWEST = 4
#: The most cells along a side of a panel.
_MOST = 48
#: It is sunk by this share of that depth, to lie behind what is seen of it.
_SUNK = 0.004
#: So many triangles of a thing's shape are one cell.
_PER_CELL = 11
#: A pixel shows a point whose depth is within this share of its own.
_SHOWN = 0.04
#: The rays by which an unseen surface is shaded.
_UNSEEN_RAYS = 16
#: The greatest albedo of an unseen surface.
_WHITEST = 0.9


class Sites(NamedTuple):
    """Points that are shaded."""

    points: Floats
    normals: Floats
    views: Floats  #: towards the eye
    lifts: Floats  #: (n, 3) the way out of the frame's noise, from where rays are cast against it


class SampledRays(NamedTuple):
    """A site's radiance is Σ weight × what the ray brings."""

    directions: Floats  #: (n, k, 3)
    weights: Floats  #: (n, k, 3) f cos θ ÷ density


class Arrivals(NamedTuple):
    """What rays (n, k) meet."""

    runs: Floats  #: how far each runs; ∞ for one that meets no surface
    cells: Integers  #: that of the surface, in `Transport.radiance`; −1 for the sky

    @property
    def is_open(self) -> Booleans:
        """Whether each reaches the sky."""
        return self.runs == np.inf


class Lamps(NamedTuple):
    places: Floats  #: (k, 3)
    intensities: Floats  #: (k, 3) the RGB irradiance at a distance of 1


class Illumination(NamedTuple):
    sky: Environment
    lamps: Lamps

    @classmethod
    def of(cls, light: Light, distance: float) -> "Illumination":
        """A distant light, in a frame of some median depth."""
        if isinstance(light, PointLights):
            sky, directions, powers = Environment.uniform(0), light.directions, light.intensities
        else:
            light = for_sampling(light)
            angles = solid_angles(*light.shape)[:, None]
            grey = light.texels.sum(axis=2) * angles
            is_sun = (grey > _SUN * grey.sum()) & (angles < _SUN)
            sky = Environment(light.texels * ~is_sun[..., None])
            directions = texel_directions(*light.shape)[is_sun]
            powers = (light.texels * angles[..., None])[is_sun]
        return cls(sky, Lamps(FAR * distance * directions, (FAR * distance) ** 2 * powers))

    def seen_from(self, point: Floats) -> Environment:
        arms = self.lamps.places - point
        lamps = PointLights(arms, self.lamps.intensities / np.vecdot(arms, arms)[:, None])
        return Environment(self.sky.resized(64).texels + lamps.to_environment(64).texels)


class _Grid(NamedTuple):
    """The cells of a panel or of a hidden shape."""

    sites: Sites
    triangles: Floats  #: (k, 3, 3)
    pixels: Booleans  #: (rows, cols) those that show its paint


class Transport:
    """A frame, with panels that go on where it ends. `ground` is one of them.

    Their surfaces are cut into cells: first the pixels, then the unseen ones, and last the sky. The
    unseen ones are the backs of some pixels, and a grid on each panel.
    """

    def __init__(
        self, frame: Surroundings, ground: Panel | None, others: Sequence[Panel | HiddenShape]
    ) -> None:
        self.frame, self.ground = frame, ground
        is_taken = np.zeros(frame.depth.shape, bool)
        is_taken[frame.coarse][::2, ::2] = True
        is_taken &= frame.is_seen
        self.fronts = np.nonzero(is_taken if is_taken.any() else frame.is_seen)
        points, normals, _, lifts = self.sites(self.fronts)
        #: Which of the fronts have a back. Nothing is behind the floor and the walls.
        self.is_thin = frame.labels[self.fronts] == NOTHING
        self.is_thin |= not self.is_thin.any()
        backs = rows_of(Sites(points, -normals, -normals, -lifts), self.is_thin)
        self.grids = [
            _grid(each, frame) if isinstance(each, Panel) else _shape_cells(each, frame)
            for each in filter(None, [ground, *others])
        ]
        self.unseen = joined([backs, *(each.sites for each in self.grids)])
        self.tree = KDTree(self.unseen.points, balanced_tree=False, compact_nodes=False)
        self.tracer = Tracer(_with_cells(frame.mesh, [each.triangles for each in self.grids]))
        guesses = self._painted(frame.radiance[self.fronts])
        #: (cells, 3) until `shade_unseen`, an unseen one is as bright as its paint is elsewhere.
        self.radiance = np.vstack([frame.radiance.reshape(-1, 3), guesses, np.zeros(3)])

    def _painted(self, values: Floats) -> Floats:
        """(unseen, 3) from values at the fronts. A panel has the median of those that show it."""
        parts = [values[self.is_thin]]
        for grid in self.grids:
            is_own = grid.pixels[self.fronts]
            usual = np.median(values[is_own] if is_own.any() else values, axis=0)
            parts.append(np.full(grid.sites.points.shape, usual))
        return np.vstack(parts)

    def shade_unseen(self, light: Illumination) -> None:
        """Give the unseen cells the radiance that their paint has under a light."""
        shown = self.frame.radiance[self.fronts]
        for _ in range(2):
            on_fronts, on_unseen = (
                np.add(*self.irradiance(each, light, _UNSEEN_RAYS))
                for each in (self.sites(self.fronts), self.unseen)
            )
            albedos = np.minimum(shown / (on_fronts + 1e-300), _WHITEST)
            self.radiance[self.frame.depth.size : -1] = self._painted(albedos) * on_unseen

    def sites(self, pixels: tuple[Integers, ...]) -> Sites:
        """Those of some rows and columns of the frame."""
        points, normals = self.frame.points[pixels], self.frame.normals[pixels]
        return Sites(points, normals, normals, self.frame.lifts[pixels])

    def runs(self, sites: Sites, directions: Floats) -> Floats:
        """(n, k) how far rays run without the object; ∞ for one that meets no surface."""
        origins = sites.points + sites.lifts
        return self.tracer.distances(origins, np.zeros(origins.shape), directions)

    def arrivals(self, sites: Sites, directions: Floats) -> Arrivals:
        """Without the object."""
        frame, runs = self.frame, self.runs(sites, directions)
        site, ray = np.nonzero(runs < np.inf)
        ways = directions[site, ray]
        ends = (sites.points + sites.lifts)[site] + runs[site, ray, None] * ways
        pixels, is_shown = frame.pixels_of(ends)
        met = np.ravel_multi_index(pixels, frame.depth.shape)
        is_shown &= np.abs(frame.depth.flat[met] - ends[:, 2]) < _SHOWN * ends[:, 2]
        is_shown &= np.vecdot(ways, frame.normals[pixels]) < 0
        met[~is_shown] = frame.depth.size + self.tree.query(ends[~is_shown], eps=1)[1]
        cells = np.full(runs.shape, -1)
        cells[site, ray] = met
        return Arrivals(runs, cells)

    def lamplight(self, sites: Sites, places: Floats) -> tuple[Floats, Floats]:
        """The directions (n, k, 3) of lamps, and 1 ÷ distance² for those that light a site."""
        directions = places - sites.points[:, None]
        squares = np.vecdot(directions, directions)
        directions /= np.sqrt(squares)[..., None]
        is_lit = self.runs(sites, directions) ** 2 > squares
        return directions, is_lit / squares

    def importance(self, point: Floats, sky: Environment) -> Environment:
        """Roughly what is seen from a point, for aiming rays: the sky, and windows in the frame."""
        sky = sky.resized(_GUIDE_ROWS) if sky.shape[0] < _GUIDE_ROWS else sky
        directions, zero = texel_directions(*sky.shape), np.zeros((1, 3))
        found = self.arrivals(Sites(point[None], zero, zero, zero), directions.reshape(1, -1, 3))
        surfaces = maximum_filter(self.radiance[found.cells.reshape(sky.shape)], 3, axes=(0, 1))
        return Environment(sky.texels + surfaces)

    def irradiance(self, sites: Sites, light: Illumination, count: int) -> tuple[Floats, Floats]:
        """(n, 3) over π, from the light and from the frame's surfaces; without the object."""
        direct, bounced = [], []
        for batch, rays in sampled_rays(sites, None, light.sky, count):
            found = self.arrivals(batch, rays.directions)
            sky = light.sky.radiance(rays.directions) * found.is_open[..., None]
            directions, falloffs = self.lamplight(batch, light.lamps.places)
            lamps = matte(batch, directions) * falloffs @ light.lamps.intensities
            direct.append(summed(rays.weights, sky) + lamps)
            bounced.append(summed(rays.weights, self.radiance[found.cells]))
        return np.vstack(direct), np.vstack(bounced)


def _grid(panel: Panel, frame: Surroundings) -> _Grid:
    """A panel's cells, but for those that the camera saw past."""
    lengths = np.linalg.norm(panel.sides, axis=1)
    counts = (_CELLS * lengths / frame.distance).clip(_FEWEST, _MOST).astype(int)
    steps = panel.sides / counts[:, None]
    depth = _SUNK * frame.distance * panel.plane[:3]
    points = panel.corner + (np.indices(counts).reshape(2, -1).T + 0.5) @ steps
    points = points[~frame.is_empty(points)]
    normals, lifts = (np.full(points.shape, each) for each in (panel.plane[:3], 2 * depth))
    corners = points[:, None] - depth + np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) @ steps / 2
    triangles = np.vstack([corners[:, :3], corners[:, 1:]])
    return _Grid(Sites(points, normals, normals, lifts), triangles, panel.pixels)


def _shape_cells(shape: HiddenShape, frame: Surroundings) -> _Grid:
    points, normals = shape.triangles[::_PER_CELL].mean(axis=1), shape.normals[::_PER_CELL]
    lifts = 2 * _SUNK * frame.distance * normals
    return _Grid(Sites(points, normals, normals, lifts), shape.triangles, shape.pixels)


def _with_cells(mesh: Surface, triangles: list[Floats]) -> Surface:
    assert mesh.faces is not None
    points = np.vstack([mesh.points, *(each.reshape(-1, 3) for each in triangles)])
    cells = np.arange(len(mesh.points), len(points)).reshape(-1, 3)
    return Surface.from_mesh(points, np.vstack([mesh.faces, cells]))


def batches(sites: Sites, count: int) -> Iterator[Sites]:
    """As many at a time as suits so many rays each."""
    size = max(_BATCH // max(count, 1), 1)
    for start in range(0, len(sites.points), size):
        yield rows_of(sites, slice(start, start + size))


def summed(weights: Floats, radiance: Floats) -> Floats:
    return np.einsum("nkc,nkc->nc", weights, radiance)


def matte(sites: Sites, directions: Floats) -> Floats:
    """(n, k) f cos θ of a matte white."""
    return np.maximum(directions @ sites.normals[..., None], 0)[..., 0] / np.pi


def reflectances(sites: Sites, brdf: BRDF | None, directions: Floats) -> Floats:
    """(n, k, 3) f cos θ of a material, or else of a matte white."""
    if brdf is None:
        return np.broadcast_to(matte(sites, directions)[..., None], directions.shape)
    return reflected(sites.normals[:, None], brdf, directions, sites.views[:, None])


def sampled_rays(
    sites: Sites, brdf: BRDF | None, importance: Environment, count: int
) -> Iterator[tuple[Sites, SampledRays]]:
    """Half follow the importance map, and half the material, which is by default a matte white."""
    random = np.random.default_rng(0)
    importance = importance if importance.texels.any() else Environment.uniform()
    is_even = importance.texels.max() <= _EVEN * importance.mean().max()
    for batch in batches(sites, count):
        if brdf is None and is_even:
            directions = cosine_directions(batch.normals, count, random)
            yield batch, SampledRays(directions, np.full(directions.shape, 1 / count))
            continue
        directions, densities = sampled_directions(
            batch.normals, batch.views, brdf or _WHITE, importance, count // 2, random
        )
        values = reflectances(batch, brdf, directions)
        yield batch, SampledRays(directions, values / (count // 2 * densities[..., None] + 1e-300))


def cosine_directions(normals: Floats, count: int, random: np.random.Generator) -> Floats:
    """(n, count, 3) as dense as the cosine to normals (n, 3)."""
    frames = tangent_frames(normals, furthest_axes(normals))
    return _WHITE.sample(np.empty((len(normals), count, 3)), random)[0] @ frames


class _White(BRDF):
    """A matte white, whose rays follow the cosine along a spiral, for less noise."""

    def evaluate(self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = 0.0) -> Floats:
        return np.full((*np.broadcast(theta_h, theta_d, phi_d).shape, 3), 1 / np.pi)

    def sample(self, outgoing: ArrayLike, random: np.random.Generator) -> tuple[Floats, Floats]:
        sites, count, _ = np.shape(outgoing)
        along, around = random.random((2, sites, 1))
        shares = (np.arange(count) + along) / count
        turns = 2 * np.pi * (np.arange(count) * GOLDEN + around)
        radii = np.sqrt(shares)
        heights = np.sqrt(1 - shares)
        return np.dstack([radii * np.cos(turns), radii * np.sin(turns), heights]), heights / np.pi

    def density(self, incoming: ArrayLike, outgoing: ArrayLike) -> Floats:
        return np.maximum(np.asarray(incoming)[..., 2], 0) / np.pi


_WHITE = _White()
