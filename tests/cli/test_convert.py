"""`convert`, and the fields that go through `register` and `assemble`."""

import json
import sys
from dataclasses import replace

import laspy
import numpy as np
import pytest

import geoscale as gs
from tests.cli.test_bad_input import assert_refused
from tests.cli.test_commands import FIRST, run
from tests.shapes import motion

SITE = motion(0, 5e6)


@pytest.fixture
def stations(views):
    """Two stations with classes, of which only the first has colours and a true pose."""
    first, second = (
        replace(
            view, values={"classification": view.indices % 7}, crs="EPSG:32632", stations=(name,)
        )
        for view, name in zip(views, ("North", "South"), strict=True)
    )
    colors = np.full(first.points.shape, 200, np.uint8)
    return [replace(first, pose=SITE @ first.pose, colors=colors), replace(second, pose=None)]


def true_points(views):
    return np.vstack([view.transformed(SITE @ view.pose).points for view in views])


def test_a_site_is_assembled_into_its_map_coordinates(stations, views, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    gs.write(tmp_path / "site.e57", stations)
    assert run("assemble", tmp_path / "site.e57", "-o", tmp_path).exit_code == 0
    scans = gs.read_all(tmp_path / "group_1_points.e57")
    assert [scan.stations for scan in scans] == [("North",), ("South",)]
    assert np.array_equal(scans[1].points, stations[1].points)
    for name in ("group_1_points.e57", "group_1_points.ply"):
        assert run("convert", tmp_path / name, tmp_path / "site.laz", "--overwrite").exit_code == 0
        file, counts = laspy.read(tmp_path / "site.laz"), [len(view.points) for view in views]
        np.testing.assert_allclose(file.xyz, true_points(views), rtol=0, atol=2e-4)
        assert np.array_equal(file.classification, np.hstack([view.indices % 7 for view in views]))
        assert np.array_equal(file.point_source_id, np.repeat([1, 2], counts))
        assert np.array_equal(file.red >> 8, np.repeat([200, 128], counts))
        assert file.header.parse_crs().to_epsg() == 32632


def test_any_scans_are_assembled_into_the_stations_of_an_e57(views, tmp_path):
    for name, view in zip("ab", views, strict=True):
        gs.write(tmp_path / f"{name}.ply", replace(view, pose=None))
    run("assemble", tmp_path / "a.ply", tmp_path / "b.ply", "-o", tmp_path, "--format", "E57")
    first, second = gs.read_all(tmp_path / "group_1_points.e57")
    assert (first.stations, second.stations) == (("a.ply",), ("b.ply",))
    assert np.array_equal(second.grid, views[1].grid)
    np.testing.assert_allclose(second.pose, np.linalg.inv(views[0].pose) @ views[1].pose, atol=2e-3)


@pytest.mark.parametrize("suffix", ["e57", "laz", "pcd"])
def test_register_gives_the_source_back_in_its_format(stations, views, tmp_path, suffix):
    gs.write(tmp_path / "target.e57", stations[0])
    gs.write(tmp_path / f"source.{suffix}", replace(stations[1], crs=None))
    run("register", tmp_path / f"source.{suffix}", tmp_path / "target.e57", "-o", tmp_path)
    for name in ("aligned.ply", f"aligned.{suffix}"):
        scan = gs.read(tmp_path / name)
        points = scan.points if scan.pose is None else scan.transformed(scan.pose).points
        np.testing.assert_allclose(points, true_points(views[1:]), rtol=0, atol=2e-4)
        assert np.array_equal(scan.values["classification"], views[1].indices % 7)
        assert (scan.stations, "32632" in scan.crs) == (("South",), True)


def test_a_scan_that_is_moved_out_of_its_system_loses_it(views, tmp_path):
    gs.write(tmp_path / "a.ply", replace(views[0].transformed(SITE), pose=None, crs="EPSG:32632"))
    gs.write(tmp_path / "b.ply", views[1])
    run("register", tmp_path / "a.ply", tmp_path / "b.ply", "-o", tmp_path)
    assert gs.read(tmp_path / "aligned.ply").crs is None


def test_the_units_that_the_files_state_are_converted(views):
    feet = replace(
        views[0].transformed(np.diag([1 / 0.3048] * 3 + [1])), crs="EPSG:2222", pose=None
    )
    metres = replace(views[1], crs="EPSG:32632")
    result = gs.register(feet, metres)
    assert (result.scale, result.unit) == (0.3048, "m")
    assert f"rmse {result.rmse:.3g} m," in repr(result)
    assert gs.verify(feet, metres, result.transform).unit == "m"
    assert gs.refine(metres, feet, np.linalg.inv(result.transform)).unit == "ft"
    assert "0.3048" in gs.register(feet, metres, factor=1).reason


def test_a_unit_that_is_stated_wrongly_is_named(views):
    millimetres = replace(views[0].transformed(np.diag([1000] * 3 + [1])), unit="m", pose=None)
    reason = gs.register(millimetres, views[1].to_unit("m")).reason
    assert "other units than m and m, with factor=0.001" in reason


def test_convert_thins_and_says_what_a_format_cannot_keep(stations, tmp_path):
    gs.write(tmp_path / "a.ply", stations[1])
    done = run("convert", tmp_path / "a.ply", "-o", tmp_path / "a.csv", "--spacing", 0.01, "--json")
    assert json.loads(done.stdout)["not_kept"] == [
        "the coordinate system",
        "station names",
        "the unit",
    ]
    assert np.array_equal(gs.read(tmp_path / "a.csv").points, stations[1].thinned(0.01).points)


def test_poses_become_trajectories(views, tmp_path):
    gs.write(tmp_path / "site.e57", views)
    run("convert", tmp_path / "site.e57", tmp_path / "poses.json")
    run("convert", tmp_path / "poses.json", tmp_path / "poses.kitti")
    expected = [view.pose[:3].ravel() for view in views]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "poses.kitti"), expected, atol=1e-12)


def test_convert_overwrites_nothing_unasked_and_never_an_input(tmp_path):
    path = tmp_path / "a.ply"
    path.write_bytes(FIRST.read_bytes())
    assert_refused(run("convert", FIRST, path), "--overwrite")
    assert_refused(run("convert", path, path, "--overwrite"), "is an input")
    assert_refused(run("convert", path), "name the file to write")
    assert_refused(run("convert", path, tmp_path / "a.stl"), "STL is for meshes")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [FIRST.read_bytes()]
