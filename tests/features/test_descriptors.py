from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.features.polar import RING_SLICES, sample_grids
from geoscale.surface.transforms import apply
from tests.shapes import gap, motion, relief, truth


@pytest.fixture(scope="module")
def described(views):
    return [gs.describe(view) for view in views]


def test_a_disc_on_a_sphere_leans_outward_by_its_geodesic_distance():
    bins = sample_grids(gs.scale_space(sphere_points(40000)).level(8), np.array([100]), 0.6).bins[0]
    for ring, distance in zip(RING_SLICES[:3], (0.15, 0.3, 0.45), strict=True):
        expected = [np.sin(distance), 0, np.cos(distance) - 1, 1]
        np.testing.assert_allclose(bins[ring].mean(axis=0), expected, atol=0.03)


def test_a_descriptor_is_most_like_itself(described):
    scores = gs.similarity(described[0], described[0])
    whole = described[0].descriptors.coverage.mean(axis=1) > 0.5
    np.testing.assert_allclose(np.diag(scores)[whole], 1, atol=1e-3)
    assert np.median(scores[scores != 0]) < 0.8


def test_the_best_matches_of_two_scans_are_right_and_each_gives_the_pose(boulder):
    views, shares = gs.synthetic.turntable(boulder, (0, 50, 100, 150), shape=(150, 150)), []
    for source, target in pairwise(views):
        found, pose = gs.match(source, target), truth(source, target)
        misses = np.linalg.norm(apply(pose, found.source_points) - found.target_points, axis=1)
        shares.append(np.mean(misses[:20] < 0.003))
        guesses = found.transforms[misses < 0.003]
        assert np.median([gap(source, guess, pose) for guess in guesses]) < 0.015
    assert np.mean(shares) > 0.5


def test_scale_invariant_matches_tell_the_ratio_of_sizes(views, described):
    larger = gs.describe(views[1].transformed(motion(0) @ np.diag([4, 4, 4, 1])))
    assert np.median(gs.match(described[0], larger, scale=True).scales[:20]) == pytest.approx(
        4, rel=0.1
    )
    assert (np.abs(np.log2(gs.match(described[0], larger).scales)) <= 0.5).all()


@pytest.mark.parametrize("invariant", [False, True])
def test_vectors_find_the_same_corner_by_euclidean_distance(views, described, invariant):
    ours, theirs = (side.descriptors for side in described)
    distances, same = KDTree(theirs.points).query(apply(truth(*views), ours.points))
    nearest = KDTree(theirs.vectors(scale_invariant=invariant)).query(
        ours.vectors(scale_invariant=invariant)
    )[1]
    assert np.mean((nearest == same)[distances < 0.002]) > 0.3


def test_a_surface_without_corners_has_no_matches(described):
    plane = gs.describe(relief(lambda x, y: 0 * x, side=40))
    assert plane.descriptors.vectors().shape == (0, 49)
    assert len(gs.match(plane, described[0])) == len(gs.match(described[0], plane)) == 0


def test_corners_in_two_known_units_are_matched_after_conversion(views):
    metres = replace(views[0], unit="m")
    found = gs.match(metres, metres.transformed(np.diag([1000, 1000, 1000, 1])))
    assert (gs.find_corners(metres).unit, found.unit) == ("m", "mm")
    assert np.allclose(found.transforms[0, :3, :3], 1000 * np.eye(3), atol=20)
