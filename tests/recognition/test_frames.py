"""Frames of real depth cameras, their photographs, and sequences."""

import json
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.recognition import known_objects
from geoscale.surface.transforms import from_parts
from geoscale.synthetic import boulder, look_at, merged, scan
from tests.cli.test_commands import assert_picture, run
from tests.recognition.test_recognize import table

CAMERA = [[300, 0, 119.5], [0, 300, 89.5], [0, 0, 1]]


@pytest.fixture(scope="module")
def bin_frame(data):
    return next(each for each in known_objects.frames(data) if each.camera == "morobot")


def errors(frame, found):
    return [min(frame.errors(each.name, each.transform)) for each in found]


def test_flat_parts_in_a_real_bin_are_found_by_a_verifier_that_never_saw_the_camera(bin_frame):
    with left_out(bin_frame.camera):
        found = gs.recognize(bin_frame.read(True), known_objects.library_of(bin_frame.folder))
    assert len(found) >= 5
    assert max(errors(bin_frame, found)) <= 1
    assert found.unit == found[0].unit == "mm"


def test_a_photograph_may_be_some_pixels_off_and_may_be_blank(bin_frame):
    frame, library = bin_frame.read(True), known_objects.library_of(bin_frame.folder)
    shifted = replace(frame, photograph=np.roll(frame.photograph, (4, -5), axis=(0, 1)))
    found = gs.recognize(shifted, library)
    assert len(found) >= 5
    assert max(errors(bin_frame, found)) <= 1
    blank = gs.recognize(replace(frame, photograph=0 * frame.photograph), library)
    without = gs.recognize(bin_frame.read(False), library)
    assert [each.score for each in blank] == [each.score for each in without]


def test_a_part_is_not_taken_for_its_near_mirror_image(bin_frame):
    other = {"obj_000002": known_objects.models_of(bin_frame.folder)["obj_000002"]}
    found = gs.recognize(bin_frame.read(True), other)
    assert len(found) == 2
    assert max(errors(bin_frame, found)) <= 1


def test_a_real_sequence_is_followed_with_no_search(data):
    found, frames, steps = None, known_objects.sequence(data)[:8], []
    for frame in frames:
        steps.clear()
        library = known_objects.library_of(frame.folder)
        found = gs.recognize(frame.read(True), library, previous=found, progress=steps.append)
        assert len(found) == 2
        assert max(errors(frame, found)) <= 1
        assert bool(steps) == (frame is frames[0])


def filmed(mesh, x):
    """The frame of a thing that stands on a table, and its pose in it."""
    view = look_at((0.6, 0, 0.45))
    pose = from_parts(np.eye(3), (0, x, -mesh.points[:, 2].min()))
    things = merged([table(0), mesh.transformed(pose)])
    return scan(things, view, shape=(180, 240), camera=CAMERA, noise=1.5e-3), view @ pose


def test_a_thing_is_dropped_when_another_takes_its_place_and_is_found_again_elsewhere(library):
    found, other = None, boulder(11, subdivisions=4)
    for mesh, x in [("flint", -0.12), ("flint", -0.1), (other, -0.1), ("flint", 0.13)]:
        frame, pose = filmed(other if mesh is other else library[mesh], x)
        found = gs.recognize(frame, library, previous=found)
        assert [each.name for each in found] == ["flint"] * (mesh is not other)
        assert all(np.allclose(each.transform, pose, atol=0.03) for each in found)


def test_previous_must_be_a_result(library):
    with pytest.raises(gs.InputError, match="previous"):
        gs.recognize(filmed(library["flint"], 0)[0], library, previous=[])


def test_known_units_are_converted_and_a_saved_library_keeps_its_own(library, tmp_path):
    frame, pose = filmed(library["flint"], 0)
    in_mm = replace(library["flint"], unit="m").to_unit("mm")
    gs.Library({"flint": in_mm}).save(tmp_path / "library.npz")
    (found,) = gs.recognize(replace(frame, unit="m"), tmp_path / "library.npz")
    assert (found.unit, found.scale) == ("m", pytest.approx(0.001))
    assert np.allclose(found.transform[:3, 3], pose[:3, 3], atol=0.002)
    assert np.allclose(found.points, frame.points[frame.grid.ravel()[found.indices]])


def test_the_command_follows_a_folder_of_frames(library, tmp_path):
    (tmp_path / "frames").mkdir()
    for number, x in ((8, 0.0), (9, 0.02), (10, 0.04)):
        gs.write(tmp_path / f"frames/{number}.ply", filmed(library["flint"], x)[0])
    gs.write(tmp_path / "flint.ply", library["flint"])
    out = tmp_path / "out"
    done = run("recognize", tmp_path / "frames", "--models", tmp_path / "flint.ply", "-o", out)
    assert done.exit_code == 0
    frames = json.loads((out / "detections.json").read_text())["frames"]
    assert [len(each["detections"]) for each in frames] == [1, 1, 1]
    rows = (out / "detections.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == ["8", "9", "10"]
    assert_picture(out / "recognition.png")


def test_the_picture_has_outlines_on_the_photograph_and_labels_beside_it(bin_frame):
    frame, library = bin_frame.read(True), known_objects.library_of(bin_frame.folder)
    found = gs.recognize(frame, library)
    figure = gs.plot.draw_recognition(frame, library, found)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert np.array_equal(axes.images[0].get_array(), frame.photograph)
    assert len(axes.collections) == 2 * len(axes.texts) == 2 * len(found)
    boxes = [Text.get_window_extent(each) for each in axes.texts]
    assert all(each.count_overlaps([*boxes, axes.get_window_extent()]) == 1 for each in boxes)
