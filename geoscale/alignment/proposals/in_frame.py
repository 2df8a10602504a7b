"""Poses of a model in a frame: thousands are voted for or laid on a support, and a few are kept."""

import numpy as np

from geoscale._compiled import kernel
from geoscale._tables import rows_of, some, sphere_points, sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.evidence.image.rough import rough_scores
from geoscale.alignment.frames.drawing import hull_of, is_drawable
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.frames.supports import points_at
from geoscale.alignment.frames.views import views_of
from geoscale.alignment.icp.projective import FIRST_LOOK, SECOND_LOOK, Viewed, fitted
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.proposals.point_pairs import poses_voted_by, voter_spacing
from geoscale.alignment.proposals.resting import resting_poses
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.transforms import normalised
from geoscale.surface.vectors import row, squared_distance

#: A voter is the mean of a cube whose side is this many times their spacing. A slanting surface
#: cuts more cubes than a level one.
_CUBE = 1.25
#: A cube gives a voter if it has this share of the pixels that a square of the spacing would...
_FILLED = 0.25
#: ...and if their normals have a mean of this length.
_COHERENT = 0.8
#: One voter in so many casts its votes.
_VOTERS_PER_REFERENCE = 3
#: At least so many do.
_FEWEST_REFERENCES = 150
#: Models are laid on the widest so many supports...
_SUPPORTS = 3
#: ...under one in so many of the voters over each...
_VOTERS_PER_SEED = 12
#: ...and under no more than so many.
_MOST_SEEDS = 150
#: The resting poses that are kept for each support.
_RESTING = 200
#: Of the poses of a first look, so many get a second.
_SECOND_LOOKS = 100
#: Those are chosen among the best so many.
_CONSIDERED = 800
#: Poses are of one place if their centres are within this share of the model's width.
_PLACE = 0.3
#: After a first look, poses whose hulls differ by less than this share of the width are repeats.
_ROUGHLY_ALIKE = 0.03
#: The same after a second look.
_ALIKE = 0.02
#: The most poses of one place that get a second look.
_LOOKED_AT_A_PLACE = 10
#: The most that are kept after it.
_KEPT_AT_A_PLACE = 4
#: Hulls are compared by how far they reach in these directions.
_DIRECTIONS = sphere_points(24)


def proposed_poses(model: Whole, frame: DepthFrame, references: int, taken: Booleans) -> Floats:
    """Camera-from-model poses, from at most so many voters. The `taken` pixels give none."""
    voters = _voters(model, frame)
    voters = rows_of(voters, ~taken.flat[voters.indices])
    if len(voters.points) < _VOTERS_PER_SEED:
        return np.empty((0, 4, 4))
    count = min(max(len(voters.points) // _VOTERS_PER_REFERENCE, _FEWEST_REFERENCES), references)
    found = [poses_voted_by(model, voters, count)]
    for support in frame.supports(model.width)[:_SUPPORTS]:
        heights = (voters.points - support.point) @ support.normal
        over = np.flatnonzero((heights > 0) & (heights < model.width))
        seeds = rows_of(voters, some(over, min(len(over) // _VOTERS_PER_SEED, _MOST_SEEDS)))
        found.append(resting_poses(model, frame.image(model.width), support, seeds)[:_RESTING])
    return np.concatenate(found)


def best_poses(model: Whole, frame: DepthFrame, poses: Floats) -> tuple[Floats, Floats]:
    """Fit rough poses, and return the best few of each place with their rough scores."""
    image, viewed = frame.image(model.width), Viewed.of(model, views_of(model))
    poses = fitted(viewed, image, poses, FIRST_LOOK)
    scores = rough_scores(viewed, image, poses, FIRST_LOOK, frame.error(1.0), with_photo=False)
    poses = poses[np.argsort(-scores, kind="stable")[:_CONSIDERED]]
    poses = poses[_spread_out(model, poses, _ROUGHLY_ALIKE, _LOOKED_AT_A_PLACE)]
    poses, scores = looked_at_again(model, frame, poses)
    kept = _spread_out(model, poses, _ALIKE, _KEPT_AT_A_PLACE)
    return poses[kept], scores[kept]


def looked_at_again(model: Whole, frame: DepthFrame, poses: Floats) -> tuple[Floats, Floats]:
    """Poses that are nearly fitted, after a second look and with their scores; the best first."""
    image, viewed = frame.image(model.width), Viewed.of(model, views_of(model))
    poses = fitted(viewed, image, poses, SECOND_LOOK)
    poses = poses[is_drawable(model, poses)]
    scores = rough_scores(viewed, image, poses, SECOND_LOOK, frame.error(1.0), with_photo=True)
    order = np.argsort(-scores, kind="stable")
    return poses[order], scores[order]


def _voters(model: Whole, frame: DepthFrame) -> SamplePoints:
    """Points off the background, about the `voter_spacing` apart, each with one of its pixels.

    Models whose spacings are within a third of an octave share them.
    """
    image, depth = frame.image(model.width), frame.typical_depth
    spacing = depth * 2 ** (round(3 * np.log2(voter_spacing(model) / depth)) / 3)

    def make() -> SamplePoints:
        step = max(int(spacing * frame.focal / depth / 3), 1)
        depths = image.depths[::step, ::step]
        is_resolved = (depths > 0) & (depths < _CUBE * spacing * frame.focal)
        rows, cols = (step * each for each in np.nonzero(is_resolved))
        points, pixels = points_at(image, rows, cols), rows * image.depths.shape[1] + cols
        if not len(points):
            return SamplePoints(points, points, pixels)
        cubes = np.floor(points / (_CUBE * spacing)).astype(np.int64) @ (1, 2**20, 2**40)
        _, firsts, labels, counts = np.unique(cubes, True, True, True)
        means = sums_by(labels, np.hstack([points, image.normals[rows, cols]])) / counts[:, None]
        kept = np.linalg.norm(means[:, 3:], axis=1) > _COHERENT
        kept &= counts > _FILLED * (spacing * frame.focal / means[:, 2] / step) ** 2
        return SamplePoints(means[kept, :3], normalised(means[kept, 3:]), pixels[firsts[kept]])

    return frame.cached(("voters", spacing, len(frame.supports(model.width))), make)


def _spread_out(model: Whole, poses: Floats, alike: float, per_place: int) -> Integers:
    """The first poses of each place, without those whose hull is where an earlier one's is.

    `poses.different` would keep a pose that differs only within the hull, but is far slower. Such
    a pose is tried later, as a rival of the one that is kept.
    """

    def extremes() -> Floats:
        corners = hull_of(model).points
        return corners[np.unique((corners @ sphere_points(48).T).argmax(axis=0))]

    corners = model.features.cached(("extreme corners",), extremes)
    turned = (_DIRECTIONS @ poses[:, :3, :3]).reshape(-1, 3)
    reaches = (corners @ turned.T).max(axis=0).reshape(-1, len(_DIRECTIONS))
    reaches += poses[:, :3, 3] @ _DIRECTIONS.T
    centres = poses[:, :3, :3] @ model.centre + poses[:, :3, 3]
    return _first_of_places(reaches / model.width, centres / model.width, alike, per_place)


@kernel
def _first_of_places(reaches: Floats, centres: Floats, alike: float, per_place: int) -> Integers:
    chosen, count = np.empty(_SECOND_LOOKS, np.int64), 0
    for each in range(len(reaches)):
        near = 0
        for other in chosen[:count]:
            if squared_distance(row(centres, each), row(centres, other)) < _PLACE**2:
                squares = 0.0
                for k in range(reaches.shape[1]):
                    squares += (reaches[each, k] - reaches[other, k]) ** 2
                near += per_place if squares < alike**2 * reaches.shape[1] else 1
        if near < per_place and count < len(chosen):
            chosen[count] = each
            count += 1
    return chosen[:count]
