import numpy as np
import pytest
from matplotlib.colors import to_hex

import geoscale as gs
from geoscale.plot.figures import SOURCE_COLOR
from geoscale.plot.shading import Canvas
from geoscale.plot.upright import upright
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import from_parts
from tests.rooms import frame, station
from tests.shapes import motion, truth


def tilt(scan, true_up):
    stance = upright([Placed(gs.describe(scan))])
    assert stance.is_scene
    return np.degrees(np.arccos(min(stance.up @ true_up, 1)))


def test_a_camera_that_looks_down_is_set_upright_by_the_floor():
    scan, view = frame()
    assert tilt(scan, view[:3, 2]) < 2
    assert tilt(scan.points, view[:3, 2]) < 2


@pytest.mark.parametrize("seed", range(3))
def test_a_range_image_is_upright_in_any_frame(seed):
    scan, view = frame()
    assert tilt(scan.transformed(motion(seed)), (motion(seed) @ view)[:3, 2]) < 2


@pytest.mark.parametrize("axes", [np.eye(3), np.eye(3)[[1, 2, 0]]], ids=["z up", "y up"])
def test_a_building_does_not_lie_on_its_side(axes):
    assert tilt(station().transformed(from_parts(axes, (5e5, 5e6, 0))), axes[:, 2]) < 2


def test_an_object_is_upright_on_its_turntable(boulder):
    scans = gs.synthetic.turntable(boulder, (0, 120, 240), shape=(60, 60))
    stance = upright([Placed(gs.describe(scan), scan.pose) for scan in scans])
    assert not stance.is_scene
    np.testing.assert_allclose(stance.up, (0, 0, 1), atol=0.01)


def test_a_picture_of_a_room_looks_through_its_ceiling():
    canvas = Canvas.of(station())
    heights = canvas.splats.points[canvas.owners[canvas.owners >= 0], 2]
    assert np.mean(heights > 2.55) < 0.05
    assert np.mean(heights < 0.05) > 0.25


def test_stray_points_are_small_and_do_not_shrink_the_picture(views):
    points = views[0].points
    strays = points.mean(axis=0) + np.random.default_rng(0).normal(0, 0.3, (100, 3))
    clean, dirty = (
        Canvas.of(gs.Surface.from_points(each, sensor=(0, 0, 0)))
        for each in (points, np.vstack([points, strays]))
    )
    assert np.mean(dirty.owners >= 0) == pytest.approx(np.mean(clean.owners >= 0), rel=0.1)
    assert np.bincount(dirty.owners[dirty.owners >= 0]).max() < 0.002 * dirty.owners.size


@pytest.mark.parametrize("error", [0, 0.2])
def test_the_plan_of_a_pair_shows_walls_apart_by_the_poses_error(error):
    (source, ours), (target, theirs) = frame(), frame((1.2, 0.5, 1.4), (4, 3.5, 0.5))
    pose = theirs @ from_parts(np.eye(3), (error, error, 0)) @ np.linalg.inv(ours)
    result = gs.Registration("unsure", (gs.Candidate(pose, 0.5, 0.01, 0.5),))
    plan = gs.plot.draw_registration(source, target, result).axes[3]
    (dots,) = plan.collections
    places, is_source = dots.get_offsets().data, dots.get_facecolors()[:, 0] > SOURCE_COLOR[0] / 2
    gaps = np.linalg.norm(places[is_source][::10, None] - places[~is_source], axis=2).min(axis=1)
    assert plan.get_title() == "walls, from above"
    assert np.median(gaps) == pytest.approx(error, abs=0.04)


def test_matches_are_drawn_right_only_under_the_true_pose(views):
    sides = [gs.describe(view) for view in views]
    matches = gs.match(*sides)

    def right_share(pose):
        lines = gs.plot.draw_matches(*sides, matches, pose).artists
        return np.mean([to_hex(line.get_edgecolor()) == "#009e73" for line in lines])

    assert right_share(truth(*views)) > 0.3
    assert right_share(motion(0)) == 0
