"""Poses in which a model rests on a table or a bin's floor.

A thing has few stable poses, and three freedoms in each. That finds a flat part, whose pairs of
points say nothing, and a small one that a depth camera shows as a lump.
"""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import inner, kernel
from geoscale._threads import spread
from geoscale._types import Floats
from geoscale.alignment.frames.drawing import hull_of
from geoscale.alignment.frames.image import Image, is_inside, projected
from geoscale.alignment.frames.supports import Support
from geoscale.alignment.models.whole import Whole
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.frames import OBLIQUE, tangent_frames
from geoscale.surface.vectors import add, add_times, dot, row, sub, times

#: The most stable poses that are tried.
_MOST_STABLE = 8
#: Their downward directions differ by 35° or more, this cosine.
_APART = 0.82
#: A pose is the likelier the more of the hull faces within 20° of its way, this cosine.
_BASIN = 0.94
#: The model's points that may lie under a point of the frame.
_ANCHORS = 160
#: The first so many of them are also what a pose is scored on.
_PROBES = 64
#: Heights match within this share of the model's width.
_TOLERANCE = 0.045
#: Normals match if their upward parts differ by less than this.
_TILT = 0.3
#: A normal with an upward part beyond this does not tell how the model is turned.
_LEVEL = 0.85
#: So many turns are tried then.
_TURNS = 20
#: A pose is given up once its score has fallen to this.
_HOPELESS = -4.0


class Stances(NamedTuple):
    """A model in its stable poses, with z up and the floor at z = 0."""

    poses: Floats  #: (k, 4, 4), from the model's own frame
    points: Floats  #: (k, n, 3)
    normals: Floats  #: (k, n, 3)


def stable_downs(model: Whole) -> Floats:
    """(k, 3) the directions that may point down: those of the hull's faces under its centre."""

    def make() -> Floats:
        hull = hull_of(model)
        normals, corners = hull.equations[:, :3], hull.points[hull.simplices] - model.centre
        turns = np.vecdot(np.cross(corners, np.roll(corners, 1, axis=1)), normals[:, None])
        slack = 1e-9 * model.width**2
        stable = normals[(turns > -slack).all(axis=1) | (turns < slack).all(axis=1)]
        basins = (stable @ normals.T > _BASIN) @ np.abs(turns.sum(axis=1))
        return stable[np.argsort(-basins, kind="stable")]

    return model.features.cached(("stable downs",), make)


def _stances(model: Whole) -> Stances:
    def make() -> Stances:
        left, downs = stable_downs(model), list[Floats]()
        while len(left) and len(downs) < _MOST_STABLE:
            downs.append(left[0])
            left = left[left @ left[0] < _APART]
        poses = np.tile(np.eye(4), (len(downs), 1, 1))
        poses[:, :3, :3] = tangent_frames(-np.reshape(downs, (-1, 3)), np.array(OBLIQUE))
        poses[:, 2, 3] = -(hull_of(model).points @ poses[:, 2, :3].T).min(axis=0)
        order = np.random.default_rng(0).permutation(_ANCHORS)
        points, normals, _ = (each[order] for each in model.features.sample_points(7, _ANCHORS))
        turns = poses[:, :3, :3].mT
        return Stances(poses, points @ turns + poses[:, None, :3, 3], normals @ turns)

    return model.features.cached(("stances",), make)


def resting_poses(model: Whole, image: Image, support: Support, seeds: SamplePoints) -> Floats:
    """Camera-from-model poses: for each seed and stable pose, the best that lies on the seed."""
    stances = _stances(model)
    axes = tangent_frames(support.normal[None], np.array(OBLIQUE))[0]
    points, normals = (seeds.points - support.point) @ axes.T, seeds.normals @ axes.T
    found = np.zeros((len(points), len(stances.poses), 4))
    tolerance = max(_TOLERANCE * model.width, support.thickness)
    arguments = points, normals, stances, image, axes, support.point, tolerance
    spread(_fill_best, len(points), found, *arguments, grain=20)
    seed, stance = np.nonzero(found[..., 0] > _PROBES / 10)
    order = np.argsort(-found[seed, stance, 0], kind="stable")
    _, angles, x, y = found[seed[order], stance[order]].T
    moves, placing = np.tile(np.eye(4), (len(x), 1, 1)), np.eye(4)
    moves[:, 0, 0] = moves[:, 1, 1] = np.cos(angles)
    moves[:, 1, 0], moves[:, 0, 1] = np.sin(angles), -np.sin(angles)
    moves[:, 0, 3], moves[:, 1, 3] = x, y
    placing[:3, :3], placing[:3, 3] = axes.T, support.point
    return placing @ moves @ stances.poses[stance[order]]


@kernel
def _fill_best(
    start: int,
    stop: int,
    found: Floats,
    points: Floats,
    normals: Floats,
    stances: Stances,
    image: Image,
    axes: Floats,
    origin: Floats,
    tolerance: float,
) -> None:
    """Each of `found` is a score, a turn about z and a shift in x and y."""
    for seed in range(start, stop):
        point, normal = row(points, seed), row(normals, seed)
        turns = _TURNS if normal[2] > _LEVEL else 1
        for stance in range(len(stances.poses)):
            ours, facing = stances.points[stance], stances.normals[stance]
            for anchor in range(len(ours)):
                if (
                    abs(ours[anchor, 2] - point[2]) > tolerance
                    or abs(facing[anchor, 2] - normal[2]) > _TILT
                ):
                    continue
                first = np.arctan2(normal[1], normal[0]) - np.arctan2(
                    facing[anchor, 1], facing[anchor, 0]
                )
                for turn in range(turns):
                    angle = first + 2 * np.pi * (turn + 0.618 * anchor * (turns > 1)) / turns
                    cosine, sine = np.cos(angle), np.sin(angle)
                    x = point[0] - cosine * ours[anchor, 0] + sine * ours[anchor, 1]
                    y = point[1] - sine * ours[anchor, 0] - cosine * ours[anchor, 1]
                    score = _probed(
                        ours, facing, image, axes, origin, cosine, sine, x, y, tolerance
                    )
                    if score > found[seed, stance, 0]:
                        for place, value in enumerate((score, angle, x, y)):
                            found[seed, stance, place] = value


@inner
def _probed(
    points: Floats,
    normals: Floats,
    image: Image,
    axes: Floats,
    origin: Floats,
    cosine: float,
    sine: float,
    x: float,
    y: float,
    tolerance: float,
) -> float:
    """The probes that the frame shows, less twice those that it sees through."""
    east, north, up = row(axes, 0), row(axes, 1), row(axes, 2)
    first = add_times(times(east, cosine), north, sine)
    second = sub(times(north, cosine), times(east, sine))
    start = add((origin[0], origin[1], origin[2]), add_times(times(east, x), north, y))
    score = 0.0
    for probe in range(_PROBES):
        a, b, c = row(points, probe)
        point = add_times(add_times(add_times(start, first, a), second, b), up, c)
        v, u = projected(image, point)
        if not is_inside(image, v, u):
            continue
        depth = image.depths[int(v + 0.5), int(u + 0.5)]
        a, b, c = row(normals, probe)
        if depth == 0 or dot(add_times(add_times(times(first, a), second, b), up, c), point) > 0:
            continue
        gap = abs(depth) - point[2]
        if gap > -1.5 * tolerance:
            score += 1.0 * (depth > 0) if gap < 1.5 * tolerance else -2.0
        if score < _HOPELESS:
            break
    return score
