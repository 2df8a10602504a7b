import numpy as np
import pytest
from PIL import Image

import geoscale as gs
from geoscale.io.images import write_image
from geoscale.io.photos import displayed, linear
from geoscale.surface.conventions import CONVENTIONS

BALL = gs.NormalMap.sphere(40)


@pytest.mark.parametrize(
    ("name", "encode", "tolerance"),
    [
        ("n.png", lambda colors: np.round(255 * colors).astype(np.uint8), 0.01),
        ("n.png", lambda colors: np.round(65535 * colors).astype(np.uint16), 1e-4),
        ("n.exr", lambda colors: colors, 1e-6),
        ("n.exr", lambda colors: (2 * colors - 1) * BALL.mask[..., None], 1e-6),
        (
            "n.npy",
            lambda colors: np.where(colors.any(axis=2), 2 * colors.transpose(2, 0, 1) - 1, np.nan)[
                None
            ],
            1e-6,
        ),
    ],
)
@pytest.mark.parametrize("convention", ["opengl", "dsine"])
def test_normal_maps_keep_every_bit(tmp_path, name, encode, tolerance, convention):
    write_image(tmp_path / name, encode(BALL.colors(convention)))
    read = gs.read_normal_map(tmp_path / name, convention)
    assert np.array_equal(read.mask, BALL.mask)
    assert np.abs(read.normals - BALL.normals).max() < tolerance


def test_in_opengl_green_is_up():
    assert gs.NormalMap([[[0.0, 0.6, 0.8]]], "OpenGL").normals.tolist() == [[[0, -0.6, -0.8]]]


@pytest.mark.parametrize(
    ("true", "said"),
    [("opengl", "opencv"), ("dsine", "opencv"), ("directx", "moge"), ("opencv", "opengl")],
)
def test_a_map_that_faces_away_is_refused_with_its_likely_convention(true, said):
    with pytest.raises(gs.InputError, match=f"likely convention is {true}"):
        gs.NormalMap(BALL.normals * CONVENTIONS[true], said)


def test_bad_normal_maps_are_named():
    with pytest.raises(gs.InputError, match="mask is empty"):
        gs.NormalMap(BALL.normals, "opencv", ~BALL.mask)
    with pytest.raises(gs.InputError, match="must be one of"):
        gs.NormalMap(BALL.normals, "up")
    with pytest.raises(gs.InputError, match="photograph"):
        gs.NormalMap(
            np.random.default_rng(0).integers(256, size=(20, 20, 3), dtype=np.uint8), "opengl"
        )


def test_srgb_is_undone_and_clipping_is_found():
    values = np.linspace(0, 2, 300).reshape(10, 10, 3)
    found = linear(displayed(values, 1.0))
    assert np.abs(found.values - values.clip(0, 1)).max() < 0.005
    assert np.array_equal(found.clipped, values > 0.987)
    assert np.array_equal(linear(values.clip(0, 1.5)).clipped, values >= 1.5)
    assert not linear(values).clipped.any()


def test_a_jpeg_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (30, 10)).save(tmp_path / "side.JPG", exif=exif)
    assert gs.read_photo(tmp_path / "side.JPG").shape == (30, 10, 3)
