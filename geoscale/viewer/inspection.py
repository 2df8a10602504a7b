"""The report of an inspection, for a customer to read and an engineer to sign."""

from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import PurePath

import numpy as np

from geoscale._html import Markup, markup
from geoscale._tables import some
from geoscale.inspection.model.nominal import Nominal
from geoscale.inspection.result import (
    Inspection,
    figures_of,
    findings_of,
    guess_text,
    kind_of,
    numbered_regions,
    seen_text,
    surface_text,
)
from geoscale.plot.figures import PLAIN_COLOR, SOURCE_COLOR, TARGET_COLOR, png_of
from geoscale.plot.findings import UNSEEN_COLOR, CloseUps, Finding, color_scale, status_of, zone_of
from geoscale.plot.inspection import ShownPart, draw_close_up, draw_inspection, draw_sides
from geoscale.plot.upright import Upright, upright
from geoscale.scene.gravity.vertical import Placed, level
from geoscale.surface.transforms import apply, normalised
from geoscale.units import area_text, unit_text
from geoscale.viewer.parts import (
    MOST_POINTS,
    Marker,
    Part,
    Scene,
    Status,
    file_name,
    marker_on,
    normals_of,
    scan_part,
    splats_part,
)
from geoscale.viewer.report import (
    Row,
    Verdict,
    badge,
    beside,
    facts,
    figure,
    heading,
    note,
    report,
    short,
    table,
    view,
)
from geoscale.viewer.wording import Lengths, sentence

#: The colour of each verdict.
STATUSES: dict[str, Status] = {
    "passed": "good",
    "failed": "bad",
    "undecided": "doubt",
    "refused": "doubt",
}
#: The bands of the view's colours. With a multiple of 6 they change exactly at the tolerance.
_RAMP_COLORS = 120
#: The first view leans off the side that it faces by this slope, so that relief shows.
_SLANT = 0.9
#: The most close-ups.
_MOST_CLOSE_UPS = 9
#: What the figures of the checks mean.
_METHOD = (
    "Sizes and datums are by least squares. A form is the narrowest zone that holds the surface "
    "once noise is filtered out. An uncertainty holds at 95%, and a result within it of a limit is "
    "undecided (ISO 14253-1)."
)


def inspection_report(result: Inspection, shown: ShownPart | None = None) -> str:
    scan, model = file_name(result._scan, "Scan"), file_name(result._model.surface, "its model")
    blocks: list[object] = [facts([("Scan", short(scan)), *identity_of(result)])]
    if result:
        blocks += _results(result, shown or ShownPart.of(result))
    else:
        png = png_of(draw_inspection(result))
        blocks.append(figure(png, "The scan and the model, each as it was given."))
    return report([short(scan), " against ", short(model)], _verdict(result), blocks)


def identity_of(result: Inspection) -> list[tuple[str, object]]:
    """Which part it is of, and when and by what it was made."""
    model = file_name(result._model.surface, "not named")
    pairs = {
        "Part": short(result.plan.part or PurePath(model).stem),
        "Revision": result.plan.revision,
        "Model": short(model),
        "Date": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "Software": f"geoscale {version('geoscale')}",
        "Units": unit_text(result.unit, "model"),
    }
    return [(name, value) for name, value in pairs.items() if value]


def unbroken(text: str) -> str:
    """A figure that stays on one line with its unit."""
    return text.replace(" ", "\N{NO-BREAK SPACE}", 1)


def signatures() -> Markup:
    """Lines to fill in by hand."""
    blank = Markup("<br>" + "_" * 22)
    return facts((name, blank) for name in ("Inspected by", "Approved by", "Date of approval"))


def _verdict(result: Inspection) -> Verdict:
    if not result:
        return Verdict("doubt", "Inspection refused", f"Why: {sentence(str(result.reason))}")
    headline, findings = f"Inspection {result.verdict}", findings_of(result)
    if result.passed:
        headline += f" on the {seen_text(result)} that was seen"
    else:
        findings.append(f"{seen_text(result)} was seen")
    sentences = [each[0].upper() + each[1:] for each in [*findings, guess_text(result)] if each]
    return Verdict(STATUSES[result.verdict], headline, " ".join(map(sentence, sentences)))


def _results(result: Inspection, shown: ShownPart) -> list[object]:
    blocks: list[object] = [view(_scene(result, shown))]
    if result.checks:
        own = (
            "" if result.plan.scanner else " It leaves out the scanner's errors of scale and shape."
        )
        blocks += [heading("Checks"), _checks(result), note(_METHOD, own)]
    if result.regions or result.gaps:
        blocks += [heading(f"The surface, against {surface_text(result)}"), _regions(result)]
    if faults := shown.faults[:_MOST_CLOSE_UPS]:
        close_ups = CloseUps(result)
        pictures = [figure(draw_close_up(close_ups, each), each.title) for each in faults]
        blocks += [heading("Close-ups"), beside(*pictures)]
    caption = "The part from six sides. What was not seen is grey."
    blocks += [figure(draw_sides(result, shown), caption), facts(figures_of(result))]
    return [*blocks, signatures()]


def _checks(result: Inspection) -> Markup:
    rows = []
    for number, check in enumerate(result.checks, 1):
        name = check.name if check.kind in check.name.lower() else f"{check.name} ({check.kind})"
        name += f" to {'|'.join(check.datums)}" * bool(check.datums)
        cells = [
            Markup(f"{markup(name)}<br><small>{markup(check.note)}</small>")
            if check.note
            else name,
            "" if check.is_zone else unbroken(check.text(check.nominal)),
            check.limits_text,
            unbroken(check.text(check.actual)),
            unbroken(check.uncertainty_text),
            badge(status_of(check), check.verdict),
        ]
        rows.append(Row(str(number), cells, status_of(check)))
    return table(("No.", "Check", "Nominal", "Limits", "Actual", "Uncertainty", "Result"), rows)


def _regions(result: Inspection) -> Markup:
    lengths = Lengths(unit_text(result.unit, "model"), result.tolerance)
    rows = []
    for number, region in numbered_regions(result):
        is_gap = np.isnan(region.peak)
        peak = "" if is_gap else lengths.text(region.peak, "+")
        area = area_text(region.area, result.unit, "model")
        cells = [kind_of(region), peak, area, lengths.place(region.centre)]
        rows.append(Row(str(number), cells, "doubt" if is_gap else "bad"))
    return table(("No.", "Kind", "Peak", "Area", "Centre"), rows)


def _scene(result: Inspection, shown: ShownPart) -> Scene:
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
    zone = zone_of(result)
    scale = color_scale(zone)
    limit = max(map(abs, scale.get_clim()))
    bands = limit * (2 * (np.arange(_RAMP_COLORS) + 0.5) / _RAMP_COLORS - 1)
    return Scene(
        parts,
        _facing(upright([model]), parts[0], shown.faults),
        "deviations",
        limit,
        "distance from the model",
        scale.to_rgba(bands)[:, :3],
        ticks=sorted({0.0, *zone}),
        unknown="not seen",
        markers=[_marker(each) for each in shown.findings],
        unit=unit_text(result.unit, "model"),
    )


def _marker(finding: Finding) -> Marker:
    marker = marker_on(str(finding.number), finding.points, finding.normals, finding.status)
    own = finding.normals[np.linalg.norm(finding.points - finding.place, axis=1).argmin()]
    return marker._replace(place=finding.place, normal=own)


def _outside_out(part: Part, nominal: Nominal) -> Part:
    """The side of a bare scan's normals is a guess, and the model knows which is the outside."""
    agreement = np.vecdot(normals_of(part), nominal.footings(part.points).normals)
    if part.faces is not None:
        return part if agreement.mean() >= 0 else replace(part, faces=part.faces[:, ::-1])
    normals = normals_of(part) * np.where(agreement < 0, -1, 1)[:, None]
    return replace(part, normals=normals, sensor=None if part.is_inferred else part.sensor)


def _facing(stance: Upright, part: Part, faults: list[Finding]) -> Upright:
    """Towards the first fault if that looks one way, or else towards the side that was seen."""
    side = normals_of(part).mean(axis=0) + sum(each.normals.mean(axis=0) for each in faults[:1])
    lean = level(stance.front + np.cross(stance.front, stance.up) / 2 - stance.up, normalised(side))
    return stance._replace(sight=normalised(_SLANT * lean - normalised(side)), is_scene=False)
