"""Spreading the error of loops over their links, and measuring what is left."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._types import Floats
from geoscale.alignment.poses import displacement
from geoscale.assembly.layout import Poses, size_in_group
from geoscale.assembly.links import Link, transform_of
from geoscale.assembly.normal_equations import fixed_among, pivot_and_lever, point_rows, take_step
from geoscale.features.described import Features
from geoscale.surface.transforms import inverted, scale_of

#: The level of the cells that stand for a scan.
_LEVEL = 3
#: The number of those cells.
_LANDMARKS = 16
#: Steps of Gauss–Newton. The problem is nearly linear.
_STEPS = 5

Neighbours = dict[int, dict[int, Floats]]  #: for each scan, its transforms into those it links to


@dataclass(frozen=True)
class Loop:
    """Scans whose links lead back to the first, and by how much they miss it.

    Attributes
    ----------
    scans : tuple of int
        Their indices, in order round the loop.
    misclosure : float
        The RMS distance by which the first scan's points move when the links carry them once round,
        in the group's units. It is that of the pairs alone, before any joint refinement.
    angle : float
        The turn that they make on the way, in radians.
    """

    scans: tuple[int, ...]
    misclosure: float
    angle: float


def relaxed(
    features: list[Features],
    poses: Poses,
    links: list[Link],
    scale: bool,
    fixed: Collection[int] = (),
) -> Poses:
    """The poses that minimise Σ |Tᵢ p − Tⱼ Tⱼᵢ p|² over the links. The `fixed` ones stay put."""
    places = {scan: place for place, scan in enumerate(poses)}
    pairs = np.array([(places[link.source], places[link.target]) for link in links]).T
    stacked = np.array(list(poses.values()))
    pivot, lever = pivot_and_lever(features, poses)
    is_fixed = fixed_among(poses, fixed)
    transforms = np.array(list(map(transform_of, links)))
    points = np.array(
        [features[each.source].sample_points(_LEVEL, _LANDMARKS)[0] for each in links]
    )
    columns = np.dstack([points, np.ones(points.shape[:2])]).mT
    for _ in range(_STEPS):
        ours = (stacked[pairs[0]] @ columns)[:, :3].mT
        theirs = (stacked[pairs[1]] @ transforms @ columns)[:, :3].mT
        rows = point_rows(((ours + theirs) / 2 - pivot) / lever)
        terms = np.concatenate([rows, (theirs - ours)[..., None]], axis=3)
        sums = np.einsum("lpai,lpaj->lij", terms, terms)
        take_step(stacked, is_fixed, pairs, sums, np.zeros(len(poses)), scale, pivot, lever)
    return dict(zip(poses, stacked, strict=True))


def misfit(features: list[Features], poses: Poses, link: Link) -> float:
    """How far a link and a group's poses put its source apart, as a share of that scan's size."""
    placed = poses[link.target] @ transform_of(link)
    return float(displacement(features[link.source], poses[link.source], placed))


def residual(features: list[Features], poses: Poses, link: Link) -> float:
    """`misfit` in the group's units."""
    return misfit(features, poses, link) * size_in_group(features[link.source], poses[link.source])


def neighbours_of(links: list[Link]) -> Neighbours:
    neighbours: Neighbours = {}
    for link in links:
        _connect(neighbours, link)
    return neighbours


def _connect(neighbours: Neighbours, link: Link) -> None:
    neighbours.setdefault(link.source, {})[link.target] = transform_of(link)
    neighbours.setdefault(link.target, {})[link.source] = inverted(transform_of(link))


def path_between(neighbours: Neighbours, start: int, end: int) -> list[int] | None:
    """The fewest scans that lead from one to another, with both."""
    came_from, queue = {end: end}, [end]
    for scan in queue:
        if scan == start:
            path = [start]
            while path[-1] != end:
                path.append(came_from[path[-1]])
            return path
        for other in neighbours.get(scan, ()):
            if other not in came_from:
                came_from[other] = scan
                queue.append(other)
    return None


def loops_of(features: list[Features], poses: Poses, links: list[Link]) -> list[Loop]:
    """The shortest loop that each link closes among those before it."""
    neighbours: Neighbours = {}
    loops = []
    for link in links:
        if path := path_between(neighbours, link.target, link.source):
            motion = transform_of(link)
            for here, there in pairwise(path):
                motion = neighbours[here][there] @ motion
            scan = features[link.source]
            gap = displacement(scan, np.eye(4), motion) * size_in_group(scan, poses[link.source])
            angle = Rotation.from_matrix(motion[:3, :3] / scale_of(motion)).magnitude()
            scans = link.source, *path[:-1]
            loops.append(Loop(scans, float(gap), float(angle)))
        _connect(neighbours, link)
    return loops
