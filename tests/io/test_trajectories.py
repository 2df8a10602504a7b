import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.surface.transforms import from_parts
from tests.shapes import motion

TURN = np.array([[0.0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]])
POSES = {"depth/1305031102.175304.png": TURN, "depth/1305031102.211214.png": motion(1)}


def test_tum_has_the_images_times_and_w_last(tmp_path):
    gs.write_poses(tmp_path / "a.tum", POSES)
    expected = [1305031102.175304, 1, 2, 3, 0, 0, 0.5**0.5, 0.5**0.5]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.tum")[0], expected, rtol=0, atol=1e-9)
    gs.write_poses(tmp_path / "a.tum", {"b.ply": TURN, "7.ply": TURN})
    assert list(gs.read_poses(tmp_path / "a.tum")) == ["0", "1"]


def test_kitti_has_three_rows_to_the_line(tmp_path):
    gs.write_poses(tmp_path / "00.txt", POSES, format="kitti")
    assert np.loadtxt(tmp_path / "00.txt")[0].tolist() == TURN[:3].ravel().tolist()


def test_open3d_reads_the_log(tmp_path, open3d):
    gs.write_poses(tmp_path / "a.log", POSES)
    cameras = open3d.io.read_pinhole_camera_trajectory(str(tmp_path / "a.log")).parameters
    np.testing.assert_allclose(
        [np.linalg.inv(c.extrinsic) for c in cameras], [*POSES.values()], atol=1e-9
    )


@pytest.mark.parametrize("format", ["tum", "kitti", "log"])
def test_a_trajectory_is_known_by_its_lines_and_is_rigid(tmp_path, format):
    gs.write_poses(tmp_path / "a.txt", POSES, format=format)
    (tmp_path / "a.txt").write_text("# ground truth\n\n" + (tmp_path / "a.txt").read_text())
    back = gs.read_poses(tmp_path / "a.txt")
    np.testing.assert_allclose([*back.values()], [*POSES.values()], atol=1e-12)
    with pytest.raises(gs.InputError, match="must be rigid"):
        gs.write_poses(tmp_path / f"a.{format}", {"a": np.diag([2, 2, 2, 1])})


@pytest.mark.parametrize("separator", [";", "\t", " "])
def test_a_matrix_with_decimal_commas(tmp_path, separator):
    np.savetxt(tmp_path / "a.txt", motion(0), "%.12f", separator)
    (tmp_path / "a.txt").write_text((tmp_path / "a.txt").read_text().replace(".", ","))
    np.testing.assert_allclose(gs.read_poses(tmp_path / "a.txt")["a"], motion(0), atol=1e-11)


X, Y, Z, W = 0.1, 0.3, 0.3, 0.9
EUROC = (
    "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], "
    "q_RS_x [], q_RS_y [], q_RS_z [], v_RS_R_x [m s^-1], v_RS_R_y [m s^-1], v_RS_R_z [m s^-1]"
)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("# timestamp tx ty tz qx qy qz qw", "{} 1 2 3 {x} {y} {z} {w}"),
        ("# the true trajectory of the camera in world", "{} 1 2 3 {x} {y} {z} {w}"),
        ("#time,x,y,z,qw,qx,qy,qz", "{},1,2,3,{w},{x},{y},{z}"),
        ("Time;QW;QX;QY;QZ;TX;TY;TZ", "{};{w};{x};{y};{z};1;2;3"),
        ("t pos.x pos.y pos.z rot.w rot.x rot.y rot.z", "{} 1 2 3 {w} {x} {y} {z}"),
        ("% t x y z q0 q1 q2 q3", "{} 1 2 3 {w} {x} {y} {z}"),
        ("# time, position, quaternion (w, x, y, z)", "{} 1 2 3 {w} {x} {y} {z}"),
        ("timestamp, frame, x, y, z, qx, qy, qz, qw", "{}, 0, 1, 2, 3, {x}, {y}, {z}, {w}"),
        ("qz,qy,qx,qw,z,y,x,time,note", "{z},{y},{x},{w},3,2,1,{},a note"),
        (EUROC, "{},1,2,3,{w},{x},{y},{z},7,8,9"),
    ],
)
def test_a_header_gives_the_order(tmp_path, header, row):
    rows = [row.format(time, x=X, y=Y, z=Z, w=W) for time in (1403636580838555648, 7)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    poses = gs.read_poses(tmp_path / "a.csv")
    expected = from_parts(Rotation.from_quat([X, Y, Z, W]).as_matrix(), (1, 2, 3))
    assert list(poses) == ["1403636580838555648", "7"]
    np.testing.assert_allclose(poses["7"], expected, atol=1e-12)


@pytest.mark.parametrize(
    "header", ["t x y z q1 q2 q3 q4", "t x y z ax ay az angle", "t x y z w x y z"]
)
def test_a_header_that_is_not_understood_is_not_passed_over(tmp_path, header):
    (tmp_path / "a.tum").write_text(f"{header}\n0 1 2 3 0 0 0 1\n")
    with pytest.raises(gs.InputError, match="not understood"):
        gs.read_poses(tmp_path / "a.tum")


def test_a_lost_pose_leaves_a_gap_and_a_damaged_one_is_named(tmp_path):
    text = "x,y,z,qx,qy,qz,qw\n1,2,3,0,0,0,1\n{},2,3,0,0,0,1\n1,2,3,0,0,0,1\n"
    (tmp_path / "a.csv").write_text(text.format("nan"))
    assert list(gs.read_poses(tmp_path / "a.csv")) == ["0", "2"]
    (tmp_path / "a.csv").write_text(text.format("about 1"))
    with pytest.raises(gs.InputError, match="line 3"):
        gs.read_poses(tmp_path / "a.csv")


def test_colmaps_images_are_camera_from_world_with_w_first(tmp_path):
    header = "# Image list\n#   IMAGE_ID, QW, QX, QY, QZ, TX, TY, TZ, CAMERA_ID, NAME\n"
    line = f"{0.5**0.5} 0 0 {0.5**0.5} 1 2 3 1"
    (tmp_path / "images.txt").write_text(f"{header}1 {line} a.jpg\n\n2 {line} b c.jpg\n5 6 -1\n")
    poses = gs.read_poses(tmp_path / "images.txt")
    assert list(poses) == ["a.jpg", "b c.jpg"]
    np.testing.assert_allclose(poses["b c.jpg"], np.linalg.inv(TURN), atol=1e-12)


def test_a_log_of_pairs_is_no_trajectory(tmp_path):
    (tmp_path / "gt.log").write_text("0\t1\t60\n1 0 0 1\n0 1 0 0\n0 0 1 0\n0 0 0 1\n" * 2)
    with pytest.raises(gs.InputError, match="log of pairs"):
        gs.read_poses(tmp_path / "gt.log")
