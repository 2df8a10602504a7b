"""Rooms whose furniture has other shapes and proportions than `furnished_room` gives."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from trimesh import Trimesh
from trimesh.creation import box, cylinder
from trimesh.util import concatenate

import geoscale as gs
from geoscale._types import Floats
from geoscale.surface.transforms import from_parts
from geoscale.synthetic.rooms import Piece, Room


def _block(x: tuple[float, float], y: tuple[float, float], z: tuple[float, float]) -> Trimesh:
    return box(bounds=np.transpose([x, y, z]))


def _drum(radius: float, low: float, high: float) -> Trimesh:
    return cylinder(radius, segment=[(0.5, 0.5, low), (0.5, 0.5, high)])


_ALL = 0.0, 1.0
_LEGS = [_block((x, x + 0.05), (y, y + 0.07), (0, 0.9)) for x, y in product((0.08, 0.87), repeat=2)]
_TOP, _SIDES = _block(_ALL, _ALL, (0.9, 1)), ((0, 0.03), (0.97, 1))
#: Each kind's parts in the unit cube, with its back at y = 0, and its least and greatest size.
_KINDS: dict[str, tuple[list[Trimesh], tuple[float, ...], tuple[float, ...]]] = {
    "block": ([_block(_ALL, _ALL, _ALL)], (0.4, 0.3, 0.3), (2.0, 1.1, 1.2)),
    "tall block": ([_block(_ALL, _ALL, _ALL)], (0.4, 0.3, 1.2), (2.0, 0.8, 2.1)),
    "bench": ([_TOP, *_LEGS], (0.6, 0.35, 0.35), (2.1, 1.1, 1.0)),
    "round table": ([_drum(0.5, 0.93, 1), _drum(0.08, 0, 0.93)], (0.6, 0.6, 0.5), (1.2, 1.2, 0.8)),
    "desk": (
        [_TOP, _block((0, 0.3), _ALL, (0, 0.9)), _block((0.97, 1), _ALL, (0, 0.9))],
        (1.1, 0.55, 0.7),
        (1.9, 0.85, 0.8),
    ),
    "futon": (
        [_block(_ALL, _ALL, (0, 0.8)), _block((0.15, 0.85), (0.02, 0.22), (0.8, 1))],
        (0.8, 1.8, 0.4),
        (2.0, 2.2, 0.75),
    ),
    "couch": (
        [_block(_ALL, _ALL, (0.12, 0.5)), _block(_ALL, (0, 0.3), (0.5, 1)), _drum(0.1, 0, 0.12)],
        (0.6, 0.65, 0.65),
        (2.6, 1.1, 1.1),
    ),
    "rack": (
        [_block(x, _ALL, _ALL) for x in _SIDES]
        + [_block(_ALL, _ALL, (z, z + 0.02)) for z in np.linspace(0.05, 0.98, 4)],
        (0.5, 0.3, 0.9),
        (1.8, 0.55, 2.1),
    ),
    "parcel": ([_block(_ALL, _ALL, _ALL)], (0.2, 0.2, 0.15), (0.55, 0.4, 0.5)),
    "vase": ([_drum(0.5, 0, 1)], (0.2, 0.2, 0.2), (0.3, 0.3, 0.5)),
}
_STANDING = "block", "block", "block", *list(_KINDS)[1:-2]
_WITH_TOPS, _ON_TOPS = ("block", "bench", "desk"), ("parcel", "parcel", "vase")


def other_room(seed: int) -> Room:
    """The shell of `furnished_room(seed)`, with five to eight pieces and some things on them."""
    random, room = (
        np.random.default_rng([seed, 1]),
        replace(gs.synthetic.furnished_room(seed), pieces=()),
    )
    for kind in random.choice(_STANDING, random.integers(5, 9)):
        is_free = kind not in ("tall block", "rack", "futon") and random.random() < 0.4
        room = _with_piece(room, str(kind), None, _anywhere if is_free else _by_a_wall, random)
    for number, piece in enumerate(room.pieces):
        if piece.kind in _WITH_TOPS and random.random() < 0.6:
            room = _with_piece(room, str(random.choice(_ON_TOPS)), number, _anywhere, random)
    return room


Placing = Callable[[Floats, Floats, Generator], tuple[float, Floats]]


def _anywhere(outline: Floats, _: Floats, random: Generator) -> tuple[float, Floats]:
    return random.uniform(0, 7), random.uniform(outline.min(axis=0), outline.max(axis=0))


def _by_a_wall(outline: Floats, extents: Floats, random: Generator) -> tuple[float, Floats]:
    wall = random.integers(len(outline))
    run = outline[wall] - outline[wall - 1]
    inward = np.array([-run[1], run[0]]) / np.linalg.norm(run)
    place = outline[wall - 1] + random.random() * run
    return np.arctan2(run[1], run[0]), place + (extents[1] / 2 + random.uniform(0.01, 0.2)) * inward


def _with_piece(
    room: Room, kind: str, rests_on: int | None, placing: Placing, random: Generator
) -> Room:
    parts, least, most = _KINDS[kind]
    extents, base = random.uniform(least, most), None if rests_on is None else room.pieces[rests_on]
    unit = gs.Surface.from_trimesh(concatenate(parts))
    mesh = gs.Surface.from_mesh((unit.points - 0.5) * extents, unit.faces)
    outline = room.outline if base is None else np.asarray(base.footprint().vertices)
    for _ in range(60):
        heading, place = placing(outline, extents, random)
        height = extents[2] / 2 + (0 if base is None else base.extents[2])
        transform = from_parts(Rotation.from_euler("z", heading).as_matrix(), [*place, height])
        piece = Piece(kind, mesh.transformed(transform), transform, extents, rests_on)
        if room._holds(piece) and (
            base is None or base.footprint().contains_path(piece.footprint())
        ):
            return replace(room, pieces=(*room.pieces, piece))
    return room
