import numpy as np
import pytest

import geoscale as gs
from benchmarks.simulators import photographs as ph
from geoscale import reflectance as rf
from geoscale.io.photos import displayed
from geoscale.reflectance.inverse.smoothness import number_of
from geoscale.reflectance.inverse.spatially_varying import fit_strengths
from geoscale.reflectance.rendering.tables import by_entry, by_texel, table_of

BALL, LIGHT, LAMP = ph.ball(40), rf.studio().resized(32), rf.PointLights([0.4, -0.3, -0.85], 2.0)
PLASTIC = rf.DSBRDF([rf.Lobe.constant([0.12, 0.04, 0.02], 0.2), rf.Lobe.constant(0.7, 120)])


def unlike(first, second):
    """The error between two (material, light) pairs on the ball."""
    return ph.difference(*(rf.render(BALL, *each)[BALL.mask] for each in (first, second)))


@pytest.fixture(scope="module")
def photo():
    return ph.photographed(BALL, PLASTIC, LIGHT)


@pytest.fixture(scope="module")
def found(photo):
    return rf.decompose(photo, BALL)


def test_a_picture_is_linear_in_the_table_and_in_the_light():
    normals, table = BALL.normals[BALL.mask], table_of(PLASTIC)
    expected = rf.render(BALL, PLASTIC, LIGHT)[BALL.mask]
    assert np.allclose(
        np.einsum("cne,ce->nc", by_entry(normals, LIGHT), table), expected, rtol=0.04
    )
    assert np.allclose(
        np.einsum("cnij,ijc->nc", by_texel(normals, table, 32), LIGHT.texels), expected, rtol=0.07
    )


def test_material_and_light_come_apart(found):
    assert (
        unlike((found.brdf, LAMP), (PLASTIC, LAMP))
        < unlike((rf.DSBRDF.matte(), LAMP), (PLASTIC, LAMP)) / 2
    )
    assert unlike((PLASTIC, found.environment), (PLASTIC, LIGHT)) < 0.13
    assert found
    assert found.error < 0.05
    assert found.residual < 0.08
    assert not found.painted
    assert 0.007 < found.noise < 0.03
    # The rendering has the shadows of the integrated normals, which on a ball are next to none.
    assert np.allclose(found.rendering, rf.render(BALL, found.brdf, found.environment), rtol=0.002)
    assert np.allclose(found.diffuse + found.specular, found.rendering, rtol=0.03)


def test_the_material_takes_the_colour_and_the_light_the_exposure(photo, found):
    assert found.brdf.albedo().max() == pytest.approx(0.5, rel=0.05)
    assert ph.chromaticity_error(found.brdf, PLASTIC) < 8
    doubled = rf.decompose(2 * photo, BALL)
    assert np.allclose(
        doubled.brdf.evaluate([0, 0.5], 0.3), found.brdf.evaluate([0, 0.5], 0.3), rtol=0.01
    )
    assert np.allclose(doubled.environment.mean(), 2 * found.environment.mean(), rtol=0.01)


def test_under_a_known_light_the_albedo_is_absolute(photo):
    brdf = rf.decompose(photo, BALL, light=LIGHT).brdf
    assert np.allclose(brdf.albedo(), PLASTIC.albedo(), rtol=0.1)
    assert unlike((brdf, LAMP), (PLASTIC, LAMP)) < 0.06


def test_a_clipped_highlight_is_a_lower_bound(photo):
    white = np.quantile(photo[BALL.mask], 0.96)
    found = rf.decompose(displayed(photo, white), BALL, brdf=PLASTIC, light_prior="potts")
    assert found.rendering.max() > 1.2
    assert np.allclose(white * found.environment.mean(), LIGHT.mean(), rtol=0.15)


def test_shadows_and_wrong_normals_leave_a_lamp_in_place():
    ball = ph.ball(128)
    image = ph.photographed(ball, PLASTIC, LAMP)
    image[70:90, 30:60] *= 0.1
    found = rf.decompose(image, ph.perturbed(ball, 5), point_lights=1)
    assert ph.angle(found.environment.directions[0], LAMP.directions[0]) < 1.5


def test_two_lamps_on_a_known_material():
    lamps = rf.PointLights([[0.6, -0.2, -0.7], [-0.5, 0.4, -0.7]], [[3, 3, 3], [1, 1, 2]])
    found = rf.decompose(ph.photographed(BALL, PLASTIC, lamps), BALL, brdf=PLASTIC, point_lights=2)
    order = np.argsort(-found.environment.intensities[:, 0])
    assert np.allclose(found.environment.directions[order], lamps.directions, atol=0.02)
    assert np.allclose(found.environment.intensities[order], lamps.intensities, rtol=0.06)


def test_several_photographs_share_one_material():
    ways = [LAMP.directions[0], np.array([-0.7, 0.1, -0.5])]
    results = rf.decompose(
        [ph.photographed(BALL, PLASTIC, rf.PointLights(way)) for way in ways], BALL, point_lights=1
    )
    assert results[0].brdf is results[1].brdf
    assert (
        max(
            ph.angle(each.environment.directions[0], way)
            for each, way in zip(results, ways, strict=True)
        )
        < 1
    )


def test_a_ball_of_two_materials_is_split():
    ball, left = ph.ball(64), np.arange(64) < 27
    image = np.where(
        left[:, None],
        *(ph.photographed(ball, rf.material(n), LIGHT) for n in ("blue-rubber", "yellow-paint")),
    )
    found = rf.decompose(image, ball, varying=True)
    assert np.mean((found.labels == left)[ball.mask]) > 0.95
    assert [each.albedo().argmax() for each in found.materials] == [0, 2]
    assert found.residual < 0.05


def test_potts_keeps_a_step_that_a_gaussian_blurs():
    values = np.tile(np.where(np.arange(20) < 10, 1.0, 0.3)[:, None], (4, 1, 3)) + 2
    parts, labels = np.ones((4, 20, 2, 3)) * [[1], [2]], np.zeros((4, 20), int)

    def jump(prior):
        kinds = number_of("gaussian"), number_of(prior)
        specular = fit_strengths(values, parts, labels, kinds, 0.03 * values, np.ones(parts.shape))[
            2, :, 1, 0
        ]
        return specular[9] - specular[10]

    assert jump("potts") > 1.2 * jump("gaussian") > 0


def test_a_range_image_gives_the_shape(views):
    image = rf.render(gs.NormalMap.from_surface(views[0]), PLASTIC, LAMP)
    assert (
        ph.angle(
            rf.decompose(image, views[0], point_lights=1).environment.directions[0],
            LAMP.directions[0],
        )
        < 1
    )


def test_unsure_pixels_count_for_little():
    image, wrong = ph.photographed(BALL, PLASTIC, LAMP), BALL.normals.copy()
    wrong[:24] = wrong[:24, ::-1]
    confidence = np.where(np.arange(40) < 24, 0.001, 1.0)[:, None].repeat(40, axis=1)
    errors = [
        ph.angle(
            rf.decompose(
                image, gs.NormalMap(wrong, "opencv", confidence=each), point_lights=1
            ).environment.directions[0],
            LAMP.directions[0],
        )
        for each in (confidence, None)
    ]
    assert errors[0] < 3 < 10 < errors[1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda image: image[1:], {}, "39 × 40 pixels, but the normals 40 × 40"),
        (lambda image: 0 * image, {}, "black"),
        (lambda image: image * np.nan, {}, "only 0 pixels"),
        (lambda image: image, {"light": LIGHT.scaled(1e-3)}, "same units"),
        (lambda image: image, {"point_lights": 0}, "from 1 to"),
        (lambda image: image, {"albedo": 18}, "not above 1"),
        (lambda image: image, {"albedo": 0.5, "light": LIGHT}, "nothing for an albedo"),
        (lambda image: image, {"grey_card": ~BALL.mask}, "card is black"),
        (lambda image: image, {"light_prior": "tv"}, "gaussian, l1, potts"),
    ],
)
def test_bad_input_is_named(photo, change, options, message):
    with pytest.raises(gs.InputError, match=message):
        rf.decompose(change(photo), BALL, **options)


def test_a_flat_object_is_refused(photo):
    with pytest.raises(gs.InputError, match="too few directions"):
        rf.decompose(photo, gs.NormalMap(np.tile([0, 0, 1.0], (40, 40, 1)), "opengl"))


def test_real_photographs(data):
    image, direction = next(ph.diligent(data, "bear"))
    lamps = rf.decompose(image, ph.diligent_shape(data, "bear"), point_lights=1).environment
    assert ph.angle(lamps.directions[0], direction) < 2
    folder = data / "reflectance/drmnet_sample"
    shape = gs.read_normal_map(folder / "normal.npy", "diligent", mask=folder / "mask.png")
    gold = rf.decompose(gs.read_photo(folder / "image.exr"), shape)
    (red, green, blue), (peak, flank) = gold.brdf.albedo(), gold.brdf.evaluate([0, 0.8], 0.2)[:, 1]
    assert red > 1.3 * green > 2 * blue
    assert peak > 4 * flank
    assert gold.residual < 0.15
    assert gold
    assert not gold.color_known
