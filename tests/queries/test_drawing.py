"""The depth buffer and the ray caster, against closed forms and against each other."""

import numpy as np
import pytest

import geoscale as gs
from geoscale.queries.camera import Camera
from geoscale.queries.depth_buffer import DepthBuffer, draw_discs, draw_triangles
from geoscale.queries.rays import EmbreeMesh, ray_lengths
from geoscale.queries.triangles import Triangles
from geoscale.surface.camera import centred_camera
from geoscale.surface.frames import tangent_frames
from geoscale.surface.transforms import apply, normalised
from geoscale.surface.vectors import perpendicular

SHAPE = 30, 40
MATRIX = centred_camera(50, SHAPE)


def test_tangent_frames_are_rotations_that_agree_with_those_of_kernels():
    normals = normalised(np.vstack([np.random.default_rng(0).normal(size=(50, 3)), np.eye(3)]))
    frames = tangent_frames(normals)
    assert np.allclose(frames @ frames.mT, np.eye(3))
    assert np.allclose(np.linalg.det(frames), 1)
    assert np.array_equal(frames[:, 2], normals)
    assert np.allclose(frames[:, 0], [perpendicular(tuple(each)) for each in normals])


def test_a_slanted_disc_has_its_planes_depths_and_hides_what_is_behind_it():
    points = np.array([[0, 0, 20.0], [0, 0, 10], [0, 0, 5]])
    normals = np.array([[0, 0, -1], [0.6, 0, -0.8], [0, 0, 1]])
    image = DepthBuffer.empty(SHAPE)
    draw_discs(image, points, normals, np.array([5.0, 1, 1]), np.eye(4), 50.0, 99.0, None)
    assert set(image.owners.flat) == {-1, 0, 1}, "the third faces away"
    assert (image.owners >= 0).sum() == pytest.approx(np.pi * 12.5**2, rel=0.02)
    rays = Camera(np.eye(4), MATRIX, SHAPE).rays()[image.owners == 1]
    assert len(rays) == pytest.approx(0.8 * np.pi * 5**2, rel=0.1)
    assert np.allclose(image.depths[image.owners == 1], -8 / (rays @ normals[1]))


@pytest.mark.parametrize("eye", [(0.4, 0.1, 0.1), (0.02, 0, 0)], ids=["outside", "inside"])
def test_the_depth_buffer_our_rays_and_embrees_see_the_same(eye, extra):
    extra("embreex")
    stone = gs.synthetic.boulder(subdivisions=3)
    camera = Camera(gs.synthetic.look_at(eye), MATRIX, SHAPE)
    image = DepthBuffer.empty(SHAPE)
    vertices = apply(camera.camera_from_mesh, stone.points)
    draw_triangles(image, vertices, stone.faces, MATRIX, np.linalg.inv(MATRIX))
    assert (image.owners >= 0).mean() > 0.2
    rays = camera.rays().reshape(-1, 3)
    for mesh in (Triangles.of(stone.points, stone.faces), EmbreeMesh(stone.points, stone.faces)):
        lengths = ray_lengths(mesh, np.full(rays.shape, eye), rays)
        np.testing.assert_allclose(lengths, image.depths.ravel(), rtol=1e-4)
