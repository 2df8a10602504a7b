import numpy as np
import trimesh

import geoscale as gs
from data_samples.make import SAMPLES


def test_a_scan_of_a_sphere_lies_on_its_near_side():
    view = gs.synthetic.look_at((3, 1, 2))
    scan = gs.synthetic.scan(gs.Surface.from_trimesh(trimesh.creation.icosphere(5)), view)
    world = scan.transformed(np.linalg.inv(view)).points
    np.testing.assert_allclose(np.linalg.norm(world, axis=1), 1, atol=1e-3)
    assert (world @ (3, 1, 2)).min() > 1


def test_a_camera_inside_a_box_sees_its_walls():
    room = gs.Surface.from_trimesh(trimesh.creation.box((4, 4, 4)))
    camera = [[20, 0, 24.5], [0, 20, 24.5], [0, 0, 1]]
    scan = gs.synthetic.scan(room, np.eye(4), shape=(50, 50), camera=camera)
    assert len(scan.points) == 2500
    np.testing.assert_allclose(np.abs(scan.points).max(axis=1), 2)


def test_the_samples_are_what_their_script_makes():
    for name, scan in gs.synthetic.sample_pile().items():
        np.testing.assert_allclose(gs.read(SAMPLES / name).points, scan.points, atol=1e-6)
