"""Shaded pictures of samples, drawn as small discs with a depth buffer."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from geoscale._compiled import kernel
from geoscale._types import Floats, Integers
from geoscale.surface.samples import Samples
from geoscale.surface.surface import Surface
from geoscale.surface.transforms import apply, normalised, scale_of

#: Pixels along the longer side of a picture.
_PIXELS = 640
#: A surface whose mean normal is shorter than this is seen from all round.
_ALL_ROUND = 0.15


@dataclass(frozen=True, eq=False)
class Splats:
    """Discs to draw."""

    points: Floats
    normals: Floats
    radii: Floats

    @classmethod
    def of(cls, samples: Samples, transform: Floats | None = None, step: int = 1) -> "Splats":
        """Of every `step` samples one, at random, since a stride would leave stripes in a grid."""
        kept = np.random.default_rng(0).integers(step, size=len(samples.areas)) == 0
        samples = Samples(
            samples.points[kept], samples.normals[kept], samples.areas[kept] * step, *samples[3:]
        )
        matrix = np.eye(4) if transform is None else transform
        radii = 1.2 * np.sqrt(samples.areas) * scale_of(matrix)
        return cls(
            apply(matrix, samples.points), normalised(samples.normals @ matrix[:3, :3].T), radii
        )

    @classmethod
    def joined(cls, parts: list["Splats"]) -> "Splats":
        fields = zip(*((part.points, part.normals, part.radii) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))


def line_of_sight(surface: Surface, transform: Floats | None = None) -> Floats | None:
    """The direction in which the sensor looked, unless it is unknown or looked all round."""
    if surface.sensor is None:
        return None
    mean = -surface.sensor.towards(surface.points[:: 1 + len(surface.points) // 1000]).mean(axis=0)
    mean = mean if transform is None else transform[:3, :3] @ mean / scale_of(transform)
    return mean if np.linalg.norm(mean) > 0.5 else None


def upward(surface: Surface) -> Floats:
    """A guess at which way is up: against y for a camera's image, otherwise along y."""
    from_camera = surface.sensor is not None and not surface.sensor.orthographic
    return np.array([0.0, -1.0 if from_camera else 1.0, 0.0])


@dataclass(frozen=True, eq=False)
class Canvas:
    """An orthographic view of splats, which can be painted in any colours."""

    splats: Splats
    axes: Floats  #: (3, 3) rows: right, down and forward, each as long as pixels to the unit
    corner: Floats  #: (3,) what is subtracted after projecting
    owners: Integers  #: (rows, cols) the splat seen in each pixel; −1 for none
    depths: Floats  #: (rows, cols), in pixels

    @classmethod
    def facing(cls, splats: Splats, up: Floats, forward: Floats | None = None) -> "Canvas":
        """The view along `forward`; by default, from the side that most of the splats face."""
        if forward is None:
            mean = np.average(splats.normals, axis=0, weights=splats.radii**2)
            forward = -mean if np.linalg.norm(mean) > _ALL_ROUND else np.array([-0.3, -0.3, -1.0])
        forward = normalised(forward)
        right = normalised(np.cross(forward, up if abs(up @ forward) < 0.95 else np.roll(up, 1)))
        axes = np.array([right, np.cross(forward, right), forward])
        low, high = np.quantile(splats.points[splats.radii > 0] @ axes.T, (0.0002, 0.9998), axis=0)
        density = 0.94 * _PIXELS / (high - low)[:2].max()
        margin = 0.03 * _PIXELS
        cols, rows = ((high - low)[:2] * density + 2 * margin).astype(int)
        corner = low * density - margin
        places = splats.points @ (axes * density).T - corner
        drawn = _draw(places, splats.normals @ axes.T, splats.radii * density, rows, cols)
        return cls(splats, axes * density, corner, *drawn)

    @classmethod
    def of(cls, surface: Surface) -> "Canvas":
        """A surface as its sensor saw it."""
        return cls.facing(Splats.of(surface.samples), upward(surface), line_of_sight(surface))

    def place(self, points: Floats) -> Floats:
        """Column, row and depth, in pixels."""
        return points @ self.axes.T - self.corner

    def paint(self, axes: Axes, colors: ArrayLike, title: str, *, shaded: bool = True) -> None:
        """Show the splats in one RGB colour, or in one each."""
        image = np.broadcast_to(colors, self.splats.points.shape)[self.owners]
        if shaded:
            light = normalised(np.array([-0.35, -0.45, -1.0]) @ self.axes)
            image = image * (0.3 + 0.7 * np.abs(self.splats.normals @ light))[self.owners, None]
        axes.imshow(np.where(self.owners[..., None] < 0, 1.0, image).clip(0, 1))
        axes.set_title(title, parse_math=False, fontsize=11)
        axes.set_axis_off()


@kernel
def _draw(
    places: Floats, normals: Floats, radii: Floats, rows: int, cols: int
) -> tuple[Integers, Floats]:
    owners, depths = np.full((rows, cols), -1), np.full((rows, cols), np.inf)
    for index in np.flatnonzero(radii):
        x, y, z = places[index]
        nx, ny, nz = normals[index]
        radius, steepness = min(max(radii[index], 0.8), 0.05 * _PIXELS), nz / (nz * nz + 0.02)
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 2, rows)):
            for col in range(max(int(x - radius), 0), min(int(x + radius) + 2, cols)):
                dx, dy = col - x, row - y
                dz = -(nx * dx + ny * dy) * steepness
                away = (dx * dx + dy * dy + dz * dz) / radius
                # A disc is bent away from the eye, so that each pixel goes to the nearest centre.
                if away < radius and z + dz + 0.5 * away < depths[row, col]:
                    owners[row, col], depths[row, col] = index, z + dz + 0.5 * away
    return owners, depths
