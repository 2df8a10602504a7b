from dataclasses import replace

import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale.surface.editing.base import resting_up, with_flat_base
from geoscale.surface.editing.closing import closed
from geoscale.surface.editing.cutting import cropped
from geoscale.surface.editing.decimation import decimated
from tests.shapes import motion

BALL = gs.Surface.from_trimesh(trimesh.creation.icosphere(4))
RING = gs.Surface.from_trimesh(trimesh.creation.torus(2, 1, 64, 32))
BOX = gs.Surface.from_trimesh(trimesh.creation.box((2, 4, 6)))


def solid(mesh):
    """As a slicer sees it: joined by its 32-bit corners."""
    found = trimesh.Trimesh(mesh.points.astype(np.float32), mesh.faces)
    assert found.is_volume
    return found


def test_a_crop_cuts_through_faces():
    part = cropped(BOX, np.array([0, -np.inf, -3]), np.array([np.inf, np.inf, 1]))
    assert part.to_trimesh().bounds.tolist() == [[0, -2, -3], [1, 2, 1]]
    assert part.to_trimesh().area == pytest.approx(4 * 4 + 2 * 4 + 4)
    assert cropped(BOX, np.full(3, 5), np.full(3, 6)) is None


def test_holes_fins_and_turned_faces_are_mended():
    faces = BALL.faces[np.abs(BALL.points[BALL.faces][:, 0, 0]) < 0.95]
    faces = np.where(np.arange(len(faces))[:, None] % 3, faces[:, ::-1], faces)
    fin = [*faces[9, :2], faces[2000, 0]]
    mended = solid(closed(replace(BALL, faces=np.vstack([faces, fin]))))
    assert mended.volume == pytest.approx(4 / 3 * np.pi, rel=0.01)


def test_a_ball_loses_a_cap():
    mesh, cut = with_flat_base(BALL)
    assert 0 < cut <= 0.2
    lost = np.pi * cut**2 * (3 - cut) / 3
    assert solid(mesh).volume == pytest.approx(solid(BALL).volume - lost, rel=2e-4)


def test_a_rings_base_has_a_hole_and_a_boxs_is_flat_already():
    mesh, cut = with_flat_base(RING)
    found = solid(mesh)
    base = found.area_faces[found.face_normals[:, 2] < -1 + 1e-9].sum()
    assert (found.euler_number, base) == (
        0,
        pytest.approx(8 * np.pi * (cut * (2 - cut)) ** 0.5, 0.03),
    )
    assert with_flat_base(BOX)[1] == 0


def test_what_would_tip_over_gets_no_base():
    leaning = trimesh.transformations.rotation_matrix(0.8, (0, 1, 0))
    rod = gs.Surface.from_trimesh(trimesh.creation.box((1, 1, 9), leaning).subdivide().subdivide())
    with pytest.raises(gs.InputError, match="tip over"):
        with_flat_base(rod)


def test_a_dome_rests_on_its_open_side_and_a_box_as_it_was_drawn():
    dome = cropped(BALL, np.array([-2, -2, -0.3]), np.full(3, 2)).transformed(motion(3))
    assert resting_up(dome) @ motion(3)[:3, 2] > 0.999
    cube = gs.Surface.from_trimesh(trimesh.creation.box())
    assert resting_up(cube).tolist() == [0, 0, 1]


@pytest.mark.parametrize(("mesh", "euler"), [(BALL, 2), (RING, 0)])
@pytest.mark.parametrize(("count", "loss"), [(1000, 0.03), (40, 0.7)])
def test_fewer_faces_keep_the_topology_and_the_fields(mesh, euler, count, loss):
    fewer = decimated(replace(mesh, values={"x": mesh.points[:, 0]}), count)
    assert (len(fewer.faces), solid(fewer).euler_number) == (count, euler)
    assert solid(fewer).volume == pytest.approx(solid(mesh).volume, rel=loss)
    assert np.array_equal(fewer.values["x"], fewer.points[:, 0])


def test_planes_lose_their_faces_and_nothing_else():
    fine = gs.Surface.from_trimesh(BOX.to_trimesh().subdivide().subdivide().subdivide())
    assert solid(decimated(fine, 12)).volume == pytest.approx(48)
    open_box = fine.selected(fine.points[:, 2] <= 0)
    assert decimated(open_box, 10).to_trimesh().area == pytest.approx(open_box.to_trimesh().area)
    with pytest.raises(gs.InputError, match="fewer than 4 faces"):
        decimated(BOX, 2)
