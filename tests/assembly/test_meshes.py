from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.assembly.reconstruction import reconstruct
from geoscale.surface.transforms import normalised

BALL = sphere_points(6000)
CELL = 0.05


def mesh_of(points, normals, cell=CELL, colors=None):
    return reconstruct(gs.Surface.from_points(points, normals, colors=colors), cell).to_trimesh()


def square(side, step):
    return np.mgrid[step / 2 : side : step, step / 2 : side : step].reshape(2, -1).T


@pytest.mark.parametrize(("size", "place"), [(1, 0), (1e-6, 0), (1000, 5e6)])
def test_a_ball_is_closed_and_round_in_any_units(size, place):
    mesh = mesh_of(size * BALL + place, BALL, size * CELL)
    mesh.vertices = (mesh.vertices - place) / size
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(4 / 3 * np.pi, rel=0.005)
    assert np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1).max() < CELL / 5


def test_a_ring_keeps_its_hole():
    around, across = 2 * np.pi * np.random.default_rng(0).random((2, 12_000))
    spokes = np.column_stack([np.cos(around), np.sin(around), 0 * around])
    normals = spokes * np.cos(across)[:, None] + np.outer(np.sin(across), (0, 0, 1))
    mesh = mesh_of(spokes + 0.4 * normals, normals)
    assert (mesh.is_watertight, mesh.euler_number) == (True, 0)
    assert mesh.volume == pytest.approx(2 * np.pi**2 * 0.4**2, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_noisy_points_with_gaps_give_a_closed_mesh(seed):
    random = np.random.default_rng(seed)
    seen = BALL[(BALL @ normalised(random.normal(size=(5, 3))).T < 0.95).all(1)]
    noise = random.normal(0, 0.4, (2, *seen.shape))
    mesh = mesh_of(seen + CELL * noise[0], seen + noise[1])
    assert mesh.is_watertight
    assert mesh.is_winding_consistent
    assert mesh.volume == pytest.approx(4 / 3 * np.pi, rel=0.04)


@pytest.mark.parametrize("cut", [-0.8, -0.5, -0.3])
@pytest.mark.parametrize("strays", [0, 1])
def test_an_unseen_underside_is_flat(cut, strays):
    seen, below = BALL[BALL[:, 2] > cut], BALL[:strays] - (0, 0, 3)
    mesh = mesh_of(np.vstack([seen, below]), np.vstack([seen, BALL[:strays]]))
    assert mesh.is_watertight
    assert mesh.vertices[:, 2].min() > cut - CELL
    assert mesh.volume == pytest.approx(np.pi * (1 - cut) ** 2 * (2 + cut) / 3, rel=0.015)


def test_a_side_that_is_sampled_sparsely_is_as_round():
    sparse = sphere_points(600)
    points = np.vstack([BALL[BALL[:, 0] > 0], sparse[sparse[:, 0] <= 0]])
    mesh = mesh_of(points, points)
    assert mesh.is_watertight
    assert np.abs(np.linalg.norm(mesh.vertices, axis=1) - 1).max() < CELL / 2


def test_a_plate_three_cells_thick_has_two_sides():
    flat = square(2, CELL)
    points = np.vstack([np.insert(flat, 2, side * 1.5 * CELL, axis=1) for side in (1, -1)])
    mesh = mesh_of(points, np.sign(points * (0, 0, 1)))
    inner = mesh.vertices[(np.abs(mesh.vertices[:, :2] - 1) < 0.8).all(axis=1), 2]
    np.testing.assert_allclose(np.abs(inner), 1.5 * CELL, atol=CELL / 4)
    assert np.mean(inner > 0) == pytest.approx(0.5, abs=0.05)


def test_a_room_faces_inward_and_keeps_its_window_open():
    flat = square(2, CELL) - 1
    walls = [(axis, side) for axis in range(3) for side in (-1, 1)]
    points = np.vstack([np.insert(flat, axis, side, axis=1) for axis, side in walls])
    normals = np.repeat([-side * np.eye(3)[axis] for axis, side in walls], len(flat), axis=0)
    seen = np.abs(points - (1, 0, 0)).max(axis=1) > 0.4
    mesh = mesh_of(points[seen], normals[seen])
    assert np.abs(mesh.vertices - (1, 0, 0)).max(axis=1).min() > 0.4 - 2 * CELL
    assert mesh.area == pytest.approx(24 - 0.8**2, rel=0.03)
    assert (np.einsum("ij,ij->i", mesh.face_normals, mesh.triangles_center) < 0).mean() > 0.99


def test_each_vertex_has_the_colour_of_its_place():
    mesh = mesh_of(BALL, BALL, colors=(BALL + 1) / 2)
    np.testing.assert_allclose(
        mesh.visual.vertex_colors[:, :3], 127.5 * (mesh.vertices + 1), atol=5
    )


def test_a_scan_without_colours_does_not_grey_the_others(views):
    red = np.tile(np.uint16([51400, 0, 0]), (len(views[0].points), 1))
    scans = replace(views[0], colors=red), views[1]
    poses = {index: scan.pose for index, scan in enumerate(scans)}
    group = gs.Group(poses, {0: 1e-4, 1: 1e-4}, list(map(gs.describe, scans)), scans)
    assert (group.mesh().visual.vertex_colors[:, :3] == (200, 0, 0)).all()


def test_changing_a_mesh_does_not_change_the_next(assembled):
    group = assembled.groups[1]
    first = group.mesh()
    bounds, faces = first.bounds.copy(), first.faces.copy()
    first.vertices += 1
    first.faces[:] = 0
    np.testing.assert_array_equal(group.mesh().bounds, bounds)
    np.testing.assert_array_equal(group.mesh().faces, faces)
