"""Telling apart the objects in a room.

Cells that touch are one component. Objects that stand on a top are split off it, a component is cut
where one box would take in much empty space, and the fragments that occlusion leaves are joined.
"""

import numpy as np

from geoscale._types import Booleans
from geoscale.scene.layouts.room import NOTHING
from geoscale.scene.objects.contents import FEWEST, UPWARD, Cluster, RoomContents
from geoscale.scene.objects.cuts import cut
from geoscale.scene.objects.fragments import join_fragments
from geoscale.scene.objects.kinds import HIGHEST_BACK, HIGHEST_SEAT
from geoscale.scene.objects.supported import split_off_supported

#: A sine. Mixed pixels make sheets that join an edge to what is behind it, and are seen edge-on.
_EDGE_ON = 0.15
#: In metres: about how far pictures, curtains, rugs and a sensor's bending stand out from a room.
_STANDS_OUT = 0.06, 0.12
#: In metres: the widest shade of a lamp.
_SMALL = 0.5
#: An object is no more than such a lining if this share of it is.
_MOSTLY = 0.75


def find_clusters(contents: RoomContents) -> list[Cluster]:
    is_near_shell = _near_shell(contents)
    supported = list[Cluster]()
    parts = list[Cluster]()
    # A low lining may be a headboard, or the back of a sofa.
    is_left = _left_over(contents) & (~is_near_shell | (contents.points[:, 2] < HIGHEST_BACK))
    for component in contents.components(np.flatnonzero(is_left)):
        on_top, rest = split_off_supported(contents, component)
        supported += on_top
        for each in contents.components(rest) if on_top else [rest]:
            parts += cut(contents, contents.cluster(each))
    standing = list[Cluster]()
    for cluster in join_fragments(contents, parts):
        on_top, rest = split_off_supported(contents, cluster.members)
        supported += on_top
        if len(rest) >= FEWEST:
            left = contents.cluster(rest)
            # It may be the upper part of an object on a top, as a lamp's shade is.
            is_raised = left.box.low[2] > HIGHEST_SEAT and left.box.length < _SMALL
            (supported if is_raised else standing).append(left)
    clusters = standing + join_fragments(contents, supported)
    return [each for each in clusters if is_near_shell[each.members].mean() < _MOSTLY]


def _left_over(contents: RoomContents) -> Booleans:
    """The cells within the room that are on no floor, ceiling or wall, and are no mixed pixels."""
    shell, cells = contents.shell, contents.shell.scanned.cells
    sines = np.abs(np.vecdot(cells.normals, cells.rays))
    is_real = (sines > _EDGE_ON) | (cells.normals[:, 2] > UPWARD)
    return is_real & (shell.labels(cells) == NOTHING) & shell.holds(cells.points)


def _near_shell(contents: RoomContents) -> Booleans:
    """The cells that have the floor, the ceiling or a wall just behind them."""
    cells = contents.shell.scanned.cells
    sunk = [cells.points - depth * contents.metre * cells.normals for depth in _STANDS_OUT]
    labels = [contents.shell.labels(cells._replace(points=each)) for each in sunk]
    return np.max(labels, axis=0) != NOTHING
