"""The picture of a registration."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from geoscale._tables import joined, rows_of
from geoscale._types import Floats
from geoscale.features.described import Features, describe
from geoscale.inspection.distances import heights_above
from geoscale.io.conversion import SurfaceLike
from geoscale.plot.figures import (
    DEVIATION_COLORS,
    PLAIN_COLOR,
    SOURCE_COLOR,
    TARGET_COLOR,
    deviation_limit,
    panels,
)
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Canvas, Splats, view_axes
from geoscale.plot.upright import Upright, upright
from geoscale.registration.result import Registration
from geoscale.scene.gravity.vertical import Placed
from geoscale.units import length_text, unit_text

#: A wall's normal is within 20° of level (this sine).
_STEEP = np.sin(np.radians(20))
#: A section's thickness on either side, in a scan's discs.
_SLAB_DISCS = 1.0
#: Its least thickness, as a share of the overlap's depth.
_SLAB_SHARE = 0.01
#: The share of the overlap on each side that does not count for framing a plan or a section.
_OUTLYING = 0.03
#: The share by which that frame is then widened.
_AROUND = 0.25
#: A section that is flatter than this is stretched in height.
_FLATTEST = 0.3
#: The greatest factor of that stretch.
_MOST_STRETCH = 10
#: The most dots of each scan in a plan or a section.
_MOST_DOTS = 15_000


def draw_registration(source: SurfaceLike, target: SurfaceLike, result: Registration) -> Figure:
    """Each scan alone and, under the best pose, the two together and the distance between them.

    A plan and a section show the overlap as lines, which are double where the pose is off.

    Parameters
    ----------
    source, target : SurfaceLike
        As they were given to `register`, not yet aligned.
    result : Registration

    Examples
    --------
    >>> import geoscale as gs
    >>> source, target = "data_samples/pebble_000.ply", "data_samples/pebble_055.ply"
    >>> figure = gs.plot.draw_registration(source, target, gs.register(source, target))
    >>> figure.axes[2].get_title()
    'aligned'
    """
    heading = textwrap.fill(heading_of(result), 85)
    figure, axes = panels(2, 3, heading) if result.candidates else panels(1, 2, heading)
    ours, theirs = describe(source), describe(target)
    Canvas.of(ours).paint(axes[0], SOURCE_COLOR, title_of(ours.surface, "source"))
    Canvas.of(theirs).paint(axes[1], TARGET_COLOR, title_of(theirs.surface, "target"))
    if not result.candidates:
        return figure
    best = result.candidates[0]
    stance = upright([Placed(theirs), Placed(ours, best.transform)])
    moved = Splats.of(ours.space.original.samples, best.transform)
    fixed = Splats.of(theirs.space.original.samples)
    heights = heights_on_either_side(theirs, moved.points, moved.normals)
    colors = np.repeat([SOURCE_COLOR, TARGET_COLOR], [len(moved.points), len(fixed.points)], axis=0)
    title = "aligned" if result else "the best pose, which is not trusted"
    Canvas.facing(joined([moved, fixed]), stance).paint(axes[2], colors, title)
    shared = np.isfinite(heights) & moved.dense
    overlap = rows_of(moved, shared if shared.sum() > 1 else moved.dense)
    _draw_cuts(axes[3], axes[4], (moved, fixed), overlap, stance)
    unit = unit_text(result.unit, "target")
    for panel in axes[3:5]:
        panel.set_xlabel(unit, fontsize=9)
    limit = deviation_limit(best.rmse, ours.space.spacing)
    scale = ScalarMappable(Normalize(-limit, limit), DEVIATION_COLORS)
    colors = np.where(np.isnan(heights)[:, None], PLAIN_COLOR, scale.to_rgba(heights)[:, :3])
    title = "height above the target (grey: no overlap)"
    Canvas.facing(moved, stance).paint(axes[5], colors, title)
    figure.colorbar(scale, ax=axes[5], shrink=0.7, extend="both", label=unit)
    return figure


def heading_of(result: Registration) -> str:
    if not result:
        return f"Refused: {result.reason}"
    residual = length_text(result.rmse, result.unit, "target")
    return f"Overlap {result.overlap:.0%}, residual {residual}"


def heights_on_either_side(target: Features, points: Floats, normals: Floats) -> Floats:
    """Heights above a target. Without a sensor the normals' side is a guess, so both are tried."""
    samples = target.space.original.samples
    few = slice(None, None, 1 + len(points) // _MOST_DOTS)
    met = [
        np.isfinite(heights_above(target.surface, points[few], side * normals[few], samples)).sum()
        for side in (1, -1)
    ]
    return heights_above(target.surface, points, normals * (-1) ** np.argmax(met), samples)


def _draw_cuts(
    plan: Axes, section: Axes, scans: tuple[Splats, Splats], overlap: Splats, stance: Upright
) -> None:
    from_above = view_axes(stance.up, stance.downward)
    is_wall = [np.abs(each.normals @ stance.up) < _STEEP for each in (*scans, overlap)]
    if stance.is_scene and is_wall[2].mean() > _OUTLYING:
        walls = [each.points[kept] for each, kept in zip((*scans, overlap), is_wall, strict=True)]
        _draw_dots(plan, walls[:2], walls[2], from_above, "walls, from above")
    else:
        _draw_section(plan, scans, overlap, from_above, "a level section")
    # The section is square to most of the walls, which it would otherwise smear.
    normals = overlap.normals[is_wall[2]] @ from_above[:2].T
    across = np.linalg.eigh(normals.T @ normals)[1][:, 1] @ from_above[:2]
    from_side = view_axes(stance.up, np.cross(stance.up, across))
    _draw_section(section, scans, overlap, from_side, "an upright section")


def _draw_section(
    panel: Axes, scans: tuple[Splats, Splats], overlap: Splats, axes: Floats, title: str
) -> None:
    """A thin slab through the middle of the overlap, square to the last of the axes."""
    depths = overlap.points @ axes[2]
    middle = np.quantile(depths, 0.5, method="nearest")
    disc = max(np.median(each.radii[each.dense]) for each in scans)
    half = max(_SLAB_DISCS * disc, _SLAB_SHARE * depths.std())
    slabs = [
        each.points[(np.abs(each.points @ axes[2] - middle) < half) & (each.radii > 0)]
        for each in (*scans, overlap)
    ]
    _draw_dots(panel, slabs[:2], slabs[2], axes, title)


def _draw_dots(panel: Axes, scans: list[Floats], framed: Floats, axes: Floats, title: str) -> None:
    """Both scans' points in random order, so that neither hides the other."""
    random, flat = np.random.default_rng(0), axes[:2].T * (1, -1)
    low, high = np.quantile(framed @ flat, (_OUTLYING, 1 - _OUTLYING), axis=0)
    width, height = high - low
    stretch = int(np.clip(_FLATTEST * width / height, 1, _MOST_STRETCH)) if height else 1
    half = (high - low) / 2 + _AROUND * max(width, height) / np.array([1, stretch])
    places = [points @ flat - (low + high) / 2 for points in scans]
    places = [each[(np.abs(each) <= half).all(axis=1)] for each in places]
    places = [random.permutation(each)[:_MOST_DOTS] for each in places]
    colors = np.repeat([SOURCE_COLOR, TARGET_COLOR], list(map(len, places)), axis=0)
    order = random.permutation(len(colors))
    # Dots cover about the same area of the panel, however many there are.
    size = np.clip(8000 / max(len(order), 1), 0.8, 4.0)
    x, y = np.vstack(places)[order].T
    panel.scatter(x, y, s=size, c=0.85 * colors[order], linewidths=0)
    panel.set_aspect(stretch)
    panel.set_title(title + f", {stretch} times as high" * (stretch > 1), fontsize=11)
    panel.tick_params(labelsize=8, color="0.6")
    panel.spines[:].set_color("0.8")
