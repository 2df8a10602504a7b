import math

import numpy as np
import pytest
from trimesh import creation

import geoscale as gs
from geoscale.surface.transforms import apply
from tests.shapes import motion


def orders(found):
    return [each.order for each in found.axes]


@pytest.mark.parametrize(
    ("mesh", "axes", "mirrors", "poses"),
    [
        (creation.box((1, 2, 3)), [2] * 3, 3, 4),
        (creation.cylinder(1, 0.7, sections=6), [6] + [2] * 6, 7, 12),
        (creation.cone(1, 1.5, sections=5), [5], 5, 5),
        (creation.cylinder(1, 5, sections=48), [math.inf, 2], 2, 2),
    ],
    ids=["brick", "hexagonal prism", "pyramid", "shaft"],
)
def test_a_solid_has_the_symmetries_of_its_point_group(mesh, axes, mirrors, poses):
    found = gs.symmetry(mesh)
    assert (orders(found), len(found.mirrors), len(found.transforms)) == (axes, mirrors, poses)


def test_axes_and_transforms_follow_the_model_into_any_frame_and_units():
    pose = motion(3, 1e4) @ np.diag([25.4, 25.4, 25.4, 1])
    model = gs.Surface.from_trimesh(creation.cone(1, 1.5, sections=5)).transformed(pose)
    found = gs.symmetry(model)
    assert abs(found.axes[0].direction @ pose[:3, 2]) == pytest.approx(25.4, rel=1e-4)
    for transform in found.transforms:
        gaps = np.linalg.norm(apply(transform, model.points)[:, None] - model.points, axis=2)
        assert gaps.min(axis=1).max() < 0.1


def test_one_corner_that_is_out_of_place_breaks_the_symmetry_unless_it_is_tolerated():
    brick = creation.box((1, 2, 3))
    brick.vertices[0] += (-0.05, -0.03, -0.02)
    assert not gs.symmetry(brick)
    assert orders(gs.symmetry(brick, tolerance=0.1)) == [2] * 3


def test_a_stone_has_no_symmetry():
    found = gs.symmetry(gs.synthetic.boulder(subdivisions=4))
    assert not found
    assert np.array_equal(found.transforms, [np.eye(4)])


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf])
def test_a_tolerance_must_be_positive(tolerance):
    with pytest.raises(gs.InputError, match="tolerance"):
        gs.symmetry(creation.box(), tolerance=tolerance)
