"""Seeded frames of a depth camera, some with a photograph, from which the verifier learns."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter, shift
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators.scenes import Instance, Scene
from benchmarks.simulators.shapes import stone, warped
from geoscale._types import Floats
from geoscale.queries.depth_buffer import DepthBuffer, draw_triangles
from geoscale.surface.transforms import from_parts, normalised
from geoscale.synthetic import merged, scan

_STREAM = 31
_SHAPE = 300, 400
_CAMERA = np.array([[560, 0, 199.5], [0, 560, 149.5], [0, 0, 1]])


def painted(mesh: gs.Surface, random: Generator) -> gs.Surface:
    """With a few broad bands of colour."""
    waves = random.normal(0, 9 / np.ptp(mesh.points, axis=0).max(), (3, 3))
    colors = 0.5 + 0.4 * np.tanh(3 * np.sin(mesh.points @ waves + random.uniform(0, 7, 3)))
    return gs.Surface.from_mesh(mesh.points, mesh.faces, colors=colors)


def heap_models(seed: int) -> dict[str, gs.Surface]:
    """Four painted stones, about 0.2 across."""
    random = np.random.default_rng([_STREAM, seed])
    return {str(number): painted(stone(random), random) for number in range(4)}


def heap(seed: int, models: dict[str, gs.Surface]) -> Scene:
    """Three models and two look-alikes before a precise scanner, which hide much of each other."""
    random = np.random.default_rng([_STREAM + 1, seed])
    names = random.choice(list(models), 3, replace=False).tolist()
    meshes = [models[name] for name in names]
    meshes += [painted(warped(meshes[0], random), random), painted(stone(random), random)]
    poses = [
        from_parts(
            Rotation.random(None, random).as_matrix(),
            (*random.uniform(-0.13, 0.13, 2), 0.8 + 0.08 * place),
        )
        for place in random.permutation(len(meshes))
    ]
    everything = merged([mesh.transformed(pose) for mesh, pose in zip(meshes, poses, strict=True)])
    noise = np.exp(random.uniform(np.log(5e-5), np.log(1e-3)))
    seen = scan(everything, np.eye(4), shape=_SHAPE, camera=_CAMERA, noise=noise, seed=seed)
    if seed % 2:
        colors = np.concatenate([each.colors for each in meshes])
        photo = _photograph(replace(everything, colors=colors), random)
        seen = replace(seen, colors=photo[seen.grid >= 0], photograph=photo)
    return Scene(seen, list(map(Instance, names, poses)))


def _photograph(mesh: gs.Surface, random: Generator) -> Floats:
    """Matte, before a mottled backdrop, and a few pixels off the depths."""
    buffer = DepthBuffer.empty(_SHAPE)
    draw_triangles(buffer, mesh.points, mesh.faces, _CAMERA, np.linalg.inv(_CAMERA))
    shade = 0.4 + 0.6 * np.abs(buffer.normals @ normalised(random.normal((0, 0, 1), 0.5)))
    backdrop = 110 + gaussian_filter(random.normal(0, 500, (*_SHAPE, 3)), (5, 5, 0))
    colors = mesh.colors[mesh.faces[buffer.owners]].mean(axis=2) * shade[..., None]
    photo = np.where(buffer.owners[..., None] >= 0, colors, backdrop)
    photo = shift(photo, (*random.normal(0, 1.5, 2), 0), order=1, mode="nearest")
    photo = gaussian_filter(photo, (0.7, 0.7, 0)) + random.normal(0, 2, photo.shape)
    return photo.clip(0, 255).astype(np.uint8)
