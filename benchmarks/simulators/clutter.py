"""Seeded scenes for recognition, from which the verifier learns."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators.scenes import Instance, Scene
from benchmarks.simulators.sensors import Camera, eye_at
from benchmarks.simulators.shapes import box, part, rod, stone, warped
from geoscale.surface.transforms import from_parts
from geoscale.synthetic import merged

#: The first random stream after those of the procedural pairs.
_STREAM = 13


def cluttered_table(
    seed: int, models: dict[str, gs.Surface], resized: bool, is_coarse: bool
) -> Scene:
    """Some of the models, which are about 0.2 across, among look-alikes and other things."""
    random = np.random.default_rng([_STREAM, seed])
    names = random.choice(list(models), 5, replace=False).tolist()
    meshes = [models[name] for name in names[:3]]
    # A coarse camera could not tell a look-alike from its model.
    meshes += [stone(random) if is_coarse else _unlike(models[name], random) for name in names[3:]]
    meshes += [stone(random), part(random), box(random.uniform(0.05, 0.15, 3))]
    poses, spacing = [], random.uniform(0.12, 0.19)
    for mesh, place in zip(meshes, random.permutation(9), strict=False):
        turn = Rotation.random(None, random).as_matrix() * (
            random.uniform(0.7, 1.3) if resized else 1
        )
        shift = spacing * (np.array(divmod(place, 3)) - 1)
        poses.append(from_parts(turn, (*shift, -(mesh.points @ turn[2]).min())))
    placed = [mesh.transformed(pose) for mesh, pose in zip(meshes, poses, strict=True)]
    table = [box((1.2, 1.2, 0.02), (0, 0, -0.01))] * (random.random() < 0.6)
    camera = replace(
        Camera.drawn(random, 1.4, (1e-4, 2.5e-3)), width=int(random.choice([280, 400]))
    )
    if is_coarse:
        noise = random.uniform(1.5e-3, 4e-3)
        camera = Camera(
            random.uniform(0.6, 1.2), noise, random.uniform(1, 2.5), 2 * noise, 340, True
        )
        table = [box((1.6, 1.6, 0.02), (0, 0, -0.01))]
    eye = eye_at(random.uniform(0, 7), random.uniform(0.35, 1.1), 1.0)
    scan = camera.scan(merged(placed + table), eye, (0, 0, 0.05), random)
    instances = [
        Instance(name, np.linalg.inv(scan.pose) @ pose)
        for name, pose in zip(names[:3], poses, strict=False)
    ]
    return Scene(replace(scan, pose=None), instances)


def _unlike(mesh: gs.Surface, random: Generator) -> gs.Surface:
    """A look-alike that is no copy: the mirror image of a box is the box itself."""
    if len(mesh.points) > 2000:
        return warped(mesh, random)
    stretches = 1 + random.uniform(0.12, 0.25) * random.permutation([1, -0.8, 0.7])
    return gs.Surface.from_mesh(mesh.points * stretches, mesh.faces)


def table_models(seed: int) -> dict[str, gs.Surface]:
    random = np.random.default_rng([_STREAM + 1, seed])
    plain = (
        box(random.uniform((0.08, 0.12, 0.04), (0.1, 0.16, 0.07))),
        rod(0.04, random.uniform(0.09, 0.15), (0, 0, 0)),
    )
    meshes = [*(stone(random) for _ in range(4)), part(random), part(random), *plain]
    return {str(number): mesh for number, mesh in enumerate(meshes)}


def plain_shape(seed: int) -> tuple[Scene, dict[str, gs.Surface]]:
    """A box or a can, on a table or alone, and a model that half the time has another length."""
    random = np.random.default_rng([_STREAM + 2, seed])
    is_box, is_same = random.random() < 0.7, random.random() < 0.5
    sides = random.uniform((0.08, 0.12, 0.05), (0.11, 0.17, 0.075))
    model = box(sides) if is_box else rod(sides[2] / 2, sides[1], (0, 0, 0))
    stretches = np.ones(3)
    stretches[random.integers(3) if is_box else 2] += random.choice([-1, 1]) * random.uniform(
        0.1, 0.3
    )
    shown = model if is_same else gs.Surface.from_mesh(model.points * stretches, model.faces)
    table = [box((0.6, 0.6, 0.02), (0, 0, shown.points[:, 2].min() - 0.01))] * (
        random.random() < 0.4
    )
    camera = Camera.drawn(random, random.uniform(1.5, 2.4), (1e-4, 8e-4))
    eye = eye_at(random.uniform(0.35, 1.2), random.uniform(0.4, 0.9), 0.7)
    scan = camera.scan(merged([shown, *table]), eye, (0, 0, 0), random)
    return Scene(
        replace(scan, pose=None), [Instance("plain", np.linalg.inv(scan.pose))] * is_same
    ), {"plain": model}
