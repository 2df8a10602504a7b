import numpy as np
import pytest

import geoscale as gs
from tests.shapes import boxes, frame, furnished_room


def test_a_box_has_six_planes_and_six_directions():
    features = gs.describe(boxes([(0, 0, 0), (3, 2, 1)]))
    planes, labels = features.planes(9)
    facts = sorted(
        (*plane.normal.round(2) + 0, round(plane.point @ plane.normal, 2) + 0) for plane in planes
    )
    assert facts == [
        (-1, 0, 0, 0),
        (0, -1, 0, 0),
        (0, 0, -1, 0),
        (0, 0, 1, 1),
        (0, 1, 0, 2),
        (1, 0, 0, 3),
    ]
    assert abs(planes[0].normal[2]) == pytest.approx(1)
    assert np.mean(labels >= 0) > 0.85
    np.testing.assert_allclose(np.abs(features.directions(7)).max(axis=1), np.ones(6), atol=1e-3)


def test_a_noisy_rooms_floor_is_found_to_a_few_millimetres():
    scan = frame(furnished_room(0), (-1, -0.8, 1.6))
    planes = gs.describe(scan.transformed(scan.pose)).planes(9).planes
    floor = next(plane for plane in planes if plane.normal[2] > 0.9)
    assert floor.normal[2] > np.cos(np.radians(0.3))
    assert abs(floor.point[2]) < 0.003


def test_a_ball_has_no_dominant_direction():
    ball = gs.synthetic.mesh_around_origin(lambda d: np.ones(len(d)), subdivisions=5)
    assert len(gs.describe(ball).directions(7)) == 0


def test_a_small_face_is_rarer_than_a_large_one():
    features = gs.describe(boxes([(0, 0, 0), (4, 4, 1)]))
    normals, rarity = features.space.cells(8).samples.normals, features.rarity(8)
    side, top = (np.median(rarity[normals[:, axis] > 0.99]) for axis in (0, 2))
    assert side / top == pytest.approx(np.sqrt((1 / 3 + 0.02) / (1 / 12 + 0.02)), rel=0.15)
