"""The checks and regions of an inspection, as places on the model, and close-ups of them."""

from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from scipy.spatial import KDTree

from geoscale._tables import some, sphere_points
from geoscale._types import Floats
from geoscale.inspection.checks.result import Check
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.result import Inspection, Region, kind_of, numbered_regions, signed_text
from geoscale.plot.shading import view_axes
from geoscale.queries.rays import first_hits
from geoscale.surface.transforms import apply, normalised
from geoscale.units import unit_text

#: The colours run to this many tolerances on either side.
TOLERANCES = 3.0
#: Where the colours lie, in tolerances.
_STOPS = -3, -1.001, -0.999, 0, 0.999, 1.001, 3
#: Pale within the tolerance and dark beyond it, so that any colour vision tells them apart.
_COLORS = "#14207a", "#2f7fe0", "#a5e6e0", "#a8e0a0", "#f2f0a0", "#ee5a2a", "#8c0a1e"
TOLERANCE_COLORS = LinearSegmentedColormap.from_list(
    "tolerance", list(zip(np.interp(_STOPS, (-3, 3), (0, 1)), _COLORS, strict=True)), 600
)
#: Of what the scan does not show.
UNSEEN_COLOR = (0.6, 0.6, 0.62)
#: Of a balloon's rim, for each status.
_RIMS = {"good": "#1d7a3a", "bad": "#b3261e", "doubt": "#9a6700"}
#: The most points that stand for a finding.
_POINTS = 150
#: The pixels along a side of a close-up.
_PIXELS = 340
#: A close-up is this many times as wide as what it shows.
_CONTEXT = 1.5
#: It is at least this share of the model's width.
_NARROWEST = 0.08
#: The directions among which its view is chosen.
_VIEWS = sphere_points(80)
#: It looks at a surface at a cosine of no more than this, so that relief shows.
_OBLIQUE = 0.8
#: A pixel has the median distance of this many points.
_NEAREST = 7

Outcome = Literal["good", "bad", "doubt"]


class Finding(NamedTuple):
    """A check or a region, with its number in the report."""

    number: int
    status: Outcome
    title: str
    place: Floats  #: (3,) at which its balloon points
    points: Floats  #: (k, 3) on the model
    normals: Floats  #: (k, 3)
    zone: tuple[float, float]  #: the distances that are drawn pale
    is_measured: bool = True  #: false for a check that has no value, and so nothing to show


def color_scale(zone: tuple[float, float]) -> ScalarMappable:
    middle, half = (zone[0] + zone[1]) / 2, (zone[1] - zone[0]) / 2
    norm = Normalize(middle - TOLERANCES * half, middle + TOLERANCES * half)
    return ScalarMappable(norm, TOLERANCE_COLORS)


def zone_of(report: Inspection) -> tuple[float, float]:
    return report.plan.surface or (-report.tolerance, report.tolerance)


def status_of(check: Check) -> Outcome:
    return "doubt" if check.passed is None else "good" if check.passed else "bad"


def findings_on(report: Inspection) -> list[Finding]:
    """A check that could not be tied to a face has none."""
    model, found = Nominal.of(report._model), list[Finding]()

    def add(
        number: int, status: Outcome, title: str, points: Floats, zone: tuple[float, float]
    ) -> None:
        footings = model.footings(points)
        places = footings.places(points)
        # Several checks of one face point at different places.
        taken = np.array([each.place for each in found] or [places[-1] + model.width])
        gaps = KDTree(taken).query(places)[0]
        place = places[np.argmax(gaps >= gaps.max() / 2)]
        found.append(Finding(number, status, title, place, places, footings.normals, zone))

    for number, check in enumerate(report.checks, 1):
        if check.place is not None:
            points = apply(report.transform, report._scan.points[some(check.indices, _POINTS)])
            points = points if len(points) else check.place[None]
            points = points[np.argsort(np.linalg.norm(points - check.place, axis=1))]
            add(number, status_of(check), _title(check), points, _zone(report, check))
            found[-1] = found[-1]._replace(is_measured=check.actual is not None)
    for number, region in numbered_regions(report):
        is_gap = np.isnan(region.peak)
        title = kind_of(region) + ("" if is_gap else f": {signed_text(region.peak, report.unit)}")
        add(
            number,
            "doubt" if is_gap else "bad",
            title,
            _points(report, region, model),
            zone_of(report),
        )
    return found


def _title(check: Check) -> str:
    return f"{check.name}: {check.text(check.actual) or 'not measured'}"


def _zone(report: Inspection, check: Check) -> tuple[float, float]:
    """About how far the check lets its surface move."""
    if check.limits is None or check.kind == "angle":
        return zone_of(report)
    if check.kind in ("diameter", "width") and check.actual and check.nominal:
        # A hole that is too wide lacks material, and a shaft has too much.
        side = np.copysign(
            0.5, np.median(report.distances[check.indices]) * (check.actual - check.nominal)
        )
        lower, upper = sorted(side * (each - check.nominal) for each in check.limits)
        return lower, upper
    half = (check.limits[1] - check.limits[0]) / 2
    return (-half, half) if half else zone_of(report)


def _points(report: Inspection, region: Region, model: Nominal) -> Floats:
    """Its own, the nearest to its centre first; or the model's, where it has none on the part."""
    rows = some(region.indices, _POINTS)
    if np.isnan(region.peak) or report.ignored[rows].all():
        count = int(np.clip(region.area / model.spacing**2, 8, _POINTS))
        return model.points[model.tree.query(region.centre, count)[1]]
    points = apply(report.transform, report._scan.points[rows])
    return points[np.argsort(np.linalg.norm(points - region.centre, axis=1))]


def shown_shares(finding: Finding, model: Nominal, directions: Floats) -> Floats:
    """For each direction to an eye, the mean cosine of a finding's points that show from there."""
    cosines = directions @ finding.normals.T
    views, rows = np.nonzero(cosines > 0)
    starts = finding.points + 2 * model.overhang * finding.normals
    is_open = np.isinf(model.runs(starts[rows], directions[views]))
    weights = is_open * cosines[views, rows].clip(max=_OBLIQUE)
    return np.bincount(views, weights, len(directions)) / len(starts)


def balloon(panel: Axes, finding: Finding, place: Floats, at: Floats) -> None:
    """Its number `at` some pixel, with a line to `place`."""
    color = _RIMS[finding.status]
    panel.annotate(
        str(finding.number),
        tuple(place),
        tuple(at),
        ha="center",
        va="center",
        bbox={"boxstyle": "circle", "facecolor": "white", "edgecolor": color, "linewidth": 1.5},
        arrowprops={"arrowstyle": "-", "shrinkA": 0, "shrinkB": 0, "color": "0.15"},
        fontsize=9,
        annotation_clip=False,
    )


class CloseUps:
    """Oblique views of the model, in the colours of the scan's distances from it."""

    def __init__(self, report: Inspection) -> None:
        self.report = report
        self.model = Nominal.of(report._model)
        self.points = apply(report.transform, report._scan.points[~report.ignored])
        self.distances = report.distances[~report.ignored]

    def draw(self, panel: Axes, finding: Finding) -> None:
        model = self.model
        centre = (finding.points.min(axis=0) + finding.points.max(axis=0)) / 2
        radius = _CONTEXT * np.linalg.norm(finding.points - centre, axis=1).max()
        radius = max(radius, _NARROWEST * model.width / 2)
        # Of the views that show it equally well, the highest is taken.
        eye = _VIEWS[
            np.argmax(
                shown_shares(finding, model, _VIEWS) * (1 + _VIEWS[:, 2] / 10)
                - self._squareness(finding)
            )
        ]
        axes = view_axes(np.eye(3)[2], -eye)
        steps = np.linspace(-radius, radius, _PIXELS)
        origins = (
            centre + model.width * eye + steps[:, None, None] * axes[1] + steps[:, None] * axes[0]
        )
        origins = origins.reshape(-1, 3)
        runs, normals = first_hits(model.triangles, origins, np.broadcast_to(-eye, origins.shape))
        is_hit = np.isfinite(runs)
        places, normals = origins[is_hit] - runs[is_hit, None] * eye, normals[is_hit]
        scale = color_scale(finding.zone)
        light = normalised(np.array([-0.35, -0.45, -1.0]) @ axes)
        image = np.ones((len(origins), 3))
        image[is_hit] = (
            self._colors(places, normals, scale) * (0.4 + 0.6 * np.abs(normals @ light))[:, None]
        )
        panel.imshow(image.reshape(_PIXELS, _PIXELS, 3))
        shown = self._in_sight(finding, eye)
        pixel = ((shown - centre) @ axes[:2].T / radius + 1) * _PIXELS / 2
        balloon(panel, finding, pixel, np.array([0.08, 0.08]) * _PIXELS)
        panel.set_axis_off()
        lower, upper = finding.zone
        ticks = [scale.norm.vmin, lower, upper, scale.norm.vmax]
        strip = panel.inset_axes((0.08, -0.06, 0.84, 0.035))
        bar = panel.figure.colorbar(
            scale, cax=strip, orientation="horizontal", ticks=ticks, format="%.3g"
        )
        bar.set_label(f"from the model, in {unit_text(self.report.unit, 'model')}", fontsize=9)
        strip.tick_params(labelsize=9)

    @staticmethod
    def _squareness(finding: Finding) -> Floats:
        """How much too squarely each view looks at it."""
        return (_VIEWS @ finding.normals.mean(axis=0) - _OBLIQUE).clip(0)

    def _in_sight(self, finding: Finding, eye: Floats) -> Floats:
        """Its first point that shows well from an eye."""
        starts = finding.points + 2 * self.model.overhang * finding.normals
        is_open = np.isinf(self.model.runs(starts, np.broadcast_to(eye, starts.shape)))
        cosines = is_open * (finding.normals @ eye)
        return finding.points[np.argmax(cosines >= cosines.max() / 2)]

    def _colors(self, places: Floats, normals: Floats, scale: ScalarMappable) -> Floats:
        """By the points over each place, on its own side of a wall or an edge."""
        colors = np.tile(UNSEEN_COLOR, (len(places), 1))
        reach = self.report.resolution
        low, high = places.min(axis=0, initial=np.inf), places.max(axis=0, initial=-np.inf)
        margins = (reach + np.abs(self.distances))[:, None]
        rows = np.flatnonzero(
            ((self.points > low - margins) & (self.points < high + margins)).all(axis=1)
        )
        rows = some(rows, _PIXELS**2)
        if len(rows) < _NEAREST:
            return colors
        footings = self.model.footings(self.points[rows])
        tree = KDTree(footings.places(self.points[rows]) + reach * footings.normals)
        gaps, around = tree.query(places + reach * normals, _NEAREST)
        is_seen = gaps[:, 0] < reach
        colors[is_seen] = scale.to_rgba(np.median(self.distances[rows][around[is_seen]], axis=1))[
            :, :3
        ]
        return colors
