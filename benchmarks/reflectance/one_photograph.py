"""`decompose` on real objects, from a photograph with or without their shape."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import typer
from PIL import Image

import geoscale as gs
from benchmarks.reflectance import trust
from benchmarks.simulators import photographs as ph
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale.io.images import read_mask
from geoscale.io.photos import displayed

app = typer.Typer(add_completion=False)


def _mean_error(found: gs.NormalMap, true: gs.NormalMap) -> float:
    return gs.normals.errors(found, true).mean


def _print_with_means(header: list[str], forms: str, rows: dict[str, list[Any]]) -> None:
    rows = rows | {"Mean": list(np.mean(list(rows.values()), axis=0))}
    print_table(header, [[name, *forms.format(*own).split()] for name, own in rows.items()])


@app.command()
def paint(data: Path) -> None:
    """The albedo maps of MIT's objects. A given shape is scored where it has a depth."""
    rows = {}
    for name, photo, shape, true in ph.painted_objects(data):
        mask = read_mask(data / "reflectance/mit_berkeley" / name / "mask.png")
        given, predicted = rf.decompose(photo, shape), rf.decompose(photo, mask=mask)
        plain = photo[mask] / 65535
        rows[name] = [
            ph.paint_error(plain, true[mask]),
            ph.paint_error(plain / (plain.sum(axis=1, keepdims=True) + 1e-9), true[mask]),
            ph.paint_error(given.albedo[shape.mask], true[shape.mask]),
            bool(given),
            ph.paint_error(predicted.albedo[mask], true[mask]),
            bool(predicted),
            _mean_error(predicted.normal_map, shape),
        ]
    header = ["", "Photograph", "Hue", "Shape given", "Trusted", "Predicted", "Trusted", "Normals"]
    _print_with_means(header, "{:.3f} {:.3f} {:.3f} {:.0%} {:.3f} {:.0%} {:.1f}°", rows)


@app.command()
def refinement(data: Path, step: int = 1) -> None:
    """The bear and the cat as JPEGs, with their masks."""
    rows = []
    for name in ("bear", "cat"):
        true, own = ph.diligent_shape(data, name), []
        for image, _ in list(ph.diligent(data, name))[::step]:
            photo = ph.as_jpeg(image, true.mask)
            found = rf.decompose(photo, predicted := gs.normals.predict(photo, true.mask))
            colors = found.albedo[true.mask].mean(axis=0), image[true.mask].mean(axis=0)
            errors = (_mean_error(each, true) for each in (predicted, found.normal_map))
            own.append([*errors, ph.angle(*colors), bool(found)])
        forms = "{:.1f}° {:.1f}° {:.1f}° {:.0%}"
        rows.append([name, len(own), *forms.format(*np.mean(own, axis=0)).split()])
    print_table(["", "Pictures", "Predicted", "Refined", "Colour", "Trusted"], rows)


@app.command()
def frames(data: Path, step: int = 1) -> None:
    """YCB's objects in depth frames, with their masks; and with the frame turned half round."""
    rows = {}
    for name, photo, frame, true in list(ph.framed_objects(data))[::step]:
        predicted = gs.normals.predict(photo, true.mask)
        options = {"mask": true.mask, "predictor": lambda *_, own=predicted: own}
        found = rf.decompose(photo, frame, **options)
        depths = np.where(frame.grid >= 0, frame.points[frame.grid, 2], 0)
        camera = [[1067, 0, 319.5], [0, 1067, 239.5], [0, 0, 1]]
        turned = rf.decompose(photo, gs.Surface.from_depth(depths[::-1, ::-1], camera), **options)
        shapes = gs.NormalMap.from_surface(frame), predicted, found.normal_map
        rows[name] = [*(_mean_error(each, true) for each in shapes), bool(found), bool(turned)]
    header = ["", "Measured", "Predicted", "geoscale", "Trusted", "Trusted when turned"]
    _print_with_means(header, "{:.1f}° {:.1f}° {:.1f}° {:.0%} {:.0%}", rows)


def _unfit(data: Path, count: int) -> Iterator[tuple[str, Any, gs.NormalMap]]:
    bunny, probes = ph.bunny(data, 128), list(ph.probes(data).values())
    metals = "steel", "gold-metallic-paint3", "tungsten-carbide", "nickel"
    for number in range(count):
        for kind in ("noise", "blotches"):
            image, shape = trust.case(data, kind, number, 1)
            yield kind, displayed(image), shape
        metal, light = rf.material(metals[number % 4]), probes[3 * number % 12].resized(32)
        yield "metals", ph.as_jpeg(ph.photographed(bunny, metal, light), bunny.mask), bunny


@app.command()
def refusals(data: Path, each: int = 4) -> None:
    """Pictures inside a mask that predicted normals cannot explain."""
    trusted = dict.fromkeys(("noise", "blotches", "metals"), 0)
    for kind, photo, shape in _unfit(data, each):
        trusted[kind] += bool(rf.decompose(photo, mask=shape.mask))
    print_table(["", "Trusted"], [[kind, f"{count} / {each}"] for kind, count in trusted.items()])


@app.command()
def speed(megapixels: float = 1.0, given: bool = False) -> None:
    """The command, writing all its files, on the sample photograph enlarged."""
    side = round(1000 * megapixels**0.5)
    with TemporaryDirectory() as folder:
        for name in ("photo.png", "normals.png"):
            picture = Image.open(Path("data_samples/reflectance") / name)
            picture.resize((side, side), Image.Resampling.BILINEAR).save(f"{folder}/{name}")
        shape = ["--normals", f"{folder}/normals.png", "--convention", "opengl"] * given
        words = "decompose", f"{folder}/photo.png", *shape, "-o", f"{folder}/out"
        used = os.wait4(subprocess.Popen([sys.executable, "-m", "geoscale", *words]).pid, 0)[2]
    print(f"{used.ru_utime + used.ru_stime:.1f} s of CPU time, {used.ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    app()
