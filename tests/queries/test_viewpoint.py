import numpy as np
import pytest

import geoscale as gs
from benchmarks.simulators import procedural
from geoscale._tables import sphere_points
from geoscale.surface.transforms import apply
from tests.shapes import frame, furnished_room, motion, sweep


def facing_share(features, eye):
    points, normals, *_ = features.space.original.samples
    return np.mean(np.einsum("ij,ij->i", normals, eye - points) > 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_bare_frame_of_a_room_is_seen_from_near_its_camera(seed):
    scan = frame(furnished_room(seed), (-1, -0.8, 1.6))
    features, eye = gs.describe(apply(motion(seed), scan.points)), motion(seed)[:3, 3]
    assert (
        np.linalg.norm(features.viewpoint.vector - eye)
        < np.median(np.linalg.norm(scan.points, axis=1)) / 2
    )
    assert facing_share(features, eye) > 0.97


def test_a_bare_scan_of_an_object_is_seen_from_outside(views):
    features = gs.describe(views[0].points)
    assert features.sided
    assert facing_share(features, 0) > 0.99


def test_the_viewpoint_moves_with_the_scan():
    points, change = (
        frame(furnished_room(0), (-1, -0.8, 1.6)).points,
        motion(4) @ np.diag([1e3] * 3 + [1]),
    )
    before, after = (gs.describe(each).viewpoint.vector for each in (points, apply(change, points)))
    np.testing.assert_allclose(after, apply(change, before), atol=1)


def test_a_cloud_of_a_whole_object_has_no_viewpoint(boulder):
    for points in (boulder.points, sphere_points(8000)):
        features = gs.describe(points)
        assert features.viewpoint is None
        assert facing_share(features, 0) < 0.01


@pytest.mark.parametrize("seed", [1, 3])
def test_a_bare_station_is_seen_from_within_its_room_and_so_refutes_a_half_turn(seed):
    case = procedural.case("stations", seed)
    source, target = map(gs.describe, case.read("bare"))
    assert target.sided
    assert np.linalg.norm(target.viewpoint.vector) < 0.5
    assert case.error(gs.register(source, target).transform) < 0.1


def test_a_lidars_rings_leave_no_relief_on_flat_ground():
    points = sweep([[(-99, -99, -1), (99, 99, 0)]], (0, 0, 1.7), (2, -24), noise=0.02)[::2]
    cloud = gs.Surface.from_points(points.reshape(-1, 3), sensor=(0, 0, 0))
    far = np.linalg.norm(cloud.points, axis=1) > 8
    assert np.median(np.degrees(np.arccos(cloud.normals[far, 2]))) < 1.5
