"""`decompose` with normals that are only a prior, and on photographs that are large."""

import json

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import geoscale as gs
from benchmarks.simulators import photographs as ph
from data_samples.make import SAMPLES
from geoscale import reflectance as rf
from geoscale.io.images import read_mask
from geoscale.io.photos import displayed
from geoscale.reflectance.inverse import full_size, reduction
from geoscale.reflectance.rendering.pictures import shade
from tests.cli.test_commands import assert_picture, run

BALL, LAMP = ph.ball(72), rf.PointLights([-0.5, -0.35, -0.8], 3.0)
ORANGE = rf.Lobe.constant([0.2, 0.08, 0.02], 0.0)
GLOSSY = rf.DSBRDF([ORANGE, rf.Lobe.constant(0.25, 60), rf.Lobe.constant(0.7, 400)])
ROWS, COLS = np.indices(BALL.mask.shape)


def roughly(shape):
    """A predictor whose normals are off by about 10°, smoothly, and that gives no confidence."""
    errors = gaussian_filter(np.random.default_rng(1).normal(size=(72, 72, 3)), 4, axes=(0, 1))
    normals = shape.normals + 0.14 * errors / errors.std() * (1, 1, 0)
    return lambda photo, mask: gs.NormalMap(normals, "opencv", shape.mask)


def from_photo(image, **options):
    return rf.decompose(image, mask=BALL.mask, predictor=roughly(BALL), **options)


def gloss_of(brdf):
    return brdf.evaluate(0.0, 0.3).mean() / brdf.evaluate(0.7, 0.3).mean()


def test_rough_normals_are_refined_and_a_highlight_is_gloss_and_not_paint():
    tungsten = np.array([1.0, 0.75, 0.5])
    image = ph.photographed(BALL, GLOSSY, LAMP.scaled(tungsten))
    found = from_photo(image)
    assert found
    assert found.refined
    before = gs.normals.errors(roughly(BALL)(None, None), BALL).mean
    assert gs.normals.errors(found.normal_map, BALL).mean < 0.85 * before
    assert gloss_of(found.brdf) > 5
    peak = np.unravel_index(image[..., 2].argmax(), BALL.mask.shape)
    assert np.allclose(found.albedo[peak], np.median(found.albedo[BALL.mask], axis=0), atol=0.04)
    assert found.color_known
    assert ph.angle(found.environment.mean(), tungsten) < 6


def test_a_matte_object_stays_matte_and_keeps_its_paint_within_white():
    paint = np.where((np.abs(ROWS + COLS - 60) < 8)[..., None], 0.9, [0.05, 0.12, 0.2])
    image = paint * ph.photographed(BALL, rf.DSBRDF.matte(), rf.studio().resized(8))
    found = from_photo(displayed(image), point_lights=False)
    assert found
    assert not found.color_known
    assert gloss_of(found.brdf) < 1.5
    assert ph.paint_error(found.albedo[BALL.mask], paint[BALL.mask]) < 0.15
    assert ph.angle(np.median(found.albedo[BALL.mask & (paint[..., 0] > 0.5)], 0), np.ones(3)) < 5
    assert 0.6 < np.quantile(found.albedo[BALL.mask], 0.95) < 1


def test_a_refusal_does_not_blame_the_user_for_our_normals():
    blotches = gaussian_filter(np.random.default_rng(0).normal(size=(72, 72)), 2)
    found = from_photo(np.exp(0.6 * blotches / blotches.std()), point_lights=1)
    assert not found
    assert "lit from one side" in found.reason
    assert "check" not in found.reason


def test_a_depth_frame_corrects_the_prediction_and_must_match_it():
    camera = [[2000, 0, 35.5], [0, 2000, 35.5], [0, 0, 1]]
    noise = np.random.default_rng(0).normal(0, 0.8, BALL.mask.shape)
    has_depth = BALL.mask & (np.hypot(ROWS - 30, COLS - 40) > 5)
    image, predictor = ph.photographed(BALL, rf.DSBRDF([ORANGE]), LAMP), roughly(BALL)
    results = [
        rf.decompose(
            image,
            gs.Surface.from_depth(
                (2000 + sign * 36 * BALL.normals[..., 2] + noise) * has_depth, camera
            ),
            mask=BALL.mask,
            predictor=predictor,
            point_lights=1,
        )
        for sign in (1, -1)
    ]
    assert results[0]
    assert results[0].normal_map.mask[30, 40]
    before = gs.normals.errors(predictor(None, None), BALL).mean
    assert gs.normals.errors(results[0].normal_map, BALL).mean < 0.7 * before
    assert "match pixel for pixel" in results[1].reason


def test_a_large_photograph_is_solved_small_and_keeps_its_fine_paint(monkeypatch):
    monkeypatch.setattr(full_size, "_ACROSS", 48)
    monkeypatch.setattr(reduction, "_BAND", 3000)
    ball = gs.NormalMap(np.pad(ph.ball(144).normals, [(5, 20), (31, 2), (0, 0)]), "opencv")
    lines = np.where(np.arange(177) % 7 == 0, 0.4, 1.0)[:, None]
    matte, other = rf.DSBRDF.matte(0.5), rf.PointLights([0.3, 0.1, -1])
    found = rf.decompose(lines * rf.render(ball, matte, LAMP), ball, light=LAMP, varying=1)
    lit = ball.normals @ LAMP.directions[0] > 0.3
    true = np.broadcast_to(lines, found.albedo.shape)
    assert ph.paint_error(found.albedo[lit], true[lit]) < 0.08
    relit = lines * rf.render(ball, matte, other)
    assert ph.relighting_error(found.relit(other)[lit], relit[lit]) < 0.08
    assert np.array_equal(found.labels >= 0, ball.mask)
    assert not found.albedo[~ball.mask].any()


def test_interpolated_reflections_are_those_of_each_pixel():
    normals, light = gs.NormalMap.sphere(200).normals.reshape(-1, 3), rf.studio().resized(16)
    normals = normals[normals[:, 2] < -0.2]
    whole, some = (shade(each, rf.material("chrome"), light) for each in (normals, normals[::50]))
    assert ph.relighting_error(whole[::50], some) < 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": BALL.mask, "at": (3, 3)}, "not both"),
        ({"at": (3, 99)}, "outside the photograph"),
        ({"mask": BALL.mask[1:]}, "mask"),
    ],
)
def test_a_wrong_choice_of_object_is_named(options, message):
    with pytest.raises(gs.InputError, match=message):
        rf.decompose(np.ones((72, 72, 3)), **options)


def test_a_real_painted_object(data):
    _, photo, shape, paint = next(each for each in ph.painted_objects(data) if each.name == "phone")
    found = rf.decompose(photo, shape, point_lights=1)
    assert found
    assert ph.paint_error(found.albedo[shape.mask], paint[shape.mask]) < 0.2
    assert ph.angle(found.environment.mean(), np.ones(3)) < 5


def test_a_real_frame_that_is_upside_down_is_refused(data, extra):
    extra("transformers")
    _, photo, frame, true = next(each for each in ph.framed_objects(data) if "chef" in each[0])
    depths = np.where(frame.grid >= 0, frame.points[frame.grid, 2], 0)[::-1, ::-1]
    turned = gs.Surface.from_depth(depths, [[1067, 0, 319.5], [0, 1067, 239.5], [0, 0, 1]])
    assert not rf.decompose(photo, turned, mask=true.mask)


def test_the_command_needs_only_a_photograph(tmp_path, extra):
    extra("transformers")
    done = run("decompose", SAMPLES / "reflectance/photo.png", "-o", tmp_path, "--json")
    assert json.loads(done.stdout)["photographs"][0]["refined"]
    true, mask = (
        gs.read_normal_map(SAMPLES / "reflectance/normals.png", "opengl"),
        tmp_path / "mask.png",
    )
    assert (read_mask(mask) ^ true.mask).sum() < 0.05 * true.mask.sum()
    assert gs.normals.errors(gs.read_normal_map(tmp_path / "normals.png", "opengl"), true).mean < 20
    assert_picture(tmp_path / "decomposition.png")


def test_a_picture_that_is_predicted_to_be_nearly_flat_is_refused():
    """Under a grazing lamp, any pattern is the shading of some faint relief."""
    slopes = gaussian_filter(np.random.default_rng(0).normal(size=(72, 72, 3)), 5, axes=(0, 1))
    normals = 0.12 * slopes / slopes.std() * (1, 1, 0) - (0, 0, 1)
    relief = gs.NormalMap(normals, "opencv", BALL.mask, np.full((72, 72), 0.7))
    image = ph.photographed(relief, rf.DSBRDF([ORANGE]), rf.PointLights([-0.9, 0, -0.4], 3.0))
    assert "looks flat" in rf.decompose(image, mask=BALL.mask, predictor=lambda *_: relief).reason
