"""Furnished rooms as they are built: with windows and their views, doors, mirrors and roofs.

Lengths are in metres, z is up, and the floor is at z = 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.random import Generator
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._types import Floats
from geoscale.queries.rays import first_hits
from geoscale.queries.triangles import Triangles
from geoscale.scene.layouts.plan import signed_area
from geoscale.surface.prisms import prism
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic.rooms import Room

#: How high the walls are built, before the ceiling cuts them off.
_TOP = 5.5
#: The least and the most of each kind's width, bottom and top.
_SIZES = {
    "window": ((0.7, 0.4, 1.9), (2.6, 1.1, 2.25)),
    "door": ((0.7, 0.0, 1.95), (1.2, 0.0, 2.15)),
    "mirror": ((0.5, 0.1, 1.7), (1.8, 1.0, 2.2)),
    "cupboards": ((1.0, 1.3, 2.0), (3.0, 1.5, 2.4)),
    "curtain": ((0.5, 0.05, 2.1), (1.5, 0.8, 2.35)),
}


class Fitting(NamedTuple):
    """Something in or on a wall."""

    kind: str
    start: Floats  #: (2,) on the wall, with the room on its left
    end: Floats
    bottom: float
    top: float

    def block(self, near: float, far: float) -> gs.Surface:
        """Its rectangle, from one depth into the wall to another."""
        x, y = normalised(self.end - self.start)
        ring = np.repeat([self.start, self.end], 2, axis=0) + np.outer(
            [near, far, far, near], (y, -x)
        )
        return prism([ring], self.bottom, self.top)


@dataclass(frozen=True, eq=False)
class Home:
    room: Room
    roof: Floats  #: (k, 3) the ceiling is the lowest of the planes z = a x + b y + c
    fittings: list[Fitting]
    mesh: gs.Surface

    @property
    def area(self) -> float:
        return signed_area(self.room.outline)

    @cached_property
    def _triangles(self) -> Triangles:
        return Triangles.of(self.mesh.points, self.mesh.faces)

    def ranges(self, eye: Floats, rays: Floats) -> Floats:
        """How many of its lengths each ray (n, 3) runs, by way of a mirror too; NaN for ever."""
        runs, normals = first_hits(self._triangles, np.tile(eye, (len(rays), 1)), rays)
        runs[np.isinf(runs)] = np.nan
        ends = eye + runs[:, None] * rays
        for mirror in (each for each in self.fittings if each.kind == "mirror"):
            corners = mirror.block(-0.011, -0.009).points
            on = Path(corners[:4, :2]).contains_points(ends[:, :2])
            on &= (ends[:, 2] > mirror.bottom) & (ends[:, 2] < mirror.top)
            onward = rays[on] - 2 * np.vecdot(rays[on], normals[on])[:, None] * normals[on]
            runs[on] += first_hits(self._triangles, ends[on] + 1e-3 * normals[on], onward)[0]
        return np.where(np.isinf(runs), np.nan, runs)

    def station(self, seed: int = 0, step: float = 1.0) -> gs.Surface:
        """A laser station with 2 mm of noise and a ray every `step` degrees, with its `pose`."""
        random, outline = np.random.default_rng(seed), self.room.outline
        # From the part that an L's two arms share, all of it is seen.
        reflex = outline[3] if len(outline) == 6 else outline.max(axis=0) * 0.8
        places = random.uniform(0.4, reflex - 0.3, (30, 2))
        crowding = sum(
            each.footprint(0.4).contains_points(places)
            + 10 * each.footprint(0.05).contains_points(places)
            for each in self.room.pieces
        )
        eye = np.append(places[np.argmin(crowding)], 0)
        eye[2] = min(random.uniform(1.2, 1.7), (self.roof @ (*eye[:2], 1)).min() - 0.3)
        around, up = np.radians(np.meshgrid(np.arange(0, 360, step), np.arange(88, -60, -step)))
        rays = np.dstack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
        turn = Rotation.from_euler("z", random.uniform(0, 7)).as_matrix()
        ranges = self.ranges(eye, rays.reshape(-1, 3) @ turn.T).reshape(up.shape)
        points = rays * (ranges + random.normal(0, 0.002, up.shape))[..., None]
        return replace(gs.Surface.from_grid(points, sensor=(0, 0, 0)), pose=from_parts(turn, eye))

    def frame(self, seed: int = 0, shape: tuple[int, int] = (120, 160)) -> gs.Surface:
        """A depth camera's frame, which reaches 8 m, with its `pose`."""
        random, camera = np.random.default_rng(seed), self.room.camera(shape)
        pose = inverted(self.room.view(seed))
        pixels = np.dstack([*np.indices(shape)[::-1], np.ones(shape)]).reshape(-1, 3)
        depth = self.ranges(pose[:3, 3], pixels @ np.linalg.inv(camera).T @ pose[:3, :3].T)
        depth = 1 / (1 / np.where(depth < 8, depth, np.nan) + random.normal(0, 0.001, len(depth)))
        return replace(gs.Surface.from_depth(depth.reshape(shape), camera), pose=pose)

    def cloud(self, seed: int = 0, stations: int = 3, drift: float = 0.0) -> gs.Surface:
        """Stations merged into one bare cloud, each off by about `drift`."""
        random, scans = (
            np.random.default_rng(seed),
            [self.station(seed + k, 1.5) for k in range(stations)],
        )
        parts = [apply(each.pose, each.points) + random.normal(0, drift, 3) for each in scans]
        return gs.Surface.from_points(np.vstack(parts))


def home(seed: int) -> Home:
    """One in three has a shed roof or a gable. Most have a window, a door and a mirror."""
    random, room = np.random.default_rng([seed, 1]), gs.synthetic.furnished_room(seed)
    roof, thickness = _roof(room, random), random.uniform(0.1, 0.4)
    far, fittings, parts = room.outline.max(axis=0), [], []
    for start, end in pairwise([*room.outline, room.outline[0]]):
        is_outer = ((start == end) & ((start == 0) | (start == far))).any()
        own = _fittings(start, end, roof, random) if is_outer else []
        parts += _wall(start, end, thickness, [f for f in own if f.kind in ("window", "door")])
        parts += [part for each in own for part in _fitted(each, thickness, random)]
        fittings += own
    ring = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (far + 2 * thickness) - thickness
    for slopes in roof:
        slab = prism([ring], 0.0, 0.2)
        lifts = np.outer(slab.points[:, :2] @ slopes[:2] + slopes[2], (0, 0, 1))
        parts.append(gs.Surface.from_mesh(slab.points + lifts, slab.faces))
    ground = -random.choice([0.02, 0.2, 0.5, 3.0])
    parts += [prism([ring], -4.0, 0.0), prism([(ring - far / 2) * 12], ground - 1, ground)]
    pieces = [each.mesh for each in room.pieces]
    return Home(room, roof, fittings, gs.synthetic.merged([*parts, *pieces]))


def _roof(room: Room, random: Generator) -> Floats:
    axis, low, high = random.integers(2), random.uniform(1.7, 2.5), random.uniform(2.8, 4.0)
    span, way = room.outline[:, axis].max(), np.eye(2)[axis]
    rise = (high - low) / span * way
    shed, gable = [[*rise, low]], [[*2 * rise, low], [*-2 * rise, 2 * high - low]]
    flat = [[0, 0, room.height]]
    attic = [*flat, [*(0.8 * way), low - 0.4]]
    return np.array([flat, shed, gable, attic][random.choice(4, p=[0.64, 0.14, 0.11, 0.11])])


def _fittings(start: Floats, end: Floats, roof: Floats, random: Generator) -> list[Fitting]:
    length, along = np.linalg.norm(end - start), normalised(end - start)
    found, place = [], random.uniform(0.15, 1.5)
    for kind in random.choice(list(_SIZES), 2, replace=False, p=[0.33, 0.27, 0.2, 0.1, 0.1]):
        width, bottom, top = random.uniform(*_SIZES[kind])
        ends = start + np.outer([place, place + width], along)
        headroom = (np.column_stack([ends, (1, 1)]) @ roof.T).min() - top
        if place + width < length - 0.15 and headroom > 0.15 and random.random() < 0.75:
            found.append(Fitting(str(kind), *ends, bottom, top))
            place += width + random.uniform(0.3, 1.5)
    return found


def _wall(start: Floats, end: Floats, thickness: float, holes: list[Fitting]) -> list[gs.Surface]:
    ends = [start, *(place for hole in holes for place in hole[1:3]), end]
    parts = [Fitting("", *pair, 0, _TOP) for pair in zip(ends[::2], ends[1::2], strict=True)]
    parts += [hole._replace(bottom=hole.top, top=_TOP) for hole in holes]
    parts += [hole._replace(bottom=0, top=hole.bottom) for hole in holes if hole.bottom]
    return [part.block(0, thickness) for part in parts]


def _fitted(fitting: Fitting, thickness: float, random: Generator) -> list[gs.Surface]:
    """The solids of a fitting, and of what is seen through it."""
    kind, start, end, *_ = fitting
    along, chance = normalised(end - start), random.random()
    if kind in ("mirror", "cupboards"):
        return [fitting.block(-0.01 if kind == "mirror" else -random.uniform(0.3, 0.6), 0)]
    if kind == "curtain":
        folds = np.linspace(start, end, int(np.linalg.norm(end - start) / 0.08))
        return [
            fitting._replace(start=a, end=b).block(-random.uniform(0.08, 0.2), -0.05)
            for a, b in pairwise(folds)
        ]
    if chance < 0.25:  # a shut door, or a blind
        depth = random.uniform(0.03, thickness)
        return [fitting.block(depth, depth + 0.02)]
    if kind == "window":
        house = Fitting("", start - 12 * along, end + 12 * along, -4, random.uniform(2, 12))
        distance = random.uniform(6, 15)
        return [house.block(distance, distance + 1)] * (chance < 0.7)
    # The next room, and the door's leaf, which stands open in this one.
    sides = start - random.uniform(0.1, 2) * along, end + random.uniform(0.1, 2) * along
    depth, height = thickness + random.uniform(1, 4), random.uniform(2.3, 3)
    beyond = Fitting("", *sides, -0.1, height)
    jambs = [beyond._replace(start=each - 0.05 * along, end=each + 0.05 * along) for each in sides]
    leaf = fitting._replace(end=start + 0.04 * along).block(-np.linalg.norm(end - start), 0)
    return [
        beyond.block(depth, depth + 0.1),
        beyond._replace(top=0.0).block(thickness, depth),
        beyond._replace(bottom=height, top=height + 0.1).block(thickness, depth),
        *(each.block(thickness, depth) for each in jambs),
        *[leaf] * (chance < 0.6),
    ]
