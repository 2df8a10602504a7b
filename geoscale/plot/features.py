"""The picture of a scale-space, its corners and its edges."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from geoscale.io.conversion import SurfaceLike
from geoscale.plot.figures import PLAIN_COLOR, panels
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Canvas
from geoscale.scalespace.corners import Corners
from geoscale.scalespace.edges import Edges
from geoscale.scalespace.interpolation import smoothed_normals
from geoscale.scalespace.space import scale_space
from geoscale.surface.transforms import normalised
from geoscale.units import length_text, unit_text

#: The colour of a convex edge.
_CONVEX = "#d55e00"
#: The colour of a concave edge.
_CONCAVE = "#0072b2"
#: More corners than this would hide the surface.
_MOST_CORNERS = 400


def draw_features(space: SurfaceLike, corners: Corners, edges: Edges) -> Figure:
    """The normal map at four σ, the corners as circles of radius σ, and the edges.

    Parameters
    ----------
    space : ScaleSpace or SurfaceLike
    corners : Corners
    edges : Edges
        Both of the same surface.

    Examples
    --------
    >>> import geoscale as gs
    >>> space = gs.scale_space("data_samples/pebble_000.ply")
    >>> figure = gs.plot.draw_features(space, gs.find_corners(space), gs.find_edges(space))
    >>> figure.get_suptitle()
    'pebble_000.ply'
    """
    space = scale_space(space)
    figure, axes = panels(2, 3, title_of(space.surface, ""))
    canvas, samples = Canvas.of(space.surface), space.original.samples
    for panel, level in zip(
        axes,
        np.linspace(space.finest, min(2, space.finest), 4).round().astype(int).tolist(),
        strict=False,
    ):
        normals = smoothed_normals(
            space.level(level), samples.points, space.owners(level), samples.normals
        )
        colors = 0.5 + 0.5 * normals @ normalised(canvas.axes).T * (1, -1, -1)
        sigma = length_text(space.sigma(level), space.unit)
        canvas.paint(panel, colors, f"normals at σ = {sigma}", shaded=False)
    scale = ScalarMappable(LogNorm(space.sigmas[0] / 1.1, space.sigmas[-1] * 1.1), "plasma")
    _draw_corners(axes[4], canvas, corners, scale)
    figure.colorbar(scale, ax=axes[4], shrink=0.7, label=f"σ in {unit_text(space.unit)}")
    _draw_edges(axes[5], canvas, edges)
    return figure


def _draw_corners(panel: Axes, canvas: Canvas, corners: Corners, scale: ScalarMappable) -> None:
    shown = np.flatnonzero(canvas.shows(corners.points))[:_MOST_CORNERS]
    canvas.paint(panel, PLAIN_COLOR, f"{len(corners):,} corners, {len(shown):,} shown")
    widths = 2 * corners.scales[shown] * np.linalg.norm(canvas.axes[0])
    circles = EllipseCollection(
        widths,
        widths,
        0,
        units="xy",
        offsets=canvas.place(corners.points[shown])[:, :2],
        offset_transform=panel.transData,
        facecolors="none",
        edgecolors=scale.to_rgba(corners.scales[shown]),
    )
    panel.add_collection(circles, autolim=False)


def _draw_edges(panel: Axes, canvas: Canvas, edges: Edges) -> None:
    canvas.paint(panel, PLAIN_COLOR, f"{len(edges):,} edges")
    visible, places = canvas.shows(edges.points), canvas.place(edges.points)[:, :2]
    starts = np.flatnonzero(visible[:-1] & visible[1:] & (np.diff(edges.labels) == 0))
    lines = LineCollection(
        list(np.stack([places[starts], places[starts + 1]], axis=1)),
        colors=np.where(edges.convex[starts], _CONVEX, _CONCAVE).tolist(),
        linewidths=0.5 + 2.5 * edges.strengths[starts].clip(max=0.6),
        capstyle="round",
    )
    panel.add_collection(lines, autolim=False)
    keys = [
        Line2D([], [], color=_CONVEX, label="convex"),
        Line2D([], [], color=_CONCAVE, label="concave"),
    ]
    panel.legend(
        handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2, frameon=False
    )
