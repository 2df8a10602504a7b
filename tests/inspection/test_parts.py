import numpy as np
import pytest

import geoscale as gs
from geoscale.surface.transforms import apply, inverted
from geoscale.viewer.batch import batch_report
from tests.shapes import boxes, motion

#: In millimetres. The post is too small to register by, and tells one end from the other.
BLOCK, POST = [(-20, -12, 0), (20, 12, 10)], [(14, 6, 9), (15.5, 7.5, 10.6)]
PART = [BLOCK, [(-6, -5, 9), (6, 5, 18)], POST]
MODEL = gs.describe(boxes(*PART))
EYES = (70, 50, 70), (-70, -50, 70)
MOVED = motion(1, 100)


def scanned(*corner_pairs, eyes=EYES, pixels=110, noise=0.02):
    """In the model's frame."""
    views = [gs.synthetic.look_at(eye) for eye in eyes]
    mesh, shape = boxes(*corner_pairs), (pixels, pixels)
    scans = [gs.synthetic.scan(mesh, view, shape=shape, noise=noise) for view in views]
    return np.vstack(
        [apply(inverted(view), scan.points) for view, scan in zip(views, scans, strict=True)]
    )


def inspected(points, model=MODEL, **options):
    """From the true pose, which saves the search."""
    return gs.inspect(points, model, **{"tolerance": 0.12, "initial": np.eye(4), **options})


def dented(points, depth):
    radii = np.linalg.norm(points - (-13, 0, 10), axis=1) / 4
    return points - np.outer(np.cos(np.pi / 2 * radii.clip(max=1)) ** 2, (0, 0, depth))


@pytest.fixture(scope="module")
def perfect():
    return scanned(*PART)


@pytest.mark.parametrize("factor", [1000, 25.4])
def test_a_perfect_part_passes_anywhere_and_in_any_units(perfect, factor):
    scan = apply(MOVED, perfect) / factor
    report = gs.inspect(scan, MODEL, tolerance=0.12)
    assert (report.passed, report.factor) == (True, factor)
    assert np.abs(apply(report.transform, scan) - perfect).max() < 0.01
    assert report.statistics.rms < 0.02
    # The scan has all but the bottom, which is 27 % of the outside.
    assert report.coverage == pytest.approx(0.73, abs=0.03)


def test_a_dent_is_one_region_and_does_not_pull_the_pose(perfect):
    scan = dented(perfect, 0.5)
    report = inspected(scan)
    (region,) = report.regions
    assert report
    assert not report.passed
    assert region.peak == pytest.approx(-0.5, abs=0.05)
    # The cosine is deeper than the tolerance within a radius of 2.7.
    assert region.area == pytest.approx(np.pi * 2.7**2, rel=0.2)
    np.testing.assert_allclose(scan[region.indices].mean(axis=0), (-13, 0, 9.7), atol=0.3)
    assert np.abs(apply(report.transform, scan) - scan).max() < 0.01


@pytest.mark.parametrize(("depth", "passed"), [(0.09, True), (0.17, False)])
def test_a_dent_fails_only_beyond_the_tolerance(perfect, depth, passed):
    assert inspected(dented(perfect, depth)).passed == passed


def test_the_size_is_never_fitted(perfect):
    report = inspected(1.01 * perfect)
    assert (report.factor, report.passed) == (1, False)
    assert report.regions[0].peak > 0.19


def test_an_error_of_size_is_shared_between_two_sides():
    assert inspected(scanned([(-20, -12, 0), (20.18, 12, 10)], *PART[1:])).passed


def test_a_pose_that_has_a_small_mark_at_the_wrong_end_is_turned(perfect):
    report = inspected(perfect, initial=np.diag([-1.0, -1, 1, 1]))
    assert report.passed
    np.testing.assert_allclose(report.transform, np.eye(4), atol=0.01)


def test_a_thin_wall_is_not_laid_on_its_other_face():
    sheet = [(-20, -12, 0), (20, 12, 0.6)], [(19.4, -11, 0.5), (20, 11, 15)]
    behind = np.eye(4)
    behind[[0, 2], 3] = -0.6
    assert inspected(
        scanned(*sheet, eyes=EYES[:1], pixels=200), boxes(*sheet), initial=behind
    ).passed


def test_a_plain_block_from_one_side_has_a_verdict_although_it_has_no_one_pose():
    scan = apply(MOVED, scanned(BLOCK, eyes=[(0, 60, 60)]))
    assert gs.inspect(scan, boxes(BLOCK), tolerance=0.12).passed


def test_noise_and_strays_do_not_fail_a_part_but_too_much_noise_has_no_verdict():
    random, scan = np.random.default_rng(0), scanned(*PART, noise=0.08)
    scan[::10] = random.uniform(-30, 30, scan[::10].shape)
    report = inspected(scan)
    assert report.passed
    assert report.ignored[::10].mean() > 0.9
    refused = inspected(scan, tolerance=0.01)
    assert (bool(refused), refused.passed) == (False, False)
    with pytest.raises(gs.RefusedError, match="noise"):
        _ = refused.regions
    page = batch_report([report, refused])
    assert "1 passed and 1 refused" in page
    assert "% of each part that was measured was seen" in page


def test_a_table_is_ignored_and_a_clamp_only_if_it_is_said_to_be_one():
    table, clamp = [(-40, -35, -2), (40, 35, 0)], [(20, -6, 0), (30, 6, 6)]
    scan = scanned(*PART, table, clamp, pixels=200)
    report = inspected(scan)
    assert report.regions[0].may_be_fixture
    assert report.ignored[scan[:, 2] < 0.05].all()
    assert np.abs(apply(report.transform, scan) - scan).max() < 0.03
    assert inspected(scan, fixture=True).passed


def test_a_tab_that_the_sensor_saw_through_is_missing():
    tab, table = [(19, -5, 0), (30, 5, 2)], [(-40, -35, -2), (40, 35, 0)]
    eye = (-15, 3, 90)
    scan = gs.Surface.from_points(scanned(*PART, table, eyes=[eye], pixels=200), sensor=eye)
    report = inspected(scan, boxes(*PART, tab))
    assert report.regions[0].peak < 0
    assert report.regions[0].centre[0] > 20


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf])
def test_a_tolerance_is_positive(perfect, tolerance):
    with pytest.raises(gs.InputError, match="tolerance"):
        gs.inspect(perfect, MODEL, tolerance=tolerance)
