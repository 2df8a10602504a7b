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
    done = run("fit-brdf", tmp_path, "-o", tmp_path / "out", "--glb", "--glsl", "--json")
    assert done.exit_code == 0
    assert "2 of 2" in done.stderr
    assert all(fit["log_rms"] < 0.05 for fit in json.loads(done.stdout)["fits"])
    assert_picture(tmp_path / "out/a[1].dsbrdf.png")
    assert 0 < json.loads(done.stdout)["fits"][0]["gltf_error"] < 0.3
    assert "vec3 dsbrdf(" in (tmp_path / "out/b.dsbrdf.glsl").read_text()
    assert gs.read(tmp_path / "out/b.dsbrdf.glb").kind == "mesh"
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


def test_few_samples_say_what_to_expect(tmp_path):
    (tmp_path / "few.csv").write_text("\n".join(PAINT.read_text().splitlines()[:7]))
    (fit,) = json.loads(run("fit-brdf", tmp_path / "few.csv", "--json").stdout)["fits"]
    assert fit["expected_log_rms"] > 0.2 > fit["log_rms"]


def lit_balls(folder, directions):
    """Photographs of a matte ball, and the options that give its shape."""
    ball = gs.NormalMap.sphere(40)
    np.save(folder / "normals.npy", ball.normals)
    for number, way in enumerate(directions):
        image = rf.render(ball, rf.DSBRDF.matte(0.6), rf.PointLights(way))
        gs.write_photo(folder / f"{number}.exr", image)
    return "--normals", folder / "normals.npy", "--convention", "opencv"


def test_each_lamp_lights_its_own_photograph_and_a_wrong_one_exits_with_1(tmp_path):
    photos = tmp_path / "0.exr", tmp_path / "1.exr", *lit_balls(tmp_path, [(1, 0, -1), (-1, 0, -1)])
    done = run("decompose", *photos, "--lamp", "1,0,-1", "--lamp", "-1,0,-1", "--json")
    assert done.exit_code == 0
    assert np.allclose(json.loads(done.stdout)["materials"][0]["albedo"], 0.6, atol=0.04)
    done = run("decompose", *photos, "--lamp", "1,0,-1", "--lamp", "0,1,-1")
    assert (done.exit_code, done.stdout[:11]) == (1, "not trusted")


def test_photometric_reads_a_folder_with_its_lamps(tmp_path):
    ways = [(x, y, -2) for x in (-1, 0, 1) for y in (-1, 1)]
    lit_balls(tmp_path, ways)
    lines = [f"{number}.jpg {x} {-y} {-z}" for number, (x, y, z) in enumerate(ways)]
    (tmp_path / "dome.lp").write_text("\n".join(["6", *reversed(lines)]))
    done = run("photometric", tmp_path, "--surface", "--rti", "-o", tmp_path / "out")
    assert (done.exit_code, "dome.lp" in done.stdout) == (0, True)
    found = gs.read_normal_map(tmp_path / "out/normals.png", "opengl")
    assert gs.normals.errors(found, gs.NormalMap.sphere(40)).mean < 2
    assert np.allclose(gs.read_photo(tmp_path / "out/albedo.exr")[20, 20], 0.6, atol=0.05)
    assert len(gs.read(tmp_path / "out/surface.ply").points) == found.mask.sum()
    assert gs.read(tmp_path / "out/surface_mesh.ply").kind == "mesh"
    assert all((tmp_path / "out" / name).exists() for name in ("height.tif", "relight.ptm"))
    assert_picture(tmp_path / "out/photometric.png")


def test_a_rendered_mesh_is_textured_from_its_picture(tmp_path, boulder, extra):
    extra("embreex")
    gs.write(mesh := tmp_path / "stone.ply", boulder)
    gs.write_poses(tmp_path / "pose.txt", {"": (pose := gs.synthetic.look_at((0.4, 0, 0.1)))})
    gs.write_poses(tmp_path / "poses.json", {"render.jpg": np.linalg.inv(pose)})
    np.savetxt(tmp_path / "camera.txt", [[70, 0, 23.5], [0, 70, 23.5], [0, 0, 1]])
    shared = "--mesh", mesh, "--camera", tmp_path / "camera.txt", "-o"
    assert run("render", "pvc", "--pose", tmp_path / "pose.txt", *shared, tmp_path).exit_code == 0
    done = run(
        "decompose",
        tmp_path / "render.exr",
        "--poses",
        tmp_path / "poses.json",
        *shared,
        tmp_path / "out",
    )
    assert done.exit_code == 0
    saved = gs.read(tmp_path / "out/model.glb").points
    assert np.allclose([saved.min(0), saved.max(0)], [boulder.points.min(0), boulder.points.max(0)])
    assert_picture(tmp_path / "out/decomposition.png")


def test_render_blends_and_tints_a_material_and_saves_it(tmp_path):
    options = "--blend", "white-paint", "--tint", "0.2,1,0.2", "--lamp", "0,0,-1"
    assert run("render", "gray-plastic", *options, "-o", tmp_path).exit_code == 0
    red, green, _ = gs.reflectance.DSBRDF.load(tmp_path / "material.json").albedo()
    assert green > 2 * red
    assert (tmp_path / "material.mtlx").exists()
