"""Procedural furniture, in metres. A piece has its back towards −y and its top towards +z."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.random import Generator

from geoscale.surface.prisms import prism
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import from_parts
from geoscale.synthetic.objects import merged

#: The kinds that stand against a wall. One that is named twice is twice as common.
ALONG_WALLS = "bed", "sofa", "wardrobe", "cabinet", "cabinet", "shelves", "table"
#: The kinds that stand anywhere.
FREE_STANDING = "table", "chair", "chair", "stool", "crate"
#: The kinds that things are put on.
WITH_TOPS = "table", "cabinet"
#: The kinds that are put on those.
ON_TOPS = "carton", "lamp", "screen"


def made(kind: str, random: Generator) -> Surface:
    """A piece of some kind, with the middle of its bounding box at the origin."""
    parts, least, most = _KINDS[kind]
    mesh = merged(parts(*random.uniform(least, most)))
    middle = (mesh.points.min(axis=0) + mesh.points.max(axis=0)) / 2
    return mesh.transformed(from_parts(np.eye(3), -middle))


def _block(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float]) -> Surface:
    return prism([np.array([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])])], *z)


def _drum(radius: float, z: tuple[float, float]) -> Surface:
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    return prism([radius * np.column_stack([np.cos(turns), np.sin(turns)])], *z)


def _solid(width: float, depth: float, height: float) -> list[Surface]:
    return [_block((0, width), (0, depth), (0, height))]


def _table(width: float, depth: float, height: float) -> list[Surface]:
    places = product((0.02, width - 0.07), (0.02, depth - 0.07))
    legs = [_block((x, x + 0.05), (y, y + 0.05), (0, height - 0.04)) for x, y in places]
    return [_block((0, width), (0, depth), (height - 0.04, height)), *legs]


def _chair(width: float, depth: float, height: float) -> list[Surface]:
    return [*_table(width, depth, 0.45), _block((0, width), (0, 0.04), (0.45, height))]


def _bed(width: float, depth: float, height: float) -> list[Surface]:
    return [_block((0, width), (0.06, depth), (0, 0.5)), *_solid(width, 0.06, height)]


def _sofa(width: float, depth: float, height: float) -> list[Surface]:
    arms = [_block((x, x + 0.18), (0.22, depth), (0.42, 0.62)) for x in (0, width - 0.18)]
    return [*_solid(width, depth, 0.42), _block((0, width), (0, 0.22), (0.42, height)), *arms]


def _shelves(width: float, depth: float, height: float) -> list[Surface]:
    sides = [_block((x, x + 0.03), (0.02, depth), (0, height)) for x in (0, width - 0.03)]
    levels = np.linspace(0, height - 0.03, 2 + int(height / 0.45))
    boards = [_block((0.03, width - 0.03), (0.02, depth), (z, z + 0.03)) for z in levels]
    return [*_solid(width, 0.02, height), *sides, *boards]


def _stool(width: float, _: float, height: float) -> list[Surface]:
    return [_drum(width / 2, (0, height))]


def _lamp(width: float, _: float, height: float) -> list[Surface]:
    stem = _drum(width / 8, (0.03, height / 2))
    return [_drum(width / 3, (0, 0.03)), stem, _drum(width / 2, (height / 2, height))]


def _screen(width: float, depth: float, height: float) -> list[Surface]:
    foot = _block((0.35 * width, 0.65 * width), (0, depth), (0, 0.08))
    return [foot, _block((0, width), (depth / 2 - 0.02, depth / 2 + 0.02), (0.08, height))]


#: Each kind's parts, and its least and greatest width, depth and height.
_KINDS: dict[str, tuple[Callable[..., list[Surface]], tuple[float, ...], tuple[float, ...]]] = {
    "bed": (_bed, (0.9, 1.9, 0.7), (1.6, 2.1, 1.1)),
    "sofa": (_sofa, (1.4, 0.8, 0.75), (2.2, 1.0, 0.95)),
    "wardrobe": (_solid, (0.8, 0.5, 1.7), (1.6, 0.65, 2.1)),
    "cabinet": (_solid, (0.45, 0.35, 0.5), (1.5, 0.55, 1.1)),
    "shelves": (_shelves, (0.6, 0.28, 0.9), (1.2, 0.4, 2.0)),
    "table": (_table, (0.8, 0.55, 0.45), (1.6, 0.9, 0.78)),
    "chair": (_chair, (0.4, 0.4, 0.8), (0.5, 0.5, 1.0)),
    "stool": (_stool, (0.3, 0.3, 0.3), (0.6, 0.6, 0.6)),
    "crate": (_solid, (0.3, 0.3, 0.25), (0.7, 0.6, 0.6)),
    "carton": (_solid, (0.18, 0.15, 0.12), (0.4, 0.3, 0.35)),
    "lamp": (_lamp, (0.2, 0.2, 0.35), (0.3, 0.3, 0.55)),
    "screen": (_screen, (0.4, 0.14, 0.35), (0.7, 0.2, 0.5)),
}
