"""Predicted normals against measured ones, and what they are good for."""

import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.optimize import brentq
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks.datasets.scans import Scan
from benchmarks.simulators import photographs as ph
from benchmarks.tables import print_table
from geoscale._types import Booleans, Floats
from geoscale.io.photos import displayed, white_of
from geoscale.normals import Errors, angles_between
from geoscale.normals.prediction import expected_errors
from geoscale.training.rooms import CAMERA, rooms

_HEADER = ["Mean", "Median", "RMS", "< 11.25°", "< 22.5°", "< 30°"]

app = typer.Typer(add_completion=False)


def row_of(angles: list) -> list[str]:
    errors = Errors.of(np.concatenate(angles))
    return [*(f"{each:.1f}°" for each in errors[:3]), *(f"{each:.1%}" for each in errors[3:])]


@app.command()
def nyu(data: Path, step: int = 1) -> None:
    """The test frames."""
    plain, parsed, sure, times = [], [], [], []
    for photo, normals, _ in rooms(data / "normals/nyuv2", "test", step):
        true, start = gs.NormalMap(normals, "opencv"), time.process_time()
        found = gs.normals.predict(photo)
        times.append(time.process_time() - start)
        plain.append(angles_between(found, true).astype(np.float32))
        snapped = gs.normals.snapped(found, camera=CAMERA)
        parsed.append(angles_between(snapped, true).astype(np.float32))
        sure.append(found.confidence[true.mask][::17])
    print_table(["", *_HEADER], [["Predicted", *row_of(plain)], ["Parsed", *row_of(parsed)]])
    ranked = np.concatenate([each[::17] for each in plain])[np.argsort(np.concatenate(sure))]
    print(
        "Mean error by fifths of confidence:",
        *(f"{np.degrees(part.mean()):.1f}°" for part in np.array_split(ranked, 5)),
    )
    print(f"{len(times)} frames, {np.median(times):.2f} s of CPU time each")


def inflated(mask: Booleans) -> gs.NormalMap:
    """A shape that is round in section, from its outline alone."""
    inward = distance_transform_edt(mask)
    down, across = np.gradient(np.sqrt(inward * (2 * inward.max() - inward)))
    return gs.NormalMap(-np.dstack([across, down, np.ones(mask.shape)]), "opencv", mask)


def judged(label: str, pictures: Iterable[tuple[Floats, gs.NormalMap, Booleans | None]]) -> list:
    """The mean error, the one that the predictor expects, and that of facing the camera."""
    means = []
    for image, true, mask in pictures:
        found = gs.normals.predict(displayed(image, white_of(image[true.mask])), mask)
        expected = expected_errors(found.confidence[true.mask]).mean()
        flat = np.arccos(-true.normals[true.mask, 2].clip(-1, 1)).mean()
        means.append((angles_between(found, true).mean(), expected, flat))
    return [label, len(means), *(f"{each:.1f}°" for each in np.degrees(np.mean(means, axis=0)))]


def relief(data: Path, name: str, slope: float) -> tuple[gs.NormalMap, Booleans]:
    """A Stanford model, flattened onto a plate to some mean slope; and a medal's mask."""
    mesh = gs.read(data / "range/stanford_models" / name)
    view = np.diag([1.0, -1, -1, 1])
    view[:3, 3] = (0, 0, 30 * np.ptp(mesh.points)) - view[:3, :3] @ mesh.points.mean(axis=0)
    scan = gs.synthetic.scan(mesh, view, shape=(300, 300))
    heights = np.where(scan.grid >= 0, scan.points[:, 2].max() - scan.points[scan.grid, 2], 0)
    down, across = np.gradient(gaussian_filter(np.pad(heights, 20), 2.5))
    lengths = np.hypot(down, across)
    down, across = (each / np.sqrt(lengths + lengths.mean()) for each in (down, across))
    factor = brentq(lambda k: np.arctan(k * np.hypot(down, across)).mean() - slope, 0, 1e9)
    normals = -np.dstack([factor * across, factor * down, np.ones(down.shape)])
    return gs.NormalMap(normals, "opencv"), gs.NormalMap.sphere(len(down)).mask


@app.command()
def objects(data: Path, step: int = 1) -> None:
    """DiLiGenT's bear and cat, and reliefs of shapes that the predictor has never seen."""
    rows, whole, medals = [], [], []
    for name in ("bear", "cat"):
        true, images = ph.diligent_shape(data, name), islice(ph.diligent(data, name), 0, None, step)
        rows.append(judged(name, ((image, true, true.mask) for image, _ in images)))
        rows[-1].append(row_of([angles_between(inflated(true.mask), true)])[0])
    paints = "white-paint", "gold-paint", "alum-bronze"
    for name, paint in zip(
        ("bun_zipper_res2.ply", "dragon_vrip_res3.ply.gz", "armadillo.obj"), paints, strict=True
    ):
        (true, disc), brdf = (
            relief(data, name, np.radians(12)),
            gs.reflectance.material(paint),
        )
        for light in (gs.reflectance.PointLights([-0.5, -0.6, -1]), gs.reflectance.studio()):
            image = gs.reflectance.render(true, brdf, light)
            whole.append((image, true, None))
            medals.append((image, gs.NormalMap(true.normals, "opencv", disc), disc))
    rows += [[*judged("reliefs", whole), ""], [*judged("the same as masked medals", medals), ""]]
    print_table(
        ["", "Pictures", "Error", "Expected", "Facing the camera", "Outline inflated"], rows
    )


@app.command()
def integration(data: Path) -> None:
    """The bunny's normals, rendered and predicted, integrated and registered to a real scan."""
    true, scan = ph.bunny(data, 256), Scan(data, "bunny", "bun000.ply").read()
    photo = gs.reflectance.render(
        true, gs.reflectance.material("white-paint"), gs.reflectance.studio()
    )
    predicted, rows = gs.normals.predict(photo, true.mask), []
    for share in (0.0, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0):
        mixed = gs.NormalMap((1 - share) * true.normals + share * predicted.normals, "opencv")
        piece = mixed.to_surface(largest_piece=True)
        result = gs.register(piece, scan, scale=True)
        rows.append(
            [
                f"{share:.0%}",
                f"{gs.normals.errors(mixed, true).mean:.1f}°",
                f"{len(piece.points) / true.mask.sum():.0%}",
                "refused",
                "",
            ]
        )
        if result:
            turn = np.trace(result.transform[:3, :3] @ np.diag([1, -1, -1])) / result.scale
            gaps = KDTree(scan.points).query(piece.transformed(result.transform).points)[0]
            rows[-1][3:] = (
                f"{np.degrees(np.arccos(min((turn - 1) / 2, 1))):.1f}° off",
                f"{1000 * np.median(gaps):.2f} mm",
            )
    print_table(
        ["Share of the prediction", "Error of the normals", "Largest piece", "Pose", "Median gap"],
        rows,
    )


if __name__ == "__main__":
    app()
