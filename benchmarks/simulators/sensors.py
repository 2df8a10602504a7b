"""Virtual depth cameras and spinning lidars, with their errors."""

from dataclasses import dataclass, replace

import numpy as np
import open3d
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators.scenes import blurred
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts, normalised
from geoscale.synthetic import look_at


def _cast(mesh: gs.Surface, world_from_sensor: Floats, rays: Floats, grazing: float) -> Floats:
    """The range along each ray; NaN for a miss, or a cosine to the surface under `grazing`."""
    scene = open3d.t.geometry.RaycastingScene(1)
    local = apply(np.linalg.inv(world_from_sensor), mesh.points)
    scene.add_triangles(local.astype(np.float32), mesh.faces.astype(np.uint32))
    hits = scene.cast_rays(np.dstack([0 * rays, rays]).astype(np.float32), 1)
    cosines = np.abs((hits["primitive_normals"].numpy() * rays).sum(axis=-1))
    return np.where(cosines > grazing, hits["t_hit"].numpy(), np.nan)


@dataclass(frozen=True)
class Camera:
    focal: float  #: over the image's width
    noise: float  #: over the range
    blur: float  #: the noise is correlated over this many pixels
    distortion: float  #: a smooth error, over the range
    width: int = 280
    #: Depth is averaged over 5 × 5 pixels, as a structured-light camera's is, and comes in steps.
    rounds_edges: bool = False

    @classmethod
    def drawn(cls, random: Generator, focal: float, noise: tuple[float, float]) -> "Camera":
        level = np.exp(random.uniform(*np.log(noise)))
        return cls(focal, level, random.choice([0, 0.8, 1.5]), level * random.uniform(0, 1.5))

    def scan(self, mesh: gs.Surface, eye: Floats, aim: Floats, random: Generator) -> gs.Surface:
        pose, shape = np.linalg.inv(look_at(eye, aim)), (self.width * 3 // 4, self.width)
        v, u = (np.indices(shape).T - np.array(shape) / 2).T / (self.focal * self.width)
        rays = normalised(np.dstack([u, v, np.ones(shape)]))
        ranges = _cast(mesh, pose, rays, 0.17)
        if self.rounds_edges:
            ranges = ranges * 0 + blurred(np.nan_to_num(ranges), 0.02 * np.nanmedian(ranges))
        for amount, width in ((self.noise, self.blur), (self.distortion, self.width / 8)):
            field = gaussian_filter(random.normal(size=shape), width, mode="wrap")
            ranges = ranges * (1 + amount * field / field.std())
        if self.rounds_edges:
            ranges = np.exp(self.noise * np.round(np.log(ranges) / self.noise))
        ranges[ranges > 4 * np.nanmedian(ranges)] = np.nan
        return replace(gs.Surface.from_grid(rays * ranges[..., None], sensor=(0, 0, 0)), pose=pose)


def sweeps(
    mesh: gs.Surface, places: list[Floats], random: Generator, indoors: bool
) -> list[gs.Surface]:
    """A spinning lidar's sweeps from some places, with 1–3 cm of noise and a range of 60 m."""
    beams, noise = random.choice([32, 64]), random.uniform(0.01, 0.03)
    tilts = np.radians(
        np.linspace(*((22, -22) if indoors else (random.uniform(2, 12), -24)), beams)
    )
    up, around = np.meshgrid(tilts, np.arange(1024) * np.pi / 512, indexing="ij")
    rays = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    scans, heading = [], random.choice([0.0, 0.3])
    for place in places:
        pose = from_parts(Rotation.from_euler("z", random.normal(0, heading)).as_matrix(), place)
        ranges = _cast(mesh, pose, rays, 0.0) + random.normal(0, noise, up.shape)
        points = rays * np.where(ranges < 60, ranges, np.nan)[..., None]
        scans.append(replace(gs.Surface.from_grid(points, sensor=(0, 0, 0)), pose=pose))
    return scans


def panorama(
    mesh: gs.Surface, place: Floats, random: Generator, quieter: float = 1.0
) -> gs.Surface:
    """A laser station's range image, with 1–5 mm of noise over `quieter`."""
    up, around = np.radians(np.mgrid[-60:89:0.9, 0:360:0.9])
    rays = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    pose = from_parts(Rotation.from_euler("z", random.uniform(0, 7)).as_matrix(), place)
    noise = random.uniform(1e-3, 5e-3) / quieter
    ranges = _cast(mesh, pose, rays, 0.0) + random.normal(0, noise, up.shape)
    return replace(gs.Surface.from_grid(rays * ranges[..., None], sensor=(0, 0, 0)), pose=pose)


def eye_at(azimuth: float, elevation: float, distance: float) -> Floats:
    return distance * Rotation.from_euler("yz", (-elevation, azimuth)).apply((1, 0, 0))


def round_object(
    first: gs.Surface, second: gs.Surface, random: Generator, apart: float, elevation: float
) -> list[gs.Surface]:
    """Scans of two things about 0.2 across, from directions that are `apart` radians in azimuth."""
    camera, start = (
        Camera.drawn(random, random.uniform(1.4, 2.2), (1e-4, 1.5e-3)),
        random.uniform(0, 7),
    )
    return [
        camera.scan(
            mesh, eye_at(start + turn, elevation + random.normal(0, 0.1), 0.55), (0, 0, 0), random
        )
        for mesh, turn in ((first, 0.0), (second, apart))
    ]
