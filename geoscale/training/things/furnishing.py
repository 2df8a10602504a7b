"""Made-up rooms, crowded with ModelNet10's models and with other things. Lengths are in metres.

ModelNet10 has lost its sizes, so the ranges here are all that the networks learn of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from geoscale._types import Floats
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.training.things.models import (
    BALL,
    CUBE,
    Mesh,
    Model,
    cupboard,
    heap,
    merged,
    shelves,
    stack,
)

#: How often a place is drawn before a thing is left out.
_TRIES = 8


class Sort(NamedTuple):
    share: float  #: of the things on the floor
    at_wall: float  #: the chance that its back is against one
    least: tuple[float, float, float]  #: its width, its depth, and the height of its top or seat
    most: tuple[float, float, float]
    made: Callable[[Generator], Mesh] | None = None  #: unless it is one of ModelNet10's


_SORTS = {
    "bathtub": Sort(0.15, 0.9, (1.3, 0.65, 0.4), (1.9, 1.0, 0.7)),
    "bed": Sort(1.3, 0.95, (0.8, 1.8, 0.3), (2.1, 2.3, 0.75)),
    "chair": Sort(1.0, 0.25, (0.38, 0.38, 0.38), (0.85, 0.85, 0.55)),
    "desk": Sort(0.8, 0.8, (0.8, 0.45, 0.68), (2.2, 0.95, 0.82)),
    "dresser": Sort(0.7, 0.95, (0.6, 0.35, 0.65), (1.9, 0.65, 1.6)),
    "monitor": Sort(0, 0, (0.35, 0.12, 0.3), (1.2, 0.35, 0.8)),
    "night stand": Sort(0.3, 0.9, (0.33, 0.3, 0.4), (0.75, 0.55, 0.8)),
    "sofa": Sort(1.2, 0.7, (1.1, 0.65, 0.33), (2.8, 1.2, 0.55)),
    "table": Sort(1.7, 0.3, (0.5, 0.4, 0.35), (2.4, 1.3, 0.95)),
    "toilet": Sort(0.2, 0.95, (0.34, 0.55, 0.6), (0.5, 0.8, 0.9)),
    "block": Sort(1.8, 0.6, (0.25, 0.25, 0.2), (2.3, 1.25, 1.3), cupboard),
    "wardrobe": Sort(0.9, 0.95, (0.35, 0.28, 1.2), (2.3, 0.85, 2.3), cupboard),
    "counter": Sort(0.3, 0.9, (1.0, 0.5, 0.8), (3.4, 0.75, 1.0), cupboard),
    "shelves": Sort(0.8, 0.95, (0.4, 0.22, 0.7), (2.0, 0.6, 2.3), shelves),
    "stand": Sort(0.6, 0.3, (0.2, 0.2, 0.25), (0.7, 0.7, 1.8), stack),
    "heap": Sort(0.5, 0.4, (0.2, 0.2, 0.12), (0.9, 0.7, 0.7), heap),
    "wall cupboard": Sort(0, 1, (0.4, 0.2, 0.3), (2.4, 0.45, 1.0), cupboard),
    "carton": Sort(0.3, 0.3, (0.12, 0.1, 0.06), (0.65, 0.5, 0.55), lambda _: CUBE),
    "ornament": Sort(0, 0, (0.08, 0.08, 0.12), (0.42, 0.42, 0.7), stack),
    "bundle": Sort(0, 0, (0.12, 0.12, 0.05), (0.5, 0.4, 0.3), heap),
}
_SHARES = np.array([each.share for each in _SORTS.values()])
#: The sorts whose height is that of their largest level face.
_BY_LEVEL = "bed", "chair", "desk", "sofa", "table"
#: The sorts that things are put on.
_WITH_TOPS = "desk", "dresser", "night stand", "table", "block", "counter"
#: The sorts that are put on them.
_ON_TOPS = "monitor", "carton", "carton", "ornament", "ornament", "bundle"


class Thing(NamedTuple):
    sort: str
    mesh: Mesh
    box: Cuboid  #: with its back at the high end of its second axis
    level: float  #: the height of its top or its seat
    model: Model | None
    sides: Floats  #: (3,) of its model's cube, along the box's axes


class FurnishedRoom:
    """A rectangle from the origin to `size`. `models` has those of each kind."""

    def __init__(self, models: dict[str, list[Model]], random: Generator) -> None:
        self._models, self._random = models, random
        self.size = random.uniform((2.6, 3, 2.3), (6, 7.5, 3.1))
        #: Corners and pillars that stand into the room.
        self.recesses = [self._recess() for _ in range(random.choice(3, p=(0.55, 0.35, 0.1)))]
        self.things = list[Thing]()
        self._untidiness = max(random.uniform(-0.4, 1), 0)
        count = int(self.size[:2].prod() * random.uniform(0.2, 0.55)) + 2
        for sort in random.choice(list(_SORTS), count, p=_SHARES / _SHARES.sum()):
            self._stand(str(sort))
        for thing in list(self.things):
            self._surround(thing)
        self.linings = [self._lining() for _ in range(random.integers(8))]

    def is_free(self, box: Cuboid, but: Cuboid | None = None) -> bool:
        probes = box.lattice()[::3]
        if (probes[:, :2] < 0).any() or (probes[:, :2] > self.size[:2]).any():
            return False
        for other in [*self.recesses, *(each.box for each in self.things)]:
            is_level = other.high[2] > box.low[2] + 0.01 and other.low[2] < box.high[2]
            if is_level and other is not but and other.covers(probes, 0.02).any():
                return False
        return True

    def _recess(self) -> Cuboid:
        extents = self.size * np.append(self._random.uniform(0.04, 0.45, 2), 1)
        low = (self.size - extents) * np.append(self._random.integers(2, size=2), 0)
        return Cuboid(np.eye(3), low, low + extents)

    def _made(self, sort: str) -> Thing:
        """Standing on the origin. A model's proportions are between its own and those drawn."""
        random, (*_, least, most, made) = self._random, _SORTS[sort]
        extents = np.add(least, np.subtract(most, least) * random.random(3) ** 1.3)
        model, level = None, 1.0
        if made is None:
            model = self._models[sort][random.integers(len(self._models[sort]))]
            mesh, level = model.mesh, max(model.level, 0.38) if sort in _BY_LEVEL else 1.0
            ratios = np.ptp(mesh.points, axis=0) * (1, 1, level) / extents
            ratios /= ratios.prod() ** (1 / 3)
            extents = (extents * ratios ** random.random()).clip(least, most) / (1, 1, level)
        else:
            mesh = made(random)
            extents[1] = extents[0] if made is stack else extents[1]
        box = Cuboid(np.eye(3), extents * (-0.5, -0.5, 0), extents * (0.5, 0.5, 1))
        sides = extents / np.ptp(mesh.points, axis=0)
        thing = Thing(sort, mesh.fitted(box.low, box.high), box, level * extents[2], model, sides)
        is_soft = sort in ("bed", "sofa") and random.random() < 0.2 + self._untidiness
        return self._padded(thing) if is_soft else thing

    def _padded(self, thing: Thing) -> Thing:
        """With pillows and covers, which are part of it."""
        random, (_, low, high), parts = self._random, thing.box, [thing.mesh]
        for _ in range(random.integers(1, 8)):
            radii = random.uniform((0.15, 0.1, 0.04), (0.45, 0.45, 0.22))
            middle = np.append(random.uniform(0.8 * low, 0.8 * high)[:2], thing.level)
            ends = (
                np.clip(middle + way * radii, low, np.add(high, (0, 0, 0.1))) for way in (-1, 1)
            )
            parts.append(BALL.fitted(*ends))
        mesh = merged(parts)
        return thing._replace(mesh=mesh, box=thing.box.spanning(2, 0, mesh.points[:, 2].max()))

    def _put(self, thing: Thing, heading: float, place: Floats, but: Cuboid | None = None) -> bool:
        cos, sin = np.cos(heading), np.sin(heading)
        axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        box = Cuboid(axes, thing.box.low + axes @ place, thing.box.high + axes @ place)
        if is_free := self.is_free(box, but):
            mesh = thing.mesh._replace(points=thing.mesh.points @ axes + place)
            self.things.append(thing._replace(mesh=mesh, box=box, level=thing.level + place[2]))
        return is_free

    def _by_wall(self, depth: float) -> tuple[float, Floats]:
        """The heading and the place of something whose middle is so far from a wall."""
        wall, place = self._random.integers(4), self._random.uniform(0, self.size * (1, 1, 0))
        place[1 - wall % 2] = self.size[1 - wall % 2] - depth if wall in (0, 3) else depth
        return wall * np.pi / 2, place

    def _stand(self, sort: str) -> None:
        random, thing = self._random, self._made(sort)
        is_at_wall = random.random() < _SORTS[sort].at_wall
        for _ in range(_TRIES):
            if is_at_wall and self.things and random.random() < 0.25:
                if self._put_beside(thing, self.things[random.integers(len(self.things))].box):
                    return
                continue
            heading, place = self._by_wall(thing.box.high[1] + 0.01 + random.exponential(0.07))
            if not is_at_wall:
                heading += random.uniform(0, np.pi) * (random.random() < 0.55)
                place = random.uniform(0, self.size * (1, 1, 0))
            if self._put(thing, heading, place):
                return

    def _put_beside(self, thing: Thing, other: Cuboid) -> bool:
        """With their backs in line."""
        across = (thing.box.extents + other.extents)[0] / 2 + 0.025 + self._random.exponential(0.06)
        back = (other.extents - thing.box.extents)[1] / 2
        place = other.centre + (self._random.choice([-1, 1]) * across, back, 0) @ other.axes
        return self._put(thing, _heading(other), place * (1, 1, 0))

    def _surround(self, host: Thing) -> None:
        """Chairs at a table, night stands by a bed, things on a top, and cupboards over it."""
        random, box = self._random, host.box
        if host.sort in ("table", "desk") and host.level > 0.62 and random.random() < 0.7:
            chair = self._made("chair")
            for _ in range(random.integers(2, 10) if host.sort == "table" else 1):
                side = random.choice([0, 0, 2, 2, 1, 3]) if host.sort == "table" else 2
                heading = _heading(box) + side * np.pi / 2
                width, depth = box.extents[:2][:: -1 if side % 2 else 1] / 2
                out = depth + chair.box.extents[1] * random.uniform(-0.3, 0.7)
                offset = (random.uniform(-0.75, 0.75) * width + 1j * out) * np.exp(1j * heading)
                place = box.centre * (1, 1, 0) + (offset.real, offset.imag, 0)
                self._put(chair, heading + random.normal(0, random.choice([0.05, 0.5])), place, box)
        if host.sort in ("bed", "sofa"):
            for _ in range(random.integers(3)):
                self._put_beside(self._made("night stand"), box)
        if host.sort in _WITH_TOPS:
            area = box.extents[:2].prod()
            for sort in random.choice(_ON_TOPS, random.poisson(0.6 + 5 * area * self._untidiness)):
                thing = self._made(str(sort))
                room = (box.extents - thing.box.extents).clip(0) / 2
                place = box.centre + random.uniform(-room, room) @ box.axes
                if room[:2].all():
                    heading = _heading(box) + random.normal(0, random.choice([0.05, 0.6]))
                    self._put(thing, heading, np.append(place[:2], host.level), box)
        if host.sort in ("counter", "desk") and random.random() < 0.4:
            thing = self._made("wall cupboard")
            place = box.centre + (box.extents - thing.box.extents)[1] / 2 * box.axes[1]
            self._put(thing, _heading(box), np.append(place[:2], random.uniform(1.25, 1.6)))

    def _lining(self) -> Mesh:
        """A rug, or a picture, a door or a curtain."""
        random = self._random
        if random.random() < 0.2:
            middle, half = random.uniform(0, self.size * (1, 1, 0)), random.uniform(0.3, 1.2, 3)
            half[2] = random.uniform(0.01, 0.09)
        else:
            heading, place = self._by_wall(0)
            middle = np.asarray(place, float)
            half = random.uniform((0.15, 0.02, 0.15), (0.9, 0.13, 1.1))
            half[:2] = half[:2][:: -1 if round(2 * heading / np.pi) % 2 else 1]
            middle[2] = random.uniform(1, 1.9)
        return CUBE.fitted(middle - half, middle + half)


def _heading(box: Cuboid) -> float:
    return float(np.arctan2(box.axes[0, 1], box.axes[0, 0]))
