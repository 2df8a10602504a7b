"""The pictures of an inspection: the part from six sides, what failed, and a batch's trends."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from geoscale._tables import joined, some
from geoscale._types import Floats
from geoscale.features.described import Features, describe
from geoscale.inspection.batch import Capability
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.result import Inspection, figures_of, verdict_of
from geoscale.plot.figures import panels
from geoscale.plot.findings import (
    UNSEEN_COLOR,
    CloseUps,
    Finding,
    balloon,
    color_scale,
    findings_on,
    shown_shares,
    zone_of,
)
from geoscale.plot.shading import Canvas, Splats, disc_radii
from geoscale.plot.upright import Upright
from geoscale.units import unit_text

#: The most points of a cloud that are drawn.
_MOST_POINTS = 600_000
#: The most regions that are numbered in a still picture.
MOST_NUMBERED = 9
#: The model's points that stand for the surroundings of one.
_AROUND = 16
#: The bars of the histogram.
_BINS = 120
#: The places for balloons around a view.
_SLOTS = 28
#: The directions to the eye of the six views.
_SIDES = np.vstack([np.eye(3), -np.eye(3)])
#: A view is tilted by this slope to judge what shows in it, so that a bore counts from its end.
_TILT = 0.25


class ShownPart(NamedTuple):
    """What is drawn of an inspection, in the model's frame."""

    part: Features
    distances: Floats  #: of the part's points
    unseen: Splats  #: of the model
    findings: list[Finding]

    @classmethod
    def of(cls, report: Inspection) -> "ShownPart":
        kept, model = np.flatnonzero(~report.ignored), Nominal.of(report._model)
        if report._scan.kind == "cloud":
            kept = np.sort(some(kept, _MOST_POINTS))
        part = describe(report._scan.selected(kept).transformed(report.transform))
        unseen = report._measured.unseen.copy()
        # A lone place between the scan's points is covered by their discs.
        around = model.tree.query(model.points[unseen], _AROUND)[1]
        unseen[unseen] = unseen[around].sum(axis=1) > _AROUND // 3

        radii, dense = disc_radii(np.full(len(unseen), model.spacing**2))
        # Where all was seen these have no size, and still frame the pictures.
        splats = Splats(model.points, model.normals, radii * unseen, dense)
        return cls(part, report.distances[kept], splats, findings_on(report))

    @property
    def faults(self) -> list[Finding]:
        """What failed, and then what was measured and is in doubt."""
        measured = [each for each in self.findings if each.is_measured]
        return [each for status in ("bad", "doubt") for each in measured if each.status == status]


def draw_inspection(report: Inspection) -> Figure:
    """The distances from along each of the model's axes, a histogram, and close-ups of what failed.

    Checks and regions have their numbers. What the scan does not show is grey. After a refusal it
    has the scan and the model instead.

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
        return draw_shown(report, ShownPart.of(report))
    figure, axes = panels(1, 2, textwrap.fill(f"Inspection {verdict_of(report)}", 85))
    Canvas.of(report._scan).paint(axes[0], UNSEEN_COLOR, "scan")
    Canvas.of(report._model).paint(axes[1], UNSEEN_COLOR, "model")
    return figure


def draw_shown(report: Inspection, shown: ShownPart) -> Figure:
    heading = textwrap.fill(f"Inspection {verdict_of(report)}", 150)
    figure, axes = panels(2 + bool(shown.faults), 4, heading, 3.8)
    _paint_sides(axes[:3] + axes[4:7], report, shown)
    _draw_histogram(axes[3], report, color_scale(zone_of(report)))
    lines = [textwrap.fill(f"{name}: {text}", 46) for name, text in figures_of(report)]
    axes[7].text(0, 1, "\n\n".join([*lines, "Grey: not seen"]), va="top", fontsize=9)
    for panel in axes[7:]:
        panel.set_axis_off()
    close_ups = CloseUps(report)
    for panel, finding in zip(axes[8:], shown.faults, strict=False):
        close_ups.draw(panel, finding)
        panel.set_title(textwrap.fill(finding.title, 44), parse_math=False, fontsize=10)
    return figure


def draw_sides(report: Inspection, shown: ShownPart) -> Figure:
    """The six views alone, as large as a printed page allows."""
    figure = Figure(figsize=(9.6, 6.8), layout="constrained")
    axes = list(figure.subplots(2, 3).flat)
    _paint_sides(axes, report, shown)
    scale = color_scale(zone_of(report))
    label = f"distance from the model, in {unit_text(report.unit, 'model')}"
    ticks = _ticks(report, scale)
    figure.colorbar(
        scale,
        ax=axes,
        location="bottom",
        shrink=0.5,
        aspect=35,
        label=label,
        ticks=ticks,
        format="%.3g",
    )
    return figure


def draw_close_up(close_ups: CloseUps, finding: Finding) -> Figure:
    figure = Figure(figsize=(3.6, 4.3))
    close_ups.draw(figure.add_axes((0.01, 0.175, 0.98, 0.82)), finding)
    return figure


def draw_trend(capability: Capability) -> Figure:
    """A check's value for each part of a batch, between its limits."""
    figure = Figure(figsize=(3.8, 2.4), layout="constrained")
    panel, check, values = figure.subplots(), capability.check, capability.values
    numbers = np.arange(1, len(values) + 1)
    lower, upper = check.limits or (np.nan, np.nan)
    panel.axhspan(lower, upper, color="#e6f4e6")
    for limit in (upper,) if check.is_zone else (lower, upper):
        panel.axhline(limit, color="#b3261e", linestyle="--", linewidth=1)
    panel.plot(numbers, values, "o-", color="0.2", markersize=4, linewidth=1)
    is_out = (values > upper) | (values < lower)
    panel.plot(numbers[is_out], values[is_out], "X", color="#b3261e", markersize=9)
    panel.set_xlabel("part")
    panel.set_ylabel(unit_text(check.unit, "model"))
    panel.set_xlim(0.5, len(values) + 0.5)
    panel.margins(y=0.12)
    panel.use_sticky_edges = False
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.spines[["top", "right"]].set_visible(False)
    return figure


def _paint_sides(axes: list[Axes], report: Inspection, shown: ShownPart) -> None:
    """Each finding has its balloon in the view that shows it best."""
    model, part = Nominal.of(report._model), shown.part
    own = Splats.of(part.space.original.samples)
    distances: Floats = np.zeros(len(own.points))
    distances[part.surface.nearest_samples] = shown.distances
    if part.surface.faces is not None:
        distances = model.footings(own.points).distances
    grey = np.broadcast_to(UNSEEN_COLOR, shown.unseen.points.shape)
    colors = np.vstack([color_scale(zone_of(report)).to_rgba(distances)[:, :3], grey])
    splats = joined([own, shown.unseen])
    findings = [
        each for each in shown.findings if each.number <= len(report.checks) + MOST_NUMBERED
    ]
    sides = [_best_side(each, model) for each in findings]
    for number, (panel, eye) in enumerate(zip(axes, _SIDES, strict=True)):
        up = np.eye(3)[1 if eye[2] else 2]
        canvas = Canvas.facing(splats, Upright(up, -eye, -eye, False))
        canvas.paint(panel, colors, f"from {'+−'[number // 3]}{'xyz'[number % 3]}")
        _number(
            panel,
            canvas,
            [each for each, side in zip(findings, sides, strict=True) if side == number],
        )


def _best_side(finding: Finding, model: Nominal) -> int:
    """A side is tilted towards the finding's normal, which shows a wall that lies along it."""
    first = np.linalg.norm(finding.points - finding.place, axis=1).argmin()
    eyes = _SIDES + _TILT * finding.normals[first]
    own = finding._replace(points=finding.points[[first]], normals=finding.normals[[first]])
    shares = shown_shares(own, model, eyes / np.linalg.norm(eyes, axis=1, keepdims=True))
    return int(shares.argmax())


def _number(panel: Axes, canvas: Canvas, findings: list[Finding]) -> None:
    """Balloons stand around the picture, each in a place of its own."""
    rows, cols = canvas.depths.shape
    margin = 0.07 * max(rows, cols)
    count = max(_SLOTS, len(findings))
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (cols + margin, rows + margin)
    lengths = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    along = np.arange(count) / count * lengths[-1]
    slots = np.column_stack([np.interp(along, lengths, each) for each in corners.T]) - margin / 2
    places = canvas.place(np.reshape([each.place for each in findings], (-1, 3)))[:, :2]
    for row, slot in zip(*linear_sum_assignment(cdist(places, slots)), strict=True):
        balloon(panel, findings[row], places[row], slots[slot])
    panel.set(xlim=(-1.2 * margin, cols + 1.2 * margin), ylim=(rows + 1.2 * margin, -1.2 * margin))


def label(panel: Axes, number: int, place: Floats) -> None:
    """A plain balloon beside a place."""
    panel.annotate(
        str(number),
        tuple(place),
        (22, 22),
        textcoords="offset points",
        bbox={"boxstyle": "circle", "facecolor": "white"},
        arrowprops={"arrowstyle": "-", "shrinkB": 4},
        fontsize=8,
    )


def _ticks(report: Inspection, scale: ScalarMappable) -> list[float]:
    lowest, highest = scale.get_clim()
    return sorted({lowest, 0.0, *zone_of(report), highest})


def _draw_histogram(panel: Axes, report: Inspection, scale: ScalarMappable) -> None:
    """On a logarithmic axis, since a defect has few points. The end bars hold all beyond them."""
    limits = scale.get_clim()
    counts, edges = np.histogram(report.distances[~report.ignored].clip(*limits), _BINS, limits)
    middles = (edges[1:] + edges[:-1]) / 2
    panel.bar(middles, counts, np.diff(edges), color=scale.to_rgba(middles), log=True)
    for limit in report.plan.surface or ():
        panel.axvline(limit, color="0.3", linestyle="--", linewidth=0.8)
    panel.set_title(f"points by distance, in {unit_text(report.unit, 'model')}", fontsize=11)
    panel.set(xlim=limits, ylim=(0.6, None), xticks=[])
    panel.spines[["top", "right"]].set_visible(False)
    strip = panel.inset_axes((0, -0.07, 1, 0.05))
    ticks = _ticks(report, scale)
    panel.figure.colorbar(scale, cax=strip, orientation="horizontal", ticks=ticks, format="%.3g")
