"""The search by colour and intensity, for the pairs that shape alone leaves open.

It runs only after shape has given no trusted pose, and its result stands only if texture holds it.
So texture can settle a pair, and cannot unsettle one.
"""

from dataclasses import replace
from itertools import chain

import numpy as np

from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence, measure
from geoscale.alignment.evidence.texture import (
    PATCH,
    Patches,
    compare_patches,
    match_support,
    photometry,
    shared_fields,
    texture_measurements,
    texture_support,
    textured_points,
    textures,
)
from geoscale.alignment.icp.schedules import Schedule, fit, fit_closely
from geoscale.alignment.icp.step import Photometry
from geoscale.alignment.models.equal_poses import symmetries_by_equality
from geoscale.alignment.pairing import ON_SURFACE, Pairing
from geoscale.alignment.poses import SAME, displacement, distinct, screw
from geoscale.alignment.proposals.texture import from_texture
from geoscale.alignment.verdict import verifier
from geoscale.alignment.verdict.ranking import Hypothesis, Ranking
from geoscale.features.described import Features
from geoscale.surface.nearest import nearest_samples

#: The larger surface's texture takes about 12 MB for each area the size of the smaller.
_MOST_AREA_RATIO = 50.0
#: Discs of texture are matched this many levels above the fine cells: wide ones, then narrow ones.
_COARSER = (3, 0)
#: The keypoints for each area the size of the smaller surface, their places, and the poses fitted.
_KEYPOINTS, _PLACES, _FITTED = 100, 3, 60
#: A short ICP has so many points, and these reaches in the cells of its level.
_POINTS, _REACHES = 250, np.geomspace(2.5, 1.0, 5)
#: The most poses that are verified at once, and the least rough score that is worth it.
_VERIFIED, _WORTH_VERIFYING = 10, 1.5
#: Poses are distinct answers this share of the size apart, and the same fit within the second.
_APART, _FITTED_ALIKE = SAME / 2, SAME / 8
#: Rivals are sought for so many keypoints, in so many places each...
_RIVAL_KEYPOINTS, _RIVAL_PLACES = 10, 6
#: ...and by slides of these many cells, which find a pattern that is too fine for discs.
_SLIDES = np.array([-19, -14, -11, -8, 8, 11, 14, 19])
#: A rival shows that the pattern repeats if texture holds it too, or if it has this share of the
#: best pose's agreement.
_AS_WELL = 0.55
#: A patch with less agreement than this conflicts. One of the larger surface has the mean of those
#: that lie on it, and the second limit.
_CONFLICTING, _MOSTLY_CONFLICTING = 0.1, 0.3
#: A pose beats its repeats if what it alone explains has this share of the support that holds one.
_OWN_SUPPORT = 0.5
#: A given pose is moved by at most this share of the smaller surface's size.
_NEAR = 0.2
#: Near a given pose, those with this share of the best agreement are equally good.
_AS_WELL_NEARBY = 0.9
#: Shape holds a pose if this mean square of its weakest motion is along the normals.
_STIFF = 0.01


def searched_by_texture(pairing: Pairing, by_shape: Ranking, *also: Ranking) -> Ranking:
    """The ranking with texture as evidence, if shape trusts no one pose and texture supports one.

    The poses of `by_shape`, and of any other rankings, are tried too.
    """
    if by_shape.is_trusted and not _has_equal_poses(by_shape.best.evidence.pairing):
        return by_shape
    known = [each.evidence.transform for one in (by_shape, *also) for each in one.hypotheses]
    for sides in textured_pairings(pairing):
        poses = pairing.converted(np.reshape(known, (-1, 4, 4)))
        found = [each for side in sides for each in texture_hypotheses(side, poses)]
        if any(map(_is_held, found)) and (ranking := _decided(found)).best.support >= 1:
            return ranking
    return by_shape


def _has_equal_poses(pairing: Pairing) -> bool:
    """Whether one surface is a symmetric model, whose poses its paint might tell apart."""
    if pairing.model is None or not textured_pairings(pairing):
        return False
    return len(symmetries_by_equality(pairing)[0]) > 0


def pulled_in_by_texture(
    pairing: Pairing, target_from_source: Floats, by_shape: Ranking
) -> Ranking:
    """The pose near a given one that texture holds and the verifier trusts, if shape has none."""
    if by_shape.is_trusted:
        return by_shape
    for side in chain.from_iterable(textured_pairings(pairing)):
        given = side.converted(target_from_source)
        settled = [side.converted(each.evidence.transform) for each in by_shape.hypotheses]
        starts, level = np.array([given, *settled]), _level(side, _COARSER[0])
        matched = _matched(side, level)
        matched = matched[displacement(side.small, given, matched) < _NEAR][:_FITTED]
        wider = _short_fit(side, np.concatenate([starts, matched]), level)
        found = _verified(side, np.concatenate([starts, wider]), [], _FITTED_ALIKE)
        found = [each for each in found if _is_held(each) and each.support >= 1]
        poses = np.reshape([each.evidence.pose for each in found], (-1, 4, 4))
        moves = displacement(side.small, given, poses)
        if (moves < _NEAR).any():
            # Of a pattern's repeats, which all agree about as well, the nearest is meant.
            agreements = np.array([_agreement(each) for each in found]) * (moves < _NEAR)
            moves[agreements < _AS_WELL_NEARBY * agreements.max()] = np.inf
            return Ranking((found[moves.argmin()],))
    return by_shape


def holding_photometry(
    source: Features, target: Features, target_from_source: Floats
) -> Photometry | None:
    """The term that keeps a pose where its texture holds it; None if shape holds it, or neither."""
    for sides in textured_pairings(Pairing(source, target)):
        for side in sides[:1]:
            pose = side.converted(target_from_source)
            if _is_stiff(side, pose):
                return None
            if texture_support(texture_measurements(side, pose)) >= 1:
                return photometry(side, side.fine_level, 4 * _POINTS, backward=side.swapped)
    return None


def _is_stiff(pairing: Pairing, pose: Floats) -> bool:
    """Whether the shape of the overlap resists every motion, judged quickly on coarse cells."""
    level = _level(pairing, _COARSER[0])
    points = pairing.small.sample_points(level, _POINTS)
    on = np.abs(pairing.forward(pose, points, level).heights) < ON_SURFACE
    if np.count_nonzero(on) < 6:
        return False
    arms, normals = points.points[on] - points.points[on].mean(axis=0), points.normals[on]
    terms = np.hstack([np.cross(arms, normals) / (arms.std() * 3**0.5 + 1e-300), normals])
    return bool(np.linalg.eigvalsh(terms.T @ terms)[0] > _STIFF * len(terms))


def textured_pairings(pairing: Pairing) -> list[list[Pairing]]:
    """For each field that both scans have, the pairing's `sides`. None at unknown scale."""
    if pairing.is_guess or pairing.area_ratio > _MOST_AREA_RATIO:
        return []
    fields = shared_fields(pairing.source, pairing.target)
    return [replace(pairing, texture=field).sides() for field in fields]


def texture_hypotheses(pairing: Pairing, known: Floats) -> list[Hypothesis]:
    """From matched discs and `known` poses, with the best one's rivals. Unsorted."""
    found: list[Hypothesis] = []
    for coarser in _COARSER:
        level = _level(pairing, coarser)
        poses = _short_fit(pairing, _matched(pairing, level)[:_FITTED], level)
        found = _verified(pairing, np.concatenate([poses, known]), found)
        if any(map(_is_held, found)):
            best = max(found, key=lambda each: texture_support(each.evidence.measurements))
            return _verified(pairing, _rivals(best.evidence), found)
        known = known[:0]
    return found


def _level(pairing: Pairing, coarser: int) -> int:
    return max(pairing.fine_level - coarser, 0)


def _is_held(hypothesis: Hypothesis) -> bool:
    return texture_support(hypothesis.evidence.measurements) >= 1


def _agreement(hypothesis: Hypothesis) -> float:
    return hypothesis.evidence.measurements["texture_agreement"]


def _matched(pairing: Pairing, level: int) -> Floats:
    assert pairing.texture is not None
    count, large_level = pairing.large_count(_KEYPOINTS), pairing.large_level(level)
    keypoints = textured_points(pairing.large, pairing.texture, large_level, count)
    return from_texture(pairing, level, keypoints.indices, _PLACES)


def _short_fit(pairing: Pairing, poses: Floats, level: int) -> Floats:
    reaches = _REACHES * pairing.spacing(level) / pairing.size
    return fit(pairing, poses, Schedule(level, _POINTS, reaches))


def _rough_scores(pairing: Pairing, poses: Floats) -> Floats:
    """About the number of patches whose texture agrees, less a little for those that do not."""
    assert pairing.texture is not None
    level = pairing.fine_level
    points = textured_points(pairing.small, pairing.texture, level, 4 * _POINTS)
    found, (ours, theirs) = pairing.forward(poses, points, level), textures(pairing, level)
    first, second = ours.values[points.indices], theirs.values[found.nearest]
    alike = 2 * (first * second).sum(axis=-1) / ((first**2 + second**2).sum(axis=-1) + 0.1)
    on = np.abs(found.heights) < ON_SURFACE
    return ((alike - 0.1) * on).mean(axis=1) * ours.strengths.sum() / PATCH


def _verified(
    pairing: Pairing, poses: Floats, known: list[Hypothesis], apart: float = _APART
) -> list[Hypothesis]:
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
    measured = parallel_map(lambda pose: measure(pairing, pose), poses)
    found = [Hypothesis.of(each) for each in measured if each]
    return known + [
        replace(each, free_motions=each.free_motions[:0]) if _is_held(each) else each
        for each in found
    ]


def _rivals(best: Evidence) -> Floats:
    """Further places for the texture that a pose matches, and for the texture that it does not."""
    pairing, shape = best.pairing, best.shape
    patches, level = compare_patches(pairing, best.pose), pairing.fine_level
    cells = pairing.large.space.cells(pairing.large_level(level)).samples
    slides = np.kron(_SLIDES[:, None] * pairing.unit, shape.motions[:3])
    poses: list[Floats] = [screw(slides, shape.pivot, shape.lever) @ best.pose]
    conflicting = (patches.agreement < _CONFLICTING) & (patches.textured > 0.5)
    for chosen in (patches.matches.max(axis=1) > 0.5, conflicting):
        under = patches.under[chosen[patches.ours]]
        under = under[:: 1 + len(under) // _RIVAL_KEYPOINTS]
        for own in (_level(pairing, coarser) for coarser in _COARSER):
            index = pairing.large.index(pairing.large_level(own))
            keypoints = nearest_samples(index, cells.points[under], cells.normals[under])
            if (keypoints >= 0).any():
                matched = from_texture(pairing, own, keypoints[keypoints >= 0], _RIVAL_PLACES)
                poses.append(_short_fit(pairing, matched[: _FITTED // 2], own))
    return np.concatenate(poses)


def _decided(found: list[Hypothesis]) -> Ranking:
    """The pose that texture holds best, with the others refuted unless the pattern repeats."""
    found = sorted(found, key=lambda each: -texture_support(each.evidence.measurements))
    poses = np.array([each.evidence.pose for each in found])
    found = [found[index] for index in distinct(found[0].evidence.pairing.small, poses, _APART)]
    sound = [each for each in found if not verifier.is_contradicted(each.evidence.measurements)]
    lead = next(filter(_is_held, sound), found[0])
    repeats = [
        each
        for each in found
        if _is_held(each) or _agreement(each) > _AS_WELL * _agreement(lead)
        if each in sound or lead not in sound
    ]
    is_decided = len(repeats) == 1
    if not is_decided:
        patches = [compare_patches(each.evidence.pairing, each.evidence.pose) for each in repeats]
        own = np.array([_own_support(each, patches) for each in patches])
        is_decided = np.count_nonzero(own >= _OWN_SUPPORT) == 1 and _is_held(repeats[own.argmax()])
        lead = repeats[own.argmax()] if is_decided else lead
    ties = [] if is_decided else [each for each in repeats if each is not lead]
    others = [each for each in found if each is not lead and each not in ties]
    return Ranking(
        (
            lead,
            *(replace(each, tied=True) for each in ties),
            *(replace(each, refuted=True) for each in others),
        )
    )


def _own_support(patches: Patches, all_repeats: list[Patches]) -> float:
    """Of the matches whose two sides both conflict under the other poses that place them at all.

    A picture on wallpaper does so. A shadow in one scan does not, nor does the part of a pattern
    that the other poses happen to leave outside the overlap.
    """
    others = [each for each in all_repeats if each is not patches]
    ours = np.fmax.reduce([each.agreement for each in others])
    theirs = np.full(max(each.theirs.max(initial=0) for each in all_repeats) + 1, np.nan)
    for each in others:
        placed = np.isfinite(agreement := each.agreement[each.ours])
        counts = np.bincount(each.theirs[placed], minlength=len(theirs))
        sums = np.bincount(each.theirs[placed], agreement[placed], len(theirs))
        theirs = np.fmax(theirs, sums / np.where(counts > PATCH / 4, counts, np.nan))
    own = (ours[patches.ours] < _CONFLICTING) & (theirs[patches.theirs] < _MOSTLY_CONFLICTING)
    sizes = np.bincount(patches.ours, minlength=len(ours))
    shares = np.bincount(patches.ours, own, len(ours)) / np.maximum(sizes, 1)
    return match_support(*(shares @ patches.matches).tolist())
