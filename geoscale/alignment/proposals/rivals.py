"""Seeking out the rivals of a good pose.

A search that stops at its first good pose never meets the other poses of a shape that repeats.
"""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._threads import together
from geoscale._types import Floats
from geoscale.alignment.evidence.changes import explains_as_much
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import with_poses
from geoscale.alignment.icp.schedules import ROUGH, fit, fit_closely, rough_scores, shortlist
from geoscale.alignment.models.equal_poses import symmetries_by_equality
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import SAME, different, displacement, distinct, screw
from geoscale.alignment.proposals.descriptors import descriptor_level, match_cells
from geoscale.alignment.proposals.planes import dominant_axes, from_planes, with_translations
from geoscale.alignment.verdict.decision import Ranking
from geoscale.queries.nearest import nearest_samples
from geoscale.surface.transforms import inverted, scale_of

#: The most rivals that are verified.
_RIVALS = 10
#: Then this many of the poses that fit are composed with each other.
_COMPOSED = 4
#: That is done up to so many times over.
_CLOSURES = 3
#: So many of the weakest motions are followed.
_SLIDES = 2
#: Their step, as a share of the size.
_STEP = 0.035
#: They go for this many steps, or for half a turn, each way.
_STEPS = 32
#: A slid pose is worth fitting if this share of what touched under the best pose is still near.
_STILL_NEAR = 0.3
#: That is judged on so many points.
_SLID_POINTS = 80
#: Repeats are sought for this many keypoints of the overlap.
_KEYPOINTS = 12
#: The level of their descriptors.
_LEVEL = 3
#: The places that are kept for each.
_PLACES = 8
#: A match is a repeat if its squared score is this share of the median of the best matches'.
_ALIKE = 0.1
#: Planes suggest rivals if they hold this share of the overlap. Descriptors find those of the rest.
_PLANAR = 0.15
#: Turns are tried about this many dominant directions.
_AXES = 2
#: At unknown scale, a repeat is sought at these multiples of the best pose's scale.
_SIZES = 2 ** (np.r_[-6:0, 1:7] / 3)
#: The most near symmetries of a model that are verified.
_TURNED = 4
#: Poses with these log-odds fit well enough to be composed.
_PLAUSIBLE = 1.0


def with_rivals(ranking: Ranking[Evidence]) -> Ranking[Evidence]:
    """The ranking with the poses that the best one's overlap suggests."""
    best = ranking.best.evidence
    pairing = best.pairing
    is_planar = best.planar_share > _PLANAR
    sources = [partial(_slides_and_turns, best), partial(_repeats, best)]
    if is_planar:
        sources.append(partial(from_planes, pairing, rotations=12, most=40))
    poses = _unranked(ranking, best, np.concatenate(together(*sources)))
    if len(poses):
        # The best pose sets the rough score against which the others are hopeless.
        fitted = shortlist(pairing, np.concatenate([best.pose[None], poses]), _RIVALS + 1)
        ranking = with_poses(ranking, pairing, _unranked(ranking, best, fitted))
    if is_planar and len(turned := _turns_about_planes(best)):
        # ICP mends a turn that is a few degrees off, but lets one drift that only flat faces hold.
        turned = _unranked(ranking, best, np.concatenate([fit(pairing, turned, ROUGH), turned]))
        ranking = with_poses(ranking, pairing, turned[explains_as_much(best, turned)])
    for resized in pairing.resized(_SIZES * scale_of(best.transform)):
        ranking = with_poses(ranking, resized, _at_another_size(best, resized))
    known = 1
    for _ in range(_CLOSURES):
        fitting = [each.evidence for each in ranking.hypotheses if each.log_odds > _PLAUSIBLE]
        if len(fitting) <= known:
            break
        known, poses = len(fitting), _unranked(ranking, best, _compositions(best, fitting))
        poses = poses[np.argsort(-rough_scores(pairing, poses, ROUGH), kind="stable")]
        ranking = with_poses(ranking, pairing, poses[distinct(pairing.small, poses, SAME, _RIVALS)])
    return ranking


def _at_another_size(best: Evidence, resized: Pairing) -> Floats:
    """The same rotation at another scale, as for the next tier of a stepped pyramid."""
    linear = resized.converted(best.transform)[:3, :3]
    poses = with_translations(resized, linear[None] / scale_of(linear))
    return shortlist(resized, poses, 1) if len(poses) else poses


def _turns_about_planes(best: Evidence) -> Floats:
    """Quarter turns about the dominant directions, each where it overlaps most.

    Opposite views of a symmetric block share only its top, so no other normals vote for that turn.
    """
    axes = dominant_axes(best.pairing)[1][:_AXES]
    if not len(axes):
        return np.empty((0, 4, 4))
    turns = Rotation.from_rotvec(np.kron([[1], [2], [3]], axes) * np.pi / 2).as_matrix()
    return with_translations(best.pairing, turns @ best.pose[:3, :3] / scale_of(best.pose))


def turned_model_poses(best: Evidence) -> Floats:
    """A whole model's near symmetries that give another answer, fitted."""
    pairing = best.pairing
    motions = symmetries_by_equality(pairing.model)[1]
    if not len(motions):
        return motions
    poses = pairing.scan_from_model(pairing.scan_from_model(best.pose) @ motions)
    poses = fit(pairing, poses, ROUGH)
    poses = poses[np.argsort(-rough_scores(pairing, poses, ROUGH), kind="stable")]
    return fit_closely(pairing, poses[different(pairing, poses, _TURNED)])


def _unranked(ranking: Ranking[Evidence], best: Evidence, poses: Floats) -> Floats:
    """Those of some poses, in the best one's pairing, that the ranking does not have yet."""
    pairing = best.pairing
    known = pairing.converted(np.array([each.evidence.transform for each in ranking.hypotheses]))
    return poses[displacement(pairing.small, poses[:, None], known).min(axis=1) > SAME / 4]


def _compositions(best: Evidence, fitting: list[Evidence]) -> Floats:
    """Two poses that both fit differ by a near symmetry, which takes either to a third pose."""
    own = np.array(
        [each.pose for each in fitting if each.pairing == best.pairing][:_COMPOSED]
    ).reshape(-1, 4, 4)
    return (own[:, None, None] @ inverted(own)[:, None] @ own).reshape(-1, 4, 4)


def _slides_and_turns(best: Evidence) -> Floats:
    """Poses along the overlap's weakest motions, and quarter turns about its principal axes."""
    pairing, shape = best.pairing, best.shape
    steps = _STEP * pairing.size * np.r_[-_STEPS:0, 1 : _STEPS + 1]
    slides = np.concatenate([np.outer(steps, motion) for motion in shape.motions[:_SLIDES]])
    slides = slides[np.linalg.norm(slides[:, :3], axis=1) < 1.05 * np.pi * shape.lever]
    turns = np.zeros((9, slides.shape[1]))
    turns[:, :3] = np.kron([[1], [2], [3]], shape.axes) * np.pi / 2 * shape.lever
    poses = screw(np.vstack([slides, turns]), shape.pivot, shape.lever) @ best.pose
    if pairing.scales:
        scales = np.linalg.norm(poses[:, 0, :3], axis=1)
        poses = poses[(scales > pairing.scales[0]) & (scales < pairing.scales[1])]
    level = min(ROUGH.level, pairing.fine_level)
    points = pairing.small.informative_points(level, _SLID_POINTS)
    found = pairing.forward(np.concatenate([best.pose[None], poses]), points, level)
    near = np.count_nonzero((np.abs(found.heights) < 3.0) & (found.cosines > 0.9), axis=1)
    return poses[near[1:] > _STILL_NEAR * near[0]]


def _repeats(best: Evidence) -> Floats:
    """The poses from further matches of keypoints that lie in the overlap."""
    pairing, large = best.pairing, best.pairing.large
    level = descriptor_level(pairing, _LEVEL)
    index = large.index(pairing.large_level(level))
    keypoints = nearest_samples(index, *best.shared_cells(_KEYPOINTS))
    poses, scores = match_cells(pairing, level, keypoints, _PLACES)
    return poses[scores >= _ALIKE * np.median(scores[:_KEYPOINTS])] if len(scores) else poses
