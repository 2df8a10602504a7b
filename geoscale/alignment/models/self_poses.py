"""The motions that lay a model on itself, wholly or for the most part."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.alignment.icp.step import DAMPING, icp
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.poses import SAME, distinct, screw
from geoscale.queries.nearest import all_points, even_points
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import apply

#: Poses are proposed on the cells of this level, about 4,000.
_LEVEL = 8
#: They start from so many of those cells.
_ANCHORS = 10
#: A cell may be an anchor's image if its place about the centre is alike within so many cells.
_ALIKE = 1.5
#: The most images of each anchor.
_IMAGES = 300
#: So many of the proposals are fitted.
_FITTED = 160
#: The points of that fit.
_POINTS = 500
#: Its reaches, in cells.
_REACHES = np.geomspace(3.0, 0.3, 8)
#: A near symmetry keeps this share of the surface within half a cell of it.
_MOSTLY = 0.6
#: A weak motion is followed for a whole turn in so many steps.
_STEPS = 72
#: The damping that keeps those steps apart.
_HOLDING = 0.1
#: The last fit is on so many of the samples themselves.
_CLOSE_POINTS = 1500
#: Its reaches, in cells.
_CLOSE_REACHES = np.geomspace(0.4, 0.05, 4)
#: Handedness is measured up to this share of the model's width...
_HANDED = 0.1
#: ...for so many of the best reflections.
_MIRRORS = 4


def near_symmetries(model: Whole) -> Floats:
    """(k, 4, 4) the other poses in which most of a model looks the same.

    Those of a part that was turned on a lathe are 5° apart.
    """

    def make() -> Floats:
        poses = np.concatenate([np.eye(4)[None], _turned(model), self_poses(model, mirrored=False)])
        return poses[distinct(model.features, poses, SAME / 8)[1:]]

    return model.features.cached(("near symmetries",), make)


def near_reflections(model: Whole) -> Floats:
    """(k, 4, 4) the poses in which most of its mirror image looks the same as the model."""
    return model.features.cached(("near reflections",), lambda: self_poses(model, mirrored=True))


def handedness(model: Whole) -> float:
    """How far its mirror image stands off it at the least, wherever that is furthest."""

    def make() -> float:
        points = model.features.original_points(_CLOSE_POINTS).points
        reach = _HANDED * model.width
        gaps = [
            model.distances(apply(each, points), reach)
            for each in near_reflections(model)[:_MIRRORS]
        ]
        return float(min((np.quantile(each, 0.998) for each in gaps), default=reach))

    return model.features.cached(("handedness",), make)


def self_poses(model: Whole, *, mirrored: bool) -> Floats:
    """Rigid motions, or those that mirror too, under which most of it coincides; the best first."""
    poses = _proposed(model, mirrored)
    poses = poses[np.argsort(-_kept(model, poses, 60, 1.5), kind="stable")]
    poses = _fitted(model, poses[distinct(model.features, poses, SAME / 2, _FITTED)], DAMPING)
    return fitted_closely(model, poses[distinct(model.features, poses, SAME / 4)], DAMPING)


def fitted_closely(model: Whole, poses: Floats, damping: float = DAMPING) -> Floats:
    level = _level(model)
    points, index = (
        model.features.original_points(_CLOSE_POINTS),
        model.features.original_index(level),
    )
    return icp(
        poses, points, index, _CLOSE_REACHES * model.space.cells(level).spacing, None, damping
    )


def _level(model: Whole) -> int:
    return min(_LEVEL, model.space.finest + 2)


def _proposed(model: Whole, mirrored: bool) -> Floats:
    """A symmetry keeps the centre, so the image of one oriented point settles it."""
    cells = model.space.cells(_level(model))
    points, normals, _ = all_points(cells.samples)
    arms = points - model.centre
    across = np.cross(normals, arms)
    places = np.column_stack([np.einsum("ij,ij->i", arms, normals), np.linalg.norm(across, axis=1)])
    frames = tangent_frames(normals, arms)
    # A cell that spans an edge has less area than the others, and an unsteady normal.
    weights = (places[:, 1] * cells.samples.areas) ** 2 + 1e-300
    rotations = [np.eye(3)[None] * (-1 if mirrored else 1)]
    for anchor in even_points(cells.samples, _ANCHORS, weights).indices:
        misfits = np.linalg.norm(places - places[anchor], axis=1)
        images = np.argsort(misfits, kind="stable")[:_IMAGES]
        images = images[misfits[images] < _ALIKE * cells.spacing]
        flip = np.diag([-1.0 if mirrored else 1.0, 1.0, 1.0])
        rotations.append(frames[images].mT @ flip @ frames[anchor])
    linear = np.concatenate(rotations)
    return about(model.centre, linear[np.abs(np.linalg.det(linear)) > 0.5])


def about(centre: Floats, linear: Floats) -> Floats:
    """(k, 4, 4) the transforms with some linear parts (k, 3, 3) that keep a point in its place."""
    poses = np.tile(np.eye(4), (len(linear), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = linear, centre - linear @ centre
    return poses


def _turned(model: Whole) -> Floats:
    """Steps of a whole turn about the axis of the model's weakest motion, if most of them fit."""
    shape = model.shape
    turn = shape.motions[0, :3]
    if np.linalg.norm(turn) < np.linalg.norm(shape.motions[0, 3:]):
        return np.empty((0, 4, 4))
    motion = shape.motions[0] / np.linalg.norm(turn)
    # A thread would draw the motion into a screw.
    motion[3:] -= motion[:3] * (motion[:3] @ motion[3:])
    angles = 2 * np.pi * np.arange(1, _STEPS) / _STEPS
    poses = screw(np.outer(angles * shape.lever, motion), shape.pivot, shape.lever)
    if np.median(_kept(model, poses, 60, 1.0)) < _MOSTLY:
        return np.empty((0, 4, 4))
    return fitted_closely(model, _fitted(model, poses, _HOLDING), _HOLDING)


def _fitted(model: Whole, poses: Floats, damping: float) -> Floats:
    """Those that keep most of the surface after ICP, the best first."""
    level = _level(model)
    points, index = model.features.sample_points(level, _POINTS), model.features.index(level)
    poses = icp(poses, points, index, _REACHES * index.spacing, None, damping)
    kept = _kept(model, poses, _POINTS, 0.5)
    order = np.argsort(-kept, kind="stable")
    return poses[order[kept[order] > _MOSTLY]]


def _kept(model: Whole, poses: Floats, count: int, cells: float) -> Floats:
    """For each pose, the share of `count` points that are within so many cells of the model."""
    level = _level(model)
    points, index = model.features.sample_points(level, count), model.features.index(level)
    heights = contacts(poses, points, index, NO_FREE_SPACE, np.inf).heights
    return np.mean(np.abs(heights) < cells * index.spacing, axis=1)
