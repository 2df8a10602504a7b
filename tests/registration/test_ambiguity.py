"""Shapes on which a wrong pose fits, and scenes that have changed."""

import numpy as np
import pytest

import geoscale as gs
from benchmarks.simulators.shapes import flange
from geoscale.surface.transforms import from_parts
from tests.shapes import (
    CORRIDOR,
    FORMS,
    boxes,
    frame,
    furnished_room,
    gap,
    grid_of,
    in_form,
    relief,
    sweep,
    truth,
)

ROAD = [
    [(-150, -150, -1), (150, 150, 0)],
    [(-150, -6.05, 0.3), (150, -5.95, 0.7)],
    [(-150, 6.95, 0.3), (150, 7.05, 0.7)],
]
SHEDS = [[(15, 21, 0), (25, 29, 5)], [(-36, -25, 0), (-24, -19, 4.5)]]
#: Two houses near the road, and two parked cars.
STREET = [
    [(-14, 9, 0), (-5, 16, 6)],
    [(6, -17, 0), (13, -9, 4)],
    [(7, 3, 0), (11, 4.8, 1.5)],
    [(-10, -5, 0), (-6, -3.2, 1.4)],
]


def flange_views(extra_hole, degrees):
    mesh, scans = flange(np.random.default_rng(1), extra_hole=extra_hole), []
    for seed, angle in enumerate(np.radians([0, degrees])):
        eye = 0.15 * np.cos(angle), 0.15 * np.sin(angle), 0.25
        scans.append(frame(mesh, eye, (0, 0, 0), noise=1e-4, seed=seed))
    return scans


@pytest.mark.parametrize(("form", "degrees"), list(zip(FORMS, (60, 130, 185), strict=True)))
def test_one_small_hole_decides_a_flange_and_without_it_nothing_does(form, degrees):
    scans = flange_views(True, degrees)
    found = gs.register(*(in_form(grid_of(scan), form) for scan in scans))
    assert gap(scans[0], found.transform, truth(*scans)) < 5e-4  # a pixel is 1.5e-3 wide
    refused = gs.register(*(in_form(grid_of(scan), form) for scan in flange_views(False, degrees)))
    assert refused.reason.startswith("ambiguous")
    assert refused.confidence <= 0.5


@pytest.mark.parametrize("form", FORMS)
def test_a_staircase_is_ambiguous(form):
    step = np.array([0, 0.28, 0.17])
    treads = [k * step + [(-0.6, 0, -1), (0.6, 0.28, 0)] for k in range(-8, 40)]
    posts = [k * step + [(0.5, 0.1, 0), (0.55, 0.15, 0.9)] for k in range(-8, 40)]
    stairs = boxes([(-0.7, -9, -9), (-0.6, 20, 20)], *treads, *posts)
    eyes = np.array([(0.2, 0, 1.8), (0.15, 0.45, 2.1)])
    scans = [
        frame(stairs, eye, np.add(eye, (-0.2, 1.2, -1.1)), 0.002, seed)
        for seed, eye in enumerate(eyes)
    ]
    assert gs.register(*(in_form(grid_of(scan), form) for scan in scans)).reason.startswith(
        "ambiguous"
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("scene", "tilts"), [(CORRIDOR, (22, -22)), (ROAD, (2, -24))], ids=["corridor", "road"]
)
def test_a_lidars_rings_are_no_evidence_of_a_standstill(scene, tilts, form):
    scans = sweep(scene, (3, 0.2, 1.4), tilts), sweep(scene, (0, -0.1, 1.4), tilts, seed=1)
    refused = gs.register(*(in_form(scan, form) for scan in scans))
    assert not refused
    assert refused.confidence < 0.5


@pytest.mark.parametrize("form", FORMS)
def test_buildings_by_a_road_give_the_true_shift_and_two_far_sheds_never_a_false_one(form):
    def registered(scene):
        scans = [sweep(scene, (x, 0, 1.7), (2, -24), 0.02, seed) for seed, x in enumerate((1.5, 0))]
        return gs.register(*(in_form(scan, form) for scan in scans))

    street = registered(ROAD + SHEDS + STREET)
    np.testing.assert_allclose(street.candidates[0].transform[:3, 3], (1.5, 0, 0), atol=0.2)
    # Without its grid, a sweep's far rings give too few normals to be sure.
    assert street or form != "gridded"
    found = registered(ROAD + SHEDS)
    assert not found or np.allclose(found.transform[:3, 3], (1.5, 0, 0), atol=0.2)


@pytest.mark.parametrize("form", FORMS)
def test_refine_leaves_the_way_along_a_corridor_as_it_was_given(form):
    scans = sweep(CORRIDOR, (3, 0.2, 1)), sweep(CORRIDOR, (0, -0.1, 1), seed=1)
    found = gs.refine(
        *(in_form(scan, form) for scan in scans), from_parts(np.eye(3), (2, 0.4, 0.05))
    )
    np.testing.assert_allclose(found.transform[:3, 3], (2, 0.3, 0), atol=0.05)


def test_a_spiral_that_repeats_at_every_size_is_ambiguous_at_unknown_scale():
    def spiral(x, y):
        radius, angle = np.hypot(x - 80.3, y - 80.4), np.arctan2(y - 80.4, x - 80.3)
        return radius * np.sin(9 * np.log(radius) + angle) / 12

    scans = relief(spiral, noise=0.05), relief(spiral, noise=0.05, seed=1)
    assert gs.register(*scans, scale=True).reason.startswith("ambiguous")


@pytest.mark.parametrize("form", FORMS)
def test_what_stayed_in_a_changed_room_gives_the_pose(form):
    before = frame(furnished_room(2), (-0.6, -1.1, 1.5), seed=1)
    shares = []
    for moved in (0.0, 0.7):
        after = frame(furnished_room(2, moved), (-1, -0.8, 1.6))
        found = gs.register(*(in_form(grid_of(scan), form) for scan in (after, before)))
        assert gap(after, found.transform, truth(after, before)) < 0.01
        shares.append(found.moved)
    assert shares[0] < 0.005 < 0.02 < shares[1] < 0.25
