"""The report of an inspection."""

from dataclasses import replace

import numpy as np

from geoscale._html import Markup
from geoscale._tables import some
from geoscale.inspection.nominal import Nominal
from geoscale.inspection.result import Inspection, figures_of, kind_of
from geoscale.plot.figures import PLAIN_COLOR, SOURCE_COLOR, TARGET_COLOR, png_of
from geoscale.plot.inspection import (
    TOLERANCE_COLORS,
    TOLERANCES,
    UNSEEN_COLOR,
    Shown,
    draw_inspection,
    draw_shown,
)
from geoscale.plot.upright import Upright, upright
from geoscale.scene.gravity.vertical import Placed, level
from geoscale.surface.transforms import apply, normalised
from geoscale.units import area_text, length_text, unit_text
from geoscale.viewer.parts import (
    MOST_POINTS,
    Marker,
    Part,
    Scene,
    file_name,
    marker_on,
    normals_of,
    scan_part,
    splats_part,
)
from geoscale.viewer.report import Row, Verdict, facts, figure, heading, report, short, table, view
from geoscale.viewer.wording import Lengths, counted, sentence

#: A multiple of twice `TOLERANCES`, so that the colours change exactly at the tolerance.
_RAMP_COLORS = 120
#: The most points of a region from which its marker is placed.
_MARKED_POINTS = 2000
#: The first view leans off the side that it faces by this slope, so that relief shows.
_SLANT = 0.9


def inspection_report(result: Inspection) -> tuple[str, bytes]:
    """The page, and the PNG that it holds."""
    scan, model = file_name(result._scan, "Scan"), file_name(result._model.surface, "its model")
    if result:
        shown = Shown.of(result)
        png = png_of(draw_shown(result, shown))
        blocks = [view(_inspection_scene(result, shown))]
        blocks += [heading("Out of tolerance"), _regions(result)] * bool(result.regions)
        blocks += [facts(figures_of(result)), figure(png, "The part from six sides.")]
    else:
        png = png_of(draw_inspection(result))
        blocks = [figure(png, "The scan and the model, each as it was given.")]
    return report([short(scan), " against ", short(model)], _verdict(result), blocks), png


def _verdict(result: Inspection) -> Verdict:
    if not result:
        return Verdict("doubt", "Inspection refused", f"Why: {sentence(str(result.reason))}")
    unit = result._model.surface.unit
    tolerance = f"±{length_text(result.tolerance, unit, 'model', 6)}"
    # Rounded down, so that a part is never said to be seen whole unless it was.
    seen = f"{int(100 * result.coverage)}% of the model"
    if result.passed:
        headline = f"Inspection passed on the {seen} that was seen"
        return Verdict("good", headline, f"All of that is within {tolerance}.")
    worst = Lengths(unit_text(unit, "model"), result.tolerance).text(result.regions[0].peak, "+")
    detail = (
        f"{counted(len(result.regions), 'region')} beyond {tolerance}, the worst at "
        f"{worst}. {seen} was seen."
    )
    return Verdict("bad", "Inspection failed", detail)


def _regions(result: Inspection) -> Markup:
    unit = result._model.surface.unit
    lengths = Lengths(unit_text(unit, "model"), result.tolerance)
    rows = [
        Row(
            str(number),
            [
                kind_of(each),
                lengths.text(each.peak, "+"),
                area_text(each.area, unit, "model"),
                lengths.place(each.centre),
            ],
            "bad",
        )
        for number, each in enumerate(result.regions, 1)
    ]
    return table(("No.", "Kind", "Peak", "Area", "Centre"), rows)


def _inspection_scene(result: Inspection, shown: Shown) -> Scene:
    """The part and what was not seen of it; and, turned off, the model and what was ignored."""
    model, nominal = Placed(result._model), Nominal.of(result._model)
    part = scan_part(Placed(shown.part), "Part", SOURCE_COLOR, MOST_POINTS // 2, shown.distances)
    parts = [replace(_outside_out(part, nominal), role="measured")]
    if (unseen := shown.unseen.radii > 0).any():
        parts.append(splats_part("Not seen", UNSEEN_COLOR, shown.unseen, unseen))
    whole = scan_part(model, "Model", TARGET_COLOR, MOST_POINTS // 4)
    parts.append(replace(whole, visible=False, role="nominal"))
    if result.ignored.any():
        points = some(result._scan.points[result.ignored], MOST_POINTS // 8)
        ignored = Part("Not the part's", PLAIN_COLOR, apply(result.transform, points), None)
        parts.append(replace(ignored, visible=False))
    markers = _markers(result, nominal)
    return Scene(
        parts,
        _facing(upright([model]), parts[0], markers),
        "deviations",
        TOLERANCES * result.tolerance,
        "distance from the model",
        TOLERANCE_COLORS((np.arange(_RAMP_COLORS) + 0.5) / _RAMP_COLORS)[:, :3],
        ticks=(-result.tolerance, 0.0, result.tolerance),
        unknown="not seen",
        markers=markers,
        unit=unit_text(result._model.surface.unit, "model"),
    )


def _outside_out(part: Part, nominal: Nominal) -> Part:
    """The side of a bare scan's normals is a guess, and the model knows which is the outside."""
    agreement = np.vecdot(normals_of(part), nominal.feet(part.points).normals)
    if part.faces is not None:
        return part if agreement.mean() >= 0 else replace(part, faces=part.faces[:, ::-1])
    normals = normals_of(part) * np.where(agreement < 0, -1, 1)[:, None]
    return replace(part, normals=normals, sensor=None if part.is_inferred else part.sensor)


def _markers(result: Inspection, nominal: Nominal) -> list[Marker]:
    markers = []
    for number, region in enumerate(result.regions, 1):
        points = result._scan.points[some(region.indices, _MARKED_POINTS)]
        points = apply(result.transform, points)
        markers.append(marker_on(str(number), points, nominal.feet(points).normals, "bad"))
    return markers


def _facing(stance: Upright, part: Part, markers: list[Marker]) -> Upright:
    """Towards the worst region or, if there is none, the side that was seen."""
    side = normals_of(part).mean(axis=0) if not markers else markers[0].normal
    assert side is not None
    lean = level(stance.front + np.cross(stance.front, stance.up) / 2 - stance.up, normalised(side))
    return stance._replace(sight=normalised(_SLANT * lean - normalised(side)), is_scene=False)
