from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale.surface.transforms import apply, from_parts
from geoscale.survey.changes.heights import SmoothedSurface
from tests.shapes import boxes, motion, panorama
from tests.survey.test_changes import ROOM

MAP = np.array([5e5, 5e6, 100.0])


def ground(change=lambda x, y: 0, seed=0, count=30_000, noise=0.01):
    """30 m of rolling ground."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(-15, 15, (2, count))
    bumps = np.random.default_rng(7).uniform(-15, 15, (40, 3))
    z = sum(h / 30 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 8) for u, v, h in bumps)
    return np.column_stack([x, y, z + change(x, y) + random.normal(0, noise, count)])


def cone(height, radius=4, at=0):
    return lambda x, y: height * np.clip(1 - np.hypot(x - at, y) / radius, 0, None)


@pytest.fixture(scope="module")
def before():
    return ground()


def test_heights_over_a_sphere_are_exact_along_any_line():
    points = 2 * np.random.default_rng(0).normal(size=(20_000, 3))
    normals = points / np.linalg.norm(points, axis=1, keepdims=True)
    surface = SmoothedSurface.of(gs.Surface.from_points(2 * normals, normals).samples)
    slanted = normals[:200] + 0.5 * np.cross(normals[:200], (0, 0, 1))
    slanted /= np.linalg.norm(slanted, axis=1, keepdims=True)
    found = surface.heights(2 * normals[:200] + 0.7 * slanted, slanted)
    assert np.nanmedian(np.abs(found.values - 0.7)) < 3e-4
    assert np.isnan(surface.heights(np.array([[5.0, 0, 0]]), np.array([[0, 0, 1.0]])).values).all()


@pytest.mark.parametrize("height", [2, -2])
def test_a_heap_is_fill_and_a_pit_is_cut(before, height):
    after = ground(cone(height), 1)
    changes = gs.compare(before + MAP, after + MAP, aligned=True)
    (region,), volume = changes.regions, np.pi * 4**2 * 2 / 3
    assert region.kind == ("added" if height > 0 else "removed")
    assert abs(region.volume - volume) < region.volume_uncertainty < 0.05 * volume
    assert (changes.fill, changes.cut)[:: np.sign(height)] == (region.volume, 0)
    is_inside = np.hypot(*after[:, :2].T) < 3
    assert (np.sign(height) * changes.displacements[is_inside] > 0.3).mean() > 0.99


def test_an_earlier_scan_that_lies_upside_down_is_turned_over(before):
    changes = gs.compare(before * (1, -1, -1), ground(cone(-2), 1))
    assert (changes.cut, changes.fill) == (pytest.approx(33.5, rel=0.03), 0)


def test_a_pit_with_upright_walls_that_no_point_lies_on(before):
    after = ground(lambda x, y: -3.0 * (np.maximum(abs(x), abs(y)) < 5), 1)
    changes = gs.compare(before, after, aligned=True)
    assert (changes.cut, changes.fill) == (pytest.approx(300, rel=0.03), 0)


@pytest.mark.parametrize("aligned", [True, False])
def test_a_broad_shallow_subsidence_does_not_pull_the_pose(before, aligned):
    after = ground(lambda x, y: -0.05 * (x > 3), 1)
    moved = np.eye(4) if aligned else motion(1)
    changes = gs.compare(apply(moved, before), after, aligned=aligned)
    is_real = np.abs(changes.displacements) > changes.detectable
    assert is_real[after[:, 0] > 3].mean() > 0.9
    assert is_real[after[:, 0] < 3].mean() < 0.06
    assert changes.removed[before[:, 0] > 3].mean() > 0.9
    assert changes.cut == pytest.approx(0.05 * 12 * 30, rel=0.03)


def test_the_level_of_detection_follows_the_noise_and_the_registration(before):
    quiet = gs.compare(before, ground(seed=1), aligned=True)
    noisy = gs.compare(ground(noise=0.04), ground(seed=1, noise=0.04), aligned=True)
    assert quiet.regions == noisy.regions == ()
    assert 2.5 < noisy.tolerance / quiet.tolerance < 5
    assert np.mean(np.abs(noisy.displacements) > noisy.detectable) < 0.05
    told = gs.compare(before, ground(seed=1), aligned=True, registration_error=0.05)
    assert np.nanmedian(told.detectable) == pytest.approx(1.96 * 0.05, rel=0.1)


def test_ground_that_sank_as_a_whole_has_sunk_if_the_scans_are_aligned(before):
    changes = gs.compare(before, ground(lambda x, y: -0.05, 1), aligned=True)
    assert np.nanmedian(changes.displacements) == pytest.approx(-0.05, abs=0.001)
    assert changes.cut == pytest.approx(45, rel=0.03)


def test_ground_beyond_the_earlier_scan_has_no_displacement(before):
    changes = gs.compare(before[before[:, 0] < 5], after := ground(seed=1), aligned=True)
    assert np.isnan(changes.displacements[after[:, 0] > 5.6]).all()
    assert np.isnan(changes.detectable[after[:, 0] > 5.6]).all()
    assert np.isfinite(changes.displacements[after[:, 0] < 4.5]).mean() > 0.99


def test_pooled_tiles_in_two_units_on_one_map():
    feet = gs.Surface.from_points(ground(count=80_000) / 0.3048, unit="ft")
    metres = gs.Surface.from_points(ground(cone(1), 1, 80_000), unit="m")
    changes = gs.compare(feet, metres, aligned=True, tolerance="5 mm")
    assert (changes.unit, changes.tolerance, len(changes.removed)) == ("m", 0.005, 80_000)
    assert changes.transform[0, 0] == pytest.approx(0.3048)
    assert changes.fill == pytest.approx(np.pi * 16 / 3, rel=0.01)
    assert "m³" in repr(changes)


def test_tiles_on_one_map_start_from_it_although_their_shape_is_too_plain_to_search():
    def tile(seed, change):
        points = ground(seed=seed) * (1, 1, 0)
        points[:, 2] = change(*points[:, :2].T) + np.random.default_rng(seed).normal(
            0, 0.01, 30_000
        )
        return replace(gs.Surface.from_points(points + MAP), crs="EPSG:32611")

    changes = gs.compare(tile(0, lambda x, y: 0.1), tile(1, cone(1)))
    assert (changes.cut, changes.fill) == (0, pytest.approx(np.pi * 16 / 3, rel=0.03))


def test_a_wall_that_moved_2_cm_is_seen_to_have_moved_2_cm():
    def station(place, width, seed):
        mesh = boxes([(0, 0, 0), (width, 5, 2.6)], *ROOM[1:2], *ROOM[3:])
        points = panorama(mesh, from_parts(np.eye(3), place), 110, 300, seed).reshape(-1, 3)
        return gs.Surface.from_points(points + place, sensor=place)

    earlier, later = station((4, 1.2, 1.5), 6, 0), station((4.3, 1.4, 1.4), 5.98, 1)
    changes = gs.compare(earlier.transformed(motion(2)), later, initial=np.linalg.inv(motion(2)))
    x, found = later.points[:, 0], changes.displacements
    assert np.nanmedian(found[x > 5.97]) == pytest.approx(0.02, abs=0.001)
    assert abs(np.nanmedian(found[x < 0.01])) < 0.001
    (wall,) = changes.regions
    assert (wall.kind, wall.volume) == ("added", pytest.approx(0.02 * 5 * 2.6, rel=0.1))
