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
