"""ModelNet10's voxels as meshes, and made-up things that are of none of its kinds."""

from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import label
from skimage.measure import marching_cubes
from trimesh.creation import box, cylinder, icosphere

from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.shape.networks import BACKS_TO_Y, KINDS, SIDE

#: The share of a sound model's voxels that hang together. Some are only scattered dots.
_CONNECTED = 0.85
#: The spread of ln of the factor by which a model is stretched along an axis.
_STRETCH = 0.18


class Mesh(NamedTuple):
    points: Floats
    faces: Integers

    def fitted(self, low: Floats, high: Floats) -> "Mesh":
        """Stretched to fill a box."""
        shares = (self.points - self.points.min(axis=0)) / np.ptp(self.points, axis=0)
        return Mesh(low + shares * np.subtract(high, low), self.faces)


class Model(NamedTuple):
    """A model as a piece of furniture."""

    number: int
    mesh: Mesh  #: in a cube of side 1 round the origin, with its back towards +y
    level: float  #: the height of its largest level face, over its own


CUBE, DRUM, BALL = (
    Mesh(np.array(each.vertices), np.array(each.faces))
    for each in (box(), cylinder(1, 1, sections=16), icosphere(2))
)


def modelnet(path: Path, split: str) -> tuple[Booleans, Integers]:
    """The voxels and the kinds of "train" or "test", but for the few that have no voxels."""
    with np.load(path) as arrays:
        voxels, kinds = arrays[f"X_{split}"] > 0, arrays[f"y_{split}"].astype(int)
    is_kept = voxels.any(axis=(1, 2, 3))
    return voxels[is_kept], kinds[is_kept]


def mesh_of(voxels: Booleans) -> Mesh:
    """In a cube of side 1 round the origin."""
    points, faces, *_ = marching_cubes(np.pad(voxels, 1).astype(np.float32), 0.5)
    return Mesh((points - 0.5) / SIDE - 0.5, faces.astype(np.int32))


def stretched(voxels: Booleans, random: Generator) -> Booleans:
    """With other proportions, and centred in the cube again. No thin part is lost."""
    spans = [np.flatnonzero(voxels.any(axis=axes))[[0, -1]] for axes in ((1, 2), (0, 2), (0, 1))]
    counts = np.ptp(spans, axis=1) + 1
    wanted = counts * np.exp(random.normal(0, _STRETCH, 3))
    wanted = np.rint(wanted * SIDE / wanted.max()).astype(int).clip(1)
    values = voxels.astype(np.float32)
    for (first, _), count, new in zip(spans, counts, wanted, strict=True):
        places, mapping = (
            (np.arange(max(count, new)) + 0.5) / max(count, new),
            np.zeros((SIDE,) * 2),
        )
        mapping[
            first + (places * count).astype(int), (SIDE - new) // 2 + (places * new).astype(int)
        ] = 1
        values = np.tensordot(values, mapping.astype(np.float32), (0, 0))
    return values > 0


def furniture_model(number: int, voxels: Booleans, kind: int) -> Model | None:
    """None for one that has fallen apart."""
    sizes = np.bincount(label(voxels, np.ones((3, 3, 3)))[0][voxels])
    heights = np.flatnonzero(voxels.any(axis=(0, 1)))
    columns = np.asarray(voxels.any(axis=2))
    outline = columns.any(axis=0).sum() * columns.any(axis=1).sum()
    if sizes.max() < _CONNECTED * sizes.sum() or len(heights) < 4 or columns.sum() < 0.45 * outline:
        return None
    level = np.bincount(SIDE - 1 - voxels[..., ::-1].argmax(axis=2)[columns]).argmax()
    points, faces = mesh_of(voxels)
    if KINDS[kind] not in BACKS_TO_Y:
        points = points[:, [1, 0, 2]] * np.array((-1, 1, 1), np.float32)
    return Model(number, Mesh(points, faces), (level + 1 - heights[0]) / (np.ptp(heights) + 1))


def merged(parts: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(each.points) for each in parts)])
    faces = [each.faces + start for each, start in zip(parts, starts, strict=False)]
    return Mesh(np.vstack([each.points for each in parts]), np.vstack(faces))


def cupboard(random: Generator) -> Mesh:
    """A block, which may have a plinth and a top that sticks out."""
    if random.random() < 0.6:
        return CUBE
    plinth, lip = random.uniform(0.02, 0.12), random.uniform(0, 0.06)
    spans = (2 * lip, 0, plinth), (lip, plinth, 0.96), (0, 0.96, 1)
    return merged([CUBE.fitted(np.array([0, y, z]), np.array([1, 1, top])) for y, z, top in spans])


def shelves(random: Generator) -> Mesh:
    """Boards between two sides, perhaps with a back, and with books on them."""
    levels, thick = np.linspace(0, 0.98, random.integers(3, 8)), random.uniform(0.015, 0.05)
    bounds: list[list[tuple[float, ...]]]
    bounds = [[(x, 0, 0), (x + thick, 1, 1)] for x in (0, 1 - thick)]
    bounds += [[(0, 0, z), (1, 1, z + 0.02)] for z in levels]
    bounds += [[(0, 0.96, 0), (1, 1, 1)]] * (random.random() < 0.6)
    filled = random.uniform(-0.3, 1)
    for z, x in product(levels[:-1], np.arange(4) / 4):
        if random.random() < filled:
            front, height = random.uniform(0, 0.5), levels[1] * random.uniform(0.3, 0.9)
            bounds.append([(x, front, z), (x + random.uniform(0.1, 0.25), 0.95, z + height)])
    return merged([CUBE.fitted(*np.array(each)) for each in bounds])


def stack(random: Generator) -> Mesh:
    """Solids one above the other, as in a lamp, a bin, a plant or a person."""
    levels, parts = np.sort([0, 1, *random.uniform(0.05, 0.8, random.integers(3))]), []
    for low, high in pairwise(levels):
        half, solid = random.uniform(0.1, 1), (DRUM, DRUM, CUBE, BALL)[random.integers(4)]
        parts.append(
            solid.fitted(np.array([-half, -half, low]), np.array([half, half, high + 0.02]))
        )
    return merged(parts)


def heap(random: Generator) -> Mesh:
    """Lumps that run into each other, as bags and clothes do."""
    middles, radii = random.uniform(0, 1, (2, random.integers(1, 6), 3)) * [
        [(1, 1, 0.5)],
        [(0.5,) * 3],
    ]
    return merged(
        [BALL.fitted(m - r - 0.3, m + r + 0.3) for m, r in zip(middles, radii, strict=True)]
    )
