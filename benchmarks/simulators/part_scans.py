"""Scans of machine parts, alone and in bins, with the truth about each."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import open3d
import trimesh
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators.shapes import box
from geoscale._types import Floats, Integers
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic import look_at, merged, scan

#: A printed part's pose is right if 95 % of the model is within this share of its diagonal of
#: where it belongs, and wrong beyond twice that.
_PRINTED_TOLERANCE = 0.05
#: A virtual part's pose is wrong if over so many of its points, and over this share, are further
#: than this many millimetres from the model.
_MOST_OFF, _MOST_OFF_SHARE, _OFF = 30, 0.002, 1.0
_CORNERS = np.array(list(product((1, -1), repeat=3)))[:, ::-1]
#: A bin's width in diagonals, and the image that it is seen in.
_BIN_WIDTH, _IMAGE = 2.4, (480, 640)


def diagonal(model: gs.Surface) -> float:
    return float(np.linalg.norm(np.ptp(model.points, axis=0)))


@dataclass(frozen=True, eq=False)
class Printed:
    """A real scan of a printed part, and its model, both in metres."""

    name: str
    part: str
    points: Floats
    model: gs.Surface
    truth: Floats  #: scan from model

    def read(self) -> gs.Surface:
        return gs.Surface.from_points(self.points, sensor=(0, 0, 0))

    def error(self, scan_from_model: Floats) -> float:
        """In tolerances: right up to 1 and wrong beyond 2. Equal poses have the same error."""
        points = self.model.samples.points
        tree = KDTree(apply(self.truth, points[::8]))
        gaps = tree.query(apply(scan_from_model, points[::80]))[0]
        return float(np.quantile(gaps, 0.95) / _PRINTED_TOLERANCE / diagonal(self.model))


@cache
def printed_models(data: Path) -> dict[str, gs.Surface]:
    """In metres, about their centroids."""
    folder, models = data / "range/printed_parts", {}
    for path in sorted(folder.glob("cad/*.stl")):
        scale = json.loads((folder / f"clean/{path.stem}_1.json").read_bytes())["scale"]
        mesh = trimesh.load_mesh(path)
        models[path.stem] = gs.Surface.from_mesh(
            (mesh.vertices - mesh.centroid) / scale, mesh.faces
        )
    return models


def printed(data: Path, kind: str) -> Iterator[Printed]:
    """The `clean` scans, which are cropped to the part, or the `cluttered` ones."""
    for path in sorted((data / "range/printed_parts" / kind).glob("*.ply")):
        facts = json.loads(path.with_suffix(".json").read_bytes())
        part, truth = path.stem.rpartition("_")[0], np.array(facts["transformation"][0])
        yield Printed(path.stem, part, gs.read(path).points, printed_models(data)[part], truth)


@cache
def tless_models(data: Path) -> dict[str, gs.Surface]:
    return {path.stem[-2:]: gs.read(path) for path in sorted(data.glob("range/tless/*.ply"))}


def _ray_scene(meshes: list[gs.Surface]) -> open3d.t.geometry.RaycastingScene:
    scene = open3d.t.geometry.RaycastingScene(1)
    for mesh in meshes:
        scene.add_triangles(mesh.points.astype(np.float32), mesh.faces.astype(np.uint32))
    return scene


def points_off(points: Floats, model: gs.Surface, scan_from_model: Floats) -> float:
    """A copy's own points that are off the model, over the most that a right pose may have."""
    local = apply(inverted(scan_from_model), points).astype(np.float32)
    count = np.count_nonzero(_ray_scene([model]).compute_distance(local, 1).numpy() > _OFF)
    return count / max(_MOST_OFF, _MOST_OFF_SHARE * len(points))


def virtual_scan(
    model: gs.Surface, views: int, seed: int, noise: float = 0.02, pixels: int = 250
) -> tuple[Floats, Floats]:
    """One bare cloud from 8 corners of the model, the upper 4, or 1; and its random pose."""
    random, centre = np.random.default_rng([views, seed]), model.points.mean(axis=0)
    clouds = []
    for number, corner in enumerate(_CORNERS[:views]):
        view = look_at(centre + 2 * diagonal(model) * normalised(corner * 1.0), centre)
        image = scan(model, view, shape=(pixels, pixels), noise=noise, seed=8 * seed + number)
        clouds.append(apply(inverted(view), image.points))
    motion = from_parts(Rotation.random(None, random).as_matrix(), random.normal(0, 100, 3))
    return apply(motion, np.concatenate(clouds)), motion


@dataclass(frozen=True, eq=False)
class Bin:
    """Copies of one model in a box, in the frame of the camera above it."""

    surface: gs.Surface
    model: gs.Surface
    poses: list[Floats]  #: scene from model
    owners: Integers  #: the copy that each point is on; −1 for the box
    shown: Floats  #: each copy's pixels, over those that it would have alone

    def read(self) -> gs.Surface:
        return replace(self.surface)

    def grade(self, pose: Floats) -> tuple[int, float]:
        """The copy nearest to a pose, and `points_off` for it."""
        centre = self.model.samples.points.mean(axis=0)
        apart = [np.linalg.norm(apply(each, centre) - apply(pose, centre)) for each in self.poses]
        copy = int(np.argmin(apart))
        own = self.surface.points[self.owners == copy]
        if apart[copy] > diagonal(self.model) / 4 or len(own) <= _MOST_OFF:
            return copy, np.inf
        return copy, points_off(own, self.model, pose)


def dropped(meshes: list[gs.Surface], width: float, random: Generator) -> list[Floats]:
    """Each mesh keeps its random turn, and falls until it touches the bin or another."""
    heights, poses = np.zeros((100, 100)), []
    for mesh, turn in zip(meshes, Rotation.random(len(meshes), random).as_matrix(), strict=True):
        points = mesh.samples.points[::4]
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        turned = (points - centre) @ turn.T
        room = width / 2 - np.abs(turned[:, :2]).max(axis=0)
        place = random.uniform(-room, room)
        cells = tuple((((turned[:, :2] + place) / width + 0.5) * 99).astype(int).T)
        lift = (heights[cells] - turned[:, 2]).max()
        np.maximum.at(heights, cells, turned[:, 2] + lift)
        poses.append(from_parts(turn, np.r_[place, lift] - turn @ centre))
    return poses


def filled_bin(model: gs.Surface, seed: int, copies: int = 10, noise: float = 0.1) -> Bin:
    random, size = np.random.default_rng(seed), diagonal(model)
    width, wall = _BIN_WIDTH * size, 0.04 * size
    sides = [box((width, width, wall), (0, 0, -wall / 2))]
    for turn in np.arange(4) * np.pi / 2:
        centre = (width + wall) / 2 * np.array([np.cos(turn), np.sin(turn), 0]) + (0, 0, size / 2)
        sides.append(box((wall, width + 2 * wall, size), centre, turn))
    view = from_parts(np.diag([1.0, -1.0, -1.0]), (0, 0, 6 * size))
    poses = [view @ pose for pose in dropped([model] * copies, width, random)]
    meshes = [merged(sides).transformed(view), *(model.transformed(pose) for pose in poses)]
    focal = 0.9 * _IMAGE[0] * 5 / _BIN_WIDTH
    camera = np.array([[focal, 0, 319.5], [0, focal, 239.5], [0, 0, 1]])
    surface = scan(merged(meshes), np.eye(4), shape=_IMAGE, camera=camera, noise=noise, seed=seed)
    rays = np.hstack([0 * surface.points, surface.points]).astype(np.float32)
    owners = _ray_scene(meshes).cast_rays(rays, 1)["geometry_ids"].numpy().astype(np.int32) - 1
    alone = [len(scan(each, np.eye(4), shape=_IMAGE, camera=camera).points) for each in meshes[1:]]
    return Bin(
        surface, model, poses, owners, np.bincount(owners[owners >= 0], None, copies) / alone
    )
