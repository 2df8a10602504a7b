import numpy as np
import pytest
from trimesh import creation

import geoscale as gs
from benchmarks.simulators import machined
from benchmarks.simulators.machined import Solid
from geoscale.surface.transforms import apply, inverted
from geoscale.synthetic import look_at, scan

VIEW = look_at((150, 110, 190))
PLATE = Solid(np.zeros(3), np.array([0.42, 0.25, 0.06]))
HOLE = Solid(np.array([0.25, 0.1, 0]), np.array([0.05, 0.05, 1]), 2, is_cut=True)


def seen(model, view=VIEW):
    return scan(model, view, shape=(170, 170), noise=0.03)


@pytest.fixture(scope="module")
def parts(open3d):
    from benchmarks.simulators import part_scans

    return part_scans


@pytest.fixture(scope="module")
def plate():
    return gs.describe(machined.carved([PLATE, HOLE]))


def test_a_plain_shaft_is_aligned_and_its_equal_poses_are_given():
    shaft = gs.Surface.from_trimesh(creation.cylinder(12, 90, sections=96))
    result = gs.register(seen(shaft), shaft)
    error = result.transform @ VIEW
    assert np.abs(error[:3, 3]).max() < 0.1
    assert abs(error[2, 2]) > 0.99999
    assert np.allclose(np.abs(result.symmetry.continuous), [(0, 0, 1)], atol=1e-3)
    assert len(result.symmetry.transforms) == 2
    turned = result.symmetry.transforms[1] @ result.transform
    assert gs.verify(seen(shaft), shaft, turned)


def test_a_piece_from_the_middle_of_a_shaft_could_be_anywhere_along_it():
    shaft = gs.Surface.from_trimesh(creation.cylinder(12, 90, sections=96))
    image = seen(shaft)
    piece = image.selected(np.abs(apply(inverted(VIEW), image.points)[:, 2]) < 20)
    assert not gs.register(piece, shaft)


def test_one_hole_decides_which_way_round_a_plate_lies(plate):
    image = seen(plate.surface)
    result = gs.register(image, plate)
    assert (
        np.abs(apply(result.transform @ VIEW, plate.surface.points) - plate.surface.points).max()
        < 0.3
    )
    assert not result.symmetry
    back = gs.register(plate, image)
    assert np.allclose(back.transform @ result.transform, np.eye(4), atol=0.05)


def test_a_thicker_and_shorter_plate_is_not_the_model(plate):
    other = machined.carved([Solid(np.zeros(3), np.array([0.34, 0.3, 0.12])), HOLE])
    assert not gs.register(seen(other), plate)


def test_real_scans_of_printed_parts_are_aligned_with_their_own_models_only(data, parts):
    cases = list(
        {case.part: case for case in parts.printed(data, "clean") if case.name[-1] == "4"}.values()
    )
    results = [gs.register(case.model, case.read()) for case in cases]
    errors = [case.error(each.transform) for case, each in zip(cases, results, strict=True) if each]
    assert len(errors) >= len(cases) - 1
    assert max(errors) <= 1
    assert not gs.register(cases[1].model, cases[2].read())


def test_copies_in_a_bin_are_found_the_right_way_round_with_their_hidden_shares(data, parts):
    model = parts.tless_models(data)["05"]
    case = parts.filled_bin(model, 3, copies=6)
    found = gs.recognize(case.read(), {"part": model})
    copies, off = np.transpose([case.grade(each.transform) for each in found])
    assert off.max() <= 1
    assert set(copies) >= set(np.flatnonzero(case.shown >= 0.5))
    shown = case.shown[copies.astype(int)]
    assert [each.hidden for each in found] == pytest.approx(1 - shown, abs=0.1)


def test_the_faces_inside_a_model_do_not_pull_on_the_scan(data, parts):
    model = parts.tless_models(data)["07"]
    case = parts.filled_bin(model, 107)
    found = gs.recognize(case.read(), {"part": model})
    assert len(found) >= 4
    assert max(case.grade(each.transform)[1] for each in found) <= 1


def test_a_cloud_of_all_sides_is_not_taken_for_a_room(data, parts):
    model = parts.tless_models(data)["19"]
    points, _ = parts.virtual_scan(model, 8, 0)
    assert parts.points_off(points, model, gs.register(model, points).transform) <= 1
