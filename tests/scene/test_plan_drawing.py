from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.path import Path

import geoscale as gs
from benchmarks.scene.plans import posed_scans
from geoscale.scene.layouts.plan import Plan, Wall
from tests.rooms import frame, station


def stepped_plan(seed):
    """A room with a corner of twelve steps, from 3 mm to 40 cm long."""
    runs, rises = np.geomspace(0.003, 0.4, 12)[np.random.default_rng(seed).permutation(12)].reshape(
        2, -1
    )
    steps = np.column_stack([-runs, 0 * runs, 0 * runs, rises]).reshape(-1, 2)
    corners = np.vstack(
        [(0, 0), (8, 0), (8, 3), np.add((8, 3), steps.cumsum(0)), (0, 3 + rises.sum())]
    )
    walls = [Wall(*ends, True, True) for ends in zip(corners, np.roll(corners, -1, 0), strict=True)]
    return Plan([corners], walls, None)


def boxes_of(axes):
    FigureCanvasAgg(axes.figure).draw()
    return [each.get_window_extent() for each in axes.texts]


def named(axes, prefix):
    return {each.get_gid(): each for each in axes.get_children() if prefix in str(each.get_gid())}


@pytest.mark.parametrize(("seed", "inches"), [(0, 3), (1, 7), (2, 12)])
def test_every_wall_has_its_length_and_no_labels_overlap(seed, inches):
    plan, axes = stepped_plan(seed), Figure(figsize=(inches, inches)).add_subplot()
    plan.draw(axes)
    labels = named(axes, "wall-")
    lengths = [float(labels[f"wall-{k}"].get_text()) for k in range(len(plan.walls))]
    assert lengths == pytest.approx([wall.length for wall in plan.walls], abs=0.005)
    assert min(lengths) > 0
    boxes = boxes_of(axes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())
    (bar,) = named(axes, "scale").values()
    assert np.ptp(bar.get_xdata()) == 2
    assert "2 scan units" in [each.get_text() for each in axes.texts]


def test_a_frames_plan_has_its_camera_and_numbered_boxes():
    room = gs.scene.layout(frame()[0])
    boxes = gs.scene.boxes(room)
    _, picture, plan = gs.plot.draw_layout(room, boxes).axes
    numbers = [str(number) for number in range(len(boxes))]
    for axes in (picture, plan):
        assert [each.get_text() for each in named(axes, "box-").values()] == numbers != []
    assert {"wall", "camera", "end of the scan"} <= {each.get_text() for each in plan.texts}
    # The camera stands at (0.8, 0.8), and looks towards the corner at (5, 4).
    (camera,) = room.plan.sensors
    ends = np.array([wall[:2] for wall in room.plan.walls]).reshape(-1, 2)
    arm = max(ends - camera.place, key=np.linalg.norm)
    assert np.linalg.norm(arm) == pytest.approx(np.hypot(4.2, 3.2), abs=0.05)
    assert arm @ camera.sight > 0.9 * np.linalg.norm(arm)


def test_a_station_is_on_the_saved_plan(tmp_path):
    plan = gs.scene.layout(station(eye=(2, 1.5, 1.5))).plan
    gaps = [(plan.sensors[0].place - wall.start) @ wall.normal for wall in plan.walls]
    assert sorted(gaps) == pytest.approx([1.5, 2, 2.5, 3], abs=0.02)
    plan.save(tmp_path / "plan.svg")
    assert ">station</text>" in (tmp_path / "plan.svg").read_text("utf-8")


def test_no_inferred_viewpoint_is_drawn_outside_a_real_room(data):
    plan = gs.scene.layout(posed_scans(data, "home1")[::3]).plan
    assert len(plan.sensors) > 10
    assert Path(plan.outlines[0]).contains_points([each.place for each in plan.sensors]).all()
