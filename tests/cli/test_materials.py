import json

import numpy as np

import geoscale as gs
from data_samples.make import SAMPLES
from geoscale import reflectance as rf
from tests.cli.test_commands import assert_picture, run

PAINT = SAMPLES / "reflectance/paint.csv"


def test_a_folder_is_fitted_and_a_fit_is_rendered(tmp_path):
    for name in ("a[1]", "b"):
        (tmp_path / f"{name}.csv").write_bytes(PAINT.read_bytes())
    done = run("fit-brdf", tmp_path, "-o", tmp_path / "out", "--json")
    assert done.exit_code == 0
    assert "2 of 2" in done.stderr
    assert all(fit["log_rms"] < 0.05 for fit in json.loads(done.stdout)["fits"])
    assert_picture(tmp_path / "out/a[1].dsbrdf.png")
    fit = tmp_path / "out/b.dsbrdf.json"
    assert run("render", fit, "--lamp", "0,-1,-1", "-o", tmp_path).exit_code == 0
    expected = rf.render(gs.NormalMap.sphere(), rf.DSBRDF.load(fit), rf.PointLights([0, -1, -1]))
    assert np.allclose(gs.read_photo(tmp_path / "render.exr"), expected)


def test_a_normal_map_needs_its_convention(tmp_path):
    np.save(tmp_path / "n.npy", gs.NormalMap.sphere(16).normals)
    done = run("render", "chrome", "--normals", tmp_path / "n.npy")
    assert (done.exit_code, "--convention" in done.stderr) == (2, True)
    assert (
        run("render", "chrome", "--normals", tmp_path / "n.npy", "--convention", "opencv").exit_code
        == 0
    )
