"""Photometric stereo on DiLiGenT's photographs, and on renderings of measured materials."""

from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.simulators import photographs as ph
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Floats
from geoscale.reflectance.inverse.prior import Prior
from geoscale.reflectance.photometric.lambertian import scaled_normals
from geoscale.surface.transforms import normalised

app = typer.Typer(add_completion=False)


def _errors(
    photos: list[Floats], directions: Floats, true: gs.NormalMap, prior: Prior | None = None
) -> list[float]:
    """The mean angle: by least squares, by L1, and ours with the lamps known and unknown."""
    grey = np.stack([each[true.mask].mean(axis=1) for each in photos], axis=1)
    normals = [
        np.linalg.lstsq(directions, grey.T)[0].T,
        scaled_normals(grey / grey.mean(), directions),
    ]
    for lamps in (rf.PointLights(directions), None):
        found = rf.photometric_stereo(photos, lamps, true.mask, prior=prior)
        normals.append(found.normal_map.normals[true.mask])
    cosines = [np.vecdot(normalised(each), true.normals[true.mask]) for each in normals]
    return np.degrees(np.arccos(np.clip(cosines, -1, 1))).mean(axis=1).tolist()


_HEADER = ["Least squares", "L1", "geoscale", "geoscale, lamps unknown"]


@app.command()
def normals(data: Path) -> None:
    """The bear and the cat, from all their photographs."""
    rows = []
    for name in ("bear", "cat"):
        photos, directions = zip(*ph.diligent(data, name), strict=True)
        errors = _errors(list(photos), np.array(directions), ph.diligent_shape(data, name))
        rows.append([name, *(f"{error:.1f}°" for error in errors)])
    print_table(["", *_HEADER], rows)


@app.command()
def relighting(data: Path) -> None:
    """Each photograph of the bear and the cat, predicted from the others."""
    rows = []
    for name in ("bear", "cat"):
        mask, errors = ph.diligent_shape(data, name).mask, []
        photos, directions = map(np.array, zip(*ph.diligent(data, name), strict=True))
        for number, (photo, direction) in enumerate(zip(photos, directions, strict=True)):
            others, ways = np.delete(photos, number, 0), np.delete(directions, number, 0)
            matte = np.tensordot(direction @ np.linalg.pinv(ways), others[:, mask], 1).clip(min=0)
            found = rf.photometric_stereo(list(others), rf.PointLights(ways), mask)
            pictures = matte, found.relit(rf.PointLights(direction))[mask]
            errors.append([ph.relighting_error(each, photo[mask]) for each in pictures])
        rows.append([name, *(f"{error:.3f}" for error in np.mean(errors, axis=0))])
    print_table(["", "Least squares", "geoscale"], rows)


@app.command()
def materials(data: Path, priors: Path) -> None:
    """The bunny under 12 lamps, in the 12 materials that the first fold's prior has not seen."""
    shape, prior, rows = ph.bunny(data, 128), Prior.load(priors / "prior0.npz"), []
    directions = normalised(np.random.default_rng(0).normal((0, 0, -1), (0.5, 0.5, 0), (12, 3)))
    for case in (case for case in ph.CASES if case.fold == 0):
        name, brdf = list(ph.materials(data).items())[case.material]
        photos = [
            ph.photographed(shape, brdf, rf.PointLights(way), k) for k, way in enumerate(directions)
        ]
        rows.append([name, *_errors(photos, directions, shape, prior)])
    rows.append(["Median", *np.median([row[1:] for row in rows], axis=0)])
    print_table(["", *_HEADER], [[name, *(f"{x:.1f}°" for x in own)] for name, *own in rows])


if __name__ == "__main__":
    app()
