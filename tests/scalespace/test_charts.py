import numpy as np
import pytest
import trimesh
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.registration.features import returned
from tests.shapes import soup


@pytest.fixture(scope="module", params=["cube soup", "sphere", "torus"])
def flattened(request):
    mesh = {
        "cube soup": soup(trimesh.creation.box()),
        "sphere": gs.Surface.from_trimesh(trimesh.creation.icosphere(4)),
        "torus": gs.Surface.from_trimesh(trimesh.creation.torus(1, 0.4)),
    }[request.param]
    return mesh, gs.flatten(mesh)


def test_each_cover_has_the_area_of_the_mesh(flattened):
    mesh, charts = flattened
    for cover in (0, 1):
        area = sum(np.nansum(chart.distortion**-2.0) for chart in charts if chart.cover == cover)
        assert area == pytest.approx(mesh.to_trimesh().area, rel=0.01)


def test_the_distortion_turns_steps_into_lengths_in_every_direction(flattened):
    errors = []
    for chart in flattened[1]:
        for rows, cols in ((0, 2), (2, 0), (1, 1)):
            here, there = np.s_[rows:, cols:], np.s_[: -rows or None, : -cols or None]
            lengths = np.linalg.norm(chart.points[here] - chart.points[there], axis=2)
            errors.append((np.hypot(rows, cols) / chart.distortion[here] / lengths - 1).ravel())
    assert np.nanquantile(np.abs(np.concatenate(errors)), 0.95) < 0.05


def test_the_second_cover_holds_most_of_the_first_ones_seams_well_inside(flattened):
    _, charts = flattened
    seams = np.vstack([c.points[c.mask & ~binary_erosion(c.mask)] for c in charts if c.cover == 0])
    inside = np.vstack(
        [c.points[binary_erosion(c.mask, iterations=4)] for c in charts if c.cover == 1]
    )
    assert (
        np.mean(KDTree(inside).query(seams)[0] < 1.5 * gs.scale_space(flattened[0]).spacing) > 0.7
    )


def test_a_chart_is_seen_from_outside_and_maps_back_to_the_surface(flattened):
    chart = flattened[1][0]
    row, col = np.argwhere(binary_erosion(chart.mask, iterations=5))[0]
    here, right, down = chart.points_at([(row, col), (row, col + 0.5), (row + 0.5, col)])
    np.testing.assert_allclose(here, chart.points[row, col])
    assert np.cross(down - here, right - here) @ chart.normals[row, col] > 0
    assert np.isnan(chart.points_at([(0, 0)])).all()


def test_a_cube_is_cut_away_from_its_corners():
    cube = trimesh.creation.box()
    found = np.vstack(
        [gs.find_corners(chart).points for chart in gs.flatten(cube) if chart.cover == 0]
    )
    assert KDTree(found).query(cube.vertices)[0].max() < 0.08


def test_the_bunnys_corners_come_back_on_its_charts(data):
    bunny = gs.read(data / "range/stanford_models/bun_zipper_res2.ply")
    parts = [gs.find_corners(chart) for chart in gs.flatten(bunny)]
    points, scales = np.vstack([p.points for p in parts]), np.hstack([p.scales for p in parts])
    assert returned(gs.find_corners(bunny), points, scales, diagonal=0.25) >= 0.6


def test_only_meshes_are_flattened(views):
    with pytest.raises(gs.InputError, match="not a range image"):
        gs.flatten(views[0])
