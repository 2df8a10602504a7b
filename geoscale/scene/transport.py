"""The light that arrives at points of an RGB-D frame, or of an object in it.

A ray that meets the frame brings what the photograph shows there, so one ray holds every bounce.
A ray that meets nothing brings the distant light.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geoscale._tables import GOLDEN, rows_of
from geoscale._types import Floats, Integers
from geoscale.reflectance.brdf import BRDF
from geoscale.reflectance.lights import Environment, Light
from geoscale.reflectance.meshes.shadows import sampled_directions
from geoscale.reflectance.rendering import reflected
from geoscale.scene.surroundings import Ground, Surroundings

_BATCH = 250_000
#: In the mesh's steps: how far in front of an inner corner it may pass.
_BRIDGED = 2.0


class Sites(NamedTuple):
    """Points that are shaded."""

    points: Floats
    normals: Floats
    views: Floats  #: towards the eye
    lifts: Floats  #: (n, 3) the way out of the frame's noise, from where rays are cast against it


class Rays(NamedTuple):
    """A site's radiance is Σ weight × what the ray brings."""

    directions: Floats  #: (n, k, 3)
    weights: Floats  #: (n, k, 3) f cos θ ÷ density, for the light of surfaces
    direct: Floats  #: (n, k, 3) the same times the distant light, if nothing is in the way


class Illumination(NamedTuple):
    light: Light
    ambient: Floats = np.zeros(3)  #: the radiance of the room outside the picture
    reach: float = np.inf  #: the distance of a lamp in the room; nothing beyond it casts a shadow


@dataclass(frozen=True)
class Transport:
    frame: Surroundings
    illumination: Illumination
    ground: Ground | None

    def sites(self, pixels: tuple[Integers, ...]) -> Sites:
        """Those of some rows and columns of the frame."""
        points, normals = self.frame.points[pixels], self.frame.normals[pixels]
        # The mesh cuts across inner corners, and the way to the camera leads out from under it.
        nearer = _BRIDGED * self.frame.step / abs(self.frame.camera.matrix[0, 0]) * points
        lifts = self.frame.thickness[pixels][:, None] * normals - nearer
        return Sites(points, normals, normals, lifts)

    def rays(self, sites: Sites, brdf: BRDF | None, count: int) -> Iterator[tuple[Sites, Rays]]:
        """In batches. Without a material, the sites are matte and white."""
        light, random = self.illumination.light, np.random.default_rng(0)
        size = max(_BATCH // (count + len(getattr(light, "directions", ()))), 1)
        for start in range(0, len(sites.points), size):
            batch = rows_of(sites, slice(start, start + size))
            yield batch, _rays(batch, brdf, light, count, random)

    def arriving(self, sites: Sites, rays: Rays, image: Floats) -> tuple[Floats, Floats, Floats]:
        """What rays bring in a frame that looks like `image`, without the object.

        That is each one's term (n, k, 3) of distant light, its term of surfaces' light, and how far
        it runs (n, k).
        """
        origins = sites.points + sites.lifts
        runs = self.frame.tracer.distances(origins, np.zeros(origins.shape), rays.directions)
        site, ray = np.nonzero(runs < np.inf)
        radiance = np.full(rays.weights.shape, self.illumination.ambient)
        is_lit = runs >= self.illumination.reach
        if self.ground is not None:
            is_down = rays.directions @ self.ground.normal < 0
            radiance[is_down] = self.ground.radiance
            is_lit &= ~is_down
        ends = origins[site] + runs[site, ray, None] * rays.directions[site, ray]
        radiance[site, ray] = self.frame.radiance_at(ends, image)
        return rays.direct * is_lit[..., None], rays.weights * radiance, runs

    def irradiance(self, sites: Sites, count: int) -> Floats:
        """(n, 3) over π, which is the radiance of a white surface; without the object."""
        parts = (
            self.arriving(*each, self.frame.radiance) for each in self.rays(sites, None, count)
        )
        return np.vstack([(direct + bounced).sum(axis=1) for direct, bounced, _ in parts])


def _rays(
    sites: Sites, brdf: BRDF | None, light: Light, count: int, random: np.random.Generator
) -> Rays:
    def values(directions: Floats) -> Floats:
        if brdf is not None:
            return reflected(sites.normals[:, None], brdf, directions, sites.views[:, None])
        cosines = directions @ sites.normals[..., None]
        return np.broadcast_to(np.maximum(cosines, 0) / np.pi, directions.shape)

    # Under lamps, the rays that seek surfaces are spread as under an even sky.
    sky = light if isinstance(light, Environment) else Environment.uniform()
    directions, densities = sampled_directions(
        sites.normals, sites.views, brdf or _WHITE, sky, count // 2, random
    )
    weights = values(directions) / (count // 2 * densities[..., None] + 1e-300)
    if isinstance(light, Environment):
        return Rays(directions, weights, weights * light.radiance(directions))
    lamps = np.broadcast_to(light.directions, (len(directions), *light.directions.shape))
    return Rays(
        np.hstack([directions, lamps]),
        np.hstack([weights, np.zeros(lamps.shape)]),
        np.hstack([np.zeros(weights.shape), values(lamps) * light.intensities]),
    )


class _White(BRDF):
    """A matte white, whose rays follow the cosine along a spiral, for less noise."""

    def evaluate(self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = 0.0) -> Floats:
        return np.full((*np.broadcast(theta_h, theta_d, phi_d).shape, 3), 1 / np.pi)

    def sample(self, outgoing: ArrayLike, random: np.random.Generator) -> tuple[Floats, Floats]:
        sites, count, _ = np.shape(outgoing)
        along, around = random.random((2, sites, 1))
        shares = (np.arange(count) + along) / count
        turns = 2 * np.pi * (np.arange(count) * GOLDEN + around)
        radii, heights = np.sqrt(shares), np.sqrt(1 - shares)
        return np.dstack([radii * np.cos(turns), radii * np.sin(turns), heights]), heights / np.pi

    def density(self, incoming: ArrayLike, outgoing: ArrayLike) -> Floats:
        return np.maximum(np.asarray(incoming)[..., 2], 0) / np.pi


_WHITE = _White()
