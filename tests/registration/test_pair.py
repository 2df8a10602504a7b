import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.registration.steps import paired
from geoscale.surface.transforms import from_parts
from tests.shapes import (
    cylinder_grid,
    gap,
    hall,
    mirrored,
    motion,
    panorama,
    relief,
    truth,
)


@pytest.fixture(scope="module")
def result(views):
    return gs.register(*views)


def nudge(degrees, about):
    turn = Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0, 0.8])).as_matrix()
    return from_parts(turn, about - turn @ about)


def test_two_scans_register_to_within_their_noise(views, result):
    assert gap(views[0], result.transform, truth(*views)) < 5e-5
    assert np.linalg.det(result.transform) == pytest.approx(1)
    assert (result.scale, result.reason) == (1, None)
    assert 0.5 < result.overlap < 0.9
    assert 5e-5 < result.rmse < 2e-4


@pytest.mark.parametrize("factor", [1e-6, 1e-3, 25.4, 1e6])
def test_units_do_not_matter(views, result, factor):
    scaled = gs.register(*(view.transformed(np.diag([factor] * 3 + [1])) for view in views))
    np.testing.assert_allclose(scaled.transform[:3, :3], result.transform[:3, :3], atol=1e-6)
    np.testing.assert_allclose(scaled.transform[:3, 3] / factor, result.transform[:3, 3], atol=1e-6)
    assert scaled.rmse / factor == pytest.approx(result.rmse, rel=1e-3)


def test_map_coordinates_give_the_same_alignment_and_survive_saving(views, result, tmp_path):
    shift = from_parts(np.eye(3), (5e5, 5e6, 100))
    source, target = (view.transformed(shift) for view in views)
    gs.write(tmp_path / "aligned.ply", source.transformed(gs.register(source, target).transform))
    expected = views[0].transformed(shift @ result.transform).points
    np.testing.assert_allclose(
        gs.read(tmp_path / "aligned.ply").points, expected, rtol=0, atol=1e-5
    )


def test_any_number_of_threads_gives_the_same_bits(views, result, tmp_path):
    for name, view in zip("ab", views, strict=True):
        gs.write(tmp_path / f"{name}.ply", view)
    script = "import geoscale as gs; print(gs.register('a.ply', 'b.ply').transform.tobytes().hex())"
    for threads in "13":
        environment = os.environ | {"NUMBA_NUM_THREADS": threads}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=environment
        )
        assert bytes.fromhex(printed.decode()) == result.transform.tobytes()


def test_calls_from_several_threads_share_features(views, result):
    described = [gs.describe(view) for view in views]
    with ThreadPoolExecutor(3) as pool:
        for again in pool.map(lambda _: gs.register(*described), range(3)):
            np.testing.assert_array_equal(again.transform, result.transform)


def test_swapping_the_scans_inverts_the_pose(views, result):
    swapped = gs.register(views[1], views[0])
    np.testing.assert_allclose(swapped.transform @ result.transform, np.eye(4), atol=1e-9)
    assert swapped.overlap == result.overlap


def test_a_scan_against_itself_is_the_identity_after_one_round(views):
    steps = []
    found = gs.register(views[0], views[0], progress=steps.append)
    np.testing.assert_allclose(found.transform, np.eye(4), atol=1e-9)
    assert found.overlap > 0.99
    assert sum("matching" in step for step in steps) == 1


def test_an_aligned_pair_stays_aligned(views):
    source, target = (view.transformed(view.pose) for view in views)
    assert gap(source, gs.register(source, target).transform, np.eye(4)) < 5e-5


@pytest.mark.parametrize(("pixels", "noise"), [(40, 1e-4), (300, 2e-5)], ids=["sparse", "dense"])
def test_a_part_is_found_on_a_whole_model_of_another_density(boulder, pixels, noise):
    view = gs.synthetic.look_at((0.3, 0.5, 0.1))
    camera = [[5.5 * pixels, 0, pixels / 2], [0, 5.5 * pixels, pixels / 2], [0, 0, 1]]
    part = gs.synthetic.scan(boulder, view, shape=(pixels, pixels), camera=camera, noise=noise)
    found = gs.register(part, boulder)
    assert gap(part, found.transform, np.linalg.inv(view)) < 2e-4
    assert found.overlap > 0.9


def test_bare_clouds_register_even_if_one_is_taken_inside_out(views):
    source = gs.Surface.from_points(views[0].points, -views[0].normals)
    found = gs.register(source, gs.Surface.from_points(views[1].points))
    assert gap(source, found.transform, truth(*views)) < 1e-4


def test_two_panoramas_of_a_hall_register():
    building = hall()
    poses = [
        from_parts(Rotation.from_euler("z", angle).as_matrix(), place)
        for angle, place in ((0.3, (-19, 2, -2.8)), (2.4, (-15, -2, -2.4)))
    ]
    source, target = (
        gs.Surface.from_grid(panorama(building, pose, seed=seed), sensor=(0, 0, 0))
        for seed, pose in enumerate(poses)
    )
    ranges = np.linalg.norm(source.points, axis=1)
    assert ranges.min() < 1.5 < 45 < ranges.max()
    assert (
        gap(source, gs.register(source, target).transform, np.linalg.inv(poses[1]) @ poses[0])
        < 0.01
    )


def test_unrelated_scans_are_refused_with_a_reason(views):
    refused = gs.register(
        views[0], *gs.synthetic.turntable(gs.synthetic.boulder(7, subdivisions=5), [0])
    )
    assert not refused
    assert refused.reason
    assert refused.confidence == refused.candidates[0].confidence < 0.5
    for name in ("transform", "overlap", "rmse", "scale", "information", "moved"):
        with pytest.raises(gs.RefusedError) as error:
            getattr(refused, name)
        assert refused.reason in str(error.value)


def test_a_mirror_image_is_refused(views):
    refused = gs.register(views[0], mirrored(views[0]))
    assert not refused
    assert refused.candidates
    np.testing.assert_allclose([np.linalg.det(each.transform) for each in refused.candidates], 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (
            lambda: relief(lambda x, y: 0 * x, 80),
            r"slide along .* and .*rotate about \(0.00, 0.00, 1.00\)",
        ),
        (lambda: relief(lambda x, y: 0 * x, 80, noise=0.2), r"slide along .* and .*rotate about"),
        (lambda: gs.Surface.from_points(sphere_points(8000)), "to rotate about any axis"),
        (
            lambda: cylinder_grid(60, 120),
            r"slide along \(0.00, 0.00, 1.00\), and to rotate about \(0.00, 0.00, 1.00\)",
        ),
    ],
    ids=["plane", "noisy plane", "sphere", "cylinder"],
)
def test_free_motions_are_named(make, words):
    shape = make()
    refused = gs.register(shape.transformed(motion(5)), shape)
    assert np.isfinite(shape.normals).all()
    assert refused.candidates
    with pytest.raises(gs.RefusedError, match=f"ambiguous.*{words}"):
        _ = refused.transform


@pytest.fixture(scope="module")
def rotor():
    """A scan of a part with five equal lobes, and the part."""

    def radius(d):
        angle = np.arctan2(d[:, 1], d[:, 0])
        return (
            1
            + 0.25 * np.cos(5 * angle + 2 * d[:, 2]) * (1 - d[:, 2] ** 2) ** 2
            + 0.2 * d[:, 2] ** 3
        )

    part = gs.synthetic.mesh_around_origin(radius, subdivisions=5)
    return gs.synthetic.turntable(part, [10])[0], part


def test_a_symmetric_part_is_aligned_and_its_equal_poses_are_given(rotor):
    found = gs.register(*rotor)
    poses = found.symmetry.transforms @ found.transform @ np.linalg.inv(rotor[0].pose)
    fifths = Rotation.from_matrix(poses[:, :3, :3]).as_rotvec(degrees=True)[:, 2] / 72
    np.testing.assert_allclose(np.sort(fifths), [-2, -1, 0, 1, 2], atol=0.01)


def test_a_box_is_aligned_as_a_model_and_ambiguous_as_a_cloud():
    box = gs.Surface.from_trimesh(trimesh.creation.box((1, 1.5, 0.7)))
    moved = box.transformed(motion(1))
    assert len(gs.register(moved, box).symmetry.transforms) == 4
    assert "ambiguous" in gs.register(moved.samples.points[::3], box.samples.points[1::3]).reason


def test_an_initial_pose_chooses_among_a_symmetric_parts_poses(rotor):
    scan, part = rotor
    found = gs.register(scan, part, initial=nudge(10, np.zeros(3)) @ scan.pose)
    assert gap(scan, found.transform, scan.pose) < 2e-3


def test_a_useless_initial_pose_does_no_harm(views, result):
    np.testing.assert_array_equal(
        gs.register(*views, initial=motion(3)).transform, result.transform
    )


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_refine_pulls_in_a_rough_pose(views, order):
    source, target = (views[index] for index in order)
    rough = nudge(15, target.points.mean(axis=0) + 0.02) @ truth(source, target)
    assert gap(source, gs.refine(source, target, rough).transform, truth(source, target)) < 5e-5


def test_refine_leaves_a_planes_free_motions_alone():
    plane = relief(lambda x, y: 0 * x, 80)
    found = gs.refine(plane, plane, from_parts(np.eye(3), (3, 4, 2)))
    np.testing.assert_allclose(found.transform, from_parts(np.eye(3), (3, 4, 0)), atol=1e-3)


def test_refine_refuses_scans_that_do_not_meet(views):
    assert "do not meet" in gs.refine(*views, from_parts(np.eye(3), (9, 9, 9))).reason


@pytest.mark.parametrize("seed", range(4))
def test_refine_is_false_where_it_ends_in_a_pose_that_the_scans_contradict(views, seed):
    turn = Rotation.from_rotvec(Rotation.random(None, seed).apply((1.3, 0, 0))).as_matrix()
    centre = views[0].points.mean(axis=0)
    found = gs.refine(*views, truth(*views) @ from_parts(turn, centre - turn @ centre))
    assert not found or gap(views[0], found.transform, truth(*views)) < 1e-4
    assert not gs.refine(views[0], mirrored(views[0]), np.eye(4))


def test_information_counts_each_point_once(boulder):
    scans = gs.synthetic.turntable(boulder, (0, 20), shape=(45, 45))
    found = gs.register(*scans)
    assert 0.5 < np.trace(found.information[3:, 3:]) / min(len(scan.points) for scan in scans) <= 1


def test_open3d_takes_our_information_for_its_own(views, result, open3d):
    registration, clouds = open3d.pipelines.registration, [view.to_open3d() for view in views]
    theirs = registration.get_information_matrix_from_point_clouds(*clouds, 0.001, result.transform)
    ours = result.open3d_information
    np.testing.assert_allclose(ours / ours[5, 5], theirs / theirs[5, 5], atol=0.02)
    graph = registration.PoseGraph()
    for pose in (np.eye(4), nudge(3, np.zeros(3)) @ np.linalg.inv(result.transform)):
        graph.nodes.append(registration.PoseGraphNode(pose))
    graph.edges.append(registration.PoseGraphEdge(0, 1, result.transform, ours, uncertain=False))
    registration.global_optimization(
        graph,
        registration.GlobalOptimizationLevenbergMarquardt(),
        registration.GlobalOptimizationConvergenceCriteria(),
        registration.GlobalOptimizationOption(0.001, reference_node=0),
    )
    np.testing.assert_allclose(graph.nodes[1].pose @ result.transform, np.eye(4), atol=1e-4)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_information_is_about_the_targets_origin_with_rotation_first(views, order):
    source, target = (views[index] for index in order)
    near = gs.register(source, target).information
    far = gs.register(source, target.transformed(from_parts(np.eye(3), (5, 0, 0)))).information
    lever = np.eye(6)
    lever[:3, 3:] = np.cross(np.eye(3), (5, 0, 0))
    np.testing.assert_allclose(far, lever @ near @ lever.T, rtol=1e-3, atol=1e-3 * far.max())
    assert np.trace(near[3:, 3:]) == pytest.approx(round(np.trace(near[3:, 3:])))


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.empty((0, 3)), "no points"),
        (np.full((9, 3), np.nan), "missing"),
        (np.eye(3), "too few points"),
    ],
)
def test_empty_missing_and_tiny_input_is_an_error(views, points, message):
    with pytest.raises(gs.InputError, match=f"source: .*{message}"):
        gs.register(points, views[1])


@pytest.mark.parametrize("count", [4, 30, 500])
@pytest.mark.parametrize("spread", [(1, 1, 1), (1, 0, 0)], ids=["haze", "line"])
def test_points_that_form_no_surface_are_never_trusted(count, spread):
    first, second = np.random.default_rng(count).random((2, count, 3)) * spread
    assert not gs.register(first, second)


def test_an_initial_pose_must_be_rigid(views):
    with pytest.raises(gs.InputError, match="initial must be rigid"):
        gs.register(*views, initial=np.diag([2, 2, 2, 1]))


def test_bare_clouds_of_two_rooms_are_not_matched_by_their_walls():
    def room(seed):
        """The same corner, with other cupboards along its walls."""
        random, parts = np.random.default_rng(seed), [trimesh.creation.box((5, 4, 2.6))]
        for place in ((2.2, random.uniform(-1, 0.5)), (random.uniform(0, 1), 1.7)):
            sides = random.uniform(0.5, 1, 3)
            parts.append(trimesh.creation.box(sides, from_parts(np.eye(3), (*place, -1.1))))
        mesh = gs.Surface.from_trimesh(trimesh.util.concatenate(parts))
        view = gs.synthetic.look_at((-0.5, -0.5, 0.2), (2.5, 1.8, -0.9))
        camera = [[160, 0, 100], [0, 160, 100], [0, 0, 1]]
        return gs.synthetic.scan(mesh, view, camera=camera, noise=0.004, seed=seed).points

    assert not gs.register(room(0), room(1))


def test_a_large_scan_is_thinned_unless_a_small_part_needs_its_points(boulder):
    whole, other = gs.synthetic.turntable(boulder, (0, 30), shape=(640, 640))
    truth = np.linalg.inv(whole.pose) @ other.pose
    grid = other.grid[250:370, 250:370]
    part = gs.Surface.from_grid(
        np.where(grid[..., None] >= 0, other.points[grid], np.nan), sensor=(0, 0, 0)
    )
    for source, thinned in ((other, True), (part, False)):
        assert (paired(source, whole, None, False).target.whole is whole) == thinned
        assert np.allclose(gs.register(source, whole).transform, truth, atol=1e-3)
