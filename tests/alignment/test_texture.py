"""Texture, its term in ICP and its measurements, none of which need the verifier."""

from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale.alignment.evidence.measurements import measure
from geoscale.alignment.evidence.texture import (
    texture_measurements,
    texture_support,
    textured_pairings,
)
from geoscale.alignment.icp.schedules import fit_closely
from geoscale.alignment.pairing import Pairing
from geoscale.assembly.joint import refine_jointly
from geoscale.assembly.workers import workers
from geoscale.features.texture import texture_of
from geoscale.surface.thinning import thinned
from geoscale.surface.transforms import from_parts
from tests.painted import blots, painted, stripes, wall_views
from tests.shapes import gap, truth


def textured(scans, field="colors"):
    pairing = Pairing(*map(gs.describe, scans), texture=field)
    return pairing, pairing.converted(truth(*scans))


def support(scans, field="colors"):
    return texture_support(texture_measurements(*textured(scans, field)))


def test_exposure_white_balance_and_smooth_light_leave_the_texture_as_it_is():
    scan = painted(wall_views()[0], blots(0))
    light = np.exp(0.4 * scan.points[:, :1]) * (0.7, 0.6, 0.45)
    dimmed = replace(scan, colors=(scan.colors * light).astype(np.uint8))
    first, second = (texture_of(gs.describe(each), "colors", 7).values for each in (scan, dimmed))
    assert np.corrcoef(first.ravel(), second.ravel())[0, 1] > 0.98


def test_icp_follows_the_texture_along_a_wall_and_without_it_stays():
    scans = [painted(each, blots(0)) for each in wall_views()]
    pairing, true = textured(scans)
    start = from_parts(np.eye(3), (0.012, -0.01, 0)) @ true
    for each, low, high in ((pairing, 0, 0.002), (replace(pairing, texture=None), 0.01, 1)):
        found = pairing.converted(fit_closely(each, start[None])[0])
        assert low < gap(scans[0], found, truth(*scans)) < high


def test_the_same_paint_holds_a_pose_and_another_paint_or_stripes_do_not():
    first, second = wall_views()
    assert support([painted(first, blots(0)), painted(second, blots(0))]) > 5
    assert support([painted(first, blots(0)), painted(second, blots(1))]) == 0
    assert support([painted(first, stripes), painted(second, stripes)]) < 0.2


def test_intensities_count_in_any_unit_and_with_some_missing():
    scans = [painted(each, blots(0)) for each in wall_views()]
    first, second = (each.colors.mean(axis=1) for each in scans)
    first[::50] = np.nan
    scans = [
        replace(scan, colors=None, intensities=values)
        for scan, values in zip(scans, (first / 255, 9 * second - 2048), strict=True)
    ]
    assert support(scans, "intensities") > 3


def test_a_pattern_that_goes_with_the_camera_proves_nothing():
    scan = painted(wall_views()[0], blots(0))
    noise = np.random.default_rng(0).normal(0, 3e-4, scan.points.shape)
    assert support([scan, replace(scan, points=scan.points + noise)]) == 0


@pytest.mark.parametrize("colors", [None, 0, 200])
def test_missing_or_constant_colours_are_not_looked_at(colors):
    first, second = wall_views()
    if colors is not None:
        second = replace(second, colors=np.full(second.points.shape, colors, np.uint8))
    pairing = Pairing(gs.describe(painted(first, blots(0))), gs.describe(second))
    assert textured_pairings(pairing) == []
    measurements = measure(pairing, pairing.converted(truth(first, second))).measurements
    assert measurements["hue_matches"] == measurements["brightness_matches"] == 0


def test_a_thinned_scan_keeps_its_colours_and_intensities():
    scan = painted(wall_views()[0], blots(0))
    scan = replace(scan, intensities=scan.points[:, 0])
    fewer = thinned(scan, 2000)
    assert len(fewer.points) < len(scan.points)
    assert np.array_equal(fewer.colors, scan.colors[fewer.indices])
    assert np.array_equal(fewer.intensities, fewer.points[:, 0])


def test_the_joint_fit_of_a_group_follows_the_texture():
    scans = [painted(each, blots(0)) for each in wall_views()]
    start = from_parts(np.eye(3), (0.004, 0.003, 0)) @ truth(*scans[::-1])
    features = list(map(gs.describe, scans))
    with workers(features, None) as run:
        poses = refine_jointly(features, {0: np.eye(4), 1: start}, False, run).poses
    assert gap(scans[1], poses[1], truth(*scans[::-1])) < 0.002
