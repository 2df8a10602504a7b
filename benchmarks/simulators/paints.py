"""Pictures, and the light under which a virtual scan sees them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, map_coordinates

import geoscale as gs
from geoscale._types import Floats
from geoscale.surface.transforms import apply, normalised

#: Linear RGB (n, 3) for points (n, 3) of the world.
Paint = Callable[[Floats], Floats]

_PIXELS, _GAMMA = 256, 2.2


def picture(random: Generator, photographs: Sequence[Path] = ()) -> Floats:
    """(rows, cols, 3) linear RGB: a photograph, flat shapes or clouds."""
    which = random.integers(4 if photographs else 2)
    if which == 0:
        return shapes(random, random.integers(40, 120)) ** _GAMMA
    if which == 1:
        widths = random.uniform(2, 5) * np.array([1, 2, 4])
        clouds = sum(_field(random, (_PIXELS, _PIXELS, 3), (w, w, 0)) for w in widths)
        return (0.55 + random.uniform(0.04, 0.12) * clouds).clip(0, 1) ** _GAMMA
    photograph = Image.open(photographs[random.integers(len(photographs))]).convert("RGB")
    return (np.asarray(photograph.resize((_PIXELS, _PIXELS))) / 255) ** _GAMMA


def shapes(random: Generator, count: int, sizes: tuple[float, float] = (3, 22)) -> Floats:
    """Discs and polygons of random colours, in 0–1."""
    image = Image.new("RGB", (_PIXELS, _PIXELS), tuple(random.integers(120, 240, 3)))
    draw = ImageDraw.Draw(image)
    for _ in range(count):
        circle = (*random.uniform(0, _PIXELS, 2), random.uniform(*sizes))
        corners, color = int(random.choice([3, 4, 5, 30])), tuple(random.integers(20, 240, 3))
        draw.regular_polygon(circle, corners, random.uniform(0, 360), color)
    return np.asarray(image) / 255


def looked_up(image: Floats, places: Floats, outside: Floats | None = None) -> Floats:
    """The image at places (n, 2) in 0–1. Beyond that it repeats, or has the colour `outside`."""
    pixels = (places * image.shape[1::-1]).T
    found = np.column_stack(
        [map_coordinates(plane, pixels, order=1, mode="grid-wrap") for plane in image.T]
    )
    inside = (np.abs(places - 0.5) < 0.5).all(axis=1, keepdims=True)
    return found if outside is None else np.where(inside, found, outside)


def plain(points: Floats) -> Floats:
    return np.full(points.shape, 0.6)


def _field(random: Generator, shape: tuple[int, ...], width: float | tuple[float, ...]) -> Floats:
    field = gaussian_filter(random.normal(size=shape), width, mode="wrap")
    return field / field.std()


def image_places(scan: gs.Surface) -> Floats:
    """(n, 2) in 0–1."""
    return np.argwhere(scan.grid >= 0) / scan.grid.shape


def shadows(random: Generator, scan: gs.Surface, count: int) -> Floats:
    """(n, 1) the share of a lamp's light that some things before it let through."""
    image = shapes(random, count, (15, 70))
    lit = gaussian_filter((image == image[0, 0]).all(axis=2) * 1.0, random.uniform(0.5, 6))
    return looked_up(lit[..., None], image_places(scan))


def photographed(
    scan: gs.Surface, paint: Paint, random: Generator, lit: Floats | None = None
) -> gs.Surface:
    """Under its own lamp, shadows, exposure, white balance and vignetting, with noise.

    With `lit` (n, 1), the lamp and its shadows are the same for all scans, in the camera's frame.
    """
    distance = np.median(scan.points[:, 2])
    lamp = distance * (random.normal(0, 0.4, 3) if lit is None else np.array([0.5, -0.4, 0.1]))
    tint = np.exp(random.normal(0, 0.15, 3)) if lit is None else np.array([1.2, 1.0, 0.7])
    lit = shadows(random, scan, random.integers(4)) if lit is None else lit
    lamp[2] = min(lamp[2], 0.5 * distance)  # in front of the surface
    towards = (lamp - scan.points) / distance
    shading = (normalised(towards) * scan.normals).sum(axis=1).clip(0) / (towards**2).sum(axis=1)
    light = random.uniform(0.15, 0.5) + lit * tint * (shading / np.quantile(shading, 0.9))[:, None]
    vignetting = normalised(scan.points)[:, 2:] ** random.uniform(0, 5)
    # The photograph and the depths are out of line by about half a pixel.
    points = scan.points + distance * random.normal(0, 1e-3, 3)
    radiance = paint(apply(scan.pose, points)) * light * vignetting
    radiance *= np.exp(random.uniform(-1.2, 0.2) + random.normal(0, 0.12, 3))
    colors = radiance ** (1 / _GAMMA) + random.normal(0, random.uniform(0.003, 0.02), points.shape)
    return replace(scan, colors=(255 * colors.clip(0, 1)).round().astype(np.uint8))


def with_intensities(scan: gs.Surface, paint: Paint, random: Generator) -> gs.Surface:
    """A lidar's returns, which fall with range and incidence, in a unit of their own."""
    ranges = np.linalg.norm(scan.points, axis=1)
    incidence = np.abs((scan.points * scan.normals).sum(axis=1)) / ranges
    returns = paint(apply(scan.pose, scan.points)).mean(axis=1) * incidence / ranges**2
    returns *= np.exp(random.uniform(0, 8) + random.normal(0, 0.04, len(ranges)))
    return replace(scan, intensities=returns)


FALSE_COLORS = "tints", "heights", "bands of depth", "normals", "rows"


def falsely_colored(scan: gs.Surface, style: str, random: Generator) -> gs.Surface:
    """Colours that say nothing of the surface. `rows` gives each row or beam a gain of its own."""
    points = scan.points
    if style == "tints":
        colors = random.uniform(0.2, 0.8, 3) + random.normal(0, 0.003, points.shape)
    elif style == "heights":
        heights = apply(scan.pose, points)[:, 2]
        colors = colormaps["turbo"]((heights - heights.min()) / np.ptp(heights))[:, :3]
    elif style == "bands of depth":
        colors = colormaps["hsv"](points[:, 2] / points.std(axis=0).max() % 1)[:, :3]
    elif style == "normals":
        colors = (scan.normals + 1) / 2
    else:
        gains = np.random.default_rng(0).random(len(scan.grid))
        colors = colormaps["viridis"](gains[np.nonzero(scan.grid >= 0)[0]])[:, :3]
    return replace(scan, colors=(255 * colors.clip(0, 1)).astype(np.uint8))
