"""The parts of a frame's search that have closed forms."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from trimesh import creation

import geoscale as gs
from geoscale.alignment.frames.frame import DepthFrame
from geoscale.alignment.frames.image import disparity_error, smoothed
from geoscale.alignment.frames.photograph import DIRECTIONS, FULL, edges_of
from geoscale.alignment.frames.views import views_of
from geoscale.alignment.icp.drawn import fitted_in
from geoscale.alignment.models.whole import Whole
from geoscale.alignment.proposals.resting import stable_downs
from geoscale.queries.pinhole import camera_of
from geoscale.surface.transforms import from_parts
from geoscale.synthetic import look_at, merged, scan

CAMERA = np.array([[400, 0, 159.5], [0, 400, 119.5], [0, 0, 1]])
SIDES = np.array([100.0, 60.0, 16.0])
ABOVE = look_at((0, -1, 450))


def plate(x=0.0, y=0.0):
    return creation.box(SIDES).apply_translation((x, y, SIDES[2] / 2))


def frame_of(*meshes):
    floor = creation.box((600, 600, 2)).apply_translation((0, 0, -1))
    seen = scan(merged([floor, *meshes]), ABOVE, shape=(240, 320), camera=CAMERA, noise=0.3)
    return DepthFrame(seen, camera_of(seen), 118.0)


@pytest.fixture(scope="module")
def model():
    return Whole.of(gs.describe(plate()))


def test_smoothing_fills_a_crack_and_keeps_a_slope_and_a_step():
    slope = np.float32(500 + 0.5 * np.arange(40) + 100 * (np.arange(30)[:, None] >= 15))
    cracked = slope * (np.arange(40) != 20)
    assert np.allclose(smoothed(cracked, 500.0)[1:-1], slope[1:-1], atol=1e-3)


def test_the_sensors_error_is_its_noise_whatever_the_curvature():
    rows, cols = np.mgrid[:240, :320]
    disparities = 1e-3 + 1e-9 * (rows**2 + cols**2)
    noisy = disparities + np.random.default_rng(0).normal(0, 1e-6, rows.shape)
    assert disparity_error(1 / noisy) == pytest.approx(1e-6, rel=0.1)


@pytest.mark.parametrize("degrees", [0, 30, 90, 135])
def test_an_edge_responds_in_its_own_direction_only(degrees):
    rows, cols = np.mgrid[-20:21, -20:21]
    across = cols * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees))
    photo = np.float32(128 + 60 * np.tanh(across))[..., None].repeat(3, axis=2)
    responses, own = edges_of(photo), degrees * DIRECTIONS // 180
    assert responses[20, 20, own] > 0.9 * FULL
    assert responses[20, 20, (own + DIRECTIONS // 2) % DIRECTIONS] == 0
    assert not responses[6:-6, 6:-6][np.abs(across[6:-6, 6:-6]) > 4].any()


def test_a_floor_is_background_and_the_level_tops_of_touching_parts_are_not():
    frame = frame_of(plate(-50, -40), plate(50, -10), plate(-50, 30), plate(-120, 80))
    (floor,) = frame.supports(118.0)
    assert floor.normal @ ABOVE[:3, 2] > 0.9999
    depths = frame.image(118.0).depths
    assert (depths[(np.abs(depths) < 440) & (depths != 0)] > 0).all()


def test_a_box_rests_on_its_six_faces_and_likeliest_on_the_widest(model):
    downs = stable_downs(model)
    assert len(np.unique(downs.round(2) + 0.0, axis=0)) == 6
    assert abs(downs[0, 2]) == pytest.approx(1)


def test_a_balls_outline_is_a_circle_that_faces_outward():
    views = views_of(Whole.of(gs.describe(creation.icosphere(3))))
    points, outward = views.outline[:, :, 0], views.outline[:, :, 1]
    assert np.allclose(np.linalg.norm(points, axis=2), 1, atol=0.04)
    assert np.vecdot(points, outward).min() > 0.85
    assert not views.inner.any()


def test_an_outline_holds_a_plate_that_its_surface_lets_slide(model):
    nudge = from_parts(Rotation.from_euler("z", 3, degrees=True).as_matrix(), (3, -3, 1))
    assert np.allclose(fitted_in(model, frame_of(plate()), ABOVE @ nudge), ABOVE, atol=0.5)
