"""The report of an inspection, and the view of what has changed between two scans."""

import base64
from dataclasses import replace

import numpy as np

from geoscale._html import Markup, markup, table
from geoscale._tables import some
from geoscale._types import Booleans
from geoscale.inspection.result import Inspection, figures_of, regions_table, verdict_of
from geoscale.plot.changes import ADDED, KIND_COLORS, REMOVED, SAME, UNSEEN, kinds_of, two_sided
from geoscale.plot.figures import PLAIN_COLOR, SOURCE_COLOR, TARGET_COLOR, png_of
from geoscale.plot.inspection import (
    TOLERANCE_COLORS,
    TOLERANCES,
    UNSEEN_COLOR,
    Shown,
    draw_inspection,
    draw_shown,
)
from geoscale.plot.scans import title_of
from geoscale.plot.shading import Splats, cells_within
from geoscale.plot.upright import upright
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import apply
from geoscale.survey.changes.result import Changes
from geoscale.viewer.page import page, view_of
from geoscale.viewer.parts import MOST_POINTS, Color, Part, Scene, scan_part

#: Enough steps for the colours to change sharply at the tolerance.
_RAMP_COLORS = 48


def inspection_report(report: Inspection) -> tuple[str, bytes]:
    """The page, and the PNG that it holds."""
    names = title_of(report._scan, "Scan"), title_of(report._model.surface, "its model")
    title = " against ".join(names)
    body = [
        Markup(f"<h1>{markup(title)}</h1>"),
        Markup(f"<h2>Inspection {markup(verdict_of(report))}</h2>"),
    ]
    if report:
        shown = Shown.of(report)
        png = png_of(draw_shown(report, shown))
        body += [view_of(_inspection_scene(report, shown)), table((), figures_of(report))]
        body += [Markup("<h2>Out of tolerance</h2>"), regions_table(report)] * bool(report.regions)
    else:
        png = png_of(draw_inspection(report))
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    body.append(Markup(f'<img alt="The part from several sides" src="{source}">'))
    return page(title, body, is_report=True), png


def _inspection_scene(report: Inspection, shown: Shown) -> Scene:
    """The part and what was not seen of it; and, turned off, the model and what was ignored."""
    model = Placed(report._model)
    parts = [scan_part(Placed(shown.part), "Part", SOURCE_COLOR, MOST_POINTS // 2, shown.distances)]
    if (unseen := shown.unseen.radii > 0).any():
        parts.append(_part("Not seen", UNSEEN_COLOR, shown.unseen, unseen))
    whole = scan_part(model, "Model", TARGET_COLOR, MOST_POINTS // 4)
    parts.append(replace(whole, visible=False))
    if report.ignored.any():
        points = some(report._scan.points[report.ignored], MOST_POINTS // 8)
        ignored = Part("Not the part's", PLAIN_COLOR, apply(report.transform, points), None)
        parts.append(replace(ignored, visible=False))
    legend = f"tolerance ±{report.tolerance:g}"
    ramp = TOLERANCE_COLORS(np.linspace(0, 1, _RAMP_COLORS))[:, :3]
    return Scene(parts, upright([model]), "deviations", TOLERANCES * report.tolerance, legend, ramp)


def changes_scene(changes: Changes) -> Scene:
    """A part for each kind of point. Of the earlier scan, only what was removed is on at first."""
    found, parts = changes._compared, []
    placed = Placed(found.after.scan), Placed(found.before.scan, found.transform)
    names = (
        {ADDED: "Added", SAME: "Unchanged", UNSEEN: "Not seen before"},
        {REMOVED: "Removed", UNSEEN: "Not seen after"},
    )
    for side, scan, own in zip((found.after, found.before), placed, names, strict=True):
        cells = cells_within(side.scan, MOST_POINTS // 2)
        kinds = kinds_of(side, max(own))[cells.seeds]
        splats, kinds = two_sided(Splats.of(cells.samples, scan.pose), kinds)
        for kind, name in own.items():
            if (kinds == kind).any():
                part = _part(name, tuple(KIND_COLORS[kind].tolist()), splats, kinds == kind)
                parts.append(replace(part, visible=side is found.after or kind == REMOVED))
    return Scene(parts, upright(placed), "tints")


def _part(name: str, tint: Color, splats: Splats, kept: Booleans) -> Part:
    return Part(name, tint, splats.points[kept], None, splats.normals[kept], splats.radii[kept])
