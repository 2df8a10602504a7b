"""Cluttered scenes of known objects, with the truth about each."""

import csv
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.datasets.scans import Scan
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts, scale_of

CAMERA = np.array([[1250, 0, 319.5], [0, 1250, 239.5], [0, 0, 1]])
#: A pose is right within this share of the model's diagonal, and its scale within this share.
_TOLERANCE, _SCALE_TOLERANCE = 0.05, 0.03
#: Scene from model in rs1, in metres, as found with Open3D.
_RS1 = {
    "chef": "0.039929 -0.990798 -0.129328 -0.136250 -0.999064 -0.041743 0.011343 0.056950 "
    "-0.016637 0.128754 -0.991537 0.079224",
    "parasaurolophus": "-0.099214 -0.563392 0.820211 0.601232 -0.994373 0.086904 -0.060588 "
    "0.074476 -0.037145 -0.821607 -0.568843 0.292578",
}


@dataclass(frozen=True, eq=False)
class Instance:
    name: str
    pose: Floats  #: scene from model
    occlusion: float = np.nan
    symmetries: tuple[Floats, ...] = (np.eye(4),)

    def is_at(self, pose: Floats, model: gs.Surface) -> bool:
        size, points = scale_of(self.pose), model.points[:: 1 + len(model.points) // 5000]
        error = min(
            np.square(apply(pose, points) - apply(self.pose @ each, points)).sum(axis=1).mean()
            for each in self.symmetries
        )
        return bool(
            np.sqrt(error) <= _TOLERANCE * size * np.linalg.norm(np.ptp(model.points, axis=0))
            and abs(scale_of(pose) / size - 1) <= _SCALE_TOLERANCE
        )


@dataclass(frozen=True, eq=False)
class Scene:
    surface: gs.Surface
    instances: list[Instance]

    def read(self) -> gs.Surface:
        """A new surface each time, with nothing yet worked out."""
        return replace(self.surface)

    def grade(
        self, found: list[tuple[str, Floats]], models: Mapping[str, gs.Surface]
    ) -> tuple[list[bool], int]:
        """Whether each instance was found, and how many detections are false."""
        left = list(found)
        hits = []
        for instance in self.instances:
            right = [
                index
                for index, (name, pose) in enumerate(left)
                if name == instance.name and instance.is_at(pose, models[name])
            ]
            hits.append(bool(right))
            if right:
                del left[right[0]]
        return hits, len(left)


def as_pose(numbers: list[str]) -> Floats:
    return np.vstack([np.array(numbers, float).reshape(3, 4), (0, 0, 0, 1)])


def standard(mesh: gs.Surface) -> gs.Surface:
    """Centred on its bounding box, with a diagonal of 0.25."""
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    factor = 0.25 / np.linalg.norm(high - low)
    return mesh.transformed(from_parts(factor * np.eye(3), -factor * (low + high) / 2))


@cache
def standard_mesh(data: Path, name: str) -> gs.Surface:
    return standard(gs.read(data / "range" / name))


def _layout(data: Path) -> list[list[str]]:
    return list(csv.reader((data / "range/scenes.csv").read_text().splitlines()))[1:]


def library_models(data: Path, *, distractors: bool = False) -> dict[str, gs.Surface]:
    names = {row[2] for row in _layout(data) if (row[3] == "0") == distractors}
    return {name: standard_mesh(data, name) for name in sorted(names)}


def cluttered(data: Path, *, resized: bool, distractors: bool = False) -> Iterator[Scene]:
    """The 50 scenes of `range/scenes.csv`. With `distractors`, those are the objects to find."""
    for number in range(50):
        rows = [row for row in _layout(data) if row[:2] == [str(int(resized)), str(number)]]
        placed = [standard_mesh(data, row[2]).transformed(as_pose(row[5:])) for row in rows]
        surface = gs.synthetic.scan(
            gs.synthetic.merged(placed),
            np.eye(4),
            shape=(480, 640),
            camera=CAMERA,
            noise=0.00015,
            seed=number,
        )
        wanted = [row for row in rows if (row[3] == "0") == distractors]
        yield Scene(surface, [Instance(row[2], as_pose(row[5:]), float(row[4])) for row in wanted])


def rs1(data: Path) -> tuple[Scene, dict[str, gs.Surface]]:
    """One real scene of the UWA set, as the bare cloud that it is stored as."""
    folder = data / "range/uwa"
    dinosaur = gs.read(folder / "parasaurolophus_low_normals2.ply")
    models = {
        "chef": gs.read(folder / "chef.pcd"),
        "parasaurolophus": dinosaur.transformed(np.diag([0.001, 0.001, 0.001, 1])),
        "bunny": gs.read(data / "range/stanford_models/bun_zipper.ply"),
        "dragon": gs.read(data / "range/stanford_models/dragon_vrip_res3.ply.gz"),
    }
    instances = [Instance(name, as_pose(pose.split())) for name, pose in _RS1.items()]
    return Scene(gs.read(folder / "rs1.pcd"), instances), models


def bop_models(folder: Path) -> dict[str, gs.Surface]:
    return {path.stem: gs.read(path) for path in sorted(folder.glob("models_eval/obj_*.ply"))}


def read_bop_frame(path: Path, with_photo: bool) -> gs.Surface:
    photo = next(path.parents[1].glob(f"rgb/{path.stem}.*"), None) if with_photo else None
    return gs.read(path, camera=path.parents[1] / "scene_camera.json", color=photo)


def bop_scenes(folder: Path) -> Iterator[Scene]:
    """Every depth image under `test*/` of a set in BOP's layout, whole."""
    facts = json.loads((folder / "models_eval/models_info.json").read_text())
    for path in sorted(folder.glob("test*/*/depth/*.png")):
        truths = json.loads((path.parents[1] / "scene_gt.json").read_text())[str(int(path.stem))]
        instances = [
            Instance(
                f"obj_{each['obj_id']:06}",
                from_parts(np.reshape(each["cam_R_m2c"], (3, 3)), each["cam_t_m2c"]),
                symmetries=_symmetries(facts[str(each["obj_id"])]),
            )
            for each in truths
        ]
        yield Scene(read_bop_frame(path, True), instances)


def _symmetries(facts: dict) -> tuple[Floats, ...]:
    flips = [np.eye(4), *np.reshape(facts.get("symmetries_discrete", []), (-1, 4, 4))]
    turns = [np.eye(4)]
    for each in facts.get("symmetries_continuous", []):
        angles = np.radians(np.arange(2, 360, 2))[:, None]
        for turn in Rotation.from_rotvec(angles * each["axis"]).as_matrix():
            turns.append(from_parts(turn, each["offset"] - turn @ each["offset"]))
    return tuple(turn @ flip for turn in turns for flip in flips)


def uwa_scenes(folder: Path) -> tuple[list[Scene], dict[str, gs.Surface]]:
    """The full UWA set: `rsN.ply`, the models' PLY files, and poses named `model-rsN.xf`."""
    files = {path.stem: path for path in folder.rglob("*.ply")}
    by_scene: dict[str, list[Instance]] = {}
    for path in sorted(folder.rglob("*-rs*.xf")):
        name, _, scene = path.stem.rpartition("-")
        by_scene.setdefault(scene, []).append(Instance(name, np.loadtxt(path)))
    names = {each.name for instances in by_scene.values() for each in instances}
    models = {name: gs.read(files[name]) for name in sorted(names)}
    return [Scene(gs.read(files[name]), each) for name, each in by_scene.items()], models


def without_models(data: Path) -> Iterator[tuple[str, Scene]]:
    """Real depth frames, in millimetres, that hold none of LM-O's models; each with its site."""
    frames = sorted((data / "range/sevenscenes").glob("*.depth.png"))[3::5]
    scans = [("kitchen", Scan(data, "kitchen", path.name).read()) for path in frames]
    scans += [
        ("pcl", gs.read(path)) for path in sorted((data / "range/pcl_organised").glob("*.pcd*"))
    ]
    for site, scan in scans:
        yield site, Scene(scan.transformed(np.diag([1e3, 1e3, 1e3, 1])), [])


def tabletops(
    models: dict[str, gs.Surface], clutter: list[gs.Surface], count: int
) -> Iterator[Scene]:
    """Three models and four other things on a table, as a structured-light camera sees them.

    The camera is four of the models' diagonals away. Its depth is blurred over two pixels, has
    0.5 % of a diagonal of noise that is correlated over three, and comes in steps as large.
    """
    size = np.median([np.linalg.norm(np.ptp(model.points, axis=0)) for model in models.values()])
    camera = np.array([[570, 0, 199.5], [0, 570, 149.5], [0, 0, 1]])
    corners = 3 * size * np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    for seed in range(count):
        random = np.random.default_rng(seed)
        names = random.choice(list(models), 3, replace=False).tolist()
        meshes = [models[name] for name in names] + [
            clutter[i] for i in random.choice(len(clutter), 4)
        ]
        view = gs.synthetic.look_at(size * np.array([3, 0, random.uniform(1.5, 3.5)]))
        poses = []
        for mesh, place in zip(meshes, random.permutation(9), strict=False):
            turn = Rotation.random(None, random).as_matrix()
            shift = 0.65 * size * (np.array(divmod(place, 3)) - 1)
            poses.append(view @ from_parts(turn, (*shift, -(mesh.points @ turn[2]).min())))
        table = gs.Surface.from_mesh(apply(view, corners), [[0, 1, 2], [0, 2, 3]])
        placed = [mesh.transformed(pose) for mesh, pose in zip(meshes, poses, strict=True)]
        clean = gs.synthetic.scan(
            gs.synthetic.merged([table, *placed]), np.eye(4), shape=(300, 400), camera=camera
        )
        depth = blurred(np.where(clean.grid >= 0, clean.points[clean.grid, 2], 0), 0.04 * size)
        noise = gaussian_filter(random.normal(size=depth.shape), 1.5)
        depth = (
            np.round(depth / size / 0.005 + noise / noise.std()) * 0.005 * size * (clean.grid >= 0)
        )
        yield Scene(gs.Surface.from_depth(depth, camera), list(map(Instance, names, poses)))


def blurred(depth: Floats, jump: float) -> Floats:
    """The mean over 5 × 5 pixels, without those beyond a jump."""
    around = sliding_window_view(np.pad(depth, 2, "edge"), (5, 5))
    near = np.abs(around - depth[..., None, None]) < jump
    return (around * near).sum(axis=(2, 3)) / near.sum(axis=(2, 3))
