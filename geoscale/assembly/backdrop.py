"""The frames of a turntable: what stays put is the backdrop, and what moves is the subject.

The frames are compared as they lie, in the frame of their one fixed sensor.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from geoscale._tables import joined
from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE, FreeSpace, free_space_of, unseen
from geoscale.alignment.pairing import FINE_LEVEL
from geoscale.assembly.layout import BULGING, outwardness
from geoscale.features.described import Features
from geoscale.features.planes import Slab, find_planes
from geoscale.queries.nearest import SamplePoints, SurfaceIndex
from geoscale.surface.colors import sample_colors
from geoscale.surface.graph.samples import Samples, measure_noise, restricted
from geoscale.surface.surface import Surface

#: The number of a pile's scans that are tried as frames of a turntable.
_ANCHORS = 4
#: The number of frames that stand for all of them.
_REFERENCES = 6
#: A turntable has at least this share of the pile's scans, and three unless the pile has two.
_LEAST_FRAMES = 0.2
#: Two scans may be frames of one turntable if this share of their points stays put.
_SOME_STAYS = 0.2
#: The number of points on which that is tested.
_PROBED = 300
#: The points of each reference frame that show where things move.
_POINTS = 20_000
#: Two sensors are in one place within this share of a scan's size.
_SAME_PLACE = 1e-3
#: The same for viewpoints that were inferred.
_SAME_GUESS = 0.5
#: A point stays put within this many times the median gap between frames.
_PER_GAP = 6.0
#: That distance is at least this many of the point's spacings.
_CLOSEST = 1.5
#: It is at most this many.
_WIDEST = 6.0
#: A point has moved if this share of the other frames saw none there.
_QUORUM = 0.3
#: Its colour has changed if it differs by this share of white, once the exposures are made equal.
_REPAINTED = 0.15
#: The subject's ball is this many times as wide as the one that holds half of what moves.
_BALL = 2.2
#: The fewest points of each frame that must move.
_FEWEST_MOVED = 20
#: The least share of a frame's points that lie outside the ball, as its backdrop.
_LEAST_BACKDROP = 0.1
#: The greatest share of the backdrop that may move.
_MOST_MOVING = 0.02
#: The least share of the backdrop that must stay put. The rest may be hidden.
_STEADY = 0.7
#: What stays put may be the body of one object if its normals point this much away from its centre.
_CONVEX = 0.3
#: It is such a body if a turn slides it along itself, to within this share.
_ROUND = 0.01
#: It is one too unless it stays put in all the scans, and those are at least this many.
_UNLIKE_A_SYMMETRY = 5
#: A backdrop holds the sensor in place if this mean square of its normals is along every direction.
_PINNED = 0.05
#: Otherwise this many shifts of the sensor are tried each way.
_SHIFTS = 150
#: A shift that explains this share of what moves is taken to be the sensor's.
_SLID = 0.7
#: The subject is sought within this many radii of its ball, since a round body does not move.
_REACH = 2.5
#: The least share of the area near the subject that counts as a plane.
_LEAST_PLANE = 0.02
#: The most planes that are sought there.
_MOST_PLANES = 8
#: A plane is this many times as thick as the noise.
_PER_NOISE = 4.0
#: It is at least this many spacings thick.
_PER_SPACING = 0.5
#: A plane is a table or a wall only if this share of what moves is in front of it.
_IN_FRONT = 0.8
#: The greatest share of what moves that may be behind it.
_BEHIND = 0.01
#: A connected piece belongs to the subject if this share of it moves.
_LEAST_MOVING = 0.03
#: A frame with fewer points of the subject shows the empty table, and is left as it is.
_FEWEST_POINTS = 50

_UNMOVED = np.eye(4)


class _Reference(NamedTuple):
    """A frame with which others are compared."""

    scan: Features
    nearest: SurfaceIndex
    free_space: FreeSpace
    colors: Floats | None


class _Probes(NamedTuple):
    """Points of a frame."""

    points: SamplePoints
    spacings: Floats
    colors: Floats | None


class _Motion(NamedTuple):
    """Points of a frame, against the other frames. One that is hidden in those is neither."""

    points: Floats
    normals: Floats
    stays: Booleans
    moved: Booleans


class _Turntable(NamedTuple):
    references: list[_Reference]
    tolerance: float  #: in spacings
    by_color: bool  #: whether only the subject's paint moves, as a vase's does
    centre: Floats
    radius: float
    planes: list[Slab]  #: the table and any wall near the subject


def find_backdrops(features: list[Features], scans: list[Surface]) -> dict[int, Booleans]:
    """For each scan that is a frame of a turntable, which of its points are not the subject's.

    `features` may be those of thinned copies of the `scans`.
    """
    found: dict[int, Booleans] = {}
    left = [i for i, each in enumerate(features) if each.viewpoint is not None]
    for anchor in _spread(left, _ANCHORS):
        if anchor not in left:
            continue
        frames = [i for i in left if i == anchor or _may_share(features[i], features[anchor])]
        if len(frames) < max(_LEAST_FRAMES * len(scans), min(len(scans), 3), 2):
            continue
        left = [index for index in left if index not in frames]
        references = parallel_map(_reference, [features[i] for i in _spread(frames, _REFERENCES)])
        is_steady = len(frames) == len(scans) >= _UNLIKE_A_SYMMETRY
        if turntable := _turntable(references, False, is_steady) or _turntable(
            references, True, is_steady
        ):
            found |= _backdrops(turntable, {i: (features[i], scans[i]) for i in frames})
    return found


def _backdrops(
    turntable: _Turntable, frames: dict[int, tuple[Features, Surface]]
) -> dict[int, Booleans]:
    subjects = parallel_map(lambda frame: _subject(turntable, *frame), frames.values())
    return {
        index: ~subject
        for index, subject in zip(frames, subjects, strict=True)
        if np.count_nonzero(subject) >= _FEWEST_POINTS
    }


def _spread(indices: list[int], most: int) -> list[int]:
    """At uneven steps, so that they do not all show a symmetric subject in one place."""
    if len(indices) <= most:
        return indices
    places = np.arange(most) + (len(indices) - most) * (np.arange(most) / most) ** 1.3
    return [indices[int(place)] for place in places]


def _may_share(scan: Features, anchor: Features) -> bool:
    """Whether a scan was taken from where another was, and shows some of the same surface."""
    ours, theirs = scan.viewpoint, anchor.viewpoint
    if ours is None or theirs is None:
        return False
    slack = _SAME_GUESS if scan.surface.sensor is None else _SAME_PLACE
    slack *= 1.0 if ours.orthographic else anchor.space.size
    if np.linalg.norm(ours.vector - theirs.vector) > slack:
        return False
    return all(
        np.mean(_gaps(_probes(one, _PROBED, None), other) < _WIDEST) > _SOME_STAYS
        for one, other in ((scan, anchor), (anchor, scan))
    )


def _gaps(probes: _Probes, other: Features, poses: Floats = _UNMOVED) -> Floats:
    """The distances from another frame, each in the point's own spacing."""
    found = contacts(poses, probes.points, _index(other), NO_FREE_SPACE, 0.0)
    return found.distances / probes.spacings


def _index(scan: Features) -> SurfaceIndex:
    return scan.original_index(min(FINE_LEVEL, scan.space.finest))


def _reference(scan: Features) -> _Reference:
    # The subject may be a small part of the frame, so no detail of the free space is given up.
    free_space = free_space_of(scan.space.original.samples, scan.viewpoint, np.inf)
    return _Reference(scan, _index(scan), free_space, sample_colors(scan.surface))


def _probes(scan: Features, count: int, colors: Floats | None) -> _Probes:
    """Evenly by number and not by area, of which a far wall would have nearly all."""
    samples = scan.space.original.samples
    chosen = np.flatnonzero(samples.areas > 0)
    if len(chosen) > count:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, count, replace=False))
    return _chosen(scan, samples, chosen, colors)


def _chosen(scan: Features, samples: Samples, chosen: Integers, colors: Floats | None) -> _Probes:
    points = SamplePoints(samples.points[chosen], samples.normals[chosen], chosen)
    spacings = np.maximum(np.sqrt(samples.areas[chosen]), scan.space.spacing)
    return _Probes(points, spacings, None if colors is None else colors[chosen])


def _tolerance(first: Features, second: Features) -> float:
    """In spacings. Noise alone puts a frame's points this far from another's."""
    gaps = _gaps(_probes(first, _POINTS, None), second)
    usual = np.median(np.append(gaps[gaps < _WIDEST], 0.0))
    return float(np.clip(_PER_GAP * usual, _CLOSEST, _WIDEST))


def _motion(
    scan: Features, probes: _Probes, references: list[_Reference], tolerance: float
) -> _Motion:
    """A point has moved if others saw past it, saw nothing there, or saw another colour."""
    points, spacings = probes.points, probes.spacings
    others = [each for each in references if each.scan is not scan]
    stays, moved = np.zeros((2, len(others), len(spacings)), bool)
    for row, other in enumerate(others):
        found = contacts(np.eye(4), points, other.nearest, other.free_space, 0.0)
        stays[row] = found.distances < tolerance * spacings
        is_missing = unseen(other.free_space, points.points, points.normals)
        ahead = np.maximum(found.clearances, np.nan_to_num(found.heights, posinf=0.0))
        moved[row] = ~stays[row] & (is_missing | (ahead > tolerance * spacings))
        if probes.colors is not None and other.colors is not None and stays[row].any():
            ours, theirs = probes.colors[stays[row]], other.colors[found.nearest[stays[row]]]
            gains = np.median((ours + _REPAINTED / 10) / (theirs + _REPAINTED / 10), axis=0)
            moved[row, stays[row]] = np.abs(ours - gains * theirs).max(axis=1) > _REPAINTED
    has_moved = moved.mean(axis=0) > _QUORUM
    return _Motion(*points[:2], (stays.mean(axis=0) > 0.5) & ~has_moved, has_moved)


def _turntable(references: list[_Reference], by_color: bool, is_steady: bool) -> _Turntable | None:
    """None unless all that moves is in one place, and something else around it stays put.

    A sensor that moves along a floor or a wall leaves those in place too, but not the rest.
    """
    if by_color and any(each.colors is None for each in references):
        return None
    tolerance = _tolerance(references[0].scan, references[1].scan)
    motions = [
        _motion(scan, _probes(scan, _POINTS, colors if by_color else None), references, tolerance)
        for scan, _, _, colors in references
    ]
    points, normals, stays, moved = joined(motions)
    if np.count_nonzero(moved) < _FEWEST_MOVED * len(references):
        return None
    centre = np.median(points[moved], axis=0)
    distances = np.linalg.norm(points - centre, axis=1)
    radius = _BALL * float(np.median(distances[moved]))
    outside, subject = distances > radius, moved & (distances <= radius)
    if (
        outside.mean() < _LEAST_BACKDROP
        or moved[outside].mean() > _MOST_MOVING
        or stays[outside].mean() < _STEADY
        or (by_color and outwardness(points[subject], normals[subject]) < BULGING)
    ):
        return None
    fixed = points[outside & stays], normals[outside & stays]
    if outwardness(*fixed) > _CONVEX and (not is_steady or _is_round(*fixed)):
        return None
    turntable = _Turntable(references, tolerance, by_color, centre, radius, [])
    if not by_color and _slides(turntable, motions[0], fixed[1]):
        return None
    return turntable._replace(planes=_planes_behind(turntable, points[subject]))


def _slides(turntable: _Turntable, first: _Motion, fixed_normals: Floats) -> bool:
    """Whether a sensor that slid along the backdrop, as in a corridor, explains what moves."""
    weights, directions = np.linalg.eigh(fixed_normals.T @ fixed_normals / len(fixed_normals))
    if weights[0] > _PINNED or not first.moved.any():
        return False
    scan, *others = (each.scan for each in turntable.references)
    moved = _probes(scan, _POINTS, None).points.indices[first.moved]
    probes = _chosen(scan, scan.space.original.samples, moved[:: 1 + len(moved) // _PROBED], None)
    step = max(float(np.median(probes.spacings)), turntable.radius / _SHIFTS)
    poses = np.tile(np.eye(4), (2 * _SHIFTS + 1, 1, 1))
    poses[:, :3, 3] = np.outer(step * np.arange(-_SHIFTS, _SHIFTS + 1), directions[:, 0])
    shares = [
        (_gaps(probes, each, poses) < turntable.tolerance).mean(axis=1).max() for each in others
    ]
    return bool(np.median(shares) > _SLID)


def _is_round(points: Floats, normals: Floats) -> bool:
    """Whether a turn about some axis slides a surface along itself."""
    arms = points - points.mean(axis=0)
    turns = np.cross(arms, normals) / np.sqrt(np.square(arms).sum(axis=1).mean())
    left = turns - normals @ np.linalg.lstsq(normals, turns)[0]
    return bool(np.linalg.eigvalsh(left.T @ left)[0] < _ROUND * len(left))


def _planes_behind(turntable: _Turntable, moved: Floats) -> list[Slab]:
    """The planes near the subject that it stands on or in front of. Its own flat top is not one."""
    space = turntable.references[0].scan.space
    near = _within_reach(turntable, space.original.samples.points)
    samples = restricted(space.original, near).samples
    spacing = float(np.sqrt(np.median(samples.areas)))
    thickness = max(_PER_NOISE * measure_noise(samples), _PER_SPACING * spacing)
    planes = find_planes(samples, thickness, _LEAST_PLANE, _MOST_PLANES).planes
    return [
        plane
        for plane in planes
        if _is_in_front(plane, moved).mean() > _IN_FRONT
        and _is_in_front(plane._replace(normal=-plane.normal), moved).mean() <= _BEHIND
    ]


def _is_in_front(plane: Slab, points: Floats) -> Booleans:
    return (points - plane.point) @ plane.normal > plane.thickness


def _within_reach(turntable: _Turntable, points: Floats) -> Booleans:
    return np.linalg.norm(points - turntable.centre, axis=1) < _REACH * turntable.radius


def _subject(turntable: _Turntable, features: Features, scan: Surface) -> Booleans:
    """The connected pieces above the table that move, with their parts that happen not to."""
    kept = _within_reach(turntable, scan.points)
    for plane in turntable.planes:
        kept &= _is_in_front(plane, scan.points)
    if np.count_nonzero(kept) < _FEWEST_POINTS:
        return np.zeros(len(kept), bool)
    near = scan.selected(kept)
    samples, colors = near.samples, sample_colors(near) if turntable.by_color else None
    probes = _chosen(features, samples, np.arange(len(samples.areas)), colors)
    points, _, stays, moved = _motion(features, probes, turntable.references, turntable.tolerance)
    inside = np.linalg.norm(points - turntable.centre, axis=1) < turntable.radius
    links = np.ones(len(samples.neighbours)), samples.neighbours, samples.offsets
    pieces = connected_components(csr_array(links, shape=(len(points),) * 2), directed=False)[1]

    def share(marked: Booleans) -> Floats:
        return np.bincount(pieces, marked) / np.bincount(pieces)

    # A hollow of the subject lies behind what every other frame saw, as a gap in its shadow does.
    is_subject = (share(moved & inside) > _LEAST_MOVING) | (share(inside & ~stays) > 0.5)
    # A round body shows no motion in the frames that hide its handle.
    is_subject[np.bincount(pieces, inside).argmax()] |= inside.any()
    kept[kept] = is_subject[pieces[near.nearest_samples]]
    return kept
