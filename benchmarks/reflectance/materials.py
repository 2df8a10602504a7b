"""DSBRDF fits of the measured MERL slices, and renderings beside Mitsuba's."""

import time
from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import typer
from scipy.optimize import least_squares

import geoscale as gs
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._threads import parallel_map
from geoscale._types import Floats
from geoscale.plot.figures import panels, save
from geoscale.reflectance.fitting.marquardt import rows_from
from geoscale.reflectance.fitting.mixture import initial_lobes
from geoscale.reflectance.materials.angles import half_angles
from geoscale.reflectance.materials.lobes import log_cosine, log_grazing, spline_basis

app = typer.Typer(add_completion=False)


def slices(data: Path) -> dict[str, rf.Samples]:
    paths = sorted((data / "reflectance/merl_slices").glob("*.slice"), key=lambda path: path.stem)
    return {path.stem: rf.read_brdf(path) for path in paths}


def spread_of(errors: list[float]) -> list[str]:
    return [f"{value:.3f}" for value in np.quantile(errors, (0.5, 0.9))]


@app.command()
def fits(data: Path, each: Path | None = None) -> None:
    """All 100 slices. `each` names a CSV file for every material's errors."""
    tables, rows = slices(data), []
    rf.fit_dsbrdf(tables["pvc"])
    for name, options in (
        ("3 lobes, as published", {"lobes": 3, "grazing": False}),
        ("Defaults", {}),
    ):
        fit, start = partial(rf.fit_dsbrdf, **options), time.perf_counter()
        found = parallel_map(fit, tables.values())
        seconds = time.perf_counter() - start
        errors = list(map(rf.log_rms, found, tables.values()))
        relative = list(map(rf.relative_rms, found, tables.values()))
        left_out = parallel_map(partial(_left_out, fit), tables.values())
        rows.append(
            [name, *spread_of(errors), *spread_of(left_out), *spread_of(relative), f"{seconds:.1f}"]
        )
    print_table(
        ["", "Log-RMS", "90 %", "Left out", "90 %", "Relative RMS", "90 %", "Seconds"], rows
    )
    counts = [len(brdf.lobes) for brdf in found]
    print_table(["Lobes", *"123456"], [["Materials", *np.bincount(counts, minlength=7)[1:]]])
    angles = np.radians([0, 45, 75, 89])
    ratios = [
        brdf.albedo(angles)[:, 1] / t.albedo(angles)[:, 1]
        for brdf, t in zip(found, tables.values(), strict=True)
    ]
    print("Albedo over the table's at 0, 45, 75 and 89°; 10, 50 and 90 %:")
    print(np.quantile(ratios, (0.1, 0.5, 0.9), axis=0).round(2))
    if each is not None:
        lines = [
            "{},{},{:.3f},{:.3f},{:.3f}".format(*row)
            for row in zip(tables, counts, errors, left_out, relative, strict=True)
        ]
        each.write_text("\n".join(["material,lobes,log_rms,left_out,relative_rms", *lines, ""]))


def _left_out(fit: partial, table: rf.Samples) -> float:
    """The error on a random half of the bins, of a fit to the other half."""
    used = np.random.default_rng(0).random(len(table.reliable)) < 0.5
    return rf.log_rms(fit(table.reliable.subset(used)), table.reliable.subset(~used))


@app.command()
def sparse(data: Path, figure: Path | None = None, most: int = 1000) -> None:
    """Random samples of each material, under a prior of the nine tenths that it is not among."""
    tables, space = slices(data), rf.material_space()
    counts = [count for count in (6, 30, 100, 300, 1000) if count <= most]
    priors = [
        rf.MaterialSpace({n: space[n] for i, n in enumerate(tables) if i % 10 != k})
        for k in range(10)
    ]

    def errors(count: int, index: int) -> tuple[float, ...]:
        table = list(tables.values())[index].reliable
        few = table.subset(np.random.default_rng(index).choice(len(table), count, replace=False))
        fit = rf.fit_dsbrdf(few, prior=priors[index % 10])
        expected = rf.expected_log_rms(fit, few, prior=priors[index % 10])
        return rf.log_rms(fit, table), expected, rf.log_rms(few, table)

    medians = np.median(
        [parallel_map(partial(errors, n), range(len(tables))) for n in counts], axis=1
    ).T
    names = "DSBRDF under the prior", "What it expects", "Interpolated table"
    print_table(
        ["Samples", *map(str, counts)],
        [[n, *row.round(3)] for n, row in zip(names, medians, strict=True)],
    )
    if figure is not None:
        picture, (axes,) = panels(1, 1, "")
        axes.loglog(counts, medians.T, "o-", label=names)
        axes.set(xlabel="samples", ylabel="median log-RMS on the whole slice")
        axes.legend()
        save(picture, figure)


@app.command()
def turns(data: Path) -> None:
    """Samples at all φd. They are of neural fits to MERL's full tables, and are not measured."""
    import h5py

    grid = np.meshgrid(
        half_angles(46)[:-1], np.radians(np.arange(0, 80, 3)), np.radians(np.arange(7.5, 90, 15))
    )
    h, d, phi = (each.ravel() for each in grid)
    inputs = (
        np.sin(h),
        0 * h,
        np.cos(h),
        np.sin(d) * np.cos(phi),
        np.sin(d) * np.sin(phi),
        np.cos(d),
    )
    tables, rows = [], []
    with ZipFile(data / "reflectance/nbrdf/merl_nbrdf.zip") as archive:
        for name in sorted(name for name in archive.namelist() if name.endswith(".h5")):
            network, signal = h5py.File(BytesIO(archive.read(name))), np.stack(inputs, axis=1)
            for layer in (network[key][key] for key in sorted(network) if key.startswith("dense")):
                signal = np.maximum(signal @ layer["kernel:0"][:] + layer["bias:0"][:], 0)
            tables.append(rf.Samples(h, d, np.expm1(signal), phi))
    for name, fewest in (("Without q and w", np.inf), ("Defaults", 300)):
        with patch("geoscale.reflectance.fitting.lobe_search._FEWEST_OFF_SLICE", fewest):
            errors = list(map(rf.log_rms, parallel_map(rf.fit_dsbrdf, tables), tables))
        rows.append([name, *spread_of(errors)])
    print_table(["", "Log-RMS", "90 %"], rows)


@app.command()
def gltf() -> None:
    """The error of converting each of the 100 shipped fits."""
    nearest = parallel_map(rf.DSBRDF.to_gltf, rf.material_space().values())
    errors = [each.error for each in nearest], [each.log_rms for each in nearest]
    pairs = zip(nearest, rf.material_space().values(), strict=True)
    peaks = [a.evaluate(0.005, 0.3).mean() / b.evaluate(0.005, 0.3).mean() for a, b in pairs]
    print_table(
        ["In the studio", "90 %", "Log-RMS", "90 %", "Peak kept: median", "Least"],
        [
            [
                *spread_of(errors[0]),
                *spread_of(errors[1]),
                f"{np.median(peaks):.0%}",
                f"{min(peaks):.0%}",
            ]
        ],
    )


def _scipy_fit(samples: rf.Samples, channel: int, enough: float, method: str) -> bool:
    """Three lobes and p, from our first guess, with exact derivatives. Did it reach `enough`?"""
    basis, x = spline_basis(samples.theta_d), log_cosine(samples.theta_h)[:, None]
    grazing, wanted = (
        log_grazing(samples.theta_h, samples.theta_d, samples.phi_d),
        np.log(samples.values[:, channel] + 1e-3),
    )

    def parts(at: Floats) -> tuple[Floats, Floats, Floats]:
        curves = np.exp((basis @ at[:-1].reshape(6, 6).T).clip(-30, [3.4, 16] * 3))
        fall = curves[:, 1::2] * x
        power = curves[:, ::2] * np.exp(fall)
        return fall, power, np.exp(at[-1] * grazing)

    def errors(at: Floats) -> Floats:
        _, power, factor = parts(at)
        found = np.log(factor * np.expm1(power).sum(axis=1) + 1e-3) - wanted
        if np.mean(found**2) <= enough:
            raise StopIteration
        return found

    def jacobian(at: Floats) -> Floats:
        fall, power, factor = parts(at)
        total, slope = np.expm1(power).sum(axis=1), np.exp(power) * power
        by_curve = np.stack([slope, slope * fall], axis=2)[..., None] * basis[:, None, None]
        return (
            np.column_stack([by_curve.reshape(len(x), -1), total * grazing])
            * (factor / (factor * total + 1e-3))[:, None]
        )

    start = initial_lobes(rows_from(samples, np.ones(len(samples)), True), channel, 3)
    with suppress(StopIteration), np.errstate(all="ignore"):
        least_squares(errors, start, jacobian, method=method, max_nfev=200, x_scale=1.0)
        return False
    return True


@app.command()
def speed(data: Path) -> None:
    """Every fifth slice beside SciPy, which stops within 2 % of our error; and a full table."""
    tables = [table.reliable for table in list(slices(data).values())[::5]]
    rf.fit_dsbrdf(tables[0])
    start = time.perf_counter()
    found = [rf.fit_dsbrdf(table, 3) for table in tables]
    rows = [["geoscale", f"{time.perf_counter() - start:.2f}", ""]]
    ours = [
        np.mean(
            np.log((brdf.evaluate(t.theta_h, t.theta_d) + 1e-3) / (t.values + 1e-3)) ** 2, axis=0
        )
        for brdf, t in zip(found, tables, strict=True)
    ]
    for method in ("trf", "lm"):
        start = time.perf_counter()
        reached = [
            _scipy_fit(t, c, 1.04 * error[c], method)
            for t, error in zip(tables, ours, strict=True)
            for c in range(3)
        ]
        rows.append(
            [
                f"SciPy, {method}",
                f"{time.perf_counter() - start:.2f}",
                f"{sum(reached)} / {len(reached)}",
            ]
        )
    print_table(["20 slices", "Seconds", "Channels that reach our error"], rows)
    with TemporaryDirectory() as folder:
        rf.material("gold-metallic-paint2").save(path := Path(folder) / "full.binary")
        start = time.perf_counter()
        rf.fit_dsbrdf(rf.read_brdf(path))
        print(f"A full table is read and fitted in {time.perf_counter() - start:.2f} s.")


@app.command()
def mitsuba(data: Path) -> None:
    """A matte ball under a real probe."""
    from benchmarks.reflectance.mitsuba_peer import matte_ball

    light = rf.read_environment(
        data / "reflectance/envmaps_polyhaven/venice_sunset_1k.hdr"
    ).resized(128)
    ball = gs.NormalMap.sphere(32)
    inside = ball.normals[..., 2] < -0.4
    ratios = (
        rf.render(ball, rf.DSBRDF.matte(0.5), light)[inside] / matte_ball(light, 32, 0.5)[inside]
    )
    errors = np.abs(ratios - 1)
    print(f"Difference: RMS {np.sqrt(np.mean(errors**2)):.2%}, worst {errors.max():.2%}")


if __name__ == "__main__":
    app()
