"""Surfaces with known geometry, and ways to compare poses."""

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.surface.transforms import apply, from_parts

CAMERA = np.array([[60.0, 0, 19.5], [0, 62.0, 14.5], [0, 0, 1]])
FROM_ABOVE = gs.Sensor.looking_along((0, 0, -1))


def motion(seed, reach=1.0):
    random = np.random.default_rng(seed)
    return from_parts(Rotation.random(None, random).as_matrix(), random.uniform(-reach, reach, 3))


def truth(source, target):
    return np.linalg.inv(target.pose) @ source.pose


def gap(surface, first, second):
    """RMS distance between a surface's points under two transforms."""
    offsets = apply(first, surface.points) - apply(second, surface.points)
    return np.sqrt(np.square(offsets).sum(axis=1).mean())


def degrees_between(first, second):
    return np.degrees(np.arccos(np.clip((first * second).sum(axis=-1), -1, 1)))


def relief(height, side=160, noise=0.0, seed=0):
    """The range image of z = height(x, y), one unit to the cell."""
    y, x = np.mgrid[:side, :side] * 1.0
    z = height(x, y) + np.random.default_rng(seed).normal(0, noise, x.shape)
    return gs.Surface.from_grid(np.stack([x, y, z], axis=-1), sensor=FROM_ABOVE)


def bump(x, y, centre, width, slope=0.6):
    return slope * width * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * width**2))


def sphere_points(count):
    steps = np.arange(count) + 0.5
    z, angle = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
    return np.stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z], 1)


def cylinder_grid(rows=150, cols=300, height=3.0):
    """A whole tube of radius 1 about z, whose grid wraps around."""
    z, angle = np.meshgrid(
        np.linspace(0, height, rows), np.arange(cols) * 2 * np.pi / cols, indexing="ij"
    )
    return gs.Surface.from_grid(np.stack([np.cos(angle), np.sin(angle), z], axis=-1))


def soup(mesh):
    return gs.Surface.from_mesh(
        mesh.triangles.reshape(-1, 3), np.arange(3 * len(mesh.faces)).reshape(-1, 3)
    )


def mirrored(scan):
    grid = np.where(scan.grid[..., None] >= 0, scan.points[scan.grid] * (-1, 1, 1), np.nan)
    return gs.Surface.from_grid(grid, sensor=(0, 0, 0))


def hall():
    """A 60 × 30 × 8 m hall with crates and pillars, as one mesh."""
    random, parts = np.random.default_rng(3), [trimesh.creation.box((60, 30, 8))]
    for index in range(60):
        place = random.uniform(-1, 1, 2) * (28, 13)
        sides = random.uniform(1, 3.5, 3) if index % 4 else np.array([0.9, 0.9, 8])
        spin = Rotation.from_euler("z", random.uniform(0, 90), degrees=True).as_matrix()
        if np.abs(place - (-17, 0)).max() > 4.5:
            parts.append(trimesh.creation.box(sides, from_parts(spin, (*place, sides[2] / 2 - 4))))
    return gs.Surface.from_trimesh(trimesh.util.concatenate(parts))


def panorama(mesh, world_from_station, rows=200, cols=600, seed=0):
    """(rows, cols, 3) in a station's frame, 360° round, with noise that grows with the range."""
    elevation, azimuth = np.meshgrid(
        np.linspace(-1.0, 1.2, rows), np.arange(cols) * 2 * np.pi / cols, indexing="ij"
    )
    rays = np.stack(
        [
            np.cos(elevation) * np.cos(azimuth),
            np.cos(elevation) * np.sin(azimuth),
            np.sin(elevation),
        ],
        -1,
    )
    ranges = np.full((rows, cols), np.inf)
    for a, b, c in apply(np.linalg.inv(world_from_station), mesh.points)[mesh.faces]:
        weights = (
            rays
            @ np.array([np.cross(a, b), np.cross(b, c), np.cross(c, a)]).T
            * np.sign(a @ np.cross(b, c))
        )
        inside = weights.min(axis=-1) > 0
        ranges[inside] = np.minimum(
            ranges[inside], abs(a @ np.cross(b, c)) / weights[inside].sum(axis=-1)
        )
    ranges[np.isinf(ranges)] = np.nan
    return rays * (ranges * np.random.default_rng(seed).normal(1, 4e-4, ranges.shape))[..., None]
