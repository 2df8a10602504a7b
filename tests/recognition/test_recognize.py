from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from trimesh import creation

import geoscale as gs
from benchmarks.simulators import scenes
from geoscale.surface.transforms import apply, from_parts
from geoscale.synthetic import boulder, look_at, merged, scan

VIEW = look_at((0.8, 0.55, 0.5))
SHAPES = {
    "box": creation.box((0.1, 0.15, 0.07)),
    "can": creation.cylinder(0.04, 0.12, sections=64),
}


def seen(*meshes, shape=(200, 200)):
    return scan(merged(list(meshes)), VIEW, shape=shape, noise=1.5e-4)


def table(height):
    corners = [[x, y, height] for x, y in 0.3 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])]
    return gs.Surface.from_mesh(corners, [[0, 1, 2], [0, 2, 3]])


def assert_found(found, truths, models):
    scene = scenes.Scene(None, [scenes.Instance(*each) for each in truths])
    assert scene.grade([(d.name, d.transform) for d in found], models) == ([True] * len(truths), 0)


@pytest.fixture(scope="module")
def shapes():
    return gs.Library(SHAPES)


def test_every_copy_on_a_table_is_found_and_nothing_else(clutter, library):
    scene, models, truths = clutter
    found = gs.recognize(scene, library)
    assert_found(found, truths, models)
    assert found.reason is None
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    claimed = np.concatenate([each.indices for each in found])
    assert len(set(claimed)) == len(claimed)
    for each in found:
        assert 0.1 < each.visible < 0.5
        assert np.array_equal(scene.points[scene.grid.ravel()[each.indices]], each.points)
        placed = models[each.name].transformed(each.transform)
        heights = gs.signed_distances(gs.Surface.from_points(each.points, sensor=(0, 0, 0)), placed)
        assert np.nanquantile(np.abs(heights), 0.95) < 0.001


def test_three_copies_give_three_detections(library):
    turns = Rotation.random(3, 1).as_matrix()
    poses = [from_parts(turn, (0, 0.2 * k - 0.2, 0)) for k, turn in enumerate(turns)]
    scene = seen(*(library["slate"].transformed(pose) for pose in poses), shape=(260, 260))
    assert_found(gs.recognize(scene, library), [("slate", VIEW @ pose) for pose in poses], library)


def test_the_answer_is_the_same_in_any_frame_and_without_a_grid_or_sensor(clutter, library):
    scene, models, truths = clutter
    motion = from_parts(Rotation.random(None, 2).as_matrix(), (5e5, 5e6, 100))
    moved = [(name, motion @ pose) for name, pose in truths]
    assert_found(gs.recognize(scene.transformed(motion), library), moved, models)
    assert_found(gs.recognize(apply(motion, scene.points), library), moved, models)


@pytest.mark.parametrize("change", [(-1, 1, 1), (1.1, 1.1, 1.1), (1.1, 1, 0.92)])
def test_a_look_alike_is_not_the_model(library, change):
    alike = gs.Surface.from_mesh(library["flint"].points * change, library["flint"].faces)
    assert gs.recognize(seen(alike), library) == []


def test_a_copy_that_is_a_twentieth_too_large_is_not_the_model():
    part = creation.annulus(0.03, 0.06, 0.04) + creation.box((0.05, 0.03, 0.08)).apply_translation(
        (0.07, 0, 0.02)
    )
    part = gs.Surface.from_trimesh(part)
    library, larger = gs.Library({"part": part}), part.transformed(np.diag([1.05] * 3 + [1]))
    assert len(gs.recognize(seen(part), library)) == 1
    assert gs.recognize(seen(larger), library) == []


def test_a_box_and_a_bare_table_hold_nothing(library, shapes):
    box = gs.Surface.from_trimesh(creation.box((0.12, 0.12, 0.1)))
    for models in (library, shapes):
        assert not gs.recognize(seen(table(0)), models)
        found = gs.recognize(seen(box, table(-0.05), shape=(400, 400)), models)
        assert found == []
        assert found.reason


@pytest.mark.parametrize(
    "other", [creation.box((0.09, 0.12, 0.07)), creation.cylinder(0.04, 0.08, 64)]
)
def test_a_plain_shape_of_another_length_is_not_the_model(shapes, other):
    assert gs.recognize(seen(gs.Surface.from_trimesh(other)), shapes) == []


@pytest.mark.parametrize("name", SHAPES)
def test_a_symmetric_model_is_reported_once(shapes, name):
    (found,) = gs.recognize(seen(shapes[name]), shapes)
    assert found.name == name
    assert np.allclose(found.transform[:3, 3], VIEW[:3, 3], atol=5e-4)
    assert abs(found.transform[:3, 2] @ VIEW[:3, 2]) > 0.999


def test_twins_in_a_library_are_not_told_apart_by_chance(library):
    found = gs.recognize(seen(library["flint"]), dict.fromkeys(["one", "two"], library["flint"]))
    assert not found
    assert "ambiguous" in found.reason


def test_other_units_are_named_and_a_factor_mends_them(clutter):
    scene, models, truths = clutter
    in_mm = {"cobble": models["cobble"].transformed(np.diag([1000, 1000, 1000, 1]))}
    assert "units" in gs.recognize(scene, in_mm).reason
    (found,) = gs.recognize(scene, gs.Library(in_mm, factors={"cobble": 0.001}))
    assert_found([found], [("cobble", truths[2][1] @ np.diag([0.001] * 3 + [1]))], in_mm)
    assert found.scale == 0.001


def test_each_copy_has_its_own_size(library):
    poses = {
        "flint": from_parts(700 * np.eye(3), (0, -130, 0)),
        "slate": from_parts(1400 * np.eye(3), (0, 130, 0)),
    }
    view = look_at((1200, 100, 400))
    scene = scan(merged([library[n].transformed(p) for n, p in poses.items()]), view, noise=0.15)
    found = gs.recognize(scene, library, scale=True)
    assert_found(found, [(name, view @ pose) for name, pose in poses.items()], library)
    assert sorted(each.scale for each in found) == pytest.approx([700, 1400], rel=0.003)


def test_models_may_be_assembled_groups_or_single_scans():
    stone = boulder(7, subdivisions=5)
    views = gs.synthetic.turntable(stone, (0, 50, 100), shape=(120, 120))
    scene, (group,) = seen(stone), gs.assemble(views).groups
    for model in (group, replace(views[0], pose=None)):
        (found,) = gs.recognize(scene, {"stone": model})
        assert np.allclose(found.transform, VIEW @ views[0].pose, atol=0.01)


@pytest.mark.parametrize(
    ("number", "resized"), [(40, False), (36, True)], ids=["with no plane", "between two sizes"]
)
def test_a_precise_scan_of_clutter_has_all_its_objects(data, number, resized):
    models = scenes.library_models(data)
    scene = list(scenes.cluttered(data, resized=resized))[number]
    found = gs.recognize(scene.read(), models, scale=resized)
    hits, false = scene.grade([(d.name, d.transform) for d in found], models)
    assert (all(hits), false) == (True, 0)


def test_the_real_laser_scene_holds_its_two_models_only(data):
    scene, models = scenes.rs1(data)
    found = gs.recognize(scene.read(), models)
    assert scene.grade([(d.name, d.transform) for d in found], models) == ([True, True], 0)


def test_a_whole_kinect_frame_gives_most_of_its_objects_and_nothing_false(data):
    models, (scene,) = (
        scenes.bop_models(data / "range/bop_lmo"),
        scenes.bop_scenes(data / "range/bop_lmo"),
    )
    hits, false = scene.grade(
        [(d.name, d.transform) for d in gs.recognize(scene.read(), models)], models
    )
    assert sum(hits) >= 5
    assert not false


def test_a_scene_may_go_on_past_the_borders_of_a_model_that_is_one_scan():
    first, second = gs.synthetic.turntable(boulder(), degrees=(0, 55))
    (found,) = gs.recognize(second, {"boulder": first})
    assert np.allclose(found.transform, np.linalg.inv(second.pose) @ first.pose, atol=0.01)
