"""Poses of whole models compared on the measured points, by their exact distances."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from geoscale._tables import middle
from geoscale._types import Booleans, Floats
from geoscale.alignment.evidence.measurements import Evidence
from geoscale.alignment.evidence.outline import points_around
from geoscale.alignment.models.background import Background
from geoscale.alignment.pairing import Pairing
from geoscale.surface.nearest import SamplePoints
from geoscale.surface.transforms import inverted, scale_of

# Lengths, as shares of the model's width.
#: Distances are measured up to this one, and their median among those within the second.
_REACH, _NEAR = 0.06, 0.03
#: A point is on a model within this many times the median distance, or within this length. It is
#: off beyond twice that, where Gaussian noise leaves one point in 20,000.
_PER_MEDIAN, _FINEST = 3.0, 0.0015

#: The most points that are compared.
_POINTS = 16_000
#: A pose is refuted if another explains this many times the points that only it does, and this
#: many more. Smooth errors come in patches, so a wider tolerance asks for more still.
_MARGIN, _LEAST_POINTS, _PER_TOLERANCE = 2.5, 8.0, 0.7
#: Where the sensor measured nothing counts against a rival only if the other pose has less than
#: this share there: the scan may have been cropped.
_FILLED = 0.1


class Residuals(NamedTuple):
    """The scan's points around a model. Lengths are in the scan's units."""

    points: Floats
    distances: Floats
    reach: float  #: up to which they are measured
    tolerance: float
    least: float  #: the fewest points that tell two poses apart

    @property
    def on(self) -> Booleans:
        return self.distances < self.tolerance

    @property
    def off(self) -> Booleans:
        return self.distances > 2 * self.tolerance

    def outweighs(self, gained: Floats | float, lost: Floats | float) -> Booleans:
        """Whether a pose that explains so many points more, and so many fewer, is the right one."""
        return np.greater(gained, _MARGIN * lost + self.least)


def residuals_of(pairing: Pairing, pose: Floats, others: Sequence[Evidence] = ()) -> Residuals:
    """The points are those around the model under the pose, or under any of the others."""
    assert pairing.model is not None
    samples, scan_from_model = pairing.scan.space.original.samples, pairing.scan_from_model(pose)
    width, taken = (
        pairing.model.width * scale_of(scan_from_model),
        np.zeros(len(samples.areas), bool),
    )
    for own, at in [(pairing, pose), *((each.pairing, each.pose) for each in others)]:
        assert own.model is not None
        taken[points_around(own.model, own.scan, samples, own.scan_from_model(at))] = True
    indices = np.flatnonzero(taken & (samples.areas > 0))
    around = SamplePoints(samples.points[indices], samples.normals[indices], indices)
    points = around.points[~Background.of(pairing.scan).holds(around, width)]
    points = points[:: 1 + len(points) // _POINTS]
    distances = distances_from(pairing, scan_from_model, points, _REACH * width)
    near = np.append(distances[distances < _NEAR * width], 0.0)
    tolerance = min(max(_PER_MEDIAN * middle(near), _FINEST * width), 0.45 * _REACH * width)
    return Residuals(
        points,
        distances,
        _REACH * width,
        tolerance,
        _LEAST_POINTS + _PER_TOLERANCE * len(near) * tolerance / width,
    )


def distances_from(
    pairing: Pairing, scan_from_model: Floats, points: Floats, reach: float
) -> Floats:
    """(..., n) from the scan's points to the model under poses (..., 4, 4), up to `reach`."""
    assert pairing.model is not None
    back, scale = inverted(scan_from_model), scale_of(scan_from_model.reshape(-1, 4, 4)[0])
    local = points @ back[..., :3, :3].mT + back[..., None, :3, 3]
    return scale * pairing.model.distances(local.reshape(-1, 3), reach / scale).reshape(
        local.shape[:-1]
    )


def refutations(rivals: list[Evidence]) -> Booleans:
    """(n, n): whether each pose refutes each other one. They may be of different models."""
    first = residuals_of(rivals[0].pairing, rivals[0].pose, rivals[1:])
    residuals = [first]
    for each in rivals[1:]:
        pose = each.pairing.scan_from_model(each.pose)
        distances = distances_from(each.pairing, pose, first.points, 2.1 * first.tolerance)
        residuals.append(first._replace(distances=distances))
    beats = np.zeros((len(rivals),) * 2, bool)
    for one, other in permutations(range(len(rivals)), 2):
        ours, theirs = rivals[one].outline.silhouette, rivals[other].outline.silhouette
        gained = np.count_nonzero(residuals[one].on & residuals[other].off)
        lost = np.count_nonzero(residuals[other].on & residuals[one].off)
        in_free_space = theirs.pierced - ours.pierced
        if ours.missing < _FILLED:
            in_free_space += theirs.missing - ours.missing
        in_free_space *= np.count_nonzero(residuals[one].on) / max(ours.filled, _FILLED)
        beats[one, other] = first.outweighs(
            gained + max(in_free_space, 0), lost + max(-in_free_space, 0)
        )
    return beats
