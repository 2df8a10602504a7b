"""Pictures of descriptors, and of their matches between two surfaces."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, ConnectionPatch, Wedge
from numpy.typing import ArrayLike

from geoscale._types import Floats, Integers
from geoscale.features.correspondences import Correspondences
from geoscale.features.described import Matchable, describe
from geoscale.features.polar import RADIUS, RING_SLICES, RINGS
from geoscale.plot.figures import PLAIN_COLOR, panels
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Canvas
from geoscale.surface.transforms import apply, as_similarity
from geoscale.units import length_text, number_text

#: The descriptors that are drawn, in two rows.
_DISCS = 8
#: The bands of scale into which matches are parted.
_BANDS = 3
#: The matches that are drawn in each band. More lines could not be followed.
_MOST_LINES = 12
#: A match is right if the pose takes its corner to within this many σ of its partner.
_RIGHT = 1.5
#: Okabe and Ito's green, for a right match.
_RIGHT_COLOR = "#009e73"
#: Their vermilion, for a wrong one.
_WRONG_COLOR = "#d55e00"


def draw_descriptors(surface: Matchable) -> Figure:
    """The strongest corners' discs on the surface, and each laid flat with its normals as colours.

    Examples
    --------
    >>> import geoscale as gs
    >>> figure = gs.plot.draw_descriptors("data_samples/pebble_000.ply")
    >>> figure.axes[1].get_title().startswith("1: radius")
    True
    """
    features = describe(surface)
    descriptors, canvas = features.descriptors, Canvas.of(features)
    figure = Figure(figsize=(13, 5.4), layout="constrained")
    halves = figure.add_gridspec(1, 2, width_ratios=(2, 3))
    left, right = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    overview = left.subplots()
    canvas.paint(overview, PLAIN_COLOR, title_of(features.surface, ""))
    discs = list(right.subplots(2, _DISCS // 2).flat)
    for panel in discs:
        panel.set_axis_off()
    shown = np.flatnonzero(canvas.shows(descriptors.points))
    for number, (panel, corner) in enumerate(zip(discs, shown, strict=False)):
        radius, color = descriptors.radii[corner], colormaps["tab10"](number)
        place = _circle(overview, canvas, descriptors.points[corner], radius, color)
        overview.text(*place, str(number + 1), color=color, weight="bold", ha="center", va="center")
        _draw_disc(panel, descriptors.normals[corner], descriptors.coverage[corner])
        title = f"{number + 1}: radius\n{length_text(radius, features.unit)}"
        panel.set_title(title, color=color, fontsize=10, parse_math=False)
    right.supxlabel("Red: the normal leans right. Green: it leans up. White: not seen.", size=10)
    return figure


def _circle(
    panel: Axes, canvas: Canvas, point: Floats, radius: float, color: str | tuple[float, ...]
) -> tuple[float, float]:
    """Draw one around a point of the surface, and give its centre in the picture."""
    x, y, _ = canvas.place(point)
    pixels = float(radius * np.linalg.norm(canvas.axes[0]))
    panel.add_artist(Circle((x, y), pixels, fill=False, color=color, linewidth=1.4))
    return x, y


def _draw_disc(panel: Axes, normals: Floats, coverage: Floats) -> None:
    wedges, angles = [], []
    for ring, bins in enumerate(RING_SLICES, 1):
        step = 360 / (bins.stop - bins.start)
        for angle in np.arange(0, 360, step):
            wedges.append(Wedge((0, 0), ring + 0.5, angle - step / 2, angle + step / 2, width=1))
            angles.append(angle)
    lean = (normals[:, 0] + 1j * normals[:, 1]) * np.exp(1j * np.radians(angles))
    colors = 0.5 + 0.5 * np.column_stack([lean.real, lean.imag, normals[:, 2]])
    shades = np.column_stack([colors, coverage]).clip(0, 1)
    panel.add_collection(PatchCollection(wedges, facecolors=shades, edgecolors="white", lw=0.4))
    panel.set(xlim=(-RINGS - 1, RINGS + 1), ylim=(-RINGS - 1, RINGS + 1), aspect="equal")


def draw_matches(
    source: Matchable,
    target: Matchable,
    matches: Correspondences,
    transform: ArrayLike | None = None,
) -> Figure:
    """The best matches in three bands of scale, from coarse to fine, as circles of radius σ.

    Parameters
    ----------
    source, target : SurfaceLike or Features
    matches : Correspondences
        What `match` gave for them.
    transform : (4, 4), optional
        The true target-from-source pose. With it, right matches are green and wrong ones red.

    Examples
    --------
    >>> import geoscale as gs
    >>> scans = [gs.describe(f"data_samples/pebble_{angle}.ply") for angle in ("000", "055")]
    >>> figure = gs.plot.draw_matches(*scans, gs.match(*scans))
    >>> len(figure.axes)
    6
    """
    sides = describe(source), describe(target)
    canvases = [Canvas.of(side) for side in sides]
    points = matches.source_points, matches.target_points
    sigmas = [
        side.descriptors.radii[corners] / RADIUS
        for side, corners in zip(sides, (matches.source, matches.target), strict=True)
    ]
    is_right = None
    if transform is not None:
        misses = apply(as_similarity(transform), points[0]) - points[1]
        is_right = np.linalg.norm(misses, axis=1) < _RIGHT * sigmas[1]
    names = title_of(sides[0].surface, "source"), title_of(sides[1].surface, "target")
    figure, axes = panels(2, _BANDS, "{} above {}: {:,} matches".format(*names, len(matches)))
    are_seen = canvases[0].shows(points[0]) & canvases[1].shows(points[1])
    for column, band in enumerate(_bands(sigmas[1])):
        shown, pair = band[are_seen[band]][:_MOST_LINES], axes[column::_BANDS]
        title = _band_title(sigmas[1][band], sides[1].unit, len(shown))
        canvases[0].paint(pair[0], PLAIN_COLOR, title)
        canvases[1].paint(pair[1], PLAIN_COLOR, "")
        for rank, each in enumerate(shown):
            color = (
                f"C{rank}"
                if is_right is None
                else (_WRONG_COLOR, _RIGHT_COLOR)[int(is_right[each])]
            )
            start, end = (
                _circle(pair[side], canvases[side], points[side][each], sigmas[side][each], color)
                for side in range(2)
            )
            ends = pair[0].transData, pair[1].transData
            figure.add_artist(ConnectionPatch(start, end, *ends, color=color, lw=0.8))
    return figure


def _bands(sigmas: Floats) -> list[Integers]:
    """The matches in equal ranges of log σ: the coarsest first, and in each the best first."""
    edges = np.histogram_bin_edges(-np.log(sigmas), _BANDS)
    bands = np.digitize(-np.log(sigmas), edges[1:-1])
    return [np.flatnonzero(bands == band) for band in range(_BANDS)]


def _band_title(sigmas: Floats, unit: str | None, shown: int) -> str:
    if not len(sigmas):
        return "no matches"
    span = f"{number_text(sigmas.min())} to {length_text(sigmas.max(), unit)}"
    return f"σ {span}\nthe best {shown} of {len(sigmas):,}"
