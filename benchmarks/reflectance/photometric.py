"""Photometric stereo on DiLiGenT's photographs, and on renderings of measured materials."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import typer

import geoscale as gs
from benchmarks.simulators import photographs as ph
from benchmarks.simulators.domes import dome, rings
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Floats
from geoscale.io.photos import displayed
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


@app.command()
def directions(data: Path) -> None:
    """The bear and the cat as 8-bit photographs, with the lamps' directions alone."""
    rows = []
    for name in ("bear", "cat"):
        folder, true = data / f"reflectance/diligent_{name}", ph.diligent_shape(data, name)
        paths = sorted(folder.glob("0*.png"))
        photos = np.array([gs.read_photo(path) for path in paths], float)
        white = np.percentile(photos[:, true.mask], 99.9)
        lamps = rf.read_lamps(folder / "light_directions.txt", paths)
        ways = rf.PointLights([each.directions[0] for each in lamps])
        found = rf.photometric_stereo(list(displayed(photos, white)), ways, true.mask)
        rows.append([name, *_angles(found, true)])
    print_table(["", "Error", "Estimated", "Trusted"], rows)


def _angles(found: rf.PhotometricStereo, true: gs.NormalMap) -> list[str]:
    error = gs.normals.errors(found.normal_map, true).mean
    return [f"{error:.1f}°", f"{np.degrees(found.uncertainty):.1f}°", str(bool(found))]


_DOMES: dict[str, dict[str, Any]] = {
    "Lamps 2.5 widths away": {"distance": 2.5},
    "The same, over a flat glossy tablet": {"distance": 2.5, "relief": 0, "gloss": 0.3},
    "Room light twice a lamp's": {"room": 2},
    "Half of that from a window": {"room": 1, "window": 1, "gloss": 0.3},
    "Intensities that vary by 40 %": {"gains": 0.4, "gloss": 0.3},
    "An S-shaped tone curve": {"contrast": 0.6},
    "All four": {"distance": 2.5, "room": 0.5, "gains": 0.2, "contrast": 0.4, "gloss": 0.3},
}


@app.command()
def domes() -> None:
    """A simulated plaque under 18 lamps, of which only the directions are given."""
    rows = []
    for name, options in _DOMES.items():
        made = dome(**options, seed=1)
        rows.append([name, *_angles(rf.photometric_stereo(made.photos, made.lamps), made.shape)])
    print_table(["", "Error", "Estimated", "Trusted"], rows)


def relit_held_out(
    photos: list[Any], lamps: list[rf.PointLights]
) -> tuple[rf.PhotometricStereo, float, float]:
    """The fit without every sixth photograph, and the mean PSNR on those: ours, and a cubic's."""
    is_held = np.arange(len(photos)) % 6 == 3
    pictures = np.array(photos)
    ways = np.array([each.directions[0] for each in lamps])
    found = rf.photometric_stereo(list(pictures[~is_held]), rf.PointLights(ways[~is_held]))
    ours = [displayed(found.relit(rf.PointLights(way)), 1.0) for way in ways[is_held]]
    cubics = []
    for axes in (2, 3):  # the better of a cubic in x and y, and one in x, y and z
        powers = [each for each in np.ndindex(*[4] * axes) if sum(each) <= 3]
        terms = np.prod(ways[:, None, :axes] ** np.array(powers), axis=2)
        weights = terms[is_held] @ np.linalg.pinv(terms[~is_held])
        cubics.append(np.tensordot(weights, pictures[~is_held], 1))

    def psnr(relit: Any) -> float:
        squares = np.square(np.clip(relit, 0, 255) - pictures[is_held].astype(float))
        return float(np.mean(10 * np.log10(255**2 / squares.mean(axis=(1, 2, 3)))))

    return found, psnr(ours), max(map(psnr, cubics))


@app.command()
def captures(data: Path, step: int = 2) -> None:
    """RealRTI's captures, at every `step`-th pixel."""
    rows, scores = [], []
    for folder in sorted((data / "reflectance/real_rti").glob("item*")):
        paths = sorted(folder.glob("*.jpg"))
        photos = [gs.read_photo(path)[::step, ::step] for path in paths]
        found, *own = relit_held_out(photos, rf.read_lamps(folder / "dirs.lp", paths))
        scores.append(own)
        estimate = f"{np.degrees(found.uncertainty):.1f}°"
        rows.append([folder.name, *(f"{x:.1f}" for x in own), estimate, str(bool(found))])
    rows.append(["Mean", *(f"{x:.1f}" for x in np.mean(scores, axis=0)), "", ""])
    print_table(["", "geoscale, dB", "Cubic, dB", "Estimated error", "Trusted"], rows)


@app.command()
def speed(size: int = 1000) -> None:
    """CPU seconds for 12 photographs of a glossy plaque, once the kernels are loaded."""
    for side in (32, size):
        made = dome(rings((35, 60)), size=side, gloss=0.3)
        start = time.process_time()
        found = rf.photometric_stereo(made.photos, made.lamps)
    print(f"{time.process_time() - start:.1f} s;", *_angles(found, made.shape))


if __name__ == "__main__":
    app()
