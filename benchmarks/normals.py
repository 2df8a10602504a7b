"""Predicted normals against measured ones, and what they are good for."""

import time
from pathlib import Path

import numpy as np
import typer
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

import geoscale as gs
from benchmarks import photographs as ph
from benchmarks.scans import Scan
from benchmarks.tables import print_table
from geoscale._types import Booleans
from geoscale.io.photos import displayed, white_of
from geoscale.normals import Errors, angles_between
from geoscale.training.rooms import rooms

_HEADER = ["Mean", "Median", "RMS", "< 11.25°", "< 22.5°", "< 30°"]

app = typer.Typer(add_completion=False)


def row_of(angles: list) -> list[str]:
    errors = Errors.of(np.concatenate(angles))
    return [*(f"{each:.1f}°" for each in errors[:3]), *(f"{each:.1%}" for each in errors[3:])]


@app.command()
def nyu(data: Path) -> None:
    """The test frames."""
    plain, snapped, sure, times = [], [], [], []
    for photo, normals, _ in rooms(data / "normals/nyuv2", "test"):
        true, start = gs.NormalMap(normals, "opencv"), time.perf_counter()
        found = gs.normals.predict(photo)
        times.append(time.perf_counter() - start)
        plain.append(angles_between(found, true).astype(np.float32))
        snapped.append(angles_between(gs.normals.snapped(found), true).astype(np.float32))
        sure.append(found.confidence[true.mask][::17])
    print_table(["", *_HEADER], [["Predicted", *row_of(plain)], ["Snapped", *row_of(snapped)]])
    ranked = np.concatenate([each[::17] for each in plain])[np.argsort(np.concatenate(sure))]
    print(
        "Mean error by fifths of confidence:",
        *(f"{np.degrees(part.mean()):.1f}°" for part in np.array_split(ranked, 5)),
    )
    print(f"{len(times)} frames, {np.median(times):.2f} s each")


def inflated(mask: Booleans) -> gs.NormalMap:
    """A shape that is round in section, from its outline alone."""
    inward = distance_transform_edt(mask)
    down, across = np.gradient(np.sqrt(inward * (2 * inward.max() - inward)))
    return gs.NormalMap(-np.dstack([across, down, np.ones(mask.shape)]), "opencv", mask)


@app.command()
def objects(data: Path) -> None:
    """Every photograph of DiLiGenT's bear and cat."""
    rows = []
    for name in ("bear", "cat"):
        true = ph.diligent_shape(data, name)
        photos = [
            displayed(image, white_of(image[true.mask])) for image, _ in ph.diligent(data, name)
        ]
        for label, mask in ((name, true.mask), (f"{name}, given no mask", None)):
            chosen = photos[:: 1 if mask is not None else 4]
            rows.append(
                [
                    label,
                    *row_of(
                        [angles_between(gs.normals.predict(each, mask), true) for each in chosen]
                    ),
                ]
            )
        rows.append(
            [f"{name}, its outline inflated", *row_of([angles_between(inflated(true.mask), true)])]
        )
    print_table(["", *_HEADER], rows)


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
