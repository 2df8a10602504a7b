"""Procedural furnished rooms, in metres, with z up and the floor at z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.surface.camera import centred_camera
from geoscale.surface.prisms import prism
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.synthetic import furniture
from geoscale.synthetic.objects import merged
from geoscale.synthetic.scanner import look_at, scan

#: How often a place is drawn before a piece, or a camera's free space, is given up.
_TRIES = 30
#: The least gap between two pieces, in metres.
_GAP = 0.03
#: The least gap between a camera and anything, in metres.
_CAMERA_CLEARANCE = 0.4
#: The focal length, over the picture's width.
_FOCAL = 0.82
#: The distance over which noise is alike, over the picture's width.
_SPECKLE = 0.002
#: The noise of inverse depth, in 1/m. It is a Kinect's: 4 cm at 5 m.
_NOISE = 0.0015
#: The steps of inverse depth, in 1/m. They are a Kinect's: 7 cm at 5 m.
_STEP = 0.00285


class Piece(NamedTuple):
    """A piece of furniture, and the least upright box round it."""

    kind: str
    mesh: Surface  #: in the room's frame
    transform: Floats  #: room from centred box
    extents: Floats
    rests_on: int | None  #: the number of another piece, or None for the floor

    def footprint(self, margin: float = 0.0) -> Path:
        corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0]])
        return Path(apply(self.transform, corners * (self.extents / 2 + margin))[:, :2])


@dataclass(frozen=True, eq=False)
class Room:
    """A room and its furniture.

    Attributes
    ----------
    outline : (k, 2)
        The floor's corners, anticlockwise.
    height : float
    pieces : tuple of Piece
    """

    outline: Floats
    height: float
    pieces: tuple[Piece, ...] = ()

    def shell(self) -> Surface:
        """The floor, the ceiling and the walls."""
        return prism([self.outline], 0.0, self.height)

    def mesh(self) -> Surface:
        """The shell, and then each piece."""
        return merged([self.shell(), *(piece.mesh for piece in self.pieces)])

    def view(self, seed: int = 0) -> Floats:
        """(4, 4) camera from room, of a person who stands near a wall and looks across the room."""
        random, border = np.random.default_rng(seed), _closed(self.outline)
        places = random.uniform(
            self.outline.min(axis=0), self.outline.max(axis=0), (10 * _TRIES, 2)
        )
        places = places[border.contains_points(places, radius=-2 * _CAMERA_CLEARANCE)]
        middle = places.mean(axis=0)
        for piece in self.pieces:
            free = ~piece.footprint(_CAMERA_CLEARANCE).contains_points(places)
            places = places[free] if free.any() else places
        eye = max(places[:6], key=lambda place: float(np.linalg.norm(place - middle)))
        heading = np.arctan2(*(middle - eye)[::-1]) + random.normal(0, 0.25)
        forward = np.cos(heading), np.sin(heading), -np.tan(random.uniform(0.1, 0.4))
        position = np.append(eye, random.uniform(1.2, 1.7))
        roll = Rotation.from_euler("z", random.normal(0, 0.04)).as_matrix()
        return from_parts(roll, (0, 0, 0)) @ look_at(position, position + forward)

    def camera(self, shape: tuple[int, int] = (480, 640)) -> Floats:
        """(3, 3) the intrinsics of a depth camera that is 63° wide."""
        return centred_camera(_FOCAL * shape[1], shape)

    def scan(self, seed: int = 0, *, shape: tuple[int, int] = (480, 640)) -> Surface:
        """What that camera measures from `view(seed)`. Its `pose` leads to the room's frame.

        The noise is a structured-light camera's: it grows as the square of the depth, is alike in
        neighbouring pixels, and comes in steps.
        """
        view, camera = self.view(seed), self.camera(shape)
        clean = scan(self.mesh(), view, shape=shape, camera=camera)
        depth = np.full(shape, np.nan)
        depth.flat[clean.indices] = clean.points[:, 2]
        noise = gaussian_filter(np.random.default_rng(seed).normal(size=shape), _SPECKLE * shape[1])
        steps = np.round((1 / depth + _NOISE * noise / noise.std()) / _STEP)
        return replace(Surface.from_depth(1 / (_STEP * steps), camera), pose=inverted(view))

    def _holds(self, piece: Piece) -> bool:
        outline, footprint = _closed(self.outline), piece.footprint(_GAP)
        own = piece.footprint()
        is_inside = outline.contains_path(own) and not outline.intersects_path(own, filled=False)
        neighbours = [each for each in self.pieces if each.rests_on == piece.rests_on]
        return is_inside and not any(footprint.intersects_path(n.footprint()) for n in neighbours)


def furnished_room(seed: int = 0) -> Room:
    """A room 3.5 to 7 m across, with furniture along its walls, in its middle and on its tables.

    Each seed gives another. Odd seeds are L-shaped, and one even seed in four has a slanted wall.

    Examples
    --------
    >>> len(furnished_room(1).outline)
    6
    """
    random = np.random.default_rng(seed)
    room = Room(_outline(random, seed), random.uniform(2.4, 3.0))
    along = random.choice(furniture.ALONG_WALLS, random.integers(4, 8))
    for kind in [*along, *random.choice(furniture.FREE_STANDING, random.integers(1, 4))]:
        room = _with_piece(room, str(kind), None, random)
    for number, piece in enumerate(room.pieces):
        if piece.kind in furniture.WITH_TOPS:
            for kind in random.choice(furniture.ON_TOPS, random.integers(3)):
                room = _with_piece(room, str(kind), number, random)
    return room


def _outline(random: Generator, seed: int) -> Floats:
    width, length = random.uniform(3.5, 6), random.uniform(4, 7)
    x, y = random.uniform(0.45, 0.7, 2) * (width, length)
    cut = [(width, y), (x, y), (x, length)]
    far = cut if seed % 2 else cut[::2] if seed % 8 == 6 else [(width, length)]
    return np.array([(0, 0), (width, 0), *far, (0, length)])


def _closed(outline: Floats) -> Path:
    return Path(np.vstack([outline, outline[:1]]))


def _with_piece(room: Room, kind: str, rests_on: int | None, random: Generator) -> Room:
    """The room with one more piece, if a place is found for it."""
    mesh = furniture.made(kind, random)
    extents = np.ptp(mesh.points, axis=0)
    for _ in range(_TRIES):
        if rests_on is not None:
            transform = _on_top(room.pieces[rests_on], extents, random)
        elif kind in furniture.ALONG_WALLS:
            transform = _against_wall(room.outline, extents, random)
        else:
            place = random.uniform(room.outline.min(axis=0), room.outline.max(axis=0))
            transform = _placed(random.uniform(0, 7), [*place, extents[2] / 2])
        piece = Piece(kind, mesh.transformed(transform), transform, extents, rests_on)
        base = None if rests_on is None else room.pieces[rests_on].footprint()
        if room._holds(piece) and (base is None or base.contains_path(piece.footprint())):
            return replace(room, pieces=(*room.pieces, piece))
    return room


def _against_wall(outline: Floats, extents: Floats, random: Generator) -> Floats:
    wall = random.integers(len(outline))
    start = outline[wall - 1]
    run = outline[wall] - outline[wall - 1]
    inward = np.array([-run[1], run[0]]) / np.linalg.norm(run)
    place = start + random.random() * run + (extents[1] / 2 + random.uniform(0.01, 0.1)) * inward
    return _placed(np.arctan2(run[1], run[0]), [*place, extents[2] / 2])


def _on_top(base: Piece, extents: Floats, random: Generator) -> Floats:
    place = random.uniform(-0.4, 0.4, 2) * base.extents[:2]
    height = (base.extents[2] + extents[2]) / 2
    return base.transform @ _placed(random.normal(0, 0.4), [*place, height])


def _placed(heading: float, centre: Sequence[float]) -> Floats:
    return from_parts(Rotation.from_euler("z", heading).as_matrix(), centre)
