"""What two scans' large planes say of a pose, also where the scans do not meet.

A floor or a wall runs on beyond the part that one scan saw, and the other should respect it.
"""

from math import log
from typing import NamedTuple

import numpy as np

from geoscale._types import Floats
from geoscale.alignment.pairing import Pairing
from geoscale.features.described import Features
from geoscale.surface.transforms import apply, inverted, scale_of

#: Each scan is represented by so many points.
_POINTS = 400
#: A plane bounds its scan if less than this share of that lies behind it...
_STRAY = 0.02
#: ...by this many cells.
_BEHIND = 4.0
#: The other scan lies beyond it from this many cells, which allows for a slight tilt.
_BEYOND = 6.0
#: A plane with this share of its scan's area counts in full.
_LARGE = 0.1
#: Planes that are further from parallel or square than this many radians are merely unrelated.
_ASKEW = 0.3
#: The skew of scans that have no planes, which is about the usual one.
_USUAL_SKEW = 0.1
#: A plane is shared in full if this many of its cells agree.
_SHARED = 40.0


class _LargePlanes(NamedTuple):
    normals: Floats  #: (k, 3)
    offsets: Floats
    shares: Floats  #: of the scan's area
    bounding: Floats  #: how surely each is a floor or a wall, behind which nothing should be


def plane_measurements(pairing: Pairing, pose: Floats, agreeing: Floats) -> dict[str, float]:
    """`agreeing` is the area that agrees on each plane of the smaller surface, in cells."""
    small = pairing.small, pairing.fine_level
    large = pairing.large, pairing.large_level(pairing.fine_level)
    ours, theirs = _large_planes(*small), _large_planes(*large)
    beyond = max(
        _beyond(theirs, apply(pose, _points(*small)), pairing.unit),
        _beyond(ours, apply(inverted(pose), _points(*large)), pairing.unit / pairing.scale),
    )
    return {
        "shared_planes": log(np.minimum(agreeing / _SHARED, 1).sum() + 1),
        "beyond_planes": log(beyond + 0.01),
        "skew": log(_skew(ours, theirs, pose[:3, :3] / scale_of(pose)) + 0.01),
    }


def _points(scan: Features, level: int) -> Floats:
    return scan.sample_points(level, _POINTS).points


def _large_planes(scan: Features, level: int) -> _LargePlanes:
    def make() -> _LargePlanes:
        (planes, labels), cells = scan.planes(level), scan.space.cells(level)
        normals = np.reshape([each.normal for each in planes], (-1, 3))
        offsets = np.array([each.point @ each.normal for each in planes])
        areas = np.bincount(labels + 1, cells.samples.areas, len(planes) + 1)
        shares = areas[1:] / areas.sum()
        behind = _shares_behind(normals, offsets, _points(scan, level), _BEHIND * cells.spacing)
        bounding = (behind < _STRAY) * np.minimum(shares / _LARGE, 1)
        return _LargePlanes(normals, offsets, shares, bounding)

    return scan.cached(("large planes", level), make)


def _shares_behind(normals: Floats, offsets: Floats, points: Floats, depth: float) -> Floats:
    return (normals @ points.T < offsets[:, None] - depth).sum(axis=1) / len(points)


def _beyond(planes: _LargePlanes, points: Floats, cell: float) -> float:
    """The greatest share of some points that lies beyond one bounding plane."""
    shares = _shares_behind(planes.normals, planes.offsets, points, _BEYOND * cell)
    return float((shares * planes.bounding).max(initial=0))


def _skew(ours: _LargePlanes, theirs: _LargePlanes, rotation: Floats) -> float:
    """The mean angle by which a plane of each scan misses being parallel or square."""
    if not (len(ours.shares) and len(theirs.shares)):
        return _USUAL_SKEW
    angles = np.arccos(np.minimum(np.abs(theirs.normals @ rotation @ ours.normals.T), 1))
    missed = np.minimum(np.minimum(angles, np.pi / 2 - angles), _ASKEW)
    return float(theirs.shares @ missed @ ours.shares / (theirs.shares.sum() * ours.shares.sum()))
