"""The examples that the networks learn from. Grids are kept as packed bits."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from geoscale._tables import rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.grids import (
    PLAN_VOXEL,
    box_grid,
    in_plan,
    plan_grid,
    shape_frame,
    shape_grid,
    side_facts,
)
from geoscale.scene.shape.networks import KINDS, picture_of
from geoscale.surface.transforms import from_parts
from geoscale.training.things.furnishing import FurnishedRoom, Thing
from geoscale.training.things.models import Model, mesh_of, stretched
from geoscale.training.things.views import (
    FLOOR,
    SHELL,
    Sight,
    model_picture,
    model_view,
    room_cameras,
    room_sight,
)

Bits = NDArray[np.uint8]

#: The voxels along a side of a room's plan.
PLAN_SIDE = 64
#: The cells of things that are kept of a room. Half as many others follow them.
PLAN_CELLS = 640
#: The side of a thing's box that is its back.
BACK = 3
#: The fewest cells of a thing that is an example.
_FEWEST = 10


class ShapeExample(NamedTuple):
    grid: Bits
    whole: Bits
    kind: int
    is_in_room: bool


class PictureExample(NamedTuple):
    picture: NDArray[np.uint8]
    whole: Bits
    kind: int


class PlanExample(NamedTuple):
    grid: Bits
    places: Floats  #: of some cells, `in_plan`
    normals: Floats
    owners: Integers
    middles: Floats  #: of what was seen of their things, `in_plan`


class BoxExample(NamedTuple):
    grid: Bits
    facts: Floats
    reaches: Floats  #: (6,)
    kind: int


class SeenRoom(NamedTuple):
    room: FurnishedRoom
    sight: Sight
    spacing: float  #: of its cells
    is_clear: Booleans  #: the cells that are on no wall, floor or ceiling
    has_floor: bool  #: whether the floor is in view
    error: float  #: how much too high the floor is taken to be


def model_examples(voxels: Booleans, kind: int, random: Generator) -> Iterator[Any]:
    """Some depth views and a picture of a model, and of it in other proportions."""
    for whole, views in (voxels, 2), (stretched(voxels, random), 3):
        mesh, bits = mesh_of(whole), np.packbits(whole)
        for _ in range(views):
            grid = model_view(mesh, random.uniform(0, 0.5), random.uniform(0, 0.02), random)
            yield ShapeExample(np.packbits(grid), bits, kind, False)
        yield PictureExample(picture_of(*model_picture(mesh, random)), bits, kind)


def seen_rooms(models: dict[str, list[Model]], count: int, random: Generator) -> Iterator[SeenRoom]:
    """Those of so many made-up rooms in which enough is in view."""
    for _ in range(count):
        room = FurnishedRoom(models, random)
        if not room.things:
            continue
        cameras = room_cameras(room, random)
        spacing = np.exp(random.uniform(*np.log((0.05, 0.11) if cameras[1:] else (0.016, 0.07))))
        thickness = random.uniform(0.03, 0.09)
        sight = room_sight(room, cameras, spacing, thickness, random)
        if random.random() < (0.4 if cameras[1:] else 0.02):  # a cloud whose sensors are unknown
            sight = sight._replace(views=[])
        points, _, owners = sight.cells
        is_clear = np.abs(np.hstack([points, room.size - points])).min(axis=1) > thickness
        if np.count_nonzero(is_clear & (owners >= 0)) < 5 * _FEWEST or (owners >= 0).all():
            continue
        has_floor = bool(np.mean(owners == FLOOR) > 0.02)
        error = 0.0 if has_floor else min(random.normal(0, 0.15), points[:, 2].min())
        yield SeenRoom(room, sight, spacing, is_clear, has_floor, error)


def box_examples(seen: SeenRoom, random: Generator) -> Iterator[BoxExample]:
    """One for each thing in view."""
    room, (points, _, owners) = seen.room, seen.sight.cells
    is_on_wall = (np.abs(np.hstack([points, room.size - points])) < 0.15).T & (owners == SHELL)
    # The walls at low x, high x, low y and high y that the layout would have.
    is_found = (is_on_wall.mean(axis=1)[[0, 3, 1, 4]] > 0.02) & (random.random(4) < 0.9)
    for number, thing in enumerate(room.things):
        if (is_own := _as_parted(seen, number, random)).sum() < _FEWEST:
            continue
        box = _seen_box(points[is_own], thing, random)
        walls = _walls(room, is_found, box) + random.normal(0, 0.02, 4)
        lowered = box.spanning(2, box.low[2] - seen.error, box.high[2] - seen.error)
        ends = np.column_stack([box.low - thing.box.low, thing.box.high - box.high])
        centre = (box.axes - thing.box.axes) @ thing.box.centre
        yield BoxExample(
            np.packbits(box_grid(points[is_own], points[~is_own], seen.sight.seen_empty, box)),
            side_facts(lowered, walls, seen.spacing, seen.has_floor),
            (ends + np.outer(centre, (-1, 1))).ravel().astype(np.float32),
            KINDS.index(thing.sort) if thing.model else len(KINDS),
        )


def shape_examples(seen: SeenRoom, voxels: Booleans, random: Generator) -> Iterator[ShapeExample]:
    """One for each model that is well in view."""
    for number, thing in enumerate(seen.room.things):
        if thing.model and (is_own := _as_parted(seen, number, random)).sum() > 4 * _FEWEST:
            kind, whole = KINDS.index(thing.sort), voxels[thing.model.number]
            frame = _rough_frame(thing, kind, random)
            grid = shape_grid(seen.sight.cells.points[is_own], seen.sight.seen_empty, frame)
            yield ShapeExample(np.packbits(grid), np.packbits(whole), kind, True)


def plan_example(seen: SeenRoom, random: Generator) -> PlanExample:
    """Somewhat tilted, and now and then not along the walls."""
    sight, is_clear, error = seen.sight, seen.is_clear, seen.error
    angles = np.append(random.normal(0, 0.008, 2), random.normal(0, random.choice([0.02, 0.02, 1])))
    turn, shift = Rotation.from_rotvec(angles).as_matrix(), np.array([0, 0, error])
    cells = sight.cells._replace(
        points=sight.cells.points @ turn - shift, normals=sight.cells.normals @ turn
    )
    is_thing = is_clear & (cells.owners >= 0)
    pivot = cells.points[random.choice(np.flatnonzero(is_thing)), :2]
    half = PLAN_SIDE * PLAN_VOXEL / 2
    middle = np.clip(
        cells.points[is_thing, :2].mean(axis=0), pivot - 0.8 * half, pivot + 0.8 * half
    )
    corner = middle - half + random.uniform(-0.1, 0.1, 2) * half
    grid = plan_grid(
        cells.points, lambda each: sight.seen_empty((each + shift) @ turn.T), corner, PLAN_SIDE
    )
    places = in_plan(cells.points, corner)
    is_within = (np.abs(places[:, :2] - PLAN_SIDE / 2) < PLAN_SIDE / 2 - 0.1).all(axis=1)
    is_thing &= is_within
    middles, weights = np.zeros(places.shape), np.zeros(len(places))
    for owner in np.unique(cells.owners[is_thing]):
        is_own = is_thing & (cells.owners == owner)
        middles[is_own], weights[is_own] = places[is_own].mean(axis=0), is_own.sum() ** -0.5
    # Linings that stand clear of the walls are the hardest to tell from things.
    others = is_within * (cells.owners < 0) * (0.05 + is_clear) + 1e-9 * is_within
    counts = (weights, PLAN_CELLS), (others, PLAN_CELLS // 2)
    chosen = np.concatenate([random.choice(len(places), n, p=p / p.sum()) for p, n in counts])
    _, normals, owners = rows_of(cells, chosen)
    kept = [each.astype(np.float32) for each in (places[chosen], normals, middles[chosen])]
    return PlanExample(np.packbits(grid), kept[0], kept[1], owners.astype(np.int16), kept[2])


def _as_parted(seen: SeenRoom, number: int, random: Generator) -> Booleans:
    """A thing's cells, which may have lost some to a neighbour, or gained some."""
    cells, is_clear = seen.sight.cells, seen.is_clear
    is_own = is_clear & (cells.owners == number)
    if is_own.any() and random.random() < 0.2:
        squares = np.square(cells.points - random.choice(cells.points[is_own])).sum(axis=1)
        if random.random() < 0.5:
            return is_own & (squares > np.quantile(squares[is_own], random.uniform(0, 0.3)))
        return is_own | is_clear & (squares < random.uniform(0.05, 0.3) ** 2)
    return is_own


def _seen_box(points: Floats, thing: Thing, random: Generator) -> Cuboid:
    error = random.normal(0, random.choice([0.01, 0.03, 0.15], p=(0.55, 0.35, 0.1)))
    return Cuboid.along_axes(Rotation.from_euler("z", error).as_matrix() @ thing.box.axes, points)


def _walls(room: FurnishedRoom, is_found: Booleans, box: Cuboid) -> Floats:
    """(4,) how far the first wall is from a box's centre through each of its sides."""
    ways = np.array([-box.axes[0], box.axes[0], -box.axes[1], box.axes[1]])[:, :2] + 1e-9
    runs = (room.size[:2] * (ways > 0) - box.centre[:2]) / ways
    axes = runs.argmin(axis=1)
    found = np.where(is_found[2 * axes + (ways[np.arange(4), axes] > 0)], runs.min(axis=1), np.inf)
    for recess in room.recesses:
        ends = np.sort([(each - box.centre)[:2] / ways for each in recess[1:]], axis=0)
        enters, leaves = ends[0].max(axis=1), ends[1].min(axis=1)
        found = np.where((enters > 0) & (enters < leaves), np.minimum(enters, found), found)
    return found


def _rough_frame(thing: Thing, kind: int, random: Generator) -> Floats:
    """A thing's `shape_frame`, about as far off as its box will be."""
    frame = shape_frame(thing.box, BACK, kind, 1.0)
    frame[:3, :3] *= np.abs(thing.box.axes @ frame[:3, :3]).T @ thing.sides
    error = random.uniform(0, 0.03)
    turn = Rotation.from_euler("z", random.normal(0, 2 * error)).as_matrix()
    return frame @ from_parts(
        turn * np.exp(random.normal(0, error, 3)), random.normal(0, error / 2, 3)
    )
