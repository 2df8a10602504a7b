"""The floor and the ceiling: planes that face up or down, judged by a fitted network.

The search is in a scanned room's upright axes, in metres.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats
from geoscale.alignment.verdict.verifier import Network
from geoscale.scene.layouts.scanned import ScannedRoom, weighted_quantile
from geoscale.scene.models import class_log_odds

#: A ceiling slopes by at most 60°, and so do the cells of any of these planes (this cosine).
_STEEPEST = 0.5
#: A plane is level if it slopes by less than this, which is how well a depth camera shows it.
_LEVEL = np.tan(np.radians(5))
#: The fewest cells of a plane.
_FEWEST = 12
#: A cell is over or under a plane's own if it is within this distance of one, from above.
_OVER = 0.3
#: The most cells that are tried for that.
_TRIED = 1500
#: The share of a ceiling's cells that may lie over another of its planes, as the next room's do.
_STRAY = 0.1


class RoomLevels(NamedTuple):
    floor: float | None  #: its z, if it is seen
    ceiling: float | None  #: the z of its highest part, if it is seen
    bottom: float  #: the floor, or else the lowest point
    top: float
    metre: float  #: in the scan's unit
    roof: Floats = np.zeros((0, 3))  #: the ceiling is the lowest of these planes z = a x + b y + c

    def ceiling_over(self, points: Floats) -> Floats:
        """Its z over each of some points (..., 2 or 3); ∞ if none is seen."""
        return (points[..., :2] @ self.roof[:, :2].T + self.roof[:, 2]).min(-1, initial=np.inf)

    def scaled(self, factor: float) -> "RoomLevels":
        floor, ceiling = (None if each is None else factor * each for each in self[:2])
        bottom, top, metre = (factor * each for each in (self.bottom, self.top, self.metre))
        return RoomLevels(floor, ceiling, bottom, top, metre, self.roof * (1, 1, factor))


class LevelPlane(NamedTuple):
    """A plane that may be the floor, or part of the ceiling."""

    facing: int  #: 1 for up, and −1 for down
    slopes: Floats  #: (3,) z = a x + b y + c
    held: Booleans  #: its cells
    measurements: dict[str, float]


class JudgedLevels(NamedTuple):
    levels: RoomLevels
    floor_odds: float  #: the log-odds of the likeliest floor, whether it was taken or not
    chances: Floats  #: (n,) that each cell is floor or ceiling


def find_levels(room: ScannedRoom, network: Network) -> JudgedLevels:
    """The floor is the largest plane that is likely to be one, and so is a level ceiling."""
    cells, chances = room.cells, np.zeros(len(room.cells.areas))
    floors, ceilings, floor_odds = list[LevelPlane](), list[LevelPlane](), -np.inf
    for plane in sorted(level_planes(room), key=lambda each: -cells.weights[each.held].sum()):
        odds = network.on(plane.measurements)
        if room.chances:
            seen = room.chance_of("floor" if plane.facing > 0 else "ceiling")[plane.held].mean()
            odds += float(class_log_odds(seen, 1 - seen))
        floor_odds = max(floor_odds, odds) if plane.facing > 0 else floor_odds
        chances[plane.held] = np.maximum(chances[plane.held], 1 / (1 + np.exp(-odds)))
        if odds > 0:
            (floors if plane.facing > 0 else ceilings).append(plane)
    ceilings = _of_one_roof(ceilings, room)
    lowest, highest = room.height_range
    floor = float(floors[0].slopes[2]) if floors else None
    roof = np.reshape([each.slopes for each in ceilings], (-1, 3))
    levels = RoomLevels(floor, None, lowest if floor is None else floor, highest, 1.0, roof)
    if ceilings:
        under = cells.points[np.any([each.held for each in ceilings], axis=0)]
        top = float(levels.ceiling_over(under).max())
        levels = levels._replace(ceiling=top, top=top)
    return JudgedLevels(levels, floor_odds, chances)


def _of_one_roof(planes: list[LevelPlane], room: ScannedRoom) -> list[LevelPlane]:
    """A ceiling is the lowest of its planes, so none of them may pass under a larger one."""
    kept = list[LevelPlane]()
    for plane in planes:
        over = room.cells.points @ (*-plane.slopes[:2], 1) - plane.slopes[2]
        is_hidden = over > 2 * room.margins((0, 0, 1))
        is_copy = not plane.slopes[:2].any() and any(not each.slopes[:2].any() for each in kept)
        if not is_copy and all(is_hidden[each.held].mean() < _STRAY for each in kept):
            kept.append(plane)
    return kept


def level_planes(room: ScannedRoom) -> list[LevelPlane]:
    cells, planes = room.cells, []
    for facing in (1, -1):
        free = facing * cells.normals[:, 2] > _STEEPEST
        for point, normal in room.planes(free):
            is_near = np.abs((cells.points - point) @ normal) < room.margins(normal)
            held = free & is_near & (cells.normals @ normal > np.sqrt(0.5))
            slopes = -normal[:2] / normal[2]
            tilt = float(np.hypot(*slopes))
            if held.sum() < _FEWEST or (facing > 0 and tilt > 2 * _LEVEL):
                continue
            # A slope must be worth more than the sensor's error, and than that of up.
            rise = np.std(cells.points[held, :2] @ slopes)
            if facing > 0 or rise < room.thickness or (tilt < _LEVEL and rise < 6 * room.error):
                slopes = np.zeros(2)
            heights = cells.points[:, 2] - cells.points[:, :2] @ slopes
            offset = weighted_quantile(heights[held], cells.weights[held], 0.5)
            before = facing * (heights - offset) / np.hypot(1, np.hypot(*slopes))
            measurements = _measurements(room, facing, held, before, normal)
            measurements["tilt"] = np.log(tilt + 0.03)
            planes.append(LevelPlane(facing, np.append(slopes, offset), held, measurements))
    return planes


def _measurements(
    room: ScannedRoom, facing: int, held: Booleans, before: Floats, normal: Floats
) -> dict[str, float]:
    """`before` is how far each cell is in front of the plane."""
    cells, weights = room.cells, room.cells.weights
    points, total = cells.points[held], weights.sum()
    is_behind = before < -room.margins(normal) - room.thickness
    behind = np.flatnonzero(is_behind)
    behind = behind[:: 1 + len(behind) // _TRIED]
    gaps = KDTree(points[:, :2]).query(cells.points[behind, :2], distance_upper_bound=_OVER)[0]
    share_behind = weights[is_behind].sum() / total
    is_alike = cells.normals @ normal > 0.9
    is_wall = np.abs(cells.normals[:, 2]) < 0.3
    z, (lowest, highest) = float(np.median(points[:, 2])), room.height_range
    eye = np.median(room.sensors[:, 2]) if len(room.sensors) else np.nan
    spreads = np.sqrt(np.linalg.eigvalsh(np.cov(points[:, :2].T)).clip(0))
    return {
        "facing": facing,
        "area": np.log(cells.areas[held].sum() + 0.02),
        "share": np.log(weights[held].sum() / total + 0.001),
        "share_of_alike": weights[held].sum() / (weights[is_alike | held].sum()),
        "breadth": np.log(spreads[0] + 0.02),
        "length": np.log(spreads[1] + 0.02),
        "inner": room.surrounded(held)[held].mean(),
        "nearness": cells.nearness[held].mean(),
        "behind": np.log(share_behind + 0.001),
        "just_behind": np.log(share_behind * np.sum(gaps < np.inf) / (len(gaps) + 1) + 0.001),
        "alike_behind": np.log(weights[is_behind & is_alike].sum() / total + 0.001),
        "walls_behind": np.log(weights[is_behind & is_wall].sum() / total + 0.001),
        "from_own_end": np.tanh(2 * (z - lowest if facing > 0 else highest - z)),
        "from_other_end": min(highest - z if facing > 0 else z - lowest, 3.0),
        "from_sensor": np.nan_to_num(np.clip(facing * (eye - z), 0, 2) - 1.2),
        "has_sensor": len(room.sensors) > 0,
        "edge_on": np.log(np.abs(cells.rays[held] @ normal).mean() + 0.02),
    }
