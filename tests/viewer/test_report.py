"""The template in Chromium and Firefox, on a plate whose every length is known."""

import re

import numpy as np
import pytest
from scipy import ndimage

from geoscale.plot.upright import Upright
from geoscale.viewer.parts import Marker, Part, Scene
from geoscale.viewer.report import (
    Row,
    Verdict,
    folded,
    heading,
    matrix,
    report,
    short,
    table,
    view,
)
from tests.viewer.browsers import BLUE, EMPTY, GREEN, GREY, RED, ChromiumTab, channels_of

X, Y, Z = np.eye(3)
#: The plate is a disc of radius 40, far out on a map. The bump and the dent are 50 apart.
CENTRE = np.array([500_000.0, 5_000_000.0, 120.0])
BUMP, DENT = CENTRE + np.array([(20, 15, 0), (-20, -15, 0)])
NAME = "a_scan_whose_name_is_far_too_long_for_a_phone_or_for_the_list_beside_a_view_0042.ply"
FROM_ABOVE = Upright(Z, np.array([0, 1e-4, -1]), Y, False)
SQUARE = np.array([(-45.0, -45, 0), (45, -45, 0), (45, 45, 0), (-45, 45, 0)])


def plate():
    """It is green, with a red bump and a blue dent. Its model lies over the dent."""
    grid = np.mgrid[-40:41, -40:41, :1].reshape(3, -1).T
    points = CENTRE + grid[np.linalg.norm(grid, axis=1) <= 40]
    is_bump, is_dent = (np.linalg.norm(points - each, axis=1) < 6.5 for each in (BUMP, DENT))
    deviations = 0.75 * is_bump - 0.5 * is_dent
    normals, radii = np.tile(Z, (len(points), 1)), np.full(len(points), 0.8)
    points[:, 2] += deviations
    scan = Part(NAME, (1, 0.5, 0), points, None, normals, radii, None, deviations, role="measured")
    faces = np.array([(0, 1, 2), (0, 2, 3)])
    model = Part(
        "Model", (0.5, 0.5, 0.5), CENTRE + SQUARE, None, faces=faces, visible=False, role="nominal"
    )
    markers = [Marker("1", BUMP, 6, Z, "bad"), Marker("2", DENT, 6, Z, "bad")]
    ramp = np.eye(3)[[BLUE, GREEN, RED]]
    return Scene(
        [scan, model], FROM_ABOVE, "deviations", 0.3, ramp=ramp, markers=markers, unit="mm"
    )


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Its second view is far down the page."""
    rows = [Row("1", ["bump", short(NAME)], "bad"), Row("2", ["dent", short(NAME)], "bad")]
    blocks = [
        view(plate()),
        table(("No.", "Kind", "File"), rows),
        matrix(np.c_[-np.ones((4, 3)), [*CENTRE, 1]]),
    ]
    blocks += [folded("More", table(("Line", "File"), [("folded", short(NAME))] * 2))]
    blocks += [table(("Line",), [(number,) for number in range(60)])]
    blocks += [heading("Again", new_page=True), view(plate())]
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(
        report([short(NAME)], Verdict("bad", "Failed", "Two regions."), blocks), "utf-8"
    )
    return path


def numbers_in(text):
    return [float(each) for each in re.findall(r"[-+]?\d+\.?\d*", text.replace("−", "-"))]


def width_of(pixels):
    return np.ptp(np.nonzero(pixels != EMPTY)[1])


def test_a_click_picks_a_known_point_and_two_measure_a_known_length(tab, file):
    tab.open(file)
    tab.use("Numbers")
    bump, dent = tab.place_of(RED), tab.place_of(BLUE)
    tab.click(bump)
    tab.click(dent)
    first, second, distance = map(numbers_in, tab.texts(".readout div"))
    # The deviations are the true ones, although the colours end at 0.3.
    assert first[:4] == pytest.approx([*BUMP + 0.75 * Z, 0.75], abs=0.002)
    assert second[:4] == pytest.approx([*DENT - 0.5 * Z, -0.5], abs=0.002)
    assert distance == pytest.approx([np.hypot(50, 1.25), -40, -30, -1.25], abs=0.002)
    assert all(" mm" in line for line in tab.texts(".readout div"))
    bar = tab.run("return $('.scale path').getBBox().width") / numbers_in(*tab.texts(".scale"))[0]
    assert bar == pytest.approx(np.linalg.norm(bump - dent) / 50, rel=0.01)
    x, y = (tab.middle(f".axes g[color='{color}'] text") for color in ("#c62828", "#2e7d32"))
    assert x - y == pytest.approx([35, 35], abs=2)  # x points to the right, and y up
    # A mesh is picked between its vertices, and at a corner that is close by.
    tab.use(NAME)
    tab.use("Model")
    tab.click(bump)
    tab.click(tab.middle("canvas") + bar * np.array([45, -45]) + (-2, 2))
    on_face, corner = (numbers_in(line)[:3] for line in tab.texts(".readout div")[:2])
    assert on_face == pytest.approx(BUMP, abs=0.3)
    assert corner == pytest.approx(CENTRE + SQUARE[2], abs=0.002)


def test_a_row_flies_to_its_balloon_and_a_balloon_marks_its_row(tab, file):
    tab.open(file)
    before = np.sum(tab.pixels() == BLUE)
    tab.click("tr[data-marker='2'] td:nth-child(2)")
    assert np.sum(tab.pixels() == BLUE) > 5 * before
    assert tab.place_of(BLUE) == pytest.approx(tab.middle("canvas"), abs=15)
    tab.use("Reset")
    assert tab.texts(".chosen") == []
    tab.click("g.balloon")
    assert tab.texts("tr.chosen td")[:2] == ["1", "bump"]
    assert "Kind: bump" in tab.texts(".readout")[0]


def test_keys_zoom_turn_move_and_pick(tab, file):
    tab.open(file)
    tab.run("$('canvas').focus()")
    first = tab.pixels()

    def after(*keys):
        tab.press(*keys)
        tab.settle()
        return tab.pixels()

    assert width_of(after("-")) == pytest.approx(width_of(first) / 1.25, abs=2)
    assert width_of(after("=")) == pytest.approx(width_of(first), abs=1)
    after("Enter")
    assert numbers_in(tab.texts(".readout")[0])[:3] == pytest.approx(CENTRE, abs=1.01)
    after("Escape")
    assert tab.texts(".readout div") == []
    start = tab.place_of(RED) - tab.place_of(BLUE)
    after("ArrowRight")
    turned = tab.place_of(RED) - tab.place_of(BLUE)
    assert np.degrees(abs(np.angle(complex(*turned) / complex(*start)))) == pytest.approx(10, abs=1)
    place = tab.place_of(RED)
    after("Shift", "ArrowRight")
    assert tab.place_of(RED) - place == pytest.approx([30, 0], abs=1)


def test_the_printed_pages_have_every_view_in_shape_and_no_controls(tab, file, extra):
    tab.open(file)
    assert len(tab.texts(".view.ready")) == 1
    pages = list(extra("pypdfium2").PdfDocument(tab.pdf()))
    texts = [page.get_textpage().get_text_range() for page in pages]
    assert "Failed" in texts[0]
    assert texts[-1].startswith("Again")
    assert "folded" in "".join(texts)
    assert not re.search("Reset|Colour|Side on top|drag", "".join(texts))
    for page, text in ((pages[0], texts[0]), (pages[-1], texts[-1])):
        pixels = channels_of(np.array(page.render().to_pil().convert("RGBA"), int))
        patches = ndimage.find_objects(ndimage.label(pixels == GREEN)[0])
        shapes = sorted((pixels[each].shape for each in patches), key=np.prod)
        (bar_height, bar_width), (height, width) = shapes[-2:]
        assert width == pytest.approx(height, rel=0.02)
        assert width > pixels.shape[1] / 3
        assert bar_width > 5 * bar_height > 20
        assert "+0.3" in text


def test_nothing_overflows_a_phone_and_the_controls_suit_a_finger(tab, file):
    tab.open(file, 390, 800)
    tab.click("summary")
    sizes = "[each.scrollWidth, each.clientWidth]"
    for whole, shown in tab.run(f"return $$('html, .table, pre, .panel').map((each) => {sizes})"):
        assert whole <= shown <= 390
    controls = "$$('.panel :is(button, select, .switch, [type=range])')"
    assert min(tab.run(f"return {controls}.map((each) => each.offsetHeight)")) >= 44
    assert tab.box(".parts")[1] - tab.box(".stage")[1] < 800
    start, end = tab.run(f"return $$('.parts .name span').slice(0, 2).map((each) => {sizes})")
    assert start[0] > start[1] > 50
    assert end[0] == end[1]
    assert tab.texts(".parts .name span")[1].endswith("_0042.ply")


def test_a_finger_is_told_what_to_do_and_a_tap_picks(browser, file):
    page = browser.new_page(has_touch=True, is_mobile=True)
    tab = ChromiumTab(page)
    tab.open(file, 390, 800)
    assert page.locator(".hint").first.inner_text().startswith("Tap")
    page.touchscreen.tap(*tab.place_of(BLUE))
    assert numbers_in(page.locator(".readout div").inner_text())[3] == -0.5
    page.close()


def test_each_control_keeps_what_the_others_set_until_all_is_reset(chromium, file):
    tab = chromium
    tab.open(file)
    settings = "return $$('input, select').map((each) => [each.value, each.checked])"
    first, at_first = tab.image(), tab.run(settings)
    assert "≥ +0.3" in tab.texts(".ends")[0]
    assert "from −0.5 to +0.75" in tab.texts(".notes")[0]
    tab.use("Model")
    tab.set("Colour", "tints")
    tab.set("Colour", "deviations")
    assert tab.run("return $$('.parts input').map((each) => each.checked)") == [True, True]
    with_model, is_dent = tab.pixels(), channels_of(first) == BLUE
    assert 0.7 < np.mean(with_model[is_dent] == BLUE) < 0.95
    tab.use("Model")
    tab.set("Cut off the top", 0)
    assert tab.texts(".cut")[0] == "z = 120.125 mm"
    assert not np.any(tab.pixels() == RED)
    tab.set("Cut off the top", 1)
    tab.set("Side on top", "Bottom")
    assert set(np.unique(tab.pixels())) == {EMPTY, GREY}  # the underside was not seen
    tab.click(tab.middle("canvas"))
    assert "not measured" in tab.texts(".readout")[0]
    tab.set("Hide", -1)
    tab.set("Colour", "tints")
    tab.set("Cut off the top", 0.5)
    for name in ("Model", "Numbers", "Zoom in", "Reset"):
        tab.use(name)
    assert tab.run(settings) == at_first
    assert np.mean(tab.image() == first) > 0.999
    assert tab.texts(".readout div") == []


def test_the_wheel_scrolls_a_report_until_its_view_is_clicked(chromium, file):
    tab = chromium
    tab.open(file)
    first = width_of(tab.pixels())
    tab.scroll(tab.middle("canvas"), 50)
    tab.page.wait_for_function("() => scrollY === 50")
    tab.click(tab.middle("canvas"))
    tab.scroll(tab.middle("canvas"), 300)
    tab.settle()
    assert width_of(tab.pixels()) < 0.8 * first
    assert tab.run("return scrollY") == 50
