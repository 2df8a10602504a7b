import numpy as np
import pytest
import trimesh

import geoscale as gs
from tests.shapes import gap, truth


@pytest.fixture(params=["mesh", "cloud"])
def painted(request):
    ball = trimesh.creation.icosphere(2)
    colors = np.random.default_rng(0).integers(0, 256, ball.vertices.shape, np.uint8)
    if request.param == "mesh":
        return gs.Surface.from_mesh(ball.vertices + 1e6, ball.faces, colors=colors)
    return gs.Surface.from_points(ball.vertices + 1e6, colors=colors)


def assert_same(first, second):
    for name in ("points", "faces", "colors"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_round_trip_through_trimesh(painted):
    assert_same(gs.Surface.from_trimesh(painted.to_trimesh()), painted)


def test_round_trip_through_open3d(painted, open3d):
    assert_same(gs.Surface.from_open3d(painted.to_open3d()), painted)


def test_a_scene_is_its_parts_in_their_places():
    scene = trimesh.Scene()
    for shift in (0, 5):
        scene.add_geometry(
            trimesh.creation.box(),
            transform=trimesh.transformations.translation_matrix((shift, 0, 0)),
        )
    mesh = gs.Surface.from_trimesh(scene)
    assert (len(mesh.faces), mesh.points[mesh.faces][..., 0].max()) == (24, 5.5)


def test_register_takes_paths_arrays_and_trimesh(views, boulder, tmp_path):
    gs.write(tmp_path / "scan.ply", views[0])
    assert (
        gap(
            views[0],
            gs.register(tmp_path / "scan.ply", boulder.to_trimesh()).transform,
            views[0].pose,
        )
        < 1e-4
    )
    assert gap(views[0], gs.register(views[0].points, views[1]).transform, truth(*views)) < 1e-4


def test_register_takes_both_kinds_of_open3d_cloud(views, open3d):
    tensors = open3d.t.geometry.PointCloud.from_legacy(views[1].to_open3d())
    assert gap(views[0], gs.register(views[0].to_open3d(), tensors).transform, truth(*views)) < 1e-4


def test_anything_else_is_named(views):
    with pytest.raises(gs.InputError, match=r"target: expected a Surface.*not int"):
        gs.register(views[0], 3)
