from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale import units
from geoscale.surface.merging import in_world, merged
from geoscale.surface.transforms import from_parts

POINTS = np.random.default_rng(0).random((50, 3))
QUARTER_TURN = from_parts([[1, 0, 0], [0, 0, -1], [0, 1, 0]], (1, 2, 3))


@pytest.mark.parametrize(
    ("text", "millimetres"),
    [
        ("0.1 mm", 0.1),
        (" .5CM ", 5),
        ("1e-3 metres", 1),
        ("50 µm", 0.05),
        ("50 μm", 0.05),
        ("50um", 0.05),
        ("−2 Inches", -50.8),
        ('1/8"', 3.175),
        ("5 thou", 0.127),
        ("3937 US survey feet", 1.2e6),
        ("7", 7),
        (np.float32(7), 7),
    ],
)
def test_a_length_is_read_as_people_type_it(text, millimetres):
    assert units.in_unit(text, "mm") == pytest.approx(millimetres, rel=1e-12)


@pytest.mark.parametrize("text", ["", "mm", "1,5 mm", "2 parsecs", "1/0 in", "5 ms", "1 2", None])
def test_what_is_no_length_is_refused(text):
    with pytest.raises(gs.InputError, match="tolerance"):
        units.in_unit(text, "mm", "tolerance")


def test_a_named_unit_needs_the_datas():
    with pytest.raises(gs.InputError, match=r"model's unit is not known.*--unit"):
        units.in_unit("2 mm", None, "tolerance", "model")


@pytest.mark.parametrize("unit", units.METRES)
def test_a_unit_is_known_by_its_length(unit):
    assert units.unit_of_length(units.METRES[unit] * (1 + 1e-8)) == unit
    assert units.unit_of_length(units.METRES[unit] * 1.01) is None


def test_known_units_are_not_guessed_and_one_known_unit_narrows_the_guess():
    assert units.likely_factors(25.4, "mm", "mm") == [(1.0, "mm", "mm", False)]
    assert units.likely_factors(0.001)[0] == (1000.0, "m", "mm", True)
    assert units.likely_factors(0.001, source="mm")[0].target == "µm"
    assert units.likely_factors(0.001, target="m", plausible=(0.5, 2)) == []
    assert units.likely_factors(1.2)[0] == (1.0, None, None, True)


@pytest.mark.parametrize(
    ("unit", "scale", "after"),
    [("m", 1000, "mm"), ("m", 7, None), ("ft", 1.000003, "ft"), ("ft", 0.999998, "us-ft")],
)
def test_a_scale_changes_the_unit(unit, scale, after):
    scan = gs.Surface.from_points(POINTS, unit=unit)
    assert scan.transformed(np.diag([scale, scale, scale, 1])).unit == after


def test_every_method_keeps_the_unit_and_up_turns_with_the_points():
    scan = gs.read("data_samples/pebble_000.ply", unit="Metres", up="y")
    for made in (scan.thinned("5 mm"), scan.selected([0, 1]), merged([scan, scan])):
        assert (made.unit, made.up.tolist()) == ("m", [0, 1, 0])
    assert scan.transformed(QUARTER_TURN).up.tolist() == [0, 0, 1]
    assert len(scan.thinned("5 mm").points) == len(scan.thinned(0.005).points)
    assert gs.Surface.from_trimesh(scan.to_trimesh()).unit == "m"


def test_a_converted_scan_stands_at_the_same_place_in_the_world():
    scan = replace(gs.Surface.from_points(POINTS, sensor=(1, 0, 0), unit="in"), pose=QUARTER_TURN)
    converted = scan.to_unit("mm")
    assert converted.sensor.vector.tolist() == [25.4, 0, 0]
    assert np.allclose(in_world(converted).points, 25.4 * in_world(scan).points)
    assert np.allclose(*np.split(merged([scan, converted]).points, 2))


def test_a_coordinate_system_states_the_unit_and_follows_a_conversion():
    pyproj = pytest.importorskip("pyproj")
    scan = replace(gs.Surface.from_points(POINTS + np.array([1e6, 2e5, 0])), crs="EPSG:2263+6360")
    assert (scan.unit, scan.up.tolist()) == ("us-ft", [0, 0, 1])
    places = [
        pyproj.Transformer.from_crs(each.crs, "EPSG:4269").transform(*each.points[0, :2])
        for each in (scan, scan.to_unit("m"))
    ]
    assert np.allclose(*places, rtol=0, atol=1e-10)
