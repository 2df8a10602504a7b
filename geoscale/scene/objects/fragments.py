"""Joining the fragments of a piece that occlusion or a sensor parted. Lengths are in metres."""

import numpy as np
from scipy.spatial import KDTree

from geoscale.scene.objects.contents import FEW, FEWEST, UPWARD, Cluster, RoomContents
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.cuts import excess_empty_space
from geoscale.scene.objects.kinds import HIGHEST_BACK, NARROWEST, SHORTEST_BACK, fits_seat

#: The widest gap anywhere in a piece.
_ANY_GAP = 0.15
#: The widest gap in a top.
_TOP_GAP = 0.3
#: The widest gap in an upright face.
_FACE_GAP = 0.6
#: The widest gap between two legs.
_LEG_GAP = 0.9
#: A fragment belongs to an object if this share of it lies within its footprint, or along it.
_WITHIN = 0.6
#: Two completed boxes are one object if this share of the smaller is inside the other.
_SAME = 0.8
#: The greatest share of a top that may have been seen through.
_TOP_HOLES = 0.04
#: The same for a seat.
_SEAT_HOLES = 0.12
#: Two parts are joined if one box takes in less than this share of the empty space that would part
#: them.
_JOINED_EXCESS = 0.4
#: The greatest depth of shelves.
_SHELF_DEPTH = 0.5
#: The least height of shelves.
_SHELF_HEIGHT = 0.9
#: Two parts of one length, one above the other, are shelves if they reach this height.
_TALL = 1.45


def join_fragments(contents: RoomContents, parts: list[Cluster]) -> list[Cluster]:
    """Each part joins the first larger one that it is a fragment of."""
    clusters = list[Cluster]()
    for part in sorted(parts, key=lambda each: -len(each.members)):
        for number, host in enumerate(clusters):
            if _belongs(contents, part, host):
                clusters[number] = contents.cluster(host.members, part.members)
                break
        else:
            clusters.append(part)
    return parts if len(clusters) == len(parts) else join_fragments(contents, clusters)


def join_contained(
    contents: RoomContents, clusters: list[Cluster], whole: list[Cuboid]
) -> list[Cluster]:
    """With small objects joined to a larger one whose completed box they are mostly inside."""
    kept: dict[int, Cluster] = {}
    for number in np.argsort([-len(each.members) for each in clusters], kind="stable").tolist():
        for host in kept:
            is_shared = _overlap(whole[number], whole[host]) > _SAME
            if is_shared or _is_inside(contents, clusters[number], whole[host]):
                kept[host] = contents.cluster(kept[host].members, clusters[number].members)
                break
        else:
            kept[number] = clusters[number]
    return list(kept.values())


def _overlap(first: Cuboid, second: Cuboid) -> float:
    """The share of the smaller box that is inside the other."""
    small, large = sorted((first, second), key=lambda each: each.extents.prod())
    probes = small.lattice()
    is_between = (probes[:, 2] > large.low[2]) & (probes[:, 2] < large.high[2])
    return float(np.mean(large.covers(probes) & is_between))


def _is_inside(contents: RoomContents, part: Cluster, host: Cuboid) -> bool:
    """It may stick out of the top if it is a back, or if the host is tall."""
    box, top, slack = part.box, host.high[2], 2 * contents.touch
    if box.low[2] > top - slack or box.high[2] < host.low[2]:
        return False
    is_back = fits_seat(top, box.high[2], box.breadth) and box.length > SHORTEST_BACK
    is_held = box.high[2] < top + slack or top > HIGHEST_BACK or is_back
    return bool(is_held and _lies_within(contents, part, host))


def _lies_within(contents: RoomContents, part: Cluster, host: Cuboid) -> bool:
    return bool(host.covers(contents.points[part.members], contents.touch).mean() > _WITHIN)


def _belongs(contents: RoomContents, part: Cluster, host: Cluster) -> bool:
    if not host.box.covers(contents.points[part.members], _LEG_GAP).any():
        return False
    lower, upper = sorted((part.box, host.box), key=lambda each: each.high[2])
    if upper.high[2] < lower.high[2] + contents.touch:
        if _lies_within(contents, part, host.box) or _share_a_top(contents, part, host):
            return True
    elif _is_back_of(contents, upper, lower) or _are_shelves(upper, lower, contents.touch):
        return True
    elif upper.low[2] > lower.high[2] - contents.touch:
        return _is_leg_of(lower, upper, contents.touch)
    return _lies_within(contents, part, host.box) or _continues(contents, part, host)


def _share_along(upper: Cuboid, lower: Cuboid) -> float:
    """How much of the longer of two parts has the other beside it, along the upper one."""
    longer = max(each.overlap(each, upper.along) for each in (upper, lower))
    return upper.overlap(lower, upper.along) / longer if longer else 0.0


def _is_back_of(contents: RoomContents, back: Cuboid, seat: Cuboid) -> bool:
    """Seen from behind, a back hides the near part of its seat."""
    if (
        not fits_seat(seat.high[2], back.high[2], back.breadth)
        or _share_along(back, seat) < _WITHIN
    ):
        return False
    if back.low[2] > seat.high[2] + NARROWEST or back.overlap(seat, back.across) < -_FACE_GAP:
        return False
    between = seat.spanning(2, seat.high[2] - contents.touch, seat.high[2]).lattice()
    between[:, :2] = (between + back.lattice())[:, :2] / 2
    return bool(contents.seen_empty(between).mean() < _SEAT_HOLES)


def _are_shelves(upper: Cuboid, lower: Cuboid, touch: float) -> bool:
    """Their back is taken for the wall, so that little may join one storey to the next."""
    depth = max(each.overlap(each, upper.across) for each in (upper, lower))
    gap, share = upper.low[2] - lower.high[2], _share_along(upper, lower)
    if depth > _SHELF_DEPTH or gap < -2 * touch or upper.overlap(lower, upper.across) < -_TOP_GAP:
        return False
    if min(upper.extents[2], lower.extents[2]) < 3 * touch:
        return bool(upper.high[2] > _SHELF_HEIGHT and gap < _FACE_GAP and share > _WITHIN)
    return bool(upper.high[2] > _TALL and gap < NARROWEST and share > (1 + _WITHIN) / 2)


def _is_leg_of(leg: Cuboid, upper: Cuboid, touch: float) -> bool:
    is_under = upper.low[2] < leg.high[2] + NARROWEST and upper.covers(leg.centre, touch)
    return bool(is_under and leg.length < min(NARROWEST, upper.length))


def _share_a_top(contents: RoomContents, part: Cluster, host: Cluster) -> bool:
    """Whether one top could lie on both. Seen almost edge-on, it gives a sensor no return."""
    widest = _LEG_GAP if part.box.breadth < NARROWEST else _TOP_GAP
    if contents.gaps(part.members, host.members).min() > widest:
        return False
    level = min(part.box.high[2], host.box.high[2])
    top = contents.cluster(part.members, host.members).box.spanning(
        2, level - contents.touch / 2, level
    )
    return bool(contents.seen_empty(top.lattice()).mean() < _TOP_HOLES)


def _continues(contents: RoomContents, part: Cluster, host: Cluster) -> bool:
    """Whether nothing was seen between two parts, and one box fits them both."""
    points, normals = contents.points, contents.normals
    if len(part.members) < FEW or not host.box.covers(points[part.members], _FACE_GAP).any():
        return False
    gaps, nearest = KDTree(points[host.members]).query(points[part.members])
    closest = np.argsort(gaps)[:FEWEST]
    ours, theirs = part.members[closest], host.members[nearest[closest]]
    steps = points[theirs] - points[ours]
    is_alike = np.abs(np.vecdot(steps, normals[theirs])) < 2 * contents.thickness
    is_alike &= np.vecdot(normals[ours], normals[theirs]) > UPWARD
    if gaps.min() > (_FACE_GAP if is_alike.mean() > 0.5 else _ANY_GAP):
        return False
    between = points[ours] + np.multiply.outer((0.25, 0.5, 0.75), steps)
    if contents.seen_empty(between).any(axis=0).mean() > 0.5:
        return False
    axes = host.box.axes
    places = points[np.append(host.members, part.members)] @ axes.T
    whole = Cuboid(axes, places.min(axis=0), places.max(axis=0))
    return (
        excess_empty_space(
            contents, whole, axes, places, np.arange(len(places)) < len(host.members)
        )
        < _JOINED_EXCESS
    )
