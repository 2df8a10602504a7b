"""How far each epoch's surface stands in front of the other's, along its own normals.

As in M3C2 (Lague, Brodu and Leroux, 2013), both epochs are averaged about the same line, and the
noise is each epoch's own scatter, never the gap between them.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from geoscale._tables import middle, rows_of
from geoscale._types import Booleans, Floats, Integers
from geoscale.surface.graph.samples import links_from
from geoscale.surface.transforms import apply, inverted
from geoscale.survey.changes.epochs import Epoch
from geoscale.survey.changes.heights import Heights
from geoscale.survey.changes.smoothing import SurfaceField, smoothed

#: Two surfaces are taken to be the same one within this many widths of a sample.
_CLOSE = 3.0
#: Up to this share of the scan's size they are so too, if the other's has no nearer partner.
_NEAR = 0.005
#: Further apart, they must also be joined to near ones by a gap that changes by at most this slope.
_STEEPEST = 2.0
#: The fewest near samples that such a piece must hang on.
_FEWEST = 10
#: The gaps of two samples that face each other differ by no more than this factor.
UNLIKE = 2.0
#: Noise alone makes them differ by up to this many of its usual standard deviations.
_BY_NOISE = 2.0
#: About this many samples share the error of one bend.
_TOGETHER = 20


class Gaps(NamedTuple):
    """For each sample of one epoch, the distance along its normal to the other's surface."""

    field: SurfaceField  #: positive where the sample is in front
    noise: Floats  #: the variance that each adds to a mean over many
    blurs: Floats  #: the error that does not average out
    heights: Heights  #: of the samples themselves, with all their noise

    @property
    def noise_with_blurs(self) -> Floats:
        return self.noise + _TOGETHER * self.blurs**2

    @property
    def growths(self) -> Floats:
        """How many times as large as usual the errors are that do not average out.

        They grow with range and with roughness, as the noise does.
        """
        is_met = np.isfinite(self.field.values)
        usual = middle(self.noise[is_met]) if is_met.any() else np.inf
        return np.sqrt(np.maximum(self.noise / usual, 1.0))


class Displacements(NamedTuple):
    """Of one epoch's samples."""

    epoch: Epoch
    field: SurfaceField  #: positive where the sample is in front of the other epoch
    growths: Floats  #: as in `Gaps`
    mirrored: Floats  #: the same value, but from the other's nearest sample to this surface


def gaps_of(own: Epoch, other: Epoch, other_from_own: Floats, chosen: Integers) -> Gaps:
    """For some of the samples."""
    ours, theirs, turn = own.smoothed, other.smoothed, other_from_own[:3, :3]
    points, normals = apply(other_from_own, ours.points[chosen]), ours.normals[chosen]
    heights = theirs.heights(points, normals @ turn.T)
    heights = heights._replace(normals=heights.normals @ turn)
    # Averaging rounds the creases of both epochs alike, so that cancels here.
    values = heights.values - ours.own_heights.values[chosen]
    our_variances, their_variances = ours.variances[chosen], theirs.variances[heights.nearest]
    variances = our_variances * ours.own_heights.squared_weights[chosen]
    variances += their_variances * heights.squared_weights
    sparseness = (theirs.widths[heights.nearest] / ours.widths[chosen]) ** 2
    noise = our_variances + their_variances * np.maximum(sparseness, heights.squared_weights)
    blurs = np.hypot(ours.blurs[chosen], theirs.blurs[heights.nearest])
    cosines = np.vecdot(heights.normals, normals)[:, None]
    gradients = heights.normals / cosines.clip(min=1e-9) - normals
    return Gaps(SurfaceField(values, variances, gradients), noise, blurs, heights)


def all_gaps(own: Epoch, other: Epoch, other_from_own: Floats) -> Gaps:
    field, noise, blurs, heights = gaps_of(own, other, other_from_own, own.smoothed.tree.numbers)
    rows = own.smoothed.rows
    return Gaps(rows_of(field, rows), noise[rows], blurs[rows], rows_of(heights, rows))


def near_limits(epoch: Epoch) -> Floats:
    """For each sample, the widest gap that needs no further sign to be a displacement."""
    return np.maximum(_CLOSE * epoch.smoothed.widths, _NEAR * epoch.features.space.size)


def displacements_of(
    own: Epoch, other: Epoch, other_from_own: Floats, ours: Gaps, theirs: Gaps
) -> Displacements:
    """The gaps that are between two states of one surface, with their noise averaged out.

    A table that only one scan saw also lies over the floor that the other saw, but has not moved.
    """
    depths = np.abs(ours.field.values)
    has_nearer = np.abs(theirs.field.values[ours.heights.nearest]) < depths / UNLIKE
    is_possible = (depths < _CLOSE * own.smoothed.widths) | (np.isfinite(depths) & ~has_nearer)
    # Terrain has only one layer, so its two states are one surface however far apart they are.
    is_near = is_possible & ((depths < near_limits(own)) | (own.is_terrain and other.is_terrain))
    is_kept = is_near | _joined_to(own, ours.field.values, is_near, is_possible & ~is_near)
    # Where few points lie on a crease, their smooth surface may be far from them. This scan's
    # points are then off that surface, although those few lie on this scan's.
    mirrored = -_heights_back(own, other, other_from_own, theirs)[ours.heights.nearest]
    confirmed = UNLIKE * np.abs(mirrored)
    unconfirmed = np.nan_to_num(depths) - confirmed - _BY_NOISE * np.sqrt(ours.noise) / ours.growths
    ours = ours._replace(blurs=np.maximum(ours.blurs, unconfirmed))
    values = np.where(is_kept, ours.field.values, np.nan)
    field = SurfaceField(values, ours.field.variances + ours.blurs**2, ours.field.gradients)
    field = smoothed(field, ours.noise_with_blurs, own.features.space.original)
    variances = np.maximum(field.variances, ours.blurs**2)
    return Displacements(own, field._replace(variances=variances), ours.growths, mirrored)


def _heights_back(own: Epoch, other: Epoch, other_from_own: Floats, theirs: Gaps) -> Floats:
    """Of the other's samples over this surface. Close to it, their own normals do not count."""
    surface, order = own.smoothed, other.smoothed.tree.numbers
    points = apply(inverted(other_from_own), other.smoothed.tree.points)
    nearest = surface.nearest(points, 1)[:, 0]
    arms = points - surface.points[nearest]
    is_close = np.vecdot(arms, arms) < (_CLOSE / 2 * surface.widths[nearest]) ** 2
    heights = np.nan_to_num(theirs.heights.values[order])
    heights[is_close] = np.vecdot(arms, surface.normals[nearest])[is_close]
    return heights[other.smoothed.rows]


def _joined_to(own: Epoch, gaps: Floats, is_near: Booleans, is_far: Booleans) -> Booleans:
    """The far samples whose gap grows steadily from near ones, as that of a heap or a sag does."""
    starts, ends = links_from(own.samples, np.flatnonzero(is_far))
    lengths = np.linalg.norm(own.samples.points[starts] - own.samples.points[ends], axis=1)
    is_steady = np.abs(gaps[starts] - gaps[ends]) < _STEEPEST * lengths
    is_steady &= is_near[ends] | is_far[ends]
    entries = np.ones(is_steady.sum()), (starts[is_steady], ends[is_steady])
    labels = connected_components(coo_array(entries, shape=(len(gaps),) * 2), directed=False)[1]
    return is_far & (np.bincount(labels, is_near) >= _FEWEST)[labels]
