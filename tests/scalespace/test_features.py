import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.surface.prisms import prism
from geoscale.surface.transforms import apply
from tests.shapes import bump, motion, relief, soup

CUBE = trimesh.creation.box()


def cube_points(extra):
    random = np.random.default_rng(0)
    points = trimesh.sample.sample_surface(CUBE, 40000, seed=0)[0]
    strays = random.uniform(-0.8, 0.8, (400, 3))
    more = {"clean": points[:0], "duplicates": random.choice(points, 30000), "strays": strays}[
        extra
    ]
    return np.vstack([points, more])


def uneven_cube():
    vertices, faces = CUBE.vertices, CUBE.faces
    for _ in range(4):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces, np.arange(0, len(faces), 3))
    return gs.Surface.from_mesh(vertices, faces)


@pytest.mark.parametrize(
    "make",
    [
        lambda: CUBE,
        lambda: CUBE.subdivide().subdivide().subdivide().subdivide(),
        lambda: soup(CUBE),
        uneven_cube,
        lambda: gs.Surface.from_mesh(CUBE.vertices, CUBE.faces[:, ::-1]),
        lambda: cube_points("clean"),
        lambda: cube_points("duplicates"),
        lambda: cube_points("strays"),
    ],
    ids=["12 faces", "dense", "soup", "uneven", "inside out", "cloud", "duplicates", "strays"],
)
def test_a_cube_has_8_corners_and_12_convex_edges(make):
    space = gs.scale_space(make())
    corners, edges = gs.find_corners(space), gs.find_edges(space)
    assert (len(corners), len(edges)) == (8, 12)
    assert KDTree(corners.points).query(CUBE.vertices)[0].max() < 0.04
    assert edges.convex.all()
    assert np.abs(np.sort(np.abs(edges.points), axis=1)[:, 1:] - 0.5).max() < 0.04
    # An edge stops short of each corner. In a random cloud, how far is chance: other seeds leave
    # the shortest edge 0.77 to 0.82 of the side.
    lengths = [np.ptp(curve.points, axis=0).max() for curve in edges.curves]
    assert min(lengths) > (0.75 if space.surface.kind == "cloud" else 0.85)
    assert np.median(lengths) > 0.83


@pytest.mark.parametrize(
    "make",
    [
        lambda: relief(lambda x, y: 0.3 * x),
        lambda: relief(lambda x, y: 0 * x, noise=0.3),
        lambda: relief(lambda x, y: np.where(np.hypot(x - 80, y - 80) < 30, 40.0, 0.0)),
        lambda: trimesh.creation.icosphere(3),
        lambda: trimesh.creation.uv_sphere(),
        lambda: sphere_points(20000),
    ],
    ids=["plane", "noisy plane", "depth jump", "icosphere", "uv sphere", "sphere cloud"],
)
def test_planes_spheres_and_borders_have_no_features(make):
    space = gs.scale_space(make())
    assert (len(gs.find_corners(space)), len(gs.find_edges(space))) == (0, 0)


def test_a_cylinders_rims_are_closed_edges_without_corners():
    space = gs.scale_space(trimesh.creation.cylinder(0.5, 2, sections=64))
    edges = gs.find_edges(space)
    assert (len(gs.find_corners(space)), len(edges)) == (0, 2)
    for curve in edges.curves:
        np.testing.assert_array_equal(curve.points[0], curve.points[-1])
        np.testing.assert_allclose(np.hypot(*curve.points.T[:2]), 0.5, atol=0.02)


@pytest.mark.parametrize("width", [3.0, 4.5, 6.0])
def test_bumps_of_widths_1_2_and_4_get_scales_in_those_ratios(width):
    centres = np.array([(60, 60), (70, 220), (200, 150)])
    corners = gs.find_corners(
        relief(lambda x, y: sum(bump(x, y, at, width * 2**k) for k, at in enumerate(centres)), 300)
    )
    distances, nearest = KDTree(corners.points[:, :2]).query(centres)
    assert sorted(nearest) == [0, 1, 2]
    assert distances.max() < 0.5
    np.testing.assert_allclose(
        corners.scales[nearest] / corners.scales[nearest[0]], [1, 2, 4], rtol=0.2
    )


def test_a_saddle_responds_less_than_a_hill_that_is_as_curved():
    def height(x, y):
        u, v = (x - 50) / 8, (y - 80) / 8
        saddle = (u * u - v * v) * np.exp(-(u * u + v * v) / 2)
        return 2 * saddle + 4 * np.exp(-((x - 115) ** 2 + (y - 80) ** 2) / 128)

    level = gs.scale_space(relief(height)).level(9)
    saddle, hill = KDTree(level.samples.points[:, :2]).query([(50, 80), (115, 80)])[1]
    assert level.responses[saddle] / level.fastest[saddle] == pytest.approx(0.4, abs=0.08)
    assert level.responses[hill] / level.fastest[hill] == pytest.approx(1, abs=0.15)


def test_the_sharp_saddles_of_a_square_hole_are_corners():
    outer, inner = np.array([(0, 0), (3, 0), (3, 3), (0, 3)]), [(1, 2), (2, 2), (2, 1), (1, 1)]
    plate = prism([outer, np.array(inner)], 0, 1)
    corners = gs.find_corners(plate)
    assert len(corners) == 16
    assert KDTree(corners.points).query(plate.points)[0].max() < 0.05


@pytest.mark.parametrize("seed", [1, 3, 7])
def test_a_corner_of_a_random_cloud_is_found_only_once(seed):
    assert len(gs.find_corners(trimesh.sample.sample_surface(CUBE, 40000, seed=seed)[0])) == 8


def test_a_ridge_is_convex_a_groove_concave_and_the_wider_has_the_larger_scale():
    def height(x, y):
        return bump(x, 0, (70, 0), 5, slope=1) - bump(x, 0, (170, 0), 15, slope=1)

    curves = gs.find_edges(relief(height, side=260)).curves
    ridge, groove = (
        next(curve for curve in curves if np.abs(curve.points[:, 0] - x).max() < 1.5)
        for x in (70, 170)
    )
    assert (ridge.convex, groove.convex) == (True, False)
    assert 2 < groove.scale / ridge.scale < 4.5


def test_a_fin_on_a_non_manifold_edge_and_a_hole_leave_the_other_corners():
    vertices = np.vstack([CUBE.vertices, [[-1.2, -1.2, 0]]])
    mesh = gs.Surface.from_mesh(vertices, np.vstack([CUBE.faces[1:], [[0, 1, 8]]]))
    untouched = np.delete(CUBE.vertices, [*CUBE.faces[0], 0, 1], axis=0)
    assert KDTree(gs.find_corners(mesh).points).query(untouched)[0].max() < 0.03


@pytest.mark.parametrize("factor", [1e-6, 7, 1e6])
def test_features_follow_a_similarity(views, factor):
    matrix = np.diag([factor] * 3 + [1]) @ motion(4, reach=100)
    ours, moved = gs.describe(views[0]), gs.describe(views[0].transformed(matrix))
    assert len(ours.corners) > 30
    expected = apply(matrix, ours.corners.points)
    np.testing.assert_allclose(moved.corners.points, expected, rtol=0, atol=1e-4 * factor)
    np.testing.assert_allclose(moved.corners.scales, factor * ours.corners.scales, rtol=1e-3)
    assert len(gs.find_edges(moved)) == len(gs.find_edges(ours)) > 0
