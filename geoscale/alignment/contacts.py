"""How points lie against a surface and its free space, under one pose or under many."""

from typing import NamedTuple

import numpy as np

from geoscale._compiled import as_index, kernel, spread
from geoscale._types import Floats, Integers
from geoscale.alignment.free_space import FreeSpace, clearance
from geoscale.surface.nearest import (
    GRAIN,
    SamplePoints,
    SurfaceIndex,
    height_over,
    nearest_under,
    placed,
)
from geoscale.surface.vectors import dot, norm, row, squared_distance


class Contacts(NamedTuple):
    """Each is (poses, points), or (points,) for one pose. Lengths are in the surface's units."""

    nearest: Integers  #: the nearest sample; −1 if none is near
    distances: Floats  #: to that sample; ∞ without one
    cosines: Floats  #: between the point's normal and that sample's; 0 without one
    heights: Floats  #: over that sample; ∞ unless the point is over it and faces the same way
    #: How far the point is in front of what the sensor saw; −∞ where it saw nothing, and where the
    #: point is on the surface.
    clearances: Floats

    def in_units_of(self, unit: float) -> "Contacts":
        if unit == 1:
            return self
        return self._replace(
            distances=self.distances / unit,
            heights=self.heights / unit,
            clearances=self.clearances / unit,
        )


def contacts(
    poses: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    free_space: FreeSpace,
    on: float,
    unit: float = 1.0,
) -> Contacts:
    """Lengths are in `unit`s. A point is on the surface if its height is less than `on`."""
    stacked = np.ascontiguousarray(poses.reshape(-1, 4, 4))
    nearest = nearest_under(index, stacked, points)
    found = Contacts(nearest, *np.empty((4, *nearest.shape), np.float32))
    arguments = stacked, points, index, free_space, float(on), 1.0 / unit, found
    spread(_touch, len(stacked), *arguments, grain=1 + GRAIN // max(nearest.shape[1], 1))
    return found if poses.ndim > 2 else Contacts(*(values[0] for values in found))


@kernel
def _touch(
    start: int,
    stop: int,
    poses: Floats,
    points: SamplePoints,
    index: SurfaceIndex,
    free_space: FreeSpace,
    on: float,
    per_unit: float,
    found: Contacts,
) -> None:
    """Each loop is over the points that need it, as a branch for each could not be predicted."""
    chosen = np.empty(len(points.points), np.int32)
    for number in range(start, stop):
        pose, count = poses[number], 0
        shrink = 1.0 / norm(row(pose, 0))
        for each in range(len(chosen)):
            found.distances[number, each] = found.heights[number, each] = np.inf
            found.cosines[number, each], found.clearances[number, each] = 0.0, -np.inf
            chosen[as_index(count)] = each
            count += found.nearest[number, each] >= 0
        for place in range(count):
            which = as_index(chosen[place])
            sample = as_index(found.nearest[number, which])
            point, normal = placed(pose, shrink, points, which)
            distance = np.sqrt(squared_distance(point, row(index.samples.points, sample)))
            found.distances[number, which] = per_unit * distance
            found.cosines[number, which] = dot(normal, row(index.samples.normals, sample))
            found.heights[number, which] = per_unit * height_over(index, sample, point, normal)[0]
        count = 0
        for each in range(len(chosen) if free_space.depths.size else 0):
            chosen[as_index(count)] = each
            count += not abs(found.heights[number, each]) < on
        for place in range(count):
            which = as_index(chosen[place])
            point, normal = placed(pose, shrink, points, which)
            found.clearances[number, which] = per_unit * clearance(free_space, point, normal)
