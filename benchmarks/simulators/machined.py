"""Seeded machine parts and their look-alikes, and a stereo camera that blurs them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, minimum_filter
from skimage.measure import marching_cubes

import geoscale as gs
from geoscale._types import Floats

#: A part is carved from a grid of so many voxels along each side, which is this wide.
_VOXELS, _SPAN = 84, 1.3


@dataclass(frozen=True)
class Solid:
    """A block or a cylinder that is added to a part, or cut out of it."""

    centre: Floats
    halves: Floats
    axis: int | None = None  #: of a cylinder
    is_cut: bool = False
    turn: float = 0.0  #: about z

    def distances(self, grid: list[Floats]) -> Floats:
        x, y, z = (along - at for along, at in zip(grid, self.centre, strict=True))
        cos, sin = np.cos(self.turn), np.sin(self.turn)
        arms = [cos * x + sin * y, cos * y - sin * x, z]
        if self.axis is None:
            x, y, z = (np.abs(arm) - half for arm, half in zip(arms, self.halves, strict=True))
            return np.maximum(np.maximum(x, y), z)
        length = np.abs(arms.pop(self.axis)) - self.halves[self.axis]
        return np.maximum(np.hypot(*arms) - np.delete(self.halves, self.axis).min(), length)


def design(random: Generator) -> list[Solid]:
    """A plate, a block, a shaft or a housing, about 1 across and often symmetric."""
    kind, origin = random.integers(4), np.zeros(3)
    halves = [
        random.uniform((0.35, 0.12, 0.035), (0.45, 0.35, 0.07)),
        random.uniform((0.28, 0.16, 0.1), (0.42, 0.3, 0.25)),
        random.uniform((0.12, 0.12, 0.3), (0.22, 0.22, 0.45)),
        random.uniform((0.3, 0.18, 0.08), (0.45, 0.3, 0.2)),
    ][kind]
    solids = [Solid(origin, halves, 2 if kind == 2 and random.random() < 0.7 else None)]
    if kind == 2:
        collar = halves * random.uniform((1.3, 1.3, 0.15), (1.8, 1.8, 0.5))
        at = np.array([0, 0, random.choice([0, 0.6]) * halves[2]])
        solids.append(Solid(at, collar, random.choice([2, None])))
    if kind == 3:
        count = random.integers(1, 5)
        for step in (np.arange(count) + 0.5) / count * 2 - 1:
            pocket = halves * (0.93 / count, 1, 1) - (0.02, 0.04, 0)
            solids.append(Solid(halves * (0.93 * step, 0, 0.3), pocket, None, True))
    mirror = random.choice([(1, 1, 1), (-1, 1, 1), (-1, -1, 1)])
    for _ in range(random.integers(0 if kind > 1 else 1, 2 if kind > 1 else 5)):
        feature = _feature(halves, random, is_plate=kind == 0)
        solids += [
            feature,
            replace(feature, centre=feature.centre * mirror, turn=feature.turn * mirror.prod()),
        ]
    return solids


def _feature(halves: Floats, random: Generator, is_plate: bool) -> Solid:
    is_cut, axis = random.random() < 0.65, 2 if is_plate else int(random.integers(3))
    centre = random.uniform(-1, 1, 3) * halves
    sizes = random.uniform(0.04, 0.13, 3)
    centre[axis] = random.choice([-1, 1]) * halves[axis]
    if is_plate:
        centre[2], sizes[2] = 0.0, halves[2] * (2 if is_cut else 1)
    turn = random.choice([0.0, random.uniform(0, np.pi)])
    return Solid(centre, sizes, random.choice([axis, None]), is_cut, turn)


def look_alike(solids: list[Solid], random: Generator) -> list[Solid]:
    """Longer or shorter by 12–35 %, or with another feature."""
    if random.random() < 0.4:
        feature = _feature(solids[0].halves, random, is_plate=solids[0].halves[2] < 0.075)
        return [*solids, replace(feature, halves=feature.halves * (1.4, 1.4, 1.1))]
    stretch = np.ones(3)
    stretch[random.choice([solids[0].halves.argmax(), 1])] += random.choice(
        [-1, 1]
    ) * random.uniform(0.12, 0.35)
    return [
        replace(each, centre=each.centre * stretch, halves=each.halves * stretch) for each in solids
    ]


def carved(solids: list[Solid], size: float = 100.0) -> gs.Surface:
    steps = np.linspace(-_SPAN / 2, _SPAN / 2, _VOXELS, dtype=np.float32)
    grid, field = (
        np.meshgrid(steps, steps, steps, indexing="ij", sparse=True),
        np.ones((_VOXELS,) * 3),
    )
    for solid in solids:
        own = solid.distances(list(grid))
        field = np.maximum(field, -own) if solid.is_cut else np.minimum(field, own)
    vertices, faces, *_ = marching_cubes(np.pad(field, 1, constant_values=0.01), 1e-5)
    return gs.Surface.from_mesh(((vertices - 1) / (_VOXELS - 1) - 0.5) * _SPAN * size, faces)


def as_stereo_sees(depth: Floats, width: float, pixels: float, random: Generator) -> Floats:
    """Spoil a depth image (0 for nothing) of a thing that is `width` across, or so many pixels.

    Near things grow, edges are rounded or bridged, faces are bent, and patches drop out.
    """
    is_measured, blur = depth > 0, pixels * random.uniform(0.008, 0.035)
    grown = minimum_filter(
        np.where(is_measured, depth, np.inf), 1 + int(random.uniform(0, 1.6) * blur)
    )
    depth = np.where(is_measured, (grown + depth) / 2 if random.random() < 0.5 else grown, 0)
    smooth = gaussian_filter(depth, blur) / (gaussian_filter(is_measured * 1.0, blur) + 1e-9)
    is_jump = np.hypot(*np.gradient(smooth)) > width / pixels * random.uniform(2, 6)
    for amount, across in ((0.002, 0.015), (0.006, 0.08), (0.006, 0.3)):
        field = gaussian_filter(random.normal(size=depth.shape), across * pixels, mode="wrap")
        smooth += width * amount * random.uniform(0.2, 1.2) * (field - field.mean()) / field.std()
    holes = gaussian_filter(random.normal(size=depth.shape), 0.04 * pixels, mode="wrap")
    return smooth * (is_measured & ~is_jump & (holes / holes.std() < random.uniform(1.6, 4)))
