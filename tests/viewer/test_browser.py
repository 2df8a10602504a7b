"""The 3D view in Chromium, judged by the pixels that it draws."""

import base64
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from trimesh.creation import icosphere

import geoscale as gs
from tests.cli.test_commands import FIRST, SECOND
from tests.rooms import frame, station
from tests.viewer.browsers import BLUE, GREEN, RED, channels_of

NAME = '</script><img src=x onerror="document.title=1">'
DRAWN = """canvas => new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(canvas.toDataURL()))))"""


@pytest.fixture
def show(page, tmp_path):
    def show(thing, **options):
        page.goto(gs.show(thing, path=tmp_path / "view.html", **options).path.as_uri())
        return pixels(page)

    return show


def pixels(page):
    """(rows, cols) the strongest channel where one stands out, 3 for grey and −1 for nothing."""
    address = page.locator(".view.ready canvas").evaluate(DRAWN)
    image = Image.open(BytesIO(base64.b64decode(address.partition(",")[2])))
    return channels_of(np.array(image, int))


def painted(scan, channels):
    return replace(scan, colors=(255 * np.eye(3)[channels]).astype(np.uint8))


def drag(page, pixels):
    page.mouse.move(100, 200)
    page.mouse.down()
    page.mouse.move(100 + pixels, 200)
    page.mouse.up()


def test_a_ball_on_a_map_is_round_and_half_a_turn_shows_its_back(page, show):
    sphere = icosphere(4)
    ball = gs.Surface.from_mesh(np.add(sphere.vertices, (5e5, 5e6, 0)), sphere.faces)
    front = show(painted(ball, np.where(sphere.vertices[:, 2] > 0, RED, BLUE)))
    rows, cols = np.nonzero(front >= 0)
    assert len(rows) == pytest.approx(np.pi * np.ptp(rows) * np.ptp(cols) / 4, rel=0.03)
    assert np.ptp(rows) == pytest.approx(np.ptp(cols), rel=0.02)
    assert np.ptp(rows) > len(front) / 2
    assert np.mean(front[front >= 0] == RED) > 0.8
    drag(page, len(front) // 2)
    assert np.mean(pixels(page)[front >= 0] == BLUE) > 0.8
    page.get_by_role("button", name="Reset").click()
    assert np.mean(pixels(page) == front) > 0.999
    page.locator("canvas").dblclick(position={"x": cols.mean() + 60, "y": rows.mean()})
    assert np.nonzero(pixels(page) >= 0)[1].mean() < cols.mean() - 40


def test_a_cameras_frame_starts_upright_with_its_sensor(page, show):
    scan, view = frame()
    heights = scan.transformed(np.linalg.inv(view)).points[:, 2]
    seen = show(painted(scan, np.where(heights < 0.05, GREEN, np.where(heights > 1.5, BLUE, RED))))
    rows = [np.nonzero(seen == channel)[0].mean() for channel in (BLUE, RED, GREEN)]
    assert rows == sorted(rows)
    page.get_by_label("Sensors").uncheck()
    assert np.sum(seen == 3) > np.sum(pixels(page) == 3) + 20
    page.get_by_label("Hide").select_option(label="Nothing")
    page.get_by_label("Side on top").select_option("Bottom")
    over = pixels(page)
    assert np.nonzero(over == GREEN)[0].mean() < np.nonzero(over == BLUE)[0].mean()


def test_one_can_look_into_a_closed_room(page, show):
    scan = station()
    heights = scan.points[:, 2]
    floor = painted(scan, np.where(heights < 0.05, GREEN, np.where(heights > 2.55, BLUE, RED)))
    seen = show(floor)
    assert np.sum(seen == GREEN) > 10 * np.sum(seen == BLUE)
    page.get_by_label("Hide").select_option(label="Nothing")
    assert np.sum(pixels(page) == GREEN) < np.sum(seen == GREEN) / 10
    page.get_by_label("Cut off the top").fill("0")
    assert not np.any(pixels(page) == BLUE)
    page.get_by_label("Cut off the top").fill("1")
    page.get_by_role("button", name="From a sensor").click()
    inside = pixels(page)
    assert np.mean(inside >= 0) > 0.9
    # A few notches of the wheel walk up to the wall, and the floor passes out of sight.
    page.locator("canvas").hover()
    page.mouse.wheel(0, -600)
    page.wait_for_timeout(100)
    assert np.sum(pixels(page) == GREEN) < np.sum(inside == GREEN) / 2


def test_scans_turn_off_and_on_by_names_that_stay_text(page, show, views):
    both = show({NAME: painted(views[0], [RED] * len(views[0].points)), "other": views[1]})
    page.get_by_label("Colour").select_option(label="Own colours")
    page.get_by_label("other").uncheck()
    alone = pixels(page)
    assert 0 < np.sum(alone >= 0) < np.sum(both >= 0)
    assert np.mean(alone[alone >= 0] == RED) > 0.95
    page.get_by_label(NAME).uncheck()
    assert (pixels(page) < 0).all()
    page.get_by_label("All scans").check()
    assert np.array_equal(pixels(page) >= 0, both >= 0)
    assert (page.title(), page.locator("img").count()) == ("2 scans", 0)


def test_deviations_run_from_blue_to_red_and_unknown_ones_are_grey(page, show, views):
    scan = replace(views[0], pose=None)
    across = scan.points[:, 0]
    low, middle, high = np.quantile(across, (0.15, 0.3, 0.88))
    deviations = np.select([across < low, across < middle, across > high], [-9, np.nan, 9], 0.5)
    seen = show(scan, deviations=deviations)
    cols = np.nonzero(seen >= 0)[1]
    left, next_to_it, right = (seen[:, int(at)] for at in np.quantile(cols, (0.05, 0.23, 0.96)))
    assert [np.median(each[each >= 0]) for each in (left, next_to_it, right)] == [BLUE, 3, RED]
    assert page.locator(".legend .ends span").all_inner_texts() == ["≤ −2", "0", "≥ +2"]


def test_a_notebook_displays_a_view(page, tmp_path):
    view = gs.show(FIRST, path=tmp_path / "view.html")
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{view._repr_html_()}", "utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    assert np.mean(pixels(page.frame_locator("iframe")) == RED) > 0.1


def test_the_mesh_in_a_report_can_be_turned(page, show):
    page.set_viewport_size({"width": 700, "height": 700})
    seen = show(gs.assemble([FIRST, SECOND]))
    assert page.get_by_label("Mesh").is_checked()
    assert np.mean(seen[seen >= 0] == RED) > 0.9
    # The second scan's swatch is violet, although its own colours are red.
    page.get_by_label(f"1 {SECOND.name}").check()
    assert np.mean(pixels(page)[seen >= 0] == BLUE) > 0.5
    page.locator("canvas").hover()
    page.mouse.down()
    page.mouse.move(100, 400)
    assert np.mean(pixels(page) != seen) > 0.02
