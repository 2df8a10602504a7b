"""What a station saw through, from where it stood or from where it may have."""

from typing import NamedTuple

import numpy as np

from geoscale._tables import sphere_points
from geoscale._types import Floats
from geoscale.alignment.evidence.free_space import FreeSpace, clearances, free_space_of
from geoscale.features.described import Features
from geoscale.surface.sensor import Sensor

#: An inferred viewpoint may be off by this share of the range of the nearest points.
_DOUBT = 0.5
#: The quantile of the ranges that stands for the nearest points.
_NEAREST = 0.01
#: The number of further places, round an inferred viewpoint, from which a change must show too.
_OTHER_EYES = 12
#: A pixel of free space is two rays wide. A thing that is thinner than one may lie between them.
_RAY = 0.5
#: A pixel of a coarser view holds this many points on average.
_COARSER = 16


class DepthView(NamedTuple):
    eye: Sensor
    space: FreeSpace

    def clearances(self, points: Floats) -> Floats:
        """How far it saw beyond some points, however their surface is turned."""
        return clearances(self.space, points, np.array(self.eye.towards(points)))

    def resolves(self, points: Floats) -> bool:
        """Whether a thing looks wide enough in both directions that some ray must have hit it."""
        image: Floats
        if self.eye.orthographic:
            image = points @ self.space.rays.axes[:2].T
        else:
            image = self.eye.towards(points)
        # An even strip's width is √12 times its standard deviation.
        width = np.sqrt(12 * abs(np.linalg.eigvalsh(np.cov(image.T))[-2]))
        return bool(width > _RAY * self.space.pixel)


def views_of(station: Features) -> list[list[DepthView]]:
    """Each list can prove a change, if its views agree.

    An inferred viewpoint is followed by others around it. A cloud may have been thinned, which
    leaves holes among fine pixels near its sensor, so it has a coarser view too.
    """
    samples, sensor = station.space.original.samples, station.surface.sensor
    if sensor is not None:
        counts = [np.inf] + [len(samples.points) / _COARSER] * (station.surface.kind == "cloud")
        return [[DepthView(sensor, free_space_of(samples, sensor, count))] for count in counts]
    if (eye := station.viewpoint or station.inside_out.viewpoint) is None:
        return []
    doubt = _DOUBT * np.quantile(np.linalg.norm(samples.points - eye.vector, axis=1), _NEAREST)
    eyes = [eye, *map(Sensor.at, eye.vector + doubt * sphere_points(_OTHER_EYES))]
    return [[DepthView(each, free_space_of(samples, each, np.inf)) for each in eyes]]
