"""The things that stand on the tops of others. Lengths are in metres."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Integers
from geoscale.scene.objects.clutter import FEW, FEWEST, UPWARD, Clutter, Thing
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


def lifted(clutter: Clutter, lump: Integers) -> tuple[list[Thing], Integers]:
    """The things that stand on a lump's tops, from the highest top down; and the cells left."""
    riders, touch = list[Thing](), clutter.touch
    for top in _tops(clutter, lump) if len(lump) >= FEWEST else []:
        rises = clutter.points[lump, 2] - top.high[2]
        below = lump[(rises < -touch / 2) & (rises > -4 * touch)]
        feet = lump[(rises > touch / 4) & (rises <= touch)]
        for part in clutter.lumps(lump[rises > touch], (1, 1, 0.5)):
            if len(part) < FEW or not _stands_on(clutter, clutter.thing(part), top):
                continue
            if not _goes_below(clutter, part, below, top):
                riders.append(clutter.thing(part, feet[clutter.gaps(feet, part) < touch]))
                lump, feet = (np.setdiff1d(each, riders[-1].members) for each in (lump, feet))
    return riders, lump


def _tops(clutter: Clutter, lump: Integers) -> list[Cuboid]:
    """Its level faces, and its level edges that were seen over, the highest first.

    A depth camera gets no return from a top that it sees almost edge-on, but only from its edge.
    """
    points, touch, spacing = clutter.points[lump], clutter.touch, clutter.spacing
    heights, is_level = points[:, 2], clutter.normals[lump, 2] > UPWARD
    above, squashed = points + np.array([0, 0, 1.5 * touch]), np.array([1, 1, 0.7])
    gaps = KDTree(points * squashed).query(above * squashed, distance_upper_bound=0.9 * spacing)[0]
    is_edge = np.isinf(gaps) | is_level
    is_left = is_edge & (is_level | clutter.seen_empty(points + np.array([0, 0, 2 * touch])))
    is_left &= (heights > _LOWEST_TOP) & (heights < np.quantile(heights, 0.992) - 2 * touch)
    tops = []
    while is_left.any():
        ordered = np.sort(heights[is_left])
        counts = np.searchsorted(ordered, ordered + spacing) - np.arange(len(ordered))
        if counts.max() < FEW:
            break
        level = ordered[counts.argmax() + counts.max() // 2]
        box = clutter.thing(lump[is_edge & (np.abs(heights - level) < touch)]).box
        tops.append(box.spanning(2, level, level))
        is_left &= np.abs(heights - level) > 2 * touch
    return sorted(tops, key=lambda each: -each.high[2])


def _stands_on(clutter: Clutter, part: Thing, top: Cuboid) -> bool:
    points, box, touch = clutter.points[part.members], part.box, clutter.touch
    if box.low[2] > top.high[2] + 3 * touch or box.extents[2] > _TALLEST:
        return False
    nearer = normalised((clutter.eyes[part.members] - points) * (1, 1, 0))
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


def _goes_below(clutter: Clutter, part: Integers, below: Integers, top: Cuboid) -> bool:
    """Whether what rises over a top also goes on under it, as a neighbour or a side panel does."""
    beside = below[~top.covers(clutter.points[below], clutter.touch)]
    lowest = part[clutter.points[part, 2] < top.high[2] + 4 * clutter.touch]
    is_neighbour = np.count_nonzero(clutter.gaps(beside, part) < clutter.touch) > FEW / 2
    flush = np.count_nonzero(clutter.gaps(lowest, below) < _FLUSH * clutter.spacing)
    return bool(is_neighbour or flush > len(lowest) / 2)
