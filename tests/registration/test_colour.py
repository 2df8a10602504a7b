"""Shapes that leave a pose open, with paint that settles it, and with colours that must not."""

from dataclasses import replace

import numpy as np
import pytest

import geoscale as gs
from geoscale.surface.transforms import from_parts
from tests.painted import blots, corner_views, painted, poster, vase_views, wall_views
from tests.shapes import gap, truth


def seen(scans, paint):
    """The second is darker and bluer."""
    return painted(scans[0], paint), painted(scans[1], paint, (0.5, 0.6, 0.75))


def slid(scans, distance):
    """The true pose, moved up the wall."""
    shift = from_parts(np.eye(3), (0, 0, distance))
    return np.linalg.inv(scans[1].pose) @ shift @ scans[0].pose


@pytest.mark.parametrize(
    ("views", "paint", "tolerance"),
    [
        (wall_views, poster(), 0.003),
        (corner_views, blots(0), 0.003),
        (lambda: vase_views((0, 45)), blots(0, 0.02), 0.0005),
    ],
    ids=["poster", "corner", "vase"],
)
def test_paint_settles_what_shape_leaves_open(views, paint, tolerance):
    scans = views()
    assert gap(scans[0], gs.register(*seen(scans, paint)).transform, truth(*scans)) < tolerance
    assert gs.register(*scans).reason.startswith("ambiguous")


def test_wallpaper_that_repeats_is_ambiguous_until_a_pose_is_given_or_a_picture_hangs_on_it():
    wallpaper = blots(0, period=0.3)
    scans = seen(wall_views(), wallpaper)
    assert gs.register(*scans).reason.startswith("ambiguous: the pattern")
    chosen = gs.register(*scans, initial=slid(scans, 0.34))
    assert gap(scans[0], chosen.transform, slid(scans, 0.3)) < 0.003
    hung = gs.register(*seen(wall_views(), poster(wallpaper)))
    assert gap(scans[0], hung.transform, truth(*scans)) < 0.003


def test_refine_and_verify_go_by_the_poster():
    scans = seen(wall_views(), poster())
    assert gap(scans[0], gs.refine(*scans, slid(scans, 0.1)).transform, truth(*scans)) < 0.003
    assert gs.verify(*scans, truth(*scans))
    assert not gs.verify(*scans, slid(scans, 0.1))


def test_colours_made_from_normals_settle_nothing():
    scans = [
        replace(each, colors=(127 * (each.normals + 1)).astype(np.uint8))
        for each in vase_views((0, 45))
    ]
    assert gs.register(*scans).reason.startswith("ambiguous")


def test_colours_do_not_change_a_pose_that_shape_trusts(views):
    other = [painted(each, blots(seed, 0.02)) for seed, each in enumerate(views)]
    assert np.array_equal(gs.register(*other).transform, gs.register(*views).transform)


def test_views_of_a_painted_vase_assemble():
    scans = [painted(each, blots(0, 0.02)) for each in vase_views((0, 40, 80))]
    (group,) = gs.assemble([replace(each, pose=None) for each in scans]).groups
    for index in (1, 2):
        assert gap(scans[index], group.poses[index], truth(scans[index], scans[0])) < 0.0005
