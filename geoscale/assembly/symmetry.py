"""The scans of a nearly symmetric object that show nothing of what tells its sides apart.

Such a scan fits the wrong side as well as its own, and its pairs may have met only the wrong one.
Nor can a group tell whether it has laid two sides on each other. That shows only in the scans
that it then leaves out.
"""

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.verdict.comparator import is_refutable
from geoscale.alignment.verdict.decision import Hypothesis, decide
from geoscale.assembly.layout import Poses, balls, mean_normals, shared_areas, shows_object
from geoscale.assembly.links import SOLID_OVERLAP, Link, poses_of
from geoscale.assembly.trials import CrossCheck, Trials
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, inverted, normalised

#: The most near symmetries of a group that are tried.
_MOST_TRIED = 4
#: Views go round an object if no gap between them is wider than this, well under half a turn.
_WIDEST_GAP = np.radians(160)
#: Their unit directions lie on one circle if they are within this share of its radius of it.
_OFF_CIRCLE = 0.3
#: Any three views lie on a circle, and so do two pairs of opposite ones.
_FEWEST_ROUND = 5
#: A group leaves out many scans if they are more than this share of its own.
_MANY = 0.2


def undecided_scans(trials: Trials, group: Poses, links: list[Link], chance: float) -> set[int]:
    """Those that fit the rest under a motion that other scans rule out.

    A motion that no scan rules out is a symmetry of all that was seen, so either pose is right.
    """
    if len(group) < 2 or not shows_object(trials.features, group):
        return set()
    if _leaves_out_many(group, links) and not _goes_round(trials.features, group):
        return set(group)
    if len(group) < 3:
        return set()
    undecided: set[int] = set()
    for motion in _near_symmetries(trials, group, links):
        moved = {scan: _moved(trials, group, scan, motion) for scan in group}
        if any(each.clashes or is_refutable(each.marks) for each in moved.values()):
            undecided |= {scan for scan, each in moved.items() if _fits(each, chance)}
    return undecided


def _leaves_out_many(group: Poses, links: list[Link]) -> bool:
    """Whether many scans that did not join the group fit one of its scans in several ways."""
    outside = set[int]()
    for link in links:
        if (link.source in group) != (link.target in group):
            solid = [each.support for each in poses_of(link) if each.overlap > SOLID_OVERLAP]
            if len(solid) > 1 and max(solid) >= 1:
                outside |= {link.source, link.target} - set(group)
    return len(outside) > _MANY * len(group)


def _goes_round(features: list[Features], group: Poses) -> bool:
    """Whether its views lie on one circle and cover most of it. Folded ones do not."""
    if len(group) < _FEWEST_ROUND:
        return False
    centre, views = balls(features, group)[0].mean(axis=0), mean_normals(features, group)
    for place, (scan, pose) in enumerate(group.items()):
        if viewpoint := features[scan].viewpoint:
            views[place] = pose[:3, :3] @ viewpoint.towards(apply(inverted(pose), centre[None]))[0]
    views = normalised(views)
    x, y, heights = np.linalg.svd(views - views.mean(axis=0))[2] @ views.T
    azimuths = np.sort(np.arctan2(x, y))
    gaps = np.diff(azimuths, append=azimuths[0] + 2 * np.pi)
    return bool(gaps.max() < _WIDEST_GAP and np.ptp(heights) < _OFF_CIRCLE * np.hypot(x, y).mean())


def _near_symmetries(trials: Trials, group: Poses, links: list[Link]) -> list[Floats]:
    """In the group's frame, from the poses that its pairs found good and that it does not use."""
    rivals = [
        (pose.support, group[link.target] @ pose.transform @ inverted(group[link.source]))
        for link in links
        if link.source in group and link.target in group
        for pose in poses_of(link)
        if pose.support >= 1 and pose.overlap > SOLID_OVERLAP
    ]
    scan, pose = next(iter(group.items()))
    places, motions = [pose], list[Floats]()
    for _, motion in sorted(rivals, key=lambda each: -each[0]):
        for each in (motion, inverted(motion)):
            if not any(trials.agree(scan, each @ pose, place) for place in places):
                places.append(each @ pose)
                motions.append(each)
    return motions[:_MOST_TRIED]


def _moved(trials: Trials, group: Poses, scan: int, motion: Floats) -> CrossCheck:
    """What the others say of one scan that is moved."""
    ours: Poses = {scan: motion @ group[scan]}
    others = {index: pose for index, pose in group.items() if index != scan}
    partner = list(others)[shared_areas(trials.features, ours, others).touching.argmax()]
    return trials.cross_check(ours, others, (scan, partner))


def _fits(check: CrossCheck, chance: float) -> bool:
    return (
        decide([Hypothesis(check, check.log_odds)], chance=chance).is_trusted
        and not check.is_contradicted
        and not is_refutable(check.marks)
        and any(e.agrees and e.trial.evidence.overlap > SOLID_OVERLAP for e in check.pairs)
    )
