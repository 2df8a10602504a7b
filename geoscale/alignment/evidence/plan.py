"""What speaks against a place in a plan.

What is in front of the plan is the rooms' contents, unless it is too large or too tall for
furniture. What is behind it conflicts, unless it is seen through a door or a window. Lengths are
in storeys.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoscale._types import Booleans, Floats
from geoscale.alignment.plans.sight import Hits, Sight

#: A cell is upright if the z of its normal is less than this (15°).
_UPRIGHT = 0.259
#: The largest face of a piece of furniture, and how near to the ceiling one may come.
_FURNITURE, _HEADROOM = 0.5, 0.12
#: What a larger face counts for, since several pieces may stand in line.
_BY_SIZE = 0.3
#: A ray passes through an opening if the wall is seen above it, to within this distance sideways.
_LINTEL = 0.08
#: The area of the contents that tell up from down, by lying nearer to one end.
_CONTENTS = 0.1
#: A sensor is held within 40° of upright (this cosine).
_HELD = 0.77
#: A place fits if its conflicts are less than this share of the walls that agree, and those walls
#: are at least this share of the scan.
_MOST_CONFLICT, _LEAST_WALLS = 0.1, 0.1
#: A place is refuted by so many times the conflicts of another, and this area and this share of the
#: scan more.
_MARGIN, _LEAST_AREA, _LEAST_SHARE = 2.0, 0.05, 0.02


class Place(NamedTuple):
    """How a `Sight`'s cells lie under one pose."""

    pose: Floats
    agreeing: Booleans
    conflicts: Floats  #: the area of each that conflicts
    is_mapped: Booleans  #: whether the plan has anything along each one's ray
    wall_area: float  #: of those that agree
    fits: bool
    is_upside_down: bool  #: if the contents stand on the floor, and the plan is as it seems

    def refutes(self, other: "Place", area: float) -> bool:
        """Only the cells on which they differ count. `area` is that of the whole scan."""
        # A plan may leave out the next room, so what lies beyond it counts only if it agrees here.
        theirs = other.conflicts[self.agreeing | (other.is_mapped & (self.conflicts == 0))]
        ours = self.conflicts[other.agreeing]
        return bool(theirs.sum() > _MARGIN * ours.sum() + _LEAST_AREA + _LEAST_SHARE * area)


def place_at(sight: Sight, pose: Floats) -> Place:
    hits = sight.hits(pose, sight.cells)
    is_upright, is_mapped = np.abs(sight.cells.normals @ pose[2, :3]) < _UPRIGHT, hits.gaps < np.inf
    up = _up(sight, pose, hits.points[hits.is_in_front & is_mapped])
    walls = hits.points[hits.is_on & is_upright]
    conflicts = hits.shadows * ~_is_seen_through_opening(hits, walls, up)
    conflicts += _lacking(sight, hits, is_upright, up) * (is_upright | is_mapped)
    needed = max(_LEAST_WALLS * len(conflicts), float(conflicts @ is_mapped) / _MOST_CONFLICT)
    fits = len(walls) > needed
    conflicts, wall_area = sight.area * conflicts, sight.area * len(walls)
    is_upside_down = up * sight.storey.up < 0
    return Place(pose, hits.is_on, conflicts, is_mapped, wall_area, fits, is_upside_down)


def _up(sight: Sight, pose: Floats, contents: Floats) -> int:
    """The sign of the z that the contents stand on, unless the scan's frame says otherwise."""
    lowness = -sight.area * np.sign(contents[:, 2]).sum()
    habit = pose[2, :3] @ sight.up
    if abs(lowness) < _CONTENTS or (lowness * habit < 0 and abs(habit) > _HELD):
        return sight.storey.up
    return int(np.sign(lowness))


def _is_seen_through_opening(hits: Hits, walls: Floats, up: int) -> Booleans:
    """Which rays cross the plan below some of the scan's `walls`."""
    behind, is_open = np.flatnonzero(hits.shadows), np.zeros(len(hits.shadows), bool)
    crossings = hits.crossings[behind]
    pairs = KDTree(crossings[:, :2]).sparse_distance_matrix(
        KDTree(walls[:, :2]), _LINTEL, output_type="ndarray"
    )
    is_below = up * (walls[pairs["j"], 2] - crossings[pairs["i"], 2]) > 0
    is_open[behind[pairs["i"][is_below]]] = True
    return is_open


def _lacking(sight: Sight, hits: Hits, is_upright: Booleans, up: int) -> Floats:
    """How surely each cell is of a wall or a floor that the plan lacks, and not of furniture."""
    labels = sight.cells.labels + 1
    in_front = hits.is_in_front & (labels > 0)
    in_front &= is_upright | np.append(False, sight.is_outermost)[labels]
    is_high = (up * hits.points[:, 2] > 0.5 - _HEADROOM) & is_upright & sight.storey.has_both_ends
    lacking, high = (np.bincount(labels, each) for each in (in_front, in_front & is_high))
    sure = np.where(high > 1, 1.0, _BY_SIZE * (lacking * sight.area > _FURNITURE))
    return in_front * (sure * (lacking > np.bincount(labels) / 2))[labels]
