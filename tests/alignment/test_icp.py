import numpy as np
import pytest
from scipy.linalg import expm

import geoscale as gs
from geoscale.alignment.icp.step import HEIGHT, icp, moments
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.poses import coincide, displacement, distinct, motion_between, screw
from geoscale.surface.transforms import apply, from_parts, scale_of
from tests.shapes import boxes, gap, motion, relief

REACHES = np.geomspace(0.01, 0.001, 12)


@pytest.fixture(scope="module")
def stone(boulder):
    return gs.describe(boulder)


@pytest.fixture(scope="module")
def plane():
    return gs.describe(relief(lambda x, y: 0 * x, 100))


def nudged(seed, growth=0.0):
    return screw(
        np.r_[np.random.default_rng(seed).normal(0, 0.002, 6), growth][None], np.zeros(3), 0.08
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_surface_is_brought_back_onto_itself(stone, seed):
    (pose,) = icp(nudged(seed), stone.sample_points(8, 500), stone.index(8), REACHES)
    np.testing.assert_allclose(pose, np.eye(4), atol=1e-7)


def test_the_scale_changes_only_between_its_limits(stone):
    start, points = nudged(0, growth=0.004), stone.sample_points(8, 500)
    for scales, expected in ((None, np.exp(0.05)), ((0.9, 1.1), 1), ((1.02, 1.1), 1.02)):
        assert scale_of(icp(start, points, stone.index(8), REACHES, scales)[0]) == pytest.approx(
            expected
        )


def test_points_beyond_the_reach_do_not_pull(stone):
    points = stone.sample_points(8, 600)
    lifted = points.points + 0.004 * points.normals * (np.arange(600) % 4 == 0)[:, None]
    (pose,) = icp(nudged(1), points._replace(points=lifted), stone.index(8), REACHES)
    assert gap(stone.surface, pose, np.eye(4)) < 2e-5


def test_on_a_plane_only_the_height_changes(plane):
    (pose,) = icp(
        from_parts(np.eye(3), (2, -1, 1))[None],
        plane.sample_points(7, 300),
        plane.index(7),
        np.full(4, 3.0),
    )
    np.testing.assert_allclose(pose, from_parts(np.eye(3), (2, -1, 0)), atol=1e-6)


def test_the_moments_of_a_lifted_plane_are_tukeys_weight_times_its_height(plane):
    sums, points = np.empty((8, 8)), plane.sample_points(7, 300)
    total = moments(
        from_parts(np.eye(3), (0, 0, 1)), points, plane.index(7), 2.0, (50.0, 50.0, 0.0), 40.0, sums
    )
    assert total == pytest.approx(300 * (1 - 0.5**2) ** 2)
    np.testing.assert_allclose(sums[3:6, HEIGHT], (0, 0, -total), atol=1e-9)


@pytest.mark.parametrize("size", [0.0, 1e-9, 1.0, 40.0])
def test_a_screw_is_the_exponential_of_its_motion(size):
    motion = size * np.array([0.3, -0.5, 0.8, 1.0, 0.2, -0.7, 0.01])
    generator = np.zeros((4, 4))
    generator[:3] = np.c_[np.cross(np.eye(3), motion[:3]) + motion[6] * np.eye(3), motion[3:6]]
    np.testing.assert_allclose(
        screw(motion[None], np.zeros(3), 1.0)[0], expm(generator), atol=1e-11
    )


def test_a_shift_displaces_a_surface_by_its_length_in_any_units(stone):
    pose = motion(0) @ np.diag([1000, 1000, 1000, 1])
    shifted = from_parts(np.eye(3), (3, 4, 0)) @ pose
    assert displacement(stone, pose, shifted) == pytest.approx(0.005 / stone.space.size)


def test_distinct_poses_are_the_first_of_each_cluster(stone):
    poses = np.array(
        [from_parts(np.eye(3), (x * stone.space.size, 0, 0)) for x in (0, 0.04, 0.2, 0.06, 0.23)]
    )
    assert distinct(stone, poses, 0.05).tolist() == [0, 2, 3]
    assert distinct(stone, poses, 0.05, 2).tolist() == [0, 2]


def test_a_half_turn_of_a_box_coincides_with_it_and_a_quarter_turn_does_not():
    box = Whole.of(gs.describe(boxes([(-3, -2, -1), (3, 2, 1)])))
    half, quarter = screw(np.outer((np.pi, np.pi / 2), (0, 0, 1, 0, 0, 0)), np.zeros(3), 1.0)
    assert coincide(box, motion(1), motion(1) @ half)
    assert not coincide(box, motion(1), motion(1) @ quarter)


def test_a_screw_turns_about_its_pivot_and_is_undone_by_the_motion_between():
    pivot, general = np.array([5.0, 0, 0]), np.array([0.3, -1, 2, 0.5, 0.2, -0.7, 0.4])
    (quarter,) = screw(np.array([[0, 0, np.pi, 0, 0, 1]]), pivot, 2.0)
    np.testing.assert_allclose(apply(quarter, np.array([6.0, 0, 0])), (5, 1, 1), atol=1e-12)
    end = screw(general[None], pivot, 2.0)[0] @ motion(2)
    np.testing.assert_allclose(motion_between(motion(2), end, pivot, 2.0), general, atol=1e-9)
