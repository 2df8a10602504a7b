import numpy as np
import pytest
from scipy.spatial import KDTree

import geoscale as gs
from geoscale._lanes import LANES
from geoscale._tables import sphere_points
from geoscale.alignment.contacts import contacts
from geoscale.alignment.evidence.free_space import NO_FREE_SPACE
from geoscale.queries.nearest import BATCH, SamplePoints, even_points, nearest_samples
from geoscale.surface.graph.samples import links_from
from geoscale.surface.transforms import normalised
from tests.shapes import relief


def heights(index, points, normals):
    queries = SamplePoints(
        np.array(points, float), np.array(normals, float), np.arange(len(points))
    )
    return contacts(np.eye(4), queries, index, NO_FREE_SPACE, np.inf).heights


def test_the_nearest_sample_is_the_one_that_brute_force_finds(boulder):
    index, random = gs.describe(boulder).index(9), np.random.default_rng(0)
    points, normals, _ = even_points(index.samples, 2000)
    queries = points + index.spacing * random.uniform(-0.8, 0.8, points.shape)
    found = index.samples.points[nearest_samples(index, queries, normals)]
    least = KDTree(index.samples.points).query(queries)[0]
    assert np.mean(np.linalg.norm(found - queries, axis=1) <= least * 1.0001) > 0.99


@pytest.mark.parametrize(("unit", "shift"), [(1.0, 0.0), (1e-20, 0.0), (1e15, 0.0), (1.0, 5e6)])
@pytest.mark.parametrize("is_fine", [False, True])
def test_no_neighbour_of_the_sample_found_is_nearer(unit, shift, is_fine):
    random = np.random.default_rng(0)
    scan = gs.describe(normalised(random.normal(size=(6000, 3))) * unit + shift)
    index = scan.original_index(7) if is_fine else scan.index(9)
    assert np.diff(index.samples.offsets).max() >= LANES
    points, normals, _ = even_points(index.samples, 3 * BATCH + 1)
    queries = points + index.spacing * random.uniform(-0.8, 0.8, points.shape)
    found = nearest_samples(index, queries, normals)
    assert found.min() >= 0
    starts, ends = links_from(index.samples, found)
    queries = queries.repeat(np.diff(index.samples.offsets)[found], axis=0)
    own, others = (
        np.linalg.norm(index.samples.points[i] - queries, axis=1) for i in (starts, ends)
    )
    assert (own <= others * (1 + 1e-5)).all()


def test_a_walk_ends_where_neighbours_are_equally_near():
    index = gs.describe(relief(lambda x, y: 0 * x, 40)).index(9)
    starts, ends = links_from(index.samples, np.arange(len(index.entries)))
    halfway = (index.samples.points[starts] + index.samples.points[ends]) / 2
    found = nearest_samples(index, halfway, index.samples.normals[starts])
    gaps = np.linalg.norm(index.samples.points[found] - halfway, axis=1)
    np.testing.assert_allclose(gaps, KDTree(index.samples.points).query(halfway)[0], rtol=1e-5)


@pytest.mark.parametrize("height", [-0.04, 0.0, 0.03])
def test_the_height_over_a_sphere_is_the_difference_of_the_radii(height):
    index = gs.describe(sphere_points(30_000)).original_index(8)
    directions = normalised(np.random.default_rng(0).normal(size=(200, 3)))
    side = np.sign(np.sum(index.samples.normals * index.samples.points))
    found = heights(index, directions * (1 + height), side * directions)
    np.testing.assert_allclose(found, side * height, atol=2e-4)


def test_nothing_lies_over_a_plane_beyond_its_border_or_facing_away():
    index, up = gs.describe(relief(lambda x, y: 0 * x, 100)).index(8), (0, 0, 1)
    found = heights(
        index, [(50, 50, 1), (103, 50, 0), (50, 50, 30), (50, 50, 0)], [up, up, up, (1, 0, 0)]
    )
    assert found.tolist() == [1, np.inf, np.inf, np.inf]


def test_the_two_sides_of_a_thin_plate_are_told_apart():
    corners = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]])
    faces = [[0, 2, 1], [0, 3, 2], [4, 5, 6], [4, 6, 7]]
    index = gs.describe(
        gs.Surface.from_mesh([*corners, *np.add(corners, (0, 0, 0.004))], faces)
    ).index(7)
    found = heights(index, [(0.5, 0.4, 0.001)] * 2, [(0, 0, 1), (0, 0, -1)])
    np.testing.assert_allclose(found, [-0.003, -0.001], atol=1e-6)


def test_even_points_follow_their_weights():
    samples = relief(lambda x, y: 0 * x, 60).samples
    chosen = even_points(samples, 400, np.where(samples.points[:, 0] < 30, 3.0, 1.0))
    assert np.mean(chosen.points[:, 0] < 30) == pytest.approx(0.75, abs=0.03)


def test_a_far_fragment_costs_the_rest_no_precision():
    random, ball = np.random.default_rng(0), sphere_points(20_000)
    index = gs.describe(np.vstack([ball[:200] + 1e7, ball])).index(9)
    points, normals, _ = even_points(index.samples, 2000)
    queries = points + index.spacing * random.uniform(-0.8, 0.8, points.shape)
    found = nearest_samples(index, queries, normals)
    assert np.mean(found == KDTree(index.samples.points).query(queries)[1]) > 0.97
