"""The hypotheses that colour or intensity gives: matched discs, and the pattern's repeats."""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.patterns import CONFLICTING
from geoscale.alignment.evidence.texture import (
    PATCH,
    compare_patches,
    texture_support,
    textured_points,
    textures,
)
from geoscale.alignment.hypotheses import hypotheses_at
from geoscale.alignment.icp.schedules import Schedule, fit, fit_closely
from geoscale.alignment.pairing import ON_SURFACE, Pairing
from geoscale.alignment.poses import SAME, displacement, distinct, screw
from geoscale.alignment.proposals.texture import from_texture
from geoscale.alignment.verdict.decision import Hypothesis
from geoscale.queries.nearest import nearest_samples

#: Discs of texture are matched this many levels above the fine cells: wide ones, then narrow ones.
_COARSER = (3, 0)
#: The keypoints for each area the size of the smaller surface.
_KEYPOINTS = 100
#: The places that are kept for each keypoint.
_PLACES = 3
#: The most poses that are fitted at once.
_FITTED = 60
#: The points of a short ICP.
_POINTS = 250
#: Its reaches, in the cells of its level.
_REACHES = np.geomspace(2.5, 1.0, 5)
#: The most poses that are verified at once.
_VERIFIED = 10
#: The least rough score that is worth verifying.
_WORTH_VERIFYING = 1.5
#: Poses are distinct answers this share of the size apart.
APART = SAME / 2
#: They are the same fit within this share.
_FITTED_ALIKE = SAME / 8
#: Repeats are sought for so many keypoints.
_RIVAL_KEYPOINTS = 10
#: The places that are kept for each of those.
_RIVAL_PLACES = 6
#: Slides of these many cells find a pattern that is too fine for discs.
_SLIDES = np.array([-19, -14, -11, -8, 8, 11, 14, 19])


def texture_hypotheses(pairing: Pairing, known: Floats) -> list[Hypothesis[Evidence]]:
    """From matched discs and `known` poses, with the best one's rivals. Unsorted."""
    found = list[Hypothesis[Evidence]]()
    for level in _levels(pairing):
        poses = _short_fit(pairing, _matched(pairing, level)[:_FITTED], level)
        found = _verified(pairing, np.concatenate([poses, known]), found)
        if any(each.evidence.is_held_by_texture for each in found):
            best = max(found, key=lambda each: texture_support(each.evidence.measurements))
            return _verified(pairing, _rivals(best.evidence), found)
        known = known[:0]
    return found


def texture_hypotheses_near(
    pairing: Pairing, starts: Floats, within: float
) -> list[Hypothesis[Evidence]]:
    """From some poses, and from the matched discs within a share of the size of the first."""
    level = _levels(pairing)[0]
    matched = _matched(pairing, level)
    matched = matched[displacement(pairing.small, starts[0], matched) < within][:_FITTED]
    wider = _short_fit(pairing, np.concatenate([starts, matched]), level)
    return _verified(pairing, np.concatenate([starts, wider]), [], _FITTED_ALIKE)


def _levels(pairing: Pairing) -> list[int]:
    return [max(pairing.fine_level - coarser, 0) for coarser in _COARSER]


def _matched(pairing: Pairing, level: int) -> Floats:
    count, large_level = pairing.large_count(_KEYPOINTS), pairing.large_level(level)
    keypoints = textured_points(pairing.large, pairing.field, large_level, count)
    return from_texture(pairing, level, keypoints.indices, _PLACES)


def _short_fit(pairing: Pairing, poses: Floats, level: int) -> Floats:
    reaches = _REACHES * pairing.spacing(level) / pairing.size
    return fit(pairing, poses, Schedule(level, _POINTS, reaches))


def _rough_scores(pairing: Pairing, poses: Floats) -> Floats:
    """About the number of patches whose texture agrees, less a little for those that do not."""
    level = pairing.fine_level
    points = textured_points(pairing.small, pairing.field, level, 4 * _POINTS)
    found, (ours, theirs) = pairing.forward(poses, points, level), textures(pairing, level)
    first, second = ours.values[points.indices], theirs.values[found.nearest]
    alike = 2 * (first * second).sum(axis=-1) / ((first**2 + second**2).sum(axis=-1) + 0.1)
    on = np.abs(found.heights) < ON_SURFACE
    return ((alike - 0.1) * on).mean(axis=1) * ours.strengths.sum() / PATCH


def _verified(
    pairing: Pairing, poses: Floats, known: list[Hypothesis[Evidence]], apart: float = APART
) -> list[Hypothesis[Evidence]]:
    """The known hypotheses, and those of some poses that are new and whose texture agrees best."""
    old = np.reshape([each.evidence.pose for each in known], (-1, 4, 4))

    def best_new(poses: Floats) -> Floats:
        scores = _rough_scores(pairing, poses)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > _WORTH_VERIFYING)]
        # A known pose may have stopped a little short of a new one, so it rules out only itself.
        gaps = displacement(pairing.small, poses[order, None], old).min(axis=1, initial=np.inf)
        poses = poses[order[gaps > _FITTED_ALIKE]]
        return poses[distinct(pairing.small, poses, apart, _VERIFIED)]

    poses = best_new(_short_fit(pairing, poses, pairing.fine_level))
    poses = best_new(fit_closely(pairing, poses))
    return known + hypotheses_at(pairing, poses)


def _rivals(best: Evidence) -> Floats:
    """Further places for the texture that a pose matches, and for the texture that it does not."""
    pairing, shape = best.pairing, best.shape
    patches, level = compare_patches(pairing, best.pose), pairing.fine_level
    cells = pairing.large.space.cells(pairing.large_level(level)).samples
    slides = np.kron(_SLIDES[:, None] * pairing.unit, shape.motions[:3])
    poses: list[Floats] = [screw(slides, shape.pivot, shape.lever) @ best.pose]
    conflicting = (patches.agreement < CONFLICTING) & (patches.textured > 0.5)
    for chosen in (patches.matches.max(axis=1) > 0.5, conflicting):
        under = patches.under[chosen[patches.ours]]
        under = under[:: 1 + len(under) // _RIVAL_KEYPOINTS]
        for own in _levels(pairing):
            index = pairing.large.index(pairing.large_level(own))
            keypoints = nearest_samples(index, cells.points[under], cells.normals[under])
            if (keypoints >= 0).any():
                matched = from_texture(pairing, own, keypoints[keypoints >= 0], _RIVAL_PLACES)
                poses.append(_short_fit(pairing, matched[: _FITTED // 2], own))
    return np.concatenate(poses)
