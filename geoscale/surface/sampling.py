"""The samples of a range image or a cloud, with their normals on the side that was seen."""

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.grid import sample_grid, smooth_normals
from geoscale.surface.orientation import are_consistent, bulges, face_sensor, orient_cloud
from geoscale.surface.pooling import pool, pooled
from geoscale.surface.samples import Samples
from geoscale.surface.sensor import Sensor
from geoscale.surface.transforms import normalised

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
        samples.normals[:] *= np.copysign(1.0, bulges(samples).sum())
    return samples


def grid_normals(samples: Samples, sensor: Sensor | None) -> Floats:
    """Normals that are steady point by point. Those of the samples are meant to be averaged."""
    normals = smooth_normals(samples)
    if sensor is not None:
        lone = ~samples.areas.astype(bool)
        normals[lone] = sensor.towards(samples.points[lone])
        face_sensor(samples.points, normals, sensor)
    return normals


def cloud_samples(
    points: Floats, given: Floats | None, sensor: Sensor | None
) -> tuple[Samples, Integers]:
    """The samples, and the one that stands for each point."""
    first, owners = distinct(points)
    _check_count(len(first))
    points, given = points[first], None if given is None else given[first]
    if (pools := pool(points)) is not None:
        points, owners = pooled(points, pools), pools[owners]
        given = None if given is None else normalised(pooled(given, pools))
    samples = sample_cloud(points, None)
    if given is not None:
        _prefer(given, samples.normals)
    if sensor is not None:
        face_sensor(samples.points, samples.normals, sensor)
    elif given is None or not are_consistent(samples):
        orient_cloud(samples)
    return without_opposed_links(samples), owners


def cloud_normals(
    samples: Samples, owners: Integers, given: Floats | None, sensor: Sensor | None, points: Floats
) -> Floats:
    """The given normals, turned to the side of the samples'; the samples' where none is given."""
    normals = samples.normals[owners]
    if given is not None:
        agreeing = given * np.where(np.einsum("ij,ij->i", given, normals) < 0, -1.0, 1.0)[:, None]
        normals = np.where(given.any(axis=1, keepdims=True), agreeing, normals)
    if sensor is not None:
        face_sensor(points, normals, sensor)
    return normals


def _prefer(given: Floats, fitted: Floats) -> None:
    """Replace fitted normals, in place, by the given ones that are not zero."""
    present = given.any(axis=1)
    if np.einsum("ij,ij", given, fitted) < 0:
        fitted *= -1
    fitted[present] = given[present]


def _check_count(count: int) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"too few points to make a surface: {count} distinct")
