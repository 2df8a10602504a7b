"""Photographs to decompose, rendered from measured materials or real; and errors of the answers."""

import json
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.reflectance.materials import slices
from geoscale import reflectance as rf
from geoscale._images import image_of
from geoscale._types import Floats
from geoscale.io.images import read_image, read_mask
from geoscale.io.photos import displayed
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import Tracer
from geoscale.reflectance.materials.angles import GRAZING
from geoscale.reflectance.rendering.pictures import shade
from geoscale.surface.transforms import from_parts, normalised

FOLDS = 3


class Clamped(rf.BRDF):
    """A measured slice, with θd held to 80°."""

    def __init__(self, table: rf.Samples) -> None:
        self.table = table

    def evaluate(
        self, theta_h: ArrayLike, theta_d: ArrayLike, phi_d: ArrayLike = np.pi / 2
    ) -> Floats:
        return self.table.evaluate(theta_h, np.minimum(theta_d, GRAZING), phi_d)


class Case(NamedTuple):
    material: int
    probe: int

    @property
    def fold(self) -> int:
        return self.probe % FOLDS


CASES = [Case(first + 8 * probe, probe) for first in (2, 4, 6) for probe in range(12)]


@cache
def materials(data: Path) -> dict[str, Clamped]:
    return {name: Clamped(table) for name, table in slices(data).items()}


@cache
def probes(data: Path) -> dict[str, rf.Environment]:
    paths = sorted((data / "reflectance/envmaps_polyhaven").glob("*.hdr"))
    return {path.stem.removesuffix("_1k"): rf.read_environment(path).resized(64) for path in paths}


def truth(data: Path, case: Case) -> tuple[rf.BRDF, rf.Environment]:
    return list(materials(data).values())[case.material], list(probes(data).values())[case.probe]


def ball(size: int) -> gs.NormalMap:
    normals = gs.NormalMap.sphere(size).normals
    return gs.NormalMap(normals, "opencv", normals[..., 2] < -np.cos(np.radians(78)))


@cache
def bunny_mesh(data: Path) -> gs.Surface:
    return gs.read(data / "range/stanford_models/bun_zipper.ply")


def bunny(data: Path, size: int) -> gs.NormalMap:
    mesh = bunny_mesh(data)
    view = np.diag([1.0, -1, -1, 1])
    view[:3, 3] = (0, 0, 5) - view[:3, :3] @ mesh.points.mean(axis=0)
    return gs.NormalMap.from_surface(gs.synthetic.scan(mesh, view, shape=(size, size)))


def photographed(shape: gs.NormalMap, brdf: rf.BRDF, light: rf.Light, seed: int = 0) -> Floats:
    image = rf.render(shape, brdf, light)
    return image * np.random.default_rng(seed).normal(1, 0.01, image.shape)


def posed(
    mesh: gs.Surface, brdf: rf.BRDF, light: rf.Environment, count: int, size: int
) -> tuple[list[Floats], list[Floats], Floats]:
    """Photographs of a convex mesh from all round the y axis, their poses, and the camera."""
    tracer, photos, poses = Tracer(mesh), [], []
    distance, radius = 3 * tracer.diagonal, np.linalg.norm(mesh.points, axis=1).max()
    focal, middle = 0.49 * size * distance / radius, (size - 1) / 2
    camera = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
    for number in range(count):
        turn = Rotation.from_euler("y", 2 * np.pi * number / count).as_matrix()
        poses.append(from_parts(turn, (0, 0, distance)))
        hits, image = (
            tracer.look(Camera(poses[-1], camera, (size, size))),
            np.zeros((size, size, 3)),
        )
        image[hits.mask] = shade(hits.normals, brdf, light, hits.views)
        photos.append(image * np.random.default_rng(number).normal(1, 0.01, image.shape))
    return photos, poses, camera


def as_jpeg(image: Floats, mask: ArrayLike) -> NDArray[np.uint8]:
    """As a camera would save it, with the 99th percentile in the mask as white."""
    stream = BytesIO()
    Image.fromarray(displayed(image, np.quantile(image[mask], 0.99))).save(
        stream, "JPEG", quality=92
    )
    return np.asarray(Image.open(stream))


def relighting_error(found: Floats, true: Floats) -> float:
    """The relative RMS between pixels (n, 3), with the best gain for each channel."""
    gains = (found * true).sum(axis=0) / (found * found).sum(axis=0)
    return float(np.linalg.norm(gains * found - true) / np.linalg.norm(true))


def perturbed(shape: gs.NormalMap, degrees: float) -> gs.NormalMap:
    """With independent errors of some RMS angle."""
    errors = np.random.default_rng(0).normal(0, np.radians(degrees) / 2**0.5, shape.normals.shape)
    return gs.NormalMap(normalised(shape.normals + errors), "opencv", shape.mask)


def difference(first: Floats, second: Floats) -> float:
    """Between pixels (n, 3), whatever the brightness and colour of either."""
    ours, theirs = (np.log(each / each.mean(axis=0) + 0.01) for each in (first, second))
    return float(np.sqrt(np.var(ours - theirs, axis=0).mean()))


def _pixels(brdf: rf.BRDF, light: rf.Light) -> Floats:
    return rf.render(ball(48), brdf, light)[ball(48).mask]


def material_error(data: Path, found: rf.BRDF, true: rf.BRDF) -> float:
    light = probes(data)["potsdamer_platz"]
    return difference(_pixels(found, light), _pixels(true, light))


def light_error(data: Path, found: rf.Light, true: rf.Light) -> float:
    grey = materials(data)["gray-plastic"]
    return difference(_pixels(grey, found), _pixels(grey, true))


def chromaticity_error(found: rf.BRDF, true: rf.BRDF) -> float:
    """The angle, in degrees, between the two albedos."""
    return angle(found.albedo(), true.albedo())


def angle(first: Floats, second: Floats) -> float:
    return float(np.degrees(np.arccos(min(normalised(first) @ normalised(second), 1))))


def diligent_shape(data: Path, name: str) -> gs.NormalMap:
    return gs.NormalMap(
        loadmat(data / f"reflectance/diligent_{name}/Normal_gt.mat")["Normal_gt"], "diligent"
    )


def diligent(data: Path, name: str) -> Iterator[tuple[Floats, Floats]]:
    """Each photograph over its light's intensity, and the light's direction in our axes."""
    folder = data / f"reflectance/diligent_{name}"
    directions, powers = (
        np.loadtxt(folder / f"light_{each}.txt") for each in ("directions", "intensities")
    )
    for path in sorted(folder.glob("[0-9]*.png")):
        row = int(path.stem) - 1
        yield gs.read_photo(path) / 65535 / powers[row], directions[row] * (1, -1, -1)


class PaintedObject(NamedTuple):
    name: str
    photo: NDArray[np.uint16]
    shape: gs.NormalMap
    paint: Floats  #: (rows, cols, 3) the measured reflectance, up to a gain


def painted_objects(data: Path) -> Iterator[PaintedObject]:
    """Those of MIT's intrinsic images, with Barron and Malik's shapes."""
    for folder in sorted((data / "reflectance/mit_berkeley").iterdir()):
        mask = read_mask(folder / "mask.png")
        with np.load(folder / "depth.npz") as arrays:
            down, across = np.gradient(-arrays["depth"].astype(float))
        normals = np.dstack([across, down, -np.ones(mask.shape)])
        photo, paint = (
            gs.read_photo(folder / f"{name}.png") for name in ("original", "reflectance")
        )
        yield PaintedObject(
            folder.name, photo, gs.NormalMap(normals, "opencv", mask), paint / 65535
        )


def paint_error(found: Floats, true: Floats) -> float:
    """Between albedos (n, 3), whatever the gain of each channel."""
    ours, theirs = (np.log(each / each.mean(axis=0) + 0.05) for each in (found, true))
    return float(np.sqrt(np.var(ours - theirs, axis=0).mean()))


class FramedObject(NamedTuple):
    name: str
    photo: NDArray[np.uint8]
    frame: gs.Surface
    shape: gs.NormalMap  #: of its model, where that is seen


def framed_objects(data: Path) -> Iterator[FramedObject]:
    """Each of YCB's objects that is mostly in view, in the first depth frame that has its pose."""
    folder, seen = data / "range/known_objects/ycb", set()
    names = json.loads((folder / "models/names.json").read_bytes())
    for scene in sorted((folder / "test").iterdir())[:7]:
        path = min((scene / "depth").iterdir())
        own, truths = (
            json.loads((scene / f"scene_{each}.json").read_bytes())[str(int(path.stem))]
            for each in ("camera", "gt")
        )
        matrix, depths = np.reshape(own["cam_K"], (3, 3)), read_image(path) * own["depth_scale"]
        for truth in (each for each in truths if each["obj_id"] not in seen):
            pose = from_parts(np.reshape(truth["cam_R_m2c"], (3, 3)), truth["cam_t_m2c"])
            mesh = gs.read(folder / f"models/obj_{truth['obj_id']:06}.ply").transformed(pose)
            hits = Tracer(mesh).look(Camera(np.eye(4), matrix, depths.shape))
            is_seen = (depths[hits.mask] == 0) | (depths[hits.mask] > hits.points[:, 2] - 15)
            if is_seen.mean() > 0.9:
                seen.add(truth["obj_id"])
                yield FramedObject(
                    names[str(truth["obj_id"])],
                    gs.read_photo(next((scene / "rgb").glob(f"{path.stem}.*"))),
                    gs.Surface.from_depth(depths, matrix),
                    gs.NormalMap(image_of(hits.mask, hits.normals * is_seen[:, None]), "opencv"),
                )
