"""Bad parts that must not pass, and good ones that must, at a plain tolerance."""

import numpy as np
import pytest
import trimesh
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.surface.transforms import apply, from_parts, inverted
from geoscale.synthetic import look_at, merged
from tests.inspection.test_parts import BLOCK, MODEL, PART, dented, inspected, scanned
from tests.shapes import boxes

SHEET, WALL = [(-20, -12, 0), (20, 12, 0.8)], [(19.2, -11, 0.5), (20, 11, 9)]
TAB = [(-27, -4, 0), (-19, 4, 0.8)]
TABLE = [(-45, -40, -2), (45, 40, 0)]
EYE = (-25, 20, 90)


def seen_from(mesh, eye=EYE, pixels=130):
    """A range image in the model's frame."""
    view = look_at(eye)
    image = gs.synthetic.scan(mesh, view, shape=(pixels, pixels), noise=0.02)
    return image.transformed(inverted(view))


def ring(bore):
    return gs.Surface.from_trimesh(
        trimesh.creation.annulus(bore / 2, 20, 4).apply_translation((0, 0, 2))
    )


@pytest.mark.parametrize("sensor", [EYE, None])
def test_a_dent_that_reaches_the_far_face_of_a_sheet_has_its_whole_depth(sensor):
    points = seen_from(boxes(SHEET, WALL)).points
    points[:, 2] -= 1.2 * np.exp(-np.square(points[:, :2]).sum(axis=1) / 30)
    scan = gs.Surface.from_points(points, sensor=sensor)
    (region,) = inspected(scan, boxes(SHEET, WALL), tolerance=0.5).regions
    assert region.peak == pytest.approx(-1.2, abs=0.06)


def test_a_depth_does_not_depend_on_the_tolerance():
    scan = dented(scanned(*PART), 0.5)
    loose, tight = (inspected(scan, tolerance=each).regions[0].peak for each in (0.2, 0.02))
    assert loose == pytest.approx(-0.5, abs=0.03)
    assert tight == pytest.approx(loose, abs=0.01)


def test_chatter_is_not_taken_for_outliers():
    points = scanned(*PART)
    is_marked = (np.abs(points[:, 0] + 13) < 5) & (points[:, 2] > 9.9)
    points[is_marked, 2] += 0.3 * np.sin(5 * points[is_marked, 0])
    assert inspected(points).verdict == "failed"


@pytest.mark.parametrize("has_sensor", [True, False])
def test_a_tab_that_left_no_point_keeps_a_sheet_from_passing(has_sensor):
    model = gs.describe(boxes(SHEET, WALL, TAB))
    sound, short = (seen_from(boxes(*each)) for each in ((SHEET, WALL, TAB), (SHEET, WALL)))
    assert inspected(sound if has_sensor else sound.points, model).passed
    report = inspected(short if has_sensor else short.points, model, tolerance=0.5)
    assert report.verdict == "undecided"
    np.testing.assert_allclose(report.gaps[0].centre, (-24, 0, 0.8), atol=1)


def test_what_lies_beyond_the_frame_of_an_image_is_no_gap():
    model, view = boxes(SHEET, WALL, TAB), look_at((2, -10, 100))
    camera = [[270, 0, 55], [0, 270, 50], [0, 0, 1]]
    image = gs.synthetic.scan(model, view, shape=(100, 120), camera=camera, noise=0.02)
    assert apply(inverted(view), image.points)[:, :2].min() > -23
    assert inspected(image, model, initial=inverted(view)).passed


def test_a_table_is_no_excess_though_little_of_it_shows_and_the_tolerance_is_wide():
    scan = seen_from(boxes(*PART, [(-23, -15, -2), (23, 15, 0)]), (40, -50, 70))
    assert inspected(scan, tolerance=2).passed


def test_a_face_that_another_body_should_cover_is_missing_material():
    (region,) = inspected(scanned(*PART[:2])).regions
    np.testing.assert_allclose(region.centre, (14.75, 6.75, 10), atol=0.3)
    assert region.peak < -0.2


def test_a_bore_is_as_much_too_wide_as_the_table_shows_through_it():
    model = gs.describe(merged([ring(8), boxes([(8, 2, 3), (14, 7, 9)])]))
    world = merged([ring(10), boxes([(8, 2, 3), (14, 7, 9)], TABLE)])
    (region,) = inspected(seen_from(world, (1, 0, 300), 220), model).regions
    assert region.peak == pytest.approx(-1, abs=0.15)


@pytest.mark.parametrize("has_sensor", [True, False])
def test_a_bore_or_a_hole_that_shows_no_wall_keeps_a_thick_part_from_passing(has_sensor):
    step, eye = boxes([(8, 2, 3), (14, 7, 9)]), (1, 0, 300)
    model = gs.describe(merged([ring(8), step]))

    def report_on(points):
        return inspected(gs.Surface.from_points(points, sensor=eye if has_sensor else None), model)

    points = seen_from(model.surface, eye).points
    radii = np.hypot(*points[:, :2].T)
    assert report_on(points).passed
    # A scanner that loses points along every edge is no reason to doubt the part.
    assert report_on(points[(radii > 4.6) & (radii < 19.4)]).passed
    gap = report_on(points[radii > 4.6]).gaps[0]
    assert radii[radii > 4.6][gap.indices].max() < 5.2
    (gap,) = report_on(points[np.hypot(points[:, 0] + 12, points[:, 1]) > 2]).gaps
    np.testing.assert_allclose(gap.centre, (-12, 0, 4), atol=0.5)


def test_a_corner_that_broke_off_the_far_edge_is_a_gap():
    eye = (-50, -20, 80)
    points = seen_from(boxes(BLOCK), eye).points
    scan = gs.Surface.from_points(points[points @ (1, 1, 0) < 27], sensor=eye)
    (gap,) = inspected(scan, boxes(BLOCK)).gaps
    np.testing.assert_allclose(gap.centre, (19, 11, 10), atol=1.5)


def test_a_notch_in_a_bare_cloud_is_a_gap_but_the_shadow_of_a_wall_is_not():
    model = gs.describe(boxes(SHEET, WALL))
    points = seen_from(model.surface, (60, 25, 80)).points
    assert inspected(points, model).passed
    is_notch = (points[:, 0] < -17) & (np.abs(points[:, 1]) < 2.5)
    (gap,) = inspected(points[~is_notch], model).gaps
    np.testing.assert_allclose(gap.centre[:2], (-18.7, 0), atol=0.7)


@pytest.mark.parametrize("eye", [(1, 0, 300), (0, 1, 280), (2, 14, 300)])
def test_a_sound_part_on_a_table_passes_though_hardly_a_wall_holds_its_pose(eye):
    model = merged([ring(8), boxes([(8, 2, 3), (14, 7, 9)])])
    rough = from_parts(Rotation.from_rotvec((0, 0, 0.01)).as_matrix(), (0.2, -0.3, 0))
    scan = seen_from(merged([model, boxes(TABLE)]), eye, 220)
    assert inspected(scan, model, initial=rough).passed


def test_one_row_of_points_beyond_the_outline_of_a_sheet_is_not_taken_for_outliers():
    x, y = np.mgrid[-25:25:0.6, -25:25:0.6].reshape(2, -1)
    points = np.c_[0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x, np.full(len(x), 0.8)]
    points[:, 2] += np.random.default_rng(0).normal(0, 0.02, len(x))
    model = gs.describe(boxes(SHEET))
    sound, large = (points[(np.abs(points[:, :2]) < np.add((20, 12), k)).all(1)] for k in (0, 0.3))
    assert inspected(sound, model).passed
    assert "beyond its outline" in inspected(large, model).reason


def test_a_missing_pin_is_a_gap_in_a_cloud_from_all_round():
    model = boxes(BLOCK, [(5, 5, 9), (5.5, 5.5, 17)])
    points = trimesh.sample.sample_surface(boxes(BLOCK).to_trimesh(), 8000, seed=0)[0]
    (gap,) = inspected(points, model, tolerance=0.3).gaps
    np.testing.assert_allclose(gap.centre[:2], 5.25, atol=0.3)


def test_a_pocket_that_was_not_made_is_not_hidden_underneath():
    x, y = np.meshgrid(np.linspace(-20, 20, 81), np.linspace(-12, 12, 49))
    top = np.dstack([x, y, 10 - 3.0 * (np.maximum(np.abs(x - 8), np.abs(y)) < 6)])
    model = gs.describe(solid_under(top))
    scan = seen_from(boxes(BLOCK), (40, -50, 70))
    assert inspected(scan, model).regions[0].peak == pytest.approx(3, abs=0.1)
    assert "which way round" in gs.inspect(scan, model, tolerance=0.12).reason


def solid_under(top):
    """The closed mesh between a grid of points and z = 0."""
    numbers = np.arange(top[..., 0].size).reshape(top.shape[:2])
    a, b, c, d = (
        k.ravel() for k in (numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1])
    )
    cap = np.r_[np.c_[a, b, c], np.c_[a, c, d]]
    rim = np.r_[numbers[0, :-1], numbers[:-1, -1], numbers[-1, :0:-1], numbers[:0:-1, 0]]
    on, count = np.roll(rim, -1), numbers.size
    walls = np.r_[np.c_[on, rim, rim + count], np.c_[on, rim + count, on + count]]
    points = np.r_[top.reshape(-1, 3), top.reshape(-1, 3) * (1, 1, 0)]
    return gs.Surface.from_mesh(points, np.r_[cap, cap[:, ::-1] + count, walls])


def test_a_hole_in_the_reference_is_no_defect():
    whole = gs.synthetic.boulder(subdivisions=4)
    scan = trimesh.sample.sample_surface(whole.to_trimesh(), 15_000, seed=0)[0]
    gaps = np.linalg.norm(whole.points - whole.points[0], axis=1)
    holed = whole.selected(gaps > gaps.max() / 8)
    assert inspected(scan, holed, tolerance=gaps.max() / 500).passed


def test_edges_that_a_camera_blurred_are_no_fault_but_a_dent_between_them_is():
    view = look_at((50, -45, 70))
    image = gs.synthetic.scan(boxes(BLOCK), view, shape=(150, 150), noise=0.05)
    depths = np.append(image.points[:, 2], 0)[image.grid]
    blurred = gaussian_filter(depths, 2) / (gaussian_filter(1.0 * (depths > 0), 2) + 1e-9)
    points = apply(inverted(view), image.points * (blurred / depths.clip(1))[depths > 0, None])
    for depth, verdicts in (0, ("passed", "refused")), (1, ("failed",)):
        scan = gs.Surface.from_points(
            dented(points + np.array([-13, 0, 0]), depth) + np.array([13, 0, 0]),
            sensor=(50, -45, 70),
        )
        report = inspected(scan, boxes(BLOCK), tolerance=0.2)
        assert report.verdict in verdicts
    assert len(report.regions) == 1
    assert 1 < report.smear < 5


def test_known_units_are_converted_and_a_guess_is_stated():
    points = scanned(*PART)
    model = gs.describe(MODEL.surface.to_unit("mm"))
    known = inspected(gs.Surface.from_points(points / 1000, unit="m"), model, tolerance="0.012 cm")
    assert (known.passed, known.unit, known.tolerance) == (True, "mm", pytest.approx(0.12))
    assert "guess" not in repr(known)
    guessed = inspected(points / 25.4, model)
    assert "the scan's unit was guessed to be in" in repr(guessed)
    with pytest.raises(gs.InputError, match="unit is not known"):
        inspected(points, tolerance="0.1 mm")


def test_a_face_may_have_limits_of_its_own_and_to_one_side():
    points = scanned(*PART)
    points[points[:, 2] > 17.9, 2] += 0.3
    plan = {"surface": 0.12, "features": {"top": [0, 0, 18]}}
    for limits, passed in ([0, 0.4], True), ([-0.4, 0], False):
        report = inspected(points, tolerance=None, plan=plan | {"faces": {"top": limits}})
        assert report.passed == passed
    assert inspected(points, tolerance=0.5, plan={"coverage": 0.9}).verdict == "undecided"
