import numpy as np
import pytest

import geoscale as gs
from benchmarks.datasets.scans import Scan
from benchmarks.simulators import photographs as ph
from geoscale.synthetic import look_at, mesh_around_origin, scan


@pytest.mark.parametrize("size", [64, 300])
def test_the_normals_of_a_ball_give_a_ball(size):
    points = ph.ball(size).to_surface().points
    centre = np.array([0, 0, points[:, 2].min() + size / 2])
    assert np.abs(np.linalg.norm(points - centre, axis=1) / (size / 2) - 1).max() < 0.01


def test_in_perspective_the_shape_comes_back_but_for_its_size():
    egg = mesh_around_origin(lambda way: 1 + 0.2 * way[:, 0] * way[:, 2], subdivisions=5)
    camera = np.array([[90, 0, 45], [0, 100, 52], [0, 0, 1]])
    true = scan(egg, look_at((2.5, 0.5, 0.3)), shape=(100, 100), camera=camera)
    found = gs.NormalMap.from_surface(true).to_surface(camera)
    assert (
        np.quantile(np.abs(found.points * np.median(true.points[:, 2]) - true.points), 0.95) < 0.01
    )


def test_a_rod_that_rises_out_of_a_floor_leaves_the_floor_flat():
    y, x = np.indices((60, 80)) - np.array([29.5, 20])[:, None, None]
    rise = np.sqrt(np.maximum(10.4**2 - y**2, 1e-3))
    rod = (np.abs(y) < 10) & (0.4 * x + rise > 10)
    normals = np.where(rod[..., None], np.dstack([0 * x - 0.4, y / rise, 0 * x - 1]), (0, 0, -1))
    depth = gs.NormalMap(normals, "opencv").to_surface().points[:, 2].reshape(60, 80)
    assert np.ptp(depth[:18]) < 2
    assert depth[5, 79] - depth[30, 79] == pytest.approx(0.4 * 59, abs=2.5)


def test_a_normal_map_has_a_scale_space_and_the_corner_of_a_cube():
    y, x = np.indices((120, 120)) - 59.5
    turn = np.floor(np.arctan2(y, x) / (2 * np.pi / 3)) * 2 * np.pi / 3 + np.pi / 3
    corner = gs.NormalMap(
        np.dstack([np.cos(turn), np.sin(turn), np.full(x.shape, -(0.5**0.5))]), "opencv"
    )
    assert gs.scale_space(corner).normals(0).shape == (120 * 120, 3)
    assert np.linalg.norm(gs.find_corners(corner).points[0, :2]) < 4
    assert sum(curve.convex for curve in gs.find_edges(corner).curves) >= 3


def test_depth_takes_normals_from_elsewhere():
    depth = np.random.default_rng(0).normal(100, 1, (30, 30))
    flat = gs.NormalMap(np.tile([0.0, 0, -1], (30, 30, 1)), "opencv")
    assert np.allclose(
        gs.Surface.from_depth(depth, np.diag([100, 100, 1]), normals=flat).normals, [0, 0, -1]
    )


def test_the_integrated_bunny_registers_to_a_real_scan(data):
    piece = ph.bunny(data, 200).to_surface(largest_piece=True)
    result = gs.register(piece, Scan(data, "bunny", "bun000.ply").read(), scale=True)
    assert np.allclose(result.transform[:3, :3] / result.scale, np.diag([1, -1, -1]), atol=0.05)
