"""Seeded pairs of virtual scans, of the kinds that mislead registration."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, map_coordinates

import geoscale as gs
from benchmarks.datasets.scans import random_motion
from benchmarks.simulators.sensors import Camera, eye_at, panorama, round_object, sweeps
from benchmarks.simulators.shapes import box, flange, part, rod, sheet, stone, warped
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts
from geoscale.synthetic import merged

FORMS = "gridded", "with a sensor", "bare"


@dataclass(frozen=True, eq=False)
class Case:
    """Two range images in their sensors' frames, whose `pose`s lead to the world."""

    source: gs.Surface
    target: gs.Surface
    #: False if no pose is right, or if nothing in the scans could show which one is.
    has_answer: bool = True
    scale: bool = False
    tolerance: float | None = None  #: by default, 1.5 % of the source's diagonal

    def read(self, form: str) -> tuple[gs.Surface, gs.Surface]:
        if form == "gridded":
            return replace(self.source, pose=None), replace(self.target, pose=None)
        first, second = (
            each
            if each.faces is not None
            else gs.Surface.from_points(each.points, sensor=None if form == "bare" else each.sensor)
            for each in (self.source, self.target)
        )
        return first, second

    def error(self, target_from_source: Floats) -> float:
        """The RMS displacement of the source's points, in tolerances."""
        points = self.source.points[:: 1 + len(self.source.points) // 2000]
        true = apply(np.linalg.inv(self.target.pose) @ self.source.pose, points)
        error = np.sqrt(np.square(apply(target_from_source, points) - true).sum(axis=1).mean())
        diagonal = np.linalg.norm(np.ptp(np.quantile(true, (0.05, 0.95), axis=0), axis=0))
        return float(error / (self.tolerance or 0.015 * diagonal))


def case(kind: str, seed: int) -> Case:
    random = np.random.default_rng([list(KINDS).index(kind), seed])
    made = KINDS[kind](random)
    motion = random_motion(random)
    if made.scale:
        motion = motion @ np.diag([np.exp(random.uniform(-1, 1))] * 3 + [1])
    return replace(made, source=made.source.transformed(motion))


def objects(random: Generator) -> Case:
    """A stone or a part, against another scan of it or against its whole model."""
    mesh = stone(random) if random.random() < 0.6 else part(random)
    source, target = round_object(
        mesh, mesh, random, random.uniform(0.3, 2.3), random.uniform(0, 0.7)
    )
    return Case(source, replace(mesh, pose=np.eye(4)) if random.random() < 0.25 else target)


def look_alikes(random: Generator) -> Case:
    make = stone if random.random() < 0.7 else part
    mesh = make(random)
    other = warped(mesh, random) if make is stone else make(random)
    source, target = round_object(
        other, mesh, random, random.uniform(0.1, 1.0), random.uniform(0, 0.7)
    )
    return Case(source, replace(mesh, pose=np.eye(4)) if random.random() < 0.25 else target, False)


def terrain(random: Generator) -> Case:
    """Ground with slopes of 2–20°, from above."""
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    z = sum(gaussian_filter(random.normal(size=x.shape), w) * w**2 for w in (3, 7, 16))
    z *= np.exp(random.uniform(np.log(0.04), np.log(0.35))) / np.gradient(z, 0.01, axis=0).std()
    mesh, camera = sheet(np.dstack([x, y, z])), Camera.drawn(random, 1.5, (1e-4, 8e-4))
    aims = np.outer((-1, 1), eye_at(random.uniform(0, 7), 0, random.uniform(0.05, 0.45)))
    return Case(
        *(
            camera.scan(mesh, aim + eye_at(random.uniform(0, 7), 1.2, 1.5), aim, random)
            for aim in aims
        )
    )


def _furniture(random: Generator, half: Floats) -> list[gs.Surface]:
    things = []
    for _ in range(random.integers(10, 26)):
        sides, at = random.uniform((0.3, 0.3, 0.3), (1.3, 0.8, 1.6)), random.uniform(-half, half)
        axis, which = random.integers(2), random.random()
        if which < 0.45:  # a cupboard against a wall
            at[axis] = np.sign(at[axis]) * (half[axis] - sides[axis] / 2)
            pieces = [box(sides, (*at, sides[2] / 2))]
        elif which < 0.7:  # a table
            turn, sides[2] = random.choice([0, random.uniform(0, 3)]), random.uniform(0.45, 0.8)
            pieces = [
                box((*sides[:2], 0.05), (*at, sides[2]), turn),
                rod(0.06, sides[2], (*at, sides[2] / 2)),
            ]
        else:
            sides[2] = 0.0
            pieces = (
                [stone(random, random.uniform(0.3, 0.8), (*at, 0.2))]
                if which < 0.8
                else [
                    box(
                        size := random.uniform(0.2, 0.6, 3),
                        (*at, size[2] / 2),
                        random.uniform(0, 3),
                    )
                ]
            )
        if sides[2] and random.random() < 0.6:
            size = random.uniform(0.1, 0.3, 3)
            pieces.append(box(size, (*at, sides[2] + size[2] / 2), random.uniform(0, 3)))
        things.append(merged(pieces))
    return things


def _in_room(
    random: Generator, change: Callable[[list[gs.Surface], Floats], list[gs.Surface]], apart: float
) -> list[gs.Surface]:
    """Frames of a furnished room after and before a change, and the first frame without it."""
    half = random.uniform(2, 3.2, 2)
    walls, things = box((*(2 * half), 2.7), (0, 0, 1.35)), _furniture(random, half)
    camera, heading = Camera.drawn(random, 0.85, (4e-4, 4e-3)), random.uniform(0, 7)
    eyes = np.c_[random.uniform(-0.6, 0.6, (2, 2)), random.uniform(1.65, 2.1, 2)]
    aims = [
        eye + eye_at(heading + turn, -random.uniform(0.35, 0.6), 1)
        for eye, turn in zip(eyes, (0, apart), strict=True)
    ]
    before, after = merged([walls, *things]), merged([walls, *change(things, half)])
    return [
        camera.scan(mesh, eyes[i], aims[i], random)
        for mesh, i in ((after, 0), (before, 1), (before, 0))
    ]


def rooms(random: Generator) -> Case:
    return Case(*_in_room(random, lambda things, half: things, random.uniform(0, 1))[:2])


def other_rooms(random: Generator) -> Case:
    """The same walls, with other furniture."""
    scans = _in_room(random, lambda things, half: _furniture(random, half), random.uniform(0, 0.4))
    return Case(*scans[:2], has_answer=False)


def changes(random: Generator) -> Case:
    """A room or a pile of things, of which 3–25 % has moved."""

    def shifted(things: list[gs.Surface], half: Floats) -> list[gs.Surface]:
        steps = np.c_[random.normal(0, 0.15 * half[0], (len(things), 2)), np.zeros(len(things))]
        steps[random.random(len(things)) > 0.25] = 0
        return [
            each.transformed(from_parts(np.eye(3), step))
            for each, step in zip(things, steps, strict=True)
        ]

    is_room = random.random() < 0.6
    while True:
        if is_room:
            source, target, unchanged = _in_room(random, shifted, random.uniform(0, 0.35))
        else:
            pile = [
                stone(random, 0.22 * random.uniform(0.95, 1.5), (*random.uniform(-0.3, 0.3, 2), 0))
                for _ in range(8)
            ]
            camera, eye = Camera.drawn(random, 1.6, (1e-4, 1e-3)), eye_at(0, 0.9, 1.6)
            views = (
                (shifted(pile, np.ones(2)), eye),
                (pile, eye_at(random.uniform(0, 1), 0.9, 1.6)),
                (pile, eye),
            )
            source, target, unchanged = (
                camera.scan(merged(m), at, (0, 0, 0), random) for m, at in views
            )
        now, then = (
            np.where(each.grid >= 0, each.points[each.grid, 2], 0) for each in (source, unchanged)
        )
        moved = float(np.mean((np.abs(now - then) > 0.03 * now)[now > 0]))
        if 0.03 < moved < 0.25:
            return Case(source, target)


def flanges(random: Generator) -> Case:
    """Both scans see the extra hole, so there is one answer."""
    mesh, camera = flange(random), Camera(1.9, random.uniform(1e-4, 4e-4), 0.0, 0.0, 320)
    eyes = [eye_at(random.uniform(0, 7), random.uniform(1.0, 1.2), 0.55) for _ in range(2)]
    return Case(*(camera.scan(mesh, eye, (0, 0, 0), random) for eye in eyes))


def near_symmetries(random: Generator) -> Case:
    """A flange with no extra hole, or a rotor or a block with one small lug."""
    which, lobes, twist = random.integers(3), random.integers(2, 9), random.uniform(0, 3)

    def radius(d: Floats) -> Floats:
        ripples = np.cos(lobes * np.arctan2(d[:, 1], d[:, 0]) + twist * d[:, 2])
        return 0.08 * (1 + 0.25 * ripples * (1 - d[:, 2] ** 2) ** 2 + 0.2 * d[:, 2] ** 3)

    if which == 0:
        mesh = flange(random, extra_hole=False)
    elif which == 1:
        rotor = gs.synthetic.mesh_around_origin(radius, subdivisions=5)
        mesh = merged([rotor, rod(0.008, 0.03, (0.04, 0, 0.075))])
    else:
        body = [
            box((0.15, 0.09, 0.06)),
            box((0.18, 0.12, 0.015), (0, 0, -0.03)),
            rod(0.022, 0.03, (0, 0, 0.045)),
        ]
        mesh = merged([*body, box(random.uniform(0.01, 0.025, 3), (0.05, -0.02, 0.03))])
    return Case(
        *round_object(mesh, mesh, random, random.uniform(0.3, 3.1), random.uniform(0.7, 1.0))
    )


def repeats(random: Generator) -> Case:
    """Stairs with balusters, a row of shelves between pillars, or an egg crate."""
    which = random.integers(3)
    if which == 0:
        step = np.array([0, random.uniform(0.25, 0.32), random.uniform(0.15, 0.2)])
        pieces = [box((0.1, 30, 20), (-0.65, 0, 0))]
        for k in range(-10, 40):
            pieces += [
                box((1.2, step[1], 2), k * step - (0, 0, 1)),
                rod(0.02, 0.9, k * step + (0.55, 0, 0.45)),
            ]
        eye, aim = np.array([0.2, 0, 1.8]), np.array([0, 1.2, 0.7])
    elif which == 1:
        step = np.array([0, random.uniform(0.7, 1.2), 0])
        pieces = [box((6, 60, 3), (1, 0, 1.5))]
        for k in range(-20, 20):
            pieces += [
                rod(0.1, 3, k * step + (-1.5, 0, 1.5)),
                box((0.5, 0.4, 0.9), (k + 0.5) * step + (-1.7, 0, 0.45)),
            ]
            pieces.append(box((0.3, 0.3, 0.2), (k + 0.4) * step + (-1.85, 0, 1.4)))
        eye, aim = np.array([1.0, 0, 1.6]), np.array([-1.7, random.uniform(0, 1.5), 0.7])
    else:
        step = np.array([0, random.uniform(0.25, 0.6), 0])
        y, x = np.mgrid[-4:4:400j, -3:3:300j]
        u, v = 2 * np.pi * x / step[1], 2 * np.pi * y / step[1]
        pieces = [
            sheet(
                np.dstack([x, y, 0.1 * step[1] * (np.sin(u) + np.sin(v) + 0.5 * np.cos(2 * u + v))])
            )
        ]
        eye, aim = np.array([0.5, 0, 2.0]), np.zeros(3)
    mesh, camera = merged(pieces), Camera.drawn(random, 0.9, (3e-4, 2e-3))
    moves = np.zeros(3), step * random.uniform(0.5, 3)
    return Case(
        *(
            camera.scan(
                mesh,
                eye + move + random.normal(0, 0.05, 3),
                aim + move + random.normal(0, 0.05, 3),
                random,
            )
            for move in moves
        )
    )


def self_similar(random: Generator) -> Case:
    """A pyramid, a spiral shell, or terraces that each repeat the last at a larger size."""
    turns, logs = np.meshgrid(np.linspace(0, 2 * np.pi, 240), np.linspace(-4, 2.5, 500))
    which, rate, radii = random.integers(3), random.uniform(7, 16), np.exp(logs)
    if which == 0:
        slopes = -np.abs(np.cos(turns + 1)) * 0.5 - np.abs(np.sin(turns)) * random.uniform(0.2, 0.6)
    elif which == 1:
        slopes = -0.3 + np.sin(rate * logs + random.integers(1, 4) * turns) / rate
    else:
        slopes = (
            -0.3
            + np.sin(rate * logs) * (1 + 0.6 * np.sin(turns + 1)) / rate
            + 0.1 * np.sin(2 * turns)
        )
    mesh = sheet(radii[..., None] * np.dstack([np.cos(turns), np.sin(turns), slopes]))
    camera = Camera.drawn(random, 1.2, (1e-4, 6e-4))
    eyes = [eye_at(random.uniform(0, 1), 1.2, away) for away in (1.0, random.uniform(1.2, 2))]
    return Case(*(camera.scan(mesh, eye, (0, 0, 0), random) for eye in eyes), scale=True)


def _along(mesh: gs.Surface, random: Generator, height: float, indoors: bool, fixed: bool) -> Case:
    places = [
        (random.uniform(1, 5), random.normal(0, 0.15), height),
        (0, random.normal(0, 0.15), height),
    ]
    return Case(*sweeps(mesh, places, random, indoors), has_answer=fixed, tolerance=0.2)


def corridors(random: Generator) -> Case:
    """Plain, or with cupboards here and there."""
    width, height, things = (
        random.uniform(1.8, 3.5),
        random.uniform(2.4, 3.2),
        random.choice([0, 0, 12]),
    )
    pieces = [box((300, width, height), (0, 0, height / 2))]
    for _ in range(things):
        sides = random.uniform((0.5, 0.6, 0.8), (2, 1, 2))
        pieces.append(
            box(sides, (random.uniform(-10, 14), random.choice([-0.5, 0.5]) * width, sides[2] / 2))
        )
    return _along(merged(pieces), random, 1.0, True, things > 0)


def tunnels(random: Generator) -> Case:
    """Straight or evenly curved, and smooth or with the rough walls of a mine."""
    turns, along = np.meshgrid(np.linspace(0, 2 * np.pi, 100), np.linspace(-70, 70, 700))
    is_rough, bend = random.random() < 0.3, random.choice([1e5, random.uniform(60, 200)])
    bumps = gaussian_filter(random.normal(size=turns.shape), 4, mode="wrap")
    radii = random.uniform(2, 4.5) + is_rough * 0.2 * bumps / bumps.std()
    across, z = bend - radii * np.cos(turns), np.maximum(radii * np.sin(turns) + 1.5, 0)
    mesh = sheet(
        np.dstack([across * np.sin(along / bend), bend - across * np.cos(along / bend), z])
    )
    return _along(mesh, random, 1.3, True, is_rough)


def open_ground(random: Generator) -> Case:
    """Flat ground, with or without guardrails, and with no, few or many buildings."""
    pieces, buildings = [box((400, 400, 1), (0, 0, -0.5))], random.choice([0, 0, 2, 14])
    pieces += [
        box((300, 0.1, 0.4), (0, side * random.uniform(5, 8), 0.5))
        for side in (-1, 1)[: random.integers(3)]
    ]
    for _ in range(buildings):
        sides = random.uniform((4, 4, 3), (14, 10, 9))
        at = random.uniform(-35, 35), random.choice([-1, 1]) * random.uniform(16, 30), sides[2] / 2
        pieces.append(box(sides, at, random.choice([0, random.uniform(0, 3)])))
        if buildings > 2:
            pieces.append(
                box((4, 1.8, 1.5), (random.uniform(-30, 30), random.choice([-4, 4]), 0.75))
            )
    return _along(merged(pieces), random, 1.7, False, buildings > 0)


def earthworks(random: Generator) -> Case:
    """Two surveys of rolling ground, of which 2–15 % was dug out or heaped up."""
    y, x = np.mgrid[-1:1:170j, -1:1:170j]
    widths = np.array([3, 7, 16])[random.integers(3) :]
    z = sum(gaussian_filter(random.normal(size=x.shape), w) * w**2 for w in widths)
    z *= np.exp(random.uniform(np.log(0.05), np.log(0.3))) / np.gradient(z, 0.012, axis=0).std()
    count, works = random.integers(1, 4), np.zeros(x.shape)
    radius = np.sqrt(4 * random.uniform(0.02, 0.15) / count / np.pi)
    for u, v in random.uniform(-0.7, 0.7, (count, 2)):
        slope = random.choice([-1, 1]) * random.uniform(0.15, 0.7)
        works += slope * (radius - np.hypot(x - u, y - v)).clip(0, random.uniform(0.4, 1) * radius)
    noise, above = random.uniform(1e-4, 1.2e-3), gs.Sensor.looking_along((0, 0, -1))
    scans = []
    for heights in (z + works, z):
        # Each survey has its own samples of the ground.
        places = np.indices(x.shape) + random.uniform(-0.45, 0.45, (2, *x.shape))
        points = np.dstack(
            [map_coordinates(each, places, mode="nearest") for each in (x, y, heights)]
        )
        points[..., 2] += random.normal(0, noise, x.shape)
        scans.append(replace(gs.Surface.from_grid(points, sensor=above), pose=np.eye(4)))
    return Case(*scans)


def _stations(random: Generator, kept: float) -> list[gs.Surface]:
    """Two in a furnished room. Between them, all but a share of the furniture is replaced."""
    half = random.uniform(2, 3.5, 2)
    walls = box((*(2 * half), 2.7), (0, 0, 1.35))
    things, others = (_furniture(random, half)[: random.integers(5, 20)] for _ in range(2))
    count = round(kept * len(things))
    later = [*things[:count], *others[count : len(things) if count else None]]
    places = np.c_[random.uniform(-0.5, 0.5, (2, 2)) * half, random.uniform(1.7, 2.0, 2)]
    rooms = merged([walls, *later]), merged([walls, *things])
    return [panorama(room, place, random) for room, place in zip(rooms, places, strict=True)]


def stations(random: Generator) -> Case:
    """In half of them, up to a third of the furniture has changed."""
    return Case(*_stations(random, min(random.uniform(0.67, 1.33), 1.0)))


def other_stations(random: Generator) -> Case:
    """The same walls, with other furniture."""
    return Case(*_stations(random, 0.0), has_answer=False)


def _cupboards(random: Generator, half: Floats, count: int) -> list[gs.Surface]:
    """Plain boxes, most of them along the walls' directions."""
    boxes = []
    for _ in range(count):
        sides, at = random.uniform((0.4, 0.4, 0.5), (1.3, 1.3, 2.0)), random.uniform(-half, half)
        if random.random() < 0.5:
            axis = random.integers(2)
            at[axis] = np.sign(at[axis]) * (half[axis] - sides[axis] / 2)
        boxes.append(
            box(sides, (*at, sides[2] / 2), random.uniform(0, 3) * (random.random() < 0.2))
        )
    return boxes


def _among_cupboards(random: Generator, kept: int, changed: int) -> list[gs.Surface]:
    half = random.uniform(2, 3.5, 2)
    fixed = [box((*(2 * half), 2.7), (0, 0, 1.35)), *_cupboards(random, half, kept)]
    quieter, side, scans = random.choice([1, 4, 30]), random.uniform(-0.7, 0.7, 2), []
    for end in (side, -side):
        things = fixed + _cupboards(random, half, changed)
        place = np.array([*(half * end), random.uniform(1.3, 1.7)])
        # A tripod that would stand in a cupboard is put on top of it.
        for low, high in ((t.points.min(axis=0), t.points.max(axis=0)) for t in things[1:]):
            if (np.abs(place - (low + high) / 2) < (high - low) / 2 + 0.2).all():
                place[2] = high[2] + 0.3
        scans.append(panorama(merged(things), place, random, quieter))
    return scans


def store_rooms(random: Generator) -> Case:
    """Opposite stations among a few cupboards, of which one may have come and one gone."""
    return Case(*_among_cupboards(random, random.integers(3, 8), int(random.random() < 0.7)))


def other_store_rooms(random: Generator) -> Case:
    """The same walls, with other cupboards."""
    return Case(*_among_cupboards(random, 0, random.integers(3, 8)), has_answer=False)


KINDS: dict[str, Callable[[Generator], Case]] = {
    "objects": objects,
    "look-alikes": look_alikes,
    "terrain": terrain,
    "rooms": rooms,
    "other rooms": other_rooms,
    "changes": changes,
    "flanges with an extra hole": flanges,
    "near symmetries": near_symmetries,
    "repeats": repeats,
    "self-similar": self_similar,
    "corridors": corridors,
    "tunnels": tunnels,
    "open ground": open_ground,
    "earthworks": earthworks,
    "stations": stations,
    "other stations": other_stations,
    "store rooms": store_rooms,
    "other store rooms": other_store_rooms,
}
