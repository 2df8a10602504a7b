import gc
import json
import re
import sys
import tempfile
import weakref
import webbrowser
from dataclasses import replace
from html import unescape
from types import SimpleNamespace

import numpy as np
import pytest

import geoscale as gs
from geoscale.surface.transforms import from_parts
from geoscale.viewer.assembly import _verdict
from geoscale.viewer.parts import mesh_part
from geoscale.viewer.recognition import recognition_scene
from geoscale.viewer.registration import pair_scene
from geoscale.viewer.scans import scans_scene
from tests.cli.test_commands import FIRST, OTHER, SAMPLES, SECOND

MARKUP = "<b>&</script>"


def names_in(view):
    scenes = re.findall('<script type="application/json">(.*?)</script>', view.html)
    return [[part["name"] for part in json.loads(each)["parts"]] for each in scenes]


def text_of(view):
    """What a reader sees of a page, without its scripts."""
    body = re.sub("<script.*?</script>", "", view.html.partition("<body>")[2], flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture
def show(tmp_path):
    return lambda thing, **options: gs.show(thing, path=tmp_path / "view.html", **options)


@pytest.fixture
def opened(monkeypatch, tmp_path):
    addresses = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(webbrowser, "open", lambda address: addresses.append(address) or True)
    return addresses


def test_files_folders_arrays_and_meshes_are_shown_by_name(show):
    cloud, mesh = gs.read(FIRST).points, gs.synthetic.boulder(subdivisions=2).to_trimesh()
    assert names_in(show([FIRST, cloud, mesh])) == [[FIRST.name, "cloud 1", "mesh 2"]]
    assert names_in(show(SAMPLES / "clutter/models")) == [["cobble.ply", "flint.ply", "slate.ply"]]
    assert names_in(show({MARKUP: cloud, "\udcff": mesh})) == [[MARKUP, "\\udcff"]]


@pytest.mark.parametrize("count", [1, 3, 50])
def test_points_that_span_no_surface_are_shown_too(show, count):
    assert names_in(show(np.outer(np.arange(count), (1.0, 2, 3)))) == [["cloud 0"]]


def test_a_script_opens_the_browser_unless_it_gives_a_path(opened, show):
    show(FIRST)
    assert not opened
    view = gs.show(FIRST)
    assert opened == [view.path.as_uri()]
    assert view.path.read_text("utf-8") == view.html


def test_a_notebook_gets_no_browser_and_no_file(opened, monkeypatch, tmp_path):
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    assert (gs.show(FIRST).path, opened, list(tmp_path.iterdir())) == (None, [], [])


def test_bad_input_is_named_and_overwrites_nothing(show, tmp_path):
    (tmp_path / "scan.ply").write_text("mine")
    with pytest.raises(gs.InputError, match=r"end in \.html"):
        gs.show(FIRST, path=tmp_path / "scan.ply")
    assert (tmp_path / "scan.ply").read_text() == "mine"
    for thing, options, message in [
        ([], {}, "nothing to show"),
        (3, {}, "not int"),
        (FIRST, {"deviations": [1.0]}, "deviations"),
        ([FIRST, SECOND], {"deviations": [1.0]}, "one surface, not 2"),
    ]:
        with pytest.raises(gs.InputError, match=message):
            show(thing, **options)


def test_a_large_mesh_is_shown_with_fewer_vertices_and_the_same_shape(boulder):
    part = mesh_part(boulder, "", (1, 1, 1), 4000)
    assert 2000 < len(part.points) < 5000
    volume = gs.Surface.from_mesh(part.points, part.faces).to_trimesh().volume
    assert volume == pytest.approx(boulder.to_trimesh().volume, rel=0.02)


@pytest.mark.parametrize("name", ["good", "dented"])
def test_a_part_merged_from_three_views_is_shown_from_outside_and_above(name):
    scene = scans_scene([gs.read(SAMPLES / f"part/{name}.ply")], [name])
    (part,) = scene.parts
    assert not scene.stance.is_scene
    # It is in the frame of one of its cameras, which looked down on it along z, with y down.
    assert part.normals.mean(axis=0)[2] < -0.2
    assert scene.stance.up[1] < -0.5
    assert part.normals.mean(axis=0) @ scene.stance.overview < 0


def test_a_stated_up_and_stated_units_are_obeyed():
    metres = gs.read(SAMPLES / "part/good.ply", unit="m", up=(0, 1, 0))
    millimetres = replace(metres.to_unit("mm"), values={"distance": np.ones(len(metres.points))})
    scene = scans_scene([metres, millimetres], ["m", "mm"])
    assert (scene.unit, scene.stance.up.tolist()) == ("m", [0, 1, 0])
    np.testing.assert_allclose(*(part.points.mean(axis=0) for part in scene.parts), atol=1e-4)
    np.testing.assert_allclose(scene.parts[1].deviations, 1e-3)


def test_a_registration_can_be_shown_without_keeping_its_scans_alive(show):
    source = gs.read(FIRST)
    result, reference = gs.register(source, SECOND), weakref.ref(source)
    del source
    gc.collect()
    assert reference() is None
    text = text_of(show(result))
    assert "Trusted The probability that this pose is right is over 99.9%" in text
    assert f"Target, which stays {SECOND.name}" in text
    residual, noise = re.search(r"Residual (\S+) .* Noise of both scans (\S+)", text).groups()
    assert float(residual) == pytest.approx(result.rmse, rel=0.05)
    assert len(noise) == len(residual)
    noises = [gs.describe(path).space.noise for path in (FIRST, SECOND)]
    assert float(noise) == pytest.approx(np.hypot(*noises), rel=0.05)
    assert names_in(show(result)) == [[f"Source: {FIRST.name}", f"Target: {SECOND.name}"]]
    moved = pair_scene(*map(gs.describe, result._scans), result).parts[0]
    assert np.isfinite(moved.deviations).mean() == pytest.approx(result.overlap, abs=0.15)
    assert np.nanmedian(np.abs(moved.deviations)) < 2 * result.rmse


def test_a_refused_pose_can_be_shown(show):
    refusal = gs.verify(FIRST, SECOND, np.eye(4))
    assert "<h2>Not trusted</h2><p>Refused: " in show(refusal).html
    assert "Not trusted Refused: too flat." in text_of(show(gs.Registration("too flat", ())))


def test_an_assembly_says_first_which_groups_and_links_to_rely_on(show):
    assembly = gs.assemble([replace(gs.read(path), unit="m") for path in (FIRST, SECOND, OTHER)])
    text = text_of(show(assembly))
    assert text.startswith("Assembly of 3 scans 2 of 3 scans are joined Rely on group 1")
    assert f"{assembly.groups[0].residuals[1]:.6f} m" in text
    far = replace(assembly.groups[0], world=from_parts(np.eye(3), np.array([5e5, 5e6, 0])))
    page = show(far)
    assert "Every link is sound" in text_of(page)
    centre = json.loads(re.search('"centre": (.*?]),', page.html)[1])
    assert centre == pytest.approx([5e5, 5e6, 0], abs=1)
    links = [replace(link, weak=not link.reason) for link in assembly.links]
    weak = _verdict(replace(assembly, links=links))
    assert (weak.status, weak.detail[:6]) == ("doubt", "Check ")
    assert _verdict(replace(assembly, reasons={}, _scans={0: FIRST, 1: SECOND})).status == "good"
    assert _verdict(replace(assembly, groups=[])).status == "bad"


def test_a_recognition_shows_its_models_in_place(show):
    model = gs.read(SAMPLES / "clutter/models/cobble.ply").transformed(np.diag([1e3] * 3 + [1]))
    absent = gs.read(SAMPLES / "clutter/models/slate.ply")
    library = gs.Library({MARKUP: model, "slate": absent}, factors={MARKUP: 1e-3})
    found = gs.recognize(SAMPLES / "clutter/scene.ply", library)
    assert names_in(show(found)) == [["scene.ply", f"1 {MARKUP}"]]
    text = text_of(show(found))
    assert "1 object found" in text
    assert "Sought and not found: slate." in text
    position = re.search(r"1 <b>&</script> over 99.9% \((.*?)\)", text)[1].split(",")
    assert list(map(float, position)) == pytest.approx(found[0].transform[:3, 3], abs=1e-4)
    heights = recognition_scene(gs.describe(found._scene), found).parts[0].deviations
    assert found[0].rmse / 4 < np.nanmedian(np.abs(heights)) < 2 * found[0].rmse
    assert '<td style="text-align:left">&lt;b&gt;&amp;' in found._repr_html_()


def test_results_tell_a_notebook_their_figures_and_keep_names_as_text():
    scans = [replace(gs.read(path), name=MARKUP) for path in (FIRST, SECOND, OTHER)]
    assembly, trusted = gs.assemble(scans), gs.register(*scans[:2])
    facts = {
        scans[0]: f"{len(scans[0].points):,} points",
        assembly: "its best partner",
        assembly.groups[0]: f"{assembly.groups[0].residuals[1]:.3g}",
        trusted: f"{trusted.transform[0, 3]:.6f}",
        gs.Registration(MARKUP, ()): "refused",
    }
    for result, fact in facts.items():
        assert fact in result._repr_html_()
        assert MARKUP not in result._repr_html_()
