"""The order in which poses are sought: cheap sources first, and likely scales before unlikely."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Progress
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.hypotheses import with_poses
from geoscale.alignment.icp.schedules import prepare, shortlist
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.proposals.descriptors import (
    descriptor_level,
    from_corners,
    from_even_keypoints,
)
from geoscale.alignment.proposals.planes import from_planes
from geoscale.alignment.proposals.point_pairs import from_point_pairs
from geoscale.alignment.verdict.decision import Ranking
from geoscale.scalespace.space import LEVELS_PER_OCTAVE
from geoscale.surface.transforms import scale_of

#: A source of poses: rough large-from-small poses (n, 4, 4) for a pairing.
Source = Callable[[Pairing], Floats]


class Round(NamedTuple):
    source: Source
    verified: int  #: the most distinct poses of the round that are fitted closely and verified
    #: At unknown scale, how many levels the surfaces' true sizes may differ by; 9 is a factor of 8.
    #: The later rounds are for small overlaps, which scans of like size have.
    levels_apart: int
    #: Scans too sparse or noisy for descriptors of this level would only repeat an earlier round.
    needed_level: int = 0


#: The cheapest come first, and a few wide descriptors settle most pairs. Where the overlap is a
#: strip along the borders it holds few planes or corners, so narrow ones are taken everywhere.
ROUNDS = (
    Round(partial(from_even_keypoints, level=3, keypoints=48, most=14), 4, 9),
    Round(partial(from_planes, rotations=32, most=160), 6, 2),
    Round(partial(from_even_keypoints, level=4, keypoints=300, most=600), 8, 2),
    Round(partial(from_corners, bands=((range(4), 3), (range(4, 8), 6)), most=100), 6, 6),
    Round(partial(from_even_keypoints, level=6, keypoints=350, most=700), 8, 2, 6),
    Round(partial(from_even_keypoints, level=8, keypoints=300, most=700), 8, 0, 8),
)
#: A whole model of a known size is first sought by its point pairs.
MODEL_ROUND = Round(partial(from_point_pairs, references=250, most=200), 6, 0)
#: With this confidence in the best pose, further rounds would not change the answer.
_DECISIVE = 0.99
#: Where both surfaces' viewpoints were inferred, their sides are seldom wrong, and only this many
#: rounds try one inside out.
_ROUNDS_INSIDE_OUT = 3


def search_poses(
    pairing: Pairing,
    *,
    known: Ranking[Evidence] | None = None,
    rounds: int | None = None,
    progress: Progress = lambda step: None,
) -> Ranking[Evidence]:
    """Run the first `rounds`, or all, until one pose is far likelier than any other or none."""
    ranking, planned = known or Ranking(), ROUNDS[:rounds]
    if pairing.model is not None and not pairing.is_guess:
        planned = MODEL_ROUND, *planned
    # Scans that are aligned already should stay so, however little they overlap.
    unmoved = np.eye(4)[None][: pairing.factor == 1 and not pairing.is_guess]
    for number, each_round in enumerate(planned):
        progress(f"matching, round {number + 1} of at most {len(planned)}")
        for sized in _sizes(pairing, each_round.levels_apart):
            # A trusted pose meets its rivals at other sizes when it is challenged.
            if ranking.is_trusted and not _has_size_of(sized, ranking.best.evidence):
                continue
            sides = sized.sides()
            for side in sides[: 2 if _may_be_inside_out(pairing, number) else 1]:
                if descriptor_level(side, each_round.needed_level) < each_round.needed_level:
                    continue
                prepare(side)
                poses = np.concatenate([unmoved[number:], each_round.source(side)])
                ranking = with_poses(ranking, side, shortlist(side, poses, each_round.verified))
                if ranking.confidence > _DECISIVE:
                    break
            if ranking.confidence > _DECISIVE:
                break
        if ranking.confidence > _DECISIVE:
            break
    return ranking


def _may_be_inside_out(pairing: Pairing, number: int) -> bool:
    return number < _ROUNDS_INSIDE_OUT or None in (
        pairing.source.viewpoint,
        pairing.target.viewpoint,
    )


def _sizes(pairing: Pairing, levels_apart: int) -> Iterator[Pairing]:
    """A descriptor's radius follows its level, so matching across levels is matching at a scale."""
    if not pairing.is_guess:
        yield pairing
        return
    source, target = pairing.source, pairing.target
    for levels in sorted(range(-levels_apart, levels_apart + 1), key=abs):
        factor = target.space.size / source.space.size * 2 ** (levels / LEVELS_PER_OCTAVE)
        yield Pairing(source, target, factor, is_guess=True)


def _has_size_of(pairing: Pairing, best: Evidence) -> bool:
    """Whether it is at the level that is nearest to a pose's scale."""
    levels = LEVELS_PER_OCTAVE * math.log2(pairing.factor / scale_of(best.transform))
    return abs(levels) <= 0.5
