import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.normals.prediction import Prediction
from geoscale.surface.transforms import apply, inverted


def test_the_parse_removes_noise_and_shows_squares_as_squares(room):
    scan = room.scan(parts=1)
    true, points = gs.NormalMap.from_surface(scan), apply(inverted(room.view), scan.points)
    squares = np.floor(points / 0.5 + 0.3).sum(axis=1) % 2
    photo = (60 + 140 * squares).astype(np.uint8)[scan.grid]
    noise = np.random.default_rng(0).normal(0, 0.06, true.normals.shape)
    noisy = gs.NormalMap(true.normals + noise, "opencv", true.mask)
    found = gs.scene.parse(photo, camera=room.camera, normals=noisy)
    assert gs.normals.errors(found.normals, true).median < 1
    floor = next(each for each in found.planes if each.kind == "upward")
    is_light, is_seen = floor.texture[..., 0] > 130, floor.texture[..., 3] == 255
    across = np.diff(is_light, axis=1)[is_seen[:, 1:] & is_seen[:, :-1]].mean()
    down = np.diff(is_light, axis=0)[is_seen[1:] & is_seen[:-1]].mean()
    assert across == pytest.approx(down, rel=0.2)


@pytest.mark.parametrize(("error", "left"), [(3, 0), (12, 8.25), (40, 40)])
def test_a_prediction_is_turned_towards_its_plane_unless_it_shows_a_detail(room, error, left):
    true = gs.NormalMap.from_surface(room.scan(parts=1))
    normals, shape, patch = true.normals.copy(), true.mask.shape, np.s_[-12:-9, 50:53]
    normals[patch] = normals[patch] @ Rotation.from_euler("x", error, degrees=True).as_matrix()
    photo = np.zeros((*shape, 3), np.uint8)
    predicted = Prediction(normals, true.mask, np.full(shape, 0.5), np.zeros((*shape, 3)), photo)
    found = gs.normals.snapped(predicted, camera=room.camera)
    cosines = np.vecdot(found.normals, true.normals)[patch].clip(-1, 1)
    assert np.degrees(np.arccos(cosines)).mean() == pytest.approx(left, abs=0.5)
