import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale._tables import sphere_points
from tests.shapes import boxes, relief, soup

POINTS = np.random.default_rng(0).permutation(sphere_points(3000))
POINTS *= np.geomspace(0.01, 30, 3000)[:, None]


def to_box(points, half=0.5):
    beyond = np.abs(points) - half
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)


@pytest.mark.parametrize("turned", [[], [1, 4, 5, 10], range(12)])
@pytest.mark.parametrize("offset", [0, 5e6])
def test_distances_to_a_soup_wound_any_way_follow_the_closed_form(turned, offset):
    box = soup(trimesh.creation.box())
    faces = box.faces.copy()
    faces[turned] = faces[turned, ::-1]
    distances = gs.signed_distances(
        POINTS + offset, gs.Surface.from_mesh(box.points + offset, faces)
    )
    np.testing.assert_allclose(distances, to_box(POINTS), atol=1e-8)


def test_all_around_the_tip_of_a_spike_is_outside():
    spike = trimesh.creation.cone(0.02, 1.0, sections=3)
    around = 0.1 * sphere_points(500)
    distances = gs.signed_distances(around[around[:, 2] > 0.005] + (0, 0, 1), spike)
    np.testing.assert_allclose(distances, 0.1)


def test_a_cavity_is_outside():
    outer, inner = trimesh.creation.box(), trimesh.creation.box([0.4] * 3)
    inner.invert()
    expected = np.maximum(to_box(POINTS), -to_box(POINTS, 0.2))
    np.testing.assert_allclose(gs.signed_distances(POINTS, outer + inner), expected, atol=1e-12)


def test_a_point_in_either_of_two_overlapping_bodies_is_inside():
    bodies = boxes([(-0.5,) * 3, (0.5,) * 3], [(-0.1, -0.1, -2), (0.1, 0.1, 2)])
    is_inside = (to_box(POINTS) < 0) | (to_box(POINTS, np.array([0.1, 0.1, 2])) < 0)
    np.testing.assert_array_equal(gs.signed_distances(POINTS, bodies) < 0, is_inside)


def test_distances_to_a_scan_are_positive_towards_its_sensor_and_nan_beyond_it():
    source = relief(lambda x, y: (y - 50) / 20, side=100)
    distances = gs.signed_distances(source, relief(lambda x, y: 0 * x, side=80))
    over = source.points[:, :2].max(axis=1)
    np.testing.assert_allclose(distances[over < 80], source.points[over < 80, 2])
    assert np.isnan(distances[over > 82]).all()
