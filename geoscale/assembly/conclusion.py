"""From the refined pose graph to the result: in the caller's numbers, units and frames."""

import math
from dataclasses import replace

import numpy as np

from geoscale._types import Floats
from geoscale.assembly.groups import Assembly, Group
from geoscale.assembly.joint import Refined
from geoscale.assembly.layout import Poses, balls
from geoscale.assembly.links import Link
from geoscale.assembly.pose_graph import PoseGraph
from geoscale.assembly.preparation import Prepared
from geoscale.assembly.relaxation import loops_of
from geoscale.assembly.uncertainty import Uncertainty, assess
from geoscale.registration.units import SUSPECT
from geoscale.surface.merging import crs_after
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import inverted
from geoscale.units import common_unit

_SET_ASIDE = (
    "; what stays put in the scans was set aside, which keep_backdrop=True (--keep-backdrop) stops"
)


def conclude(
    pile: Prepared, graph: PoseGraph, refined: list[Refined], initial: Poses, onto: Group | None
) -> Assembly:
    """`initial` are world-from-scan poses as they were given."""
    features, numbers = pile.features, pile.numbers
    poses = {index: pose for each in refined for index, pose in each.poses.items()}
    loops = loops_of(features, poses, [link for link in graph.links if not link.reason])
    links = {link: link for link in graph.links if link not in graph.fixed.links}
    groups = []
    for each in refined:
        own = [link for link in links if not link.reason and link.source in each.poses]
        uncertainties, assessed = assess(features, each, own, loops)
        links.update(zip(own, assessed, strict=True))
        groups.append(_group(pile, graph, each, uncertainties, assessed, initial))
    if onto is not None:
        groups[0] = _grown(onto, groups[0])
    reasons = {
        numbers[index]: _why_alone(pile, list(links), index, graph.trials.scale)
        for index in range(len(numbers))
        if index not in poses
    }
    return Assembly(
        groups,
        reasons,
        [_as_given(pile, link) for link in links.values()],
        [replace(loop, scans=tuple(numbers[i] for i in loop.scans)) for loop in loops],
        {numbers[index]: mask for index, mask in pile.backdrop.items()},
        dict(zip(numbers, pile.given, strict=True)),
    )


def _group(
    pile: Prepared,
    graph: PoseGraph,
    refined: Refined,
    uncertainties: dict[int, Uncertainty],
    links: list[Link],
    initial: Poses,
) -> Group:
    members = list(refined.poses)
    numbers = [pile.numbers[index] for index in members]
    scans = [pile.subjects[index] for index in members]
    poses: list[Floats] = [refined.poses[index] @ pile.scaling(index) for index in members]
    world, crs = _world_of(scans, poses, [initial.get(index) for index in members])
    unit = scans[0].unit
    if not graph.trials.scale and any(scan.unit for scan in scans):
        unit = common_unit(scan.unit for scan in pile.given)
    return Group(
        dict(zip(numbers, poses, strict=True)),
        dict(zip(numbers, refined.residuals.values(), strict=True)),
        [pile.own_features(index, graph.features[index]) for index in members],
        scans,
        dict(zip(numbers, uncertainties.values(), strict=True)),
        world,
        crs,
        unit,
        _links=[_as_given(pile, link) for link in links],
    )


def _world_of(
    scans: list[Surface], poses: list[Floats], initial: list[Floats | None]
) -> tuple[Floats | None, str | None]:
    """World from group, and the world's coordinate system.

    One scan keeps its place in the world: the first with an initial pose, or else the first with a
    coordinate system, or else the first with a stored pose.
    """
    candidates = [
        *((k, pose) for k, pose in enumerate(initial) if pose is not None),
        *((k, scan.pose) for k, scan in enumerate(scans) if scan.crs is not None),
        *((k, scan.pose) for k, scan in enumerate(scans) if scan.pose is not None),
    ]
    if not candidates:
        return None, None
    place, stored = candidates[0]
    world = (np.eye(4) if stored is None else stored) @ np.linalg.inv(poses[place])
    on_map = [world @ pose for pose in poses]
    crs = next(filter(None, map(crs_after, scans, on_map)), None)
    return None if np.array_equal(world, np.eye(4)) else world, crs


def _grown(onto: Group, group: Group) -> Group:
    """A group whose first scans are those of `onto`, in that one's frame and with its poses."""
    first = next(iter(onto.poses))
    frame = onto.poses[first] @ inverted(group.poses[first])
    poses: Poses = {index: frame @ pose for index, pose in group.poses.items()}
    poses |= {index: pose.copy() for index, pose in onto.poses.items()}
    uncertainties = dict(group.uncertainties)
    if onto.uncertainties:
        places = dict(enumerate(poses.values()))
        centres, count = balls(group._features, places)[0], len(onto.poses)
        # A new scan also has the error of the nearest one that was there.
        for index, centre in zip(list(poses)[count:], centres[count:], strict=True):
            distances = np.linalg.norm(centres[:count] - centre, axis=1)
            theirs = onto.uncertainties[list(onto.poses)[distances.argmin()]]
            position, rotation = uncertainties[index]
            position = math.hypot(position, theirs.position, theirs.rotation * distances.min())
            uncertainties[index] = Uncertainty(position, math.hypot(rotation, theirs.rotation))
    return replace(
        group,
        poses=poses,
        residuals=group.residuals | onto.residuals,
        uncertainties=uncertainties | onto.uncertainties,
        world=onto.world,
        crs=onto.crs,
        unit=onto.unit,
        up=onto.up,
        _links=onto._links + group._links,
    )


def _as_given(pile: Prepared, link: Link) -> Link:
    """A link between the scans as they were given."""
    before, after = pile.scaling(link.source), inverted(pile.scaling(link.target))
    return replace(
        link,
        source=pile.numbers[link.source],
        target=pile.numbers[link.target],
        transform=None if link.transform is None else after @ link.transform @ before,
        rivals=tuple(
            replace(each, transform=after @ each.transform @ before) for each in link.rivals
        ),
    )


def _why_alone(pile: Prepared, links: list[Link], index: int, scale: bool) -> str:
    links = [link for link in links if index in (link.source, link.target)]
    if not links:
        return "there is no other scan"
    best = max(links, key=lambda link: (link.transform is not None, link.support, link.overlap))
    other = best.source + best.target - index
    reason = f"against scan {pile.numbers[other]}, its best partner: {best.reason}"
    sizes = [pile.features[each].space.size for each in (index, other)]
    knows_units = pile.given[index].unit and pile.given[other].unit
    if not scale and not knows_units and max(sizes) > SUSPECT * min(sizes):
        reason += (
            f"; one scan is {max(sizes) / min(sizes):.3g} times the size of the other, so if their "
            "units differ, use scale=True (--scale)"
        )
    return reason + _SET_ASIDE * (index in pile.backdrop)
