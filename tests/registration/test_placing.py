"""`register` against a floor plan."""

import json
from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.registration.flats import Flat, drawn, error_of, station
from benchmarks.scene.plans import merged, posed_scans
from geoscale.alignment.plans.storey import as_storey
from geoscale.queries.rays import first_hits
from geoscale.queries.triangles import Triangles
from geoscale.surface.prisms import prism
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.synthetic.scanner import look_at
from tests.cli.test_commands import run


@pytest.fixture(scope="module")
def flat():
    """An L-shaped room, and two others that are alike."""
    return Flat.of([1, 3, 3])


@pytest.fixture(scope="module")
def plan(flat):
    return gs.describe(flat.surveyed(stations=1))


def scanned(flat, number):
    scan = station(flat.rooms[number], 2)
    return replace(scan, pose=None), flat.place(number) @ scan.pose


def test_rays_meet_a_box_from_within_and_from_without():
    box = prism([np.array([(0, 0), (4, 0), (4, 3), (0, 3)])], 0, 2)
    origins = np.array([(1.0, 1, 1), (-2, 1, 1), (-2, 1, 1), (2, 1.5, 1)])
    rays = np.array([(2.0, 0, 0), (1, 0, 0), (0, 0, 1), (0, 0, -1)])
    runs, normals = first_hits(Triangles.of(box.points, box.faces), origins, rays)
    assert np.allclose(runs, (1.5, 2, np.inf, 1))
    assert np.allclose(normals[[0, 1, 3]], [(-1, 0, 0), (-1, 0, 0), (0, 0, 1)])


def test_only_empty_rooms_are_a_plan(flat, plan):
    assert as_storey(plan).height == pytest.approx(2.6, abs=0.01)
    for mesh in (flat.rooms[0].mesh(), gs.synthetic.boulder()):
        assert as_storey(gs.describe(mesh)) is None


def test_a_station_is_placed_in_either_order(flat, plan):
    scan, truth = scanned(flat, 0)
    result, reverse = gs.register(scan, plan), gs.register(plan, scan)
    assert error_of(result, scan, truth) < 0.02
    assert 0.5 < result.overlap < 0.95
    assert np.allclose(reverse.transform @ result.transform, np.eye(4), atol=1e-3)


def test_rooms_that_are_alike_need_an_initial_pose(flat, plan):
    scan, truth = scanned(flat, 2)
    result = gs.register(scan, plan)
    assert "2 places in the plan" in result.reason
    assert min(np.abs(each.transform - truth).max() for each in result.candidates) < 0.02
    rough = from_parts(np.eye(3), (0.5, -0.4, 0.1)) @ truth
    for chosen in (gs.register(scan, plan, initial=rough), gs.refine(scan, plan, rough)):
        assert error_of(chosen, scan, truth) < 0.02


def test_neither_another_room_nor_a_mirror_image_is_placed(flat, plan):
    mirrored = gs.Surface.from_points(scanned(flat, 0)[0].points * (-1, 1, 1), sensor=(0, 0, 0))
    for scan in (mirrored, scanned(Flat.of([5]), 0)[0]):
        assert not gs.register(scan, plan)


def test_refine_does_not_lay_furniture_on_a_wall():
    flat = Flat.of([1001, 1003, 1005, 1005, 1002])
    frame = flat.inside(1).scan(6, shape=(135, 180))
    truth = flat.place(1) @ frame.pose
    rough = from_parts(np.eye(3), (0.12, -0.1, 0.03)) @ truth
    assert error_of(gs.refine(frame, flat.drawing(), rough), frame, truth) < 0.03


def test_a_station_that_sees_through_a_row_of_doors_is_placed():
    flat = Flat.of([4001, 4003, 4005, 4005, 4002])
    scan = station(flat.inside(0), 3)
    assert error_of(gs.register(scan, flat.drawing()), scan, scan.pose) < 0.02


def test_one_corner_does_not_tell_the_place(flat, plan):
    scan, truth = scanned(flat, 0)
    x, y, _ = apply(truth, scan.points).T
    corner = gs.Surface.from_points(scan.points[x + y < 2.5], sensor=(0, 0, 0))
    assert "too little of the floor and walls" in gs.register(corner, plan).reason


def test_a_corner_that_the_camera_shows_out_of_square_is_among_the_candidates():
    box = prism([np.array([(0, 0), (5, 0), (5, 4), (0, 4)])], 0, 2.6)
    plan = gs.Surface.from_mesh(box.points, box.faces[:, ::-1])
    u, v = np.random.default_rng(0).uniform(0, 1.5, (2, 6000))
    skew = np.tan(np.radians(7))
    points = np.vstack([np.c_[u, v, 0 * u], np.c_[u, 0 * u, v], np.c_[skew * u, u, v]])
    result = gs.register(gs.Surface.from_points(points, sensor=(2, 2, 1.5)), plan)
    assert not result
    assert min(np.abs(each.transform - np.eye(4)).max() for each in result.candidates) < 0.1


def test_a_third_of_a_real_home_is_placed_in_its_drawing_and_no_other_room_is(data):
    scans = posed_scans(data, "home1")
    plan = gs.describe(drawn(gs.scene.layout(scans[::3])))
    scan = merged(scans[1::3])
    with left_out("home1", "lab"):
        assert error_of(gs.register(scan, plan), scan, np.eye(4)) < 0.05
        assert not gs.register(merged(posed_scans(data, "lab")[1::3]), plan)


@pytest.mark.parametrize("has_sensor", [True, False])
def test_a_bin_that_is_seen_from_above_is_a_model_and_no_room(has_sensor):
    outer = np.array([(0, 0), (6, 0), (6, 4), (0, 4)])
    inner = np.array([(0.1, 3.9), (5.9, 3.9), (5.9, 0.1), (0.1, 0.1)])
    model = gs.synthetic.merged([prism([outer, inner], 0.1, 3), prism([outer], 0, 0.1)])
    scan = gs.synthetic.scan(model, look_at((5, 4, 9), (2, 2, 1)), shape=(100, 100), noise=0.005)
    assert as_storey(gs.describe(model)) is not None
    assert gs.register(scan if has_sensor else scan.points, model).symmetry


def test_the_command_places_a_cloud_in_a_drawing_with_solid_walls_and_doors(flat, tmp_path):
    scan = station(flat.inside(0), 2)
    gs.write(tmp_path / "scan.xyz", gs.Surface.from_points(scan.points))
    y_up = from_parts([[1000, 0, 0], [0, 0, 1000], [0, -1000, 0]], (5e4, 0, 0))
    gs.write(tmp_path / "plan.stl", flat.drawing().transformed(y_up))
    done = run("register", tmp_path / "scan.xyz", tmp_path / "plan.stl", "--factor", 1000, "--json")
    assert done.exit_code == 0, done.output
    found = inverted(y_up @ scan.pose) @ json.loads(done.stdout)["transform"]
    assert np.abs(apply(found, scan.points) - scan.points).max() < 0.02
