import numpy as np
import pytest

import geoscale as gs
from geoscale import reflectance as rf
from geoscale.reflectance.marquardt import _normal_equations, errors_of, rows_from
from geoscale.reflectance.mixture import guess_lobes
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


def test_the_gradient_is_that_of_the_errors():
    samples = slice_of(rf.material("gold-paint")).reliable.subset(np.arange(0, 6000, 7))
    rows = rows_from(samples, np.ones(len(samples)), True)
    at = guess_lobes(rows, 0, 2) + np.random.default_rng(0).normal(0, 0.1, 25)
    jacobian = (
        np.array(
            [errors_of(rows, 0, at + h) - errors_of(rows, 0, at - h) for h in 1e-6 * np.eye(25)]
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
    middle = (space.project(gold) + space.project(chrome)) / 2
    assert np.allclose(space.project(space.blend(gold, chrome))[:, :4], middle[:, :4], atol=0.05)
    odd = rf.DSBRDF([rf.Lobe.constant(5, 20)], -1)
    assert space.log_density(gold) > space.log_density(odd) + 100


def test_bad_samples_are_named():
    with pytest.raises(gs.InputError, match="radians"):
        rf.Samples([10], [20], [[1, 1, 1]])
    with pytest.raises(gs.InputError, match="no measured"):
        rf.Samples([0], [0], [[-1, -1, -1]])
    with pytest.raises(gs.InputError, match="from 1 to 6"):
        rf.fit_dsbrdf(rf.Samples([0], [0], [[1, 1, 1]]), 7)
