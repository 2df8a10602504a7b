import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import geoscale as gs
from geoscale.surface.graph.cloud import distinct
from geoscale.surface.graph.neighbours import nearest_points, subtree, tree_of
from geoscale.surface.graph.orientation import agreeing_signs

random = np.random.default_rng(0)
LATTICE = np.mgrid[:40, :40, :1].reshape(3, -1).T.astype(float)
CLOUDS = {
    "one point": np.zeros((1, 3)),
    "less than a leaf": random.random((9, 3)),
    "lattice": LATTICE,
    "line": np.outer(np.arange(500.0), (1, 2, 3)),
    "copies": np.repeat(random.random((20, 3)), 40, axis=0),
    "map coordinates": random.random((1000, 3)) + np.array([5e5, 5e6, 300]),
    "far strays": random.standard_cauchy((1000, 3)) ** 3,
}


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize(("step", "count"), [(1, 17), (7, 5), (7, 1)])
def test_the_nearest_points_are_those_that_scipy_finds(name, step, count):
    points = CLOUDS[name]
    tree, kept = tree_of(points), np.arange(0, len(points), step)
    count = min(count, len(kept))
    nearest = nearest_points(subtree(tree, kept), tree, count)
    distances = np.linalg.norm(points[nearest] - tree.points[:, None], axis=2)
    expected = KDTree(points[kept]).query(tree.points, range(1, count + 1))[0]
    np.testing.assert_allclose(distances, expected, rtol=1e-6)
    assert np.isin(nearest, kept).all()
    assert (np.diff(np.sort(nearest, axis=1)) > 0).all()


def test_ties_on_a_lattice_are_broken_alike_in_any_frame_and_to_no_one_side():
    found = []
    for points in (LATTICE, Rotation.from_rotvec((1, 2, 3)).apply(LATTICE) + 7):
        tree = tree_of(points)
        found.append(nearest_points(tree, tree, 17)[np.argsort(tree.numbers)])
    np.testing.assert_array_equal(*found)
    assert np.abs((LATTICE[found[0]] - LATTICE[:, None]).mean(axis=(0, 1))).max() < 0.02


def test_equal_points_are_one_whatever_the_sign_of_their_zeros():
    first, places = distinct(np.array([[0.0, 1, 2], [3, 4, 5], [-0.0, 1, 2]]))
    assert (first.tolist(), places.tolist()) == ([0, 1], [0, 1, 0])


def test_shuffled_points_keep_their_own_normals():
    points = np.random.default_rng(1).normal(size=(40_000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    for given in (None, points):
        cloud = gs.Surface.from_points(points, given)
        np.testing.assert_array_equal(cloud.samples.points[cloud.nearest_samples], points)
        normals = cloud.samples.normals[cloud.nearest_samples]
        assert np.einsum("ij,ij->i", normals, points).min() > 0.99


def test_signs_agree_within_each_piece_despite_a_few_weak_links_that_are_wrong():
    random = np.random.default_rng(2)
    truth, halves = random.choice([-1.0, 1.0], 2000), np.arange(2000) % 2
    starts, ends = 2 * random.integers(1000, size=(2, 12_000)) + np.arange(12_000) % 2
    weights = np.where(random.random(12_000) < 0.02, -0.05, random.uniform(0.5, 1, 12_000))
    links = csr_array((weights * truth[starts] * truth[ends], (starts, ends)), shape=(2000, 2000))
    signs, pieces = agreeing_signs(csr_array(links + links.T))
    np.testing.assert_array_equal(pieces, halves)
    np.testing.assert_array_equal(signs, truth * truth[halves])
