"""Rooms as they are built: with doors, windows, mirrors and roofs; and their plans as drawings."""

import json
from dataclasses import replace
from itertools import pairwise

import ezdxf
import numpy as np
import pytest
import trimesh

import geoscale as gs
from benchmarks.scene import plans
from benchmarks.scene.rooms import nyu_scan
from benchmarks.simulators.homes import home
from geoscale.io.images import read_image
from geoscale.surface.transforms import apply
from tests.cli.test_commands import run
from tests.scene.test_boxes import frame


@pytest.fixture(scope="module")
def attic():
    """A home under a gable, with two windows, a door and three mirrors; a station; its layout."""
    built = home(2)
    scan = built.station(2)
    return built, scan, gs.scene.layout(replace(scan, pose=None, unit="m"))


def test_what_shows_in_a_window_a_door_or_a_mirror_is_not_the_room(attic):
    built, _, room = attic
    assert room.plan.is_closed
    assert len(room.plan.walls) == 4
    assert room.plan.area == pytest.approx(built.area, rel=0.01)


def test_doors_and_windows_are_marked_and_mirrors_are_not(attic, tmp_path):
    built, scan, room = attic
    count, marked, false = plans.openings_found(built, room, scan.pose)
    assert (count, false) == (3, 0)
    assert marked >= 2
    room.plan.save(tmp_path / "plan.dxf")
    lines = ezdxf.readfile(tmp_path / "plan.dxf").query('LINE[layer ? "DOORS|WINDOWS"]')
    assert [each.dxf.layer for each in lines] == [f"{o.kind.upper()}S" for o in room.plan.openings]


def test_a_mirror_that_shows_only_the_floor_and_a_side_wall_is_no_door():
    built = home(100)
    scan = built.station(100)
    assert plans.openings_found(built, gs.scene.layout(replace(scan, pose=None)), scan.pose)[2] == 0


def test_the_mesh_has_the_slopes_of_the_ceiling(attic):
    built, scan, room = attic
    points = apply(scan.pose, room.mesh().vertices)
    headroom = (points[:, :2] @ built.roof[:, :2].T + built.roof[:, 2]).min(axis=1) - points[:, 2]
    assert headroom.min() > -0.05
    assert np.sum(headroom < 0.05) >= 6
    assert room.plan.least_height < room.plan.height - 0.3


@pytest.mark.parametrize("turn", [[[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.diag([1, -1, -1])])
def test_a_clouds_up_is_found_from_its_contents(turn):
    room = gs.scene.layout(home(4).cloud(4).points @ np.transpose(turn))
    assert room.frame.up @ np.asarray(turn)[:, 2] > 0.999
    assert room.plan.area == pytest.approx(home(4).area, rel=0.02)


def test_a_real_rooms_fragments_give_a_closed_plan_though_one_seems_to_have_a_sensor(data):
    room = gs.scene.layout(plans.posed_scans(data, "home1")[::2])
    assert room.plan.is_closed
    assert min(abs(wall.length - 3.48) for wall in room.plan.walls) < 0.05


def test_a_length_is_printed_to_the_precision_that_it_has():
    wall = gs.scene.Wall(np.zeros(2), np.array([3.6274, 0]), True, True)
    plan = gs.scene.Plan([np.zeros((3, 2))], [wall], None, "m")
    assert plan.label(wall._replace(uncertainty=0.004)) == "3.63"
    assert plan.label(wall._replace(uncertainty=0.08)) == "3.6"
    assert plan.label(wall._replace(uncertainty=0.3, is_whole=False)) == "≈ 3.6"
    assert plan.label(wall._replace(is_whole=False)) == "≥ 3.63"
    short = wall._replace(end=np.array([0.5827, 0]))
    assert replace(plan, walls=[short], metre=1.0).label(short) == "0.58"


def drawing(path, outline, units=ezdxf.units.MM):
    """In millimetres, with the walls in a block, and furniture on a layer of its own."""
    document = ezdxf.new(units=units)
    document.blocks.new("flat").add_lwpolyline(1000 * outline, close=True)
    document.modelspace().add_blockref("flat", (0, 0), dxfattribs={"layer": "A-Wall"})
    document.modelspace().add_circle((1500, 1500), 900, dxfattribs={"layer": "Furniture"})
    document.saveas(path)
    return path


def test_a_drawing_is_read_as_the_walls_on_its_layers_of_walls(tmp_path):
    plan = gs.read(drawing(tmp_path / "a.DXF", np.array([(0, 0), (5, 0), (5, 4), (0, 4)])))
    assert plan.unit == "mm"
    assert plan.to_trimesh().area == pytest.approx(1e6 * (20 + 18 * 2.6))


@pytest.mark.parametrize("thicknesses", [(0,), (0, 0.2)], ids=["single lines", "both faces"])
def test_a_drawing_without_a_unit_is_as_high_however_its_walls_are_cut_up(tmp_path, thicknesses):
    document = ezdxf.new(units=0)
    for each in thicknesses:
        corners = np.array([(0, 0), (5, 0), (5, 4), (0, 4)]) + each * np.array(
            [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        )
        for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            for piece in pairwise(np.linspace(start, end, 9)):
                document.modelspace().add_line(*piece)
    document.saveas(tmp_path / "plan.dxf")
    assert 2 < np.ptp(gs.read(tmp_path / "plan.dxf").points[:, 2]) < 3


def test_a_station_is_placed_in_a_drawing(tmp_path):
    built = home(7)
    scan, path = built.station(7), drawing(tmp_path / "plan.dxf", built.room.outline)
    found = gs.register(replace(scan, pose=None, unit="m"), path)
    near = scan.points[np.linalg.norm(scan.points, axis=1) < 5]
    assert np.abs(apply(found.transform, near) / 1000 - apply(scan.pose, near)).max() < 0.03


def test_a_drawing_without_lines_or_with_an_endless_block_is_refused(tmp_path):
    document = ezdxf.new()
    document.saveas(tmp_path / "empty.dxf")
    document.blocks.new("loop").add_blockref("loop", (0, 0))
    document.modelspace().add_blockref("loop", (0, 0))
    document.saveas(tmp_path / "loop.dxf")
    (tmp_path / "text.dxf").write_text("a floor plan")
    for name, message in (("empty", "no level lines"), ("loop", "itself"), ("text", "DXF")):
        with pytest.raises(gs.InputError, match=message):
            gs.read(tmp_path / f"{name}.dxf")


def test_a_real_frame_has_its_walls_and_its_bed(data, extra):
    extra("transformers")
    scan = nyu_scan(data, "test/00075")
    room = gs.scene.layout(scan, photo=data / "normals/nyuv2/test/00075.jpg")
    labels = read_image(data / "normals/nyuv2/classes/00075.png")
    depth = np.where(scan.grid >= 0, scan.points[scan.grid, 2], np.nan)
    assert plans.frame_score(room.depth, depth, labels) > 0.8
    assert gs.scene.boxes(room)[0].kind == "bed"


def test_the_command_writes_the_furnished_room_upright_and_in_metres(tmp_path):
    scan, pose = frame(((2.98, 1.5, 0), (4.98, 2.9, 0.5)), unit=1000)
    gs.write(tmp_path / "frame.ply", replace(scan, unit="mm"))
    done = run("scene", tmp_path / "frame.ply", "-o", tmp_path / "out", "--json")
    (box,) = json.loads(done.stdout)["boxes"]
    assert np.allclose(apply(pose, np.array(box["transform"])[:3, 3]), (3980, 2200, 250), atol=70)
    parts = {
        each.metadata["name"]: each for each in trimesh.load(tmp_path / "out/furnished.glb").dump()
    }
    assert set(parts) == {"room", f"0 {box['kind'] or 'box'}"}
    assert np.allclose(parts[min(parts)].bounds[:, 1], (0, 0.5), atol=0.07)
    assert "Furnished room" in (tmp_path / "out/furnished.html").read_text("utf-8")


@pytest.mark.parametrize("seed", [0, 5, 10, 12])
def test_up_is_not_the_ceilings_slope_nor_misled_by_the_ground_outside(seed):
    scan = replace(home(seed).station(seed, 2.0), pose=None)
    assert gs.scene.upright(scan).up[2] > 0.9999


def test_up_is_not_drawn_to_a_ceiling_that_slopes_by_a_few_degrees():
    x, y = np.mgrid[0:4:0.04, 0:4:0.04].reshape(2, -1)
    tops = 2.4 + np.tan(np.radians(4)) * x
    ceiling, floor = np.column_stack([x, y, tops]), np.column_stack([x, y, 0 * x])[x < 1]
    walls = [np.column_stack([x, 0 * x, tops * y / 4]), np.column_stack([0 * x, x, 0.6 * y])]
    scan = gs.Surface.from_points(np.vstack([ceiling, floor, *walls]), sensor=(2, 2, 2))
    assert gs.scene.upright(replace(scan, up=np.eye(3)[2])).up[2] > np.cos(np.radians(1))


def test_the_next_room_is_not_closed_by_a_wall_that_its_floor_runs_past():
    built = home(343)
    plan = gs.scene.layout(built.cloud(343)).plan
    assert not plan.is_closed or plan.area == pytest.approx(built.area, rel=0.02)
    assert sum(wall.is_whole for wall in plan.walls) >= 6


def test_a_window_whose_sill_is_hidden_is_no_door():
    built = home(419)
    scan = built.station(419)
    room = gs.scene.layout(replace(scan, pose=None))
    assert plans.openings_found(built, room, scan.pose)[1:] == (2, 0)
