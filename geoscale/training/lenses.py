"""Rooms through other lenses: NYU's frames through long ones, and made-up rooms through wide."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, map_coordinates, maximum_filter, minimum_filter, zoom
from scipy.spatial.transform import Rotation

from geoscale._images import image_of
from geoscale._types import Floats
from geoscale.io.photos import displayed, white_of
from geoscale.queries.camera import Camera
from geoscale.queries.tracer import SeenPoints, Tracer
from geoscale.surface.camera import centred_camera, pixel_rays
from geoscale.surface.transforms import normalised
from geoscale.synthetic.rooms import Room, furnished_room
from geoscale.training.rooms import CAMERA, Labelled, edges_of

#: The rows and columns of a picture.
_SHAPE = 238, 308
#: The range of long focal lengths, over the picture's width: 44° to 25° across.
_LONG = 1.25, 2.2
#: The range of wide ones: 105° to 64° across.
_WIDE = 0.38, 0.8
#: The width of a labelled edge, in pixels.
_BAND = 5
#: The share by which the range changes across an occluding edge.
_JUMP = 0.07
#: The made-up rooms are numbered from here, apart from those of the benchmarks.
_FIRST_ROOM = 100_000


def through_long_lens(frame: Labelled, seed: int) -> Labelled:
    """A part of a frame, as a camera that turned towards it, and rolled a little, would see it."""
    random = np.random.default_rng(seed)
    focal = random.uniform(*_LONG)
    spare = np.array([0.48, 0.36]) - np.array([0.5, 0.39]) / focal
    angles = *(random.uniform(-1, 1, 2) * spare), random.normal(0, 0.1)
    old_from_new = Rotation.from_euler("yxz", angles).as_matrix()
    rays = pixel_rays(centred_camera(focal * _SHAPE[1], _SHAPE), _SHAPE) @ old_from_new.T
    u, v, w = np.moveaxis(rays @ CAMERA.T, -1, 0)
    planes = np.moveaxis(np.dstack(frame).astype(np.float32), -1, 0)
    seen = np.dstack([map_coordinates(each, [v / w, u / w], order=1) for each in planes])
    photo, normals, edges = np.dsplit(seen, 3)
    return Labelled(photo.round().astype(np.uint8), normals @ old_from_new, edges > 0.5)


def through_wide_lens(seed: int) -> Labelled:
    """A made-up room, in mottled paints and under one lamp. It needs the `rays` extra."""
    random = np.random.default_rng(seed)
    room = furnished_room(_FIRST_ROOM + seed)
    matrix = centred_camera(random.uniform(*_WIDE) * _SHAPE[1], _SHAPE)
    camera = Camera(room.view(seed), matrix, _SHAPE)
    tracer = Tracer(room.mesh())
    hits = tracer.look(camera)
    lamp = np.append(camera.position[:2] + random.normal(0, 0.8, 2), room.height - 0.3)
    image = image_of(hits.mask, _paint(room, hits, random) * _light(tracer, hits, lamp, random))
    normals = image_of(hits.mask, hits.normals @ camera.rotation.T)
    ranges = image_of(hits.mask, np.linalg.norm(hits.points - camera.position, axis=1), 1)
    image = gaussian_filter(image, 0.6, axes=(0, 1)) * random.normal(1, 0.015, image.shape)
    jumps = maximum_filter(ranges, _BAND) > (1 + _JUMP) * minimum_filter(ranges, _BAND)
    photo = displayed(image, white_of(image) * random.uniform(1, 1.6))
    return Labelled(photo, normals, edges_of(normals, jumps, _BAND))


def _paint(room: Room, hits: SeenPoints, random: Generator) -> Floats:
    """A colour for the floor, the other parts of the shell, and each piece; and a pattern."""
    meshes = room.shell(), *(piece.mesh for piece in room.pieces)
    ends = np.cumsum([len(each.faces) for each in meshes if each.faces is not None])
    owners = np.searchsorted(ends, hits.faces, side="right") + (hits.points[:, 2] > 1e-6)
    colors = np.exp(random.normal(-1, 0.5, (len(ends) + 1, 1)))
    colors = colors * np.exp(random.normal(0, 0.25, (len(ends) + 1, 3)))
    places = hits.points.T * np.exp(random.uniform(0.5, 3, (3, 1)))
    mottling = map_coordinates(random.normal(size=(16, 16, 16)), places, order=1, mode="grid-wrap")
    strengths = random.uniform(0, 0.6, len(colors)) ** 2
    return colors[owners] * np.exp(strengths[owners] * mottling)[:, None]


def _light(tracer: Tracer, hits: SeenPoints, lamp: Floats, random: Generator) -> Floats:
    """(n, 1) a lamp without shadows, and a smooth ambient light that is brighter from above."""
    to_lamp = lamp - hits.points
    direct = np.abs(np.vecdot(normalised(to_lamp), hits.normals))
    direct /= 1 + np.vecdot(to_lamp, to_lamp) / tracer.diagonal
    ambient = 1 + hits.normals @ random.normal((0, 0, 0.15), 0.15).clip(-0.4, 0.4)
    clouds = np.exp(zoom(random.normal(0, 0.15, (4, 4)), np.divide(_SHAPE, 4)))[hits.mask]
    return ((direct + random.uniform(0.1, 0.6) * ambient) * clouds)[:, None]
