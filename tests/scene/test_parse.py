import numpy as np
import pytest

import geoscale as gs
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
