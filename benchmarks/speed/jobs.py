"""Every job from its files, on a small input and a large one, as a call and as a command.

Each is timed the second time, so that nothing is compiled. The command is a whole process, and
writes its results, pictures and pages.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import NamedTuple

import numpy as np
import trimesh
import typer
from PIL import Image

import geoscale as gs
from benchmarks.scene.rooms import ICL_CAMERA
from benchmarks.survey.deformation import epochs
from benchmarks.tables import print_table
from geoscale import reflectance

_SAMPLES = Path(__file__).parents[2] / "data_samples"


class Job(NamedTuple):
    given: str  #: the input, in words
    call: Callable[[], object]
    arguments: tuple  #: of the command


def _written(path: Path, surface: object) -> Path:
    gs.write(path, surface)
    return path


def _size(scan: Path) -> str:
    return f"{round(len(gs.read(scan).points), -3):,} points"


def _boulders(folder: Path) -> list[Path]:
    views = gs.synthetic.turntable(gs.synthetic.boulder(9), (0, 40), shape=(1440, 1440))
    return [_written(folder / f"{number}.ply", view) for number, view in enumerate(views)]


def _grounds(folder: Path) -> Iterator[tuple[str, list[Path]]]:
    for count, words in ((100_000, "100,000"), (2_000_000, "2 million")):
        both = epochs(lambda x, y: np.maximum(2 - np.hypot(x, y) / 3, 0), count, seed=9)[:2]
        paths = [_written(folder / f"{count}_{k}.laz", each) for k, each in enumerate(both)]
        yield f"{words} points", paths


def register(data: Path, folder: Path) -> Iterator[Job]:
    small = sorted(_SAMPLES.glob("boulder_0*.ply"))
    for scans in (small, _boulders(folder)):
        yield Job(f"2 × {_size(scans[0])}", partial(gs.register, *scans), tuple(scans))


def assemble(data: Path, folder: Path) -> Iterator[Job]:
    for given, scans in (
        ("3 scans of 10,000 points", sorted(_SAMPLES.glob("pebble_*.ply"))),
        ("The dragon's 15", sorted(data.glob("range/stanford_dragon_stand/*.ply"))),
    ):
        yield Job(given, partial(gs.assemble, scans), tuple(scans))


def recognize(data: Path, folder: Path) -> Iterator[Job]:
    def call(scene: Path, models: Path, **options: Path) -> object:
        library = gs.Library({path.stem: path for path in models.glob("*.ply")})
        return gs.recognize(gs.read(scene, **options), library)

    scene, models = _SAMPLES / "clutter/scene.ply", _SAMPLES / "clutter/models"
    yield Job("A scan, 3 models", partial(call, scene, models), (scene, "--models", models))
    frame = data / "range/known_objects/ycb/test/000013"
    depth, models = frame / "depth/000000.png", frame.parents[1] / "models"
    camera, photo = frame / "scene_camera.json", frame / "rgb/000000.jpg"
    yield Job(
        "A frame, 21 models",
        partial(call, depth, models, camera=camera, color=photo),
        (depth, "--models", models, "--camera", camera, "--color", photo),
    )


def inspect(data: Path, folder: Path) -> Iterator[Job]:
    scan, model = _SAMPLES / "part/flange_1.ply", _SAMPLES / "part/flange.step"
    yield Job("16,000 points, AP242", partial(gs.inspect, scan, model), (scan, model))
    mesh = gs.read(model)
    points = trimesh.Trimesh(mesh.points, mesh.faces).sample(1_000_000)
    scan = _written(folder / "scan.ply", np.random.default_rng(0).normal(points, 0.005))
    yield Job("1 million", partial(gs.inspect, scan, model), (scan, model))


def compare(data: Path, folder: Path) -> Iterator[Job]:
    for given, scans in _grounds(folder):
        yield Job(f"2 × {given}", partial(gs.compare, *scans), tuple(scans))


def georeference(data: Path, folder: Path) -> Iterator[Job]:
    for given, (scan, _) in _grounds(folder):
        targets, control = gs.read(scan).points[:5], folder / "control.csv"
        rows = np.c_[range(5), targets, targets + 100]
        np.savetxt(control, rows, "%.3f", ",", header="name,x,y,z,east,north,height", comments="")
        yield Job(given, partial(gs.georeference, scan, control), (scan, control))


def section(data: Path, folder: Path) -> Iterator[Job]:
    for given, (scan, _) in _grounds(folder):
        centre = gs.read(scan).points.mean(axis=0)
        yield Job(given, partial(gs.section, scan, centre, (0, 1, 0)), (scan, "--normal", "0,1,0"))


def raster(data: Path, folder: Path) -> Iterator[Job]:
    for given, (scan, _) in _grounds(folder):
        yield Job(given, partial(gs.raster, scan), (scan,))


def convert(data: Path, folder: Path) -> Iterator[Job]:
    for given, (scan, _) in _grounds(folder):
        yield Job(given, lambda scan=scan: gs.write(folder / "call.ply", gs.read(scan)), (scan,))


def features(data: Path, folder: Path) -> Iterator[Job]:
    def call(scan: Path) -> object:
        described = gs.describe(scan)
        return described.descriptors, gs.find_edges(described)

    for scan in (_SAMPLES / "boulder_000.ply", _boulders(folder)[0]):
        yield Job(_size(scan), partial(call, scan), (scan,))


def scene(data: Path, folder: Path) -> Iterator[Job]:
    def call(depth: Path, **options: object) -> object:
        return gs.scene.boxes(gs.scene.layout(gs.read(depth, **options)))

    depth, camera = _SAMPLES / "room/depth.png", _SAMPLES / "room/camera.json"
    yield Job("A small frame", partial(call, depth, camera=camera), (depth, "--camera", camera))
    depth, photo = (min(data.glob(f"range/icl_livingroom/{k}/*")) for k in ("depth", "image"))
    yield Job(
        "640 × 480, with its photograph",
        partial(call, depth, camera=ICL_CAMERA, color=photo),
        (depth, "--camera", "525,525,319.5,239.5", "--color", photo),
    )


def fit_brdf(data: Path, folder: Path) -> Iterator[Job]:
    def call(path: Path) -> object:
        return reflectance.fit_dsbrdf(reflectance.read_brdf(path))

    yield Job("1,500 samples", partial(call, path := _SAMPLES / "reflectance/paint.csv"), (path,))
    reflectance.write_brdf(path := folder / "nickel.binary", reflectance.material("nickel"))
    yield Job("A MERL table", partial(call, path), (path,))


def _ball(folder: Path, side: int) -> tuple[gs.NormalMap, Path]:
    shape, path = gs.NormalMap.sphere(side), folder / f"normals_{side}.npy"
    np.save(path, shape.normals)
    return shape, path


def render(data: Path, folder: Path) -> Iterator[Job]:
    for side in (128, 1000):
        shape, path = _ball(folder, side)
        call = partial(reflectance.render, shape, reflectance.material("pvc"), reflectance.studio())
        yield Job(f"{side} × {side}", call, ("pvc", "--normals", path, "--convention", "opencv"))


def decompose(data: Path, folder: Path) -> Iterator[Job]:
    for side in (128, 1000):
        (shape, path), photo = _ball(folder, side), folder / f"{side}.exr"
        picture = reflectance.render(shape, reflectance.material("pvc"), reflectance.studio())
        gs.write_photo(photo, picture)
        call = partial(reflectance.decompose, gs.read_photo(photo), shape)
        yield Job(f"{side} × {side}", call, (photo, "--normals", path, "--convention", "opencv"))


def photometric(data: Path, folder: Path) -> Iterator[Job]:
    def call(photos: list[Path], lamps: Path) -> object:
        images = reflectance.read_photos(photos)
        return reflectance.photometric_stereo(images, reflectance.read_lamps(lamps, photos))

    small, lamps = sorted(_SAMPLES.glob("photometric/*.png")), _SAMPLES / "photometric/lamps.lp"
    for path in small:
        Image.open(path).resize((1000, 1000), Image.Resampling.BICUBIC).save(folder / path.name)
    large = [folder / path.name for path in small]
    for given, photos in (("8 small photographs", small), ("8 of 1000 × 1000", large)):
        yield Job(given, partial(call, photos, lamps), (*photos, "--lamps", lamps))


def normals(data: Path, folder: Path) -> Iterator[Job]:
    small, large = min(data.glob("range/icl_livingroom/image/*")), folder / "large.jpg"
    Image.open(small).resize((4000, 3000), Image.Resampling.BICUBIC).save(large)
    for given, path in (("640 × 480", small), ("4000 × 3000", large)):
        yield Job(given, lambda path=path: gs.normals.predict(gs.read_photo(path)), (path,))


_COMMANDS = (
    *(register, assemble, recognize, inspect, compare, georeference, section, raster, convert),
    *(features, scene, fit_brdf, render, decompose, photometric, normals),
)
#: The commands that write one file, with its suffix.
_SUFFIXES = {"section": ".dxf", "raster": ".tif", "convert": ".ply"}


def _processor_time() -> float:
    """That of this process and of the commands that it ran."""
    return sum(os.times()[:4])


def _command(name: str, job: Job) -> None:
    with TemporaryDirectory() as folder:
        output = Path(folder, "out" + _SUFFIXES.get(name, ""))
        words = sys.executable, "-m", "geoscale", name, *job.arguments, "-o", output
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        print(f"{name}, {job.given}: {done.stdout[-300:]}{done.stderr[-300:]}", file=sys.stderr)


def main(
    data: Path,
    only: str = typer.Option("", help="Commands, with commas between."),
    cpu: bool = typer.Option(False, help="Count the processor's time, as on a busy machine."),
) -> None:
    clock = _processor_time if cpu else time.perf_counter
    print_table(["Seconds", "Input", "The call", "The command"], [], end="")
    for jobs in _COMMANDS:
        name = jobs.__name__.replace("_", "-")
        if only and name not in only.split(","):
            continue
        with TemporaryDirectory() as folder:
            for number, job in enumerate(jobs(data, Path(folder))):
                works = job.call, partial(_command, name, job)
                call, command = (
                    repeat(each, timer=clock, repeat=2, number=1)[-1] for each in works
                )
                title = "" if number else f"`{name}`"
                print(f"| {title} | {job.given} | {call:.2f} | {command:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
