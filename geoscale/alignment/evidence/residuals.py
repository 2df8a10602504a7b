"""Poses of whole models compared on the measured points, by their exact distances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoscale._tables import middle
from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.marks import Marks
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.outline import points_around
from geoscale.alignment.models.background import Background
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.pairing import Pairing
from geoscale.queries.nearest import SamplePoints
from geoscale.surface.transforms import inverted, scale_of

#: Distances are measured up to this one.
_REACH = 0.06
#: Their median is taken among those within this one.
_NEAR = 0.03
#: A point is on a model within this many times the median distance. It is off beyond twice that,
#: where Gaussian noise leaves one point in 20,000.
_PER_MEDIAN = 3.0
#: It is on the model within this length in any case.
_FINEST = 0.0015

#: A fit is sharp below this median gap. A depth camera's is over twice as wide, and it fattens or
#: thins things by as much as a look-alike differs.
SHARP = 0.002

#: The most points that are compared.
_POINTS = 16_000
#: A sensor's smooth error comes in patches, which are wider the larger it is. A patch has this many
#: more points for each point on the model, times the tolerance over the model's width.
_PATCH_PER_TOLERANCE = 0.06
#: A few points off the model mean nothing: as many as make so many patches.
_LEAST_PATCHES = 10.0
#: Where the sensor measured nothing counts against a rival only if the other pose has less than
#: this share there: the scan may have been cropped.
_FILLED = 0.1


class Residuals(NamedTuple):
    """The scan's points around a model. Lengths are in the scan's units."""

    points: Floats
    distances: Floats
    reach: float  #: up to which they are measured
    tolerance: float
    weight: float  #: of a point, so that each patch of the sensor's error weighs 1

    @property
    def least(self) -> float:
        """The fewest points that are worth the search for a better pose."""
        return _LEAST_PATCHES / self.weight

    @property
    def on(self) -> Booleans:
        return self.distances < self.tolerance

    @property
    def off(self) -> Booleans:
        return self.distances > 2 * self.tolerance

    @property
    def stray(self) -> Booleans:
        """The points that are off the model, but too near to be of another thing."""
        return self.off & (self.distances < 0.99 * self.reach)


def residuals_of(pairing: Pairing, pose: Floats, others: Sequence[Evidence] = ()) -> Residuals:
    """The points are those around the model under the pose, or under any of the others."""
    samples, scan_from_model = pairing.scan.space.original.samples, pairing.scan_from_model(pose)
    width, taken = (
        pairing.whole.width * scale_of(scan_from_model),
        np.zeros(len(samples.areas), bool),
    )
    for own, at in [(pairing, pose), *((each.pairing, each.pose) for each in others)]:
        taken[points_around(own.whole, own.scan, samples, own.scan_from_model(at))] = True
    indices = np.flatnonzero(taken & (samples.areas > 0))
    around = SamplePoints(samples.points[indices], samples.normals[indices], indices)
    points = around.points[~Background.of(pairing.scan).holds(around, width)]
    return residuals_at(pairing.whole, scan_from_model, points[:: 1 + len(points) // _POINTS])


def residuals_at(model: Whole, scan_from_model: Floats, points: Floats) -> Residuals:
    width = model.width * scale_of(scan_from_model)
    distances = distances_from(model, scan_from_model, points, _REACH * width)
    near = np.append(distances[distances < _NEAR * width], 0.0)
    tolerance = min(max(_PER_MEDIAN * middle(near), _FINEST * width), 0.45 * _REACH * width)
    weight = 1 / (1 + _PATCH_PER_TOLERANCE * len(near) * tolerance / width)
    return Residuals(points, distances, _REACH * width, tolerance, weight)


def distances_from(model: Whole, scan_from_model: Floats, points: Floats, reach: float) -> Floats:
    """(..., n) from the scan's points to the model under poses (..., 4, 4), up to `reach`."""
    back, scale = inverted(scan_from_model), scale_of(scan_from_model.reshape(-1, 4, 4)[0])
    local = points @ back[..., :3, :3].mT + back[..., None, :3, 3]
    return scale * model.distances(local.reshape(-1, 3), reach / scale).reshape(local.shape[:-1])


def marks_on_models(rivals: Sequence[Evidence]) -> list[Marks]:
    """On the points around them all, and last on their images. They may be of different models."""
    first = residuals_of(rivals[0].pairing, rivals[0].pose, rivals[1:])
    others = [(each.pairing.whole, each.pairing.scan_from_model(each.pose)) for each in rivals[1:]]
    images = [each.outline.silhouette for each in rivals]
    is_uncropped = min(each.missing for each in images) < _FILLED
    shares = [each.pierced + is_uncropped * each.missing for each in images]
    return marks_beside(first, others, np.divide(shares, max(images[0].filled, _FILLED)))


def marks_beside(
    first: Residuals, others: Sequence[tuple[Whole, Floats]], in_images: Floats
) -> list[Marks]:
    """Those of one pose, and of some other models and scan-from-model poses on its points.

    `in_images` is how much of each one's image conflicts, as a share of the points on the first.
    """
    residuals = [first]
    for model, pose in others:
        distances = distances_from(model, pose, first.points, 2.1 * first.tolerance)
        residuals.append(first._replace(distances=distances))
    # Other points may be of other things, and so count against no pose.
    is_of_it = np.any([first.stray, *(each.on for each in residuals)], axis=0)
    marks = []
    for own, in_image in zip(residuals, np.count_nonzero(first.on) * in_images, strict=True):
        agreeing, conflicting = np.append(own.on, 1.0), np.append(own.off & is_of_it, in_image)
        marks.append(Marks(first.weight * agreeing, first.weight * conflicting))
    return marks
