"""The schedules of ICP, and the rough score that chooses which poses are worth a close fit."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.contacts import Contacts
from geoscale.alignment.icp import DAMPING, icp
from geoscale.alignment.pairing import IN_FRONT, ON_SURFACE, Pairing
from geoscale.alignment.poses import SAME, distinct
from geoscale.alignment.texture import photometry


class Schedule(NamedTuple):
    level: int  #: of the cells that are fitted, unless the pairing cannot resolve it
    points: int
    reaches: Floats  #: one for each step, as shares of the smaller surface's size
    damping: float = DAMPING


#: A proposed pose may be off by 15°, which is the first reach.
ROUGH = Schedule(6, 400, 1 / np.geomspace(12, 80, 7))
#: Of more poses than this, all get a first look, and only the best quarter a second.
_MANY = 100
_FIRST_LOOK = Schedule(6, 150, ROUGH.reaches[:-3])
_SECOND_LOOK = ROUGH._replace(reaches=ROUGH.reaches[2:])
#: The points of the close fit, and its reaches in cells.
_CLOSE_POINTS, _CLOSE_REACHES = 1500, np.geomspace(2.1, 0.65, 8)
#: A pose with less than this share of the best one's rough score is no rival to it.
_HOPELESS = 0.15


def fit(pairing: Pairing, poses: Floats, schedule: Schedule) -> Floats:
    """ICP on poses (n, 4, 4). No reach is less than a fine cell."""
    level = min(schedule.level, pairing.fine_level)
    points = pairing.small.informative_points(level, schedule.points)
    reaches = np.maximum(schedule.reaches * pairing.size, pairing.unit)
    index = pairing.large.index(pairing.large_level(level))
    texture = photometry(pairing, level, schedule.points)
    return icp(poses, points, index, reaches, pairing.scales, schedule.damping, texture)


def fit_closely(pairing: Pairing, poses: Floats, damping: float = DAMPING) -> Floats:
    """ICP on the fine cells, for poses that are within two cells already."""
    level = pairing.fine_level
    points = pairing.small.informative_points(level, _CLOSE_POINTS)
    index = pairing.large.index(pairing.large_level(level))
    reaches, texture = _CLOSE_REACHES * pairing.unit, photometry(pairing, level, _CLOSE_POINTS)
    return icp(poses, points, index, reaches, pairing.scales, damping, texture)


def shortlist(pairing: Pairing, poses: Floats, count: int) -> Floats:
    """Give every pose a short ICP, and return the best distinct ones."""
    schedule = ROUGH
    if len(poses) > _MANY:
        poses = fit(pairing, poses, _FIRST_LOOK)
        order = np.argsort(-rough_scores(pairing, poses, _FIRST_LOOK), kind="stable")
        poses, schedule = poses[order[: max(len(poses) // 4, _MANY // 2)]], _SECOND_LOOK
    poses = fit(pairing, poses, schedule)
    scores = rough_scores(pairing, poses, schedule)
    order = np.argsort(-scores, kind="stable")
    best = scores.max(initial=0.0)
    poses = poses[order[scores[order] >= _HOPELESS * best] if best > 0 else order]
    return poses[distinct(pairing.small, poses, SAME / 2, count)]


def rough_scores(pairing: Pairing, poses: Floats, schedule: Schedule) -> Floats:
    """About the share of the smaller surface that fits, less what conflicts, seen from both sides.

    A model is only laid on its scene, since the scene's other parts have nothing to say of it.
    """
    level = min(schedule.level, pairing.fine_level)
    ours = pairing.small.informative_points(level, schedule.points)
    scores = _agreement(pairing.forward(poses, ours, level), pairing.large.surface.sensor is None)
    if pairing.of_model:
        return scores
    count = pairing.large_count(schedule.points)
    theirs = pairing.large.informative_points(pairing.large_level(level), count)
    back = _agreement(pairing.backward(poses, theirs, level), pairing.small.surface.sensor is None)
    return scores + back * pairing.area_ratio


def _agreement(found: Contacts, is_inferred: bool) -> Floats:
    """The share that agrees, less ½ of that which nearly does and 3 times that in free space.

    The free space of an inferred viewpoint counts a third as much.
    """
    on = np.abs(found.heights) < ON_SURFACE
    agreeing = np.exp(-0.5 * (found.heights / 0.53) ** 2 - 25.0 * (1.0 - found.cosines))
    hovering = np.isfinite(found.heights) & ~on
    violating = found.clearances > IN_FRONT
    against = 0.5 * hovering.mean(axis=1) + (1.0 if is_inferred else 3.0) * violating.mean(axis=1)
    return agreeing.mean(axis=1, dtype=float) - against
