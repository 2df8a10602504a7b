import numpy as np
import pytest

import geoscale as gs
from geoscale._tables import sphere_points
from geoscale.alignment.evidence.changes import marks_of
from geoscale.alignment.evidence.measurements import measure
from geoscale.alignment.evidence.sensor import borders, smooth_error
from geoscale.alignment.pairing import Pairing
from geoscale.alignment.verdict import verifier
from geoscale.surface.transforms import from_parts
from tests.shapes import boxes, bump, cylinder_grid, relief, truth


def paired(source, target, **options):
    return Pairing(gs.describe(source), gs.describe(target), **options)


def hills(x, y):
    return sum(bump(x, y, at, 7) for at in np.random.default_rng(0).uniform(0, 160, (40, 2)))


def test_half_a_plane_overlaps_by_half_at_the_height_that_it_is_given():
    plane = gs.describe(relief(lambda x, y: 0 * x))
    evidence = measure(paired(plane, plane), from_parts(np.eye(3), (80, 0, 0.3)))
    assert evidence.overlap == pytest.approx(0.5, abs=0.02)
    assert evidence.rmse == pytest.approx(0.3)
    assert measure(paired(plane, plane), from_parts(np.eye(3), (200, 0, 0))) is None


@pytest.mark.parametrize(
    ("make", "free"),
    [
        (lambda: relief(lambda x, y: 0 * x), 3),
        (lambda: sphere_points(20_000), 3),
        (cylinder_grid, 2),
        (lambda: relief(lambda x, y: 5 * np.sin(x / 8)), 1),
        (lambda: relief(hills), 0),
    ],
    ids=["plane", "sphere", "cylinder", "corrugated", "hills"],
)
def test_a_shape_has_the_free_motions_of_its_symmetry_group(make, free):
    shape = gs.describe(make())
    assert len(measure(paired(shape, shape), np.eye(4)).shape.free_motions()) == free


def test_a_cube_resists_shifts_by_a_third_and_turns_by_a_fifth():
    cube = gs.describe(boxes([(0, 0, 0), (1, 1, 1)]))
    stiffness = measure(paired(cube, cube), np.eye(4)).shape.stiffness
    # Averaging the normals rounds the edges, where a turn is resisted most.
    np.testing.assert_allclose(stiffness[3:], 1 / 3, atol=0.04)
    assert (stiffness[:3] > 0.1).all()
    assert (stiffness[:3] < 0.2).all()


def test_the_measurements_have_no_unit(views):
    resize = np.diag([1000, 1000, 1000, 1])
    found = []
    for scans in (views, [view.transformed(resize) for view in views]):
        pairing = paired(*scans)
        found.append(measure(pairing, pairing.converted(truth(*scans))).measurements)
    assert found[1] == pytest.approx(found[0], abs=1e-3)


@pytest.mark.parametrize("stretch", [0.0, 0.03])
def test_the_strain_is_the_stretch_that_would_make_two_surfaces_fit(boulder, stretch):
    longer = gs.Surface.from_mesh(boulder.points * (1 + stretch, 1, 1), boulder.faces)
    strain = np.exp(measure(paired(longer, boulder), np.eye(4)).measurements["strain"])
    assert strain == pytest.approx(stretch, abs=0.006)


def test_a_scans_smooth_error_is_the_waviness_of_its_plane_and_its_borders_are_its_rim():
    x, y = np.random.default_rng(0).uniform(-80, 80, (2, 40_000))
    scan = gs.describe(np.c_[x, y, 0.1 * np.cos(np.pi * x / 20)])
    # The median of |cos| is 0.71. Neighbouring cells show a tenth of it.
    assert smooth_error(scan, 9) == pytest.approx(0.071, rel=0.15)
    assert scan.noise(9) < 0.01
    inward = 80 - np.abs(scan.space.cells(9).samples.points[:, :2]).max(axis=1)
    assert borders(scan, 9)[inward < 1].mean() > 0.8
    assert borders(scan, 9)[inward > 5].mean() < 0.3


@pytest.mark.parametrize("rise", [25, -25], ids=["added", "removed"])
def test_a_patch_in_free_space_is_a_change_of_its_own_area(rise):
    def changed(x, y):
        return hills(x, y) + rise * ((abs(x - 80) < 32) & (abs(y - 80) < 32))

    pairing = paired(relief(changed), relief(hills))
    # One scan shows the patch in the other's free space, and there hides the other's.
    assert marks_of(pairing, np.eye(4)).conflicting_share == pytest.approx(
        0.16 / (2 - 0.16), rel=0.3
    )
    assert (
        marks_of(
            paired(*(relief(hills, noise=0.2, seed=seed) for seed in (0, 1))), np.eye(4)
        ).conflicting_share
        == 0
    )


@pytest.mark.parametrize(
    ("name", "sign"),
    [("off_all_planes", 1), ("stiffness", 1), ("violations", -1), ("hovering", -1)],
)
def test_more_agreement_never_lowers_the_odds_and_more_conflict_never_raises_them(name, sign):
    network = verifier.fitted().scans.right
    values = np.random.default_rng(0).normal(
        network.means, 2 * network.spreads, (500, len(network.names))
    )
    changes = sign * (network(values + 0.5 * (np.array(network.names) == name)) - network(values))
    assert changes.min() >= 0
    assert changes.max() > 0


def test_support_is_one_at_the_probability_that_trust_takes():
    assert verifier.support(np.log(verifier.TRUSTED / (1 - verifier.TRUSTED))) == pytest.approx(1)
