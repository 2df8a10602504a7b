"""A scan that is read and written in pieces ends as it would have whole."""

import json
import tracemalloc
from dataclasses import replace

import laspy
import numpy as np
import pytest

import geoscale as gs
from geoscale.io import e57, e57_writing, las, ply, tables
from geoscale.surface.transforms import apply, inverted
from tests.cli.test_commands import run
from tests.io.test_fields import WKT, fields
from tests.shapes import motion

FORMATS = ["ply", "las", "laz", "e57"]
COUNT = 1000


def shrink(monkeypatch, chunk, sample):
    for module in (e57, e57_writing, las, ply):
        monkeypatch.setattr(module, "CHUNK", chunk)
    monkeypatch.setattr(tables, "LARGE", sample)
    monkeypatch.setattr(tables, "SAMPLE", sample)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    shrink(monkeypatch, 300, 200)


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours.points, theirs.points, rtol=0, atol=1e-8)
    assert list(ours.values) == list(theirs.values)
    names = "given_normals", "colors", "intensities", "grid", "pose"
    pairs = [(getattr(ours, name), getattr(theirs, name)) for name in names]
    for one, other in [*pairs, *zip(ours.values.values(), theirs.values.values(), strict=True)]:
        np.testing.assert_array_equal(one, other, strict=True)
    assert (ours.crs, ours.stations) == (theirs.crs, theirs.stations)
    assert repr(ours.sensor) == repr(theirs.sensor)


def uneven_scan():
    """Its last points alone have a fraction, a gap, a long number and a further label."""
    random, last = np.random.default_rng(0), np.arange(COUNT) == COUNT - 7
    values = fields(COUNT) | {
        "classification": np.where(last, 2.5, 2.0),
        "serial": np.where(last, 2**40, 1),
        "tree": np.where(last, "ash", "oak"),
    }
    scan = gs.Surface.from_points(
        random.uniform(1, 50, (COUNT, 3)).round(2) + 0.001 * last[:, None],
        np.eye(3)[random.integers(3, size=COUNT)],
        (1, 2, 3),
        colors=random.integers(0, 65535, (COUNT, 3), np.uint16),
        intensities=np.where(last, np.nan, random.integers(100, size=COUNT)),
        values=values,
    )
    return replace(scan, crs=WKT, stations=("Süd",))


@pytest.mark.parametrize("second", FORMATS)
@pytest.mark.parametrize("first", FORMATS)
def test_pieces_are_written_as_the_whole_is(tmp_path, first, second):
    gs.write(source := tmp_path / f"a.{first}", uneven_scan())
    pieces = gs.read_pieces(source)
    assert (pieces.is_whole, pieces.count, len(list(pieces))) == (False, COUNT, 4)
    for pose in (np.eye(4), motion(0, 5e6)):
        gs.write(tmp_path / f"pieces.{second}", pieces.transformed(pose))
        gs.write(tmp_path / f"whole.{second}", gs.read(source).transformed(pose))
        assert_same(*(gs.read(tmp_path / f"{name}.{second}") for name in ("pieces", "whole")))


def test_what_one_point_shows_of_a_las_file_holds_for_every_piece(tmp_path):
    file = laspy.create(point_format=3)
    points = np.random.default_rng(0).uniform(5, 50, (COUNT, 3))
    points[[10, 700]] = 0  # beams with no return
    file.x, file.y, file.z = points.T
    file.red = np.where(np.arange(COUNT) == 950, 60000, 200)
    file.intensity = np.arange(COUNT) == 20
    file.withheld = (np.arange(COUNT) >= 300) & (np.arange(COUNT) < 600)
    file.write(tmp_path / "a.las")
    whole, pieces = gs.read(tmp_path / "a.las"), gs.read_pieces(tmp_path / "a.las")
    assert pieces.count == len(whole.points) == COUNT - 302
    assert 100 < len(pieces.sample.points) < 180
    for piece in [pieces.sample, *pieces]:
        assert_same(piece, whole.selected(np.isin(whole.indices, piece.indices)))


@pytest.mark.parametrize("second", ["ply", "e57"])
@pytest.mark.parametrize("first", ["ply", "e57"])
def test_a_grid_goes_through_pieces(tmp_path, first, second):
    row, col = np.mgrid[:30, :40]
    grid = np.stack([col / 8, row / 8, 2 + col / 16], axis=-1)
    grid[3:9, 5:20] = np.nan
    gs.write(tmp_path / f"a.{first}", scan := gs.Surface.from_grid(grid, sensor=(0, 0, 0)))
    gs.write(tmp_path / f"b.{second}", gs.read_pieces(tmp_path / f"a.{first}"))
    back = gs.read(tmp_path / f"b.{second}")
    np.testing.assert_array_equal(back.grid, scan.grid)
    np.testing.assert_array_equal(back.points, scan.points)
    assert not back.values


def test_one_station_of_many_is_chosen_by_its_number(tmp_path):
    large = uneven_scan()
    gs.write(tmp_path / "a.e57", [large.selected(np.arange(50)), large])
    small, pieces = (gs.read_pieces(f"{tmp_path}/a.e57#{number}") for number in (1, 2))
    assert (small.is_whole, small.count, pieces.is_whole, pieces.count) == (True, 50, False, COUNT)
    assert pieces.sample.name.endswith("a.e57#2")
    with pytest.raises(gs.InputError, match="holds 2 scans"):
        gs.read_pieces(tmp_path / "a.e57")


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_that_is_cut_short_or_changed_is_named(tmp_path, suffix):
    gs.write(path := tmp_path / f"a.{suffix}", uneven_scan())
    pieces = gs.read_pieces(path)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(gs.InputError, match=rf"a\.{suffix}: it has changed"):
        gs.write(tmp_path / "b.ply", pieces)
    with pytest.raises(gs.InputError, match=rf"a\.{suffix}: it is (truncated|not valid)"):
        gs.read_pieces(path)
    assert list(tmp_path.iterdir()) == [path]


def test_pieces_are_never_taken_for_their_sample(tmp_path):
    gs.write(tmp_path / "a.ply", uneven_scan())
    pieces = gs.read_pieces(tmp_path / "a.ply")
    with pytest.raises(gs.InputError, match="only as"):
        gs.write(tmp_path / "b.csv", pieces)
    with pytest.raises(gs.InputError, match="not in memory"):
        gs.write(tmp_path / "b.e57", [pieces, pieces])


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    shrink(monkeypatch, 5000, 1000)
    points, peaks = np.random.default_rng(0).uniform(1, 50, (300_000, 3)), []
    for count in (30_000, 300_000):
        gs.write(tmp_path / "a.ply", points[:count])
        tracemalloc.start()
        result = run("convert", tmp_path / "a.ply", tmp_path / f"{count}.las")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert f"wrote {count:,} points" in result.stdout
    assert peaks[1] - peaks[0] < points.nbytes / 10


def test_the_command_registers_a_sample_and_writes_every_point(views, tmp_path, monkeypatch):
    shrink(monkeypatch, 5000, len(views[0].points) // 2)
    for view, name in zip(views, ("a.laz", "b.e57"), strict=True):
        gs.write(tmp_path / name, replace(view, pose=None, values={"number": view.indices}))
    result = run("register", tmp_path / "a.laz", tmp_path / "b.e57", "-o", tmp_path / "out")
    assert result.exit_code == 0
    assert json.loads((tmp_path / "out/result.json").read_text())["source"].endswith("a.laz")
    expected = apply(inverted(views[1].pose) @ views[0].pose, views[0].points)
    for name in ("aligned.ply", "aligned.laz"):
        aligned = gs.read(tmp_path / "out" / name)
        np.testing.assert_allclose(aligned.points, expected, rtol=0, atol=2e-4)
        np.testing.assert_array_equal(aligned.values["number"], views[0].indices)
