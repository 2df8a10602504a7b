"""Real depth frames of known objects, from several cameras. Lengths are in millimetres."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import typer

import geoscale as gs
from benchmarks.fitting.folds import left_out
from benchmarks.registration.rooms import mapped
from benchmarks.simulators.part_scans import diagonal
from benchmarks.simulators.scenes import Instance, bop_models
from benchmarks.tables import print_table
from geoscale._types import Floats
from geoscale.alignment.models.whole import Whole
from geoscale.surface.transforms import apply, from_parts, inverted

#: A pose is right if 95 % of the model is within this share of its diagonal of the true surface.
#: Beyond twice that it is false.
_TOLERANCE = 0.05
#: YCB-Video's own scenes, from an Xtion, end with this one. The rest are from RealSenses.
_LAST_XTION = 10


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

    def read(self) -> gs.Surface:
        return gs.read(self.path, camera=self.path.parents[1] / "scene_camera.json")

    def errors(self, name: str, pose: Floats) -> list[float]:
        """In tolerances, against each instance. Equal poses have the same error."""
        model = models_of(self.folder)[name]
        points, size = described(model).original_points(300).points, diagonal(model)

        def error(truth: Floats) -> float:
            gaps = Whole.of(described(model)).distances(apply(inverted(truth) @ pose, points), size)
            return float(np.quantile(gaps, 0.95) / _TOLERANCE / size)

        return [error(each.pose) if each.name == name else np.inf for each in self.instances]


def frames(data: Path) -> Iterator[Frame]:
    """The first of each scene."""
    for scene in sorted(data.glob("range/known_objects/*/test/*")):
        path, name = min(scene.glob("depth/*.png")), scene.parents[1].name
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
        yield Frame(path, camera, instances, unposed)


def _recognised(frame: Frame) -> list[int]:
    """How many things are there, how many are found, and how many detections are false."""
    with left_out(frame.camera):
        found = gs.recognize(frame.read(), library_of(frame.folder))
    hits, false = np.zeros(len(frame.instances), bool), 0
    for each in found:
        errors = np.array(frame.errors(each.name, each.transform))
        hits |= errors <= 1
        if errors.min() > 2 and each.name not in frame.unposed:
            print(f"False in {frame.folder.name} {frame.path.parents[1].name}: {each}", flush=True)
            false += 1
    return [len(hits), int(hits.sum()), false]


def main(data: Path, workers: int = 1) -> None:
    """Each frame against all the models of its set, judged by a verifier without its camera."""
    everything = list(frames(data))
    counts = np.array(mapped(_recognised, everything, workers))
    cameras = np.array([each.camera for each in everything])
    rows = [[name, *counts[cameras == name].sum(axis=0)] for name in np.unique(cameras)]
    print_table(["Camera", "There", "Found", "False"], [*rows, ["all", *counts.sum(axis=0)]])


if __name__ == "__main__":
    typer.run(main)
