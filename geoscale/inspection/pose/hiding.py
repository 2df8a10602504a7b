"""Poses that hide a feature which was never made.

A block without its pocket looks, from that side, like a sound block from below. A pose under which
the scan passes then proves nothing.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from geoscale._tables import some
from geoscale._types import Booleans, Floats, Integers
from geoscale.alignment.models.self_poses import near_symmetries
from geoscale.inspection.deviations.judgement import SurfaceVerdict
from geoscale.surface.transforms import apply, inverted

#: The number of points on which two poses are compared.
_POINTS = 500
#: A scan that shows more than this share of the model hides nothing that matters.
_MOST_SEEN = 0.75
#: A feature is sought if it would cover at least this share of the scan.
_SMALLEST = 0.02
#: It covers at most this share.
_LARGEST = 0.4
#: A point is on a feature if it is off the model by this share of the model's width.
_OFF = 0.01
#: A point is on a plain face if at least this share of that face's points fit under both poses.
_PLAIN = 0.3
#: Nearly all the points that do not fit are on plain faces: at least this share.
_NEARLY_ALL = 0.9
#: The model around a point is hidden if less than this share of it was seen.
_HIDDEN = 0.2
#: The number of the model's points that stand for what is around one.
_AROUND = 8
#: The share of the creases that were seen which another pose may leave off the model's.
_STRAY = 0.005
#: Two poses that turn by less than this, in radians, show the same side.
_SAME_SIDE = 0.2


def hides(found: SurfaceVerdict, other: Floats, tolerance: float) -> bool:
    """Whether `found` hides a feature that the scan lacks under the `other` pose."""
    motion = other @ inverted(found.pose)
    if Rotation.from_matrix(motion[:3, :3]).magnitude() < _SAME_SIDE:
        return False
    rows = some(np.flatnonzero(~found.ignored), 10 * _POINTS)
    return _is_unmade(found, motion, rows, _is_off(found, motion, rows, tolerance))


def hidden_feature(found: SurfaceVerdict, tolerance: float) -> Floats | None:
    """The middle of a feature that the scan would lack in another pose, which fits the rest."""
    if found.coverage > _MOST_SEEN:
        return None
    rows = some(np.flatnonzero(~found.ignored), _POINTS)
    limit = max(tolerance, _OFF * found.model.width)
    for motion in _keeping_creases(found, near_symmetries(found.model.whole)):
        is_off = _is_off(found, motion, rows, limit)
        if _SMALLEST < is_off.mean() < _LARGEST and _is_unmade(found, motion, rows, is_off):
            return apply(motion, found.points[rows[is_off]]).mean(axis=0)
    return None


def _keeping_creases(found: SurfaceVerdict, motions: Floats) -> list[Floats]:
    """Those that lay the creases which were seen on creases again. Any other is refuted."""
    creases = found.model.creases
    if creases is None:
        return []
    points = some(creases.data, 4 * _POINTS)
    points = points[found.places.query(points)[0] < found.noise.reach]
    limit = _OFF * found.model.width
    strays = (creases.query(apply(motion, points))[0] > limit for motion in motions)
    return [
        each for each, own in zip(motions, strays, strict=True) if own.sum() <= _STRAY * len(own)
    ]


def _is_off(found: SurfaceVerdict, motion: Floats, rows: Integers, limit: float) -> Booleans:
    points = apply(motion, found.points[rows])
    footings = found.model.footings(points, found.footings.normals[rows] @ motion[:3, :3].T)
    return np.abs(found.model.with_depths(points, footings).distances) > limit


def _is_unmade(found: SurfaceVerdict, motion: Floats, rows: Integers, is_off: Booleans) -> bool:
    """Whether the points that a motion puts off the model continue a face that stays on it, and
    come to lie where `found` saw nothing.
    """
    model = found.model
    if model.facets is None or not is_off.any():
        return False
    around = model.tree.query(apply(motion, found.points[rows[is_off]]), _AROUND)[1]
    if found.seen[around].mean() > _HIDDEN:
        return False
    labels = model.faces.labels[found.footings.facets[rows]]
    is_plain = np.bincount(labels, ~is_off) >= _PLAIN * np.bincount(labels)
    is_plain &= np.array([shape is not None for shape in model.faces.shapes])[: len(is_plain)]
    return bool(is_plain[labels[is_off]].mean() >= _NEARLY_ALL)
