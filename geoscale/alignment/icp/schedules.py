"""The schedules of ICP, and the rough score that chooses which poses are worth a close fit."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel
from geoscale._tables import middle
from geoscale._threads import parallel_map, together
from geoscale._types import Floats, Integers
from geoscale.alignment.contacts import Contacts
from geoscale.alignment.evidence.texture import photometry
from geoscale.alignment.icp.step import DAMPING, icp
from geoscale.alignment.pairing import IN_FRONT, ON_SURFACE, Pairing
from geoscale.alignment.poses import SAME, different, without_repeats
from geoscale.features.described import Features
from geoscale.surface.vectors import decay


class Schedule(NamedTuple):
    level: int  #: of the cells that are fitted, unless the pairing cannot resolve it
    points: int
    reaches: Floats  #: one for each step, as shares of the smaller surface's size
    damping: float = DAMPING
    power: int = 1  #: of the rarity by which the points of a rough score are spread


#: A proposed pose may be off by 15°, which is the first reach.
ROUGH = Schedule(6, 400, 1 / np.geomspace(12, 80, 7))
#: Of more poses than this, all get a first look, and only the best quarter a second.
_MANY = 100
_FIRST_LOOK = Schedule(6, 150, ROUGH.reaches[:-3])
_SECOND_LOOK = ROUGH._replace(reaches=ROUGH.reaches[2:])
#: Fewer poses are fitted in these two parts.
_START = _FIRST_LOOK._replace(reaches=ROUGH.reaches[:3])
_END = ROUGH._replace(reaches=ROUGH.reaches[3:])
#: Poses that a first fit brings this close, as a share of the size, would end in the same place.
_MERGED = SAME / 10
#: The points of the close fit.
_CLOSE_POINTS = 1500
#: Its reaches, in cells.
_CLOSE_REACHES = np.geomspace(2.1, 0.65, 8)
#: On a model the reach is so many times the median gap, since a scan's smooth error may be wider
#: than a cell.
_PER_MEDIAN = 6.0
#: It is set anew at most so many times...
_MODEL_ROUNDS = 4
#: ...or until it shrinks to no less than this share.
_SETTLED = 0.8
#: A pose with less than this share of the best one's rough score is no rival to it.
_HOPELESS = 0.15
#: With this power of their rarity, the points of a floor count for next to nothing.
_DETAIL = 3
#: Points agree by a Gaussian of their gap, which is this many cells wide.
_GAP = 0.53
#: Normals agree by exp(κ (cos − 1)). This κ is for 11°.
_SHARPNESS = 25.0
#: This one is for 20°, where a camera has rounded a model.
_SHARPNESS_ON_MODELS = 8.0


def prepare(pairing: Pairing) -> None:
    """Work out what any fit and its verdict will need, with a thread for each surface."""
    rough, fine = min(ROUGH.level, pairing.fine_level), pairing.fine_level

    def of_one(scan: Features, own_rough: int, own_fine: int) -> None:
        scan.index(own_fine)
        scan.index(own_rough)
        scan.rarity(own_rough)
        scan.planes(own_fine)
        if scan is pairing.small:
            scan.informative_points(own_fine, _CLOSE_POINTS)

    together(
        partial(of_one, pairing.small, rough, fine),
        partial(of_one, pairing.large, pairing.large_level(rough), pairing.large_level(fine)),
    )


def fit(pairing: Pairing, poses: Floats, schedule: Schedule) -> Floats:
    """ICP on poses (n, 4, 4). No reach is less than the pairing's leeway."""
    level = min(schedule.level, pairing.fine_level)
    points = pairing.small.informative_points(level, schedule.points)
    reaches = np.maximum(schedule.reaches * pairing.size, pairing.leeway)
    index = pairing.large.index(pairing.large_level(level))
    texture = photometry(pairing, level, schedule.points)
    return icp(poses, points, index, reaches, pairing.scales, schedule.damping, texture)


def fit_closely(pairing: Pairing, poses: Floats, damping: float = DAMPING) -> Floats:
    """ICP on the fine cells, for poses that are within two cells already."""
    level = pairing.fine_level
    points = pairing.small.informative_points(level, _CLOSE_POINTS)
    index = pairing.large.index(pairing.large_level(level))
    texture = photometry(pairing, level, _CLOSE_POINTS)

    def fitted(poses: Floats, reaches: Floats) -> Floats:
        return icp(poses, points, index, reaches, pairing.scales, damping, texture)

    def as_tightly_as_it_fits(pose: Floats) -> Floats:
        reach = _CLOSE_REACHES[0] * pairing.leeway
        for _ in range(_MODEL_ROUNDS):
            pose = fitted(pose[None], np.full(3, reach))[0]
            gaps = pairing.unit * np.abs(pairing.forward(pose, points, level).heights)
            typical = middle(np.append(gaps[gaps < reach], 0.0))
            before, reach = reach, max(_PER_MEDIAN * typical, _CLOSE_REACHES[-1] * pairing.unit)
            if reach > _SETTLED * before:
                break
        return pose

    if pairing.model is None:
        return fitted(poses, _CLOSE_REACHES * pairing.unit)
    return np.reshape(parallel_map(as_tightly_as_it_fits, poses), (-1, 4, 4))


def shortlist(pairing: Pairing, poses: Floats, count: int) -> Floats:
    """Give every pose a short ICP, and return the best distinct ones.

    Many poses are also ranked by their detail. Most lay one floor on the other, and the right one
    seldom shares the most of it.
    """
    powers = (1, _DETAIL) if len(poses) > _MANY else (1,)
    if len(poses) > _MANY:
        poses = fit(pairing, poses, _FIRST_LOOK)
        order = _best_first(pairing, poses, _FIRST_LOOK, powers, -np.inf)
        poses, schedule = poses[order[: max(len(poses) // 4, _MANY // 2)]], _SECOND_LOOK
    else:
        poses, schedule = fit(pairing, poses, _START), _END
    poses = fit(pairing, without_repeats(pairing.small, poses, _MERGED), schedule)
    poses = poses[_best_first(pairing, poses, schedule, powers, _HOPELESS)]
    return poses[different(pairing, poses, count)]


def _best_first(
    pairing: Pairing, poses: Floats, schedule: Schedule, powers: tuple[int, ...], least: float
) -> Integers:
    """By each pose's best rank. Those with less than a share of every best score are left out."""
    scores = np.array([rough_scores(pairing, poses, schedule._replace(power=k)) for k in powers])
    ranks = np.argsort(np.argsort(-scores, kind="stable"), kind="stable")
    order, best = np.lexsort((ranks[0], ranks.min(axis=0))), scores.max(axis=1, initial=0.0)
    if not best.all():
        return order
    return order[(scores >= least * best[:, None]).any(axis=0)[order]]


def rough_scores(pairing: Pairing, poses: Floats, schedule: Schedule) -> Floats:
    """About the share of the smaller surface that fits, less what conflicts, seen from both sides.

    A model is only laid on its scene, since the scene's other parts have nothing to say of it.
    """
    level = min(schedule.level, pairing.fine_level)

    def forward() -> Floats:
        ours = pairing.small.informative_points(level, schedule.points, schedule.power)
        return agreement(pairing, pairing.forward(poses, ours, level), pairing.large)

    def backward() -> Floats:
        count = pairing.large_count(schedule.points)
        theirs = pairing.large.informative_points(pairing.large_level(level), count, schedule.power)
        found = pairing.backward(poses, theirs, level)
        return pairing.area_ratio * agreement(pairing, found, pairing.small)

    return forward() if pairing.of_model else np.add(*together(backward, forward))


def agreement(pairing: Pairing, found: Contacts, touched: Features) -> Floats:
    """The share that agrees, less ½ of that which nearly does and 3 times that in free space.

    The free space of an inferred viewpoint counts a third as much.
    """
    sharpness = _SHARPNESS if pairing.model is None else _SHARPNESS_ON_MODELS
    penalty, scores = 1.0 if touched.surface.sensor is None else 3.0, np.empty(len(found.heights))
    _fill_agreements(found, pairing.unit / pairing.leeway, sharpness, penalty, scores)
    return scores


@kernel
def _fill_agreements(
    found: Contacts, per_leeway: float, sharpness: float, penalty: float, scores: Floats
) -> None:
    count = found.heights.shape[1]
    for number in range(len(scores)):
        total = 0.0
        for each in range(count):
            gap = per_leeway * abs(found.heights[number, each])
            power = gap * gap * (-0.5 / _GAP**2) + sharpness * (found.cosines[number, each] - 1.0)
            total += decay(power) - 0.5 * ((gap >= ON_SURFACE) & (gap < np.inf))
            total -= penalty * (per_leeway * found.clearances[number, each] > IN_FRONT)
        scores[number] = total / count
