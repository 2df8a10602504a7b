import numpy as np
import pytest

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.surface.transforms import normalised
from tests.reflectance.references import brute_force

BALL = gs.NormalMap.sphere(48)
#: The third reflects the zenith, where texels are slivers.
NORMALS = normalised(np.array([[0, 0, -1], [-0.42, -0.33, -0.85], [0, -1, -1], [0.9, 0.1, -0.3]]))


@pytest.mark.parametrize("shape", [(1, 2), (7, 13), (256, 512)])
def test_a_white_furnace_renders_to_one(shape):
    image = rf.render(BALL, rf.DSBRDF.matte(), rf.Environment(np.ones((*shape, 3))))
    assert np.abs(image[BALL.mask] - 1).max() < 0.01
    assert not image[~BALL.mask].any()


def test_the_lat_long_layout():
    light = rf.Environment(np.arange(4 * 8.0).reshape(4, 8, 1).repeat(3, axis=2))
    assert light.radiance([[0.01, -1, 0.1], [0.01, 0.01, 1], [1, 0.01, -0.01]])[:, 0].tolist() == [
        4,
        20,
        22,
    ]
    assert np.allclose(light.resized(3, 5).mean(), light.mean())


@pytest.mark.parametrize("gamma", [3, 100, 1e4])
@pytest.mark.parametrize("rows", [16, 128])
def test_glossy_lobes_agree_with_brute_force(gamma, rows):
    brdf, light = rf.DSBRDF([rf.Lobe.constant([0.5, 2, 4], gamma)], 0.4), rf.studio().resized(rows)
    image = rf.render(gs.NormalMap(NORMALS[None], "opencv"), brdf, light)[0]
    assert np.allclose(
        image, [brute_force(normal, brdf, light, 300, 360) for normal in NORMALS], rtol=0.02
    )


def test_a_lamp_follows_the_cosine_and_equals_its_picture():
    lamp = rf.PointLights([0.5, -0.3, -1], [1, 2, 3])
    expected = np.maximum(BALL.normals @ lamp.directions.T, 0) * lamp.intensities / np.pi
    assert np.allclose(rf.render(BALL, rf.DSBRDF.matte(), lamp), expected)
    ours, pictured = (
        rf.render(BALL, rf.material("gold-paint"), each)
        for each in (lamp, lamp.to_environment(512))
    )
    assert np.abs(ours - pictured).max() < 0.02 * ours.max()


def test_a_large_picture_is_interpolated_to_the_same_values():
    large, brdf = gs.NormalMap.sphere(600), rf.material("gold-paint")
    small = gs.NormalMap(large.normals[::40, ::40], "opencv")
    assert np.allclose(
        rf.render(large, brdf, rf.studio())[::40, ::40],
        rf.render(small, brdf, rf.studio()),
        rtol=0.03,
    )
