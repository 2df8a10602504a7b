import numpy as np
import pytest
import trimesh
from trimesh import creation

import geoscale as gs


def table():
    legs = [((x, y, 0), (x + 0.05, y + 0.05, 0.72)) for x in (0, 1.35) for y in (0, 0.75)]
    parts = [creation.box(bounds=each) for each in [*legs, ((0, 0, 0.7), (1.4, 0.8, 0.74))]]
    return trimesh.util.concatenate(parts)


def rough_pair():
    """Two unlike lumps with pitted surfaces, one beside the other and higher."""
    ball, random = creation.icosphere(4), np.random.default_rng(0)
    ball.vertices *= 1 + random.normal(0, 0.02, (len(ball.vertices), 1))
    return ball + ball.copy().apply_scale((0.5, 0.7, 0.4)).apply_translation((2.2, 0.7, 0.5))


def lying_tube():
    tube = creation.annulus(0.7, 1, height=5, sections=64)
    return tube.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, (0, 1, 0)))


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (creation.box, "planar mirror_symmetry cubic_aspect"),
        (table, "planar point_contact multiple_contacts mainly_empty thin mirror_symmetry"),
        (rough_pair, "non_planar rough point_contact multiple_pieces"),
        (lying_tube, "non_planar cylindrical point_contact holes thin mirror_symmetry"),
    ],
)
def test_a_shape_has_its_attributes_and_no_others(make, names):
    found = gs.attributes(make().apply_scale(250), up=(0, 0, 1))
    assert found
    assert found.names == tuple(names.split()), found.measures


def test_one_view_is_refused(views):
    assert "one side" in gs.attributes(views[0]).reason
