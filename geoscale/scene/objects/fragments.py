"""Joining the fragments of a piece that occlusion or a sensor parted. Lengths are in metres."""

import numpy as np
from scipy.spatial import KDTree

from geoscale.scene.objects.clutter import FEW, FEWEST, UPWARD, Clutter, Thing
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.cuts import emptiness
from geoscale.scene.objects.kinds import HIGHEST_BACK, NARROWEST, SHORTEST_BACK, fits_seat

#: The widest gap anywhere in a piece.
_ANY_GAP = 0.15
#: The widest gap in a top.
_TOP_GAP = 0.3
#: The widest gap in an upright face.
_FACE_GAP = 0.6
#: The widest gap between two legs.
_LEG_GAP = 0.9
#: A fragment belongs to a thing if this share of it lies within its footprint, or along it.
_WITHIN = 0.6
#: Two completed boxes are one thing if this share of the smaller is inside the other.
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


def joined(clutter: Clutter, parts: list[Thing]) -> list[Thing]:
    """Each part joins the first larger one that it is a fragment of."""
    things = list[Thing]()
    for part in sorted(parts, key=lambda each: -len(each.members)):
        for number, host in enumerate(things):
            if _belongs(clutter, part, host):
                things[number] = clutter.thing(host.members, part.members)
                break
        else:
            things.append(part)
    return parts if len(things) == len(parts) else joined(clutter, things)


def absorbed(clutter: Clutter, things: list[Thing], whole: list[Cuboid]) -> list[Thing]:
    """With small things joined to a larger one whose completed box they are mostly inside."""
    kept: dict[int, Thing] = {}
    for number in np.argsort([-len(each.members) for each in things], kind="stable").tolist():
        for host in kept:
            is_shared = _overlap(whole[number], whole[host]) > _SAME
            if is_shared or _is_inside(clutter, things[number], whole[host]):
                kept[host] = clutter.thing(kept[host].members, things[number].members)
                break
        else:
            kept[number] = things[number]
    return list(kept.values())


def _overlap(first: Cuboid, second: Cuboid) -> float:
    """The share of the smaller box that is inside the other."""
    small, large = sorted((first, second), key=lambda each: each.extents.prod())
    probes = small.lattice()
    is_between = (probes[:, 2] > large.low[2]) & (probes[:, 2] < large.high[2])
    return float(np.mean(large.covers(probes) & is_between))


def _is_inside(clutter: Clutter, part: Thing, host: Cuboid) -> bool:
    """It may stick out of the top if it is a back, or if the host is tall."""
    box, top, slack = part.box, host.high[2], 2 * clutter.touch
    if box.low[2] > top - slack or box.high[2] < host.low[2]:
        return False
    is_back = fits_seat(top, box.high[2], box.breadth) and box.length > SHORTEST_BACK
    is_held = box.high[2] < top + slack or top > HIGHEST_BACK or is_back
    return bool(is_held and _lies_within(clutter, part, host))


def _lies_within(clutter: Clutter, part: Thing, host: Cuboid) -> bool:
    return bool(host.covers(clutter.points[part.members], clutter.touch).mean() > _WITHIN)


def _belongs(clutter: Clutter, part: Thing, host: Thing) -> bool:
    if not host.box.covers(clutter.points[part.members], _LEG_GAP).any():
        return False
    lower, upper = sorted((part.box, host.box), key=lambda each: each.high[2])
    if upper.high[2] < lower.high[2] + clutter.touch:
        if _lies_within(clutter, part, host.box) or _share_a_top(clutter, part, host):
            return True
    elif _is_back_of(clutter, upper, lower) or _are_shelves(upper, lower, clutter.touch):
        return True
    elif upper.low[2] > lower.high[2] - clutter.touch:
        return _is_leg_of(lower, upper, clutter.touch)
    return _lies_within(clutter, part, host.box) or _continues(clutter, part, host)


def _share_along(upper: Cuboid, lower: Cuboid) -> float:
    """How much of the longer of two parts has the other beside it, along the upper one."""
    longer = max(each.overlap(each, upper.along) for each in (upper, lower))
    return upper.overlap(lower, upper.along) / longer if longer else 0.0


def _is_back_of(clutter: Clutter, back: Cuboid, seat: Cuboid) -> bool:
    """Seen from behind, a back hides the near part of its seat."""
    if (
        not fits_seat(seat.high[2], back.high[2], back.breadth)
        or _share_along(back, seat) < _WITHIN
    ):
        return False
    if back.low[2] > seat.high[2] + NARROWEST or back.overlap(seat, back.across) < -_FACE_GAP:
        return False
    between = seat.spanning(2, seat.high[2] - clutter.touch, seat.high[2]).lattice()
    between[:, :2] = (between + back.lattice())[:, :2] / 2
    return bool(clutter.seen_empty(between).mean() < _SEAT_HOLES)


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


def _share_a_top(clutter: Clutter, part: Thing, host: Thing) -> bool:
    """Whether one top could lie on both. Seen almost edge-on, it gives a sensor no return."""
    widest = _LEG_GAP if part.box.breadth < NARROWEST else _TOP_GAP
    if clutter.gaps(part.members, host.members).min() > widest:
        return False
    level = min(part.box.high[2], host.box.high[2])
    top = clutter.thing(part.members, host.members).box.spanning(
        2, level - clutter.touch / 2, level
    )
    return bool(clutter.seen_empty(top.lattice()).mean() < _TOP_HOLES)


def _continues(clutter: Clutter, part: Thing, host: Thing) -> bool:
    """Whether nothing was seen between two parts, and one box fits them both."""
    points, normals = clutter.points, clutter.normals
    if len(part.members) < FEW or not host.box.covers(points[part.members], _FACE_GAP).any():
        return False
    gaps, nearest = KDTree(points[host.members]).query(points[part.members])
    closest = np.argsort(gaps)[:FEWEST]
    ours, theirs = part.members[closest], host.members[nearest[closest]]
    steps = points[theirs] - points[ours]
    is_alike = np.abs(np.vecdot(steps, normals[theirs])) < 2 * clutter.thickness
    is_alike &= np.vecdot(normals[ours], normals[theirs]) > UPWARD
    if gaps.min() > (_FACE_GAP if is_alike.mean() > 0.5 else _ANY_GAP):
        return False
    between = points[ours] + np.multiply.outer((0.25, 0.5, 0.75), steps)
    if clutter.seen_empty(between).any(axis=0).mean() > 0.5:
        return False
    axes = host.box.axes
    places = points[np.append(host.members, part.members)] @ axes.T
    whole = Cuboid(axes, places.min(axis=0), places.max(axis=0))
    return (
        emptiness(clutter, whole, axes, places, np.arange(len(places)) < len(host.members))
        < _JOINED_EXCESS
    )
