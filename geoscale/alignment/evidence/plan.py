"""What a floor plan says of a scan's place in it.

What is in front of the plan is the rooms' contents, unless it is too large or too tall for
furniture. What is behind it conflicts, unless it is seen through a door or a window. Lengths are
in storeys.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from scipy.spatial import KDTree

from geoscale._tables import middle
from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.plans.sight import Hits, Sight
from geoscale.queries.rays import first_hits

#: A cell is upright if the z of its normal is less than this (15°).
_UPRIGHT = 0.259
#: The largest face of a piece of furniture.
_FURNITURE = 0.5
#: How near to the ceiling one may come.
_HEADROOM = 0.12
#: What a larger face counts for, since several pieces may stand in line.
_BY_SIZE = 0.3
#: Large furniture may seem to be so much wall that the plan lacks, as a share of that which it has.
_WARDROBES = 0.1
#: A ray passes through an opening if the wall is seen above it, to within this distance sideways.
_LINTEL = 0.08
#: Within this height of the storey's middle, a level ray is clear of its floor and ceiling.
_CLEAR = 0.3
#: The area of the contents that tell up from down, by lying nearer to one end.
_CONTENTS = 0.1
#: A sensor is held within 40° of upright (this cosine).
_HELD = 0.77
#: The plan's walls are told apart by their normals and offsets, rounded to this.
_ROUNDING = 0.05
#: A wall is seen in full with this area. A sliver may be a door's jamb or the side of a cupboard.
_WALL = 0.1
#: A wall is glimpsed with this area, as over a sofa or between two shelves.
_GLIMPSE = 0.02
#: A cell is level if the z of its normal is more than this (25°).
_LEVEL = 0.9
#: The area of a patch over which a scan errs alike, and which so weighs 1...
_PATCH = 0.003
#: ...plus this share of the scan.
_PATCH_SHARE = 0.001
#: A place is as good as the best if this share as much of its walls agree.
_AS_MUCH = 0.9
#: The same for its floor, some of which may be that of a room which the plan leaves out.
_AS_MUCH_FLOOR = 0.7


@dataclass(frozen=True, eq=False)
class Place:
    """How a `Sight`'s cells lie under one pose."""

    sight: Sight
    pose: Floats
    agreeing: Booleans
    conflicts: Floats  #: the share of each that conflicts
    is_mapped: Booleans  #: whether the plan has anything along each one's ray
    rmse: float  #: of those that agree
    is_upside_down: bool  #: if the contents stand on the floor, and the plan is as it seems
    measurements: dict[str, float]


def place_at(sight: Sight, pose: Floats) -> Place:
    hits = sight.hits(pose, sight.cells)
    rises = np.abs(sight.cells.normals @ pose[2, :3])
    is_upright, is_level, is_mapped = rises < _UPRIGHT, rises > _LEVEL, hits.gaps < np.inf
    up = _up(sight, pose, hits.points[hits.is_in_front & is_mapped])
    is_wall = hits.is_on & is_upright
    behind = hits.shadows * ~_is_seen_through_opening(hits, hits.points[is_wall], up)
    lacking = _lacking(sight, hits, is_upright, up) * (is_upright | is_mapped)
    overbuilt = _is_overbuilt(sight, hits, is_level, hits.points[is_wall])
    walls, gaps = np.count_nonzero(is_wall) + 1, np.abs(hits.gaps[hits.is_on])
    has_sensor = sight.scan.surface.sensor is not None

    def share(cells: Floats | Booleans, slight: float = 0.005) -> float:
        return log(float(cells.sum()) / walls + slight)

    measurements = {
        "wall_area": log(sight.area * walls + 0.02),
        "wall_share": log(walls / (np.count_nonzero(is_upright) + 1)),
        **_walls_seen(sight, hits, is_wall),
        "floor_share": log((np.sum(hits.is_on & is_level) + 5) / (np.sum(is_level) + 5)),
        "width": log(_width(hits.points[is_mapped, :2]) + 0.05),
        "bounds_in_front": share(hits.is_in_front & is_upright & sight.is_outermost, 0.02),
        "behind": share(behind * is_mapped),
        "overbuilt": share(overbuilt),
        "through_openings": share(hits.shadows - behind),
        "lacking": share(lacking * is_mapped, _WARDROBES),
        "unmapped": share(~is_mapped),
        "askew": share(hits.is_near & ~hits.is_on),
        "gap": log(middle(np.append(gaps / sight.cells.slacks[hits.is_on], 1.0)) + 0.05),
        "plan_walls": log(len(sight.storey.walls) + 1),
        "sensors": float(has_sensor),
        "leaning": has_sensor * (1 - abs(float(pose[2, :3] @ sight.up))),
    }
    rmse = float(np.sqrt(gaps @ gaps / max(len(gaps), 1)))
    is_upside_down = up * sight.storey.up < 0
    agreeing, conflicts = hits.is_on & ~overbuilt, np.maximum(behind + lacking, overbuilt)
    return Place(sight, pose, agreeing, conflicts, is_mapped, rmse, is_upside_down, measurements)


def marks_of_places(rivals: Sequence[Place]) -> list[Marks]:
    """A plan may leave out the next room, so what lies beyond it counts only if a rival maps it."""
    marks = []
    for place in rivals:
        sight = place.sight
        is_agreed = np.any([each.agreeing for each in rivals if each.sight is sight], axis=0)
        weight = sight.area / (_PATCH + _PATCH_SHARE * sight.area * len(is_agreed))
        conflicts = place.conflicts * (place.is_mapped | is_agreed)
        marks.append(Marks(weight * place.agreeing, weight * conflicts, sight))
    return marks


def places_alike(rivals: Sequence[Place]) -> Booleans:
    """Which places lay about as much of the scan on walls as the first does, and on the floor."""
    walls, floors = np.transpose(
        [(each.measurements["wall_area"], each.measurements["floor_share"]) for each in rivals]
    )
    return (walls > walls[0] + log(_AS_MUCH)) & (floors > floors[0] + log(_AS_MUCH_FLOOR))


def _walls_seen(sight: Sight, hits: Hits, is_wall: Booleans) -> dict[str, float]:
    """Two walls that cross fit any corner. Each further one has to be at the right distance."""
    normals = hits.normals[is_wall, :2]
    planes = np.column_stack([normals, np.vecdot(normals, hits.crossings[is_wall, :2])])
    keys = np.round(planes / _ROUNDING).astype(np.int64) @ (1, 1 << 16, 1 << 32)
    areas = sight.area * np.sort(np.unique(keys, return_counts=True)[1])[::-1]
    across = sight.area * np.linalg.eigvalsh(normals.T @ normals)[0]
    return {
        "walls": log(np.minimum(areas / _WALL, 1).sum() + 0.5),
        "glimpsed_walls": log(np.minimum(areas / _GLIMPSE, 1).sum() + 0.5),
        "past_two_walls": log(areas[2:].sum() + 0.02),
        "across": log(max(across, 0) + 0.01),
    }


def _width(places: Floats) -> float:
    """The spread of some places (n, 2) in their narrowest direction."""
    return float(np.sqrt(abs(np.linalg.eigvalsh(np.cov(places.T))[0]))) if len(places) > 2 else 0.0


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


def _is_overbuilt(sight: Sight, hits: Hits, is_level: Booleans, walls: Floats) -> Booleans:
    """Which level cells run on through a wall of the plan, where none of the scan's `walls` is.

    A cloud without a sensor has short rays, which would pass on either side of such a wall.
    """
    first, second = sight.spans[is_level[sight.spans[:, 0]]].T
    starts, rays = hits.points[first], hits.points[second] - hits.points[first]
    starts[:, 2], rays[:, 2] = starts[:, 2].clip(-_CLEAR, _CLEAR), 0
    runs, normals = first_hits(sight.storey.triangles, starts, rays)
    margins = np.minimum(runs, 1 - runs.clip(max=1)) * np.abs(np.vecdot(rays, normals))
    cut = np.flatnonzero(margins > 2 * sight.cells.slacks[first])
    crossings = starts[cut] + runs[cut, None] * rays[cut]
    is_unseen = KDTree(walls[:, :2]).query(crossings[:, :2])[0] > _LINTEL
    found = np.zeros(len(is_level), bool)
    found[first[cut[is_unseen]]] = True
    return found


def _lacking(sight: Sight, hits: Hits, is_upright: Booleans, up: int) -> Floats:
    """How surely each cell is of a wall or a floor that the plan lacks, and not of furniture."""
    labels = sight.cells.labels + 1
    in_front = hits.is_in_front & (labels > 0)
    in_front &= is_upright | sight.is_outermost
    is_high = (up * hits.points[:, 2] > 0.5 - _HEADROOM) & is_upright & sight.storey.has_both_ends
    lacking, high = (np.bincount(labels, each) for each in (in_front, in_front & is_high))
    sure = np.where(high > 1, 1.0, _BY_SIZE * (lacking * sight.area > _FURNITURE))
    return in_front * (sure * (lacking > np.bincount(labels) / 2))[labels]
