"""What the fitted verdicts on a layout and on each of its walls are told. Lengths are in metres."""

import numpy as np
from scipy.special import expit

from geoscale._types import Floats
from geoscale.scene.gravity.frame import frame_of
from geoscale.scene.layouts.outline import CORNER, MOST_WALLS, OutlineSide
from geoscale.scene.layouts.shell import FIRST_WALL, NOTHING, RoomSearch
from geoscale.scene.layouts.sides import cells_of
from geoscale.scene.models import LayoutModels

#: A layout is trusted from this chance that it is right.
TRUSTED = 0.5
#: In m²: a plan may leave out planes with less wall than this, for want of room.
_SLIGHT = 8 * CORNER


def wall_confidences(search: RoomSearch, models: LayoutModels) -> Floats:
    """For each wall, the chance that it is one. That is 0 if nothing is seen on it."""
    measured = (wall_measurements(side, search) for side, _ in search.shell.walls)
    return np.array([expit(models.wall.on(each)) if each else 0.0 for each in measured])


def wall_measurements(side: OutlineSide, search: RoomSearch) -> dict[str, float]:
    room, levels, line = search.shell.scanned, search.shell.levels, side.line
    held, votes = cells_of(side, room), line.votes[side.spans(line.places)]
    if held.sum() < 3:
        return {}
    points, areas = room.cells.points[held], room.cells.areas[held]
    top = np.minimum(levels.ceiling_over(points), levels.top)
    return {
        "chance": np.average(search.walls.chances[held], weights=areas),
        "support": np.log(votes.clip(0).sum() + 0.02),
        "against": np.log(-votes.clip(max=0).sum() + 0.05),
        "area": np.log(areas.sum() + 0.02),
        "length": np.log(np.ptp(points[:, :2] @ line.along) + 0.05),
        "headroom": np.tanh(2 * (top - points[:, 2]).min()),
        "scatter": np.log(np.abs(line.heights(points)).mean() / room.thickness + 0.2),
        "skew": min(line.skew, 0.2),
        "has_ceiling": levels.ceiling is not None,
    }


def layout_measurements(search: RoomSearch) -> dict[str, float]:
    shell, indoors = search.shell, search.walls.indoors
    room, levels, cells = shell.scanned, shell.levels, shell.scanned.cells
    labels, weights = shell.labels(cells), cells.weights / cells.weights.sum()
    is_on, sides = labels != NOTHING, [side for side, _ in shell.walls]
    by_shape = np.maximum(search.levels.chances, search.walls.chances)
    surface = room.chance_of("floor", "wall", "ceiling") if room.chances else by_shape
    other = room.chance_of("bed", "chair", "sofa", "table") if room.chances else (1 - by_shape) / 3
    # Each cell counts as the pixels that it covers.
    rays = cells.points - cells.eyes
    views = cells.areas * np.abs(np.vecdot(rays, cells.normals)) / np.vecdot(rays, rays) ** 1.5
    views /= views.sum() + 1e-300
    agreement = views @ (surface * is_on) / (views @ (surface + other * is_on) + 1e-9)
    is_outside = ~is_on & ~shell.holds(cells.points + room.thickness * cells.normals)
    votes = np.concatenate([side.line.votes[side.spans(side.line.places)] for side in sides])
    support, length = votes.clip(0).sum() + 0.05, sum(side.length for side in sides)
    eye = np.median(room.sensors[:, 2]) - levels.bottom if len(room.sensors) else 1.4
    return {
        "agreement": agreement,
        "agreement_by_photograph": (agreement - 0.7) * bool(room.chances),
        "on_layout": np.log(weights @ is_on + 0.02),
        "on_walls": np.log(views @ (labels >= FIRST_WALL) + 0.02),
        "doubt": weights @ (by_shape * (1 - by_shape)) / (weights @ by_shape + 0.01),
        "outside": np.log(weights @ (is_outside * indoors) + 0.005),
        "glimpsed": np.log(weights @ (1 - indoors) + 0.02),
        "support": np.log(support),
        "walls_left_out": np.log(sum(each.support for each in search.walls.lines) / support + 0.05),
        "against": np.log(-votes.clip(max=0).sum() / support + 0.02),
        "walled": np.log(support / (length + 0.1)),
        "unseen_walls": np.mean([side.support < CORNER / 2 for side in sides]),
        "skew": sum(side.length * min(side.line.skew, 0.2) for side in sides) / (length + 0.1),
        "axes": room.axes.faced.sum(),
        "floor_odds": np.clip(search.levels.floor_odds, -6, 6),
        "height": np.log(np.clip(levels.top - levels.bottom, 0.5, 8)),
        "sensor_height": np.log(np.clip(eye, 0.1, 4)),
        "thickness": np.log(room.thickness),
        "has_sensor": len(room.sensors) > 0,
        "has_photograph": bool(room.chances),
    }


def layout_confidence(search: RoomSearch, models: LayoutModels) -> float:
    """The chance that it is right. That is 0 if it has no wall, or more than a plan can take."""
    if not search.shell.walls or _has_too_many_walls(search):
        return 0.0
    return float(expit(models.layout.on(layout_measurements(search))))


def why_refused(search: RoomSearch) -> str:
    room = search.shell.scanned
    if not room.axes.faced.any():
        return frame_of(room.axes).reason or ""
    if not search.shell.walls:
        return "it shows no wall: its upright planes look like furniture"
    if _has_too_many_walls(search):
        return f"its walls lie in more than {MOST_WALLS} planes; take a few rooms at a time"
    advice = "take in more of them" + ", or give its photograph" * (
        len(room.sensors) == 1 and not room.chances
    )
    return f"its floor, ceiling and walls do not make a room that can be trusted; {advice}"


def _has_too_many_walls(search: RoomSearch) -> bool:
    return any(line.support > _SLIGHT for line in search.walls.lines[MOST_WALLS:])
