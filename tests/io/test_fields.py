"""What came in goes out, and other programs open it."""

from dataclasses import replace

import laspy
import numpy as np
import pye57
import pyproj
import pytest
import trimesh

import geoscale as gs
from tests.io.checks import measured
from tests.shapes import motion

WKT = pyproj.CRS("EPSG:2263+6360").to_wkt()
BINARY = ["ply", "pcd", "las", "laz", "e57"]


def fields(count):
    steps = np.arange(count)
    return {
        "Label": (steps % 5).astype(np.uint8),
        "gps_time": 3e8 + steps / 7,
        "nanoseconds": 1_700_000_000_000_000_001 + steps,
        "below": -(2**60) - steps,
        "wanted": steps % 2 == 0,
        "histogram": np.arange(count * 6, dtype=np.float32).reshape(count, 2, 3),
        "höhe über end_header": steps / 3,
        "r": steps * 0.5,
        "code": np.array(["=1+1", 'oak, "old" #2', "", "'-x"])[steps % 4],
    }


@pytest.fixture
def scan(grid):
    colors = np.random.default_rng(0).integers(300, 65535, grid.shape, np.uint16)
    normals = np.broadcast_to((0.0, 0, -1), grid.shape)
    scan = gs.Surface.from_grid(grid, normals, (1, 2, -3), colors=colors, intensities=grid[..., 0])
    return replace(scan, values=fields(31), crs=WKT, stations=("Süd ]]> <1>\n\x01",))


@pytest.mark.parametrize("suffix", BINARY)
def test_every_field_comes_back_in_its_type(scan, tmp_path, suffix):
    gs.write(tmp_path / f"a.{suffix}", scan)
    back = gs.read(tmp_path / f"a.{suffix}")
    scan = scan.to_unit("m") if suffix == "e57" else scan
    for name, array in scan.values.items():
        np.testing.assert_array_equal(back.values[name], array, err_msg=name)
        assert back.values[name].dtype == array.dtype, name
    for name in ("points", "given_normals", "colors", "intensities"):
        np.testing.assert_allclose(getattr(back, name), getattr(scan, name), atol=1e-12)
    assert (back.crs, back.stations, repr(back.sensor)) == (
        scan.crs,
        scan.stations,
        repr(scan.sensor),
    )
    assert suffix in ("las", "laz") or np.array_equal(back.grid, scan.grid)


@pytest.mark.parametrize("suffix", ["csv", "xyz", "tsv"])
def test_text_keeps_the_fields_and_holds_no_formula(scan, tmp_path, suffix, caplog):
    gs.write(tmp_path / f"a.{suffix}", scan)
    back = gs.read(tmp_path / f"a.{suffix}")
    for name in ("Label", "gps_time", "nanoseconds", "below", "wanted", "code"):
        assert back.values[name].tolist() == scan.values[name].tolist(), name
    assert back.values["histogram_4"].tolist() == scan.values["histogram"][:, 1, 1].tolist()
    assert np.array_equal(back.colors, scan.colors)
    assert '"=1' not in (tmp_path / f"a.{suffix}").read_text()
    assert "no place for 'the coordinate system" in caplog.text


def test_single_precision_does_not_blur_a_time(scan, tmp_path):
    gs.write(tmp_path / "a.ply", scan, values={"distance": np.arange(31) / 3}, single=True)
    values = gs.read(tmp_path / "a.ply").values
    assert (values["distance"].dtype, values["gps_time"].dtype) == (np.float32, np.float64)


@pytest.mark.parametrize("suffix", ["ply", "pcd", "xyz"])
def test_open3d_opens_deep_colours_and_long_notes(scan, tmp_path, open3d, suffix):
    gs.write(tmp_path / f"a.{suffix}", scan)
    cloud = open3d.io.read_point_cloud(tmp_path / f"a.{suffix}", remove_nan_points=True)
    np.testing.assert_array_equal(cloud.points, scan.points)
    if suffix != "xyz":
        np.testing.assert_allclose(cloud.colors, scan.colors / 65535, atol=1 / 255)


def test_trimesh_opens_a_grid_with_holes(scan, tmp_path):
    gs.write(tmp_path / "a.ply", scan)
    cloud = trimesh.load(tmp_path / "a.ply", process=False)
    np.testing.assert_array_equal(cloud.vertices, scan.points)
    np.testing.assert_array_equal(cloud.colors[:, :3], scan.colors >> 8)


@pytest.mark.parametrize("suffix", ["ply", "obj", "off", "glb"])
def test_open3d_opens_a_coloured_mesh(tmp_path, open3d, suffix):
    mesh = gs.Surface.from_mesh(np.eye(3), [[0, 1, 2]], colors=np.eye(3, dtype=np.uint16) * 65535)
    gs.write(tmp_path / f"a.{suffix}", mesh)
    other = open3d.io.read_triangle_mesh(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(other.vertices, np.eye(3))
    np.testing.assert_allclose(other.vertex_colors, np.eye(3))
    assert gs.read(tmp_path / f"a.{suffix}").colors.argmax(axis=1).tolist() == [0, 1, 2]


@pytest.fixture
def stations(grid):
    """One scan with colours and a label, and one with intensities, at twice the size."""
    first = gs.Surface.from_grid(
        grid, colors=np.full(grid.shape, 200), values={"label": np.full((5, 7), 4)}
    )
    second = gs.Surface.from_points(measured(grid)[:9], intensities=np.arange(9))
    return [
        replace(first, pose=motion(0, 5e6), stations=("North",), crs="EPSG:32632"),
        replace(second, pose=motion(0, 5e6) @ np.diag([2.0, 2, 2, 1]), name="private/b.ply"),
    ]


def in_world(scans):
    return np.vstack([scan.transformed(scan.pose).points for scan in scans])


def test_pye57_finds_the_stations_in_their_places(stations, tmp_path):
    gs.write(tmp_path / "a.e57", stations)
    with pye57.E57(str(tmp_path / "a.e57")) as file:
        scans = [file.read_scan(0, colors=True, row_column=True), file.read_scan(1, intensity=True)]
        names = [file.get_header(index)["name"].value() for index in range(2)]
        assert (names, file.root["coordinateMetadata"].value()) == (
            ["North", "b.ply"],
            "EPSG:32632",
        )
    points = np.hstack([[scan[f"cartesian{axis}"] for axis in "XYZ"] for scan in scans]).T
    np.testing.assert_allclose(points, in_world(stations), rtol=0, atol=1e-7)
    assert (scans[0]["colorGreen"] == 200).all()
    assert (7 * scans[0]["rowIndex"] + scans[0]["columnIndex"] == stations[0].indices).all()
    assert scans[1]["intensity"].tolist() == list(range(9))


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_laspy_finds_the_station_of_each_point(stations, tmp_path, suffix):
    gs.write(tmp_path / f"a.{suffix}", stations)
    file = laspy.read(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(file.xyz, in_world(stations), rtol=0, atol=1e-5)
    assert file.header.are_points_compressed == (suffix == "laz")
    assert file.header.parse_crs().to_epsg() == 32632
    assert list(file.point_source_id) == [1] * 31 + [2] * 9
    assert list(file.red) == [200 * 257] * 31 + [128 * 257] * 9
    assert list(file.intensity[31:]) == list(range(9))
    assert list(file.label) == [4] * 31 + [0] * 9


@pytest.mark.parametrize(("own", "written"), [((7, 9), [7, 9]), ((7, 7), [1, 2])])
def test_the_scans_own_source_ids_are_never_lost(tmp_path, own, written):
    scans = [gs.Surface.from_points([[n, 1, 2]], values={"point_source_id": [n]}) for n in own]
    gs.write(tmp_path / "a.las", scans)
    values = gs.read(tmp_path / "a.las").values
    assert values["point_source_id"].tolist() == written
    assert tuple(values.get("original_point_source_id", written)) == own


@pytest.mark.parametrize("suffix", BINARY)
def test_a_merged_cloud_keeps_its_stations_through_another_merge(stations, tmp_path, suffix):
    gs.write(tmp_path / "a.ply", stations)
    gs.write(tmp_path / f"b.{suffix}", tmp_path / "a.ply")
    gs.write(tmp_path / "c.ply", [tmp_path / f"b.{suffix}", np.eye(3)])
    cloud = gs.read(tmp_path / "c.ply")
    assert cloud.stations == ("North", "b.ply", "scan 3")
    assert np.bincount(cloud.values["station"]).tolist() == [0, 31, 9, 3]
    assert np.isnan(cloud.intensities).sum() == 34


@pytest.mark.parametrize("suffix", ["ply", "e57"])
def test_scans_in_different_systems_are_not_merged(stations, tmp_path, suffix):
    with pytest.raises(gs.InputError, match="different coordinate systems"):
        gs.write(tmp_path / f"a.{suffix}", [stations[0], replace(stations[1], crs=WKT)])
    assert not list(tmp_path.iterdir())


def test_two_spellings_of_one_system_are_merged(stations, tmp_path):
    spelled_out = replace(stations[1], crs=pyproj.CRS(32632).to_wkt("WKT1_GDAL"))
    gs.write(tmp_path / "a.ply", [stations[0], spelled_out])
    assert gs.read(tmp_path / "a.ply").crs == "EPSG:32632"
