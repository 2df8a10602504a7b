"""The objects that stand on the tops of others. Lengths are in metres."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Integers
from geoscale.scene.objects.contents import FEW, FEWEST, UPWARD, Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.kinds import HIGHEST_SEAT, SHORTEST_BACK
from geoscale.surface.transforms import normalised

#: The least height of a top.
_LOWEST_TOP = 0.25
#: The greatest height of an object on a top.
_TALLEST = 0.9
#: The distances by which a top may go on unseen behind its near edge.
_UNSEEN = np.linspace(0, 0.5, 5)
#: The least share of an object that lies over the top that it stands on.
_OVER = 0.8
#: What runs along this share of a top's longer side is part of the same piece.
_SPANS = 0.9
#: A cosine: a back is within 10° of its seat's side.
_PARALLEL = 0.985
#: In cells: how near, from above, two cells of one upright face are.
_FLUSH = 0.7


def split_off_supported(
    contents: RoomContents, component: Integers
) -> tuple[list[Cluster], Integers]:
    """The objects on a component's tops, from the highest top down; and the cells left."""
    supported, touch = list[Cluster](), contents.touch
    for top in _tops(contents, component) if len(component) >= FEWEST else []:
        rises = contents.points[component, 2] - top.high[2]
        below = component[(rises < -touch / 2) & (rises > -4 * touch)]
        feet = component[(rises > touch / 4) & (rises <= touch)]
        for part in contents.components(component[rises > touch], (1, 1, 0.5)):
            if len(part) < FEW or not _stands_on(contents, contents.cluster(part), top):
                continue
            if not _goes_below(contents, part, below, top):
                supported.append(contents.cluster(part, feet[contents.gaps(feet, part) < touch]))
                component, feet = (
                    np.setdiff1d(each, supported[-1].members) for each in (component, feet)
                )
    return supported, component


def _tops(contents: RoomContents, component: Integers) -> list[Cuboid]:
    """Its level faces, and its level edges that were seen over, the highest first.

    A depth camera gets no return from a top that it sees almost edge-on, but only from its edge.
    """
    points, touch, spacing = contents.points[component], contents.touch, contents.spacing
    heights, is_level = points[:, 2], contents.normals[component, 2] > UPWARD
    above = points + np.array([0, 0, 1.5 * touch])
    squashed = np.array([1, 1, 0.7])
    gaps = KDTree(points * squashed).query(above * squashed, distance_upper_bound=0.9 * spacing)[0]
    is_edge = np.isinf(gaps) | is_level
    is_left = is_edge & (is_level | contents.seen_empty(points + np.array([0, 0, 2 * touch])))
    is_left &= (heights > _LOWEST_TOP) & (heights < np.quantile(heights, 0.992) - 2 * touch)
    tops = []
    while is_left.any():
        ordered = np.sort(heights[is_left])
        counts = np.searchsorted(ordered, ordered + spacing) - np.arange(len(ordered))
        if counts.max() < FEW:
            break
        level = ordered[counts.argmax() + counts.max() // 2]
        box = contents.cluster(component[is_edge & (np.abs(heights - level) < touch)]).box
        tops.append(box.spanning(2, level, level))
        is_left &= np.abs(heights - level) > 2 * touch
    return sorted(tops, key=lambda each: -each.high[2])


def _stands_on(contents: RoomContents, part: Cluster, top: Cuboid) -> bool:
    points, box, touch = contents.points[part.members], part.box, contents.touch
    if box.low[2] > top.high[2] + 3 * touch or box.extents[2] > _TALLEST:
        return False
    nearer = normalised((contents.eyes[part.members] - points) * (1, 1, 0))
    if top.covers(points + np.multiply.outer(_UNSEEN, nearer), touch).any(axis=0).mean() < _OVER:
        return False
    if top.high[2] > HIGHEST_SEAT:
        return box.length < _SPANS * top.length
    # A back or an arm rises along an edge of its seat.
    across, along = box.across, box.along
    is_at_edge = max(box.furthest(way) - top.furthest(way) for way in (across, -across)) > -touch
    is_along = is_at_edge and np.abs(top.axes @ along).max() > _PARALLEL
    is_long = box.length > min(SHORTEST_BACK, 0.75 * top.overlap(top, along))
    return not (is_long and (is_along or box.length > _SPANS * top.length))


def _goes_below(contents: RoomContents, part: Integers, below: Integers, top: Cuboid) -> bool:
    """Whether what rises over a top also goes on under it, as a neighbour or a side panel does."""
    beside = below[~top.covers(contents.points[below], contents.touch)]
    lowest = part[contents.points[part, 2] < top.high[2] + 4 * contents.touch]
    is_neighbour = np.count_nonzero(contents.gaps(beside, part) < contents.touch) > FEW / 2
    flush = np.count_nonzero(contents.gaps(lowest, below) < _FLUSH * contents.spacing)
    return bool(is_neighbour or flush > len(lowest) / 2)
