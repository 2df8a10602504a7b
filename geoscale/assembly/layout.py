"""How the scans of a group lie against each other under its poses."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE, seen_space
from geoscale.features.described import Features
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.transforms import apply, inverted, normalised, scale_of

#: Each scan's transform into the frame of its group.
Poses = dict[int, Floats]

#: The level of the cells that stand for a scan.
_LEVEL = 6
#: The number of those cells.
_POINTS = 150
#: Scans touch within this share of their size. It is generous, since chained poses drift.
_TOUCHING = 1 / 25
#: A point violates free space if it is this share of the size in front of what a sensor saw.
_IN_FRONT = 1 / 15
#: Points enclose an object only if their normals cancel to this share. A hemisphere's do to 0.5.
_ALL_ROUND = 0.4
#: Their normals must also point away from their centre by this share. A room's is below 0.
_OUTWARD = 0.2
#: A few scans of one side of an object point away from their centre by at least this share.
BULGING = 0.1


class SharedAreas(NamedTuple):
    """For each of some scans, the shares of its area that meet each of some others."""

    touching: Floats
    violating: Floats  #: lying where the other's sensor saw empty space


def shared_areas(features: list[Features], ours: Poses, theirs: Poses) -> SharedAreas:
    placed = [_placed(features[index], pose) for index, pose in ours.items()]
    points, normals = (np.array([each[part] for each in placed]) for part in (0, 1))
    is_near = separations(features, theirs, ours) < 1

    def against(place: tuple[int, int]) -> Floats:
        row, index = place
        other, near = features[index], is_near[row]
        # An inferred viewpoint is too rough for its free space to overrule a trusted link.
        free_space = NO_FREE_SPACE if other.surface.sensor is None else seen_space(other)
        reach = _TOUCHING * other.space.size
        numbers = np.arange(np.count_nonzero(near) * _POINTS)
        asked = SamplePoints(points[near].reshape(-1, 3), normals[near].reshape(-1, 3), numbers)
        found = contacts(inverted(theirs[index]), asked, other.index(_LEVEL), free_space, reach)
        marks = np.abs(found.heights) < reach, found.clearances > _IN_FRONT * other.space.size
        shares = np.zeros((2, len(ours)))
        shares[:, near] = np.reshape(marks, (2, -1, _POINTS)).mean(axis=2)
        return shares

    return SharedAreas(*np.stack(parallel_map(against, enumerate(theirs)), axis=2))


def _placed(scan: Features, pose: Floats) -> tuple[Floats, Floats]:
    sampled = scan.sample_points(_LEVEL, _POINTS)
    return apply(pose, sampled.points), normalised(sampled.normals @ pose[:3, :3].T)


def mean_normals(features: list[Features], poses: Poses) -> Floats:
    """(n, 3): about 0.7 long for one side of an object, and shorter for a panorama."""
    return np.array([_placed(features[i], pose)[1].mean(axis=0) for i, pose in poses.items()])


def separations(features: list[Features], ours: Poses, theirs: Poses) -> Floats:
    """The distances between scans' centres, over the sum of their radii: below 1 they may meet."""
    (our_centres, our_radii), (their_centres, their_radii) = (
        balls(features, poses) for poses in (ours, theirs)
    )
    return cdist(our_centres, their_centres) / np.add.outer(our_radii, their_radii)


def balls(features: list[Features], poses: Poses) -> tuple[Floats, Floats]:
    """The centres (n, 3) and the radii of balls that hold the scans."""
    own = np.array([features[i].cached(("ball",), partial(_ball, features[i])) for i in poses])
    stacked = np.array(list(poses.values()))
    centres = np.einsum("nij,nj->ni", stacked[:, :3, :3], own[:, :3]) + stacked[:, :3, 3]
    return centres, own[:, 3] * np.linalg.norm(stacked[:, 0, :3], axis=1)


def _ball(scan: Features) -> Floats:
    points = scan.sample_points(_LEVEL, _POINTS).points
    centre = points.mean(axis=0)
    return np.append(centre, np.linalg.norm(points - centre, axis=1).max())


def nearest(features: list[Features], poses: Poses, others: Poses, most: int) -> Poses:
    """The scans that may meet some others. Of too many, they range from nearest to farthest."""
    gaps = separations(features, poses, others).min(axis=1)
    order = np.argsort(gaps, kind="stable")[: max(np.count_nonzero(gaps < 1), 1)]
    # The nearest are taken most densely.
    ranks = np.arange(min(most, len(order)))
    ranks += (max(len(order) - most, 0) * (ranks / most) ** 3).astype(int)
    scans = list(poses)
    return {scans[place]: poses[scans[place]] for place in sorted(order[ranks])}


def outwardness(points: Floats, normals: Floats) -> float:
    arms = points - points.mean(axis=0)
    return float(np.einsum("ij,ij", arms, normals) / np.linalg.norm(arms, axis=1).sum())


def surround_object(points: Floats, normals: Floats) -> bool:
    """Whether even samples cover an object from all round, and not one side of it or a room."""
    is_all_round = np.linalg.norm(normals.mean(axis=0)) < _ALL_ROUND
    return bool(is_all_round and outwardness(points, normals) > _OUTWARD)


def _all_placed(features: list[Features], poses: Poses) -> tuple[Floats, Floats]:
    points, normals = zip(*(_placed(features[i], pose) for i, pose in poses.items()), strict=True)
    return np.vstack(points), np.vstack(normals)


def is_whole_object(features: list[Features], poses: Poses) -> bool:
    return len(poses) > 1 and surround_object(*_all_placed(features, poses))


def shows_object(features: list[Features], poses: Poses) -> bool:
    """Whether scans bulge as those of an object do, and those of a room or a site do not."""
    return outwardness(*_all_placed(features, poses)) > BULGING


def size_in_group(features: Features, pose: Floats) -> float:
    return features.space.size * scale_of(pose)
