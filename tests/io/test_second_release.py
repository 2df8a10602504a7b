"""What geoscale 0.2.0 saved opens whole. `release_0_2/make.py` made these files."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import geoscale as gs
from geoscale.surface.merging import in_world
from tests.cli.test_commands import FIRST, OTHER, run
from tests.io.release_0_2 import make

FOLDER = Path(make.__file__).parent


@pytest.mark.parametrize("suffix", ["ply", "pcd", "e57", "las", "laz"])
def test_a_scan_with_its_notes(suffix):
    scan, saved = gs.read(FOLDER / f"scan.{suffix}"), make.scan()
    saved = in_world(saved) if suffix in ("las", "laz") else saved
    for name in ("points", "given_normals", "colors", "intensities"):
        np.testing.assert_allclose(getattr(scan, name), getattr(saved, name), 1e-6, err_msg=name)
    for name, array in saved.values.items():
        np.testing.assert_array_equal(scan.values[name], array, strict=True, err_msg=name)
    assert (scan.unit, scan.stations, "2263" in scan.crs) == ("us-ft", ("Süd 1",), True)
    np.testing.assert_array_equal(scan.sensor.vector, saved.sensor.vector)
    if saved.pose is not None:
        np.testing.assert_allclose(scan.pose, saved.pose, atol=1e-12)
        np.testing.assert_array_equal(scan.grid, saved.grid)


@pytest.mark.parametrize("suffix", ["xyz", "csv"])
def test_text(suffix):
    scan, saved = gs.read(FOLDER / f"scan.{suffix}"), make.scan()
    assert (scan.points.tolist(), scan.colors.tolist()) == (
        saved.points.tolist(),
        saved.colors.tolist(),
    )
    for name in ("gps_time", "nanoseconds", "code"):
        assert scan.values[name].tolist() == saved.values[name].tolist()


def test_stations_of_no_stated_unit_are_not_taken_for_metres():
    scans = gs.read_all(FOLDER / "stations.e57")
    assert [(scan.stations, scan.unit) for scan in scans] == [(("A",), None), (("B",), None)]
    np.testing.assert_array_equal(scans[1].points, make.scan().points)


@pytest.mark.parametrize(
    "name", ["mesh.ply", "mesh.obj", "mesh.off", "mesh.stl", "mesh.glb", "upright.glb"]
)
def test_a_mesh(name):
    mesh = gs.read(FOLDER / name)
    assert (mesh.points[mesh.faces].tolist(), mesh.unit) == ([make.mesh().points.tolist()], None)
    assert name == "mesh.stl" or (mesh.colors == 77).all()
    assert np.allclose(mesh.up, (0, 0, 1)) if name == "upright.glb" else mesh.up is None


@pytest.mark.parametrize("suffix", ["json", "aln", "conf", "txt", "tum", "kitti", "log"])
def test_poses(suffix):
    (pose,) = gs.read_poses(FOLDER / f"poses.{suffix}").values()
    np.testing.assert_allclose(pose, make.POSE, atol=1e-12)


def test_a_material():
    brdf = gs.reflectance.DSBRDF.load(FOLDER / "material.json")
    np.testing.assert_array_equal(brdf.lobes[0].azimuthal, make.AZIMUTHAL)
    np.testing.assert_array_equal(brdf.attenuation, make.ATTENUATION)
    assert (brdf.grazing == 0.25).all()


def test_a_library():
    library = gs.Library.load(FOLDER / "library.npz")
    model, saved = library["boulder"], make.model()
    np.testing.assert_allclose(model.points, saved.points, atol=1e-9)
    assert (model.stations, model.values["label"].tolist()) == (
        ("front",),
        saved.values["label"].tolist(),
    )
    (found,) = gs.recognize(gs.synthetic.turntable(gs.synthetic.boulder(), [0])[0], library)
    np.testing.assert_allclose(found.transform, np.eye(4), atol=0.02)


def test_its_results_are_replaced_by_a_new_run(tmp_path):
    for name in ("result.json", "pose.txt"):
        shutil.copy(FOLDER / name, tmp_path)
    assert run("register", FIRST, OTHER, "-o", tmp_path).exit_code == 1
    assert not (tmp_path / "pose.txt").exists()
