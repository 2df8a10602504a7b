"""Telling apart the things in a room.

What touches is one lump. Things that stand on a top are lifted off it, a lump is cut where one box
would take in much empty space, and the fragments that occlusion leaves are joined again.
"""

import numpy as np

from geoscale._types import Booleans
from geoscale.scene.layouts.room import NOTHING
from geoscale.scene.objects.clutter import FEWEST, UPWARD, Clutter, Thing
from geoscale.scene.objects.cuts import cut
from geoscale.scene.objects.fragments import joined
from geoscale.scene.objects.kinds import HIGHEST_BACK, HIGHEST_SEAT
from geoscale.scene.objects.supported import lifted

#: A sine. Mixed pixels make sheets that join an edge to what is behind it, and are seen edge-on.
_EDGE_ON = 0.15
#: In metres: about how far pictures, curtains, rugs and a sensor's bending stand out from a room.
_LININGS = 0.06, 0.12
#: In metres: the widest shade of a lamp.
_SMALL = 0.5
#: A thing is no more than such a lining if this share of it is.
_MOSTLY = 0.75


def find_things(clutter: Clutter) -> list[Thing]:
    is_lining, riders, parts = _lining(clutter), list[Thing](), list[Thing]()
    # A low lining may be a headboard, or the back of a sofa.
    is_left = _left_over(clutter) & (~is_lining | (clutter.points[:, 2] < HIGHEST_BACK))
    for lump in clutter.lumps(np.flatnonzero(is_left)):
        on_top, rest = lifted(clutter, lump)
        riders += on_top
        for each in clutter.lumps(rest) if on_top else [rest]:
            parts += cut(clutter, clutter.thing(each))
    standing = list[Thing]()
    for thing in joined(clutter, parts):
        on_top, rest = lifted(clutter, thing.members)
        riders += on_top
        if len(rest) >= FEWEST:
            left = clutter.thing(rest)
            # It may be the upper part of a thing on a top, as a lamp's shade is.
            is_aloft = left.box.low[2] > HIGHEST_SEAT and left.box.length < _SMALL
            (riders if is_aloft else standing).append(left)
    things = standing + joined(clutter, riders)
    return [each for each in things if is_lining[each.members].mean() < _MOSTLY]


def _left_over(clutter: Clutter) -> Booleans:
    """The cells within the room that are on no floor, ceiling or wall, and are no mixed pixels."""
    shell, cells = clutter.shell, clutter.shell.survey.cells
    sines = np.abs(np.vecdot(cells.normals, cells.rays))
    is_real = (sines > _EDGE_ON) | (cells.normals[:, 2] > UPWARD)
    return is_real & (shell.labels(cells) == NOTHING) & shell.holds(cells.points)


def _lining(clutter: Clutter) -> Booleans:
    """The cells that have the floor, the ceiling or a wall just behind them."""
    cells = clutter.shell.survey.cells
    sunk = [cells.points - depth * clutter.metre * cells.normals for depth in _LININGS]
    labels = [clutter.shell.labels(cells._replace(points=each)) for each in sunk]
    return np.max(labels, axis=0) != NOTHING
