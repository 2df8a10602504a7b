"""What sensors and renderers write where they saw nothing."""

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats, Integers

#: What 16-bit depth cameras write, besides 0, where they measured nothing.
_SATURATED = 65535
#: The greatest half float.
_HALF_MAX = 65504
#: The depth of Blender's background.
_RENDERED_SKY = 1e10
#: A depth shared by many pixels is a far plane if it is this many times the next, whatever it is...
_FAR_GAP = 1000
#: ...or this many times, and a power of ten, as clipping distances are.
_ROUND_FAR_GAP = 10
#: The origin is off the surface if the nearest point is this many of its spacings away.
_ISOLATED = 10
#: The points around the origin that show the spacing there.
_NEAREST = 64


def measured_depths(depths: Floats) -> Booleans:
    """False where a depth is zero, negative, saturated, not finite, or the far plane's."""
    measured = (depths > 0) & (depths < np.inf) & (depths != _SATURATED)
    farthest = depths.max(where=measured, initial=0)
    nearer = measured & (depths < farthest)
    if farthest == _HALF_MAX:
        return nearer
    if np.count_nonzero(depths == farthest) < 2:
        return measured
    if farthest >= _RENDERED_SKY:
        return nearer
    if not nearer.any():
        return measured
    gap = _ROUND_FAR_GAP if np.log10(farthest).is_integer() else _FAR_GAP
    return nearer if farthest >= gap * depths.max(where=nearer, initial=0) else measured


def empty_beams(points: Floats, *, organised: bool) -> Booleans:
    """Which of the points (n, 3) are the 0 0 0 that lidars write for a beam with no return.

    A surface can pass through the origin too. Then it has one point there, or as many copies as
    it has of its other points, and more points close by.
    """
    zeros = (points[:, 0] == 0) & (points[:, 1] == 0) & (points[:, 2] == 0)
    count = np.count_nonzero(zeros)
    if count < (1 if organised else 2):
        return np.zeros_like(zeros)
    others = points[~zeros & np.isfinite(points).all(axis=1)].astype(np.float64)
    if len(others) > _NEAREST:
        nearest = others[np.argpartition(np.abs(others).max(axis=1), _NEAREST)[:_NEAREST]]
    else:
        nearest = others
    distinct = np.unique(nearest, axis=0)
    has_copies = 2 * len(distinct) <= len(nearest)
    if len(distinct) < 2 or (count > 1 and not has_copies):
        return zeros
    spacing = np.median(KDTree(distinct).query(distinct, 2)[0][:, 1])
    return zeros & (np.abs(nearest).max(axis=1).min() > _ISOLATED * spacing)


def around_origin(points: Floats) -> Integers:
    """The rows by which `empty_beams` decides: two that are 0 0 0, and the nearest others."""
    x, y, z = np.abs(points.T)
    reach = np.maximum(np.maximum(x, y), z)
    others = np.flatnonzero((reach > 0) & (reach < np.inf))
    if len(others) > _NEAREST:
        others = others[np.argpartition(reach[others], _NEAREST)[:_NEAREST]]
    return np.append(np.flatnonzero(reach == 0)[:2], others)
