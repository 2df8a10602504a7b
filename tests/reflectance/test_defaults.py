"""What `decompose` makes of an ordinary photograph, unasked."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import geoscale as gs
from benchmarks.simulators import photographs as ph
from data_samples.make import SAMPLES
from geoscale import reflectance as rf
from geoscale.io.photos import displayed
from geoscale.reflectance.inverse.albedo_removal import remove_albedo
from geoscale.reflectance.inverse.reflectance_map import photo_of
from geoscale.reflectance.inverse.verdict import fitted_mask, reason_against_shape
from geoscale.reflectance.rendering.lights import solid_angles, texel_directions

BALL, LIGHT, LAMP = ph.ball(56), rf.studio().resized(16), rf.PointLights([0.4, -0.3, -0.85], 2.0)
TUNGSTEN = np.array([1.0, 0.6, 0.3])


def plastic(*body):
    return rf.DSBRDF([rf.Lobe.constant(body, 0.0), rf.Lobe.constant(1.6, 900)])


@pytest.fixture(scope="module")
def stone(views):
    return gs.NormalMap(gs.NormalMap.from_surface(views[0]).normals[::2, ::2], "opencv")


def test_paint_under_a_lamp_is_kept_in_new_light(stone):
    paint = np.where(
        np.indices(stone.mask.shape).sum(axis=0)[..., None] % 30 < 9, [0.3, 0.4, 0.8], 1
    )
    matte, other = rf.DSBRDF.matte(0.5), rf.PointLights([-0.2, 0.2, -1])
    found = rf.decompose(paint * ph.photographed(stone, matte, LAMP), stone)
    assert found
    assert found.painted
    assert ph.angle(found.environment.directions[0], LAMP.directions[0]) < 3
    true = (paint * rf.render(stone, matte, other))[stone.mask]
    assert ph.relighting_error(found.relit(other)[stone.mask], true) < 0.1
    assert ph.relighting_error(found.albedo[stone.mask], paint[stone.mask]) < 0.12


@pytest.mark.parametrize("options", [{}, {"varying": True}])
def test_blotches_on_a_ball_are_not_trusted(options):
    blotches = gaussian_filter(np.random.default_rng(0).normal(size=(56, 56, 3)), 3, axes=(0, 1))
    found = rf.decompose(np.exp(0.6 * blotches / blotches.std()), BALL, **options)
    assert not found
    assert "check that the normals" in found.reason
    assert found.residual > 0.02


def test_the_picture_of_another_shape_is_not_trusted(stone):
    image = ph.photographed(stone, rf.material("pvc"), LAMP) + 0.01
    found = rf.decompose(image[::-1, ::-1], stone, point_lights=1)
    assert "does not follow the shape" in found.reason
    assert found.relit(LAMP).shape == image.shape


def test_a_reflection_on_a_ball_is_not_taken_for_paint(data):
    ball = ph.ball(96)
    image = ph.photographed(
        ball, rf.material("ss440"), ph.probes(data)["studio_small_03"].resized(32)
    )
    photo = photo_of(image, ball)
    assert remove_albedo(photo, fitted_mask(photo)) is photo


def test_a_cast_shadow_is_no_material():
    image = ph.photographed(BALL, plastic(0.12, 0.04, 0.02), LAMP)
    image[28:46, 14:36] *= 0.2
    assert len(rf.decompose(image, BALL, varying=True, point_lights=1).materials) == 1


def test_two_colours_on_a_ball_are_two_materials():
    halves = [
        ph.photographed(BALL, plastic(*body), LAMP)
        for body in ((0.12, 0.04, 0.02), (0.02, 0.06, 0.12))
    ]
    found = rf.decompose(np.where((np.arange(56) < 33)[:, None], *halves), BALL)
    assert [each.albedo().argmax() for each in found.materials] == [0, 2]


@pytest.mark.parametrize(("body", "tint"), [((0.2, 0.2, 0.2), TUNGSTEN), ((0.15, 0.015, 0.01), 1)])
def test_highlights_give_the_colour_to_the_right_side(body, tint):
    light = LIGHT.scaled(tint)
    found = rf.decompose(ph.photographed(BALL, plastic(*body), light), BALL)
    assert found.color_known
    assert ph.angle(found.environment.mean(), light.mean()) < 8


def test_a_card_or_an_albedo_settles_what_a_matte_object_cannot():
    matte, lamp = rf.DSBRDF.matte([0.7, 0.5, 0.2]), LAMP.scaled(TUNGSTEN)
    image, card = ph.photographed(BALL, matte, lamp), np.zeros((56, 56), bool)
    card[:5, :5] = True
    image[card] = 0.18 / np.pi * 0.85 * lamp.intensities
    assert not rf.decompose(image, BALL).color_known
    for options in ({"grey_card": card}, {"albedo": matte.albedo()}):
        found = rf.decompose(image, BALL, **options)
        assert found.color_known
        assert np.allclose(found.brdf.albedo(), matte.albedo(), rtol=0.07)
        assert np.allclose(found.environment.mean(), lamp.mean(), rtol=0.07)


def test_a_clipped_softbox_on_a_dark_glossy_ball_stays_the_key_light():
    towards = texel_directions(32, 64) @ np.array([-0.5, -0.5, -0.707])
    light = rf.Environment(np.where(towards > np.cos(0.25), 60.0, 0.3)[..., None] * np.ones(3))
    image = ph.photographed(BALL, rf.material("black-obsidian"), light)
    found = rf.decompose(
        displayed(image, 8 * np.median(image[BALL.mask])), BALL, point_lights=False
    )
    powers = found.environment.texels.mean(axis=2) * solid_angles(32, 64)[:, None]
    assert powers[towards > np.cos(0.45)].sum() > powers.sum() / 3
    assert towards.flat[powers.argmax()] > np.cos(0.3)


def test_a_real_painted_figure_is_relit(data):
    shape, photos = ph.diligent_shape(data, "cat"), list(ph.diligent(data, "cat"))
    found = rf.decompose(ph.as_jpeg(photos[3][0], shape.mask), shape)
    assert found
    image, direction = photos[4]
    assert (
        ph.relighting_error(found.relit(rf.PointLights(direction))[shape.mask], image[shape.mask])
        < 0.25
    )


@pytest.mark.parametrize("signs", [(-1, 1, 1), (1, -1, 1)])
@pytest.mark.parametrize("degrees", [0, 5])
def test_normals_with_a_negated_axis_are_noticed(signs, degrees):
    stone = gs.read_normal_map(SAMPLES / "reflectance/normals.png", "opengl")
    for shape in (ph.perturbed(each, degrees) for each in (stone, ph.ball(40))):
        assert reason_against_shape(shape) is None
        assert "negated" in reason_against_shape(gs.NormalMap(shape.normals * signs, "opencv"))


def test_normals_in_the_wrong_convention_are_not_trusted():
    ball = ph.ball(32)
    image = rf.render(ball, rf.material("pvc"), rf.PointLights([0, -0.6, -0.8]))
    found = rf.decompose(
        image, gs.NormalMap(ball.colors("opengl"), "directx", ball.mask), point_lights=1
    )
    assert not found
    assert "convention" in found.reason
