"""Every real scan and mesh, against another reader."""

import gzip

import numpy as np
import plyfile
import pye57
import pytest
from PIL import Image
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.datasets.scans import Scan


def files(data, *patterns):
    found = sorted(path for pattern in patterns for path in (data / "range").rglob(pattern))
    assert found
    return found


def test_ply(data, open3d, tmp_path):
    for path in files(data, "*.ply", "*.ply.gz"):
        scan, plain = gs.read(path), tmp_path / "plain.ply"
        plain.write_bytes(
            gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        )
        # Open3D's reader stops at a header line that is not PLY, as Blender once wrote.
        plain.write_bytes(plain.read_bytes().replace(b"\nCreated by", b"\ncomment", 1))
        expected = (
            open3d.t.io.read_point_cloud(plain).point.positions.numpy()
            if "fuze_ascii" not in path.name
            else np.loadtxt(path, skiprows=20, max_rows=502)[:, :3]
        )
        if path.parent.name == "small_gicp":  # whose beams with no return are zeros
            expected = expected[expected.any(axis=1)]
        np.testing.assert_allclose(scan.points, expected, rtol=1e-6, atol=1e-9, err_msg=path.name)


@pytest.mark.parametrize(
    "name", ["stanford_bunny/bun045.ply", "formats/misc/horse.ply", "formats/trimesh/fuze.ply"]
)
@pytest.mark.filterwarnings("ignore:loadtxt")
def test_ply_grids_and_faces(data, name):
    scan, lists = (
        gs.read(data / "range" / name),
        plyfile.PlyData.read(data / "range" / name).elements[1]["vertex_indices"],
    )
    ours = scan.faces if scan.grid is None else scan.grid.reshape(-1, 1)
    assert ours.tolist() == [cell.tolist() or [-1] for cell in lists]


def test_the_inside_out_horse_faces_outward(data):
    horse = gs.read(data / "range/formats/misc/horse.ply")
    assert horse.to_trimesh().volume < 0
    assert horse.normals[horse.points[:, 0].argmax(), 0] > 0.9


def test_pcd(data, open3d):
    for path in files(data, "*.pcd"):
        if path.name == "autzen-utm.pcd":  # Open3D does not know its upper-case fields
            expected = np.ndarray(
                (1065, 3), "<f8", path.read_bytes().partition(b"DATA binary\n")[2], strides=(52, 8)
            )
        else:
            expected = open3d.io.read_point_cloud(path, remove_nan_points=True).points
        scan = gs.read(path)
        np.testing.assert_allclose(scan.points, expected, rtol=1e-6, atol=1e-9, err_msg=path.name)
        assert (scan.sensor is not None) == (scan.grid is not None) == ("organised" in str(path))


def test_meshes(data, open3d):
    for path in files(data, "*.obj", "*.stl", "*.off"):
        mesh = gs.read(path)
        if path.suffix == ".obj":
            words = [line.split() for line in path.read_text("latin-1").splitlines()]
            expected = np.array([line[1:4] for line in words if line[:1] == ["v"]], float)
            assert len(mesh.faces) == sum(len(line) - 3 for line in words if line[:1] == ["f"])
            np.testing.assert_array_equal(mesh.points, expected, err_msg=path.name)
        else:
            other = open3d.io.read_triangle_mesh(path)
            assert len(mesh.faces) == len(other.triangles)
            assert KDTree(other.vertices).query(mesh.points)[0].max() < 1e-5


def test_e57(data):
    for path in files(data, "*.e57"):
        scan, fields = gs.read(path), pye57.E57(str(path)).read_scan(0, ignore_missing_fields=True)
        expected = np.stack([fields[f"cartesian{axis}"] for axis in "XYZ"], axis=1)
        np.testing.assert_allclose(scan.points, expected, atol=1e-12)
        assert ("pump" in path.name) == (scan.grid is not None)


def test_text_and_ptx(data):
    for path in files(data, "*.xyz", "*.pts", "*.ptx"):
        rows = [
            words[:3]
            for words in map(str.split, path.read_text().splitlines())
            if len(words) > 3 and (path.suffix != ".ptx" or "." in words[3])
        ]
        points = np.vstack([scan.points for scan in gs.read_all(path)])
        assert sorted(points.tolist()) == sorted(np.array(rows, float).tolist())


def test_depth_folders(data):
    folder = data / "range/primesense_bunny"
    scans = gs.read_all(folder, camera=folder / "Intrinsic.txt", mask="mask_*.png")
    assert len(scans) == 36
    for number, scan in enumerate(scans):
        depth, mask = (
            np.asarray(Image.open(folder / f"{kind}_{number}.png")) for kind in ("depth", "mask")
        )
        np.testing.assert_array_equal(
            scan.points[:, 2], depth[(depth > 0) & (mask.reshape(480, 640, -1)[..., 0] > 0)] / 1000
        )
    for path in files(data, "frame-*.depth.png"):
        depth, scan = (
            np.asarray(Image.open(path)),
            gs.read(path, camera=path.with_name("camera-intrinsics.txt")),
        )
        np.testing.assert_array_equal(
            scan.points[:, 2], depth[(depth > 0) & (depth < 65535)] / 1000
        )


def test_a_bop_frame_is_in_millimetres(data):
    scene = data / "range/bop_lmo/test/000002"
    depth = np.asarray(Image.open(scene / "depth/000003.png"))
    scan = gs.read(scene / "depth/000003.png", camera=scene / "scene_camera.json")
    np.testing.assert_array_equal(scan.points[:, 2], depth[depth > 0])


@pytest.mark.parametrize(
    ("group", "conf", "count"), [("bunny", "bun.conf", 10), ("dragon", "dragonStandRight.conf", 15)]
)
def test_a_conf_gives_its_scans_with_their_poses(data, group, conf, count):
    scans = gs.read_all(Scan(data, group, conf).path)
    assert len(scans) == count
    first, second = (scan.transformed(scan.pose).points for scan in scans[:2])
    assert np.median(KDTree(first).query(second)[0]) < 0.001
