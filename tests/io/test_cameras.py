"""A camera file's keys are obeyed, or the file is refused."""

import json

import numpy as np
import pytest

import geoscale as gs
from tests.io.test_depth import save

PINHOLE = {"fx": 200, "fy": 210, "cx": 127.5, "cy": 95.5}
MATRIX = np.array([[200, 0, 127.5], [0, 210, 95.5], [0, 0, 1]])
#: The same camera for 1920 × 1440 pixels.
LARGE = np.array([[1500, 0, 959.5], [0, 1575, 719.5], [0, 0, 1]])
K1, K2, P1, P2, K3 = LENS = [-0.2, 0.06, 0.004, -0.003, 0.01]
NAMED = {"k1": K1, "k2": K2, "p1": P1, "p2": P2, "k3": K3}
ROW, COL = np.divmod(np.arange(192 * 256), 256)


def read(tmp_path, camera, name="camera.json", shape=(192, 256), **options):
    (tmp_path / name).write_text(camera if isinstance(camera, str) else json.dumps(camera))
    wall = save(tmp_path / "depth.png", np.full(shape, 2000, np.uint16))
    return gs.read(wall, camera=tmp_path / name, **options)


def assert_seen_through(scan, k1=0, k2=0, p1=0, p2=0, k3=0, k4=0, k5=0, k6=0):
    """OpenCV's projection puts each point at its pixel."""
    x, y = (scan.points[:, :2] / scan.points[:, 2:]).T
    r2 = x * x + y * y
    radial = np.polyval([k3, k2, k1, 1], r2) / np.polyval([k6, k5, k4, 1], r2)
    cols = 200 * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) + 127.5
    rows = 210 * (y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y) + 95.5
    assert max(np.abs(cols - COL).max(), np.abs(rows - ROW).max()) < 1e-3


def opencv(array):
    rows, cols = np.atleast_2d(array).shape
    return {
        "type_id": "opencv-matrix",
        "rows": rows,
        "cols": cols,
        "dt": "d",
        "data": np.ravel(array).tolist(),
    }


LENSES = {
    "camel case": PINHOLE | {"distCoeffs": [LENS]},
    "named": PINHOLE | {"distortion": NAMED | {"model": "plumb_bob"}},
    "nested": {"intrinsics": PINHOLE, "lens": {"distortion_coeffs": LENS}},
    "split": PINHOLE | {"radialDistortion": [K1, K2, K3], "tangential": [P1, P2]},
    "text": PINHOLE | {"Distortion": " ".join(map(str, LENS))},
    "beside colour": {"depth": PINHOLE | NAMED, "color": PINHOLE | {"k1": 9}, "rgb_dist": [9]},
    "OpenCV": {
        "camera_matrix": opencv(MATRIX),
        "distortion_coefficients": opencv(LENS),
        "image_width": 256,
        "image_height": 192,
    },
    "OpenCV's tutorial": {"mtx": MATRIX.tolist(), "dist": [LENS], "rvecs": [[1, 2, 3]]},
    "ROS": {
        "header": {"frame_id": "depth"},
        "height": 192,
        "width": 256,
        "distortion_model": "plumb_bob",
        "D": LENS,
        "K": MATRIX.ravel().tolist(),
        "R": np.eye(3).ravel().tolist(),
        "P": [1] * 12,
        "binning_x": 0,
        "roi": {"x_offset": 0, "width": 0, "do_rectify": False},
    },
    "Kalibr": {
        "camera_model": "pinhole",
        "intrinsics": [*PINHOLE.values()],
        "distortion_model": "radtan",
        "distortion_coeffs": LENS,
        "resolution": [256, 192],
    },
    "nerfstudio": {
        "camera_model": "OPENCV",
        "fl_x": 1500,
        "fl_y": 1575,
        "cx": 960,
        "cy": 720,
        "w": 1920,
        "h": 1440,
        "k4": 0,
        "frames": [{"file_path": "a.png"}],
    }
    | NAMED,
}


@pytest.mark.parametrize("tool", LENSES)
def test_distortion_is_undone_under_any_usual_key(tmp_path, tool):
    assert_seen_through(read(tmp_path, LENSES[tool]), *LENS)


def test_the_rational_model_of_a_kinect(tmp_path):
    lens = [5.1, 3.3, 1e-4, -1e-4, 0.17, 5.4, 5.0, 0.9]
    camera = PINHOLE | {"distortion_model": "rational_polynomial", "D": lens}
    assert_seen_through(read(tmp_path, camera), *lens)


@pytest.mark.parametrize(
    "keys",
    [
        {"camera_model": "OPENCV_FISHEYE", "k1": 0.03},
        {"distortion_model": "equidistant", "D": [0, 0, 0, 0]},
        {"is_fisheye": True},
        {"camera_type": "fisheye"},
        {"fisheye": {"k1": 0.1}},
        {"k1": 0.1, "k4": 0.01},
        {"model": "division", "k1": 0.1},
        {"xi": 0.9},
        {"distortion": {"a": 0.1}},
        {"distortion": 0.1},
        {"lensDistortionLookupTable": [0, 0.01, 0.02]},
        {"dist": [0] * 8 + [0.1]},
        {"dist": LENS, "k1": 0.5},
        {"roi": {"x_offset": 8}},
    ],
    ids=str,
)
def test_a_lens_that_is_not_undone_is_refused(tmp_path, keys):
    with pytest.raises(gs.InputError, match=r"lens model|distortion|roi"):
        read(tmp_path, PINHOLE | keys)


def test_what_says_nothing_of_the_lens_is_no_cause_to_refuse(tmp_path):
    keys = {"max_distance": 5, "undistorted": True, "model": "D435", "coeffs": [0] * 5}
    assert_seen_through(read(tmp_path, PINHOLE | keys | {"distortion": None, "type": "depth"}))


def test_distortion_beside_a_matrix_in_text(tmp_path):
    rows = "200 0 127.5\n0 210 95.5\n0 0 1\n"
    assert_seen_through(read(tmp_path, rows + "distortion: 0 0.0 0 0", "k.txt"))
    with pytest.raises(gs.InputError, match="states distortion"):
        read(tmp_path, rows + "distortion: -0.2 0 0 0", "k.txt")


PHONES = {
    "Polycam": {
        "fx": 800,
        "fy": 840,
        "cx": 511.5,
        "cy": 383.5,
        "width": 1024,
        "height": 768,
        "t_00": 1,
        "blur_score": 9,
    },
    "Record3D": {"K": LARGE.T.ravel().tolist(), "w": 1920, "h": 1440, "dw": 256, "dh": 192},
    "Apple": {
        "intrinsicMatrix": LARGE.T.tolist(),
        "intrinsicMatrixReferenceDimensions": [1920, 1440],
    },
    "no size": {"intrinsics": LARGE.ravel().tolist()},
}


@pytest.mark.parametrize("app", PHONES)
def test_a_phones_matrix_is_scaled_to_its_depth_image(tmp_path, app):
    assert_seen_through(read(tmp_path, PHONES[app]))


@pytest.mark.parametrize(
    ("camera", "shape"),
    [(PINHOLE, (96, 128)), (PINHOLE, (384, 512)), (PINHOLE | {"w": 256, "h": 192}, (144, 256))],
)
def test_a_matrix_of_another_image_is_refused_where_it_cannot_be_scaled(tmp_path, camera, shape):
    with pytest.raises(gs.InputError, match="pixels, but the camera"):
        read(tmp_path, camera, shape=shape)


def test_a_crop_may_have_its_centre_anywhere_if_it_says_its_size(tmp_path):
    scan = read(tmp_path, PINHOLE | {"w": 20, "h": 10}, shape=(10, 20))
    np.testing.assert_allclose(scan.points[0], (-127.5 / 100, -95.5 / 105, 2))


@pytest.mark.parametrize(
    ("keys", "options", "depth", "unit"),
    [
        ({}, {}, 2, None),
        ({}, {"unit": "m"}, 2, "m"),
        ({}, {"unit": "mm"}, 2000, "mm"),
        ({"depth_units": 0.0001}, {}, 0.2, "m"),
        ({"depth_unit": "mm"}, {"unit": "cm"}, 200, "cm"),
        ({"depth_scale": 5000}, {"depth_scale": 1}, 2000, None),
        ({"cam_K": MATRIX.ravel().tolist(), "depth_scale": 0.1}, {}, 200, "mm"),
    ],
)
def test_a_depth_images_unit(tmp_path, keys, options, depth, unit):
    scan = read(tmp_path, PINHOLE | keys, **options)
    assert (scan.points[0, 2], scan.unit) == (pytest.approx(depth), unit)
