"""Normals and joined samples for each kind of surface."""

from typing import NamedTuple

import numpy as np

from geoscale._types import Floats, Integers
from geoscale.errors import InputError
from geoscale.surface.cloud import distinct, sample_cloud, without_opposed_links
from geoscale.surface.grid import sample_grid
from geoscale.surface.mesh import face_vectors, sample_mesh, vertex_normals
from geoscale.surface.orientation import face_sensor, orient_cloud, outward_signs
from geoscale.surface.samples import Samples
from geoscale.surface.sensor import Sensor

#: Fewer points than this have no neighbourhoods to take normals from.
_FEWEST_POINTS = 4


class Geometry(NamedTuple):
    """What is worked out from a surface's points."""

    normals: Floats  #: (n, 3), one for each of the surface's points
    samples: Samples


def grid_geometry(
    points: Floats, grid: Integers, given: Floats | None, sensor: Sensor | None
) -> Geometry:
    _check_count(len(points))
    samples = sample_grid(points, grid)
    _check_area(samples.areas)
    if given is not None:
        _prefer(given, samples.normals)
    if sensor is not None:
        face_sensor(points, samples.normals, sensor)
    elif given is None:
        vector_areas = samples.normals * samples.areas[:, None]
        samples.normals[:] *= outward_signs(points, vector_areas, np.zeros(len(points), int))
    return Geometry(samples.normals, samples)


def cloud_geometry(points: Floats, given: Floats | None, sensor: Sensor | None) -> Geometry:
    first, places = distinct(points)
    _check_count(len(first))
    samples = sample_cloud(points[first], None)
    if given is None and sensor is None:
        orient_cloud(samples)
    if given is not None:
        _prefer(given[first], samples.normals)
    if sensor is not None:
        face_sensor(samples.points, samples.normals, sensor)
    return Geometry(samples.normals[places], without_opposed_links(samples))


def mesh_geometry(vertices: Floats, faces: Integers) -> Geometry:
    corners = vertices[faces]
    _check_area(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    vectors = face_vectors(vertices, faces)
    return Geometry(vertex_normals(vertices, faces, vectors), sample_mesh(vertices, faces, vectors))


def _prefer(given: Floats, fitted: Floats) -> None:
    """Replace fitted normals, in place, by the given ones that are not zero."""
    present = given.any(axis=1)
    if np.einsum("ij,ij", given, fitted) < 0:
        fitted *= -1
    fitted[present] = given[present]


def _check_count(count: int) -> None:
    if count < _FEWEST_POINTS:
        raise InputError(f"too few points to make a surface: {count} distinct")


def _check_area(areas: Floats) -> None:
    if not areas.any():
        raise InputError("the points span no surface: they are isolated, or lie on one line")
