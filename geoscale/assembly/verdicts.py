"""Choosing among the ways in which two groups might lie on each other."""

import math
from typing import NamedTuple

import numpy as np

from geoscale.alignment.verdict.verifier import TRUSTED_LOG_ODDS, support
from geoscale.assembly.layout import Poses, shows_object
from geoscale.assembly.links import SOLID_OVERLAP, Link, Rival, is_vouched, poses_of
from geoscale.assembly.trials import Testimony, Trials
from geoscale.surface.transforms import inverted

#: A placement with this many times less support than another is no rival, unless they were tied.
_OUTCLASSED = 30.0
#: The rivals of a pair's best pose were sought if it has this support.
_CHALLENGED = 0.5
#: Any two shells fit rim to rim over less than this share, and then too little meets to conflict.
#: So it takes like odds for such a placement to rival one with a solid overlap.
_SLIVER = 0.15
#: The most placements of two groups that are tried.
_MOST_TRIED = 16

CLASH = "it would put scans where the sensors of others saw empty space"
CONTRADICTED = "other scans of the two groups contradict it"
DIFFERENT = "the shapes differ in places, so they are similar objects, or similar sides of one"
AMBIGUOUS = "another pose of the two groups fits as well"
UNSURE = "it could be chance among so many pairs, and no other scan confirms it"


class Standard(NamedTuple):
    """What it takes to join two groups."""

    log_odds: float = TRUSTED_LOG_ODDS
    #: Whether objects keep their shape from scan to scan, so that any conflict refutes a pose.
    is_rigid: bool = True


class Placement(NamedTuple):
    """A pose of a link between two groups, and the motion that it gives one of them."""

    link: Link
    pose: Rival
    ours: Poses  #: moved into the other group's frame
    ends: tuple[int, int]  #: the link's scans, ours first


class Verdict(NamedTuple):
    chosen: Placement | None
    reason: str | None
    refuted: dict[Rival | Link, str]  #: poses that no further scan could save, and why
    leads: list[tuple[int, int]]  #: pairs that would overlap well under an unsure pose


def key_of(link: Link, pose: Rival) -> Rival | Link:
    """What stands for a pose in a set: a link stands for its own."""
    return link if pose.transform is link.transform else pose


def placements(ours: Poses, theirs: Poses, links: list[Link]) -> list[Placement]:
    """One for each pose of the links, the best supported first."""
    found = []
    for link in [link for link in links if is_vouched(link)] or links:
        for pose in poses_of(link)[: 1 if is_vouched(link) else None]:
            ends, transform = (link.source, link.target), pose.transform
            if link.source not in ours:
                ends, transform = ends[::-1], inverted(transform)
            shift = theirs[ends[1]] @ transform @ inverted(ours[ends[0]])
            found.append(Placement(link, pose, {i: shift @ each for i, each in ours.items()}, ends))
    return sorted(found, key=lambda each: -each.pose.support)


def weigh(trials: Trials, options: list[Placement], theirs: Poses, standard: Standard) -> Verdict:
    """A placement is chosen if the witnesses bear it out, and refute its serious rivals."""
    standing: list[tuple[Placement, Testimony]] = []
    refuted: dict[Rival | Link, str] = {}
    leads: list[tuple[int, int]] = []
    tried: list[Placement] = []
    least, ties = 0.0, list[Placement]()
    for option in options:
        is_outclassed = option.pose.support < least and not any(option is each for each in ties)
        # A pose that is free to move has no support of its own, but witnesses may hold it.
        may_be_held = not option.pose.support and len(tried) < _MOST_TRIED
        if (is_outclassed and not may_be_held) or _is_among(trials, option, tried):
            continue
        if len(tried) == _MOST_TRIED:
            if standing and _is_sliver(option.pose.overlap, standing[0][1]):
                continue
            return Verdict(None, AMBIGUOUS, refuted, leads)
        tried.append(option)
        testimony = trials.testimony(option.ours, theirs, option.ends)
        leads += _leads(testimony)
        if objection := _objection(trials, option, theirs, testimony, standard):
            refuted[key_of(option.link, option.pose)] = objection
        elif is_vouched(option.link):
            return Verdict(option, None, refuted, [])
        else:
            if not standing:
                least, ties = option.pose.support / _OUTCLASSED, _ties(trials, option, options)
            standing.append((option, testimony))
    return Verdict(*_winner(trials, standing, options, theirs, standard), refuted, leads)


def _is_sliver(overlap: float, beside: Testimony) -> bool:
    return overlap < _SLIVER and beside.overlap > SOLID_OVERLAP


def _is_among(trials: Trials, option: Placement, others: list[Placement]) -> bool:
    scan = option.ends[0]
    return any(trials.agree(scan, option.ours[scan], each.ours[scan]) for each in others)


def _ties(trials: Trials, option: Placement, options: list[Placement]) -> list[Placement]:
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


def _is_of_object(trials: Trials, option: Placement, theirs: Poses) -> bool:
    """Two scans of a sofa bulge too, so the rest of their groups must as well."""
    first, second = option.ends
    pair = {first: option.ours[first], second: theirs[second]}
    return all(shows_object(trials.features, each) for each in (pair, option.ours | theirs))


def _objection(
    trials: Trials, option: Placement, theirs: Poses, testimony: Testimony, standard: Standard
) -> str | None:
    if testimony.clashes:
        return CLASH
    if option.link.settled_by == "initial":
        return None
    if testimony.is_contradicted:
        return CONTRADICTED
    if standard.is_rigid and _is_of_object(trials, option, theirs):
        return DIFFERENT if testimony.conflicts.are_real else None
    return None


def _leads(testimony: Testimony) -> list[tuple[int, int]]:
    """The best witness, if it could be trusted. A search of that pair will meet its rivals."""
    return [
        (each.source, each.target)
        for each in testimony.witnesses[:1]
        if each.trial.hypothesis.support > 1
    ]


def _odds(option: Placement, testimony: Testimony) -> float:
    """As support. A pose that its best witness slips away from has none."""
    if testimony.witnesses and not testimony.witnesses[0].agrees:
        return 0.0
    return max(support(testimony.log_odds), option.pose.support)


def _beyond_chance(option: Placement) -> float:
    """The odds that a pose needs, if a better one of its pair is false.

    That one shows how well the shape fits itself falsely, so the log-odds must go halfway to it.
    """
    return math.sqrt(poses_of(option.link)[0].support)


def _winner(
    trials: Trials,
    standing: list[tuple[Placement, Testimony]],
    options: list[Placement],
    theirs: Poses,
    standard: Standard,
) -> tuple[Placement | None, str | None]:
    odds = np.array([_odds(*each) for each in standing])
    enough = support(standard.log_odds)
    for index in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds >= enough)]:
        option, testimony = standing[index]
        if option.pose.support < _CHALLENGED or odds[index] < _beyond_chance(option):
            continue
        # What one side of a symmetric object shares with the other may be far more than what it
        # shares with its true neighbour, so there the odds say little.
        ties = _ties(trials, option, options) if _is_of_object(trials, option, theirs) else []
        serious = [
            their_testimony
            for (rival, their_testimony), their_odds in zip(standing, odds, strict=True)
            if rival is not option
            and (
                their_odds > odds[index] * support(0.0)
                or (
                    not _is_sliver(their_testimony.overlap, testimony)
                    and (their_odds >= enough or _is_among(trials, rival, ties))
                )
            )
        ]
        if all(each.conflicts.far_exceed(testimony.conflicts) for each in serious):
            return option, None
    return None, AMBIGUOUS if np.count_nonzero(odds >= enough) > 1 else UNSURE
