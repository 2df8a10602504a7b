"""The ways in which two groups might lie on each other, as hypotheses for `decide`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._types import Booleans
from geoscale.alignment.challenge import WORTH_A_CHALLENGE
from geoscale.alignment.verdict.comparator import is_refutable
from geoscale.alignment.verdict.decision import (
    CONCEIVABLE,
    Hypothesis,
    Kind,
    decide,
    least_contender,
)
from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS, log_odds_at
from geoscale.assembly.layout import Poses, shows_object
from geoscale.assembly.links import SOLID_OVERLAP, Link, Rival, is_settled_externally, poses_of
from geoscale.assembly.trials import CrossCheck, Trials
from geoscale.surface.transforms import inverted

#: The most placements of two groups that are tried.
_MOST_TRIED = 16

CLASH = "it would put scans where the sensors of others saw empty space"
CONTRADICTED = "other scans of the two groups contradict it"
DIFFERENT = "the shapes differ in places, so they are similar objects, or similar sides of one"
AMBIGUOUS = "another pose of the two groups fits as well"
UNSURE = "it could be chance among so many pairs, and no other scan confirms it"


class JoinCriteria(NamedTuple):
    """What it takes to join two groups."""

    chance: float = 0.0  #: as in `decide`
    #: Whether objects keep their shape from scan to scan. Then a pose has a look-alike as its
    #: rival, which would have no conflict at all.
    is_rigid: bool = True


class JoinPose(NamedTuple):
    """A pose of a link between two groups, and the motion that it gives one of them."""

    link: Link
    pose: Rival
    ours: Poses  #: moved into the other group's frame
    ends: tuple[int, int]  #: the link's scans, ours first


class _CheckedPose(NamedTuple):
    placement: JoinPose
    check: CrossCheck


class JoinDecision(NamedTuple):
    chosen: JoinPose | None
    reason: str | None
    refuted: dict[Rival | Link, str]  #: poses that are ruled out for good, and why
    leads: list[tuple[int, int]]  #: pairs that would overlap well under an unsure pose


def key_of(link: Link, pose: Rival) -> Rival | Link:
    """What stands for a pose in a set: a link stands for its own."""
    return link if pose.transform is link.transform else pose


def placements(ours: Poses, theirs: Poses, links: list[Link]) -> list[JoinPose]:
    """One for each pose of the links, the best supported first."""
    found = []
    for link in [link for link in links if is_settled_externally(link)] or links:
        for pose in poses_of(link)[: 1 if is_settled_externally(link) else None]:
            ends, transform = (link.source, link.target), pose.transform
            if link.source not in ours:
                ends, transform = ends[::-1], inverted(transform)
            shift = theirs[ends[1]] @ transform @ inverted(ours[ends[0]])
            found.append(JoinPose(link, pose, {i: shift @ each for i, each in ours.items()}, ends))
    return sorted(found, key=lambda each: -each.pose.support)


def choose_join(
    trials: Trials, options: list[JoinPose], theirs: Poses, criteria: JoinCriteria
) -> JoinDecision:
    """Check each likely pose on the groups' other scans, and decide among those not refuted."""
    standing: list[Hypothesis[_CheckedPose]] = []
    refuted: dict[Rival | Link, str] = {}
    leads: list[tuple[int, int]] = []
    tried: list[JoinPose] = []
    least, ties = -np.inf, list[JoinPose]()
    for option in options:
        is_outclassed = _own_log_odds(option) < least and not any(option is each for each in ties)
        # A pose that is free to move has no support of its own, but other pairs may fix it.
        may_be_held = not option.pose.support and len(tried) < _MOST_TRIED
        if (is_outclassed and not may_be_held) or _is_among(trials, option, tried):
            continue
        if len(tried) == _MOST_TRIED:
            if standing and option.pose.overlap < SOLID_OVERLAP:
                continue
            return JoinDecision(None, AMBIGUOUS, refuted, leads)
        tried.append(option)
        check = trials.cross_check(option.ours, theirs, option.ends)
        leads += _leads(check)
        if refutation := _refutation(trials, option, theirs, check, criteria):
            refuted[key_of(option.link, option.pose)] = refutation
        elif is_settled_externally(option.link):
            return JoinDecision(option, None, refuted, [])
        else:
            if not standing:
                least, ties = least_contender(_own_log_odds(option)), _ties(trials, option, options)
            # What no scan refutes stays conceivable, as a pose that is free to move does.
            log_odds = max(_log_odds(option, check), np.nextafter(CONCEIVABLE, 0))
            standing.append(Hypothesis(_CheckedPose(option, check), log_odds))

    def symmetries(rivals: Sequence[_CheckedPose]) -> Booleans:
        # What one side of a symmetric object shares with the other may be far more than what it
        # shares with its true neighbour, so there the odds say little. Nor do they rule out a
        # larger overlap that is free to move.
        first = rivals[0].placement
        if not _is_of_object(trials, first, theirs):
            return np.zeros(len(rivals), bool)
        ties, overlaps = _ties(trials, first, options), [e.check.marks.overlap for e in rivals]
        is_tied = [_is_among(trials, each.placement, ties) for each in rivals]
        return np.greater(overlaps, overlaps[0]) | is_tied

    kind = Kind[_CheckedPose](lambda rivals: [each.check.marks for each in rivals], symmetries)
    ranking = decide(standing, kind, chance=criteria.chance)
    if ranking.is_trusted and _beats_its_rivals(ranking.best, criteria):
        return JoinDecision(ranking.best.evidence.placement, None, refuted, leads)
    is_ambiguous = any(each.tied for each in ranking.hypotheses)
    return JoinDecision(None, AMBIGUOUS if is_ambiguous else UNSURE, refuted, leads)


def _is_among(trials: Trials, option: JoinPose, others: list[JoinPose]) -> bool:
    scan = option.ends[0]
    return any(trials.agree(scan, option.ours[scan], each.ours[scan]) for each in others)


def _ties(trials: Trials, option: JoinPose, options: list[JoinPose]) -> list[JoinPose]:
    """The placements that some pair could not tell from this one.

    Scans that do not meet under it may fit in many ways, and those ties say nothing of it.
    """
    links = {each.link for each in options if each.pose.is_tied}
    links = {e.link for e in options if e.link in links and _is_among(trials, e, [option])}
    return [
        each
        for each in options
        if each.link in links
        and (each.pose.is_tied or each.pose.transform is poses_of(each.link)[0].transform)
    ]


def _is_of_object(trials: Trials, option: JoinPose, theirs: Poses) -> bool:
    """Two scans of a sofa bulge too, so the rest of their groups must as well."""
    first, second = option.ends
    pair = {first: option.ours[first], second: theirs[second]}
    return all(shows_object(trials.features, each) for each in (pair, option.ours | theirs))


def _refutation(
    trials: Trials, option: JoinPose, theirs: Poses, check: CrossCheck, criteria: JoinCriteria
) -> str | None:
    if check.clashes:
        return CLASH
    if option.link.settled_by == "initial":
        return None
    if check.is_contradicted:
        return CONTRADICTED
    if criteria.is_rigid and _is_of_object(trials, option, theirs):
        return DIFFERENT if is_refutable(check.marks) else None
    return None


def _leads(check: CrossCheck) -> list[tuple[int, int]]:
    """The best predicted pair, if it could be trusted. A search of it will find its rivals."""
    return [
        (each.source, each.target) for each in check.pairs[:1] if each.trial.hypothesis.support > 1
    ]


def _own_log_odds(option: JoinPose) -> float:
    return log_odds_at(option.pose.support)


def _log_odds(option: JoinPose, check: CrossCheck) -> float:
    """A pose has no odds if ICP moves its best predicted pair away from it."""
    if check.pairs and not check.pairs[0].agrees:
        return -np.inf
    return max(check.log_odds, _own_log_odds(option))


def _beats_its_rivals(best: Hypothesis[_CheckedPose], criteria: JoinCriteria) -> bool:
    """Whether its pair's search looked for rivals, and it stands above the pair's other poses.

    Those are false if this one is right. So they are decoys, and show how well the shape can fit
    itself falsely.
    """
    option = best.evidence.placement
    others = [each for each in poses_of(option.link) if each.transform is not option.pose.transform]
    decoy = log_odds_at(max([1.0, *(each.support for each in others)])) - TRUSTED_LOG_ODDS
    is_clear = decide([best], chance=decoy - criteria.chance).is_trusted
    return option.pose.support >= WORTH_A_CHALLENGE and is_clear
