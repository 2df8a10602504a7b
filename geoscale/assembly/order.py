"""The order of the scans as evidence.

A turntable, a vehicle or a hand moves about alike from one scan to the next. Where a symmetric
shape leaves several poses open, one that many neighbouring pairs share is the true one. A shuffled
pile has no such run, and so gains and loses nothing.

A walk is less even, but its steps are short. A pose that is as short as the sure steps is likelier
than its two scans alone can show.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.evidence.marks import Marks, pooled
from geoscale.alignment.hypotheses import is_contradicted
from geoscale.alignment.poses import SAME, displacement
from geoscale.alignment.verdict.comparator import is_refutable, refutes
from geoscale.alignment.verdict.decision import Hypothesis, decide
from geoscale.alignment.verdict.verifier import log_odds_at, support
from geoscale.assembly.layout import Poses, shows_object
from geoscale.assembly.links import (
    SOLID_OVERLAP,
    Link,
    Rival,
    is_of_object,
    is_settled_externally,
    poses_of,
    settled,
    transform_of,
)
from geoscale.assembly.trials import Trial, Trials
from geoscale.surface.transforms import inverted

#: The fewest steps in a row that are unlikely to be alike by chance.
_FEWEST_STEPS = 5
#: Two steps are alike if they differ by less than this share of the shorter one.
_ALIKE = 1 / 3
#: A machine's steps differ by less than this share of a scan's size, which is a turn of 2 or 3°.
_EVEN = 0.02
#: The least support of a step, since the order adds to it.
_LEAST_SUPPORT = support(0.0)
#: A walk's step is at most this many times as long as its median one.
_LONGEST = 3.0
#: Two of its steps lead at least this many times as far as one. Even a random walk's lead √2 times.
_FURTHER = 1.3
#: The most runs through one pair that are compared.
_MOST_RUNS = 6
#: The most scans of a run that are checked against the others.
_CHECKED = 24


class Run(NamedTuple):
    steps: dict[int, Rival]  #: by scan, in order: the pose that takes it to the next
    marks: Marks


def settled_by_order(trials: Trials, links: list[Link]) -> dict[Link, Link]:
    """For the links between neighbouring scans that a steady motion settles, what they become."""
    chain = {link.source: link for link in links if link.target == link.source + 1}
    found: dict[Link, Link] = {}
    judged: set[int] = set()
    for scan, link in sorted(chain.items()):
        if scan in judged or _needs_no_order(trials, link):
            continue
        runs = _runs_through(trials, chain, scan)
        judged.update(*runs)
        for first, pose in _best(trials, runs).items():
            is_same = chain[first].transform is not None and trials.agree(
                first, poses_of(chain[first])[0].transform, pose.transform
            )
            others = [each for each in poses_of(chain[first])[is_same:] if each is not pose]
            found[chain[first]] = settled(chain[first], pose, "order", others)
    return found


def settled_by_pace(trials: Trials, links: list[Link]) -> dict[Link, Link]:
    """The same for the untrusted links of a walk that have a pose as short as its sure steps."""
    chain = [each for each in links if each.target == each.source + 1 and poses_of(each)]
    chain = [
        each
        for each in chain
        if not is_settled_externally(each) and not is_of_object(trials.features, each)
    ]
    sure = [each for each in chain if each.transform is not None]
    if len(sure) < _FEWEST_STEPS:
        return {}

    def length(link: Link, pose: Rival) -> float:
        return _length(trials, link.source, pose.transform)

    usual = float(np.median([length(each, poses_of(each)[0]) for each in sure]))
    if not _goes_on(trials, sure, usual):
        return {}
    longest = _LONGEST * usual
    # The sure links' rivals are decoys, and show how often a wrong pose is that short.
    decoys = [length(each, pose) < longest for each in sure for pose in each.rivals]
    gain = np.log((len(decoys) + 1) / (sum(decoys) + 1))
    # Most neighbours overlap, where the verifier allows for many pairs that do not.
    chance = min(np.log((len(chain) - len(sure) + 1) / len(sure)), 0.0)
    found = {}
    for link in [each for each in chain if each.transform is None]:
        poses = poses_of(link)
        odds = [log_odds_at(each.support) + gain * (length(link, each) < longest) for each in poses]
        odds = [
            odds[0] if each.is_tied and each.support >= 1 else own
            for each, own in zip(poses, odds, strict=True)
        ]
        ranking = decide(map(Hypothesis, poses, odds), chance=chance)
        if ranking.is_trusted and length(link, best := ranking.best.evidence) < longest:
            found[link] = settled(link, best, "order")
    return found


def _goes_on(trials: Trials, sure: list[Link], usual: float) -> bool:
    """Whether two steps lead further than one. In a shuffled pile they do not, though in a small
    room most of its neighbours overlap."""
    twos = [
        _length(trials, first.source, transform_of(second) @ transform_of(first))
        for first, second in pairwise(sorted(sure, key=lambda each: each.source))
        if first.target == second.source
    ]
    return bool(twos) and bool(np.median(twos) > _FURTHER * usual)


def _needs_no_order(trials: Trials, link: Link) -> bool:
    """A pair may trust the wrong side of an object, since that can fit better than the right."""
    return link.transform is not None and not is_of_object(trials.features, link)


def _length(trials: Trials, scan: int, step: Floats, other: Floats | None = None) -> float:
    return float(displacement(trials.features[scan], np.eye(4) if other is None else other, step))


def _alike(trials: Trials, scan: int, step: Floats, link: Link) -> list[Rival]:
    """The poses of a link that are like a step."""
    return [
        pose
        for pose in poses_of(link)
        if _length(trials, scan, step, pose.transform)
        < max(_ALIKE * min(_length(trials, scan, each) for each in (step, pose.transform)), SAME)
    ]


def _runs_through(trials: Trials, chain: dict[int, Link], scan: int) -> list[dict[int, Rival]]:
    """The long runs through a scan, from the poses of its own pair and of the two beside it."""
    beside = [chain[each] for each in (scan, scan - 1, scan + 1) if each in chain]
    seeds = sorted((pose for link in beside for pose in poses_of(link)), key=lambda p: -p.support)
    runs: list[dict[int, Rival]] = []
    tried: list[Floats] = []
    for seed in seeds:
        if seed.support < _LEAST_SUPPORT or len(runs) == _MOST_RUNS:
            break
        if any(trials.agree(scan, seed.transform, each) for each in tried):
            continue
        tried.append(seed.transform)
        steps = _followed(trials, chain, scan, seed.transform, 1)
        if steps:
            steps |= _followed(trials, chain, scan - 1, steps[scan].transform, -1)
        if _is_firm(trials, steps):
            runs.append(dict(sorted(steps.items())))
    return runs


def _followed(
    trials: Trials, chain: dict[int, Link], scan: int, step: Floats, direction: int
) -> dict[int, Rival]:
    steps = {}
    while scan in chain and (pose := _next_step(trials, chain[scan], step)):
        steps[scan], step = pose, pose.transform
        scan += direction
    return steps


def _next_step(trials: Trials, link: Link, step: Floats) -> Rival | None:
    """The same step again if it fits the pair, or else the pair's one pose that is like it."""
    if _needs_no_order(trials, link):
        return next(iter(_alike(trials, link.source, step, replace(link, rivals=()))), None)
    trial = trials.trial(link.source, link.target, step)
    if trial and _fits_step(trials, link, trial):
        found = trial.evidence
        if _length(trials, link.source, step, found.transform) < SAME / 2:
            return Rival(found.transform, found.overlap, trial.hypothesis.support)
    alike = _alike(trials, link.source, step, link)
    return alike[0] if len(alike) == 1 and alike[0].support > _LEAST_SUPPORT else None


def _fits_step(trials: Trials, link: Link, trial: Trial) -> bool:
    """A turntable keeps its pace where a part looks round. A vehicle in a tunnel need not."""
    hypothesis, found = trial.hypothesis, trial.evidence
    if not hypothesis.is_free:
        return hypothesis.support > _LEAST_SUPPORT
    return (
        found.overlap > SOLID_OVERLAP
        and not is_contradicted(hypothesis)
        and shows_object(trials.features, {link.source: found.transform, link.target: np.eye(4)})
    )


def _is_firm(trials: Trials, steps: dict[int, Rival]) -> bool:
    """Whether enough steps are sure, and so even that they also fix any that are free to move."""
    sure = [pose.transform for pose in steps.values() if pose.support >= 1]
    return len(sure) >= _FEWEST_STEPS and (
        all(pose.support for pose in steps.values())
        or all(_length(trials, i, pose.transform, sure[0]) < _EVEN for i, pose in steps.items())
    )


def _best(trials: Trials, runs: list[dict[int, Rival]]) -> dict[int, Rival]:
    """Of the longest runs that no other refutes, the one that moves least; or none."""
    sound = [Run(run, found) for run in runs if (found := _marks(trials, run)) is not None]
    left = [
        run.steps for run in sound if not any(refutes(other.marks, run.marks) for other in sound)
    ]

    def rank(steps: dict[int, Rival]) -> tuple[int, float]:
        return -len(steps), sum(_length(trials, i, pose.transform) for i, pose in steps.items())

    return min(left, key=rank, default={})


def _marks(trials: Trials, steps: dict[int, Rival]) -> Marks | None:
    """Among all the scans that a run places. None if they rule it out."""
    first = min(steps)
    poses: Poses = {first: np.eye(4)}
    found = []
    for scan, step in steps.items():
        pose = poses[scan] @ inverted(step.transform)
        if (scan - first) % -(-len(steps) // _CHECKED) == 0:
            check = trials.cross_check({scan + 1: pose}, poses, (scan + 1, scan))
            if check.clashes:
                return None
            found.append(check.marks)
        poses[scan + 1] = pose
    marks = pooled(found)
    return None if is_refutable(marks) and shows_object(trials.features, poses) else marks
