import pickle

import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale._tables import sphere_points
from tests.shapes import CAMERA, degrees_between, motion, relief, soup


def test_depth_is_unprojected_through_the_pinhole():
    depth = np.full((30, 40), 2000, np.uint16)
    depth[0, :3] = 0, 65535, 60000
    scan = gs.Surface.from_depth(depth, CAMERA, 1000)
    assert scan.indices[:2].tolist() == [2, 3]
    np.testing.assert_allclose(scan.points[0], [(2 - 19.5) / 60 * 60, -14.5 / 62 * 60, 60])
    np.testing.assert_allclose(scan.normals[scan.grid[15, 20]], [0, 0, -1], atol=1e-12)


def test_normals_respect_a_depth_jump_and_a_hole():
    def height(x, y):
        return np.where(
            np.hypot(x - 20, y - 20) < 6, np.nan, np.where(x < 40, 0.3 * y, 50 - 0.2 * x)
        )

    scan = relief(height, side=80)
    expected = np.where(scan.points[:, :1] < 40, [0, -0.3, 1], [0.2, 0, 1])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert degrees_between(scan.normals, expected).max() < 0.01


def test_cracks_of_one_pixel_do_not_cut_a_range_image_into_strips():
    """A depth image that was projected into another camera has them."""
    cracked = relief(lambda x, y: np.where((x % 4 == 2) | (y % 3 == 1), np.nan, 0.3 * y), side=81)
    assert degrees_between(cracked.normals, np.array([0, -0.3, 1]) / 1.09**0.5).max() < 0.01
    assert cracked.samples.areas.sum() == pytest.approx(81**2 * 1.09**0.5, rel=0.04)


def test_noisy_normals_are_averaged():
    scan = relief(lambda x, y: 0 * x, noise=0.5)
    assert np.median(degrees_between(scan.normals, np.array([0, 0, 1]))) < 6  # 23° unaveraged
    assert gs.scale_space(scan).noise == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("form", ["grid", "grid without sensor", "cloud", "bare cloud"])
def test_a_moved_scan_keeps_its_normals_on_the_side_that_was_seen(views, form):
    moved = views[0].transformed(motion(1, reach=10))
    grid = np.where(moved.grid[..., None] >= 0, moved.points[moved.grid], np.nan)
    scan = {
        "grid": moved,
        "grid without sensor": gs.Surface.from_grid(grid[::-1].copy()[::-1]),
        "cloud": gs.Surface.from_points(moved.points, sensor=moved.sensor),
        "bare cloud": gs.Surface.from_points(moved.points),
    }[form]
    assert np.mean((scan.normals * moved.sensor.towards(moved.points)).sum(axis=1) > 0) > 0.99


def test_separate_closed_clouds_each_face_outward():
    directions = sphere_points(3000)
    cloud = gs.Surface.from_points(np.vstack([directions, 0.5 * directions + (4, 0, 0)]))
    assert degrees_between(cloud.normals, np.vstack([directions] * 2)).max() < 3


def test_the_two_sides_of_a_thin_plate_face_apart():
    points, faces = trimesh.sample.sample_surface(trimesh.creation.box((1, 1, 0.04)), 30000, seed=0)
    expected = trimesh.creation.box().face_normals[faces]
    assert np.mean((gs.Surface.from_points(points).normals * expected).sum(axis=1) > 0) > 0.99


def test_given_normals_are_kept_unless_their_signs_are_mixed():
    directions = sphere_points(2000)
    np.testing.assert_allclose(gs.Surface.from_points(directions, -directions).normals, -directions)
    mixed = directions * np.where(directions[:, :1] * directions[:, 1:2] > 0, 1, -1)
    np.testing.assert_allclose(gs.Surface.from_points(directions, mixed).normals, directions)


def test_a_terraced_cloud_has_the_normals_of_its_slope():
    y, x = np.mgrid[:400, :400].reshape(2, -1) * 1.0
    cloud = gs.Surface.from_points(np.c_[x, y, 4 * np.round(0.5 * x / 4)], sensor=(200, 200, 1e4))
    assert (
        np.median(degrees_between(cloud.normals, np.array([-0.5, 0, 1]) / 1.25**0.5)) < 14
    )  # a terrace: 27°


@pytest.mark.parametrize("turned", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("welded", [True, False])
def test_a_closed_mesh_faces_outward_however_it_is_wound(turned, welded):
    ball = trimesh.creation.icosphere(3)
    chosen = np.random.default_rng(0).random(len(ball.faces)) < turned
    ball = trimesh.Trimesh(
        ball.vertices, np.where(chosen[:, None], ball.faces[:, ::-1], ball.faces), process=False
    )
    mesh = gs.Surface.from_trimesh(ball) if welded else soup(ball)
    assert degrees_between(mesh.normals, mesh.points).max() < 2


def test_indices_refer_to_the_callers_order():
    points = np.random.default_rng(0).random((50, 3))
    points[[3, 17]] = [np.nan, 0, 0], [0, np.inf, 0]
    cloud = gs.Surface.from_points(points)
    assert len(cloud.points) == 48
    np.testing.assert_array_equal(points[cloud.indices], cloud.points)
    mesh = gs.Surface.from_mesh(points, [[1, 2, 3], [4, 5, 20]])
    np.testing.assert_array_equal(mesh.points[mesh.faces], points[[[4, 5, 20]]])


def test_a_similarity_moves_points_normals_sensor_and_pose(views):
    scan, matrix = views[0], motion(2) @ np.diag([3, 3, 3, 1])
    moved = scan.transformed(matrix)
    np.testing.assert_allclose(moved.sensor.vector, matrix[:3, 3])
    np.testing.assert_allclose(moved.normals, scan.normals @ matrix[:3, :3].T / 3, atol=1e-6)
    np.testing.assert_allclose(
        moved.transformed(moved.pose).points, scan.transformed(scan.pose).points, atol=1e-12
    )


def test_a_surface_and_its_features_can_be_sent_to_another_process(views):
    features = gs.describe(views[0])
    result = gs.register(features, views[1])
    again = gs.register(pickle.loads(pickle.dumps(features)), views[1])
    np.testing.assert_array_equal(again.transform, result.transform)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gs.Surface.from_points(np.empty((0, 3))), "no points"),
        (lambda: gs.Surface.from_grid(np.full((4, 4, 3), np.nan)), "all are missing"),
        (lambda: gs.Surface.from_points(np.ones((3, 9))), r"shape \(n, 3\)"),
        (lambda: gs.Surface.from_points([["a", "b", "c"]]), "array of numbers"),
        (lambda: gs.Surface.from_points(np.ones((9, 3))).normals, "too few points"),
        (lambda: gs.Surface.from_points(np.eye(3), np.ones((2, 3))), "normals must"),
        (lambda: gs.Surface.from_points(np.eye(3) * 1e200), "coordinates"),
        (lambda: gs.Surface.from_mesh(np.eye(3), [[0, 1, 3]]), "only 3"),
        (lambda: gs.Surface.from_mesh(np.eye(3), [[0, 1, 1]]).normals, "no area"),
        (lambda: gs.Surface.from_depth(np.ones((4, 4)), CAMERA.T), "transposed"),
        (lambda: gs.Surface.from_depth(np.ones((4, 4)), CAMERA, 0), "positive"),
        (lambda: gs.Surface.from_points(np.eye(3)).transformed(np.diag([1, 1, -1, 1])), "mirrors"),
        (lambda: gs.Surface.from_points(np.eye(3)).transformed(np.diag([1, 2, 1, 1])), "stretches"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(gs.InputError, match=message):
        make()
