"""Seeded pairs of virtual scans with colours or intensities."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import open3d
from numpy.random import Generator

import geoscale as gs
from benchmarks.datasets.scans import random_motion
from benchmarks.simulators import paints, procedural
from benchmarks.simulators.paints import Paint, looked_up, photographed, picture, plain
from benchmarks.simulators.procedural import Case
from benchmarks.simulators.sensors import Camera, eye_at, round_object
from benchmarks.simulators.shapes import box, flange, sheet
from geoscale._types import Floats
from geoscale.surface.transforms import apply

Photographs = Sequence[Path]

_WALL = box((0.2, 30, 30), (-0.1, 0, 0))


def _views(
    mesh: gs.Surface, random: Generator, azimuth: float = 0.0, spread: float = 0.35
) -> list[gs.Surface]:
    """Two views from about 1.5 m of places near the origin. Their headings differ by up to 40°."""
    camera = Camera.drawn(random, 1.0, (2e-4, 3e-3))
    aims = random.uniform(-1, 1, (2, 3)) * (0, spread, 0.25)
    return [
        camera.scan(
            mesh,
            aim + eye_at(azimuth + random.uniform(-0.35, 0.35), random.uniform(-0.1, 0.35), far),
            aim,
            random,
        )
        for aim, far in zip(aims, random.uniform(1.2, 1.9, 2), strict=True)
    ]


def _corner_views(random: Generator, has_floor: bool) -> list[gs.Surface]:
    room = box((20, 20, 20), (10, 10, 9.55 if has_floor else 0))
    return _views(room, random, np.pi / 4, 0.0)


def _on_walls(points: Floats) -> Floats:
    """Places along the walls x = 0 and y = 0, and up them."""
    return np.column_stack(
        [points[:, 1] - points[:, 0] * (points[:, 0] > points[:, 1]), points[:, 2]]
    )


def _hung(image: Floats, sides: Floats, behind: Paint = plain) -> Paint:
    return lambda points: looked_up(image, points[:, 1:] / sides + 0.5, behind(points))


def _papered(image: Floats, period: float) -> Paint:
    """The floor stays plain."""

    def paint(points: Floats) -> Floats:
        on_floor = points[:, :2].min(axis=1, keepdims=True) > 0.03
        return np.where(on_floor, 0.3, looked_up(image, _on_walls(points) / period + 0.5))

    return paint


def _wallpaper(random: Generator, longest: float) -> Paint:
    period = np.exp(random.uniform(np.log(0.1), np.log(longest)))
    sizes = 256 * np.array([0.015, 0.05]) / period
    return _papered(paints.shapes(random, 3 + int(150 * period**2), sizes) ** 2.2, period)


def _seen(scans: list[gs.Surface], paint: Paint, random: Generator, **options: bool) -> Case:
    return Case(*(photographed(scan, paint, random) for scan in scans), **options)


def posters(random: Generator, photographs: Photographs) -> Case:
    paint = _hung(picture(random, photographs), random.uniform(0.55, 1.2, 2))
    return _seen(_views(_WALL, random), paint, random)


def posters_by_lidar(random: Generator, photographs: Photographs) -> Case:
    paint = _hung(picture(random, photographs), random.uniform(0.7, 1.4, 2))
    return Case(*(paints.with_intensities(scan, paint, random) for scan in _views(_WALL, random)))


def papered_corners(random: Generator, photographs: Photographs) -> Case:
    """A paper that does not repeat within sight. Half of the corners show the floor."""
    tiles = [[picture(random, photographs) for _ in range(4)] for _ in range(4)]
    paint = _papered(np.vstack([np.hstack(row) for row in tiles]), random.uniform(3.6, 5))
    return _seen(_corner_views(random, random.random() < 0.5), paint, random)


def _vase_views(random: Generator) -> list[gs.Surface]:
    heights, angles = np.mgrid[-0.11:0.11:80j, -np.pi : np.pi : 160j]
    waves = random.uniform(0.01, 0.022) * np.sin(
        heights * random.uniform(18, 32) + random.normal(3)
    )
    radii = random.uniform(0.045, 0.06) + waves
    vase = sheet(np.dstack([radii * np.cos(angles), radii * np.sin(angles), heights]))
    return round_object(vase, vase, random, random.uniform(0.3, 1.2), random.uniform(0, 0.3))


def _around(image: Floats, repeats: int = 1) -> Paint:
    def paint(points: Floats) -> Floats:
        turns = repeats * np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi)
        return looked_up(image, np.column_stack([turns, points[:, 2] / 0.24 + 0.5]))

    return paint


def painted_vases(random: Generator, photographs: Photographs) -> Case:
    return _seen(_vase_views(random), _around(picture(random, photographs)), random)


def pictures_on_wallpaper(random: Generator, photographs: Photographs) -> Case:
    paint = _hung(
        picture(random, photographs), random.uniform(0.5, 0.8, 2), _wallpaper(random, 0.5)
    )
    return _seen(_views(_WALL, random, spread=0.2), paint, random)


def repeating_wallpaper(random: Generator, photographs: Photographs) -> Case:
    """On a wall, or in a corner without its floor. Each scan shows more than one repeat."""
    scans = _views(_WALL, random) if random.random() < 0.5 else _corner_views(random, False)
    return _seen(scans, _wallpaper(random, 0.6), random, has_answer=False)


def vases_with_a_frieze(random: Generator, photographs: Photographs) -> Case:
    """The same motif five to twelve times around."""
    repeats = int(random.integers(5, 13))
    motif = paints.shapes(random, 150)[:, : 400 // repeats] ** 2.2
    return _seen(_vase_views(random), _around(motif, repeats), random, has_answer=False)


def other_posters(random: Generator, photographs: Photographs) -> Case:
    """Of one size. Half of them are of one series, and share a band along the top."""
    first, second, sides = (
        *(picture(random, photographs) for _ in "ab"),
        random.uniform(0.6, 1.3, 2),
    )
    band = int(random.integers(20, 60)) * (random.random() < 0.5)
    second = np.vstack([second[band:], first[len(first) - band :]])
    source, target = (
        photographed(scan, _hung(image, sides), random)
        for scan, image in zip(_views(_WALL, random), (first, second), strict=True)
    )
    return Case(source, target, has_answer=False)


def moving_shadows(random: Generator, photographs: Photographs) -> Case:
    """The shadows of a few things move over a blank wall, with the lamp."""
    image = paints.shapes(random, random.integers(2, 7), (12, 50))
    lit = (image == image[0, 0]).all(axis=2, keepdims=True) * 1.0
    source, target = (
        photographed(
            scan,
            plain,
            random,
            looked_up(lit, apply(scan.pose, scan.points)[:, 1:] / 1.5 + 0.5 + shift),
        )
        for scan, shift in zip(_views(_WALL, random), (-0.08, 0.08), strict=True)
    )
    return Case(source, target, has_answer=False)


def patterns_of_the_camera(random: Generator, photographs: Photographs) -> Case:
    """A projector's pattern or dirt on the lens, before a blank wall or a plain vase."""
    scans, image = _vase_views(random), picture(random, photographs)
    if random.random() < 0.6:
        camera, eye = Camera.drawn(random, 1.0, (2e-4, 3e-3)), eye_at(0.2, 0.1, 1.5)
        aims = np.outer((-1, 1), (0, 0.2, 0.05))
        scans = [
            camera.scan(_WALL, aim + eye + random.normal(0, 0.03, 3), aim, random) for aim in aims
        ]
    image = image.mean(axis=2, keepdims=True) / image.mean()
    source, target = (
        photographed(scan, plain, random, looked_up(image, paints.image_places(scan)))
        for scan in scans
    )
    return Case(source, target, has_answer=False)


def shadows_on_a_turntable(random: Generator, photographs: Photographs) -> Case:
    """A plain symmetric part casts shadows on itself, from a lamp that stands by the camera."""
    mesh = flange(random, extra_hole=False)
    scene, scans = open3d.t.geometry.RaycastingScene(1), []
    scene.add_triangles(mesh.points.astype(np.float32), mesh.faces.astype(np.uint32))
    for scan in round_object(mesh, mesh, random, random.uniform(0.6, 2), random.uniform(0.6, 1)):
        points = apply(scan.pose, scan.points + 0.002 * scan.normals)
        rays = np.hstack([points, apply(scan.pose, np.array([0.5, 0.0, 0.3])) - points])
        lit = ~scene.test_occlusions(rays.astype(np.float32), nthreads=1).numpy()
        scans.append(photographed(scan, plain, random, lit[:, None] * 1.0))
    return Case(*scans, has_answer=False)


def false_colors(random: Generator, photographs: Photographs) -> Case:
    """On shapes that leave the pose open, and on shapes that are only alike."""
    which, style = random.integers(7), random.choice(paints.FALSE_COLORS)
    if which < 2:
        scans = _corner_views(random, True) if which else _vase_views(random)
    else:
        kind = ["look-alikes", "other rooms", "corridors", "tunnels", "open ground"][which - 2]
        made = procedural.KINDS[kind](random)
        scans = [made.source, made.target]
        if made.target.grid is None or made.has_answer:
            return false_colors(random, photographs)
    return Case(*(paints.falsely_colored(scan, style, random) for scan in scans), has_answer=False)


def _painted(kind: str, size: float, random: Generator, photographs: Photographs) -> Case:
    """A case of `procedural`, in a paint that fills space."""
    made, image = procedural.KINDS[kind](random), picture(random, photographs)
    if made.target.grid is None:
        return _painted(kind, size, random, photographs)
    axes = random_motion(random)[:3, :2] / size
    image = np.vstack(
        [np.hstack([image, picture(random)]), np.hstack([picture(random) for _ in "ab"])]
    )
    source, target = (
        photographed(scan, lambda points: looked_up(image, points @ axes + 0.5), random)
        for scan in (made.source, made.target)
    )
    return replace(made, source=source, target=target)


KINDS: dict[str, Callable[[Generator, Photographs], Case]] = {
    "posters": posters,
    "posters by lidar": posters_by_lidar,
    "papered corners": papered_corners,
    "painted vases": painted_vases,
    "pictures on wallpaper": pictures_on_wallpaper,
    "painted objects": partial(_painted, "objects", 0.5),
    "painted rooms": partial(_painted, "rooms", 9.0),
    "repeating wallpaper": repeating_wallpaper,
    "vases with a frieze": vases_with_a_frieze,
    "other posters": other_posters,
    "painted look-alikes": partial(_painted, "look-alikes", 0.5),
    "moving shadows": moving_shadows,
    "patterns of the camera": patterns_of_the_camera,
    "shadows on a turntable": shadows_on_a_turntable,
    "false colours": false_colors,
}


def case(kind: str, seed: int, photographs: Photographs = ()) -> Case:
    """In a form that goes by the seed. The source is moved at random."""
    random = np.random.default_rng([100 + list(KINDS).index(kind), seed])
    made, form = KINDS[kind](random, photographs), procedural.FORMS[seed % 3]

    def in_form(scan: gs.Surface) -> gs.Surface:
        if form == "gridded":
            return scan
        return replace(scan, grid=None, sensor=None if form == "bare" else scan.sensor)

    source = in_form(made.source).transformed(random_motion(random))
    return replace(made, source=source, target=in_form(made.target))


#: Scenes of each kind that the verifier learns from. Patterns that repeat are left to the search
#: for rivals, as shapes that repeat are.
