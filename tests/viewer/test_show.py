import gc
import json
import re
import sys
import tempfile
import weakref
import webbrowser
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import geoscale as gs
from geoscale.viewer.parts import mesh_part
from geoscale.viewer.recognition import recognition_scene
from geoscale.viewer.registration import pair_scene
from tests.cli.test_commands import FIRST, OTHER, SAMPLES, SECOND

MARKUP = "<b>&</script>"


def names_in(view):
    scenes = re.findall('<script type="application/json">(.*?)</script>', view.html)
    return [[part["name"] for part in json.loads(each)["parts"]] for each in scenes]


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


def test_a_registration_can_be_shown_without_keeping_its_scans_alive(show):
    source = gs.read(FIRST)
    result, reference = gs.register(source, SECOND), weakref.ref(source)
    del source
    gc.collect()
    assert reference() is None
    assert names_in(show(result)) == [[f"Source: {FIRST.name}", f"Target: {SECOND.name}"]]
    moved = pair_scene(*map(gs.describe, result._scans), result).parts[0]
    assert np.isfinite(moved.deviations).mean() == pytest.approx(result.overlap, abs=0.15)
    assert np.nanmedian(np.abs(moved.deviations)) < 2 * result.rmse


def test_a_refused_pose_can_be_shown(show):
    refusal = gs.verify(FIRST, SECOND, np.eye(4))
    assert "<h2>Not trusted</h2><p>Refused: " in show(refusal).html


def test_a_recognition_shows_its_models_in_place(show):
    model = gs.read(SAMPLES / "clutter/models/cobble.ply").transformed(np.diag([1e3] * 3 + [1]))
    library = gs.Library({MARKUP: model}, factors={MARKUP: 1e-3})
    found = gs.recognize(SAMPLES / "clutter/scene.ply", library)
    assert names_in(show(found)) == [["scene.ply", f"1 {MARKUP}"]]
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
