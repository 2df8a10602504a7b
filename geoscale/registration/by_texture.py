"""Registration by colour and intensity, for the pairs that shape alone leaves open.

It runs only after shape has given no trusted pose, and its result stands only if texture holds it.
So texture can settle a pair, and cannot unsettle one.
"""

from itertools import chain, compress

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.patterns import marks_of_patterns, repeats_of_pattern
from geoscale.alignment.evidence.texture import texture_support, textured_pairings
from geoscale.alignment.models.equal_poses import symmetries_by_equality
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.poses import displacement, distinct
from geoscale.alignment.proposals.patterns import (
    APART,
    texture_hypotheses,
    texture_hypotheses_near,
)
from geoscale.alignment.verdict.decision import Hypothesis, Kind, Ranking, decide

PATTERNS = Kind(marks_of_patterns, repeats_of_pattern)

#: A given pose is moved by at most this share of the smaller surface's size.
_NEAR = 0.2
#: Near a given pose, those with this share of the best agreement are equally good.
_AS_WELL_NEARBY = 0.9


def searched_by_texture(
    pairing: Pairing, by_shape: Ranking[Evidence], *also: Ranking[Evidence]
) -> Ranking[Evidence]:
    """The ranking with texture as evidence, if shape trusts no one pose and texture supports one.

    The poses of `by_shape`, and of any other rankings, are tried too.
    """
    if by_shape.is_trusted and not _has_equal_poses(by_shape.best.evidence.pairing):
        return by_shape
    known = [each.evidence.transform for one in (by_shape, *also) for each in one.hypotheses]
    for sides in textured_pairings(pairing):
        poses = pairing.converted(np.reshape(known, (-1, 4, 4)))
        found = [each for side in sides for each in texture_hypotheses(side, poses)]
        if any(each.evidence.is_held_by_texture for each in found):
            ranking = decide(matching_poses(found), PATTERNS)
            if ranking.best.support >= 1:
                return ranking
    return by_shape


def matching_poses(found: list[Hypothesis[Evidence]]) -> list[Hypothesis[Evidence]]:
    """The distinct poses under which the pattern matches, the best match first."""
    found = sorted(found, key=lambda each: -texture_support(each.evidence.measurements))
    poses = np.array([each.evidence.pose for each in found])
    found = [found[index] for index in distinct(found[0].evidence.pairing.small, poses, APART)]
    return list(compress(found, repeats_of_pattern([each.evidence for each in found])))


def _has_equal_poses(pairing: Pairing) -> bool:
    """Whether one surface is a symmetric model, whose poses its paint might tell apart."""
    return bool(textured_pairings(pairing)) and len(symmetries_by_equality(pairing.model)[0]) > 0


def pulled_in_by_texture(
    pairing: Pairing, target_from_source: Floats, by_shape: Ranking[Evidence]
) -> Ranking[Evidence]:
    """The pose near a given one that texture holds and the verifier trusts, if shape has none."""
    if by_shape.is_trusted:
        return by_shape
    starts = np.array([target_from_source, *(h.evidence.transform for h in by_shape.hypotheses)])
    for side in chain.from_iterable(textured_pairings(pairing)):
        found = texture_hypotheses_near(side, side.converted(starts), _NEAR)
        found = [each for each in found if each.evidence.is_held_by_texture and each.support >= 1]
        poses = np.reshape([each.evidence.pose for each in found], (-1, 4, 4))
        moves = displacement(side.small, side.converted(target_from_source), poses)
        if (moves < _NEAR).any():
            # Of a pattern's repeats, which all agree about as well, the nearest is meant.
            agreements = [each.evidence.measurements["texture_agreement"] for each in found]
            near = np.where(moves < _NEAR, agreements, 0.0)
            moves[near < _AS_WELL_NEARBY * near.max()] = np.inf
            return decide([found[moves.argmin()]])
    return by_shape
