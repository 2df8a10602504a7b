"""Every place in a plan that a scan fits.

Two of its walls and its floor or ceiling are laid on each three planes of the plan that meet at the
same angles. No place is passed over, so rooms that are alike all come up.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from geoscale._tables import rows_of
from geoscale._types import Floats
from geoscale.alignment.evidence.plan import Place, place_at
from geoscale.alignment.icp.step import icp_step
from geoscale.alignment.plans.sight import STRAY, THICK, Sight, SightCells
from geoscale.alignment.poses import SAME, displacement, distinct
from geoscale.surface.transforms import from_parts, inverted, normalised

#: Two planes cross if they are this far from parallel.
_CROSSING = np.radians(25)
#: Two angles are the same within this. A depth camera shows a square corner up to 7° out.
_SAME_ANGLE = np.radians(10)
#: The most pairs of a scan's upright planes that are tried. Some are its furniture's.
_PAIRS = 9
#: How high a scan may be, in storeys, if the plan has a floor and a ceiling.
_HIGHEST = 1.1
#: The same if it lacks one.
_HIGHEST_IF_OPEN = 2.0
#: The share of a scan that may lie below its floor or above its ceiling, as seen from a window.
_OUTDOORS = 0.25
#: A pose is kept if one of so many cells of each of its three planes lands on the plan.
_PROBES = 4
#: Those that remain are scored on so many cells.
_SCORED = 100
#: A cell behind the plan costs this much.
_BEHIND = 2.0
#: The best so many are fitted.
_FITTED = 48
#: The cells of that fit.
_FIT_CELLS = 500
#: Its reaches, in storeys.
_REACHES = 0.08, 0.05, 0.03, 0.03
#: A rough pose is off by less than this share of the scan's size.
_ROUGH = 0.25
#: In choosing the place whose slides are tried, a cell in conflict costs this many that agree.
_CONFLICT = 4.0
#: In storeys: a pose is slid so far, which is about the depth of furniture.
_SLIDE = 0.2
#: The last fit has these reaches, as shares of the gap within which a cell is on the plan.
_CLOSE_REACHES = np.array([1.5, 1.0, 1.0])


def places_in(sight: Sight, rough: Floats | None = None) -> list[Place]:
    """All that are likely, or those near a `rough` mesh-from-scan pose; and slides of the best."""
    places = [place_at(sight, pose) for pose in _poses_in(sight, rough)]
    places = sorted((each for each in places if not each.is_upside_down), key=_cost)
    if not places:
        return []
    places += [place_at(sight, pose) for pose in _slid(places[0])]
    own = np.array([each.pose for each in places]) @ sight.own_from_scan
    return [places[k] for k in distinct(sight.scan, own, SAME / 4)]


def _cost(place: Place) -> float:
    return float(_CONFLICT * place.conflicts.sum() - place.agreeing.sum())


def _slid(place: Place) -> list[Floats]:
    """The pose, moved along each wall and upward. What held it that way may be furniture."""
    labels = place.sight.cells.labels[place.agreeing]
    normals = place.sight.planes[np.unique(labels[labels >= 0]), :3] @ place.pose[:3, :3].T
    along = normalised(np.cross(normals[np.abs(normals[:, 2]) < 0.5], (0, 0, 1)))
    along = np.vstack([along[~np.tril(np.abs(along @ along.T) > 0.99, -1).any(axis=1)], (0, 0, 1)])
    return [from_parts(np.eye(3), _SLIDE * each) @ place.pose for each in (*along, *-along)]


def _poses_in(sight: Sight, rough: Floats | None) -> Floats:
    poses = np.concatenate([np.empty((0, 4, 4)), *_proposed(sight)])
    if rough is not None:
        poses = poses[displacement(sight.scan, sight.mesh_from_scan(poses), rough) < _ROUGH]
    if not len(poses):
        return poses
    hits = sight.hits(poses, sight.fewer(_SCORED))
    poses = poses[np.argsort((_BEHIND * hits.shadows - hits.is_on).sum(axis=1), kind="stable")]
    kept = distinct(sight.scan, poses @ sight.own_from_scan, SAME / 5, _FITTED)
    return _fitted(sight, poses[kept], sight.fewer(_FIT_CELLS), _REACHES)


def settled(sight: Sight, rough: Floats) -> Floats:
    """The pose that ICP alone reaches from a rough mesh-from-scan one."""
    start = sight.storey.upright_from_mesh @ rough @ inverted(sight.own_from_scan)
    return _fitted(sight, start[None], sight.fewer(_FIT_CELLS), _REACHES)[0]


def closely_fitted(sight: Sight, pose: Floats) -> Floats:
    """The last fit, on all the cells."""
    reaches = _CLOSE_REACHES * np.median(sight.cells.slacks)
    return _fitted(sight, pose[None], sight.cells, reaches)[0]


def _fitted(sight: Sight, poses: Floats, cells: SightCells, reaches: Iterable[float]) -> Floats:
    """ICP, in which each cell's partner is the face that its ray meets."""
    for reach in reaches:
        hits = sight.hits(poses, cells)
        gaps = np.where(hits.is_facing, hits.gaps, np.inf)
        steps = [
            icp_step(hits.points[k], gaps[k], hits.normals[k], reach, tuple(centre), 1.0)
            for k, centre in enumerate(poses[:, :3, 3].tolist())
        ]
        poses = np.array(steps) @ poses
    return poses


def _proposed(sight: Sight) -> Iterator[Floats]:
    storey, cells = sight.storey, sight.cells
    for labels in _corners(sight):
        ours = sight.planes[labels]
        poses = np.concatenate([_laid_on(ours, level, storey.walls) for level in storey.levels])
        if sight.scan.surface.sensor is not None:
            poses = poses[sight.is_from_within(poses)]
        for label in labels[::-1]:
            own = np.flatnonzero(cells.labels == label)
            probes = rows_of(cells, own[(np.arange(1, 2 * _PROBES, 2) * len(own)) // (2 * _PROBES)])
            poses = poses[sight.hits(poses, probes).is_near.any(axis=1)]
        yield poses


def _corners(sight: Sight) -> Iterator[list[int]]:
    """The labels of a plane that may be the scan's floor or ceiling, and of two walls on it."""
    cells, normals = sight.cells, sight.planes[:, :3]
    sizes = np.bincount(cells.labels + 1, minlength=len(normals) + 1)[1:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    highest = _HIGHEST if sight.storey.has_both_ends else _HIGHEST_IF_OPEN
    beyond = np.mean((sight.heights < -THICK) | (sight.heights > highest), axis=1)[order]
    ends = np.r_[order[beyond < STRAY], order[beyond < _OUTDOORS]]
    axes = list[Floats]()
    for level in ends:
        if any(normals[level] @ each > np.cos(_CROSSING) for each in axes):
            continue
        axes.append(normals[level])
        walls = order[np.abs(normals[order] @ normals[level]) < np.sin(_SAME_ANGLE)]
        pairs = sorted(combinations(walls, 2), key=lambda pair: -sizes[list(pair)].prod())
        crossing = (
            [level, a, b] for a, b in pairs if abs(normals[a] @ normals[b]) < np.cos(_CROSSING)
        )
        yield from islice(crossing, _PAIRS)


def _laid_on(ours: Floats, level: Floats, walls: Floats) -> Floats:
    """The poses that lay three planes (3, 4) on a level one, and on any two of some walls."""
    angle = np.arctan2(np.cross(ours[1, :3], ours[2, :3]) @ ours[0, :3], ours[1, :3] @ ours[2, :3])
    headings = level[2] * np.arctan2(walls[:, 1], walls[:, 0])
    first, second = np.nonzero(np.cos(headings - headings[:, None] - angle) > np.cos(_SAME_ANGLE))
    theirs = np.stack([np.tile(level, (len(first), 1)), walls[first], walls[second]], axis=1)
    poses = np.tile(np.eye(4), (len(first), 1, 1))
    poses[:, :3, :3] = _frames(theirs).mT @ _frames(ours)
    shifts = np.linalg.solve(theirs[..., :3], theirs[..., 3:] - ours[:, 3:])
    poses[:, :3, 3:] = shifts
    return poses


def _frames(planes: Floats) -> Floats:
    """(..., 3, 3) rows at right angles, from the normals of the first two of some planes."""
    first = planes[..., 0, :3]
    second = normalised(np.cross(first, planes[..., 1, :3]))
    return np.stack([first, second, np.cross(first, second)], axis=-2)
