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


def test_decompose_writes_the_material_the_light_and_a_picture(tmp_path):
    shape = "--normals", PAINT.with_name("normals.png"), "--convention", "opengl"
    done = run("decompose", PAINT.with_name("photo.exr"), *shape, "-o", tmp_path, "--json")
    assert json.loads(done.stdout)["photographs"][0]["residual"] < 0.1
    red, green, blue = rf.DSBRDF.load(tmp_path / "material.json").albedo()
    assert red > green > blue
    lights = [rf.read_environment(tmp_path / f"light.{end}").mean() for end in ("exr", "hdr")]
    assert np.allclose(*lights, rtol=0.01)
    assert_picture(tmp_path / "decomposition.png")

    options = "--varying", "--point-lights", 3, "-o", tmp_path
    assert run("decompose", PAINT.with_name("photo.png"), *shape, *options).exit_code == 0
    parts = [
        gs.read_photo(tmp_path / f"{name}.exr") for name in ("diffuse", "specular", "rendering")
    ]
    assert np.allclose(parts[0] + parts[1], parts[2], atol=1e-5)
    assert not (tmp_path / "material.json").exists()
