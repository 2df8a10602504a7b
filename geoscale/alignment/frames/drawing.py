"""A model drawn as a camera would see it, and the points and edges of that drawing."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from geoscale._compiled import inner, kernel
from geoscale._types import Booleans, Floats, Integers, Vector
from geoscale.alignment.frames.image import normal_at, ray_at
from geoscale.alignment.models.whole import Whole
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles
from geoscale.surface.transforms import apply, inverted, mirrors, normalised, scale_of
from geoscale.surface.vectors import add, cross, dot, move, norm, put, rotate, sub, times, unit

#: A mesh with more triangles than this is drawn as its cells are, like a cloud.
_MOST_FACES = 40_000
#: Those are of this level, about 9,500.
_LEVEL = 10
#: A cell is drawn as a square whose side is this times the root of its area, to leave no gap.
_SIDE = 1.7
#: The empty pixels round a drawing.
_MARGIN = 3
#: A model must be this many of its radii from the camera.
_NEAREST = 1.3
#: A drawing steps back where a neighbour lies this share of the model's width behind its tangent.
_STEP = 0.025
#: It has a crease where unit normals two pixels apart differ by this much: 45°.
_CREASE = 0.77

#: The kind of edge that a drawing has against nothing.
OUTLINE = 1
#: The kind that it has within its outline: a step or a crease.
INNER = 2


class Skin(NamedTuple):
    """The triangles that a model is drawn as."""

    vertices: Floats
    faces: Integers
    is_one_sided: bool
    borders: Booleans  #: for each face, whether a partial scan stops short there
    colors: Floats | None  #: for each face


class ModelImage(NamedTuple):
    """Of every `stride`-th pixel of an image, from its row `top` and its column `left`."""

    buffer: DepthBuffer  #: its normals face the camera
    intrinsics: tuple[float, float, float, float]  #: its own
    top: int
    left: int
    stride: int

    @property
    def corners(self) -> tuple[Floats, Floats]:
        """Its least and greatest row and column in the image."""
        low = np.array([self.top, self.left], float)
        return low, low + self.stride * np.subtract(self.buffer.depths.shape, 1)


class Views(NamedTuple):
    """What shows of a model from each of some directions, in its own frame.

    Any first few of a view's rows are spread evenly. Rows that a view has no use for are zero.
    """

    directions: Floats  #: (views, 3), towards the camera
    surface: Floats  #: (views, n, 2, 3) points and their normals
    outline: Floats  #: (views, n, 2, 3) points, and the directions in which they face outward
    inner: Floats  #: (views, n, 2, 3) the same for steps and creases within the outline


def skin_of(model: Whole) -> Skin:
    def make() -> Skin:
        surface = model.surface
        faces: Integers
        if model.is_solid and surface.faces is not None and len(surface.faces) <= _MOST_FACES:
            vertices, faces = model.factor * surface.points, surface.faces.astype(np.int64)
            borders, is_one_sided = np.zeros(len(faces), bool), False
        else:
            level = min(_LEVEL, model.space.finest + 2)
            vertices, faces = _squares(*model.space.cells(level).samples[:3])
            borders, is_one_sided = model.borders(level).repeat(2), True
        return Skin(vertices, faces, is_one_sided, borders, _colors(model, vertices[faces]))

    return model.features.cached(("skin",), make)


def _squares(points: Floats, normals: Floats, areas: Floats) -> tuple[Floats, Integers]:
    across = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    arms = np.stack([across, np.cross(normals, across)], axis=1)
    arms *= _SIDE * np.sqrt(areas / 2)[:, None, None]
    corners = points[:, None] + np.hstack([arms, -arms])
    faces = 4 * np.arange(len(points))[:, None, None] + np.array([(0, 1, 2), (0, 2, 3)])
    return corners.reshape(-1, 3), faces.reshape(-1, 3)


def _colors(model: Whole, triangles: Floats) -> Floats | None:
    colors = model.surface.colors
    if colors is None or not np.ptp(colors, axis=0).any():
        return None
    nearest = KDTree(model.surface.points).query(triangles.mean(axis=1) / model.factor)[1]
    return colors[nearest] / np.iinfo(colors.dtype).max


def hull_of(model: Whole) -> ConvexHull:
    def make() -> ConvexHull:
        vertices = skin_of(model).vertices
        # Joggling gives a flat model a hull too.
        corners = vertices[ConvexHull(vertices, qhull_options="QJ").vertices]
        return ConvexHull(corners, qhull_options="QJ")

    return model.features.cached(("hull",), make)


def is_drawable(model: Whole, poses: Floats) -> Booleans:
    """Whether camera-from-model poses (..., 4, 4) put all of it well in front of the camera."""
    depths = poses[..., 2, :3] @ model.centre + poses[..., 2, 3]
    return depths > _NEAREST * model.radius * np.linalg.norm(poses[..., 0, :3], axis=-1)


def window_of(model: Whole, pose: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest (column, row) of a model under a camera-from-model pose."""
    corners = apply(pose, hull_of(model).points) @ matrix.T
    pixels = corners[:, :2] / corners[:, 2:]
    return pixels.min(axis=0), pixels.max(axis=0)


def drawn(
    model: Whole, pose: Floats, matrix: Floats, window: tuple[Floats, Floats], most: int
) -> ModelImage:
    """The model in a `window_of` an image, with at most about `most` pixels to a side."""
    low, high = window
    stride = math.ceil(max((high - low).max(), 1.0) / most)
    left, top = np.floor(low).astype(int) - _MARGIN * stride
    cols, rows = np.ceil((high - low) / stride).astype(int) + 2 * _MARGIN + 2
    own = np.diag([1 / stride, 1 / stride, 1]) @ (matrix - np.outer((left, top, 0), (0, 0, 1)))
    skin, buffer = skin_of(model), DepthBuffer.empty((rows, cols))
    draw_triangles(buffer, apply(pose, skin.vertices), skin.faces, own, np.linalg.inv(own))
    intrinsics = own[0, 0], own[1, 1], own[0, 2], own[1, 2]
    _face_camera(buffer, intrinsics, skin.is_one_sided * (-1 if mirrors(pose) else 1))
    return ModelImage(buffer, intrinsics, int(top), int(left), stride)


@kernel
def _face_camera(
    buffer: DepthBuffer, intrinsics: tuple[float, float, float, float], front: int
) -> None:
    """Turn the normals. If faces have a `front`, 1 or −1 by their winding, backs are erased."""
    for i in range(buffer.depths.shape[0]):
        for j in range(buffer.depths.shape[1]):
            facing = -dot(normal_at(buffer.normals, i, j), ray_at(intrinsics, i, j))
            if front * facing < 0:
                buffer.depths[i, j], buffer.owners[i, j] = np.inf, -1
            for axis in range(3):
                buffer.normals[i, j, axis] *= 1 if facing > 0 else -1


def view_of(model: Whole, pose: Floats, drawing: ModelImage, counts: tuple[int, int, int]) -> Views:
    """One view, with so many rows of its surface, its outline and its inner edges."""
    step = _STEP * model.width * scale_of(pose)
    kinds, across = _edges(drawing.buffer, drawing.intrinsics, skin_of(model).borders, step)
    back, buffer = inverted(pose), drawing.buffer
    choices = (buffer.owners >= 0) & (kinds == 0), kinds == OUTLINE, kinds == INNER
    tables = []
    for is_chosen, count, vectors in zip(
        choices, counts, (buffer.normals, across, across), strict=True
    ):
        table = np.zeros((1, count, 2, 3), np.float32)
        outward = 0.5 if is_chosen is choices[1] else 0.0
        pixels = np.flatnonzero(is_chosen)
        _fill_rows(table[0], pixels, buffer.depths, vectors, drawing.intrinsics, outward, back)
        tables.append(table)
    return Views(normalised(back[None, :3, 3] - model.centre), *tables)


@kernel
def _fill_rows(
    table: Floats,
    pixels: Integers,
    depths: Floats,
    vectors: Floats,
    intrinsics: tuple[float, float, float, float],
    outward: float,
    back: Floats,
) -> None:
    """From pixels in the order of the golden ratio, each moved so many pixels along its vector."""
    for number in range(min(len(table), len(pixels))):
        pixel = pixels[int((0.5 + number * 0.6180339887498949) % 1.0 * len(pixels))]
        i, j = divmod(pixel, depths.shape[1])
        vector = normal_at(vectors, i, j)
        ray = add(ray_at(intrinsics, i, j), times(vector, outward / intrinsics[0]))
        put(table[number], 0, move(back, times(ray, depths[i, j])))
        put(table[number], 1, unit(rotate(back, vector)))


@inner
def _steps_back(
    buffer: DepthBuffer,
    intrinsics: tuple[float, float, float, float],
    i: int,
    j: int,
    v: int,
    u: int,
    step: float,
) -> bool:
    """Whether pixel (v, u) lies well behind pixel (i, j), and behind its tangent plane."""
    if buffer.depths[v, u] < buffer.depths[i, j] + step:
        return False
    if buffer.owners[v, u] < 0:
        return True
    ours = times(ray_at(intrinsics, i, j), buffer.depths[i, j])
    theirs = times(ray_at(intrinsics, v, u), buffer.depths[v, u])
    return dot(sub(ours, theirs), normal_at(buffer.normals, v, u)) > step


@inner
def _crease(buffer: DepthBuffer, i: int, j: int, di: int, dj: int) -> Vector:
    """Along the crease between a pixel's two neighbours, and as long as their normals differ."""
    first = normal_at(buffer.normals, i - di, j - dj)
    second = normal_at(buffer.normals, i + di, j + dj)
    return times(unit(cross(first, second)), norm(sub(first, second)))


@kernel
def _edges(
    buffer: DepthBuffer,
    intrinsics: tuple[float, float, float, float],
    borders: Booleans,
    step: float,
) -> tuple[Integers, Floats]:
    """Each pixel's kind of edge, if any, and the direction across it, square to its ray."""
    rows, cols = buffer.depths.shape
    kinds, across = np.zeros((rows, cols), np.int8), np.zeros((rows, cols, 3))
    for i in range(2, rows - 2):
        for j in range(2, cols - 2):
            if buffer.owners[i, j] < 0 or borders[buffer.owners[i, j]]:
                continue
            is_step = is_outline = False
            for v, u in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                is_step |= _steps_back(buffer, intrinsics, i, j, v, u, step)
                is_outline |= buffer.owners[v, u] < 0
            ray, along = ray_at(intrinsics, i, j), (0.0, 0.0, 0.0)
            if is_step:
                right = down = 0.0
                for v in range(i - 2, i + 3):
                    for u in range(j - 2, j + 3):
                        weight = (0.0, 1.0, 0.8, 0.0, 0.5, 0.4, 0.0, 0.0, 0.1)[
                            (v - i) ** 2 + (u - j) ** 2
                        ]
                        weight *= _steps_back(buffer, intrinsics, i, j, v, u, step)
                        right, down = right + weight * (u - j), down + weight * (v - i)
                along = -down, right, 0.0
            else:
                for di, dj in ((0, 1), (1, 0)):
                    crease = _crease(buffer, i, j, di, dj)
                    if norm(crease) > max(norm(along), _CREASE):
                        along = crease
            if norm(along) > _CREASE:
                kinds[i, j] = OUTLINE if is_outline else INNER
                put(across[i], j, unit(cross(along, ray)))
    return kinds, across
