import numpy as np
import pytest
import trimesh
from trimesh.creation import box

import geoscale as gs
from benchmarks.scene.insertion import rendered
from geoscale import reflectance as rf
from geoscale.queries.tracer import Tracer
from geoscale.scene.insertion.surroundings import Surroundings
from geoscale.scene.insertion.transport import Illumination, Sites, Transport
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from tests.scene.conftest import BOUNDS, Rendered

BALL, GREY = trimesh.creation.icosphere(3, 0.3), rf.DSBRDF.matte(0.5)
CAMERA = np.diag([0.5, 0.5, 1]) @ Rendered.camera


@pytest.fixture(autouse=True)
def _rays(extra):
    extra("embreex")


@pytest.fixture(scope="module")
def depth(room):
    scan = room.scan()
    return scan.points[scan.grid[::2, ::2], 2]


@pytest.fixture(scope="module")
def scan(depth):
    return gs.Surface.from_depth(depth, CAMERA)


def photographed(scan, towards):
    """The scan in matte grey, under a distant lamp and a weak even light."""
    mesh = gs.synthetic.merged([gs.Surface.from_trimesh(box(bounds=each)) for each in BOUNDS[1:]])
    ways = np.full((len(scan.points), 1, 3), towards)
    is_lit = Tracer(mesh.transformed(Rendered.view)).is_open(scan.points, scan.normals, ways)[:, 0]
    shading = 0.1 + 0.5 * np.maximum(scan.normals @ towards, 0) * is_lit
    return shading[scan.grid][..., None].repeat(3, axis=2)


def standing(x, y):
    return Rendered.view @ from_parts(np.eye(3), (x, y, 0.3))


@pytest.mark.parametrize(
    ("light", "bound"), [(rf.PointLights([0.5, -1, -0.7], 2.5), 0.1), ("lamp", 0.25)]
)
def test_it_matches_mitsuba_under_a_given_and_a_recovered_light(extra, light, bound):
    extra("mitsuba")
    import mitsuba as mi

    mi.set_variant("scalar_rgb")
    case = rendered(0, light, (60, 80), 49)
    found = case.inserted(case.light)
    assert (error := case.error(found.image)) < bound
    if case.light is None:
        assert error / 2 < found.uncertainty < 2 * error
    else:
        assert found, found.reason
        assert found.uncertainty < bound


@pytest.mark.parametrize("contrast", [0, 0.15])
def test_paint_without_shading_gets_a_picture_that_is_not_trusted(scan, contrast):
    paint = np.random.default_rng(0).uniform(-1, 1, (15, 20, 1))
    photo = np.kron(0.2 + contrast * paint, np.ones((4, 4, 1))) * (1.0, 0.6, 0.3)
    found = gs.scene.insert(photo, scan, BALL, standing(3, 1.7), GREY)
    assert "the light is a guess" in found.reason
    red, _, blue = found.image[found.mask].mean(axis=0)
    assert 0.07 < red < 0.3
    assert red > 2 * blue


def test_a_black_frame_is_not_trusted(scan):
    found = gs.scene.insert(np.zeros((*scan.grid.shape, 3)), scan, BALL, standing(3, 1.7), GREY)
    assert not found
    assert np.isfinite(found.image).all()


def test_what_the_camera_does_not_see_is_there_and_is_shaded(room, scan, depth):
    towards = room.view[:3, :3] @ normalised(np.array([-0.6, -0.3, 0.5]))
    frame = Surroundings(depth, photographed(scan, towards), CAMERA)
    transport = Transport(frame, frame.floor, frame.furniture_around(np.zeros(3)))
    transport.shade_unseen(Illumination.of(rf.PointLights(towards, 2.5), frame.distance))
    # To the floor outside the picture, to that in the crate's shadow, and to the crate's back.
    points = apply(room.view, np.array([(1.2, 1.0, 0.3), (4.0, 3.3, 0.3), (4.3, 3.0, 0.3)]))
    ways = np.array([(0, 0, -1.0), (0, 0, -1), (-1, 0, 0)]) @ room.view[:3, :3].T
    runs, cells = transport.arrivals(Sites(points, ways, ways, 0 * ways), ways[:, None])
    assert runs[:, 0] == pytest.approx([0.3, 0.3, 0.7], abs=0.06)
    lit, shaded, back = transport.radiance[cells[:, 0], 0]
    assert lit == pytest.approx(0.1 + 0.5 * towards @ room.view[:3, 2], rel=0.15)
    assert max(shaded, back) < 0.6 * lit


def test_the_unit_of_length_does_not_matter(scan, depth):
    lamp = rf.PointLights([0.5, -1, -0.7], 2)
    photo, pose = np.full((*scan.grid.shape, 3), 0.3), standing(3, 1.7)
    large = gs.Surface.from_depth(1000 * depth, CAMERA)
    metres = gs.scene.insert(photo, scan, BALL, pose, GREY, lamp)
    other = gs.scene.insert(photo, large, BALL, np.diag([1e3, 1e3, 1e3, 1]) @ pose, GREY, lamp)
    assert metres.shadow.min() < 0.5
    assert np.abs(metres.image - other.image)[metres.mask].mean() < 0.003
    assert np.abs(metres.shadow - other.shadow).mean() < 0.002


def test_a_ball_shades_the_floor_as_its_form_factor_says(room):
    scan, centre = room.scan(parts=1), np.array([2.8, 2.0, 0.4])
    photo, pose = np.full((*scan.grid.shape, 3), 0.5), room.view @ from_parts(np.eye(3), centre)
    black = rf.DSBRDF.matte(1e-4)
    found = gs.scene.insert(photo, scan, BALL, pose, black, rf.Environment.uniform(0.5))
    points = apply(inverted(room.view), scan.points)
    distances = np.linalg.norm(points - centre, axis=1)
    is_near = (points[:, 2] < 1e-6) & (distances < 0.8)
    hidden = 0.3**2 * centre[2] / distances[is_near] ** 3
    assert np.abs(found.shadow[scan.grid >= 0][is_near, 1] - (1 - hidden)).mean() < 0.02


def test_the_old_background_leaves_no_fringe_round_what_hides_the_object():
    depth, photo = np.full((60, 80), 4.0), np.full((60, 80, 3), 0.9)
    depth[:, :40], photo[:, :39] = 1.5, 0.1
    photo[:, 39] = 0.6 * 0.1 + 0.4 * 0.9
    scan, pose = gs.Surface.from_depth(depth, CAMERA), from_parts(np.eye(3), (0, 0, 2))
    black, sky = rf.DSBRDF.matte(1e-4), rf.Environment.uniform(1)
    found = gs.scene.insert(photo, scan, BALL, pose, black, sky)
    assert found.coverage[30, 38:41] == pytest.approx([0, 0.4, 1], abs=0.03)
    assert found.image[30, 39] == pytest.approx(0.6 * found.image[30, 38], abs=0.01)


def test_an_object_behind_the_wall_is_refused(room, scan):
    pose = room.view @ from_parts(np.eye(3), (6, 3, 1))
    photo, lamp = np.full((*scan.grid.shape, 3), 99, np.uint8), rf.PointLights([0, -1, -1])
    assert "hidden" in gs.scene.insert(photo, scan, BALL, pose, GREY, lamp).reason
    with pytest.raises(gs.InputError, match="must match"):
        gs.scene.insert(photo[1:], scan, BALL, pose, GREY, lamp)
