"""What a file states of its unit, its up, its colours and its fields is obeyed and kept."""

from dataclasses import replace

import laspy
import numpy as np
import pye57
import pyproj
import pytest
import trimesh

import geoscale as gs
from tests.io.test_depth import CAMERA
from tests.io.test_image_tags import exr
from tests.io.test_las import POINTS, las_file

BOX = gs.Surface.from_trimesh(trimesh.creation.box((10, 20, 30)))
RANDOM = np.random.default_rng(0)
SPOTS, COLORS = RANDOM.random((50, 3)) * 9, RANDOM.integers(0, 256, (50, 3))


@pytest.mark.parametrize("suffix", ["ply", "pcd", "las", "xyz", "obj", "off", "stl"])
@pytest.mark.parametrize("unit", ["µm", "in", "us-ft", None])
def test_a_format_without_a_unit_keeps_the_scans(tmp_path, suffix, unit):
    scan = replace(BOX, unit=unit, faces=BOX.faces if suffix in ("obj", "off", "stl") else None)
    gs.write(tmp_path / f"a.{suffix}", scan)
    back = gs.read(tmp_path / f"a.{suffix}")
    assert (back.unit, np.ptp(back.points, axis=0).tolist()) == (unit, [10, 20, 30])
    if scan.faces is not None:
        assert trimesh.load_mesh(tmp_path / f"a.{suffix}").volume == pytest.approx(6000)


@pytest.mark.parametrize(
    ("comment", "unit"),
    [
        ("# This file uses centimeters as units for non-parametric coordinates.", "cm"),
        ("# File units = meters", "m"),
        ("# Units: inches", "in"),
        ("# units in mm", "mm"),
        ("# units in pixels", None),
        ("# time units=m", None),
        ("# Unit in the last place", None),
    ],
)
def test_a_comment_states_a_unit(tmp_path, comment, unit):
    (tmp_path / "a.obj").write_text(f"{comment}\nv 1 2 3\n")
    assert gs.read(tmp_path / "a.obj").unit == unit


def test_a_texts_axes_state_their_units(tmp_path):
    (tmp_path / "a.csv").write_text("X [m],Y (metres),z_mm\n1,2,3000\n4,5,6000\n")
    scan = gs.read(tmp_path / "a.csv")
    assert (scan.points.tolist(), scan.unit) == ([[1, 2, 3], [4, 5, 6]], "m")
    assert gs.read(tmp_path / "a.csv", unit="cm").points[0].tolist() == [100, 200, 300]


def test_feet_go_into_e57_as_metres_at_the_same_place_on_earth(tmp_path):
    scan = replace(gs.Surface.from_points(SPOTS + np.array([1e6, 2e5, 0])), crs="EPSG:2263")
    gs.write(tmp_path / "a.e57", scan)
    with pye57.E57(str(tmp_path / "a.e57")) as file:
        stored = file.read_scan_raw(0, ignore_unsupported_fields=True)["cartesianX"]
    np.testing.assert_allclose(stored, scan.points[:, 0] * 1200 / 3937, rtol=1e-6)
    gs.write(tmp_path / "b.las", tmp_path / "a.e57")
    places = [
        pyproj.Transformer.from_crs(each.crs, "EPSG:4269").transform(*each.points[0, :2])
        for each in (scan, gs.read(tmp_path / "b.las"))
    ]
    np.testing.assert_allclose(*places, rtol=0, atol=1e-9)


def test_anothers_e57_and_glb_are_in_metres_and_glb_has_y_up(tmp_path):
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(
            dict(zip(["cartesianX", "cartesianY", "cartesianZ"], SPOTS.T, strict=True))
        )
    assert gs.read(tmp_path / "a.e57").unit == "m"
    BOX.to_trimesh().export(tmp_path / "a.glb")
    mesh = gs.read(tmp_path / "a.glb")
    assert (mesh.unit, mesh.up.tolist()) == ("m", [0, 1, 0])
    BOX.to_unit("mm").to_trimesh().export(tmp_path / "a.glb")
    assert gs.read(tmp_path / "a.glb").unit == "mm"


def test_glb_is_in_metres_upright_and_exact_far_from_the_origin(tmp_path):
    mesh = replace(BOX, points=BOX.points / 3 + (5e8, 5e9, 1e5), unit="mm", up="z")
    gs.write(tmp_path / "a.glb", mesh)
    shown, back = trimesh.load_mesh(tmp_path / "a.glb"), gs.read(tmp_path / "a.glb")
    np.testing.assert_allclose(shown.extents, np.array([10, 30, 20]) / 3000, atol=1e-8)
    np.testing.assert_allclose(shown.centroid, (5e5, 100, -5e6), rtol=0, atol=1e-6)
    np.testing.assert_allclose(back.points, mesh.points / 1000, rtol=0, atol=1e-8)
    assert (back.unit, back.up.round(9).tolist()) == ("m", [0, 0, 1])


@pytest.mark.parametrize(
    ("header", "columns", "colors"),
    [
        ("//X Y Z Rf Gf Bf Af", [COLORS / 255, np.ones(50)], COLORS),
        ("//X Y Z R G B", [COLORS * 257], COLORS * 257),
        ("", [COLORS / 255], COLORS),
        ("", [COLORS * 256], COLORS * 256),
        ("", [COLORS / 255, np.ones(50)], COLORS),
        ("", [RANDOM.random(50), COLORS / 255], COLORS),
        ("", [RANDOM.integers(0, 65536, 50), COLORS * 257], COLORS * 257),
        ("", [COLORS / 255, np.tile([0, 0.6, 0.8], (50, 1))], COLORS),
        ("", [RANDOM.random((50, 6))], None),
    ],
)
def test_colours_in_text_of_any_depth(tmp_path, header, columns, colors):
    np.savetxt(
        tmp_path / "a.asc", np.column_stack([SPOTS, *columns]), "%.6f", header=header, comments=""
    )
    np.testing.assert_array_equal(gs.read(tmp_path / "a.asc").colors, colors)


@pytest.mark.parametrize(
    "names",
    [["R", "G", "B"], ["R", "G", "B", "range"], ["View.Mist.Z"], ["A"], ["View.AO.V", "View.Id.V"]],
)
def test_an_exr_without_a_depth_lists_its_channels(tmp_path, names):
    channels = {name: RANDOM.random((30, 40), np.float32) for name in names}
    with pytest.raises(gs.InputError, match="has the channels") as error:
        gs.read(exr(tmp_path, channels), camera=CAMERA)
    assert all(name in str(error.value) for name in names)


def copied(scan, tmp_path):
    """As laspy reads it, after it went through PLY and into LAZ."""
    gs.write(tmp_path / "copy.ply", scan)
    gs.write(tmp_path / "copy.laz", tmp_path / "copy.ply")
    return laspy.read(tmp_path / "copy.laz")


@pytest.mark.parametrize(("kind", "start"), [(0, 604_790), (1, 5), (0, 5), (1, 3e8)])
def test_the_kind_of_gps_time_is_kept(tmp_path, kind, start):
    file = laspy.read(las_file(tmp_path / "a.las", gps_time=start + np.arange(300) / 10))
    file.header.global_encoding.gps_time_type = kind
    file.write(tmp_path / "a.las")
    scan = gs.read(tmp_path / "a.las")
    assert copied([scan, scan.thinned(20)], tmp_path).header.global_encoding.gps_time_type == kind


@pytest.mark.parametrize(
    ("dtype", "mark", "scaling"),
    [
        ("f4", -9999, {}),
        ("u2", 65535, {}),
        ("u8", 2**64 - 1, {}),
        ("3i2", -1, {}),
        ("i4", -7, {"scales": [0.01], "offsets": [5]}),
    ],
)
def test_a_mark_for_no_data_is_nan_and_is_written_again(tmp_path, dtype, mark, scaling):
    file = laspy.read(las_file(tmp_path / "a.las"))
    marks = np.full(3 if dtype[0] == "3" else 1, mark, dtype.lstrip("3"))
    file.add_extra_dim(laspy.ExtraBytesParams("Echo width", dtype, no_data=marks, **scaling))
    raw = file.points.array["Echo width"]
    raw.T[:] = np.arange(300)
    raw[::7] = mark
    file.write(tmp_path / "a.las")
    scan = gs.read(tmp_path / "a.las")
    assert dtype == "u8" or np.array_equal(np.isnan(scan.values["Echo width"]), raw == mark)
    copy = copied(scan, tmp_path)
    (entry,) = copy.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    np.testing.assert_array_equal(copy.points.array[entry.format_name()], raw, strict=True)
    assert entry.no_data.tolist() == marks.tolist()
    np.testing.assert_array_equal(
        gs.read(tmp_path / "copy.laz").values["Echo width"], scan.values["Echo width"], strict=True
    )
    changed = scan.values["Echo width"] + 0.0005
    gs.write(tmp_path / "b.las", replace(scan, values={"Echo width": changed}))
    np.testing.assert_array_equal(gs.read(tmp_path / "b.las").values["Echo width"], changed)


def test_returns_count_from_one(tmp_path):
    twos = np.full(300, 2)
    lidar = gs.read(las_file(tmp_path / "a.las", return_number=twos, number_of_returns=twos))
    station = gs.Surface.from_points(POINTS, values={"returnIndex": twos, "returnCount": twos + 1})
    file = copied([lidar, gs.Surface.from_points(POINTS), station], tmp_path)
    for counts in (file.return_number, file.number_of_returns):
        assert np.array(counts).tolist() == np.repeat([2, 1, 3], 300).tolist()
