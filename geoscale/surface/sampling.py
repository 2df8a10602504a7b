"""The samples of a range image or a cloud, with their normals on the side that was seen."""

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.grid import sample_grid, smooth_normals
from geoscale.surface.orientation import face_sensor, orient_cloud, outward_signs
from geoscale.surface.samples import Samples
from geoscale.surface.sensor import Sensor

#: Fewer points than this have no neighbourhoods to take normals from.
_FEWEST_POINTS = 4


def grid_samples(
    points: Floats, grid: Integers, given: Floats | None, sensor: Sensor | None
) -> Samples:
    _check_count(len(points))
    samples = sample_grid(points, grid)
    if not samples.areas.any():
        raise InputError("the points span no surface: they are isolated, or lie on one line")
    if given is not None:
        _prefer(given, samples.normals)
    if sensor is not None:
        face_sensor(points, samples.normals, sensor)
    elif given is None:
        vector_areas = samples.normals * samples.areas[:, None]
        samples.normals[:] *= outward_signs(points, vector_areas, np.zeros(len(points), int))
    return samples


def grid_normals(samples: Samples, sensor: Sensor | None) -> Floats:
    """Normals that are steady point by point. Those of the samples are meant to be averaged."""
    normals = smooth_normals(samples)
    if sensor is not None:
        lone = ~samples.areas.astype(bool)
        normals[lone] = sensor.towards(samples.points[lone])
        face_sensor(samples.points, normals, sensor)
    return normals


def cloud_samples(points: Floats, given: Floats | None, sensor: Sensor | None) -> Samples:
    first, _ = distinct(points)
    _check_count(len(first))
    samples = sample_cloud(points[first], None)
    if given is None and sensor is None:
        orient_cloud(samples)
    if given is not None:
        _prefer(given[first], samples.normals)
    if sensor is not None:
        face_sensor(samples.points, samples.normals, sensor)
    return without_opposed_links(samples)


def _prefer(given: Floats, fitted: Floats) -> None:
    """Replace fitted normals, in place, by the given ones that are not zero."""
    present = given.any(axis=1)
    if np.einsum("ij,ij", given, fitted) < 0:
        fitted *= -1
    fitted[present] = given[present]


def _check_count(count: int) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"too few points to make a surface: {count} distinct")
