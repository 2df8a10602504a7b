"""The verdict of `decompose`, on pictures that agree with their shape and on ones that do not."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import typer
from scipy.ndimage import gaussian_filter, shift, zoom
from scipy.spatial.transform import Rotation

import geoscale as gs
from benchmarks.simulators import photographs as ph
from benchmarks.tables import print_table
from geoscale import reflectance as rf
from geoscale._types import Floats
from geoscale.io.photos import linear
from geoscale.reflectance.inverse.prior import Prior
from geoscale.surface.transforms import from_parts
from geoscale.training.lights import turned

SIZE = 112
GOOD = "plain", "JPEG", "normals off by 5°", "lamps", "painted", "real photograph"
BAD = "another shape", "turned by 35°", "mask shifted", "noise", "blotches", "a room"


def shape_of(data: Path, random: np.random.Generator, kind: int, turn: float = 0.0) -> gs.NormalMap:
    """A ball, a boulder or the bunny, from a random side."""
    view = Rotation.from_euler("y", turn, degrees=True) * Rotation.random(rng=random)
    if kind % 3 == 0:
        return ph.ball(SIZE)
    mesh = ph.bunny_mesh(data) if kind % 3 == 1 else gs.synthetic.boulder(kind)
    centre, size = mesh.points.mean(axis=0), np.ptp(mesh.points, axis=0).max()
    pose = from_parts(view.as_matrix(), (0, 0, 30 * size) - view.apply(centre))
    return gs.NormalMap.from_surface(gs.synthetic.scan(mesh, pose, shape=(SIZE, SIZE)))


def blotches(random: np.random.Generator, width: float) -> Floats:
    field = gaussian_filter(random.normal(size=(SIZE, SIZE, 3)), width, axes=(0, 1))
    field += random.uniform(0, 2) * field.mean(axis=2, keepdims=True)
    return field / field.std()


def case(data: Path, kind: str, number: int, seed: int) -> tuple[Any, gs.NormalMap]:
    """A photograph and the shape that is given with it."""
    key = seed, number, (GOOD + BAD).index(kind)
    random = np.random.default_rng(key)
    which = 1 + number % 2 if kind == "turned by 35°" else number
    shape = shape_of(data, random, which)
    if kind == "real photograph":
        name = ("bear", "cat")[number % 2]
        photos, shape = list(ph.diligent(data, name)), ph.diligent_shape(data, name)
        return ph.as_jpeg(photos[random.integers(len(photos))][0], shape.mask), shape
    if kind == "noise":
        return random.random((SIZE, SIZE, 3)) ** random.uniform(1, 2.2), shape
    if kind == "blotches":
        return np.exp(random.uniform(0.3, 0.9) * blotches(random, random.uniform(2, 9))), shape
    rooms = sorted((data / "normals/nyuv2/train").glob("*.jpg"))
    room = linear(gs.read_photo(rooms[random.integers(len(rooms))])).values[40:440, 120:520]
    room = zoom(room, (SIZE / 400, SIZE / 400, 1), order=1)
    if kind == "a room":
        return room, shape
    brdf = list(ph.materials(data).values())[random.integers(100)]
    light = turned(list(ph.probes(data).values())[random.integers(12)], random)
    if kind == "lamps":
        light = rf.PointLights(random.normal((0, -0.3, -1), 0.5, (random.integers(1, 4), 3)))
    image = ph.photographed(shape, brdf, light, number)
    if kind == "JPEG":
        image = ph.as_jpeg(image, shape.mask)
    elif kind == "normals off by 5°":
        shape = ph.perturbed(shape, 5)
    elif kind == "painted":
        image = image * np.where(blotches(random, 9)[..., :1] > 0.5, random.uniform(0.2, 1, 3), 1)
    elif kind == "another shape":
        image = np.where(
            shape.mask[..., None], image / image[shape.mask].mean() * room.mean(), room
        )
        shape = shape_of(data, random, number + 1)
    elif kind == "turned by 35°":
        image = np.where(
            shape.mask[..., None], image / image[shape.mask].mean() * room.mean(), room
        )
        shape = shape_of(data, np.random.default_rng(key), which, 35)
    elif kind == "mask shifted":
        image = np.where(
            shape.mask[..., None], image / image[shape.mask].mean() * room.mean(), room
        )
        angle = random.uniform(0, 7)
        image = shift(
            image,
            0.15 * SIZE * np.array([np.cos(angle), np.sin(angle), 0]),
            order=0,
            mode="nearest",
        )
    return image, shape


def cases(data: Path, each: int, seed: int) -> Iterator[tuple[str, Any, gs.NormalMap]]:
    for kind in GOOD + BAD:
        for number in range(each):
            yield kind, *case(data, kind, number, seed)


def main(data: Path, each: int = 6, seed: int = 1, prior: Path | None = None) -> None:
    """`each` cases of every kind. The verdict's limits were set on those of seed 0."""
    trusted, own = dict.fromkeys(GOOD + BAD, 0), None if prior is None else Prior.load(prior)
    for kind, image, shape in cases(data, each, seed):
        trusted[kind] += bool(rf.decompose(image, shape, prior=own))
    print_table(
        ["Case", "Trusted"], [[kind, f"{count} / {each}"] for kind, count in trusted.items()]
    )


if __name__ == "__main__":
    typer.run(main)
