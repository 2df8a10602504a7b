"""How points lie against a surface and its free space, under one pose or under many."""

import math
from typing import NamedTuple

import numpy as np

from geoscale._compiled import kernel
from geoscale._lanes import LANES, any_lane, lanes, put_from, where
from geoscale._threads import spread
from geoscale._types import Floats, Integers
from geoscale.alignment.evidence.free_space import FreeSpace, clearance
from geoscale.queries.nearest import (
    BATCH,
    GRAIN,
    SamplePoints,
    SurfaceIndex,
    contact_in,
    look_up,
    new_batch,
    packed,
)


class Contacts(NamedTuple):
    """Each is (poses, points), or (points,) for one pose. Lengths are in the surface's units."""

    nearest: Integers  #: the nearest sample; −1 if none is near
    distances: Floats  #: to that sample; ∞ without one
    cosines: Floats  #: between the point's normal and that sample's; 0 without one
    heights: Floats  #: over that sample; ∞ unless the point is over it and faces the same way
    #: How far the point is in front of what the sensor saw; −∞ where it saw nothing, and where the
    #: point is on the surface.
    clearances: Floats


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
    shape = len(stacked), len(points.points)
    found = Contacts(np.empty(shape, np.int32), *np.empty((4, *shape), np.float32))
    arguments = stacked, packed(points), index, free_space, float(on), 1.0 / unit, found
    spread(
        _touch,
        shape[0] * -(-shape[1] // BATCH),
        *arguments,
        grain=GRAIN // min(BATCH, shape[1] + 1),
    )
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
    """The batches of all poses are numbered in one run."""
    batch, batches = new_batch(), -(-len(points.points) // BATCH)
    for each in range(start, stop):
        number, first = each // batches, each % batches * BATCH
        nearest, distances, cosines = (
            found.nearest[number],
            found.distances[number],
            found.cosines[number],
        )
        heights, clearances = found.heights[number], found.clearances[number]
        for chunk in range(look_up(index, poses[number], points, first, batch)):
            place, samples = first + chunk * LANES, lanes(batch.samples, chunk)
            contact = contact_in(index, batch, chunk)
            gaps = math.sqrt(contact.squared_distances)
            put_from(nearest, place, samples)
            put_from(distances, place, where(samples < 0, np.inf, per_unit * gaps))
            put_from(cosines, place, where(samples < 0, 0.0, contact.cosines))
            put_from(heights, place, per_unit * contact.heights)
            is_on = abs(per_unit * contact.heights) < on
            if any_lane(~is_on):
                gaps = clearance(free_space, contact.points, contact.normals)
            put_from(clearances, place, where(is_on, -np.inf, per_unit * gaps))
