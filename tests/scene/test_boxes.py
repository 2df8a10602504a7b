"""Furniture in a room of 5 by 4 by 2.6 m, of which a depth camera sees a part."""

import numpy as np
import pytest
from trimesh.creation import box

import geoscale as gs
from geoscale.surface.camera import centred_camera
from geoscale.surface.transforms import apply, inverted
from tests.rooms import station

ROOM = (0, 0, 0), (5, 4, 2.6)
SHAPE = 150, 200


def frame(*blocks, eye=(1.0, 2.0, 1.5), target=(5, 2.4, 0.6), unit=1):
    """A scan of some blocks in the room, and its room-from-camera transform."""
    parts = [gs.Surface.from_trimesh(box(bounds=unit * np.array(each))) for each in (ROOM, *blocks)]
    view = gs.synthetic.look_at(unit * np.array(eye), unit * np.array(target))
    camera, mesh = centred_camera(160, SHAPE), gs.synthetic.merged(parts)
    scan = gs.synthetic.scan(mesh, view, shape=SHAPE, camera=camera, noise=0.003 * unit)
    return scan, inverted(view)


def boxes_of(*blocks, unit=1, **view):
    """The boxes, and their least and greatest corners in the room."""
    scan, pose = frame(*blocks, unit=unit, **view)
    found = gs.scene.boxes(scan)
    corners = np.array([apply(pose, each.corners) for each in found]) / unit
    return found, np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)


def table(x, y, height):
    legs = [((a, b, 0), (a + 0.06, b + 0.06, height)) for a in x for b in y]
    return [((x[0], y[0], height - 0.08), (x[1] + 0.06, y[1] + 0.06, height)), *legs]


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_tall_cupboard_reaches_back_to_its_wall(unit):
    cupboard = (4.35, 1.5, 0), (4.97, 2.6, 1.7)
    found, bounds = boxes_of(cupboard, unit=unit)
    assert np.allclose(bounds, [cupboard], atol=0.1)
    assert found[0]


def test_a_block_of_no_usual_size_is_boxed_as_it_was_seen():
    block = (3.0, 1.2, 0), (4.4, 2.6, 0.3)
    assert np.allclose(boxes_of(block)[1], [block], atol=0.07)


def test_a_bed_without_a_headboard_is_given_none():
    bed = (2.98, 1.5, 0), (4.98, 2.9, 0.5)
    assert np.allclose(boxes_of(bed)[1], [bed], atol=0.07)


def test_a_sofa_that_leaves_the_picture_is_a_guess_of_a_usual_length():
    seat, back = ((4.05, 0.2, 0), (4.95, 2.05, 0.44)), ((4.7, 0.2, 0.44), (4.95, 2.05, 0.85))
    found, bounds = boxes_of(seat, back, target=(5, 3.5, 0.6))
    assert np.allclose(bounds.mean(axis=1), [(4.5, 1.125, 0.425)], atol=0.15)
    assert "guess" in found[0].reason
    assert not found[0]


def test_a_bedside_table_is_cut_from_its_bed():
    bed, beside = ((2.95, 1.0, 0), (4.95, 2.4, 0.5)), ((4.5, 2.41, 0), (4.95, 2.9, 0.55))
    assert np.allclose(boxes_of(bed, beside)[1].mean(axis=1), np.mean([bed, beside], 1), atol=0.12)


def test_a_screen_stands_on_a_table_whose_top_gives_no_return():
    screen = (4.2, 2.1, 0.78), (4.3, 2.6, 1.2)
    found, bounds = boxes_of(*table((3.8, 4.5), (1.6, 3.0), 0.78), screen, eye=(1, 2, 1.2))
    assert [each.rests_on for each in found] == [None, 0]
    assert np.allclose(bounds[0].mean(axis=0), (4.18, 2.33, 0.39), atol=0.12)
    # Only the screen's front shows, so nothing tells its depth.
    assert np.allclose(bounds[1].flat[[0, 1, 2, 4, 5]], np.delete(screen, 3), atol=0.03)


def test_a_picture_and_a_rug_get_no_box():
    picture, rug = ((4.91, 1.0, 1.3), (5, 1.8, 1.9)), ((3.0, 0.8, 0), (4.2, 1.8, 0.09))
    crate = (3.5, 2.6, 0), (4.0, 3.1, 0.4)
    assert np.allclose(boxes_of(picture, rug, crate)[1], [crate], atol=0.07)


def test_a_counter_is_no_floor_and_its_box_is_a_guess():
    counter, kettle = ((4.4, 0, 0), (5, 4, 0.9)), ((4.6, 2.2, 0.9), (4.8, 2.4, 1.15))
    scan, _ = frame(counter, kettle, eye=(3.3, 3.0, 1.5), target=(5, 3.4, 1.35))
    room = gs.scene.layout(scan)
    assert room.floor is None
    assert "no floor" in gs.scene.boxes(room)[0].reason


def test_a_wardrobe_whose_top_is_out_of_view_is_no_wall():
    view = {"eye": (1.5, 1.0, 1.4), "target": (5, 2.5, 0)}
    scan, _ = frame(((4.4, 1.6, 0), (5, 3.0, 2.1)), **view)
    empty, _ = frame(**view)
    depths = gs.scene.layout(scan).depth.flat[empty.indices]
    assert np.mean(np.abs(depths / empty.points[:, 2] - 1) < 0.03) > 0.99


def test_a_station_has_its_table_and_its_cupboard():
    centres = sorted(each.transform[:3, 3].tolist() for each in gs.scene.boxes(station()))
    assert np.allclose(centres, [(3.6, 2.5, 0.35), (4.75, 1.0, 0.9)], atol=0.15)


def test_a_lamp_is_one_thing_though_its_shade_hides_the_top_of_its_stem():
    cupboard, stem = ((3.4, 1.8, 0), (4.0, 2.9, 0.55)), ((3.66, 2.3, 0.55), (3.76, 2.4, 0.85))
    found, bounds = boxes_of(
        cupboard, stem, ((3.53, 2.17, 0.85), (3.89, 2.53, 1.1)), eye=(1.5, 2, 1.9)
    )
    assert [each.rests_on for each in found] == [None, 0]
    assert np.allclose(bounds[1], [(3.53, 2.17, 0.55), (3.89, 2.53, 1.1)], atol=0.08)
