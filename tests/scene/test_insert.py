import numpy as np
import pytest
import trimesh

import geoscale as gs
from benchmarks.insertion import rendered
from geoscale import reflectance as rf
from geoscale.surface.transforms import apply, from_parts, inverted

BALL, GREY = trimesh.creation.icosphere(3, 0.3), rf.DSBRDF.matte(0.5)


@pytest.fixture(autouse=True)
def _rays(extra):
    extra("embreex")


def test_it_matches_mitsuba(extra):
    extra("mitsuba")
    lamp = rf.PointLights([0.5, -1, -0.7], 2.5)
    assert rendered(2, lamp, (90, 120), 49).error(lamp)[0] < 0.12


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


def test_an_object_behind_the_wall_is_refused(room):
    scan, pose = room.scan(), room.view @ from_parts(np.eye(3), (6, 3, 1))
    photo, lamp = np.full((*scan.grid.shape, 3), 99, np.uint8), rf.PointLights([0, -1, -1])
    assert "hidden" in gs.scene.insert(photo, scan, BALL, pose, GREY, lamp).reason
    with pytest.raises(gs.InputError, match="must match"):
        gs.scene.insert(photo[1:], scan, BALL, pose, GREY, lamp)
