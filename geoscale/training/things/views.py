"""What a depth camera measures of a model or of a made-up room, and pictures of a model."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import (
    gaussian_filter,
    grey_closing,
    grey_opening,
    minimum_filter,
    uniform_filter,
)

from geoscale._compiled import kernel
from geoscale._tables import sums_by
from geoscale._types import Booleans, Floats, Integers
from geoscale.queries.camera import Camera
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles
from geoscale.scene.objects.cuboids import Cuboid
from geoscale.scene.objects.grids import shape_grid
from geoscale.surface.camera import centred_camera
from geoscale.surface.transforms import apply, normalised
from geoscale.synthetic.scanner import look_at
from geoscale.training.things.furnishing import FurnishedRoom
from geoscale.training.things.models import CUBE, Mesh

#: The owner of a cell on the floor. Those of things count from 0.
FLOOR = -1
#: The owner of a cell on any other part of the empty room.
SHELL = -2
#: The pixels along a side of a model's view.
_PIXELS = 112


class DepthView(NamedTuple):
    camera: Camera
    limits: Floats  #: (rows, cols) the depth up to which space was seen to be empty


class Cells(NamedTuple):
    points: Floats
    normals: Floats
    owners: Integers


class Sight(NamedTuple):
    """Some views, and the cells that they measured."""

    views: list[DepthView]
    cells: Cells

    def seen_empty(self, points: Floats) -> Booleans:
        is_empty, rows = (
            np.zeros(points.size // 3, bool),
            np.ascontiguousarray(points.reshape(-1, 3)),
        )
        for camera, limits in self.views:
            _mark_empty(camera.matrix @ camera.camera_from_mesh[:3], limits, rows, is_empty)
        return is_empty.reshape(points.shape[:-1])


@kernel
def _mark_empty(projection: Floats, limits: Floats, points: Floats, is_empty: Booleans) -> None:
    p, (rows, cols) = projection, limits.shape
    for k in range(len(points)):
        x, y, z = points[k, 0], points[k, 1], points[k, 2]
        depth = p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3]
        col = (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) / depth + 0.5
        row = (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) / depth + 0.5
        if depth > 0 and 0 <= row < rows and 0 <= col < cols:
            is_empty[k] |= depth < limits[int(row), int(col)]


def drawn(meshes: list[Mesh], camera: Camera) -> tuple[DepthBuffer, Integers]:
    """And the mesh that each pixel shows."""
    image, owners = DepthBuffer.empty(camera.shape), np.full(camera.shape, -1)
    inverse = np.linalg.inv(camera.matrix)
    for number, (points, faces) in enumerate(meshes):
        before, moved = image.depths.copy(), apply(camera.camera_from_mesh, points.astype(float))
        # A small triangle that passes the eye is out of view, and would be tried at every pixel.
        if len(faces) > len(CUBE.faces) and moved[:, 2].min() < 0.05:
            faces = faces[moved[faces[:, 0], 2] > 0.25]
        draw_triangles(image, moved, faces.astype(np.int64), camera.matrix, inverse)
        owners[image.depths < before] = number
    return image, owners


def _facing_model(random: Generator) -> Camera:
    """From any side, and from up to 45° above."""
    turn, rise, distance = random.uniform((0, 0.05, 2), (2 * np.pi, np.pi / 4, 4))
    way = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
    shape = _PIXELS, _PIXELS
    return Camera(look_at(distance * way), centred_camera(0.58 * _PIXELS * distance, shape), shape)


def model_view(mesh: Mesh, hidden: float, noise: float, random: Generator) -> Booleans:
    """The `shape_grid` of a model, of whose pixels a share on one side is behind something."""
    camera = _facing_model(random)
    depths = drawn([mesh], camera)[0].depths + random.normal(0, noise, camera.shape)
    places, is_own = (
        np.tensordot(random.normal(size=2), np.indices(camera.shape), 1),
        depths < np.inf,
    )
    is_hidden = places < (np.quantile(places[is_own], hidden) if is_own.any() else 0)
    is_own &= ~is_hidden
    points = camera.position + camera.rays()[is_own] * depths[is_own, None]
    view = DepthView(camera, np.where(is_hidden, 0, depths - 2 * noise))
    return shape_grid(
        points,
        Sight([view], Cells(points, points, np.zeros(len(points), int))).seen_empty,
        np.eye(4),
    )


def model_picture(mesh: Mesh, random: Generator) -> tuple[NDArray[np.uint8], Booleans]:
    """A model in blotchy paint, under a few lamps; and its mask."""
    camera = _facing_model(random).window(0, 0, (2 * _PIXELS, 2 * _PIXELS), 0.5)
    image = drawn([mesh], camera)[0]
    mask = image.depths < np.inf
    mask[_PIXELS, _PIXELS] |= not mask.any()
    normals = (
        image.normals
        * -np.sign(np.vecdot(image.normals, camera.rays() @ camera.rotation.T))[..., None]
    )
    normals = normalised(uniform_filter(normals, (*[random.integers(2, 8)] * 2, 1)))
    lamps = normalised(random.normal((0, -1, -0.7), 0.8, (3, 3))) * random.random((3, 1))
    shading = random.uniform(0.1, 0.5) + (normals @ lamps.T).clip(0).sum(axis=2)
    size = random.choice([7, 14, 28, 56])
    blotches = random.normal(0, 0.4 * random.random() ** 2, (2 * _PIXELS // size,) * 2)
    shading *= np.exp(blotches.repeat(size, 0).repeat(size, 1))
    paint = random.uniform(0.05, 1) * random.uniform(0.4, 1, 3) / shading[mask].max()
    return (255 * np.sqrt(shading[..., None] * paint).clip(0, 1)).astype(np.uint8), mask


def room_cameras(room: FurnishedRoom, random: Generator) -> list[Camera]:
    """A hand-held one that looks about at some thing; or now and then those of a few stations."""
    is_survey, cameras = random.random() < 0.12, []
    for _ in range(random.integers(1, 3) if is_survey else 1):
        target = room.things[random.integers(len(room.things))].box.centre
        for _ in range(30):
            eye = random.uniform((0.2, 0.2, 1), (*room.size[:2] - 0.2, 1.75))
            body = Cuboid(np.eye(3), eye - (0.25, 0.25, 1), eye + 0.25)
            if np.linalg.norm((target - eye)[:2]) > 1.5 and room.is_free(body):
                break
        heading = np.arctan2(*(target - eye)[1::-1]) + random.normal(0, 0.25)
        for turn in heading + np.arange(4 if is_survey else 1) * np.pi / 2:
            down = 0 if is_survey else np.tan(random.uniform(0, 0.55))
            shape = (160, 100) if is_survey else (144, 192)
            focal = 49 if is_survey else 192 * random.uniform(0.65, 1.0)
            view = look_at(eye, eye + np.array([np.cos(turn), np.sin(turn), -down]))
            cameras.append(Camera(view, centred_camera(focal, shape), shape))
    return cameras


def room_sight(
    room: FurnishedRoom, cameras: list[Camera], spacing: float, margin: float, random: Generator
) -> Sight:
    """With noise, bent surfaces, and edges that are blurred or missing, as depth cameras have."""
    shell = [CUBE.fitted(np.zeros(3), room.size), *room.linings]
    shell += [CUBE.fitted(each.low, each.high) for each in room.recesses]
    noise, bend, blur, grazing = random.uniform(0, (0.002, 0.006, 0.8, 0.25)) * (len(cameras) == 1)
    views, parts = [], []
    for camera in cameras:
        image, owners = drawn([*shell, *(each.mesh for each in room.things)], camera)
        shown = _smeared(image.depths.clip(0, 20), random.choice([1, 1, 1, 3, 5]), random)
        true, owners = image.depths[shown], owners[shown]
        rays, inverse = camera.rays(), 1 / true.clip(0.05, 20)
        normals = image.normals[shown] @ camera.rotation
        cosines = np.vecdot(normals, normalised(rays))
        normals = uniform_filter(-np.sign(cosines)[..., None] * normals, (3, 3, 1))
        waves = gaussian_filter(random.normal(size=camera.shape), 4)
        inverse = gaussian_filter(inverse, blur) * (1 + bend * waves / waves.std())
        depths = 1 / (inverse + random.normal(0, noise, camera.shape))
        is_measured = np.abs(cosines) > grazing * (random.random() < 0.6)
        views.append(
            DepthView(camera, minimum_filter(depths * is_measured, random.integers(2, 4)) - margin)
        )
        points = camera.position + rays * depths[..., None]
        owners = np.where(
            owners < len(shell), np.where(points[..., 2] < 0.1, FLOOR, SHELL), owners - len(shell)
        )
        is_kept = is_measured & (np.abs(depths - true) < 0.15)
        parts.append((points[is_kept], normals[is_kept], owners[is_kept]))
    return Sight(
        views, _thinned(Cells(*map(np.concatenate, zip(*parts, strict=True))), spacing, random)
    )


def _smeared(depths: Floats, size: int, random: Generator) -> tuple[Integers, ...]:
    """The pixel that each shows when thin legs are lost and narrow gaps are filled."""
    keys = np.rint(1000 * depths) * depths.size + np.arange(depths.size).reshape(depths.shape)
    if size > 1:
        keys = (grey_opening if random.random() < 0.6 else grey_closing)(keys, size)
    return np.unravel_index(keys.astype(int) % depths.size, depths.shape)


def _thinned(cells: Cells, spacing: float, random: Generator) -> Cells:
    keys = np.floor(cells.points / spacing + random.random(3)).astype(int) @ (1 << 40, 1 << 20, 1)
    _, first, own, counts = np.unique(keys, True, True, True)
    normals = normalised(sums_by(own, cells.normals))
    normals = normalised(normals + random.normal(0, random.uniform(0, 0.2), normals.shape))
    return Cells(sums_by(own, cells.points) / counts[:, None], normals, cells.owners[first])
