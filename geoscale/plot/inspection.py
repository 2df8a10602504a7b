"""The picture of an inspection: the part from six sides, and a histogram of its distances."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from geoscale._tables import joined, some
from geoscale._types import Floats
from geoscale.features.described import Features, describe
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.result import Inspection, figures_of, verdict_of
from geoscale.plot.figures import panels
from geoscale.plot.shading import Canvas, Splats, disc_radii
from geoscale.plot.upright import Upright
from geoscale.surface.transforms import apply

#: The colours run to this many tolerances on either side. They are pale within the tolerance and
#: dark beyond it, so that they can be told apart with any colour vision.
TOLERANCES = 3.0
_STOPS = -3, -1.001, -0.999, 0, 0.999, 1.001, 3
_COLORS = "#14207a", "#2f7fe0", "#a5e6e0", "#a8e0a0", "#f2f0a0", "#ee5a2a", "#8c0a1e"
TOLERANCE_COLORS = LinearSegmentedColormap.from_list(
    "tolerance", list(zip(np.interp(_STOPS, (-3, 3), (0, 1)), _COLORS, strict=True)), 600
)
UNSEEN_COLOR = (0.6, 0.6, 0.62)
#: The most points of a cloud that are drawn.
_MOST_POINTS = 600_000
#: The most regions that are numbered.
MOST_NUMBERED = 9
_BINS = 120


class Shown(NamedTuple):
    """What is drawn of an inspection, in the model's frame."""

    part: Features
    distances: Floats  #: of the part's points
    unseen: Splats  #: of the model

    @classmethod
    def of(cls, report: Inspection) -> "Shown":
        kept, model = np.flatnonzero(~report.ignored), Nominal.of(report._model)
        if report._scan.kind == "cloud":
            kept = np.sort(some(kept, _MOST_POINTS))
        part = describe(report._scan.selected(kept).transformed(report.transform))
        unseen = report._measured.unseen
        radii, dense = disc_radii(np.full(len(unseen), model.area / len(unseen)))
        # Where all was seen these have no size, and still frame the pictures.
        splats = Splats(model.points, model.normals, radii * unseen, dense)
        return cls(part, report.distances[kept], splats)


def color_scale(tolerance: float) -> ScalarMappable:
    limit = TOLERANCES * tolerance
    return ScalarMappable(Normalize(-limit, limit), TOLERANCE_COLORS)


def draw_inspection(report: Inspection) -> Figure:
    """The distances from along each of the model's axes, with the worst regions, and a histogram.

    What the scan does not show is grey. After a refusal it has the scan and the model instead.

    Examples
    --------
    >>> import geoscale as gs
    >>> model = gs.synthetic.boulder(subdivisions=4)
    >>> (scan,) = gs.synthetic.turntable(model, degrees=[0], shape=(80, 80))
    >>> figure = gs.plot.draw_inspection(gs.inspect(scan, model, tolerance=0.001))
    >>> figure.axes[0].get_title()
    'from +x'
    """
    if report:
        return draw_shown(report, Shown.of(report))
    figure, axes = panels(1, 2, textwrap.fill(f"Inspection {verdict_of(report)}", 85))
    Canvas.of(report._scan).paint(axes[0], UNSEEN_COLOR, "scan")
    Canvas.of(report._model).paint(axes[1], UNSEEN_COLOR, "model")
    return figure


def draw_shown(report: Inspection, shown: Shown) -> Figure:
    figure, axes = panels(2, 4, f"Inspection {verdict_of(report)}", 3.8)
    scale, own = color_scale(report.tolerance), Splats.of(shown.part.space.original.samples)
    distances = Nominal.of(report._model).feet(own.points).distances
    grey = np.broadcast_to(UNSEEN_COLOR, shown.unseen.points.shape)
    colors = np.vstack([scale.to_rgba(distances)[:, :3], grey])
    splats = joined([own, shown.unseen])
    for axis, name in enumerate("xyz"):
        for row, (sign, side) in enumerate(((1, "+"), (-1, "−"))):
            forward, up = -sign * np.eye(3)[axis], np.eye(3)[1 if name == "z" else 2]
            canvas = Canvas.facing(splats, Upright(up, forward, forward, False))
            canvas.paint(axes[4 * row + axis], colors, f"from {side}{name}")
            _number_regions(axes[4 * row + axis], canvas, report)
    _draw_histogram(axes[3], report, scale)
    lines = [textwrap.fill(f"{name}: {text}", 46) for name, text in figures_of(report)]
    axes[7].text(0, 1, "\n\n".join([*lines, "Grey: not seen"]), va="top", fontsize=9)
    axes[7].set_axis_off()
    return figure


def _number_regions(panel: Axes, canvas: Canvas, report: Inspection) -> None:
    """Each at the one of its visible points that is nearest to their middle."""
    for number, region in enumerate(report.regions[:MOST_NUMBERED], 1):
        places = canvas.place(apply(report.transform, report._scan.points[region.indices]))
        cols, rows = (
            places[:, :2].round().astype(int).clip(0, np.array(canvas.depths.shape[::-1]) - 1).T
        )
        visible = places[places[:, 2] < canvas.depths[rows, cols] + 2, :2]
        if len(visible) > len(places) / 5:
            place = visible[np.square(visible - visible.mean(axis=0)).sum(axis=1).argmin()]
            label(panel, number, place)


def label(panel: Axes, number: int, place: Floats) -> None:
    panel.annotate(
        str(number),
        tuple(place),
        (22, 22),
        textcoords="offset points",
        bbox={"boxstyle": "circle", "facecolor": "white"},
        arrowprops={"arrowstyle": "-", "shrinkB": 4},
        fontsize=8,
    )


def _draw_histogram(panel: Axes, report: Inspection, scale: ScalarMappable) -> None:
    """On a logarithmic axis, since a defect has few points. The end bars hold all beyond them."""
    limit = TOLERANCES * report.tolerance
    distances = report.distances[~report.ignored].clip(-limit, limit)
    counts, edges = np.histogram(distances, _BINS, (-limit, limit))
    middles = (edges[1:] + edges[:-1]) / 2
    panel.bar(middles, counts, np.diff(edges), color=scale.to_rgba(middles), log=True)
    for side in (-1, 1):
        panel.axvline(side * report.tolerance, color="0.3", linestyle="--", linewidth=0.8)
    panel.set_title("points by distance", fontsize=11)
    panel.set(xlim=(-limit, limit), ylim=(0.6, None), xticks=[])
    panel.spines[["top", "right"]].set_visible(False)
    ticks = report.tolerance * np.array([-TOLERANCES, -1, 0, 1, TOLERANCES])
    strip = panel.inset_axes((0, -0.07, 1, 0.05))
    panel.figure.colorbar(scale, cax=strip, orientation="horizontal", ticks=ticks, format="%.3g")
