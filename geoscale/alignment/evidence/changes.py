"""The patches in which two scans agree, and those in which they contradict each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoscale._tables import rows_of
from geoscale._threads import parallel_map
from geoscale._types import Booleans, Floats
from geoscale.alignment.contacts import Contacts
from geoscale.alignment.evidence.free_space import GRAZING
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.measurements import Evidence, violates_free_space
from geoscale.alignment.pairing import FINE_LEVEL, ON_SURFACE, Pairing
from geoscale.alignment.poses import SAME
from geoscale.queries.nearest import all_points
from geoscale.surface.graph.samples import Samples, links_from
from geoscale.surface.transforms import inverted

#: Rival poses are compared on the cells of this level, which are 2.5 times as fine as the usual.
FINEST_LEVEL = FINE_LEVEL + 4
#: A pose is a symmetry if it keeps this share of the overlap that could be seen.
_KEPT = 0.8
#: It must also keep this share of all the overlap.
_LEAST_KEPT = 0.25
#: The points on which that is counted.
_SYMMETRY_POINTS = 400


def marks_of(pairing: Pairing, pose: Floats) -> Marks:
    """On the fine cells of the smaller surface, and then on those of the larger."""
    level = pairing.fine_level
    ours = pairing.small.space.cells(level).samples
    theirs = pairing.large.space.cells(pairing.large_level(level)).samples
    queries = (
        (ours, pairing.forward, pairing.unit / pairing.scale),
        (theirs, pairing.backward, pairing.unit),
    )
    sides = parallel_map(
        lambda each: _side(each[0], each[1](pose, all_points(each[0]), level), each[2]), queries
    )
    agreeing, conflicting = (np.concatenate(each) for each in zip(*sides, strict=True))
    return Marks(agreeing, conflicting, pairing)


def marks_of_scans(rivals: Sequence[Evidence]) -> list[Marks]:
    """On the finest cells, so that one small hole decides a flange."""
    finer = {each.pairing: replace(each.pairing, wanted_level=FINEST_LEVEL) for each in rivals}

    def marked(each: Evidence) -> Marks:
        return marks_of(finer[each.pairing], each.pose)

    # The first makes the finer cells, before the threads share them.
    return [marked(rivals[0]), *parallel_map(marked, rivals[1:])]


def symmetries_of_scans(rivals: Sequence[Evidence]) -> Booleans:
    """A pose that hardly moves the overlap is no symmetry, but a worse fit of the same contact."""
    best, pairing = rivals[0], rivals[0].pairing
    poses = pairing.converted(np.array([each.transform for each in rivals]))
    shared = best.shared_cells(_SYMMETRY_POINTS)[0]
    motions = poses @ inverted(best.pose)
    offsets = shared @ motions[:, :3, :3].mT + motions[:, None, :3, 3] - shared
    is_moved = np.square(offsets).sum(axis=2).mean(axis=1) > (SAME * pairing.size) ** 2
    return is_moved & explains_as_much(best, poses)


def explains_as_much(best: Evidence, poses: Floats) -> Booleans:
    """Which poses keep nearly all of the best one's overlap, of what the other sensor could see.

    Such a pose is a symmetry of the shape as far as it is known, however little it overlaps.
    """
    pairing, level = best.pairing, best.pairing.fine_level
    points = pairing.small.sample_points(level, _SYMMETRY_POINTS)
    points = rows_of(points, np.abs(pairing.forward(best.pose, points, level).heights) < ON_SURFACE)
    found = pairing.forward(poses, points, level)
    touching = np.abs(found.heights) < ON_SURFACE
    unseen = np.isfinite(found.clearances) & (found.clearances < -ON_SURFACE)
    if (viewpoint := pairing.large.viewpoint) is not None:
        turns, shifts = poses[:, :3, :3].mT, poses[:, None, :3, 3]
        normals = points.normals @ (turns / np.linalg.norm(turns[:, :1], axis=2, keepdims=True))
        towards = viewpoint.towards(points.points @ turns + shifts)
        unseen |= np.einsum("...i,...i", normals, towards) < GRAZING
    kept, expected = touching.sum(axis=1), (touching | ~unseen).sum(axis=1)
    return (kept > _KEPT * expected) & (kept > _LEAST_KEPT * len(points.points))


def _side(cells: Samples, found: Contacts, unit: float) -> tuple[Floats, Floats]:
    """A conflict counts only as a patch: single cells and thin strips come from edges and noise."""
    agreeing = np.abs(found.heights) < ON_SURFACE
    # Behind a surface there may be another that its sensor could not see, but not in front of it.
    in_front = np.isfinite(found.heights) & (found.heights >= ON_SURFACE)
    in_front &= (found.clearances > 0) | np.isinf(found.clearances)
    suspect = in_front | violates_free_space(found)
    count, degrees = len(suspect), np.diff(cells.offsets)
    starts, ends = links_from(cells, np.flatnonzero(suspect))
    inside = (degrees >= 3) & (np.bincount(starts[suspect[ends]], None, count) >= 0.75 * degrees)
    conflicting = inside.copy()
    conflicting[starts[inside[ends]]] = True
    areas = np.minimum(cells.areas / unit**2, 2.0)
    return areas * agreeing, areas * conflicting
