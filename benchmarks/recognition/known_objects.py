"""Real depth frames of known objects, from several cameras. Lengths are in millimetres."""

import json
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.registration.rooms import mapped
from benchmarks.simulators.part_scans import diagonal
from benchmarks.simulators.scenes import Instance, bop_models, read_bop_frame
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.alignment.models.whole import Whole
from geoscale.surface.transforms import apply, from_parts, inverted

#: A pose is right if 95 % of the model is within this share of its diagonal of the true surface.
#: Beyond twice that it is false.
_TOLERANCE = 0.05
#: YCB-Video's own scenes, from an Xtion, end with this one. The rest are from RealSenses.
_LAST_XTION = 10

app = typer.Typer(add_completion=False)


@cache
def models_of(folder: Path) -> dict[str, gs.Surface]:
    if folder.name == "lm":
        return bop_models(folder.parents[1] / "bop_lmo")
    return {path.stem: gs.read(path) for path in sorted(folder.glob("models/obj_*.ply"))}


@cache
def described(model: gs.Surface) -> gs.Features:
    return gs.describe(model)


@lru_cache(1)
def library_of(folder: Path) -> gs.Library:
    return gs.Library(models_of(folder))


@dataclass(frozen=True, eq=False)
class Frame:
    path: Path
    camera: str  #: the name under which a fit leaves it out
    instances: list[Instance]
    unposed: set[str]  #: models that are there without a known pose

    @property
    def folder(self) -> Path:
        """That of its set."""
        return self.path.parents[3]

    def read(self, with_photo: bool = False) -> gs.Surface:
        return read_bop_frame(self.path, with_photo)

    def errors(self, name: str, pose: Floats) -> list[float]:
        """In tolerances, against each instance. Equal poses have the same error."""
        model = models_of(self.folder)[name]
        points, size = described(model).original_points(300).points, diagonal(model)

        def error(truth: Floats) -> float:
            gaps = Whole.of(described(model)).distances(apply(inverted(truth) @ pose, points), size)
            return float(np.quantile(gaps, 0.95) / _TOLERANCE / size)

        return [error(each.pose) if each.name == name else np.inf for each in self.instances]


def _frame(path: Path) -> Frame:
    scene, name = path.parents[1], path.parents[3].name
    camera = "xtion" if name == "ycb" and int(scene.name) <= _LAST_XTION else name
    truths = json.loads((scene / "scene_gt.json").read_bytes())[str(int(path.stem))]
    instances = [
        Instance(
            f"obj_{each['obj_id']:06}",
            from_parts(np.reshape(each["cam_R_m2c"], (3, 3)), each["cam_t_m2c"]),
        )
        for each in truths
    ]
    unposed = {f"obj_{each:06}" for each in json.loads((scene / "present.json").read_bytes())}
    return Frame(path, camera, instances, unposed)


def frames(data: Path) -> list[Frame]:
    """The first of each scene."""
    scenes = sorted(data.glob("range/known_objects/*/test/*"))
    return [_frame(min(scene.glob("depth/*.png"))) for scene in scenes]


def sequence(data: Path) -> list[Frame]:
    """The frames of a hand-held camera."""
    return list(map(_frame, sorted(data.glob("range/known_objects/visp/test/*/depth/*.png"))))


def _graded(frame: Frame, found: list[tuple[str, Floats]]) -> list[int]:
    """How many things are there, how many are found, and how many detections are false."""
    hits, false = np.zeros(len(frame.instances), bool), 0
    for name, pose in found:
        errors = np.array(frame.errors(name, pose))
        hits |= errors <= 1
        false += errors.min() > 2 and name not in frame.unposed
    return [len(hits), int(hits.sum()), int(false)]


def _timed(
    frame: Frame, with_photo: bool, previous: gs.Recognition | None = None
) -> tuple[gs.Recognition, list[float]]:
    """The result, and its grades with its CPU seconds."""
    scan, library, start = frame.read(with_photo), library_of(frame.folder), time.process_time()
    with left_out(frame.camera):
        found = gs.recognize(scan, library, previous=previous)
    seconds = time.process_time() - start
    return found, [*_graded(frame, [(each.name, each.transform) for each in found]), seconds]


def _recognised(with_photo: bool, frame: Frame) -> list[float]:
    row = _timed(frame, with_photo)[1]
    print(frame.folder.name, frame.path.parents[1].name, *np.round(row, 2), flush=True)
    return row


def _by_camera(everything: list[Frame], rows: list[list[float]]) -> None:
    counts, cameras = np.array(rows), np.array([each.camera for each in everything])
    groups = {name: counts[cameras == name] for name in np.unique(cameras)} | {"all": counts}
    print_table(
        ["Camera", "There", "Found", "False", "Median CPU seconds"],
        [
            [name, *own[:, :3].sum(axis=0).astype(int), f"{np.median(own[:, 3]):.1f}"]
            for name, own in groups.items()
        ],
    )


@app.command()
def search(data: Path, photo: bool = True, workers: int = 1) -> None:
    """Each frame against all the models of its set, judged by a verifier without its camera."""
    everything = frames(data)
    _by_camera(everything, mapped(partial(_recognised, photo), everything, workers))


@app.command()
def follow(data: Path) -> None:
    """The hand-held sequence, followed and searched. Only its first frame has a photograph."""
    everything, rows = sequence(data), []
    _timed(everything[1], True, _timed(everything[0], True)[0])
    for name in ("followed", "searched"):
        found, own = None, []
        for frame in everything:
            found, row = _timed(frame, True, found if name == "followed" else None)
            own.append(row)
        rows.append(
            [name, *np.sum(own, axis=0)[:3].astype(int), f"{np.mean(own[1:], axis=0)[3]:.2f}"]
        )
    print_table(["", "There", "Found", "False", "CPU seconds a later frame"], rows)


@app.command()
def peer(data: Path, step: float = 0.05, workers: int = 1) -> None:
    """OpenCV's point-pair features, told which models are there and how many copies of each."""
    everything = frames(data)
    _by_camera(everything, mapped(partial(_by_opencv, step), everything, workers))


def _by_opencv(step: float, frame: Frame) -> list[float]:
    from benchmarks.recognition.opencv import detected, trained

    scan, found, seconds = frame.read(), [], 0.0
    for name, copies in Counter(each.name for each in frame.instances).items():
        model, start = trained(models_of(frame.folder)[name], step), time.process_time()
        found += [(name, pose) for pose in detected(model, scan, copies)]
        seconds += time.process_time() - start
    print(frame.folder.name, frame.path.parents[1].name, *_graded(frame, found), flush=True)
    return [*_graded(frame, found), seconds]


if __name__ == "__main__":
    app()
