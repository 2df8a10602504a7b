import json
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest

import geoscale as gs
from benchmarks.registration import flats
from benchmarks.scene import rooms as benchmark
from geoscale.io.images import write_image
from geoscale.scene.layouts.plan import signed_area
from geoscale.surface.transforms import apply, inverted
from tests.cli.test_commands import assert_picture, run
from tests.rooms import station


def test_up_and_the_walls_in_a_frame(room, found):
    frame = found.frame
    assert frame.up @ room.view[:3, 2] > np.cos(np.radians(0.3))
    assert np.allclose(np.abs(frame.walls @ room.view[:3, :2]).max(axis=1), 1, atol=1e-4)


def test_a_stated_up_and_a_stated_unit_are_obeyed(room):
    scan = room.scan().transformed(np.diag([1 / 0.3048] * 3 + [1]))
    assert gs.scene.layout(replace(scan, unit="ft")).shell.levels.metre == pytest.approx(1 / 0.3048)
    along_a_wall = room.view[:3, 1]
    frame = gs.scene.layout(replace(scan, up=along_a_wall + 0.05)).frame
    assert frame.up @ along_a_wall > np.cos(np.radians(0.3))


def test_hha_matches_closed_forms(room):
    scan = room.scan()
    values, seen = gs.scene.hha(scan), scan.grid >= 0
    heights = apply(inverted(room.view), scan.points)[:, 2]
    assert np.allclose(values.disparity[seen], 1 / scan.points[:, 2])
    assert np.allclose(values.height[seen], heights, atol=0.01)
    assert np.median(values.angle[seen][heights < 1e-6]) < 0.01
    on_walls = (heights > 1.4) & (heights < 2.4)
    assert np.median(np.abs(values.angle[seen][on_walls] - np.pi / 2)) < 0.01


def test_the_hidden_floor_and_walls_have_their_true_depth(room, found):
    empty = room.scan(parts=1)
    errors = np.abs(found.depth.flat[empty.indices] / empty.points[:, 2] - 1)
    is_hidden = found.hidden.flat[empty.indices]
    assert is_hidden.sum() > 1500
    assert np.mean(errors[is_hidden] < 0.01) > 0.99


def test_boxes_and_what_rests_on_what(room, found):
    boxes = gs.scene.boxes(found)
    centres = apply(inverted(room.view), np.array([each.transform[:3, 3] for each in boxes]))
    assert np.allclose(centres, room.bounds[1:].mean(axis=1), atol=0.06)
    assert [each.rests_on for each in boxes] == [None, None, 1]


def test_a_station_in_millimetres_gives_a_closed_plan_and_its_files(tmp_path):
    found = gs.scene.layout(replace(station().transformed(np.diag([1000] * 3 + [1])), unit="mm"))
    plan = found.plan
    assert plan.is_closed
    assert np.allclose(sorted(each.length for each in plan.walls), [4e3, 4e3, 5e3, 5e3], atol=10)
    assert abs(found.mesh().volume) == pytest.approx(52e9, rel=0.01)
    plan.save(tmp_path / "plan.svg")
    texts = ElementTree.parse(tmp_path / "plan.svg").findall(".//{*}g[@id]")
    texts = [each.find("{*}text") for each in texts if each.get("id").startswith("wall-")]
    assert sorted(round(float(each.text), -2) for each in texts) == [4e3, 4e3, 5e3, 5e3]
    assert ">lengths in mm<" in (tmp_path / "plan.svg").read_text("utf-8")
    plan.save(tmp_path / "plan.dxf")
    assert ezdxf.readfile(tmp_path / "plan.dxf").units == ezdxf.units.MM
    sizes = [
        each.get_measurement() for each in ezdxf.readfile(tmp_path / "plan.dxf").query("DIMENSION")
    ]
    assert np.allclose(sorted(sizes), [4e3, 4e3, 5e3, 5e3], atol=10)


@pytest.fixture(scope="module")
def merged_flat():
    """Three rooms, and one cloud of two stations in each that says nothing of them."""
    flat = flats.Flat.of([1, 3, 4])
    scans = [(flats.station(r, k), flat.place(n)) for n, r in enumerate(flat.rooms) for k in (1, 2)]
    return flat.rooms, np.vstack([apply(place @ each.pose, each.points) for each, place in scans])


@pytest.mark.parametrize("highest", [np.inf, 2.4], ids=["whole", "without the ceiling"])
def test_a_bare_cloud_of_a_flat_has_the_walls_between_its_rooms(merged_flat, highest):
    rooms, points = merged_flat
    outlines = gs.scene.layout(points[points[:, 2] < highest]).plan.outlines
    areas = sorted(area for area in map(signed_area, outlines) if area > 0)
    assert areas == pytest.approx(sorted(signed_area(each.outline) for each in rooms), rel=0.03)


def test_a_wardrobe_in_a_bare_cloud_is_whole_though_only_its_front_shows(merged_flat):
    rooms, points = merged_flat
    true = np.array([piece.extents for room in rooms for piece in room.pieces])
    tall = [box.extents for box in gs.scene.boxes(points) if box and box.extents[2] > 1.5]
    assert len(tall) >= 3
    assert all(np.abs(true - each).max(axis=1).min() < 0.15 for each in tall)


def test_more_walls_than_a_plan_can_take_are_refused_and_not_dropped(monkeypatch):
    for module in ("outline", "verdict"):
        monkeypatch.setattr(f"geoscale.scene.layouts.{module}.MOST_WALLS", 3)
    assert "more than 3 planes" in gs.scene.layout(station()).reason


def test_a_short_stretch_of_wall_goes_on_behind_the_bookcase_that_hides_its_end():
    ((_, room, scan),) = benchmark.furnished(3107, 1, False)
    depth, _, owners = benchmark.rendered(room, 3107)
    errors = np.abs(gs.scene.layout(scan).depth / depth - 1)[owners >= 0]
    assert np.mean(errors < 0.03) > 0.95


def test_an_l_shaped_room_from_a_noisy_frame():
    room = gs.synthetic.furnished_room(21)
    depth, _, owners = benchmark.rendered(room, 21)
    errors = np.abs(gs.scene.layout(room.scan(21)).depth / depth - 1)
    assert np.mean(errors[owners >= 0] < 0.03) > 0.97


def test_a_real_frame(data):
    name, up = next(iter(benchmark.true_ups(data, "train").items()))
    assert gs.scene.upright(benchmark.nyu_scan(data, name)).up @ up > np.cos(np.radians(3))


def test_what_is_no_room_is_refused(views):
    ball, grey = gs.NormalMap.sphere(64), np.full((64, 64, 3), 128, np.uint8)
    room = gs.scene.layout(views[0])
    results = gs.scene.upright(ball), gs.scene.upright(views[0]), gs.scene.parse(grey, normals=ball)
    for result in (*results, room, gs.scene.boxes(room), gs.scene.hha(room)):
        assert not result
        assert result.reason
    with pytest.raises(gs.RefusedError):
        room.mesh()
    with pytest.raises(gs.RefusedError):
        gs.normals.manhattan_frame(ball)


def test_the_command_draws_a_plan_and_inserts_an_object(room, tmp_path, extra):
    extra("embreex")
    scan = room.scan()
    depth = np.where(scan.grid >= 0, 1000 * scan.points[scan.grid, 2], 0)
    write_image(tmp_path / "depth.png", depth.round().astype(np.uint16))
    write_image(tmp_path / "photo.png", np.full((*depth.shape, 3), 120, np.uint8))
    gs.write(tmp_path / "stone.ply", gs.synthetic.boulder())
    frame = tmp_path / "depth.png", "--camera", "110,110,79.5,59.5", "-o", tmp_path / "out"
    assert "--color" in run("scene", *frame, "--insert", "stone.ply", "--at", 1, 1).stderr
    stone = "--insert", tmp_path / "stone.ply", "--at", 105, 90, "--height", 0.4
    done = run("scene", *frame, "--color", tmp_path / "photo.png", *stone, "--lamp", "0,-1,-1")
    assert done.exit_code == 0, done.output
    assert "on box 1" in done.stdout
    facts = json.loads((tmp_path / "out/scene.json").read_text())
    assert facts["plan"]["height"] == pytest.approx(2.6, abs=0.02)
    assert_picture(tmp_path / "out/layout.png")
    inserted = gs.read_photo(tmp_path / "out/inserted.png")
    assert (inserted[:60] == 120).mean() > 0.9
    assert (inserted[90:110, 80:100] != 120).mean() > 0.5
