import numpy as np
import pytest

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.reflectance.fitting.marquardt import _normal_equations, errors_of, rows_from
from geoscale.reflectance.fitting.mixture import initial_lobes
from tests.reflectance.references import slice_of

KNOWN = [
    rf.Lobe.constant([0.12, 0.06, 0.03], 0.6),
    rf.Lobe.constant(0.5, 40),
    rf.Lobe.constant(3, 6000),
]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_known_lobes_and_their_number_are_recovered(count):
    table = slice_of(rf.DSBRDF(KNOWN[:count]))
    noisy = rf.Table(table.bins * np.random.default_rng(0).normal(1, 0.02, table.bins.shape))
    fit = rf.fit_dsbrdf(noisy)
    assert len(fit.lobes) == count
    assert np.allclose(fit.grazing, 0, atol=0.05)
    for found, true in zip(fit.lobes, KNOWN, strict=False):
        assert np.allclose(found.kappa([0.2, 0.8]), true.kappa(), rtol=0.04)
        assert np.allclose(found.gamma([0.2, 0.8]), true.gamma(), rtol=0.08, atol=0.1)


def test_samples_at_every_turn_give_the_grazing_exponent():
    angles = np.random.default_rng(0).random((3, 20_000)) ** [[2], [1], [1]] * [
        [1.4],
        [1.4],
        [np.pi],
    ]
    values = rf.DSBRDF(KNOWN[:2], [0.2, 0.3, 0.4]).evaluate(*angles)
    fit = rf.fit_dsbrdf(rf.Samples(*angles[:2], values, angles[2]))
    assert np.allclose(fit.grazing, [0.2, 0.3, 0.4], atol=0.01)


def at_all_turns(brdf):
    grid = np.meshgrid(np.linspace(0, 1.2, 40) ** 2, np.linspace(0, 1.39, 24), [0.1, 0.6, 1.0, 1.5])
    theta_h, theta_d, phi_d = (each.ravel() for each in grid)
    return rf.Samples(theta_h, theta_d, brdf.evaluate(theta_h, theta_d, phi_d), phi_d)


def test_what_varies_with_the_turn_is_fitted():
    azimuthal = np.array([-1.0, 1.5])[:, None, None] * np.ones((2, 3, 6))
    true = rf.DSBRDF([KNOWN[0], rf.Lobe(KNOWN[1].log_kappa, KNOWN[1].log_gamma, azimuthal)])
    samples = at_all_turns(true)
    assert rf.log_rms(rf.fit_dsbrdf(samples), samples) < 0.02
    assert rf.log_rms(rf.fit_dsbrdf(samples, grazing=False), samples) > 0.06
    plain = rf.fit_dsbrdf(at_all_turns(rf.DSBRDF(KNOWN[:2])))
    assert not any(lobe.azimuthal.any() for lobe in plain.lobes)


def test_a_fit_creates_no_energy_and_is_dimmed_only_where_it_would():
    bright = rf.DSBRDF([rf.Lobe.constant(0.16, 0.0), rf.Lobe.constant(1.2, 200)], 0.4)
    angles = np.radians(np.arange(0, 90, 3.7))
    assert bright.albedo(0).max() < 0.9 < 1.3 < bright.albedo(angles).max()
    fit = rf.fit_dsbrdf(at_all_turns(bright))
    assert 0.9 < fit.albedo(angles).max() <= 1
    assert np.allclose(fit.evaluate([0, 0.4], 0.2), bright.evaluate([0, 0.4], 0.2), rtol=0.03)


@pytest.mark.parametrize("count", [6, 100])
def test_the_error_to_expect_from_few_samples_is_near_the_true_one(data, count):
    ratios = []
    for name in ("alum-bronze", "blue-fabric", "chrome", "red-phenolic", "pvc"):
        table = rf.read_brdf(data / f"reflectance/merl_slices/{name}.slice").reliable
        others = rf.MaterialSpace({n: each for n, each in rf.material_space().items() if n != name})
        few = table.subset(np.random.default_rng(0).choice(len(table), count))
        fit = rf.fit_dsbrdf(few, prior=others)
        ratios.append(rf.expected_log_rms(fit, few, prior=others) / rf.log_rms(fit, table))
    assert 0.6 < np.median(ratios) < 1.7
    assert rf.expected_log_rms(fit, table) == rf.log_rms(fit, table)


@pytest.mark.parametrize("azimuthal", [False, True])
def test_the_gradient_is_that_of_the_errors(azimuthal):
    samples = at_all_turns(rf.material("gold-paint")).reliable.subset(np.arange(0, 2000, 3))
    rows = rows_from(samples, np.ones(len(samples)), True, azimuthal)
    lobes = initial_lobes(rows, 0, 2)[:-1].reshape(2, 2, 6)
    at = np.append(np.pad(lobes, [(0, 0), (0, 2 * azimuthal), (0, 0)]), 0)
    at += np.random.default_rng(0).normal(0, 0.1, len(at))
    jacobian = (
        np.array(
            [
                errors_of(rows, 0, at + h) - errors_of(rows, 0, at - h)
                for h in 1e-6 * np.eye(len(at))
            ]
        )
        / 2e-6
    )
    _, gradient, curvature = _normal_equations(rows, 0, at, errors := np.empty(len(samples)))
    assert np.allclose(gradient, jacobian @ errors, atol=1e-6)
    assert np.allclose(np.triu(curvature), np.triu(jacobian @ jacobian.T), atol=1e-6)


@pytest.mark.parametrize("name", ["alum-bronze", "blue-fabric", "chrome", "red-phenolic"])
def test_measured_materials_are_fitted_closely_even_from_few_samples(data, name):
    table = rf.read_brdf(data / f"reflectance/merl_slices/{name}.slice")
    fit = rf.fit_dsbrdf(table)
    assert rf.log_rms(fit, table) < 0.16
    assert rf.log_rms(rf.material(name), table) == pytest.approx(rf.log_rms(fit, table), abs=0.01)
    assert np.allclose(fit.albedo([0, 1]), table.albedo([0, 1]), rtol=0.3)
    others = rf.MaterialSpace({n: each for n, each in rf.material_space().items() if n != name})
    few = table.reliable.subset(np.random.default_rng(0).choice(len(table.reliable), 100))
    assert rf.log_rms(rf.fit_dsbrdf(few, prior=others), table) < 0.25


@pytest.mark.parametrize("values", [0.0, 1e-9, 0.1, 1e4])
@pytest.mark.parametrize("count", [1, 30])
def test_any_samples_give_finite_lobes(values, count):
    samples = rf.Samples(np.linspace(0, 1, count), np.zeros(count), np.full((count, 3), values))
    assert np.isfinite(rf.fit_dsbrdf(samples).albedo([0, 1.5])).all()


def test_the_published_model_has_no_grazing_term():
    fit = rf.fit_dsbrdf(slice_of(rf.material("pvc")), 3, grazing=False)
    assert (len(fit.lobes), fit.grazing.tolist()) == (3, [0, 0, 0])


def test_the_space_projects_blends_and_finds():
    space, gold, chrome = rf.material_space(), rf.material("gold-paint"), rf.material("chrome")
    assert space.nearest(slice_of(gold))[0][0] == "gold-paint"
    assert rf.log_rms(space.at(space.project(gold)), slice_of(gold)) < 0.08
    middle = (gold.albedo() + chrome.albedo()) / 2
    assert np.allclose(space.blend(gold, chrome).albedo(), middle, rtol=0.1)
    assert rf.log_rms(space.blend(gold, chrome, 0), slice_of(gold)) < 0.08
    odd = rf.DSBRDF([rf.Lobe.constant(5, 20)], -1)
    assert space.log_density(gold) > space.log_density(odd) + 100


def test_bad_samples_are_named():
    with pytest.raises(gs.InputError, match="radians"):
        rf.Samples([10], [20], [[1, 1, 1]])
    with pytest.raises(gs.InputError, match="no measured"):
        rf.Samples([0], [0], [[-1, -1, -1]])
    with pytest.raises(gs.InputError, match="from 1 to 6"):
        rf.fit_dsbrdf(rf.Samples([0], [0], [[1, 1, 1]]), 7)
