"""Properties of the parsers, and of a round trip through each format, on seeded random input."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import geoscale as gs
from geoscale import units
from geoscale.io.intrinsics import read_intrinsics
from geoscale.io.matrices import read_matrix
from geoscale.io.numbers import parse_lines
from tests.shapes import motion


def seeded(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


NUMBERS = st.floats(-1e6, 1e6)
NEWLINES = st.sampled_from(["\n", "\r\n", "\r"])
DTYPES = st.sampled_from(["?", "u1", "i2", "u4", "i8", "u8", "f4", "f8", "U3"])
POINTS = st.integers(0, 2**16).map(lambda seed: np.random.default_rng(seed).normal(size=(5, 3)))
FACES = [[0, 1, 2], [2, 3, 4]]


@st.composite
def scans(draw):
    """Far or near, large or small, with fields of any name, type and shape."""
    size = 10.0 ** draw(st.integers(-4, 4))
    points = (draw(POINTS) + draw(st.sampled_from([0, 1e5]))) * size
    field = arrays(DTYPES, st.sampled_from([(5,), (5, 2), (5, 2, 2)]))
    names = st.text(max_size=40) | st.sampled_from(["x", "Red", "rf", "gps_time", "station", "a"])
    scan = gs.Surface.from_points(
        points,
        colors=draw(st.none() | arrays(st.sampled_from(["u1", "u2"]), (5, 3))),
        values=draw(st.dictionaries(names, field, max_size=3)),
        unit=draw(st.sampled_from([None, *units.METRES])),
    )
    return replace(scan, up=draw(st.sampled_from([None, "-y", (1, 2, 3)])))


@seeded(100)
@given(
    st.lists(st.lists(st.floats(allow_nan=False), min_size=1, max_size=4), max_size=4),
    st.sampled_from(["{!r}", "{:.6f}", "{:+.3e}", "{:.15g}", "{:.0f}."]),
    NEWLINES,
    st.sampled_from(["", " ", "\t\n"]),
)
def test_numbers_are_parsed_as_python_parses_them(rows, form, newline, end):
    words = [[form.format(x) if np.isfinite(x) else str(x) for x in row] for row in rows]
    numbers, starts = parse_lines((newline.join(map(" ".join, words)) + end).encode())
    assert numbers.tolist() == [float(word) for row in words for word in row]
    assert np.diff(starts).tolist() == list(map(len, rows))


@seeded(100)
@given(NUMBERS, st.sampled_from(list(units.METRES)), st.sampled_from(list(units.METRES)))
def test_a_printed_length_is_read_back(value, unit, other):
    there = units.in_unit(units.length_text(value, unit, digits=17), other)
    assert units.in_unit(f"{there}{other}", unit) == pytest.approx(value, rel=1e-13, abs=1e-290)


@pytest.mark.parametrize("suffix", ["ply", "pcd", "e57", "las"])
@seeded(25)
@given(scan=scans())
@example(scan=gs.Surface.from_points(np.eye(3), values={"a": np.float32([1, np.inf, -np.inf])}))
def test_a_binary_format_keeps_every_field(tmp_path, suffix, scan):
    gs.write(tmp_path / f"a.{suffix}", scan)
    back = gs.read(tmp_path / f"a.{suffix}", unit=scan.unit)
    assert np.abs(back.points - scan.points).max() <= 1e-6 * np.ptp(scan.points, axis=0).max()
    np.testing.assert_allclose(*(np.zeros(3) if s.up is None else s.up for s in (back, scan)))
    if scan.colors is not None and scan.colors.any():
        shares = [each.colors / np.iinfo(each.colors.dtype).max for each in (back, scan)]
        np.testing.assert_allclose(*shares)
    for name, array in scan.values.items():
        # LAS has a dimension of this name, with a type of its own.
        is_standard = suffix == "las" and name == "gps_time"
        if not is_standard:
            np.testing.assert_array_equal(back.values[name], array, strict=array.dtype.kind != "U")


@pytest.mark.parametrize("suffix", ["xyz", "csv", "tsv"])
@seeded(25)
@given(scan=scans())
@example(scan=gs.Surface.from_points(np.eye(3), colors=np.eye(3, dtype=np.uint8)))
def test_text_keeps_points_and_colours_whatever_lies_beside_them(tmp_path, suffix, scan):
    gs.write(tmp_path / f"a.{suffix}", scan)
    back = gs.read(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(back.points, scan.points)
    np.testing.assert_array_equal(back.colors, scan.colors)


@pytest.mark.parametrize("suffix", ["ply", "obj", "off", "glb"])
@seeded(10)
@given(scan=scans())
def test_a_mesh_format_keeps_the_triangles_and_their_size(tmp_path, suffix, scan):
    gs.write(tmp_path / f"a.{suffix}", replace(scan, faces=np.array(FACES), values={}))
    back = gs.read(tmp_path / f"a.{suffix}", unit=scan.unit)
    error = np.abs(back.points[back.faces] - scan.points[FACES]).max()
    assert error <= 1e-6 * np.ptp(scan.points, axis=0).max()


@pytest.mark.parametrize("suffix", ["json", "aln", "conf", "tum", "kitti", "log"])
@seeded(10)
@given(seeds=st.lists(st.integers(0, 999), min_size=1, max_size=4), reach=st.floats(0, 1e7))
def test_poses_come_back(tmp_path, suffix, seeds, reach):
    poses = {f"{number}.ply": motion(seed, reach) for number, seed in enumerate(seeds)}
    gs.write_poses(tmp_path / f"a.{suffix}", poses)
    back = gs.read_poses(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose([*back.values()], [*poses.values()], atol=1e-12)


@seeded(60)
@given(
    POINTS,
    st.sampled_from([(" ", "."), ("\t", ","), (";", ","), (";", "."), (",", "."), (" | ", ".")]),
    st.sampled_from(["", "\ufeff", "Site 4, north wall\n\n", "# made 2024-01-02\n"]),
    st.booleans(),
    NEWLINES,
)
def test_a_table_is_the_same_however_it_is_saved(tmp_path, points, marks, start, titled, newline):
    separator, point = marks
    rows = [separator.join(repr(x).replace(".", point) for x in row) for row in points.tolist()]
    for name, lines in (("a.txt", [separator.join("XYZ")] * titled + rows), ("b.txt", rows[:3])):
        (tmp_path / name).write_bytes((start + "\n".join(lines)).replace("\n", newline).encode())
    np.testing.assert_array_equal(gs.read(tmp_path / "a.txt").points, points)
    np.testing.assert_array_equal(read_matrix(tmp_path / "b.txt", [(3, 3)]), points[:3])


TRIANGLE = "0 0 1\n1 0 1\n0 1 1\n"
IDENTITY = "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"
SAMPLES = {
    "text.ply": "ply\nformat ascii 1.0\nelement vertex 3\n"
    + "".join(f"property float {axis}\n" for axis in "xyz")
    + f"element face 1\nproperty list uchar int vertex_indices\nend_header\n{TRIANGLE}3 0 1 2\n",
    "text.pcd": f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 3\nHEIGHT 1\nDATA ascii\n{TRIANGLE}",
    "a.ptx": f"2\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n{IDENTITY}{TRIANGLE}1 1 1\n",
    "a.obj": "v 0 0 1 1 0 0\nv 1 0 1\nv 0 1 1\nv 1 1 1\nvn 0 0 1\nf 1//1 2//1 4//1 -2//1\n",
    "a.off": f"OFF\n3 1 0\n{TRIANGLE}3 0 1 2\n",
    "a.pts": "2\n0.5 1 2 -9 10 20 30\n1.5 1 2 -9 10 20 300\n",
    "a.csv": "x (m);y;z;label\n1,5;2;3;oak\n4;5;6;ash\n",
    "a.tum": "# t x y z qw qx qy qz\n0 1 2 3 1 0 0 0\n1 1 2 3 1 0 0 0\n",
    "a.log": f"0 0 1\n{IDENTITY}",
    "a.aln": f"1\na.ply\n#\n{IDENTITY}0\n",
    "a.conf": "bmesh a.ply 1 2 3 0 0 0 1\n",
}
RELEASED = Path(__file__).with_name("release_0_2")
WORDS = [
    b"",
    b" ",
    b"\n",
    b"-",
    b"0",
    b"-1",
    b"9" * 20,
    b"1e999",
    b"nan",
    b"\xff",
    b'"',
    b",",
    b"#",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.integers(0, 3), st.sampled_from(WORDS)),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", [*SAMPLES, "scan.ply", "scan.pcd", "mesh.ply", "poses.json"])
@seeded(80)
@given(edits=EDITS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name, edits):
    data = SAMPLES[name].encode() if name in SAMPLES else (RELEASED / name).read_bytes()
    for place, length, word in edits:
        at = place % len(data)
        data = data[:at] + word + data[at + length :]
    (tmp_path / name).write_bytes(data)
    is_poses = name.endswith(("tum", "log", "aln", "conf", "json"))
    try:
        found = gs.read_poses(tmp_path / name) if is_poses else gs.read_all(tmp_path / name)
    except gs.InputError as error:
        found = None
        message = str(error)
    if found is None:
        assert name in message
    else:
        arrays = found.values() if is_poses else [scan.points for scan in found]
        assert all(np.isfinite(array).all() for array in arrays)


KEYS = st.sampled_from(
    ["K", "D", "k1", "dist", "depth", "model", "w", "h", "roi", "resolution", "data", "scale"]
)
TREES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "mm", "1"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=6,
)


@seeded(200)
@given(st.dictionaries(KEYS, TREES, max_size=3))
def test_any_camera_json_is_a_camera_or_is_refused(tmp_path, keys):
    (tmp_path / "k.json").write_text(json.dumps({"fx": 9, "fy": 9, "cx": 20, "cy": 15} | keys))
    with suppress(gs.InputError):
        camera = read_intrinsics(tmp_path / "k.json", Path("1.png"), (30, 40))
        assert np.isfinite(camera.matrix).all()
        assert camera.distortion is None or np.isfinite(camera.distortion).all()
