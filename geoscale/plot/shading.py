"""Shaded pictures of samples, drawn as small discs with a depth buffer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from geoscale._types import Booleans, Floats, Integers
from geoscale.features.described import Features, Matchable, describe
from geoscale.plot.upright import Upright, outside_out, upright
from geoscale.queries.depth_buffer import DepthBuffer, draw_discs
from geoscale.scalespace.space import CELL
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.frames import tangent_frames
from geoscale.surface.graph.samples import Cells, Samples
from geoscale.surface.transforms import apply, from_parts, normalised, scale_of

#: Pixels along the longer side of a picture.
_PIXELS = 640
#: A sample's disc has this radius, in the square root of its area, so that discs leave no gaps.
_RADIUS = 1.2
#: A sample that is this many times as wide as three quarters of the others is far from any
#: neighbour. It is drawn no larger, and a picture is not widened to take it in.
_SPARSE = 3.0
#: The share of the other samples that may lie beyond each edge of a picture.
_CROPPED = 0.0005
#: In a scene, what faces away by more than this cosine is not drawn, so that one can look in.
_AWAY = 0.15
#: The least radius of a disc, in pixels, so that it covers the centre of one.
_LEAST_RADIUS = 0.8
#: The greatest radius of a disc, in pixels.
_MOST_RADIUS = 0.05 * _PIXELS
#: How far a disc's rim is bent away from the eye, in its radius.
_BEND = 0.5
#: The camera's distance, in pixels.
_AFAR = 1e8
#: A point is hidden when it is this many pixels behind what is seen there.
_BEHIND = 8.0


def disc_radii(areas: Floats) -> tuple[Floats, Booleans]:
    """The radius to draw each sample with, and whether it is part of a dense surface."""
    radii = _RADIUS * np.sqrt(areas)
    widest = _SPARSE * np.quantile(radii[radii > 0], 0.75) if radii.any() else 0.0
    return np.minimum(radii, widest), (radii > 0) & (radii <= widest)


def cells_within(features: Features, most: int) -> Cells:
    """A scan's samples or, if there are more than `most`, about that many cells or fewer."""
    space = features.space
    if len(space.original.seeds) <= most:
        return space.original
    level = max(int(space.level_of(space.size / np.sqrt(most) / CELL)), 0)
    return space.cells(level)


class Splats(NamedTuple):
    """Discs to draw."""

    points: Floats
    normals: Floats
    radii: Floats  #: zero for one that is not drawn
    dense: Booleans

    @classmethod
    def of(cls, samples: Samples, transform: Floats | None = None) -> "Splats":
        matrix = np.eye(4) if transform is None else transform
        return cls(
            apply(matrix, samples.points),
            normalised(samples.normals @ matrix[:3, :3].T),
            *disc_radii(samples.areas * scale_of(matrix) ** 2),
        )

    def seen_along(self, forward: Floats) -> "Splats":
        """Without the backs of walls and ceilings."""
        return self._replace(radii=self.radii * (self.normals @ normalised(forward) < _AWAY))


def view_axes(up: Floats, forward: Floats) -> Floats:
    """(3, 3) rows: right, down and forward."""
    forward = normalised(forward)
    return tangent_frames(forward, up if np.cross(forward, up).any() else np.roll(up, 1))


@dataclass(frozen=True, eq=False)
class Canvas:
    """An orthographic view of splats, which can be painted in any colours."""

    splats: Splats
    axes: Floats  #: (3, 3) rows: right, down and forward, each as long as pixels to the unit
    corner: Floats  #: (3,) what is subtracted after projecting
    owners: Integers  #: (rows, cols) the splat seen in each pixel; −1 for none
    depths: Floats  #: (rows, cols), in pixels

    @classmethod
    def facing(cls, splats: Splats, stance: Upright, forward: Floats | None = None) -> "Canvas":
        """The upright view along `forward`; by default, the one that shows the most."""
        axes = view_axes(stance.up, stance.overview if forward is None else forward)
        framed = splats.points[splats.dense] @ axes.T
        low, high = np.quantile(framed, (_CROPPED, 1 - _CROPPED), axis=0)
        density = 0.94 * _PIXELS / (high - low)[:2].max()
        margin = 0.03 * _PIXELS
        cols, rows = ((high - low)[:2] * density + 2 * margin).astype(int)
        corner = low * density - margin
        places = splats.points @ (axes * density).T - corner
        radii = (splats.seen_along(axes[2]) if stance.is_scene else splats).radii
        drawn = _drawn(places, splats.normals @ axes.T, radii * density, (rows, cols))
        return cls(splats, axes * density, corner, *drawn)

    @classmethod
    def of(cls, scan: Matchable) -> "Canvas":
        """A scan's samples as its sensor saw them; or from above, if that looked all round."""
        features = outside_out(describe(scan))
        stance = upright([Placed(features)])
        return cls.facing(Splats.of(features.space.original.samples), stance, stance.sight)

    def place(self, points: Floats) -> Floats:
        """Column, row and depth, in pixels."""
        return points @ self.axes.T - self.corner

    def shows(self, points: Floats) -> Booleans:
        """Which points of the surface are not hidden."""
        cols, rows, depths = self.place(points).T
        places = rows.astype(int), cols.astype(int)
        pixels = np.ravel_multi_index(places, self.depths.shape, "clip")
        return depths < self.depths.flat[pixels] + _BEHIND

    def paint(self, axes: Axes, colors: ArrayLike, title: str, *, shaded: bool = True) -> None:
        """Show the splats in one RGB colour, or in one each."""
        image = np.broadcast_to(colors, self.splats.points.shape)[self.owners]
        if shaded:
            light = normalised(np.array([-0.35, -0.45, -1.0]) @ self.axes)
            image = image * (0.3 + 0.7 * np.abs(self.splats.normals @ light))[self.owners, None]
        axes.imshow(np.where(self.owners[..., None] < 0, 1.0, image).clip(0, 1))
        axes.set_title(title, parse_math=False, fontsize=11)
        axes.set_axis_off()


def _drawn(
    places: Floats, normals: Floats, radii: Floats, shape: tuple[int, int]
) -> tuple[Integers, Floats]:
    """The owners and depths of an orthographic view, which is that of a very distant camera."""
    image = DepthBuffer.empty(shape)
    camera = from_parts(np.eye(3), ((1 - shape[1]) / 2, (1 - shape[0]) / 2, _AFAR))
    # Either side of a disc is seen, and one without a normal is seen from the front.
    normals = normalised(normals * np.where(normals[:, 2:] > 0, -1, 1) - (0, 0, 1e-3))
    radii = np.where(radii > 0, radii.clip(_LEAST_RADIUS, _MOST_RADIUS), 0.0)
    draw_discs(image, places, normals, radii, camera, _AFAR, _MOST_RADIUS, _BEND)
    return image.owners, image.depths - _AFAR
