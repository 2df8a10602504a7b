"""The page of what has changed between two scans."""

from dataclasses import replace

from geoscale.plot.changes import ADDED, KIND_COLORS, REMOVED, SAME, UNSEEN, kinds_of, two_sided
from geoscale.plot.shading import Splats, cells_within
from geoscale.plot.upright import upright
from geoscale.scene.gravity.vertical import Placed
from geoscale.surface.transforms import apply
from geoscale.survey.changes.result import Changes
from geoscale.units import number_text, unit_text
from geoscale.viewer.parts import MOST_POINTS, Marker, Scene, file_name, marker_on, splats_part
from geoscale.viewer.report import Row, Verdict, facts, report, short, table, view
from geoscale.viewer.wording import Lengths, sentence


def changes_report(changes: Changes) -> str:
    if not changes:
        verdict = Verdict("bad", "Not compared", f"Refused: {sentence(str(changes.reason))}")
        return report("Changes", verdict, [])
    found, scene = changes._compared, changes_scene(changes)
    before = short(file_name(found.before.scan.surface, "the earlier scan"))
    after = short(file_name(found.after.scan.surface, "the later scan"))
    area_unit = unit_text(found.after.scan.surface.unit, power=2)
    lengths = Lengths(scene.unit, changes.tolerance)
    rows = [
        Row(
            str(number),
            [
                each.kind,
                f"{number_text(each.area)} {area_unit}",
                lengths.place(each.centre),
            ],
        )
        for number, each in enumerate(changes.regions, 1)
    ]
    pairs = [
        ("Before", before),
        ("After: the view has its frame", after),
        ("The least distance that counts", lengths.text(changes.tolerance)),
    ]
    blocks = [facts(pairs), view(scene), table(("No.", "Change", "Area", "Centre"), rows)]
    return report(["Changes from ", before, " to ", after], _verdict(changes), blocks)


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
                part = splats_part(name, tuple(KIND_COLORS[kind].tolist()), splats, kinds == kind)
                parts.append(replace(part, visible=side is found.after or kind == REMOVED))
    unit = unit_text(found.after.scan.surface.unit)
    return Scene(parts, upright(placed), "tints", markers=_markers(changes), unit=unit)


def _markers(changes: Changes) -> list[Marker]:
    found, markers = changes._compared, []
    for number, each in enumerate(changes.regions, 1):
        if each.kind == "added":
            points = found.after.scan.surface.points[each.indices]
        else:
            points = apply(found.transform, found.before.scan.surface.points[each.indices])
        markers.append(marker_on(str(number), points, None, "neutral"))
    return markers


def _verdict(changes: Changes) -> Verdict:
    found, kinds = changes._compared, [each.kind for each in changes.regions]
    detail = (
        f"The other scan did not see {found.before.unseen_share:.0%} of the earlier and "
        f"{found.after.unseen_share:.0%} of the later."
    )
    if not kinds:
        return Verdict("good", "No change in what both scans saw", detail)
    return Verdict(
        "doubt", f"{kinds.count('added')} added, {kinds.count('removed')} removed", detail
    )
