"""Seeded scans of procedural machine parts, from which the verifier learns."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators import machined, part_scans
from benchmarks.simulators.sensors import eye_at
from benchmarks.simulators.shapes import box, stone, warped
from geoscale._types import Floats
from geoscale.surface.transforms import apply, from_parts, inverted, normalised
from geoscale.synthetic import look_at, merged, scan

#: The first random stream after those of the cluttered tables.
_STREAM = 16
#: So many scans in turn share a model.
PER_MODEL = 8
#: What each of them shows: the model, its look-alike or another part.
_MEMBERS = 0, 0, 1, 0, 0, 2, 0, 1


class Shown(NamedTuple):
    """A thing in a scan."""

    mesh: gs.Surface
    pose: Floats  #: scan from mesh
    is_model: bool


class Family(NamedTuple):
    model: gs.Surface
    look_alike: gs.Surface
    other: gs.Surface
    is_defective: bool = False  #: whether the look-alike only has one more feature

    def member(self, seed: int, *, registered: bool) -> tuple[gs.Surface, bool]:
        """The mesh that a scan shows, and whether it counts as the model.

        One who registers a part says which it is, and wants a faulty one aligned too.
        """
        mesh = (self.model, self.look_alike, self.other)[_MEMBERS[seed % PER_MODEL]]
        is_faulty = self.is_defective and mesh is self.look_alike
        return mesh, mesh is self.model or (registered and is_faulty)


@lru_cache(1)
def family(seed: int) -> Family:
    """About 100 across. One in six is a stone."""
    random = np.random.default_rng([_STREAM, seed])
    if seed % 6 == 5:
        model, other = (stone(random).transformed(np.diag([500, 500, 500, 1])) for _ in range(2))
        return Family(model, warped(model, random), other)
    solids = machined.design(random)
    designs = solids, machined.look_alike(solids, random), machined.design(random)
    return Family(*map(machined.carved, designs), len(designs[1]) > len(solids))


def _resting(mesh: gs.Surface, random: Generator) -> Floats:
    """On its widest side or on another, at the origin."""
    shortest = np.argsort(np.ptp(mesh.points, axis=0))[int(random.random() < 0.3)]
    onto = np.roll(np.eye(3), 2 - shortest, axis=0)
    turn = (
        Rotation.from_euler("xz", (random.choice([0, np.pi]), random.uniform(0, 7))).as_matrix()
        @ onto
    )
    return from_parts(turn, (0, 0, -(mesh.points @ turn[2]).min()))


def _spoilt(
    clean: gs.Surface,
    camera: Floats,
    width: float,
    pixels: float,
    is_stereo: bool,
    random: Generator,
) -> gs.Surface:
    depth = np.where(clean.grid >= 0, clean.points[clean.grid, 2], 0)
    if is_stereo:
        depth = machined.as_stereo_sees(depth, width, pixels, random)
    noise = width * np.exp(random.uniform(np.log(1e-4), np.log(6e-4 if is_stereo else 5e-3)))
    image = gs.Surface.from_depth(
        depth + random.normal(0, noise, depth.shape) * (depth > 0), camera
    )
    return (
        image if random.random() < 0.5 else gs.Surface.from_points(image.points, sensor=(0, 0, 0))
    )


def single_part(seed: int, *, cropped: bool) -> tuple[gs.Surface, gs.Surface, Shown]:
    """A model, and a scan of it, of its look-alike or of another part, on a table."""
    random, parts = np.random.default_rng([_STREAM + 1, seed]), family(seed // PER_MODEL)
    mesh, is_model = parts.member(seed, registered=cropped)
    if cropped and random.random() < 0.3:
        mesh = gs.Surface.from_mesh(mesh.points * random.uniform(0.985, 1.015), mesh.faces)
    width, pixels = part_scans.diagonal(mesh), random.uniform(55, 170)
    if cropped and random.random() < 0.2:
        views = int(random.choice([1, 4, 8]))
        points, pose = part_scans.virtual_scan(
            mesh, views, seed, width * random.uniform(1e-4, 2e-3), 130
        )
        return parts.model, gs.Surface.from_points(points), Shown(mesh, pose, is_model)
    distance, resting = width * random.uniform(1.5, 5), _resting(mesh, random)
    view = look_at(eye_at(0, random.uniform(0.4, 1.45), distance), (0, 0, 0.1 * width))
    size, focal = int(1.7 * pixels), pixels * distance / width
    camera = np.array([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])
    table = box((3 * width, 4 * width, 2), (0, 0, -1))
    clean = scan(
        merged([table, mesh.transformed(resting)]), view, shape=(size, size), camera=camera
    )
    seen = _spoilt(clean, camera, width, pixels, random.random() < 0.6, random)
    if cropped:
        local = apply(inverted(view), seen.points)
        kept = local[:, 2] > min(width * random.uniform(0.02, 0.04), 0.6 * local[:, 2].max())
        kept &= np.hypot(local[:, 0], local[:, 1]) < 0.6 * width
        if random.random() < 0.15:
            kept &= local[:, 1] > np.quantile(local[kept, 1], random.uniform(0.2, 0.6))
        seen = seen.selected(kept)
    if random.random() < 0.15:
        seen = gs.Surface.from_points(seen.points)
    return parts.model, replace(seen, pose=None), Shown(mesh, view @ resting, is_model)


@lru_cache(1)
def _of_two_bodies(seed: int) -> Family:
    """CAD files often keep the faces where two bodies meet, which no scan can show."""
    parts, random = family(seed), np.random.default_rng([_STREAM + 4, seed])
    place = from_parts(random.uniform(0.4, 0.7) * np.eye(3), random.uniform(-12, 12, 3))
    body = parts.other.transformed(place)
    return parts._replace(
        model=merged([parts.model, body]), look_alike=merged([parts.look_alike, body])
    )


def from_all_round(seed: int) -> tuple[gs.Surface, gs.Surface, Shown]:
    """A model, and several views of it, of its look-alike or of another part as one bare cloud."""
    random, number = np.random.default_rng([_STREAM + 3, seed]), seed // PER_MODEL
    parts = (family if number % 2 else _of_two_bodies)(number)
    mesh, is_model = parts.member(seed, registered=True)
    noise = part_scans.diagonal(mesh) * np.exp(random.uniform(np.log(1e-4), np.log(2e-3)))
    points, pose = part_scans.virtual_scan(mesh, int(random.choice([4, 8, 8])), seed, noise, 130)
    return parts.model, gs.Surface.from_points(points), Shown(mesh, pose, is_model)


@lru_cache(1)
def _stones(seed: int) -> Family:
    return family(6 * seed + 5)


def close_up(seed: int) -> tuple[gs.Surface, gs.Surface, Shown]:
    """A model, and a scan of a patch of it, of its look-alike or of another."""
    random, number = np.random.default_rng([_STREAM + 5, seed]), seed // PER_MODEL
    parts = _stones(number) if number % 4 else family(number)
    mesh, is_model = parts.member(seed, registered=True)
    width, pixels = part_scans.diagonal(mesh), int(np.exp(random.uniform(3.5, 5.3)))
    view = look_at(2 * width * normalised(random.normal(size=3)), random.normal(0, width / 30, 3))
    focal = 2 * pixels / random.uniform(0.2, 0.55)
    camera = np.array([[focal, 0, pixels / 2], [0, focal, pixels / 2], [0, 0, 1]])
    noise = width * np.exp(random.uniform(np.log(5e-5), np.log(1.5e-3)))
    seen = scan(mesh, view, shape=(pixels, pixels), camera=camera, noise=noise, seed=seed)
    seen = gs.Surface.from_points(seen.points) if random.random() < 0.3 else seen
    return parts.model, replace(seen, pose=None), Shown(mesh, view, is_model)


def stone_alone(seed: int) -> tuple[gs.Surface, gs.Surface, Shown]:
    """A free-form model, and a sharp scan of it or of a copy that is warped or of another size."""
    random, model = np.random.default_rng([_STREAM + 6, seed]), _stones(seed // PER_MODEL).model
    mesh = model if seed % 8 < 3 else warped(model, random)
    if seed % 8 == 7:
        size = 1 + random.choice([-1, 1]) * random.uniform(0.08, 0.2)
        mesh = gs.Surface.from_mesh(size * model.points, model.faces)
    width, pixels = part_scans.diagonal(mesh), int(random.uniform(90, 200))
    view = look_at(3 * width * normalised(random.normal(size=3)))
    noise = width * np.exp(random.uniform(np.log(1e-4), np.log(2e-3)))
    seen = scan(mesh, view, shape=(pixels, pixels), noise=noise, seed=seed)
    return model, replace(seen, pose=None), Shown(mesh, view, mesh is model)


def mixed_bin(seed: int) -> tuple[gs.Surface, gs.Surface, list[Shown]]:
    """A model, and a scan of a heap of its copies, look-alikes and other parts."""
    random, parts = np.random.default_rng([_STREAM + 2, seed]), family(seed // 2)
    meshes = [parts[each] for each in random.permutation([0, 0, 0, 0, 0, 0, 1, 1, 2, 2])]
    width, pixels = part_scans.diagonal(parts.model), random.uniform(60, 110)
    size, focal = int(3 * pixels), 8 * pixels
    camera = np.array([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])
    view = look_at(eye_at(0, random.uniform(0.9, 1.55), 8.7 * width), (0, 0, width / 2))
    poses = part_scans.dropped(meshes, width * random.uniform(2.1, 2.7), random)
    floor = box((5 * width, 5 * width, 2), (0, 0, -1))
    placed = [mesh.transformed(pose) for mesh, pose in zip(meshes, poses, strict=True)]
    clean = scan(merged([floor, *placed]), view, shape=(size, size), camera=camera)
    shown = [
        Shown(mesh, view @ pose, mesh is parts.model)
        for mesh, pose in zip(meshes, poses, strict=True)
    ]
    return parts.model, _spoilt(clean, camera, width, pixels, seed % 2 == 1, random), shown
