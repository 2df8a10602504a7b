"""Features whose errors are known, and the parts of a check that have closed forms."""

import numpy as np
import pytest

import geoscale as gs
from geoscale.inspection.batch import capability_of
from geoscale.inspection.checks.evaluation import conforms
from geoscale.inspection.checks.zones import Reading, least_largest, span_of
from geoscale.inspection.model.nominal import Nominal
from geoscale.plot.inspection import ShownPart
from geoscale.surface.transforms import apply
from tests.shapes import motion

FRAME = ["A", "B", "C"]
FEATURES = {
    "A": [45, 30, 0],
    "B": [45, 0, 1],
    "C": [0, 30, 1],
    "top": [45, 30, 2],
    "end": [90, 30, 1],
    "bore": [30, 20, 1],
    "hole": [11, 8, 1],
    "slot": [60, 11, 1],
    "boss": [78, 42, 9],
    "cone": [51, 45, 7],
    "ball": [20, 45, 12],
}
#: The errors of x, y and size.
ERRORS = {
    "bore": (0.06, -0.08, 0.04),
    "hole": (1.2, 0, 0),
    "slot": (0, 0.05, -0.07),
    "boss": (0, 0, -0.02),
    "ball": (0, 0.03, 0.05),
    "cone": (0, 0, 0.2),
}


@pytest.fixture(scope="module")
def features(extra):
    extra("OCP")
    from benchmarks.inspection import features

    return features


@pytest.fixture(scope="module")
def plate(features):
    """A sheet of 2 mm, and a scan in which its features are off, and its boss leans by 0.05."""
    model = gs.describe(features.plate(2, dict.fromkeys(ERRORS, np.zeros(3))))
    random = np.random.default_rng(0)
    points, normals, _ = features.sampled(gs.describe(features.plate(2, ERRORS)), 40_000, random)
    is_boss = (np.hypot(*(points[:, :2] - (70, 42)).T) < 8.1) & (np.abs(normals[:, 2]) < 0.1)
    points[is_boss, 0] += 0.05 * (points[is_boss, 2] - 9) / 14
    is_top = (np.abs(points[:, 2] - 2) < 1e-6) & (normals[:, 2] > 0.999)
    points[is_top, 2] += 0.04 * np.cos(2 * np.pi * points[is_top, 0] / 45)
    return model, *features.in_own_frame(points, normals, 0.01, random)


def checked(plate, *checks, rows=slice(None), features=FEATURES):
    model, scan, pose = plate
    return gs.inspect(
        scan[rows], model, plan={"features": features, "checks": checks}, initial=pose
    )


def test_each_kind_of_check_reads_its_true_value_within_its_uncertainty(plate):
    def size(kind, of, nominal):
        return {"kind": kind, "of": of, "limits": [nominal - 0.1, nominal + 0.1]}

    def zone(kind, of, *datums, **more):
        return {"kind": kind, "of": of, "datums": datums, "within": 0.5, **more}

    truths = [
        (size("diameter", "bore", 10), 10.04),
        (size("diameter", "hole", 6), 6),
        (size("radius", "ball", 6), 6.025),
        (size("width", "slot", 8), 7.93),
        (size("distance", ["C", "bore"], 25), 25.06),
        (size("distance", ["end", "C"], 90), 90),
        (size("angle", ["B", "C"], 90), 90),
        (size("angle", "cone", 43.6), np.degrees(2 * np.arctan(0.39))),
        (zone("position", "bore", *FRAME), 0.2),
        (zone("position", "hole", *FRAME), 2.4),
        (zone("position", "slot", *FRAME), 0.1),
        (zone("position", "ball", *FRAME), 0.06),
        # Two holes that are free to move share the error of their distance.
        (zone("position", ["bore", "boss"], "A"), None),
        (zone("flatness", "top"), 0.08),
        (zone("flatness", "A"), 0),
        (zone("straightness", "top"), 0.08),
        (zone("straightness", "boss", zone="diameter"), 0),
        (zone("roundness", "boss"), 0),
        (zone("cylindricity", "boss"), 0),
        (zone("parallelism", "top", "A"), 0.08),
        (zone("perpendicularity", "boss", "A"), 0.05),
        (zone("profile", "top", "A"), 0.08),
        (zone("profile", "bore", *FRAME), 0.24),
        (zone("total runout", "A", "boss"), 0.05 / 14 * 90),
    ]
    report = checked(plate, *(check for check, _ in truths))
    for check, (_, truth) in zip(report.checks, truths, strict=True):
        if truth is not None:
            assert abs(check.actual - truth) < 1.5 * check.uncertainty, check
        assert check.uncertainty < (0.4 if check.unit == "°" else 0.04), check
    assert 0.02 < report.checks[12].actual < 0.1
    assert [each.name for each in report.checks if each.passed is False] == [
        "angle of cone",
        "position of hole",
    ]
    assert report.verdict == "failed"


def test_a_bonus_is_the_departure_from_maximum_material(plate):
    size = {"kind": "diameter", "of": "bore", "limits": [9.9, 10.1]}
    position = {"kind": "position", "of": "bore", "datums": FRAME, "within": 0.1}
    materials = ({"material": each} for each in ("maximum", "least"))
    _, plain, most, least = checked(
        plate, size, position, *(position | each for each in materials)
    ).checks
    assert [plain.passed, most.passed, least.passed] == [False, True, False]
    assert [most.limits[1], least.limits[1]] == pytest.approx([0.24, 0.16], abs=0.005)


def test_a_datum_at_maximum_material_lets_the_frame_shift_by_its_room(plate):
    size = {"kind": "diameter", "of": "bore", "limits": [10, 10.1]}
    position = {"kind": "position", "of": "ball", "within": 0.1}
    square = {"kind": "perpendicularity", "of": "bore", "datums": ["A"], "within": 0}
    lean, firm, loose = checked(
        plate, size, square, *(position | {"datums": ["A", each]} for each in ("bore", "bore(M)"))
    ).checks[1:]
    # The bore is 0.04 over its least size. What it leans, by noise, is taken from that.
    assert firm.actual - loose.actual == pytest.approx(0.04 - lean.actual, abs=0.003)


def test_what_is_not_seen_or_not_supported_is_not_measured_and_has_no_pass(plate):
    is_above = apply(plate[2], plate[1])[:, 2] > 0.1
    report = checked(
        plate,
        {"kind": "diameter", "of": "boss", "limits": [15.9, 16.1]},
        {"kind": "parallelism", "of": "top", "datums": ["A"], "within": 0.2},
        {"kind": "roughness", "of": "top", "within": 0.2},
        {"kind": "diameter", "of": "top", "limits": [1, 2]},
        rows=is_above,
    )
    assert [each.verdict for each in report.checks] == ["passed", *["not measured"] * 3]
    assert report.checks[1].note.endswith(" A")
    assert (bool(report), report.passed, report.verdict) == (True, False, "undecided")
    shown = ShownPart.of(report)
    assert (len(shown.findings), shown.faults) == (4, [])


def test_a_step_face_is_exact_between_its_vertices(features):
    from benchmarks.inspection.solids import ball, meshed, rod

    random = np.random.default_rng(0)
    rays = random.normal(size=(2000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    sphere = Nominal.of(gs.describe(meshed(ball((0, 0, 0), 200))))
    np.testing.assert_allclose(sphere.footings(100.02 * rays).distances, 0.02, atol=1e-3)
    # The rim of a disc bulges past its facets on the flat faces too.
    disc = Nominal.of(gs.describe(meshed(rod((0, 0, 0), 200, 10))))
    angles, steps = random.uniform(0, 7, 2000), random.uniform(0, 0.3, 2000)
    around = np.c_[np.cos(angles), np.sin(angles)]
    points = np.r_[np.c_[100 * around, steps], np.c_[(100 - steps)[:, None] * around, 0 * steps]]
    np.testing.assert_allclose(disc.footings(points).distances, 0, atol=1e-3)


@pytest.mark.parametrize(("number", "sizes", "zones"), [("01", 8, 6), ("03", 8, 13), ("05", 2, 10)])
def test_every_tolerance_of_nists_parts_is_read(data, extra, number, sizes, zones):
    extra("OCP")
    model = gs.read(data / f"range/nist_step/nist_ctc_{number}_asme1_ap242.stp")
    checks = model.drawing.checks
    assert [sum(key in each for each in checks) for key in ("limits", "within")] == [sizes, zones]
    assert not any("unsupported" in each for each in checks)


def test_a_drawing_moves_with_its_model_and_changes_its_unit(clone, extra):
    extra("OCP")
    model = gs.read("data_samples/part/flange.step").to_unit("in").transformed(motion(1, 5))
    report = gs.inspect("data_samples/part/flange_5.ply", model)
    assert [each.passed for each in report.checks] == [False, *[True] * 5]
    assert (report.unit, 25.4 * report.checks[0].actual) == ("in", pytest.approx(19.961, abs=0.002))


def test_the_narrowest_zone_of_a_parabola_is_its_sag():
    x = np.linspace(-1, 1, 101)
    left = least_largest(x**2 + 3 * x, span_of(np.c_[x, 1 + 0 * x]))
    np.testing.assert_allclose(left, x**2 - 0.5, atol=1e-7)


@pytest.mark.parametrize(
    ("actual", "nominal", "passed"),
    [(10.09, 10.05, True), (10.0995, 10.05, None), (10.102, 10.05, False), (9.9995, 10, True)],
)
def test_a_result_within_its_uncertainty_of_a_limit_is_undecided(actual, nominal, passed):
    assert conforms(Reading(actual, 0.001, np.zeros(3), nominal), (10, 10.1), False, 1e-9) is passed


def test_cp_and_cpk_are_the_limits_over_the_spread():
    values = np.array([9.9, np.nan, 10.0, 10.1])
    size = capability_of(gs.Check("d", "diameter", limits=(9.1, 10.3)), values)
    assert (size.cp, size.cpk, size.drifts) == (pytest.approx(2), pytest.approx(1), False)
    zone = capability_of(gs.Check("f", "flatness", limits=(0, 0.09)), 0.01 * np.arange(2.0, 5))
    assert (zone.cp, zone.cpk, zone.trend) == (None, pytest.approx(2), pytest.approx(0.01))


@pytest.mark.parametrize("step", [0, 1e-11])
def test_parts_that_are_alike_spread_by_the_rounding_of_the_last_decimal(step):
    bore = capability_of(gs.Check("d", "diameter", limits=(9.97, 10.03)), 10 + step * np.arange(5))
    assert (bore.cp, bore.drifts) == (pytest.approx(0.06 / 6 / (0.001 / 12**0.5)), False)
