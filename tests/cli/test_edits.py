"""The small jobs of `convert`."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh

import geoscale as gs
from geoscale.io import tables
from geoscale.surface.merging import in_world
from tests.cli.test_bad_input import assert_refused
from tests.cli.test_commands import FIRST, SECOND, run
from tests.shapes import motion

BOX = trimesh.creation.box((0.01, 0.02, 0.03))


def test_a_scanned_bunny_stands_on_a_printers_bed(data, tmp_path):
    bunny = gs.read(data / "range/stanford_models/bun_zipper.ply")
    gs.write(tmp_path / "a.ply", bunny.transformed(motion(1)))
    options = "--unit", "m", "--flat-base", "--faces", 5000
    done = run("convert", tmp_path / "a.ply", tmp_path / "a.stl", *options)
    mesh = trimesh.load_mesh(tmp_path / "a.stl")
    assert (len(mesh.faces), mesh.is_volume, mesh.bounds[0, 2]) == (5000, True, 0)
    assert 140 < mesh.extents[2] < 155
    assert mesh.area_faces[(mesh.triangles[..., 2] == 0).all(axis=1)].sum() > 5000
    assert all(words in done.stdout for words in ("a guess", " mm off the bottom"))


@pytest.mark.parametrize(
    ("source", "target", "options", "extents"),
    [
        ("a.glb", "b.stl", ["--upright"], (10, 30, 20)),
        ("a.glb", "b.stl", ["--unit", "cm"], (1, 2, 3)),
        ("a.ply", "b.stl", ["--unit", "m", "--up", "x", "--upright"], (30, 20, 10)),
        ("a.ply", "b.stl", ["--unit", "m", "--to-unit", "m"], (0.01, 0.02, 0.03)),
        ("a.ply", "b.stl", [], (0.01, 0.02, 0.03)),
        ("a.ply", "b.glb", ["--unit", "km", "--up", "z"], (10, 30, 20)),
        ("a.glb", "b.obj", ["--crop", ",,0,,,5 mm"], (0.01, 0.02, 0.005)),
    ],
)
def test_units_up_and_crops(tmp_path, source, target, options, extents):
    BOX.export(tmp_path / source)
    assert run("convert", tmp_path / source, tmp_path / target, *options).exit_code == 0
    np.testing.assert_allclose(trimesh.load_mesh(tmp_path / target).extents, extents, 1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to-unit", "mm"], "states no unit"),
        (["--unit", "furlong"], "must be one of"),
        (["--spacing", "5 mm"], "unit is not known"),
        (["--crop", "1,2,3"], "two corners"),
        (["--crop", "8,8,8,9,9,9"], "no point"),
        (["--up", "north"], "up must be"),
        (["--faces", 9], "for meshes"),
    ],
)
def test_what_cannot_be_done_is_named(tmp_path, options, message):
    assert_refused(run("convert", FIRST, tmp_path / "a.ply", *options), message)
    assert not list(tmp_path.iterdir())


def test_a_transform_moves_a_scan_and_poses_place_several(tmp_path):
    first, second = gs.read(FIRST), gs.read(SECOND)
    gs.write_poses(tmp_path / "pose.txt", {"a": motion(1)})
    run("convert", FIRST, tmp_path / "a.xyz", "--transform", tmp_path / "pose.txt")
    np.testing.assert_allclose(
        gs.read(tmp_path / "a.xyz").points, first.transformed(motion(1)).points
    )
    gs.write_poses(tmp_path / "poses.json", {SECOND.name: motion(2), FIRST.name: motion(1)})
    options = "--transform", tmp_path / "poses.json", "--unit", "cm"
    run("convert", FIRST, SECOND, tmp_path / "a.e57", *options)
    placed = in_world(gs.read_all(tmp_path / "a.e57")[1])
    np.testing.assert_allclose(
        placed.points, second.transformed(motion(2)).points / 100, atol=1e-12
    )


def test_a_large_scan_is_cropped_and_converted_in_pieces(tmp_path, monkeypatch):
    points = np.random.default_rng(0).random((3000, 3)).cumsum(axis=0).round(3)
    gs.write(tmp_path / "a.las", replace(gs.Surface.from_points(points), crs="EPSG:2222"))
    for name, value in {"LARGE": 1000, "SAMPLE": 10}.items():
        monkeypatch.setattr(tables, name, value)
    monkeypatch.setattr("geoscale.io.las.CHUNK", 500)
    options = "--crop", "700,,,702,,", "--unit", "m", "--json"
    facts = json.loads(run("convert", tmp_path / "a.las", tmp_path / "b.las", *options).stdout)
    inside = points[np.abs(points[:, 0] - 701) <= 1]
    back = gs.read(tmp_path / "b.las")
    np.testing.assert_allclose(back.points, inside * 0.3048, atol=1e-5)
    assert (facts["points"], facts["unit"], back.unit) == (len(inside), "m", "m")
