import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from trimesh import creation

import geoscale as gs
from geoscale.surface.transforms import apply, from_parts
from geoscale.synthetic import look_at, merged, scan


def test_a_cad_tube_has_its_exact_sizes_in_map_coordinates():
    pose = from_parts(Rotation.from_rotvec((0.3, 0.9, -0.4)).as_matrix(), (5e5, 4e6, 100))
    found = gs.primitives(creation.annulus(4, 10, height=30, sections=32, transform=pose))
    assert (len(found), len(found.planes)) == (4, 2)
    for each, radius in zip(found.cylinders, (10, 4), strict=True):
        assert (each.radius, each.length) == pytest.approx((radius, 30), rel=1e-6)
        assert each.concave == (radius == 4)
        assert each.arc > 6.25
        assert each.area == pytest.approx(2 * np.pi * radius * 30, rel=0.03)
        assert abs(each.axis @ pose[:3, 2]) == pytest.approx(1)
        np.testing.assert_allclose(each.centre, pose[:3, 3], rtol=0, atol=1e-5)


def test_a_hexagonal_bar_is_eight_planes_and_no_cylinder():
    found = gs.primitives(creation.cylinder(1, 3, sections=6))
    assert len(found) == len(found.planes) == 8
    np.testing.assert_allclose([each.extents for each in found[:6]], [(3, 1)] * 6, atol=1e-6)
    assert all(each.normal @ each.centre > 0.8 for each in found)


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_noisy_scan_of_a_table_a_can_and_a_ball(is_bare):
    things = (
        creation.box((10, 8, 0.2)),
        creation.cylinder(0.7, 3, sections=128).apply_translation((2, 2, 1.6)),
        creation.icosphere(4).apply_translation((-2, -1, 1.1)),
    )
    view = look_at((14, -8, 12))
    image = scan(merged(list(map(gs.Surface.from_trimesh, things))), view, noise=0.01)
    found = gs.primitives(image.points if is_bare else image)
    (can,), (ball,) = found.cylinders, found.spheres
    np.testing.assert_allclose(found[0].extents, (10, 8), rtol=0.01)
    assert (can.radius, can.length, ball.radius) == pytest.approx((0.7, 3, 1), rel=0.03)
    assert 2.2 < can.arc < np.pi
    np.testing.assert_allclose(ball.centre, apply(view, np.array((-2, -1, 1.1))), atol=0.01)
    radii = np.linalg.norm(image.points - ball.centre, axis=1)
    assert np.abs(radii[ball.indices] - 1).max() < 0.1
    assert len(ball.indices) > 0.8 * np.count_nonzero(np.abs(radii - 1) < 0.03)


def test_a_free_form_has_hardly_any(boulder):
    (image,) = gs.synthetic.turntable(boulder, [0], shape=(70, 70))
    assert sum(each.area for each in gs.primitives(image)) < 0.1 * image.samples.areas.sum()
