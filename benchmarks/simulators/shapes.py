"""Procedural meshes."""

from dataclasses import replace

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._types import Floats
from geoscale.surface.transforms import from_parts, normalised
from geoscale.synthetic import boulder, merged


def box(sides: Floats, centre: Floats = (0, 0, 0), turn: float = 0.0) -> gs.Surface:
    pose = from_parts(Rotation.from_euler("z", turn).as_matrix(), centre)
    return gs.Surface.from_trimesh(trimesh.creation.box(sides, pose))


def rod(radius: float, height: float, centre: Floats) -> gs.Surface:
    pose = from_parts(np.eye(3), centre)
    return gs.Surface.from_trimesh(trimesh.creation.cylinder(radius, height, 40, transform=pose))


def sheet(points: Floats, kept: Floats | None = None) -> gs.Surface:
    """The mesh of a grid of points (rows, cols, 3)."""
    index = np.arange(points[..., 0].size).reshape(points.shape[:2])
    a, b, c, d = (
        each.ravel() for each in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
    )
    faces = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    faces = faces if kept is None else faces[kept.ravel()[faces].all(axis=1)]
    return gs.Surface.from_mesh(points.reshape(-1, 3), faces)


def stone(random: Generator, size: float = 0.2, centre: Floats = (0, 0, 0)) -> gs.Surface:
    made = boulder(int(random.integers(100, 10**6)), subdivisions=4 if size > 0.2 else 5)
    smooth = normalised(made.points) * 0.085
    points = smooth + (made.points - smooth) * random.uniform(0.4, 1.1)
    points = Rotation.random(None, random).apply(points * random.uniform(0.6, 1.2, 3))
    return gs.Surface.from_mesh(points * size / 0.2 + centre, made.faces)


def part(random: Generator) -> gs.Surface:
    """Blocks and bosses that cut into each other, about 0.2 across."""
    pieces = [box(random.uniform((0.1, 0.06, 0.02), (0.18, 0.12, 0.06)))]
    for _ in range(random.integers(3, 9)):
        at = random.uniform(-1, 1, 3) * (0.06, 0.04, 0.025)
        is_block = random.random() < 0.5
        pieces.append(
            box(random.uniform(0.015, 0.06, 3), at)
            if is_block
            else rod(random.uniform(0.006, 0.025), random.uniform(0.03, 0.07), at)
        )
    return merged(pieces)


def warped(mesh: gs.Surface, random: Generator) -> gs.Surface:
    """A look-alike: mirrored, stretched by 8–20 %, or bent by as much."""
    centre, which = mesh.points.mean(axis=0), random.integers(3)
    points, amount = mesh.points - centre, random.uniform(0.08, 0.2)
    if which == 0:
        points = points * (-1, 1, 1)
    elif which == 1 or len(points) < 2000:
        points = points * (1 + amount * random.permutation([1, -0.8, 0.5]))
    else:
        size = points.std()
        points = points + amount * size * np.sin(points @ random.normal(0, 0.9 / size, (3, 3)) + 1)
    return gs.Surface.from_mesh(points + centre, mesh.faces)


def mirrored(scan: gs.Surface) -> gs.Surface:
    """A range image with one axis flipped."""
    return _mapped(scan, np.diag([-1.0, 1, 1]))


def stretched(scan: gs.Surface, random: Generator) -> gs.Surface:
    """A range image of a look-alike that is stretched by 8–20 %."""
    axes = Rotation.random(None, random).as_matrix()
    factors = 1 + random.uniform(0.08, 0.2) * np.array([1, -0.8, 0.5])
    return _mapped(scan, axes * factors @ axes.T)


def _mapped(scan: gs.Surface, linear: Floats) -> gs.Surface:
    grid = np.where(scan.grid[..., None] >= 0, scan.points[scan.grid] @ linear.T, np.nan)
    vector = linear @ scan.sensor.vector
    vector = normalised(vector) if scan.sensor.orthographic else vector
    return gs.Surface.from_grid(grid, sensor=replace(scan.sensor, vector=vector))


def blunted(mesh: gs.Surface, random: Generator) -> gs.Surface:
    """As a depth camera's scans would rebuild it: rounded, wavy, and flat where it stood."""
    rounded = trimesh.smoothing.filter_laplacian(
        mesh.to_trimesh().copy(), iterations=int(random.integers(2, 25)), volume_constraint=False
    )
    points, size = np.array(rounded.vertices), mesh.points.std()
    waves = np.sin(points @ random.normal(0, 3 / size, (3, 3)))
    points += size * random.uniform(0.005, 0.025) * waves
    points[:, 2] = np.maximum(points[:, 2], np.quantile(points[:, 2], random.uniform(0.03, 0.2)))
    return gs.Surface.from_mesh(points, mesh.faces)


def flange(random: Generator, *, extra_hole: bool = True) -> gs.Surface:
    """0.2 across, with a hub, a ring of bolt holes, and one more hole between two of them."""
    y, x = np.mgrid[-0.102:0.102:330j, -0.102:0.102:330j]
    radius, bolts = np.hypot(x, y), random.integers(3, 9)
    z = 0.02 * ((0.1 - radius) / 1e-3).clip(0, 1)
    z += random.uniform(0.01, 0.03) * ((random.uniform(0.04, 0.05) - radius) / 5e-3).clip(0, 1)
    holes = [(0.0, 0.0, 0.025), *((0.077, 2 * np.pi * k / bolts, 0.009) for k in range(bolts))]
    holes += [(0.077, np.pi / bolts, random.uniform(0.006, 0.009))] * extra_hole
    for away, angle, width in holes:
        z *= ((np.hypot(x - away * np.cos(angle), y - away * np.sin(angle)) - width) / 1e-3).clip(
            0, 1
        )
    return sheet(np.dstack([x, y, z]), radius < 0.101)
