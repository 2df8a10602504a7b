"""Material and light from one photograph, with priors that have seen neither."""

import resource
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import trimesh
import typer

import geoscale as gs
from benchmarks.simulators import photographs as ph
from benchmarks.simulators.photographs import CASES, FOLDS, Case
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Floats
from geoscale.reflectance.inverse.prior import Prior
from geoscale.training.gloss import train_prior
from geoscale.training.pictures import make_examples, tables_of

Method = Callable[[Floats, gs.NormalMap, Case], tuple[rf.BRDF, rf.Light]]

_HEADER = ["Material error", "Light error", "Chromaticity error", "Seconds"]
_TINTED_PROBES = 2, 5, 7, 9

app = typer.Typer(add_completion=False)


@app.command()
def folds(data: Path, priors: Path) -> None:
    """Train a prior for each fold and for `colors`, without its materials and probes."""
    tables = tables_of(list(ph.materials(data).values()))
    examples = make_examples(tables, list(ph.probes(data).values()))
    priors.mkdir(exist_ok=True)
    for fold in range(FOLDS):
        materials, probes = zip(*(case for case in CASES if case.fold == fold), strict=True)
        train_prior(tables, examples, materials, probes).save(priors / f"prior{fold}.npz")
    train_prior(tables, examples, _plastics(data), _TINTED_PROBES).save(priors / "plastics.npz")


def _plastics(data: Path) -> list[int]:
    return [number for number, name in enumerate(ph.materials(data)) if "plastic" in name]


@cache
def _photograph(data: Path, shape: gs.NormalMap, case: Case) -> Floats:
    return ph.photographed(shape, *ph.truth(data, case))


def measure(data: Path, method: Method, shape: gs.NormalMap, cases: list[Case]) -> list[str]:
    rows = []
    for case in cases:
        (brdf, light), image = ph.truth(data, case), _photograph(data, shape, case)
        start = time.perf_counter()
        material, environment = method(image, shape, case)
        seconds = time.perf_counter() - start
        errors = ph.material_error(data, material, brdf), ph.light_error(data, environment, light)
        rows.append([*errors, ph.chromaticity_error(material, brdf), seconds])
    forms = "{:.3f}", "{:.3f}", "{:.1f}°", "{:.1f}"
    return [form.format(mean) for form, mean in zip(forms, np.mean(rows, axis=0), strict=True)]


def ours(
    priors: Path,
    degrees: float = 0.0,
    known: Callable | None = None,
    change: Callable | None = None,
    **options: object,
) -> Method:
    """With normals off by `degrees`, with `known(case)` as further options, and a changed prior."""

    def method(image: Floats, shape: gs.NormalMap, case: Case) -> tuple[rf.BRDF, rf.Light]:
        prior, given = Prior.load(priors / f"prior{case.fold}.npz"), known(case) if known else {}
        prior = change(prior) if change else prior
        found = rf.decompose(image, ph.perturbed(shape, degrees), prior=prior, **given, **options)
        return found.brdf, found.environment

    return method


@app.command()
def spheres(data: Path, priors: Path, variants: int = 5) -> None:
    """The 36 cases, in pictures of 128 × 128 pixels, in the first so many variants."""
    ball = ph.ball(128)
    methods = {
        "Sphere": (ours(priors), ball),
        "Normals off by 5°": (ours(priors, 5.0), ball),
        "Bunny": (ours(priors), ph.bunny(data, 128)),
        "Material known": (
            ours(priors, known=lambda case: {"brdf": ph.truth(data, case)[0]}),
            ball,
        ),
        "Light known": (ours(priors, known=lambda case: {"light": ph.truth(data, case)[1]}), ball),
    }
    chosen = list(methods.items())[:variants]
    print_table(["", *_HEADER], [[name, *measure(data, *each, CASES)] for name, each in chosen])


@app.command()
def views(data: Path, priors: Path, count: int = 4) -> None:
    """The 36 cases from so many sides, in pictures of 64 × 64 pixels."""
    mesh, rows = gs.Surface.from_trimesh(trimesh.creation.icosphere(4)), []
    for case in CASES:
        (brdf, light), prior = ph.truth(data, case), Prior.load(priors / f"prior{case.fold}.npz")
        photos, poses, camera = ph.posed(mesh, brdf, light, count, 64)
        found = rf.decompose_views(photos, mesh, poses, camera, prior=prior)
        errors = (
            ph.material_error(data, found.brdf, brdf),
            ph.light_error(data, found.environment, light),
        )
        rows.append([*errors, bool(found)])
    print_table([*_HEADER[:2], "Trusted"], [[f"{mean:.3f}" for mean in np.mean(rows, axis=0)]])


@app.command()
def colors(data: Path, priors: Path) -> None:
    """Each of MERL's plastics under three tinted probes, with a prior that has seen neither."""
    tints = {"tungsten": (1.0, 0.6, 0.3), "shade": (0.7, 0.85, 1.0), "fluorescent": (0.8, 1.0, 0.7)}
    ball, prior, rows = ph.ball(64), Prior.load(priors / "plastics.npz"), []
    for number, material in enumerate(_plastics(data)):
        for shift, tint in enumerate(tints.values()):
            case = Case(material, _TINTED_PROBES[(number + shift) % 4])
            brdf, light = ph.truth(data, case)
            light = light.scaled(tint)
            found = rf.decompose(ph.photographed(ball, brdf, light), ball, prior=prior)
            errors = (
                ph.angle(each, light.mean()) for each in (np.ones(3), found.environment.mean())
            )
            rows.append([*errors, found.color_known])
    by_tint = np.reshape(rows, (-1, len(tints), 3)).swapaxes(0, 1)
    print_table(
        ["Median error of the light's colour", "Taken as white", "geoscale", "Worst", "Known"],
        [
            [
                name,
                *(f"{x:.1f}°" for x in (*np.median(own, 0)[:2], own[:, 1].max())),
                f"{own[:, 2].mean():.0%}",
            ]
            for name, own in (*zip(tints, by_tint, strict=True), ("all", np.array(rows)))
        ],
    )


@app.command()
def relighting(data: Path) -> None:
    """The other photographs of the bear and the cat, from photograph 048 as a JPEG."""
    rows = []
    for name, index in (("bear", 4), ("cat", 3)):
        shape, photos = ph.diligent_shape(data, name), list(ph.diligent(data, name))
        given = photos.pop(index)[0]
        found, mask = rf.decompose(ph.as_jpeg(given, shape.mask), shape), shape.mask
        errors = [
            [
                ph.relighting_error(each[mask], image[mask])
                for each in (given, found.relit(rf.PointLights(way)))
            ]
            for image, way in photos
        ]
        rows.append([name, *(f"{error:.3f}" for error in np.mean(errors, axis=0))])
    print_table(["", "Not relit", "geoscale"], rows)


@app.command()
def ablation(data: Path, priors: Path) -> None:
    """One prior changed at a time, and Mitsuba, on every sixth case with pictures of 64 × 64."""
    from benchmarks.reflectance.mitsuba_peer import fit_ball

    def blind(prior: Prior) -> Prior:
        return prior._replace(
            layers=[*prior.layers[:-1], tuple(0 * part for part in prior.layers[-1])]
        )

    def unsmoothed(*arguments: object) -> tuple[rf.BRDF, rf.Light]:
        with patch.multiple(
            "geoscale.reflectance.inverse.environment", _SMOOTH=1e-4, _SAME_COLOUR=1e-4
        ):
            return ours(priors)(*arguments)

    variants = {
        "Defaults": ours(priors),
        "The mean material, without the network": ours(priors, change=blind),
        "Gaussian prior on the light": ours(priors, light_prior="gaussian"),
        "Potts prior on the light": ours(priors, light_prior="potts"),
        "No prior on the light": unsmoothed,
        "Mitsuba 3, 60 steps": lambda image, shape, _: fit_ball(image, shape.mask, 60),
        "Mitsuba 3, 200 steps": lambda image, shape, _: fit_ball(image, shape.mask, 200),
    }
    cases, ball = [CASES[6 * k + (k + k // 2 * 3) % 6] for k in range(6)], ph.ball(64)
    print_table(
        ["", *_HEADER],
        [[name, *measure(data, each, ball, cases)] for name, each in variants.items()],
    )


@app.command()
def real(data: Path) -> None:
    """DiLiGenT's photographs one at a time, and the gold bunny."""
    rows = []
    for name in ("bear", "cat"):
        shape, photos = ph.diligent_shape(data, name), list(ph.diligent(data, name))
        found = [rf.decompose(image, shape, point_lights=1) for image, _ in photos]
        matte = [_matte_lamp(shape, image) for image, _ in photos]
        ways = [each.environment.directions[0] for each in found], matte
        errors = [
            np.mean([ph.angle(way, true) for way, (_, true) in zip(own, photos, strict=True)])
            for own in ways
        ]
        rows.append([name, *(f"{error:.2f}°" for error in errors)])
    print_table(["Light's direction", "geoscale", "Lambertian"], rows)
    folder = data / "reflectance/drmnet_sample"
    shape = gs.read_normal_map(folder / "normal.npy", "diligent", mask=folder / "mask.png")
    gold = rf.decompose(gs.read_photo(folder / "image.exr"), shape)
    gloss = gold.brdf.evaluate([0, np.pi / 4], 0.2)[:, 1]
    print(
        f"Gold bunny: {gold}, peak {gloss[0] / gloss[1]:.0f} times the value at 45°, "
        f"{gold.residual:.1%} RMS"
    )


def _matte_lamp(shape: gs.NormalMap, image: Floats) -> Floats:
    """Least squares on the pixels that the fit itself says are well lit."""
    normals, grey = shape.normals[shape.mask], image[shape.mask].mean(axis=1)
    lit = grey > 0.2 * np.median(grey)
    for _ in range(3):
        lamp = np.linalg.lstsq(normals[lit], grey[lit])[0]
        lit = (grey > 0.2 * np.median(grey)) & (normals @ lamp > 0.1 * np.linalg.norm(lamp))
    return lamp


@app.command()
def split(data: Path) -> None:
    """Six balls of two measured materials each, drawn at random, with a wavy border."""
    ball, random, shares = ph.ball(128), np.random.default_rng(0), []
    y, x = np.indices(ball.mask.shape)
    side, names = x + 0.3 * y + 12 * np.sin(y / 12) > 85, list(ph.materials(data))
    for light in list(ph.probes(data).values())[::2]:
        pair = random.choice(names, 2, replace=False).tolist()
        image = np.where(
            side[..., None], *(ph.photographed(ball, ph.materials(data)[n], light) for n in pair)
        )
        labels = rf.decompose(image, ball, varying=True).labels[ball.mask]
        right = max(np.mean(labels == own) for own in (side[ball.mask], ~side[ball.mask]))
        shares.append([" and ".join(pair), labels.max() + 1, f"{right:.1%}"])
    print_table(["Materials", "Found", "Pixels right"], shares)


@app.command()
def sizes(data: Path) -> None:
    """To the rendering, for a glossy material."""
    make = partial(
        ph.photographed, brdf=ph.materials(data)["red-plastic"], light=ph.probes(data)["lebombo"]
    )
    rf.decompose(make(ph.ball(32)), ph.ball(32))
    for size in (256, 1415):
        image = make(shape := ph.ball(size))
        start = time.perf_counter()
        _ = rf.decompose(image, shape).rendering
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{size} × {size}: {time.perf_counter() - start:.1f} s, peak memory {peak:.2f} GB")


if __name__ == "__main__":
    app()
