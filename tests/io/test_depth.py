import json

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile

import geoscale as gs
from tests.shapes import CAMERA

METRES = 0.5 + np.arange(1200).reshape(30, 40) / 100
METRES[3, 4] = 0
EXPECTED = gs.Surface.from_depth(METRES, CAMERA)


def save(path, image):
    if path.suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(image))
    elif path.suffix == ".tif":
        tifffile.imwrite(path, image, compression="lzw")
    elif path.suffix == ".exr":
        OpenEXR.File({}, {"RGB": image} if image.ndim == 3 else {"Z": image}).write(str(path))
    else:
        np.save(path, image)
    return path


def whole(scale, missing=0):
    return np.where(METRES > 0, (METRES * scale).round(), missing).astype(np.uint16)


@pytest.mark.parametrize(
    ("name", "image", "scale"),
    [
        ("d.png", whole(1000), None),
        ("d.png", whole(5000, 65535), 5000),
        ("d.png", np.dstack([whole(1000)] * 3), 1000),
        ("d.tif", whole(1000), None),
        ("d.tif", METRES, None),
        ("d.exr", np.where(METRES > 0, METRES, np.inf).astype(np.float32), None),
        ("d.exr", np.dstack([METRES] * 3).astype(np.float32), None),
        ("d.npy", np.where(METRES > 0, METRES * 1000, np.nan), 1000),
    ],
)
def test_all_encodings_agree_and_nothing_is_cut_off_by_range(tmp_path, name, image, scale):
    scan = gs.read(save(tmp_path / name, image), camera=CAMERA, depth_scale=scale)
    np.testing.assert_array_equal(scan.grid, EXPECTED.grid)
    np.testing.assert_allclose(scan.points, EXPECTED.points, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "unit"),
    [
        ("k.txt", "60 0 19.5\n0 62 14.5\n0 0 1", 1),
        ("k.csv", "\ufeffColour camera 1\r\n60, 0, 19.5\r\n\r\n0, 62, 14.5\r\n0, 0, 1\r\n", 1),
        (
            "k.json",
            json.dumps({"width": 40, "height": 30, "intrinsic_matrix": CAMERA.T.ravel().tolist()}),
            1,
        ),
        (
            "k.json",
            json.dumps({"fx": 60, "fy": 62, "cx": 19.5, "cy": 14.5, "depth_scale": 0.1}),
            100,
        ),
        (
            "k.json",
            json.dumps({"8": {}, "12": {"cam_K": CAMERA.ravel().tolist(), "depth_scale": 1}}),
            1000,
        ),
    ],
)
def test_camera_files(tmp_path, name, text, unit):
    (tmp_path / name).write_bytes(text.encode())
    scan = gs.read(save(tmp_path / "000012.png", whole(1000)), camera=tmp_path / name)
    np.testing.assert_allclose(scan.points, EXPECTED.points * unit)


def test_a_folder_takes_one_camera_and_a_mask_pattern(tmp_path):
    np.savetxt(tmp_path / "camera.txt", CAMERA)
    for number in (10, 2):
        save(tmp_path / f"depth_{number}.png", whole(1000))
        save(
            tmp_path / f"mask_{number}.png", np.uint16(9) * (np.indices((30, 40))[0] >= 30 - number)
        )
        save(tmp_path / f"color_{number}.png", np.ones((30, 40, 3), np.uint8))
    scans = gs.read_all(tmp_path, camera=tmp_path / "camera.txt", mask="mask_*.png")
    assert [len(scan.points) for scan in scans] == [80, 400]
    with pytest.raises(gs.InputError, match="depth images need camera"):
        gs.read_all(tmp_path)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (whole(1000), {}, "needs its camera"),
        (whole(10).astype(np.uint8), {"camera": CAMERA}, "8 bits"),
        (
            whole(1000),
            {"camera": CAMERA, "mask": np.ones((3, 3))},
            r"mask must have the shape \(30, 40\)",
        ),
        (whole(1000), {"camera": "nowhere.txt"}, "nowhere.txt: No such file"),
        (whole(0), {"camera": CAMERA}, "all are missing"),
    ],
)
def test_what_is_missing_is_named(tmp_path, image, options, message):
    with pytest.raises(gs.InputError, match=f"d.png: .*{message}"):
        gs.read(save(tmp_path / "d.png", image), **options)


@pytest.mark.parametrize("name", ["d.png", "d.tif", "d.exr", "d.npy"])
def test_a_truncated_image_is_named(tmp_path, name):
    path = save(tmp_path / name, whole(1000) if "png" in name else METRES.astype(np.float32))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(gs.InputError, match=f"{name}: it is (truncated|not valid)"):
        gs.read(path, camera=CAMERA)


PINHOLE = {"fx": 60, "fy": 62, "cx": 19.5, "cy": 14.5}
REALSENSE = {"fx": 60, "fy": 62, "ppx": 19.5, "ppy": 14.5, "width": 40, "height": 30}


def with_camera(tmp_path, camera, **options):
    (tmp_path / "k.json").write_text(json.dumps(camera))
    return gs.read(save(tmp_path / "d.png", whole(1000)), camera=tmp_path / "k.json", **options)


@pytest.mark.parametrize(
    ("camera", "unit"),
    [
        (PINHOLE | {"depth_scale": 5000}, 0.2),
        (REALSENSE | {"depth_scale": 0.0001, "model": "brown_conrady", "coeffs": [0] * 5}, 0.1),
        ({"intrinsic_matrix": CAMERA.T.ravel().tolist(), "depth_scale": 0.00025}, 0.25),
        ({"intrinsic_matrix": CAMERA.tolist(), "depth_scale": 4000}, 0.25),
        ({"Depth_Units": 0.01, "color": PINHOLE | {"fx": 9}, "depth": REALSENSE}, 10),
        ({"camera": PINHOLE | {"w": 40, "h": 30, "scale": 500}}, 2),
        (
            {f"rectified.0.{key}": "720" for key in REALSENSE}
            | {f"rectified.1.{key}": str(value) for key, value in REALSENSE.items()},
            1,
        ),
    ],
)
def test_a_depth_scale_multiplies_or_divides_as_its_tool_means_it(tmp_path, camera, unit):
    np.testing.assert_allclose(with_camera(tmp_path, camera).points, EXPECTED.points * unit)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"depth_scale": 10}, "could multiply or divide"),
        ({"depth_scale": 0}, "positive"),
        ({"model": "kannala_brandt4", "coeffs": [0.1, 0, 0, 0]}, "no pinhole"),
    ],
)
def test_a_camera_that_cannot_be_obeyed_is_named(tmp_path, keys, message):
    with pytest.raises(gs.InputError, match=message):
        with_camera(tmp_path, PINHOLE | keys)


def test_a_stated_scale_settles_an_ambiguous_one(tmp_path):
    scan = with_camera(tmp_path, PINHOLE | {"depth_scale": 10}, depth_scale=1000)
    np.testing.assert_allclose(scan.points, EXPECTED.points)


def test_the_lens_shows_each_point_at_its_pixel(tmp_path):
    points = with_camera(tmp_path, REALSENSE | {"coeffs": [-0.2, 0, 0.01, 0, 0]}).points
    x, y = (points[:, :2] / points[:, 2:]).T
    r2 = x * x + y * y
    seen = np.c_[x * (1 - 0.2 * r2) + 0.02 * x * y, y * (1 - 0.2 * r2) + 0.01 * (r2 + 2 * y * y)]
    np.testing.assert_allclose(seen, EXPECTED.points[:, :2] / EXPECTED.points[:, 2:], atol=1e-6)


@pytest.mark.parametrize(
    ("far", "count"), [(1e10, 30), (65504, 30), (3.4e38, 30), (100, 30), (5000, 30), (80, 1200)]
)
def test_a_far_plane_is_no_surface_but_a_far_wall_is(tmp_path, far, count):
    depth = np.where(np.eye(30, 40), 2, far).astype(np.float32)
    assert len(gs.read(save(tmp_path / "d.exr", depth), camera=CAMERA).points) == count


def test_a_photograph_colours_a_depth_image(tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    save(tmp_path / "color_7.png", photo)
    depth = save(tmp_path / "depth_7.png", whole(1000))
    (scan,) = gs.read_all(tmp_path, camera=CAMERA, color="color_*.png")
    assert np.array_equal(scan.colors, photo[METRES > 0])
    with pytest.raises(gs.InputError, match=r"colour image has \(15, 40\)"):
        gs.read(depth, camera=CAMERA, color=photo[::2])
