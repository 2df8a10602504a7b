"""Real depth frames of known objects, from several cameras. Lengths are in millimetres."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import geoscale as gs
from benchmarks.part_scans import diagonal
from benchmarks.scenes import Instance, bop_models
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
