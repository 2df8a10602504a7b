import numpy as np
import pytest

import geoscale as gs
from benchmarks.simulators import photographs as ph
from geoscale import reflectance as rf
from geoscale.io.photos import displayed
from geoscale.reflectance.rendering.height_field import HeightField

PLASTIC = rf.DSBRDF([rf.Lobe.constant([0.12, 0.06, 0.03], 0.0), rf.Lobe.constant(0.5, 80)])
LAMPS = [
    rf.PointLights([np.cos(turn), np.sin(turn), -1.2 - number % 2], 1 + 0.1 * number)
    for number, turn in enumerate(np.arange(10) * np.pi / 5)
]


@pytest.fixture(scope="module")
def shape(boulder):
    return gs.NormalMap.from_surface(
        gs.synthetic.scan(boulder, gs.synthetic.look_at((60, 0, 9)), shape=(80, 80))
    )


@pytest.fixture(scope="module")
def paint(shape):
    return np.where(np.indices(shape.mask.shape).sum(axis=0) % 40 < 12, 0.4, 1.0)[..., None]


def photographed(shape, paint, lamp, seed=0):
    body, gloss = (ph.photographed(shape, rf.DSBRDF([each]), lamp, seed) for each in PLASTIC.lobes)
    return paint * body + gloss


@pytest.fixture(scope="module")
def photos(shape, paint):
    return [photographed(shape, paint, lamp, seed) for seed, lamp in enumerate(LAMPS)]


def error_of(found, shape):
    return gs.normals.errors(found.normal_map, shape).mean


def relighting_error(found, light, true):
    mask = found.normal_map.mask
    return np.median(np.abs(found.relit(light)[mask] / (true[mask] + 1e-9) - 1))


def test_a_real_plastic_is_relit_from_all_round(shape):
    """No lamp shows the gloss under light from behind, so the prior gives it Fresnel's rise.

    `PLASTIC` has no such rise, and is therefore relit only from in front.
    """
    plastic, sky = rf.material("red-plastic"), rf.Environment.uniform()
    photos = [ph.photographed(shape, plastic, lamp, seed) for seed, lamp in enumerate(LAMPS)]
    found = rf.photometric_stereo(photos, LAMPS)
    assert relighting_error(found, sky, rf.render(shape, plastic, sky)) < 0.1


def test_known_lamps_give_normals_paint_and_gloss(photos, shape, paint):
    found = rf.photometric_stereo(photos, LAMPS)
    assert found
    assert error_of(found, shape) < 1.5
    assert (
        np.median(
            np.abs(found.albedo / (paint * rf.DSBRDF(PLASTIC.lobes[:1]).albedo()) - 1)[shape.mask]
        )
        < 0.06
    )
    assert np.allclose(
        found.brdf.evaluate([0.05, 0.15], 0.2), PLASTIC.evaluate([0.05, 0.15], 0.2), rtol=0.2
    )
    in_front = rf.Environment((np.abs(np.arange(32) - 15.5) > 8)[:, None] * np.ones((16, 32, 3)))
    for light in (rf.PointLights([0.1, -0.3, -1], 2), in_front):
        assert relighting_error(found, light, photographed(shape, paint, light)) < 0.1
    assert len(gs.find_corners(found.normal_map)) > 3


def test_unknown_lamps_are_found(photos, shape):
    found = rf.photometric_stereo(photos, mask=shape.mask)
    assert error_of(found, shape) < 3
    assert (
        max(
            ph.angle(a.directions[0], b.directions[0])
            for a, b in zip(found.lamps, LAMPS, strict=True)
        )
        < 4
    )


def test_clipped_photographs_under_lamps_of_unmeasured_intensity(photos, shape):
    lamps = rf.PointLights([each.directions[0] for each in LAMPS])
    found = rf.photometric_stereo([displayed(each, 0.25) for each in photos], lamps)
    assert error_of(found, shape) < 2
    assert found.lamps[8].intensities[0, 0] / found.lamps[0].intensities[0, 0] == pytest.approx(
        1.8, 0.05
    )
    assert found.brdf.albedo().max() < 1


def test_wrong_lamps_and_noise_are_not_trusted(photos, shape):
    upside_down = [rf.PointLights(each.directions * (1, -1, 1), each.intensities) for each in LAMPS]
    assert "axes" in rf.photometric_stereo(photos, upside_down).reason
    assert not rf.photometric_stereo(photos[1::2] + photos[::2], LAMPS)
    assert not rf.photometric_stereo(list(np.random.default_rng(0).random((10, 30, 30, 3))), LAMPS)


def test_a_mirror_ball_gives_the_lamps():
    ball = gs.NormalMap.sphere(120)
    photos = [displayed(rf.render(ball, rf.material("black-phenolic"), each)) for each in LAMPS]
    for found, true in zip(rf.lamps_from_ball(photos, ball.mask), LAMPS, strict=True):
        assert ph.angle(found.directions[0], true.directions[0]) < 1
    with pytest.raises(gs.InputError, match="whole disc"):
        rf.lamps_from_ball(photos, ball.mask & (np.arange(120) < 60))


@pytest.mark.parametrize(
    "text",
    [
        "2\nb.jpg 0.6 0 0.8\na 1.jpg 0 0.6 0.8\n",
        '\ufeff2\r\n\r\n"C:\\my set\\A 1.JPG"\t0\t6e-1\t.8\r\nC:\\my set\\B.JPG\t0.6\t-0\t0.8\r\n',
        "Dome 3\nname;x;y;z\na 1;0;0,6;0,8\nb;0,6;0;0,8;\n",
        "0,0.6,0.8\n0.6,0,0.8\n",
    ],
)
def test_lamps_as_people_save_them(tmp_path, text):
    (tmp_path / "dome.lp").write_bytes(text.encode())
    lamps = rf.read_lamps(tmp_path / "dome.lp", ["set/a 1.tif", "set/b.tif"])
    assert np.allclose([each.directions[0] for each in lamps], [[0, -0.6, -0.8], [0.6, 0, -0.8]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3\na.jpg 0 0 1\nb.jpg 0 1 1\n", "promises 3"),
        ("a.jpg 0 0 1\nc.jpg 0 1 1\n", "no lamps for b.tif"),
        ("a.jpg 0 0 1\nb.jpg 0 1\n", "line 2"),
        ("z y x\n1 0 0\n1 0 1\n", "must be x, y, z"),
        ("0 0 1\n", "1 lamps without names"),
    ],
)
def test_a_damaged_list_of_lamps_is_named(tmp_path, text, cause):
    (tmp_path / "dome.lp").write_text(text)
    with pytest.raises(gs.InputError, match=cause):
        rf.read_lamps(tmp_path / "dome.lp", ["a.tif", "b.tif"])


def test_bad_input_is_named(photos):
    in_a_row = [rf.PointLights([x, 0, -1]) for x in np.linspace(-1, 1, 10)]
    for given, lamps, cause in (
        (photos[:2], None, "3 to"),
        (photos, LAMPS[1:], "each of the 10"),
        (photos, in_a_row, "one plane"),
        (photos, [rf.PointLights(-each.directions) for each in LAMPS], "behind"),
        ([*photos[:3], photos[3][1:]], None, "photograph 4 has 79"),
        ([*photos[:3], 0 * photos[3]], None, "photograph 4 is black"),
    ):
        with pytest.raises(gs.InputError, match=cause):
            rf.photometric_stereo(given, lamps)


def test_a_ridge_casts_a_shadow_as_long_as_it_is_high():
    slopes = np.zeros((20, 100))
    slopes[:, 20:25], slopes[:, 25:30] = -2, 2  # 10 pixels high
    ridge = gs.NormalMap(np.dstack([slopes, 0 * slopes, 0 * slopes - 1]), "opencv")
    lit = HeightField(ridge).lit(np.array([-3.0, 0, -1]) / 10**0.5).reshape(20, 100)[10]
    assert lit[:20].min() > 0.99
    assert lit[30:42].max() < 0.05
    assert lit[58:].min() > 0.99


def test_real_photographs(data):
    folder, true = data / "reflectance/diligent_cat", ph.diligent_shape(data, "cat")
    paths = sorted(folder.glob("0*.png"))
    lamps = rf.read_lamps(folder / "light_directions.txt", paths)
    photos = [gs.read_photo(path)[::3, ::3] for path in paths]
    true = gs.NormalMap(true.normals[::3, ::3], "opencv")
    known, unknown = (rf.photometric_stereo(photos, each, true.mask) for each in (lamps, None))
    assert known
    assert error_of(known, true) < 7
    assert error_of(unknown, true) < 10
